"""Tables that summarise beliefs about preferences: utilities, and hidden objects' features."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput, require_known, require_level
from ..numerics import Array, require_within
from ..theories.preferences.evidence import as_options
from ..theories.preferences.problem import PreferenceProblem
from ..theories.preferences.tastes import Draws, taste_of
from .average import ModelAverage

_MOST_ROWS = 20_000
_AT_A_TIME = 64


def _parts(beliefs: ModelAverage) -> Iterator[tuple[PreferenceProblem, tuple[float, ...], float]]:
    """Each theory at each value of its parameters, with its posterior probability."""
    for belief, log_weight in beliefs.live:
        problem = belief.problem
        if not isinstance(problem, PreferenceProblem):
            raise BadInput(
                f"{type(problem.source).__name__} has no utilities: it is no PreferenceTheory."
            )
        for theory, log_weights in belief.batches():
            for values, share in zip(problem.values(theory), np.exp(log_weights + log_weight)):
                if share > 1e-7:
                    yield problem, values, share


def hidden_features(beliefs: ModelAverage, name: str) -> pd.Series:
    """The probability that a hidden object has each feature."""
    pooled: dict[str, float] = {}
    for problem, values, share in _parts(beliefs):
        hidden = problem.theory.hidden or {}
        require_known([name], hidden, "hidden object", "Describe it in the theory's hidden=.")
        found = problem.expected(values, lambda draws: draws.hidden(name), len(hidden[name]))
        for feature, chance in zip(hidden[name], found):
            pooled[feature] = min(1.0, pooled.get(feature, 0.0) + share * chance)
    return pd.Series(pooled, name="P(feature)").rename_axis("feature")


def utilities(
    beliefs: ModelAverage,
    options: Any,
    agent: Any,
    features: Any,
    level: float,
    most: int | None = None,
) -> pd.DataFrame:
    """The mean, sd and central interval of each utility. ``most`` keeps only the first rows."""
    require_level(level)
    parts = list(_parts(beliefs))
    first = parts[0][0]
    table = first.theory.features
    if options is not None:
        names = list(as_options(options))
    elif features is not None:
        raise BadInput("features= describes new options, so list the options too.")
    else:
        names = list(table.names if table else first.options)
    agents = first.agents if agent is None and first.agents else [first.agent(agent)]
    agents, names = agents[: most and -(-most // (len(names) or 1))], names[:most]
    count = len(agents) * len(names)
    require_within(count, _MOST_ROWS, "That is {} utilities", "Name an agent, or fewer options.")
    tails, rows = np.array([1 - level, 1 + level]) / 2, []
    levels = np.union1d(tails, 1 / (1 + np.exp(-np.linspace(-12, 12, 241))))
    shares = np.array([share for *_, share in parts])
    for who in agents:
        for start in range(0, len(names), _AT_A_TIME):
            some, summaries = names[start : start + _AT_A_TIME], []
            for problem, values, _ in parts:
                draws = Draws(problem.weights(values), 2**13 if count * len(parts) < 40 else 2**10)
                taste = taste_of(problem.theory, who)
                if options is None and table:
                    points = draws.weights(taste, some)
                else:
                    points = draws.utilities(taste, some, problem.new_features(features))
                weights = draws.importance.ravel()
                summaries.append([_summary(row.ravel(), weights, levels) for row in points])
            rows += [
                _pooled(np.array(r), shares / shares.sum(), levels, tails) for r in zip(*summaries)
            ]
    kind = "feature" if options is None and table else "option"
    index = pd.MultiIndex.from_product([agents, names], names=["agent", kind])
    frame = pd.DataFrame(rows, index, ["mean", "sd", "low", "high"], float)
    return frame if agent is None else frame.droplevel("agent")


def _summary(points: Array, weights: Array, levels: Array) -> Array:
    """The mean, the variance and then the quantiles."""
    points, weights = points[weights > 0], weights[weights > 0]
    order, mean = np.argsort(points), weights @ points
    quantiles = np.interp(levels, np.cumsum(weights[order]) - weights[order] / 2, points[order])
    return np.array([mean, weights @ (points - mean) ** 2, *quantiles])


def _pooled(summaries: Array, shares: Array, levels: Array, tails: Array) -> list[float]:
    """The mean, sd and interval of a mixture, from a summary of each of its parts."""
    means, variances, quantiles = summaries[:, 0], summaries[:, 1], summaries[:, 2:]
    mean, grid = shares @ means, np.unique(quantiles)
    grid = grid[:: len(grid) // 4096 + 1]
    below = sum(share * np.interp(grid, own, levels) for share, own in zip(shares, quantiles))
    spread = math.sqrt(shares @ (variances + (means - mean) ** 2))
    return [mean, spread, *np.interp(tails, below, grid)]


def glance(beliefs: ModelAverage) -> pd.DataFrame | None:
    """What a posterior under one theory of preferences shows of itself."""
    problem = beliefs.problem
    if beliefs.mixed or not (isinstance(problem, PreferenceProblem) and problem.agents):
        return None
    return utilities(beliefs, None, None, None, 0.95, most=12).head(12)
