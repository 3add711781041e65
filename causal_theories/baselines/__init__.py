"""The rivals that a theory is judged against."""

from ..theories.trapdoor import Decay, DoorLimit
from .contingency import (
    Undefined,
    causal_power,
    causal_support,
    delta_p,
    mean_strength,
    support_theory,
    table_trials,
)
from .cues import contingencies
from .learners import deduction, k2, pc, rescorla_wagner

__all__ = [
    "Decay",
    "DoorLimit",
    "Undefined",
    "causal_power",
    "causal_support",
    "contingencies",
    "deduction",
    "delta_p",
    "k2",
    "mean_strength",
    "pc",
    "rescorla_wagner",
    "support_theory",
    "table_trials",
]
