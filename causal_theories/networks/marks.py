"""What a user wrote on the nodes and edges of a graph, such as ``hidden``, ``type`` or ``sign``."""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..errors import BadInput, require_known
from ..evidence.notation import SIGNS, Link

if TYPE_CHECKING:
    from networkx import DiGraph

_LATENT = "latents"  # the role by which pgmpy records that a node is latent


@dataclass(frozen=True)
class Marks:
    """A copy of the attributes of a graph, of its nodes and of its edges. Names are text."""

    whole: dict[str, Any]
    nodes: dict[str, dict[str, Any]]
    edges: dict[Link, dict[str, Any]]

    @classmethod
    def of(cls, graph: DiGraph) -> Marks:
        """Read a networkx graph or a pgmpy network, whose latents are marked ``hidden``."""
        nodes = {str(node): _copied(marks) for node, marks in graph.nodes.items()}
        if len(nodes) < len(graph):
            raise BadInput(f"Two of the nodes {list(graph)} are the same as text. Rename one.")
        for marks in nodes.values():
            _latent_as_hidden(marks)
        edges = {(str(a), str(b)): _copied(marks) for a, b, marks in graph.edges(data=True)}
        require_known((marks["sign"] for marks in edges.values() if "sign" in marks), SIGNS, "sign")
        return cls(_copied(graph.graph), nodes, edges)

    @property
    def hidden(self) -> list[str]:
        """The nodes that are never observed."""
        return [name for name, marks in self.nodes.items() if marks.get("hidden")]

    @property
    def preventive(self) -> frozenset[Link]:
        """The links that are marked as preventive."""
        return frozenset(
            link for link, marks in self.edges.items() if marks.get("sign") == "preventive"
        )

    def put_on(self, graph: DiGraph) -> DiGraph:
        """Write the marks on those of the nodes and edges that a graph has."""
        graph.graph.update(_copied(self.whole))
        for name, marks in graph.nodes.items():
            marks.update(_copied(self.nodes.get(name, {})))
        for cause, effect, marks in graph.edges(data=True):
            marks.update(_copied(self.edges.get((cause, effect), {})))
        return graph


def _latent_as_hidden(marks: dict[str, Any]) -> None:
    """Replace pgmpy's record that a node is latent with the mark ``hidden``."""
    roles = marks.get("roles")
    if isinstance(roles, str):  # pgmpy reads a set back from XMLBIF as its repr
        roles = set(re.findall(r"'(\w+)'", roles))
    if isinstance(roles, set) and _LATENT in roles:
        marks.update(hidden=True, roles=roles - {_LATENT})
        if not marks["roles"]:
            del marks["roles"]


def _copied(marks: Mapping[str, Any]) -> dict[str, Any]:
    """pgmpy gives each edge ``weight=None``, on which networkx cannot draw, so None is left out."""
    return {key: copy.deepcopy(value) for key, value in marks.items() if value is not None}
