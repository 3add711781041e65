"""`fit`, and the result that it returns."""

from __future__ import annotations

from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from ..errors import require_known
from ..portable import Portable
from . import resampling
from .estimation import Estimator
from .parallel import by_group, each, groups
from .resampling import Summary
from .responses import Response
from .study import QUESTION, Study


def fit(
    model: Any,
    study: Study,
    free: Mapping[str, Any] | None = None,
    *,
    by: str | None = None,
    response: str | Response | None = None,
    method: str | None = None,
    starts: int = 3,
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
    response
        ``"identity"``, ``"linear"``, ``"power"``, ``"bernoulli"``, ``"structure"``, or one of
        `Identity`, `Line`, `Power`, `Bernoulli` and `Reported` with its own settings. By default
        it suits the data: structures, yes or no, or else ratings.
    method
        ``"likelihood"``, or ``"least squares"``. For ratings the two agree.
    starts
        How many local searches to run, from the best points of a coarse design.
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
    return Fit(Estimator(model, study, free, response, method, starts), by, n_jobs)


def _score(name: str, doc: str) -> Any:
    return property(lambda self: self._totals[name], doc=doc)


class Fit(Portable):
    """A model fitted to a study. It never changes."""

    def __init__(self, estimator: Estimator, by: str | None, n_jobs: int | None) -> None:
        frame = estimator.study.rows
        require_known([] if by is None else [by], list(frame), "column for by=:")
        self._estimator, self._by = estimator, by
        self._groups = groups(np.zeros(len(frame)) if by is None else frame[by])

        def job(rows: Any) -> Any:
            estimate = estimator.estimate(rows)
            return estimate, estimator.assess(estimate, rows)

        # People who gave the same answers to the same questions need one fit between them.
        layout = estimator.layout
        table = np.array([layout.stage, layout.place, estimator.y, estimator.people])
        keys = {name: table[:, rows].tobytes() for name, rows in self._groups.items()}
        distinct = {keys[name]: rows for name, rows in self._groups.items()}
        results, failures = each(job, distinct, n_jobs=n_jobs, unit=by or "fit")
        self._failures = {name: failures[key] for name, key in keys.items() if key in failures}
        self._estimates = {name: results[key][0] for name, key in keys.items() if key in results}
        self._assessed, self._scores = np.full((2, len(frame)), np.nan), {}
        for name, estimate in self._estimates.items():
            rows, assessed = self._groups[name], results[keys[name]][1]
            self._assessed[:, rows] = assessed
            self._scores[name] = estimator.scores(rows, assessed, estimate.size)
        rows = np.concatenate([self._groups[name] for name in self._estimates])
        self._totals = estimator.scores(rows, self._assessed[:, rows], 0) | {
            key: sum(scores[key] for scores in self._scores.values())
            for key in ("aic", "bic", "parameters")
        }
        self._totals["missing"] = int(np.isnan(estimator.y).sum())

    mse = _score("mse", "The mean squared error over the responses, in the scale's units.")
    r = _score("r", "Pearson's correlation with the responses. NaN if either side is constant.")
    log_likelihood = _score("log_likelihood", "Of the responses, without the priors.")
    aic = _score("aic", "Akaike's criterion, summed over the groups. An estimated sd counts.")
    bic = _score("bic", "The Bayesian information criterion, summed over the groups.")
    n = _score("n", "How many responses were fitted.")
    missing = _score("missing", "How many responses were left out because they are blank.")
    undefined = _score("undefined", "How many were left out because the model has no prediction.")

    @property
    def study(self) -> Study:
        """The study that was fitted."""
        return self._estimator.study

    @property
    def by(self) -> str | None:
        """The column whose values were fitted separately, if any."""
        return self._by

    @property
    def response(self) -> Response:
        """The response model."""
        return self._estimator.response

    def _estimated(self, field: str, kind: type) -> Any:
        own = self._estimator.own
        rows = {
            group: {n: v for n, v in getattr(e, field).items() if n != "sd" or n in own}
            for group, e in self._estimates.items()
        }
        return by_group(rows, self.by, "estimate" if field == "values" else "at bound", kind)

    @property
    def parameters(self) -> Any:
        """The model's estimates, then the response model's, as a Series or a row per group."""
        return self._estimated("values", float)

    @property
    def at_bound(self) -> Any:
        """Whether each of `parameters` ended at one of its bounds."""
        return self._estimated("at_bound", bool)

    @property
    def scores(self) -> Any:
        """MSE, r, log-likelihood, AIC, BIC and the counts, as a Series or a row per group."""
        return by_group(self._scores, self.by, "score")

    @property
    def failures(self) -> pd.Series:
        """Why each group that could not be fitted failed. Those groups are in no score."""
        return pd.Series(self._failures, dtype=object, name="failure").rename_axis(self.by)

    @property
    def predictions(self) -> pd.DataFrame:
        """The study's responses, each with its ``prediction`` on the same scale."""
        return self.study.shown(self.study.rows.assign(prediction=self._assessed[0]))

    @property
    def means(self) -> pd.DataFrame:
        """`predictions`, averaged over the participants who answered each question."""
        table = self.study.rows.assign(prediction=self._assessed[0])
        if "participant" not in table:
            return self.predictions
        answered = table["response"].notna()
        asked = answered.groupby([table[name] for name in QUESTION]).transform("any")
        mean = table[answered | ~asked].groupby(QUESTION)["prediction"].mean()
        return self.study.means().rows.join(mean, on=QUESTION)

    @property
    def model(self) -> Any:
        """The theory or baseline at the estimates. With ``by``, a dict of them."""
        estimator = self._estimator
        models = {
            group: (e.learned or estimator.predictor).model(estimator.for_model(e.values))
            for group, e in self._estimates.items()
        }
        return models if self.by else models.popitem()[1]

    def bootstrap(
        self,
        count: int = 200,
        *,
        level: float = 0.95,
        over: str | None = None,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> Summary:
        """Percentile intervals of the parameters, from ``count`` refits.

        ``over`` is what is drawn anew: ``"participant"`` (the default, where a fit has several),
        ``"condition"``, or ``"model"`` for responses simulated from the fit (otherwise).
        """
        return resampling.bootstrap(self, count, level, over, seed, n_jobs)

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
        """
        return resampling.cross_validate(self, by, folds, seed, n_jobs)

    def sensitivity(
        self, grid: Mapping[str, Any], score: str = "mse", *, n_jobs: int | None = None
    ) -> pd.DataFrame:
        """One of `scores` over two parameters: the first down the rows, the second across.

        ``grid`` gives each a list of values, or a tuple ``(low, high)`` for 15 even steps. Other
        parameters stay at their estimates, and only a line and an sd are fitted anew.
        """
        return resampling.sensitivity(self, grid, score, n_jobs)

    def _heading(self) -> str:
        flagged = [n for e in self._estimates.values() for n, on in e.at_bound.items() if on]
        notes = {
            "missing": self.missing,
            "undefined": self.undefined,
            "failed": len(self._failures),
        }
        parts = [f"{self.n:,} responses{f' by {self.by}' if self.by else ''}"]
        parts += [f"MSE {self.mse:.3g}", f"r {self.r:.3f}"]
        parts += [f"{count:,} {what}" for what, count in notes.items() if count]
        return ", ".join(parts + [f"{name} at a bound" for name in dict.fromkeys(flagged)])

    def __repr__(self) -> str:
        table = self.parameters
        shown = (
            "" if table.empty else "\n" + table.to_string(max_rows=12, float_format="{:.4g}".format)
        )
        return f"Fit({self._heading()}){shown}"

    def _repr_html_(self) -> str:
        table = pd.DataFrame(self.parameters).to_html(max_rows=12, float_format="{:.4g}".format)
        return f"<p>Fit: {escape(self._heading())}</p>{table}"
