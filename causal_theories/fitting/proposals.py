"""Proposals for importance sampling, and the weighted points that they are fitted to.

A proposal is an affine image of independent logistic variables. It is nearly normal in the middle,
and its tails are heavier, which keeps the weights bounded. A blend of several follows a ridge that
bends or widens, whose ends one alone would miss. Points have the shape (points, d).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..numerics import Array, logsumexp, normalised

_LOGISTIC_VARIANCE = math.pi**2 / 3
_WIDER = 1.2  # than the variance that is fitted, since too narrow costs far more than too wide
_BISECTIONS = 30  # of the log of a tempering power, from 1e-12 to 1
_LEAST_LOG_POWER = math.log(1e-12)
_SOBOL_BITS = 30
_MOST_PARTS = 6  # of a blend, beside the one that spans them all
_POINTS_PER_AXIS = 8  # that each part is fitted to, at least
_WHOLE_SHARE = 0.25  # of a blend: the part that spans the others, which bounds the weights
_EM_STEPS = 4


class LogisticProposal(NamedTuple):
    """``mean`` + ``factor`` @ standard logistic variables. The factor is lower triangular."""

    mean: Array
    factor: Array

    @classmethod
    def of(cls, mean: Array, covariance: Array) -> LogisticProposal:
        """One that is a little wider than a distribution with these moments."""
        return cls(mean, np.linalg.cholesky(covariance * _WIDER / _LOGISTIC_VARIANCE))

    @property
    def covariance(self) -> Array:
        """Of the distribution that this was made for."""
        return self.factor @ self.factor.T * _LOGISTIC_VARIANCE / _WIDER

    def at(self, places: Array) -> Array:
        """The points for these places in the unit cube."""
        return self.mean + np.log(places / (1 - places)) @ self.factor.T

    def log_density(self, points: Array) -> Array:
        """Of each point."""
        distances = np.abs((points - self.mean) @ np.linalg.inv(self.factor).T)
        standard = -(distances + 2 * np.log1p(np.exp(-distances))).sum(axis=1)
        return standard - np.log(np.diag(self.factor)).sum()

    def refitted(self, points: Array, log_weights: Array, least_size: float) -> LogisticProposal:
        """With the moments of weighted points.

        Weights that rest on fewer than ``least_size`` points are tempered until they rest on that
        many, so that the proposal closes in on a narrow target by steps, and never collapses.
        """
        weights = tempered(log_weights, least_size)
        mean, covariance = _moments(points, weights)
        # The old proposal counts as a fraction of a point, in case only one point is possible.
        share = 1 / effective_size(weights) ** 2
        return LogisticProposal.of(mean, (1 - share) * covariance + share * self.covariance)


class Blend(NamedTuple):
    """A mixture of proposals. The first spans all the others."""

    parts: list[LogisticProposal]
    shares: Array

    @classmethod
    def of(cls, whole: LogisticProposal) -> Blend:
        """With just one part."""
        return cls([whole], np.ones(1))

    def plus(self, other: LogisticProposal, share: float) -> Blend:
        """With one more part, which has this share."""
        return Blend([*self.parts, other], np.append(self.shares * (1 - share), share))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Evenly spread points. ``count`` is a power of 2."""
        places = even_places(count, 1 + len(self.parts[0].mean), rng)
        owners = np.searchsorted(np.cumsum(self.shares)[:-1], places[:, 0])
        points = np.empty_like(places[:, 1:])
        for owner, part in enumerate(self.parts):
            points[owners == owner] = part.at(places[owners == owner, 1:])
        return points

    def _log_joint(self, points: Array) -> Array:
        return np.column_stack([p.log_density(points) for p in self.parts]) + np.log(self.shares)

    def log_density(self, points: Array) -> Array:
        """Of each point."""
        return logsumexp(self._log_joint(points))

    def refitted(self, points: Array, log_weights: Array, least_size: float) -> Blend:
        """As `LogisticProposal.refitted`, with as many parts as the points can bear.

        The parts start as slices across the direction in which the axes are most correlated, and
        take a few steps of EM (Cappé et al. 2008, adaptive importance sampling in mixture classes).
        """
        whole = self.parts[0].refitted(points, log_weights, least_size)
        weights, d = tempered(log_weights, least_size), points.shape[1]
        size = effective_size(weights)
        count = min(_MOST_PARTS, int(size / (_POINTS_PER_AXIS * d)))
        if d == 1 or count < 2:
            return Blend.of(whole)

        sds = np.sqrt(np.diag(whole.covariance))
        direction = np.linalg.eigh(whole.covariance / np.outer(sds, sds))[1][:, -1]
        order = np.argsort(points / sds @ direction)
        owners = np.empty(len(points), int)
        owners[order] = np.minimum(np.cumsum(weights[order]) * count, count - 1)
        memberships = np.eye(count)[owners]
        for _ in range(_EM_STEPS):
            masses = (weights[:, None] * memberships).T
            masses = masses[masses.sum(axis=1) * size >= 1]
            parts = [_part(points, own, whole) for own in masses]
            blend = Blend(parts, masses.sum(axis=1) / masses.sum())
            memberships = normalised(blend._log_joint(points))[1]
        shares = np.append(_WHOLE_SHARE, (1 - _WHOLE_SHARE) * blend.shares)
        return Blend([whole, *blend.parts], shares)


def _part(points: Array, masses: Array, whole: LogisticProposal) -> LogisticProposal:
    """With the moments of weighted points, among which the whole counts as one for each axis."""
    weights = masses / masses.sum()
    mean, covariance = _moments(points, weights)
    share = len(mean) / (len(mean) + effective_size(weights))
    return LogisticProposal.of(mean, (1 - share) * covariance + share * whole.covariance)


def _moments(points: Array, weights: Array) -> tuple[Array, Array]:
    mean = weights @ points
    return mean, (weights * (points - mean).T) @ (points - mean)


def effective_size(weights: Array) -> float:
    """How many equally weighted points are worth as much as these (Kish's formula)."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def tempered(log_weights: Array, least_size: float) -> Array:
    """Normalised weights, raised to a power below 1 if they rest on too few points."""
    weights = normalised(log_weights)[1]
    if effective_size(weights) >= least_size:
        return weights
    low, high = _LEAST_LOG_POWER, 0.0
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        weights = normalised(math.exp(middle) * log_weights)[1]
        low, high = (middle, high) if effective_size(weights) > least_size else (low, middle)
    return weights


def even_places(count: int, dimensions: int, rng: np.random.Generator) -> Array:
    """Scrambled Sobol points inside the unit cube. ``count`` is a power of 2."""
    from scipy.stats import qmc

    return qmc.Sobol(dimensions, bits=_SOBOL_BITS, seed=rng).random(count) + 2.0 ** -(
        _SOBOL_BITS + 1
    )
