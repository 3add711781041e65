"""Trials from a file, in any of the layouts that labs use."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from ..errors import BadInput, listing
from ..evidence.kinds import Placement
from ..evidence.trials import Trials
from . import cells, placed
from .sources import Reading, Source, as_list, read_table
from .table import PARTICIPANT, Table, combine
from .variables import graph_trials, paired_variables, yes_no_columns

OBJECTS = (
    *("objects", "object", "blocks", "block_names", "items", "stimuli", "cues", "placed"),
    *("objects_placed", "objects_on_machine", "objects_on_detector", "blocks_on_machine"),
)
OUTCOME = (
    *("outcome", "effect", "result", "activated", "activation", "active", "lit"),
    *("machine_lit", "machine_on", "machine_activated", "detector_on", "detector_activated"),
)


def read_trials(
    source: Source,
    objects: str | Sequence[str] | None = None,
    outcome: str | None = None,
    *,
    separator: str | None = None,
    bits: bool | Sequence[str] = False,
    counts: str | Sequence[str] | bool | None = None,
    variables: Sequence[str] | None = None,
    do: Mapping[str, str] | Sequence[str] | None = None,
    hidden: Iterable[str] = (),
    **reading: Unpack[Reading],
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
        placed.check_participants(table, column)
    contingency = len(as_list(counts)) > 1
    blickets = objects is not None or outcome is not None or bits or contingency
    if variables is None and not blickets and not table.matching(OBJECTS):
        variables = paired_variables(table) or None
    if not contingency and counts is not False:
        counts = next(iter(as_list(counts)), None)
    if variables is not None:
        if blickets:
            raise BadInput(
                "variables= reads graph trials, which take no objects=, outcome=, bits= or "
                "several counts=. List the effect among the variables."
            )
        return graph_trials(table, variables, do, counts, hidden)
    if do is not None or hidden:
        raise BadInput("do= and hidden= are for graph trials. Name their columns with variables=.")
    if contingency:
        return _contingency_trials(table, objects, outcome, separator, bits, as_list(counts))
    return _blicket_trials(table, objects, outcome, separator, bits, counts)


def participant_column(trials: Trials) -> str | None:
    """The column of ``trials.extra`` that has a usual name for the participant, if any."""
    usual = set(map(cells.key, PARTICIPANT))
    found = [c for c in (() if trials.extra is None else trials.extra) if cells.key(c) in usual]
    if len(found) > 1:
        raise BadInput(f"The participant could be any of {listing(found)}. Choose one with by=.")
    return found[0] if found else None


def _object_columns(table: Table, objects: Any, taken: list[str]) -> str | dict[str, str]:
    """The one column that lists the objects, or the column of each."""
    if objects is not None and not isinstance(objects, str):
        return placed.named_columns(table, as_list(objects))
    if objects is None and not table.matching(OBJECTS):
        outcomes = taken or table.matching(OUTCOME)
        if likely := yes_no_columns(table, outcomes):
            raise BadInput(
                f"{table.name} has no objects column under a usual name. Its columns are "
                f"{listing(table.columns, 20)}. Name it with objects=. If each object has its own "
                f"column, list them, as in objects={likely}. For graph trials, use variables=."
            )
    return table.require("objects", objects, OBJECTS, taken)


def _listed(columns: str | dict[str, str]) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns.values())


def _placed(
    table: Table, columns: str | dict[str, str], separator: str | None, bits: Any
) -> placed.Placed:
    if not isinstance(columns, str):
        if bits:
            raise BadInput("bits= reads one column. Name it with objects=, and not in a list.")
        return placed.from_columns(table, columns)
    mend = "The row has no such cell at all. Add it, or leave the row out with where=."
    table.refuse(columns, table.absent(columns), mend)
    if bits:
        return placed.from_bits(table, columns, as_list(bits))
    return placed.from_names(table, columns, separator)


def _blicket_trials(
    table: Table, objects: Any, outcome: Any, separator: str | None, bits: Any, counts: Any
) -> Trials:
    columns = _object_columns(table, objects, [] if outcome is None else [table.column(outcome)])
    taken = _listed(columns)
    effect = table.require("outcome", outcome, OUTCOME, taken)
    if effect in taken:
        raise BadInput(f"Column {effect!r} is given as both objects and outcome. Choose one.")
    # R fills the other records of a log with NA, where other programs leave them blank.
    unfilled = [table.map(c, ("", "NA").__contains__) for c in (*taken, effect)]
    other_records = np.logical_and.reduce(unfilled) | table.absent(effect)
    if isinstance(columns, str):
        other_records &= ~(table.blank([effect]) & (table.text(columns) == "NA"))
    table = table.skip(other_records, f"are not trials, having nothing under {effect!r}")

    sets = _placed(table, columns, separator, bits)
    outcomes = np.nan_to_num(table.yes_no(effect), nan=2).astype(int)
    repeats, taken = table.repeats(counts, [*taken, effect])
    sizes = np.array(list(map(len, sets.sets)))[sets.codes]
    like_sizes = len(table) > 2 and np.ptp(sizes) and (repeats == sizes).all()
    if like_sizes and counts is None and not table.counted:
        raise BadInput(
            f"{table.name}: column {taken[-1]!r} could count repeats or the objects placed. Pass "
            f"counts={taken[-1]!r} if it counts repeats, and counts=False if not."
        )
    return _trials(sets, outcomes, repeats, table.extra(taken))


def _contingency_trials(
    table: Table, objects: Any, outcome: Any, separator: str | None, bits: Any, counts: list[str]
) -> Trials:
    if len(counts) not in (2, 4) or outcome is not None:
        raise BadInput(
            "counts= takes one column; or, with no outcome=, two (effect, no effect) or four "
            "(those two with the cause, then without it)."
        )
    taken = list(placed.named_columns(table, counts).values())
    repeats = np.column_stack([table.map(c, cells.count, np.int64) for c in taken]).ravel()
    table = table.take(np.arange(len(table)).repeat(len(counts)))
    cell = np.arange(len(table)) % len(counts)
    if len(counts) == 4 and objects is None and not table.matching(OBJECTS):
        sets = placed.Placed([("cause",)], np.zeros(len(table), int), ["cause"])
    else:
        columns = _object_columns(table, objects, taken)
        sets, taken = _placed(table, columns, separator, bits), taken + _listed(columns)
    codes = np.where(cell < 2, sets.codes, len(sets.sets))
    sets = placed.Placed([*sets.sets, ()], codes, sets.names)
    return _trials(sets, 1 - cell % 2, repeats, table.extra(taken))


def _trials(sets: placed.Placed, outcomes: np.ndarray, repeats: np.ndarray, extra: Any) -> Trials:
    """Join the objects to the outcomes, which are 0, 1, or 2 for unobserved."""
    first, groups = combine([sets.codes, outcomes], len(outcomes))
    # Cells that are spelt differently, such as "A,B" and "A, B", can still be one trial.
    places: dict[Placement, int] = {}
    merged = [
        places.setdefault(Placement(sets.sets[code], (False, True, None)[seen]), len(places))
        for code, seen in zip(sets.codes[first].tolist(), outcomes[first].tolist())
    ]
    return Trials.coded(places, np.array(merged)[groups], repeats, sets.names, extra=extra)
