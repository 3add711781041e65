"""The general problem: a list of networks, with likelihoods from their tables and from pgmpy."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from ..errors import BadInput, require_known
from ..networks.bridge import pgmpy_log_likelihood
from ..networks.hypothesis import graph_of
from ..networks.likelihood import log_likelihoods
from ..networks.tables import Tables
from ..numerics import Array, log, logsumexp, require_within, stacked
from .problem import Problem, Solution, Structure, require_columns, sole_effect
from .system import System

_MOST_QUERIES = 50_000
_MOST_CHANCES = 32


class ListedProblem(Problem):
    """Sums over a list. A subclass sets ``edges``, the links of each structure, and `networks`."""

    method = "networks"
    edges: dict[Structure, frozenset[tuple[str, str]]]

    def networks(self, theory: Any) -> list[tuple[Array, Tables]]:
        """Each structure's log prior and tables."""
        raise NotImplementedError

    def describe(self, variables: Sequence[str]) -> None:
        """Set the attributes that follow from the variables and ``edges``, and check the trials."""
        self.variables, self.count = variables, len(self.edges)
        places = {name: i for i, name in enumerate(variables)}
        links = frozenset().union(*self.edges.values())
        self.links = sorted(links, key=lambda link: (places[link[0]], places[link[1]]))
        self.effect = self.effect or sole_effect(variables, self.links)
        self.footprint = self.count * (8 * len(variables) + len(self.system.trials.distinct))
        self.known = self.resolve(self.system.known)
        if self.system.engine == "pgmpy":
            self.method = "pgmpy"

    def log_likelihood(self, theory: Any, structure: Structure, tables: Tables) -> Array:
        """log P(trials | structure, parameters)."""
        tally = self.system.trials.tally
        trials = [self.observation(trial) for trial in tally]
        for trial in trials:
            mend = f"The network {self.label(structure)!r} must have it, or it must be hidden."
            require_known((name for name, _ in trial.do + trial.seen), tables, "variable", mend)
        if self.system.engine == "pgmpy":
            logs: Any = [pgmpy_log_likelihood(tables, trial) for trial in trials]
        else:
            logs = log_likelihoods(tables, trials)
        return sum((row * repeats for row, repeats in zip(logs, tally.values())), np.zeros(1))

    def _joint(self, theory: Any, networks: list[tuple[Array, Tables]]) -> Array:
        rows = []
        for (structure, edges), (prior, tables) in zip(self.edges.items(), networks):
            allowed = all(
                value in (True, self.sign(structure, link)) if link in edges else not value
                for link, value in self.known.items()
            )
            likelihood = self.log_likelihood(theory, structure, tables) if allowed else -np.inf
            rows.append((prior + likelihood)[None])
        return stacked(rows or [np.full((1, 1), -np.inf)])

    def solve(self, theory: Any, marginals: bool = True) -> Solution:
        networks = self.networks(theory)
        joint = self._joint(theory, networks)
        total = logsumexp(joint, 0)
        holds = np.array([[link in edges for edges in self.edges.values()] for link in self.links])
        shares = (
            holds.reshape(len(self.links), len(self.edges))
            @ np.exp(joint - np.maximum(total, -1e300))[: len(self.edges)]
        )
        return Solution(total, shares, self.watched(theory, networks))

    def watched(self, theory: Any, networks: list[tuple[Array, Tables]]) -> Array:
        """The solution's chances: entries from across all the tables."""
        rows = [
            table.values[1:].reshape(-1, table.values.shape[-1])
            for _, tables in (networks if self.theory.slots else ())
            for table in tables.values()
        ]
        entries = stacked([np.zeros((0, 1)), *rows])
        return entries[:: 1 + len(entries) // _MOST_CHANCES]

    def structures(self) -> Iterator[Structure]:
        return iter(self.edges)

    def log_joint(self, theory: Any, structures: Sequence[Structure]) -> Array:
        places = {structure: i for i, structure in enumerate(self.edges)}
        return self._joint(theory, self.networks(theory))[[places[s] for s in structures]]

    def tables(self, theory: Any, structure: Structure) -> Tables:
        return self.networks(theory)[list(self.edges).index(structure)][1]

    def links_of(self, structure: Structure) -> frozenset[tuple[str, str]]:
        return self.edges[structure]

    def sign(self, structure: Structure, link: tuple[str, str]) -> str:
        """The sign of a link that a structure has."""
        return "generative"

    def rebuilt(self, system: System) -> Problem:
        other = copy.copy(self)
        other.system, other.known = system, self.resolve(system.known)
        return other


class YieldedProblem(ListedProblem):
    """For a theory whose ``hypotheses`` yields networks. A structure is a hypothesis's name.

    The theory is called once for each value of its parameters, with plain floats bound.
    """

    smooth = False

    def __init__(self, theory: Any, system: System, example: Any) -> None:
        super().__init__(theory, system)
        self.built: dict[bytes, Any] = {}
        self.examples = self._generate(example)
        self.names = list(self.examples)
        self.edges = {
            name: frozenset((p, v) for v, table in tables.items() for p in table.parents)
            for name, (_, tables) in self.examples.items()
        }
        variables = [v for _, tables in self.examples.values() for v in tables]
        self.describe(list(dict.fromkeys(variables)))
        require_columns(system.trials, self.variables)

    def _generate(self, theory: Any) -> dict[str, tuple[float, Tables]]:
        found: dict[str, tuple[float, Tables]] = {}
        kind = type(theory).__name__
        for hypothesis in theory.hypotheses(self.system.objects):
            if not hasattr(hypothesis, "tables"):
                raise BadInput(
                    f"{kind}.hypotheses must yield Hypothesis objects, not {hypothesis!r}."
                )
            if hypothesis.name in found:
                raise BadInput(
                    f"{kind} yields two hypotheses called {hypothesis.name!r}. Rename one."
                )
            found[hypothesis.name] = (hypothesis.prior, hypothesis.tables)
            mend = "Use a GraphTheory, which needs no list."
            require_within(len(found), 5000, f"{kind} yields {{}} or more networks", mend)
        if not any(prior for prior, _ in found.values()):
            raise BadInput(f"{kind} must yield at least one hypothesis with a prior above 0.")
        return found

    def check(self, probe: Callable[[], Any], nodes: float) -> None:
        what = "Integrating this theory's parameters builds about {} pgmpy networks"
        mend = "Fix a parameter, give it a Discrete prior, or use Candidates with a form."
        require_within(nodes * self.count if self.theory.slots else 0, 2_500_000, what, mend)

    def networks(self, theory: Any) -> list[tuple[Array, Tables]]:
        paths = [slot.path for slot in self.theory.slots]
        each = [self.examples]
        if paths:
            each = [
                self._at(paths, column)
                for column in np.array([theory.value_at(p) for p in paths]).T
            ]
        priors = np.array([[found[name][0] for found in each] for name in self.names])
        return [
            (
                prior,
                {
                    v: table._replace(
                        values=np.concatenate([f[name][1][v].values for f in each], -1)
                    )
                    for v, table in self.examples[name][1].items()
                },
            )
            for name, prior in zip(self.names, log(priors / priors.sum(0)))
        ]

    def _at(self, paths: list[Any], column: Array) -> dict[str, tuple[float, Tables]]:
        """The networks at one value. Later queries visit the same values, so some are kept."""
        key = column.tobytes()
        found = self.built.get(key)
        if found is None:
            found = self._generate(self.theory.bound(dict(zip(paths, column.tolist()))))
            if _outline(found) != _outline(self.examples):
                raise BadInput(
                    f"{type(self.theory).__name__} must yield the same graphs for every value of "
                    "its parameters. Give a hypothesis prior=0 where it does not apply."
                )
            if len(self.built) * self.count * len(self.variables) < 500_000:
                self.built[key] = found
        return found

    def graph(self, structure: Structure) -> Any:
        return self.system.marked(graph_of(self.examples[structure][1]))

    def states(self, variable: str) -> Sequence[Hashable]:
        return next(t[variable].states for _, t in self.examples.values() if variable in t)


def _outline(found: dict[str, tuple[float, Tables]]) -> Any:
    return {
        name: {v: (table.parents, table.states) for v, table in tables.items()}
        for name, (_, tables) in found.items()
    }


class PgmpyProblem(ListedProblem):
    """Another problem's structures and prior, with every likelihood from pgmpy."""

    def __init__(self, inner: Any) -> None:
        super().__init__(inner.source, inner.system)
        self.inner, self.theory, self.effect = inner, inner.theory, inner.effect
        require_within(
            inner.count * max(1, len(inner.system.trials.distinct)),
            _MOST_QUERIES,
            "engine='pgmpy' would make {} queries, one for each structure and distinct trial",
            "Use the default engine.",
        )
        self.edges = {s: frozenset(inner.links_of(s)) for s in inner.structures()}
        self.describe(inner.variables)
        self.known, self.links = {}, inner.links  # the inner prior holds what is known

    def networks(self, theory: Any) -> list[tuple[Array, Tables]]:
        structures = list(self.edges)
        priors: Any = self.inner.log_prior(theory, structures) if structures else []
        return [(prior, self.inner.tables(theory, s)) for prior, s in zip(priors, structures)]

    def watched(self, theory: Any, networks: list[tuple[Array, Tables]]) -> Array:
        return self.inner.chances(theory)

    def graph(self, structure: Structure) -> Any:
        return self.inner.graph(structure)

    def label(self, structure: Structure) -> str:
        return self.inner.label(structure)

    def resolve(self, known: Any) -> Any:
        return self.inner.resolve(known)

    def rebuilt(self, system: System) -> Problem:
        other = copy.copy(self)
        other.system = system
        if system.known is not self.system.known:
            other.inner = self.inner.rebuilt(system)
        return other
