"""Find the gaps of a lattice that could hide a step or a peak, and look inside the latter.

Such a gap is cut into parts, and each part that could still hide a peak is cut again. That costs
some points for each gap, where halving the lattice's spacing would double all of its points.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..numerics import Array
from ..priors import Continuous
from .integrand import FEW_TRIALS, Integrand, leaps, normal, unseen_peaks, values_at

NEGLIGIBLE_PEAK = -16
"""The log of the share of the posterior that an unseen peak may hold."""

CROPPED_MASS = 1e-7  # a point with less may be left outside the next lattice
_NEGLIGIBLE_STEPS = 5e-4  # the mass that may lie beside steps of a probability

_PARTS = 4
_MOST_ROUNDS = 6  # a gap that is in doubt at 1/4096 of its width has a step, which needs panels
_HIDDEN_MASS = 1e-5  # that the probes may find above the lattice: a tenth of the promised error


_Gaps = tuple[int, Array]
"""An axis, and a mask over the gaps between neighbours along it, with that axis last."""


class Grid(NamedTuple):
    """What is known at each point of a lattice."""

    priors: Sequence[Continuous]
    ticks: list[Array]  # the t along each axis
    points: Array
    log_prior: Array
    log_total: float
    log_mass: Array
    mass: Array
    chances: Array  # NaN where a point was skipped


class _Stretches(NamedTuple):
    """Stretches of one axis, between two points. The last axis of each array is by stretch."""

    start: Array  # the t of the lower end
    values: Array  # of all the parameters at that end
    log_scale: Array  # plus the log-likelihood and the axis's log prior, it gives the log mass
    log_mass: Array  # of the lower and the upper end, as (2, gaps)
    chances: Array  # as (rows, 2, gaps)


def doubtful_gaps(f: Integrand, grid: Grid, steep: set[int], converged: bool) -> list[_Gaps]:
    """The gaps that may hide something. The axes that show no step are taken out of ``steep``."""
    steps = _hiding_steps(steep, grid.chances, grid.mass, grid.log_prior)
    steep.intersection_update(axis for axis, _ in steps)
    peaks = _hiding_peaks(f.trials, grid.chances, grid.log_mass)
    if converged and not steps:
        return [gaps for gaps in peaks if not _cleared(f, grid, *gaps)]
    return steps + peaks


def _hiding_steps(axes: set[int], chances: Array, mass: Array, log_prior: Array) -> list[_Gaps]:
    """The gaps along these axes in which a probability leaps from 0 to 1, where that matters."""
    found = []
    for axis in axes:
        counts = leaps(chances.swapaxes(axis + 1, -1))
        if not counts.any():
            continue
        # The errors of two steps can cancel in the sums over odd and even points.
        along = mass.swapaxes(axis, -1)
        at_steps = np.maximum(along[..., 1:], along[..., :-1]) * (counts > 0)
        gaps = (at_steps > CROPPED_MASS) & (at_steps.sum() > _NEGLIGIBLE_STEPS)
        if counts.max() > 1:
            # Between two steps in one gap lies a form that neither neighbour has.
            along = np.exp(log_prior.swapaxes(axis, -1))
            at_windows = np.minimum(along[..., 1:], along[..., :-1]) * (counts > 1)
            across = at_windows.reshape(-1, gaps.shape[-1]).sum(0)
            gaps |= (at_windows > CROPPED_MASS) & (across > _NEGLIGIBLE_STEPS)
        if gaps.any():
            found.append((axis, gaps))
    return found


def _hiding_peaks(trials: float, chances: Array, log_mass: Array) -> list[_Gaps]:
    """The gaps in which so many trials could make a peak that no point shows."""
    if trials <= FEW_TRIALS:
        return []
    found = []
    for axis in range(log_mass.ndim):
        peaks = unseen_peaks(log_mass.swapaxes(axis, -1), chances.swapaxes(axis + 1, -1), trials)
        if (gaps := peaks > NEGLIGIBLE_PEAK).any():
            found.append((axis, gaps))
    return found


def _cleared(f: Integrand, grid: Grid, axis: int, doubtful: Array) -> bool:
    """Whether probes find no peak in these gaps, for fewer points than a halving would take."""
    lower: tuple[Any, ...] = np.nonzero(doubtful.swapaxes(axis, -1))
    upper = tuple(places + (i == axis) for i, places in enumerate(lower))
    ticks = grid.ticks[axis]
    start, width = ticks[lower[axis]], ticks[1] - ticks[0]
    gaps = _Stretches(
        start,
        grid.points[:, *lower],
        grid.log_prior[lower] - grid.log_total - normal(start)[1],
        np.array([grid.log_mass[lower], grid.log_mass[upper]]),
        np.stack([grid.chances[:, *lower], grid.chances[:, *upper]], 1),
    )
    return _hide_nothing(f, grid.priors[axis], axis, gaps, width, grid.log_mass.size / 2)


def _hide_nothing(
    f: Integrand, prior: Continuous, axis: int, gaps: _Stretches, width: float, most_points: float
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
        gaps = _Stretches(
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
