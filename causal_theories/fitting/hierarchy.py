"""A normal population, and its likelihood once each person's parameters are integrated out.

Person i has d unknowns z[i] on their unbounded scales, with z[i, j] ~ Normal(X[i, j] · β, σ[j]).
A *population* is one vector: the h numbers β and log σ. Several have the shape (populations, h).
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..numerics import BLOCK, Array
from .person_integrals import AllPeople, PersonNodes
from .proposals import LogisticProposal
from .unknowns import WEAK_SD, Unknown

# The priors, in each unknown's unit. That of a population's mean is the unknown's own.
EFFECT_SD = 1.5
"""Of the normal prior on the effect of one sd of a covariate."""

SPREAD_SCALE = 0.5
"""Of the gamma prior, with shape 2, on an sd among people. It holds 95% from 0.12 to 2.8."""

_CURVATURE_STEP = 1e-4  # of a finite difference of the gradient
_MOST_STEPS = 200  # of the search for the mode, which takes some tens
_WIDEST = 1e3  # units: the prior is 0 long before this σ, and arithmetic fails long after it


class Hierarchy:
    """The populations that are possible, with their prior.

    ``terms`` has an array (people, terms) for each unknown. They are centred and scaled here.

    Attributes
    ----------
    design
        X, of shape (people, d, coefficients).
    places, term_sds
        For each unknown: where its mean and then its effects are in a population, and what each
        term was divided by.
    """

    def __init__(self, unknowns: Sequence[Unknown], terms: Sequence[Array]) -> None:
        ends = np.cumsum([1 + part.shape[1] for part in terms])
        self.places = np.split(np.arange(ends[-1]), ends[:-1])
        self.coefficients, self.size = int(ends[-1]), int(ends[-1]) + len(unknowns)
        self.term_sds = [part.std(axis=0) for part in terms]
        self.units = np.array([unknown.unit for unknown in unknowns])
        self.most_log_sds = np.log(_WIDEST * self.units)
        self.design = np.zeros((len(terms[0]), len(unknowns), self.coefficients))
        self.prior_means, self.prior_sds = np.zeros((2, self.coefficients))
        for axis, (unknown, part) in enumerate(zip(unknowns, terms)):
            mean, effects = self.places[axis][0], self.places[axis][1:]
            self.design[:, axis, mean] = 1
            self.design[:, axis, effects] = (part - part.mean(axis=0)) / self.term_sds[axis]
            self.prior_means[mean], self.prior_sds[mean] = unknown.centre, unknown.doubt
            self.prior_sds[effects] = EFFECT_SD * unknown.unit

    @property
    def broad(self) -> Array:
        """A population that is wide enough to hold anyone whom the prior allows."""
        doubts = self.prior_sds[[places[0] for places in self.places]]
        return np.concatenate([self.prior_means, np.log(np.hypot(doubts, self.units))])

    @property
    def wide(self) -> LogisticProposal:
        """Like the prior, with sds that are large enough for a few nodes to serve."""
        variances = np.concatenate([self.prior_sds**2, np.full(len(self.units), 0.25)])
        return LogisticProposal.of(
            np.append(self.prior_means, np.log(self.units)), np.diag(variances)
        )

    def means(self, populations: Array, person: int) -> Array:
        """What each population expects of a person, as (populations, d)."""
        return populations[..., : self.coefficients] @ self.design[person].T

    def sds(self, populations: Array) -> Array:
        """Among people, as (populations, d)."""
        return np.exp(np.minimum(populations[..., self.coefficients :], self.most_log_sds))

    def normals(self, populations: Array, person: int) -> tuple[Array, Array]:
        """`means` and `sds` together."""
        return self.means(populations, person), self.sds(populations)

    def log_prior(self, populations: Array) -> Array:
        """Of each population, up to a constant."""
        standard = (populations[..., : self.coefficients] - self.prior_means) / self.prior_sds
        spreads = self.sds(populations) / (SPREAD_SCALE * self.units)
        return (2 * np.log(spreads) - spreads).sum(axis=-1) - (standard**2).sum(axis=-1) / 2

    def log_posterior(self, populations: Array, people: Sequence[PersonNodes]) -> Array:
        """Of each population, up to a constant."""
        total = self.log_prior(populations)
        for person, nodes in enumerate(people):
            step = max(1, BLOCK // len(nodes.points))
            for start in range(0, len(populations), step):
                block = slice(start, start + step)
                total[block] += nodes.log_marginals(*self.normals(populations[block], person))
        return total

    def approximation(
        self, people: Sequence[PersonNodes], start: Array, least_sds: Array
    ) -> LogisticProposal:
        """Laplace's approximation to the posterior, about its mode among sds above the least."""
        from scipy.optimize import Bounds, minimize

        everyone = AllPeople(people)
        units = np.concatenate([self.prior_sds / WEAK_SD, np.ones(len(self.units))])

        def loss(scaled: Array) -> tuple[float, Array]:
            value, gradient = self._with_gradient(scaled * units, everyone)
            return -value, -gradient * units

        endless = np.full(self.coefficients, np.inf)
        bounds = Bounds([*-endless, *np.log(least_sds)], [*endless, *self.most_log_sds])
        options = {"maxiter": _MOST_STEPS, "ftol": 1e-12, "gtol": 1e-2}
        mode = minimize(loss, start / units, jac=True, bounds=bounds, options=options).x

        steps = _CURVATURE_STEP * np.eye(self.size)
        hessian = np.array([loss(mode + step)[1] for step in steps]) - loss(mode)[1]
        curvatures, axes = np.linalg.eigh((hessian + hessian.T) / (2 * _CURVATURE_STEP))
        covariance = axes / np.maximum(curvatures, WEAK_SD**-2) @ axes.T  # no wider than the prior
        return LogisticProposal.of(mode * units, covariance * np.outer(units, units))

    def _with_gradient(self, population: Array, everyone: AllPeople) -> tuple[float, Array]:
        """The log posterior. Its gradient is the normal density's, averaged over each person."""
        coefficients, sds = population[: self.coefficients], self.sds(population)
        found = everyone.integrals(self.design @ coefficients, sds)
        by_coefficient = np.einsum("pd,pdc->c", found.first / sds, self.design)
        by_coefficient -= (coefficients - self.prior_means) / self.prior_sds**2
        by_log_sd = (found.second - 1).sum(axis=0) + 2 - sds / (SPREAD_SCALE * self.units)
        value = found.log.sum() + self.log_prior(population)
        return float(value), np.concatenate([by_coefficient, by_log_sd])
