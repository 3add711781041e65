"""A hypothesis: one causal structure, as a graph and as a pgmpy network."""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import cached_property
from html import escape
from numbers import Real
from typing import Any

import pandas as pd

from ..errors import BadInput
from .tables import Tables, from_network, to_network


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
    """

    name: str
    prior: float
    theory: str = ""
    posterior: float | None = None
    log_likelihood: float | None = None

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
        return html_table(repr(self), ("effect", "causes"), rows)


class Generated(Hypothesis):
    """A hypothesis of a belief. Its graph and its tables are built when first asked for."""

    def __init__(self, belief: Any, structure: Hashable, prior: float) -> None:
        self.belief, self.structure, self.prior = belief, structure, prior
        self.problem = belief.problems[-1]
        self.name, self.theory = self.problem.label(structure), belief.branch.name

    @cached_property
    def tables(self) -> Tables:
        return self.belief.mean_tables(self.structure)

    @cached_property
    def graph(self) -> Any:
        return self.problem.graph(self.structure)


class Drawn(Generated):
    """A structure with one value of each parameter: a world in which to simulate trials.

    ``bound`` is the theory with those values, and ``parameters`` has them by name.
    """

    def __init__(self, belief: Any, structure: Hashable, values: Any, rng: Any) -> None:
        super().__init__(belief, structure, 1.0)
        self.problem, self.bound = self.problem.settled(rng), belief.bound(values)
        slots = self.problem.theory.slots
        self.parameters = {slot.name: float(self.bound.value_at(slot.path)[0]) for slot in slots}

    @cached_property
    def tables(self) -> Tables:
        return self.problem.tables(self.bound, self.structure)


def html_table(caption: str, header: tuple[str, str], rows: list[Any]) -> str:
    """A small table for a notebook, in which the user's names stay text."""
    with pd.option_context("display.max_colwidth", 200):
        table = pd.DataFrame(rows, columns=header).to_html(index=False, max_rows=20)
    body = f"<p>{escape(caption)}</p>{table if rows else ''}"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'  # $x$ is no formula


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
