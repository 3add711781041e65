"""Factor graphs over counts, and the chains that stand in for a factor of many variables.

A factor of k binary variables makes a table of 2^k entries. If it depends only on their sum, a
chain of running sums gives the same total with tables of O(k²) entries. A noisy-OR needs O(1).
This is the temporal transformation of causal independence (Heckerman & Breese 1996).
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ...numerics import BLOCK, IMPOSSIBLE, Array, finite, log_complement


class StridedFactor(NamedTuple):
    """A log-weight for some variables' states, which is row Σ step × state of ``values``.

    A function of a sum has the step 1 for every variable, so its full table is never written out.
    """

    values: Array  # (rows, batch), and contiguous
    steps: dict[int, int]  # by variable


class NoSmallFactors(Exception):
    """The factors would be too large for any order of elimination. Another engine may still do."""


class FactorGraph:
    """Variables, which are numbered from 0 and count from 0, and a product of factors on them.

    Attributes
    ----------
    sizes
        The number of states of each variable.
    constant
        The log of the factors that have no variable.
    log_failure
        log P(one cause fails) if each fails on its own, as under a noisy-OR. Otherwise None.
    """

    def __init__(self, constant: Array | float, log_failure: Array | None) -> None:
        self.sizes: list[int] = []
        self.factors: list[StridedFactor] = []
        self.constant, self.log_failure = constant, log_failure
        self._shared: dict[Hashable, Array] = {}

    def add_variable(self, size: int) -> int:
        """A new variable with this many states."""
        self.sizes.append(size)
        return len(self.sizes) - 1

    def add_factor(self, values: Array, steps: dict[int, int]) -> None:
        """Multiply by a factor, which may have no variables."""
        if steps:
            self.factors.append(StridedFactor(values, steps))
        else:
            self.constant = self.constant + values[0]

    def shared(self, build: Callable[..., Array], *arguments: Hashable) -> Array:
        """``build(*arguments)``, made once. A long chain has thousands of equal factors."""
        key = (build.__name__, arguments)
        values = self._shared.get(key)
        if values is None:
            values = self._shared[key] = build(*arguments)
        return values

    def add_sum(self, terms: Sequence[int], states: int, result: int | None = None) -> int:
        """A variable that holds the sum of ``terms``, or ``states`` − 1 if the sum is larger.

        It is new unless ``result`` names one, which must have that many states.
        """
        sums = states + max(self.sizes[term] for term in terms)
        if states * sums > BLOCK:
            raise NoSmallFactors
        equality = self.shared(_capped_equality, sums, states)
        running, steps, largest = terms[0], {}, 0
        # The first term can serve as the first running sum, unless it has to be tied to the result.
        if self.sizes[running] <= states and (len(terms) > 1 or result is None):
            steps, largest, terms = {running: states}, self.sizes[running] - 1, terms[1:]
        for term in terms:
            largest += self.sizes[term] - 1
            if term == terms[-1] and result is not None:
                running = result
            else:
                running = self.add_variable(min(largest + 1, states))
            self.add_factor(equality, {**steps, term: states, running: 1})
            steps = {running: states}
        return running

    def add_noisy_or(self, counts: Sequence[int], log_no_background: Array) -> None:
        """Multiply by the probability that the background, or one of the counted causes, works.

        Each link of the chain has two states: all have failed so far, or not.
        """
        before = self.add_variable(2)
        start = np.array([log_no_background, log_complement(log_no_background)])
        self.add_factor(finite(start), {before: 1})
        for count in counts:
            size, after = self.sizes[count], self.add_variable(2)
            link = self.shared(self._noisy_or_link, size)
            self.add_factor(link, {before: 2 * size, after: size, count: 1})
            before = after
        self.add_factor(np.array([[IMPOSSIBLE], [0.0]]), {before: 1})

    def _noisy_or_link(self, size: int) -> Array:
        """log P(after | before, count), with rows in the order (before, after, count)."""
        assert self.log_failure is not None
        all_fail = np.arange(size)[:, None] * self.log_failure
        never, always = np.full_like(all_fail, IMPOSSIBLE), np.zeros_like(all_fail)
        return np.concatenate([all_fail, finite(log_complement(all_fail)), never, always])


def _capped_equality(sums: int, states: int) -> Array:
    """The log of whether a state is a capped sum, as (sum, state) in one column."""
    equal = np.minimum(np.arange(sums), states - 1)[:, None] == np.arange(states)
    return np.where(equal, 0.0, IMPOSSIBLE).reshape(-1, 1)


def distinct_rows(values: Array) -> int:
    """How many states a sum needs to index these rows: up to the one after which none changes."""
    last_different = np.flatnonzero((values != values[-1]).any(1)).max(initial=0)
    return int(last_different) + 2
