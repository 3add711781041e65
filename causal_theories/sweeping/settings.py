"""Find a theory's parameters by name, and make the theory anew with other values in them."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import BadInput, require_known
from ..inference import Posterior
from ..numerics import Array, most_floats, require_within
from ..parameters import Parameterised, Path
from ..priors import Discrete, describe, is_prior
from ..theories.base import Theory
from ..theories.mixture import Lesson, Mixture, Trained

Teacher = Callable[[Theory, Sequence[Lesson]], Theory]
"""Gives a theory the training that it had before its parameters were changed."""

_ANY_PRIOR = Discrete([0.0])
_FLOATS_PER_SETTING = 16  # its labels and the narrowest row of results


class Settings(NamedTuple):
    """Combinations of values for some parameters."""

    labels: pd.Index
    paths: list[list[Path]]  # for each parameter, its places in the theory
    columns: list[Array]  # for each parameter, its value in each setting

    def placed(self, values: Sequence[object]) -> dict[Path, object]:
        """One value for each parameter, by path."""
        return {path: value for paths, value in zip(self.paths, values) for path in paths}

    def at(self, place: int) -> dict[Path, object]:
        """One setting, by path."""
        return self.placed([column.item(place) for column in self.columns])


def as_settings(theory: Theory, given: Any) -> Settings:
    """From the ``values`` of `sweep`."""
    if not isinstance(given, Mapping | pd.DataFrame):
        raise BadInput(
            f"values maps names to lists, as in {{'strength': [0.5, 1]}}, not {given!r}."
        )
    names = list(given)
    if not names:
        return Settings(pd.RangeIndex(1), [], [])
    places: dict[str, list[Path]] = {}
    for name, path in _named_paths(theory):
        places.setdefault(name, []).append(path)
    require_known(names, places, "parameter")
    paths = [places[name] for name in names]
    if len({path for each in paths for path in each}) < sum(map(len, paths)):
        raise BadInput(f"Two of {names} are the same parameter. Give each theory's once.")

    columns = [_column(name, given[name]) for name in names]
    if isinstance(given, Mapping) and len(names) > 1:
        count = math.prod(map(len, columns))
        limit = most_floats() / _FLOATS_PER_SETTING
        require_within(count, limit, "These values have {} combinations", "Use fewer.")
        columns = [axis.ravel() for axis in np.meshgrid(*columns, indexing="ij")]
    shown = [list(map(_label, column)) if column.dtype == object else column for column in columns]
    if len(names) == 1:
        return Settings(pd.Index(shown[0], name=names[0], tupleize_cols=False), paths, columns)
    return Settings(pd.MultiIndex.from_arrays(shown, names=names), paths, columns)


def _column(name: str, given: Any) -> Array:
    """The values as numbers if they all are, and otherwise as objects."""
    if isinstance(given, str | Mapping) or not np.iterable(given) or not len(given := list(given)):
        raise BadInput(f"The values of {name!r} must be a list of one or more, not {given!r}.")
    if not all(issubclass(kind, Real) for kind in set(map(type, given))):
        return np.fromiter(given, object)
    column = np.array(given)
    if not np.isfinite(column.astype(float)).all():
        raise BadInput(f"The values of {name!r} must be finite numbers, with no blanks.")
    return column


def _label(value: object) -> object:
    return value if isinstance(value, str | Real) else describe(value)


def _named_paths(theory: Theory) -> Iterator[tuple[str, Path]]:
    """Names are those of `Posterior.parameters`. In a mixture, ``"any/miss"`` is one theory's."""
    if isinstance(theory, Trained):
        for name, path in _named_paths(theory.untrained):
            yield name, ("untrained", *path)
    elif isinstance(theory, Mixture):
        for key, part in theory.theories.items():
            for name, path in _named_paths(part):
                yield name, ("theories", key, *path)
                yield f"{key}/{name}", ("theories", key, *path)
    else:
        # A theory names only its uncertain parameters, so make them all uncertain.
        paths = [path for path, value in leaves(theory) if _is_settable(path, value)]
        for slot in theory.bound(dict.fromkeys(paths, _ANY_PRIOR)).slots:
            yield slot.name, slot.path


def _is_settable(path: Path, value: object) -> bool:
    plain_field = len(path) == 1 and isinstance(value, str)
    return value is None or isinstance(value, Real) or is_prior(value) or plain_field


def leaves(node: Any, path: Path = ()) -> Iterator[tuple[Path, object]]:
    """All that a theory was made from, at any depth, with the class of whatever has parts."""
    parts: Any
    if isinstance(node, Parameterised) and dataclasses.is_dataclass(node):
        parts = [(f.name, getattr(node, f.name)) for f in dataclasses.fields(node) if f.init]
    elif isinstance(node, Mapping):
        parts = node.items()
    elif type(node) in (list, tuple):
        parts = enumerate(node)
    else:
        yield path, node
        return
    yield path, type(node)
    for key, part in parts:
        yield from leaves(part, (*path, key))


def with_values(node: Any, values: Mapping[Path, object], teach: Teacher) -> Any:
    """The theory as if it had been written with these values, so each one is checked."""
    if not values:
        return node
    if () in values:
        return values[()]
    below: dict[Any, dict[Path, object]] = {}
    for (key, *rest), value in values.items():
        below.setdefault(key, {})[tuple(rest)] = value
    if isinstance(node, Trained):
        if node.lessons is None:
            raise BadInput("This theory was stored without its training trials. Train it again.")
        return teach(with_values(node.untrained, below["untrained"], teach), node.lessons)
    if isinstance(node, Mapping):
        return {key: with_values(part, below.get(key, {}), teach) for key, part in node.items()}
    if isinstance(node, list | tuple):
        return type(node)(with_values(part, below.get(i, {}), teach) for i, part in enumerate(node))
    fields = {name: with_values(getattr(node, name), some, teach) for name, some in below.items()}
    return dataclasses.replace(node, **fields)


def taught(theory: Theory, lessons: Sequence[Lesson]) -> Theory:
    """The plain `Teacher`."""
    for system, shared in lessons:
        theory = Posterior(theory, system).transfer(shared)
    return theory


def untaught(theory: Theory, lessons: Sequence[Lesson]) -> Theory:
    """A `Teacher` for when only the values are to be checked."""
    return theory
