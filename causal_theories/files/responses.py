"""People's ratings and judgements, from long or wide tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ..errors import BadInput, listing
from ..evidence.notation import DASHES
from . import cells
from .placed import check_case, check_participants
from .sources import Reading, Source, as_list, read_table
from .table import PARTICIPANT, Table

_USUAL = {
    "participant": PARTICIPANT,
    "condition": ("condition", "cond", "condition_name"),
    "object": ("object", "item", "cue", "stimulus", "target"),
    "response": ("response", "rating", "judgment", "judgement", "answer", "resp"),
    "after": ("after", "trials_seen"),
}
_QUESTION = ("column", "question")


def read_responses(
    source: Source,
    *,
    participant: str | None = None,
    condition: str | None = None,
    object: str | None = None,
    response: str | None = None,
    after: str | None = None,
    design: Mapping[str, Sequence[Any]] | Source | None = None,
    **reading: Unpack[Reading],
) -> pd.DataFrame:
    """Read responses into a row for each.

    Parameters
    ----------
    source
        A path, ``"-"`` for standard input, an open file, a DataFrame, or a list of them.
    participant, condition, object, response, after
        The columns, where their names are not the usual ones. ``after`` is the number of trials
        seen before the response. It and ``participant`` may be absent.
    design
        For a wide table, with a row for each participant, what each column asked. Either a
        mapping from column to ``(condition, object)`` or ``(condition, object, after)``, or a
        table with the columns ``column``, ``condition``, ``object`` and perhaps ``after``. A
        design without conditions takes them from the wide table's own column.
    **reading
        ``sheet``, ``encoding`` and ``where``, as in `read_table`.

    Returns
    -------
    DataFrame
        The five columns above, under those names, and then the others. Conditions and objects
        are text. Responses are floats, with yes as 1, no as 0 and a blank as NaN. The index says
        where each row came from.

    Examples
    --------
    >>> wide = pd.DataFrame({"subject": ["P1"], "q1": [90], "q2": [20]})
    >>> read_responses(wide, design={"q1": ("blocking", "A"), "q2": ("blocking", "B")})
                                  participant condition object  response
    DataFrame, row 0, column 'q1'          P1  blocking      A      90.0
    DataFrame, row 0, column 'q2'          P1  blocking      B      20.0
    """
    given = dict(zip(_USUAL, (participant, condition, object, response, after)))
    expect: list[Any] = [given[role] or usual for role, usual in _USUAL.items()]
    if design is None:
        return _long(read_table(source, expect=expect, **reading), given)
    if object or response or after:
        raise BadInput("With design=, the design gives object=, response= and after=. Drop them.")
    questions = _questions(design)
    table = read_table(source, expect=[*expect[:2], questions["column"]], **reading)
    return _wide(table, questions, given)


def _long(table: Table, given: Mapping[str, str | None]) -> pd.DataFrame:
    named = [table.column(name) for name in given.values() if name is not None]
    # A table that is tidy already may have other columns, such as a raw rating or a stimulus.
    is_tidy = not named and {"condition", "object", "response"} <= table.columns.keys()
    found = {}
    for role, usual in _USUAL.items():
        exact = role if is_tidy and role in table.columns else None
        column = table.find(role, given[role] or exact, usual, named)
        if column is not None:
            found[role] = column
        elif role not in ("participant", "after"):
            raise BadInput(
                f"{table.name} has no {role} column under a usual name. Its columns are "
                f"{listing(table.columns, 20)}. Name the right one with {role}=, or pass design= "
                "if the table has a column for each question."
            )
    table = table.skip(
        table.blank([found["object"], found["response"]]), "have no object and no response"
    )
    readers = dict(zip(_USUAL, (_participants, _names, _names, _responses, _after)))
    tidy = {role: readers[role](table, column) for role, column in found.items()}
    return _frame(tidy, table.others(found.values()), table.labels())


def _questions(design: Any) -> dict[str, np.ndarray]:
    """The design's columns: the wide table's column, the object, perhaps condition and after."""
    if isinstance(design, Mapping):
        asked = [(column, *as_list(question)) for column, question in design.items()]
        if not asked or any(len(question) not in (3, 4) for question in asked):
            raise BadInput(
                "design= maps each column to (condition, object) or (condition, object, after)."
            )
        rows = [dict(zip(("column", "condition", "object", "after"), row)) for row in asked]
        design = pd.DataFrame(rows, index=list(design), dtype=object)
    table = read_table(design, expect=[_QUESTION, *_USUAL.values()])
    questions = {}
    for role, usual in {"column": _QUESTION, **_USUAL}.items():
        found = table.matching(usual)
        if len(found) > 1 or (not found and role in ("column", "object")):
            raise BadInput(f"{table.name} is the design, so it needs one column named {role!r}.")
        if found and role == "column":
            questions[role] = table.text(found[0])
            twice = pd.Index(questions[role]).duplicated()
            table.refuse(found[0], twice, "The design lists it twice. Remove one.")
        elif found and role in ("condition", "object", "after"):
            questions[role] = (_after if role == "after" else _names)(table, found[0])
    return questions


def _wide(
    table: Table, questions: dict[str, np.ndarray], given: Mapping[str, str | None]
) -> pd.DataFrame:
    asked = list(map(table.column, questions["column"]))
    table = table.skip(np.all(list(map(table.absent, asked)), 0), "have none of the questions")
    person = table.find("participant", given["participant"], PARTICIPANT, asked)
    rows = np.arange(len(table)).repeat(len(asked))
    question = np.tile(np.arange(len(asked)), len(table))
    tidy = {"participant": _participants(table, person)[rows] if person else rows + 1}
    group = None
    if "condition" not in questions:
        group = table.require("condition", given["condition"], _USUAL["condition"], asked)
        tidy["condition"] = _names(table, group)[rows]
    elif given["condition"]:
        raise BadInput("The design and condition= both give the conditions. Drop one.")
    tidy |= {role: values[question] for role, values in questions.items() if role != "column"}
    tidy["response"] = np.column_stack([_responses(table, column) for column in asked]).ravel()
    others = {name: values[rows] for name, values in table.others([*asked, person, group]).items()}
    labels = [f"{label}, column {column!r}" for label in table.labels() for column in asked]
    return _frame({role: tidy[role] for role in _USUAL if role in tidy}, others, labels)


def _frame(tidy: dict[str, Any], others: dict[str, Any], labels: list[str]) -> pd.DataFrame:
    kept = {f"{name} (other)" if name in _USUAL else name: v for name, v in others.items()}
    return pd.DataFrame(tidy | kept, index=labels)


def _participants(table: Table, column: str) -> np.ndarray:
    table.refuse(column, table.blank([column]), "Say whose response this is.")
    check_participants(table, column)
    return table.columns[column]


def _names(table: Table, column: str) -> np.ndarray:
    texts, codes = table.coded(column)
    names = np.array(texts, object)[codes]
    table.refuse(column, names == "", "Fill it in on every row, even where it repeats.")
    check_case(table, column, [(name,) for name in texts], codes)
    return names


def _responses(table: Table, column: str) -> np.ndarray:
    if table.columns[column].dtype == object:
        texts = table.coded(column)[0]
        rated = any(cells.is_number(cell) and not cells.is_yes_no(cell) for cell in texts)
        # A dash alone does not make a column yes-or-no: among ratings it marks a gap.
        if not rated and any(c.casefold() in cells.YES_NO for c in set(texts) - DASHES):
            return table.yes_no(column)
    return table.numbers(column)


def _after(table: Table, column: str) -> np.ndarray:
    seen = table.numbers(column)
    bad = (seen < 0) | (seen % 1 > 0)
    table.refuse(column, bad, "Write how many trials had been seen: a whole number, 0 or more.")
    return seen if np.isnan(seen).any() else seen.astype(np.int64)
