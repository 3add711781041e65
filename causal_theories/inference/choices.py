"""Posterior means over a generated theory's choices: what links alone cannot tell."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from ..approximate import Approximate, marked
from ..errors import BadInput
from ..evidence.kinds import Observation
from ..numerics import Array
from ..theories.abilities import ChoiceSummary, HasMagnitudes, MakesChoices, Mean
from ..theories.belief import Belief
from .average import ModelAverage, sampling_error

_COVER_ERROR = 1e-3  # of a mean over `Belief.cover`, relative to the size of what is averaged


def expect(average: ModelAverage, function: Callable[..., Any]) -> float:
    """See `Posterior.expect`."""
    if not callable(function):
        raise BadInput(f"expect takes a function of some choices, not {function!r}.")
    parameters = inspect.signature(function).parameters.values()
    names = [each.name for each in parameters if each.default is each.empty]
    means = [_chooser(belief).expectation(function, names) for belief, _ in average.live]
    value = _number(average, means)
    if not any(_is_integrated(belief, names) for belief, _ in average.live):
        return value
    # A quadrature's nodes suit smooth functions. One with a step needs many more points.
    dense = sum(
        math.exp(weight) * float(_on_cover(belief, mean))
        for (belief, weight), mean in zip(average.live, means)
    )
    error = _COVER_ERROR * max(1, abs(dense))
    return value if abs(dense - value) < error else Approximate(dense, error)


def outcome_mean(average: ModelAverage, variable: str, trial: Observation) -> float:
    """The mean of a variable that is a number, on a trial that forces its causes."""
    means = []
    for belief, _ in average.live:
        problem = belief.solver if belief.structures_sampled else belief.problem
        assert isinstance(problem, HasMagnitudes)
        means.append(problem.outcome_mean(variable, trial))
    return _number(average, means)


def table(average: ModelAverage, name: str) -> pd.DataFrame:
    """See `Posterior.choices`."""
    summaries = _summaries(average, name)
    pooled = _pooled(average, summaries)
    if summaries[0].values is None:
        pooled["sd"] = np.sqrt((pooled.pop("square") - pooled["mean"] ** 2).clip(lower=0))
    return marked(pooled.rename_axis(columns=name), average.approximate)


def errors(average: ModelAverage, name: str) -> pd.DataFrame:
    """See `Posterior.errors`."""
    summaries = _summaries(average, name)
    pooled = _pooled(average, summaries)
    variances = pooled * 0
    for (belief, weight), summary in zip(average.live, summaries):
        cells = np.full(summary.shape, belief.error)
        if belief.sample:
            overall = pooled.reindex(summary.items, columns=summary.columns).to_numpy().ravel()
            rows = _by_node(belief, summary.mean) - overall[:, None]
            cells = np.reshape([sampling_error(belief, row) for row in rows], summary.shape)
        squares = pd.DataFrame((math.exp(weight) * cells) ** 2, summary.items, summary.columns)
        variances += squares.reindex_like(pooled).fillna(0)
    if summaries[0].values is None:
        variances.pop("square")
    return (variances**0.5).rename_axis(columns=name)


def _summaries(average: ModelAverage, name: str) -> list[ChoiceSummary]:
    summaries = [_chooser(belief).choice_summary(name) for belief, _ in average.live]
    if len({summary.values is None for summary in summaries}) > 1:
        raise BadInput(f"{name!r} is continuous in only some theories of this mixture. Use expect.")
    return summaries


def _pooled(average: ModelAverage, summaries: list[ChoiceSummary]) -> pd.DataFrame:
    parts = [
        pd.DataFrame(math.exp(weight) * belief.mean(s.mean).reshape(s.shape), s.items, s.columns)
        for (belief, weight), s in zip(average.live, summaries)
    ]
    return reduce(lambda total, part: total.add(part, fill_value=0).fillna(0), parts)


def _by_node(belief: Belief, mean: Mean) -> Array:
    """As (numbers, nodes)."""
    parts = [(mean(theory), len(weights)) for theory, weights in belief.batches()]
    return np.hstack([np.broadcast_to(rows, (len(rows), nodes)) for rows, nodes in parts])


def _chooser(belief: Belief) -> MakesChoices:
    problem = belief.solver if belief.structures_sampled else belief.problem
    if not isinstance(problem, MakesChoices):
        raise BadInput(
            f"{type(problem.source).__name__} makes no named choices, as it does not define "
            "generate. Use probability, parameters or sample."
        )
    return problem


def _number(average: ModelAverage, means: list[Mean]) -> float:
    """One number, pooled over the theories, with its standard error if it was sampled."""
    by_node = [_by_node(belief, mean)[0] for (belief, _), mean in zip(average.live, means)]
    value = sum(
        float(values @ np.exp(weight + belief.nodes.log_weights))
        for (belief, weight), values in zip(average.live, by_node)
    )
    if not average.approximate:
        return value
    errors = [
        math.exp(weight)
        * (sampling_error(belief, values - value) if belief.sample else belief.error)
        for (belief, weight), values in zip(average.live, by_node)
    ]
    return Approximate(value, math.hypot(*errors))


def _is_integrated(belief: Belief, names: list[str]) -> bool:
    """Whether any of these names is a continuous field that has a quadrature."""
    rows = [row for path, row in belief.space.rows[-1].items() if path[0] in names]
    return any(row < len(belief.space.continuous) for row in rows) and belief.rule is not None


def _on_cover(belief: Belief, mean: Mean) -> Array:
    batches = belief.batches_of(*belief.cover())
    return np.sum([(mean(theory)[0] * np.exp(weights)).sum() for theory, weights in batches])
