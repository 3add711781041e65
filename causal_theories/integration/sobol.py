"""Standard normal points from a Sobol sequence, for randomised quasi-Monte Carlo (Owen 1998).

Each replicate is scrambled on its own, so the replicates' spread gives a standard error. Scrambling
costs far more than a small integral, so the scrambled columns are kept, and a seed only applies a
random digital shift to them. Columns are made in groups, as (column, replicate, point).
"""

from __future__ import annotations

from functools import lru_cache
from itertools import pairwise

import numpy as np

from ..numerics import Array

REPLICATES = 8

_BITS = 30  # of each coordinate, as SciPy makes them
_GROUP = 4  # columns that are made and kept together
_DISTINCT_GROUPS = 16  # later columns of the sequence cost more than they give
_SHORTEST = 2**10  # points that are scrambled at once. A shorter run is the start of these
_SHORT = 2**12  # points in a replicate, up to which many groups are kept
_FIRST_BLOCK = 2**6  # the fewest points that are ever used


def normals(first: int, count: int, size: int, seed: tuple[int, ...]) -> Array:
    """``count`` columns from the ``first`` on, as (count, replicate, size)."""
    shifted = _short_shifted if size <= _SHORT else _long_shifted
    columns = [shifted(i // _GROUP, size, seed)[i % _GROUP] for i in range(first, first + count)]
    return np.array(columns).reshape(count, REPLICATES, size)


def _scrambled(group: int, size: int) -> Array:
    """A group of columns as integers."""
    from scipy.stats.qmc import Sobol

    first, rng = group % _DISTINCT_GROUPS * _GROUP, np.random.default_rng(group)
    replicates = []
    for _ in range(REPLICATES):
        columns = Sobol(first + _GROUP, seed=rng).random(size).T[first:]
        replicates.append((columns * 2**_BITS).astype(np.int32))
    points = np.stack(replicates, 1)
    if group >= _DISTINCT_GROUPS:
        # Early columns return in a random order. It keeps each run of a power of 2 evenly spread.
        edges = [0, *(2**power for power in range(size.bit_length()) if 2**power >= _FIRST_BLOCK)]
        for start, stop in pairwise(edges):
            block = points[..., start:stop]
            np.random.default_rng([group, stop]).permuted(block, axis=-1, out=block)
    return points


def _shifted(group: int, size: int, seed: tuple[int, ...]) -> Array:
    """Flipping the same bits of every point keeps the spread, and gives an independent error."""
    from scipy.special import ndtri

    scrambled = _short_scrambled if size <= _SHORT else _long_scrambled
    points = scrambled(group, max(size, _SHORTEST))[..., :size]
    flips = np.random.default_rng([group, *seed]).integers(2**_BITS, size=(_GROUP, REPLICATES, 1))
    return ndtri(((points ^ flips) + 0.5) / 2**_BITS)


# Each of the four holds at most 64 MB.
_short_scrambled, _long_scrambled = lru_cache(128)(_scrambled), lru_cache(8)(_scrambled)
_short_shifted, _long_shifted = lru_cache(64)(_shifted), lru_cache(4)(_shifted)
