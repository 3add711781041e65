"""Active learning: score tests, replay those that learners chose, and fit their choices."""

from .choices import ChoiceFit, compare_strategies, fit_choices
from .gain import information_gain, positive_testing, probability_gain
from .learner import Episodes, simulate_learner
from .replay import ImpossibleHistory, replay, summarise_replay

__all__ = [
    "ChoiceFit",
    "Episodes",
    "ImpossibleHistory",
    "compare_strategies",
    "fit_choices",
    "information_gain",
    "positive_testing",
    "probability_gain",
    "replay",
    "simulate_learner",
    "summarise_replay",
]
