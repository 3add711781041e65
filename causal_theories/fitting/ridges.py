"""Notice a ridge in weighted points, and lead a sampler to its ends.

Both go by weighted ranks, since a ridge may bend. Points have the shape (points, d).
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..numerics import Array
from .proposals import tempered

_RIDGE = 0.25  # the least eigenvalue where two axes have a correlation of 0.75


def is_ridge(samples: Sequence[tuple[Array, Array]], least_size: float) -> bool:
    """Whether some axes trade off, by the mean rank correlations of (points, log weights) pairs."""
    correlations = []
    for points, log_weights in samples:
        weights = tempered(log_weights, least_size)
        ranks = _ranks(points, weights) - 0.5  # each is uniform, with a variance of 1/12
        correlations.append(12 * (weights * ranks.T) @ ranks)
    return bool(np.linalg.eigvalsh(np.mean(correlations, axis=0))[0] < _RIDGE)


def tail_emphasis(points: Array, weights: Array, farthest: float) -> Array:
    """Log factors that give each tenfold step into a tail, on any axis, about the same weight.

    That stops at the ``farthest`` share of the weight.
    A power of the density would not do that: it favours the wide end of a ridge over the thin one.
    """
    ranks = _ranks(points, weights)
    return np.log((1 / (ranks * (1 - ranks) + farthest)).mean(axis=1))


def _ranks(points: Array, weights: Array) -> Array:
    """The weight below each point on each axis, from 0 to 1."""
    order = np.argsort(points, axis=0)
    ranks = np.empty_like(points)
    np.put_along_axis(ranks, order, weights[order].cumsum(axis=0) - weights[order] / 2, axis=0)
    return ranks
