"""``engine="pgmpy"``: a fast problem's structures and prior, with each likelihood from pgmpy."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from ..networks.tables import Tables
from ..numerics import Array, require_within
from .abilities import ChecksWithPgmpy
from .listed import ListedProblem
from .problem import Bound, Known, Problem, Structure
from .system import System

if TYPE_CHECKING:
    from networkx import DiGraph

_MOST_QUERIES = 50_000  # each takes about a millisecond


class PgmpyProblem(ListedProblem):
    """Lists the structures of an ``inner`` problem, whose prior already holds what is known."""

    def __init__(self, inner: Problem) -> None:
        super().__init__(inner.source, inner.system)
        require_within(
            inner.count * max(1, len(inner.system.trials.distinct)),
            _MOST_QUERIES,
            "engine='pgmpy' would make {} queries, one for each structure and distinct trial",
            "Use the default engine.",
        )
        self.inner, self.theory, self.effect = inner, inner.theory, inner.effect
        self.inputs, self.smooth = inner.inputs, inner.smooth
        edges = {s: frozenset(inner.links_of(s)) for s in inner.structures()}
        # Only one network is held at a time, and no table is larger than one with every link.
        self.list_structures(edges, inner.variables, inner.footprint + _largest_table(inner))
        self.known, self.links = {}, inner.links

    def log_prior(self, theory: Bound, structures: Sequence[Structure]) -> Array:
        assert isinstance(self.inner, ChecksWithPgmpy)
        return self.inner.log_prior(theory, structures)

    def tables(self, theory: Bound, structure: Structure) -> Tables:
        return self.inner.tables(theory, structure)

    def chances(self, theory: Bound) -> Array:
        return self.inner.chances(theory)

    def states(self, variable: str) -> Sequence[Hashable]:
        return self.inner.states(variable)

    def graph(self, structure: Structure) -> DiGraph:
        return self.inner.graph(structure)

    def label(self, structure: Structure) -> str:
        return self.inner.label(structure)

    def resolve(self, known: Mapping[Any, Any]) -> Known:
        return self.inner.resolve(known)

    def rebuilt(self, system: System) -> Self:
        other = super().rebuilt(system)
        other.known = {}
        if system.known is not self.system.known:
            other.inner = self.inner.rebuilt(system)
        return other


def _largest_table(problem: Problem) -> int:
    """The entries in a binary table with every parent that its variable may have."""
    effects = [effect for _, effect in problem.links]
    return 2 ** (1 + max(map(effects.count, set(effects)), default=0))
