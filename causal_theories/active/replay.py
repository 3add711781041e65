"""Replay what people or agents did, and score each of their tests."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..approximate import marked
from ..errors import BadInput, ImpossibleEvidence, require_known, truth
from ..files.log import Log
from ..progress import progress_bar
from .run import ReplayRun, column_names
from .scores import SCORES, Score, find_gain, find_score
from .starts import Start, priors

_MOST_NAMED = 10  # refuted histories, in one message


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
    about: Any = "all",
    columns: str | Sequence[str] | None = None,
    scores: Any = (),
    options: Any = False,
    transfer: bool = False,
    engine: str = "auto",
) -> pd.DataFrame:
    """Go through a history trial by trial, as the ideal learner would have seen it.

    Parameters
    ----------
    theory, objects, known
        As for `infer`, or each a function from a group's key to that. By default the objects are
        those of the whole log, unless it falls into sets of objects that no group mixed, or a
        variable is blank throughout a group.
    trials
        Blicket or graph trials, in the order in which they were run.
    by
        The column, or columns, that tell participants or episodes apart. Each group starts from
        the prior. A column with a usual name for the participant splits the log too, unless
        ``by=[]`` asks for one learner who sees it all.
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
    columns
        The only columns to compute, beside those that say which trial a row is. By default, all
        that apply to the theory.
    scores
        More scores, each as `score_tests` takes it, in a list or in a mapping from their names.
        Each gets the columns ``expected_<name>`` and ``best_<name>``.
    options
        True for a row for each trial and available test, as `fit_choices` takes. Or the scores to
        put in that table, given as for ``scores``. The log's columns that describe people, such as
        age, follow the scores.
    transfer
        Whether what each episode teaches about the theory and its parameters carries over to the
        same person's next, as by `Posterior.transfer`.
    engine
        As for `infer`.

    Returns
    -------
    pandas.DataFrame
        A row for each trial. Entropies and gains are in bits, and beliefs are after the trial.

    Raises
    ------
    ImpossibleEvidence
        If nothing explains a trial. Where the log is split it is a warning, and that group's rows
        are marked ``impossible`` from that trial on.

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
    if isinstance(options, bool | np.bool_ | None):
        options = list(SCORES) if options else []
    options = _named_scores(options, taken=("trial", "option", "chosen"))
    scores = _named_scores(scores, taken=("gain", "test", "trial", "option", "chosen", *options))
    scores = (options or {"gain": find_gain(about)[1]}) | scores
    was_chosen = log.chosen(chosen)
    reports = None if reported is None or options else log.reports(reported)
    # Placements that were available to all groups show that the objects were too.
    find_objects = objects is None and (available is None or not log.trials.places_objects)
    start, transfer = Start(theory, objects, known), truth(transfer, "transfer=")

    asked = _asked_columns(columns, options, scores, reported is not None, log)

    parts, refuted, approximate = [], [], False
    with progress_bar(len(log.rows) + len(log.keys), "Replay") as bar:
        for prior, places in priors(log, start, engine, find_objects, transfer):
            run = ReplayRun(log, places, prior, available, was_chosen[places], bar)
            parts.append(run.options(scores) if options else run.table(scores, reports, asked))
            refuted += run.refuted
            approximate |= run.approximate
    if refuted:
        _report_refuted(log, sorted(refuted))

    table = parts[0] if len(parts) == 1 else pd.concat(parts).sort_index(kind="stable")
    if asked is not None:
        require_known(asked, [*table, *column_names(scores, reported is not None)], "column")
        table = table[asked]
    for name in log.by:
        if name == "trial" or name in table:
            raise BadInput(f"The result has its own column called {name!r}. Rename the one in by=.")
    places = table.index.to_numpy()
    table = pd.concat([log.labels(places), table.reset_index(drop=True)], axis=1)
    if options:
        traits = log.traits(places)
        table = table.join(traits[[name for name in traits if name not in table]])
    return marked(table, approximate)


def _named_scores(given: Any, taken: Collection[str]) -> dict[str, Score]:
    """From a score, a list of them, or a mapping from names to them."""
    if isinstance(given, Mapping):
        pairs = [(str(name), find_score(score)[1]) for name, score in given.items()]
    else:
        several = np.iterable(given) and not isinstance(given, str)
        pairs = list(map(find_score, given if several else [given]))
    scores: dict[str, Score] = {}
    for name, score in pairs:
        if scores.setdefault(name, score) != score or name in taken:
            raise BadInput(
                f"Two columns would be named after {name!r}. Give the scores names of their own, "
                "as in {'mine': score}."
            )
    return scores


def _asked_columns(
    columns: Any, options: Any, scores: Mapping[str, Score], reported: bool, log: Log
) -> list[str] | None:
    """Check the names now, but for those of beliefs, which each group's prior will settle."""
    if columns is None:
        return None
    if options:
        raise BadInput("columns= is for the table of trials. List the scores in options= instead.")
    names = columns if np.iterable(columns) and not isinstance(columns, str) else [columns]
    asked = [name for name in dict.fromkeys(map(str, names)) if name not in ("trial", *log.by)]
    if "reported" in asked and not reported:
        raise BadInput("The column 'reported' needs a structure to follow. Give reported=.")
    fixed = [name for name in asked if not name.startswith("P(")]
    require_known(fixed, column_names(scores, reported), "column")
    return asked


def _report_refuted(log: Log, places: list[int]) -> None:
    """Raise an error for one history, and warn where others can go on."""
    where = [log.describe(place) for place in places[:_MOST_NAMED]]
    if len(places) > _MOST_NAMED:
        where.append(f"and {len(places) - _MOST_NAMED} more")
    message = (
        f"No hypothesis can explain {'; '.join(where)}, given the trials before it. "
        "Check the log, or use a theory that allows for noise, such as a form with miss= and "
        "false_alarm=."
    )
    if not log.by:
        raise ImpossibleEvidence(message, int(log.numbers[places[0]]))
    warnings.warn(
        f"{message} Nothing later in that history is scored.", ImpossibleHistory, stacklevel=3
    )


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

    A measure is left out if the table lacks a column that it needs.
    """
    if not isinstance(table, pd.DataFrame) or "trial" not in table or "option" in table:
        raise BadInput("summarise_replay takes the table of a replay without options=.")
    by = table.columns[: table.columns.get_loc("trial")]
    keys = [table[name] for name in by] or np.zeros(len(table), int)

    def grouped(values: pd.Series) -> pd.api.typing.SeriesGroupBy:
        return values.groupby(keys, sort=False, dropna=False, observed=True)

    def has(*names: str) -> bool:
        return set(names) <= set(table)

    columns = {}
    if has("chosen"):
        columns["tests"] = grouped(table["chosen"]).sum()
    if has("chosen", "possible"):
        tests_when_resolved = grouped(table["chosen"]).cumsum().where(table["possible"] == 1)
        columns["resolved_after"] = grouped(tests_when_resolved).min().astype("Int64")
    if has("chosen", "expected_gain"):
        columns["redundant"] = grouped(table["chosen"] & (table["expected_gain"] == 0)).sum()
    if has("chosen", "expected_gain", "best_gain"):
        best = table["best_gain"].where(table["chosen"] & (table["best_gain"] > 0))
        columns["efficiency"] = grouped(table["expected_gain"] / best).mean()
    for name in ("entropy_after", "possible", "top_posterior"):
        if has(name):
            columns[name.removesuffix("_after")] = grouped(table[name]).last(skipna=False)
    if has("reported", "impossible"):
        refuted = grouped(table["impossible"]).any()
        columns["reported"] = grouped(table["reported"]).last().mask(refuted)
    if has("impossible"):
        when = table["trial"].where(table["impossible"])
        columns["impossible_at"] = grouped(when).min().astype("Int64")
    summary = pd.DataFrame(columns, grouped(table["trial"]).size().index)
    return marked(summary, bool(table.attrs.get("approximate")))
