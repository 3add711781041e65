"""Active learning: score tests, replay those that learners chose, and fit their choices."""

from ..evidence.object_sets import AssumedObjects
from .choices import compare_strategies, fit_choices
from .episodes import AgentFailed, Episodes
from .gain import information_gain, positive_testing, probability_gain, score_tests
from .game import Episode, Game, IllegalMove
from .learner import Interrupted, simulate_learner
from .predictive import Predictive
from .replay import ImpossibleHistory, replay, summarise_replay

__all__ = [
    "AgentFailed",
    "AssumedObjects",
    "Episode",
    "Episodes",
    "Game",
    "IllegalMove",
    "ImpossibleHistory",
    "Interrupted",
    "Predictive",
    "compare_strategies",
    "fit_choices",
    "information_gain",
    "positive_testing",
    "probability_gain",
    "replay",
    "score_tests",
    "simulate_learner",
    "summarise_replay",
]
