"""Values of the continuous parameters that a replay can keep from one trial to the next.

An adaptive integral's nodes suit one posterior, and there are thousands of them. A Gauss rule for
the prior has far fewer, and covers every posterior that is not much narrower than the prior. A
replay trusts it for a history where two conditions hold:

1. The rule and the next finer one agree on everything that is computed.
2. Nothing can hide between its nodes. The trials depend on the parameters through smooth, monotone
   chances. On the scale 2 arcsin √p, n trials make no peak narrower than 1/√n. So it is enough
   that no chance moves by more than a few such widths from one node to the next.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..integration.gauss import product_rule
from ..integration.lattice import Lattice
from ..numerics import Array, most_floats
from ..theories.abilities import HasInnerParameters, HasUniformRates, Inexact
from ..theories.belief import Belief
from .scoring import TabulatedPosterior

TOLERANCE = 1e-4
"""How closely two rules must agree. The finer one is then several times closer to the truth."""

_ORDERS = (12, 16, 22, 32, 48, 72, 108)  # nodes for each parameter
_HIGHEST_ORDER = {1: 108, 2: 48, 3: 32}  # by dimensions; past it, an adaptive integral is as small
_MOST_NODES = 2**18  # with the discrete parameters' values
_WIDTHS_IN_A_STEP = 6  # so that some node is within three standard deviations of any peak
_LONGEST_STEP = 1.0  # however few the trials. A leap from 0 to 1 is a step of π.
_TABLES_IN_MEMORY = 8


class KeptNodes(NamedTuple):
    """A prior on fixed nodes, and the most trials between which nothing can hide."""

    prior: TabulatedPosterior
    most_trials: float
    exact: bool


def kept_nodes(prior: TabulatedPosterior) -> Iterator[KeptNodes]:
    """Ever finer nodes. A finite prior has just its own, and some priors have none."""
    beliefs = [belief for belief, _ in prior.beliefs]
    if prior.space.numeric or not all(map(_only_reweights, beliefs)):  # a density has no bound
        return
    if not any(belief.space.continuous for belief in beliefs):
        if _has_room(prior):
            yield KeptNodes(prior, math.inf, exact=True)
        return
    if not all(map(_is_smooth, beliefs)):
        return
    for order in _ORDERS:
        if not all(_is_affordable(belief, order) for belief in beliefs):
            return
        moved, steps = zip(*(_on_gauss_nodes(belief, order) for belief in beliefs))
        if max(steps) > _LONGEST_STEP:
            continue
        fixed = prior.with_beliefs(moved)
        if not _has_room(fixed):
            return
        earlier = max(sum(p.events for p in belief.likelihood.problems) for belief in beliefs)
        most_trials = (_WIDTHS_IN_A_STEP / max(steps)) ** 2 if max(steps) else math.inf
        yield KeptNodes(fixed, most_trials - earlier, exact=False)


def _only_reweights(belief: Belief) -> bool:
    """Whether its joint table holds all that is unknown, so that later trials only reweight it."""
    problem = belief.problem
    if belief.sample or problem.system.engine == "pgmpy":
        return False
    if isinstance(problem, HasUniformRates):
        return not problem.source_counts
    return not isinstance(problem, HasInnerParameters | Inexact)


def _is_smooth(belief: Belief) -> bool:
    """Whether no code of the user's, and no break in a prior, lies between nodes and chances."""
    if belief.rule is None:
        return True
    return not belief.likelihood.rough_axes() and isinstance(belief.rule.layout, Lattice)


def _is_affordable(belief: Belief, order: int) -> bool:
    dimensions = len(belief.space.continuous)
    nodes = belief.space.combinations * order**dimensions
    return not dimensions or (order <= _HIGHEST_ORDER[dimensions] and nodes <= _MOST_NODES)


def _has_room(prior: TabulatedPosterior) -> bool:
    return sum(table.entries for table in prior.tables) <= most_floats() / _TABLES_IN_MEMORY


def _on_gauss_nodes(belief: Belief, order: int) -> tuple[Belief, float]:
    """The belief, and the longest step that a chance takes between neighbouring nodes."""
    space = belief.space
    if not space.continuous:
        return belief, 0.0
    points, weights = product_rule(space.continuous, order)
    values, _ = space.crossed(points.reshape(len(points), -1))
    longest = 0.0
    for system, problem in enumerate(belief.likelihood.problems):
        chances: Array = problem.chances(space.bind(system, problem.theory, values))
        angles = 2 * np.arcsin(np.sqrt(chances.clip(0, 1)))
        angles = np.broadcast_to(angles, (len(angles), values.shape[1]))
        angles = angles.reshape(len(angles), *weights.shape, space.combinations)
        for axis in range(1, 1 + weights.ndim):
            longest = max(longest, np.abs(np.diff(angles, axis=axis)).max(initial=0))
    inside = weights > 0
    return belief.on_points(points[:, inside], np.log(weights[inside])), longest
