"""Sets of causes as particles: what the sampler moves, and the posterior that it leaves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...numerics import IMPOSSIBLE, Array, log, restored
from ..abilities import Searchable
from ..problem import LogMass, Problem, Solution, Structure
from .model import CauseModel

_PENALTY = -2000.0  # for each impossible trial, so that tempering can lead to possible structures


class CauseParticles:
    """``bits`` is (objects, particles), and ``cells`` is each trial's place in the table."""

    def __init__(self, problem: Any) -> None:
        self.problem, self.data = problem, problem.data
        self.member, self.first, self.repeats = self.data.arrays
        trials: list[list[int]] = [[] for _ in self.data.undecided]
        for t, row in enumerate(self.data.trials):
            for i in row.scope:
                trials[i].append(t)
        self.trials = [np.array(own, np.intp) for own in trials]

    def start(self, theory: Any, count: int, rng: np.random.Generator) -> None:
        """Draw from the prior, without its limits on the number of causes."""
        self.bits = (rng.random((len(self.trials), count)) < theory.base_rate).astype(np.int8)
        self.cells = ((self.member.T @ self.bits) + self.first[:, None]).astype(np.int32)

    def keep(self, order: Array) -> None:
        """Keep these particles."""
        self.bits, self.cells = self.bits[:, order], self.cells.take(order, 1)

    def _table(self, theory: Any, penalty: float) -> tuple[CauseModel, Array, Array, int]:
        """The model; its flat table; where each particle's part starts; the step for a cause."""
        model = CauseModel(self.data, theory)
        table = np.where(model.table <= IMPOSSIBLE, penalty, model.table)
        totals, outcomes, counts, batch = table.shape
        starts = np.arange(batch) * (totals * outcomes * counts)
        return model, np.moveaxis(table, -1, 0).ravel(), starts, (totals > 1) * outcomes * counts

    def _excess(self, causes: Array) -> Array:
        """How far the number of causes is outside its limits."""
        total = causes + len(self.data.known_causes)
        return np.maximum(0, np.maximum(self.data.min_causes - total, total - self.data.max_causes))

    def score(self, theory: Any, strict: bool) -> Array:
        """Each particle's log prior and log-likelihood."""
        penalty = IMPOSSIBLE if strict else _PENALTY
        model, table, starts, step = self._table(theory, penalty)
        causes = self.bits.sum(0)
        prior = (len(self.bits) - causes) * model.log_rates[:, 0][0] + causes * model.log_rates[
            :, 0
        ][1]
        likelihood = self.repeats @ table.take(self.cells + (starts + causes * step))
        return restored(
            np.array([prior, likelihood + model.constant + penalty * self._excess(causes)])
        )

    def sweep(self, theory: Any, heat: float, rng: np.random.Generator) -> None:
        """Offer to flip each object, and then some pairs, which lets one cause replace another."""
        model, table, starts, step = self._table(theory, _PENALTY)
        bits, cells, odds = (
            self.bits,
            self.cells,
            model.log_rates[:, 0][1] - model.log_rates[:, 0][0],
        )
        causes, size = bits.sum(0), len(bits)
        rises, everything = np.diff(table, append=0), np.arange(len(cells))
        pairs = rng.permutation(size)[: min(size // 2, size // 8 + 1) * 2].reshape(-1, 2)
        for objects in [*([i] for i in range(size)), *pairs]:
            signs = [1 - 2 * bits[i] for i in objects]
            change = np.sum(signs, 0)
            if len(objects) == 1 and not step:
                rows = self.trials[objects[0]]
                gain = change * (
                    self.repeats[rows] @ rises.take(cells[rows] + (starts - bits[objects[0]]))
                )
            else:
                rows = everything if step else np.union1d(*(self.trials[i] for i in objects))
                now = cells[rows] + (starts + causes * step)
                then = now + change * step
                for i, sign in zip(objects, signs):
                    then[np.searchsorted(rows, self.trials[i])] += sign
                gain = self.repeats[rows] @ (table.take(then) - table.take(now))
            if self.data.limited:
                gain += _PENALTY * (self._excess(causes + change) - self._excess(causes))
            taken = rng.logistic(size=len(causes)) < heat * gain + change * odds
            for i, sign in zip(objects, signs):
                bits[i] += sign * taken
                cells[self.trials[i]] += sign * taken
            causes += change * taken

    def marginals(self) -> Array:
        """Whether each object, known ones too, is a cause in each particle."""
        return self.problem.with_known(self.bits)

    def frozen(self, kept: Array) -> Problem:
        """The problem that answers queries from these particles."""
        return SampledCauses(self.problem, self.marginals()[:, kept].astype(bool))


class SampledCauses(Problem, Searchable):
    """A sampled posterior. Each value of the parameters in the batch has one structure."""

    method = "sampling"
    count = np.inf

    def __init__(self, whole: Any, bits: Array) -> None:
        super().__init__(whole.theory, whole.system)
        self.whole, self.bits = whole, bits
        self.variables, self.links, self.effect = whole.variables, whole.links, whole.effect

    def solve(self, theory: Any, marginals: bool = True) -> Solution:
        return Solution(np.zeros(1), self.bits)

    def label(self, structure: Structure) -> str:
        return self.whole.label(structure)

    def _structures(self, bits: Array) -> list[Structure]:
        return [frozenset(self.whole.objects[i] for i in np.flatnonzero(row)) for row in bits.T]

    def log_joint(self, theory: Any, structures: Sequence[Structure]) -> Array:
        wanted = np.array([[name in s for name in self.whole.objects] for s in structures])
        return log(1.0 * np.array([(self.bits == row[:, None]).all(0) for row in wanted]))

    def search(self, theory: Any, log_weights: Array, top: int) -> list[Structure]:
        distinct, places = np.unique(self.bits, axis=1, return_inverse=True)
        mass = np.bincount(places.ravel(), np.exp(log_weights))
        return self._structures(distinct[:, np.argsort(-mass, kind="stable")[:top]])

    def draw(self, theory: Any, picks: Array, rng: np.random.Generator) -> list[Structure]:
        return self._structures(self.bits[:, picks])

    def after(self, trial: Any) -> LogMass:
        placed, outcome = self.whole.placement(trial)
        if outcome is None:
            return self.log_evidence
        present = self.bits[[self.whole.objects.index(name) for name in placed]].sum(0)
        absent = self.bits.sum(0) - present
        return lambda theory: theory.form.at(self.effect, ()).response(present, absent)[
            int(outcome)
        ]

    def given(self, known: Mapping[Any, Any]) -> LogMass:
        holds = np.ones(self.bits.shape[1], bool)
        places = {link: i for i, link in enumerate(self.links)}
        for link, value in self.resolve(known).items():
            possible = link in places and value != "preventive"
            holds &= self.bits[places[link]] == bool(value) if possible else not value
        return lambda theory: log(1.0 * holds)
