"""A mechanism's noise: what a counterfactual keeps from the actual world.

A table of probabilities does not fix a counterfactual. A mechanism does, as a function of its
causes and of some independent noise *terms* (Pearl 2009, chapter 7). A `Noise` gives that function
and its terms, from which `twin_network` builds a pgmpy network. It also gives the distribution of
the variable in two worlds with the terms summed out, which is all that `twins` needs.

Values are *codes*: places among a variable's states. A code is a number, or an array whose last
axis is left for the batch. Every result broadcasts to the codes' shape, with the batch last.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..errors import BadInput, Undefined
from ..numerics import Array, Numbers
from .couplings import SAME_CHANCE, Chances, Pair, by_one_number

Code = int | Array
Codes = Mapping[str, Code]


class Noise(ABC):
    """By default, one uniform number picks the state. ``name`` is the variable's.

    That fixes how two states relate, but not how more do. So more are refused wherever it matters.
    ``unlinked`` are the causes that change which terms act, but never the variable's probabilities.
    """

    name: str
    unlinked: tuple[str, ...] = ()

    @abstractmethod
    def chances(self, causes: Codes) -> Chances:
        """The probability of each state, in one world."""

    def pair(self, causes: Codes, other_causes: Codes, stability: float) -> Pair:
        """The probability of each state in the actual world, with each in the other."""
        actual, other = self.chances(causes), self.chances(other_causes)
        if len(actual) == 2:
            return by_one_number(actual, other, stability)
        # Equal chances give the same state. Where either world is certain, the two are independent.
        kept = stability * self.require_settled(actual, other)
        return [
            [p * (kept * (a == b) + (1 - kept) * other_p) for b, other_p in enumerate(other)]
            for a, p in enumerate(actual)
        ]

    def require_settled(self, actual: Chances, other: Chances) -> Array:
        """Where two worlds have equal chances. Refuses any case in which the noise would matter."""
        first, second = np.split(np.array(np.broadcast_arrays(*actual, *other)), 2)
        equal = np.abs(first - second).max(0) < SAME_CHANCE
        certain = np.maximum(first.max(0), second.max(0)) > 1 - SAME_CHANCE
        if not (equal | certain).all():
            raise BadInput(
                f"{self.name!r} has {len(first)} states, and its probabilities do not say which it "
                "would have had with other causes. State its noise as a variable with no causes, "
                f"and make {self.name!r} a function of that, or use stability=0."
            )
        return np.asarray(equal)

    def produced(self, causes: Codes, traced: Codes) -> Numbers:
        """The chance that one of the ``traced`` causes makes the variable occur."""
        raise Undefined(f"the mechanism of {self.name!r} has no switch by which one cause acts")

    def in_steps(self, causes: Sequence[str]) -> dict[str, MechanismStep]:
        """The same mechanism as yes-or-no variables with few causes each, and this one last.

        It is empty if the mechanism does not come apart.
        """
        return {}


class MechanismStep(NamedTuple):
    """A part of a mechanism. Its causes are some of the mechanism's, and earlier parts."""

    causes: Sequence[str]
    noise: Noise


class WrittenNoise(Noise):
    """Noise whose terms can be written out as nodes of a network."""

    @abstractmethod
    def terms(self) -> dict[str, Array]:
        """The distribution of each term by its name, as (values, batch)."""

    @abstractmethod
    def state(self, causes: Codes, terms: Codes) -> Code:
        """The variable's state, which its causes and terms settle."""


class Intervals:
    """A uniform number, known only as far as some thresholds tell: (thresholds, batch).

    Attributes
    ----------
    chances
        That the number is in each interval, as (intervals, batch).
    """

    def __init__(self, thresholds: Array) -> None:
        ends = np.repeat([[0.0], [1.0]], thresholds.shape[1], axis=1)
        edges = np.sort(np.vstack([ends, thresholds.clip(0, 1)]), axis=0)
        widths = np.diff(edges, axis=0)
        widths[widths <= SAME_CHANCE * edges[1:]] = 0
        used = widths.any(1)
        self.chances, self._middles = widths[used], (edges[:-1] + widths / 2)[used]

    def is_below(self, interval: Code, threshold: Numbers) -> Array:
        """Whether a number in that interval is below one of the thresholds."""
        return np.asarray(_cells(self._middles, [interval]) < threshold)


class TableNoise(WrittenNoise):
    """The default noise, read from a table's ``values``: (state, *parents' states, batch)."""

    def __init__(self, name: str, parents: Sequence[str], values: Array) -> None:
        self.name, self.parents, self.values = name, parents, values

    def chances(self, causes: Codes) -> Chances:
        codes = [causes[parent] for parent in self.parents]
        return [_cells(values, codes) for values in self.values]

    @cached_property
    def _intervals(self) -> Intervals:
        at_least = self.values[:0:-1].cumsum(0)
        return Intervals(at_least.reshape(-1, at_least.shape[-1]))

    def terms(self) -> dict[str, Array]:
        return {f"noise of {self.name}": self._intervals.chances}

    def state(self, causes: Codes, terms: Codes) -> Code:
        interval = terms.get(f"noise of {self.name}", 0)
        at_least = np.array(self.chances(causes))[:0:-1].cumsum(0)
        return sum(self._intervals.is_below(interval, each).astype(int) for each in at_least)


def _cells(values: Array, codes: Sequence[Code]) -> Array:
    """Index the first axes of an array by codes, and keep its batch."""
    return values[tuple(code[..., 0] if isinstance(code, np.ndarray) else code for code in codes)]
