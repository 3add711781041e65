"""Fit a strategy for choosing tests to the tests that people chose."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..approximate import marked
from ..errors import BadInput, truth
from ..evidence.kinds import Placement
from ..evidence.trials import Trials
from ..files.participants import sure_participants
from ..fitting import Fit, each, held_out
from ..fitting.estimation import rows_by_group
from ..fitting.pooling import fit_groups
from ..fitting.summary import by_group
from ..numerics import Array
from .choice_estimator import ChoiceEstimator
from .softmax import read_options, require_options


def fit_choices(
    options: pd.DataFrame,
    scores: str | Sequence[str],
    *,
    by: str | None = None,
    pool: bool = False,
    pooling: str | None = None,
    covariates: Mapping[str, str] | None = None,
    people: Any = None,
    normalise: str = "raw",
    lapse: Any = (0, 1),
    trial: str | Sequence[str] | None = None,
    chosen: str = "chosen",
    n_jobs: int | None = None,
) -> Fit:
    r"""Fit a softmax over a weighted mix of scores, by maximum likelihood.

    Among :math:`K` options, one with the scores :math:`s_j` is chosen with probability
    :math:`\lambda / K + (1 - \lambda)\,\mathrm{softmax}(\sum_j w_j s_j / \tau)`. The weights
    :math:`w_j` are 0 or more and sum to 1, :math:`\tau` is the temperature, and :math:`\lambda` the
    lapse rate. Where no score predicts the choices, the temperature is infinite and the weights
    are equal, and both are marked as not identified.

    Parameters
    ----------
    options
        A row for each participant, trial and option, such as ``replay(..., options=True)`` gives.
    scores
        The columns to mix. More of each is better. With none, every choice is random.
    by
        A column. Each of its values gets its own fit. By default it is the participant's column,
        where that has a usual name and several people.
    pool
        True for one fit to the choices of all the participants.
    pooling, covariates, people
        As for `fit`. What is pooled is the temperature, the lapse rate, and the odds of each weight
        against that of the last score which has no covariates.
    normalise
        ``"raw"``; ``"sum"`` to divide each score by its total over the trial's options; or
        ``"range"`` to rescale it from 0 to 1 over them.
    lapse
        Bounds, a scipy.stats distribution (for a MAP estimate), or a number to hold it at.
    trial
        The columns that tell choices apart. By default ``trial``, with the participant's column
        and those before ``trial`` if they are needed.
    chosen
        The column that is true for one option of each choice.
    n_jobs
        Workers for ``by``, as in joblib.

    Examples
    --------
    >>> options = pd.DataFrame({"trial": [1, 1, 2, 2, 3, 3], "gain": [1, 0] * 3,
    ...                         "chosen": [1, 0, 1, 0, 0, 1]})
    >>> fit_choices(options, ["gain"], lapse=0).parameters.round(2).to_dict()
    {'gain': 1.0, 'temperature': 1.44, 'lapse': 0.0}
    """
    if pooling == "partial" and truth(pool, "pool"):
        raise BadInput("pool=True is one fit for all, and pooling='partial' one each. Drop one.")
    by = _grouping(require_options(options), by, pool, trial, chosen)
    estimator = ChoiceEstimator(options, scores, by, normalise, lapse, trial, chosen)
    return Fit(fit_groups(estimator, by, pooling, covariates, people, n_jobs))


def compare_strategies(
    options: pd.DataFrame,
    strategies: Mapping[str, str | Sequence[str]],
    *,
    by: str | None = None,
    pool: bool = False,
    folds: int = 5,
    seed: int = 0,
    normalise: str = "raw",
    lapse: Any = (0, 1),
    trial: str | Sequence[str] | None = None,
    chosen: str = "chosen",
    n_jobs: int | None = None,
) -> pd.DataFrame | pd.Series:
    """The cross-validated log-likelihood of each strategy, per choice. Higher is better.

    ``strategies`` maps a name to its scores, and ``[]`` is the random strategy. The choices are
    dealt to ``folds`` at random, the same for every strategy. With ``by`` that is done within each
    group, and there is a row for each group that has two or more choices. The other arguments are
    as for `fit_choices`.
    """
    if not (isinstance(strategies, Mapping) and strategies):
        raise BadInput("strategies= maps names to scores, as in {'gain': ['gain'], 'random': []}.")
    by = _grouping(require_options(options), by, pool, trial, chosen)
    rivals = {
        name: ChoiceEstimator(options, scores, by, normalise, lapse, trial, chosen)
        for name, scores in strategies.items()
    }
    is_chosen = next(iter(rivals.values())).is_answer

    def compare_in_group(rows: Array) -> dict[str, float]:
        choices = rows[is_chosen[rows]]

        def run_fold(kept: Array, left_out: Array) -> list[float]:
            foreseen = (one.foresee(choices[kept], choices[left_out]) for one in rivals.values())
            return [assessed["log_likelihood"].sum() for assessed in foreseen]

        workers = n_jobs if by is None else 1
        totals, errors = held_out(run_fold, choices, folds=folds, seed=seed, n_jobs=workers)
        if errors:
            raise BadInput(next(iter(errors.values())))
        return dict(zip(rivals, np.sum(list(totals.values()), axis=0) / len(choices)))

    members = rows_by_group(options, by)
    results, failures = each(compare_in_group, members, n_jobs=n_jobs, unit=by or "fit")
    for group, reason in failures.items():
        warnings.warn(f"{by} {group!r} is left out. {reason}", stacklevel=2)
    table = by_group(results, by, "held-out log-likelihood")
    return marked(table, bool(options.attrs.get("approximate")))


def _grouping(
    options: pd.DataFrame,
    by: str | None,
    pool: bool,
    trial: str | Sequence[str] | None,
    chosen: str,
) -> str | None:
    """The column whose values are fitted apart. People share a fit only if that was asked for."""
    if not (by is None or isinstance(by, str)):
        raise BadInput(f"by= takes one column, such as 'participant', not {by!r}.")
    if truth(pool, "pool") or by is not None:
        return by
    # The rules for telling people apart are those for a log, so the table is put as a blank one.
    rows = np.zeros(len(options), int)
    log = Trials.coded([Placement((), None)], rows, rows, extra=options)
    mend = "If it says who is who, pass by={0!r}. For one fit to everyone, pass pool=True."
    column = sure_participants(log, mend)
    if column is None or options[column].nunique() == 1:
        return None
    try:
        read_options(options, [], trial, chosen, column, "raw")
    except BadInput:
        return None  # it cuts through choices, as a column id that numbers the options does
    return column
