"""What scoring tests needs of circuits: their joint table, or the entropy that they leave."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...evidence.kinds import Trial
from ...mechanisms.influence import NO_LINK, PREVENTIVE
from ...numerics import BLOCK, Array
from ..blickets.outcome_entropy import PlacementEntropy
from ..joint_table import ALL, JointTable
from ..outcome_entropy import given_each_node
from .influence import bit_patterns, every_circuit
from .terms import Circuit

if TYPE_CHECKING:
    from ..belief import Belief
    from .problem import CircuitProblem


class CircuitJointTable(JointTable):
    """A circuit has a bit for each term."""

    problem: CircuitProblem

    @cached_property
    def structures(self) -> Array:
        return bit_patterns(len(self.problem.terms))

    def structure(self, place: int) -> Circuit:
        return self.problem.terms.circuit(self.structures[place])

    def log_blocks(self) -> Iterator[tuple[slice, Array]]:
        theory, step = self.theory(), max(1, BLOCK // max(self.nodes, self.problem.footprint))
        for start in range(0, self.size, int(step)):
            rows = slice(start, start + int(step))
            joint = self.problem.log_joint_of_bits(theory, self.structures[rows])
            yield rows, joint + self.log_offsets

    def log_likelihoods(self, trials: Sequence[Trial], nodes: slice = ALL) -> Array:
        problem = self.problem
        counts = np.arange(len(problem.terms) + 1)[:, None]
        by_count = np.array(np.broadcast_arrays(*problem.log_outcomes(self.theory(nodes), counts)))
        logs = np.zeros((len(trials), self.size, by_count.shape[-1]))
        for row, trial in zip(logs, trials):
            outcome = trial.as_placement(problem.effect).outcome
            if outcome is not None:
                row[:] = by_count[int(outcome), self.structures[:, problem.holding(trial)].sum(1)]
        return logs

    @cached_property
    def _kinds(self) -> Array:
        blocks = every_circuit(self.problem.terms, self.problem.influence.felt)
        return np.hstack([block.kinds for block in blocks]).T

    @cached_property
    def has_link(self) -> Array:
        return self._kinds != NO_LINK

    @cached_property
    def prevents(self) -> Array:
        return self._kinds == PREVENTIVE


class CircuitEntropy(PlacementEntropy):
    """That of the blicket problem, with tests and theories translated for it."""

    links_fix_structure = False

    def __init__(self, circuits: CircuitProblem) -> None:
        super().__init__(circuits.blickets)
        self.circuits = circuits

    def of_test(self, belief: Belief, outcomes: Sequence[Trial]) -> tuple[Array, Array]:
        circuits = self.circuits
        entropy = self._with_entropy_factor(circuits.over_terms(outcomes[0]))
        events = [circuits.after(trial) for trial in outcomes]
        events.append(lambda theory: entropy(circuits.as_blickets(theory)))
        means = given_each_node(belief, events)
        return means[:-1], means[-1]
