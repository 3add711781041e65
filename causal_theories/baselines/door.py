"""Two rating models of one drop on the trap door. Neither is a proper likelihood."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..errors import BadInput, positive
from ..theories.trapdoor import Drop, TrapDoorTheory, drop_log_likelihood


@dataclass(frozen=True)
class DoorLimit:
    """The paper's three-parameter limit, with no intrinsic noise, as a rating of one drop.

    The posterior odds are ``odds`` × q (1 − q)^(k − 1), where the door opened in step k, and q is
    the chance that the block's vibration opens it in any one step.
    """

    odds: float
    coupling: float
    falloff: float
    step: float = 0.1

    def __post_init__(self) -> None:
        positive(self.odds, "odds")
        TrapDoorTheory(self.coupling, self.falloff, 0, step=self.step)  # which checks the rest

    def rate(self, drop: Drop) -> float:
        """The probability of a link."""
        variance = self.coupling * drop.distance**-self.falloff
        return _rating(self.odds, float(drop_log_likelihood(drop, variance, self.step)), drop)


@dataclass(frozen=True)
class Decay:
    """Anderson's (1990) rival: odds of ``odds`` × exp(−``time`` × delay − ``space`` × distance)."""

    odds: float
    time: float
    space: float

    def __post_init__(self) -> None:
        positive(self.odds, "odds")

    def rate(self, drop: Drop) -> float:
        """The probability of a link."""
        return _rating(self.odds, -self.time * drop.delay - self.space * drop.distance, drop)


def _rating(odds: float, log_factor: float, drop: Drop) -> float:
    if not drop.opened:
        raise BadInput(
            "A rating model needs a door that opened. Use TrapDoorTheory for one that did not."
        )
    return math.exp(-np.logaddexp(0, -math.log(odds) - log_factor))
