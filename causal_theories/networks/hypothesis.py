"""A hypothesis: one causal structure, as a graph and as a pgmpy network."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..display import html_table
from ..errors import number
from ..evidence.kinds import Observation
from ..evidence.notation import Link
from ..evidence.tests import variable_values
from ..parameters import Parameterised
from .bridge import from_network, to_network
from .marks import Marks
from .signs import preventive_links
from .tables import Tables, links_in_tables
from .twin_network import TwinTables
from .twins import Worlds

if TYPE_CHECKING:
    from networkx import DiGraph
    from pgmpy.models import DiscreteBayesianNetwork


class StatedNetwork(Parameterised, ABC):
    """A network that is stated as ``mechanisms``, and so has its tables made on demand."""

    mechanisms: Mapping[str, Any]

    @abstractmethod
    def as_hypothesis(self) -> Hypothesis:
        """With its graph and its tables, in which any cause with no mechanism is placed."""


class Hypothesis:
    """A named pgmpy network or `CausalModel`, with a prior weight. ``hypotheses`` yields these.

    The network is copied, so editing it afterwards changes nothing.

    Attributes
    ----------
    name
        A candidate's name, or the structure in notation.
    prior
        Its probability before the trials. A theory's own weights are normalised for it.
    theory
        The name of its theory in a mixture, and otherwise "".
    posterior, log_likelihood
        None unless it came from a posterior.
    named
        Whether the name is its own, and not just its structure in notation.
    scaffold
        Links that its theory allows, by which a picture orders the nodes.
    """

    name: str
    prior: float
    theory: str = ""
    posterior: float | None = None
    log_likelihood: float | None = None
    named: bool = True
    scaffold: Sequence[Link] = ()
    model: StatedNetwork | None = None

    def __init__(
        self, name: str, network: DiscreteBayesianNetwork | StatedNetwork, prior: float = 1.0
    ) -> None:
        self.name = str(name)
        self.prior = number(prior, f"The prior of {name!r}", low=0)
        if isinstance(network, StatedNetwork):
            self.model = network
        else:
            self.tables, self.marks = from_network(network, self.name), Marks.of(network)

    @cached_property
    def tables(self) -> Tables:
        """The network's probabilities as arrays."""
        assert self.model is not None
        return self.model.as_hypothesis().tables

    @cached_property
    def marks(self) -> Marks:
        """What was written on the network. A subclass with a `graph` of its own has that one's."""
        return Marks.of(self.graph)

    @cached_property
    def network(self) -> DiscreteBayesianNetwork:
        """The pgmpy ``DiscreteBayesianNetwork``. Uncertain tables hold their mean.

        It has the marks of `graph`, and the hidden variables are its ``latents``.
        """
        return to_network(self.tables, Marks.of(self.graph))

    @cached_property
    def graph(self) -> DiGraph:
        """The structure as a plain ``networkx.DiGraph``, with the marks on its nodes and edges."""
        if self.model is not None:
            return self.model.as_hypothesis().graph
        graph = self.marks.put_on(graph_of(self.tables))
        return with_signs(graph, preventive_links(self.tables, self.marks.preventive))

    @property
    def picture(self) -> DiGraph:
        """What `plot.hypothesis` draws: the `graph`, with any kinds, strengths or gates."""
        return self.graph

    def twin_network(
        self,
        do: Mapping[Any, Any] | None = None,
        *,
        forced: Mapping[Any, Any] | None = None,
        stability: float = 1.0,
    ) -> DiscreteBayesianNetwork:
        """The pgmpy network of the actual world and another, which share their noise.

        ``x`` is a variable in the actual world, and ``x'`` the same in the other. The noise terms
        are latent nodes. The arguments are those of `Posterior.counterfactual`.
        """
        actual = Observation(tuple(variable_values(forced, "forced=").items()))
        changes = tuple(variable_values(do, "do=").items())
        return self._twin_network(Worlds(actual, changes, number(stability, "stability", 0, 1)))

    def _twin_network(self, worlds: Worlds) -> DiscreteBayesianNetwork:
        return TwinTables(self.tables, worlds).network()

    def __repr__(self) -> str:
        name = f"{self.theory}: {self.name}" if self.theory else self.name
        posterior = "" if self.posterior is None else f", posterior={self.posterior:.4g}"
        return f"Hypothesis({name!r}, prior={self.prior:.4g}{posterior})"

    def _repr_html_(self) -> str:
        rows = []
        for effect in self.graph:
            causes = [
                f"{cause} (prevents)" if sign == "preventive" else cause
                for cause, _, sign in self.graph.in_edges(effect, data="sign")
            ]
            if causes:
                rows.append((effect, ", ".join(causes)))
        return html_table(repr(self), pd.DataFrame(rows, columns=["effect", "causes"]), index=False)


def digraph(nodes: Iterable[str], edges: Iterable[tuple]) -> DiGraph:
    """A ``networkx.DiGraph``. networkx is imported here, as most calls never need it."""
    import networkx as nx

    graph = nx.DiGraph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from(edges)
    return graph


def graph_of(tables: Tables) -> DiGraph:
    """The graph of a network's tables."""
    return digraph(tables, links_in_tables(tables))


def with_signs(graph: DiGraph, preventive: Collection[Link]) -> DiGraph:
    """Give each edge of a graph its ``sign``."""
    for cause, effect, marks in graph.edges(data=True):
        marks["sign"] = "preventive" if (cause, effect) in preventive else "generative"
    return graph
