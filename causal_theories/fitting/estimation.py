"""Estimate a model's free parameters from some of a study's responses."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import BadInput, CausalError, listing, require_known, whole
from ..numerics import Array
from ..theories.base import Theory
from .optimiser import Free, Optimum, minimise
from .predictions import Predictor, Reweighter, is_model, require_model
from .questions import Structure
from .responses import Bernoulli, Data, Identity, Reported, Response, Values, as_response
from .study import Study

METHODS = ("least squares", "likelihood")
TOLERANCE = 1e-4  # between a probability from held nodes and from a fresh inference
_ROUGH = 0.01  # within this, held nodes have at least found the right basin


class Estimate(NamedTuple):
    """The fit to one group. ``learned`` is a baseline made from its responses, if any."""

    values: dict[str, float]
    at_bound: dict[str, bool]
    size: int  # how many parameters were estimated
    learned: Predictor | None = None


def _itself(model: Any) -> Any:
    return model


def _maker(model: Any, names: list[str]) -> Callable[..., Any]:
    """A function of the free parameters, checked against their names."""
    if is_model(model) or not callable(model):
        require_model(model)
        if names:
            raise BadInput(
                f"To fit {listing(names)}, pass a function that takes them and returns the model, "
                "such as lambda rate: BlicketTheory(ActivationLaw(), base_rate=rate)."
            )
        return partial(_itself, model)
    try:
        inspect.signature(model).bind(**dict.fromkeys(names))
    except TypeError as error:
        takes = listing(inspect.signature(model).parameters)
        raise BadInput(
            f"free= names {listing(names)}, but the model takes {takes} ({error}). Make them agree."
        ) from None
    return model


class Estimator:
    """A model, a response model and a study: all that is needed to fit any of its rows."""

    def __init__(
        self,
        model: Any,
        study: Study,
        free: Mapping[str, Any] | None = None,
        response: Any = None,
        method: str | None = None,
        starts: int = 3,
    ) -> None:
        if not isinstance(study, Study):
            raise BadInput("Pass a Study after the model: Study(conditions, responses, scale).")
        free = {} if free is None else free
        self.own, self.study, self.starts = Free(free).names, study, whole(starts, "starts")
        self.layout, rows = study.layout, study.rows
        self.predictor = Predictor(_maker(model, self.own), self.layout.stages)
        self.y = rows["response"].to_numpy(float)
        self.middle = Free(free).middle
        try:
            self.typical = self.predictor.model(self.middle)
        except CausalError:
            self.typical = None  # the search may yet find values that make a model
        searched = isinstance(self.typical, Theory) and Free(free).ranges
        self.held = Reweighter(self.predictor, self.middle, 0) if searched else None
        self.sampled: dict[int, bool] = {}
        self.response = self._response(response)
        for name in {*self.own} & {*self.response.free, *self.response.solved}:
            raise BadInput(f"The response model has its own {name!r}. Rename the model's.")
        self.free = Free({**free, **self.response.free})
        self.squares = self._squares(method)
        counted = "n" in rows and "participant" not in rows
        self.people = (
            pd.to_numeric(rows["n"], errors="coerce").to_numpy(float)
            if counted
            else np.ones(len(rows))
        )
        if not isinstance(self.response, Identity):
            self._require_counts(counted)

    def _response(self, given: Any) -> Response:
        kinds = {isinstance(q, Structure) for s in self.layout.stages for q in s.questions}
        if len(kinds) > 1:
            raise BadInput(
                "The study has both ratings and reported structures. Fit each kind on its own, "
                "with study.select(object=[...])."
            )
        if given is None:
            if True in kinds:
                given = "structure"
            elif self.study.yes_or_no:
                given = "bernoulli"
            else:
                given = "power" if getattr(self.typical, "unbounded", False) else "identity"
        response = as_response(given)
        if isinstance(response, Reported) and False in kinds:
            raise BadInput("Nobody reported a structure. Give the conditions their structures=.")
        return response

    def _squares(self, method: str | None) -> bool:
        """Whether to minimise residuals. Under Gaussian noise that is maximum likelihood too."""
        require_known([] if method is None else [method], METHODS, "method")
        if isinstance(self.response, Identity):
            return not self.free.has_priors
        if method == METHODS[0] and self.free.has_priors:
            raise BadInput("A prior needs a likelihood. Drop method=, or give bounds instead.")
        return method == METHODS[0]

    def _require_counts(self, counted: bool) -> None:
        """A likelihood of choices needs single answers, or proportions of a known number."""
        single = np.isin(self.y, self.study.scale)
        good = (self.people >= 1) & (self.people % 1 == 0) if counted else single
        for row in self.study.rows[~good & ~np.isnan(self.y)].itertuples():
            kind = "yes or no" if isinstance(self.response, Bernoulli) else "one report"
            raise BadInput(
                f"The response {row.response:g} to {row.object!r} in {row.condition!r} is neither "
                f"{kind}, nor a proportion with its number of people in a column n. Give n, or "
                "use response='identity'."
            )

    def answering(self, y: Array) -> Estimator:
        """The same with other responses. It shares the predictions made so far."""
        other = copy.copy(self)
        other.y = y
        return other

    def data(self, rows: Array) -> Data:
        """The responses in these rows."""
        return Data(self.y[rows], self.people[rows], self.study.scale)

    def signal(self, predictor: Predictor, rows: Array) -> Callable[[Values], Array]:
        """From all the values to the response model's signal for these rows."""
        stages, places = self.layout.among(rows)
        sizes = [len(self.layout.stages[i].labels) for i in stages]
        stage = np.arange(len(stages)).repeat(sizes)

        def at(values: Values) -> Array:
            own = self.for_model(values)
            numbers = predictor(own, stages)
            model, scale = predictor.model(own), self.study.scale
            return self.response.signal(numbers, model, stage, values, scale)[places]

        return at

    def estimate(self, rows: Array) -> Estimate:
        """Fit these rows. A row that is listed twice counts twice."""
        rows = rows[~np.isnan(self.y[rows])]
        if not len(rows):
            raise BadInput("Every response is blank. To predict without a fit, use study.predict.")
        learned = self._learned(rows)
        predictor = learned or self.predictor
        best = self._optimum(predictor, rows)
        values, at_bound = self.completed(best.values, predictor, rows), best.at_bound
        at_bound = {n: at_bound.get(n, n == "slope" and not v) for n, v in values.items()}
        count = len(self.free.ranges) + len(self.response.solved)
        count += getattr(self.response, "sd", 0) is None
        count += getattr(predictor.model(self.for_model(values)), "parameter_count", 0)
        return Estimate(values, at_bound, count, learned)

    def for_model(self, values: Values) -> dict[str, float]:
        """The values that are the model's, and not the response's."""
        return {name: values[name] for name in self.own}

    def _optimum(self, predictor: Predictor, rows: Array) -> Optimum:
        """Search on held nodes if they suit. Where they prove inexact, plain inference goes on."""
        stages, near = self.layout.among(rows)[0], None
        if self.held is not None and self.held.suits(stages):
            best = self._search(self.held, rows)
            gap = self.gap(self.held, best.values, stages)
            if gap < TOLERANCE:
                return best
            near = best.values if gap < _ROUGH else None
        return self._search(predictor, rows, smooth=self._smooth(stages), near=near)

    def gap(self, held: Reweighter, values: Values, stages: list[int]) -> float:
        """How far held nodes are from a fresh inference."""
        own = self.for_model(values)
        return float(np.abs(held(own, stages) - self.predictor(own, stages)).max())

    def _smooth(self, stages: list[int]) -> bool:
        """Whether inference is exact in these stages, so that derivatives mean something."""
        if self.held is None:
            return True
        for i in set(stages) - self.sampled.keys():
            try:
                self.sampled[i] = (
                    self.layout.stages[i].condition.posterior(self.typical).approximate
                )
            except CausalError:
                self.sampled[i] = False
        return not any(self.sampled[i] for i in stages)

    def _learned(self, rows: Array) -> Predictor | None:
        if not hasattr(self.typical, "learn"):
            return None
        study = self.study.with_rows(self.study.rows.iloc[rows].assign(response=self.y[rows]))
        make = self.predictor.make
        return Predictor(lambda **values: make(**values).learn(study), self.layout.stages)

    def completed(self, values: Values, predictor: Predictor, rows: Array) -> dict[str, float]:
        """These values, with the best line and sd for them."""
        signal = self.signal(predictor, rows)(values)
        signal, data = signal[~np.isnan(signal)], self.data(rows[~np.isnan(signal)])
        values = {**values, **self.response.line(signal, data)}
        return values | self.response.noise(self.response.mean(signal, data.scale, values), data)

    def _search(self, predictor: Predictor, rows: Array, **options: Any) -> Optimum:
        at, response = self.signal(predictor, rows), self.response
        defined: list[Any] = []

        def objective(values: dict[str, float]) -> Any:
            signal = at(values)
            if not defined:
                # The rows stay the same, or a model could gain by making hard ones undefined.
                if np.isnan(signal).all():
                    raise BadInput("The model is undefined for every response. Use another model.")
                defined.extend([~np.isnan(signal), self.data(rows[~np.isnan(signal)])])
            signal, data = signal[defined[0]], defined[1]
            mean = response.mean(signal, data.scale, response.line(signal, data))
            if self.squares:
                return (data.y - mean) / (data.scale[1] - data.scale[0])
            return response.loss(mean, data)

        return minimise(objective, self.free, starts=self.starts, **options)

    def mean(self, estimate: Estimate, rows: Array) -> Array:
        """The expected response in each of these rows."""
        signal = self.signal(estimate.learned or self.predictor, rows)(estimate.values)
        return self.response.mean(signal, self.study.scale, estimate.values)

    def assess(self, estimate: Estimate, rows: Array) -> Array:
        """The prediction and the log-likelihood of each of these rows, as (2, rows)."""
        mean = self.mean(estimate, rows)
        return np.array(
            [mean, self.response.log_likelihoods(mean, self.data(rows), estimate.values)]
        )

    def foresee(self, kept: Array, out: Array) -> Array:
        """As `assess` for the rows ``out``, from a fit to the rows ``kept``."""
        estimate = self.estimate(kept)
        residuals = self.y[kept] - self.mean(estimate, kept)
        used = ~np.isnan(residuals)
        values = self.response.hedged(estimate.values, self.data(kept[used]))
        mean = self.mean(estimate._replace(values=values), out)
        logs = self.response.log_predictive(
            mean, self.data(out), values, residuals[used], estimate.size
        )
        return np.array([self.mean(estimate, out), logs])

    def simulated(
        self, signal: Array, values: Values, rows: Array, rng: np.random.Generator
    ) -> Array:
        """Responses to these rows, blank where the signal is undefined."""
        mean = self.response.mean(signal, self.study.scale, values)
        y, good = np.full(len(rows), np.nan), ~np.isnan(mean)
        report = self.study.reports[rows[good]]
        y[good] = self.response.draw(mean[good], self.data(rows[good]), report, values, rng)
        return y

    def scores(self, rows: Array, assessed: Array, count: int) -> dict[str, float]:
        """How well these rows are predicted, by a model with ``count`` estimated parameters."""
        answered = ~np.isnan(self.y[rows])
        used = answered & ~np.isnan(assessed[0])
        (mean, logs), data = assessed[:, used], self.data(rows[used])
        total, size = float(logs.sum()), self.response.observations(data)
        shown = ~self.study.implied[rows]
        mean, data = mean[shown[used]], self.data(rows[used & shown])
        width = data.scale[1] - data.scale[0]
        varies = len(mean) > 1 and min(np.ptp(mean), np.ptp(data.y)) > 1e-9 * width
        return {
            "mse": float(np.mean((data.y - mean) ** 2)) if len(mean) else np.nan,
            "r": float(np.corrcoef(data.y, mean)[0, 1]) if varies else np.nan,
            "log_likelihood": total,
            "aic": 2 * count - 2 * total,
            "bic": count * float(np.log(max(size, 1))) - 2 * total,
            "parameters": count,
            "n": len(mean),
            "missing": int((~answered).sum()),
            "undefined": int((answered & shown & ~used).sum()),
        }
