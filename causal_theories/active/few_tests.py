"""Score a few tests where the structures are too many to list, with the engines' own sums."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..evidence.trials import Trials
from ..numerics import MAX_WORK, Array, finite, log, require_within, restored
from ..theories.belief import Belief
from ..theories.blickets import enumeration
from ..theories.blickets.data import DistinctTrial
from ..theories.blickets.model import CauseModel
from ..theories.blickets.problem import CausesProblem
from ..theories.graphs.problem import GraphProblem
from .outcome_table import pool_attributes
from .subset_transform import bits
from .testspace import Menu

MOST_TESTS = 2000
_ENTROPY = 2  # a third outcome, whose "probability" is the entropy of the other two


def answerable(live: Sequence[tuple[Belief, float]], menu: Menu, score: str) -> bool:
    """Whether `sums` can give this score."""
    if len(menu) > MOST_TESTS or score not in ("gain", "form_gain", "structure_gain"):
        return False
    beliefs = [belief for belief, _ in live]
    if score == "form_gain":
        return all(not belief.structures_sampled for belief in beliefs)
    if score == "structure_gain":
        # With one theory and no uncertain parameter, the structure is all there is to learn.
        problem = beliefs[0].problem
        if len(beliefs) > 1 or problem.theory.slots or getattr(problem, "source_counts", None):
            return False
    return all(
        isinstance(own := belief.problem, CausesProblem)
        or (isinstance(own, GraphProblem) and not own.incomplete_trials and not menu.bench.hidden)
        for belief in beliefs
    )


def sums(live: Sequence[tuple[Belief, float]], menu: Menu, score: str) -> dict[str, Array]:
    """See `Scorer`."""
    graphs = [b for b, _ in live if isinstance(b.problem, GraphProblem)]
    each = 2000 + sum(b.problem.footprint * len(b.nodes.log_weights) for b in graphs)
    work = 3 * each * sum(map(menu.bench.outcome_count, menu.tests))
    mend = "List fewer tests, or force more variables in each."
    require_within(work, MAX_WORK, "Scoring these tests takes {} operations", mend)
    entropies = np.zeros((2, 1, len(menu)))
    for i, test in enumerate(menu.tests):
        outcomes, overall = menu.bench.outcomes(test), np.zeros(1)
        for belief, log_share in live:
            joint, noise = _by_node(belief, outcomes, score != "form_gain")
            weights = np.exp(log_share + belief.nodes.log_weights)
            joint = pool_attributes(belief, (joint * weights).T)
            overall = overall + joint.sum(0)
            given_form = bits(joint).sum() - bits(joint.sum(1)).sum()
            entropies[1, 0, i] += given_form if noise is None else noise @ weights
        entropies[0, 0, i] = bits(overall).sum()
    return dict(zip(("outcome", score), entropies))


def _by_node(belief: Belief, outcomes: list[Any], noise: bool) -> tuple[Array, Array | None]:
    """P(outcome | node), and if asked and not the same, the entropy given the structure too."""
    problem = belief.solver
    if not noise or belief.structures_sampled:  # each particle has only one structure
        return _conditional(belief, [problem.after(trial) for trial in outcomes]), None
    if isinstance(problem, CausesProblem):
        events = [*map(problem.after, outcomes), _placement_noise(belief, outcomes[0])]
        table = _conditional(belief, events)
        return table[:-1], table[-1]
    parts = []
    for theory, weights in belief.batches():
        step = max(1, 2**21 // (int(problem.footprint) * len(weights)))
        found = [
            _graph_outcomes(problem, theory, outcomes[start : start + step], len(weights))
            for start in range(0, len(outcomes), step)
        ]
        parts.append(np.concatenate(found, 1))
    logs, surprise = np.concatenate(parts, -1)
    chances = np.exp(logs - belief.nodes.log_evidence)
    return chances, (chances * surprise).sum(0)


def _conditional(belief: Belief, events: Sequence[Any]) -> Array:
    """From log P(event, trials | parameters) to P(event | trials, node), a row for each event."""
    parts = [
        [np.broadcast_to(event(theory), weights.shape) for event in events]
        for theory, weights in belief.batches()
    ]
    return np.exp(np.concatenate(parts, 1) - belief.nodes.log_evidence)


def _with_entropy(logs: Any) -> Array:
    logs = np.array(np.broadcast_arrays(*logs))
    return np.concatenate([logs, finite(log(bits(np.exp(logs)).sum(0)))[None]])


class _Noisy(CauseModel):
    """A model whose trials may have the outcome `_ENTROPY`."""

    def tabulate(self) -> Array:
        return _with_entropy(super().tabulate().swapaxes(0, 1)).swapaxes(0, 1)

    def by_cause(self, row: DistinctTrial, states: Sequence[Array], causes: Array) -> Array:
        if row.outcome != _ENTROPY:
            return super().by_cause(row, states, causes)
        each = [CauseModel.by_cause(self, row._replace(outcome=o), states, causes) for o in (0, 1)]
        return _with_entropy(each)[_ENTROPY]


def _placement_noise(belief: Belief, trial: Any) -> Any:
    """The outcome's mean entropy is one more factor, which is summed as a trial's would be."""
    before: Any = belief.problem
    alone: Any = before.rebuilt(
        before.system._replace(trials=before.system.trials.unobserved() + Trials.of([trial]))
    )
    rows = [*before.data.trials, alone.data.trials[0]._replace(outcome=_ENTROPY)]
    alone.data = dataclasses.replace(before.data, trials=rows)

    def log_mass(theory: Any) -> Array:
        model = _Noisy(alone.data, theory)
        factored = alone.factors_for(theory, model)
        return (factored.solve(False) if factored else enumeration.solve(model, False))[0]

    return log_mass


def _graph_outcomes(problem: Any, theory: Any, outcomes: list[Any], batch: int) -> Array:
    """log P(outcome, trials), and the mean of −log₂ P(outcome | graph) after it.

    The log of an outcome's probability is a sum over families, so their marginals give its mean.
    """
    scores, rest = problem.family_scores(theory)
    values, seen = problem.encode(list(map(problem.observation, outcomes)))
    logs, filled, shape = [], [], (len(outcomes), batch)
    for v, (family, own) in enumerate(zip(problem.families, scores)):
        cells = family.inputs(values[:, problem.columns_of(family)])
        table = cells.logs(problem.form_of(theory, family.name))[values[:, v], cells.places]
        table = np.broadcast_to(table * seen[:, v, None], (len(own), *shape))
        logs.append(table.reshape(len(own), -1))
        filled.append((own[:, None] + table).reshape(len(own), -1))
    total = surprise = np.zeros(1)
    for part in problem.components:
        own, shares = part.solve(filled, True)
        total = total + own
        for v, share in zip(part.places, shares):
            surprise = surprise - (share * np.maximum(logs[v], -745)).sum(0) / np.log(2)
    return np.array([restored(rest + total.reshape(shape)), surprise.reshape(shape)])
