"""Trials that leave out a variable which bears on what was seen, under a list of graphs.

The sum over that variable's values ties families together, so such a trial has no family scores.
Here each graph is taken in turn, and its unseen variables are summed out by elimination. The cost
is graphs × trials, however many the blanks. `completions` suits few blanks and many graphs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...evidence.kinds import Observation
from ...forms import Form
from ...networks.likelihood import log_likelihoods
from ...numerics import BLOCK, Array, finite, restored

if TYPE_CHECKING:
    from .model import GraphModel


def table_entries(problem: GraphModel) -> int:
    """The most pairs of an option and a pattern in one family's full table."""
    return max(len(family.options) * 2 ** len(family.parents) for family in problem.families)


def floats_per_graph(problem: GraphModel, trials: Sequence[Observation]) -> int:
    """What `log_likelihood_by_graph` holds for each graph and each of a batch."""
    unseen = max(len(problem.unseen_ancestors(trial)) for trial in trials)
    floats = 0
    for family in problem.families:
        variables = len(family.parents) + 1
        floats += 2**variables + 2 * len(trials) * 2 ** min(variables, unseen)
    return floats


def log_likelihood_by_graph(
    problem: GraphModel, forms: Sequence[Form], graphs: Array, trials: Mapping[Observation, int]
) -> Array:
    """Of some trials with their repeats, as (graphs, batch). ``graphs`` is (graphs, families).

    All graphs are one network whose tables hold every possible parent, so they join its batch.
    """
    families, distinct = problem.families, list(trials)
    chances = [np.exp(family.every_pattern.logs(form)) for family, form in zip(families, forms)]
    batch = max(each.shape[-1] for each in chances)
    repeats = np.array(list(trials.values()))
    step = max(1, BLOCK // (batch * floats_per_graph(problem, distinct)))
    logs = np.empty((len(graphs), batch))
    for start in range(0, len(graphs), step):
        tables = {}
        for family, by_input, options in zip(families, chances, graphs[start : start + step].T):
            values = by_input.take(family.every_pattern.places[options].T, 1)
            tables[family.name] = family.table(np.broadcast_to(values, (*values.shape[:3], batch)))
        by_trial = finite(log_likelihoods(tables, distinct))
        logs[start : start + step] = (repeats @ by_trial).reshape(-1, batch)
    return restored(logs)
