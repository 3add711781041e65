"""What a learner expects from each test: information, probability gain and positive testing."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import TooLarge
from ..inference.average import ModelAverage
from ..numerics import Array
from ..theories.belief import Belief
from . import few_tests as unlisted
from .joint_table import JointTable, structure_count, worlds_of
from .outcome_table import HELD, Forecasts
from .subset_transform import Overlaps, bits
from .testspace import Bench, Menu

GAINS = {"all": "gain", "structure": "structure_gain", "form": "form_gain"}
SCORES = (*GAINS.values(), "probability_gain", "positive_testing")
_ROUNDING = 1e-12  # a gain below this is what is left of subtracting two equal entropies


class Outlook:
    """A posterior, seen as the worlds in which the next test may be run."""

    def __init__(self, beliefs: ModelAverage) -> None:
        self.beliefs = beliefs
        self.bench = Bench([belief.problem for belief in beliefs.all])
        self.live = [(self._unfolded(belief), share) for belief, share in beliefs.live]

    def _unfolded(self, belief: Belief) -> Belief:
        """The rate of a hidden source has no closed form once a test is run, so give it nodes."""
        problem = belief.problem
        hidden = [
            name for name in getattr(problem, "source_counts", ()) if name in self.bench.hidden
        ]
        if not hidden:
            return belief
        from scipy.stats import uniform

        rates = {**problem.source.rates, **dict.fromkeys(hidden, uniform())}
        return Belief(
            belief.branch, problem.source.bound({("rates",): rates}).problem(problem.system)
        )

    @cached_property
    def worlds(self) -> list[JointTable]:
        """Those of each theory that is not refuted."""
        return [worlds_of(belief, share) for belief, share in self.live]

    def score(self, menu: Menu, name: str) -> Array:
        """One score of each test, by the cheapest method that can give it."""
        if not len(menu):
            return np.zeros(0)
        size = sum(structure_count(b) * len(b.nodes.log_weights) for b, _ in self.live)
        answerable = unlisted.answerable(self.live, menu, name)
        if not (answerable and size > 2**19 * len(menu)):
            try:
                return Scorer(self, menu, [name])(self.worlds)[name][0]
            except TooLarge:
                if not answerable:
                    raise
        return self.finished(unlisted.sums(self.live, menu, name), menu, name)[0]

    def finished(self, sums: dict[str, Array], menu: Menu, name: str) -> Array:
        """An information gain, from the outcome's entropy with and without what is asked about."""
        gain = sums["outcome"] - sums[name]
        if name != "structure_gain":
            for belief, share in self.live:
                for source, counts in getattr(belief.problem, "source_counts", {}).items():
                    seen = np.array([source in self.bench.watched(test) for test in menu.tests])
                    gain = gain + math.exp(share) * _rate_gain(*counts) * seen
        return np.where(gain < _ROUNDING, 0.0, gain)


class Scorer:
    """Scores one menu, in any number of states of belief about the same worlds.

    An engine's ``sums`` gives arrays of shape (states, tests). Under ``"outcome"`` is the entropy
    of the outcome, and under the name of each gain its entropy given what that gain is about.
    Under ``"probability_gain"`` is the expected largest posterior.
    """

    def __init__(self, outlook: Outlook, menu: Menu, names: Collection[str]) -> None:
        self.outlook, self.menu, self.names = outlook, menu, names
        worlds = outlook.worlds
        # For the form, the transform must be repeated at each node, and a small table is faster.
        small = 2 * len(menu) * sum(own.size * own.nodes for own in worlds) <= HELD
        counted = all(own.counted for own in worlds) and not (small and "form_gain" in names)
        self.engine: Any = (Overlaps if counted else Forecasts)(worlds, menu, names)

    def __call__(self, states: Sequence[JointTable]) -> dict[str, Array]:
        scores = self.engine.sums(states)
        for name in set(self.names) & set(GAINS.values()):
            scores[name] = self.outlook.finished(scores, self.menu, name)
        if "probability_gain" in self.names:
            largest = np.exp(np.max([own.log_masses.max(1) for own in states], 0))
            rise = scores["probability_gain"] - largest[:, None]
            scores["probability_gain"] = np.where(rise < _ROUNDING, 0.0, rise)
        return {name: scores[name] for name in self.names}


def _rate_gain(off: int, on: int) -> float:
    """What one more sight of a source tells about its rate, which began uniform."""
    from scipy.special import digamma

    counts = np.array([off + 1, on + 1])
    means = counts / counts.sum()
    left = digamma(counts.sum() + 1) - means @ digamma(counts + 1)
    return float(bits(means).sum() - left / math.log(2))
