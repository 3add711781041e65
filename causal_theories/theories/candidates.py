"""A theory that is a short list of named graphs or networks."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import BadInput, require_known
from ..evidence.notation import SIGNS, Link
from ..forms import Form
from ..networks.bridge import from_network
from ..networks.tables import Tables, signed_tables
from ..numerics import Array
from .base import Theory, form_path, log_weights, require_form, with_forms_for
from .listed import ListedProblem
from .problem import Problem, Structure, require_columns
from .system import System


@dataclass(frozen=True, repr=False)
class Candidates(Theory):
    """Exactly one of some named structures is true.

    Parameters
    ----------
    structures
        Each is a ``networkx.DiGraph``, or a pgmpy ``DiscreteBayesianNetwork`` with any number of
        states. An edge of a graph may have ``sign="preventive"``. A graph gains, unlinked, the
        variables that only the others have.
    form
        The form of every variable of the graphs, or a mapping by variable or by type.
    priors
        A weight for each name. By default they are equal.
    """

    structures: Mapping[str, Any]
    form: Form | Mapping[str, Form] | None = None
    priors: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        import networkx as nx

        if not isinstance(self.structures, Mapping):
            raise BadInput("Candidates takes graphs by name: {'chain': nx.DiGraph(...), ...}.")
        log_weights(self.structures, self.priors)
        for name, graph in self.structures.items():
            if not (isinstance(graph, nx.DiGraph) and nx.is_directed_acyclic_graph(graph)):
                raise BadInput(
                    f"{name!r} must be a networkx.DiGraph or pgmpy network, with no cycle."
                )
            if not hasattr(graph, "cpds"):
                require_form(self.form, several=True)
                require_known(
                    (s for *_, s in graph.edges(data="sign", default=SIGNS[0])), SIGNS, "sign"
                )
        vars(self)["structures"] = {name: graph.copy() for name, graph in self.structures.items()}

    def problem(self, system: System) -> Problem:
        return CandidatesProblem(self, system)

    def __repr__(self) -> str:
        return f"Candidates({list(self.structures)}, form={self.form!r})"


class CandidatesProblem(ListedProblem):
    def __init__(self, theory: Candidates, system: System) -> None:
        super().__init__(theory, system)
        graphs = {str(name): graph for name, graph in theory.structures.items()}
        self.names, self.weights = list(graphs), log_weights(theory.structures, theory.priors)
        self.fixed = {n: from_network(g, n) for n, g in graphs.items() if hasattr(g, "cpds")}
        self.signed = {
            name: {
                (str(a), str(b)): sign == "preventive" for a, b, sign in graph.edges(data="sign")
            }
            for name, graph in graphs.items()
        }
        self.preventable = {link for signs in self.signed.values() for link in signs if signs[link]}
        self.edges = {name: frozenset(links) for name, links in self.signed.items()}
        variables = list(dict.fromkeys(str(v) for graph in graphs.values() for v in graph))
        require_known(system.objects, variables, "variable")
        self.describe(variables)
        require_columns(system.trials, variables)
        if system.trials.places_objects:
            for name in set(variables) - {
                *system.objects,
                self.effect,
                *(b for _, b in self.links),
            }:
                raise BadInput(
                    f"No trial places {name!r}. If it is an object, list it in objects=."
                )
        types = system.objects.types
        formed = variables if len(self.fixed) < len(graphs) else []
        self.paths = {v: form_path(theory.form, v, types.get(v, v)) for v in formed}
        self.parents = {v: [a for a, b in self.links if b == v] for v in variables}
        self.theory = with_forms_for(theory, self.paths, self.parents)

    def networks(self, theory: Any) -> list[tuple[Array, Tables]]:
        forms = {v: theory.value_at(path).at(v, self.parents[v]) for v, path in self.paths.items()}
        return [
            (np.array([weight]), self.fixed.get(name) or signed_tables(forms, links))
            for weight, (name, links) in zip(self.weights.values(), self.signed.items())
        ]

    def sign(self, structure: Structure, link: Link) -> str:
        return SIGNS[self.signed[structure][link]]

    def graph(self, structure: Structure) -> Any:
        graph = super().graph(structure)
        if structure in self.fixed:
            graph.remove_nodes_from(set(self.variables) - set(self.fixed[structure]))
        for link in graph.edges:
            graph.edges[link]["sign"] = self.sign(structure, link)
        return graph

    def states(self, variable: str) -> Sequence[Hashable]:
        return next((t[variable].states for t in self.fixed.values() if variable in t), (0, 1))
