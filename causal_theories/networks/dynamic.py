"""Networks over time."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..errors import require_known
from ..numerics import require_within
from .bridge import to_network
from .tables import Table, Tables


def unroll(first: Iterable[Any], later: Iterable[Any], steps: int) -> Any:
    """Unroll a two-slice theory into one pgmpy network, with nodes ``name(0)`` … ``name(steps)``.

    Parameters
    ----------
    first
        The ``TabularCPD`` of each variable at time 0. One with no table in ``later`` does not
        change: it is a single node, under its own name.
    later
        The ``TabularCPD`` of each variable at every later time. A parent called ``"name(t-1)"``
        is that variable one step earlier.
    steps
        The number of slices after the first.
    """
    start, step = (
        {
            cpd.variable: Table(
                tuple(cpd.variables[1:]),
                cpd.values[..., None],
                tuple(cpd.state_names[cpd.variable]),
            )
            for cpd in cpds
        }
        for cpds in (first, later)
    )
    return to_network(unrolled(start, step, steps))


def unrolled(first: Tables, later: Tables, steps: int) -> Tables:
    """`unroll`, on plain tables."""
    require_within(steps, 20_000, "The network would have {} slices", "Use longer steps.")

    def at(name: str, time: int) -> str:
        stem = name.removesuffix("(t-1)")
        return f"{stem}({time - (stem != name)})" if stem in later else stem

    tables = {
        at(name, time): table._replace(parents=tuple(at(parent, time) for parent in table.parents))
        for time in range(steps + 1)
        for name, table in (later if time else first).items()
    }
    parents = (parent for table in tables.values() for parent in table.parents)
    require_known(parents, tables, "parent", "Give it a table, in the first slice too.")
    return tables
