"""How a flag spells a parameter, a list of names, or what is known."""

from __future__ import annotations

import ast
import csv
from collections.abc import Callable
from typing import TypeVar

import click

from ..errors import BadInput, number, require_known
from ..evidence.names import distinct_names
from ..evidence.notation import SIGNS, parse_objects
from ..files.cells import QUOTED_LENGTH
from ..priors import Discrete, Parameter

T = TypeVar("T")

_SPELLINGS = (
    "Write a number (0.25), a fraction (1/6), a scipy.stats distribution ('beta(2, 2)') or a "
    "table of values and weights ('{0.5: 3, 1.5: 1}')."
)


def parameter(text: str) -> Parameter:
    """Read a number, a fraction, a distribution or a table. The text is parsed, and never run.

    >>> parameter("1/4"), parameter("{1: 3, 2: 1}"), parameter("{A: 0.8, B: 1/2}")
    (0.25, Discrete({1.0: 0.75, 2.0: 0.25}), {'A': 0.8, 'B': 0.5})
    """
    return _parsed(text, _parameter)


def parameters(text: str) -> list[Parameter]:
    """Read parameters with commas between them."""
    return _parsed(f"[{text.strip(' []')}]", _parameters)


def chance(text: str) -> float:
    """Read a number or a fraction from 0 to 1."""
    return number(_parsed(text, _number), "It", 0, 1)


def _parsed(text: str, read: Callable[[ast.expr], T]) -> T:
    """Apply ``read``, which refuses with a TypeError, to the syntax tree of the text."""
    try:
        return read(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, TypeError, ArithmeticError, RecursionError, MemoryError):
        raise BadInput(f"Cannot read {text[:QUOTED_LENGTH]!r}. {_SPELLINGS}") from None


def _parameters(node: ast.expr) -> list[Parameter]:
    if not isinstance(node, ast.List):
        raise TypeError(node)
    return list(map(_parameter, node.elts))


def _parameter(node: ast.expr) -> Parameter:
    match node:
        case ast.Dict(keys, values):
            causes = list(map(_name, keys))
            if causes and all(causes):
                return dict(zip(distinct_names(causes), map(_parameter, values)))
            distinct_names(map(_number, keys))
            return Discrete(dict(zip(map(_number, keys), map(_number, values))))
        case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("stats"), name), given, named):
            keywords = {str(keyword.arg): _number(keyword.value) for keyword in named}
            return _distribution(name, list(map(_number, given)), keywords)
    return _number(node)


def _name(node: ast.expr | None) -> str | None:
    """A name, with or without quotes."""
    match node:
        case ast.Name(name) | ast.Constant(str(name)):
            return name
    return None


def _distribution(name: str, numbers: list[float], keywords: dict[str, float]) -> Parameter:
    from scipy import stats

    kinds = stats.rv_continuous | stats.rv_discrete
    families = {key: item for key, item in vars(stats).items() if isinstance(item, kinds)}
    require_known([name], families, "distribution")
    family = families[name]
    try:
        return family(*numbers, **keywords)
    except TypeError:
        takes = [family.shapes] if family.shapes else []
        takes.append("loc=0, scale=1" if isinstance(family, stats.rv_continuous) else "loc=0")
        raise BadInput(f"Write {name}({', '.join(takes)}).") from None


def _number(node: ast.expr | None) -> float:
    match node:
        case ast.Constant(int(value) | float(value)):
            return float(value)
        case ast.UnaryOp(ast.USub(), operand):
            return -_number(operand)
        case ast.BinOp(above, ast.Div(), below):
            return _number(above) / _number(below)
    raise TypeError(node)


def names(text: str) -> list[str]:
    """Split at commas. A name that holds one goes in double quotes."""
    cells = next(csv.reader([text.replace("\n", ",")], skipinitialspace=True), [])
    return [name for name in map(str.strip, cells) if name]


def columns(text: str) -> str | list[str]:
    """One column, or a list of them if there is a comma."""
    return names(text) if "," in text else text


def listed_or_paired(text: str) -> list[str] | dict[str, str]:
    """Read ``x,y`` as a list, and ``x=a,y=b`` as a mapping."""
    items = names(text)
    if not any("=" in item[1:] for item in items):
        return items
    pairs = list(map(pair, items))
    return dict(zip(distinct_names(key for key, _ in pairs), (value for _, value in pairs)))


def pair(text: str) -> tuple[str, str]:
    """Read ``name=value``."""
    name, _, value = text.partition("=")
    if not name or "=" not in text:
        raise BadInput(f"Write {text!r} as name=value.")
    return name.strip(), value.strip()


def objects(text: str) -> list[str] | dict[str, str]:
    """Read notation (``ABC``), names (``red,blue``), or names with types (``cough=symptom``)."""
    try:
        return list(parse_objects(text))
    except BadInput:
        return listed_or_paired(text)


def known(text: str) -> dict[str | tuple[str, ...], bool | str]:
    """Read what is known of some objects or links.

    >>> known("A=yes, B=0, x->y=preventive")
    {'A': True, 'B': False, ('x', 'y'): 'preventive'}
    """
    pairs = [pair(item if "=" in item else f"{item}=yes") for item in names(text)]
    distinct_names(name for name, _ in pairs)
    found: dict[str | tuple[str, ...], bool | str] = {}
    for name, value in pairs:
        if not value:
            raise BadInput(f"Write {name}=yes or {name}=no.")
        key = tuple(map(str.strip, name.split("->", 1))) if "->" in name else name
        found[key] = value if value in SIGNS else click.BOOL.convert(value, None, None)
    return found
