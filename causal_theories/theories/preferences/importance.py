"""Integrate one group's weights, by adaptive importance sampling on Sobol points.

The proposal starts as the Laplace approximation, and moves to the posterior's moments. So the
points lie over the posterior, and more evidence makes the job no harder. Two other methods take
over where they do better: the trapezoid rule for the evidence of a few smooth dimensions, and
annealing where no normal distribution resembles the posterior.

A point has three sets of coordinates. The *weights* are those of the model; *z* is the weights in
the prior's standard units; and *y* is z in the proposal's standard units. The cost is one
likelihood for each point.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...integration.annealing import anneal
from ...integration.sobol import REPLICATES, normals
from ...numerics import LOWEST, Array, logsumexp
from .budget import FIRST_SIZE, MARGIN, Budget, Estimate, importance_weights, weighted_mean
from .logit import GroupLikelihood
from .trapezoid import trapezoid

COST_PER_DIMENSION = 8
"""The array entries that it takes to make one coordinate of one point."""

# Away from the evidence the prior's width returns, so the proposal's tails are stretched by a sinh.
# Each stretched dimension wastes some points, so the stretch falls as there are more of them.
_STRETCH, _STRETCH_DECAY = 0.6, 0.35

_SHARPNESSES = 2 * 3.0 ** np.arange(16)  # of the slopes that stand in for walls, in prior sds
_NEWTON_STEPS, _HALVINGS = 200, 200  # at most, in the search for the mode
_AT_MODE = 1e-10  # the rise in log density that Newton's method may leave
_ROUNDING = 1e-13  # relative to a log density, or to the largest curvature
_SUFFICIENT_RISE = 0.1  # of what the slope promises, for a step to be taken (Armijo's rule)
_ADAPTATIONS = 8  # at most, of the proposal
_FEW_EFFECTIVE = 20  # points, too few to show whether adapting still helps
_LEAST_GAIN = 1.05  # in effective points, for which adapting goes on

_MOST_GRID_POINTS, _MOST_GRID_SIDE = 5e6, 500.0  # which bound a grid's memory and its time

_UNEVEN = 1 / 40  # the effective share of the points, below which their spread understates error
_LEAST_ANNEALED = 5  # dimensions. Fewer are covered well enough by more points
_ANNEALING_COST = 16  # of a point, against one that is weighed only once
_ANNEALED_SIZES = (128, FIRST_SIZE)  # the fewest and the most points in a replicate


class NormalPrior(NamedTuple):
    """Independent normal weights: a mean for each, as a column, and one standard deviation."""

    mean: Array
    sd: float

    def weights(self, z: Array) -> Array:
        """From standard units."""
        return self.mean + self.sd * z


class ImportanceSample:
    """The posterior over one group's weights, as weighted points.

    It uses the Sobol sequence's columns from ``column`` on.

    Attributes
    ----------
    evidence
        The log marginal likelihood. Its error also covers a typical probability from the points.
    centre, shape
        The proposal: z = centre + shape @ y.
    log_weights
        Those of the first batch of points, as far as it has been made: (replicate, point).
    annealed
        That batch's z, if it was annealed. Otherwise it is cheaper to make again than to keep.
    most
        The most distinct points in a replicate of one batch.
    """

    log_weights: Array
    annealed: Array | None = None

    def __init__(
        self, prior: NormalPrior, column: int, likelihood: GroupLikelihood, budget: Budget
    ) -> None:
        self.prior, self.column, self.likelihood, self.budget = prior, column, likelihood, budget
        self.dimensions = likelihood.dimensions
        self.cost = likelihood.cost + COST_PER_DIMENSION * self.dimensions + 1
        # A question concerns few of the groups, so it may spend the whole job's work on each.
        self.most = budget._replace(parts=1).affordable(self.cost)
        self.stretch = _STRETCH / max(self.dimensions, 1) ** _STRETCH_DECAY
        self.adaptations = 0  # each takes fresh points, or the proposal would be fitted to its own
        self.centre, self.shape = self._first_proposal()
        self._adapt()
        affordable = budget.affordable(self.cost)
        self.evidence = self._evidence_on_grid() or budget.refined(self._evidence, affordable)
        uneven = 0 < _effective_size(self.log_weights) < _UNEVEN * self.log_weights.size
        if uneven and self.dimensions >= _LEAST_ANNEALED and not budget.strict:
            self.most = int(np.clip(affordable // _ANNEALING_COST, *_ANNEALED_SIZES))
            self.annealed, self.log_weights = self._anneal(batch=0)
            self.evidence = self._evidence(self.most)

    @property
    def floats(self) -> int:
        """How many it holds."""
        return self.log_weights.size + (0 if self.annealed is None else self.annealed.size)

    def points(self, size: int, batch: int = 0) -> tuple[Array, Array]:
        """Weights as (dimensions, replicate, size), and their log-weights.

        Each batch is independent of the others. Past `most`, the points repeat.
        """
        distinct, log_weights = min(size, self.most), self.log_weights
        if self.annealed is not None:
            z, log_weights = self._anneal(batch) if batch else (self.annealed, log_weights)
        elif batch or distinct > log_weights.shape[1]:
            _, z, log_weights = self._weighed(distinct, batch)
            if not batch:
                self.log_weights = log_weights
        else:
            z = self.centre + self.shape @ self._proposed(distinct)[0]
        shape = (self.dimensions, REPLICATES, z.shape[1] // REPLICATES)
        weights = self.prior.weights(z).reshape(shape)[..., :distinct]
        copies = size // distinct
        if copies == 1:
            return weights, log_weights[:, :distinct]
        return np.tile(weights, copies), np.tile(log_weights[:, :distinct], copies)

    def kept_points(self) -> tuple[Array, Array]:
        """The points that have been weighed already, as (dimensions, points), and log-weights."""
        weights, log_weights = self.points(self.log_weights.shape[1])
        return weights.reshape(self.dimensions, log_weights.size), log_weights.ravel()

    def retarget(self, likelihood: GroupLikelihood) -> None:
        """Weigh the same points by other priors for the objects, which allow no more than these."""
        weights = self.kept_points()[0]
        before = self.likelihood.log_reactions(weights).clip(LOWEST)
        change = likelihood.log_reactions(weights) - before
        self.log_weights = self.log_weights + change.reshape(REPLICATES, -1)
        self.likelihood = likelihood

    # The proposal.

    def _first_proposal(self) -> tuple[Array, Array]:
        """Where the mode is behind a wall, ever steeper slopes push it out."""
        first = centre, shape = self._laplace(self.likelihood)
        for sharpness in _SHARPNESSES / (self.prior.sd or 1):
            guide = self.likelihood.softened(sharpness)
            if not guide or self.likelihood.log_reactions(self.prior.weights(centre))[0] > -np.inf:
                return centre, shape
            centre, shape = self._laplace(guide)
        return first

    def _laplace(self, likelihood: GroupLikelihood) -> tuple[Array, Array]:
        """The mode by Newton's method with backtracking, and a root of the covariance there."""
        prior = self.prior

        def log_density(z: Array) -> tuple[float, Array]:
            value, gradient = likelihood.with_gradient(prior.weights(z))
            return value[0] - (z**2).sum() / 2, prior.sd * gradient - z

        z = np.zeros((self.dimensions, 1))
        height, gradient = log_density(z)
        for _ in range(_NEWTON_STEPS):
            curvatures, axes = np.linalg.eigh(likelihood.curvature(prior.weights(z)))
            # The symmetric root changes smoothly with the prior, whatever the axes' signs.
            shape = axes / np.sqrt(1 + prior.sd**2 * curvatures.clip(0)) @ axes.T
            step = shape @ (shape @ gradient)
            rise = (step * gradient).sum()  # that the step would bring, if the slope held
            if rise < _AT_MODE + _ROUNDING * abs(height):
                break
            for _ in range(_HALVINGS):
                new_height, gradient = log_density(z + step)
                if new_height >= height + _SUFFICIENT_RISE * rise or rise < _AT_MODE / 100:
                    break
                step, rise = step / 2, rise / 2
            z, height = z + step, new_height
        return z, shape

    def _adapt(self) -> None:
        """Move the proposal towards a skewed posterior's moments, for as long as that helps."""
        size, dimensions, before = min(FIRST_SIZE, self.most), self.dimensions, 0.0
        y, _, self.log_weights = self._weighed(size)
        for _ in range(_ADAPTATIONS):
            effective = _effective_size(self.log_weights)
            stalled = _FEW_EFFECTIVE < effective < _LEAST_GAIN * before
            if stalled or effective > self.log_weights.size / 2:
                return
            if effective:
                weights = importance_weights(self.log_weights).ravel()
                shift = y @ weights[:, None]
                widened = ((y - shift) * weights) @ (y - shift).T * (1 + 2 / dimensions)
                # Each moment is trusted as far as the points outnumber what it has to estimate.
                trust = effective / (effective + dimensions**2 / 2 + 4)
                root = np.linalg.cholesky(trust * widened + (1 - trust) * np.eye(dimensions))
                shift *= effective / (effective + dimensions / 4)
                self.centre, self.shape = self.centre + self.shape @ shift, self.shape @ root
            else:  # every point is behind a wall
                self.shape = self.shape * 2
            self.adaptations, before = self.adaptations + 1, effective
            y, _, self.log_weights = self._weighed(size)

    # The points.

    def _proposed(self, size: int, batch: int = 0) -> tuple[Array, Array]:
        """Points as y, and the normal points that were stretched to make them."""
        seed = (*self.budget.seed, self.adaptations, batch)
        normal = normals(self.column, self.dimensions, size, seed)
        normal = normal.reshape(self.dimensions, REPLICATES * size)
        return np.sinh(self.stretch * normal) / self.stretch, normal

    def _weighed(self, size: int, batch: int = 0) -> tuple[Array, Array, Array]:
        """Points as y and as z, and their log-weights."""
        y, normal = self._proposed(size, batch)
        z = self.centre + self.shape @ y
        prior_over_proposal = ((normal**2 - z**2 + np.log1p((self.stretch * y) ** 2)) / 2).sum(0)
        prior_over_proposal += np.linalg.slogdet(self.shape)[1]
        log_weights = prior_over_proposal + self.likelihood.log_likelihood(self.prior.weights(z))
        return y, z, log_weights.reshape(REPLICATES, size)

    def _anneal(self, batch: int) -> tuple[Array, Array]:
        """Points as z that the choices have drawn to the posterior, weighted by the reactions."""

        def with_gradient(z: Array) -> tuple[Array, Array]:
            value, gradient = self.likelihood.with_gradient(self.prior.weights(z))
            return value, self.prior.sd * gradient

        seed = (*self.budget.seed, batch)
        start = normals(self.column, self.dimensions, self.most, seed)
        z, log_evidence = anneal(with_gradient, start, np.random.default_rng(seed))
        log_reactions = self.likelihood.log_reactions(self.prior.weights(z))
        return z, log_evidence[:, None] + log_reactions.reshape(REPLICATES, -1)

    # The evidence.

    def _evidence(self, size: int, batch: int = 0) -> Estimate:
        weights, log_weights = self.points(size, batch)
        total = logsumexp(log_weights.ravel()) - math.log(log_weights.size)
        if total == -np.inf:
            return Estimate(total, math.inf)
        importance = importance_weights(log_weights)
        error = importance.sum(1).std(ddof=1) * math.sqrt(REPLICATES)
        # Less a half, this is the chance of choosing each feature alone over nothing.
        typical = weighted_mean(np.tanh(weights / 2) / 2, importance)
        return Estimate(total, max(error, typical.error))

    def _evidence_on_grid(self) -> Estimate | None:
        """Over only the directions that the likelihood depends on. None if it does not converge."""
        budget, likelihood = self.budget, self.likelihood
        if likelihood.objects or not budget.strict or not self.dimensions:
            return None
        curvatures, axes = np.linalg.eigh(likelihood.curvature(np.zeros((self.dimensions, 1))))
        axes = axes[:, curvatures > _ROUNDING * curvatures.max()]
        count = axes.shape[1]
        if not count:
            return None
        rotation, spreads, _ = np.linalg.svd(axes.T @ self.shape, full_matrices=False)
        log_scale = np.log(spreads).sum() - count * math.log(2 * math.pi) / 2

        def log_density(y: Array) -> Array:
            z = axes @ (axes.T @ self.centre + rotation * spreads @ y)
            return likelihood.log_likelihood(self.prior.weights(z)) - (z**2).sum(0) / 2 + log_scale

        # A grid's error is a bound, which is worth `MARGIN` standard errors. But unlike those of
        # samples, the parts' errors may all have one sign.
        standard_errors = MARGIN / math.sqrt(budget.parts)
        most = min(budget.work / self.cost, _MOST_GRID_POINTS, _MOST_GRID_SIDE**count)
        total, bound = trapezoid(log_density, count, budget.aim * standard_errors, most)
        error = bound / standard_errors
        return Estimate(np.array(total), error) if error <= budget.part_limit else None


def _effective_size(log_weights: Array) -> float:
    """How many equally weighted points these are worth."""
    if log_weights.max() == -np.inf:
        return 0.0
    return 1 / (importance_weights(log_weights) ** 2).sum()
