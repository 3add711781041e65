"""Bayes over structures, parameters and theories."""

from .judgments import causal_judgment
from .posterior import Posterior, infer, require_one_learner
from .simulation import simulate

__all__ = ["Posterior", "causal_judgment", "infer", "require_one_learner", "simulate"]
