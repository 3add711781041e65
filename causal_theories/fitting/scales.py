"""The scale of a study's responses, and where a model's number falls on it.

A model's *number* runs from 0 to 1. On a bipolar scale it runs from −1 to 1, and 0 is "no
effect". A *share* is a place on the scale, from 0 at its low end to 1 at its high end.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from ..errors import BadInput, truth
from ..numerics import Array


class Scale(tuple[float, float]):
    """The lowest and the highest response.

    Attributes
    ----------
    bipolar
        Whether the low end means "prevents", the high end "causes", and `neutral` neither.
    """

    bipolar = False

    @classmethod
    def of(cls, ends: Any, bipolar: bool | None = None) -> Scale:
        """Check a user's pair. By default a scale is bipolar if it runs from below 0 to above."""
        pair: Any = tuple(ends) if isinstance(ends, Iterable) else ()
        numeric = len(pair) == 2 and all(isinstance(end, Real) for end in pair)
        if not (numeric and -math.inf < pair[0] < pair[1] < math.inf):
            raise BadInput(f"scale is {ends!r}, but it must be (lowest, highest), as (0, 10).")
        scale = cls(pair)
        if bipolar is not None:
            scale.bipolar = truth(bipolar, "bipolar")
        elif isinstance(ends, Scale):
            scale.bipolar = ends.bipolar
        else:
            scale.bipolar = bool(scale.low < 0 < scale.high)
        return scale

    @property
    def low(self) -> float:
        return self[0]

    @property
    def high(self) -> float:
        return self[1]

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def neutral(self) -> float:
        """The response that means "no effect": on a bipolar scale 0, or else its middle."""
        if not self.bipolar:
            return self.low
        if self.low < 0 < self.high:
            return 0.0
        return (self.low + self.high) / 2

    @property
    def least_number(self) -> float:
        """The model's number at the low end."""
        return -1.0 if self.bipolar else 0.0

    def probabilities(self, numbers: Array, unbounded: bool) -> Array:
        """Numbers as the probability of the high end against the low. Scores are log odds."""
        if unbounded:
            return (1 + np.tanh(numbers / 2)) / 2  # the logistic function, which cannot overflow
        if self.bipolar:
            numbers = (1 + numbers) / 2
        return numbers.clip(0, 1)

    def responses(self, probabilities: Array) -> Array:
        """Where `probabilities` fall on the scale. On a bipolar one, a half falls on `neutral`."""
        if self.bipolar:
            return np.interp(probabilities, [0, 0.5, 1], [self.low, self.neutral, self.high])
        return self.from_shares(probabilities)

    def numbers(self, responses: Array) -> Array:
        """The model's numbers that would predict these responses."""
        if self.bipolar:
            return np.interp(responses, [self.low, self.neutral, self.high], [-1, 0, 1])
        return self.shares(responses)

    def shares(self, responses: Array) -> Array:
        """From the scale onto 0 to 1."""
        return (responses - self.low) / self.width

    def from_shares(self, shares: Array) -> Array:
        """From 0 to 1 onto the scale."""
        return self.low + shares * self.width
