"""Minimise any objective over named parameters that have bounds or priors.

The search has up to three stages, and draws no random numbers.

1. Try a small Halton design and descend from its best point. Then look for signs that the objective
   is more than one smooth bowl, chiefly by the hill-valley test (Ursem 1999). With d parameters
   this costs about 20d evaluations.
2. In doubt, run a topographical multistart (Törn & Viitanen 1992): try a larger design, and descend
   from the points that are lower than their neighbours. This costs about 50d evaluations more.
3. Where there are steps or several optima, do the same with a large design. Then scan each axis
   through the best point, bisecting where the loss jumps, until that finds nothing lower. With
   three or more parameters a design is sparse, so also descend from its low points that are far
   from every optimum, and from points beside the best. This costs from a few hundred evaluations
   for one parameter to about 3,000 for three.

Points are in the unit cube. One has the shape (d,), and a design the shape (points, d).
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..errors import NotConverged, whole
from ..numerics import Array
from .identification import PROBE, differing_axes, equally_good, probes
from .landscape import Landscape, Objective
from .ranges import FreeParameters

USUAL_STARTS = 3

# As shares of a parameter's range:
_AT_BOUND = 1e-4
_NEAR_BOUND = 0.03  # local searches slow down as they near a bound, so it is tried from here

# The effort of each stage, which benchmarks/optima.py checks:
_MIDDLE_DESIGN, _LARGE_DESIGN = 24, 160  # points, which double with each further parameter
_MOST_DESIGN = 2048
_GRID_TICKS = {1: 11, 2: 7, 3: 6}  # on each axis, by the number of parameters
_GRID_MARGIN = 2.0  # of log-likelihood: a hollow further above the best so far seldom overtakes it
_GRID_STRIDE = 0.05  # well within a cell
_DESCENTS_PER_START = 6
_LONG_STRIDE, _SHORT_STRIDE = 0.5, 0.02  # a short first step keeps a descent in its own basin
_SCAN_INTERVALS, _SCAN_BISECTIONS = 32, 24
_MOST_SCANS = 5
_SPARSE_FROM = 3  # parameters, with which a basin can hold no hollow of the large design
_UNVISITED, _BESIDE = 0.2, 0.05  # how far a start is from every optimum, or from the best
_FAR_OUT = 0.02  # the last part of a range with no end
_OVERHANG = 1.06  # pushes the outermost points onto the bounds, where optima often are
_MOST_BEND = 0.35  # of the residuals, as `_falls_gently` measures it. A step has 0.5.

_NOISE = 0.01  # as a share of the spread: a rise this small may be sampling noise
_SAMPLED_SAVING = 4  # a sampled objective is slow, so its large design is this many times smaller


class Optimum(NamedTuple):
    """The best values found, the objective there without the priors, and which are at a bound."""

    values: dict[str, float]
    loss: float
    at_bound: dict[str, bool]


class Findings(NamedTuple):
    """An optimum, and how well the objective determines it.

    Attributes
    ----------
    rivals
        Other values that are just as good.
    runaway
        The parameters that went to an infinite end of their range.
    unidentified
        Those, and the parameters in which some rival differs.
    """

    optimum: Optimum
    rivals: list[dict[str, float]]
    runaway: set[str]
    unidentified: set[str]


def minimise(
    objective: Objective,
    free: Mapping[str, Any],
    *,
    starts: int = USUAL_STARTS,
    smooth: bool = True,
    near: Mapping[str, float] | None = None,
) -> Optimum:
    """Find the values that minimise an objective. The same call always gives the same answer.

    The objective may have steps, plateaus and several minima. Values where it raises a
    `CausalError` or is not finite are avoided.

    Parameters
    ----------
    objective
        From a dict of values to a negative log-likelihood, from which the log priors are taken.
        Or to an array of residuals, for least squares without priors.
    free
        For each name: bounds, a scipy.stats distribution, or one number to hold it at.
    starts
        The effort. By default the whole range is searched closely if the objective shows any sign
        of needing it. Above 3 that is always done, and with 1 there is just one local search.
    smooth
        False for an objective with sampling noise, which is searched without derivatives.
    near
        Values that are close to the optimum already. They are then the only start.

    Examples
    --------
    >>> best = minimise(lambda v: (v["x"] - 1) ** 2 + v["y"], {"x": (-5, 5), "y": (0, 1)})
    >>> round(best.values["x"], 3), best.at_bound
    (1.0, {'x': False, 'y': True})
    """
    return search(objective, FreeParameters(free), starts, smooth, near).optimum


def search(
    objective: Objective,
    free: FreeParameters,
    starts: int = USUAL_STARTS,
    smooth: bool = True,
    near: Mapping[str, float] | None = None,
) -> Findings:
    """`minimise`, with what it learns about other values that are as good."""
    landscape, starts = Landscape(objective, free, smooth), whole(starts, "starts")
    rough = False
    if not free.ranges:
        landscape.evaluate(landscape.best)
    elif near is not None:
        landscape.descend(
            np.array([span.place(near[name]) for name, span in free.ranges.items()]), _SHORT_STRIDE
        )
    else:
        rough = _explore(landscape, starts)
    return _findings(landscape, rough)


def search_gentle(objective: Objective, free: FreeParameters, convex: bool) -> Findings:
    """`search`, for an objective that is known to have no steps and no narrow optima.

    One descent finds the minimum of a ``convex`` one, and the second stage that of any other.
    """
    landscape = Landscape(objective, free, smooth=True)
    if not free.ranges:
        landscape.evaluate(landscape.best)
    elif convex:
        landscape.descend(landscape.best, _LONG_STRIDE)
    else:
        design = _design(landscape, _MIDDLE_DESIGN // 2)
        _multistart(landscape, design, USUAL_STARTS, _LONG_STRIDE)
        # Towards infinity only the parameters' ratios matter, so that corner has its own design.
        endless = [math.isinf(span.ends[1]) for span in free.ranges.values()]
        far_out = np.where(endless, 1 - _FAR_OUT * (1 - design), design)
        _multistart(landscape, far_out, 1, _SHORT_STRIDE * _FAR_OUT)
    return _findings(landscape, rough=False)


def search_grid(objective: Objective, free: FreeParameters) -> Findings:
    """`search`, for a log-likelihood with no steps and few optima, from a grid's hollows.

    A model may keep its work for each value of one parameter, and a grid repeats those values.
    """
    landscape = Landscape(objective, free, smooth=True)
    if landscape.dimensions not in _GRID_TICKS:
        return search(objective, free)
    ticks = np.linspace(0, 1, _GRID_TICKS[landscape.dimensions])
    grid = np.array(list(product(ticks, repeat=landscape.dimensions)))
    for start in _hollows(grid, landscape.survey(grid))[:USUAL_STARTS]:
        if landscape.loss(start) < landscape.lowest + _GRID_MARGIN:
            landscape.descend(start, _GRID_STRIDE)
    return _findings(landscape, rough=False)


def _explore(landscape: Landscape, starts: int) -> bool:
    """Run the stages that the objective needs, and say whether it is more than one smooth bowl."""
    per_axis = 2 if starts == 1 else 4
    design = _halton(per_axis * landscape.dimensions + 3, landscape.dimensions)
    landscape.survey(design)
    landscape.descend(landscape.best, _LONG_STRIDE)
    if starts == 1 and math.isfinite(landscape.lowest):
        if not _is_strict_minimum(landscape):
            landscape.polish()
        return False

    if starts <= USUAL_STARTS and _is_strict_minimum(landscape):
        centre = landscape.best
        doubtful = [point for point in design if not _falls_gently(landscape, point, centre)]
        if not doubtful:
            return False
        for point in doubtful[: landscape.dimensions]:
            landscape.descend(point, _LONG_STRIDE)
        _multistart(landscape, _design(landscape, _MIDDLE_DESIGN), starts, _SHORT_STRIDE)
        ends = [landscape.best, *(end for end, _ in landscape.optima)]
        if np.abs(ends - centre).max() < PROBE and not landscape.has_plateau():
            return False

    design = _design(landscape, _LARGE_DESIGN)
    _multistart(landscape, design, _DESCENTS_PER_START * starts, _SHORT_STRIDE)
    if math.isfinite(landscape.lowest):
        _scan_axes(landscape, starts)
        if landscape.smooth and landscape.dimensions >= _SPARSE_FROM:
            _seek_narrow_basins(landscape, design, starts)
    return True


def _seek_narrow_basins(landscape: Landscape, design: Array, starts: int) -> None:
    """Descend from low ground where no search has ended, and then from beside the best point."""
    before, losses = landscape.lowest, landscape.survey(design)
    untried = design[np.argsort(losses, kind="stable")][: np.isfinite(losses).sum()]
    visited = [landscape.best, *(end for end, _ in landscape.optima)]
    for _ in range(2 * starts):
        untried = untried[np.abs(untried[:, None] - visited).max(axis=2).min(axis=1) > _UNVISITED]
        if not len(untried):
            break
        landscape.descend(untried[0], _SHORT_STRIDE)
        visited = [untried[0]]
    for _, start in probes(landscape, landscape.best, _BESIDE):
        landscape.descend(start, _SHORT_STRIDE)
    if landscape.lowest < before - landscape.tie:
        _scan_axes(landscape, starts)


@cache  # SciPy takes longer to set up a design than a small fit takes to try it
def _halton(count: int, dimensions: int) -> Array:
    """The centre of the unit cube, and then points that fill it evenly."""
    from scipy.stats import qmc

    points = qmc.Halton(dimensions, scramble=False).random(count + 1)[1:]
    points[0] = 0.5
    return points


def _is_strict_minimum(landscape: Landscape) -> bool:
    """Whether the loss rises from the best point, both ways along every axis."""
    floor = landscape.lowest + landscape.tie
    around = probes(landscape, landscape.best, PROBE)
    return all(floor < landscape.loss(point) < math.inf for _, point in around)


def _falls_gently(landscape: Landscape, start: Array, end: Array) -> bool:
    """Whether the way down from one point to another has no hill, step or sharp bend.

    A convex loss has one minimum, and so does least squares where the residuals are linear.
    """
    if np.abs(start - end).max() < 2 * PROBE:
        return True
    first, halfway, last = map(landscape.evaluate, (start, (start + end) / 2, end))
    noise = 0 if landscape.smooth else _NOISE * landscape.spread
    if not last.loss - noise < halfway.loss < first.loss + noise < math.inf:
        return False
    if first.residuals is None or halfway.residuals is None or last.residuals is None:
        return halfway.loss <= (first.loss + last.loss) / 2 + noise
    bend = np.linalg.norm(halfway.residuals - (first.residuals + last.residuals) / 2)
    return bool(bend <= _MOST_BEND * np.linalg.norm(last.residuals - first.residuals))


def _design(landscape: Landscape, size: int) -> Array:
    """Points that cover the cube and its faces: ``size`` of them for one parameter."""
    count = min(size * 2 ** (landscape.dimensions - 1), _MOST_DESIGN)
    if not landscape.smooth:
        count //= _SAMPLED_SAVING
    return (0.5 + _OVERHANG * (_halton(count, landscape.dimensions) - 0.5)).clip(0, 1)


def _multistart(landscape: Landscape, design: Array, descents: int, stride: float) -> None:
    """Descend from the lowest hollows of a design."""
    if not landscape.smooth:
        descents = math.ceil(descents / _SAMPLED_SAVING)
    for start in _hollows(design, landscape.survey(design))[:descents]:
        landscape.descend(start, stride)


def _scan_axes(landscape: Landscape, starts: int) -> None:
    """Look along each axis through the best point, until that finds nothing lower."""
    for _ in range(_MOST_SCANS):
        before = landscape.lowest
        for axis in range(landscape.dimensions):
            for start in _scan(landscape, axis)[: 2 * starts]:
                if landscape.smooth:
                    landscape.descend(start, _SHORT_STRIDE)
        landscape.polish()
        if not landscape.smooth or landscape.lowest >= before - landscape.tie:
            return


def _hollows(design: Array, losses: Array) -> Array:
    """The points that are lower than their nearest neighbours, from the lowest."""
    from scipy.spatial import KDTree

    order = np.argsort(losses, kind="stable")
    design, losses = design[order], losses[order]
    # Each point is its own nearest. Among equal losses, the earlier point counts as lower.
    _, neighbours = KDTree(design).query(design, design.shape[1] + 2)
    is_lowest = neighbours.min(axis=1) == np.arange(len(design))
    return design[is_lowest & np.isfinite(losses)]


def _scan(landscape: Landscape, axis: int) -> list[Array]:
    """The minima and the plateaus along one axis through the best point, from the lowest."""
    centre = landscape.best
    ceiling = landscape.lowest + 2 * landscape.spread  # so that a wall does not draw every look

    def loss_at(place: float) -> float:
        return min(landscape.loss(landscape.moved(centre, axis, place)), ceiling)

    places = sorted({*np.linspace(0, 1, _SCAN_INTERVALS + 1).tolist(), float(centre[axis])})
    losses = [loss_at(place) for place in places]
    for _ in range(_SCAN_BISECTIONS):
        gap = int(np.argmax(np.abs(np.diff(losses)) * np.diff(places)))
        places.insert(gap + 1, (places[gap] + places[gap + 1]) / 2)
        losses.insert(gap + 1, loss_at(places[gap + 1]))
    # A plateau that is higher here may be lower once the other parameters have moved.
    padded = [math.inf, *losses, math.inf]
    stops = []
    for place, before, loss, after in zip(places, padded, losses, padded[2:]):
        if loss < ceiling and (before > loss < after or before != loss == after):
            stops.append((loss, place))
    return [landscape.moved(centre, axis, place) for _, place in sorted(stops)]


def _findings(landscape: Landscape, rough: bool) -> Findings:
    if math.isinf(landscape.lowest):
        raise landscape.error or NotConverged(
            "The fit's objective is not finite at any starting point. Check the bounds."
        )
    free, point = landscape.free, _settled(landscape)
    rivals = equally_good(landscape, point, rough) if free.ranges else []
    at_bound, runaway = dict.fromkeys(free.names, False), set()
    for (name, span), place in zip(free.ranges.items(), point.tolist()):
        at_bound[name] = min(place, 1 - place) < _AT_BOUND
        if at_bound[name] and math.isinf(span.ends[round(place)]):
            runaway.add(name)
    loose = {name for name, differs in zip(free.ranges, differing_axes(point, rivals)) if differs}
    values = free.at(point)
    optimum = Optimum(values, landscape.loss(point) + free.log_prior(values), at_bound)
    return Findings(optimum, [free.at(rival) for rival in rivals], runaway, loose | runaway)


def _settled(landscape: Landscape) -> Array:
    """The best point, moved onto each nearby bound that is no worse."""
    point = landscape.best
    for axis in np.flatnonzero(np.minimum(point, 1 - point) < _NEAR_BOUND).tolist():
        on_bound = landscape.moved(point, axis, round(point[axis]))
        if landscape.loss(on_bound) <= landscape.loss(point):
            point = on_bound
    return point
