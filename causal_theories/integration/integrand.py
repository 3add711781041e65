"""What is integrated, and the coordinate in which it is integrated.

Each continuous parameter sits at its prior's quantile Φ(z), and z = a sinh((t - b) / a). In
the coordinate t every prior has the same smooth density, whatever infinities it has itself, and
the range |t| ≤ 12 reaches the quantile 1e-290 in few steps.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..errors import NotConverged
from ..numerics import Array
from ..priors import Continuous

REACH = 12
"""The coordinate t runs from -REACH to REACH."""

LEAST_LOG = -1e300
"""Stands for log 0 where it is subtracted, so that 0 / 0 comes out as 0 and not as NaN."""

FEW_TRIALS = 12
"""So few trials make no peak that is narrow beside the range of a probability."""

_EXTREME = 0.05  # a probability this near to 0 or 1 is all but certain
_STRETCH = 4.2  # the a of the sinh, which puts t = 12 just short of where Φ underflows
# The b. With a node at the median, the odd and the even points of a lattice would agree about any
# symmetric problem, however wrong both were. No halving of the spacing ever reaches a twelfth.
_OFFSET = 1 / 12


class Integrand(NamedTuple):
    """A likelihood, and the probabilities whose posterior means must converge with it.

    Attributes
    ----------
    at
        Maps values (parameters, points) to the log-likelihood (points,) and the watched
        probabilities (watched, points).
    first_chance
        The watched rows from this one on are those through which the trials are explained.
    trials
        The number of trials, which bounds how narrow a peak can be.
    noise
        The error of the log-likelihood itself, below which more points gain nothing.
    fingerprint
        Maps values to one cheap number for each point, which changes wherever the user's code
        changes the likelihood. It is what `scan` reads.
    """

    at: Callable[[Array], tuple[Array, Array]]
    first_chance: int
    trials: float
    noise: float
    fingerprint: Callable[[Array], Array]


class Quadrature(NamedTuple):
    """An integral, and the nodes that give it."""

    log_total: float
    means: Array  # of the watched probabilities
    error: float  # relative for the total, absolute for the means
    points: Array  # the values at the nodes, as (parameters, nodes)
    log_weights: Array  # of the nodes, under the prior


def normal(t: Array) -> tuple[Array, Array]:
    """z, and the log of the prior density in t."""
    angle = (t - _OFFSET) / _STRETCH
    z = _STRETCH * np.sinh(angle)
    return z, np.log(np.cosh(angle)) - (z * z + np.log(2 * np.pi)) / 2


def coordinate(z: Array) -> Array:
    """The t of a standard normal z."""
    return _STRETCH * np.arcsinh(z / _STRETCH) + _OFFSET


def values_at(prior: Continuous, t: Array) -> Array:
    """A parameter's values. Quantiles are slow, so each distinct one is computed once."""
    distinct, places = np.unique(t, return_inverse=True)
    return prior.at(normal(distinct)[0])[places].reshape(t.shape)


def evenly_spread(dimensions: int, count: int) -> Array:
    """Points (dimensions, count) that fill the unit cube evenly, and rise along the first axis.

    Along the other axes they are a Kronecker sequence: the multiples of an irrational number.
    """
    steps = np.array([1 / count, math.sqrt(2), math.sqrt(3), math.sqrt(5)])[:dimensions, None]
    return (np.arange(count) + 0.5) * steps % 1


def unseen_peaks(log_f: Array, chances: Array, trials: float) -> Array:
    """Between neighbours on the last axis, how high a peak could be that neither point shows.

    In the angle φ = arcsin √p, n trials make peaks about 1 / (2√n) wide. The error estimates see
    one that is within 3 widths of a point, so a gap of 6 widths is safe. Where p reaches 0 or 1 the
    likelihood may drop to nothing, so only one of the two points can be relied on.
    """
    width = 0.5 / np.sqrt(trials)
    widest_gap = np.zeros(log_f[..., 1:].shape)
    # As sin²(Δφ) ≤ |Δp|, most neighbours are shown to be safe without finding their angles.
    safe_change = np.sin(min(3 * width, np.pi / 2)) ** 2
    for given in chances:  # one at a time: on a large lattice, all at once is three times slower
        row = np.broadcast_to(given, log_f.shape)
        is_far = np.abs(np.diff(row)) >= safe_change
        far = np.unravel_index(np.flatnonzero(is_far), is_far.shape)  # quicker than nonzero
        angles = np.arcsin(np.sqrt(np.clip([row[..., :-1][far], row[..., 1:][far]], 0, 1)))
        extreme = np.abs(angles - np.pi / 4) > np.pi / 4 - width / 4
        safe_gap = np.where(extreme.any(0), 3 * width, 6 * width)
        gaps = np.abs(angles[1] - angles[0])
        widest_gap[far] = np.maximum(widest_gap[far], gaps * (gaps > safe_gap))
    higher_end = np.maximum(log_f[..., 1:], log_f[..., :-1])
    return np.where(widest_gap > 0, higher_end - 4 * trials * np.log(np.cos(widest_gap)), -np.inf)


def leaps(chances: Array) -> Array:
    """Between neighbours on the last axis, how many rows go from nearly 0 to nearly 1, or back.

    Such a probability has, in effect, a step there.
    """
    low, high = chances < _EXTREME, chances > 1 - _EXTREME
    leaping = (low[..., 1:] & high[..., :-1]) | (high[..., 1:] & low[..., :-1])
    return leaping.sum(0, np.uint16)


def off_the_edge() -> NotConverged:
    """The error for a posterior that the prior's quantiles cannot reach."""
    return NotConverged(
        "The trials push a parameter to where its prior has under 1e-250 of its mass. "
        "Use a wider prior."
    )


def too_rough(fault: str) -> NotConverged:
    """The error for an integral that has run into one of its bounds."""
    return NotConverged(
        f"The integral over the parameters {fault}, and cannot be brought within 1e-4. "
        "Fix a parameter, or give it a Discrete prior."
    )
