"""Set several fits to the same responses side by side."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..errors import BadInput
from ..numerics import Array
from .estimation import CRITERIA, FitRecord
from .fits import Fit
from .resampling import predict_held_out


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

    ``delta_bic`` ranks the fits by ``adjusted_bic``. That is BIC, with a heavier penalty for each
    group of under about ten responses, where chance alone would favour a fit for each.

    A pooled fit has its marginal likelihood here, and the count of its population's parameters.

    Someone for whom any fit failed is left out of every row, and ``failed`` counts each fit's own
    failures. ``unidentified`` counts the estimates that the data do not determine.

    Parameters
    ----------
    fits
        Results of `fit` on one study, or of `fit_choices` on one table, by name.
    cross_validate
        ``"condition"`` or ``"participant"``, to add the scores of held-out predictions. Where a
        participant has a fit of their own but responses in only one fold, no model is scored on
        those, and ``cv_n`` counts the rest.
    folds, seed, n_jobs
        As in `Fit.cross_validate`. Every model gets the same folds.
    """
    require_comparable(fits)
    records = [each.record for each in fits.values()]
    kept = rows_fitted_by_all(records)
    table = pd.DataFrame([record.totals(kept) for record in records], pd.Index(fits, name="model"))
    partial = leaves_some_out([record.assessed[kept] for record in records])
    table.loc[partial, ["log_likelihood", *CRITERIA]] = np.nan
    gaps = table["adjusted_bic"] - table["adjusted_bic"].min()
    table.insert(table.columns.get_loc("adjusted_bic") + 1, "delta_bic", gaps)
    table["failed"] = [len(record.failures) for record in records]
    table["unidentified"] = [sum(map(record.unidentified, record.names)) for record in records]
    table["approximate"] = [each.approximate for each in fits.values()]
    if cross_validate is None:
        return table
    held_out = _held_out_scores(records, kept, cross_validate, folds, seed, n_jobs)
    return table.join(held_out.set_axis(table.index).add_prefix("cv_"))


def require_comparable(fits: Mapping[str, Fit]) -> None:
    """Refuse anything but fits by name, whose likelihoods are of the same responses."""
    if not (isinstance(fits, Mapping) and fits and all(isinstance(f, Fit) for f in fits.values())):
        raise BadInput(
            "To compare them, give fits by name: {'theory': fit(...), 'rival': fit(...)}."
        )
    (leader, first), *others = ((name, each.record.estimator) for name, each in fits.items())
    for name, other in others:
        if not other.has_same_data(first):
            raise BadInput(f"{leader!r} and {name!r} fit different responses. Use one study.")
        if other.gives_ratings != first.gives_ratings:
            raise BadInput(
                f"Of {leader!r} and {name!r}, one takes the responses as ratings and one as "
                "choices, so their likelihoods cannot be compared. Give both the same response=."
            )


def rows_fitted_by_all(records: list[FitRecord]) -> Array:
    """Whether each row is of a group for which no fit failed."""
    kept = np.all([record.fitted for record in records], axis=0)
    if not kept.any():
        raise BadInput("Everyone failed in one fit or another. See each fit's failures.")
    return kept


def _held_out_scores(
    records: list[FitRecord], kept: Array, by: str, folds: int | None, seed: int, n_jobs: int | None
) -> pd.DataFrame:
    """A row for each fit, over the responses that every one of them has the data to predict."""
    predicted = [predict_held_out(record, by, folds, seed, n_jobs) for record in records]
    stranded = [_stranded(record, found.folds) for record, found in zip(records, predicted)]
    rows = np.flatnonzero(kept & ~np.any(stranded, axis=0))
    assessed = [found.assessed[rows] for found in predicted]
    scores = [record.estimator.scores(rows, part, 0) for record, part in zip(records, assessed)]
    table = pd.DataFrame(scores)[["mse", "r", "log_likelihood", "n"]]
    table.loc[leaves_some_out(assessed), "log_likelihood"] = np.nan
    return table


def _stranded(record: FitRecord, folds: Array) -> Array:
    """Whether each row is of a group that has no responses left once the row's fold is out."""
    stranded = np.zeros(len(folds), bool)
    if record.by is not None and record.population is None:
        for estimate in record.estimates.values():
            its_folds = pd.Series(folds[record.estimator.answered(estimate.rows)])
            stranded[estimate.rows] = its_folds.nunique() == 1
    return stranded


def leaves_some_out(assessments: list[Array]) -> Array:
    """Whether each model leaves out a response that some other scores."""
    scored = ~np.isnan([assessed["log_likelihood"] for assessed in assessments])
    return np.any(scored != scored.any(axis=0), axis=1)
