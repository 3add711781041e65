"""Find where a user's form jumps or bends along lines through the parameters.

A quadrature knows nothing of what lies between its nodes. But the probabilities that a form gives
are cheap beside a sum over structures, so they can be read at many more points. They are folded
into one number for each point, the fingerprint, and that is searched in two ways:

- Jumps. Among eight neighbouring cells, one whose change is an outlier (by the median absolute
  deviation) is cut into eight and searched again. What stays an outlier to the end is a jump.
- Bends. With the jumps taken out, each point is compared with the cubic through its four
  neighbours on the grid of twice the spacing. These differences are the details of the
  Deslauriers-Dubuc interpolating wavelet, and they are large only where the grid is too coarse.

The cost is one evaluation for each point of the grid, and about 80 for each jump.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..numerics import Array
from ..priors import Continuous
from .integrand import REACH, too_rough, values_at

JUMP_WIDTH = 1e-10
"""In t, the width to which a jump is pinned down."""

LEAST_JUMP = 1e-6
"""A change of the fingerprint that is well above rounding, which √(1 − p) magnifies to 1e-8."""

COARSEST_CELLS = 6
"""A `ScanGrid` has this many cells times a power of 2."""

GOLDEN = (math.sqrt(5) - 1) / 2
"""Its multiples, less their whole parts, are as evenly spread as any sequence's."""

_BLOCK = 8  # cells that are compared with each other; up to three of them may hold jumps
_OUTLIER = 5  # median deviations; a cubic's changes stay within 4
_MOST_ZOOMS = 14  # enough to narrow the whole range of t to JUMP_WIDTH
_MOST_SUSPECTS = 2_000_000  # cells at one zoom; only noise has so many
_PANEL_CELLS = 16  # a panel of this many cells has nodes about as dense as the grid before
_GROWTH = 1.5  # the details of a step stay the same from one grid to the next, and others shrink
_MOST_TAIL_CELLS = 64


class ScanGrid(NamedTuple):
    """Equal cells from ``low`` to ``high`` in t, and a few wide ones over each tail."""

    low: float
    high: float
    cells: int

    @property
    def tail_cells(self) -> int:
        """The number of cells on either side."""
        return int(np.clip(self.cells // COARSEST_CELLS, _BLOCK, _MOST_TAIL_CELLS))

    def points(self) -> Array:
        """The ends of all the cells."""
        below = np.linspace(-REACH, self.low, self.tail_cells + 1)[:-1]
        above = np.linspace(self.high, REACH, self.tail_cells + 1)[1:]
        return np.concatenate([below, np.linspace(self.low, self.high, self.cells + 1), above])


class ScanMarks(NamedTuple):
    """Places on lines. Each array has an entry for each place."""

    line: Array
    t: Array
    size: Array

    @staticmethod
    def joined(parts: list[ScanMarks]) -> ScanMarks:
        """All of them in one."""
        nothing = ScanMarks(np.zeros(0, int), np.zeros(0), np.zeros(0))
        return ScanMarks(*(np.concatenate(column) for column in zip(nothing, *parts)))

    def where(self, chosen: Array) -> ScanMarks:
        """Those that a mask or a list of indices chooses."""
        return ScanMarks(*(column[chosen] for column in self))


class ScanFindings(NamedTuple):
    """What a scan found.

    Attributes
    ----------
    jumps
        Each lies within `JUMP_WIDTH` of its place. The size is its signed height.
    bends
        Edges for panels that resolve the rest. The size is the width of the panel.
    surprises
        Points that showed something of which coarser grids gave no sign. The size is the spacing
        of the first grid to show it.
    """

    jumps: ScanMarks
    bends: ScanMarks
    surprises: ScanMarks


def fingerprint(chances: Array) -> Array:
    """Fold probabilities (rows, points) into one number for each point.

    The square roots keep changes near 0 and 1 in view, as the trials would. The rows have unrelated
    weights, so that a rise in one does not cancel a fall in another.
    """
    weights = 0.5 + np.arange(len(chances)) * GOLDEN % 1
    chances = chances.clip(0, 1)
    return weights @ (np.sqrt(chances) - np.sqrt(1 - chances))


@dataclass
class Lines:
    """Parallel lines along one parameter, through the values ``anchors`` (parameters, lines)."""

    read: Callable[[Array], Array]
    prior: Continuous
    axis: int
    anchors: Array

    def at(self, line: Array, t: Array) -> Array:
        """The fingerprint as (len(line), points). ``t`` has one row for each line, or for all."""
        values = self.anchors[:, line, None].repeat(t.shape[1], 2)
        values[self.axis] = values_at(self.prior, t)
        return self.read(values.reshape(len(values), -1)).reshape(len(line), t.shape[1])

    def scan(self, grid: ScanGrid, tolerance: float) -> ScanFindings:
        """Search every line. A bend that changes the fingerprint by under ``tolerance`` is left."""
        t = grid.points()
        signal = self.at(np.arange(self.anchors.shape[1]), t[None])
        jumps, steep = self._zoom(signal, t, tolerance)

        steps = np.zeros_like(signal)
        np.add.at(steps, (jumps.line, np.searchsorted(t, jumps.t)), jumps.size)
        continuous = signal - steps.cumsum(1)
        middle = slice(grid.tail_cells, -grid.tail_cells)
        bends, surprises = _bends(continuous[:, middle], t[middle], tolerance)

        steep_ends = [steep._replace(t=steep.t + side * steep.size / 2) for side in (-1, 1)]
        return ScanFindings(jumps, ScanMarks.joined([bends, *steep_ends]), surprises)

    def _zoom(self, signal: Array, t: Array, tolerance: float) -> tuple[ScanMarks, ScanMarks]:
        """The jumps, and the cells that looked like jumps until they were cut finer."""
        starts = t[:-1:_BLOCK]
        line = np.arange(len(signal)).repeat(len(starts))
        width = np.tile(np.diff(t[::_BLOCK]) / _BLOCK, len(signal))
        starts = np.tile(starts, len(signal))
        block, cell, excess = _outliers(np.diff(signal).reshape(-1, _BLOCK))
        jumps, steep = [], []
        for _ in range(_MOST_ZOOMS):
            line, width = line[block], width[block]
            starts = starts[block] + cell * width
            pinned = width < JUMP_WIDTH
            jumps.append(ScanMarks(line, starts + width / 2, excess).where(pinned))
            line, starts, width, excess = (x[~pinned] for x in (line, starts, width, excess))
            if not len(line):
                break
            if len(line) > _MOST_SUSPECTS:
                raise too_rough("meets a form that jumps almost everywhere")
            suspects, resolved = (
                ScanMarks(line, starts + width / 2, width),
                np.abs(excess) > tolerance,
            )
            width = width / _BLOCK
            finer = self.at(line, starts[:, None] + width[:, None] * np.arange(_BLOCK + 1))
            block, cell, excess = _outliers(np.diff(finer))
            resolved[block] = False
            steep.append(suspects.where(resolved))
        return ScanMarks.joined(jumps), ScanMarks.joined(steep)


def _outliers(changes: Array) -> tuple[Array, Array, Array]:
    """In changes (blocks, cells), each outlier's block, its cell, and its excess over the rest."""
    varying = np.flatnonzero(np.abs(changes) @ np.ones(_BLOCK) > LEAST_JUMP)
    changes = changes[varying]
    ordered = np.sort(changes)
    median = (ordered[:, _BLOCK // 2 - 1] + ordered[:, _BLOCK // 2]) / 2
    excess = changes - median[:, None]
    deviation = np.sort(np.abs(excess))[:, _BLOCK // 2 - 1, None]
    block, cell = np.nonzero(np.abs(excess) > _OUTLIER * deviation + LEAST_JUMP)
    return varying[block], cell, excess[block, cell]


def _bends(signal: Array, t: Array, tolerance: float) -> tuple[ScanMarks, ScanMarks]:
    """The bends and the surprises of a signal (lines, points) on the even grid ``t``."""
    cells, cell_width = len(t) - 1, t[1] - t[0]
    bends, surprises = [], []
    foreseen: Array | float = np.inf
    for halving in range(1, (cells // COARSEST_CELLS).bit_length()):
        stride = cells // COARSEST_CELLS >> halving
        details = np.abs(signal[:, stride :: 2 * stride] - _midpoints(signal[:, :: 2 * stride]))

        line, place = np.nonzero(details > _GROWTH * foreseen + tolerance)
        spacing = np.full(len(line), stride * cell_width)
        surprises.append(ScanMarks(line, t[(2 * place + 1) * stride], spacing))
        padded = np.pad(details, [(0, 0), (1, 1)])
        foreseen = np.maximum(details, np.maximum(padded[:, 2:], padded[:, :-2])).repeat(2, 1)

        panel = _PANEL_CELLS * stride
        if 2 * panel <= cells:
            unresolved = details.reshape(len(signal), cells // panel, -1).max(2) > tolerance
            line, place = np.nonzero(unresolved)
            width = np.full(len(line), panel * cell_width)
            bends += [ScanMarks(line, t[(place + end) * panel], width) for end in (0, 1)]
    return ScanMarks.joined(bends), ScanMarks.joined(surprises)


def _midpoints(signal: Array) -> Array:
    """Halfway between neighbours, the cubic through the four nearest points."""
    extrapolate = np.array([4, -6, 4, -1])
    before, after = signal[:, :4] @ extrapolate, signal[:, :-5:-1] @ extrapolate
    wide = np.column_stack([before, signal, after])
    return (9 * (wide[:, 1:-2] + wide[:, 2:-1]) - wide[:, :-3] - wide[:, 3:]) / 16
