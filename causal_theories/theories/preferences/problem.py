"""A theory of preferences bound to its evidence."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...errors import BadInput, require_known
from ...evidence.kinds import Trial
from ...networks.tables import Tables
from ...numerics import Array, draw, log, most_floats, normalised, require_within
from ..abilities import HasInnerParameters, HasOwnTrials, HasUtilities, Inexact, UtilityRows
from ..problem import Bound, LogMass, Problem, Solution, Structure
from ..system import System
from .diagram import graphical_model
from .evidence import Choice, Features, Reaction, as_name, as_options, only_lists
from .groups import grouped
from .integrals import ParameterValues, WeightIntegrals
from .options import owner_of
from .points import QuestionPoints

if TYPE_CHECKING:
    from networkx import DiGraph

    from ..belief import Belief
    from .theory import PreferenceTheory

_MOST_VALUES = 250_000  # of the parameters, at a millisecond or more for each


@dataclass(eq=False)
class _OpenChoice:
    """A choice that has yet to be made. It keeps the options' probabilities, once worked out."""

    agent: str
    among: dict[str, int]
    features: Features | None
    chances: dict[tuple[Problem, ParameterValues], Array] = field(default_factory=dict)


@dataclass(frozen=True)
class _Outcome(Trial):
    """That the option at this place is taken."""

    choice: _OpenChoice
    place: int


class PreferenceProblem(Problem, HasOwnTrials, HasInnerParameters, HasUtilities, Inexact):
    """There is one structure. The weights are integrated here, for each value of the parameters.

    Attributes
    ----------
    agents, options
        Those in the trials, in order.
    integrals
        The weights' posterior at each value of the parameters.
    """

    method = "quasi-Monte Carlo"
    theory: PreferenceTheory
    draw_seed = 0  # of the weights with which to simulate

    def __init__(self, theory: PreferenceTheory, system: System) -> None:
        super().__init__(theory, system)
        if system.known or system.engine == "pgmpy":
            raise BadInput(
                "Preferences are continuous weights with no uncertain links, so they take neither "
                "known= nor engine='pgmpy'. To state a taste, add a Reaction or set mean=."
            )
        self.tally: dict[Choice | Reaction, int] = {}
        for trial, count in system.trials.tally.items():
            if not isinstance(trial, Choice | Reaction):
                raise trial.refusal("PreferenceTheory")
            self.tally[trial] = count
        self.names = ("shared preferences" if theory.shared else "individual preferences",)
        self.agents = list(dict.fromkeys(trial.agent for trial in self.tally))
        self.options = list(dict.fromkeys(name for trial in self.tally for name in trial.options))
        self.groups = grouped(theory, self.tally)
        self.integrals = WeightIntegrals(theory, self.groups, system)
        self.noise = self.integrals.noise

    # The evidence.

    @property
    def events(self) -> int:
        """The trials reach the parameters only through the weights, so those are the events."""
        sizes = {group.name: len(group.rows) for group in self.groups.values()}
        return sum(sizes.values()) or super().events

    def check(self, probe: Callable[[], Bound], nodes: float) -> None:
        if self.groups:
            require_within(
                nodes,
                _MOST_VALUES,
                "The weights would be integrated for each of about {} values of the parameters",
                "Make at most three parameters continuous, and do not ask for them to be sampled.",
            )

    def solve(self, theory: Bound, marginals: bool = True) -> Solution:
        integrals = self.integrals
        log_evidence = [integrals.evidence(values).value for values in integrals.values(theory)]
        return Solution(np.array(log_evidence), chances=self.chances(theory))

    def chances(self, theory: Bound) -> Array:
        """The evidence is smooth in each parameter, so any smooth map onto (0, 1) will do."""
        return 0.5 + np.arctan(self.integrals.columns(theory) / 2) / np.pi

    def accuracy(self, belief: Belief) -> tuple[float, bool]:
        shares: dict[ParameterValues, float] = defaultdict(float)
        if belief.log_total > -np.inf:
            for theory, log_weights in belief.batches():
                for values, share in zip(self.integrals.values(theory), np.exp(log_weights)):
                    shares[values] += float(share)
        return self.integrals.accuracy(dict(shares))

    # Questions.

    def outcomes(
        self, test: Any, agent: Any = None, features: Any = None, **details: Any
    ) -> Trial | dict[str, Trial]:
        require_known(details, ["agent", "features"], "argument")
        if isinstance(test, Choice):
            return self._open(test.among, test.agent, features)[test.chose]
        if isinstance(test, Reaction):
            raise BadInput(f"This theory predicts a choice among a list of options, not {test!r}.")
        return self._open(test, agent, features)

    def _open(self, among: Any, agent: Any, features: Any) -> dict[str, Trial]:
        """The outcome in which each option of one new choice is taken."""
        choice = _OpenChoice(self._agent(agent), as_options(among), self._new_options(features))
        return {option: _Outcome(choice, place) for place, option in enumerate(choice.among)}

    def example_tests(self) -> list[Trial]:
        raise BadInput("Only you know who chooses among what, so pass some choices as trials=.")

    def after(self, trial: Trial) -> LogMass:
        if not isinstance(trial, _Outcome):
            raise trial.refusal("PreferenceTheory")
        choice = trial.choice
        owner, options = owner_of(self.theory, choice.agent), list(choice.among)
        log_copies = np.log(list(choice.among.values()))[:, None, None]

        def softmax(points: QuestionPoints) -> Array:
            return normalised(points.utilities(owner, options, choice.features) + log_copies, 0)[1]

        def log_mass(theory: Bound) -> Array:
            chances = []
            for values in self.integrals.values(theory):
                if (self, values) not in choice.chances:
                    choice.chances[self, values] = self.integrals.expected(
                        values, softmax, len(options)
                    )
                chances.append(choice.chances[self, values][trial.place])
            return self.log_evidence(theory) + log(np.array(chances))

        return log_mass

    def utility_rows(self, options: Any, agent: Any, features: Any) -> UtilityRows:
        agents = self.agents if agent is None and self.agents else [self._agent(agent)]
        if options is not None:
            return UtilityRows(agents, list(as_options(options)), "option")
        if features is not None:
            raise BadInput("features= describes new options, so list the options too.")
        if self.theory.features is None:
            return UtilityRows(agents, self.options, "option")
        return UtilityRows(agents, list(self.theory.features.names), "feature")

    def utility_points(
        self, theory: Bound, agent: str, names: Sequence[str], kind: str, features: Any, size: int
    ) -> tuple[Array, Array]:
        (values,) = self.integrals.values(theory)
        points = QuestionPoints(self.integrals.posterior(values), size)
        owner = owner_of(self.theory, agent)
        if kind == "feature":
            found = points.weights(owner, names)
        else:
            found = points.utilities(owner, names, self._new_options(features))
        return found.reshape(len(names), -1), points.importance.ravel()

    def hidden_features(self, theory: Bound, name: str) -> Mapping[str, float]:
        (values,) = self.integrals.values(theory)
        hidden = self.theory.hidden or {}
        require_known([name], hidden, "hidden object", "Describe it in the theory's hidden=.")
        chances = self.integrals.expected(
            values, lambda points: points.hidden(name), len(hidden[name])
        )
        return dict(zip(hidden[name], chances.tolist()))

    def _agent(self, agent: Any) -> str:
        """The agent who is asked about. One with no trials is a new person."""
        if agent is not None:
            return as_name(agent, "The agent")
        if len(self.agents) > 1:
            raise BadInput(
                f"There are several agents. Name one, as in agent={self.agents[0]!r}, or give a "
                "new name for a new person."
            )
        return self.agents[0] if self.agents else "agent"

    def _new_options(self, features: Any) -> Features | None:
        """The features of options that the theory has not met."""
        if features is None:
            return None
        old, new = self.theory.features, Features(features)
        if old is None:
            raise BadInput("This theory's options have no features. Give it features= too.")
        if clashes := new.rows.keys() & {*old.rows, *(self.theory.hidden or ())}:
            raise BadInput(
                f"The theory already describes {min(clashes)!r}. Give the new one a new name."
            )
        if not only_lists(features):
            require_known(old.names, new.names, "value for the feature", "New options need each.")
        return new

    # The one structure.

    def structures(self) -> Iterator[Structure]:
        return iter(self.names)

    def log_joint(self, theory: Bound, structures: Sequence[Structure]) -> Array:
        return np.tile(self.log_evidence(theory), (len(structures), 1))

    def links_of(self, structure: Structure) -> tuple[()]:
        return ()

    def tables(self, theory: Bound, structure: Structure) -> Tables:
        raise BadInput(
            "Preferences are continuous, so they have no discrete network. Use the hypothesis's "
            "graph, or the posterior's utilities()."
        )

    def graph(self, structure: Structure) -> DiGraph:
        return graphical_model(self.theory, self.tally)

    # Draws.

    def settled(
        self, theory: Bound, structures: Sequence[Structure], rng: np.random.Generator
    ) -> Self:
        settled = copy.copy(self)
        settled.draw_seed = int(rng.integers(2**63))
        return settled

    def inner_values(self, theory: Bound, count: int) -> dict[str, Array]:
        """The weights that `utilities` lists by default, and the hidden objects' features."""
        agents, features, _ = self.utility_rows(None, None, None)
        owners = list(dict.fromkeys(owner_of(self.theory, agent) for agent in agents))
        hidden = self.theory.hidden or {}
        names = [f"weight[{owner}, {feature}]" for owner in owners for feature in features]
        names += [f"has[{name}, {feature}]" for name in hidden for feature in hidden[name]]
        size = count * len(names)
        require_within(size, most_floats() / 4, "These draws would hold {} values", "Draw fewer.")
        found = np.empty((len(names), count))
        for places, draws in self.integrals.draws(theory, count, self.draw_seed):
            rows = [draws.weights(owner, features) for owner in owners]
            found[:, places] = np.vstack(rows + [draws.hidden(name) for name in hidden])
        return dict(zip(names, found))

    def simulate(
        self, theory: Bound, structure: Structure, tests: Sequence[Trial], rng: np.random.Generator
    ) -> list[Trial]:
        """Each test is a choice, which is made again by the same agent from the same options."""
        choices = [test for test in tests if isinstance(test, Choice)]
        if self.theory.unseen or len(choices) < len(tests):
            raise BadInput(
                "To simulate preferences, pass a list of Choice, each to be made again, and use "
                "a theory with unseen=False: a record cannot hold a choice of the unseen option."
            )
        ((_, draws),) = self.integrals.draws(theory, 1, self.draw_seed)
        log_odds, outcomes = {}, {}
        for test in dict.fromkeys(choices):
            utilities = draws.utilities(owner_of(self.theory, test.agent), list(test.among))
            log_odds[test] = utilities[:, 0] + np.log(list(test.among.values()))
            outcomes[test] = [Choice(test.agent, option, test.among) for option in test.among]
        return [outcomes[test][draw(log_odds[test], rng)] for test in choices]
