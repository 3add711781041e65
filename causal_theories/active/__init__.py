"""Active learning: score tests, replay those that learners chose, and fit their choices."""

from .gain import information_gain, positive_testing, probability_gain
from .learner import Episodes, simulate_learner
from .replay import ImpossibleHistory, replay, summarise_replay

__all__ = [
    "Episodes",
    "ImpossibleHistory",
    "information_gain",
    "positive_testing",
    "probability_gain",
    "replay",
    "simulate_learner",
    "summarise_replay",
]
