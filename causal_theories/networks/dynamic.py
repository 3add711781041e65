"""Unroll a dynamic Bayesian network, given as two slices of time, into an ordinary network."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, TypeVar

from ..errors import BadInput, require_known, whole
from ..numerics import require_within
from .alignment import WrittenTable, aligned_tables, is_unnamed, state_order
from .bridge import read_cpds, to_network
from .tables import Table

if TYPE_CHECKING:
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

_EARLIER = "(t-1)"
_MOST_STEPS = 20_000  # pgmpy takes about a second for each variable at that length

_AnyTable = TypeVar("_AnyTable", Table, WrittenTable)


def unroll(
    first: Iterable[TabularCPD], later: Iterable[TabularCPD], steps: int
) -> DiscreteBayesianNetwork:
    """Unroll a two-slice theory into one pgmpy network, with nodes ``name(0)`` … ``name(steps)``.

    Parameters
    ----------
    first
        The ``TabularCPD`` of each variable at time 0. One with no table in ``later`` does not
        change: it is a single node, under its own name.
    later
        The ``TabularCPD`` of each variable at every later time. A parent called ``"name(t-1)"``
        is that variable one step earlier. States are matched by name, in any order.
    steps
        The number of slices after the first.
    """
    start, step = read_cpds(first, "first="), read_cpds(later, "later=")
    for name in start.keys() & step.keys():
        start[name] = _named_like(start[name], step[name], f"first= gives {name!r}")
        step[name] = _named_like(step[name], start[name], f"later= gives {name!r}")
    written = unrolled(start, step, whole(steps, "steps", least=0))
    try:
        TopologicalSorter({name: table.parents for name, table in written.items()}).prepare()
    except CycleError as error:
        raise BadInput(
            f"There is a cycle: {' -> '.join(error.args[1])}. Add {_EARLIER!r} to a parent's name "
            "to take it from the step before."
        ) from None
    return to_network(aligned_tables(written, "the unrolled network"))


def _named_like(table: WrittenTable, other: WrittenTable, what: str) -> WrittenTable:
    """A table that names no states takes the names that its variable has in the other slice."""
    if not is_unnamed(table.states) or is_unnamed(other.states):
        return table
    order = state_order(other.states, table.states, what)
    return table._replace(values=table.values[order], states=other.states)


def unrolled(
    first: Mapping[str, _AnyTable], later: Mapping[str, _AnyTable], steps: int
) -> dict[str, _AnyTable]:
    """The tables of every slice, with the time in their names and in their parents' names."""
    require_within(steps, _MOST_STEPS, "The network would have {} slices", "Use longer steps.")

    def node(name: str, time: int) -> str:
        variable = name.removesuffix(_EARLIER)
        if variable not in later:
            return variable
        return f"{variable}({time - 1 if name.endswith(_EARLIER) else time})"

    tables = {}
    for time in range(steps + 1):
        for name, table in (later if time else first).items():
            parents = tuple(node(parent, time) for parent in table.parents)
            tables[node(name, time)] = table._replace(parents=parents)
    needed = (parent for table in tables.values() for parent in table.parents)
    require_known(needed, tables, "parent", "Give it a table, in the first slice too.")
    return tables
