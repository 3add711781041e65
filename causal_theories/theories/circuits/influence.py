"""The links of a circuit: which objects can change the effect, and in which direction.

The effect's probability rises with the number of terms that hold. So an object has a link if
placing it changes that number, in some context of the other objects. To be named in a term is not
enough: in ``A & B | B & ~A`` the number never depends on A.

With terms of one or two literals, the change is a sum with one part for each other object, so its
extremes cost O(terms). Otherwise every placement is tried, at O(terms × 2^objects).
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from ...mechanisms.influence import GENERATIVE, NO_LINK, PREVENTIVE
from ...numerics import BLOCK, Array, require_within
from .terms import Circuit, Terms

_MOST_OBJECTS_TRIED = 10  # in all their 1,024 placements, for each of thousands of circuits
_BLOCK_BITS = 12  # 4,096 circuits at a time, so that a block's arrays stay in the cache


class Influence:
    """Finds the links of circuits.

    ``felt`` is the number of terms past which one more changes nothing: 1 if a term never fails, 0
    if none can matter, and otherwise infinite.
    """

    def __init__(self, terms: Terms, felt: float) -> None:
        self.terms, self.felt = terms, felt
        self.is_additive = terms.longest <= 2 and felt == np.inf
        if not self.is_additive:
            require_within(
                len(terms.objects),
                _MOST_OBJECTS_TRIED,
                "The links of these circuits need every placement of {} objects",
                "Use fewer objects, or else max_literals=2 with a strength between 0 and 1.",
            )

    def kinds(self, bits: Array, objects: Sequence[int] | None = None) -> Array:
        """The kind of each object's link in each circuit, as (objects, circuits)."""
        objects = range(len(self.terms.objects)) if objects is None else objects
        kinds = np.zeros((len(objects), len(bits)), np.int8)
        extremes = self._additive_extremes if self.is_additive else self._tried_extremes
        step = BLOCK // max(len(self.terms), 2**_MOST_OBJECTS_TRIED)
        for start in range(0, len(bits), step):
            some = slice(start, start + step)
            for row, (least, most) in zip(kinds, extremes(bits[some].T, objects)):
                row[some] = np.where(most > 0, GENERATIVE, np.where(least < 0, PREVENTIVE, NO_LINK))
        return kinds

    def bearing_on(self, objects: Sequence[int]) -> Array:
        """The places of the terms on which these objects' links depend."""
        named = self.terms.literals[:, objects].any(1)
        return np.flatnonzero(named if self.felt == np.inf else np.ones_like(named))

    def _additive_extremes(self, bits: Array, objects: Sequence[int]) -> list[tuple[Array, Array]]:
        """The least and the most that placing each object adds. ``bits`` is (terms, circuits)."""
        found = []
        for place in objects:
            # Its terms are A and ~A, and then for each other object four: see `Terms`.
            named = np.flatnonzero(self.terms.literals[:, place])
            with_it = named[self.terms.literals[named, place] > 0]
            without = named[self.terms.literals[named, place] < 0]
            change = bits[with_it].astype(np.int16) - bits[without]
            if_present, if_absent = change[1::2], change[2::2]  # a row for each other object
            least = change[0] + np.minimum(if_present, if_absent).sum(0)
            most = change[0] + np.maximum(if_present, if_absent).sum(0)
            found.append((least, most))
        return found

    def _tried_extremes(self, bits: Array, objects: Sequence[int]) -> list[tuple[Array, Array]]:
        counts = np.minimum(self._truth_table @ bits.astype(np.float32), np.float32(self.felt))
        found = []
        for place in objects:
            halves = counts.reshape(-1, 2, 2**place, bits.shape[1])
            change = halves[:, 1] - halves[:, 0]
            found.append((change.min((0, 1)), change.max((0, 1))))
        return found

    @cached_property
    def _truth_table(self) -> Array:
        """Whether each term holds, as (placements, terms)."""
        return self.terms.holds(bit_patterns(len(self.terms.objects)).T).T.astype(np.float32)


class Circuits:
    """Some circuits, as ``bits`` of shape (circuits, terms)."""

    def __init__(self, influence: Influence, bits: Array) -> None:
        self.influence, self.bits = influence, bits

    @cached_property
    def kinds(self) -> Array:
        """See `Influence.kinds`."""
        return self.influence.kinds(self.bits)


def bit_patterns(size: int) -> Array:
    """Every row of this many bits, counting up with the first as the lowest."""
    as_bytes = np.arange(2**size, dtype="<u4").view(np.uint8).reshape(-1, 4)
    return np.unpackbits(as_bytes, axis=1, count=size, bitorder="little").view(bool)


@lru_cache(maxsize=2)  # their links do not depend on the trials, so they are found once
def every_circuit(terms: Terms, felt: float) -> list[Circuits]:
    """All the circuits, in blocks."""
    bits, influence = bit_patterns(len(terms)), Influence(terms, felt)
    blocks = np.split(bits, max(1, len(bits) >> _BLOCK_BITS))
    return [Circuits(influence, block) for block in blocks]


def listed_kinds(terms: Terms, felt: float, circuit: Circuit) -> list[int]:
    """The kinds of one circuit's links, from its block of `every_circuit`."""
    block, place = divmod(sum(1 << terms.places[name] for name in circuit), 2**_BLOCK_BITS)
    return every_circuit(terms, felt)[block].kinds[:, place].tolist()
