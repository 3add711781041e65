"""The mean entropy of an intervention's outcome, from family scores.

H(outcome | graph) = Σ_o P(o) E[−log₂ P(o | graph) | o]. Where every variable is seen, that log is
a sum over families, so its mean needs only each family's marginal after the outcome. The outcomes
join the batch, and each costs one sum over the graphs.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...evidence.kinds import Trial
from ...numerics import BLOCK, Array, restored
from ..outcome_entropy import OutcomeEntropy
from ..problem import Bound
from .options import GENERATIVE, PREVENTIVE

if TYPE_CHECKING:
    from ..belief import Belief
    from .problem import GraphProblem

_LOG_SMALLEST = -745  # of any float. It stands for log 0, whose share is 0 up to rounding


class InterventionEntropy(OutcomeEntropy):
    """For a problem whose trials and tests leave nothing unseen that matters."""

    def __init__(self, problem: GraphProblem) -> None:
        self.problem = problem
        self.work = 3 * problem.footprint  # the sum, and the pass back for its marginals
        self.links_fix_structure = not any(
            GENERATIVE in kinds and PREVENTIVE in kinds
            for family in problem.families
            for kinds in family.kinds.values()
        )

    def of_test(self, belief: Belief, outcomes: Sequence[Trial]) -> tuple[Array, Array]:
        parts = []
        for theory, weights in belief.batches():
            step = max(1, int(BLOCK / (2 * self.problem.footprint * len(weights))))
            found = [
                self._sums(theory, outcomes[start : start + step], len(weights))
                for start in range(0, len(outcomes), step)
            ]
            parts.append(np.concatenate(found, axis=1))
        log_joint, surprisal = np.concatenate(parts, axis=-1)
        probabilities = np.exp(log_joint - belief.nodes.log_evidence)
        return probabilities, (probabilities * surprisal).sum(axis=0)

    def _sums(self, theory: Bound, outcomes: Sequence[Trial], batch: int) -> Array:
        """log P(outcome, trials) and E[−log₂ P(outcome | graph)], as (2, outcomes, batch)."""
        problem, shape = self.problem, (len(outcomes), batch)
        scores, rest = problem.family_scores(theory)
        values, seen = problem.encode([problem.observation(trial) for trial in outcomes])
        log_likelihoods, scores_after = [], []  # for each family: (options, outcomes × batch)
        for v, (family, score) in enumerate(zip(problem.families, scores)):
            inputs = family.inputs(values[:, problem.columns_of(family)])
            logs = inputs.logs(problem.form_of(theory, family.name))[values[:, v], inputs.places]
            logs = np.broadcast_to(logs * seen[:, v, None], (len(score), *shape))
            log_likelihoods.append(logs.reshape(len(score), -1))
            scores_after.append((score[:, None] + logs).reshape(len(score), -1))

        total, surprisal = np.zeros((2, len(outcomes) * batch))
        for component in problem.components:
            log_sum, marginals = component.solve(scores_after, True)
            total += log_sum
            for v, marginal in zip(component.places, marginals):
                logs = np.maximum(log_likelihoods[v], _LOG_SMALLEST)
                surprisal -= (marginal * logs).sum(axis=0) / np.log(2)
        return np.array([restored(rest + total.reshape(shape)), surprisal.reshape(shape)])
