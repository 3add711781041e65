"""Bayes over structures, parameters and theories."""

from .posterior import Posterior, infer
from .simulation import simulate

__all__ = ["Posterior", "infer", "simulate"]
