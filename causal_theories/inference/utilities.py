"""Tables that summarise beliefs about preferences: utilities, and hidden objects' features."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import BadInput, require_level
from ..numerics import Array, require_within, weighted_quantiles
from ..theories.abilities import HasUtilities
from ..theories.problem import Bound
from .average import ModelAverage

_MOST_ROWS = 20_000
_GLANCE_ROWS = 12
_AT_A_TIME = 64  # utilities, whose points are held at once
_NEGLIGIBLE = 1e-7  # the posterior probability of a value of the parameters that is left out
_MANY_POINTS, _FEW_POINTS = 2**13, 2**10  # in a replicate, for a short table and for a long one
_SHORT_TABLE = 40  # rows, times the values of the parameters

_LEVELS = 1 / (1 + np.exp(-np.linspace(-12, 12, 241)))
"""The quantiles that stand for a distribution in a mixture. They crowd towards the tails."""

_MOST_POOLED = 4096  # quantiles, at which the mixture's distribution function is worked out


class _Component(NamedTuple):
    """One theory at one value of its parameters, with its posterior probability."""

    problem: HasUtilities
    theory: Bound
    share: float


class _Distribution(NamedTuple):
    """Of one utility, within one component."""

    mean: float
    variance: float
    quantiles: Array


def hidden_features(beliefs: ModelAverage, name: str) -> pd.Series:
    """The probability that a hidden object has each feature."""
    pooled: dict[str, float] = {}
    for problem, theory, share in _components(beliefs):
        for feature, chance in problem.hidden_features(theory, name).items():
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
    components = _components(beliefs)
    agents, names, kind = components[0].problem.utility_rows(options, agent, features)
    if most is not None and names:
        agents, names = agents[: math.ceil(most / len(names))], names[:most]
    count = len(agents) * len(names)
    require_within(count, _MOST_ROWS, "That is {} utilities", "Name an agent, or fewer options.")
    size = _MANY_POINTS if count * len(components) < _SHORT_TABLE else _FEW_POINTS
    tails = np.array([1 - level, 1 + level]) / 2
    levels, shares = np.union1d(tails, _LEVELS), np.array([each.share for each in components])
    rows = []
    for who in agents:
        for start in range(0, len(names), _AT_A_TIME):
            some, by_component = names[start : start + _AT_A_TIME], []
            for problem, theory, _ in components:
                points, weights = problem.utility_points(theory, who, some, kind, features, size)
                by_component.append([_distribution(row, weights, levels) for row in points])
            rows += [_mixed(parts, shares, levels, tails) for parts in zip(*by_component)]
    index = pd.MultiIndex.from_product([agents, names], names=["agent", kind])
    frame = pd.DataFrame(rows, index, ["mean", "sd", "low", "high"], float).iloc[:most]
    return frame if agent is None else frame.droplevel("agent")


def glance(beliefs: ModelAverage) -> pd.DataFrame | None:
    """What a posterior under one theory of preferences shows of itself. None for any other."""
    if beliefs.mixed or not isinstance(beliefs.problem, HasUtilities):
        return None
    if not len(beliefs.system.trials):
        return None
    return utilities(beliefs, None, None, None, 0.95, most=_GLANCE_ROWS)


def _components(beliefs: ModelAverage) -> list[_Component]:
    found = []
    for belief, log_weight in beliefs.live:
        problem = belief.problem
        if not isinstance(problem, HasUtilities):
            raise BadInput(
                f"{type(problem.source).__name__} has no utilities: it is no PreferenceTheory."
            )
        shares = np.exp(log_weight + belief.nodes.log_weights)
        for node in np.flatnonzero(shares > _NEGLIGIBLE):
            theory = belief.bound(belief.nodes.values[:, [node]])
            found.append(_Component(problem, theory, shares[node]))
    total = sum(component.share for component in found)
    return [component._replace(share=component.share / total) for component in found]


def _distribution(points: Array, weights: Array, levels: Array) -> _Distribution:
    mean = weights @ points
    variance = weights @ (points - mean) ** 2
    return _Distribution(mean, variance, weighted_quantiles(points, weights, levels))


def _mixed(
    parts: tuple[_Distribution, ...], shares: Array, levels: Array, tails: Array
) -> list[float]:
    """The mean, the sd and the quantiles at ``tails`` of a mixture."""
    means, variances, quantiles = map(np.array, zip(*parts))
    mean = shares @ means
    sd = math.sqrt(shares @ (variances + (means - mean) ** 2))
    grid = np.unique(quantiles)
    grid = grid[:: len(grid) // _MOST_POOLED + 1]
    below = sum(share * np.interp(grid, row, levels) for share, row in zip(shares, quantiles))
    return [mean, sd, *np.interp(tails, below, grid)]
