"""Find the uncertain parameters inside a theory, and put numbers in their place."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

from .errors import BadInput
from .priors import as_prior, describe, is_prior, support

Path = tuple[Hashable, ...]

PROBABILITY = (0.0, 1.0)
POSITIVE = (0.0, math.inf)
ANY = (-math.inf, math.inf)


class Slot(NamedTuple):
    """An uncertain parameter. A local one is an entry of a mapping, and does not transfer."""

    path: Path
    name: str
    prior: Any
    local: bool


class Parameterised:
    """The base of forms, relations and theories: a frozen dataclass with parameters for fields.

    ``limits`` maps a field to the least and the greatest value that it may take.
    """

    limits: ClassVar[Mapping[str, tuple[float, float]]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # @dataclass keeps a class's own repr. The one it would write shows a prior's address.
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]

    def __post_init__(self) -> None:
        for owner in type(self).__mro__:
            for name, limits in vars(owner).get("limits", {}).items():
                field = f"{type(self).__name__}'s {name}"
                vars(self)[name] = checked(getattr(self, name), field, *limits)

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        """The uncertain parameters, at any depth."""
        return tuple(_slots(self, (), ""))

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

    def __repr__(self) -> str:
        shown = [
            f"{field.name}={describe(value)}"
            for field in sorted(dataclasses.fields(self), key=lambda f: f.kw_only is True)  # type: ignore[arg-type]
            if describe(value := getattr(self, field.name)) not in (describe(field.default), "{}")
        ]
        return f"{type(self).__name__}({', '.join(shown)})"


def checked(value: Any, field: str, low: float, high: float) -> Any:
    """Refuse a parameter that is no number or prior, or that can leave its range."""
    if isinstance(value, Mapping):
        return {key: checked(item, f"{field}[{key!r}]", low, high) for key, item in value.items()}
    allowed = f"between {low:g} and {high:g}" if high < math.inf else f"at least {low:g}"
    if isinstance(value, Real):
        if not (low <= float(value) <= high and math.isfinite(value)):
            allowed = allowed if math.isfinite(value) else "finite"
            raise BadInput(f"{field} is {value}, but it must be {allowed}.")
        return float(value)
    if is_prior(value):
        least, most = support(as_prior(value))
        if least < low or most > high:
            example = "stats.beta(2, 2)" if high == 1 else "stats.expon()"
            raise BadInput(
                f"{field} must be {allowed}, but its prior {describe(value)} runs from "
                f"{least:g} to {most:g}. Use a prior inside that range, such as {example}."
            )
        return value
    raise BadInput(
        f"{field} is {value!r}. Give a number, a scipy.stats distribution or a Discrete."
    )


def _slots(node: Any, path: Path, name: str, local: bool = False) -> Iterator[Slot]:
    if is_prior(node):
        yield Slot(path, name, as_prior(node), local)
    elif isinstance(node, Parameterised):
        for field, value in list(vars(node).items()):
            if field != "slots":
                label = name if field == "form" else f"{name}.{field}".lstrip(".")
                yield from _slots(value, (*path, field), label)
    elif isinstance(node, Mapping):
        for key, value in node.items():
            label = "->".join(map(str, key)) if isinstance(key, tuple) else key
            yield from _slots(value, (*path, key), f"{name}[{label}]" if name else str(label), True)
    elif isinstance(node, list | tuple):
        for i, value in enumerate(node):
            yield from _slots(value, (*path, i), getattr(value, "name", f"{name}[{i}]"), local)


def _replaced(node: Any, path: Path, value: Any) -> Any:
    if not path:
        return value
    key: Any = path[0]
    if isinstance(node, Parameterised):
        copy = object.__new__(type(node))
        vars(copy).update(vars(node))
        vars(copy).pop("slots", None)
        vars(copy)[key] = _replaced(getattr(node, key), path[1:], value)
        return copy
    if isinstance(node, Mapping):
        return {**node, key: _replaced(node[key], path[1:], value)}
    return (*node[:key], _replaced(node[key], path[1:], value), *node[key + 1 :])
