"""The scientist's unknowns: each free parameter's range, mapped onto the unit interval."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from ..errors import BadInput
from ..priors import Continuous, as_prior, describe, is_prior

_INSIDE = 1e-9  # many models have no meaning exactly at a bound, such as a scale of 0
_LOG_RATIO = 30  # positive bounds this many times apart are about orders of magnitude


class Range:
    """One free parameter, given as bounds or as a prior.

    Its *place* runs from 0 to 1. The map from places to values is linear, or logarithmic for
    positive bounds that are far apart. An infinite end is drawn in, by the prior's spread if there
    is one.

    Attributes
    ----------
    ends
        The least and the greatest value.
    prior
        The distribution that was given, or None for bounds.
    """

    def __init__(self, name: str, given: Any) -> None:
        self.prior = None
        self._median, self._spread = 0.0, 1.0
        if is_prior(given) and isinstance(prior := as_prior(given), Continuous):
            self.prior, self.ends = given, (prior.low, prior.high)
            lower, self._median, upper = prior.at(np.array([-1.0, 0, 1])).tolist()
            finite = [end for end in self.ends if math.isfinite(end)]
            self._spread = abs(self._median - finite[0]) if finite else upper - lower
        elif _are_bounds(given):
            self.ends = (float(given[0]), float(given[1]))
        else:
            raise BadInput(
                f"The free parameter {name!r} is {describe(given)}. Give it bounds (low, high) "
                "with low below high, a continuous scipy.stats distribution, or one number."
            )

    def at(self, place: float) -> float:
        """The value at a place between 0 and 1."""
        low, high = self.ends
        place = min(max(place, _INSIDE), 1 - _INSIDE)
        if math.isfinite(low) and math.isfinite(high):
            if low > 0 and high >= _LOG_RATIO * low:
                return low * (high / low) ** place
            return low + place * (high - low)
        if math.isfinite(low):
            return low + self._spread * place / (1 - place)
        if math.isfinite(high):
            return high - self._spread * (1 - place) / place
        return self._median + self._spread * math.tan(math.pi * (place - 0.5))

    def place(self, value: float) -> float:
        """The inverse of `at`. A value outside the range gets the nearer end."""
        from scipy.optimize import brentq

        value = min(max(value, self.at(0)), self.at(1))
        return brentq(lambda place: self.at(place) - value, 0, 1)

    def draw(self, rng: np.random.Generator) -> float:
        """A value from the prior, or from a place chosen at random."""
        if self.prior is not None:
            return float(as_prior(self.prior).at(rng.normal(size=1))[0])
        if math.isinf(self.ends[1] - self.ends[0]):
            raise BadInput(f"Cannot draw from {self.ends}. Give finite bounds, or a prior.")
        return self.at(rng.random())

    def log_prior(self, value: float) -> float:
        """The prior's log density, or 0 for bounds."""
        return 0.0 if self.prior is None else float(self.prior.logpdf(value))


class StretchedRange(Range):
    """Finite bounds from 0, with log(1 + value) spread evenly over the places.

    A count or an exponent is often given generous bounds such as (0, 100), and then nearly all
    that changes does so in the first few units.
    """

    def at(self, place: float) -> float:
        low, high = self.ends
        if low != 0 or math.isinf(high):
            return super().at(place)
        return math.expm1(min(max(place, _INSIDE), 1 - _INSIDE) * math.log1p(high))


def _are_bounds(given: Any) -> bool:
    if not (isinstance(given, tuple | list) and len(given) == 2):
        return False
    return all(isinstance(end, Real) for end in given) and given[0] < given[1]


class FreeParameters:
    """The parameters of a search. Each is given bounds, a prior, or one number that fixes it.

    A *point* is in the unit cube, and has a place for each of ``ranges``.
    """

    def __init__(self, given: Mapping[str, Any], kind: type[Range] = Range) -> None:
        if not isinstance(given, Mapping):
            raise BadInput(f"free= maps names to bounds, as in {{'rate': (0, 1)}}, not {given!r}.")
        self.names = list(given)
        self.fixed: dict[str, Any] = {}
        self.ranges: dict[str, Range] = {}
        for name, entry in given.items():
            if isinstance(entry, Real):
                self.fixed[name] = entry
            else:
                self.ranges[name] = kind(name, entry)
        self.has_priors = any(span.prior is not None for span in self.ranges.values())

    def at(self, point: Iterable[float]) -> dict[str, float]:
        """Every parameter's value at a point."""
        spans = zip(self.ranges.items(), point)
        return self._with_fixed({name: span.at(float(place)) for (name, span), place in spans})

    def draw(self, rng: np.random.Generator) -> dict[str, float]:
        """Every parameter's value, at random."""
        return self._with_fixed({name: span.draw(rng) for name, span in self.ranges.items()})

    @property
    def middle(self) -> dict[str, float]:
        """Every parameter's value at the centre of the cube."""
        return self.at([0.5] * len(self.ranges))

    def log_prior(self, values: Mapping[str, float]) -> float:
        """The log density of the priors."""
        return sum(span.log_prior(values[name]) for name, span in self.ranges.items())

    def _with_fixed(self, values: dict[str, float]) -> dict[str, float]:
        everything = self.fixed | values
        return {name: everything[name] for name in self.names}
