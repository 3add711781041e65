"""Tables from files that have no header: JSON, JSON Lines and trial notation."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from ..errors import BadInput, CausalError, listing
from ..evidence.notation import parse
from .cells import ABSENT, text
from .limits import check_cells
from .table import SourceTable

_NEXT = re.compile(r"\S")


def from_notation(content: str, name: str) -> SourceTable:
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
    table = SourceTable.of(name, columns.items(), f"{name}, trial", np.arange(len(trials)) + 1)
    return replace(table, counted="count")


def from_json(content: str, name: str) -> SourceTable:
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
    """Each JSON document in the text, with the line that it starts on."""
    # Numbers stay as text, like every cell of a CSV file. The object 1.0 is the object 1.
    decoder = json.JSONDecoder(parse_int=str, parse_float=lambda number: number.removesuffix(".0"))
    line, start, end = 1, 0, 0
    while found := _NEXT.search(content, end):
        line += content.count("\n", start, found.start())
        start = found.start()
        try:
            document, end = decoder.raw_decode(content, start)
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
    lists = [
        key
        for key, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    ]
    if len(lists) > 1:
        raise BadInput(
            f"{name} has several lists of records: {listing(lists)}. Pick one out with "
            "pandas.json_normalize, and pass the DataFrame."
        )
    if lists:
        shared = {
            key: value for key, value in document.items() if not isinstance(value, list | dict)
        }
        return [shared | item if isinstance(item, dict) else item for item in document[lists[0]]]
    if all(isinstance(value, list) for value in document.values()):
        if len(set(map(len, document.values()))) > 1:
            raise BadInput(f"The lists in {name} differ in length. Give each one item per row.")
        return [dict(zip(document, row)) for row in zip(*document.values())]
    return [document]


def _table(records: list[Any], name: str, unit: str, numbers: Sequence[int]) -> SourceTable:
    for number, record in zip(numbers, records):
        if not isinstance(record, dict):
            raise BadInput(
                f"{name}, {unit} {number} is not a record. Write each row with its keys, as in "
                '{"objects": ["A", "B"], "outcome": true}.'
            )
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    check_cells(name, len(keys) * len(records))
    columns = []
    for key in keys:
        values = [text(record[key]) if key in record else ABSENT for record in records]
        columns.append((text(key), np.array(values, object)))
    return SourceTable.of(name, columns, f"{name}, {unit}", np.array(numbers))
