"""Set several fits to the same responses side by side."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..errors import BadInput
from .fits import Fit
from .responses import Identity
from .study import QUESTION


def compare(
    fits: Mapping[str, Fit],
    cross_validate: str | None = None,
    *,
    folds: int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """A row of scores for each fit, in the order given.

    A likelihood of fewer responses is not comparable. So a model that leaves out some which
    another predicts has no log-likelihood, AIC or BIC here. Its MSE and r are over its own ``n``.

    Parameters
    ----------
    fits
        Results of `fit` on one study, by name.
    cross_validate
        ``"condition"`` or ``"participant"``, to add the scores of held-out predictions. Where a
        participant has a fit of their own but responses in only one fold, no model is scored on
        those, and ``cv_n`` counts the rest.
    folds, seed, n_jobs
        As in `Fit.cross_validate`. Every model gets the same folds.
    """
    if not (isinstance(fits, Mapping) and fits and all(isinstance(f, Fit) for f in fits.values())):
        raise BadInput("compare takes fits by name: {'theory': fit(...), 'rival': fit(...)}.")
    (leader, first), *others = fits.items()
    asked = [*QUESTION, "response"]
    for name, other in others:
        if not other.study.rows[asked].equals(first.study.rows[asked]):
            raise BadInput(f"{leader!r} and {name!r} fit different responses. Use one study.")
        if isinstance(other.response, Identity) != isinstance(first.response, Identity):
            raise BadInput(
                f"Of {leader!r} and {name!r}, one takes the responses as ratings and one as "
                "choices, so their likelihoods cannot be compared. Give both the same response=."
            )
    index = pd.Index(list(fits), name="model")
    table = pd.DataFrame([each._totals for each in fits.values()], index)
    partial = _partial([each._assessed[1] for each in fits.values()])
    table.loc[partial, ["log_likelihood", "aic", "bic"]] = np.nan
    table.insert(5, "delta_bic", table["bic"] - table["bic"].min())
    if cross_validate is not None:
        checks = [
            each.cross_validate(cross_validate, folds=folds, seed=seed, n_jobs=n_jobs)
            for each in fits.values()
        ]
        runs = [check.runs for check in checks]
        rows = np.flatnonzero(~np.any(list(map(_stranded, fits.values(), runs)), axis=0))
        assessed = [run[["prediction", "log_likelihood"]].to_numpy()[rows].T for run in runs]
        held = pd.DataFrame(
            [each._estimator.scores(rows, own, 0) for each, own in zip(fits.values(), assessed)],
            index,
        )
        held.loc[_partial([own[1] for own in assessed]), "log_likelihood"] = np.nan
        table = table.join(
            held[["mse", "r", "log_likelihood", "n"]].astype({"n": int}).add_prefix("cv_")
        )
    return table


def _stranded(fit: Fit, runs: pd.DataFrame) -> np.ndarray:
    """Whether each row is of a group that has no responses left once the row's fold is out."""
    stranded = np.zeros(len(runs), bool)
    folds = runs["fold"].where(runs["response"].notna())
    for rows in fit._groups.values() if fit.by else ():
        stranded[rows] = folds.iloc[rows].nunique() == 1
    return stranded


def _partial(log_likelihoods: list[np.ndarray]) -> np.ndarray:
    """Whether each model leaves out a response that some other scores."""
    scored = ~np.isnan(log_likelihoods)
    return np.any(scored != scored.any(0), axis=1)
