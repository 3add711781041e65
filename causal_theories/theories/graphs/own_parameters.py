"""Parameters that belong to one family, such as a background for each variable.

Given the graph, the shared parameters and the blanks' values, such a parameter bears on one factor
of the likelihood. So it is integrated inside that family's score, as a Dirichlet prior is in the
scores of Cooper & Herskovits (1992). Eight backgrounds then cost eight integrals in one dimension,
and not one in eight.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from ...errors import TooLarge
from ...integration.space import Space
from ...networks.tables import Tables, signed_response
from ...numerics import BLOCK, Array, draw, most_floats, normalised, restored, stacked
from ...parameters import Slot
from ...priors import Continuous, Discrete
from ..abilities import HasOwnParameters, Inexact
from ..belief import Belief
from ..problem import Problem
from ..system import System
from .completions import completion_count
from .families import ALL
from .lattice import FamilyLattice, LatticeScorer, converged
from .model import Options
from .problem import GraphProblem

if TYPE_CHECKING:
    from .theory import GraphTheory

_POINTS_PER_PRIOR = 200  # that an integral over one continuous parameter takes, or more
_FEW_POINTS = _POINTS_PER_PRIOR**2  # up to here, one integral over all the parameters is quick
_MOST_CONTINUOUS = 2  # of one family's own. A lattice in three is too large to hold for each option
_ARRAYS_PER_LATTICE = 4  # each with a number for every option and point
_OFFSETS = 256  # of the lattices, among which the draws of one call are shared
_DRAWS_AT_ONCE = 16  # where each has shared parameters of its own, since they are crossed


def with_own_parameters_inside(problem: GraphProblem) -> GraphProblem:
    """The problem with what it can integrate by family taken from its theory, where that pays."""
    slots = problem.theory.slots
    if problem.system.engine not in ("auto", "exact", "family scores"):
        return problem
    if len(slots) < 2 or _points(slots) <= _FEW_POINTS:
        return problem
    own = _own_slots(problem)
    shared = [slot for slot in slots if not any(slot in each for each in own.values())]
    if not own or completion_count(problem, problem.incomplete_trials) > BLOCK:
        return problem
    try:
        inner = OwnParametersProblem(problem, own)
        inner.check(lambda: inner.theory, _points(shared))
        if not inner.refine():
            return problem
        inner.check(lambda: inner.theory, _points(shared))
    except TooLarge:
        return problem
    return inner


def _points(slots: Sequence[Slot]) -> float:
    space = Space([slots])
    return min(space.combinations * _POINTS_PER_PRIOR ** len(space.continuous), 10**100)


def _own_slots(problem: GraphProblem) -> dict[int, list[Slot]]:
    """For each family that has any, the parameters that no other family shares."""
    slots = problem.theory.slots
    # With each prior replaced by its number, a variable's form shows which ones it uses.
    numbered = problem.theory.bound({slot.path: Discrete([i]) for i, slot in enumerate(slots)})
    forms = problem.forms(numbered)
    used = [{int(slot.prior.values[0]) for slot in form.slots} for form in forms]
    own = {}
    for place, form in enumerate(forms):
        alone = used[place].difference(*used[:place], *used[place + 1 :])
        found = [slots[i] for i in sorted(alone)]
        found = [slot for slot in found if isinstance(slot.prior, Continuous | Discrete)]
        continuous = sum(isinstance(slot.prior, Continuous) for slot in found)
        if found and continuous <= _MOST_CONTINUOUS and (form.smooth or not continuous):
            own[place] = found
    return own


class OwnParametersProblem(GraphProblem, HasOwnParameters, Inexact):
    """Its theory has only the shared parameters. Each own one holds a typical value, as a stand-in.

    Attributes
    ----------
    whole
        The same problem with every parameter in its theory.
    drawn
        In a settled problem, the values of the own parameters for each draw, by slot.
    """

    scorer: LatticeScorer
    noise = 0.0  # its lattices are fixed, so their error is smooth in the shared parameters
    method = "family scores, quadrature by family"

    def __init__(self, whole: GraphProblem, own: Mapping[int, Sequence[Slot]]) -> None:
        vars(self).update(vars(whole))
        self.whole, self.own, self.lists_graphs = whole, own, False
        for name in ("method", "completions"):
            vars(self).pop(name, None)
        slots = [slot for each in own.values() for slot in each]
        space = Space([slots])
        paths = [slot.path for slot in slots]
        rows = space.typical()[[space.rows[0][path] for path in paths]]
        self._typical = [dict(zip(paths, values)) for values in rows.T.tolist()]
        self.theory = whole.theory.bound(self._typical[0])
        self.drawn: list[tuple[Slot, Array]] = []
        self._use({})

    def _use(self, lattices: dict[int, FamilyLattice]) -> None:
        self.scorer = LatticeScorer.of(self.whole.scorer, self, lattices)
        self.plan_scores()

    def refine(self) -> bool:
        """Find each family's lattice, at a few values of the shared parameters, or fail."""
        space = Space([self.theory.slots])
        theory = space.bind(0, self.theory, space.typical())

        def log_joint(place: int, lattice: FamilyLattice) -> Array:
            logs = self.scorer.log_joint(theory, place, self.completions, ALL, lattice)
            return logs.swapaxes(2, 3).reshape(-1, lattice.size)

        lattices = {}
        for place, slots in self.own.items():
            rows = self.families[place].footprint * len(self.completions) * space.typical().shape[1]
            most = most_floats() / (_ARRAYS_PER_LATTICE * rows)
            found = converged(slots, partial(log_joint, place), most, crop=not self.theory.slots)
            if found is None:
                return False
            lattices[place] = found
        self._use(lattices)
        return True

    def accuracy(self, belief: Belief) -> tuple[float, bool]:
        return max(lattice.error for lattice in self.scorer.lattices.values()), False

    def with_all_parameters(self) -> Problem:
        return self.whole

    @property
    def transfers_own(self) -> bool:
        return not all(slot.local for each in self.own.values() for slot in each)

    def rebuilt(self, system: System) -> Problem:
        other = OwnParametersProblem(GraphProblem(self.source, system), self.own)
        if system.trials is self.system.trials:
            other._use(self.scorer.lattices)
        elif not other.refine():
            raise TooLarge("The parameters of one variable need too many points. Fix one.")
        return other

    def particles(self) -> None:
        return None

    def outcome_entropy(self, hidden: Collection[str]) -> None:
        return None

    def chances(self, theory: GraphTheory) -> Array:
        """At a few values of the own parameters, since one might hide what the shared ones do."""
        return stacked([self.whole.chances(theory.bound(values)) for values in self._typical])

    def log_joint(self, theory: GraphTheory, structures: Sequence[Options] | Array) -> Array:
        return self.log_joint_by_completion(theory, self._as_array(structures))

    # The own parameters' posterior.

    def own_summaries(self, belief: Belief, levels: Array) -> dict[str, list[float]]:
        masses = {place: np.zeros(each.size) for place, each in self.scorer.lattices.items()}
        values, log_weights, log_evidence = belief.nodes
        for theory, log_offsets in belief.batches_of(values, log_weights - log_evidence):
            for scores in self.scorer.in_parts(theory, self.completions):
                totals, by_option = self.scorer.solve(scores, True)
                weights = np.exp(totals + log_offsets)
                for place, mass in masses.items():
                    joint = (
                        by_option[place].reshape(len(by_option[place]), len(weights), -1) * weights
                    )
                    shares = self.scorer.point_shares(theory, place, scores.completions)
                    mass += (joint[:, :, None] * shares).sum((0, 1, 3))
        rows = {}
        for place, lattice in self.scorer.lattices.items():
            for index, axis in enumerate(lattice.axes):
                along = np.moveaxis(masses[place].reshape(lattice.shape), index, 0)
                rows[axis.slot.name] = axis.summary(along.reshape(len(along), -1).sum(1), levels)
        return rows

    def _log_completions(self, theory: GraphTheory, graphs: Array) -> Array:
        """log P(completion, trials | graph), as (graphs, completions, batch)."""
        total = self.completions.log_weights[:, None]
        for place, options in enumerate(graphs.T):
            total = total + self.scorer.log_likelihood(theory, place, self.completions, options)
        return total

    def tables(self, theory: GraphTheory, structure: Options) -> Tables:
        """With the values that were drawn, or else the mean over them given this structure."""
        if self.drawn:
            drawn = theory.bound({slot.path: values for slot, values in self.drawn})
            return self.whole.tables(drawn, structure)
        graph, tables = self._as_array([structure]), self.whole.tables(theory, structure)
        total, by_completion = normalised(restored(self._log_completions(theory, graph)[0]), 0)
        for place, lattice in self.scorer.lattices.items():
            shares = self.scorer.point_shares(theory, place, self.completions, graph[:, place])[0]
            shares = (shares * by_completion[:, None]).sum(0)
            # Where the trials refute the structure, it has the mean before them.
            shares = np.where(total > -np.inf, shares, normalised(lattice.nodes[1])[1][:, None])
            name = self.variables[place]
            parents = tables[name].parents
            axes = (lattice.size, *(1 for _ in parents), 1)
            points = {a.slot.path: v.reshape(axes) for a, v in zip(lattice.axes, lattice.nodes[0])}
            form = self.form_of(theory.bound(points), name)
            signs = {
                p: prevents
                for (p, child), prevents in self.signed(structure).items()
                if child == name
            }
            chances = np.exp(np.broadcast_arrays(*signed_response(form, signs), np.zeros(axes))[:2])
            mean = (chances * shares.reshape(*axes[:-1], -1)).sum(1)
            tables[name] = tables[name]._replace(
                values=np.broadcast_to(mean, (2, *(2 for _ in parents), mean.shape[-1])), noise=None
            )
        return tables

    def settled(
        self, theory: GraphTheory, structures: Sequence[Options], rng: np.random.Generator
    ) -> Self:
        graphs, slots = self._as_array(structures), self.theory.slots
        step = _DRAWS_AT_ONCE if slots else math.ceil(len(graphs) / _OFFSETS)
        step = max(1, min(step, int(BLOCK // (len(self.completions) * self._most_points()))))
        parts = []
        for start in range(0, len(graphs), step):
            some = slice(start, start + step)
            shared = theory.bound({slot.path: theory.value_at(slot.path)[some] for slot in slots})
            parts.append(self._draw_own(shared, graphs[some], rng))
        other = super().settled(theory, structures, rng)
        axes = [axis for lattice in self.scorer.lattices.values() for axis in lattice.axes]
        other.drawn = [(axis.slot, row) for axis, row in zip(axes, np.hstack(parts))]
        other.whole = copy.copy(self.whole)
        other.whole._inner_rates = other._inner_rates
        return other

    def _most_points(self) -> int:
        points = max(lattice.size for lattice in self.scorer.lattices.values())
        return points * (_DRAWS_AT_ONCE if self.theory.slots else 1)

    def _draw_own(self, theory: GraphTheory, graphs: Array, rng: np.random.Generator) -> Array:
        """Values as (own parameters, graphs). Each graph has its own place in the batch."""
        each, chosen = np.arange(len(graphs)), np.zeros(len(graphs), int)
        if len(self.completions) > 1:
            logs = self._log_completions(theory, graphs)
            chosen = draw(logs[each, :, each % logs.shape[-1]].T, rng)
        rows = []
        for place, lattice in self.scorer.lattices.items():
            shifted = lattice.shifted(rng)
            logs = self.scorer.log_joint(theory, place, self.completions, graphs[:, place], shifted)
            logs = logs[each, chosen % logs.shape[1], :, each % logs.shape[-1]]
            # Where the trials refute the graph, the draw is from the prior.
            logs = np.where(restored(logs.max(1, keepdims=True)) > -np.inf, logs, shifted.nodes[1])
            rows.append(shifted.nodes[0][:, draw(logs.T, rng)])
        return np.concatenate(rows)

    def inner_values(self, theory: GraphTheory, count: int) -> dict[str, Array]:
        return {slot.name: values for slot, values in self.drawn}
