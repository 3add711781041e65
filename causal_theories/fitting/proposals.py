"""Proposals for importance sampling, and the weighted points that they are fitted to.

A proposal is an affine image of independent logistic variables. It is nearly normal in the middle,
and its tails are heavier, which keeps the weights bounded. Points have the shape (points, d).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..numerics import Array, normalised

_LOGISTIC_VARIANCE = math.pi**2 / 3
_WIDER = 1.2  # than the variance that is fitted, since too narrow costs far more than too wide
_BISECTIONS = 30  # of the log of a tempering power, from 1e-12 to 1
_LEAST_LOG_POWER = math.log(1e-12)
_SOBOL_BITS = 30


class Proposal(NamedTuple):
    """``mean`` + ``factor`` @ standard logistic variables. The factor is lower triangular."""

    mean: Array
    factor: Array

    @classmethod
    def of(cls, mean: Array, covariance: Array) -> Proposal:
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

    def refitted(self, points: Array, log_weights: Array, least_size: float) -> Proposal:
        """With the moments of weighted points.

        Weights that rest on fewer than ``least_size`` points are tempered until they rest on that
        many, so that the proposal closes in on a narrow target by steps, and never collapses.
        """
        weights = tempered(log_weights, least_size)
        mean = weights @ points
        covariance = (weights * (points - mean).T) @ (points - mean)
        # The old proposal counts as a fraction of a point, in case only one point is possible.
        share = 1 / effective_size(weights) ** 2
        return Proposal.of(mean, (1 - share) * covariance + share * self.covariance)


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
