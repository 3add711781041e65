"""The likelihood of trials under one network, for a batch of values of the parameters.

A forced variable loses its parents and adds no likelihood. A variable with no seen descendant sums
to 1, and is left out. A table whose variables all have values is looked up. The other tables are
factors, whose unseen variables `elimination` sums out. Trials that give values to the same
variables are summed together.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ..evidence.kinds import Observation
from ..numerics import BLOCK, Array, log
from .elimination import Plan, log_sum, plan_sum
from .states import find_state, require_state
from .tables import Tables, ancestral, batch_size

_LACKING = "Every network in which it is forced must have that state."


def log_likelihoods(tables: Tables, trials: Sequence[Observation]) -> Array:
    """log P(what was seen | what was forced), as (trials, batch).

    To see a state that this network lacks has probability 0. To force one is refused.
    """
    result = np.full((len(trials), batch_size(tables)), -np.inf)
    for group in trial_groups(tables, trials):
        result[group.rows] = group.log_likelihoods()
    return result


def trial_groups(tables: Tables, trials: Sequence[Observation]) -> list[TrialGroup]:
    """Group the trials that this network can show by the variables to which they give values."""
    groups: dict[frozenset[str], dict[int, dict[str, int]]] = {}
    for row, trial in enumerate(trials):
        places = _state_places(tables, trial)
        if places is not None:
            groups.setdefault(frozenset(places), {})[row] = places
    return [TrialGroup(tables, trials, places) for places in groups.values()]


def _state_places(tables: Tables, trial: Observation) -> dict[str, int] | None:
    """Each value's place among its variable's states, or None if one that was seen has no place."""
    places = {}
    for name, value in trial.do:
        places[name] = require_state(tables[name].states, value, name, _LACKING)
    for name, value in trial.seen:
        place = find_state(tables[name].states, value)
        if place is None:
            return None
        places[name] = place
    return places


class TrialGroup:
    """Trials that give values to the same variables.

    Attributes
    ----------
    rows
        Their places among all the trials.
    states
        For each variable with a value, the place of its state in each trial.
    forced
        For each variable that any of them forces, whether each does.
    looked_up, summed
        The variables whose tables matter: those with no unseen variable, and the others.
    unseen
        A number for each variable that is summed out.
    """

    def __init__(
        self, tables: Tables, trials: Sequence[Observation], places: dict[int, dict[str, int]]
    ) -> None:
        self.tables, self.rows, self.batch = tables, list(places), batch_size(tables)
        self.states = {
            name: np.array([each[name] for each in places.values()])
            for name in places[self.rows[0]]
        }
        self.forced: dict[str, Array] = {}
        for place, row in enumerate(self.rows):
            for name, _ in trials[row].do:
                if name not in self.forced:
                    self.forced[name] = np.zeros(len(self.rows), bool)
                self.forced[name][place] = True

        always_forced = {name for name, flags in self.forced.items() if flags.all()}
        parents = {name: () if name in always_forced else t.parents for name, t in tables.items()}
        self.looked_up: list[str] = []
        self.summed: list[str] = []
        self.unseen: dict[str, int] = {}
        for name in ancestral(parents, self.states):
            if name not in self.states:
                self.unseen[name] = len(self.unseen)
            if any(variable not in self.states for variable in (name, *parents[name])):
                self.summed.append(name)
            elif name not in always_forced:
                self.looked_up.append(name)

    def scope(self, name: str) -> tuple[str, ...]:
        """The variables along the axes of one table."""
        return (name, *self.tables[name].parents)

    def plan(self) -> Plan:
        """How to sum out the unseen variables. Refuses a sum that is out of reach."""
        sizes = tuple(len(self.tables[name].states) for name in self.unseen)
        scopes = tuple(
            tuple(self.unseen[variable] for variable in self.scope(name) if variable in self.unseen)
            for name in self.summed
        )
        plan = plan_sum(sizes, scopes)
        plan.require_affordable(len(self.rows) * self.batch)
        return plan

    def log_likelihoods(self) -> Array:
        """As (trials, batch)."""
        total = np.zeros((len(self.rows), self.batch))
        for name in self.looked_up:
            values = self.tables[name].values
            cells = tuple(self.states[variable] for variable in self.scope(name))
            fewer_cells_than_trials = values[..., 0].size < len(self.rows)
            logs = log(values)[cells] if fewer_cells_than_trials else log(values[cells])
            if name in self.forced:
                logs[self.forced[name]] = 0
            total += logs
        if self.summed:
            plan = self.plan()
            for trials, batch in blocks(len(self.rows), self.batch, plan.peak):
                factors = [self._factor(name, trials, batch) for name in self.summed]
                total[trials, batch] += log_sum(plan, factors)
        return total

    def _factor(self, name: str, trials: slice, batch: slice) -> Array:
        """A table at some trials' values, as (*unseen variables, trials or 1, batch or 1)."""
        values, scope = batch_part(self.tables[name].values, batch), self.scope(name)
        given = [axis for axis, variable in enumerate(scope) if variable in self.states]
        if not given:
            return values[..., None, :]
        unseen = [axis for axis in range(len(scope)) if axis not in given]
        cells: list[slice | Array] = [slice(None)] * len(unseen)
        cells += [self.states[scope[axis]][trials] for axis in given]
        factor = values.transpose(*unseen, *given, -1)[tuple(cells)]
        if name in self.forced:
            factor[..., self.forced[name][trials], :] = 1
        return factor


def blocks(trials: int, batch: int, floats_each: float) -> Iterator[tuple[slice, slice]]:
    """Cut (trials, batch) into blocks that are small enough to be summed at once."""
    room = max(1, int(BLOCK // max(floats_each, 1)))
    width = min(batch, room)
    height = room // width
    for row in range(0, trials, height):
        for column in range(0, batch, width):
            yield slice(row, row + height), slice(column, column + width)


def batch_part(values: Array, batch: slice) -> Array:
    """Some of a table's batch. A batch of 1 stands for all of it."""
    return values if values.shape[-1] == 1 else values[..., batch]
