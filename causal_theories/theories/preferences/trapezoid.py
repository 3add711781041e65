"""Integrate a smooth, log-concave density of a few dimensions, by the trapezoid rule.

Its error falls exponentially with the points along an axis (Trefethen & Weideman 2014). Sampling
cannot match that, and a sum of many agents' log evidences needs it. Points are (dimensions, count).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ...numerics import Array, logsumexp

_STRETCH = 0.4  # of the sinh that spreads the points out, away from the centre
_REACH = 7.0  # about 20 standard deviations once stretched, as a tail may be exponential
_OFFSET = 0.3  # of a step. A grid that is symmetric about the peak can hide its own error
_FIRST_SIDE = 10
_GROWTH = 0.8  # each grid has about twice the points of the last, in any number of dimensions
_AGREEING = 3  # grids whose spread is the error, since two can agree by chance


def trapezoid(
    log_density: Callable[[Array], Array], dimensions: int, tolerance: float, most: float
) -> tuple[float, float]:
    """The log integral of a density whose mean is near 0 and spread near 1, and its error.

    The grid is refined until the error is within the tolerance, or it would pass ``most`` points.
    """
    totals: list[float] = []
    total, error, side = 0.0, math.inf, _FIRST_SIDE
    while error > tolerance and side**dimensions <= most:
        points, log_weights = _grid(dimensions, side)
        total = float(logsumexp(log_density(points) + log_weights))
        totals.append(total)
        if len(totals) >= _AGREEING:
            error = float(np.ptp(totals[-_AGREEING:]))
        side = math.ceil(side * (1 + _GROWTH / dimensions))
    return total, error


@lru_cache(32)  # every agent uses the same few grids, and making one costs more than using it
def _grid(dimensions: int, side: int) -> tuple[Array, Array]:
    """Points in a ball, and their log-weights."""
    step = 2 * _REACH / side
    even = (np.indices((side,) * dimensions).reshape(dimensions, -1) + _OFFSET) * step - _REACH
    scaled = _STRETCH * even[:, (even**2).sum(0) < _REACH**2]
    return np.sinh(scaled) / _STRETCH, np.log(step * np.cosh(scaled)).sum(0)
