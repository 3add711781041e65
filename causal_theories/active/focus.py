"""What a learner wants to know, as a partition of the hypotheses.

The information about a link, or about any function of a hypothesis, is the information about which
class of a partition holds the truth. A *focus* is a function from some theories' joint tables to
the class of each of their structures, with the classes numbered from 0.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from ..errors import BadInput, listing, require_known
from ..evidence.notation import Link, parse_links
from ..networks.hypothesis import Hypothesis
from ..numerics import Array
from ..theories.hypotheses import Generated
from ..theories.joint_table import JointTable
from ..theories.problem import Problem
from .weights import PosteriorWeights, possible

KEYWORDS = ("all", "structure", "form")


@dataclass(frozen=True)
class SomeLinks:
    """Which of some links exist. Each comes with whether it counts only if it is preventive."""

    links: tuple[tuple[Link, bool], ...]

    def __call__(self, tables: Sequence[JointTable]) -> Array:
        parts = []
        for table in tables:
            flags = np.zeros((table.size, len(self.links)), bool)
            columns = {link: column for column, link in enumerate(table.problem.links)}
            for place, (link, preventive) in enumerate(self.links):
                if link in columns:
                    has = table.prevents if preventive else table.has_link
                    flags[:, place] = has[:, columns[link]]
            parts.append(np.packbits(flags, axis=1))
        return numbered_rows(np.concatenate(parts))


@dataclass(frozen=True)
class FunctionValue:
    """The value of a user's function. It sees only the hypotheses that are still possible."""

    function: Callable[[Hypothesis], object]

    def __call__(self, tables: Sequence[JointTable]) -> Array:
        numbers: dict[Hashable, int] = {}
        parts = []
        for table in tables:
            classes = np.zeros(table.size, np.intp)  # the others have no weight in any class
            for place in np.flatnonzero(possible(PosteriorWeights(table).log_masses[0])).tolist():
                value = self.function(Generated(table.belief, table.structure(place), math.nan))
                classes[place] = numbers.setdefault(by_value(value), len(numbers))
            parts.append(classes)
        return np.concatenate(parts)


Focus: TypeAlias = SomeLinks | FunctionValue

About: TypeAlias = Literal["all", "structure", "form"] | Focus
"""What information can be about, once it has been read."""


def read_about(given: Any, problems: Sequence[Problem]) -> About:
    """Read ``about=``, and check it against the theories' variables and links."""
    if isinstance(given, SomeLinks | FunctionValue):
        return given
    if callable(given):
        return FunctionValue(given)
    if isinstance(given, str) and given in KEYWORDS:
        return given  # type: ignore[return-value]
    variables = list(dict.fromkeys(name for problem in problems for name in problem.variables))
    allowed = _links_of(problems)
    is_link = isinstance(given, tuple) and len(given) == 2 and all(map(np.isscalar, given))
    several = isinstance(given, Iterable) and not (is_link or isinstance(given, str))
    links = [
        link
        for item in (given if several else [given])
        for link in _asked(item, variables, allowed)
    ]
    if not links:
        raise BadInput(f"about={given!r} names no link. Give one, as in 'x -> y'.")
    return SomeLinks(tuple(links))


def every_link(tables: Sequence[JointTable]) -> SomeLinks:
    """What ``about="structure"`` means."""
    return SomeLinks(tuple((link, False) for link in _links_of(t.problem for t in tables)))


def numbered_rows(rows: Array) -> Array:
    """A number for each row, from 0, that equal rows share."""
    if not rows.shape[1]:
        return np.zeros(len(rows), np.intp)
    order = np.lexsort(rows.T)
    differs = (rows[order[1:]] != rows[order[:-1]]).any(axis=1)
    numbers = np.zeros(len(rows), np.intp)
    numbers[order[1:]] = np.cumsum(differs)
    return numbers


def _links_of(problems: Iterable[Problem]) -> list[Link]:
    return list(dict.fromkeys(link for problem in problems for link in problem.links))


def _asked(item: Any, variables: list[str], allowed: list[Link]) -> list[tuple[Link, bool]]:
    """The links in a pair, in notation, or from one variable."""
    asked: Mapping[Link, str | bool] | None = None
    if isinstance(item, tuple | list) and len(item) == 2:
        asked = {(str(item[0]), str(item[1])): True}
    elif isinstance(item, str) and item not in variables:
        asked = parse_links(item)
    if asked is None:
        mend = "It may also be a link such as 'x -> y', or a function of a hypothesis."
        require_known([str(item)], [*KEYWORDS, *variables], "value of about=:", mend)
        asked = {link: True for link in allowed if link[0] == str(item)}
        if not asked:
            raise BadInput(f"The theory gives {item!r} no effects. Ask about links into it.")
    for link in asked:
        require_known(link, variables, "variable")
        if link not in allowed:
            options = listing(" -> ".join(each) for each in allowed)
            raise BadInput(f"The theory allows no link {' -> '.join(link)}. It allows {options}.")
    return [(link, sign == "preventive") for link, sign in asked.items()]


def by_value(value: Any) -> Hashable:
    """A key that equal results share, even lists, graphs, iterators and NaNs."""
    if np.isscalar(value):
        return value if value == value else math.nan  # one object, which is its own key
    if hasattr(value, "edges"):
        return frozenset(value.edges)
    if isinstance(value, Set):
        return frozenset(map(by_value, value))
    if hasattr(value, "items"):
        return frozenset((key, by_value(item)) for key, item in value.items())
    if isinstance(value, np.ndarray):
        return by_value(value.tolist())
    if isinstance(value, Iterable):
        return tuple(map(by_value, value))
    if not isinstance(value, Hashable):
        raise BadInput(f"The function in about= must return a value to compare, not {value!r}.")
    return value
