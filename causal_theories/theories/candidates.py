"""A theory that is a short list of named graphs or networks."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ..errors import BadInput, require_known
from ..evidence.names import distinct_names
from ..evidence.notation import Link
from ..forms import Form
from ..networks.bridge import from_network
from ..networks.hypothesis import Hypothesis
from ..networks.marks import Marks
from ..networks.signs import preventive_links
from ..networks.states import BINARY
from ..networks.tables import Tables, signed_tables
from ..numerics import NO_ROWS, Array, stacked
from .base import Theory, form_path, log_weights, require_form, with_forms_for
from .model import CausalModel
from .model_list import ModelList, ModelsProblem
from .named import NamedProblem, states_in
from .problem import Bound, Problem, Structure
from .system import System

if TYPE_CHECKING:
    from networkx import DiGraph


@dataclass(frozen=True)
class _Candidate:
    """One structure, as it was when the theory was made. A plain graph has no tables."""

    marks: Marks
    tables: Tables | None
    preventive: frozenset[Link]


# pgmpy calls two networks equal when only their tables differ, so these compare by identity.
@dataclass(frozen=True, repr=False, eq=False)
class Candidates(Theory):
    """Exactly one of some named structures is true.

    Parameters
    ----------
    structures
        Each is a ``networkx.DiGraph``, a `CausalModel`, or a pgmpy ``DiscreteBayesianNetwork``
        with any number of states, and is copied.
        A node may have a ``type``, or be ``hidden=True`` like a network's
        ``latents``. An edge of a graph may have ``sign="preventive"``; a network's signs are read
        from its tables. A graph gains, unlinked, the variables that only the others have.
    form
        The form of every variable of the graphs, or a mapping by variable or by type.
    priors
        A weight for each name. By default they are equal.
    """

    structures: Mapping[str, DiGraph | CausalModel]
    form: Form | Mapping[str, Form] | None = None
    priors: Mapping[str, float] | None = None
    read: dict[str, _Candidate] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.structures, Mapping):
            raise BadInput("Candidates takes graphs by name: {'chain': nx.DiGraph(...), ...}.")
        super().__post_init__()
        log_weights(self.structures, self.priors)
        vars(self)["structures"] = dict(
            zip(distinct_names(self.structures), self.structures.values())
        )
        if self.priors is not None:
            vars(self)["priors"] = {str(name): weight for name, weight in self.priors.items()}
        read = {}
        if self.slots or not all(
            isinstance(each, CausalModel) for each in self.structures.values()
        ):
            read = {name: _read(name, graph) for name, graph in self.structures.items()}
        if any(candidate.tables is None for candidate in read.values()):
            require_form(self.form, several=True)
        vars(self)["read"] = read

    def problem(self, system: System) -> Problem:
        if self.read:
            return CandidatesProblem(self, system)
        # Models with no priors of their own need no tables.
        listed = {
            name: Hypothesis(name, self.structures[name], math.exp(log_weight))
            for name, log_weight in log_weights(self.structures, self.priors).items()
        }
        return ModelsProblem(ModelList(self, lambda theory: listed, listed, system), system)

    def __repr__(self) -> str:
        return f"Candidates({list(self.structures)}, form={self.form!r})"


def _read(name: str, graph: DiGraph) -> _Candidate:
    import networkx as nx

    if isinstance(graph, CausalModel):
        example = graph.as_hypothesis()
        return _Candidate(example.marks, example.tables, example.marks.preventive)
    is_graph = isinstance(graph, nx.DiGraph) and not graph.is_multigraph()
    if not (is_graph and nx.is_directed_acyclic_graph(graph)):
        raise BadInput(
            f"{name!r} must be a networkx.DiGraph, a CausalModel or a pgmpy network, with no cycle."
        )
    marks = Marks.of(graph)
    if not hasattr(graph, "cpds"):
        return _Candidate(marks, None, marks.preventive)
    tables = from_network(graph, name)  # which refuses any other kind of pgmpy model
    return _Candidate(marks, tables, preventive_links(tables, marks.preventive))


class CandidatesProblem(NamedProblem):
    """A network brings its own tables, and a graph's are filled in from the form."""

    def __init__(self, theory: Candidates, system: System) -> None:
        super().__init__(theory, system)
        self.candidates = theory.read
        weights = log_weights(theory.structures, theory.priors)
        self.log_weights = dict(zip(self.candidates, weights.values()))
        self.graphs = [name for name, each in self.candidates.items() if each.tables is None]
        self.uncertain = {  # the models that have priors, each with its placed objects
            name: each.inputs
            for name, each in theory.structures.items()
            if isinstance(each, CausalModel) and each.slots
        }

        marks = {name: each.marks for name, each in self.candidates.items()}
        variables = dict.fromkeys(name for each in marks.values() for name in each.nodes)
        require_known(system.objects, variables, "variable")
        # The networks come first, so that their names for the states are the ones shown.
        states = {name: states_in(c.tables) for name, c in self.candidates.items() if c.tables}
        states |= {name: dict.fromkeys(variables, BINARY) for name in self.graphs}
        entries = sum(_entries(marks[name], list(variables)) for name in self.graphs)
        self.list_networks(marks, states, entries)
        self.preventable = {link for each in self.candidates.values() for link in each.preventive}
        if system.trials.places_objects:
            self._require_placed()

        types = {
            name: str(node["type"])
            for each in marks.values()
            for name, node in each.nodes.items()
            if "type" in node
        }
        types.update(system.objects.types)
        formed = list(variables) if self.graphs else []
        self.paths = {name: form_path(theory.form, name, types.get(name, name)) for name in formed}
        self.parents: dict[str, list[str]] = {name: [] for name in variables}
        for cause, effect in self.links:
            self.parents[effect].append(cause)
        self.theory = with_forms_for(theory, self.paths, self.parents)

    def _require_placed(self) -> None:
        """A cause that no trial places would be summed out, though it was surely just left off."""
        explained = {*self.system.objects, *self.hidden, *(effect for _, effect in self.links)}
        for name in self.variables:
            if name not in explained and name != self.effect:
                raise BadInput(
                    f"No trial places {name!r}. If it is an object, list it in objects=. If it is "
                    "never observed, mark its node hidden=True."
                )

    def log_prior(self, theory: Bound, structures: Sequence[Structure]) -> Array:
        return np.array([self.log_weights[name] for name in structures])[:, None]

    def tables(self, theory: Bound, structure: Structure) -> Tables:
        candidate = self.candidates[structure]
        if structure in self.uncertain:
            model = theory.structures[structure]
            return model.tables(candidate.marks.edges, self.uncertain[structure])
        if candidate.tables is not None:
            return candidate.tables
        forms = {
            name: theory.value_at(path).at(name, self.parents[name])
            for name, path in self.paths.items()
        }
        links = {link: link in candidate.preventive for link in candidate.marks.edges}
        return signed_tables(forms, links)

    def chances(self, theory: Bound) -> Array:
        rows = [NO_ROWS]
        for name in (*self.graphs, *self.uncertain):
            for table in self.tables(theory, name).values():
                rows.append(table.values[1:].reshape(-1, table.values.shape[-1]))
        return stacked(rows)

    def preventive(self, structure: Structure) -> frozenset[Link]:
        return self.candidates[structure].preventive


def _entries(graph: Marks, variables: Sequence[str]) -> int:
    """The size of all the tables of a graph of binary variables."""
    parents = Counter(effect for _, effect in graph.edges)
    return sum(2 ** (1 + parents[name]) for name in variables)
