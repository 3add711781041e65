"""Collections as programs print them: R's vectors, Python's and NumPy's reprs, and JSON.

Only flat lists and flat mappings are read. Whatever else has a program's syntax in it is refused,
so that the syntax never becomes the name of an object.
"""

from __future__ import annotations

import ast
import json
import re

from ..errors import BadInput
from . import cells

MAX_RANGE = 10_000
"""The longest of R's ranges that is spelt out. No theory takes so many objects."""

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
ITEM = re.compile(rf"\s*({_QUOTED}|[^,;|]+)\s*[,;|]?")
_PAIR = re.compile(rf"\s*({_QUOTED}|[^,;|:=*]+)\s*[:=*]([^,;|]*)[,;|]?")

_NUMPY_SCALAR = re.compile(rf"({_QUOTED})|\b(?:np|numpy)\.\w+\(({_QUOTED}|[\w.+-]+)\)")
_EMPTY_VECTOR = re.compile(r"(character|integer|numeric|double|logical|factor)\(0\)")
_CALL = re.compile(
    r"(?:c|list|tuple|set|frozenset|dict_keys|(?:np\.)?array|Index)?"
    r"\((?P<body>.*?)(?:,\s*dtype=[^,()]+)?\)"
    r"|\[1\]\s+(?P<console>.+)",  # as R's console shows a vector
    re.DOTALL,
)
_BRACKETS = re.compile(r"\[.*\]|\{.*\}|\(.*\)", re.DOTALL)
_RANGE = re.compile(r"(\d{1,9})L?:(\d{1,9})L?")
_WHOLE_NUMBER = re.compile(r"(\d+)(?:L|\.0*)")  # R's 2L, NumPy's 2. and Python's 2.0
_BOOLEAN = re.compile(r"true|false|np\.(true|false)_", re.IGNORECASE)
_OPAQUE = re.compile(r"\[object \w+\]")  # JavaScript's text for what it cannot print

_BROKEN = re.compile(r'[][{}\n\t]|^["“]|\\"')
_SYNTAX = re.compile(
    r"""
    ^[^(]*\) | \([^)]*$                   # half of a call that was split at its commas
    | \w\((0?\)|.*["'=:])                 # a call with no arguments, or with code in them
    | ^(\w+\.\w+|range|seq|Array|Set)\(   # a call that no name would look like
    | ^<.*>$ | ^\.\.\.$ | ^[bu]["']       # a summary, an abridged array, bytes
    | ^\d+:\d+$ | [:=]\s*(?i:true|false)$
    """,
    re.VERBOSE,
)


def without_numpy_types(cell: str) -> str:
    """Take the type off NumPy's scalars.

    >>> without_numpy_types("[np.str_('A'), np.int64(2)]")
    "['A', 2]"
    """
    return _NUMPY_SCALAR.sub(lambda found: found[1] or found[2], cell)


def collection(cell: str) -> list[str] | dict[str, str] | None:
    """Read a printed list of names, or a mapping from names to text. Other cells give None.

    >>> collection('c(1:3, 5L)'), collection("{'A': True}"), collection("A, B")
    (['1', '2', '3', '5'], {'A': 'True'}, None)
    """
    body = _body(cell)
    if body is None:
        return None
    items = _items(body)
    is_paired = re.search(r"[:=]", re.sub(_QUOTED, "", body))
    if is_paired and (cell.startswith("{") or not any(map(_RANGE.fullmatch, items))):
        return _mapping(body)
    names = []
    for item in items:
        if ends := _RANGE.fullmatch(item):
            names += _spell_out(int(ends[1]), int(ends[2]))
        elif whole := _WHOLE_NUMBER.fullmatch(item):
            names.append(whole[1])
        elif item == "NA":
            raise BadInput("The list has a missing value in it. Name the object, or take it out.")
        else:
            names.append(name(item))
    return names


def booleans(cell: str) -> list[bool] | None:
    """Read a list of true and false, with or without its brackets. Other cells give None."""
    body = _body(cell)
    items = _items(cell if body is None else body)
    if items and all(map(_BOOLEAN.fullmatch, items)):
        return ["true" in item.lower() for item in items]
    return None


def pairs(body: str) -> list[tuple[str, str]] | None:
    """Read ``disc: 7, flower = 31`` as names and the text of their values, or give None."""
    found, end = [], 0
    while pair := _PAIR.match(body, end):
        found.append((name(pair[1].strip()), pair[2].strip().strip("\"'")))
        end = pair.end()
    return None if body[end:].strip() else found


def name(item: str, literal: bool = False) -> str:
    """Read one name, which may be in quotes. ``literal`` takes it even if it looks like code."""
    shown = item[: cells.QUOTED_LENGTH]
    if re.fullmatch(_QUOTED, item):
        found = _unquote(item)
    elif _BROKEN.search(item):
        found = ""
    elif not literal and (stands_for_nothing(item) or _is_code(item)):
        raise BadInput(
            f"{shown!r} looks like a program's own notation, and not like a name. Write the names, "
            'as in A, B or ["A", "B"], and [] for none. Put a name that is meant in quotes.'
        )
    else:
        found = item
    if not found or _OPAQUE.fullmatch(found):
        raise BadInput(
            f"Cannot take {shown!r} for a name. Write the names on one line, as in A, B or "
            '["A", "B"], with no list inside another, and close every bracket and quote.'
        )
    return found


def stands_for_nothing(item: str) -> bool:
    """Whether a program wrote this in place of a value. NA is left out, as it is also initials."""
    return (item in cells.NO_VALUE and item != "NA") or bool(_OPAQUE.fullmatch(item))


def _is_code(item: str) -> bool:
    return bool(_BOOLEAN.fullmatch(item) or _SYNTAX.search(item))


def _unquote(item: str) -> str:
    """The text inside quotes, or nothing if its escapes are wrong."""
    try:
        return cells.text(json.loads(item) if item[0] == '"' else ast.literal_eval(item))
    except (ValueError, SyntaxError):
        return ""


def _body(cell: str) -> str | None:
    """What stands inside the brackets of a printed collection, or None if the cell is not one."""
    if re.fullmatch(_QUOTED, cell) and _unquote(cell).startswith(("[", "{")):
        cell = _unquote(cell)  # JSON that was encoded twice
    if _OPAQUE.match(cell):
        raise BadInput("JavaScript lost the value as it saved it. Save it with JSON.stringify.")
    plain = without_numpy_types(cell)
    if _EMPTY_VECTOR.fullmatch(plain):
        return ""
    if call := _CALL.fullmatch(plain):
        if call["console"]:
            return ",".join(re.findall(rf"{_QUOTED}|\S+", call["console"]))
        body = call["body"].strip()
        return body[1:-1].strip() if _BRACKETS.fullmatch(body) else body
    if _BRACKETS.fullmatch(plain):
        return plain[1:-1].strip()
    if _RANGE.fullmatch(plain) or plain != cell:
        return plain
    return None


def _items(body: str) -> list[str]:
    # NumPy and MATLAB print only spaces between numbers, and between booleans.
    words = body.split()
    if all(re.fullmatch(r"[\d.]+", word) or _BOOLEAN.fullmatch(word) for word in words):
        return words
    return [item.strip() for item in ITEM.findall(body) if item.strip()]


def _mapping(body: str) -> dict[str, str]:
    found = pairs(body)
    if found is None or len(dict(found)) < len(found):
        raise BadInput('Give each name once, with one plain value, as in {"A": 1, "B": 0}.')
    return dict(found)


def _spell_out(first: int, last: int) -> list[str]:
    """R's ``first:last``, which has both of its ends and may count down."""
    if abs(last - first) >= MAX_RANGE:
        raise BadInput(f"As a range, that has more than {MAX_RANGE:,} names. Check the cell.")
    step = 1 if last >= first else -1
    return list(map(str, range(first, last + step, step)))
