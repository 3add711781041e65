"""Graph trials: a column of values for each variable, and one that says when it was forced."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import IntEnum, auto

import numpy as np
import pandas as pd

from ..errors import BadInput, listing, require_known
from ..evidence.trials import Trials
from ..networks.states import meanings
from . import cells
from .cells import as_list
from .codes import factorize
from .participants import PARTICIPANT
from .placed import named_columns, split_names
from .printed import collection
from .table import COUNT, SourceTable


class _Mark(IntEnum):
    """What a cell of an intervention column says."""

    FREE = auto()
    FORCED_ON = auto()
    FORCED_OFF = auto()
    FORCED_AS_SEEN = auto()
    BLANK = auto()
    ZERO = auto()  # free, unless blanks beside it leave room for doubt


_NUMBERS = {1.0: _Mark.FORCED_ON, -1.0: _Mark.FORCED_OFF, 0.0: _Mark.ZERO}
_WORDS = {
    **dict.fromkeys(["free", "none", "observe", "observed"], _Mark.FREE),
    **dict.fromkeys(["on", "forcedon", "forceon", "fixedon", "+"], _Mark.FORCED_ON),
    **dict.fromkeys(["off", "forcedoff", "forceoff", "fixedoff"], _Mark.FORCED_OFF),
    **dict.fromkeys(["forced", "fixed"], _Mark.FORCED_AS_SEEN),
    **dict.fromkeys(cells.MISSING, _Mark.BLANK),
}
_AFFIXES = ("do", "int", "intervention", "intervened", "forced")
_LIKE_AN_INTERVENTION = re.compile(
    r"interven|(?<![^\W_])(do|int|set|forced?|fixed)(?![^\W_])", re.IGNORECASE
)


def intervention_names(variable: str) -> list[str]:
    """The usual names of the column that says when a variable was forced."""
    names = [f"do({variable})"]
    for affix in _AFFIXES:
        names += [f"{affix}_{variable}", f"{variable}_{affix}"]
    return names


def yes_no_columns(table: SourceTable, taken: Iterable[str]) -> list[str]:
    """The columns that could be objects or variables, to judge by their values."""
    aside = {*taken, *table.matching([*PARTICIPANT, *COUNT, "trial"])}
    # Most cells are enough, so that one slip of the pen cannot hide a variable.
    return [
        column
        for column in table.columns
        if column not in aside and table.glance(column, _vote, int).sum() > 0
    ]


def _vote(cell: str) -> int:
    if not cell:
        return 0
    return 1 if cells.is_yes_no(cell) else -1


def paired_variables(table: SourceTable) -> list[str]:
    """The variables that an intervention column vouches for, if no other column could be one."""
    keys = set(map(cells.key, table.columns))
    paired = [
        column
        for column in table.columns
        if keys.intersection(map(cells.key, intervention_names(column)))
    ]
    interventions = table.matching(name for column in paired for name in intervention_names(column))
    if paired and (others := yes_no_columns(table, paired + interventions)):
        raise BadInput(
            f"{table.name} has intervention columns for {listing(paired)}, but not for "
            f"{listing(others)}. List all the variables, as in variables={paired + others}."
        )
    return paired


def graph_trials(
    table: SourceTable,
    variables: Iterable[object],
    do: Mapping[str, str] | Sequence[str] | None,
    counts: str | bool | None,
    hidden: Iterable[str],
    states: bool,
) -> Trials:
    """Read a row for each trial of a system of variables. The options are `read_trials`'s."""
    columns = named_columns(table, variables)
    given, always_forced, target_column = _read_do(table, do, columns)
    interventions = {}
    for name in columns:
        if column := table.find("do", given.get(name), intervention_names(name), columns.values()):
            interventions[name] = column
    taken = [*columns.values(), *interventions.values(), *as_list(target_column)]
    if do is None:
        _refuse_unread(table, taken)
    table = table.skip(table.blank(taken), "have no value for any variable")

    read = _states if states else _yeses_and_noes
    values = {name: read(table, column) for name, column in columns.items()}
    forced = {name: _forced(table, column, values[name]) for name, column in interventions.items()}
    forced |= {name: np.ones(len(table), bool) for name in always_forced}
    if target_column:
        target_sets, codes = table.parse(target_column, lambda cell: _targets(cell, columns))
        for name in columns:
            is_target = np.array([name in targets for targets in target_sets], bool)[codes]
            forced[name] = is_target | forced.get(name, False)
    for name, flags in forced.items():
        mend = "The variable was forced in this row. Give the value that it was forced to."
        table.refuse(columns[name], flags & pd.isna(values[name]), mend)

    repeats, taken = table.repeats(counts, taken)
    trials = Trials(pd.DataFrame(values), do=forced or None, hidden=hidden)
    extra = table.extra(taken)
    return Trials.coded(trials.distinct, trials.codes, repeats, trials.names, trials.hidden, extra)


def _yeses_and_noes(table: SourceTable, column: str) -> np.ndarray:
    try:
        return table.yes_no(column)
    except BadInput as error:
        if table.glance(column, cells.is_yes_no).all():
            raise
        raise BadInput(f"{error} If the variable has other states, pass states=True.") from None


def _states(table: SourceTable, column: str) -> np.ndarray:
    """Numbers, or else names as they are written, which a theory will match to its own.

    A state may be called none, f or NA, so no word is taken for a no or for a missing value.
    """
    if table.glance(column, lambda cell: not cell or cells.is_number(cell)).all():
        numbers, codes = factorize(table.numbers(column))
        return np.array([int(n) if n.is_integer() else n for n in numbers.tolist()], object)[codes]
    return table.map(column, lambda cell: cell or None, object)


def _read_do(
    table: SourceTable, do: Mapping[str, str] | Sequence[str] | None, variables: Collection[str]
) -> tuple[dict[str, str], list[str], str | None]:
    """The three things that ``do`` can be, of which at most one is not empty.

    They are each variable's intervention column, the variables that were always forced, and the
    column that names the variables forced in each row.
    """
    mend = "do= names variables, or the one column that lists those forced in each row."
    names = list(map(cells.text, as_list(do)))
    if isinstance(do, Mapping):
        require_known(names, variables, "variable", mend)
        return dict(zip(names, do.values())), [], None
    if len(names) == 1 and names[0] not in variables and table.matching(names):
        return {}, [], table.column(names[0])
    require_known(names, variables, "variable", mend)
    return {}, names, None


def _targets(cell: str, variables: Collection[str]) -> tuple[str, ...]:
    """The variables that a cell says were forced."""
    if cell in variables:
        return (cell,)
    if _WORDS.get(cells.key(cell)) in (_Mark.FREE, _Mark.BLANK):
        return ()
    if isinstance(collection(cell), dict):  # {"x": 0} could mean forced off, or not forced
        raise BadInput("List only the names of the variables that were forced, as in x, y.")
    names = split_names(cell)
    require_known(names, variables, "variable", "Leave the cell blank where nothing was forced.")
    return names


def _refuse_unread(table: SourceTable, taken: list[str]) -> None:
    """Interventions that are passed over would turn experiments into mere observations."""
    for column in table.columns:
        if column not in taken and _LIKE_AN_INTERVENTION.search(column):
            raise BadInput(
                f"{table.name}: column {column!r} seems to hold interventions. If it names the "
                f"variables forced in each row, pass do={column!r}. If it is about one variable x, "
                "call it do_x, or name it with do={'x': 'column'}. To ignore it, pass do=[]."
            )


def _mark(cell: str) -> _Mark:
    word = cells.key(cell)
    if cells.is_number(cell) and cells.number(cell) in _NUMBERS:
        return _NUMBERS[cells.number(cell)]
    if word in _WORDS:
        return _WORDS[word]
    if word in cells.YES_NO and word.isalpha() and word not in ("present", "absent"):
        return _Mark.FORCED_AS_SEEN if cells.YES_NO[word] else _Mark.FREE
    raise BadInput(
        "Write 1 or on for forced on, -1 or off for forced off, and 0 or free for free. For forced "
        "to whichever value the row has, write true."
    )


def _forced(table: SourceTable, column: str, values: np.ndarray) -> np.ndarray:
    """In which rows an intervention column says that its variable was forced."""
    marks = table.map(column, _mark, int)
    if values.dtype == object:  # states, among which a word for yes or no means 1 or 0
        codes, distinct = pd.factorize(values)
        values = np.array([*meanings(distinct.tolist()), np.nan], object)[codes]
    forced_on, forced_off = marks == _Mark.FORCED_ON, marks == _Mark.FORCED_OFF
    if (marks == _Mark.BLANK).any() and not forced_off.any():
        table.refuse(
            column,
            (marks == _Mark.ZERO) & (values != 1),
            "Beside blanks, 0 could mean forced off or free. Write -1 for forced off, and mark "
            "every free row in the same way.",
        )
    table.refuse(
        column,
        (forced_on & (values == 0)) | (forced_off & (values != 0) & ~pd.isna(values)),
        "The variable has the opposite value in this row. Write 1 for forced on and -1 for "
        "forced off, or true for forced to whichever value it has.",
    )
    return forced_on | forced_off | (marks == _Mark.FORCED_AS_SEEN)
