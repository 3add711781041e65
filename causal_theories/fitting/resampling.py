"""How far a fit can be trusted: bootstraps, cross-validation and sensitivity maps."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..errors import BadInput, ImpossibleEvidence, require_known, require_level, whole
from ..numerics import Array, require_within
from ..theories.base import Theory
from .estimation import TOLERANCE, Estimate, Estimator
from .parallel import each, groups, held_out
from .predictions import Predictor, Reweighter

if TYPE_CHECKING:
    from .fits import Fit

MOST_RUNS = 1e6
_LEAST_STRATUM = 5  # resampling within smaller sets of people would understate their variance


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """The outcome of many fits.

    Attributes
    ----------
    table
        The answer.
    runs
        The rows behind it.
    failures
        Why each fit that is not among them failed.
    """

    title: str
    table: Any
    runs: pd.DataFrame
    failures: pd.Series

    @classmethod
    def of(cls, title: str, table: Any, runs: pd.DataFrame, failures: dict[Any, str]) -> Summary:
        """Build from failures by key."""
        title += f", {len(failures):,} failed" * bool(failures)
        return cls(title, table, runs, pd.Series(failures, dtype=object, name="failure"))

    def __repr__(self) -> str:
        return f"{self.title}\n{self.table.to_string(max_rows=20, float_format='{:.4g}'.format)}"

    def _repr_html_(self) -> str:
        table = pd.DataFrame(self.table).to_html(max_rows=20, float_format="{:.4g}".format)
        return f"<p>{escape(self.title)}</p>{table}"


def replicates(names: Any, count: int) -> dict[tuple[Any, int], tuple[int, int]]:
    """For each name and repeat, the two numbers that seed its own random stream."""
    require_within(
        len(names) * whole(count, "count"), MOST_RUNS, "This is {} fits", "Ask for fewer."
    )
    return {(name, k): (i, k) for i, name in enumerate(names) for k in range(count)}


def bootstrap(
    fit: Fit, count: int, level: float, over: str | None, seed: int, n_jobs: int | None
) -> Summary:
    """See `Fit.bootstrap`."""
    estimator, frame = fit._estimator, fit.study.rows
    names, seed = list(fit.parameters.T.index), whole(seed, "seed", 0)
    if not names:
        raise BadInput("The fit has no parameters to bootstrap. Name some in free=.")
    require_level(level)
    fitted = [(e, fit._groups[name]) for name, e in fit._estimates.items()]
    fitted = [(e, rows[~np.isnan(estimator.y[rows])]) for e, rows in fitted]
    if over is None:
        people = frame.get("participant", pd.Series(0, frame.index)).to_numpy()
        over = "participant" if all(len(set(people[r])) > 1 for _, r in fitted) else "model"
    require_known([over], ["model", *frame], "value of over=:")
    strata = [] if over == "model" else [_strata(frame, rows, over) for _, rows in fitted]

    def job(item: tuple[int, int]) -> list[float]:
        (estimate, rows), rng = fitted[item[0]], np.random.default_rng([seed, *item])
        if strata:
            drawn = [s[i] for s in strata[item[0]] for i in rng.integers(len(s), size=len(s))]
            again = estimator.estimate(np.concatenate(drawn))
        else:
            y = np.full(len(estimator.y), np.nan)
            values = _unbiased(estimator, estimate, rows)
            signal = estimator.signal(estimate.learned or estimator.predictor, rows)(values)
            y[rows] = estimator.simulated(signal, values, rows, rng)
            again = estimator.answering(y).estimate(rows)
        return [again.values[name] for name in names]

    results, failures = each(
        job, replicates(fit._estimates, whole(count, "count", 2)), n_jobs=n_jobs, unit="sample"
    )
    index = pd.MultiIndex.from_tuples(results, names=[fit.by, "sample"])
    runs = pd.DataFrame(list(results.values()), index, pd.Index(names, name="parameter"))
    parts = runs.stack().groupby(level=[0, 2], sort=False, dropna=False)
    low, high = (parts.quantile(share) for share in (0.5 - level / 2, 0.5 + level / 2))
    table = pd.DataFrame({"se": parts.std(), "low": low, "high": high, "samples": parts.size()})
    table.insert(0, "estimate", [fit._estimates[group].values[name] for group, name in table.index])
    if fit.by is None:
        table, runs = table.droplevel(0), runs.droplevel(0)
        failures = {sample: why for (_, sample), why in failures.items()}
    return Summary.of(f"{level * 100:g}% bootstrap intervals, over {over}", table, runs, failures)


def _strata(frame: pd.DataFrame, rows: Array, over: str) -> list[list[Array]]:
    """The rows of each unit, set apart by the conditions that it met where that is safe."""
    units = [rows[part] for part in groups(frame[over].to_numpy()[rows]).values()]
    if len(units) < 2:
        raise BadInput(f"A fit has only one {over} to resample. Use over='model'.")
    conditions = frame["condition"].to_numpy()
    strata = groups([frozenset(conditions[unit]) for unit in units]).values()
    if min(map(len, strata)) < _LEAST_STRATUM:
        return [units]
    return [[units[i] for i in stratum] for stratum in strata]


def _unbiased(estimator: Estimator, estimate: Estimate, rows: Array) -> dict[str, float]:
    """The estimates, with an estimated sd raised for the degrees of freedom that the fit took."""
    if getattr(estimator.response, "sd", 0) is not None:
        return estimate.values
    left = len(rows) - (estimate.size - 1)
    if left < 1:
        raise BadInput(
            f"{len(rows)} responses leave nothing from which to estimate the noise. Fit with "
            "response=Identity(sd=...)."
        )
    return estimate.values | {"sd": estimate.values["sd"] * (len(rows) / left) ** 0.5}


def cross_validate(fit: Fit, by: str, folds: int | None, seed: int, n_jobs: int | None) -> Summary:
    """See `Fit.cross_validate`."""
    estimator, frame = fit._estimator, fit.study.rows
    mend = "Name the column whose values are left out in turn. A number of folds goes in folds=."
    require_known([by], list(frame), "column to cross-validate by:", mend)
    if by == fit.by:
        raise BadInput(
            f"Each {by} has its own fit, so one that is left out has no parameters. "
            "Cross-validate by another column, or fit the group."
        )
    members = {name: fit._groups[name] for name in fit._estimates}

    def job(kept: Array, out: Array) -> tuple[Array, dict[Any, str]]:
        hidden, assessed = np.isin(np.arange(len(frame)), out), np.full((2, len(frame)), np.nan)
        parts = {n: (r[~hidden[r]], r[hidden[r]]) for n, r in members.items() if hidden[r].any()}
        found, failed = each(lambda part: estimator.foresee(*part), parts, n_jobs=1)
        for name, numbers in found.items():
            assessed[:, parts[name][1]] = numbers
        return np.vstack([out, assessed[:, out]]), failed

    results, failures = held_out(job, frame[by], folds=folds, seed=seed, n_jobs=n_jobs)
    assessed, fold_of = np.full((2, len(frame)), np.nan), np.full(len(frame), None)
    for fold, (numbers, failed) in results.items():
        out = numbers[0].astype(int)
        assessed[:, out], fold_of[out] = numbers[1:], fold
        failures |= {(fold, name): why for name, why in failed.items()}
    scores = pd.Series(estimator.scores(np.arange(len(frame)), assessed, 0), name="held out")
    runs = frame.assign(fold=fold_of, prediction=assessed[0], log_likelihood=assessed[1])
    table = scores.drop(["aic", "bic", "parameters"])
    return Summary.of(f"Cross-validation by {by}", table, runs, failures)


def sensitivity(fit: Fit, grid: Mapping[str, Any], score: str, n_jobs: int | None) -> pd.DataFrame:
    """See `Fit.sensitivity`."""
    estimator = fit._estimator
    if fit.by is not None:
        raise BadInput(f"A map is of one fit. Fit study.select({fit.by}=...), or drop by=.")
    if not (isinstance(grid, Mapping) and len(grid) == 2):
        raise BadInput("A map takes two parameters: {'bias': (0.1, 0.5), 'gain': [2, 3, 4]}.")
    require_known(grid, estimator.free.names, "parameter")
    require_known([score], list(fit.scores.index), "score")
    axes = [_axis(name, values) for name, values in grid.items()]
    require_within(len(axes[0]) * len(axes[1]), MOST_RUNS, "The map has {} points", "Use fewer.")
    (estimate,), rows = fit._estimates.values(), np.flatnonzero(~np.isnan(estimator.y))

    def at(*point: float) -> dict[str, float]:
        return estimate.values | dict(zip(grid, point))

    corners = [at(*point) for point in product(*((axis.min(), axis.max()) for axis in axes))]
    centre = at(*(float(np.median(axis)) for axis in axes))
    predictor = estimate.learned or _checked_nodes(estimator, rows, [centre, *corners])

    def job(point: tuple[float, float]) -> float:
        try:
            values = estimator.completed(at(*point), predictor, rows)
        except ImpossibleEvidence:
            return np.nan
        assessed = estimator.assess(estimate._replace(values=values, learned=predictor), rows)
        return estimator.scores(rows, assessed, estimate.size)[score]

    points = list(product(*(axis.tolist() for axis in axes)))
    results, failures = each(job, dict(enumerate(points)), n_jobs=n_jobs, unit="point")
    for i, why in failures.items():
        raise BadInput(f"The map fails at {dict(zip(grid, points[i]))}: {why}")
    return pd.DataFrame(np.reshape(list(results.values()), (len(axes[0]), -1)), *axes)


def _axis(name: str, given: Any) -> pd.Index:
    values = pd.to_numeric(pd.Series(given), errors="coerce").to_numpy(float)
    if not (len(values) and np.isfinite(values).all()):
        raise BadInput(f"{name!r} is {given!r}. Give it a list of numbers, or (low, high).")
    ends = isinstance(given, tuple) and len(values) == 2
    return pd.Index(np.linspace(values[0], values[1], 15).round(12) if ends else values, name=name)


def _checked_nodes(estimator: Estimator, rows: Array, points: list[Any]) -> Predictor:
    """Nodes held at the first point, if they agree with fresh inference at all of the points."""
    stages = estimator.layout.among(rows)[0]
    for fineness in range(2 if isinstance(estimator.typical, Theory) else 0):
        held = Reweighter(estimator.predictor, estimator.for_model(points[0]), fineness)
        try:
            if held.suits(stages) and all(
                estimator.gap(held, p, stages) < TOLERANCE for p in points
            ):
                return held
        except ImpossibleEvidence:
            break
    return estimator.predictor
