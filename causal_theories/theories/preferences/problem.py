"""A theory of preferences bound to its evidence."""

from __future__ import annotations

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...errors import BadInput, NotConverged, TooLarge, require_known
from ...evidence.kinds import Trial
from ...networks.tables import Tables
from ...numerics import Array, draw, generator, log, most_floats, normalised, require_within
from ..abilities import HasInnerParameters, HasOwnTrials, HasUtilities, Inexact, UtilityRows
from ..problem import Bound, LogMass, Problem, Solution, Structure
from ..system import System
from .budget import MARGIN, Budget, Estimate, weighted_mean
from .diagram import graphical_model
from .evidence import Choice, Features, Reaction, as_name, as_options, only_lists
from .groups import grouped
from .importance import COST_PER_DIMENSION
from .options import WIDEST, owner_of
from .points import QuestionPoints, RandomDraws
from .weights import WeightPosterior

if TYPE_CHECKING:
    from networkx import DiGraph

    from ..belief import Belief
    from .theory import PreferenceTheory

ParameterValues = tuple[float, ...]
"""One value for each of the theory's uncertain parameters."""

_FEW_FEATURES = 4  # up to which answers are held to the promised error
_PROMISED = 1e-3
_FINE, _COARSE = 5e-4, 5e-3  # the default tolerances, up to that many features and past it
_WORK = 6e7  # array entries for one integral: under a second
_STRICT_WORK = 4  # times that, where there is a promise to keep
_BATCHES = 64  # times that again, for a hard case
_THRIFT = 8  # which divides both where parameters are uncertain, as each value needs an integral
_UNUSABLE = 0.2  # a group's standard error, past which the estimate of it cannot be trusted either
_SAMPLED_NOISE = 0.03  # a group's usual standard error, where there is no promise
_SLACK = 2  # times the stated error. Eight replicates cannot tell errors apart more finely
_SPREAD = 0.1  # the part of a limit that is spread evenly over the values of the parameters
_MOST_VALUES = 250_000  # of the parameters, at a millisecond or more for each
_ANCHORS = 32  # values of the parameters whose importance samples start the draws at all others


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
    approximate
        Whether the answers are free of the promised error, and so are marked as sampled.
    shares
        The posterior probability of each value of the parameters, once `accuracy` has seen it.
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
        self.budget = self._budget()
        self.approximate = not self.budget.strict
        typical_error = _SAMPLED_NOISE if self.approximate else self.budget.limit
        self.noise = typical_error * math.sqrt(len(self.groups))
        self.evidences: dict[ParameterValues, Estimate] = {}
        self.kept: dict[ParameterValues, WeightPosterior] = {}
        self.floats_kept = 0
        self.shares: dict[ParameterValues, float] = {}

    def __getstate__(self) -> dict[str, object]:
        """The points are large, and can be made again."""
        return vars(self) | {"kept": {}, "floats_kept": 0}

    def _budget(self) -> Budget:
        theory, engine = self.theory, self.system.engine
        features = max((group.features for group in self.groups.values()), default=0)
        many = features > _FEW_FEATURES + theory.unseen
        if many and engine == "exact":
            raise TooLarge(
                f"The trials involve {features} features, and the limit for engine='exact' is "
                f"{_FEW_FEATURES}. Leave engine= out to sample."
            )
        sampled = many or engine == "sample"
        tolerance = theory.tolerance or (_COARSE if sampled else _FINE)
        thrift = _THRIFT if theory.slots else 1
        budget = Budget(tolerance / MARGIN, _WORK / thrift, (0,), batches=_BATCHES // thrift)
        if sampled or tolerance > _PROMISED:
            return budget._replace(seed=(int(generator(self.system.seed).integers(2**32)),))
        return budget._replace(work=_STRICT_WORK * budget.work, limit=_PROMISED / MARGIN)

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
        log_evidence = [self._evidence(values).value for values in self._values(theory)]
        return Solution(np.array(log_evidence), chances=self.chances(theory))

    def chances(self, theory: Bound) -> Array:
        """The evidence is smooth in each parameter, so any smooth map onto (0, 1) will do."""
        return 0.5 + np.arctan(self._columns(theory) / 2) / np.pi

    def accuracy(self, belief: Belief) -> tuple[float, bool]:
        if belief.log_total > -np.inf:
            shares: dict[ParameterValues, float] = defaultdict(float)
            for theory, log_weights in belief.batches():
                for values, share in zip(self._values(theory), np.exp(log_weights).tolist()):
                    shares[values] += share
            self.shares = dict(shares)
            error = sum(share * self._evidence(values).error for values, share in shares.items())
        else:
            error = max((evidence.error for evidence in self.evidences.values()), default=0)
        if error > _UNUSABLE * math.sqrt(len(self.groups)):
            raise NotConverged(
                "The weights could not be integrated. Either some reactions all but contradict the "
                "other trials, or the choices are too few for so many features. Check the "
                "reactions, use fewer features, or lower the variance."
            )
        if error > self.budget.limit:
            raise _missed("The weights could be integrated", error, self.budget.limit)
        return max(error, self.budget.aim), self.approximate

    def _columns(self, theory: Bound) -> Array:
        """The uncertain parameters' values, as (parameters, batch)."""
        rows = [np.ravel(theory.value_at(slot.path)) for slot in self.theory.slots]
        return np.array(np.broadcast_arrays(*rows)) if rows else np.zeros((0, 1))

    def _values(self, theory: Bound) -> list[ParameterValues]:
        return list(map(tuple, self._columns(theory).T.tolist()))

    def _bound(self, values: ParameterValues | Array) -> Bound:
        return self.theory.bound({slot.path: row for slot, row in zip(self.theory.slots, values)})

    def _evidence(self, values: ParameterValues) -> Estimate:
        return self.evidences.get(values) or self._posterior(values).evidence

    def _posterior(self, values: ParameterValues) -> WeightPosterior:
        """It is kept for later questions while there is room."""
        if values in self.kept:
            return self.kept[values]
        theory = self._bound(values)
        posterior = WeightPosterior(theory, self.groups, self.budget._replace(batches=1))
        if self.budget.batches_help(posterior.evidence.error):
            posterior = WeightPosterior(theory, self.groups, self.budget)
        self.evidences[values] = posterior.evidence
        if not self.kept or self.floats_kept + posterior.floats < most_floats() / 2:
            self.kept[values] = posterior
            self.floats_kept += posterior.floats
        return posterior

    # Questions.

    def _expected(
        self, values: ParameterValues, question: Callable[[QuestionPoints], Array], rows: int
    ) -> Array:
        """The posterior mean of some probabilities, to the error that the posterior states."""
        posterior = self._posterior(values)

        def estimate(size: int, batch: int) -> Estimate:
            points = QuestionPoints(posterior, size, batch)
            answers = question(points)
            return weighted_mean(answers, points.importance)

        limit = self._question_limit(values)
        budget = self.budget._replace(limit=limit)
        most = budget.affordable(COST_PER_DIMENSION * (rows + posterior.columns))
        found = budget._replace(batches=1).refined(estimate, most)
        if budget.batches_help(found.error):
            found = budget.refined(estimate, most)
        if found.error > limit:
            raise _missed("This probability could be found", found.error, limit)
        return found.value

    def _question_limit(self, values: ParameterValues) -> float:
        """The standard error that an answer may have, at one value of the parameters.

        The stated error is about the average over them all, so an unlikely value may have more.
        """
        stated = max(self._evidence(values).error, self.budget.aim)
        limit = _SLACK * stated
        if stated <= self.budget.limit:
            limit = min(limit, self.budget.limit)
        if values in self.shares:
            times_average = max(len(self.shares) * self.shares[values], 1e-100)
            limit *= 1 - _SPREAD + _SPREAD / times_average
        return limit

    def outcomes(self, test: Any, agent: Any = None, features: Any = None, **details: Any) -> Any:
        require_known(details, ["agent", "features"], "argument")
        if isinstance(test, Choice):
            return self.outcomes(test.among, test.agent, features)[test.chose]
        if isinstance(test, Reaction):
            raise BadInput(f"This theory predicts a choice among a list of options, not {test!r}.")
        choice = _OpenChoice(self._agent(agent), as_options(test), self._new_options(features))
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
            for values in self._values(theory):
                if (self, values) not in choice.chances:
                    choice.chances[self, values] = self._expected(values, softmax, len(options))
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
        (values,) = self._values(theory)
        points, owner = QuestionPoints(self._posterior(values), size), owner_of(self.theory, agent)
        if kind == "feature":
            found = points.weights(owner, names)
        else:
            found = points.utilities(owner, names, self._new_options(features))
        return found.reshape(len(names), -1), points.importance.ravel()

    def hidden_features(self, theory: Bound, name: str) -> Mapping[str, float]:
        (values,) = self._values(theory)
        hidden = self.theory.hidden or {}
        require_known([name], hidden, "hidden object", "Describe it in the theory's hidden=.")
        chances = self._expected(values, lambda points: points.hidden(name), len(hidden[name]))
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

    def settled(self, rng: np.random.Generator) -> Self:
        settled = copy.copy(self)
        vars(settled).update(vars(self))  # with the importance samples, which a copy leaves out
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
        for places, draws in self._draws(theory, count):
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
        ((_, draws),) = self._draws(theory, 1)
        log_odds, outcomes = {}, {}
        for test in dict.fromkeys(choices):
            utilities = draws.utilities(owner_of(self.theory, test.agent), list(test.among))
            log_odds[test] = utilities[:, 0] + np.log(list(test.among.values()))
            outcomes[test] = [Choice(test.agent, option, test.among) for option in test.among]
        return [outcomes[test][draw(log_odds[test], rng)] for test in choices]

    def _draws(self, theory: Bound, count: int) -> Iterator[tuple[Array, RandomDraws]]:
        """Draws at a batch of parameters, in parts that each start from one importance sample."""
        columns = self._columns(theory)
        columns = np.broadcast_to(columns, (len(columns), count))
        scaled = columns.copy()
        for row, slot in zip(scaled, self.theory.slots):
            if slot.path == ("variance",):  # whose ratios matter, and not its differences
                row[:] = np.log(row.clip(1 / WIDEST, WIDEST))
        anchors = _nearest_anchors(scaled)
        for anchor in np.unique(anchors).tolist():
            places = np.flatnonzero(anchors == anchor)
            posterior = self._posterior(tuple(columns[:, anchor].tolist()))
            bound, seed = self._bound(columns[:, places]), (self.draw_seed, anchor)
            yield places, RandomDraws(posterior, bound, len(places), seed)


def _nearest_anchors(points: Array) -> Array:
    """For each column, the place of the nearest of a few, chosen by farthest-first traversal."""
    anchors = np.zeros(points.shape[1], np.intp)
    distances = np.full(points.shape[1], np.inf)
    for _ in range(_ANCHORS):
        farthest = int(distances.argmax())
        if distances[farthest] == 0:
            break
        to_new = np.abs(points - points[:, [farthest]]).sum(0)
        anchors[to_new < distances] = farthest
        distances = np.minimum(distances, to_new)
    return anchors


def _missed(what: str, error: float, limit: float) -> NotConverged:
    """The refusal of a standard error past its limit. It speaks in tolerances, as users do."""
    enough = 0.01 if MARGIN * error <= _SLACK * 0.01 else 0.1
    return NotConverged(
        f"{what} only to within {MARGIN * error:.2g}, and not {MARGIN * limit:.2g}. Give the "
        f"theory tolerance={enough:g} to accept an approximate answer, which reports its error."
    )
