"""Which cause people blame: the field's measures of actual causation, from counterfactuals.

Below, c and e are the values that the cause and the effect actually had. Each probability in a
measure is first averaged over the hypotheses, given the actual trial.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..approximate import Approximate, marked
from ..errors import BadInput, ImpossibleEvidence, Undefined, number, require_known
from ..evidence.kinds import Observation
from ..evidence.names import distinct_names
from ..networks.states import meaning
from ..networks.tables import ancestral
from .counterfactuals import ActualWorld, Settings
from .posterior import Posterior
from .predictions import states_of

if TYPE_CHECKING:
    from collections.abc import Mapping


def causal_judgment(
    posterior: Posterior,
    effect: str,
    *,
    actual: Any = None,
    forced: Mapping[Any, Any] | None = None,
    trial: int | None = None,
    measure: str = "effect size",
    stability: float = 0.0,
    causes: Iterable[str] | None = None,
) -> pd.Series:
    """How far each cause is to blame for what an effect did on one trial.

    A score that is undefined is NaN. The heading says why, and so does ``attrs["undefined"]``.

    Parameters
    ----------
    actual, forced, trial
        What happened, as in `Posterior.counterfactual`. It must show the effect and the causes.
    measure
        ``"effect size"`` (Quillien & Lucas 2023), ``"necessity and sufficiency"`` (Icard,
        Kominsky & Knobe 2017), Pearl's probability of ``"necessity"`` or of ``"sufficiency"``, or
        ``"attribution"``: the chance that the cause produced the effect (Cheng & Novick 2005).
    stability
        How much the other worlds keep of the actual one. Only the effect size has one.
    causes
        By default, each possible ancestor of the effect that has two states and is shown.

    Examples
    --------
    >>> from causal_theories import CausalModel, infer
    >>> urns = infer(CausalModel({"a": 0.1, "b": 0.9, "win": lambda a, b: a & b}))
    >>> won = {"a": 1, "b": 1, "win": 1}
    >>> causal_judgment(urns, "win", actual=won, stability=0.7).round(3).to_dict()
    {'a': 0.947, 'b': 0.274}
    """
    if not isinstance(posterior, Posterior):
        raise BadInput(
            f"causal_judgment takes a posterior, as from infer(model), not {posterior!r}."
        )
    stability = require_measure(measure, stability)
    event = _Event(ActualWorld.of(posterior.average, actual, forced, trial), str(effect), stability)
    if causes is None:
        causes = event.possible_causes()
    scores, undefined = {}, {}
    for cause in distinct_names([causes] if isinstance(causes, str) else causes):
        if cause == event.effect:
            raise BadInput(f"{cause!r} is the effect, so it is not among its own causes.")
        event.opposite(cause)
        try:
            scores[cause] = float(MEASURES[measure](event, cause))
        except Undefined as reason:
            scores[cause], undefined[cause] = math.nan, str(reason)
    name = measure
    if undefined:
        name += f" (NaN is undefined: {'; '.join(dict.fromkeys(undefined.values()))})"
    table = pd.Series(scores, dtype=float, name=name)
    table.attrs["undefined"] = undefined
    return marked(table, event.approximate)


def require_measure(measure: Any, stability: Any) -> float:
    """Refuse an unknown measure, or a stability that it cannot take. Returns the stability."""
    require_known([str(measure)], MEASURES, "measure")
    kept = number(stability, "stability", 0, 1)
    if kept and measure != "effect size":
        raise BadInput(
            f"The measure {measure!r} has no stability. Leave it out, or use 'effect size'."
        )
    return kept


class _Event:
    """What an effect did on one trial. Each measure is a method that scores one cause."""

    def __init__(self, world: ActualWorld, effect: str, stability: float) -> None:
        self.world, self.effect, self.stability = world, effect, stability
        self.values = dict(world.row.do + world.row.seen)
        self.outcome = {effect: self.values.get(effect)}
        self.other_outcome = {effect: self.opposite(effect)}
        if effect in dict(world.row.do):
            raise BadInput(f"{effect!r} was forced, so nothing else caused it. Ask about another.")
        self.approximate = world.average.approximate
        world.chances([])  # which refuses a trial that cannot have happened

    def _chances(self, world: ActualWorld, events: list[Settings], **changes: Any) -> list[float]:
        """`ActualWorld.chances`, with a note of whether any was approximate."""
        chances = world.chances(events, **changes)
        self.approximate |= any(isinstance(chance, Approximate) for chance in chances)
        return chances

    def opposite(self, name: str) -> Hashable:
        """The value that a variable did not have."""
        states = states_of(self.world.average, name)
        if len(states) != 2:
            raise BadInput(
                f"A causal judgment is about variables with two states, but {name!r} has "
                f"{len(states)}. Use counterfactual."
            )
        if name not in self.values:
            raise BadInput(f"The actual trial does not show {name!r}. Give its value.")
        return states[1 - states.index(self.values[name])]

    def possible_causes(self) -> list[str]:
        average = self.world.average
        causes: dict[str, list[str]] = {name: [] for name in average.variables}
        for belief in average.all:
            for cause, effect in belief.problem.links:
                causes[effect].append(cause)
        shown = (name for name in ancestral(causes, [self.effect]) if name in self.values)
        found = [v for v in shown if v != self.effect and len(states_of(average, v)) == 2]
        if not found:
            raise BadInput(
                f"The actual trial shows no possible cause of {self.effect!r} that has two states, "
                "so there is nothing to score. Give the value of one, or use counterfactual."
            )
        return found

    def _rate(self, name: str) -> tuple[float, float]:
        """The chances that a variable has its actual value, and the other, in the other worlds."""
        if name in dict(self.world.row.do):
            raise Undefined("a cause that was forced has no rate")
        values: list[Settings] = [{name: self.values[name]}, {name: self.opposite(name)}]
        same, other = self._chances(self.world, values, stability=self.stability)
        return same, other

    @cached_property
    def _effect_variance(self) -> float:
        return math.prod(self._rate(self.effect))

    def effect_size(self, cause: str) -> float:
        """[P(e | do(c)) − P(e | do(not c))] sd(C) / sd(E), over the other worlds.

        Both standard deviations are those of worlds with no intervention.
        """
        variance = math.prod(self._rate(cause))
        if self._effect_variance == 0:
            raise Undefined(f"{self.effect!r} cannot vary at this stability")
        (with_it,), (without,) = (
            self._chances(self.world, [self.outcome], do={cause: value}, stability=self.stability)
            for value in (self.values[cause], self.opposite(cause))
        )
        return (with_it - without) * math.sqrt(variance / self._effect_variance)

    def necessity(self, cause: str) -> float:
        """The chance that the effect would have been otherwise, had the cause been."""
        return self._chances(self.world, [self.other_outcome], do={cause: self.opposite(cause)})[0]

    @cached_property
    def _learned(self) -> ActualWorld:
        return self.world.learned()

    def sufficiency(self, cause: str) -> float:
        """On a new trial with neither c nor e, the chance that forcing c would have brought e."""
        forced, seen = dict(self.world.row.do), dict(self.other_outcome)
        (forced if cause in forced else seen)[cause] = self.opposite(cause)
        lacking = ActualWorld(
            self._learned.average, Observation(tuple(forced.items()), tuple(seen.items()))
        )
        try:
            return self._chances(lacking, [self.outcome], do={cause: self.values[cause]})[0]
        except ImpossibleEvidence:
            raise Undefined(f"{cause!r} and {self.effect!r} cannot both be otherwise") from None

    def necessity_and_sufficiency(self, cause: str) -> float:
        """P(not c) × necessity + P(c) × sufficiency."""
        usual, unusual = self._rate(cause)
        return unusual * self.necessity(cause) + usual * self.sufficiency(cause)

    def attribution(self, cause: str) -> float:
        """The chance that a chain of switches that were on led from the cause to the effect."""
        if 0 in (meaning(self.values[cause]), meaning(self.values[self.effect])):
            return 0.0  # what is absent produces nothing, and is not produced
        if meaning(self.values[cause]) != 1 or meaning(self.values[self.effect]) != 1:
            raise Undefined("only what is on or off can produce or be produced")
        return self._chances(self.world, [self.outcome], traced=cause)[0]


MEASURES: dict[str, Callable[[_Event, str], float]] = {
    "effect size": _Event.effect_size,
    "necessity and sufficiency": _Event.necessity_and_sufficiency,
    "necessity": _Event.necessity,
    "sufficiency": _Event.sufficiency,
    "attribution": _Event.attribution,
}
