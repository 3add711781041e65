"""Integrate a likelihood over a normal prior, by importance sampling on Sobol points.

The points are laid over the posterior, not the prior, so more evidence makes the job no harder.
They come in independently scrambled replicates, whose spread gives a standard error. Arrays end
in the axes (replicate, point).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from ...integration.annealing import anneal
from ...integration.sobol import REPLICATES, normals
from ...numerics import Array, logsumexp
from .trapezoid import trapezoid

_FIRST, _MOST = 2**10, 2**16  # points in a replicate
MARGIN = 5  # standard errors, which Student's t for so few replicates passes once in 600 times


class Likelihood(Protocol):
    """A function of weights, which come as (dimensions, points)."""

    dimensions: int
    cost: int  # array entries for one point
    walled: bool  # whether it has steps, besides its log-concave factor

    def log_likelihood(self, weights: Array) -> Array:
        """At each point."""

    def smooth(self, weights: Array) -> tuple[Array, Array]:
        """The log-concave factor at each point, in logs, and its gradient."""

    def curvature(self, weights: Array) -> Array:
        """Minus the Hessian of that log, at one point."""

    def softened(self, sharpness: float) -> Likelihood | None:
        """A likelihood with slopes in place of the walls past which this one is 0, if it can."""


class Effort(NamedTuple):
    """The standard error to reach, the array entries to spend on it, and the seed."""

    tolerance: float
    work: float
    seed: tuple[int, ...]
    parts: int = 1  # of the job, which share the work
    needed: float = math.inf  # a standard error of the whole job that is worth more work than that
    batches: int = 1  # how many times that work

    def affordable(self, cost: float) -> int:
        """The most points in a replicate, at this cost for each."""
        alone = self.work / cost / REPLICATES
        return 2 ** int(math.log2(np.clip(max(alone / self.parts, min(alone, _FIRST)), 64, _MOST)))

    def part(self, index: int, parts: int) -> Effort:
        """For one of several independent parts of a job."""
        tolerance = self.tolerance / math.sqrt(parts)
        return self._replace(tolerance=tolerance, seed=(*self.seed, index), parts=parts)

    def refined(self, estimate: Callable[[int, int], Estimate], most: int) -> Estimate:
        """Give an estimate more points until its error is within the tolerance.

        Past the most that fit, it averages batches of fresh points to reach the needed error.
        """
        size = min(_FIRST, most)
        value, error = estimate(size, 0)
        while error > self.tolerance and size < most:
            size = min(most, size * (2 if error < 2 * self.tolerance else 4))
            value, error = estimate(size, 0)
        for done in range(1, self.batches):
            if error <= 0.95 * self.needed / math.sqrt(self.parts):
                break
            new = estimate(size, done)
            value = (done * value + new.value) / (done + 1)
            error = math.hypot(done * error, new.error) / (done + 1)
        return Estimate(value, error)


class Estimate(NamedTuple):
    """Some values, and the largest of their standard errors."""

    value: Array
    error: float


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
        self, mean: Array, sd: float, column: int, likelihood: Likelihood, effort: Effort
    ) -> None:
        self.likelihood, self.mean, self.sd = likelihood, mean[:, None], sd
        self.column, self.effort, self.dimensions = column, effort, likelihood.dimensions
        self.cost = cost = likelihood.cost + 8 * self.dimensions + 1
        self.most = effort._replace(parts=1).affordable(cost)  # a question needs few of the parts
        self.stretch = 0.6 / max(self.dimensions, 1) ** 0.35
        self.annealed: Array | None = None
        self.moves = 0  # each takes fresh points, or the proposal would be fitted to its own
        self.centre, self.shape = self._start()
        self._adapt()
        self.evidence = self._on_grid() or effort.refined(self._evidence, effort.affordable(cost))
        # With weights this uneven, the replicates' spread understates the error.
        uneven = 0 < _effective(self.log_weights) < self.log_weights.size / 40
        if uneven and self.dimensions > 4 and effort.needed == math.inf:
            self._anneal(int(np.clip(effort.affordable(cost) // 16, 128, _FIRST)))
            self.evidence = self._evidence(self.most)

    @property
    def floats(self) -> int:
        """How many it holds."""
        return self.log_weights.size * (1 if self.annealed is None else 1 + self.dimensions)

    def _weights(self, z: Array) -> Array:
        return self.mean + self.sd * z

    def _start(self) -> tuple[Array, Array]:
        """The first proposal. Where the mode is behind a wall, ever steeper slopes push it out."""
        first = centre, shape = self._laplace(self.likelihood)
        for sharpness in 2 * 3.0 ** np.arange(16) / (self.sd or 1):
            guide = self.likelihood.softened(sharpness)
            if not guide or self.likelihood.log_likelihood(self._weights(centre))[0] > -np.inf:
                return centre, shape
            centre, shape = self._laplace(guide)
        return first

    def _laplace(self, likelihood: Likelihood) -> tuple[Array, Array]:
        """The mode by Newton's method, and a square root of the covariance there."""

        def smooth(z: Array) -> tuple[Array, Array]:
            value, slope = likelihood.smooth(self._weights(z))
            return value - (z**2).sum(0) / 2, self.sd * slope - z

        z = np.zeros((self.dimensions, 1))
        height, slope = smooth(z)
        for _ in range(200):
            values, axes = np.linalg.eigh(likelihood.curvature(self._weights(z)))
            # The symmetric root changes smoothly with the prior, whatever the axes' signs.
            shape = axes / np.sqrt(1 + self.sd**2 * values.clip(0)) @ axes.T
            step = shape @ (shape @ slope)
            if (rise := (step * slope).sum()) < 1e-10 * (1 + 1e-3 * abs(height[0])):
                break
            while (new := smooth(z + step))[0] < height + rise / 10 and rise > 1e-12:
                step, rise = step / 2, rise / 2
            z, (height, slope) = z + step, new
        return z, shape

    def _on_grid(self) -> Estimate | None:
        """The evidence by a grid, over only the directions that the likelihood depends on."""
        effort = self.effort
        if self.likelihood.walled or effort.needed == math.inf or not self.dimensions:
            return None
        values, axes = np.linalg.eigh(self.likelihood.curvature(np.zeros_like(self.mean)))
        axes = axes[:, values > 1e-13 * values.max()]
        if not (count := axes.shape[1]):
            return None
        turn, spreads, _ = np.linalg.svd(axes.T @ self.shape, full_matrices=False)
        scale = np.log(spreads).sum() - count * math.log(2 * math.pi) / 2

        def log_density(y: Array) -> Array:
            z = axes @ (axes.T @ self.centre + turn * spreads @ y)
            return self.likelihood.log_likelihood(self._weights(z)) - (z**2).sum(0) / 2 + scale

        # A grid's error is a bound, but unlike those of samples, the parts' errors may not cancel.
        unit = MARGIN / math.sqrt(effort.parts)
        most = min(effort.work / self.cost, 5e6, 500.0**count)
        total, error = trapezoid(log_density, count, effort.tolerance * unit, most)
        met = error / unit <= effort.needed / math.sqrt(effort.parts)
        return Estimate(np.array(total), error / unit) if met else None

    def _proposed(self, size: int, batch: int = 0) -> tuple[Array, Array]:
        """Points in the proposal's own units, and the normal points behind them."""
        u = normals(self.column, self.dimensions, size, (*self.effort.seed, self.moves, batch))
        u = u.reshape(self.dimensions, REPLICATES * size)
        return np.sinh(self.stretch * u) / self.stretch, u

    def _weighed(self, size: int, batch: int = 0) -> tuple[Array, Array]:
        y, u = self._proposed(size, batch)
        z = self.centre + self.shape @ y
        log_ratio = ((u**2 - z**2 + np.log1p((self.stretch * y) ** 2)) / 2).sum(0)
        log_ratio += np.linalg.slogdet(self.shape)[1]
        log_weights = log_ratio + self.likelihood.log_likelihood(self._weights(z))
        return y, log_weights.reshape(REPLICATES, size)

    def _anneal(self, size: int) -> None:
        """Replace the points by ones that have been moved to the posterior."""
        self.most = size

        def likelihood(z: Array) -> tuple[Array, Array]:
            value, slope = self.likelihood.smooth(self._weights(z))
            return value, self.sd * slope

        start = normals(self.column, self.dimensions, self.most, self.effort.seed)
        self.annealed, totals = anneal(likelihood, start, np.random.default_rng(self.effort.seed))
        points = self._weights(self.annealed)
        rest = self.likelihood.log_likelihood(points) - self.likelihood.smooth(points)[0]
        self.log_weights = totals + rest.reshape(totals.shape)

    def _adapt(self) -> None:
        """Move the proposal to a skewed posterior's moments."""
        size, count, before = min(_FIRST, self.most), self.dimensions, 0.0
        y, self.log_weights = self._weighed(size)
        for _ in range(8):
            effective = _effective(self.log_weights)
            if effective > REPLICATES * size / 2 or 20 < effective < 1.05 * before:
                return
            if effective:
                weights = normalised(self.log_weights).ravel()
                shift = y @ weights[:, None]
                spread = ((y - shift) * weights) @ (y - shift).T
                trust = effective / (effective + count**2 / 2 + 4)
                root = np.linalg.cholesky(
                    trust * spread * (1 + 2 / count) + (1 - trust) * np.eye(count)
                )
                self.centre = self.centre + self.shape @ shift * effective / (effective + count / 4)
                self.shape = self.shape @ root
            else:
                self.shape = self.shape * 2
            self.moves += 1
            (y, self.log_weights), before = self._weighed(size), effective

    def retarget(self, likelihood: Likelihood) -> None:
        """Weigh the same points by another likelihood, which is 0 wherever this one is."""
        points = self.at(self.log_weights.shape[1])[0].reshape(self.dimensions, -1)
        old = self.likelihood.log_likelihood(points).clip(-1e300)
        self.log_weights += (likelihood.log_likelihood(points) - old).reshape(REPLICATES, -1)
        self.likelihood = likelihood

    def at(self, size: int, batch: int = 0) -> tuple[Array, Array]:
        """The points and their log-weights. Past those that are affordable, they repeat."""
        own, log_weights = min(size, self.most), self.log_weights
        if self.annealed is None:
            if batch or own > log_weights.shape[1]:
                y, log_weights = self._weighed(own, batch)
                self.log_weights = self.log_weights if batch else log_weights
            else:
                y = self._proposed(own)[0]
        z = self.centre + self.shape @ y if self.annealed is None else self.annealed
        points = self._weights(z).reshape(self.dimensions, REPLICATES, z.shape[1] // REPLICATES)
        points = points[..., :own]
        return np.tile(points, size // own), np.tile(log_weights[:, :own], size // own)

    def _evidence(self, size: int, batch: int = 0) -> Estimate:
        points, log_weights = self.at(size, batch)
        total = logsumexp(log_weights.ravel()) - math.log(log_weights.size)
        if total == -np.inf:
            return Estimate(total, math.inf)
        weights = normalised(log_weights)
        error = weights.sum(1).std(ddof=1) * math.sqrt(REPLICATES)
        return Estimate(total, max(error, average(np.tanh(points / 2) / 2, weights).error))
