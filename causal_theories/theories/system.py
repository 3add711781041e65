"""A system: one set of objects, and all that is known about them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from ..errors import BadInput
from ..evidence.names import distinct_names
from ..evidence.notation import parse_objects
from ..evidence.trials import Trials

if TYPE_CHECKING:
    from networkx import DiGraph

GENERAL_ENGINES = ("auto", "exact", "sample", "pgmpy")
"""What ``engine=`` may be for any theory. A problem lists its others in `Problem.engines`."""

NEW_NAME = "Objects are fixed at infer: list untried ones in objects=, or transfer() to a new set."


class Objects(tuple[str, ...]):
    """The names of a system's objects or variables. ``types`` has the type of each that has one."""

    types: Mapping[str, str] = {}


def as_objects(objects: Any) -> Objects:
    """Take notation, a list of names, or a mapping from names to types."""
    if isinstance(objects, Objects):
        return objects
    if isinstance(objects, str):
        return Objects(parse_objects(objects))
    if not isinstance(objects, Iterable):
        raise BadInput(f"objects= takes a list of names, such as ['A', 'B'], not {objects!r}.")
    if isinstance(objects, pd.Series) and not pd.api.types.is_integer_dtype(objects.index):
        objects = objects.to_dict()  # a column of types, indexed by name
    found = Objects(distinct_names(objects))
    if isinstance(objects, Mapping):
        found.types = dict(zip(found, map(str, objects.values())))
    return found


class System(NamedTuple):
    """The arguments of `infer`, less the theory."""

    objects: Objects
    trials: Trials
    known: Mapping[Any, Any] = {}
    engine: str = "auto"
    seed: int = 0

    def marked(self, graph: DiGraph) -> DiGraph:
        """Give a graph's nodes their types, and mark the hidden ones."""
        for name, marks in graph.nodes.items():
            if name in self.objects.types:
                marks["type"] = self.objects.types[name]
            if name in self.trials.hidden:
                marks["hidden"] = True
        return graph
