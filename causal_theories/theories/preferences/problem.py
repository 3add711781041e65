"""A theory of preferences bound to its evidence."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ...errors import BadInput, NotConverged, TooLarge, require_known
from ...networks.hypothesis import digraph
from ...networks.tables import Tables
from ...numerics import Array, draw, log, most_floats
from ..abilities import HasInnerParameters, HasOwnTrials, Inexact
from ..problem import LogMass, Problem, Solution, Structure
from ..system import System
from .evidence import Choice, Features, Reaction, as_name, as_options
from .importance import MARGIN, Effort, Estimate, average
from .logit import softmax
from .tastes import Draws, Weights, World, grouped, taste_of

_FEW = 4  # features, up to which answers are held to the promised error
_PROMISED = 1e-3
_FINE, _COARSE = 5e-4, 5e-3  # the errors that are aimed at, up to that many features and past it
_BATCHES = 64  # times the usual work, to keep the promise
_UNUSABLE = 0.2  # a standard error past which the estimate of it cannot be trusted either
_WORK = 6e7  # array entries for one integral: under a second


class Offer(NamedTuple):
    """A choice that has yet to be made. ``found`` keeps its probabilities for all the options."""

    agent: str
    among: dict[str, int]
    features: Features | None
    found: dict[Any, Array]
    place: int = 0


class PreferenceProblem(Problem, HasOwnTrials, HasInnerParameters, Inexact):
    """There is one structure. The weights are integrated here, for each value of the parameters."""

    method = "quasi-Monte Carlo"
    world: int = 0  # the seed of the weights with which to simulate

    def __init__(self, theory: Any, system: System) -> None:
        super().__init__(theory, system)
        tally: dict[Any, int] = system.trials.tally
        for trial in tally:
            if not isinstance(trial, Choice | Reaction):
                raise trial.refusal("PreferenceTheory")
        if system.known or system.engine == "pgmpy":
            raise BadInput(
                "Preferences are continuous weights with no uncertain links, so they take neither "
                "known= nor engine='pgmpy'. To state a taste, add a Reaction or set mean=."
            )
        self.names = ("shared preferences" if theory.shared else "individual preferences",)
        self.agents = list(dict.fromkeys(trial.agent for trial in tally))
        self.options = list(
            dict.fromkeys(
                o for t in tally for o in (t.among if isinstance(t, Choice) else [t.about])
            )
        )
        self.groups = grouped(theory, tally)
        # The trials reach the parameters only through the weights, so those count as the events.
        self.weight_count = sum(len(g.rows) for taste, g in self.groups.items() if taste == g.name)
        most = max((group.features for group in self.groups.values()), default=0)
        self.sampled = most > _FEW + theory.unseen
        if self.sampled and system.engine == "exact":
            raise TooLarge(
                f"The trials involve {most} features, and the limit for engine='exact' is {_FEW}. "
                "Leave engine= out to sample."
            )
        tolerance = theory.tolerance or (_COARSE if self.sampled else _FINE)
        self.sampled |= tolerance > _PROMISED
        work = _WORK * (1 if self.sampled else 4) / (8 if theory.slots else 1)
        self.effort = Effort(tolerance / MARGIN, work, (_seed(system.seed) if self.sampled else 0,))
        if not self.sampled:
            batches = _BATCHES // (8 if theory.slots else 1)
            self.effort = self.effort._replace(needed=_PROMISED / MARGIN, batches=batches)
        self.noise = (0.03 if self.sampled else _PROMISED / MARGIN) * np.sqrt(len(self.groups))
        self.kept: dict[Any, Weights] = {}
        self.evidences: dict[Any, Estimate] = {}
        self.room = most_floats() / 2

    @property
    def events(self) -> int:
        return self.weight_count or super().events

    def __getstate__(self) -> dict[str, Any]:
        """The points are large, and can be made again."""
        return vars(self) | {"kept": {}, "room": most_floats() / 2}

    def values(self, theory: Any) -> list[tuple[float, ...]]:
        """The uncertain parameters' values, for each of a batch."""
        columns = [np.ravel(theory.value_at(slot.path)) for slot in self.theory.slots]
        return list(zip(*(c.tolist() for c in np.broadcast_arrays(*columns)))) or [()]

    def weights(self, values: tuple[float, ...]) -> Weights:
        """The posterior over the weights, kept for later questions while there is room."""
        if values in self.kept:
            return self.kept[values]
        theory = self.theory.bound({s.path: v for s, v in zip(self.theory.slots, values)})
        weights = Weights(theory, self.groups, self.effort._replace(batches=1))
        # More batches are spent only where they can keep the promise, so a refusal comes quickly.
        if 1 < weights.evidence.error / self.effort.needed < np.sqrt(self.effort.batches):
            weights = Weights(theory, self.groups, self.effort)
        self.evidences[values] = weights.evidence
        self.room -= sum(cloud.floats for cloud in weights.clouds.values())
        if self.room > 0 or not self.kept:
            self.kept[values] = weights
        return weights

    def _evidences(self, theory: Any) -> Array:
        found = [self.evidences.get(v) or self.weights(v).evidence for v in self.values(theory)]
        return np.array(found).T

    def solve(self, theory: Any, marginals: bool = True) -> Solution:
        values = np.array(self.values(theory)).T
        return Solution(self._evidences(theory)[0], chances=0.5 + np.arctan(values / 2) / np.pi)

    def accuracy(self, belief: Any) -> tuple[float, bool]:
        if belief.log_total > -np.inf:
            error = float(belief.mean(lambda theory: self._evidences(theory)[1]))
        else:
            error = max((evidence.error for evidence in self.evidences.values()), default=0)
        if error > _UNUSABLE * np.sqrt(len(self.groups)):
            raise NotConverged(
                "The weights could not be integrated. Either some reactions all but contradict the "
                "other trials, or the choices are too few for so many features. Check the "
                "reactions, use fewer features, or lower the variance."
            )
        if error > self.effort.needed:
            raise NotConverged(
                f"The weights could be integrated only to within {MARGIN * error:.2g}, and not "
                f"{_PROMISED}. Give the theory tolerance=0.01 to accept an approximate answer, "
                "which reports its error."
            )
        return MARGIN * max(error, self.effort.tolerance), self.sampled

    def expected(self, values: Any, question: Callable[[Draws], Array], cost: int) -> Array:
        """The posterior mean of some probabilities, with as many points as they need."""
        weights = self.weights(values)

        def estimate(size: int, batch: int) -> Estimate:
            draws = Draws(weights, size, batch)
            return average(question(draws), draws.importance)

        most = self.effort.affordable(8 * (cost + weights.columns))
        return self.effort.refined(estimate, most).value

    def agent(self, agent: Any) -> str:
        """The agent who is asked about. One with no trials is a new person."""
        if agent is not None:
            return as_name(agent, "The agent")
        if len(self.agents) > 1:
            raise BadInput(
                f"There are several agents. Name one, as in agent={self.agents[0]!r}, or give a "
                "new name for a new person."
            )
        return next(iter(self.agents), "agent")

    def new_features(self, features: Any) -> Features | None:
        """The features of options that the theory has not met."""
        if features is None:
            return None
        old, new = self.theory.features, Features(features)
        if old is None:
            raise BadInput("This theory's options have no features. Give it features= too.")
        for name in new.rows.keys() & {*old.rows, *(self.theory.hidden or ())}:
            raise BadInput(f"The theory already describes {name!r}. Give the new one a new name.")
        if not isinstance(features, dict) or any(hasattr(o, "items") for o in features.values()):
            require_known(old.names, new.names, "value for the feature", "New options need each.")
        return new

    def outcomes(self, test: Any, agent: Any = None, features: Any = None, **details: Any) -> Any:
        require_known(details, ["agent", "features"], "argument")
        if isinstance(test, Choice):
            return self.outcomes(test.among, test.agent, features)[test.chose]
        if isinstance(test, Reaction):
            raise BadInput(f"This theory predicts a choice among a list of options, not {test!r}.")
        offer = Offer(self.agent(agent), as_options(test), self.new_features(features), {})
        return {option: offer._replace(place=i) for i, option in enumerate(offer.among)}

    def after(self, trial: Any) -> LogMass:
        if not isinstance(trial, Offer):
            raise trial.refusal("PreferenceTheory")
        taste, options = taste_of(self.theory, trial.agent), list(trial.among)
        log_numbers = np.log(list(trial.among.values()))[:, None, None]

        def shares(draws: Draws) -> Array:
            return softmax(draws.utilities(taste, options, trial.features) + log_numbers)[0]

        def chance(values: tuple[float, ...]) -> float:
            if (self, values) not in trial.found:
                trial.found[self, values] = self.expected(values, shares, len(options))
            return trial.found[self, values][trial.place]

        return lambda t: self.log_evidence(t) + log(np.array(list(map(chance, self.values(t)))))

    def structures(self) -> Iterator[Structure]:
        return iter(self.names)

    def log_joint(self, theory: Any, structures: Sequence[Structure]) -> Array:
        return np.tile(self.log_evidence(theory), (len(structures), 1))

    def links_of(self, structure: Structure) -> tuple[()]:
        return ()

    def tables(self, theory: Any, structure: Structure) -> Tables:
        raise BadInput(
            "Preferences are continuous, so they have no discrete network. Use the hypothesis's "
            "graph, or the posterior's utilities()."
        )

    def graph(self, structure: Structure) -> Any:
        """Each node stands for all of an agent's trials of one kind."""
        graph = digraph([], [])

        def link(cause: tuple[str, str], effect: tuple[str, str]) -> None:
            for name, kind in (cause, effect):
                graph.add_node(name, type=kind, hidden=kind in ("preference", "hidden object"))
            graph.add_edge(cause[0], effect[0])

        trial: Any
        for trial in self.system.trials.tally or [Choice("agent", "option", ["option"])]:
            who = trial.agent
            taste = f"{taste_of(self.theory, who)}'s tastes", "preference"
            if isinstance(trial, Choice):
                effect, cause = (f"{who}'s choices", "choice"), (f"{who}'s options", "options")
                if self.theory.unseen:
                    link(("unseen option", "hidden object"), effect)
            else:
                effect = f"{who}'s reaction to {trial.about}", "reaction"
                hidden = trial.about in (self.theory.hidden or ())
                cause = trial.about, "hidden object" if hidden else "options"
            link(taste, effect)
            link(cause, effect)
        return graph

    def settled(self, rng: np.random.Generator) -> Self:
        settled = copy.copy(self)
        settled.world = int(rng.integers(2**32))
        return settled

    def simulate(
        self, theory: Any, structure: Structure, tests: Sequence[Any], rng: np.random.Generator
    ) -> list[Any]:
        """Each test is a choice, which is made again by the same agent from the same options."""
        if self.theory.unseen or not all(isinstance(test, Choice) for test in tests):
            raise BadInput(
                "To simulate preferences, pass a list of Choice, each to be made again, and use "
                "a theory with unseen=False: a record cannot hold a choice of the unseen option."
            )
        world = World(self.weights(self.values(theory)[0]), self.world)
        odds = {
            test: world.utilities(taste_of(self.theory, test.agent), list(test.among), None).ravel()
            + np.log(list(test.among.values()))
            for test in dict.fromkeys(tests)
        }
        made = {test: [Choice(test.agent, o, test.among) for o in test.among] for test in odds}
        return [made[test][draw(odds[test], rng)] for test in tests]


def _seed(seed: Any) -> int:
    try:
        return int(np.random.default_rng(seed).integers(2**32))
    except (TypeError, ValueError):
        raise BadInput(f"seed is {seed!r}, but it must be a whole number, 0 or more.") from None
