"""The problem of graphs whose parent sets or cycles are too many to hold. They are sampled."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...errors import TooLarge
from ...integration.space import Space
from ...numerics import Array, restored
from ..problem import Solution
from ..system import System
from .model import GraphModel, Options
from .options import NO_LINK

if TYPE_CHECKING:
    from .problem import GraphProblem
    from .theory import GraphTheory

_LEAST_POINTS = (1, 75, 5_000, 200_000)  # that an integral takes, by its continuous parameters
_QUICK_PRIOR = 50_000  # terms in `LinkPriors.log_total`


def large_if_sampled(problem: GraphProblem) -> GraphModel:
    """A problem as a large one, if its continuous parameters will leave it to the sampler.

    One graph is then weighed alone, where the family scores would weigh every option with it.
    """
    if problem.system.engine != "auto" or not problem.theory.slots:
        return problem
    continuous = len(Space([problem.theory.slots]).continuous)
    try:
        problem.check(lambda: problem.theory, _LEAST_POINTS[min(continuous, 3)])
    except TooLarge as refusal:
        if problem.particles() is not None and problem.link_priors.work <= _QUICK_PRIOR:
            return LargeGraphProblem(problem.source, problem.system, str(refusal))
    return problem


class LargeGraphProblem(GraphModel):
    """It weighs given graphs, and meets any sum with the ``refusal`` of the exact methods."""

    count = np.inf

    def __init__(self, theory: GraphTheory, system: System, refusal: str) -> None:
        super().__init__(theory, system)
        self.refusal = refusal
        self.footprint = len(self.variables) * (1 + len(system.trials.distinct))

    def check(self, probe: Callable[[], GraphTheory], nodes: float) -> None:
        raise TooLarge(self.refusal)

    def solve(self, theory: GraphTheory, marginals: bool = True) -> Solution:
        raise TooLarge(self.refusal)

    def structures(self) -> Iterator[Options]:
        raise TooLarge(self.refusal)

    def log_joint(self, theory: GraphTheory, structures: Sequence[Options]) -> Array:
        priors, kinds = self.link_priors, self.link_kinds(structures)
        linked = kinds != NO_LINK
        no, yes = priors.logs(theory)[:, priors.groups[priors.ends]]
        joint = ~linked @ no + linked @ (yes - priors.log_signs[priors.ends][:, None])
        joint = joint - priors.log_total(theory) + self.log_source_correction
        if trials := self.complete_trials | self.incomplete_trials:
            joint = joint + self.log_likelihood_by_network(theory, structures, trials)
        agrees = [self._agrees(structure) for structure in structures]
        return np.where(np.array(agrees)[:, None], restored(joint), -np.inf)

    def _agrees(self, structure: Options) -> bool:
        """Whether a graph agrees with what is known."""
        for family, number in zip(self.families, structure):
            if family.allowed:
                kinds = dict(zip(family.parents, family.numbering.option(number)))
                if any(kinds.get(p, NO_LINK) not in each for p, each in family.allowed.items()):
                    return False
        return True
