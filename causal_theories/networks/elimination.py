"""Sum a product of factors over all their variables, with NumPy.

This is variable elimination in the form of bucket elimination (Dechter 1999). Each variable in
turn has a bucket of the factors that mention it. They are multiplied, the variable is summed out,
and the result goes into the bucket of its next variable. The cost is the total size of those
products, which is exponential in the width of the order.

A factor is an array of shape (*its variables' states, *batch). The batch may have several axes,
which broadcast between factors. A `Plan` depends only on the factors' variables, so it is made once
for all networks of one shape, and it knows its time and memory before any array is allocated.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from ..numerics import MAX_WORK, Array, log, most_floats, require_within
from .ordering import choose_order

Scope = tuple[int, ...]
"""The variables of a factor, by number, in the order of its axes."""

_PLANS_KEPT = 4096  # planning takes several times as long as the sum over a small network
_EXPECTED_USES = 30  # of one plan, over trials and queries, which sets the search for an order
_MEND = "Observe or force more of the variables, or use a network with fewer links."


class Bucket(NamedTuple):
    """One step. Each input is a factor's number, and the shape that lines its axes up.

    The variable to be summed out has the first axis. The result is numbered after all the
    factors and the results of the earlier buckets.
    """

    variable: int
    inputs: list[tuple[int, tuple[int, ...]]]


class Plan(NamedTuple):
    """How to sum one shape of product. The costs are counts of floats, for a batch of one."""

    axes: list[tuple[int, ...]]  # for each factor, what puts its axes in the order of the buckets
    buckets: list[Bucket]
    work: float  # in all the buckets' products
    peak: float  # held at once
    widest: float  # in the largest of those products

    def require_affordable(self, batch: float) -> None:
        """Refuse a sum that is past the memory budget, or would take too long for this batch."""
        what = "Summing out the unseen variables"
        require_within(self.peak, most_floats(), what + " holds {} numbers at once", _MEND)
        require_within(self.work * batch, MAX_WORK, what + " takes {} operations", _MEND)


@lru_cache(_PLANS_KEPT)
def plan_sum(sizes: tuple[int, ...], scopes: tuple[Scope, ...]) -> Plan:
    """Plan the sum over variables with these numbers of states. Each must be in some scope."""
    order = choose_order(sizes, scopes, _EXPECTED_USES)
    if order.entries == math.inf:
        return Plan([], [], math.inf, math.inf, math.inf)
    turn = {variable: place for place, variable in enumerate(order.variables)}
    waiting: dict[int, list[tuple[int, set[int]]]] = {variable: [] for variable in turn}

    def entries(scope: set[int]) -> int:
        return math.prod(sizes[variable] for variable in scope)

    def put(number: int, scope: set[int]) -> None:
        if scope:
            waiting[min(scope, key=turn.__getitem__)].append((number, scope))

    axes = []
    for number, scope in enumerate(scopes):
        put(number, set(scope))
        axes.append(tuple(np.argsort([turn[variable] for variable in scope]).tolist()))

    buckets: list[Bucket] = []
    widest = 0
    held = peak = sum(entries(set(scope)) for scope in scopes)
    for variable, neighbours in zip(order.variables, order.neighbours):
        layout = [variable, *sorted(neighbours, key=turn.__getitem__)]
        factors = sorted(waiting[variable], key=lambda factor: entries(factor[1]))  # small first
        inputs = [
            (number, tuple(sizes[axis] if axis in scope else 1 for axis in layout))
            for number, scope in factors
        ]
        put(len(scopes) + len(buckets), neighbours)
        buckets.append(Bucket(variable, inputs))
        peak = max(peak, held + 2 * entries(neighbours))  # the sum so far, and the next term
        widest = max(widest, entries(set(layout)))
        held += entries(neighbours) - sum(entries(s) for n, s in factors if n >= len(scopes))
    return Plan(axes, buckets, order.entries, peak, widest)


def log_sum(plan: Plan, factors: Sequence[Array]) -> Array:
    """log Σ ∏ factors, with the shape of the batch.

    Plain products are several times faster than sums of logs, and as exact unless one underflows.
    The processor reports that, and then the sum is done again in logs.
    """
    try:
        with np.errstate(under="raise"):
            return log(_eliminate(plan, factors, np.multiply, np.add))
    except FloatingPointError:
        pass  # Leaving the handler frees the first attempt's arrays.
    return _eliminate(plan, [log(factor) for factor in factors], np.add, np.logaddexp)


def _eliminate(plan: Plan, factors: Sequence[Array], times: np.ufunc, plus: np.ufunc) -> Array:
    """Follow a plan, with these operations for the product and the sum."""
    batch_axes = factors[0].ndim - len(plan.axes[0])
    pool = {
        number: factor.transpose(*axes, *range(len(axes), factor.ndim))
        for number, (factor, axes) in enumerate(zip(factors, plan.axes))
    }
    for result, bucket in enumerate(plan.buckets, len(factors)):
        inputs = []
        for number, shape in bucket.inputs:
            factor = pool.pop(number)
            inputs.append(factor.reshape(shape + factor.shape[factor.ndim - batch_axes :]))
        # One state of the variable at a time, so that the whole product is never held.
        pool[result] = reduce(plus, (reduce(times, at_state) for at_state in zip(*inputs)))
    return reduce(times, pool.values())  # one for each part of the graph that stands alone
