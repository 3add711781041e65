"""The information in a few tests, from the problems' own sums, with no list of structures.

An outcome's probability is a ratio of two evidences, so each outcome of each test costs one sum
over the structures. The entropy that is left given the structure takes one more kind of sum,
which a problem offers as `SumsOutcomeEntropy`. Arrays are (outcomes, nodes).
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..evidence.kinds import Trial
from ..numerics import MAX_WORK, Array, require_within
from ..theories.abilities import HasUniformRates, SumsOutcomeEntropy
from ..theories.belief import Belief
from ..theories.outcome_entropy import OutcomeEntropy, entropy_terms, given_each_node
from ..theories.problem import Problem
from .focus import About
from .predictive import Predictive, by_form
from .testspace import TestList

_MOST_TESTS = 2000  # each takes a millisecond or more
_WORK_PER_OUTCOME = 6000  # the interpreter's, to set up one sum


def applies(beliefs: Sequence[tuple[Belief, float]], tests: TestList, about: str) -> bool:
    """Whether the problems' sums can give the information about this."""
    if len(tests) > _MOST_TESTS:
        return False
    if about == "form":
        return not any(belief.structures_sampled for belief, _ in beliefs)
    if about == "structure" and not _only_links_are_unknown(beliefs, tests):
        return False
    return all(
        belief.structures_sampled or _outcome_entropy(belief.solver, tests) is not None
        for belief, _ in beliefs
    )


def _outcome_entropy(problem: Problem, tests: TestList) -> OutcomeEntropy | None:
    if isinstance(problem, SumsOutcomeEntropy):
        return problem.outcome_entropy(tests.space.hidden)
    return None


def _only_links_are_unknown(beliefs: Sequence[tuple[Belief, float]], tests: TestList) -> bool:
    """If so, the information about the structure is the information about everything."""
    problem = beliefs[0][0].problem
    if len(beliefs) > 1 or problem.theory.slots:
        return False
    if isinstance(problem, HasUniformRates) and problem.source_counts:
        return False
    sums = _outcome_entropy(problem, tests)
    return sums is not None and sums.links_fix_structure


class FewTests(Predictive):
    """The predictive distribution in one state of belief. See `applies`."""

    def __init__(self, beliefs: Sequence[tuple[Belief, float]], tests: TestList) -> None:
        super().__init__(beliefs, tests, ())
        work = float(_WORK_PER_OUTCOME)
        for belief, _ in beliefs:
            sums = _outcome_entropy(belief.solver, tests)
            # With no such ability, an outcome takes one plain sum, which goes over its footprint.
            each = belief.solver.footprint if sums is None else sums.work
            work += each * len(belief.nodes.log_weights)
        require_within(
            work * sum(map(tests.space.outcome_count, tests.each)),
            MAX_WORK,
            "Scoring these tests takes {} operations",
            "List fewer tests, or force more variables in each.",
        )

    def _information(self, about: About) -> Array:
        return np.array([[self._of_one_test(test, about) for test in self.tests.each]])

    def _of_one_test(self, test: Trial, about: About) -> float:
        outcomes = self.tests.space.outcomes(test)
        overall, remaining = np.zeros(len(outcomes)), 0.0
        for belief, log_share in self.beliefs:
            weights = np.exp(log_share + belief.nodes.log_weights)
            sums = _outcome_entropy(belief.solver, self.tests)
            if about == "form" or belief.structures_sampled or sums is None:
                # Where structures were sampled, a node has one, so it too is given with the node.
                probabilities = given_each_node(belief, [belief.solver.after(o) for o in outcomes])
                joint = by_form(belief, (probabilities * weights).T)
                remaining += entropy_terms(joint).sum() - entropy_terms(joint.sum(axis=1)).sum()
            else:
                probabilities, entropies = sums.of_test(belief, outcomes)
                remaining += entropies @ weights
            overall += probabilities @ weights
        return float(entropy_terms(overall).sum() - remaining)
