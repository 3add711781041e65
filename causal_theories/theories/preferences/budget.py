"""Estimates with standard errors, and how much work to spend on them.

Points come in independently scrambled replicates, so arrays end in the axes (replicate, point).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...integration.sobol import REPLICATES
from ...numerics import Array

MARGIN = 5
"""Standard errors in a tolerance. Student's t for so few replicates passes it once in 600 times."""

FIRST_SIZE = 2**10
"""The points in a replicate, at the first try."""

_SIZES = (2**6, 2**16)  # the fewest and the most points in a replicate
_SAFETY = 0.95  # so that rounding cannot carry the sum of the parts' errors past the limit


class Estimate(NamedTuple):
    """Some values, and the largest of their standard errors."""

    value: Array
    error: float


class Budget(NamedTuple):
    """The accuracy that an integral aims for, and the work that it may take.

    Attributes
    ----------
    aim
        The standard error at which to stop adding points.
    work
        The array entries that one batch of points may cost.
    parts
        Into how many independent integrals the job is split. They share the work.
    limit, batches
        The largest standard error that the whole job may have, if any, and how many batches of
        fresh points may be spent to keep within it.
    """

    aim: float
    work: float
    seed: tuple[int, ...]
    parts: int = 1
    limit: float = math.inf
    batches: int = 1

    @property
    def strict(self) -> bool:
        """Whether the error has a limit."""
        return self.limit < math.inf

    @property
    def part_limit(self) -> float:
        """One part's share of the limit."""
        return self.limit / math.sqrt(self.parts)

    def batches_help(self, error: float) -> bool:
        """Whether this error from one batch is past the limit, and all of them would mend it."""
        return self.limit < error < self.limit * math.sqrt(self.batches)

    def affordable(self, cost: float) -> int:
        """The most points in a replicate, at this cost for each. It is a power of 2."""
        alone = self.work / cost / REPLICATES
        share = max(alone / self.parts, min(alone, FIRST_SIZE))
        return 2 ** int(math.log2(np.clip(share, *_SIZES)))

    def part(self, index: int, parts: int) -> Budget:
        """For one of several independent parts of a job."""
        return self._replace(aim=self.aim / math.sqrt(parts), seed=(*self.seed, index), parts=parts)

    def refined(self, estimate: Callable[[int, int], Estimate], most: int) -> Estimate:
        """Call ``estimate(size, batch)`` with more points, up to ``most``, until it meets the aim.

        If it is then past the limit, average it with further batches.
        """
        size = min(FIRST_SIZE, most)
        value, error = estimate(size, 0)
        while error > self.aim and size < most:
            size = min(most, size * (2 if error < 2 * self.aim else 4))
            value, error = estimate(size, 0)
        for done in range(1, self.batches):
            if error <= _SAFETY * self.part_limit:
                break
            new = estimate(size, done)
            value = (done * value + new.value) / (done + 1)
            error = math.hypot(done * error, new.error) / (done + 1)
        return Estimate(value, error)


def importance_weights(log_weights: Array) -> Array:
    """Weights that sum to 1 over all the replicates."""
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def weighted_mean(values: Array, weights: Array) -> Estimate:
    """The mean of each row, with its standard error by the delta method."""
    sums = np.einsum("vrp,rp->vr", values, weights)
    means = sums.sum(1)
    spread = (sums - means[:, None] * weights.sum(1)).std(1, ddof=1).max(initial=0)
    return Estimate(means, float(spread) * math.sqrt(REPLICATES))
