"""The integral of one person's likelihood L against a normal population, for many populations.

It is a sum over fixed weighted nodes, so a new population needs no new evaluation of the model.
That sum is noisy where a population is narrow beside the gaps between nodes. So a Gaussian g that
is fitted to L serves as a ratio control variate:

    ∫ L · normal  ≈  (Σ L · normal / Σ g · normal) × ∫ g · normal,

whose last factor has a closed form. Points are (nodes, d), and means and sds (populations, d). The
cost is populations × nodes × d.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..numerics import Array, logsumexp, normalised

_FARTHEST_PEAK = 2  # from the centre of the nodes, in their sds
_LEAST_LOG = -350  # below a row's peak, so that a product of two never underflows
_MOST_CORRECTION = 10  # in logs: far from the nodes, g is a guess, and must not invent a mode


class Gaussian(NamedTuple):
    """log g = slope · u − u · precision · u / 2, for u = z − origin. Any may have leading axes."""

    origin: Array
    slope: Array
    precision: Array

    @classmethod
    def fitted(cls, points: Array, logs: Array, weights: Array) -> Gaussian:
        """By weighted least squares on log-likelihoods. Its peak is near the points."""
        used = np.isfinite(logs) & (weights > 0)
        origin, root = weights @ points, np.sqrt(weights[used])
        u, target, d = points[used] - origin, logs[used], points.shape[1]

        def regressed(columns: Array, y: Array) -> Array:
            design = np.column_stack([columns, np.ones(len(y))]) * root[:, None]
            return np.linalg.lstsq(design, y * root)[0][:-1]

        products = (u[:, :, None] * u[:, None, :]).reshape(len(u), d * d)
        hessian = 2 * regressed(np.column_stack([products, u]), target)[: d * d].reshape(d, d)
        curvatures, axes = np.linalg.eigh(-(hessian + hessian.T) / 2)

        def slope_with(curvatures: Array) -> Array:
            return regressed(u, target + (u @ axes) ** 2 @ curvatures / 2)

        # A g that went on rising beyond the nodes would promise a likelihood that nobody has seen.
        curvatures, widths = curvatures.clip(0), np.sqrt(weights[used] @ (u @ axes) ** 2)
        if widths.all():
            least = np.abs(slope_with(curvatures) @ axes) / (_FARTHEST_PEAK * widths)
            curvatures = np.maximum(curvatures, least)
        return cls(origin, slope_with(curvatures), axes * curvatures @ axes.T)

    def log_at(self, points: Array) -> Array:
        """log g at each point."""
        u = points - self.origin
        return u @ self.slope - ((u @ self.precision) * u).sum(axis=1) / 2

    def integral(self, means: Array, sds: Array) -> PersonIntegral:
        """The closed form."""
        # In the population's standard units the matrix is I plus something, and so well behaved.
        u = means - self.origin
        pull = np.einsum("...ij,...j->...i", self.precision, u)
        at_mean, slope = ((self.slope - pull / 2) * u).sum(axis=-1), (self.slope - pull) * sds
        matrix = np.eye(u.shape[-1]) + self.precision * sds[..., :, None] * sds[..., None, :]
        covariance = np.linalg.inv(matrix)
        first = np.einsum("...ij,...j->...i", covariance, slope)
        log = at_mean + ((first * slope).sum(axis=-1) - np.linalg.slogdet(matrix)[1]) / 2
        return PersonIntegral(log, first, first**2 + np.einsum("...ii->...i", covariance))


class PersonIntegral(NamedTuple):
    """Its log, and the first two moments of (z − mean) / sd under it, which give its gradient."""

    log: Array
    first: Array
    second: Array


class PersonNodes(NamedTuple):
    """A person's importance sample: ∫ f is about Σ exp(log_volume) × f(point)."""

    points: Array
    log_volumes: Array
    log_likelihoods: Array
    control: Gaussian | None = None

    def log_kernel(self, means: Array, sds: Array) -> Array:
        """Each population's mass at each node, as (populations, nodes)."""
        # About a nearby origin, the square expands into one matrix product with little rounding.
        origin = self.points.mean(axis=0)
        points, means, precisions = self.points - origin, means - origin, sds**-2
        constant = (np.log(precisions / (2 * np.pi)) - precisions * means**2).sum(axis=1) / 2
        left = np.column_stack([-precisions / 2, precisions * means, constant, np.ones(len(means))])
        right = np.column_stack([points**2, points, np.ones(len(points)), self.log_volumes])
        return left @ right.T

    def log_marginals(self, means: Array, sds: Array) -> Array:
        """The log of the integral under each population."""
        kernel = self.log_kernel(means, sds)
        if self.control is None:
            return _log_products(kernel, np.array([self.log_likelihoods]))[:, 0]
        both = np.array([self.log_likelihoods, self.control.log_at(self.points)])
        logs, summed = _log_products(kernel, both).T
        return logs + np.minimum(self.control.integral(means, sds).log - summed, _MOST_CORRECTION)

    def influences(self, means: Array, sds: Array) -> Array:
        """Each node's part in the relative error of each integral, to first order."""
        kernel = self.log_kernel(means, sds)
        shares = normalised(kernel + self.log_likelihoods)[1]
        if self.control is None:
            return shares - 1 / len(self.points)
        return shares - normalised(kernel + self.control.log_at(self.points))[1]

    def errors(self, means: Array, sds: Array) -> Array:
        """A draw of the error of each log marginal.

        Each half of a Sobol sequence is a sample, and half their difference is an error.
        """
        return 2 * self.influences(means, sds)[:, : len(self.points) // 2].sum(axis=1)

    def log_weights(self, means: Array, sds: Array) -> Array:
        """Each node's posterior weight, averaged over equally likely populations."""
        joint = self.log_kernel(means, sds) + self.log_likelihoods
        return logsumexp(joint - logsumexp(joint)[:, None], axis=0) - np.log(len(means))

    def controlled(self, weights: Array, means: Array, sds: Array) -> PersonNodes:
        """With a control variate, if one lowers the variance under these populations."""
        fitted = self._replace(control=Gaussian.fitted(self.points, self.log_likelihoods, weights))
        return min(self, fitted, key=lambda nodes: (nodes.influences(means, sds) ** 2).sum())


def _log_products(left: Array, right: Array) -> Array:
    """log(exp(left) @ exp(right).T), with one exponential for each entry. It overwrites both."""
    peaks = [logs.max(axis=1, keepdims=True) for logs in (left, right)]
    for logs, peak in zip((left, right), peaks):
        logs -= peak
        np.exp(np.maximum(logs, _LEAST_LOG, out=logs), out=logs)
    return np.log(left @ right.T) + peaks[0] + peaks[1].T


class AllPeople:
    """Many people's nodes end to end, for their integrals under one population at a time."""

    def __init__(self, people: Sequence[PersonNodes]) -> None:
        self.sizes = [len(nodes.points) for nodes in people]
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.points = np.concatenate([nodes.points for nodes in people])
        self.log_volumes = np.concatenate([nodes.log_volumes for nodes in people])
        self.log_likelihoods = np.concatenate([nodes.log_likelihoods for nodes in people])
        d = self.points.shape[1]
        flat = Gaussian(np.zeros(d), np.zeros(d), np.zeros((d, d)))
        controls = [nodes.control or flat for nodes in people]
        self.is_controlled = np.array([nodes.control is not None for nodes in people])
        self.controls = Gaussian(*map(np.array, zip(*controls)))
        self.log_controls = np.concatenate([g.log_at(n.points) for g, n in zip(controls, people)])

    def integrals(self, means: Array, sds: Array) -> PersonIntegral:
        """A row for each person. ``means`` is (people, d), and ``sds`` (d,)."""
        standard = (self.points - means.repeat(self.sizes, axis=0)) / sds
        kernel = self.log_volumes - np.einsum("nd,nd->n", standard, standard) / 2
        kernel -= np.log(sds * np.sqrt(2 * np.pi)).sum()
        found = self._summed(kernel + self.log_likelihoods, standard)
        if self.is_controlled.any():
            exact = self.controls.integral(means, sds)
            summed = self._summed(kernel + self.log_controls, standard)
            for part, plus, minus in zip(found, exact, summed):
                part[self.is_controlled] += (plus - minus)[self.is_controlled]
        return found

    def _summed(self, logs: Array, standard: Array) -> PersonIntegral:
        peaks = np.maximum.reduceat(logs, self.starts)
        weights = np.exp(logs - peaks.repeat(self.sizes))
        totals, weighted = np.add.reduceat(weights, self.starts), weights[:, None] * standard
        first = np.add.reduceat(weighted, self.starts) / totals[:, None]
        second = np.add.reduceat(weighted * standard, self.starts) / totals[:, None]
        return PersonIntegral(peaks + np.log(totals), first, second)
