"""Standard normal points from a Sobol sequence, in independently scrambled replicates."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ..numerics import Array

REPLICATES = 8
_FEW = 2**10  # points in a replicate, below which a longer run is cut short
_GROUP = 4  # columns that are scrambled and cached together


def _scrambled(group: int, size: int) -> Array:
    """Sobol columns as 30-bit integers. They spread evenly however each one is scrambled."""
    from scipy.stats.qmc import Sobol

    first, rng = group % 16 * _GROUP, np.random.default_rng(group)
    engines = (Sobol(first + _GROUP, seed=rng) for _ in range(REPLICATES))
    points = np.stack([(e.random(size).T[first:] * 2**30).astype(np.int32) for e in engines], 1)
    if group >= 16:
        # Far columns cost more than they give, so near ones return in another order.
        for power in range(5, size.bit_length() - 1):
            part = points[..., 2**power * (power > 5) : 2 ** (power + 1)]
            np.random.default_rng([group, power]).permuted(part, axis=-1, out=part)
    return points


_few_scrambled, _many_scrambled = lru_cache(128)(_scrambled), lru_cache(8)(_scrambled)


def _shifted(group: int, size: int, seed: tuple[int, ...]) -> Array:
    """Flipping the same bits of every point keeps the spread, and gives an independent error."""
    from scipy.special import ndtri

    scrambled = _few_scrambled if size <= 4 * _FEW else _many_scrambled
    flips = np.random.default_rng([group, *seed]).integers(2**30, size=(_GROUP, REPLICATES, 1))
    return ndtri(((scrambled(group, max(size, _FEW))[..., :size] ^ flips) + 0.5) / 2**30)


_few_shifted, _many_shifted = lru_cache(64)(_shifted), lru_cache(4)(_shifted)


def normals(first: int, count: int, size: int, seed: tuple[int, ...]) -> Array:
    """Standard normal points from some columns of one sequence, as (count, replicate, size)."""
    shifted = _few_shifted if size <= 4 * _FEW else _many_shifted
    columns = [shifted(i // _GROUP, size, seed)[i % _GROUP] for i in range(first, first + count)]
    return np.array(columns).reshape(count, REPLICATES, size)
