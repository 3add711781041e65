"""The mean entropy of a placement's outcome, by the engines that sum the evidence.

The entropy that a structure leaves depends on the same objects as the outcome's probability does.
So it is one more factor, like a trial's likelihood, and its mean costs one more sum.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...evidence.kinds import Trial
from ...evidence.trials import Trials
from ...numerics import Array, finite, log
from ..outcome_entropy import OutcomeEntropy, entropy_terms, given_each_node
from ..problem import Bound, LogMass
from . import enumeration
from .data import DistinctTrial
from .joint_table import distinct_trial
from .model import CauseModel

if TYPE_CHECKING:
    from ..belief import Belief
    from .problem import CausesProblem

_ENTROPY = 2  # a third outcome, whose "probability" is the entropy of the other two


class PlacementEntropy(OutcomeEntropy):
    """For any form, and as many objects as exact inference can take."""

    def __init__(self, problem: CausesProblem) -> None:
        self.problem = problem

    def of_test(self, belief: Belief, outcomes: Sequence[Trial]) -> tuple[Array, Array]:
        events = [self.problem.after(trial) for trial in outcomes]
        means = given_each_node(belief, [*events, self._with_entropy_factor(outcomes[0])])
        return means[:-1], means[-1]

    def _with_entropy_factor(self, trial: Trial) -> LogMass:
        """log Σ P(structure, trials) × the entropy of this trial's outcome in that structure."""
        system, data = self.problem.system, self.problem.data
        # A new problem plans its own engine, for factors that include this one.
        with_trial = system._replace(trials=system.trials + Trials.of([trial]))
        problem = type(self.problem)(self.problem.source, with_trial)
        factor = distinct_trial(data, trial.as_placement(data.effect).names, _ENTROPY)
        problem.data = dataclasses.replace(data, trials=[*data.trials, factor])

        def log_mass(theory: Bound) -> Array:
            model = _ModelWithEntropy(problem.data, theory)
            factored = problem.factors_for(theory, model)
            return (factored.solve(False) if factored else enumeration.solve(model, False))[0]

        return log_mass


class _ModelWithEntropy(CauseModel):
    """A model whose trials may have the outcome `_ENTROPY`."""

    def tabulate(self) -> Array:
        table = super().tabulate()
        return np.concatenate([table, _log_entropy(table[:, :1], table[:, 1:])], axis=1)

    def by_cause(self, trial: DistinctTrial, states: Sequence[Array], causes: Array) -> Array:
        if trial.outcome != _ENTROPY:
            return super().by_cause(trial, states, causes)
        no = super().by_cause(trial._replace(outcome=0), states, causes)
        yes = super().by_cause(trial._replace(outcome=1), states, causes)
        return _log_entropy(no, yes)


def _log_entropy(log_no: Array, log_yes: Array) -> Array:
    no, yes = np.exp(np.atleast_1d(log_no)), np.exp(np.atleast_1d(log_yes))
    return finite(log(entropy_terms(no) + entropy_terms(yes)))
