"""Which model do most people use? Random-effects Bayesian model selection.

Each person uses one of K models, whose frequencies have a uniform Dirichlet prior. The posterior
over the frequencies is variational (Stephan et al. 2009), and is protected against the chance that
all are equal (Rigoux et al. 2014). Log evidences and assignments have the shape (people, models),
and each iteration costs that many operations.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..approximate import marked
from ..errors import BadInput, NotConverged, counted, listing
from ..numerics import Array, logsumexp, normalised
from .comparison import leaves_some_out, require_comparable, rows_fitted_by_all
from .fits import Fit

_SETTLED = 1e-10  # the change in any count, for each person, at which iteration ends
_MOST_ITERATIONS = 1_000_000  # models that are nearly alike need some tens for each person
_TAIL = 1e-14  # of a gamma distribution, left out at each end of an integral


def select(fits: Mapping[str, Fit] | Any) -> pd.DataFrame:
    """How common each model is among people, who need not all use the same one.

    Parameters
    ----------
    fits
        Fits by name, each made with ``by="participant"``. Someone for whom any of them failed is
        left out, with a warning. Or a table of log evidences, with a row for each person and a
        column for each model, such as `log_evidences` gives.

    Returns
    -------
    pandas.DataFrame
        A row for each model. ``frequency`` is the expected share of people who use it, and
        ``exceedance`` the probability that it is the commonest. ``protected_exceedance`` allows for
        the probability that all are equally common, which is ``attrs["risk"]``.

    Examples
    --------
    >>> evidence = pd.DataFrame({"ship": [0] * 7 + [-50] * 3, "ideal": [-50] * 7 + [0] * 3})
    >>> select(evidence).round(3)
           frequency  exceedance  protected_exceedance
    model
    ship       0.667       0.887                 0.669
    ideal      0.333       0.113                 0.331
    """
    if isinstance(fits, Mapping) and any(isinstance(each, Fit) for each in fits.values()):
        table = log_evidences(fits)
        failed = dict.fromkeys(group for each in fits.values() for group in each.record.failures)
        if failed:
            message = f"A fit failed for {table.index.name} {listing(failed)}, so every model "
            warnings.warn(message + "leaves that one out. See each fit's failures.", stacklevel=2)
    else:
        table = _as_table(fits)
    evidence = _checked(table)

    counts, assignments = _variational_posterior(evidence)
    exceedance, risk = _exceedance(counts), _risk(evidence, counts, assignments)
    columns = {
        "frequency": counts / counts.sum(),
        "exceedance": exceedance,
        "protected_exceedance": (1 - risk) * exceedance + risk / len(counts),
    }
    found = pd.DataFrame(columns, pd.Index(list(table), name="model"))
    found.attrs.update(risk=risk, people=len(table))
    return marked(found, bool(table.attrs.get("approximate")))


def log_evidences(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """A row for each person whom every model was fitted to, and a column for each model.

    A log evidence is minus half of the person's adjusted BIC, as in `Fit.scores`.
    """
    require_comparable(fits)
    records = {name: each.record for name, each in fits.items()}
    by = next(iter(records.values())).by
    for name, record in records.items():
        if record.by is None or record.by != by:
            raise BadInput(
                f"{name!r} was fitted with by={record.by!r}. To ask which model each person uses, "
                "fit every model with the same by=, such as by='participant'."
            )
    kept = rows_fitted_by_all(list(records.values()))
    incomplete = leaves_some_out([record.assessed[kept] for record in records.values()])
    if incomplete.any():
        raise BadInput(
            f"{list(fits)[incomplete.argmax()]!r} is undefined for responses that another model "
            "predicts. Fit them all to the conditions where all are defined, with study.select."
        )
    scores = [record.group_scores(kept) for record in records.values()]
    columns = [[-row["adjusted_bic"] / 2 for row in of_model.values()] for of_model in scores]
    people, models = pd.Index(list(scores[0]), name=by), pd.Index(list(fits), name="model")
    table = pd.DataFrame(np.transpose(columns), people, models)
    return marked(table, any(record.approximate for record in records.values()))


def _as_table(given: Any) -> pd.DataFrame:
    if isinstance(given, pd.DataFrame):
        return given
    try:
        return pd.DataFrame(given)
    except (TypeError, ValueError):
        raise BadInput(
            "select takes fits by name, or a table of log evidences with a row for each person and "
            "a column for each model."
        ) from None


def _checked(table: pd.DataFrame) -> Array:
    """The log evidences, each less the best in its row, which changes no answer."""
    people, models = table.shape
    if people < 1 or models < 2:
        raise BadInput(
            f"There is evidence of {counted(models, 'model')} in {counted(people, 'row')}. "
            "Give two or more models, as columns, and a row for each person."
        )
    evidence = table.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    unusable = np.argwhere(np.isnan(evidence) | np.isposinf(evidence))
    if len(unusable):
        row, column = unusable[0]
        raise BadInput(
            f"Row {table.index[row]} has {table.iat[row, column]} for {table.columns[column]!r}, "
            "which is no log evidence. Give a number or drop the row. Names go in the index."
        )
    best = evidence.max(axis=1, keepdims=True)
    if np.isinf(best).any():
        raise BadInput(f"Row {table.index[best.argmin()]} rules out every model. Drop it.")
    return evidence - best


def _variational_posterior(evidence: Array) -> tuple[Array, Array]:
    """The Dirichlet's counts, and the probability that each person uses each model."""
    from scipy.special import digamma

    counts = np.ones(evidence.shape[1])
    for _ in range(_MOST_ITERATIONS):
        assignments = normalised(evidence + digamma(counts))[1]
        counts, before = 1 + assignments.sum(axis=0), counts
        if np.abs(counts - before).max() < _SETTLED * len(evidence):
            return counts, assignments
    raise NotConverged("The models' frequencies do not settle. Drop one of any two that are alike.")


def _exceedance(counts: Array) -> Array:
    """A Dirichlet is independent gammas over their sum, so this is P(gamma k is the largest)."""
    from scipy.integrate import quad
    from scipy.special import gammainc, gammainccinv, gammaincinv, gammaln

    def density_of_winning(x: float, model: int) -> float:
        density = math.exp((counts[model] - 1) * math.log(x) - x - gammaln(counts[model]))
        return density * gammainc(np.delete(counts, model), x).prod()

    ends = zip(gammaincinv(counts, _TAIL), gammainccinv(counts, _TAIL))
    chances = np.array([quad(density_of_winning, *pair, (k,))[0] for k, pair in enumerate(ends)])
    return chances / chances.sum()


def _risk(evidence: Array, counts: Array, assignments: Array) -> float:
    """The posterior probability that all the models are equally frequent."""
    from scipy.special import entr, expit, gammaln

    people, models = evidence.shape
    if_equal = logsumexp(evidence).sum() - people * math.log(models)
    # The variational bound. Its terms in the expected log frequencies cancel at the fixed point.
    expected = (assignments * np.where(assignments > 0, evidence, 0)).sum()
    log_beta_ratio = gammaln(counts).sum() - gammaln(counts.sum()) + gammaln(models)
    if_unequal = expected + entr(assignments).sum() + log_beta_ratio
    return float(expit(if_equal - if_unequal))
