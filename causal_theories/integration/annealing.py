"""Carry standard normal points to a posterior that no normal distribution resembles.

This is sequential Monte Carlo with Hamiltonian moves. Replicates never trade points, so their
spread still gives a standard error.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ..numerics import Array, logsumexp

_LEAPS = 6
_MOST_STAGES = 100


def anneal(
    likelihood: Callable[[Array], tuple[Array, Array]], start: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Points from the posterior, and log-weights whose mean estimates the evidence.

    ``likelihood`` gives its log and that log's gradient. ``start`` holds points from the prior,
    as (dimensions, replicate, point).
    """
    count, replicates, size = start.shape

    def state(z: Array) -> Array:
        """The points, then the gradients, then the log-likelihoods."""
        value, slope = likelihood(z)
        return np.vstack([z, slope, value])

    def energy(at: Array, momentum: Array) -> Array:
        return (at[:count] ** 2 + momentum**2).sum(0) / 2 - heat * at[-1]

    now, totals = state(start.reshape(count, -1)), np.zeros(replicates)
    heat, step = 0.0, count**-0.25
    for left in range(_MOST_STAGES, 0, -1):
        ratios, rise = now[-1].reshape(replicates, size), 1 - heat
        while left > 1 and 2 * logsumexp(rise * now[-1]) - logsumexp(2 * rise * now[-1]) < math.log(
            0.8 * ratios.size
        ):
            rise *= 0.7
        sums, last = logsumexp(rise * ratios), rise == 1 - heat
        totals, heat = totals + sums - math.log(size), heat + rise
        below = np.exp(rise * ratios - sums[:, None]).cumsum()
        picks = np.searchsorted(below, (np.arange(ratios.size) + rng.random()) / size)
        now = now[:, picks.clip(max=ratios.size - 1)]

        momentum, steps = rng.normal(size=(count, ratios.size)), step * rng.random(ratios.size)
        before, new = energy(now, momentum), now
        # Each half steps by the other's spread, as points that steer themselves bias the evidence.
        spreads = np.array([np.cov(half) for half in np.split(now[:count], 2, 1)[::-1]])
        shapes = np.linalg.cholesky(spreads * (1 + np.eye(count) * count / ratios.size))
        for leap in range(_LEAPS + 1):
            force = _by_half(shapes.swapaxes(1, 2), heat * new[count:-1] - new[:count])
            momentum += steps * force / (2 if leap in (0, _LEAPS) else 1)
            new = state(new[:count] + steps * _by_half(shapes, momentum)) if leap < _LEAPS else new
        accepted = before - energy(new, momentum) > -rng.exponential(size=ratios.size)
        now, step = np.where(accepted, new, now), min(1.5, step * 4 ** (accepted.mean() - 0.75))
        if last:
            break
    return now[:count], totals[:, None].repeat(size, 1)


def _by_half(matrices: Array, points: Array) -> Array:
    return np.hstack([matrix @ half for matrix, half in zip(matrices, np.split(points, 2, 1))])
