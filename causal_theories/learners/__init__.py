"""Learners with limits, which say what a person reports after each trial.

A learner stands wherever `fit`, `Study.predict`, `simulate_study` and the recoveries take a model.
It gives each structure a probability, given the episode so far and the person's earlier reports. A
rating of a link, or a prediction of an outcome, is a mean over that distribution.
"""

from .base import Learner
from .holding import SimpleEndorser, WinStayLoseSample
from .ideal import Discounting, Ideal, Rational
from .moments import Moment
from .particle_filter import ParticleFilter
from .ship import NeurathsShip

__all__ = [
    "Discounting",
    "Ideal",
    "Learner",
    "Moment",
    "NeurathsShip",
    "ParticleFilter",
    "Rational",
    "SimpleEndorser",
    "WinStayLoseSample",
]
