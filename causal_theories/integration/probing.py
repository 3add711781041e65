"""Look inside the few gaps of a lattice that could hide a peak, without refining all the rest.

Each gap is cut into parts, and each part that could still hide a peak is cut again. That costs some
points for each gap, where halving the lattice's spacing would double all of its points.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..numerics import Array
from ..priors import Continuous
from .integrand import Integrand, normal, unseen_peaks, values_at

NEGLIGIBLE_PEAK = -16
"""The log of the share of the posterior that an unseen peak may hold."""

_PARTS = 4
_MOST_ROUNDS = 6  # a gap that is in doubt at 1/4096 of its width has a step, which needs panels
_HIDDEN_MASS = 1e-5  # that the probes may find above the lattice: a tenth of the promised error


class Gaps(NamedTuple):
    """Stretches of one axis, between two points. The last axis of each array is by stretch."""

    start: Array  # the t of the lower end
    values: Array  # of all the parameters at that end
    log_scale: Array  # plus the log-likelihood and the axis's log prior, it gives the log mass
    log_mass: Array  # of the lower and the upper end, as (2, gaps)
    chances: Array  # as (rows, 2, gaps)


def hide_nothing(
    f: Integrand, prior: Continuous, axis: int, gaps: Gaps, width: float, most_points: float
) -> bool:
    """Whether the mass inside the gaps, above the higher end of each, is shown to be negligible."""
    higher_end, hidden, share = np.exp(gaps.log_mass.max(0)), 0.0, 1.0
    for _ in range(_MOST_ROUNDS):
        share, count = share / _PARTS, len(gaps.start)
        most_points -= count * (_PARTS - 1)
        if most_points < 0:
            return False
        t = gaps.start + width * share * np.arange(_PARTS)[:, None]
        values = np.tile(gaps.values, _PARTS - 1)
        values[axis] = values_at(prior, t[1:]).ravel()
        log_f, watched = f.at(values)
        inside = log_f.reshape(-1, count) + normal(t[1:])[1] + gaps.log_scale
        # A point with more than all the mass fails the test anyway, and must not overflow.
        hidden += share * np.maximum(np.exp(np.minimum(inside, 1)) - higher_end, 0).sum()
        if hidden > _HIDDEN_MASS:
            return False

        log_mass = _between(gaps.log_mass, inside)
        chances = _between(gaps.chances, watched[f.first_chance :].reshape(-1, *inside.shape))
        peaks = unseen_peaks(log_mass.T, chances.swapaxes(1, 2), f.trials)
        gap, part = np.nonzero(peaks + np.log(share) > NEGLIGIBLE_PEAK)
        if not len(gap):
            return True
        ends = np.array([part, part + 1])
        gaps = Gaps(
            t[part, gap],
            gaps.values[:, gap],
            gaps.log_scale[gap],
            log_mass[ends, gap],
            chances[:, ends, gap],
        )
        higher_end = higher_end[gap]
    return False


def _between(ends: Array, inside: Array) -> Array:
    """Points in order along the last axis but one."""
    return np.concatenate([ends[..., :1, :], inside, ends[..., 1:, :]], -2)
