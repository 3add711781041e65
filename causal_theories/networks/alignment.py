"""Line up each table with its parents' tables, by the names of their states."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ..errors import BadInput
from ..numerics import Array
from .states import States, find_state
from .tables import Table, Tables


class WrittenTable(NamedTuple):
    """A table as a user wrote it, with its own names and order for the states of each parent.

    ``values`` is (its state, *parents' states).
    """

    parents: tuple[str, ...]
    values: Array
    states: States
    parents_states: tuple[States, ...]


def aligned_tables(written: Mapping[str, WrittenTable], where: str) -> Tables:
    """Put each parent's axis in the order of that parent's own table. ``where`` is for messages."""
    tables = {}
    for name, table in written.items():
        values = table.values
        for axis, (parent, listed) in enumerate(zip(table.parents, table.parents_states), 1):
            if listed != written[parent].states:
                what = f"In {where}, the table of {name!r} gives {parent!r}"
                values = values.take(state_order(written[parent].states, listed, what), axis)
        tables[name] = Table(table.parents, values[..., None], table.states)
    return tables


def state_order(states: States, listed: States, what: str) -> list[int]:
    """The place of each of a variable's states among those that another table lists for it.

    A table that names no states follows the order of those that are named. If that would make 0
    mean yes, there is no telling which was meant, and it is refused.
    """
    places = [find_state(listed, state) for state in states]
    by_name = [place for place in places if place is not None]
    all_named = len(set(by_name)) == len(states)
    if is_unnamed(listed) and not is_unnamed(states) and len(listed) == len(states):
        by_position = list(range(len(states)))
        are_numbers = all(isinstance(state, int) for state in states)
        if not all_named:
            return by_position
        if by_name == by_position or are_numbers:
            return by_name
    elif all_named:
        return by_name
    raise BadInput(
        f"{what} the states {list(listed)}, but it has the states {list(states)}. "
        "Give both tables the same names in state_names=, in any order."
    )


def is_unnamed(states: States) -> bool:
    """Whether these are 0, 1, 2 and so on, which pgmpy gives a variable with no names."""
    return all(type(state) is int and state == place for place, state in enumerate(states))
