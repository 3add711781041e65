"""What the problems over a user's own named graphs and networks have in common."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ..networks.hypothesis import digraph, with_signs
from ..networks.marks import Marks
from ..networks.states import States, find_state, merged_states
from ..networks.tables import Tables
from .listed import ListedProblem
from .problem import Structure, require_columns

if TYPE_CHECKING:
    from networkx import DiGraph


class NamedProblem(ListedProblem):
    """A structure is a name. Its variables have named states, and may be marked as hidden."""

    def list_networks(
        self,
        marks: Mapping[str, Marks],
        states: Mapping[str, Mapping[str, States]],
        entries: float,
    ) -> None:
        """Set the attributes from each structure's marks, and its states of each of its variables.

        A variable is hidden if any structure says so, unless the trials have values for it.
        """
        self.names, self.marks, self._nodes = list(marks), marks, states
        variables = list(dict.fromkeys(name for each in marks.values() for name in each.nodes))
        edges: dict = {name: frozenset(each.edges) for name, each in marks.items()}
        self.list_structures(edges, variables, entries)

        self._spellings: dict[str, dict[States, None]] = {name: {} for name in variables}
        for each in states.values():
            for name, spelling in each.items():
                self._spellings[name][spelling] = None
        self._states = {name: merged_states(each, name) for name, each in self._spellings.items()}

        rows = self.system.trials.observations
        recorded = {name for row in rows for name, _ in row.seen}
        latent = dict.fromkeys(name for each in marks.values() for name in each.hidden)
        self.hidden = tuple(name for name in latent if name not in recorded)
        require_columns(self.system.trials, [name for name in variables if name not in latent])

    def states(self, variable: str) -> States:
        return self._states[variable]

    def forcible_states(self, variable: str) -> States:
        spellings = self._spellings[variable]
        return tuple(
            state
            for state in self.states(variable)
            if all(find_state(states, state) is not None for states in spellings)
        )

    def graph(self, structure: Structure) -> DiGraph:
        marks = self.marks[structure]
        graph = marks.put_on(digraph(self._nodes[structure], marks.edges))
        return self.system.marked(with_signs(graph, self.preventive(structure)))


def states_in(tables: Tables) -> dict[str, States]:
    """The states of each variable."""
    return {name: table.states for name, table in tables.items()}
