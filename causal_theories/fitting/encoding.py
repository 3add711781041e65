"""Turn a fit's data and settings into what JSON can hold, and back.

Text, finite numbers, booleans, None, lists and most dicts stand for themselves. Anything else is a
dict with a ``"type"``. The package's own objects go under their public names, with the arguments
that make them, so a file outlives changes to what is inside them. Decoding runs no code from the
file: it calls only the constructors in this module, the package's public dataclasses, and
scipy.stats distributions.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ..errors import BadInput, TooLarge
from ..evidence.kinds import Observation, Placement, Trial
from ..evidence.trials import Trials
from ..priors import is_prior
from ..theories.system import Objects
from .conditions import Condition
from .questions import Prediction
from .ranges import Range
from .responses import Response
from .study import Study

Json = Any
"""What the json module reads and writes."""

_PUBLIC_MODULES = ("", ".fitting", ".baselines", ".studies")
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}


def public(name: str) -> Any:
    """What users know by this name, or None. Some of it is above this package, hence the search."""
    if not name.startswith("_"):
        for module in _PUBLIC_MODULES:
            found = getattr(import_module(f"causal_theories{module}"), name, None)
            if found is not None:
                return found
    return None


def left_out(*args: object, **kwargs: object) -> NoReturn:
    """Stands for code that a file could not hold."""
    raise BadInput(
        "This needs code that the fit's file could not hold. Give it back, as in "
        "load_fit(path, model=..., study=...)."
    )


class Encoder:
    """Encodes values. ``whole`` turns false once it has had to put a stand-in for one."""

    def __init__(self) -> None:
        self.whole = True

    def __call__(self, value: Any) -> Json:
        if isinstance(value, np.number | np.bool_ | np.ndarray):
            value = value.tolist()
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else {"type": "float", "text": str(value)}
        if isinstance(value, Objects) and value.has_features:
            return self(value.features)
        if isinstance(value, Objects):
            return self(dict(value.types) or list(value))
        if isinstance(value, Placement | Observation):
            return self._called(type(value).__name__, value._asdict())
        if isinstance(value, list):
            return [self(item) for item in value]
        for name, kind in _COLLECTIONS.items():
            if isinstance(value, kind):
                items = value if isinstance(value, tuple) else sorted(value, key=repr)
                return {"type": name, "items": self(list(items))}
        if isinstance(value, Mapping):
            if all(isinstance(key, str) and key != "type" for key in value):
                return {key: self(item) for key, item in value.items()}
            return {"type": "dict", "items": self([list(pair) for pair in value.items()])}
        return self._object(value)

    def _called(self, name: str, arguments: Mapping[str, Any]) -> Json:
        return {"type": name} | {key: self(argument) for key, argument in arguments.items()}

    def _object(self, value: Any) -> Json:
        from networkx import DiGraph

        if isinstance(value, pd.DataFrame):
            return self._called("table", _table_arguments(value))
        if isinstance(value, pd.Timestamp | pd.Timedelta):
            return {"type": type(value).__name__, "text": value.isoformat()}
        if isinstance(value, DiGraph):
            nodes, edges = list(value.nodes(data=True)), list(value.edges(data=True))
            return self._called("graph", {"nodes": nodes, "edges": edges})
        if isinstance(value, Trials):
            return self._called("Trials", _trials_arguments(value))
        if isinstance(value, Study):
            return self._called("Study", _study_arguments(value))
        if isinstance(value, Condition):
            return self._called("Condition", _condition_arguments(value))
        if dataclasses.is_dataclass(value) and public(type(value).__name__) is type(value):
            return self._called(type(value).__name__, _fields(value))
        if is_prior(value) and (arguments := _distribution_arguments(value)):
            return self._called("distribution", arguments)
        self.whole = False
        return self._stand_in(value)

    def _stand_in(self, value: Any) -> Json:
        """Something with which the rest of the fit can still be built."""
        if isinstance(value, Trial):
            return self(Placement((), None))
        if isinstance(value, Response):
            for base in type(value).__mro__:
                if public(base.__name__) is base:
                    return {"type": base.__name__}
            return None
        if is_prior(value):
            return self(Range("", value).ends)
        return {"type": "left out"}


def _fields(value: Any) -> dict[str, Any]:
    return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}


def _distribution_arguments(prior: Any) -> dict[str, Any] | None:
    """Of one of SciPy's named distributions. Any other holds code."""
    from scipy import stats

    family = vars(prior).get("dist")
    if family is None or type(vars(stats).get(family.name)) is not type(family):
        return None
    return {"name": family.name, "args": list(prior.args), "keywords": prior.kwds}


def _trials_arguments(trials: Trials) -> dict[str, Any]:
    return {
        "distinct": list(trials.distinct),
        "codes": trials.codes,
        "repeats": trials.repeats,
        "names": list(trials.names),
        "hidden": trials.hidden,
        "extra": trials.extra,
    }


def _condition_arguments(condition: Condition) -> dict[str, Any]:
    arguments = _fields(condition)
    if condition.structures:
        with suppress(TooLarge):
            if condition.structures == condition.replace(structures="all").structures:
                arguments["structures"] = "all"  # which may be hundreds
    return arguments


def _study_arguments(study: Study) -> dict[str, Any]:
    return {
        "conditions": study.conditions,
        "rows": study.rows,
        "scale": list(study.scale),
        "bipolar": study.scale.bipolar,
        "name": study.name,
        "citation": study.citation,
        "notes": study.notes,
    }


def _table_arguments(table: pd.DataFrame) -> dict[str, Any]:
    index = []
    if not (table.index.equals(pd.RangeIndex(len(table))) and table.index.name is None):
        levels = range(table.index.nlevels)
        index = [_column(table.index.get_level_values(level).to_series()) for level in levels]
    return {
        "columns": [_column(column) for _, column in table.items()],
        "index": index,
        "length": len(table),
        "heading": table.columns.name,
        "approximate": bool(table.attrs.get("approximate")),
    }


def _column(column: pd.Series) -> dict[str, Any]:
    blank = column.isna().tolist()
    values = [None if gap else _cell(cell) for cell, gap in zip(column.tolist(), blank)]
    arguments = {"name": column.name, "dtype": str(column.dtype), "values": values}
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = [_cell(category) for category in column.cat.categories]
        arguments |= {"categories": categories, "ordered": bool(column.cat.ordered)}
    return arguments


def _cell(cell: Any) -> Any:
    """No fit depends on a cell of an unusual type, so its text will do."""
    usual = str | int | float | np.number | np.bool_ | tuple | list | frozenset | set | dict
    return cell if isinstance(cell, usual | pd.Timestamp | pd.Timedelta) else str(cell)


def decoded(data: Json) -> Any:
    """The inverse of an `Encoder`. What is malformed raises whatever it runs into."""
    if isinstance(data, list):
        return [decoded(item) for item in data]
    if not isinstance(data, dict):
        return data
    arguments = {key: decoded(item) for key, item in data.items() if key != "type"}
    if "type" not in data:
        return arguments
    name = data["type"]
    if name in _COLLECTIONS:
        return _COLLECTIONS[name](arguments["items"])
    if name in _CONSTRUCTORS:
        return _CONSTRUCTORS[name](**arguments)
    kind = public(name)
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
        raise BadInput(f"It holds a value of the unknown type {name!r}.")
    return kind(**arguments)


def _table(
    columns: list[dict[str, Any]],
    index: list[dict[str, Any]],
    length: int,
    heading: str | None,
    approximate: bool,
) -> pd.DataFrame:
    parts = [_series(**column) for column in columns]
    if any(len(part) != length for part in parts):
        raise BadInput("A table has columns of different lengths.")
    table = pd.DataFrame(dict(enumerate(parts)), pd.RangeIndex(length))
    table.columns = pd.Index([part.name for part in parts], name=heading, tupleize_cols=False)
    if index:
        table = table.set_index([_series(**level) for level in index])
    if approximate:
        table.attrs["approximate"] = True
    return table


def _series(name: Any, dtype: str, values: list[Any], **categorical: Any) -> pd.Series:
    if categorical:
        return pd.Series(pd.Categorical(values, **categorical), name=name)
    if dtype == "str":  # before pandas 3, this dtype would turn a blank into the word None
        return pd.Series(values, name=name)
    return pd.Series(values, dtype=dtype, name=name)


def _graph(nodes: list[Any], edges: list[Any]) -> Any:
    from networkx import DiGraph

    graph = DiGraph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from(edges)
    return graph


def _distribution(name: str, args: list[float], keywords: dict[str, float]) -> Any:
    from scipy import stats

    family = vars(stats).get(name)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise BadInput(f"SciPy has no distribution called {name!r}.")
    return family(*args, **keywords)


def study_with_rows(conditions: dict[str, Condition], rows: pd.DataFrame, **rest: Any) -> Study:
    """A study with just these `Study.rows`, which reading them afresh might reorder or retype."""
    sample = rows[["condition", "object", "response"]].head(1)
    return Study(conditions, sample, **rest).with_rows(rows)


_CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    "float": lambda text: float(text),
    "dict": lambda items: dict(items),
    "Timestamp": lambda text: pd.Timestamp(text),
    "Timedelta": lambda text: pd.Timedelta(text),
    "table": _table,
    "graph": _graph,
    "distribution": _distribution,
    "Placement": Placement,
    "Observation": Observation,
    "Trials": Trials.coded,
    "Prediction": lambda test, option, details: Prediction(test, option, **details),
    "Study": study_with_rows,
    "left out": lambda: left_out,
}
