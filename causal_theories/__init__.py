"""Intuitive theories that generate causal Bayes nets, and Bayesian inference over them."""

from importlib import import_module
from typing import Any

from . import learners
from .active import (
    Game,
    compare_strategies,
    fit_choices,
    information_gain,
    positive_testing,
    probability_gain,
    replay,
    score_tests,
    simulate_learner,
    summarise_replay,
)
from .agents import TextGame, score_agent
from .approximate import Approximate
from .contract import BrokenContract, check_theory
from .errors import BadInput, CausalError, ImpossibleEvidence, NotConverged, TooLarge, UnknownName
from .evidence.trials import Trials
from .files import (
    FileWarning,
    read_features,
    read_responses,
    read_trials,
    write_network,
    write_table,
)
from .fitting import Condition, Study, fit
from .forms import (
    ActivationLaw,
    AllCauses,
    ByCount,
    Form,
    Linear,
    LinkedForm,
    NoisyAndNot,
    NoisyOr,
    Sigmoid,
    Switches,
    Threshold,
)
from .inference import Posterior, causal_judgment, infer, simulate
from .loading import load_fit
from .mechanisms.written import Mechanism
from .networks.dynamic import unroll
from .networks.hypothesis import Hypothesis
from .priors import Discrete, Parameter, joint
from .sweeping import sweep
from .theories.base import Theory
from .theories.blickets.theory import BlicketTheory
from .theories.candidates import Candidates
from .theories.circuits.theory import NoisyLogical
from .theories.generated.distributions import Partition
from .theories.graphs.theory import Attribute, GraphTheory, Relation
from .theories.mixture import Mixture
from .theories.model import CausalModel
from .theories.preferences.evidence import Choice, Reaction, read_choices
from .theories.preferences.theory import PreferenceTheory
from .theories.schemata import CausalSchemata
from .theories.trapdoor import Drop, TrapDoorTheory

__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    """Import the heavier modules when they are first used."""
    if name in ("baselines", "plot", "report", "studies"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
