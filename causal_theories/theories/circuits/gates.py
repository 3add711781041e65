"""A circuit's picture, in which each term is a gate between its objects and the effect."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .terms import Circuit, Terms

if TYPE_CHECKING:
    from networkx import DiGraph


class Gate(NamedTuple):
    """A gate's node. Gates are numbered, so that the circuits of a gallery share their places."""

    place: int

    def __str__(self) -> str:
        return "AND"  # as wide as any gate


def with_gates(graph: DiGraph, terms: Terms, circuit: Circuit, effect: str) -> DiGraph:
    """Add a circuit to a graph with no links. A term that is one object needs no gate."""
    gates = 0
    for name in terms.in_order(circuit):
        row = terms.literals[terms.places[name]].tolist()
        inputs = {cause: sign > 0 for cause, sign in zip(terms.objects, row) if sign}
        if list(inputs.values()) == [True]:
            graph.add_edge(*inputs, effect)
            continue
        gate, gates = Gate(gates), gates + 1
        graph.add_node(gate, gate="AND" if len(inputs) > 1 else "NOT")
        graph.add_edge(gate, effect)
        for cause, present in inputs.items():
            graph.add_edge(cause, gate, negated=len(inputs) > 1 and not present)
    return graph
