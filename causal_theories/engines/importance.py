"""Integrate a likelihood over a normal prior, by importance sampling on Sobol points.

The points are laid over the posterior, not the prior, so more evidence makes the job no harder.
They come in independently scrambled replicates, whose spread gives a standard error. Arrays end
in the axes (replicate, point).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from ..numerics import Array, logsumexp

REPLICATES = 8
_FIRST, _MOST = 2**10, 2**16  # points in a replicate
_GROUP = 4  # columns that are scrambled and cached together


class Likelihood(Protocol):
    """A function of weights, which come as (dimensions, points)."""

    dimensions: int
    cost: int  # array entries for one point

    def log_likelihood(self, weights: Array) -> Array:
        """At each point."""

    def smooth(self, weights: Array) -> tuple[Array, Array]:
        """The log-concave factor at each point, in logs, and its gradient."""

    def curvature(self, weights: Array) -> Array:
        """Minus the Hessian of that log, at one point."""


class Effort(NamedTuple):
    """The standard error to reach, the array entries to spend on it, and the seed."""

    tolerance: float
    work: float
    seed: int

    def affordable(self, cost: float) -> int:
        """The most points in a replicate, at this cost for each."""
        return int(np.clip(2 ** int(math.log2(1 + self.work / cost / REPLICATES)), 64, _MOST))

    def refined(self, estimate: Callable[[int], tuple[Array, float]], most: int) -> Estimate:
        """Give an estimate more points until its error is within the tolerance."""
        size = min(_FIRST, most)
        while True:
            value, error = estimate(size)
            if error <= self.tolerance or size >= most:
                return Estimate(value, error)
            size = min(most, size * (2 if error < 2 * self.tolerance else 4))


class Estimate(NamedTuple):
    """Some values, and the largest of their standard errors."""

    value: Array
    error: float


def _scrambled(group: int, size: int, seed: int) -> Array:
    from scipy.special import ndtri
    from scipy.stats.qmc import Sobol

    # Sobol columns spread evenly against each other however each one is scrambled.
    first = group % 32 * _GROUP
    rng = np.random.default_rng([seed, group])
    points = np.array(
        [Sobol(first + _GROUP, seed=rng).random(size).T[first:] for _ in range(REPLICATES)]
    )
    # Past the columns that are worth their cost, a shuffle keeps the reused ones independent.
    points = rng.permuted(points, axis=-1) if group >= 32 else points
    return ndtri(points.swapaxes(0, 1) + 2.0**-31)


_small, _large = lru_cache(64)(_scrambled), lru_cache(8)(_scrambled)


def normals(first: int, count: int, size: int, seed: int) -> Array:
    """Standard normal points from some columns of one sequence, as (count, replicate, size)."""
    cached = _small if size <= 4 * _FIRST else _large
    columns = [
        cached(column // _GROUP, max(size, _FIRST), seed)[column % _GROUP, :, :size]
        for column in range(first, first + count)
    ]
    return np.array(columns).reshape(count, REPLICATES, size)


def normalised(log_weights: Array) -> Array:
    """Weights that sum to 1 over all the replicates."""
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def average(values: Array, weights: Array) -> Estimate:
    """The weighted mean of each row, with its standard error by the delta method."""
    sums = np.einsum("vrp,rp->vr", values, weights)
    means = sums.sum(1)
    spread = (sums - means[:, None] * weights.sum(1)).std(1, ddof=1).max(initial=0)
    return Estimate(means, float(spread) * math.sqrt(REPLICATES))


def _effective(log_weights: Array) -> float:
    return 1 / (normalised(log_weights) ** 2).sum() if log_weights.max() > -np.inf else 0.0


class Cloud:
    """The posterior over weights with independent normal priors, as weighted points.

    It works in z, the weights in the prior's standard units. The proposal is a normal
    approximation with stretched tails, since away from the evidence the prior's width returns.

    Attributes
    ----------
    evidence
        The log marginal likelihood. Its error also covers the probabilities that the points give.
    """

    def __init__(
        self, likelihood: Likelihood, mean: Array, sd: float, column: int, effort: Effort
    ) -> None:
        self.likelihood, self.mean, self.sd = likelihood, mean[:, None], sd
        self.column, self.effort, self.dimensions = column, effort, likelihood.dimensions
        self.most = effort.affordable(likelihood.cost + 8 * self.dimensions + 1)
        self.stretch = 0.45 / max(self.dimensions, 1) ** 0.35
        self.walked: Array | None = None
        self.centre, self.shape = self._laplace()
        self._adapt()
        self.evidence = effort.refined(self._evidence, self.most)

    def _weights(self, z: Array) -> Array:
        return self.mean + self.sd * z

    def _smooth(self, z: Array) -> tuple[Array, Array]:
        value, slope = self.likelihood.smooth(self._weights(z))
        return value - (z**2).sum(0) / 2, self.sd * slope - z

    def _laplace(self) -> tuple[Array, Array]:
        """The mode by Newton's method, and a square root of the covariance there."""
        z = np.zeros((self.dimensions, 1))
        height, slope = self._smooth(z)
        for _ in range(200):
            values, axes = np.linalg.eigh(self.likelihood.curvature(self._weights(z)))
            # The symmetric root changes smoothly with the prior, whatever the axes' signs.
            shape = axes / np.sqrt(1 + self.sd**2 * values.clip(0)) @ axes.T
            step = shape @ (shape @ slope)
            if (rise := (step * slope).sum()) < 1e-10 * (1 + 1e-3 * abs(height[0])):
                break
            while (new := self._smooth(z + step))[0] < height + rise / 10 and rise > 1e-12:
                step, rise = step / 2, rise / 2
            z, (height, slope) = z + step, new
        return z, shape

    def _proposed(self, size: int) -> tuple[Array, Array]:
        """Points in the proposal's own units, and the normal points behind them."""
        u = normals(self.column, self.dimensions, size, self.effort.seed)
        u = u.reshape(self.dimensions, REPLICATES * size)
        return np.sinh(self.stretch * u) / self.stretch, u

    def _weigh(self, size: int) -> Array:
        y, u = self._proposed(size)
        z = self.centre + self.shape @ y
        log_ratio = ((u**2 - z**2 + np.log1p((self.stretch * y) ** 2)) / 2).sum(0)
        log_ratio += np.linalg.slogdet(self.shape)[1]
        log_weights = log_ratio + self.likelihood.log_likelihood(self._weights(z))
        self.log_weights = log_weights.reshape(REPLICATES, size)
        return y

    def _adapt(self) -> None:
        """Move the proposal to a skewed posterior's moments, and anneal if that is not enough."""
        size, count, before = min(_FIRST, self.most), self.dimensions, 0.0
        y = self._weigh(size)
        for _ in range(8):
            effective = _effective(self.log_weights)
            if effective > REPLICATES * size / 2 or 20 < effective < 1.2 * before:
                return
            if effective:
                weights = normalised(self.log_weights).ravel()
                shift = y @ weights[:, None]
                spread = ((y - shift) * weights) @ (y - shift).T
                trust = effective / (effective + count**2 / 2 + 4)
                root = np.linalg.cholesky(trust * spread + (1 - trust) * np.eye(count))
                self.centre = self.centre + self.shape @ shift * effective / (effective + count / 4)
                self.shape = self.shape @ root
            else:
                self.shape = self.shape * 2
            y, before = self._weigh(size), effective

    def at(self, size: int) -> tuple[Array, Array]:
        """The points and their log-weights. Past those that are affordable, they repeat."""
        own = min(size, self.most)
        y = self._weigh(own) if own > self.log_weights.shape[1] else self._proposed(own)[0]
        points = self._weights(self.centre + self.shape @ y)
        points = points.reshape(self.dimensions, REPLICATES, own)
        return np.tile(points, size // own), np.tile(self.log_weights[:, :own], size // own)

    def _evidence(self, size: int) -> Estimate:
        points, log_weights = self.at(size)
        total = logsumexp(log_weights.ravel()) - math.log(log_weights.size)
        if total == -np.inf:
            return Estimate(total, math.inf)
        weights = normalised(log_weights)
        error = weights.sum(1).std(ddof=1) * math.sqrt(REPLICATES)
        return Estimate(total, max(error, average(np.tanh(points / 2) / 2, weights).error))
