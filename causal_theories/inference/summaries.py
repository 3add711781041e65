"""Summaries of a posterior, pooled over its theories: links, paths and parameters."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
import pandas as pd

from ..evidence.notation import Link
from ..numerics import Array
from ..theories.abilities import HasAttributes, HasOwnParameters, SumsPaths
from ..theories.belief import Belief
from ..theories.graphs.components import reachable
from ..theories.problem import Bound
from .average import ModelAverage, evidence_error
from .ranking import in_parts


def link_probabilities(average: ModelAverage) -> dict[Link, float]:
    """P(link), pooled over the theories."""
    pooled: dict[Link, float] = {}
    for belief, weight in average.live:
        share = math.exp(weight)
        for link, p in zip(belief.problem.links, belief.marginals.tolist()):
            pooled[link] = min(1.0, pooled.get(link, 0.0) + share * p)
    return pooled


def link_errors(average: ModelAverage) -> dict[Link, float]:
    """The error of each P(link): each theory's own, and that of the theories' weights."""
    pooled = link_probabilities(average)
    variances = dict.fromkeys(pooled, 0.0)
    for belief, weight in average.live:
        links = belief.problem.links
        marginals = dict(zip(links, belief.marginals))
        errors = dict(zip(links, np.broadcast_to(belief.errors, len(links))))
        drift = evidence_error(belief)
        for link, p in pooled.items():
            spread = errors.get(link, 0) ** 2 + (drift * (marginals.get(link, 0) - p)) ** 2
            variances[link] += math.exp(2 * weight) * spread
    return {link: math.sqrt(variance) for link, variance in variances.items()}


def square(average: ModelAverage, values: dict[Link, float], missing: float = 0.0) -> pd.DataFrame:
    """Values by link, as a table of causes by effects."""
    places = {name: i for i, name in enumerate(average.variables)}
    table = np.full((len(places), len(places)), missing)
    for (cause, effect), value in values.items():
        table[places[cause], places[effect]] = value
    names = pd.Index(average.variables)
    return pd.DataFrame(table, names.rename("cause"), names.rename("effect"))


def path_probabilities(average: ModelAverage) -> dict[Link, float]:
    """P(there is a directed path), by default from the list of all structures."""
    places = {name: i for i, name in enumerate(average.variables)}
    total = np.zeros((len(places), len(places)))
    for belief, weight in average.live:
        summed = belief.solver.paths() if isinstance(belief.solver, SumsPaths) else None
        if summed is not None:
            rows = [places[name] for name in belief.problem.variables]
            total[np.ix_(rows, rows)] += math.exp(weight) * belief.mean(summed)
            continue
        for some in in_parts(belief.solver):
            links = np.zeros((len(some), *total.shape), bool)
            for table, structure in zip(links, some):
                for cause, effect in belief.problem.links_of(structure):
                    table[places[cause], places[effect]] = True
            total += np.tensordot(np.exp(weight + belief.log_posteriors(some)), reachable(links), 1)
    return {(a, b): min(1.0, total[i, j]) for a, i in places.items() for b, j in places.items()}


def attribute_probabilities(average: ModelAverage) -> dict[tuple[str, str], float]:
    """P(the object has the attribute), pooled over the theories."""
    pooled: dict[tuple[str, str], float] = {}
    for belief, weight in average.live:
        if isinstance(belief.problem, HasAttributes):
            for key in belief.problem.attributes:
                mean = belief.mean(partial(_has, key))
                pooled[key] = pooled.get(key, 0.0) + math.exp(weight) * mean
    return pooled


def _has(key: tuple[str, str], theory: Bound) -> Array:
    return theory.has[key]


def parameter_rows(belief: Belief, level: float) -> dict[str, list[float]]:
    """The mean, the sd and a central interval of each of this system's uncertain parameters."""
    tails = np.array([1 - level, 1 + level]) / 2
    rows = {
        slot.name: _summary(belief, belief.space.rows[-1][slot.path], tails)
        for slot in belief.problem.theory.slots
        if slot.path[0] != "has" or not isinstance(belief.problem, HasAttributes)
    }
    if isinstance(belief.problem, HasOwnParameters):
        rows |= belief.problem.own_summaries(belief, tails)
    return rows


def _summary(belief: Belief, row: int, tails: Array) -> list[float]:
    values, mass = belief.nodes.values[row], np.exp(belief.nodes.log_weights)
    mean = mass @ values
    return [mean, math.sqrt(mass @ (values - mean) ** 2), *belief.quantiles(row, tails)]
