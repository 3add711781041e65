"""Minimise any objective over named parameters that have bounds or priors."""

from __future__ import annotations

import math
import warnings
from bisect import bisect_left
from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..errors import BadInput, CausalError, NotConverged, TooLarge, whole
from ..numerics import Array
from ..priors import Continuous, as_prior, describe, is_prior

Objective = Callable[[dict[str, float]], Any]

_INSIDE = 1e-9  # many models have no meaning exactly at a bound, such as a scale of 0
_AT_BOUND = 1e-4
_SAME_BASIN = 0.03
_STEP = 1e-6
_WORST = 1e12


class Range:
    """One free parameter, mapped onto the unit interval.

    The map is linear, or logarithmic for positive bounds that are 30 or more times apart. An
    infinite end is drawn in, by the prior's spread if there is one.
    """

    def __init__(self, name: str, given: Any) -> None:
        self.prior, self.middle, self.spread = None, 0.0, 1.0
        if is_prior(given) and isinstance(prior := as_prior(given), Continuous):
            self.prior, self.ends = given, (prior.low, prior.high)
            lower, self.middle, upper = prior.at(np.array([-1.0, 0, 1])).tolist()
            edge = next((end for end in self.ends if math.isfinite(end)), None)
            self.spread = upper - lower if edge is None else abs(self.middle - edge)
            return
        pair: Any = given if isinstance(given, tuple | list) else ()
        if not (len(pair) == 2 and all(isinstance(e, Real) for e in pair) and pair[0] < pair[1]):
            raise BadInput(
                f"The free parameter {name!r} is {describe(given)}. Give it bounds (low, high) "
                "with low below high, a continuous scipy.stats distribution, or one number."
            )
        self.ends = (float(pair[0]), float(pair[1]))

    def at(self, u: float) -> float:
        """The value at a place between 0 and 1."""
        (low, high), u = self.ends, min(max(u, _INSIDE), 1 - _INSIDE)
        if math.isfinite(high - low):
            return low * (high / low) ** u if high >= 30 * low > 0 else low + u * (high - low)
        if math.isfinite(low):
            return low + self.spread * u / (1 - u)
        if math.isfinite(high):
            return high - self.spread * (1 - u) / u
        return self.middle + self.spread * math.tan(math.pi * (u - 0.5))

    def place(self, value: float) -> float:
        """The inverse of `at`."""
        steps = 2**40
        return min(bisect_left(range(steps), value, key=lambda i: self.at(i / steps)) / steps, 1)

    def draw(self, rng: np.random.Generator) -> float:
        """A value from the prior, or from between the bounds evenly on the map."""
        if self.prior is not None:
            return float(as_prior(self.prior).at(rng.normal(size=1))[0])
        if math.isinf(self.ends[1] - self.ends[0]):
            raise BadInput(f"Cannot draw from {self.ends}. Give finite bounds, or a prior.")
        return self.at(rng.random())

    def log_prior(self, value: float) -> float:
        """0 for plain bounds."""
        return 0.0 if self.prior is None else float(self.prior.logpdf(value))


class Free:
    """The parameters of a search. Each is given bounds, a prior, or one number that fixes it."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        if not isinstance(given, Mapping):
            raise BadInput(f"free= maps names to bounds, as in {{'rate': (0, 1)}}, not {given!r}.")
        self.names = list(given)
        self.fixed: dict[str, Any] = {n: v for n, v in given.items() if isinstance(v, Real)}
        self.ranges = {n: Range(n, v) for n, v in given.items() if n not in self.fixed}
        self.has_priors = any(each.prior is not None for each in self.ranges.values())

    def at(self, point: Any) -> dict[str, float]:
        """The values at a point of the unit cube."""
        found = {name: each.at(float(u)) for (name, each), u in zip(self.ranges.items(), point)}
        return {name: found[name] if name in found else self.fixed[name] for name in self.names}

    def draw(self, rng: np.random.Generator) -> dict[str, float]:
        """Values at random."""
        return {
            n: self.fixed[n] if n in self.fixed else self.ranges[n].draw(rng) for n in self.names
        }

    @property
    def middle(self) -> dict[str, float]:
        """The values at the centre of the cube."""
        return self.at([0.5] * len(self.ranges))

    def log_prior(self, values: Mapping[str, float]) -> float:
        """The log density of the priors."""
        return sum(each.log_prior(values[name]) for name, each in self.ranges.items())


class Optimum(NamedTuple):
    """The best values found, the objective there without the priors, and which are at a bound."""

    values: dict[str, float]
    loss: float
    at_bound: dict[str, bool]


def minimise(
    objective: Objective,
    free: Mapping[str, Any] | Free,
    *,
    starts: int = 3,
    smooth: bool = True,
    near: Mapping[str, float] | None = None,
) -> Optimum:
    """Find the values that minimise an objective. The same call always gives the same answer.

    The objective is tried on a Halton design, and local searches run from the best points.
    Values where it raises a `CausalError` or is not finite are avoided.

    Parameters
    ----------
    objective
        From a dict of values to a negative log-likelihood, from which the log priors are taken.
        Or to an array of residuals, for least squares without priors.
    free
        For each name: bounds, a scipy.stats distribution, or one number to hold it at.
    starts
        How many local searches to run.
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
    search = _Search(objective, free if isinstance(free, Free) else Free(free))
    size, starts = len(search.free.ranges), whole(starts, "starts")
    if near is None:
        points = _halton(max(4 * size + 3, 3 * starts) if size else 1, size)
    else:
        points = np.array([[each.place(near[name]) for name, each in search.free.ranges.items()]])
    tried = sorted((search.loss(point), i) for i, point in enumerate(points))
    if tried[0][0] >= _WORST:
        raise search.error or NotConverged(
            "The fit's objective is not finite at any starting point. Check the bounds."
        )
    for loss, i in tried[: starts if size else 0]:
        if loss < _WORST:
            with suppress(_Rejoined), warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="scipy")
                search.descend(points[i], smooth, warm=near is not None)
    point = search.settled()
    values = search.free.at(point)
    edges = dict(zip(search.free.ranges, (np.minimum(point, 1 - point) < _AT_BOUND).tolist()))
    loss = search.loss(point) + search.free.log_prior(values)
    return Optimum(values, loss, {name: edges.get(name, False) for name in values})


def _halton(count: int, size: int) -> Array:
    """The centre of the unit cube, and then points that fill it evenly."""
    primes = [p for p in range(2, 4 + size * size) if all(p % d for d in range(2, p))][:size]
    points = np.zeros((count, size))
    for column, base in zip(points.T, primes):
        for digit in range(count.bit_length()):
            column += np.arange(1, count + 1) // base**digit % base / base ** (digit + 1)
    points[0] = 0.5
    return points


class _Rejoined(Exception):
    """A local search has come to an optimum that an earlier one found."""


class _Search:
    """An objective on the unit cube, which keeps every value that it has computed."""

    def __init__(self, objective: Objective, free: Free) -> None:
        self.objective, self.free = objective, free
        self.seen: dict[tuple[float, ...], tuple[float, Any]] = {}
        self.optima: list[tuple[Array, float]] = []
        self.error: CausalError | None = None

    def evaluate(self, point: Array) -> tuple[float, Any]:
        key = tuple(point.tolist())
        if key not in self.seen:
            values = self.free.at(key)
            try:
                found = self.objective(values)
            except TooLarge:
                raise
            except CausalError as error:
                found, self.error = math.inf, self.error or error
            residuals = found if np.ndim(found) else None
            loss = float(found if residuals is None else (residuals**2).sum())
            loss -= self.free.log_prior(values)
            self.seen[key] = (loss, residuals) if -math.inf < loss < _WORST else (_WORST, None)
        return self.seen[key]

    def loss(self, point: Array) -> float:
        return self.evaluate(point)[0]

    def descend(self, start: Array, smooth: bool, warm: bool) -> None:
        from scipy.optimize import least_squares, minimize

        first, residuals = self.evaluate(start)
        cube = [(0, 1)] * len(start)

        def visit(point: Array) -> tuple[float, Any]:
            loss, found = self.evaluate(point)
            if any(
                np.abs(point - at).max() < _SAME_BASIN and loss >= low for at, low in self.optima
            ):
                raise _Rejoined
            # A wall of modest height turns a line search back, where a huge one would end it.
            return (loss, found) if loss < _WORST else (first + abs(first) + 1, None)

        def vector(point: Array) -> Array:
            loss, found = visit(point)
            return np.full(len(residuals), math.sqrt(loss)) if found is None else found

        point, done = start, False
        if smooth and residuals is not None:
            result = least_squares(vector, start, bounds=(0, 1), ftol=1e-9, xtol=1e-7, gtol=1e-12)
            point, done = result.x, result.success
        elif smooth:
            options: dict[str, Any] = {"eps": _STEP / 10, "ftol": 1e-11, "gtol": 1e-6}
            result = minimize(
                lambda x: visit(x)[0], start, method="L-BFGS-B", bounds=cube, options=options
            )
            point, done = result.x, result.success
        # Steps, flat stretches and noise defeat derivatives.
        if not done or (np.abs(point - start).max() < 10 * _STEP and not warm):
            simplex = np.vstack([point, point + np.diag(np.where(point < 0.5, 0.1, -0.1))])
            options = {
                "initial_simplex": simplex,
                "xatol": 1e-5 if smooth else 1e-3,
                "fatol": np.inf,
            }
            point = minimize(
                lambda x: visit(x)[0], point, method="Nelder-Mead", bounds=cube, options=options
            ).x
        self.optima.append((point, self.loss(point)))

    def settled(self) -> Array:
        """The best point, moved onto each nearby bound that is no worse."""
        point = np.array(min(self.seen, key=lambda key: self.seen[key][0]))
        for axis in np.flatnonzero(np.minimum(point, 1 - point) < _SAME_BASIN):
            moved = np.where(np.arange(len(point)) == axis, point.round(), point)
            point = moved if self.loss(moved) <= self.loss(point) else point
        return point
