"""An objective on the unit cube, and local searches of it.

The local methods are SciPy's: trust-region reflective least squares for residuals, L-BFGS-B for one
number, and Nelder-Mead where derivatives fail. With d parameters, a step of the first two costs
d + 1 evaluations. A point has the shape (d,).
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..errors import CausalError, TooLarge
from ..numerics import Array
from .ranges import FreeParameters

Objective = Callable[[dict[str, float]], float | Array]

_SAME_BASIN = 0.015  # a search this near to a known optimum, and no lower, is on its way there
_STEPS_PER_SEARCH = 100  # several times what a smooth objective takes
_DERIVATIVE_STEP = 1e-7  # well above rounding, and well below any curvature
_SIMPLEX_EDGE = 0.1  # long enough to reach past a small step

# Quadrature and rounding move a loss by less than these shares of its size and of its spread, and a
# log-likelihood that moves by no more says nothing about a parameter.
_TIE_BY_SIZE, _TIE_BY_SPREAD, _TIE_AT_ZERO = 1e-7, 1e-8, 1e-20


class Evaluation(NamedTuple):
    """The loss at a point, priors included. It is infinite where the objective has no value."""

    loss: float
    residuals: Array | None


class _Rejoined(Exception):
    """A local search has come to an optimum that an earlier one found."""


class Landscape:
    """An objective that keeps every value that it has computed.

    Attributes
    ----------
    best
        The first point to reach the lowest loss so far.
    spread
        How far a typical loss is above the lowest. `survey` measures it.
    error
        The first error that the objective raised, if any.
    """

    def __init__(self, objective: Objective, free: FreeParameters, smooth: bool) -> None:
        self.objective, self.free, self.smooth = objective, free, smooth
        self.dimensions = len(free.ranges)
        self.seen: dict[tuple[float, ...], Evaluation] = {}
        self.optima: list[tuple[Array, float]] = []
        self.best, self.lowest = np.full(self.dimensions, 0.5), math.inf
        self.spread = 0.0
        self.error: CausalError | None = None

    def evaluate(self, point: Array) -> Evaluation:
        """The loss and the residuals at a point."""
        key = tuple(point.tolist())
        if key not in self.seen:
            self.seen[key] = self._computed(self.free.at(key))
            if self.seen[key].loss < self.lowest:
                self.best, self.lowest = np.array(key), self.seen[key].loss
        return self.seen[key]

    def _computed(self, values: dict[str, float]) -> Evaluation:
        try:
            found = self.objective(values)
        except TooLarge:
            raise
        except CausalError as error:
            self.error = self.error or error
            return Evaluation(math.inf, None)
        residuals = np.asarray(found) if np.ndim(found) else None
        loss = float(found if residuals is None else (residuals**2).sum())
        loss -= self.free.log_prior(values)
        return Evaluation(loss, residuals) if math.isfinite(loss) else Evaluation(math.inf, None)

    def loss(self, point: Array) -> float:
        """The loss at a point."""
        return self.evaluate(point).loss

    def survey(self, points: Array) -> Array:
        """The losses at some points, of shape (points, d), that are spread over the cube."""
        losses = np.array([self.loss(point) for point in points])
        finite = np.sort(losses[np.isfinite(losses)])
        if len(finite):
            self.spread = float(finite[len(finite) // 2] - finite[0])
        return losses

    @property
    def tie(self) -> float:
        """Losses that differ by no more than this are equal."""
        return _TIE_BY_SIZE * abs(self.lowest) + _TIE_BY_SPREAD * self.spread + _TIE_AT_ZERO

    def moved(self, point: Array, axis: int, place: float) -> Array:
        """The point with another place on one axis, kept inside the cube."""
        other = point.copy()
        other[axis] = min(max(place, 0.0), 1.0)
        return other

    def has_plateau(self) -> bool:
        """Whether two points that are far apart have had just the same loss."""
        first_at: dict[float, tuple[float, ...]] = {}
        return any(
            math.dist(first_at.setdefault(found.loss, point), point) > _SAME_BASIN
            for point, found in self.seen.items()
            if math.isfinite(found.loss)
        )

    def descend(self, start: Array, stride: float) -> None:
        """Search downhill, unless that leads to an optimum that is known already.

        The first step is about ``stride`` long.
        """

        def visit(point: Array) -> Evaluation:
            found = self.evaluate(point)
            for optimum, loss in self.optima:
                if found.loss >= loss and np.abs(point - optimum).max() < _SAME_BASIN:
                    raise _Rejoined
            return found

        try:
            end = _local_minimum(visit, start, stride, self.smooth)
        except _Rejoined:
            return
        self.optima.append((end, self.loss(end)))

    def descend_holding(self, start: Array, axis: int, stride: float) -> None:
        """Search downhill with one axis held still."""

        def evaluate(others: Array) -> Evaluation:
            return self.evaluate(np.insert(others, axis, start[axis]))

        _local_minimum(evaluate, np.delete(start, axis), stride, self.smooth)

    def polish(self) -> None:
        """Search from the best point without derivatives, which kinks and steps mislead."""
        _by_simplex(self.loss, self.best, self.smooth)


def _local_minimum(
    evaluate: Callable[[Array], Evaluation], start: Array, stride: float, smooth: bool
) -> Array:
    if math.isinf(evaluate(start).loss):
        return start
    if not smooth:
        return _by_simplex(lambda point: evaluate(point).loss, start, smooth)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="scipy")
        return _by_derivatives(evaluate, start, stride)


def _by_derivatives(evaluate: Callable[[Array], Evaluation], start: Array, stride: float) -> Array:
    from scipy.optimize import Bounds, least_squares, minimize

    # From a start of all ones, both methods take a first step of about 1. So they are given
    # coordinates in which that is the start, and 1 is the stride.
    ones = np.ones(len(start))
    cube = Bounds(1 - start / stride, 1 + (1 - start) / stride)

    def point_at(x: Array) -> Array:
        return (start + (x - 1) * stride).clip(0, 1)

    first = evaluate(start)
    # Where there is no value, a wall of modest height turns a step back. A huge one would end it.
    wall = first.loss + abs(first.loss) + 1
    if first.residuals is None:
        options = {
            "eps": _DERIVATIVE_STEP / stride,
            "ftol": 1e-11,
            "gtol": 1e-6 * stride,
            "maxiter": _STEPS_PER_SEARCH,
        }

        def loss(x: Array) -> float:
            return min(evaluate(point_at(x)).loss, wall)

        return point_at(minimize(loss, ones, method="L-BFGS-B", bounds=cube, options=options).x)

    wall_residuals = np.full(len(first.residuals), math.sqrt(wall))

    def residuals(x: Array) -> Array:
        found = evaluate(point_at(x)).residuals
        return wall_residuals if found is None else found

    options = {"ftol": 1e-8, "xtol": 1e-7, "gtol": 1e-12 * stride, "max_nfev": _STEPS_PER_SEARCH}
    return point_at(least_squares(residuals, ones, bounds=cube, **options).x)


def _by_simplex(loss: Callable[[Array], float], start: Array, smooth: bool) -> Array:
    from scipy.optimize import minimize

    inwards = np.where(start < 0.5, _SIMPLEX_EDGE, -_SIMPLEX_EDGE)
    options = {
        "initial_simplex": np.vstack([start, start + np.diag(inwards)]),
        "xatol": 1e-5 if smooth else 1e-3,  # sampling noise hides anything finer
        "fatol": math.inf,
        "maxiter": _STEPS_PER_SEARCH * len(start),
    }
    cube = [(0, 1)] * len(start)
    with np.errstate(invalid="ignore"):  # two corners with no value differ by NaN
        return minimize(loss, start, method="Nelder-Mead", bounds=cube, options=options).x
