"""The trapezoid rule on a lattice in t, for smooth posteriors of up to three parameters.

On a smooth integrand that dies away at both ends, the rule's error falls exponentially with the
number of points (Trefethen & Weideman 2014, SIAM Review 56). So the gap between its odd and its
even points is a generous estimate of the error. Each pass crops the lattice to the posterior, and
halves the spacing along the axes where that gap is too wide. A large lattice skips the cells that
the last pass found empty, and is filled in after all if the posterior turns out to reach them.

It usually takes 150 points for one parameter, 6,000 for two and 200,000 for three. Arrays over a
lattice have an axis for each parameter, after any axis of their own.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..numerics import Array
from ..priors import Continuous
from .integrand import (
    REACH,
    Integrand,
    Quadrature,
    normal,
    off_the_edge,
)
from .probing import CROPPED_MASS, Grid, doubtful_gaps

TOLERANCE = 6e-5  # leaves room under the promised 1e-4
_MOST_POINTS = {1: 2**11, 2: 2**16, 3: 2**20}  # past these, panels are cheaper
_FINEST_LEVEL = 7
_MOST_POINTS_IF_IMPOSSIBLE = {1: 2**10, 2: 2**14, 3: 2**14}  # in search of any possible point
# A pass costs as much as a thousand points, so past this error it is worth halving twice.
_FAR_OFF = {1: 0.003, 2: 0.003, 3: 0.013}
_SKIPPED_MASS = 1e-6  # that all the points may hold which are not refined
_ROUGHLY_RIGHT = 0.05  # an error below which a lattice shows where the posterior is
_FEWEST_TO_SKIP = 2**12  # points; in a smaller lattice too few would be skipped to repay it
_NEGLIGIBLE_MASS = 1e-13  # a point with less is no node


class Lattice(NamedTuple):
    """A converged lattice: the t along each axis, and the log posterior mass at each point."""

    ticks: list[Array]
    log_mass: Array


class Unconverged(NamedTuple):
    """What a lattice learned before it grew too large."""

    log_total: float
    order: list[int]  # the axes, from the one that needed fewest halvings


class Axis(NamedTuple):
    """The points ``first`` to ``last`` of those that run from -REACH at a spacing of 2^-level."""

    prior: Continuous
    level: int
    first: int
    last: int

    @property
    def size(self) -> int:
        return self.last - self.first + 1

    def ticks(self) -> Array:
        return np.arange(self.first, self.last + 1) / 2**self.level - REACH

    def nodes(self) -> Array:
        """The values and the prior log-weights, as (2, size). Quantiles are slow, so are kept."""
        kept = self.prior.lattices
        if self.level not in kept:
            z, log_density = normal(np.linspace(-REACH, REACH, 2 * REACH * 2**self.level + 1))
            kept[self.level] = np.array([self.prior.at(z), log_density - self.level * np.log(2)])
        return kept[self.level][:, self.first : self.last + 1]

    def refined(self, span: slice, halvings: int) -> Axis:
        first, last = self.first + span.start, self.first + span.stop - 1
        return Axis(self.prior, self.level + halvings, first << halvings, last << halvings)


class _Known(NamedTuple):
    """What a coarser lattice hands on to the next."""

    places: tuple[slice, ...]  # where its points lie in the finer one
    table: Array
    skipped: Array | None  # its points that were never evaluated
    wanted: Array | None  # the points of the finer one that need evaluating, if not all do


def on_lattice(
    priors: Sequence[Continuous], f: Integrand, levels: Sequence[int]
) -> tuple[Quadrature, Lattice] | Unconverged | None:
    """Integrate from a spacing of 2^-level on each axis. None if even that lattice is too large."""
    dimensions = len(priors)
    if dimensions == 1:
        levels = [max(levels[0], 1)]
    axes = [Axis(prior, n, 0, 2 * REACH * 2**n) for prior, n in zip(priors, levels)]
    known, estimate = None, None
    steep = set(range(dimensions))  # the axes along which steps have not been ruled out
    # Each pass halves the spacing on some axis, or fills in all that was skipped, so this ends.
    while _affordable(axes):
        points, log_prior = _points(axes)
        table, skipped = _tabulate(f, points, known)
        log_f, watched = table[0] + log_prior, table[1:]
        log_total = peak = log_f.max()
        needed = None
        if peak == -np.inf:
            if log_f.size * 2**dimensions > _MOST_POINTS_IF_IMPOSSIBLE[dimensions]:
                nodes = np.zeros((dimensions, 0)), np.zeros(0)
                nothing = Quadrature(-np.inf, np.zeros(len(watched)), 0.0, *nodes)
                return nothing, Lattice([axis.ticks() for axis in axes], log_f)
            halvings, matters = [1] * dimensions, np.ones(log_f.shape, bool)
        else:
            mass = np.exp(log_f - peak)
            total = mass.sum()
            log_total = peak + math.log(total)
            mass, log_mass = mass / total, log_f - log_total
            means, errors = _means_and_errors(mass, watched)
            halvings = [_halvings(error, f.noise, dimensions) for error in errors]
            matters = mass > CROPPED_MASS
            reaches_skipped = skipped is not None and (_widened(matters) & skipped).any()
            chances = watched[f.first_chance :]
            if skipped is not None:
                chances = np.where(skipped, np.nan, chances)
            ticks = [axis.ticks() for axis in axes]
            grid = Grid(priors, ticks, points, log_prior, log_total, log_mass, mass, chances)
            for axis, gaps in doubtful_gaps(f, grid, steep, converged=not any(halvings)):
                halvings[axis] = max(halvings[axis], 1)
                matters.swapaxes(axis, -1)[..., 1:] |= gaps
                matters.swapaxes(axis, -1)[..., :-1] |= gaps
            if not any(halvings) and not reaches_skipped:
                _require_inside(axes, matters)
                kept = mass > _NEGLIGIBLE_MASS
                found = Quadrature(log_total, means, max(errors), points[:, kept], log_prior[kept])
                return found, Lattice(ticks, log_mass)
            if dimensions > 1 and max(errors) < _ROUGHLY_RIGHT and not reaches_skipped:
                needed = matters | (mass > _SKIPPED_MASS / mass.size)
        spans = tuple(_span(matters, axis) for axis in range(dimensions))
        axes = [axis.refined(span, n) for axis, span, n in zip(axes, spans, halvings)]
        known = _Known(
            tuple(slice(None, None, 2**n) for n in halvings),
            table[:, *spans],
            None if skipped is None else skipped[spans],
            _wanted(needed[spans], halvings) if needed is not None and _large(axes) else None,
        )
        estimate = Unconverged(log_total, sorted(range(dimensions), key=lambda i: axes[i].level))
    return estimate


def _large(axes: list[Axis]) -> bool:
    return math.prod(axis.size for axis in axes) > _FEWEST_TO_SKIP


def _affordable(axes: list[Axis]) -> bool:
    size = math.prod(axis.size for axis in axes)
    return size <= _MOST_POINTS[len(axes)] and all(axis.level <= _FINEST_LEVEL for axis in axes)


def _points(axes: list[Axis]) -> tuple[Array, Array]:
    """The values (parameters, *lattice), and the prior log-weight of each point."""
    nodes = [axis.nodes() for axis in axes]
    points = np.empty((len(axes), *(axis.size for axis in axes)))
    for axis, (values, _) in enumerate(nodes):
        points[axis].swapaxes(axis, -1)[...] = values
    return points, reduce(np.add.outer, [log_weights for _, log_weights in nodes])


def _tabulate(f: Integrand, points: Array, known: _Known | None) -> tuple[Array, Array | None]:
    """The log-likelihood and then the watched probabilities, as (rows, *lattice).

    With it comes a mask of the points that were skipped, if any. They count as impossible.
    """
    shape, flat = points.shape[1:], points.reshape(len(points), -1)
    # Under a third of the points would not repay the sorting.
    if known is None or (known.wanted is None and 3 * known.table[0].size <= flat.shape[1]):
        log_f, watched = f.at(flat)
        return np.concatenate([log_f[None], watched]).reshape(-1, *shape), None
    table = np.zeros((len(known.table), *shape))
    table[0] = -np.inf
    table[:, *known.places] = known.table
    missing = np.ones(shape, bool)
    missing[known.places] = False if known.skipped is None else known.skipped
    places = np.flatnonzero(missing if known.wanted is None else missing & known.wanted)
    if len(places):
        log_f, watched = f.at(flat.take(places, 1))
        for row, values in zip(table.reshape(len(table), -1), (log_f, *watched)):
            row[places] = values
    return table, None if known.wanted is None else missing & ~known.wanted


def _widened(mask: Array) -> Array:
    """These points and their neighbours, the diagonal ones included."""
    for axis in range(mask.ndim):
        narrow, mask = mask.swapaxes(axis, 0), mask.copy()
        mask.swapaxes(axis, 0)[1:] |= narrow[:-1]
        mask.swapaxes(axis, 0)[:-1] |= narrow[1:]
    return mask


def _wanted(needed: Array, halvings: list[int]) -> Array:
    """The points of the finer lattice in any cell that has a needed corner."""
    wanted = _widened(needed)
    for axis, n in enumerate(halvings):
        fine = np.arange((wanted.shape[axis] - 1) * 2**n + 1)
        wanted = wanted.take(fine >> n, axis) & wanted.take(-(-fine >> n), axis)
    return wanted


def _means_and_errors(mass: Array, watched: Array) -> tuple[Array, list[float]]:
    """The posterior means, and for each axis how far its odd and even points disagree on them.

    The masses are summed with alternating signs along each set of axes, and a set is written as
    the bits of its index. Several axes at once show a diagonal ridge that each alone would miss.
    """
    signed = mass[None]
    for axis, size in enumerate(mass.shape):
        signs = (1 - 2 * (np.arange(size) % 2)).reshape(-1, *[1] * (mass.ndim - axis - 1))
        signed = np.concatenate([signed, signed * signs])
    signed = signed.reshape(len(signed), -1)
    totals = signed.sum(1)
    sums = watched.reshape(-1, mass.size) @ signed.T
    means = sums[:, 0]
    gaps_in_means = np.abs(sums - means[:, None] * totals).max(0, initial=0)
    gaps = np.maximum(np.abs(totals), gaps_in_means).tolist()
    errors = [gaps[1 << axis] for axis in range(mass.ndim)]
    for bits in range(1, len(gaps)):
        involved = [axis for axis in range(mass.ndim) if bits >> axis & 1]
        if all(errors[axis] < TOLERANCE for axis in involved):
            for axis in involved:
                errors[axis] = max(errors[axis], gaps[bits])
    return means, errors


def _halvings(error: float, noise: float, dimensions: int) -> int:
    if error < TOLERANCE + noise:
        return 0
    return 2 if error > _FAR_OFF[dimensions] else 1


def _span(matters: Array, axis: int) -> slice:
    """The stretch of an axis that holds all that matters, and one more point at either end."""
    others = tuple(other for other in range(matters.ndim) if other != axis)
    places = np.flatnonzero(matters.any(others))
    return slice(max(int(places[0]) - 1, 0), min(int(places[-1]) + 2, matters.shape[axis]))


def _require_inside(axes: list[Axis], matters: Array) -> None:
    for i, axis in enumerate(axes):
        at_bottom = axis.first == 0 and matters.take(0, i).any()
        at_top = axis.last == 2 * REACH * 2**axis.level and matters.take(-1, i).any()
        if at_bottom or at_top:
            raise off_the_edge()
