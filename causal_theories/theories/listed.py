"""The general problem: a sum over a list of networks, one at a time."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from ..errors import BadInput, require_known
from ..evidence.kinds import Observation, Trial
from ..evidence.notation import Link
from ..integration.space import Space
from ..networks.bridge import pgmpy_log_likelihood
from ..networks.likelihood import log_likelihoods
from ..networks.states import find_state
from ..networks.tables import Tables, simulate_tables
from ..numerics import NO_ROWS, Array, logsumexp, stacked
from .problem import Bound, LogMass, Problem, Solution, Structure, sole_effect
from .system import System

_WATCHED_PER_PARAMETER = 16  # each is a row of every lattice that the integrator holds


class ListedProblem(Problem):
    """A subclass calls `list_structures`, and defines `log_prior`, `tables` and `chances`.

    Attributes
    ----------
    edges
        The links of each structure.
    """

    method = "networks"
    edges: dict[Structure, frozenset[Link]]

    def list_structures(
        self, edges: dict[Structure, frozenset[Link]], variables: Sequence[str], entries: float
    ) -> None:
        """Set the attributes that follow from these. ``entries`` is the size of all the tables."""
        self.edges, self.variables, self.count = edges, variables, len(edges)
        places = {name: place for place, name in enumerate(variables)}
        links = frozenset[Link]().union(*edges.values())
        self.links = sorted(links, key=lambda link: (places[link[0]], places[link[1]]))
        self.effect = self.effect or sole_effect(variables, self.links)
        self.footprint = 1 + entries + self.count + len(self.system.trials.distinct)
        self.known = self.resolve(self.system.known)
        if self.system.engine == "pgmpy":
            self.method = "pgmpy"

    def log_prior(self, theory: Bound, structures: Sequence[Structure]) -> Array:
        """log P(structure | parameters), as (structures, batch)."""
        raise NotImplementedError

    def preventive(self, structure: Structure) -> Collection[Link]:
        """Those of a structure's links that are preventive."""
        return ()

    def structures(self) -> Iterator[Structure]:
        return iter(self.edges)

    def links_of(self, structure: Structure) -> frozenset[Link]:
        return self.edges[structure]

    # The sum.

    def log_joint(self, theory: Bound, structures: Sequence[Structure]) -> Array:
        if not structures:
            return NO_ROWS
        likelihoods = [
            self.log_likelihood(theory, structure) if self._allowed(structure) else [-np.inf]
            for structure in structures
        ]
        rows = stacked([np.reshape(likelihood, (1, -1)) for likelihood in likelihoods])
        return self.log_prior(theory, structures) + rows

    def _allowed(self, structure: Structure) -> bool:
        """Whether a structure agrees with what is known of the links."""
        for link, value in self.known.items():
            if bool(value) != (link in self.edges[structure]):
                return False
            has_sign = isinstance(value, str)
            if has_sign and (value == "preventive") != (link in self.preventive(structure)):
                return False
        return True

    def log_likelihood(self, theory: Bound, structure: Structure) -> Array:
        """log P(trials | structure, parameters), for each of the batch."""
        tables, (trials, repeats) = self.tables(theory, structure), self._observations
        mend = f"The network {self.label(structure)!r} must have it, or it must be hidden."
        for trial in trials:
            require_known((name for name, _ in trial.do + trial.seen), tables, "variable", mend)
        if not trials:
            return np.zeros(1)
        if not all(_can_force(tables, trial) for trial in trials):
            return np.array([-np.inf])
        if self.system.engine == "pgmpy":
            logs = np.array([pgmpy_log_likelihood(tables, trial) for trial in trials])
        else:
            logs = log_likelihoods(tables, trials)
        return (logs * repeats).sum(0)

    @cached_property
    def _observations(self) -> tuple[list[Observation], Array]:
        """The distinct trials, and a column of how many times each happened."""
        tally = self.system.trials.tally
        return list(map(self.observation, tally)), np.array(list(tally.values()))[:, None]

    def log_evidence(self, theory: Bound) -> Array:
        return logsumexp(self.log_joint(theory, list(self.edges)), 0)

    def solve(self, theory: Bound, marginals: bool = True) -> Solution:
        solution = super().solve(theory) if marginals else Solution(self.log_evidence(theory))
        if not self._watched:
            return solution
        return solution._replace(chances=self.chances(theory)[self._watched])

    def chances(self, theory: Bound) -> Array:
        """Every number through which the parameters reach the trials, as (rows, batch)."""
        raise NotImplementedError

    @cached_property
    def _watched(self) -> list[int]:
        """A few rows of `chances` for each continuous parameter, among those that it moves."""
        space = Space([self.theory.slots])
        if not space.continuous:
            return []
        values = space.typical()
        before = self.chances(space.bind(0, self.theory, values))
        watched: set[int] = set()
        for parameter in range(len(space.continuous)):
            moved = values.copy()
            moved[parameter] = np.roll(values[parameter], 1)
            after = self.chances(space.bind(0, self.theory, moved))
            # Many entries are copies of each other, as in the slices of a dynamic network.
            _, rows = np.unique(np.hstack([before, after]), axis=0, return_index=True)
            rows = rows[(before[rows] != after[rows]).any(1)]
            watched.update(rows[:: 1 + len(rows) // _WATCHED_PER_PARAMETER].tolist())
        return sorted(watched)

    # The same sum with more evidence.

    def rebuilt(self, system: System) -> Self:
        other = copy.copy(self)
        other.system, other.known = system, self.resolve(system.known)
        vars(other).pop("_observations", None)
        return other

    def after(self, trial: Trial) -> LogMass:
        """A network that is still possible must say what follows from whatever is forced."""
        log_mass, asked = super().after(trial), self.observation(trial)
        doubtful = [
            f"{name}={value!r}"
            for name, value in asked.do
            if find_state(self.forcible_states(name), value) is None
        ]

        def checked_log_mass(theory: Bound) -> Array:
            for structure, joint in zip(self.edges, self.log_joint(theory, list(self.edges))):
                if joint.max() > -np.inf and not _can_force(self.tables(theory, structure), asked):
                    raise BadInput(
                        f"The network {self.label(structure)!r} lacks a state in "
                        f"do({', '.join(doubtful)}), so it does not say what follows. Give it "
                        "that state, with probability 0, or force another."
                    )
            return log_mass(theory)

        return checked_log_mass if doubtful else log_mass

    # Trials.

    def observation(self, trial: Trial) -> Observation:
        """Refuses a value that no network has, and spells the others as `states` does."""
        row = super().observation(trial)
        require_known((name for name, _ in row.do + row.seen), self._variable_set, "variable")
        return Observation(self.spelt(row.do), self.spelt(row.seen), row.unseen)

    @cached_property
    def _variable_set(self) -> frozenset[str]:
        return frozenset(self.variables)

    def simulate(
        self, theory: Bound, structure: Structure, tests: Sequence[Trial], rng: np.random.Generator
    ) -> list[Trial]:
        """Hidden variables stay unseen, and the outcome of a placement is read by its name."""
        tables, asked = self.tables(theory, structure), {}
        mend = f"The network {self.label(structure)!r} must have it."
        for test in dict.fromkeys(tests):
            row = self.observation(test)
            require_known(dict(row.do), tables, "variable", mend)
            asked[test] = row.hiding([*row.unseen, *self.hidden]) if test.has_variables else row
        rows = simulate_tables(tables, [asked[test] for test in tests], rng)
        return [
            test.completed(self._as_outcome(row) if test.places_objects else row, self.effect)
            for test, row in zip(tests, rows)
        ]

    def _as_outcome(self, row: Observation) -> Observation:
        """The row of a placement, with 1 if the effect occurred, and otherwise 0."""
        effect = str(self.effect)
        occurred = self.spelt([(effect, dict(row.seen)[effect])]) == self.spelt([(effect, 1)])
        return row._replace(seen=((effect, int(occurred)),))


def _can_force(tables: Tables, trial: Observation) -> bool:
    """Whether a network has each state that a trial forces."""
    return all(find_state(tables[name].states, value) is not None for name, value in trial.do)
