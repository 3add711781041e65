"""Which column says who is who."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from itertools import product

import numpy as np

from ..errors import BadInput, listing
from ..evidence.trials import Trials
from . import cells
from .codes import factorize
from .placed import case_twins
from .printed import stands_for_nothing
from .table import SourceTable
from .warning import warn

_PEOPLE = ("participant", "subject", "subj", "user", "child", "respondent", "person", "ppt")
_ENDINGS = ("", "_id", "_code", "_nr", "_no", "_num", "_number")

# These cover PsychoPy's participant, jsPsych's subject_id, oTree's participant.code and
# Prolific's Participant id. The rest are Gorilla's and Lookit's.
_STUDY_CODES = (
    *(person + ending for person, ending in product(_PEOPLE, _ENDINGS)),
    *("pid", "participant_private_id", "child_hashed_id", "child_global_id"),
)
# Codes from outside the study can be blank or blinded. On Lookit, a participant is a family.
_OUTSIDE_CODES = (
    *("prolific_pid", "prolific_id", "worker_id", "participant_public_id", "participant_label"),
    *("participant_hashed_id", "participant_global_id"),
)
_RANKS = (_STUDY_CODES, ("response_id",), _OUTSIDE_CODES, ("id",), ("run_id",))
"""A column gives way to any of an earlier rank. Qualtrics has ResponseId, and jsPsych run_id."""

PARTICIPANT = tuple(name for rank in _RANKS for name in rank)
"""The usual names of the column of participants."""

_RANK_OF = {cells.key(name): rank for rank, names in enumerate(_RANKS) for name in names}
_OUTSIDE_RANK = _RANKS.index(_OUTSIDE_CODES)
_MAY_NUMBER_ROWS = ("id", "responseid")
_QUALTRICS_CODE = re.compile(r"R_\w+")

_ANYONE = "|".join(_PEOPLE) + (
    "|kid|infant|worker|turker|mturk|prolific|sona|player|student|volunteer|rater|observer"
    "|agent|learner|patient|testee|examinee"
    "|teilnehmer|proband|versuchsperson|sujet|participante|proefpersoon"
)
_ABBREVIATIONS = "sub|sbj|vp|vpn|pp|ppn|ptp"  # too short to look for inside another word
_INITIALS = "p|s|pt|part"  # which need an ending, as in pnum
_ANY_CODE = "id|pid|uuid|code|nr|no|num|number|name|label|index|idx|identifier|initials|hash"
_LOOKALIKE = re.compile(
    rf"({_ANYONE})s?|.*({_ANYONE})s?({_ANY_CODE})(insession|\d)?|({_ABBREVIATIONS})({_ANY_CODE})?"
    rf"|({_INITIALS})(id|code|nr|no|num|number)"
    r"|s?id\d?|uu?id|identifier"
    r"|.*(session|submission|assignment|response|unique|anon|random|external)(id|uuid)"
)
"""The `cells.key` of a column that may hold participants, but may hold something else."""


def participant_column(trials: Trials) -> str | None:
    """The column of ``trials.extra`` that says whose each trial is, or None if there is none.

    Raises `BadInput` where the trials may be several people's, but no column is sure to say whose.
    A column such as ``id`` that differs in every row probably numbers the trials, so it gets a
    `FileWarning` and is not taken.

    >>> import pandas as pd
    >>> from causal_theories.files import read_trials
    >>> log = pd.DataFrame({"participant.code": ["x1", "x2"], "objects": "A", "outcome": [1, 0]})
    >>> participant_column(read_trials(log))
    'participant.code'
    """
    mend = (
        "If it says who is who, split the trials with trials.groupby({0!r}), or with by={0!r} "
        "where a function takes that. If they are all for one learner, pass trials.pooled()."
    )
    return sure_participants(trials, mend)


def sure_participants(trials: Trials, mend: str) -> str | None:
    """As `participant_column`. ``mend`` ends its messages, with a slot for the column's name."""
    if trials.extra is None:
        return None
    columns = {
        name: trials.extra[name].to_numpy() for name in trials.extra if may_name_people(name)
    }
    column = _choose(columns, mend, one_row_each=False)
    if column is not None and any(map(is_nobody, _texts(columns[column])[0])):
        raise BadInput(
            f"Column {column!r} says whose some trials are, but is blank for others. Fill it in "
            "on every row, or leave those rows out with where=."
        )
    return column


def without_participants(trials: Trials) -> Trials:
    """The trials as one learner's, with every other column but those that tell people apart."""
    if trials.extra is None:
        return trials
    extra = trials.extra.drop(columns=list(filter(may_name_people, trials.extra)))
    return Trials.coded(
        trials.distinct, trials.codes, trials.repeats, trials.names, trials.hidden, extra
    )


def find_participants(
    table: SourceTable,
    option: str,
    given: str | bool | None,
    taken: Collection[str] = (),
    one_row_each: bool = False,
) -> str | None:
    """The column ``given`` for an option, else the one that is sure to hold the participants.

    ``given`` is False for none. ``one_row_each`` says that a person may well have only one row.
    """
    if given is False:
        return None
    if given is None:
        columns = {
            name: values
            for name, values in table.columns.items()
            if name not in taken and may_name_people(name)
        }
        mend = f"If it says who is who, pass {option}={{!r}}. If no column does, {option}=False."
        given = _choose(columns, mend, one_row_each)
    return None if given is None else table.column(given)


def check_participants(table: SourceTable, column: str) -> None:
    """Warn of P1 beside p1. This is no error, because generated codes can differ by case alone."""
    if twins := case_twins(table.coded(table.column(column))[0]):
        earlier, later = twins
        warn(
            f"{table.describe(column, table.text(column) == later)} It is read as someone other "
            f"than {earlier!r}. If they are one person, spell them alike."
        )


def is_nobody(cell: str) -> bool:
    """Whether a cell of the participants' column names no one."""
    return not cell or stands_for_nothing(cell)


def may_name_people(name: object) -> bool:
    """Whether a column has a usual name for participants, or one that looks like it."""
    key = cells.key(str(name))
    return key in _RANK_OF or bool(_LOOKALIKE.fullmatch(key))


def _texts(values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """A column's distinct texts, and each row's code."""
    distinct, codes = factorize(values)
    return list(map(cells.text, distinct)), codes


def _choose(columns: Mapping[str, np.ndarray], mend: str, one_row_each: bool) -> str | None:
    """The best of the candidate columns. ``mend`` has a slot for the name of a doubtful one."""
    groups: dict[str, np.ndarray] = {}  # for each column, each row's person
    ranks: dict[str, int] = {}  # for the columns that are sure
    for name, values in columns.items():
        texts, codes = _texts(values)
        if set(texts) <= {"", *cells.NO_VALUE}:
            continue
        groups[name], key = codes, cells.key(name)
        numbers_rows = (
            key in _MAY_NUMBER_ROWS
            and not one_row_each
            and _all_differ(codes)
            and not _QUALTRICS_CODE.fullmatch(texts[0])
        )
        if key in _RANK_OF and not numbers_rows:
            ranks[name] = _RANK_OF[key]
    if not ranks:
        _doubt(groups, mend)
        return None

    best = min(ranks, key=lambda name: ranks[name])
    rivals = [name for name in ranks if ranks[name] == ranks[best]]
    if not groups[best].any():
        # One code for everyone may be a default that nobody filled in.
        rivals += [name for name in ranks if ranks[name] == _OUTSIDE_RANK]
    for rival in rivals:
        if not np.array_equal(groups[rival], groups[best]):
            raise BadInput(
                f"The participant could be either of {listing([best, rival])}, and they disagree. "
                f"Choose a column. {mend.format(rival)}"
            )
    return best


def _all_differ(codes: np.ndarray) -> bool:
    """Codes count up as new values appear, so the last shows whether every row had a new one."""
    return len(codes) > 1 and int(codes[-1]) == len(codes) - 1


def _doubt(groups: Mapping[str, np.ndarray], mend: str) -> None:
    """Speak of the columns that may tell people apart: refuse one that puts rows in groups."""
    for name, codes in groups.items():
        if _all_differ(codes):
            warn(
                f"Column {name!r} differs in every row, so it is taken to number the rows. "
                + mend.format(name)
            )
        elif codes.any():
            raise BadInput(f"Column {name!r} may hold participants. {mend.format(name)}")
