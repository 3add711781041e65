"""The hypotheses that a belief holds, and the hidden truths that are drawn from it."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..evidence.notation import Link
from ..networks.hypothesis import Hypothesis
from ..networks.tables import Tables
from ..networks.twin_network import TwinTables
from ..networks.twins import Worlds
from ..numerics import Array
from ..portable import Portable
from .abilities import HasInnerParameters, MakesChoices
from .belief import Belief
from .problem import Structure
from .twins import twin_network

if TYPE_CHECKING:
    from networkx import DiGraph
    from pgmpy.models import DiscreteBayesianNetwork


class Generated(Portable, Hypothesis):
    """A hypothesis of a belief. Its graph and its tables are built when first asked for."""

    def __init__(self, belief: Belief, structure: Structure, prior: float) -> None:
        self.belief, self.problem = belief, belief.problem
        self.structure, self.prior = structure, prior
        self.name, self.theory = self.problem.label(structure), belief.branch.name
        self.named = bool(self.problem.names) or bool(self.choices)

    @cached_property
    def choices(self) -> dict[str, object]:
        """What its theory's ``generate`` chose: a value, or a mapping from items to theirs."""
        problem = self.problem
        return problem.choices_of(self.structure) if isinstance(problem, MakesChoices) else {}

    @property
    def scaffold(self) -> list[Link]:  # type: ignore[override]
        return self.problem.scaffold()

    @cached_property
    def tables(self) -> Tables:
        return self.belief.mean_tables(self.structure)

    @cached_property
    def graph(self) -> DiGraph:
        return self.problem.graph(self.structure)

    @property
    def picture(self) -> DiGraph:
        return self.problem.picture(self.structure)

    def _twin_network(self, worlds: Worlds) -> DiscreteBayesianNetwork:
        return twin_network(self.belief, self.structure, worlds)

    def __repr__(self) -> str:
        mark = " (approximate)" if self.belief.approximate else ""
        return super().__repr__() + mark


class Drawn(Generated):
    """A structure with one value of each parameter: a world in which to simulate trials.

    ``bound`` is the theory with those values, and ``parameters`` has them by name.
    """

    def __init__(
        self, belief: Belief, structure: Structure, values: Array, rng: np.random.Generator
    ) -> None:
        super().__init__(belief, structure, 1.0)
        self.bound = belief.bound(values)
        if isinstance(self.problem, HasInnerParameters):
            self.problem = self.problem.settled(self.bound, [structure], rng)

    @cached_property
    def parameters(self) -> dict[str, float]:
        """The value of each uncertain parameter, and of all that the problem drew for itself."""
        values = {slot.name: self.bound.value_at(slot.path) for slot in self.problem.theory.slots}
        if isinstance(self.problem, HasInnerParameters):
            values |= self.problem.inner_values(self.bound, 1)
        return {name: float(row[0]) for name, row in values.items()}

    @cached_property
    def tables(self) -> Tables:
        return self.problem.tables(self.bound, self.structure)

    def _twin_network(self, worlds: Worlds) -> DiscreteBayesianNetwork:
        return TwinTables(self.tables, worlds).network()
