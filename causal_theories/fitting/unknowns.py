"""The unbounded scale on which a parameter is normal among people."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..errors import BadInput
from ..numerics import Array
from ..priors import as_prior
from .ranges import Range

WEAK_SD = 2.5
"""Of the prior on a population's mean. Two of them span 99% of a range, or 150-fold each way."""

_FARTHEST = 20.0  # on a log scale: 2e-9 from a bound, at which many models have no meaning


class Unknown(NamedTuple):
    """A parameter of which each person has their own value, from ``low`` to ``high``.

    Its unbounded scale is the log odds of its share of the range. With one finite end it is the log
    of the distance from that, and with none it is the value itself.

    Attributes
    ----------
    centre, doubt
        The mean and the sd of the prior on the population's mean, on the unbounded scale.
    unit
        A large but ordinary difference between two people, on the unbounded scale.
    """

    low: float
    high: float
    centre: float = 0.0
    doubt: float = WEAK_SD
    unit: float = 1.0

    @classmethod
    def of(cls, name: str, span: Range) -> Unknown:
        """From an entry of ``free=``. A prior there is about the typical person."""
        unknown, endless = cls(*span.ends), all(map(math.isinf, span.ends))
        if span.prior is not None:
            values = as_prior(span.prior).at(np.array([-1.0, 0, 1]))
            lower, median, upper = map(unknown.unbounded, values.tolist())
            sd = abs(upper - lower) / 2
            return unknown._replace(centre=median, doubt=sd, unit=sd if endless else 1.0)
        if endless:
            raise BadInput(f"To pool {name!r}, its size must be known. Give it bounds, or a prior.")
        return unknown.about(span.at(0.5))

    def about(self, value: float) -> Unknown:
        """The same, with its prior centred on a value."""
        return self._replace(centre=self.unbounded(value))

    @property
    def link(self) -> str:
        """The name of the unbounded scale."""
        return ("identity", "log", "logit")[math.isfinite(self.low) + math.isfinite(self.high)]

    def unbounded(self, value: float) -> float:
        """A value on the unbounded scale, which rises with it."""
        if self.link == "identity":
            return value
        least = math.exp(-_FARTHEST) * (self.high - self.low if self.link == "logit" else 1)
        above = max(value - self.low, least) if math.isfinite(self.low) else 1
        below = max(self.high - value, least) if math.isfinite(self.high) else 1
        return math.log(above / below)

    def at(self, unbounded: Array) -> Array:
        """The inverse of `unbounded`, for many at once."""
        if self.link == "identity":
            return unbounded
        odds = np.exp(unbounded.clip(-_FARTHEST, _FARTHEST))
        if self.link == "logit":
            return self.low + (self.high - self.low) * odds / (1 + odds)
        return self.low + odds if math.isfinite(self.low) else self.high - 1 / odds
