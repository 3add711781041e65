"""Turn trials into small factors, using whatever structure the form's table shows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, islice, product

import numpy as np

from ...networks.ordering import Order, choose_order
from ...numerics import IMPOSSIBLE, Array, finite, log_choose, log_complement, restored
from .data import DistinctTrial
from .elimination import Factor, Tree
from .model import CauseModel

_MOST_STATES = 2048


class Factored:
    """A model as factors. The first variables count the causes in each group of objects.

    Objects that always appear together matter only by their count, so they form one group. A trial
    with more than ``widest`` joint states becomes a chain of running counts. With ``ranking``,
    the factors give the weight of one structure, and not the sum over those with the same counts.
    """

    order: Order
    tree: Tree

    def __init__(self, model: CauseModel, widest: float, ranking: bool = False) -> None:
        self.model, self.widest, self.ranking = model, widest, ranking
        self.constant = model.constant
        self.factors: list[Factor] = []
        self.shared: dict[object, Array] = {}
        self.chained, self.hopeless = 0, False
        self.coupled = model.table is not None and len(model.table) > 1
        self.slope = self._slope()
        rows, spared = self._absorb_negatives()
        group_of = self._group(rows, spared)
        self.total = -1
        if self.coupled:
            self.total = self._variable(len(model.data.undecided) + 1)
        for row in rows:
            self._add_trial(row, list(dict.fromkeys(map(group_of.__getitem__, row.scope))))

    def plan(self, nodes: float, known: Factored | None = None) -> float:
        """Choose an order, or take that of the same factors before. Returns the tables' size."""
        self.shape = (self.sizes.copy(), [tuple(factor.steps) for factor in self.factors])
        same = known if known and known.shape == self.shape else None
        order = self.order = same.order if same else self._choose(nodes)
        data = self.model.data
        if (self.coupled or data.limited) and order.variables:
            self._add_total(order)
            if same and same.tree.sizes == self.sizes:
                self.tree = same.tree
                return self.tree.entries
            order, same = self._choose(nodes), None
        self.tree = same.tree if same else Tree(self.sizes, order)
        return self.tree.entries

    def _choose(self, nodes: float) -> Order:
        if self.hopeless:
            return Order([], [], math.inf)
        return choose_order(self.sizes, [factor.steps for factor in self.factors], nodes)

    def _slope(self) -> Array | None:
        """log P(a cause fails), if each fails on its own as under a noisy-OR. Otherwise None."""
        if self.model.table is None or self.coupled or self.model.table.shape[2] < 2:
            return None
        no = self.model.table[0, 0]
        slope = no[1] - no[0]
        line = finite(no[0] + np.arange(len(no))[:, None] * slope)
        straight = (np.abs(line - no) <= 1e-13 * np.abs(no)).all() and slope.max() <= 0
        return slope if straight else None

    def _absorb_negatives(self) -> tuple[list[DistinctTrial], list[int]]:
        """Where causes fail on their own, a negative trial is a product over its objects.

        Returns the other trials, and how many times each object failed.
        """
        rows, failures = self.model.data.trials, [0] * len(self.model.data.undecided)
        if self.slope is None:
            return rows, failures
        trials = sure = 0
        for row in rows:
            if not row.outcome:
                trials, sure = trials + row.repeats, sure + row.repeats * len(row.known_causes)
                for i in row.scope:
                    failures[i] += row.repeats
        self.constant = self.constant + trials * self.model.table[0, 0, 0] + sure * self.slope
        rows = [row for row in rows if row.outcome]
        if restored(self.slope).max() == -np.inf:  # no cause ever fails, so these are not causes
            rows = [r._replace(scope=tuple(i for i in r.scope if not failures[i])) for r in rows]
        return rows, failures

    def _group(self, rows: list[DistinctTrial], failures: list[int]) -> list[int]:
        """Make a variable and a prior for each group. Returns each object's variable."""
        marks = [[n, i if self.model.table is None else 0] for i, n in enumerate(failures)]
        for t, row in enumerate(rows):
            for i in row.scope:
                marks[i].append(t)
        places: dict[tuple[int, ...], int] = {}
        group_of = [places.setdefault(tuple(mark), len(places)) for mark in marks]
        self.groups: list[list[int]] = [[] for _ in places]
        for i, v in enumerate(group_of):
            self.groups[v].append(i)
        self.sizes = [len(group) + 1 for group in self.groups]
        for v, group in enumerate(self.groups):
            key = size, failed = len(group), failures[group[0]]
            if key not in self.shared:
                counts = np.arange(size + 1)[:, None]
                no, yes = self.model.log_rates[:, 0]
                if failed and self.slope is not None:
                    yes = yes + failed * self.slope
                ways = 0 if self.ranking or size == 1 else log_choose(size)[:, None]
                self.shared[key] = ways + (size - counts) * no + counts * yes
            self.factors.append(Factor(self.shared[key], {v: 1}))
        return group_of

    def _variable(self, size: int) -> int:
        self.sizes.append(size)
        return len(self.sizes) - 1

    def _add_trial(self, row: DistinctTrial, scope: list[int]) -> None:
        if self.model.table is None:
            return self._add_individual(row, scope)
        key = (row.outcome, len(row.known_causes), len(row.scope), row.repeats)
        counts = len(row.scope) + 1
        if key not in self.shared:
            logs = self.model.table[
                :, row.outcome, len(row.known_causes) : len(row.known_causes) + counts
            ]
            self.shared[key] = np.ascontiguousarray(row.repeats * logs).reshape(-1, logs.shape[-1])
        values, steps = self.shared[key], dict.fromkeys(scope, 1)
        if len(scope) > 2 and math.prod(map(self.sizes.__getitem__, scope)) > self.widest:
            # Chains that cross each other this often leave no order that could work.
            self.chained += len(scope)
            if self.chained > max(2000, 16 * len(self.groups)):
                self.hopeless = True
                return
            if self.slope is not None and row.repeats == row.outcome == 1 and not self.ranking:
                return self._add_noisy_or(values[0], scope, self.slope)
            steps = {self._count(scope, counts if self.coupled else _changing(values)): 1}
        if self.coupled:
            steps[self.total] = counts
        if steps:
            self.factors.append(Factor(values, steps))
        else:
            self.constant = self.constant + values[0]

    def _add_individual(self, row: DistinctTrial, scope: list[int]) -> None:
        """Where causes differ, a trial's factor is written out. It may not look at others."""
        if len(scope) > 16:
            self.hopeless = True
            return
        *states, causes = np.indices((2,) * len(scope) + (1,), sparse=True)
        totals = causes + np.arange(len(self.model.data.undecided) + 1).reshape(-1, *causes.shape)
        logs = self.model.by_cause(row, states, totals)
        if np.ndim(logs) > len(scope) + 1:
            self.hopeless = True
            return
        values = np.broadcast_to(
            logs, np.broadcast_shapes(np.shape(logs), (2,) * len(scope) + (1,))
        )
        values = np.ascontiguousarray(values).reshape(2 ** len(scope), -1)
        if scope:
            self.factors.append(Factor(values, {v: 2**i for i, v in enumerate(scope[::-1])}))
        else:
            self.constant = self.constant + values[0]

    def _add_noisy_or(self, background: Array, scope: list[int], slope: Array) -> None:
        """A chain of two states: whether any cause has worked yet."""
        before = self._variable(2)
        self.factors.append(
            Factor(finite(np.array([log_complement(background), background])), {before: 1})
        )
        for v in scope:
            key = ("or", self.sizes[v])
            if key not in self.shared:
                fail = np.arange(self.sizes[v])[:, None] * slope
                never, always = np.full_like(fail, IMPOSSIBLE), np.zeros_like(fail)
                self.shared[key] = np.concatenate(
                    [fail, finite(log_complement(fail)), never, always]
                )
            after = self._variable(2)
            size = self.sizes[v]
            self.factors.append(Factor(self.shared[key], {before: 2 * size, after: size, v: 1}))
            before = after
        self.factors.append(Factor(np.array([[IMPOSSIBLE], [0.0]]), {before: 1}))

    def _count(self, scope: Sequence[int], states: int, last: int = -1) -> int:
        """A variable for the sum of ``scope``, which stops rising at ``states`` − 1."""
        key = ("count", states, reach := states + max(self.sizes[v] for v in scope))
        if states * reach > _MOST_STATES**2:
            self.hopeless = True
            return scope[0]
        if key not in self.shared:
            hit = np.minimum(np.arange(reach), states - 1)[:, None] == np.arange(states)
            self.shared[key] = np.where(hit, 0.0, IMPOSSIBLE).reshape(-1, 1)
        before: dict[int, int] = {}
        most, after = 0, scope[0]
        if self.sizes[after] <= states and (len(scope) > 1 or last < 0):
            before, most, scope = {after: states}, self.sizes[after] - 1, scope[1:]
        for v in scope:
            most += self.sizes[v] - 1
            given = v == scope[-1] and last >= 0
            after = last if given else self._variable(min(most + 1, states))
            self.factors.append(Factor(self.shared[key], {**before, v: states, after: 1}))
            before = {after: states}
        return after

    def _add_total(self, order: Order) -> None:
        """A running count of all causes, for limits on it and for forms that look at it.

        It runs up the elimination tree, so that each message carries just one more variable.
        """
        data = self.model.data
        values = np.where(data.allows(np.arange(len(data.undecided) + 1)), 0.0, IMPOSSIBLE)[:, None]
        states = len(values) if self.coupled else _changing(values)
        place = {v: i for i, v in enumerate(order.variables)}
        below: dict[int, list[int]] = {}
        for v, around in zip(order.variables, order.neighbours):
            if parts := below.pop(v, []) + [v] * (v < len(self.groups)):
                parent = min(around, key=place.__getitem__, default=-1)
                below.setdefault(parent, []).append(self._count(parts, states))
        self.factors.append(Factor(values, {self._count(below[-1], states, self.total): 1}))

    def solve(self, marginals: bool) -> tuple[Array, Array]:
        """The log evidence, and each object's probability of being a cause."""
        wanted = len(self.groups) if marginals else 0
        total, means = self.tree.solve(self.factors, self.model.batch, wanted)
        if 0 < wanted < len(self.model.data.undecided):
            counts = list(map(len, self.groups))
            shares = (means / np.array(counts)[:, None]).repeat(counts, 0)
            means = shares[np.argsort([i for group in self.groups for i in group])]
        return restored(total + self.constant), means

    def sample(self, picks: Array, rng: np.random.Generator) -> Array:
        """A structure for each pick, as rows of bits."""
        bits = np.zeros((len(picks), len(self.model.data.undecided)), bool)
        for group, counts in zip(self.groups, self.tree.sample(self.factors, picks, rng)):
            bits[:, group] = rng.permuted(np.arange(len(group)) < counts[:, None], axis=1)
        return bits

    def search(self, log_weights: Array, top: int) -> Array:
        """The best structures, as rows of bits."""

        def structures() -> Iterator[Array]:
            for counts in self.tree.search(self.factors, log_weights + self.constant):
                ways = (islice(combinations(g, n), top) for g, n in zip(self.groups, counts))
                for parts in product(*ways):
                    bits = np.zeros(len(self.model.data.undecided), bool)
                    bits[[i for part in parts for i in part]] = True
                    yield bits

        return np.array(list(islice(structures(), top)))


def _changing(values: Array) -> int:
    """How many rows there are up to the one from which nothing changes."""
    return 2 + int(np.flatnonzero((values != values[-1]).any(1)).max(initial=0))
