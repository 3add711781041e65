"""Scan the whole range of the parameters, and plan an integral that misses nothing found.

A box that holds a share s of the prior is thin along one axis and then wide along the others, or
it is fairly wide along all. So along each axis a few lines are scanned finely, and more lines
coarsely, with enough of each that some point falls in every such box. Whatever is found is then
crossed along the other axes too, which shows how far it reaches.

For s = 0.001 that takes about 3,000 points with one parameter, 70,000 with two and 400,000 with
three.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..numerics import Array
from ..priors import Continuous
from .integrand import coordinate, values_at
from .scan import COARSEST_CELLS, JUMP_WIDTH, LEAST_JUMP, Lines, ScanFindings, ScanGrid, ScanMarks

NARROWEST = 1e-3
"""The share of the prior that a window, step or peak must hold to be sure of being found."""

_CENTRE = 3  # |t| beyond this holds under NARROWEST on either side, and is only scanned for steps
_PEAK_DENSITY = 0.4  # of the prior, in t
_TIERS = 3  # of lines, each four times coarser than the last
_TYPICAL = 0.3  # the t at which the parameters that need no scan are held
_FIBONACCI = (3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377)
_MOST_CROSSINGS = 256  # lines through what was found, along each axis
_CROSSING_GAP = 1 / 8  # in t; lines that are nearer than this would show much the same
_NUDGE = 0.003  # in t; a jump that stays put when the others move this far is parallel to them
_SHARP = 2.0**-7  # in t; a bend narrower than this is a step to any lattice
_MOST_SEEDS = {2: 64, 3: 8}  # edges along an axis for what moves, by the number of parameters
_TIPS = (
    0.1  # the share of the windows on the lines that are taken to be only the tips of wider ones
)
# Of the grid on which each line is scanned afresh, by the number of scanned axes.
_CELLS_IN_A_WINDOW = {2: 16, 3: 4}
_FEWEST_HALVINGS = {2: 8, 3: 5}


class SurveyPlan(NamedTuple):
    """What an integral needs to know before it starts.

    Attributes
    ----------
    levels
        For each axis, a lattice of spacing 2^-level shows all that was found. None if there are
        steps, on which a lattice's estimate of its error cannot be trusted.
    edges
        For each axis, where panels must meet.
    scanned
        The axes that were scanned. If ``grid`` is given, what was found moves along the last of
        them as the others change, so each line along it is scanned afresh on that grid.
    tolerance
        For those scans.
    """

    levels: list[int] | None
    edges: list[Array]
    scanned: Sequence[int] = ()
    grid: ScanGrid | None = None
    tolerance: float = 0.0

    @staticmethod
    def blank(dimensions: int) -> SurveyPlan:
        """The plan for an integrand that is known to be smooth."""
        return SurveyPlan([0] * dimensions, [np.zeros(0)] * dimensions)


def tolerance_for(trials: float) -> float:
    """A change of the fingerprint that so many trials can hardly tell from none."""
    # In powers of 4, so that a learner who meets trials one by one seldom needs a new survey.
    telling = 0.05 / math.sqrt(max(trials, 1))
    return 1e-3 / 4 ** max(0, math.ceil(math.log(1e-3 / telling, 4)))


def survey(
    priors: Sequence[Continuous],
    read: Callable[[Array], Array],
    axes: Sequence[int],
    tolerance: float,
    narrowest: float = NARROWEST,
) -> SurveyPlan:
    """Scan the fingerprint that ``read`` gives along ``axes``. The other axes are smooth."""
    finest = math.ceil(math.log2(_PEAK_DENSITY / narrowest))
    records = [_AxisRecord(priors, read, axis, axes, tolerance) for axis in axes]
    for record in records:
        for level, count in _tiers(len(axes), finest, narrowest):
            record.scan(_spread(len(priors), record.others, count), level)
    witnesses = [record.witnesses() for record in records]
    for record in records:
        found = [points for other, points in zip(records, witnesses) if other is not record]
        if found:
            record.scan(_apart(np.hstack(found), record.others), finest - 2)
    return _plan(len(priors), records, finest, tolerance)


def either_side(jumps: Array) -> Array:
    """For jumps at these t, the edges of the panels below them and then of those above."""
    return np.concatenate([jumps - JUMP_WIDTH, jumps + JUMP_WIDTH])


def _tiers(dimensions: int, finest: int, narrowest: float) -> list[tuple[int, int]]:
    """For each tier, the level of its grid and the number of its lines."""
    if dimensions == 1:
        return [(finest, 1)]
    tiers = []
    for tier in range(_TIERS):
        level = finest - 2 * tier
        # A tier answers for the boxes whose thinnest side the next tier could step over.
        thickest = narrowest ** (1 / dimensions)
        if tier < _TIERS - 1:
            thickest = min(thickest, _PEAK_DENSITY / 2 ** (level - 2))
        lines = math.ceil(thickest / narrowest)
        if dimensions == 3:
            # A Fibonacci lattice of n points meets every rectangle of area 2 / n.
            lines = min(number for number in _FIBONACCI if number >= 2 * lines)
        tiers.append((level, lines))
    return tiers


def _spread(dimensions: int, axes: Sequence[int], count: int) -> Array:
    """The t of points (dimensions, count) that lie evenly over the prior on up to two axes."""
    from scipy.special import ndtri

    points = np.full((dimensions, count), _TYPICAL)
    strides = [1, _FIBONACCI[_FIBONACCI.index(count) - 1]] if len(axes) == 2 else [1]
    for axis, stride in zip(axes, strides):
        points[axis] = coordinate(ndtri((np.arange(count) * stride % count + 0.5) / count))
    return points


def _apart(points: Array, axes: Sequence[int]) -> Array:
    """A few of these points (dimensions, count), with one from each cluster along ``axes``."""
    for gap in _CROSSING_GAP * 2.0 ** np.arange(6):
        kept = np.unique(np.floor(points[list(axes)] / gap), axis=1, return_index=True)[1]
        if len(kept) <= _MOST_CROSSINGS:
            break
    return points[:, kept]


def _thinned(t: Array, most: int) -> Array:
    """At most so many of these places, with one from each cluster."""
    kept = np.unique(t)
    for gap in 2.0 ** np.arange(-12, 6, 0.5):
        if len(kept) <= most:
            break
        kept = t[np.unique(np.floor(t / gap), return_index=True)[1]]
    return kept


class _AxisRecord:
    """All that was found along one axis. Lines are numbered by the columns of ``anchors``."""

    def __init__(
        self,
        priors: Sequence[Continuous],
        read: Callable[[Array], Array],
        axis: int,
        scanned: Sequence[int],
        tolerance: float,
    ) -> None:
        self.priors, self.read, self.axis, self.tolerance = priors, read, axis, tolerance
        self.others = [other for other in scanned if other != axis]
        self.anchors = np.zeros((len(priors), 0))
        self.found = ScanFindings(*[ScanMarks.joined([])] * 3)

    def _lines(self, anchors: Array) -> Lines:
        values = np.array([values_at(prior, t) for prior, t in zip(self.priors, anchors)])
        return Lines(self.read, self.priors[self.axis], self.axis, values)

    def scan(self, anchors: Array, level: int) -> None:
        """Scan the lines through these t (dimensions, lines), at a spacing of 2^-level."""
        if not anchors.size:
            return
        grid = ScanGrid(-_CENTRE, _CENTRE, 2 * _CENTRE * 2**level)
        found = self._lines(anchors).scan(grid, self.tolerance)
        renumbered = [marks._replace(line=marks.line + self.anchors.shape[1]) for marks in found]
        self.found = ScanFindings(
            *(ScanMarks.joined([*pair]) for pair in zip(self.found, renumbered))
        )
        self.anchors = np.hstack([self.anchors, anchors])

    def witnesses(self) -> Array:
        """The t (dimensions, count) of points inside the windows and peaks that were found."""
        inside = ScanMarks.joined([_windows(self.found.jumps), self.found.surprises])
        points = self.anchors[:, inside.line]
        points[self.axis] = inside.t
        return points

    def level(self) -> int | None:
        """The level of a lattice that shows all that was found, or None if there are steps."""
        jumps, bends, surprises = self.found
        if len(jumps.t) or (bends.size < _SHARP).any():
            return None
        return 1 + round(-math.log2(surprises.size.min(initial=1)))

    def fixed_and_moving(self) -> tuple[ScanMarks, ScanMarks]:
        """The jumps that stay at one t as the other parameters change, and the rest."""
        jumps = self.found.jumps
        if not (self.others and len(jumps.t)):
            return jumps, ScanMarks.joined([])
        fixed = np.zeros(len(jumps.t), bool)
        for direction in (-1, 1):  # one of the two may leave the window
            nudged = self.anchors.copy()
            nudged[self.others] += direction * _NUDGE * np.array([[1], [0.7]])[: len(self.others)]
            sides = self._lines(nudged).at(jumps.line, either_side(jumps.t).reshape(2, -1).T)
            fixed |= np.abs(sides[:, 1] - sides[:, 0]) > LEAST_JUMP / 2
        return jumps.where(fixed), jumps.where(~fixed)


def _windows(jumps: ScanMarks) -> ScanMarks:
    """The middle and the width of each stretch between a jump up and a jump down, or back."""
    line, t, height = jumps.where(np.lexsort([jumps.t, jumps.line]))
    turns = (line[1:] == line[:-1]) & (height[1:] * height[:-1] < 0)
    return ScanMarks(line[1:], (t[1:] + t[:-1]) / 2, np.diff(t)).where(turns)


def _plan(dimensions: int, records: list[_AxisRecord], finest: int, tolerance: float) -> SurveyPlan:
    levels: list[int] | None = [0] * dimensions
    edges = [np.zeros(0)] * dimensions
    moving: dict[int, tuple[float, Array]] = {}  # by axis: the narrowest feature, and all places
    for record in records:
        level = record.level()
        if level is None:
            levels = None
        elif levels is not None:
            levels[record.axis] = level

        fixed, drifting = record.fixed_and_moving()
        bends, windows = record.found.bends, _windows(drifting)
        seeds = np.unique(bends.t)
        if record.others and (len(drifting.t) or len(seeds) > _MOST_SEEDS[dimensions]):
            places = np.concatenate([drifting.t, bends.t])
            widths = [np.quantile(part.size, _TIPS) for part in (windows, bends) if len(part.t)]
            narrowest = float(min(widths, default=np.inf))
            moving[record.axis] = (narrowest, places)
            inside = _thinned(np.concatenate([windows.t, seeds]), _MOST_SEEDS[dimensions])
            seeds = np.array([places.min(), *inside, places.max()])
        edges[record.axis] = np.concatenate([either_side(np.unique(fixed.t)), seeds])

    axes = [record.axis for record in records]
    if not moving:
        return SurveyPlan(levels, edges, axes)
    last = min(moving, key=lambda axis: moving[axis][0])
    # Each line along it gets edges of its own, so it keeps only those of the fixed jumps.
    edges[last] = either_side(np.unique(records[axes.index(last)].fixed_and_moving()[0].t))
    grid = _grid_over(*moving[last], len(axes), finest)
    return SurveyPlan(
        levels, edges, [*(axis for axis in axes if axis != last), last], grid, tolerance
    )


def _grid_over(narrowest: float, places: Array, dimensions: int, finest: int) -> ScanGrid:
    """A grid that resolves a feature which was seen at these t, and may reach as far again."""
    margin = max(float(np.ptp(places)), _CROSSING_GAP)
    limit = _CENTRE + 1
    low = float(np.clip(places.min() - margin, -limit, _CENTRE))
    high = float(np.clip(places.max() + margin, -_CENTRE, limit))
    wanted = (high - low) * _CELLS_IN_A_WINDOW[dimensions] / narrowest / COARSEST_CELLS
    halvings = max(math.ceil(math.log2(max(wanted, 1))), _FEWEST_HALVINGS[dimensions])
    return ScanGrid(low, high, COARSEST_CELLS * 2 ** min(halvings, finest + 1))
