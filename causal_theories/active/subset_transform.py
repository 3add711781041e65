"""Score every placement at once, where an outcome depends only on how many causes are placed.

A score needs Σ_h f(|h ∩ x|, h) for every set of objects x, where h runs over the sets of causes.
That is a subset transform, done one object at a time as in Yates's algorithm, with one more axis
for the count. For N objects it takes N² 2^N steps, where the plain sum takes 4^N. Sets are bit
codes, and arrays are (states, causes placed, structures) before it and (states, tests) after.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..evidence.tests import LIST_SOME
from ..numerics import MAX_WORK, Array, require_within
from ..theories.belief import Belief
from ..theories.joint_table import CauseCounts, JointTable
from ..theories.outcome_entropy import entropy_terms
from .focus import About, Focus
from .predictive import LOG_NEGLIGIBLE, ByCount, ByStructure, Predictive
from .testspace import TestList
from .weights import Weights, possible

_CACHED_FLOATS = 2**17  # transformed together, so that each pass stays in the processor's cache
_ROWS_IN_A_REGISTER = 4  # a matrix product is faster with zeros to fill the last register


def subset_transform(table: Array, merge: np.ufunc = np.add) -> Array:
    """Σ_h table[..., k + |h ∩ x|, h] for every set x, as (..., k, x). ``merge`` does the sum.

    Each pass turns the top bit of h into the lowest bit of x, and shifts the count where both
    are 1.

    >>> subset_transform(np.array([[1, 10], [0, 20]]))
    array([[11, 21]])
    """
    *outer, counts, size = table.shape
    # The outer axes go last, where they make the innermost loops long.
    table = np.ascontiguousarray(table.reshape(-1, counts, size).transpose(1, 2, 0))
    for _ in range(size.bit_length() - 1):
        no_cause, cause = table[:-1, : size // 2], table[:, size // 2 :]
        table = np.empty((len(no_cause), size // 2, 2, table.shape[-1]), table.dtype)
        merge(no_cause, cause[:-1], out=table[:, :, 0])  # the object is not placed
        merge(no_cause, cause[1:], out=table[:, :, 1])
        table = table.reshape(len(table), size, -1)
    return table.transpose(2, 0, 1).reshape(*outer, -1, size)


def applies(tables: Sequence[JointTable]) -> bool:
    """Whether all these theories count causes among the same objects."""
    objects = set()
    for table in tables:
        if (counts := table.cause_counts) is None:
            return False
        objects.add((counts.undecided, counts.causes))
    return len(objects) == 1


class _Sums(NamedTuple):
    """Sums over the parameters, each as (states, causes placed, structures)."""

    mass: Array  # P(structure), with a middle axis of size 1
    effect: Array  # P(structure, effect)
    entropy: Array  # P(structure) × the outcome's mean entropy given structure and parameters


class SubsetTransform:
    """The predictions of some theories for some placements, under any weights. See `applies`."""

    def __init__(self, tables: Sequence[JointTable], tests: TestList) -> None:
        counts = [found for table in tables if (found := table.cause_counts) is not None]
        self.tests, self.undecided, self.causes = tests, counts[0].undecided, counts[0].causes
        self.counts = len(self.undecided) + len(self.causes) + 1  # the numbers of causes placed
        self.width = 2 * self.counts * 2 ** len(self.undecided)  # of a state's predictions
        self.entries = sum(table.entries for table in tables)
        self.require_work(self.entries)
        self.tables = tables
        self._classes: dict[Focus, list[Array]] = {}
        # For each test: the bit code of its undecided objects, and how many known causes it has.
        self.codes, self.known_placed = np.zeros((2, len(tests)), np.intp)
        for name, placed in zip(tests.space.objects, tests.placed.T):
            if name in self.undecided:
                self.codes += placed << np.intp(self.undecided.index(name))
            elif name in self.causes:
                self.known_placed += placed
        self.summands = [self._summands(c, table.nodes) for c, table in zip(counts, tables)]

    def predict(
        self, beliefs: Sequence[tuple[Belief, float]], weights: Sequence[Weights]
    ) -> Iterator[Predictive]:
        """The predictive distribution of all the tests at once."""
        yield _TransformPredictive(beliefs, weights, self)

    def require_work(self, work: float) -> None:
        """Refuse past the limit on operations."""
        what = "Scoring every test at once takes {} operations"
        require_within(work, MAX_WORK, what, f"{LIST_SOME} Or fix a parameter.")

    def _summands(self, counts: CauseCounts, nodes: int) -> Array:
        """What `_Sums` sums, stacked in its order, as (size of structure or 1, rows, nodes)."""
        outcomes = np.exp(np.maximum(counts.log_outcomes[:, :, : self.counts], LOG_NEGLIGIBLE))
        effect = outcomes[:, 1]
        rows = [np.ones_like(effect[:, :1]), effect, entropy_terms(outcomes).sum(axis=1)]
        stacked = np.concatenate(rows, axis=1)
        stacked = np.pad(stacked, [(0, 0), (0, -stacked.shape[1] % _ROWS_IN_A_REGISTER), (0, 0)])
        return np.broadcast_to(stacked, (*stacked.shape[:2], nodes)).copy()

    def split(self, stacked: Array) -> _Sums:
        """Name the rows of `summands`, or of their sums."""
        end = 1 + self.counts
        return _Sums(stacked[:, :1], stacked[:, 1:end], stacked[:, end : end + self.counts])

    @cached_property
    def sizes(self) -> Array:
        """How many of the undecided objects are causes, in each structure."""
        return np.bitwise_count(np.arange(2 ** len(self.undecided))).astype(np.intp)

    def classes(self, focus: Focus) -> list[Array]:
        """The class of each structure, for each theory."""
        if focus not in self._classes:
            self._classes[focus] = np.split(focus(self.tables), len(self.tables))
        return self._classes[focus]

    def at_tests(self, table: Array, merge: np.ufunc = np.add) -> Array:
        """From (..., causes placed, structures) to (..., tests)."""
        return subset_transform(table, merge)[..., self.known_placed, self.codes]


class _TransformPredictive(Predictive):
    def __init__(
        self,
        beliefs: Sequence[tuple[Belief, float]],
        weights: Sequence[Weights],
        transform: SubsetTransform,
    ) -> None:
        super().__init__(beliefs, transform.tests, weights)
        self.transform = transform

    def _over_nodes(self, weights: Weights, summands: Array) -> Array:
        """One theory's `_Sums`, stacked."""
        # In memory the states come last, as the transform wants them.
        sums = np.empty((summands.shape[1], weights.table.size, len(weights.scale)))
        sums = sums.transpose(2, 0, 1)
        if len(summands) == 1:
            sums[:] = weights.times(summands[0].T).mT
        else:
            for rows, block in weights.blocks():
                for size, for_size in enumerate(summands):
                    alike = np.flatnonzero(self.transform.sizes[rows] == size)
                    sums[..., rows][..., alike] = for_size @ block[:, alike].mT
        sums *= weights.scale[:, None, None]
        return sums

    @cached_property
    def _pooled(self) -> _Sums:
        """The sums over the parameters and over the theories."""
        each_theory = map(self._over_nodes, self.weights, self.transform.summands)
        total = next(each_theory)
        for sums in each_theory:
            total += sums
        return self.transform.split(total)

    @cached_property
    def _outcome_entropy(self) -> Array:
        effect = self.transform.at_tests(self._pooled.effect)
        return _weighted_entropy(effect, self._pooled.mass.sum(axis=-1))

    def _information(self, about: About) -> Array:
        if about == "form":
            remaining = self._entropy_given_form()
        elif about == "structure":
            sums = self._pooled
            remaining = self.transform.at_tests(_weighted_entropy(sums.effect, sums.mass))
        elif about == "all":
            remaining = self.transform.at_tests(self._pooled.entropy)
        else:
            remaining = self._entropy_given_class(about)
        return self._outcome_entropy - remaining

    def _each_theory(self) -> list[_Sums]:
        if len(self.weights) == 1:
            return [self._pooled]
        stacked = map(self._over_nodes, self.weights, self.transform.summands)
        return list(map(self.transform.split, stacked))

    def _entropy_given_class(self, focus: Focus) -> Array:
        """This takes a transform for each class."""
        transform, total = self.transform, np.zeros(1)
        classes, sums = transform.classes(focus), self._each_theory()
        count = 1 + max(each.max() for each in classes)
        transform.require_work(
            count * len(classes[0]) * transform.counts * len(transform.undecided)
        )
        for number in range(count):
            effect = mass = np.zeros(1)
            for part, each in zip(sums, classes):
                effect = effect + part.effect * (each == number)
                mass = mass + part.mass @ (each == number)
            total = total + _weighted_entropy(transform.at_tests(effect), mass)
        return total

    def _entropy_given_form(self) -> Array:
        """This takes a transform for each value of the parameters."""
        transform, total = self.transform, np.zeros(1)
        transform.require_work(transform.entries * transform.counts * len(transform.undecided) / 2)
        for weights, summands in zip(self.weights, transform.summands):
            by_node = weights.values.mT  # (states, nodes, structures)
            effect = transform.split(summands).effect.T  # (nodes, causes placed, sizes or 1)
            step = max(1, _CACHED_FLOATS // (by_node[:, 0].size * transform.counts))
            for start in range(0, weights.table.nodes, step):
                some = by_node[:, start : start + step] * weights.scale[:, None, None]
                some_effect = effect[start : start + step]
                if len(summands) > 1:
                    some_effect = some_effect[..., transform.sizes]
                joint = transform.at_tests(some[:, :, None] * some_effect)
                mass = some.sum(axis=-1, keepdims=True)
                total = total + _weighted_entropy(joint, mass).sum(axis=1)
        return total

    def expected_top(self) -> Array:
        transform, best = self.transform, np.zeros(1)
        for sums in self._each_theory():
            with_effect = transform.at_tests(sums.effect, np.maximum)
            without = transform.at_tests(sums.mass - sums.effect, np.maximum)
            best = np.maximum(best, [with_effect, without])
        return best.sum(axis=0)

    def largest(self, by_structure: ByStructure, by_count: ByCount | None = None) -> Array:
        assert by_count is not None, "a score that allows the transform gives by_count"
        transform = self.transform
        placed = np.arange(transform.counts)[:, None]
        numbers = by_count(placed, transform.sizes + len(transform.causes))
        alive = np.any([possible(weights.log_masses) for weights in self.weights], axis=0)
        return transform.at_tests(numbers * alive[:, None], np.maximum)


def _weighted_entropy(effect: Array, mass: Array) -> Array:
    """The entropy of an outcome whose probability is ``effect / mass``, times that mass."""
    entropy = entropy_terms(np.maximum(mass - effect, 0))
    entropy += entropy_terms(effect)
    entropy -= entropy_terms(mass)
    return entropy
