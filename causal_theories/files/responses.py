"""People's ratings and judgements, from long or wide tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ..errors import BadInput
from ..evidence.notation import DASHES
from ..progress import shows_progress
from . import cells
from .cells import as_list
from .codes import combine, factorize
from .grids import refuse_summary
from .participants import PARTICIPANT, check_participants, find_participants, is_nobody
from .placed import single_names
from .sources import ReadingOptions, Source, read_table
from .table import SourceTable

_USUAL = {
    "participant": PARTICIPANT,
    "condition": ("condition", "cond", "condition_name"),
    "object": ("object", "item", "cue", "stimulus", "target"),
    "response": ("response", "rating", "judgment", "judgement", "answer", "resp"),
    "after": ("after", "trials_seen"),
}
_QUESTION = ("column", "question")
_WIDE_ADVICE = "If the table has a column for each question, pass design=."
_FILL_IN = "Fill it in on every row, even where it repeats."
_ROUNDING = 0.01  # how far, as a share of its size, a typed average may be from the true one


@shows_progress("ReadingOptions")
def read_responses(
    source: Source,
    *,
    participant: str | bool | None = None,
    condition: str | None = None,
    object: str | None = None,
    response: str | None = None,
    after: str | None = None,
    design: Mapping[str, Sequence[Any]] | Source | None = None,
    **reading: Unpack[ReadingOptions],
) -> pd.DataFrame:
    """Read responses into a row for each.

    Parameters
    ----------
    source
        A path, ``"-"`` for standard input, an open file, a DataFrame, or a list of them.
    participant, condition, object, response, after
        The columns, where their names are not the usual ones. ``after`` is the number of trials
        seen before the response. It and ``participant`` may be absent, and
        ``participant=False`` says that no column holds participants.
    design
        For a wide table, with a row for each participant, what each column asked. Either a
        mapping from column to ``(condition, object)`` or ``(condition, object, after)``, or a
        table with the columns ``column``, ``condition``, ``object`` and perhaps ``after``. A
        design without conditions, such as ``{"q1": "A", "q2": (None, "B", 4)}``, takes them from
        the wide table's own column. With conditions in both, and that column named by
        ``condition``, each participant answered the questions of their own condition.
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
    given = {"condition": condition, "object": object, "response": response, "after": after}
    expect: list[Any] = [participant or PARTICIPANT, condition or _USUAL["condition"]]
    if design is None:
        expect += [name or _USUAL[role] for role, name in given.items()]
        return _long(read_table(source, expect=expect, **reading), participant, given)
    if object or response or after:
        raise BadInput("With design=, the design gives object=, response= and after=. Drop them.")
    questions = _read_design(design)
    table = read_table(source, expect=[*expect, questions["column"]], **reading)
    return _wide(table, questions, participant, condition)


def _long(
    table: SourceTable, participant: str | bool | None, given: Mapping[str, str | None]
) -> pd.DataFrame:
    """Read a table that has a row for each response."""
    named = [table.column(name) for name in (participant, *given.values()) if name]
    if not named and {"condition", "object", "response"} <= table.columns.keys():
        # A table that is tidy already may have other columns, such as a raw rating or a stimulus.
        given = {role: role if role in table.columns else None for role in given}
        if participant is None and "participant" in table.columns:
            participant = "participant"
    columns = {
        role: table.require(role, given[role], _USUAL[role], named, _WIDE_ADVICE)
        for role in ("condition", "object", "response")
    }
    if after := table.find("after", given["after"], _USUAL["after"], named):
        columns["after"] = after
    unanswered = table.unfilled([columns["object"], columns["response"]])
    if unanswered.any():
        is_na = table.glance(columns["object"], lambda cell: cell == "NA")
        if (is_na & ~unanswered).any():  # an object is really called NA
            unanswered &= ~is_na
    table = table.skip(unanswered, "have no object and no response")

    # A table of means has each question once. One that repeats a question holds several people.
    parts = [table.columns[column] for role, column in columns.items() if role != "response"]
    questions, _ = combine(factorize(part)[1] for part in parts)
    repeats = len(questions) < len(table)
    person = find_participants(table, "participant", participant, columns.values(), repeats)
    tidy = {}
    if person:
        table = _without_footer(table, person, [columns["response"]])
        tidy["participant"] = _participants(table, person)
    tidy |= {role: _READERS[role](table, column) for role, column in columns.items()}
    return _frame(tidy, table.others([person, *columns.values()]), table.labels())


def _read_design(design: Mapping[str, Sequence[Any]] | Source) -> dict[str, np.ndarray]:
    """For each question, its ``column`` and ``object``, and perhaps ``condition`` and ``after``."""
    source = _design_frame(design) if isinstance(design, Mapping) else design
    table = read_table(source, expect=[_QUESTION, *_USUAL.values()])
    questions, columns = {}, {}
    for role in ("column", "condition", "object", "after"):
        found = table.matching(_QUESTION if role == "column" else _USUAL[role])
        if len(found) > 1 or (not found and role in ("column", "object")):
            raise BadInput(f"{table.name} is the design, so it needs one column named {role!r}.")
        if found and not (role == "condition" and table.blank(found).all()):
            columns[role] = table.column(found[0])
            read = SourceTable.text if role == "column" else _READERS[role]
            questions[role] = read(table, columns[role])
    # One column may ask something else in each condition.
    identity = {role: questions[role] for role in ("column", "condition") if role in questions}
    twice = pd.DataFrame(identity).duplicated().to_numpy()
    table.refuse(columns["column"], twice, "The design lists it twice. Remove one.")
    return questions


def _design_frame(design: Mapping[Any, Any]) -> pd.DataFrame:
    rows = []
    for column, question in design.items():
        parts = as_list(question)
        if len(parts) == 1:
            parts = [None, *parts]
        if len(parts) in (2, 3):
            rows.append(dict(zip(("column", "condition", "object", "after"), [column, *parts])))
    if not rows or len(rows) < len(design):
        raise BadInput(
            "design= maps each column to an object, to (condition, object) or to "
            "(condition, object, after)."
        )
    return pd.DataFrame(rows, index=list(design), dtype=object)


def _wide(
    table: SourceTable,
    questions: dict[str, np.ndarray],
    participant: str | bool | None,
    condition: str | None,
) -> pd.DataFrame:
    """Read a table that has a row for each participant, and a column for each question."""
    asked = list(map(table.column, questions["column"]))
    lacks_all = np.all([table.absent(column) for column in asked], axis=0)
    table = table.skip(lacks_all, "have none of the questions")
    person = find_participants(table, "participant", participant, asked, one_row_each=True)
    table = _without_footer(table, person, asked)
    people = _participants(table, person) if person else np.arange(len(table)) + 1
    responses = np.column_stack([_responses(table, column) for column in asked])

    was_asked = np.ones(responses.shape, bool)  # participants × questions
    condition_column = None
    if condition or "condition" not in questions or len(set(asked)) < len(asked):
        condition_column = table.require("condition", condition, _USUAL["condition"], asked)
        conditions = _conditions(table, condition_column)
        if "condition" in questions:
            was_asked = conditions[:, None] == questions["condition"]
            mend = "The design has no question in that condition. Spell it as the design does."
            table.refuse(condition_column, ~was_asked.any(axis=1), mend)
            _refuse_stray_answers(table, asked, was_asked, responses)

    rows, question = np.nonzero(was_asked)
    tidy = {role: values[question] for role, values in questions.items()}
    tidy |= {"participant": people[rows], "response": responses[rows, question]}
    if condition_column:
        tidy["condition"] = conditions[rows]
    others = table.others([*asked, person, condition_column])
    places = table.labels()
    labels = [f"{places[row]}, column {asked[number]!r}" for row, number in zip(rows, question)]
    return _frame(tidy, {name: values[rows] for name, values in others.items()}, labels)


def _refuse_stray_answers(
    table: SourceTable, asked: list[str], was_asked: np.ndarray, responses: np.ndarray
) -> None:
    """Refuse an answer to a question of another condition, which would otherwise be lost."""
    for number, column in enumerate(asked):
        meanings = np.array(asked) == column
        stray = ~np.isnan(responses[:, number]) & ~was_asked[:, meanings].any(axis=1)
        mend = (
            "The design does not ask this in the row's condition. Add it to the design, or leave "
            "out condition= if everyone had every condition."
        )
        table.refuse(column, stray, mend)


def _without_footer(table: SourceTable, person: str | None, answers: list[str]) -> SourceTable:
    """Leave out the rows that are set apart below the data, if they are nobody's or the means."""
    if person:
        refuse_summary(table, person)
        _refuse_labelled_means(table, person, answers)
    start = _after_last_blank_row(table)
    if start is None and not person:
        # With no blank row, a last row is set apart if only it lacks a label in the first column.
        unlabelled = np.flatnonzero(table.blank(list(table.columns)[:1]))
        if unlabelled.tolist() == [len(table) - 1]:
            start = len(table) - 1
    if not start:
        return table
    footer = np.arange(len(table)) >= start
    is_summary = (
        table.blank([person])[footer].all() if person else _holds_means(table, answers, start)
    )
    return table.skip(footer, "stand below the data as a summary") if is_summary else table


def _refuse_labelled_means(table: SourceTable, person: str, answers: list[str]) -> None:
    """Refuse a row of means under any label, such as M, where everyone above it has a number."""
    is_word = table.glance(person, lambda cell: bool(cell) and not any(map(str.isdigit, cell)))
    first = int(is_word.argmax())
    if first and is_word[first:].all() and _holds_means(table, answers, first):
        table.refuse(person, is_word, "This row holds the means of those above it. Remove it.")


def _after_last_blank_row(table: SourceTable) -> int | None:
    """The position of the row that follows it. Only one file's row numbers show such gaps."""
    if table.rows.dtype.kind != "i" or table.origins[0].startswith("DataFrame"):
        return None
    gaps = np.flatnonzero(np.diff(table.rows) > 1)
    return int(gaps[-1]) + 1 if len(gaps) else None


def _holds_means(table: SourceTable, answers: list[str], row: int) -> bool:
    """Whether a row's answers are the means of those above it, and those are not all alike."""
    values = pd.DataFrame({column: _responses(table, column) for column in answers})
    above = values[:row]
    return bool(above.std().any()) and np.allclose(values.iloc[row], above.mean(), _ROUNDING)


def _frame(
    tidy: dict[str, np.ndarray], others: dict[str, np.ndarray], labels: list[str]
) -> pd.DataFrame:
    """The result: the usual columns in their usual order, and then the others."""
    columns = {role: tidy[role] for role in _USUAL if role in tidy}
    for name, values in others.items():
        columns[f"{name} (other)" if name in _USUAL else name] = values
    return pd.DataFrame(columns, index=labels)


def _participants(table: SourceTable, column: str) -> np.ndarray:
    nobody = table.glance(column, is_nobody)
    table.refuse(column, nobody, "Say whose response this is. If the row is a summary, remove it.")
    check_participants(table, column)
    return table.columns[column]


def _conditions(table: SourceTable, column: str) -> np.ndarray:
    return single_names(table, column, _FILL_IN, literal=True)  # a control may be called "null"


def _objects(table: SourceTable, column: str) -> np.ndarray:
    return single_names(table, column, _FILL_IN)


def _responses(table: SourceTable, column: str) -> np.ndarray:
    if table.columns[column].dtype == object:
        texts = set(table.coded(column)[0])
        has_ratings = any(cells.is_number(cell) and not cells.is_yes_no(cell) for cell in texts)
        # A dash alone does not make a column yes-or-no: among ratings it marks a gap.
        has_words = any(cell.casefold() in cells.YES_NO for cell in texts - DASHES)
        if has_words and not has_ratings:
            return table.yes_no(column)
    return table.numbers(column)


def _after(table: SourceTable, column: str) -> np.ndarray:
    seen = table.numbers(column)
    bad = (seen < 0) | (seen % 1 > 0)
    table.refuse(column, bad, "Write how many trials had been seen: a whole number, 0 or more.")
    return seen if np.isnan(seen).any() else seen.astype(np.int64)


_READERS = {"condition": _conditions, "object": _objects, "response": _responses, "after": _after}
