"""Replay what people or agents did, and score each of their tests."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput, ImpossibleEvidence, require_known
from .gain import gain_name
from .histories import Histories
from .log import Log
from .run import Run
from .scores import SCORES


class ImpossibleHistory(UserWarning):
    """Some groups of a replay have a trial that the theory cannot explain."""


def replay(
    theory: Any,
    trials: Any,
    *,
    objects: Any = None,
    known: Any = None,
    by: str | Sequence[str] | None = None,
    available: Any = None,
    chosen: Any = None,
    reported: Any = None,
    about: str = "all",
    options: bool | Sequence[str] = False,
    engine: str = "auto",
) -> pd.DataFrame:
    """Go through a history trial by trial, as the ideal learner would have seen it.

    Parameters
    ----------
    theory, objects, known
        As for `infer`, or each a function from a group's key to that. By default the objects are
        those of the whole log.
    trials
        Blicket or graph trials, in the order in which they were run.
    by
        The column, or columns, that tell participants or episodes apart.
    available
        The tests that could have been run, or a function from the last trial (None before the
        first) to them. By default, all. The test that was run always counts as available.
    chosen
        A column, or True or False for each trial. A trial that was seen but not chosen changes
        the beliefs, and is left out of the options and of `summarise_replay`'s scores.
    reported
        A structure to follow the probability of: one for all, a mapping or function from a
        group's key, or a column.
    about
        What the expected gains are about, as for `information_gain`.
    options
        True for a row for each trial and available test, as `fit_choices` takes. Or the scores to
        put in that table, of ``gain``, ``structure_gain``, ``form_gain``, ``probability_gain``
        and ``positive_testing``.
    engine
        As for `infer`.

    Returns
    -------
    pandas.DataFrame
        A row for each trial. Entropies and gains are in bits, and beliefs are after the trial.

    Raises
    ------
    ImpossibleEvidence
        If nothing explains a trial. With ``by`` it is a warning, and that group's rows are marked
        ``impossible`` from that trial on.

    Examples
    --------
    >>> from causal_theories import ActivationLaw, BlicketTheory
    >>> table = replay(BlicketTheory(ActivationLaw()), "AB+ A-")
    >>> table[["test", "probability", "possible", "expected_gain", "best_gain"]].round(2)
      test  probability  possible  expected_gain  best_gain
    0   AB         0.75         3           0.81       1.00
    1    A         0.33         1           0.92       0.92
    """
    log = Log(trials, by)
    if not len(log.rows):
        raise BadInput("There are no trials to replay. For the prior, use infer(theory, objects=).")
    log.check_order()
    scores = [gain_name(about)]
    if options:
        scores = list(SCORES if options is True else np.atleast_1d(options).tolist())
        require_known(scores, SCORES, "score")
    own_choice = log.chosen(chosen)
    reports = None if reported is None or options else log.reports(reported)
    parts, refuted, approximate = [], [], False
    for prior, places in log.systems(theory, objects, known, engine=engine):
        run = Run(log, places, Histories(prior), available, own_choice[places], scores)
        parts.append(run.options() if options else run.steps(reports))
        refuted += run.refuted
        approximate |= run.histories.approximate
    _report(log, sorted(refuted))
    table = parts[0] if len(parts) == 1 else pd.concat(parts).sort_index(kind="stable")
    for name in set(log.by) & {"trial", *table}:
        raise BadInput(f"The result has its own column called {name!r}. Rename the one in by=.")
    labels = pd.DataFrame(log.labels(table.index.to_numpy()))
    table = pd.concat([labels, table.reset_index(drop=True)], axis=1)
    if approximate:
        table.attrs["approximate"], table.columns.name = True, "(approximate)"
    return table


def _report(log: Log, refuted: list[int]) -> None:
    if not refuted:
        return
    message = (
        f"No hypothesis can explain {'; '.join(map(log.whose, refuted[:10]))}"
        f"{f'; and {len(refuted) - 10} more' * (len(refuted) > 10)}, given the trials before it. "
        "Check the log, or use a theory that allows for noise, such as a form with miss= and "
        "false_alarm=."
    )
    if not log.by:
        raise ImpossibleEvidence(message, int(log.numbers[refuted[0]]))
    warnings.warn(f"{message} Nothing later in that history is scored.", ImpossibleHistory, 3)


def summarise_replay(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each participant or episode of a `replay`.

    ==================  =================================================================
    ``tests``           How many tests were chosen
    ``resolved_after``  How many of them it took to leave one hypothesis; blank if never
    ``redundant``       How many had no expected gain
    ``efficiency``      The mean of expected over best gain, where there was any to get
    ``entropy``         After the last trial, as are ``possible`` and ``top_posterior``
    ``reported``        The last probability of a reported structure, if one was given
    ``impossible_at``   The trial that the theory cannot explain; blank if none
    ==================  =================================================================
    """
    if not isinstance(table, pd.DataFrame) or not {"trial", "best_gain"} <= set(table):
        raise BadInput("summarise_replay takes the table of a replay without options=.")
    by = list(table.columns[: table.columns.get_loc("trial")])
    keys = [table[name] for name in by] or np.zeros(len(table), int)

    def each(values: Any) -> Any:
        return values.groupby(keys, sort=False, dropna=False, observed=True)

    chosen, tests = table["chosen"], each(table["chosen"]).cumsum()
    shares = table["expected_gain"] / table["best_gain"].where(chosen & (table["best_gain"] > 0))
    columns = {
        "tests": each(chosen).sum(),
        "resolved_after": each(tests.where(table["possible"] == 1)).min().astype("Int64"),
        "redundant": each(chosen & (table["expected_gain"] == 0)).sum(),
        "efficiency": each(shares).mean(),
        "entropy": each(table["entropy_after"]).last(skipna=False),
        "possible": each(table["possible"]).last(),
        "top_posterior": each(table["top_posterior"]).last(skipna=False),
    }
    if "reported" in table:
        columns["reported"] = each(table["reported"]).last().mask(each(table["impossible"]).any())
    columns["impossible_at"] = each(table["trial"].where(table["impossible"])).min().astype("Int64")
    return pd.DataFrame(columns)
