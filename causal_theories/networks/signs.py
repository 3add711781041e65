"""Read the sign of each link from the table of its effect.

A link is preventive if raising its cause can lower its effect, and can never raise it: whatever
the other parents' states, and throughout the batch. This is the negative influence of a qualitative
probabilistic network (Wellman 1990). With more than two states, "lower" is in the sense of
stochastic dominance. States are ordered by the numbers that they mean, so no is below yes.

A link that can only raise its effect is generative. So is any other, unless the user marked it as
preventive: one that does both, one that does nothing, and one between states with no order.
"""

from __future__ import annotations

from collections.abc import Collection
from numbers import Real

import numpy as np

from ..evidence.notation import Link
from ..numerics import Array
from .states import States, meanings
from .tables import Tables, links_in_tables

_ROUNDING = 1e-12  # probabilities that differ by less are equal


def preventive_links(tables: Tables, marked: Collection[Link] = ()) -> frozenset[Link]:
    """The links that are preventive. ``marked`` has those that the user says are."""
    found = set()
    for link in links_in_tables(tables):
        changes = _changes(tables, *link)
        raises, lowers = (changes > _ROUNDING).any(), (changes < -_ROUNDING).any()
        table_decides = raises != lowers
        if lowers if table_decides else link in marked:
            found.add(link)
    return frozenset(found)


def _changes(tables: Tables, cause: str, effect: str) -> Array:
    """How each step up in the cause changes the chance that the effect is above each state."""
    table = tables[effect]
    cause_order, effect_order = ascending(tables[cause].states), ascending(table.states)
    if cause_order is None or effect_order is None:
        return np.zeros(0)
    axis = 1 + table.parents.index(cause)
    above = table.values[effect_order[:0:-1]].cumsum(0)
    return np.diff(above.take(cause_order, axis), axis=axis)


def ascending(states: States) -> Array | None:
    """The places of the states from the lowest to the highest, if they all mean numbers."""
    meant = meanings(states)
    if all(isinstance(number, Real | np.bool_) for number in meant):
        return np.argsort(np.array(meant, float))
    return None
