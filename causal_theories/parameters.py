"""Find the uncertain parameters inside a theory, and put numbers in their place."""

from __future__ import annotations

import copy
import dataclasses
import math
from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from numbers import Real
from types import FunctionType
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .errors import BadInput, allowed_range, number
from .evidence.names import item_name
from .numerics import Array
from .priors import ROUNDING, Parameter, as_prior, describe, is_categorical, is_prior, support

Path = tuple[Hashable, ...]

PROBABILITY = (0.0, 1.0)
POSITIVE = (0.0, math.inf)
ANY = (-math.inf, math.inf)

_UNSAID = ("form", "structures", "mechanisms")  # in the names of slots
_PLAIN = {float, int, bool, str, type(None)}  # most values are, and need no closer look


class Slot(NamedTuple):
    """An uncertain parameter. A local one is an entry of a mapping, and does not transfer."""

    path: Path
    name: str
    prior: Any
    local: bool


class Parameterised:
    """The base of forms, relations and theories: a frozen dataclass with parameters for fields.

    ``limits`` maps a field to the least and the greatest value that it may take. With
    ``takes_arrays``, such a field may also hold an array, with a value for each of a batch.
    """

    limits: ClassVar[Mapping[str, tuple[float, float]]] = {}
    takes_arrays: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # @dataclass keeps a class's own repr. The one it would write shows a prior's address.
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]

    def __post_init__(self) -> None:
        fields = vars(self)  # a frozen dataclass can be set only through this
        fields.update({name: _detached(value) for name, value in fields.items()})
        for owner in type(self).__mro__:
            for name, (low, high) in vars(owner).get("limits", {}).items():
                field = f"{type(self).__name__}'s {name}"
                fields[name] = checked(getattr(self, name), field, low, high, self.takes_arrays)

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        """The uncertain parameters, at any depth."""
        return tuple(slots_in(self, (), ""))

    def bound(self, values: Mapping[Path, Any]) -> Self:
        """A copy with these values in place of what is at their paths, unchecked."""
        for path, value in values.items():
            self = _replaced(self, path, value)
        return self

    def value_at(self, path: Path) -> Any:
        """What is at a slot's path."""
        node: Any = self
        for key in path:
            node = getattr(node, str(key)) if isinstance(node, Parameterised) else node[key]
        return node

    def changed_fields(self) -> dict[str, str]:
        """A short spelling of each field that differs from its default."""
        if not dataclasses.is_dataclass(self):
            return {}
        fields = sorted(dataclasses.fields(self), key=lambda field: field.kw_only is True)
        spelt = {field: describe(getattr(self, field.name)) for field in fields if field.repr}
        return {
            field.name: text
            for field, text in spelt.items()
            if text not in (describe(field.default), "{}")
        }

    def __repr__(self) -> str:
        shown = (f"{name}={text}" for name, text in self.changed_fields().items())
        return f"{type(self).__name__}({', '.join(shown)})"


def _detached(value: Any) -> Any:
    """A copy of a container and of those inside it, so that the user's later edits are not seen."""
    if type(value) in _PLAIN or isinstance(value, FunctionType | Parameterised):
        return value  # the usual cases, which a theory may meet for each of 100,000 models
    if isinstance(value, Mapping):
        copied = copy.copy(value) if isinstance(value, dict) else {}  # a defaultdict stays one
        for key, item in value.items():
            copied[key] = _detached(item)
        return copied
    if type(value) in (list, tuple):
        return type(value)(map(_detached, value))
    if isinstance(value, np.ndarray) and not value.flags.writeable:  # as a choice is
        return value
    if isinstance(value, set | np.ndarray | pd.Series | pd.DataFrame):
        return value.copy()
    # Graphs, networks and their tables, known without importing either package.
    if any(kind.__module__.startswith(("networkx.", "pgmpy.")) for kind in type(value).__mro__):
        return copy.deepcopy(value)  # pgmpy's own copy() would lose the marks
    return value


def checked(value: Any, field: str, low: float, high: float, arrays: bool = False) -> Parameter:
    """Refuse a parameter that is no number or prior, or that can leave its range.

    In a mapping or a Series each entry is checked, and the keys become names.
    """
    if type(value) is float and low < value < high:
        return value
    if isinstance(value, Real):
        inside = min(max(float(value), low), high)
        return number(inside if abs(inside - float(value)) < ROUNDING else value, field, low, high)
    if arrays and isinstance(value, np.ndarray):
        return checked_array(value, field, low, high)
    if isinstance(value, Mapping | pd.Series):
        for key, item in value.items():
            if isinstance(item, Mapping | pd.Series):
                raise BadInput(
                    f"{field}[{key!r}] is a mapping, but it must be a number or a prior. "
                    "The key of a link is a (cause, effect) pair."
                )
        return {
            _as_names(key): checked(item, f"{field}[{key!r}]", low, high, arrays)
            for key, item in value.items()
        }
    if not is_prior(value):
        raise BadInput(
            f"{field} is {value!r}. Give a number, a scipy.stats distribution or a Discrete."
        )
    least, most = support(as_prior(value))
    if least < low - ROUNDING * abs(low) or most > high + ROUNDING * abs(high):
        example = "stats.beta(2, 2)" if high == 1 else "stats.expon()"
        raise BadInput(
            f"{field} must be {allowed_range(low, high)}, but its prior {describe(value)} runs "
            f"from {least:g} to {most:g}. Use a prior inside that range, such as {example}."
        )
    return value


def checked_array(values: ArrayLike, field: str, low: float, high: float) -> Array:
    """Numbers for a batch, as floats. Refuses any that is outside its range."""
    given = np.asarray(values)
    if given.dtype.kind not in "biuf" or given.ndim > 1 or not given.size:
        raise BadInput(f"{field} must be a number, or a choice among numbers, not {values!r}.")
    least, most = float(given.min()), float(given.max())
    if math.isfinite(least + most) and low <= least and most <= high:
        return given.astype(float, copy=False)
    return given.clip(checked(least, field, low, high), checked(most, field, low, high))


def _as_names(key: Hashable) -> Hashable:
    """Names are always text, so the object 0 is "0"."""
    return tuple(map(str, key)) if isinstance(key, tuple) else str(key)


def slots_in(node: Any, path: Path, name: str, local: bool = False) -> Iterator[Slot]:
    """Walk a theory's fields. A slot is named by its path, less a few plain words."""
    if len(path) == 1 and is_categorical(node):
        return  # a theory sums over such a field itself: see `Theory.categorical_fields`
    if is_prior(node):
        yield Slot(path, name, as_prior(node), local)
    elif isinstance(node, Parameterised):
        for field, value in list(vars(node).items()):
            if type(value) not in _PLAIN and field != "slots":
                label = name if field in _UNSAID else f"{name}.{field}".lstrip(".")
                yield from slots_in(value, (*path, field), label)
    elif isinstance(node, Mapping):
        for key, value in node.items():
            if type(value) not in _PLAIN:
                label = f"{name}[{item_name(key)}]" if name else item_name(key)
                yield from slots_in(value, (*path, key), label, True)
    elif isinstance(node, list | tuple):
        for i, value in enumerate(node):
            yield from slots_in(value, (*path, i), getattr(value, "name", f"{name}[{i}]"), local)


def _replaced(node: Any, path: Path, value: Any) -> Any:
    """A copy of ``node`` with ``value`` at ``path``. Whatever is off that path is shared."""
    if not path:
        return value
    key: Any = path[0]
    if isinstance(node, Parameterised):
        other = object.__new__(type(node))
        vars(other).update(vars(node))
        vars(other).pop("slots", None)
        vars(other)[key] = _replaced(getattr(node, key), path[1:], value)
        return other
    if isinstance(node, Mapping):
        return {**node, key: _replaced(node[key], path[1:], value)}
    return (*node[:key], _replaced(node[key], path[1:], value), *node[key + 1 :])
