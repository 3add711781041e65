"""Trials that leave out a variable which bears on what was seen.

The sum over that variable's values ties families together, so such a trial has no family scores.
There are three ways to sum, each exact:

- `log_likelihood_by_graph` lists the graphs. It serves any number of such trials.
- `log_total_by_completion` lists the values of the unseen variables. It serves one trial.
- `log_chance_in_mean_network` lists neither. It serves one trial where no cycle is possible.

``forms`` and ``scores`` have an entry for each family.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...evidence.kinds import Observation
from ...forms import Form
from ...networks.likelihood import log_likelihoods
from ...numerics import (
    BLOCK,
    MAX_WORK,
    Array,
    finite,
    logsumexp,
    normalised,
    require_within,
    restored,
)
from .components import log_total

if TYPE_CHECKING:
    from .problem import GraphProblem


def floats_per_graph(problem: GraphProblem, trials: Sequence[Observation]) -> int:
    """What `log_likelihood_by_graph` holds for each graph and each of a batch."""
    unseen = max(len(problem.unseen_ancestors(trial)) for trial in trials)
    floats = 0
    for family in problem.families:
        variables = len(family.parents) + 1
        floats += 2**variables + 2 * len(trials) * 2 ** min(variables, unseen)
    return floats


def log_likelihood_by_graph(
    problem: GraphProblem, forms: Sequence[Form], graphs: Array, trials: Mapping[Observation, int]
) -> Array:
    """Of some trials with their repeats, as (graphs, batch). ``graphs`` is (graphs, families).

    All graphs are one network whose tables hold every possible parent, so they join its batch.
    """
    families, distinct = problem.families, list(trials)
    batch = max(family.every_pattern.logs(form).shape[-1] for family, form in zip(families, forms))
    repeats = np.array(list(trials.values()))
    step = max(1, BLOCK // (batch * floats_per_graph(problem, distinct)))
    logs = np.empty((len(graphs), batch))
    for start in range(0, len(graphs), step):
        tables = {}
        for family, form, options in zip(families, forms, graphs[start : start + step].T):
            values = family.full_tables(form, options)
            tables[family.name] = family.table(np.broadcast_to(values, (*values.shape[:3], batch)))
        by_trial = finite(log_likelihoods(tables, distinct))
        logs[start : start + step] = (repeats @ by_trial).reshape(-1, batch)
    return restored(logs)


def log_total_by_completion(
    problem: GraphProblem, forms: Sequence[Form], scores: Sequence[Array], trial: Observation
) -> Array:
    """The log total of the scores with one more trial, as (batch,).

    Each completion of the trial adds to the family scores, and the completions join the batch.
    """
    unseen = [problem.variables.index(name) for name in problem.unseen_ancestors(trial)]
    completions = 2 ** len(unseen)
    batch = max(family_scores.shape[1] for family_scores in scores)
    require_within(
        completions * problem.footprint * batch,
        MAX_WORK,
        "This query sums over unseen variables in {} operations",
        "Give or force more variables, or use sample().",
    )
    (values,), (scored,) = problem.encode([trial])
    scored[unseen] = True
    step = max(1, int(BLOCK // (problem.footprint * batch)))
    totals = []
    for start in range(0, completions, step):
        codes = np.arange(start, min(start + step, completions))
        rows = np.tile(values, (len(codes), 1))
        rows[:, unseen] = codes[:, None] >> np.arange(len(unseen)) & 1
        completed = []
        for place, family in enumerate(problem.families):
            logs = scores[place][:, None] + np.zeros((len(codes), batch))
            if scored[place]:
                inputs = family.inputs(rows[:, problem.columns_of(family)])
                logs += inputs.logs(forms[place])[rows[:, place], inputs.places]
            completed.append(logs.reshape(len(logs), -1))
        totals.append(log_total(problem.components, completed).reshape(len(codes), batch))
    return logsumexp(np.concatenate(totals), 0)


def log_chance_in_mean_network(
    problem: GraphProblem, forms: Sequence[Form], scores: Sequence[Array], trial: Observation
) -> Array:
    """log P(one more trial | the scores), as (batch,).

    With no cycle to rule out the families are independent, so each table can be averaged alone.
    """
    tables = {}
    for family, form, family_scores in zip(problem.families, forms, scores):
        inputs, shares = family.every_pattern, normalised(family_scores, 0)[1]
        chances = np.exp(inputs.logs(form))
        mean = sum(chances[:, places] * share for places, share in zip(inputs.places, shares))
        tables[family.name] = family.table(np.asarray(mean))
    return log_likelihoods(tables, [trial])[0]
