"""The terms that a circuit may have. A term is a conjunction of literals, such as ``A & ~B``."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import combinations, compress, product

import numpy as np

from ...errors import BadInput
from ...numerics import Array, require_within

Circuit = frozenset[str]
"""A structure: the names of the terms that it has."""

MOST_TERMS = 5000  # those of 50 objects in pairs; a sampler's sweep visits each


def shape_name(present: int, absent: int) -> str:
    """A term's shape, with a sign for each literal: that of ``A & ~B`` is ``+-``."""
    return "+" * present + "-" * absent


def shapes_up_to(literals: int) -> list[str]:
    """Every shape, shortest first."""
    return [shape_name(k - n, n) for k in range(1, literals + 1) for n in range(k + 1)]


class Terms:
    """All the terms over some objects, shortest first. Sets of terms are (circuits, terms) bits.

    Attributes
    ----------
    literals
        As (terms, objects): 1 where a term needs the object present, -1 absent, and 0 neither.
    names, shapes
        Those of each term.
    """

    def __init__(self, objects: tuple[str, ...], longest: int) -> None:
        self.objects, self.longest = objects, longest
        count = 0
        for size in range(1, longest + 1):
            count += math.comb(len(objects), size) * 2**size
            require_within(
                count,
                MOST_TERMS,
                f"Circuits of {len(objects):,} objects have {{}} possible terms, or more",
                "Lower max_literals, or use fewer objects.",
            )
        self.literals = np.zeros((count, len(objects)), np.int8)
        rows = iter(self.literals)
        for size in range(1, longest + 1):
            for chosen in combinations(range(len(objects)), size):
                for signs in product((1, -1), repeat=size):
                    next(rows)[list(chosen)] = signs
        self.names = [self._name(row) for row in self.literals]
        self.shapes = [shape_name(sum(row > 0), sum(row < 0)) for row in self.literals]
        self.places = {name: place for place, name in enumerate(self.names)}
        if len(self.places) < count:
            raise BadInput("An object's name has & or ~, and so reads as a term. Rename it.")

    def __len__(self) -> int:
        return len(self.names)

    def _name(self, row: Array) -> str:
        present = compress(self.objects, row > 0)
        absent = (f"~{name}" for name in compress(self.objects, row < 0))
        return " & ".join([*present, *absent])

    def holds(self, placed: Array) -> Array:
        """Whether each term holds, as (terms, cases), given 0 or 1 as (objects, cases)."""
        return self.literals @ (2.0 * placed - 1) == np.abs(self.literals).sum(1)[:, None]

    def holding(self, placed: Collection[str]) -> Array:
        """Whether each term holds when these objects are placed, and no others."""
        column = np.array([name in placed for name in self.objects], float)
        return self.holds(column[:, None])[:, 0]

    def bits(self, circuits: Sequence[Circuit]) -> Array:
        """A row for each circuit."""
        bits = np.zeros((len(circuits), len(self)), bool)
        for row, circuit in zip(bits, circuits):
            row[[self.places[name] for name in circuit]] = True
        return bits

    def circuit(self, row: Array) -> Circuit:
        """The circuit that has these bits."""
        return frozenset(compress(self.names, row.tolist()))

    def in_order(self, circuit: Circuit) -> list[str]:
        """A circuit's terms, shortest first."""
        return sorted(circuit, key=self.places.__getitem__)


@lru_cache(maxsize=8)  # every prediction and every update binds the theory again
def terms_of(objects: tuple[str, ...], max_literals: int | None) -> Terms:
    """The terms of at most this many literals, or of any number."""
    return Terms(objects, min(len(objects), max_literals or len(objects)))
