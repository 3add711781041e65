"""Bayes over structures, parameters and theories."""

from .posterior import Posterior, infer, require_one_learner
from .simulation import simulate

__all__ = ["Posterior", "infer", "require_one_learner", "simulate"]
