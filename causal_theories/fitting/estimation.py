"""What every kind of fit has in common: an estimator, and the estimates that it made.

An `Estimator` joins a table of data to a model, and can fit and score any rows of it. Fits,
comparisons, bootstraps and cross-validation are written against that alone. So a new likelihood is
a new estimator, and a new way to tie groups together is a new way to fill a `FitRecord`.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from ..errors import BadInput, require_known
from ..numerics import Array
from .covariates import Covariates
from .parallel import each, groups
from .predictions import Model
from .responses import Response
from .study import Study
from .unknowns import Unknown

Scores = dict[str, float]

CRITERIA = ("aic", "bic", "adjusted_bic")
"""The scores that charge for parameters. See `FitRecord._least_bic` for the last."""

_LEAST_FREEDOM = 0.5  # stands in for none, where only the floor on the sd keeps a likelihood finite
_CONSTANT = 1e-9  # as a share of the scale: numbers that vary by less have no correlation


class GroupEstimate(NamedTuple):
    """The fit to one group. It holds no code.

    Attributes
    ----------
    rows
        The rows that it was made from.
    values, at_bound, identified
        By parameter. ``identified`` is None where it was never checked.
    noise
        The sd, where there is one. It is apart from ``values``, where a model may have its own.
    size
        How many parameters were estimated.
    approximate
        Whether it rests on a sampled posterior.
    """

    rows: Array
    values: dict[str, float]
    at_bound: dict[str, bool]
    identified: Mapping[str, bool | None]
    noise: dict[str, float]
    size: int
    approximate: bool


def noise_name(name: str) -> str:
    """What a pooled fit calls an entry of an estimate's ``noise``. No argument can be so named."""
    return f"rating {name}"


def assessment(predictions: Array, log_likelihoods: Array) -> Array:
    """An array with a record for each row, whose fields are prediction and log_likelihood."""
    assessed = np.empty(len(predictions), [("prediction", float), ("log_likelihood", float)])
    assessed["prediction"], assessed["log_likelihood"] = predictions, log_likelihoods
    return assessed


def unassessed(count: int) -> Array:
    """An `assessment` of rows that have no predictions yet."""
    return assessment(np.full(count, np.nan), np.full(count, np.nan))


class Estimator(ABC):
    """A table of data and a model of it. ``rows`` are places in the table, and may repeat.

    Attributes
    ----------
    kind
        What the rows record, and the name of this estimator in a saved file.
    y
        What was answered in each row, or NaN.
    is_answer
        False for a row that only stands for an alternative that was not taken.
    ranges
        The least and the greatest value of each parameter that has limits.
    sampling_unit
        The column that tells people apart, if there is one.
    lacking
        The arguments that held code, where this came from a file that could not hold them.
    """

    kind: ClassVar[str]
    table: pd.DataFrame
    y: Array
    is_answer: Array
    scale: tuple[float, float]
    ranges: dict[str, tuple[float, float]]
    sampling_unit: str | None
    study: Study | None = None
    response: Response | None = None
    gives_ratings = False  # if so, the likelihood is a density and not a probability
    lacking: tuple[str, ...] = ()

    @abstractmethod
    def estimate(self, rows: Array) -> GroupEstimate:
        """Fit these rows."""

    @abstractmethod
    def assess(self, estimate: GroupEstimate, rows: Array) -> Array:
        """The `assessment` of these rows at an estimate's values."""

    @abstractmethod
    def foresee(self, kept: Array, left_out: Array) -> Array:
        """The `assessment` of the rows ``left_out``, from a fit to the rows ``kept``."""

    @abstractmethod
    def refit_simulated(self, estimate: GroupEstimate, rng: np.random.Generator) -> GroupEstimate:
        """Fit answers that are simulated from an estimate."""

    @abstractmethod
    def varied(
        self, estimate: GroupEstimate, landmarks: Sequence[Mapping[str, float]]
    ) -> Callable[[Mapping[str, float]], Array]:
        """A function from changes in an estimate's values to the `assessment` of its rows.

        ``landmarks`` are the centre and then the corners of the changes that will be asked for.
        """

    def mapped(
        self,
        estimate: GroupEstimate,
        landmarks: Sequence[Mapping[str, float]],
        changes: Sequence[Mapping[str, float]],
    ) -> Callable[[Mapping[str, float]], Array]:
        """`varied`, where all the changes that will be asked for are known beforehand."""
        return self.varied(estimate, landmarks)

    @abstractmethod
    def model(self, estimate: GroupEstimate) -> Model:
        """The theory or baseline at an estimate."""

    @abstractmethod
    def sample_size(self, rows: Array) -> float:
        """How many observations these rows hold, for BIC."""

    @abstractmethod
    def asked(self) -> pd.DataFrame:
        """What was asked and answered. Fits can be compared where this is equal."""

    @abstractmethod
    def means(self, predictions: Array) -> pd.DataFrame:
        """The mean response and the mean prediction for each question."""

    @abstractmethod
    def settings(self) -> dict[str, object]:
        """The arguments that make this estimator, for a saved file."""

    # What partial pooling needs. ``values`` has an array of the same length for each unknown.

    @abstractmethod
    def unknowns(self, wanted: Sequence[str]) -> dict[str, Unknown]:
        """What one person's likelihood depends on. Where there is a choice, ``wanted`` are in."""

    @abstractmethod
    def log_likelihoods_at(self, rows: Array, values: Mapping[str, Array]) -> Array:
        """Of these answered rows together, at each of the values, or -inf if it has none."""

    @abstractmethod
    def reported(self, values: Mapping[str, Array]) -> tuple[dict[str, Array], dict[str, Array]]:
        """What an estimate's ``values`` and ``noise`` would be, at each of the values."""

    @abstractmethod
    def is_approximate(self, estimate: GroupEstimate) -> bool:
        """Whether an estimate's predictions rest on a sampled posterior."""

    # What has a default.

    def shown(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table with a row for each of ours, as the user should see it."""
        return table

    def fingerprint(self, rows: Array) -> Hashable:
        """Equal for sets of rows that must have the same fit, row for row."""
        return rows.tobytes()

    def residual_freedom(self, estimate: GroupEstimate) -> int | None:
        """The degrees of freedom behind an estimated sd, or None if no sd is estimated."""
        return None

    def headline(self, scores: Scores) -> list[str]:
        """The scores that a fit's first line shows."""
        return [f"log-likelihood {scores['log_likelihood']:.1f}"]

    def require_complete(self) -> None:
        """Refuse to go on without the code that a saved file could not hold."""
        if self.lacking:
            arguments = ", ".join(f"{name}=..." for name in self.lacking)
            raise BadInput(
                "This needs code, which the fit's file could not hold. Give back what was given to "
                f"the fit: load_fit(path, {arguments})."
            )

    def has_same_data(self, other: Estimator) -> bool:
        """Whether both hold the same answers to the same questions."""
        # As objects, since a table from a file may hold the same text in another dtype.
        return self.asked().astype(object).equals(other.asked().astype(object))

    def answered(self, rows: Array) -> Array:
        """Those of the rows that are not blank."""
        return rows[~np.isnan(self.y[rows])]

    def scores(self, rows: Array, assessed: Array, size: int) -> Scores:
        """How well some rows are predicted, by a model with ``size`` estimated parameters."""
        answered = ~np.isnan(self.y[rows])
        predicted = answered & ~np.isnan(assessed["prediction"])
        counted = predicted & self.is_answer[rows]
        y, predictions = self.y[rows][counted], assessed["prediction"][counted]
        log_likelihood = float(assessed["log_likelihood"][predicted].sum())
        bic = size * math.log(max(self.sample_size(rows[predicted]), 1)) - 2 * log_likelihood
        return {
            "mse": float(np.mean((y - predictions) ** 2)) if len(y) else math.nan,
            "r": _correlation(y, predictions, self.scale[1] - self.scale[0]),
            "log_likelihood": log_likelihood,
            "aic": 2 * size - 2 * log_likelihood,
            "bic": bic,
            "adjusted_bic": bic,  # which differs only for one of several small groups
            "parameters": size,
            "n": len(y),
            "missing": int((~answered & self.is_answer[rows]).sum()),
            "undefined": int((answered & ~predicted & self.is_answer[rows]).sum()),
        }


def _correlation(x: Array, y: Array, width: float) -> float:
    if len(x) < 2 or min(np.ptp(x), np.ptp(y)) <= _CONSTANT * width:
        return math.nan
    return float(np.corrcoef(x, y)[0, 1])


class Population(NamedTuple):
    """What partial pooling adds to people's estimates. It holds no code.

    Attributes
    ----------
    table, people
        As `Fit.population` and `Fit.intervals`, with no index. A person is known by their ``place``
        among all the groups, as in ``covariates``.
    log_marginals, error
        The log marginal likelihood of each person who has an estimate, and the standard error of
        their sum.
    size
        How many parameters the population has.
    """

    covariates: Covariates
    table: pd.DataFrame
    people: pd.DataFrame
    log_marginals: list[float]
    error: float
    size: int


class FitRecord(NamedTuple):
    """All that a `Fit` answers from.

    Attributes
    ----------
    estimates, failures
        By each value in the column ``by``. With no such column, there is one estimate.
    assessed
        The `assessment` of every row of the estimator's table.
    population
        None unless the groups were partially pooled.
    """

    estimator: Estimator
    by: str | None
    estimates: dict[Hashable, GroupEstimate]
    failures: dict[Hashable, str]
    assessed: Array
    population: Population | None = None

    @property
    def names(self) -> list[str]:
        """Of the parameters."""
        return list(next(iter(self.estimates.values())).values)

    @property
    def approximate(self) -> bool:
        """Whether any estimate rests on a sampled posterior, as those of a pooled fit do."""
        sampled = any(estimate.approximate for estimate in self.estimates.values())
        return sampled or self.population is not None

    def unidentified(self, name: str) -> int:
        """In how many groups the data do not determine a parameter."""
        return sum(estimate.identified[name] is False for estimate in self.estimates.values())

    def group_scores(self, kept: Array | None = None) -> dict[Hashable, Scores]:
        """The scores of each group, over all its rows or over those where ``kept`` is true."""
        found = {}
        for group, estimate in self.estimates.items():
            rows = estimate.rows if kept is None else estimate.rows[kept[estimate.rows]]
            if len(rows):
                scores = self.estimator.scores(rows, self.assessed[rows], estimate.size)
                if len(self.estimates) > 1:
                    scores["adjusted_bic"] = max(scores["bic"], self._least_bic(estimate, scores))
                found[group] = scores
        if self.population is not None:
            self._make_marginal(found, self.population, self.fitted if kept is None else kept)
        return found

    def _make_marginal(
        self, scores: dict[Hashable, Scores], population: Population, kept: Array
    ) -> None:
        """Give each person their marginal likelihood, and an equal share of the penalties."""
        together = self.estimator.scores(np.flatnonzero(kept), self.assessed[kept], population.size)
        for (person, estimate), marginal in zip(self.estimates.items(), population.log_marginals):
            if person in scores:
                is_whole = kept[estimate.rows].all()  # part of a person has no marginal likelihood
                own = scores[person]
                own["log_likelihood"] = marginal if is_whole else math.nan
                own["parameters"] = population.size / len(scores)
                for criterion in CRITERIA:
                    penalty = together[criterion] + 2 * together["log_likelihood"]
                    own[criterion] = penalty / len(scores) - 2 * own["log_likelihood"]

    def _least_bic(self, estimate: GroupEstimate, scores: Scores) -> float:
        """A floor on one group's BIC, so that chance alone does not favour a fit for each group.

        Fitting k parameters raises twice the log-likelihood by k on average, even where none is
        needed. With an sd from n ratings and ν degrees of freedom, it is −n E log(χ²_ν / n), which
        is more. For small n, BIC's penalty of k log n is less than that gain, and a sum over groups
        multiplies the shortfall. So the penalty is at least twice the gain, like AIC's.
        """
        from scipy.special import digamma

        gain, freedom = float(estimate.size), self.estimator.residual_freedom(estimate)
        if freedom is not None and scores["n"]:
            n, freedom_left = scores["n"], max(freedom - scores["undefined"], _LEAST_FREEDOM)
            gain = max(gain, n * (math.log(n / 2) - digamma(freedom_left / 2)))
        return float(2 * gain - 2 * scores["log_likelihood"])

    @property
    def fitted(self) -> Array:
        """Whether each row is of a group that has an estimate."""
        fitted = np.zeros(len(self.assessed), bool)
        for estimate in self.estimates.values():
            fitted[estimate.rows] = True
        return fitted

    def totals(self, kept: Array) -> Scores:
        """The scores of all the groups together, over the rows where ``kept`` is true."""
        rows, parts = np.flatnonzero(kept), self.group_scores(kept).values()
        totals = self.estimator.scores(rows, self.assessed[rows], 0)
        for name in ("log_likelihood", *CRITERIA, "parameters"):
            totals[name] = sum(scores[name] for scores in parts)
        totals["parameters"] = round(totals["parameters"])
        totals["missing"] = int(np.isnan(self.estimator.y).sum())  # those of failed groups too
        return totals


def rows_by_group(table: pd.DataFrame, by: str | None) -> dict[Hashable, Array]:
    """The rows that have each value in a column. With no column, all are one group."""
    if by is None:
        return {None: np.arange(len(table))}
    if not isinstance(by, Hashable):
        raise BadInput(f"by= takes one column, such as 'participant', not {by!r}.")
    require_known([by], list(table), "column for by=:")
    return groups(table[by])


def fit_separately(estimator: Estimator, by: str | None, n_jobs: int | None) -> FitRecord:
    """Fit each group with no regard to the others."""

    def job(rows: Array) -> tuple[GroupEstimate, Array]:
        estimate = estimator.estimate(rows)
        return estimate, estimator.assess(estimate, rows)

    # People who gave the same answers to the same questions need one fit between them.
    members = rows_by_group(estimator.table, by)
    keys = {group: estimator.fingerprint(rows) for group, rows in members.items()}
    distinct = {keys[group]: rows for group, rows in members.items()}
    results, errors = each(job, distinct, n_jobs=n_jobs, unit=str(by or "fit"))

    record = FitRecord(estimator, by, {}, {}, unassessed(len(estimator.table)))
    for group, rows in members.items():
        if keys[group] in errors:
            record.failures[group] = errors[keys[group]]
        else:
            estimate, record.assessed[rows] = results[keys[group]]
            record.estimates[group] = estimate._replace(rows=rows)
    return record
