"""Answering for each participant of a log."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TypeVar

from ..errors import BadInput, ImpossibleEvidence, NotConverged, TooLarge
from ..evidence.trials import Trials
from ..files import participant_column
from .messages import for_terminal, warn

T = TypeVar("T")


def answer_each(
    trials: Trials, by: str, answer: Callable[[Trials], T]
) -> tuple[dict[Hashable, T], dict[Hashable, str | None]]:
    """The answers of those who have one, and everyone's error or None, in the log's order.

    One participant's failure gets a warning, and does not stop the rest.
    """
    _refuse_mixed_groups(trials, by)
    answers: dict[Hashable, T] = {}
    errors: dict[Hashable, str | None] = {}
    for person, seen in trials.groupby(by):
        try:
            answers[person] = answer(seen.pooled())  # ``by`` has said who is one learner
            errors[person] = None
        except (ImpossibleEvidence, NotConverged, TooLarge) as error:
            warn(f"{by} {person!r}: {error}")
            errors[person] = for_terminal(error)
    if not answers:
        raise BadInput(f"No {by} has an answer. The warnings above say why.")
    return answers, errors


def _refuse_mixed_groups(trials: Trials, by: str) -> None:
    """``--by condition`` would give several people's trials to one learner."""
    try:
        column = participant_column(trials)
    except BadInput:
        return  # no column is sure to hold them, and --by has settled that
    if column is None or trials.extra is None:
        return
    if trials.extra.groupby(by, dropna=False)[column].nunique().max() > 1:
        raise BadInput(
            f"A group of --by {by} holds several participants, by the column {column!r}. Drop "
            "--by to answer for each of them, or add --pool to give each group to one learner."
        )
