"""The joint table of graphs, with each structure as a row of its families' options."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...evidence.kinds import Trial
from ...networks.likelihood import log_likelihoods
from ...networks.tables import Tables
from ...numerics import Array
from ..joint_table import ALL, JointTable
from ..problem import Structure
from .options import NO_LINK, PREVENTIVE

if TYPE_CHECKING:
    from .problem import GraphProblem


class GraphJointTable(JointTable):
    """The structures join the batch of one network, whose tables hold every possible parent."""

    problem: GraphProblem

    @cached_property
    def structures(self) -> Array:
        return np.array(self.problem.listed(), int).reshape(-1, len(self.problem.families))

    def structure(self, place: int) -> Structure:
        return tuple(self.structures[place].tolist())

    def log_likelihoods(self, trials: Sequence[Trial], nodes: slice = ALL) -> Array:
        theory, problem = self.theory(nodes), self.problem
        batch = (self.size, len(self.log_offsets[nodes]))
        tables: Tables = {}
        for family, options in zip(problem.families, self.structures.T):
            values = family.full_tables(problem.form_of(theory, family.name), options)
            tables[family.name] = family.table(np.broadcast_to(values, (*values.shape[:2], *batch)))
        rows = [problem.observation(trial) for trial in trials]
        return log_likelihoods(tables, rows).reshape(-1, *batch)

    @cached_property
    def _link_kinds(self) -> Array:
        pairs = zip(self.problem.families, self.structures.T)
        return np.concatenate([family.options[options] for family, options in pairs], axis=1)

    @cached_property
    def has_link(self) -> Array:
        return self._link_kinds != NO_LINK

    @cached_property
    def prevents(self) -> Array:
        return self._link_kinds == PREVENTIVE
