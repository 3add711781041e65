"""Sets of causes as particles: what the sampler moves, and the posterior that it leaves.

The move flips one object at a time, which is Gibbs sampling, and then some pairs. Each particle
keeps every trial's count of causes, so a sweep costs one step for each placement. It needs a form
that depends on counts alone.
"""

from __future__ import annotations

import copy
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from ...evidence.kinds import Trial
from ...integration.sampling import LogDensities
from ...networks.twins import TwinQuestion
from ...numerics import IMPOSSIBLE, Array, log, restored
from ..abilities import Mean, Searchable, SumsTwins
from ..problem import Bound, LogMass, Problem, Solution, Structure
from .model import CauseModel
from .refutation import shown_impossible
from .twins import EffectTwin

if TYPE_CHECKING:
    from .problem import CausesProblem

_PENALTY = -2000.0  # for each impossible trial, so that tempering can lead to possible structures
_OBJECTS_PER_PAIR = 8  # a sweep offers one flip of a pair for this many objects


class _FlatTable(NamedTuple):
    """`CauseModel.table` in one row, so that every particle's cells are looked up at once."""

    logs: Array
    starts: Array  # where each particle's own table starts, or one start for them all
    stride: int  # from one total of causes to the next. It is 0 unless absent causes matter

    @classmethod
    def of(cls, model: CauseModel, penalty: float) -> Self:
        assert model.table is not None
        totals, outcomes, counts, batch = model.table.shape
        logs = np.where(model.table <= IMPOSSIBLE, penalty, model.table)
        starts = np.arange(batch) * (totals * outcomes * counts)
        return cls(np.moveaxis(logs, -1, 0).ravel(), starts, outcomes * counts if totals > 1 else 0)


class CauseParticles:
    """The `Particles` of a `CausesProblem`.

    Attributes
    ----------
    bits
        Whether each undecided object is a cause, as (objects, particles).
    cells
        Each trial's place in the table, from its outcome and its count: (trials, particles).
    """

    bits: Array
    cells: Array

    def __init__(self, problem: CausesProblem) -> None:
        self.problem, self.data = problem, problem.data
        self.membership, self.first_cells, self.repeats = self.data.arrays
        trials_of: list[list[int]] = [[] for _ in self.data.undecided]
        for place, trial in enumerate(self.data.trials):
            for i in trial.scope:
                trials_of[i].append(place)
        self.trials_of = [np.array(places, np.intp) for places in trials_of]

    def start(self, theory: Bound, count: int, rng: np.random.Generator) -> None:
        """The prior here has no limits on the number of causes. They count as likelihood."""
        rates = np.exp(CauseModel(self.data, theory).log_rates[1])
        self.bits = (rng.random((len(self.trials_of), count)) < rates).astype(np.int8)
        self.cells = (self.membership.T @ self.bits + self.first_cells[:, None]).astype(np.int32)

    def keep(self, order: Array) -> Self:
        kept = copy.copy(self)
        kept.bits, kept.cells = self.bits.take(order, 1), self.cells.take(order, 1)
        return kept

    def score(self, theory: Bound, strict: bool) -> LogDensities:
        penalty = IMPOSSIBLE if strict else _PENALTY
        model = CauseModel(self.data, theory)
        table, causes = _FlatTable.of(model, penalty), self.bits.sum(0)
        log_no, log_yes = model.log_rates
        if len(log_yes) == 1:  # all objects have one rate
            log_prior = (len(self.bits) - causes) * log_no[0] + causes * log_yes[0]
        else:
            log_prior = np.sum(np.where(self.bits == 1, log_yes, log_no), axis=0)
        by_trial = table.logs.take(self.cells + (table.starts + causes * table.stride))
        log_likelihood = self.repeats @ by_trial + model.constant + penalty * self._excess(causes)
        if self.problem.refuted:
            log_likelihood = log_likelihood + IMPOSSIBLE
        return LogDensities(restored(log_prior), restored(log_likelihood))

    def sweep(self, theory: Bound, power: float, rng: np.random.Generator) -> None:
        """Offer to flip each object, and then some pairs, which lets one cause replace another."""
        model = CauseModel(self.data, theory)
        table, causes, size = _FlatTable.of(model, _PENALTY), self.bits.sum(0), len(self.bits)
        log_odds = model.log_rates[1] - model.log_rates[0]
        log_odds = np.broadcast_to(log_odds, (size, log_odds.shape[1]))
        rises = np.diff(table.logs, append=0)  # what one more cause does to each cell
        pair_count = min(size // 2, size // _OBJECTS_PER_PAIR + 1)
        pairs = rng.permutation(size)[: 2 * pair_count].reshape(-1, 2).tolist()
        for objects in [*([i] for i in range(size)), *pairs]:
            signs = {i: 1 - 2 * self.bits[i] for i in objects}
            change = sum(signs.values())
            if len(objects) == 1 and not table.stride:  # the usual case needs only one look-up
                trials = self.trials_of[objects[0]]
                without = self.cells[trials] + (table.starts - self.bits[objects[0]])
                gain = change * (self.repeats[trials] @ rises.take(without))
            else:
                gain = self._gain(table, causes, signs)
            if self.data.limited:
                gain += _PENALTY * (self._excess(causes + change) - self._excess(causes))
            prior_gain = sum(sign * log_odds[i] for i, sign in signs.items())
            taken = rng.logistic(size=len(causes)) < power * gain + prior_gain  # Barker's rule
            for i, sign in signs.items():
                self.bits[i] += sign * taken
                self.cells[self.trials_of[i]] += sign * taken
            causes += change * taken

    def marginals(self) -> Array:
        return self.problem.with_known(self.bits)

    def frozen(self) -> Problem:
        return SampledCauses(self.problem, self.marginals().astype(bool))

    def shown_impossible(self, theory: Bound) -> bool:
        return self.problem.refuted or shown_impossible(CauseModel(self.data, theory))

    def _gain(self, table: _FlatTable, causes: Array, signs: Mapping[int, Array]) -> Array:
        """The change in log-likelihood from adding (+1) or removing (−1) each of some objects."""
        if table.stride:
            trials = np.arange(len(self.cells))
        else:
            trials = np.unique(np.concatenate([self.trials_of[i] for i in signs]))
        before = self.cells[trials] + (table.starts + causes * table.stride)
        after = before.copy()
        if table.stride:
            after += sum(signs.values(), np.zeros_like(causes)) * table.stride
        for i, sign in signs.items():
            after[np.searchsorted(trials, self.trials_of[i])] += sign
        return self.repeats[trials] @ (table.logs.take(after) - table.logs.take(before))

    def _excess(self, undecided_causes: Array) -> Array:
        """How far the number of causes is outside its limits."""
        total = undecided_causes + len(self.data.known_causes)
        return np.abs(total - total.clip(self.data.min_causes, self.data.max_causes))


class SampledCauses(Problem, Searchable, SumsTwins):
    """A sampled posterior. Each value of the parameters in the batch has one structure.

    ``bits`` says whether each object is a cause in each, as (objects, batch).
    """

    method = "sampling"
    count = np.inf

    def __init__(self, whole: CausesProblem, bits: Array) -> None:
        super().__init__(whole.theory, whole.system)
        self.whole, self.bits = whole, bits
        self.variables, self.links, self.effect = whole.variables, whole.links, whole.effect

    def solve(self, theory: Bound, marginals: bool = True) -> Solution:
        return Solution(np.zeros(1), self.bits)

    def label(self, structure: Structure) -> str:
        return self.whole.label(structure)

    def log_joint(self, theory: Bound, structures: Sequence[Structure]) -> Array:
        wanted = np.array([[name in s for name in self.whole.objects] for s in structures])
        matches = [(self.bits == row[:, None]).all(0) for row in wanted]
        return log(np.array(matches, float))

    def search(self, theory: Bound, log_weights: Array, top: int) -> list[Structure]:
        distinct, places = np.unique(self.bits, axis=1, return_inverse=True)
        mass = np.bincount(places.ravel(), np.exp(log_weights))
        return self._structures(distinct[:, np.argsort(-mass, kind="stable")[:top]])

    def draw(self, theory: Bound, picks: Array, rng: np.random.Generator) -> list[Structure]:
        return self._structures(self.bits[:, picks])

    def after(self, trial: Trial) -> LogMass:
        placed, outcome = self.whole.placement(trial)
        if outcome is None:
            return self.log_evidence
        present = self.bits[[self.whole.objects.index(name) for name in placed]].sum(0)
        absent = self.bits.sum(0) - present

        def log_mass(theory: Bound) -> Array:
            log_no, log_yes = theory.form.at(self.effect, ()).response(present, absent)
            return log_yes if outcome else log_no

        return log_mass

    def twin_chances(self, question: TwinQuestion) -> Mean:
        twin = EffectTwin(self.whole, question)
        is_cause = dict(zip(self.whole.objects, self.bits.astype(int)))
        return lambda theory: twin.chances(theory, is_cause)[:, 0]

    def given(self, known: Mapping[Any, Any]) -> LogMass:
        holds = np.ones(self.bits.shape[1], bool)
        places = {link: i for i, link in enumerate(self.links)}
        for link, value in self.resolve(known).items():
            if link in places and value != "preventive":
                holds &= self.bits[places[link]] == bool(value)
            elif value:  # a link that this theory never has
                holds[:] = False
        return lambda theory: log(holds.astype(float))

    def _structures(self, bits: Array) -> list[Hashable]:
        return [frozenset(self.whole.objects[i] for i in np.flatnonzero(row)) for row in bits.T]
