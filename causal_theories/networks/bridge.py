"""All contact with pgmpy."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..errors import BadInput
from ..evidence.kinds import Observation
from ..numerics import Array, log
from .tables import Factor, Table, Tables, state_indices

_BATCH = "\0batch"  # an extra variable, so that one query serves many values of the parameters
_FACTORS_AT_ONCE = 60


@cache
def pgmpy() -> SimpleNamespace:
    """pgmpy's classes, imported on first use and without its deprecation warnings."""
    with warnings.catch_warnings(action="ignore"):
        from pgmpy.factors.discrete import DiscreteFactor, TabularCPD
        from pgmpy.inference import VariableElimination
        from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork
    return SimpleNamespace(
        Factor=DiscreteFactor,
        CPD=TabularCPD,
        Elimination=VariableElimination,
        Network=DiscreteBayesianNetwork,
        Markov=DiscreteMarkovNetwork,
    )


def to_network(tables: Tables) -> Any:
    """The pgmpy network of tables with a batch of one."""
    network = pgmpy().Network()
    network.add_nodes_from(tables)
    # pgmpy would search for a cycle at each edge, which is quadratic in a long chain.
    super(pgmpy().Network, network).add_edges_from(
        [(parent, name) for name, table in tables.items() for parent in table.parents]
    )
    for name, (parents, values, states) in tables.items():
        cpd = pgmpy().CPD(
            name,
            len(states),
            values.reshape(len(states), -1),
            list(parents) or None,
            list(values.shape[1:-1]) or None,
            state_names={v: list(tables[v].states) for v in (name, *parents)},
        )
        network.cpds.append(cpd)
    return network


def from_network(network: Any, name: str) -> Tables:
    """The tables of a user's network, checked more strictly than pgmpy does."""
    if not isinstance(network, pgmpy().Network):
        raise BadInput(f"{name!r} must be a pgmpy DiscreteBayesianNetwork, not {network!r}.")
    cpds = {cpd.variable: cpd for cpd in network.cpds}
    tables = {}
    for node in network:
        cpd, fault = cpds.get(node), ""
        if cpd is None:
            fault = "is missing"
        elif set(cpd.variables[1:]) != set(network.pred[node]):
            fault = "does not have the same parents as the graph"
        elif any(v in cpds and cpds[v].state_names[v] != cpd.state_names[v] for v in cpd.variables):
            fault = "names a parent's states differently from the parent's own table"
        elif not (cpd.values.min() >= 0 and np.abs(cpd.values.sum(0) - 1).max() < 1e-6):
            fault = "must have columns of probabilities that sum to 1"
        if cpd is None or fault:
            raise BadInput(f"In the network {name!r}, the table of {node!r} {fault}.")
        parents = tuple(map(str, cpd.variables[1:]))
        tables[str(node)] = Table(parents, cpd.values[..., None], tuple(cpd.state_names[node]))
    return tables


def pgmpy_log_likelihood(tables: Tables, trial: Observation) -> Array:
    """log P(what was seen | what was forced) for each of a batch, wholly by pgmpy."""
    forced = dict(trial.do)
    factors = [((name, *t.parents), t.values) for name, t in tables.items() if name not in forced]
    return sum_out(factors, state_indices(tables, trial))


def sum_out(factors: Sequence[Factor], evidence: Mapping[str, int]) -> Array:
    """log Σ ∏ factors, by pgmpy's variable elimination.

    pgmpy does not work in logs, so a long network is summed in stretches, with rescaling between.
    """
    batch = max((values.shape[-1] for _, values in factors), default=1)
    last_use = {name: i for i, (scope, _) in enumerate(factors) for name in scope}
    total = np.zeros(batch)
    carried: Factor = ((), np.ones(batch))
    for start in range(0, len(factors), _FACTORS_AT_ONCE):
        stop = start + _FACTORS_AT_ONCE
        model = pgmpy().Markov()
        for scope, values in (carried, *factors[start:stop]):
            scope = (*scope, _BATCH)
            if values.shape[-1] < batch:
                scope, values = scope[:-1], values[..., 0]
            model.add_nodes_from(scope)
            model.add_edges_from(combinations(scope, 2))
            model.factors.append(pgmpy().Factor(scope, values.shape, values))
        kept = [v for v in model if last_use.get(v, 0) >= stop and v not in evidence]
        given = {name: evidence[name] for name in model if name in evidence}
        values = pgmpy().Elimination(model).query([*kept, _BATCH], given).values
        scale = values.reshape(-1, batch).max(0)
        total += log(scale)
        carried = (tuple(kept), values / np.where(scale > 0, scale, 1))
    return total
