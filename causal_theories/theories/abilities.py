"""What only some problems can do. A problem declares an ability by inheriting from it.

The layers above ask ``isinstance(problem, Ability)``, and otherwise use a general default or give
a clear refusal. They never ask which theory a problem belongs to.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..evidence.kinds import Observation, Trial
from ..numerics import Array

if TYPE_CHECKING:
    from ..integration.sampling import Particles
    from ..networks.twins import TwinQuestion
    from .belief import Belief
    from .joint_table import JointTable
    from .outcome_entropy import OutcomeEntropy
    from .problem import Bound, Problem, Structure
    from .system import System


class ChecksWithPgmpy(ABC):
    """Its likelihood is that of its `Problem.tables`, so ``engine="pgmpy"`` can take it over."""

    @abstractmethod
    def log_prior(self, theory: Bound, structures: Sequence[Structure]) -> Array:
        """log P(structure, known | parameters), as (structures, batch)."""


class Searchable(ABC):
    """Finds its best structures without listing them all. The default is to list them.

    ``search_batch`` is the largest batch that `search` has room for.
    """

    search_batch: float = np.inf

    @abstractmethod
    def search(self, theory: Bound, log_weights: Array, top: int) -> list[Structure]:
        """Structures among which are the ``top`` best, with the batch weighted as given."""


class Samplable(ABC):
    """Its structures can be sampled, where they are too many to sum.

    ``cheap_to_sample`` says that a run of several times the usual length takes only seconds.
    """

    @property
    def cheap_to_sample(self) -> bool:
        return False

    @abstractmethod
    def particles(self) -> Particles[Problem] | None:
        """What the sampler moves, or None if this instance cannot be sampled."""


class HasInnerParameters(ABC):
    """Its `Problem.solve` integrates out some quantities by itself, so a truth must draw them."""

    @abstractmethod
    def settled(
        self, theory: Bound, structures: Sequence[Structure], rng: np.random.Generator
    ) -> Self:
        """This problem with those quantities drawn, for each of a batch with its structure."""

    def inner_values(self, theory: Bound, count: int) -> dict[str, Array]:
        """What a settled problem shows of its draws, by name: ``count`` of each, for a batch."""
        return {}


class HasOwnParameters(ABC):
    """It integrates some of the theory's parameters by itself, so they have no nodes."""

    @abstractmethod
    def own_summaries(self, belief: Belief, levels: Array) -> dict[str, list[float]]:
        """The posterior mean, sd and these quantiles of each, by name."""

    @abstractmethod
    def with_all_parameters(self) -> Problem:
        """The same problem, with those integrated like any other parameter."""

    @property
    @abstractmethod
    def transfers_own(self) -> bool:
        """Whether another system would share any, in which case neither can integrate it alone."""


class Inexact(ABC):
    """Its `Problem.solve` has an error of its own.

    ``noise`` is that error in the log evidence. A finer integral above it gains nothing.
    """

    noise: float

    @abstractmethod
    def accuracy(self, belief: Belief) -> tuple[float, bool]:
        """The error of a probability, and whether the answers count as sampled."""


class HasAttributes(ABC):
    """Its objects have hidden attributes, which are integrated like parameters.

    ``attributes`` holds each as (object, attribute). A bound theory has them in ``has``.
    """

    attributes: Collection[tuple[str, str]]


Mean = Callable[["Bound"], Array]
"""From a bound theory to posterior means, as (numbers, batch)."""


class SumsTwins(ABC):
    """Averages a counterfactual with no loop over its structures' networks, which is the default.

    The default reads each mechanism's noise from `Problem.tables`: see `Table.noise`.
    """

    @abstractmethod
    def twin_chances(self, question: TwinQuestion) -> Mean | None:
        """The means of `Twin.chances`, or None where the default is the quicker."""


class ChoiceSummary(NamedTuple):
    """A table about one choice, whose cells come row by row from ``mean``.

    Its columns are the choice's ``values``. Where those are None, they are its mean and its square.
    """

    items: pd.Index
    values: pd.Index | None
    mean: Mean

    @property
    def columns(self) -> pd.Index:
        return pd.Index(["mean", "square"]) if self.values is None else self.values

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.items), len(self.columns)


class MakesChoices(ABC):
    """Its structures are values of named choices, which may hold more than their links show.

    ``partitions`` names the choices that sort items into kinds.
    """

    partitions: Sequence[str] = ()

    @property
    def has_continuous_choices(self) -> bool:
        """If so, those are like parameters: a structure holds an example, and is equal without."""
        return False

    @abstractmethod
    def choices_of(self, structure: Structure) -> dict[str, object]:
        """Each choice's value, or a mapping from its items to theirs."""

    @abstractmethod
    def expectation(self, function: Callable[..., Any], names: Sequence[str]) -> Mean:
        """The mean of a function, which takes the choices or fields that have these names."""

    @abstractmethod
    def choice_summary(self, name: str) -> ChoiceSummary:
        """What `Posterior.choices` shows."""


class HasMagnitudes(ABC):
    """Its variables may be numbers. `Problem.numeric` lists those that are."""

    @abstractmethod
    def outcome_mean(self, variable: str, trial: Observation) -> Mean:
        """The mean of such a variable, given the rest of one trial."""


class Reusable(ABC):
    """It is costly to make, so a later posterior about the same objects starts from it."""

    @abstractmethod
    def rebuilt(self, system: System) -> Problem:
        """As `Problem.rebuilt`, with every check that a new problem would make."""


class CarriesChoices(ABC):
    """More than its parameters may carry over to new objects, as kinds do."""

    @abstractmethod
    def carried(self) -> Bound | None:
        """A theory that sums this system together with the next, or None if there is no need."""


class UtilityRows(NamedTuple):
    """The rows of a table of utilities: each agent with each name."""

    agents: Sequence[str]
    names: Sequence[str]
    kind: str  # of the names: "option" or "feature"


class HasUtilities(ABC):
    """Its agents have utilities. In these methods, ``theory`` is bound to a batch of one."""

    @abstractmethod
    def utility_rows(self, options: Any, agent: Any, features: Any) -> UtilityRows:
        """What the arguments of `Posterior.utilities` ask for."""

    @abstractmethod
    def utility_points(
        self, theory: Bound, agent: str, names: Sequence[str], kind: str, features: Any, size: int
    ) -> tuple[Array, Array]:
        """Utilities as (names, points), and weights that sum to 1. ``size`` scales the points."""

    @abstractmethod
    def hidden_features(self, theory: Bound, name: str) -> Mapping[str, float]:
        """The probability that a hidden object has each feature."""


class HasOwnTrials(ABC):
    """Its trials are neither placements nor rows of variables, so it has no tests to score."""

    @abstractmethod
    def outcomes(self, test: Any, **details: Any) -> Any:
        """What `Posterior.predict` asks about: a trial, or a mapping from labels to trials."""

    @abstractmethod
    def example_tests(self) -> list[Trial]:
        """A few tests that `simulate` takes, for `check_theory`."""


class SumsPaths(ABC):
    """Gives the probability of each directed path with no list of structures."""

    @abstractmethod
    def paths(self) -> Mean | None:
        """What gives them as (causes, effects, batch) over the variables, if this instance can."""


class HasJointTable(ABC):
    """It lays out its structures as arrays. The default `JointTable` loops over their networks."""

    @abstractmethod
    def joint_table(self, belief: Belief, log_share: float) -> JointTable:
        """A subclass of `JointTable`, built with these arguments."""


class SumsOutcomeEntropy(ABC):
    """Gives the information in a test with no list of structures. The default is to list them."""

    @abstractmethod
    def outcome_entropy(self, hidden: Collection[str]) -> OutcomeEntropy | None:
        """What does the sums, or None if this instance cannot with these variables hidden."""


class HasUniformRates(ABC):
    """Some variables are on at rates with uniform priors, which it integrates in closed form.

    ``source_counts`` has how often each of them was seen off, and on.
    """

    source_counts: Mapping[str, Sequence[int]]

    @abstractmethod
    def with_rates_as_parameters(self, sources: Collection[str]) -> Problem:
        """The same problem, with these variables' rates integrated like any other parameter."""
