"""The rivals that a theory is judged against.

Each comes as a function of a table or of trials, and as a model that `fit` takes.
"""

from ..fitting.questions import Prevents
from .contingency import (
    Undefined,
    causal_power,
    causal_support,
    delta_p,
    mean_strength,
    signed_strength,
    signed_support,
    support_theory,
    table_trials,
)
from .cues import contingencies
from .door import Decay, DoorLimit
from .learners import deduction, k2, pc, rescorla_wagner
from .models import (
    K2,
    PC,
    CausalPower,
    CausalSupport,
    Deduction,
    DeltaP,
    MeanStrength,
    RescorlaWagner,
    TrainingBlind,
    generic_prior,
)

__all__ = [
    "K2",
    "PC",
    "CausalPower",
    "CausalSupport",
    "Decay",
    "Deduction",
    "DeltaP",
    "DoorLimit",
    "MeanStrength",
    "Prevents",
    "RescorlaWagner",
    "TrainingBlind",
    "Undefined",
    "causal_power",
    "causal_support",
    "contingencies",
    "deduction",
    "delta_p",
    "generic_prior",
    "k2",
    "mean_strength",
    "pc",
    "rescorla_wagner",
    "signed_strength",
    "signed_support",
    "support_theory",
    "table_trials",
]
