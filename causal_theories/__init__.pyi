"""The public names, and where each is defined. ``__init__.py`` imports them from this list."""

from . import (
    active as active,
    agents as agents,
    baselines as baselines,
    errors as errors,
    files as files,
    fitting as fitting,
    forms as forms,
    inference as inference,
    learners as learners,
    plot as plot,
    priors as priors,
    report as report,
    studies as studies,
    theories as theories,
)
from .active import (
    Game as Game,
    compare_strategies as compare_strategies,
    fit_choices as fit_choices,
    information_gain as information_gain,
    positive_testing as positive_testing,
    probability_gain as probability_gain,
    replay as replay,
    score_tests as score_tests,
    simulate_learner as simulate_learner,
    summarise_replay as summarise_replay,
)
from .agents import TextGame as TextGame, score_agent as score_agent
from .approximate import Approximate as Approximate
from .contract import BrokenContract as BrokenContract, check_theory as check_theory
from .errors import (
    BadInput as BadInput,
    CausalError as CausalError,
    ImpossibleEvidence as ImpossibleEvidence,
    NotConverged as NotConverged,
    TooLarge as TooLarge,
    UnknownName as UnknownName,
)
from .evidence.trials import Trials as Trials
from .files import (
    FileWarning as FileWarning,
    read_features as read_features,
    read_responses as read_responses,
    read_trials as read_trials,
    write_network as write_network,
    write_table as write_table,
)
from .fitting import Condition as Condition, Study as Study, fit as fit
from .forms import (
    ActivationLaw as ActivationLaw,
    AllCauses as AllCauses,
    ByCount as ByCount,
    Form as Form,
    Linear as Linear,
    LinkedForm as LinkedForm,
    NoisyAndNot as NoisyAndNot,
    NoisyOr as NoisyOr,
    Sigmoid as Sigmoid,
    Switches as Switches,
    Threshold as Threshold,
)
from .inference import (
    Posterior as Posterior,
    causal_judgment as causal_judgment,
    infer as infer,
    simulate as simulate,
)
from .loading import load_fit as load_fit
from .mechanisms.written import Mechanism as Mechanism
from .networks.dynamic import unroll as unroll
from .networks.hypothesis import Hypothesis as Hypothesis
from .priors import Discrete as Discrete, Parameter as Parameter, joint as joint
from .sweeping import sweep as sweep
from .theories.base import Theory as Theory
from .theories.blickets.theory import BlicketTheory as BlicketTheory
from .theories.candidates import Candidates as Candidates
from .theories.circuits.theory import NoisyLogical as NoisyLogical
from .theories.generated.distributions import Partition as Partition
from .theories.graphs.theory import (
    Attribute as Attribute,
    GraphTheory as GraphTheory,
    Relation as Relation,
)
from .theories.mixture import Mixture as Mixture
from .theories.model import CausalModel as CausalModel
from .theories.preferences.evidence import (
    Choice as Choice,
    Reaction as Reaction,
    read_choices as read_choices,
)
from .theories.preferences.theory import PreferenceTheory as PreferenceTheory
from .theories.schemata import CausalSchemata as CausalSchemata
from .theories.trapdoor import Drop as Drop, TrapDoorTheory as TrapDoorTheory

__version__: str
