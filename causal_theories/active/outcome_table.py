"""Score tests of any kind by direct summation, from each outcome's probability at each entry.

A *cell* is one outcome of one test. The outcome table holds P(cell | structure, node), as
(cells, structures, nodes), and every predictive distribution is its matrix product with the
weights. So one state of belief costs nodes × structures × cells operations. A table that is too
large to keep is built a few tests and a few nodes at a time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..errors import BadInput
from ..evidence.tests import LIST_SOME
from ..numerics import MAX_WORK, Array, most_floats, require_within
from ..progress import progress_bar
from ..theories.belief import Belief
from ..theories.joint_table import JointTable
from ..theories.outcome_entropy import entropy_terms
from .focus import About, Focus, every_link
from .predictive import LOG_NEGLIGIBLE, ByCount, ByStructure, Predictive, by_form
from .testspace import TestList
from .weights import Weights, possible

_WORK_PER_NUMBER = 10  # to fill in one number of the table, and take its log
_WORK_PER_CELL = 5000  # the interpreter's, to spell out one outcome as a trial
_FEWEST_OUTCOMES = 2


def most_held() -> int:
    """How many numbers of a table are built at once. Several arrays of that size are alive."""
    return int(most_floats() / 7)


class _Slab(NamedTuple):
    """Some nodes' part of one theory's outcome table."""

    nodes: slice
    probabilities: Array  # (cells, structures, nodes)
    entropies: Array  # of each test's outcome: (tests, structures, nodes)


class OutcomeTable:
    """The predictions of some theories for some tests, under any weights."""

    def __init__(self, tables: Sequence[JointTable], tests: TestList) -> None:
        self.tables = tables
        self._classes: dict[Focus, tuple[Array, Array]] = {}
        entries = sum(table.entries for table in tables)
        hypotheses = sum(table.size for table in tables)
        what, mend = "Scoring these tests takes {} operations", f"{LIST_SOME} Or fix a parameter."
        # Counting the outcomes takes time too, so refuse on a lower bound first.
        work = _WORK_PER_NUMBER * entries + _WORK_PER_CELL
        require_within(work * _FEWEST_OUTCOMES * len(tests), MAX_WORK, what, mend)
        counts = np.array([float(tests.space.outcome_count(test)) for test in tests.each])
        require_within(work * counts.sum(), MAX_WORK, what, mend)
        require_within(
            hypotheses * counts.max(),
            most_floats() / 2,
            "One test needs a table of {} numbers",
            "Force more variables.",
        )
        for table in tables:
            table.require_room()

        self.width = int(counts.sum())  # of a state's predictions
        self.keep = keep = entries * self.width <= most_held()
        self._alone: dict[int, _Part] = {}
        part_numbers = np.cumsum(counts) * hypotheses // (most_held() + 1)
        ends = [*(np.flatnonzero(np.diff(part_numbers)) + 1), len(tests)]
        self.parts = [
            _Part(TestList(tests.space, tests.each[start:end]), counts[start:end].astype(int), keep)
            for start, end in zip([0, *ends], ends)
        ]

    def predict(
        self, beliefs: Sequence[tuple[Belief, float]], weights: Sequence[Weights]
    ) -> Iterator[Predictive]:
        """The predictive distribution of a few tests at a time, in order."""
        with progress_bar(len(self.parts) if len(self.parts) > 1 else None, "Scoring") as bar:
            for part in self.parts:
                yield _TablePredictive(beliefs, weights, self, part)
                bar.update()

    def predict_one(
        self, beliefs: Sequence[tuple[Belief, float]], weights: Sequence[Weights], place: int
    ) -> Predictive:
        """That of one test. The table must be kept, and then it has one part."""
        if place not in self._alone:
            self._alone[place] = self.parts[0].alone(place, self.tables)
        return _TablePredictive(beliefs, weights, self, self._alone[place])

    def classes(self, focus: Focus) -> tuple[Array, Array]:
        """An order that brings together the hypotheses of each class, and each run's start."""
        if focus not in self._classes:
            classes = focus(self.tables)
            order = np.argsort(classes, kind="stable")
            self._classes[focus] = order, np.flatnonzero(np.diff(classes[order], prepend=-1))
        return self._classes[focus]


class _Part:
    """Some tests, with what is kept about them from one state of belief to the next."""

    def __init__(self, tests: TestList, counts: Array, keep: bool) -> None:
        self.tests, self.counts, self.keep = tests, counts, keep
        self.starts = np.cumsum(counts) - counts  # each test's first cell
        self._slabs: dict[JointTable, list[_Slab]] = {}
        self._numbers: dict[tuple[JointTable, ByStructure], Array] = {}

    def alone(self, place: int, tables: Sequence[JointTable]) -> _Part:
        """One of these tests, with views of its cells."""
        one = slice(place, place + 1)
        cells = slice(self.starts[place], self.starts[place] + self.counts[place])
        part = _Part(TestList(self.tests.space, self.tests.each[one]), self.counts[one], keep=True)
        for table in tables:
            part._slabs[table] = [
                _Slab(slab.nodes, slab.probabilities[cells], slab.entropies[one])
                for slab in self.slabs(table)
            ]
        return part

    def per_test(self, by_cell: Array) -> Array:
        """Sum the last axis over each test's outcomes."""
        return np.add.reduceat(by_cell, self.starts, axis=-1)

    def slabs(self, table: JointTable) -> Iterator[_Slab]:
        """One theory's outcome table."""
        if not self.keep:
            return self._build(table)
        if table not in self._slabs:
            self._slabs[table] = list(self._build(table))
        return iter(self._slabs[table])

    def _build(self, table: JointTable) -> Iterator[_Slab]:
        cells = [trial for test in self.tests.each for trial in self.tests.space.outcomes(test)]
        known = self.tests.space.known_to(table.problem, cells)
        step = max(1, most_held() // (table.size * len(cells)))
        for start in range(0, table.nodes, step):
            nodes = slice(start, min(start + step, table.nodes))
            logs = table.log_likelihoods(list(compress(cells, known)), nodes)
            if not known.all():
                some, logs = logs, np.full((len(cells), *logs.shape[1:]), -np.inf)
                logs[known] = some
            shape = (len(cells), table.size, nodes.stop - start)
            logs = np.maximum(np.broadcast_to(logs, shape), LOG_NEGLIGIBLE, order="C")
            probabilities = np.exp(logs)
            logs *= probabilities
            nats = np.array([of_test.sum(axis=0) for of_test in np.split(logs, self.starts[1:])])
            yield _Slab(nodes, probabilities, nats / -np.log(2))

    def numbers(self, table: JointTable, by_structure: ByStructure) -> Array:
        """A function's values for one theory, as (structures, tests)."""
        if not self.keep:
            return by_structure(table, self.tests)
        if (table, by_structure) not in self._numbers:
            self._numbers[table, by_structure] = by_structure(table, self.tests)
        return self._numbers[table, by_structure]


class _TablePredictive(Predictive):
    def __init__(
        self,
        beliefs: Sequence[tuple[Belief, float]],
        weights: Sequence[Weights],
        whole: OutcomeTable,
        part: _Part,
    ) -> None:
        super().__init__(beliefs, part.tests, weights)
        self.whole, self.part, self.scale = whole, part, weights[0].scale[:, None]

    def _slabs(self, weights: Weights) -> Iterator[tuple[Array, _Slab]]:
        """Each slab of one theory, with its weights as (states, structures, nodes)."""
        for slab in self.part.slabs(weights.table):
            yield weights.values[..., slab.nodes], slab

    @cached_property
    def _over_entries(self) -> tuple[Array, Array]:
        """P(cell) as (1, states, cells), and the entropy given everything, as (states, tests)."""
        joint = entropy = np.zeros(1)
        for weights in self.weights:
            for some, slab in self._slabs(weights):
                flat = some.reshape(len(some), -1)
                joint = joint + flat @ slab.probabilities.reshape(-1, flat.shape[1]).T
                entropy = entropy + flat @ slab.entropies.reshape(-1, flat.shape[1]).T
        return joint[None] * self.scale, entropy * self.scale

    @cached_property
    def _over_structures(self) -> Array:
        """P(form, cell), as (forms, states, cells)."""
        joints = []
        for weights in self.weights:
            by_node = [
                some.transpose(2, 0, 1).copy() @ slab.probabilities.T.copy()
                for some, slab in self._slabs(weights)
            ]
            joints.append(by_form(weights.table.belief, np.concatenate(by_node)))
        return np.concatenate(joints) * self.scale

    @cached_property
    def _over_nodes(self) -> Array:
        """P(hypothesis, cell), as (hypotheses, states, cells)."""
        joints = []
        for weights in self.weights:
            joint = np.zeros(1)
            for some, slab in self._slabs(weights):
                joint = joint + some.swapaxes(0, 1) @ slab.probabilities.transpose(1, 2, 0)
            joints.append(joint)
        return np.concatenate(joints) * self.scale

    def _entropy(self, joint: Array) -> Array:
        """H(outcome | X) = H(outcome, X) − H(X), from P(X, cell) as (X, states, cells)."""
        marginal = joint[..., : self.part.counts[0]].sum(axis=-1, keepdims=True)
        together = self.part.per_test(entropy_terms(joint).sum(axis=0))
        return together - entropy_terms(marginal).sum(axis=0)

    def _information(self, about: About) -> Array:
        if about == "all":
            joint, remaining = self._over_entries
        else:
            if about == "form":
                joint = self._over_structures
            else:
                joint = self._by_class(
                    every_link(self.whole.tables) if about == "structure" else about
                )
            remaining = self._entropy(joint)
        return self._entropy(joint.sum(axis=0, keepdims=True)) - remaining

    def _by_class(self, focus: Focus) -> Array:
        """P(class, cell), as (classes, states, cells)."""
        order, starts = self.whole.classes(focus)
        if len(starts) == len(order):
            return self._over_nodes
        return np.add.reduceat(self._over_nodes[order], starts, axis=0)

    def expected_top(self) -> Array:
        return self.part.per_test(self._over_nodes.max(axis=0))

    def largest(self, by_structure: ByStructure, by_count: ByCount | None = None) -> Array:
        each_theory = []
        for weights in self.weights:
            numbers = self.part.numbers(weights.table, by_structure)
            states = possible(weights.log_masses)
            each_theory.append([numbers[alive].max(axis=0, initial=0) for alive in states])
        return np.max(each_theory, axis=0)

    def expected_rise(self, value: Callable[[Array], Array]) -> Array:
        joint = np.moveaxis(self._over_nodes, 0, -1)  # (states, cells, hypotheses)
        outcomes = joint.sum(axis=-1)  # never 0, since weights and probabilities have floors
        after = self.part.per_test(outcomes * _reduced(value, joint / outcomes[..., None]))
        before = _reduced(value, joint[:, : self.part.counts[0]].sum(axis=1))
        return after - before[:, None]


def _reduced(value: Callable[[Array], Array], probabilities: Array) -> Array:
    """A user's function of the hypotheses' probabilities, checked to remove the last axis."""
    given = f"The function in expected_rise was given an array of shape {probabilities.shape}"
    mend = (
        "The hypotheses are the last axis, and it must remove only that one, as in "
        "lambda p: (p**2).sum(axis=-1)."
    )
    try:
        values = np.asarray(value(probabilities))
    except (ValueError, TypeError, IndexError) as error:  # as from max(p), or from math.log(p)
        raise BadInput(f"{given}, and raised {error!r}. {mend}") from error
    if values.shape != probabilities.shape[:-1]:
        raise BadInput(f"{given}, and returned one of shape {values.shape}. {mend}")
    return values
