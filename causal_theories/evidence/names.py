"""The names of objects and variables: their order, and how a set of them is written."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable

from ..errors import BadInput

EFFECT = "effect"
"""The variable that holds the outcome of a blicket trial."""

SHORT_NAME = re.compile(r"[A-Z][0-9]*")
"""A name that needs no braces in notation."""


def label(names: Collection[str]) -> str:
    """Write a set of objects in notation.

    >>> label(["A", "B"]), label(["red", "blue"]), label([])
    ('AB', '{red, blue}', '{}')
    """
    if names and all(map(SHORT_NAME.fullmatch, names)):
        return "".join(names)
    return "{" + ", ".join(names) + "}"


def natural_order(names: Iterable[str]) -> list[str]:
    """Sort names so that X2 comes before X10."""
    return sorted(names, key=lambda name: (name.rstrip("0123456789"), len(name), name))


def distinct_names(names: Iterable[object]) -> tuple[str, ...]:
    """Turn names into text, refusing one that is listed twice. A set is put in order."""
    text = tuple(map(str, names))
    if len(set(text)) < len(text):
        twice = Counter(text).most_common(1)[0][0]
        raise BadInput(f"{twice!r} is listed twice. Give each object a name of its own.")
    return tuple(natural_order(text)) if isinstance(names, set | frozenset) else text


def hidden_names(hidden: Iterable[str]) -> tuple[str, ...]:
    """The variables in ``hidden=``, which may be one name."""
    return distinct_names([hidden] if isinstance(hidden, str) else hidden)


def item_name(item: object) -> str:
    """An object's name, or ``a->b`` for a pair."""
    return "->".join(map(str, item)) if isinstance(item, tuple) else str(item)
