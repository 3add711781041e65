"""How far a fit can be trusted: bootstraps, cross-validation and sensitivity maps."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..approximate import marked
from ..errors import BadInput, ImpossibleEvidence, require_known, require_level, whole
from ..numerics import Array, require_within
from .estimation import CRITERIA, Estimator, FitRecord, GroupEstimate, unassessed
from .parallel import MOST_JOBS, each, groups, held_out, replicates
from .pooling import foresee_pooled
from .summary import Summary

_LEAST_STRATUM = 5  # people: smaller sets have too few ways to be resampled
_MAP_STEPS = 15

Strata = list[list[Array]]
"""In each stratum, the rows of each unit that is resampled."""


def bootstrap(
    record: FitRecord, count: int, level: float, over: str | None, seed: int, n_jobs: int | None
) -> Summary:
    """See `Fit.bootstrap`."""
    estimator, names, estimates = record.estimator, record.names, list(record.estimates.values())
    count, seed = whole(count, "count", 2), whole(seed, "seed", 0)
    require_level(level)
    if not names:
        raise BadInput("The fit has no parameters to bootstrap. Name some in free=.")
    over = _usual_unit(record) if over is None else over
    require_known([over], ["model", *estimator.table], "value of over=:")
    strata = [None if over == "model" else _strata(estimator, e.rows, over) for e in estimates]

    def job(item: tuple[int, int]) -> dict[str, float]:
        estimate, its_strata = estimates[item[0]], strata[item[0]]
        rng = np.random.default_rng([seed, *item])
        if its_strata is None:
            return estimator.refit_simulated(estimate, rng).values
        drawn = [
            units[i] for units in its_strata for i in rng.integers(len(units), size=len(units))
        ]
        return estimator.estimate(np.concatenate(drawn)).values

    labels = list(record.estimates)
    results, failures = each(job, replicates(labels, count), n_jobs=n_jobs, unit="sample")
    index = pd.MultiIndex.from_tuples(results, names=[record.by, "sample"])
    runs = pd.DataFrame(list(results.values()), index).rename_axis(columns="parameter")

    rows = {}
    for label, estimate, its_strata in zip(labels, estimates, strata):
        refits = [results[label, k] for k in range(count) if (label, k) in results]
        for name in names if refits else []:
            samples = np.array([values[name] for values in refits])
            rows[label, name] = _interval(estimator, estimate, name, samples, level, its_strata)
    index = pd.MultiIndex.from_tuples(rows, names=[record.by, "parameter"])
    table = pd.DataFrame(list(rows.values()), index)
    if record.by is None:
        table, runs = table.droplevel(0), runs.droplevel(0)
        failures = {sample: why for (_, sample), why in failures.items()}

    title = f"{level * 100:g}% bootstrap intervals, over {over}"
    for name in names:
        if record.unidentified(name):
            title += f", {name} not identified"
    return Summary.of(title, table, runs, failures, record.approximate)


def _usual_unit(record: FitRecord) -> str:
    """People, if every group has several. Otherwise answers are simulated from the model."""
    estimator, column = record.estimator, record.estimator.sampling_unit
    if column is None:
        return "model"
    for estimate in record.estimates.values():
        if estimator.table[column].iloc[estimator.answered(estimate.rows)].nunique() < 2:
            return "model"
    return column


def _strata(estimator: Estimator, rows: Array, over: str) -> Strata:
    """The rows of each unit, set apart by the conditions that it met where that is safe."""
    table, rows = estimator.table, estimator.answered(rows)
    units = [rows[part] for part in groups(table[over].to_numpy()[rows]).values()]
    if len(units) < 2:
        raise BadInput(f"A fit has only one {over} to resample. Use over='model'.")
    if "condition" not in table:
        return [units]
    conditions = table["condition"].to_numpy()
    strata = groups([frozenset(conditions[unit]) for unit in units]).values()
    if min(map(len, strata)) < _LEAST_STRATUM:
        return [units]
    return [[units[i] for i in stratum] for stratum in strata]


def _interval(
    estimator: Estimator,
    estimate: GroupEstimate,
    name: str,
    samples: Array,
    level: float,
    strata: Strata | None,
) -> dict[str, float]:
    """A percentile interval, stretched about the median for a small sample.

    Plain percentiles run narrow in two ways (Hesterberg 2015). Resampling n units understates their
    variance by (n − 1)/n, and the variance is itself an estimate, which calls for Student's t where
    percentiles give the normal. With both undone, the interval of a mean is the usual t interval.
    """
    from scipy import stats

    row = {"estimate": estimate.values[name], "se": math.nan, "low": math.nan, "high": math.nan}
    row["samples"] = len(samples)
    if estimate.identified[name] is False or len(samples) < 2:
        return row  # refits would agree only because each search starts from the same points

    if strata is None:
        freedom, inflation = estimator.residual_freedom(estimate), 1.0
    else:
        units = sum(map(len, strata))
        freedom = units - len(strata)
        inflation = math.sqrt(units / freedom)
    upper = 0.5 + level / 2
    stretch = inflation
    if freedom is not None:
        stretch *= stats.t.ppf(upper, freedom) / stats.norm.ppf(upper)

    low, median, high = np.quantile(samples, [1 - upper, 0.5, upper], method="median_unbiased")
    least, most = estimator.ranges.get(name, (-math.inf, math.inf))
    row["se"] = inflation * samples.std(ddof=1)
    row["low"] = max(least, median - stretch * (median - low))
    row["high"] = min(most, median + stretch * (high - median))
    return row


class HeldOutPredictions(NamedTuple):
    """Each row's `assessment` from a fit that did not see it, and the fold that it was in."""

    assessed: Array
    folds: Array
    failures: dict[Hashable, str]


def predict_held_out(
    record: FitRecord, by: str, folds: int | None, seed: int, n_jobs: int | None
) -> HeldOutPredictions:
    """Leave out the rows with each value of a column in turn, and refit every group."""
    estimator, table = record.estimator, record.estimator.table
    estimator.require_complete()
    mend = "Name the column whose values are left out in turn. A number of folds goes in folds=."
    require_known([by], list(table), "column to cross-validate by:", mend)
    if by == record.by and record.population is None:
        raise BadInput(
            f"Each {by} has its own fit, so one that is left out has no parameters. "
            "Cross-validate by another column, or fit the group."
        )

    def job(kept: Array, left_out: Array) -> tuple[Array, Array, dict[Hashable, str]]:
        is_out = np.isin(np.arange(len(table)), left_out)
        if record.population is not None:
            assessed, failed = foresee_pooled(record, record.population, is_out)
            return left_out, assessed[left_out], failed
        splits = {
            group: (estimate.rows[~is_out[estimate.rows]], estimate.rows[is_out[estimate.rows]])
            for group, estimate in record.estimates.items()
            if is_out[estimate.rows].any()
        }
        foreseen, failed = each(lambda split: estimator.foresee(*split), splits, n_jobs=1)
        assessed = unassessed(len(table))
        for group, part in foreseen.items():
            assessed[splits[group][1]] = part
        return left_out, assessed[left_out], failed

    results, failures = held_out(job, table[by], folds=folds, seed=seed, n_jobs=n_jobs)
    found = HeldOutPredictions(unassessed(len(table)), np.full(len(table), None), failures)
    for fold, (left_out, assessed, failed) in results.items():
        found.assessed[left_out], found.folds[left_out] = assessed, fold
        found.failures.update({(fold, group): why for group, why in failed.items()})
    return found


def cross_validate(
    record: FitRecord, by: str, folds: int | None, seed: int, n_jobs: int | None
) -> Summary:
    """See `Fit.cross_validate`."""
    estimator = record.estimator
    assessed, fold, failures = predict_held_out(record, by, folds, seed, n_jobs)
    scores = pd.Series(estimator.scores(np.arange(len(assessed)), assessed, 0), name="held out")
    runs = estimator.table.assign(
        fold=fold, prediction=assessed["prediction"], log_likelihood=assessed["log_likelihood"]
    )
    table, title = scores.drop([*CRITERIA, "parameters"]), f"Cross-validation by {by}"
    return Summary.of(title, table, estimator.shown(runs), failures, record.approximate)


def sensitivity(
    record: FitRecord, grid: Mapping[str, Any], score: str, n_jobs: int | None
) -> pd.DataFrame:
    """See `Fit.sensitivity`."""
    estimator = record.estimator
    if record.by is not None:
        raise BadInput(f"A map is of one fit. Fit the rows of one {record.by}, or drop by=.")
    if not (isinstance(grid, Mapping) and len(grid) == 2):
        raise BadInput("A map takes two parameters: {'bias': (0.1, 0.5), 'gain': [2, 3, 4]}.")
    (estimate,) = record.estimates.values()
    require_known(grid, record.names, "parameter")
    require_known([score], list(record.group_scores()[None]), "score")
    down, across = axes = [_axis(name, values) for name, values in grid.items()]
    require_within(len(down) * len(across), MOST_JOBS, "The map has {} points", "Use fewer.")

    centre = [float(np.median(axis)) for axis in axes]
    corners = product(*((axis.min(), axis.max()) for axis in axes))
    landmarks = [dict(zip(grid, point)) for point in (centre, *corners)]
    points = [dict(zip(grid, point)) for point in product(down.tolist(), across.tolist())]
    assess = estimator.mapped(estimate, landmarks, points)

    def job(point: dict[str, float]) -> float:
        try:
            return estimator.scores(estimate.rows, assess(point), estimate.size)[score]
        except ImpossibleEvidence:
            return math.nan

    results, failures = each(job, dict(enumerate(points)), n_jobs=n_jobs, unit="point")
    if failures:
        place, why = next(iter(failures.items()))
        raise BadInput(f"The map fails at {points[place]}: {why}")
    table = pd.DataFrame(np.reshape(list(results.values()), (len(down), -1)), down, across)
    return marked(table, record.approximate)


def _axis(name: str, given: Any) -> pd.Index:
    values = pd.to_numeric(pd.Series(given), errors="coerce").to_numpy(float)
    if not (len(values) and np.isfinite(values).all()):
        raise BadInput(f"{name!r} is {given!r}. Give it a list of numbers, or (low, high).")
    if isinstance(given, tuple) and len(values) == 2:
        values = np.linspace(values[0], values[1], _MAP_STEPS).round(12)  # 0.3, not 0.30…04
    return pd.Index(values, name=name)
