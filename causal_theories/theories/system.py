"""A system: one set of objects, and all that is known about them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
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

    @cached_property
    def features(self) -> pd.DataFrame:
        """A row for each name, with the columns of the table that was given as ``objects=``."""
        return pd.DataFrame(index=pd.Index(self, dtype=str))

    @property
    def has_features(self) -> bool:
        """Whether `features` has any column, found without making an empty table."""
        return "features" in vars(self) and len(self.features.columns) > 0

    def with_features(self, features: pd.DataFrame) -> Objects:
        """The objects in this table's index, with their types."""
        other = Objects(features.index)
        other.types, other.features = self.types, features
        return other


def as_objects(objects: Any) -> Objects:
    """Take notation, a list of names, a mapping from names to types, or a table of features."""
    if isinstance(objects, Objects):
        return objects
    if isinstance(objects, str):
        return Objects(parse_objects(objects))
    if isinstance(objects, pd.DataFrame):
        return _from_table(objects)
    if not isinstance(objects, Iterable):
        raise BadInput(f"objects= takes a list of names, such as ['A', 'B'], not {objects!r}.")
    if isinstance(objects, pd.Series) and not pd.api.types.is_integer_dtype(objects.index):
        objects = objects.to_dict()  # a column of types, indexed by name
    found = Objects(distinct_names(objects))
    if isinstance(objects, Mapping):
        found.types = dict(zip(found, map(str, objects.values())))
    return found


def _from_table(table: pd.DataFrame) -> Objects:
    """The names are in the index, or in a column called "object". One called "type" has types."""
    if "object" in table:
        table = table.set_index("object")
    features = table.set_axis(pd.Index(distinct_names(table.index), dtype=str)).copy()
    features.columns = pd.Index(distinct_names(table.columns), dtype=str)
    found = Objects().with_features(features)
    if "type" in features:
        found.types = features["type"].dropna().map(str).to_dict()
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
