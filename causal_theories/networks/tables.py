"""Networks as plain tables, and the package's contact with pgmpy."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cache
from graphlib import TopologicalSorter
from itertools import combinations
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ..errors import BadInput, require_known
from ..evidence.kinds import Observation
from ..numerics import Array, log, most_floats, require_within

BINARY = (0, 1)
_BATCH = "\0batch"  # an extra variable, so that one query serves many values of the parameters
_FACTORS_AT_ONCE = 60


class Table(NamedTuple):
    """A variable's conditional probabilities. ``values`` is (own state, *parents, batch)."""

    parents: tuple[str, ...]
    values: Array
    states: tuple[Hashable, ...] = BINARY


Tables = dict[str, Table]
Factor = tuple[tuple[str, ...], Array]  # the last axis is the batch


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


def parent_states(names: Sequence[str]) -> dict[str, Array]:
    """For each binary parent, its states along its own axis of a table."""
    require_within(
        len(names),
        np.log2(most_floats()).round() - 3,
        "A table would have {} parents",
        "The hypothesis's graph, and the posterior's queries, need no table.",
    )
    return dict(zip(names, np.indices((2,) * len(names) + (1,), sparse=True)))


def binary_table(parents: Sequence[str], no: Any, yes: Any) -> Table:
    """A table from the logs of P(0) and P(1), which broadcast to (*parents, batch)."""
    shape = np.broadcast_shapes((2,) * len(parents) + (1,), np.shape(no), np.shape(yes))
    return Table(tuple(parents), np.exp([np.broadcast_to(no, shape), np.broadcast_to(yes, shape)]))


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


def unroll(first: Iterable[Any], later: Iterable[Any], steps: int) -> Any:
    """Unroll a two-slice theory into one pgmpy network, with nodes ``name(0)`` … ``name(steps)``.

    Parameters
    ----------
    first
        The ``TabularCPD`` of each variable at time 0. One with no table in ``later`` does not
        change: it is a single node, under its own name.
    later
        The ``TabularCPD`` of each variable at every later time. A parent called ``"name(t-1)"``
        is that variable one step earlier.
    steps
        The number of slices after the first.
    """
    start, step = (
        {
            cpd.variable: Table(
                tuple(cpd.variables[1:]),
                cpd.values[..., None],
                tuple(cpd.state_names[cpd.variable]),
            )
            for cpd in cpds
        }
        for cpds in (first, later)
    )
    return to_network(unrolled(start, step, steps))


def unrolled(first: Tables, later: Tables, steps: int) -> Tables:
    """`unroll`, on plain tables."""
    require_within(steps, 20_000, "The network would have {} slices", "Use longer steps.")

    def at(name: str, time: int) -> str:
        stem = name.removesuffix("(t-1)")
        return f"{stem}({time - (stem != name)})" if stem in later else stem

    tables = {
        at(name, time): table._replace(parents=tuple(at(parent, time) for parent in table.parents))
        for time in range(steps + 1)
        for name, table in (later if time else first).items()
    }
    parents = (parent for table in tables.values() for parent in table.parents)
    require_known(parents, tables, "parent", "Give it a table, in the first slice too.")
    return tables


def state_indices(tables: Tables, trial: Observation) -> dict[str, int]:
    """The place of each forced or seen value among its variable's states."""
    indices = {}
    for name, value in trial.do + trial.seen:
        states = tables[name].states
        require_known([value], states, f"state of {name!r}:")
        indices[name] = states.index(value)
    return indices


def pgmpy_log_likelihood(tables: Tables, trial: Observation) -> Array:
    """log P(what was seen | what was forced) for each of a batch, wholly by pgmpy."""
    forced = dict(trial.do)
    factors = [((name, *t.parents), t.values) for name, t in tables.items() if name not in forced]
    return _sum_out(factors, state_indices(tables, trial))


def log_likelihoods(tables: Tables, trials: Sequence[Observation]) -> Array:
    """The same as (trials, batch). Observed families are looked up, and pgmpy sums the rest."""
    batch = max(table.values.shape[-1] for table in tables.values())
    result = np.zeros((len(trials), batch))
    indices = [state_indices(tables, trial) for trial in trials]
    patterns: dict[frozenset[str], list[int]] = {}
    for row, index in enumerate(indices):
        patterns.setdefault(frozenset(index), []).append(row)
    for seen, rows in patterns.items():
        states = {name: [indices[row][name] for row in rows] for name in seen}
        forced = [dict(trials[row].do) for row in rows]
        factors, total = [], np.zeros((len(rows), batch))
        for name in ancestral({v: table.parents for v, table in tables.items()}, seen):
            scope, values = (name, *tables[name].parents), tables[name].values
            given = [v for v in scope if v in seen]
            cut = [name in do for do in forced]
            if len(given) == len(scope):
                cells = tuple(states[v] for v in scope)
                few = values[..., 0].size < len(rows)
                logs = log(values)[cells] if few else log(values[cells])
                logs[cut] = 0
                total += logs
                continue
            values = np.moveaxis(values, list(map(scope.index, given)), range(len(given)))
            values = values[tuple(states[v] for v in given)] if given else values[None]
            if name in seen:
                values[cut] = 1
            values = np.broadcast_to(values, (len(rows), *values.shape[1:-1], batch))
            values = np.moveaxis(values, 0, -2).reshape(*values.shape[1:-1], -1)
            factors.append((tuple(v for v in scope if v not in seen), values))
        if factors:
            total += _sum_out(factors, {}).reshape(len(rows), batch)
        if len(rows) == len(trials):
            return total
        result[rows] = total
    return result


def simulate_tables(
    tables: Tables, tests: Sequence[Observation], rng: np.random.Generator
) -> list[Observation]:
    """Draw every variable that a test neither forces nor leaves unseen."""
    forced = [state_indices(tables, test) for test in tests]
    drawn: dict[str, Any] = {}
    for name in TopologicalSorter({v: t.parents for v, t in tables.items()}).static_order():
        parents, values, states = tables[name]
        columns = values[..., 0][:, *map(drawn.get, parents)].reshape(len(states), -1)
        natural = (rng.random(len(tests)) >= columns.cumsum(0)[:-1]).sum(0)
        drawn[name] = np.array([do.get(name, state) for do, state in zip(forced, natural)], int)
    return [
        test._replace(
            seen=tuple(
                (name, table.states[drawn[name][row]])
                for name, table in tables.items()
                if name not in forced[row] and name not in test.unseen
            )
        )
        for row, test in enumerate(tests)
    ]


def ancestral(parents: Mapping[str, Sequence[str]], seen: Iterable[str]) -> list[str]:
    """The seen variables and their ancestors. Every other variable sums to 1."""
    found = set(seen)
    frontier = list(found)
    while frontier:
        new = set(parents[frontier.pop()]) - found
        found |= new
        frontier.extend(new)
    return [name for name in parents if name in found]


def _sum_out(factors: Sequence[Factor], evidence: Mapping[str, int]) -> Array:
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
