"""Networks as plain tables."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from ..errors import require_known
from ..evidence.kinds import Observation
from ..numerics import Array, most_floats, require_within

BINARY = (0, 1)


class Table(NamedTuple):
    """A variable's conditional probabilities. ``values`` is (own state, *parents, batch)."""

    parents: tuple[str, ...]
    values: Array
    states: tuple[Hashable, ...] = BINARY


Tables = dict[str, Table]
Factor = tuple[tuple[str, ...], Array]  # the last axis is the batch


def parent_states(names: Sequence[str]) -> dict[str, Array]:
    """For each binary parent, its states along its own axis of a table."""
    require_within(
        len(names),
        np.log2(most_floats()).round() - 3,
        "A table would have {} parents",
        "The hypothesis's graph, and the posterior's queries, need no table.",
    )
    return dict(zip(names, np.indices((2,) * len(names) + (1,), sparse=True)))


def binary_table(parents: Sequence[str], no: Any, yes: Any) -> Table:
    """A table from the logs of P(0) and P(1), which broadcast to (*parents, batch)."""
    shape = np.broadcast_shapes((2,) * len(parents) + (1,), np.shape(no), np.shape(yes))
    return Table(tuple(parents), np.exp([np.broadcast_to(no, shape), np.broadcast_to(yes, shape)]))


def state_indices(tables: Tables, trial: Observation) -> dict[str, int]:
    """The place of each forced or seen value among its variable's states."""
    indices = {}
    for name, value in trial.do + trial.seen:
        states = tables[name].states
        require_known([value], states, f"state of {name!r}:")
        indices[name] = states.index(value)
    return indices


def simulate_tables(
    tables: Tables, tests: Sequence[Observation], rng: np.random.Generator
) -> list[Observation]:
    """Draw every variable that a test neither forces nor leaves unseen."""
    forced = [state_indices(tables, test) for test in tests]
    drawn: dict[str, Any] = {}
    for name in TopologicalSorter({v: t.parents for v, t in tables.items()}).static_order():
        parents, values, states = tables[name]
        columns = values[..., 0][:, *map(drawn.get, parents)].reshape(len(states), -1)
        natural = (rng.random(len(tests)) >= columns.cumsum(0)[:-1]).sum(0)
        drawn[name] = np.array([do.get(name, state) for do, state in zip(forced, natural)], int)
    return [
        test._replace(
            seen=tuple(
                (name, table.states[drawn[name][row]])
                for name, table in tables.items()
                if name not in forced[row] and name not in test.unseen
            )
        )
        for row, test in enumerate(tests)
    ]


def ancestral(parents: Mapping[str, Sequence[str]], seen: Iterable[str]) -> list[str]:
    """The seen variables and their ancestors. Every other variable sums to 1."""
    found = set(seen)
    frontier = list(found)
    while frontier:
        new = set(parents[frontier.pop()]) - found
        found |= new
        frontier.extend(new)
    return [name for name in parents if name in found]


def signed_tables(forms: Mapping[str, Any], links: Mapping[tuple[str, str], bool]) -> Tables:
    """The network in which each variable follows its form. ``links`` says which are preventive."""
    tables = {}
    for name, form in forms.items():
        states = parent_states([cause for cause, effect in links if effect == name])
        on = {cause: state for cause, state in states.items() if not links[cause, name]}
        preventers = {cause: state for cause, state in states.items() if cause not in on}
        absent = len(on) - np.asarray(sum(on.values()))
        tables[name] = binary_table(list(states), *form.response(on, absent, preventers or None))
    return tables
