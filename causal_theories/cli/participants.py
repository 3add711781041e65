"""Answering for each participant of a log. One's failure gets a warning, and stops no one else."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..errors import BadInput, CausalError, ImpossibleEvidence, NotConverged, TooLarge
from ..evidence.trials import Trials
from ..files import participant_column
from ..inference.posterior import as_system
from ..progress import progress_bar
from ..sweeping.people import People
from ..sweeping.results import Results
from ..sweeping.settings import as_settings
from ..theories.base import Theory
from .messages import for_terminal, warn
from .output import readable

T = TypeVar("T")


def answer_each(
    trials: Trials, by: str, answer: Callable[[Trials], T]
) -> tuple[dict[Hashable, T], dict[Hashable, str | None]]:
    """The answers of those who have one, and everyone's error or None, in the log's order."""
    _refuse_mixed_groups(trials, by)
    answers: dict[Hashable, T] = {}
    failures: dict[Hashable, CausalError] = {}
    groups = dict(trials.groupby(by))
    with progress_bar(len(groups), "", by) as bar:
        for person, seen in groups.items():
            try:
                answers[person] = answer(seen.pooled())  # ``by`` has said who is one learner
            except (ImpossibleEvidence, NotConverged, TooLarge) as error:
                failures[person] = error.with_traceback(None)
            bar.update()
    _report(by, failures, len(groups))
    return answers, {p: for_terminal(failures[p]) if p in failures else None for p in groups}


def _report(by: str, failures: dict[Hashable, CausalError], people: int) -> None:
    for person, error in failures.items():
        warn(f"{by} {person!r}: {error}")
    if len(failures) == people:
        raise BadInput(f"No {by} has an answer. The warnings above say why.")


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


class Everyone:
    """Each participant's links, theories and evidence, from one sweep.

    Attributes
    ----------
    errors
        The message of each who has no answer, by their place in the log's order.
    """

    def __init__(self, theory: Theory, trials: Trials, by: str, options: dict[str, Any]) -> None:
        _refuse_mixed_groups(trials, by)
        people = People(trials, [by])
        system = as_system(theory, people.pooled, **options)
        self.results = results = Results(theory, as_settings(theory, {}), people, system)
        results.fill_in_batches()
        # Plain inference says which trial is impossible.
        results.fill_singly(~np.isfinite(results.log_evidence), keep_going=True)
        assert people.labels is not None
        self.people, names = people.labels, people.labels.tolist()
        failures = {person: error for (person, _), error in sorted(results.failures.items())}
        _report(by, {names[person]: error for person, error in failures.items()}, people.count)
        self.errors = {person: for_terminal(error) for person, error in failures.items()}
        self.answered = np.isfinite(results.log_evidence[:, 0])
        self.sampled = results.approximate[:, 0]

    def text(self) -> str:
        """A line for each participant."""
        results = self.results
        one_effect = len({effect for _, effect in results.links}) == 1
        columns = {
            ("P(cause)", cause if one_effect else f"{cause} -> {effect}"): p
            for (cause, effect), p in results.links.items()
        }
        if len(results.theories) > 1:
            columns |= {("P(theory)", name): p for name, p in results.theories.items()}
        columns["", "log evidence"] = results.log_evidence
        if self.sampled.any():
            largest = np.where(results.approximate, results.largest_error, np.nan)
            columns["", "largest standard error"] = largest
        table = pd.DataFrame({name: column[:, 0] for name, column in columns.items()}, self.people)
        table[~self.answered] = np.nan
        text = readable(table)
        if self.sampled.any():
            text += "\n\nThe rows with a standard error are approximate."
        if self.errors:
            text += f"\n\nNo answer for {len(self.errors)} of {len(table)}. The warnings say why."
        return text

    def tidy(self, otherwise: Callable[[Trials], pd.DataFrame]) -> pd.DataFrame:
        """For each participant, a row for each link; failing those, for each theory.

        With neither, ``otherwise`` gives one participant's table.
        """
        results, answered = self.results, np.flatnonzero(self.answered)
        if results.links:
            table = self._long(results.links, ["cause", "effect"], answered)
        elif len(results.theories) > 1:
            table = self._long({(k,): p for k, p in results.theories.items()}, ["theory"], answered)
        else:
            tables = {p: otherwise(results.people.trials(p)) for p in answered.tolist()}
            table = pd.concat(tables).droplevel(1)
        if self.errors:
            table = pd.concat([table, pd.Series(self.errors, name="error").to_frame()])
            table = table.sort_index(kind="stable")
        return table.set_axis(self.people[table.index].rename("participant"))

    def _long(self, columns: dict[Any, Any], names: list[str], people: Any) -> pd.DataFrame:
        """Indexed by the person's place."""
        owners = people.repeat(len(columns))
        table = pd.DataFrame(list(columns) * len(people), owners, names)
        table["probability"] = np.hstack(list(columns.values()))[people].ravel()
        if self.sampled.any():
            if self.results.links:
                exact = np.zeros(self.results.shape)
                errors = np.hstack([self.results.errors.get(link, exact) for link in columns])
                table["standard_error"] = errors[people].ravel()
                table["standard_error"] = table["standard_error"].where(self.sampled[owners])
            table["approximate"] = self.sampled[owners]
        return table
