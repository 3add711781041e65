"""Intuitive theories that generate causal Bayes nets, and Bayesian inference over them."""

from .errors import BadInput, CausalError, ImpossibleEvidence, NotConverged, TooLarge, UnknownName
from .evidence import Trials

__version__ = "0.1.0"
