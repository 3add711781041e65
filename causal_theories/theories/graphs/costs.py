"""The operations that each way to sum over the graphs takes, for one value of the parameters."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ...evidence.kinds import Observation
from ...numerics import most_floats
from . import unseen
from .completions import completion_count, filled_rows

if TYPE_CHECKING:
    from .problem import GraphProblem

PASSES = 3
"""Over the footprint in one sum: for the scores, the total and the marginals."""

ARRAYS_PER_GRAPH = 4
"""That a sum over listed graphs holds."""

_MOST_SUMMED_ATTRIBUTES = 18  # more may be sampled, and then a batch has no attributes in common


def of_scores(problem: GraphProblem, incomplete: Mapping[Observation, int]) -> float:
    """By family scores, with every completion of these trials."""
    footprint = problem.scorer.footprint
    if not incomplete:
        return PASSES * footprint
    options = sum(len(family.options) for family in problem.families)
    filled = options * filled_rows(problem, incomplete)
    return PASSES * (completion_count(problem, incomplete) * footprint + filled)


def of_list(problem: GraphProblem) -> float:
    """By a list of graphs. It is infinite where their tables cannot be held."""
    each = PASSES * ARRAYS_PER_GRAPH
    if problem.incomplete_trials:
        if unseen.table_entries(problem) > most_floats() / ARRAYS_PER_GRAPH:
            return math.inf
        each += unseen.floats_per_graph(problem, list(problem.incomplete_trials))
    return PASSES * problem.scorer.footprint + problem.count * each


def share_left_by_attributes(problem: GraphProblem) -> float:
    """About how much of the work is left once the attributes have ruled options out."""
    summed = 0 < len(problem.attributes) <= _MOST_SUMMED_ATTRIBUTES
    if not summed or problem.lists_graphs or any(part.cyclic for part in problem.components):
        return 1.0
    shares = [
        math.prod(problem.ontology.share_left_by_cause((p, family.name)) for p in family.parents)
        for family in problem.families
    ]
    sizes = [family.footprint for family in problem.families]
    return float(np.average(np.minimum(1, problem.batch * np.array(shares)), weights=sizes))
