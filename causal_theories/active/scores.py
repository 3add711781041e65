"""Every score for tests. To add one, write its function here and list it in `SCORES`.

A score is a function from a `Predictive` to an array of shape (states, tests).
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..errors import require_known
from ..numerics import Array
from ..theories.abilities import HasUniformRates
from ..theories.joint_table import JointTable
from ..theories.outcome_entropy import entropy_terms
from .focus import KEYWORDS
from .predictive import Predictive
from .testspace import TestList, is_on

ROUNDING = 1e-12
"""What is left of subtracting two equal entropies. Smaller gains are 0, and closer ones tie."""


class Score(NamedTuple):
    """A score, and the faster methods that can give it. The outcome table gives any."""

    compute: Callable[[Predictive], Array]
    by_transform: bool = False  # whether it avoids `Predictive.expected_rise`
    is_gain: bool = False  # whether it needs only `Predictive.information`
    about: str | None = None  # the keyword for what that is about, if it has one


def without_rounding(gain: Array) -> Array:
    """Set to 0 what would be 0 in exact arithmetic."""
    return np.where(gain < ROUNDING, 0.0, gain)


def _information_gain(predictive: Predictive, about: Any) -> Array:
    """The mutual information between the outcome and what is asked about, in bits."""
    gain = predictive.information(about)
    if isinstance(about, str) and about in ("all", "form"):
        gain = gain + _gain_about_uniform_rates(predictive)
    return without_rounding(gain)


def _gain_about_uniform_rates(predictive: Predictive) -> Array:
    """These rates have no nodes. Each is Beta, and is independent of all else that is unknown."""
    tests, gain = predictive.tests, np.zeros(1)
    for belief, log_share in predictive.beliefs:
        if isinstance(belief.problem, HasUniformRates):
            for source, (off, on) in belief.problem.source_counts.items():
                seen = np.array([source in tests.space.watched(test) for test in tests.each])
                gain = gain + seen * math.exp(log_share) * _beta_information(off + 1, on + 1)
    return gain


def _beta_information(a: int, b: int) -> float:
    """What one toss tells about a coin whose weight is Beta(a, b), in bits."""
    from scipy.special import digamma

    counts = np.array([a, b])
    means = counts / (a + b)
    mean_entropy = digamma(a + b + 1) - means @ digamma(counts + 1)
    return float(entropy_terms(means).sum() - mean_entropy / math.log(2))


def _probability_gain(predictive: Predictive) -> Array:
    """The expected rise in the probability of the best hypothesis."""
    return without_rounding(predictive.expected_top() - predictive.top())


def _positive_testing(predictive: Predictive) -> Array:
    """The largest share of a possible structure's links that a test sets going."""
    return predictive.largest(
        _downstream_shares, by_count=lambda placed, causes: placed / np.maximum(causes, 1)
    )


def _downstream_shares(table: JointTable, tests: TestList) -> Array:
    """The share of each structure's links that lie downstream of what each test turns on."""
    problem = table.problem
    names = list(problem.variables)
    causes = [names.index(cause) for cause, _ in problem.links]
    effects = [names.index(effect) for _, effect in problem.links]
    leads_to = np.eye(len(names), dtype=np.float32)[effects]  # (links, variables)
    counts = np.zeros((table.size, len(tests)))
    for column, test in enumerate(tests.each):
        forced = dict(problem.observation(test).do)
        turned_on = np.array([name in forced and is_on(forced[name]) for name in names])
        # A forced variable loses its parents, so nothing passes along those links.
        uncut = table.has_link & np.array([names[v] not in forced for v in effects], bool)
        going = uncut & turned_on[causes]
        for _ in names:  # no path is longer than this
            further = uncut & (turned_on | (going @ leads_to > 0))[:, causes]
            if np.array_equal(further, going):
                break
            going = further
        counts[:, column] = going.sum(axis=1)
    return counts / np.maximum(table.has_link.sum(axis=1, keepdims=True), 1)


def information_score(about: Any) -> Score:
    """The gain that ``about=`` asks for. Its links are checked once there is a theory."""
    keyword = about if isinstance(about, str) and about in KEYWORDS else None
    if isinstance(about, Iterator):
        about = list(about)  # it is read for each state of belief
    return Score(
        partial(_information_gain, about=about), by_transform=True, is_gain=True, about=keyword
    )


SCORES = {
    "gain": information_score("all"),
    "structure_gain": information_score("structure"),
    "form_gain": information_score("form"),
    "probability_gain": Score(_probability_gain, by_transform=True),
    "positive_testing": Score(_positive_testing, by_transform=True),
}

GAINS = {score.about: name for name, score in SCORES.items() if score.about is not None}
"""The score for each value of ``about=``."""


def find_gain(about: Any) -> tuple[str, Score]:
    """A name and a score, from ``about=``."""
    score = information_score(about)
    return ("gain", score) if score.about is None else find_score(GAINS[score.about])


def find_score(given: Any) -> tuple[str, Score]:
    """A name and a score, from one of `SCORES` or from a user's function."""
    if callable(given):
        return given.__name__ if inspect.isroutine(given) else "score", Score(given)
    require_known([given], list(SCORES), "score")
    return given, SCORES[given]
