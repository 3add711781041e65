"""Simulate people, and see whether a design can recover what generated them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput, listing, require_known, whole
from ..numerics import Array
from ..theories.base import Theory
from .estimation import Estimator
from .parallel import each, groups
from .resampling import Summary, replicates
from .responses import Identity, Response
from .reweighting import drawn_theories
from .study import Study


def _design(study: Study, participants: int | None) -> Study:
    """The study's questions with no answers: put to its own people, or to this many new ones."""
    if not isinstance(study, Study):
        raise BadInput("Pass a Study after the model: Study(conditions, scale=...).")
    return study.put_to(participants)


def _usual(response: Any, study: Study) -> Any:
    """The default that `fit` would take from the answers, which a design no longer has."""
    return "bernoulli" if response is None and study.yes_or_no else response


def _amount(value: Any, name: str) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
        raise BadInput(f"{name} is {value!r}, but it must be a number, 0 or more.")
    return float(value)


def _setting(
    estimator: Estimator, signal: Array, sd: float | None, usual: float
) -> dict[str, float]:
    """The noise, and a line that takes probabilities or the range of some scores to the scale."""
    low, high = estimator.study.scale
    if sd is None:
        sd = getattr(estimator.response, "sd", None) or usual * (high - low)
    line = estimator.response.spanning_line(signal, estimator.typical, estimator.study.scale)
    return {"sd": _amount(sd, "sd"), **line}


def simulate_study(
    model: Any,
    study: Study,
    participants: int | None = None,
    *,
    response: str | Response | None = None,
    sd: float | None = None,
    step: float | None = None,
    matching: bool = False,
    seed: int = 0,
) -> Study:
    """A study whose responses are simulated from a theory or a baseline.

    Parameters
    ----------
    model, study
        What answers, and the design. The study's own responses are not used.
    participants
        How many answer every question. By default, the study's own, or else one.
    response
        As in `fit`, with each parameter a number: ``Bernoulli(lapse=0.1)``.
    sd
        The noise of ratings, in the scale's units. By default, none. Ratings stay on the scale.
    step
        Ratings are rounded to multiples of this, from the scale's low end.
    matching
        Probability matching: in each condition a participant draws one theory and one value of
        each parameter from the posterior, and answers under those alone (Lucas 2010, chapter 2).
    seed
        The same seed gives the same study.

    Examples
    --------
    >>> from causal_theories import ActivationLaw, BlicketTheory, Condition
    >>> design = Study({"blocking": Condition("AB+ A+")}, scale=(0, 10))
    >>> simulate_study(BlicketTheory(ActivationLaw()), design, 20, sd=1, step=1)
    Study('simulated', 1 condition, 20 participants, 40 responses from 0 to 10)
    """
    design = _design(study, participants)
    estimator = Estimator(model, design, response=_usual(response, study))
    rng = np.random.default_rng(whole(seed, "seed", 0))
    if estimator.free.ranges:
        raise BadInput(
            f"To simulate, give {listing(estimator.free.ranges)} a number, as in "
            "response=Bernoulli(lapse=0.1) or Reported(tau=1, lapse=0)."
        )
    rows, values, chosen = np.arange(len(estimator.y)), estimator.free.middle, estimator.response
    if matching:
        signal = _matched(estimator, rng)
    else:
        signal = estimator.signal(estimator.predictor, rows)(values)
    y = estimator.simulated(signal, values | _setting(estimator, signal, sd, 0), rows, rng)
    if step is not None and _amount(step, "step") and isinstance(chosen, Identity):
        y = (study.scale[0] + np.round((y - study.scale[0]) / step) * step).clip(*study.scale)
    return design.with_responses(
        y, name="simulated", citation="", notes=f"Simulated from {model!r}."
    )


def _matched(estimator: Estimator, rng: np.random.Generator) -> Array:
    """Each row's signal, under a theory that its participant drew from the posterior."""
    theory, layout = estimator.predictor.model({}), estimator.layout
    if not isinstance(theory, Theory):
        raise BadInput("matching=True draws from a posterior, so it needs a theory.")
    signal = np.empty(len(layout.stage))
    for i, rows in groups(layout.stage).items():
        stage = layout.stages[i]
        test = stage.condition
        reports, who = np.unique(estimator.study.reports[rows], return_inverse=True)
        theories, picks = drawn_theories(test.posterior(theory), len(reports), rng)
        together, values = np.zeros(len(stage.labels), int), estimator.free.middle
        table = [
            estimator.response.signal(
                stage.answered_by(t).numbers, theory, together, values, estimator.study.scale
            )
            for t in theories
        ]
        signal[rows] = np.array(table)[picks[who], layout.place[rows]]
    return signal


def _generated(estimator: Estimator, sd: float | None, seed: Any) -> tuple[dict[str, float], Array]:
    """Values drawn for the free parameters, and responses simulated from them."""
    rng, rows = np.random.default_rng(seed), np.arange(len(estimator.y))
    truth = estimator.free.draw(rng)
    signal = estimator.signal(estimator.predictor, rows)(truth)
    return truth, estimator.simulated(
        signal, truth | _setting(estimator, signal, sd, 0.1), rows, rng
    )


def recover_parameters(
    model: Any,
    study: Study,
    free: Mapping[str, Any],
    count: int = 50,
    *,
    participants: int | None = None,
    response: str | Response | None = None,
    sd: float | None = None,
    starts: int = 3,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Summary:
    """Draw parameters from their bounds or priors, simulate the study, and fit it, ``count`` times.

    The arguments are those of `fit` and `simulate_study`, but ``sd`` defaults to a tenth of the
    scale. The ``table`` has each parameter's bias, RMSE, correlation between true and estimated,
    and share of estimates at a bound. ``runs`` has the values.
    """
    design = _design(study, participants)
    estimator = Estimator(model, design, free, _usual(response, study), starts=starts)
    names, rows, seed = (
        list(estimator.free.ranges),
        np.arange(len(estimator.y)),
        whole(seed, "seed", 0),
    )
    if not names:
        raise BadInput("There are no parameters to recover. Name some in free=.")

    def job(item: tuple[int, int]) -> list[tuple[Any, ...]]:
        truth, y = _generated(estimator, sd, [seed, *item])
        found = estimator.answering(y).estimate(rows)
        return [(item[1], n, truth[n], found.values[n], found.at_bound[n]) for n in names]

    items = {k: item for (_, k), item in replicates([0], whole(count, "count", 2)).items()}
    results, failures = each(job, items, n_jobs=n_jobs, unit="study")
    columns = ["sample", "parameter", "true", "estimate", "at_bound"]
    runs = pd.DataFrame([row for part in results.values() for row in part], columns=columns)
    table = {}
    for name, part in runs.groupby("parameter", sort=False):
        error = part["estimate"] - part["true"]
        r = part["true"].corr(part["estimate"]) if part["estimate"].nunique() > 1 else np.nan
        table[name] = [error.mean(), math.sqrt((error**2).mean()), r, part["at_bound"].mean()]
    scores = pd.DataFrame(table, ["bias", "rmse", "r", "at_bound"]).T.rename_axis("parameter")
    return Summary.of(f"Parameter recovery in {count:,} simulated studies", scores, runs, failures)


def recover_models(
    models: Mapping[str, Any],
    study: Study,
    count: int = 50,
    *,
    criterion: str = "bic",
    participants: int | None = None,
    response: str | Response | None = None,
    sd: float | None = None,
    starts: int = 3,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Summary:
    """Simulate ``count`` studies from each model, and see which model fits each of them best.

    Each of ``models`` is a theory, a baseline or a pair ``(function, free)``. ``criterion`` is
    ``"bic"`` or ``"aic"``, and the rest is as in `recover_parameters`. The ``table`` is the
    confusion matrix: the share of each row's studies that each column wins. Ties are split.

    All are scored on the responses that all of them predict. A baseline that is made from
    responses competes, but generates nothing.
    """
    if not (isinstance(models, Mapping) and len(models) > 1):
        raise BadInput("recover_models takes two or more models by name: {'a': (function, free)}.")
    require_known([criterion], ["bic", "aic"], "criterion")
    design, seed, estimators = _design(study, participants), whole(seed, "seed", 0), {}
    for name, model in models.items():
        make, free = model if isinstance(model, tuple) and len(model) == 2 else (model, None)
        estimators[name] = Estimator(make, design, free, _usual(response, study), starts=starts)
    sources = {name: e for name, e in estimators.items() if not hasattr(e.typical, "learn")}
    rows = np.arange(len(design.rows))
    for source in sources.values():
        rows = rows[~np.isnan(source.signal(source.predictor, rows)(source.free.middle))]

    def job(item: tuple[int, int]) -> list[float]:
        _, y = _generated([*sources.values()][item[0]], sd, [seed, *item])
        scores = []
        for estimator in (rival.answering(y) for rival in estimators.values()):
            found = estimator.estimate(rows)
            scores.append(estimator.scores(rows, estimator.assess(found, rows), found.size))
        return [score[criterion] for score in scores]

    results, failures = each(job, replicates(sources, count), n_jobs=n_jobs, unit="study")
    index = pd.MultiIndex.from_tuples(results, names=["generated by", "sample"])
    runs = pd.DataFrame(list(results.values()), index, pd.Index(list(models), name="best fit"))
    wins = runs.le(runs.min(axis=1) + 1e-6, axis=0)
    table = wins.div(wins.sum(axis=1), axis=0).groupby(level=0, sort=False).mean()
    title = f"Model recovery by {criterion.upper()}, in {count:,} simulated studies of each"
    return Summary.of(title, table, runs, failures)
