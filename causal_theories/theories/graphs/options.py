"""The options of a family: the ways to give it a kind of link, or none, from each possible parent.

Options are numbered in lexicographic order, leaving out those with too many links. Counting the
ways to finish an option turns it into its number, and back, in O(parents). So a graph is spelt the
same whether or not its families' options are few enough to list.
"""

from __future__ import annotations

from bisect import bisect_right
from functools import cached_property, lru_cache

import numpy as np

from ...numerics import Array

NO_LINK, GENERATIVE, PREVENTIVE = KINDS = range(3)

LINK_KINDS = {
    False: [NO_LINK],
    True: [GENERATIVE, PREVENTIVE],
    "generative": [GENERATIVE],
    "preventive": [PREVENTIVE],
}
"""The kinds of link that each value in ``known=`` allows."""

MOST_NUMBERED = 2**61
"""Counts stop here, so that the sum of three is still a 64-bit integer."""


class Numbering:
    """The options that have at most ``most`` links. ``kinds`` has those of each possible parent."""

    def __init__(self, kinds: tuple[tuple[int, ...], ...], most: int) -> None:
        self.most = most
        # With so many links to spare, how many options take a lower kind from this parent.
        self._below = np.zeros((len(kinds), len(KINDS) + 1, most + 1), np.int64)
        ways = np.ones(most + 1, np.int64)
        for parent in reversed(range(len(kinds))):
            counts = np.zeros((len(KINDS), most + 1), np.int64)
            for kind in kinds[parent]:
                counts[kind] = ways if kind == NO_LINK else np.append(0, ways[:-1])
            self._below[parent, 1:] = counts.cumsum(0)
            ways = np.minimum(counts.sum(0), MOST_NUMBERED)
        self.size = int(ways[most])

    def options(self, numbers: Array) -> Array:
        """The kind of each link in these options, as (options, parents)."""
        found = np.empty((len(numbers), len(self._below)), np.int8)
        spare = np.full(len(numbers), self.most)
        for parent, below in enumerate(self._below):
            found[:, parent] = kinds = (numbers >= below[1:, spare]).sum(0)
            numbers, spare = numbers - below[kinds, spare], spare - (kinds != NO_LINK)
        return found

    def option(self, number: int) -> list[int]:
        """One of the `options`, without NumPy's cost for each parent."""
        kinds, spare = [], self.most
        for below in self._below_in_lists:
            kinds.append(bisect_right(below[spare], number) - 1)
            number, spare = number - below[spare][kinds[-1]], spare - (kinds[-1] != NO_LINK)
        return kinds

    @cached_property
    def _below_in_lists(self) -> list[list[list[int]]]:
        return self._below.swapaxes(1, 2).tolist()

    def numbers(self, options: Array) -> Array:
        """The inverse of `options`."""
        linked = options != NO_LINK
        spare = self.most - (linked.cumsum(1) - linked)
        return self._below[np.arange(options.shape[1]), options, spare].sum(1)

    @cached_property
    def listed(self) -> Array:
        """Every option, in order."""
        return self.options(np.arange(self.size))


numbering = lru_cache(maxsize=16)(Numbering)
"""Most families of a theory have the same options, and listing them is slower than a small sum."""
