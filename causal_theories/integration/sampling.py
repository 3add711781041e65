"""Tempered sequential Monte Carlo, for what is past exact reach.

Independent replicates move from the prior to the posterior side by side. Their spread is the error.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..errors import NotConverged
from ..numerics import Array, logsumexp
from .space import Space

REPLICATES = 16
_MOST_ERROR = 0.05


class Sample(NamedTuple):
    """Particles in order of replicate, weighted so that their total is the evidence."""

    values: Array
    log_weights: Array

    def error(self, values: Array) -> Array:
        """The standard error of each row's weighted mean, by the jackknife over replicates."""
        weights = np.exp(self.log_weights - self.log_weights.max())
        sums = (
            (values * weights).reshape(len(values), REPLICATES, len(weights) // REPLICATES).sum(2)
        )
        totals = weights.reshape(REPLICATES, -1).sum(1)
        without = (sums.sum(1, keepdims=True) - sums) / np.maximum(totals.sum() - totals, 1e-300)
        return np.sqrt((REPLICATES - 1) * without.var(1))

    def evidence_error(self) -> float:
        """The standard error of the log evidence."""
        totals = logsumexp(self.log_weights.reshape(REPLICATES, -1))
        ratios = np.exp(totals - totals.max())
        return float(ratios.std(ddof=1) / ratios.mean() / np.sqrt(REPLICATES))


def sample(
    space: Space,
    exact: Callable[[Array], Array],
    walkers: Mapping[int, Any],
    marginals: Callable[[Array], Array],
    seed: int,
) -> tuple[Sample, Array, Array]:
    """Sample the parameters, and the structures of the systems that have ``walkers``.

    ``exact`` is the log evidence of all other systems. Returns the sample, and the mean and the
    standard error of ``marginals``. Tries harder once before it gives up.
    """
    rng = np.random.default_rng(seed)
    for effort in (1, 3):
        size = (128 if walkers else 1024) * (2 if effort > 1 else 1)
        found = _Run(space, exact, walkers, rng, size).temper(effort)
        if found.log_weights.max() == -np.inf:
            if not walkers:
                return found, marginals(found.values[:, :1])[:, 0], np.zeros(1)
            fault = "found no structure that explains the trials, which may be impossible"
            continue
        values = marginals(found.values)
        weights = np.exp(found.log_weights - logsumexp(found.log_weights))
        # An event that no particle shows may still have about one particle's worth of mass.
        errors = np.hypot(found.error(values), bool(walkers) / len(weights))
        if errors.max(initial=0) <= _MOST_ERROR and found.evidence_error() < 0.4:
            return found, values @ weights, errors
        fault = (
            f"has replicates that disagree (standard error {errors.max(initial=0):.2g} on a "
            f"probability, {found.evidence_error():.2g} on the log evidence)"
        )
    raise NotConverged(
        f"The sampler {fault}. Give known= for some objects, fix a parameter, or allow for noise "
        "with miss= and false_alarm=."
    )


class _Run:
    def __init__(
        self,
        space: Space,
        exact: Callable[[Array], Array],
        walkers: Mapping[int, Any],
        rng: np.random.Generator,
        size: int,
    ) -> None:
        self.space, self.exact, self.walkers, self.rng, self.size = space, exact, walkers, rng, size
        self.z = rng.normal(size=(len(space.continuous) + len(space.tables), REPLICATES * size))
        self.values = space.at(self.z)
        self.rest = self.exact(self.values) + space.log_tilt(self.values)
        self.stride = 1.0
        for system, walker in walkers.items():
            walker.start(self.bound(system, self.values), REPLICATES * size, rng)

    def bound(self, system: int, values: Array) -> Any:
        return self.space.bind(system, self.walkers[system].problem.theory, values)

    def scores(self, values: Array, strict: bool = False) -> Array:
        """The log prior and the log-likelihood of the walkers' structures."""
        parts = (w.score(self.bound(system, values), strict) for system, w in self.walkers.items())
        return sum(parts, np.zeros((2, values.shape[1])))

    def temper(self, effort: int) -> Sample:
        from tqdm import tqdm

        heat, log_totals = 0.0, np.zeros(REPLICATES)
        layout = "{l_bar}{bar}| {elapsed}"
        with tqdm(
            total=1, desc="Sampling", disable=None, leave=False, miniters=0, bar_format=layout
        ) as bar:
            while heat < 1:
                scores = (self.rest + self.scores(self.values)[1]).reshape(REPLICATES, -1)
                if scores.max() == -np.inf:
                    return Sample(self.values, scores.ravel())
                step = _step(scores, 1 - heat, 0.7 if effort == 1 else 0.85)
                heat = 1.0 if step == 1 - heat else heat + step
                log_totals += logsumexp(step * scores) - np.log(self.size)
                self.resample(step * scores)
                for _ in range(effort * (3 if heat == 1 else 1)):
                    self.move(heat)
                bar.update(max(0, heat**0.25 - bar.n))
        # Walkers pass through impossible structures at a penalty. None may stay in one.
        broken = self.scores(self.values, strict=True)[1] == -np.inf
        log_weights = log_totals.repeat(self.size) - np.log(len(broken))
        return Sample(self.values, np.where(broken, -np.inf, log_weights))

    def resample(self, log_weights: Array) -> None:
        """Systematic resampling, within each replicate."""
        chosen = []
        for replicate, row in enumerate(log_weights):
            edges = np.cumsum(np.exp(row - row.max()) if row.max() > -np.inf else np.ones(len(row)))
            marks = (np.arange(self.size) + self.rng.random()) * edges[-1] / self.size
            chosen.append(replicate * self.size + np.searchsorted(edges[:-1], marks, "right"))
        order = np.concatenate(chosen)
        self.z, self.values, self.rest = self.z[:, order], self.values[:, order], self.rest[order]
        for walker in self.walkers.values():
            walker.keep(order)

    def move(self, heat: float) -> None:
        """Metropolis steps that leave the tempered posterior as it is."""
        for system, walker in self.walkers.items():
            walker.sweep(self.bound(system, self.values), heat, self.rng)
        if not len(self.z):
            return

        def density(z: Array, values: Array, rest: Array) -> Array:
            log_prior, log_likelihood = self.scores(values)
            return (
                np.maximum(log_prior + heat * (rest + log_likelihood), -1e300) - (z**2).sum(0) / 2
            )

        current = density(self.z, self.values, self.rest)
        for _ in range(6 + len(self.z)):
            # The difference of two other particles has the posterior's own scale and direction.
            one, other = self.rng.integers(len(current), size=(2, len(current)))
            scale = self.stride * 10 ** self.rng.uniform(-0.5, 0.3, len(current))
            z = (self.z + scale * (self.z[:, one] - self.z[:, other])).clip(-36, 36)
            values = self.space.at(z)
            rest = self.exact(values) + self.space.log_tilt(values)
            proposed = density(z, values, rest)
            take = -self.rng.exponential(size=len(current)) < proposed - current
            for old, new in (
                (self.z, z),
                (self.values, values),
                (self.rest, rest),
                (current, proposed),
            ):
                old[..., take] = new[..., take]
            self.stride *= np.exp(take.mean() - 0.3)


def _step(scores: Array, most: float, kept: float) -> float:
    """The largest rise in heat that keeps this share of the effective sample."""
    scores = scores[np.isfinite(scores)] - scores.max()

    def enough(step: float) -> bool:
        weights = np.exp(step * scores)
        return bool(weights.sum() ** 2 >= kept * len(scores) * (weights @ weights))

    step = most
    while not enough(step):
        step *= 0.8
    return step
