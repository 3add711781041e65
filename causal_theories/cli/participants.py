"""Answering for each participant of a log."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TypeVar

from ..errors import BadInput, ImpossibleEvidence, NotConverged, TooLarge
from ..evidence.trials import Trials
from .messages import for_terminal, warn

T = TypeVar("T")


def answer_each(
    trials: Trials, by: str, answer: Callable[[Trials], T]
) -> tuple[dict[Hashable, T], dict[Hashable, str | None]]:
    """The answers of those who have one, and everyone's error or None, in the log's order.

    One participant's failure gets a warning, and does not stop the rest.
    """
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
