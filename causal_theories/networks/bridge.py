"""All contact with pgmpy's networks: reading them, building them, and summing with pgmpy.

pgmpy takes more than a second to import, so it is imported on first use.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np

from ..errors import BadInput
from ..evidence.kinds import Observation
from ..numerics import Array, log
from .alignment import WrittenTable, aligned_tables
from .elimination import Plan
from .likelihood import TrialGroup, batch_part, blocks, trial_groups
from .marks import Marks
from .tables import Tables, batch_size, links_in_tables

if TYPE_CHECKING:
    from pgmpy.factors.discrete import DiscreteFactor, TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

_BATCH = "\0batch"  # an extra variable, so that one sum serves many values of the parameters
_SUM_TOLERANCE = 0.01 + 1e-5  # how far from 1 pgmpy's check_model lets a column's sum be


@cache
def _pgmpy() -> SimpleNamespace:
    """What is used of pgmpy, imported without its deprecation warnings."""
    with warnings.catch_warnings(action="ignore"):
        from pgmpy import config
        from pgmpy.factors.discrete import DiscreteFactor, TabularCPD
        from pgmpy.models import DiscreteBayesianNetwork
    return SimpleNamespace(
        config=config, Factor=DiscreteFactor, CPD=TabularCPD, Network=DiscreteBayesianNetwork
    )


@contextmanager
def double_precision() -> Iterator[None]:
    """Make pgmpy use NumPy's float64 for a while, whatever the user has set."""
    if "pgmpy" not in sys.modules:  # then nobody has changed its settings
        yield
        return
    config = _pgmpy().config
    backend, device, dtype = config.get_backend(), config.get_device(), config.get_dtype()
    config.set_backend("numpy")
    try:
        yield
    finally:
        config.set_backend(backend, device and str(device), dtype)


# From pgmpy.


def is_network(graph: object) -> bool:
    """Whether something is a pgmpy ``DiscreteBayesianNetwork``. This does not import pgmpy."""
    return "pgmpy" in sys.modules and isinstance(graph, _pgmpy().Network)


def from_network(network: DiscreteBayesianNetwork, name: str) -> Tables:
    """A checked copy of the tables of a user's network, under the nodes' names as text."""
    if not is_network(network):
        raise BadInput(f"{name!r} must be a pgmpy DiscreteBayesianNetwork, not {network!r}.")
    where = f"the network {name!r}"
    written = read_cpds(network.cpds, where)
    for node, parents in network.pred.items():
        if str(node) not in written:
            raise BadInput(f"In {where}, the table of {node!r} is missing. Add it with add_cpds.")
        if set(written[str(node)].parents) != set(map(str, parents)):
            raise BadInput(
                f"In {where}, the table of {node!r} does not have the same parents as the graph: "
                f"{list(written[str(node)].parents)} and {list(parents)}."
            )
    return aligned_tables({str(node): written[str(node)] for node in network}, where)


def read_cpds(cpds: Iterable[TabularCPD], where: str) -> dict[str, WrittenTable]:
    """A checked copy of each table, by its variable. ``where`` is for messages."""
    written = {}
    for cpd in cpds:
        if not isinstance(cpd, _pgmpy().CPD):
            raise BadInput(f"In {where}, each table must be a pgmpy TabularCPD, not {cpd!r}.")
        name, *parents = map(str, cpd.variables)
        if name in written:
            raise BadInput(f"In {where}, two tables are for {name!r}. Keep one, or rename one.")
        values = _distributions(_as_doubles(cpd.values), f"In {where}, the table of {name!r}")
        states = [
            tuple(cpd.state_names.get(variable, range(size)))
            for variable, size in zip(cpd.variables, values.shape)
        ]
        written[name] = WrittenTable(tuple(parents), values, states[0], tuple(states[1:]))
    return written


def _as_doubles(values: Array) -> Array:
    """The numbers that the user wrote, from an array or a torch tensor of any precision."""
    if isinstance(values, np.ndarray) and values.dtype == np.float64:
        return values
    if not isinstance(values, np.ndarray):
        values = np.array(values.tolist())
        # pgmpy's tensors hold float64, but most have been through float32 on the way.
        if np.array_equal(values, values.astype(np.float32)):
            values = values.astype(np.float32)
    # The shortest decimal that rounds to a float32: 0.1, and not 0.10000000149.
    return values.astype(str).astype(float)


def _distributions(values: Array, what: str) -> Array:
    """Columns that sum to 1, from those that pgmpy takes to be near enough."""
    if not values.min() >= 0:
        raise BadInput(f"{what} holds {values.min():g}, which is not a probability.")
    sums = values.sum(0)
    errors = np.abs(sums - 1)
    if errors.max() > _SUM_TOLERANCE:
        column = errors.argmax()
        raise BadInput(
            f"{what} must have columns that sum to 1, but column {column + 1} sums to "
            f"{sums.flat[column]:g}. Each row is a state, and each column a case of the parents."
        )
    return values / sums


# To pgmpy.


def to_network(tables: Tables, marks: Marks | None = None) -> DiscreteBayesianNetwork:
    """The pgmpy network of tables with a batch of 1. The nodes marked hidden are its latents."""
    import networkx as nx

    network = _pgmpy().Network()
    network.add_nodes_from(tables)
    # pgmpy would search for a cycle at each edge, which is quadratic in a long chain.
    nx.DiGraph.add_edges_from(network, links_in_tables(tables))
    for name, (parents, values, states, _) in tables.items():
        cpd = _pgmpy().CPD(
            name,
            len(states),
            values.reshape(len(states), -1),
            evidence=list(parents) or None,
            evidence_card=list(values.shape[1:-1]) or None,
            state_names={variable: list(tables[variable].states) for variable in (name, *parents)},
        )
        network.cpds.append(cpd)
    if marks is not None:
        marks.put_on(network)
        network.latents = {name for name in marks.hidden if name in tables}
    return network


# With pgmpy.


def pgmpy_log_likelihood(tables: Tables, trial: Observation) -> Array:
    """log P(what was seen | what was forced) for each of a batch, as the check on `likelihood`.

    pgmpy's factors do all the arithmetic: they are reduced to the trial's values, multiplied and
    marginalised. Only the order is ours. pgmpy's own queries normalise away the number that is
    wanted here, and neither bound their memory nor guard against underflow.
    """
    total = np.full(batch_size(tables), -np.inf)
    with double_precision():
        for group in trial_groups(tables, [trial]):
            plan = group.plan()
            plan = plan._replace(peak=plan.peak + plan.widest)  # pgmpy holds a whole product
            plan.require_affordable(len(total))
            for _, batch in blocks(1, len(total), plan.peak):
                total[batch] = _pgmpy_sum(group, plan, batch)
    return total


def _pgmpy_sum(group: TrialGroup, plan: Plan, batch: slice) -> Array:
    """The log-likelihood of a group of one trial, for some of the batch."""
    size = len(range(group.batch)[batch])
    evidence = {name: int(places[0]) for name, places in group.states.items()}

    def factor_of(name: str) -> DiscreteFactor:
        return _reduced(group.scope(name), batch_part(group.tables[name].values, batch), evidence)

    total = np.zeros(size)
    unseen = list(group.unseen)
    pool = dict(enumerate(map(factor_of, group.summed)))
    for result, bucket in enumerate(plan.buckets, len(pool)):
        product = _pgmpy().Factor([_BATCH], [size], np.ones(size))
        for number, _ in bucket.inputs:
            product.product(pool.pop(number))
            total += _rescale(product)
        pool[result] = product.marginalize([unseen[bucket.variable]], inplace=False)
    for factor in (*pool.values(), *map(factor_of, group.looked_up)):
        total += log(factor.values)
    return total


def _reduced(scope: tuple[str, ...], values: Array, evidence: Mapping[str, int]) -> DiscreteFactor:
    """A table as a pgmpy factor, at the states that the trial gives."""
    if values.shape[-1] == 1:
        factor = _pgmpy().Factor(scope, values.shape[:-1], values)
    else:
        factor = _pgmpy().Factor((*scope, _BATCH), values.shape, values)
    factor.reduce([(name, evidence[name]) for name in scope if name in evidence])
    return factor


def _rescale(factor: DiscreteFactor) -> Array:
    """Divide a factor by its largest entry for each of the batch, and return the logs of those."""
    others = tuple(axis for axis, name in enumerate(factor.variables) if name != _BATCH)
    largest = factor.values.max(others, keepdims=True)
    factor.values = factor.values / np.where(largest > 0, largest, 1)
    return log(largest.ravel())
