"""Integrate a smooth, log-concave density of a few dimensions, by the trapezoid rule.

Its error falls exponentially with the points along an axis. Sampling cannot match that, and a sum
of many agents' log evidences needs it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ...numerics import Array, logsumexp

_STRETCH = 0.4
_REACH = 7.0  # about 20 standard deviations once stretched, as a tail may be exponential


@lru_cache(32)
def _grid(dimensions: int, side: int) -> tuple[Array, Array]:
    """Points in a ball, which spread out away from its centre, and their log-weights."""
    step = 2 * _REACH / side
    u = (np.indices((side,) * dimensions).reshape(dimensions, -1) + 0.3) * step - _REACH
    u = _STRETCH * u[:, (u**2).sum(0) < _REACH**2]
    return np.sinh(u) / _STRETCH, np.log(step * np.cosh(u)).sum(0)


def trapezoid(
    log_density: Callable[[Array], Array], dimensions: int, tolerance: float, most: float
) -> tuple[float, float]:
    """The log integral of a density whose mean is near 0 and spread near 1, and its error.

    The grid is refined until the error is within the tolerance, or it would pass ``most`` points.
    """
    totals, error, side = [], math.inf, 10
    while error > tolerance and side**dimensions <= most:
        points, log_weights = _grid(dimensions, side)
        totals.append(float(logsumexp(log_density(points) + log_weights)))
        if len(totals) > 2:  # two grids alone can agree by chance
            error = float(np.ptp(totals[-3:]))
        side = math.ceil(side * (1 + 0.8 / dimensions))
    return totals[-1] if totals else 0.0, error
