"""The joint table of a generated theory, filled by running it on parts of its grid."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...evidence.kinds import Trial
from ...mechanisms.influence import NO_LINK, PREVENTIVE
from ...numerics import BLOCK, Array
from ..joint_table import ALL, JointTable
from .assignments import kinds_of, state_of
from .sites import State

if TYPE_CHECKING:
    from ..belief import Belief
    from .problem import ChoicesProblem


class ChoicesJointTable(JointTable):
    """Asks for the likelihoods of thousands of structures at once, and builds no tables."""

    def __init__(self, belief: Belief, log_share: float, problem: ChoicesProblem) -> None:
        super().__init__(belief, log_share)
        self.program, self.part_size = problem.program, problem.part_size

    @cached_property
    def state(self) -> State:
        """That of every structure."""
        return state_of(self.program.sites, list(self.structures))

    def _parts(self, size: int) -> Iterator[tuple[State, int]]:
        for start in range(0, self.size, size):
            part = {name: rows[:, start : start + size] for name, rows in self.state.items()}
            yield part, min(size, self.size - start)

    def log_likelihoods(self, trials: Sequence[Trial], nodes: slice = ALL) -> Array:
        likelihoods, theory = self.program.evidence[-1].likelihoods_of(trials), self.theory(nodes)
        batch, parts = self.program.batch_of(theory), []
        room = min(self.part_size, BLOCK // (1 + likelihoods.floats))
        for state, count in self._parts(max(1, room // batch)):
            run = self.program.crossed(theory, state, count)
            logs = np.broadcast_to(likelihoods(run.conditionals[-1]), (len(trials), run.batch))
            # Where the parameters close a cycle the entry has no weight, and its sums mean nothing.
            parts.append(np.where(run.has_cycle, 0, logs).reshape(len(trials), count, batch))
        return np.concatenate(parts, axis=1)

    @cached_property
    def has_link(self) -> Array:
        return kinds_of(list(self.structures)).T != NO_LINK

    @cached_property
    def prevents(self) -> Array:
        return kinds_of(list(self.structures)).T == PREVENTIVE
