"""Learners that weigh every structure, and ignore what they reported before."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..errors import number
from ..numerics import Array, normalised
from ..theories.base import Theory
from .base import Learner, conditional_chances, require_theory
from .moments import Moments

_LEAST_WEIGHT = 1e-8  # so that, however old, a trial refutes a structure that cannot explain it


@dataclass(frozen=True)
class Ideal(Learner):
    """Reports each structure with its posterior probability.

    It is the theory itself, except that a fit does not sharpen its probabilities by default.
    """

    theory: Theory
    follows_reports: ClassVar = False
    smooth: ClassVar = True

    def __post_init__(self) -> None:
        require_theory(self.theory, self)

    def reports(self, moments: Moments) -> Array:
        return moments.posteriors


@dataclass(frozen=True)
class Rational(Ideal):
    """Reports a structure in proportion to exp(``sharpness`` × its posterior probability).

    This is the rational model of Bramley, Dayan, Griffiths & Lagnado (2017). Unlike a power of the
    posterior, it treats all the unlikely structures alike.
    """

    sharpness: float

    def __post_init__(self) -> None:
        super().__post_init__()
        number(self.sharpness, "sharpness", 0)

    def reports(self, moments: Moments) -> Array:
        return normalised(self.sharpness * moments.posteriors)[1]


@dataclass(frozen=True)
class Discounting(Ideal):
    """Bayes' rule, with the likelihood of the trial k trials ago raised to ``retention`` ** k.

    A retention of 1 is the ideal learner, and 0 remembers only the last trial. What carried over
    from earlier episodes is not discounted.
    """

    retention: float

    def __post_init__(self) -> None:
        super().__post_init__()
        number(self.retention, "retention", 0, 1)

    def reports(self, moments: Moments) -> Array:
        return moments.normalised(_log_joints(moments, self._weights(moments)))

    def chances(self, moments: Moments, outcomes: Sequence[int]) -> Array:
        weights = self._weights(moments)
        before = _log_joints(moments, weights)
        weights[np.arange(len(moments)), outcomes] += 1
        return conditional_chances(moments, outcomes, before, _log_joints(moments, weights))

    def _weights(self, moments: Moments) -> Array:
        """How much each distinct trial counts at each moment, as (moments, trials)."""
        shape = (len(moments), len(moments.table.trials))
        cells, ages = moments.kept(Discounting, lambda: _cells_and_ages(moments))
        weights = float(self.retention) ** ages
        if self.retention > 0:
            weights = np.maximum(weights, _LEAST_WEIGHT)
        return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)


def _cells_and_ages(moments: Moments) -> tuple[Array, Array]:
    """For each trial before each moment: its flat place in (moments, trials), and its age."""
    width, histories = len(moments.table.trials), moments.histories
    cells = [width * moment + np.array(seen, int) for moment, seen in enumerate(histories)]
    return np.concatenate(cells), np.concatenate([np.arange(len(seen))[::-1] for seen in histories])


def _log_joints(moments: Moments, weights: Array) -> Array:
    logs, approximate = moments.table.weighted_log_joints(weights)
    moments.approximate |= approximate
    return logs
