"""Tables from files that have no header: JSON, JSON Lines and trial notation."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ..errors import BadInput, CausalError, listing
from ..evidence.notation import parse
from .cells import ABSENT, text
from .grids import MAX_CELLS, check_header, check_size
from .table import Table

_NEXT = re.compile(r"\S")


def from_notation(content: str, name: str) -> Table:
    """Read trial notation, in which a line that starts with # is a comment."""
    try:
        trials, repeats = parse(re.sub(r"(?m)^[ \t]*#.*", "", content))
    except CausalError as error:
        raise type(error)(f"{name}: {error}") from None
    written = {trial: (text(trial.names), text(trial.outcome)) for trial in set(trials)}
    columns = {
        "objects": np.array([written[trial][0] for trial in trials], object),
        "outcome": np.array([written[trial][1] for trial in trials], object),
        "count": np.array(repeats),
    }
    origins = np.array([f"{name}, trial"], object).repeat(len(trials))
    return Table(name, columns, origins, np.arange(len(trials)) + 1, counted="count")


def from_json(content: str, name: str) -> Table:
    """Read one JSON document, or one on each line."""
    lines, documents = [], []
    for line, document in _documents(content, name):
        lines.append(line)
        documents.append(document)
    if len(documents) > 1:
        return _table(documents, name, "line", lines)
    records = _unwrap(documents[0], name)
    return _table(records, name, "record", range(1, len(records) + 1))


def _documents(content: str, name: str) -> Iterator[tuple[int, Any]]:
    # Numbers stay as they were written, like every cell of a CSV file.
    decode = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode
    line, start, end = 1, 0, 0
    while found := _NEXT.search(content, end):
        line, start = line + content.count("\n", start, found.start()), found.start()
        try:
            document, end = decode(content, start)
        except json.JSONDecodeError as error:
            raise BadInput(
                f"{name}, line {error.lineno}, column {error.colno} is not valid JSON "
                f"({error.msg}). Look for a comment, a stray comma or a record that is cut short."
            ) from None
        except RecursionError:
            raise BadInput(f"{name}, line {line} is nested too deeply. Flatten it.") from None
        yield line, document


def _unwrap(document: Any, name: str) -> list[Any]:
    """The records of a document. Values beside a list of records apply to all of them."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = [k for k, v in document.items() if v and isinstance(v, list) and isinstance(v[0], dict)]
    if len(lists) > 1:
        raise BadInput(
            f"{name} has several lists of records: {listing(lists)}. Pick one out with "
            "pandas.json_normalize, and pass the DataFrame."
        )
    if lists:
        shared = {k: text(v) for k, v in document.items() if not isinstance(v, list | dict)}
        return [shared | item if isinstance(item, dict) else item for item in document[lists[0]]]
    if all(isinstance(value, list) for value in document.values()):
        if len(set(map(len, document.values()))) > 1:
            raise BadInput(f"The lists in {name} differ in length. Give each one item per row.")
        return [dict(zip(document, row)) for row in zip(*document.values())]
    return [document]


def _table(records: list[Any], name: str, unit: str, numbers: Sequence[int]) -> Table:
    for number, record in zip(numbers, records):
        if not isinstance(record, dict):
            raise BadInput(
                f"{name}, {unit} {number} is not a record. Write each row with its keys, as in "
                '{"objects": ["A", "B"], "outcome": true}.'
            )
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    check_size(name, len(keys) * len(records), MAX_CELLS, "cells")
    check_header(name, list(map(text, keys)))
    columns = {
        text(key): np.array([text(r[key]) if key in r else ABSENT for r in records], object)
        for key in keys
    }
    origins = np.array([f"{name}, {unit}"], object).repeat(len(records))
    return Table(name, columns, origins, np.array(numbers))
