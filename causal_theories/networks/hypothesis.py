"""A hypothesis: one causal structure, as a graph and as a pgmpy network."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import pandas as pd

from ..display import html_table
from ..errors import BadInput
from ..evidence.notation import Link
from .bridge import from_network, to_network
from .tables import Tables


class Hypothesis:
    """A named pgmpy network with a prior weight. A theory's ``hypotheses`` yields these.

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

    def __init__(self, name: str, network: Any, prior: float = 1.0) -> None:
        if not (isinstance(prior, Real) and 0 <= prior < math.inf):
            raise BadInput(f"The prior of {name!r} is {prior!r}. Give a number, 0 or more.")
        self.name, self.network, self.prior = str(name), network, float(prior)

    @cached_property
    def tables(self) -> Tables:
        """The network's probabilities as arrays."""
        return from_network(self.network, self.name)

    @cached_property
    def network(self) -> Any:
        """The pgmpy ``DiscreteBayesianNetwork``. Uncertain tables hold their mean."""
        return to_network(self.tables)

    @cached_property
    def graph(self) -> Any:
        """The structure as a plain ``networkx.DiGraph``."""
        return graph_of(self.tables)

    def __repr__(self) -> str:
        theory = f"{self.theory}: " if self.theory else ""
        posterior = "" if self.posterior is None else f", posterior={self.posterior:.4g}"
        return f"Hypothesis({theory + self.name!r}, prior={self.prior:.4g}{posterior})"

    def _repr_html_(self) -> str:
        graph, rows = self.graph, []
        for effect in graph:
            signed = graph.in_edges(effect, data="sign")
            if causes := [f"{a}{' (prevents)' * (s == 'preventive')}" for a, _, s in signed]:
                rows.append((effect, ", ".join(causes)))
        return html_table(repr(self), pd.DataFrame(rows, columns=["effect", "causes"]), index=False)


def digraph(nodes: Any, edges: Any) -> Any:
    """A ``networkx.DiGraph``. networkx is imported here, as most calls never need it."""
    import networkx as nx

    graph = nx.DiGraph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from(edges)
    return graph


def graph_of(tables: Tables) -> Any:
    """The graph of a network's tables."""
    return digraph(tables, [(p, name) for name, table in tables.items() for p in table.parents])
