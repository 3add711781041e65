"""The noise of a form: its own, then a switch for each preventer, for misses and false alarms."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, reduce
from itertools import product
from operator import or_

import numpy as np

from ..forms import Form, NoisyAndNot, NoisyOr, Switches
from ..numerics import Array, Numbers, stacked
from ..priors import Parameter
from .couplings import Chances, Pair, any_switch, but_not, by_one_number, misreported, one_switch
from .noise import Code, Codes, Intervals, MechanismStep, WrittenNoise

COST_OF_PAIR = 60
"""The array operations that `FormNoise.pair` takes, for each entry of its result."""


class FormNoise(WrittenNoise):
    """The noise of one variable that follows a form.

    Parameters
    ----------
    generates, prevents
        For each possible cause, 1 where it has a link of that sign and 0 where not. Arrays let one
        object stand for many structures. A cause that is missing from some codes is off.
    on_first
        The causes whose states are in the order (1, 0).
    """

    def __init__(
        self,
        name: str,
        form: Form,
        generates: Codes,
        prevents: Codes,
        on_first: Collection[str] = (),
    ) -> None:
        self.name, self.form, self.on_first = name, form, on_first
        self.generates, self.prevents = generates, prevents

    def _present(self, links: Codes, causes: Codes) -> dict[str, Code]:
        """Whether each possible cause is linked and on."""
        present = {}
        for cause, linked in links.items():
            code = causes.get(cause, 0)
            is_on = 1 - code if cause in self.on_first else code
            present[cause] = is_on if isinstance(linked, int) and linked else linked * is_on
        return present

    def _own_chances(self, on: Codes) -> Chances:
        """Those of the form alone, before prevention, misses and false alarms."""
        present = np.asarray(sum(on.values()))
        absent = np.asarray(sum(self.generates.values())) - present
        form = self.form
        logs = (
            form.by_cause(on, absent)
            if form.individual
            else form.log_probabilities(present, absent)
        )
        return [np.exp(each) for each in logs]

    @property
    def _is_misreported(self) -> bool:
        form = self.form
        return not form.is_seen_exactly and bool(np.any(form.miss + form.false_alarm))

    def chances(self, causes: Codes) -> Chances:
        on = self._present(self.generates, causes)
        absent = np.asarray(sum(self.generates.values()) - sum(on.values()))
        logs = self.form.response(on, absent, self._present(self.prevents, causes) or None)
        return [np.exp(each) for each in logs]

    def pair(self, causes: Codes, other_causes: Codes, stability: float) -> Pair:
        form, switches = self.form, self.form.switches()
        on, other_on = (self._present(self.generates, each) for each in (causes, other_causes))
        if switches is None:
            pair = by_one_number(self._own_chances(on), self._own_chances(other_on), stability)
        elif switches.prevent:
            blocked = any_switch(Switches(switches.strength), on, other_on, stability)
            pair = but_not(one_switch(switches.background, stability), blocked)
        else:
            pair = any_switch(switches, on, other_on, stability)
        if self.prevents:
            on, other_on = (self._present(self.prevents, each) for each in (causes, other_causes))
            pair = but_not(pair, any_switch(Switches(form.blocking), on, other_on, stability))
        if self._is_misreported:
            errors = (one_switch(rate, stability) for rate in (form.miss, form.false_alarm))
            pair = misreported(pair, *errors)
        return pair

    def produced(self, causes: Codes, traced: Codes) -> Numbers:
        on = {cause: linked * traced.get(cause, 0) for cause, linked in self.generates.items()}
        switches = self.form.switches()
        if not any(map(np.any, on.values())) or (switches and switches.prevent):
            return 0.0
        if switches is None:
            return super().produced(causes, traced)
        chance = -np.expm1(switches.log_all_off(on)) * (1 - self.form.miss)
        if self.prevents:
            preventers = self._present(self.prevents, causes)
            chance = chance * np.exp(Switches(self.form.blocking).log_all_off(preventers))
        return chance

    def in_steps(self, causes: Sequence[str]) -> dict[str, MechanismStep]:
        """Independent switches can be taken one at a time (Heckerman & Breese 1996)."""
        form, switches = self.form, self.form.switches()
        if switches is None:
            return {}
        acting = self._chain("acts", self.generates, switches.strength, causes)
        blocking = self._chain("blocks", self.prevents, form.blocking, causes)
        last_acting, last_blocking = list(acting)[-1:], list(blocking)[-1:]
        rest = (NoisyAndNot if switches.prevent else NoisyOr)(strength=1.0).bound(
            {
                ("background",): switches.background,
                ("miss",): form.miss,
                ("false_alarm",): form.false_alarm,
            }
        )
        whole = FormNoise(
            self.name, rest, dict.fromkeys(last_acting, 1), dict.fromkeys(last_blocking, 1)
        )
        return acting | blocking | {self.name: MechanismStep(last_acting + last_blocking, whole)}

    def _chain(
        self, role: str, links: Codes, strength: Parameter, causes: Sequence[str]
    ) -> dict[str, MechanismStep]:
        """A step for each of these links: whether it acts, or any of those before it does."""
        steps: dict[str, MechanismStep] = {}
        before: dict[str, int] = {}
        for cause in (cause for cause in causes if cause in links):
            name = f"\0{cause}\0{role}\0{self.name}"  # unlike that of any variable
            own = strength[cause] if isinstance(strength, Mapping) else strength
            form = NoisyOr(1.0).bound({("strength",): dict.fromkeys(before, 1.0) | {cause: own}})
            noise = FormNoise(name, form, {**before, cause: links[cause]}, {}, self.on_first)
            steps[name], before = MechanismStep([*before, cause], noise), {name: 1}
        return steps

    # The terms, written out. One that can never be on is left out.

    @cached_property
    def _intervals(self) -> Intervals:
        linked = [cause for cause, flag in self.generates.items() if np.any(flag)]
        patterns = np.array(list(product((0, 1), repeat=len(linked))), int)
        on = self._present(self.generates, dict(zip(linked, patterns.T[..., None])))
        return Intervals(np.atleast_2d(self._own_chances(on)[1]))

    def terms(self) -> dict[str, Array]:
        name, form, switches = self.name, self.form, self.form.switches()
        terms = {f"noise of {name}": self._intervals.chances} if switches is None else {}
        chances = self._link_chances(self.prevents, form.blocking)
        if switches is not None:
            chances |= self._link_chances(self.generates, switches.strength)
            chances[f"background of {name}"] = switches.background
        chances |= {f"miss of {name}": form.miss, f"false alarm of {name}": form.false_alarm}
        for term, chance in chances.items():
            if np.any(chance):
                row = np.reshape(chance, (1, -1))
                terms[term] = stacked([1 - row, row])
        return terms

    def _link_chances(self, links: Codes, strength: Parameter) -> dict[str, Numbers]:
        return {
            self._switch(cause): strength[cause] if isinstance(strength, Mapping) else strength
            for cause, linked in links.items()
            if np.any(linked)
        }

    def _switch(self, cause: str) -> str:
        return f"switch {cause} to {self.name}"

    def state(self, causes: Codes, terms: Codes) -> Code:
        name, switches = self.name, self.form.switches()

        def any_acts(links: Codes) -> Code:
            present = self._present(links, causes).items()
            return reduce(or_, (on & terms.get(self._switch(c), 0) for c, on in present), 0)

        occurs: Code = terms.get(f"background of {name}", 0)
        if switches is None:
            chance = self._own_chances(self._present(self.generates, causes))[1]
            occurs = self._intervals.is_below(terms.get(f"noise of {name}", 0), chance).astype(int)
        elif switches.prevent:
            occurs = occurs & (1 - any_acts(self.generates))
        else:
            occurs = occurs | any_acts(self.generates)
        occurs = occurs & (1 - any_acts(self.prevents))
        return np.where(
            occurs, 1 - terms.get(f"miss of {name}", 0), terms.get(f"false alarm of {name}", 0)
        )
