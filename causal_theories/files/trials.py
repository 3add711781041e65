"""Trials from a file, in any of the layouts that labs use."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Unpack

import numpy as np
import pandas as pd

from ..errors import BadInput
from ..evidence.kinds import Placement
from ..evidence.trials import Trials
from ..progress import shows_progress
from . import cells, placed
from .cells import as_list
from .codes import combine, factorize
from .participants import PARTICIPANT, check_participants
from .placed import PlacedObjects
from .sources import ReadingOptions, Source, read_table
from .table import SourceTable
from .variables import graph_trials, paired_variables, yes_no_columns

OBJECTS = (
    *("objects", "object", "blocks", "block_names", "items", "stimuli", "cues", "placed"),
    *("objects_placed", "objects_on_machine", "objects_on_detector", "blocks_on_machine"),
)
OUTCOME = (
    *("outcome", "effect", "result", "activated", "activation", "active", "lit"),
    *("machine_lit", "machine_on", "machine_activated", "detector_on", "detector_activated"),
)
_OUTCOMES = (False, True, None)  # by their codes
_UNOBSERVED = _OUTCOMES.index(None)


class _ObjectOptions(NamedTuple):
    """The options of `read_trials` that say where the objects are, and how they are written."""

    objects: str | Sequence[str] | None
    separator: str | None
    bits: bool | Sequence[str]


class _Outcomes(NamedTuple):
    """The distinct outcomes, and each row's place among them."""

    values: Sequence[float | None]
    codes: np.ndarray


@shows_progress("ReadingOptions")
def read_trials(
    source: Source,
    objects: str | Sequence[str] | None = None,
    outcome: str | None = None,
    *,
    numeric: bool = False,
    separator: str | None = None,
    bits: bool | Sequence[str] = False,
    counts: str | Sequence[str] | bool | None = None,
    variables: Sequence[str] | None = None,
    do: Mapping[str, str] | Sequence[str] | None = None,
    hidden: Iterable[str] = (),
    states: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Trials:
    """Read blicket trials or graph trials. Columns with the usual names need no options.

    Parameters
    ----------
    source
        A path, ``"-"`` for standard input, an open file, a DataFrame, or a list of them.
    objects
        The column that names the objects placed, or a list of yes-or-no columns, one per object.
    outcome
        The column that says whether the effect occurred. A blank is unobserved.
    numeric
        Whether the outcome is a number, such as a magnitude or a count, and not a yes or a no.
    separator
        What stands between the names in a cell, if not a comma, semicolon or bar. With ``""``,
        ``AB`` is two objects. With ``","``, it is one.
    bits
        True if the objects are bit strings such as ``110``, for objects A, B, C and so on, or a
        list of the objects' names.
    counts
        The column that says how many times a row happened, or False for none. Two columns count
        the trials with and without the effect. Four are a contingency table: effect and no
        effect with the cause, then without it.
    variables
        For graph trials, the columns that hold the variables' values.
    do
        For graph trials, each variable's intervention column where its name is not a usual one
        such as ``do_x``, or a list of the variables that were always forced, or the one column
        that names the variables forced in each row.
    hidden
        For graph trials, the variables that were never observed.
    states
        For graph trials, whether the values are names or numbers of states, such as ``high`` or
        ``2``, and not only yes or no. Then only a blank is unobserved.
    **reading
        ``sheet``, ``encoding`` and ``where``, as in `read_table`.

    Returns
    -------
    Trials
        In the order of the rows. The other columns are in ``extra``, for ``groupby``.

    Examples
    --------
    >>> from io import StringIO
    >>> read_trials(StringIO("Objects;Outcome\\nA, B;yes\\nA;no"))
    Trials(2: AB+; A-)
    """
    if variables is None:
        expect = [as_list(objects) or OBJECTS, outcome or OUTCOME, as_list(counts), PARTICIPANT]
    else:
        variables = as_list(variables)
        expect = [variables]
    table = read_table(source, expect=expect, **reading)
    for column in table.matching(PARTICIPANT):
        check_participants(table, column)

    count_columns = as_list(counts)
    is_contingency = len(count_columns) > 1
    if numeric and (is_contingency or variables is not None):
        raise BadInput("numeric= is for a column of outcomes, beside the objects placed. Drop it.")
    count_column = count_columns[0] if count_columns else None
    repeats = False if counts is False else count_column
    for_blickets = objects is not None or outcome is not None or bits or is_contingency or numeric
    if variables is None and not for_blickets and not table.matching(OBJECTS):
        variables = paired_variables(table) or None
    if variables is not None:
        if for_blickets:
            raise BadInput(
                "variables= reads graph trials, which take no objects=, outcome=, bits= or "
                "several counts=. List the effect among the variables."
            )
        return graph_trials(table, variables, do, repeats, hidden, states)
    if do is not None or hidden:
        raise BadInput("do= and hidden= are for graph trials. Name their columns with variables=.")
    if states:
        raise BadInput("states= is for graph trials. Name their columns with variables=.")

    options = _ObjectOptions(objects, separator, bits)
    if not is_contingency:
        return _blicket_trials(table, options, outcome, repeats, numeric)
    if len(count_columns) not in (2, 4) or outcome is not None:
        raise BadInput(
            "counts= takes one column; or, with no outcome=, two (effect, no effect) or four "
            "(those two with the cause, then without it)."
        )
    return _contingency_trials(table, options, count_columns)


def _object_columns(table: SourceTable, options: _ObjectOptions, taken: list[str]) -> list[str]:
    """The one column that lists the objects, or the column of each."""
    if options.objects is not None and not isinstance(options.objects, str):
        return list(placed.named_columns(table, as_list(options.objects)).values())
    advice = ""
    if options.objects is None and not table.matching(OBJECTS):
        likely = yes_no_columns(table, taken or table.matching(OUTCOME))
        if likely:
            advice = (
                f"If each object has its own column, list them, as in objects={likely}. For graph "
                "trials, use variables=."
            )
    return [table.require("objects", options.objects, OBJECTS, taken, advice)]


def _read_objects(table: SourceTable, options: _ObjectOptions, columns: list[str]) -> PlacedObjects:
    if options.objects is not None and not isinstance(options.objects, str):
        if options.bits:
            raise BadInput("bits= reads one column. Name it with objects=, and not in a list.")
        return placed.from_columns(table, placed.named_columns(table, as_list(options.objects)))
    (column,) = columns
    mend = "The row has no such cell at all. Add it, or leave the row out with where=."
    table.refuse(column, table.absent(column), mend)
    if options.bits:
        return placed.from_bits(table, column, as_list(options.bits))
    return placed.from_names(table, column, options.separator)


def _blicket_trials(
    table: SourceTable,
    options: _ObjectOptions,
    outcome: str | None,
    counts: str | bool | None,
    numeric: bool,
) -> Trials:
    """Read a row for each trial."""
    columns = _object_columns(table, options, [] if outcome is None else [table.column(outcome)])
    effect = table.require("outcome", outcome, OUTCOME, columns)
    if effect in columns:
        raise BadInput(f"Column {effect!r} is given as both objects and outcome. Choose one.")
    other_records = table.unfilled([*columns, effect]) | table.absent(effect)
    table = table.skip(other_records, f"are not trials, having nothing under {effect!r}")

    objects = _read_objects(table, options, columns)
    outcomes = _numbers(table, effect) if numeric else _yeses_and_noes(table, effect)
    repeats, taken = table.repeats(counts, [*columns, effect])
    sizes = np.array(list(map(len, objects.sets)))[objects.codes]
    # A column called n may hold the number of objects placed. Two rows could match by chance.
    counts_objects = len(table) > 2 and np.ptp(sizes) > 0 and (repeats == sizes).all()
    if counts_objects and counts is None and not table.counted:
        raise BadInput(
            f"{table.name}: column {taken[-1]!r} could count repeats or the objects placed. Pass "
            f"counts={taken[-1]!r} if it counts repeats, and counts=False if not."
        )
    return _trials(objects, outcomes, repeats, table.extra(taken))


def _yeses_and_noes(table: SourceTable, column: str) -> _Outcomes:
    try:
        values = table.yes_no(column)
    except BadInput as error:
        if not table.glance(column, lambda c: cells.is_number(c) and not cells.is_yes_no(c)).any():
            raise
        raise BadInput(f"{error} If the effect is a number, pass numeric=True.") from None
    return _Outcomes(_OUTCOMES, np.nan_to_num(values, nan=_UNOBSERVED).astype(int))


def _numbers(table: SourceTable, column: str) -> _Outcomes:
    # Counts that all happen to be 0 or 1 may have been written as false and true.
    is_logical = table.glance(column, lambda cell: cell.casefold() in ("true", "false", "")).all()
    values, codes = factorize(table.yes_no(column) if is_logical else table.numbers(column))
    return _Outcomes([None if math.isnan(value) else value for value in values.tolist()], codes)


def _contingency_trials(table: SourceTable, options: _ObjectOptions, counts: list[str]) -> Trials:
    """Read rows of two or four counts, each of which becomes a row of trials."""
    taken = list(placed.named_columns(table, counts).values())
    counted = [table.map(column, cells.count, np.int64) for column in taken]
    repeats = np.column_stack(counted).ravel()
    table = table.take(np.arange(len(table)).repeat(len(counts)))
    position = np.arange(len(table)) % len(counts)
    # Of the counts a, b, c and d, the first two have the cause, and a and c have the effect.
    with_cause, with_effect = position < 2, position % 2 == 0

    if len(counts) == 4 and options.objects is None and not table.matching(OBJECTS):
        objects = PlacedObjects([("cause",)], np.zeros(len(table), int), ["cause"])
    else:
        columns = _object_columns(table, options, taken)
        objects = _read_objects(table, options, columns)
        taken += columns
    empty_set = len(objects.sets)
    codes = np.where(with_cause, objects.codes, empty_set)
    objects = PlacedObjects([*objects.sets, ()], codes, objects.names)
    return _trials(
        objects, _Outcomes(_OUTCOMES, with_effect.astype(int)), repeats, table.extra(taken)
    )


def _trials(
    objects: PlacedObjects, outcomes: _Outcomes, repeats: np.ndarray, extra: pd.DataFrame
) -> Trials:
    """Join each row's objects to the code of its outcome."""
    first, groups = combine([objects.codes, outcomes.codes])
    # Cells that are spelt differently, such as "A,B" and "A, B", can still be one trial.
    distinct: dict[Placement, int] = {}
    codes = []
    for code, outcome in zip(objects.codes[first].tolist(), outcomes.codes[first].tolist()):
        trial = Placement(objects.sets[code], outcomes.values[outcome])
        codes.append(distinct.setdefault(trial, len(distinct)))
    return Trials.coded(distinct, np.array(codes)[groups], repeats, objects.names, extra=extra)
