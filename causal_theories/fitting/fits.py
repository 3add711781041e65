"""`fit`, and the result that it and `fit_choices` return."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..approximate import Approximate, marked
from ..errors import BadInput, counted
from ..portable import Portable
from ..progress import shows_progress
from . import resampling, saving
from .estimation import FitRecord, Population, rows_by_group
from .learner_estimator import study_estimator
from .optimiser import USUAL_STARTS
from .pooling import fit_groups
from .predictions import Model
from .responses import Response
from .study import Study
from .summary import Summary, as_html, as_text, by_group

_GROUPS_SHOWN = 12  # in a fit's repr


class NotPooled(BadInput, AttributeError):
    """A fit was asked for its population, and has none."""


@shows_progress("Fitting")
def fit(
    model: Any,
    study: Study,
    free: Mapping[str, Any] | None = None,
    *,
    by: str | None = None,
    pooling: str | None = None,
    covariates: Mapping[str, str] | None = None,
    people: Any = None,
    response: str | Response | None = None,
    method: str | None = None,
    starts: int = USUAL_STARTS,
    n_jobs: int | None = None,
) -> Fit:
    """Fit a model to a study's responses, or score one that has no free parameters.

    Parameters
    ----------
    model
        A function from the free parameters to a theory or a baseline, or one of those itself.
    study
        The conditions and the responses.
    free
        For each of the function's arguments: bounds ``(low, high)``, a scipy.stats distribution
        (the estimate is then a MAP one), or a number to hold it at.
    by
        A column of the responses, such as ``"participant"``. Each of its values gets its own fit.
    pooling
        ``"partial"`` to fit those people together, as draws from a population. See
        `Fit.population`. A prior in ``free`` is then about the typical person.
    covariates
        For any pooled parameter, a formula for its mean: ``{"rate": "age + C(group)"}``.
    people
        A table or a file with a row for each person, for covariates that the responses lack.
    response
        ``"identity"``, ``"linear"``, ``"power"``, ``"log odds"``, ``"bernoulli"`` or
        ``"structure"``. Or one of `Identity`, `Line`, `Power`, `LogOdds`, `Bernoulli` and
        `Reported` with its own settings. By default it suits the data: structures, yes or no, or
        else ratings.
    method
        ``"likelihood"``, or ``"least squares"``. For ratings the two agree.
    starts
        The effort of the search, as in `minimise`. With 1 it is a single local search.
    n_jobs
        Workers for ``by``, as in joblib. They never change the result.

    Examples
    --------
    >>> from causal_theories import ActivationLaw, BlicketTheory, Condition
    >>> ratings = pd.DataFrame({"condition": "blocking", "object": ["A", "B"], "response": [9, 2]})
    >>> study = Study({"blocking": Condition("AB+ A+")}, ratings, scale=(0, 10))
    >>> found = fit(lambda rate: BlicketTheory(ActivationLaw(), rate), study, {"rate": (0, 1)})
    >>> print(f"{found.parameters['rate']:.3f} {found.mse:.3f}")
    0.200 0.500
    """
    if pooling == "partial" and method == "least squares":
        raise BadInput("Partial pooling needs a likelihood. Drop method=.")
    estimator = study_estimator(model, study, free, response, method, starts)
    return Fit(fit_groups(estimator, by, pooling, covariates, people, n_jobs))


class Fit(Portable):
    """A model fitted by `fit`, or a strategy fitted by `fit_choices`. It never changes.

    With ``by``, each table has a row for each group. Without, it is a Series.
    """

    def __init__(self, record: FitRecord) -> None:
        self.record = record
        self.totals = record.totals(record.fitted)

    # What was fitted.

    @property
    def study(self) -> Study | None:
        """The study that was fitted. None for `fit_choices`."""
        return self.record.estimator.study

    @property
    def scale(self) -> tuple[float, float]:
        """The lowest and the highest response."""
        return self.record.estimator.scale

    @property
    def by(self) -> str | None:
        """The column whose values have their own estimates, if any."""
        return self.record.by

    @property
    def response(self) -> Response | None:
        """The response model. None for `fit_choices`."""
        return self.record.estimator.response

    # The estimates.

    @property
    def parameters(self) -> pd.DataFrame | pd.Series:
        """The model's estimates, and then the response model's."""
        rows = {group: estimate.values for group, estimate in self.record.estimates.items()}
        return marked(by_group(rows, self.by, "estimate"), self.approximate)

    @property
    def pooled(self) -> bool:
        """Whether the fit was made with ``pooling="partial"``."""
        return self.record.population is not None

    @property
    def population(self) -> pd.DataFrame:
        """Of a pooled fit: posterior medians, standard errors and 95% intervals.

        Each parameter has a ``typical`` value, that of someone at the centre of the population. On
        its unbounded ``scale`` it has a ``mean``, at the average of the covariates, an ``sd`` among
        people who are alike in those, and the effect of one unit of each covariate.
        """
        return marked(self._population().table.set_index(["parameter", "term"]))

    @property
    def intervals(self) -> pd.DataFrame:
        """Of a pooled fit: each person's estimates, with standard errors and 95% intervals.

        ``expected`` is the typical value for the person's covariates, and has its own interval.
        """
        table = self._population().people
        labels = pd.Index(list(rows_by_group(self.record.estimator.table, self.by)), name=self.by)
        index = pd.MultiIndex.from_arrays([labels[table["place"]], table["parameter"]])
        return marked(table.drop(columns=["place", "parameter"]).set_axis(index))

    def _population(self) -> Population:
        if self.record.population is None:
            raise NotPooled(
                "This fit has no population. Fit with by='participant', pooling='partial', or get "
                "intervals from its bootstrap."
            )
        return self.record.population

    @property
    def at_bound(self) -> pd.DataFrame | pd.Series:
        """Whether each of `parameters` ended at one of its bounds."""
        rows = {group: estimate.at_bound for group, estimate in self.record.estimates.items()}
        return by_group(rows, self.by, "at bound", bool)

    @property
    def identified(self) -> pd.DataFrame | pd.Series:
        """Whether the data determine each of `parameters`.

        They do not if other values fit as well, or if the fit goes on improving towards infinity.
        """
        rows = {group: estimate.identified for group, estimate in self.record.estimates.items()}
        unknown = any(None in flags.values() for flags in rows.values())  # in an old pickle
        return by_group(rows, self.by, "identified", "boolean" if unknown else bool)

    @property
    def approximate(self) -> bool:
        """Whether the fit rests on a posterior that was sampled."""
        return self.record.approximate

    @property
    def notes(self) -> list[str]:
        """What a reader of the estimates must know, such as ``"rate not identified"``."""
        estimates = list(self.record.estimates.values())
        notes = ["approximate"] if self.approximate else []
        for name in self.record.names:
            unidentified = self.record.unidentified(name)
            if unidentified and self.by is not None and not self.pooled:
                notes.append(f"{name} not identified in {unidentified:,} of {len(estimates):,}")
            elif unidentified:
                notes.append(f"{name} not identified")
            if any(estimate.at_bound[name] for estimate in estimates):
                notes.append(f"{name} at a bound")
        return notes

    @property
    def failures(self) -> pd.Series:
        """Why each group that could not be fitted failed. Those groups are in no score."""
        return pd.Series(self.record.failures, dtype=object, name="failure").rename_axis(self.by)

    @property
    def model(self) -> Model:
        """The theory or baseline at the estimates. With ``by``, a dict of them."""
        estimator = self.record.estimator
        estimator.require_complete()
        models = {group: estimator.model(e) for group, e in self.record.estimates.items()}
        return models.popitem()[1] if self.by is None else models

    # How well it fits.

    @property
    def scores(self) -> pd.DataFrame | pd.Series:
        """MSE, r, log-likelihood, AIC, BIC and the counts."""
        return marked(by_group(self.record.group_scores(), self.by, "score"), self.approximate)

    @property
    def mse(self) -> float:
        """The mean squared error over the responses, in the scale's units."""
        return self.totals["mse"]

    @property
    def r(self) -> float:
        """Pearson's correlation with the responses. NaN if either side is constant."""
        return self.totals["r"]

    @property
    def log_likelihood(self) -> float:
        """Of the responses, without the priors.

        That of a pooled fit is marginal: people's parameters are integrated out, under the
        population's estimates. Its AIC and BIC count the population's parameters.
        """
        if self.record.population is not None:
            return Approximate(self.totals["log_likelihood"], self.record.population.error)
        return self.totals["log_likelihood"]

    @property
    def aic(self) -> float:
        """Akaike's criterion, summed over the groups. An estimated sd counts."""
        return self.totals["aic"]

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, summed over the groups. To choose, use `compare`."""
        return self.totals["bic"]

    @property
    def n(self) -> int:
        """How many responses or choices were fitted."""
        return int(self.totals["n"])

    @property
    def missing(self) -> int:
        """How many responses were left out because they are blank."""
        return int(self.totals["missing"])

    @property
    def undefined(self) -> int:
        """How many responses were left out because the model has no prediction."""
        return int(self.totals["undefined"])

    @property
    def predictions(self) -> pd.DataFrame:
        """Each response with its ``prediction``, or each option with its chance of being chosen."""
        estimator = self.record.estimator
        table = estimator.table.assign(prediction=self.record.assessed["prediction"])
        return marked(estimator.shown(table), self.approximate)

    @property
    def means(self) -> pd.DataFrame:
        """`predictions`, averaged over the participants who answered each question."""
        means = self.record.estimator.means(self.record.assessed["prediction"])
        return marked(means, self.approximate)

    # How far to trust it.

    def bootstrap(
        self,
        count: int = 200,
        *,
        level: float = 0.95,
        over: str | None = None,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> Summary:
        """Intervals of the parameters, from ``count`` refits.

        ``over`` is what is drawn anew: ``"participant"`` (the default, where a fit has several),
        another column, or ``"model"`` for responses simulated from the fit (otherwise). The
        percentiles of the refits are stretched to allow for a small sample. A parameter that is
        not identified has no interval.
        """
        if self.pooled:
            raise BadInput("A pooled fit has its intervals already, in .population and .intervals.")
        self.record.estimator.require_complete()
        return resampling.bootstrap(self.record, count, level, over, seed, n_jobs)

    def cross_validate(
        self,
        by: str = "condition",
        *,
        folds: int | None = None,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> Summary:
        """Predict each condition, or each participant, from a refit to the others.

        With ``folds``, they are dealt into that many sets. The ``table`` has the scores of all the
        held-out predictions together, and ``runs`` has those predictions. Their log-likelihood
        allows for error in an estimated sd or lapse rate. Any other column can be ``by``.
        A pooled fit predicts someone who is left out from the population.
        """
        return resampling.cross_validate(self.record, by, folds, seed, n_jobs)

    def sensitivity(
        self, grid: Mapping[str, Any], score: str = "mse", *, n_jobs: int | None = None
    ) -> pd.DataFrame:
        """One of `scores` over two parameters: the first down the rows, the second across.

        ``grid`` gives each a list of values, or a tuple ``(low, high)`` for 15 even steps. Other
        parameters stay at their estimates, and only a line and an sd are fitted anew.
        """
        self.record.estimator.require_complete()
        return resampling.sensitivity(self.record, grid, score, n_jobs)

    # Keeping and showing it.

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the data, the settings and the estimates to a ``.json`` file, for `load_fit`.

        The file holds no code, and so not the model. An older file is replaced only by a whole one.
        """
        saving.write(self.record, path)

    def _heading(self) -> str:
        estimator = self.record.estimator
        extent = counted(self.n, estimator.kind.removesuffix("s"))
        parts = [extent if self.by is None else f"{extent} by {self.by}"]
        if self.pooled:
            parts.append("partially pooled")
        parts += estimator.headline(self.totals)
        failed = len(self.record.failures)
        left_out = {"missing": self.missing, "undefined": self.undefined, "failed": failed}
        parts += [f"{count:,} {why}" for why, count in left_out.items() if count]
        return ", ".join(parts + self.notes)

    def _shown(self) -> pd.DataFrame | pd.Series:
        return self.population.drop(columns="scale") if self.pooled else self.parameters

    def __repr__(self) -> str:
        if not (self.record.names or self.pooled):
            return f"Fit({self._heading()})"
        table = self._shown()
        most_rows = len(table) if self.pooled else _GROUPS_SHOWN
        return f"Fit({self._heading()})\n{as_text(table, most_rows)}"

    def _repr_html_(self) -> str:
        return as_html(f"Fit: {self._heading()}", self._shown())
