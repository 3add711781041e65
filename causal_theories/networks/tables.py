"""A network as plain tables of conditional probabilities.

Every table has a last axis, the batch, along which one network holds many values of a theory's
parameters. A table that is the same for all of them may have a batch of 1.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..evidence.kinds import Observation
from ..evidence.notation import Link
from ..numerics import Array, most_floats, require_within
from .form_noise import FormNoise
from .noise import Noise, TableNoise
from .states import BINARY, States, require_state

if TYPE_CHECKING:
    from ..forms import Form

_ARRAYS_PER_TABLE = 8  # the arrays of a table's size that a form holds while it fills one
_FREE = -1  # in place of a state, for a variable that is not forced


class Table(NamedTuple):
    """A variable's conditional probabilities. ``values`` is (its state, *parents' states, batch).

    A parent's axis is in the order of the ``states`` of that parent's table.
    ``noise`` is the mechanism's noise, where the values alone do not show it.
    """

    parents: tuple[str, ...]
    values: Array
    states: States = BINARY
    noise: Noise | None = None


Tables = dict[str, Table]
"""A network: the table of each variable."""


def links_in_tables(tables: Tables) -> list[Link]:
    """Each link from a parent to its child."""
    return [(parent, name) for name, table in tables.items() for parent in table.parents]


def noise_in(tables: Tables) -> dict[str, Noise]:
    """Each mechanism's noise. Where none is stated, it is read from the table."""
    return {
        name: table.noise or TableNoise(name, table.parents, table.values)
        for name, table in tables.items()
    }


def causes_in(tables: Tables) -> dict[str, tuple[str, ...]]:
    """Each variable's parents, with any other causes that its noise depends on."""
    return {name: t.parents + (t.noise.unlinked if t.noise else ()) for name, t in tables.items()}


def batch_size(tables: Tables) -> int:
    """How many values of the parameters the tables hold."""
    return max((table.values.shape[-1] for table in tables.values()), default=1)


def averaged(parts: Iterable[tuple[Tables, Array]]) -> Tables:
    """The mean of batches of one network's tables. Each has weights, which together sum to 1."""
    sums: dict[str, Array] = {}
    tables: Tables = {}
    for tables, weights in parts:
        for name, table in tables.items():
            sums[name] = sums.get(name, 0) + (table.values * weights).sum(-1, keepdims=True)
    return {
        name: table._replace(values=np.minimum(sums[name], 1), noise=None)
        for name, table in tables.items()
    }


def ancestral(parents: Mapping[str, Sequence[str]], seen: Iterable[str]) -> list[str]:
    """The seen variables and their ancestors. Every other variable sums to 1."""
    found = set(seen)
    frontier = list(found)
    while frontier:
        new = set(parents[frontier.pop()]) - found
        found |= new
        frontier.extend(new)
    return [name for name in parents if name in found]


def parent_states(names: Sequence[str]) -> dict[str, Array]:
    """For each binary parent, the values 0 and 1 along its own axis of (*parents, batch)."""
    require_within(
        len(names),
        round(math.log2(most_floats() / _ARRAYS_PER_TABLE)),
        "A table would have {} parents",
        "The hypothesis's graph, and the posterior's queries, need no table.",
    )
    return dict(zip(names, np.indices((2,) * len(names) + (1,), sparse=True)))


def binary_table(parents: Sequence[str], no: ArrayLike, yes: ArrayLike) -> Table:
    """A table from the logs of P(0) and P(1), which broadcast to (*parents, batch)."""
    shape = np.broadcast_shapes((2,) * len(parents) + (1,), np.shape(no), np.shape(yes))
    return Table(tuple(parents), np.exp([np.broadcast_to(no, shape), np.broadcast_to(yes, shape)]))


def signed_tables(forms: Mapping[str, Form], links: Mapping[Link, bool]) -> Tables:
    """The network in which each variable follows its form. ``links`` says which are preventive."""
    tables = {}
    for name, form in forms.items():
        parents = {cause: prevents for (cause, effect), prevents in links.items() if effect == name}
        generative = {cause: 1 for cause, prevents in parents.items() if not prevents}
        preventive = {cause: 1 for cause, prevents in parents.items() if prevents}
        table = binary_table(list(parents), *signed_response(form, parents))
        tables[name] = table._replace(noise=FormNoise(name, form, generative, preventive))
    return tables


def signed_response(form: Form, prevents: Mapping[str, bool]) -> tuple[Array, Array]:
    """A form's logs for every value of these parents, which broadcast to (*parents, batch)."""
    states = parent_states(list(prevents))
    causes = {parent: on for parent, on in states.items() if not prevents[parent]}
    preventers = {parent: on for parent, on in states.items() if prevents[parent]}
    absent = len(causes) - np.asarray(sum(causes.values()))
    return form.response(causes, absent, preventers or None)


def simulate_tables(
    tables: Tables, tests: Sequence[Observation], rng: np.random.Generator
) -> list[Observation]:
    """Give each test a value for every variable that it neither forces nor leaves unseen.

    This is ancestral sampling, for all tests at once, from tables with a batch of 1.
    """
    forced = {name: np.full(len(tests), _FREE) for name in tables}
    for row, test in enumerate(tests):
        for name, value in test.do:
            forced[name][row] = require_state(tables[name].states, value, name)

    drawn: dict[str, Array] = {}
    parents = {name: table.parents for name, table in tables.items()}
    for name in TopologicalSorter(parents).static_order():
        table = tables[name]
        cells: list[slice | Array] = [slice(None), *(drawn[parent] for parent in table.parents)]
        columns = table.values[..., 0][tuple(cells)]
        thresholds = columns.reshape(len(table.states), -1).cumsum(0)[:-1]  # (states - 1, tests)
        natural = (rng.random(len(tests)) >= thresholds).sum(0)
        drawn[name] = np.where(forced[name] == _FREE, natural, forced[name])

    values = {
        name: [(name, table.states[place]) for place in drawn[name].tolist()]
        for name, table in tables.items()
    }
    watched = {
        test: [name for name in tables if name not in dict(test.do) and name not in test.unseen]
        for test in set(tests)
    }
    return [
        Observation(test.do, tuple([values[name][row] for name in watched[test]]), test.unseen)
        for row, test in enumerate(tests)
    ]
