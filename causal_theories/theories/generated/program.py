"""A theory's ``generate`` on one or more systems: run it, and weigh what it gives."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...integration.space import Space
from ...mechanisms.arrays import named, users_code
from ...mechanisms.outline import Conditionals, Outline, as_conditionals
from ...numerics import Array
from ...priors import whole_valued
from ..mechanistic import SystemEvidence, objects_to_explain
from ..problem import Bound
from ..system import System
from .choosing import Chooser, Request
from .separation import Separation, require_of_one_hypothesis
from .sites import Site, State

_FLOATS_PER_ITEM = 3  # of a choice: its state, its value and its log prior


class Program:
    """The choices that a theory makes about some systems, and the outline of each one's network.

    Attributes
    ----------
    sites
        The choices, by name and in order. A field that is a `Discrete` over anything but numbers
        counts as a choice, made before the others.
    evidence
        For each system, oldest first.
    fixed
        For a stated model with nothing uncertain, each system's mechanisms, which are read just
        once. A user's ``generate`` is run again, since it might draw without ``choose``.
    """

    def __init__(self, theory: Bound, systems: Sequence[System]) -> None:
        self.slots = theory.slots
        self.whole_fields = [
            s.path for s in self.slots if len(s.path) == 1 and whole_valued(s.prior)
        ]
        self.chosen_fields = theory.categorical_fields()
        self.objects = [objects_to_explain(system) for system in systems]
        self.sites: dict[str, Site] = {}
        space = Space([self.slots])
        values = space.typical()
        request = Request(values.shape[1], {}, rng=np.random.default_rng(0))
        first = self._generate(space.bind(0, theory, values), Chooser(self.sites, request, True))
        outlines = list(map(Outline, first, self.objects))
        self.link_work = sum(map(Outline.link_work, outlines, first))
        self.evidence = list(map(SystemEvidence, outlines, systems))
        self.fixed = first if theory.is_stated and not (self.sites or self.slots) else None
        self._theory = theory
        if self.fixed is None:
            self.separation.require_of_theory()
        else:
            require_of_one_hypothesis(self.outline, self.fixed[-1])

    @cached_property
    def separation(self) -> Separation:
        """What checks that a user's code keeps the hypotheses of a batch apart."""
        return Separation(self, self._theory)

    def on(self, system: System) -> Program:
        """The same program, with other trials or known links in the newest system."""
        other = copy.copy(self)
        other.evidence = [*self.evidence[:-1], SystemEvidence(self.outline, system)]
        return other

    @property
    def outline(self) -> Outline:
        """That of the newest system."""
        return self.evidence[-1].outline

    @property
    def may_have_cycles(self) -> bool:
        """Whether some hypotheses may have to be left out."""
        return any(each.outline.in_cycles for each in self.evidence)

    @property
    def floats(self) -> int:
        """About how many numbers a run computes, for each of a batch."""
        items = sum(map(len, self.sites.values()))
        trials = sum(each.likelihoods.floats for each in self.evidence)
        return 1 + _FLOATS_PER_ITEM * items + self.link_work + trials

    def batch_of(self, theory: Bound) -> int:
        """How many values of the parameters a bound theory holds."""
        return max((np.size(theory.value_at(slot.path)) for slot in self.slots), default=1)

    def run(self, theory: Bound, request: Request) -> Run:
        """Run on a batch in which the parameters' values, repeated in turn, meet the state's."""
        return Run(self, theory, request)

    def execute(self, theory: Bound, request: Request) -> tuple[Chooser, list[Conditionals]]:
        """The record of the choices, and each system's mechanisms."""
        chooser = Chooser(self.sites, request)
        if self.fixed is not None:
            return chooser, self.fixed
        conditionals = self._generate(theory, chooser)
        for each, found in zip(self.evidence, conditionals):
            each.outline.require_same(found)
        return chooser, conditionals

    def key(self, theory: Bound) -> bytes:
        """What tells one batch of the parameters' values from another."""
        return b"".join(np.ravel(theory.value_at(slot.path)).tobytes() for slot in self.slots)

    def crossed(self, theory: Bound, state: State, count: int) -> Run:
        """Run each of ``count`` states at each value of the parameters, which varies fastest."""
        batch = self.batch_of(theory)
        if batch > 1:
            state = {name: rows.repeat(batch, axis=1) for name, rows in state.items()}
        return self.run(theory, Request(count * batch, state))

    def _generate(self, theory: Bound, chooser: Chooser) -> list[Conditionals]:
        fields = {}
        for slot in self.slots:
            values = np.ravel(theory.value_at(slot.path))
            values = np.tile(values, chooser.request.batch // len(values))
            values = values.astype(int) if slot.path in self.whole_fields else values
            # A form gets plain arrays, as it does from every other theory.
            fields[slot.path] = (
                values if len(slot.path) > 1 else named(values, f"the field {slot.name!r}")
            )
        theory, found = theory.bound(fields), []
        for objects in self.objects:
            chooser.begin(objects)
            chosen = {(name,): chooser(name, prior) for name, prior in self.chosen_fields.items()}
            mend = "" if objects.has_features else "If it needs features, give objects= a table."
            with users_code(f"{type(theory).__name__}.generate", mend):
                mechanisms = theory.bound(chosen).generate(objects, chooser)
            chooser.end()
            found.append(as_conditionals(mechanisms))
        chooser.fields = {path[0]: values for path, values in fields.items() if len(path) == 1}
        return found


class Run:
    """One run on a batch of hypotheses. Each of its results has an entry for each of them.

    The theory is called only once a result needs it, which a question about the state may not.
    """

    def __init__(self, program: Program, theory: Bound, request: Request) -> None:
        self.program, self.theory, self.request = program, theory, request
        self.batch = request.batch
        self._kinds: dict[int, Array] = {}

    @cached_property
    def _executed(self) -> tuple[Chooser, list[Conditionals]]:
        return self.program.execute(self.theory, self.request)

    @property
    def chooser(self) -> Chooser:
        """The record of the choices."""
        return self._executed[0]

    @property
    def conditionals(self) -> list[Conditionals]:
        """Each system's mechanisms."""
        return self._executed[1]

    @property
    def state(self) -> State:
        """The choices, with any that the request left to be drawn."""
        request = self.request
        is_whole = not request.fresh and request.state.keys() == self.program.sites.keys()
        return request.state if is_whole else self.chooser.state

    def kinds(self, system: int = -1) -> Array:
        """Each possible link's kind, as (links, batch). By default, in the newest system."""
        system %= len(self.conditionals)
        if system not in self._kinds:
            kinds = self.program.evidence[system].outline.link_kinds(self.conditionals[system])
            self._kinds[system] = np.broadcast_to(kinds, (len(kinds), self.batch))
        return self._kinds[system]

    @cached_property
    def has_cycle(self) -> Array:
        """Whether any system's links form a cycle."""
        found = np.zeros(self.batch, bool)
        for system, each in enumerate(self.program.evidence):
            if each.outline.in_cycles:
                found |= each.outline.has_cycle(self.kinds(system))
        return found

    @cached_property
    def log_prior(self) -> Array:
        """Of the choices that are not seen. It is not yet renormalised for the cycles left out."""
        return np.where(self.has_cycle, -np.inf, self.chooser.log_prior)

    def log_likelihood(self, penalty: float = -np.inf, newest_trials: bool = True) -> Array:
        """Of the trials, the known links and the seen choices.

        Each of them that is impossible adds ``penalty``.
        """
        total = _summed(self.chooser.log_seen(), penalty)
        for system, each in enumerate(self.program.evidence):
            if each.known:
                total = total + _summed(each.log_agreement(self.kinds(system), each.known), penalty)
            if newest_trials or each is not self.program.evidence[-1]:
                logs = each.likelihoods(self.conditionals[system])
                total = total + _summed(logs, penalty, each.repeats)
        return total


def _summed(logs: Array, penalty: float, repeats: Array | None = None) -> Array:
    """The sum of some rows, each taken ``repeats`` times, with a penalty in place of -inf."""
    repeats = np.ones(len(logs)) if repeats is None else repeats
    total = np.einsum("r,rb->b", repeats, logs)
    if penalty > -np.inf and total.min() == -np.inf:
        return repeats @ np.where(logs > -np.inf, logs, penalty)
    return total
