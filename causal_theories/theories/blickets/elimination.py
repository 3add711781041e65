"""Bucket elimination (Dechter 1999) over small integer variables, for a batch of parameters.

Each variable has a bucket. Taken in order, a bucket multiplies the factors and the messages that
wait in it, sums out its variable, and sends the result to the bucket of the next variable that is
left. A pass backwards then gives marginals or draws. With max in place of the sum, the messages
guide a search for the best states.

Time and memory are those of the buckets' products: `Order.entries` for each of the batch, which is
exponential in the width of the order. A product has an axis for each variable of its bucket's
scope, in the order of elimination, and then the batch. Its message lacks the first axis.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...networks.ordering import Order
from ...numerics import BLOCK, Array, draw, log, logsumexp, most_floats, require_within, restored
from ..search import best_first
from .factors import StridedFactor

_CACHED_FLOATS = 2**19  # in one pass's tables, so that they stay in the processor's cache
_FEWEST_COLUMNS = 16  # in one pass if memory allows, since NumPy is slow on a short last axis

# Plain products are much faster than sums of logs, but scaling the factors has a cost of its own.
_LEAST_ENTRIES_TO_SCALE = 64  # for each variable
_MOST_VARIABLES_TO_SCALE = 500  # a product of more would nearly always underflow

# With each factor at most 1, a term that underflows is below e^-708. So if the mean term is above
# e^-620, all the lost terms together are far below the sum's rounding error.
_LEAST_SAFE_LOG = -620
_TINY = 1e-305  # added to a divisor that may be 0, whose numerator is then 0 too


class _Route(NamedTuple):
    """Where a bucket sends its message."""

    parent: int  # the bucket that takes it
    shape: tuple[int, ...]  # its shape there, with 1 for each variable that it lacks
    other_axes: tuple[int, ...]  # the axes of those variables


class _Pass(NamedTuple):
    """The tables of a forward pass over some columns of the batch."""

    columns: Array
    log_total: Array
    products: list[Array]
    messages: list[Array]
    in_logs: bool


class _Prefix(NamedTuple):
    """A node of the search: states for the last ``depth`` variables of the order."""

    bounds: Array  # the log-weight of the best completion, for each of the batch
    earlier: list[int]  # starts with all the states but the newest. Nodes share it
    newest: int
    depth: int


class BucketTree:
    """The buckets of an order, for any factors with the scopes from which it was chosen.

    Attributes
    ----------
    sizes
        The number of states of each variable.
    bucket_of
        Each variable's place in the order.
    scopes
        For each bucket, its own variable and then the others of its product.
    routes
        For each bucket, where its message goes. The last bucket of a connected part has None.
    """

    def __init__(self, sizes: Sequence[int], order: Order) -> None:
        self.sizes, self.entries = sizes, order.entries
        self.bucket_of = [0] * len(sizes)
        for bucket, variable in enumerate(order.variables):
            self.bucket_of[variable] = bucket
        self.scopes = [
            [variable, *sorted(neighbours, key=self.bucket_of.__getitem__)]
            for variable, neighbours in zip(order.variables, order.neighbours)
        ]
        self.routes: list[_Route | None] = []
        for scope, neighbours in zip(self.scopes, order.neighbours):
            if not neighbours:
                self.routes.append(None)
                continue
            parent = self.bucket_of[scope[1]]
            shape = [sizes[v] if v in neighbours else 1 for v in self.scopes[parent]]
            other_axes = [axis for axis, v in enumerate(self.scopes[parent]) if v not in neighbours]
            self.routes.append(_Route(parent, (*shape, -1), tuple(other_axes)))

    def solve(
        self, factors: Sequence[StridedFactor], batch: int, wanted: int
    ) -> tuple[Array, Array]:
        """The log of the sum, and the mean state of each of the first ``wanted`` variables."""
        log_total, means = np.empty(batch), np.empty((wanted, batch))
        for forward in self._passes(factors, np.arange(batch)):
            log_total[forward.columns] = forward.log_total
            if wanted:
                means[:, forward.columns] = self._mean_states(forward, wanted)
        return restored(log_total), means

    def sample(
        self, factors: Sequence[StridedFactor], picks: Array, wanted: int, rng: np.random.Generator
    ) -> Array:
        """States of the first ``wanted`` variables, as (variables, picks). A pick is a column."""
        states = np.zeros((wanted, len(picks)), np.intp)
        step = max(1, BLOCK // (len(self.sizes) + max(self.sizes)))
        for forward in self._passes(factors, np.unique(picks)):
            covered = np.flatnonzero(np.isin(picks, forward.columns))
            for start in range(0, len(covered), step):
                some = covered[start : start + step]
                columns = np.searchsorted(forward.columns, picks[some])
                states[:, some] = self._drawn_states(forward, columns, rng)[:wanted]
        return states

    def search(self, factors: Sequence[StridedFactor], log_weights: Array) -> Iterator[Array]:
        """States of all the variables, best first by their weighted sum over the batch.

        Max-product messages give a prefix's best completion for each of the batch. The weighted sum
        of those is at least that of any one completion, as A* search requires.
        """
        require_within(
            self.entries * len(log_weights),
            2 * most_floats(),
            "Ranking the structures needs tables of {} numbers",
            "Use causes(), probability() or sample(), or fix a parameter.",
        )
        products, messages = self._forward(factors, np.add, np.maximum)
        last = len(products) - 1
        depths_of_others = [[last - self.bucket_of[v] for v in scope[1:]] for scope in self.scopes]

        def children(prefix: _Prefix) -> Iterator[tuple[float, _Prefix]]:
            states = prefix.earlier
            if prefix.depth > 0:
                # A copy at each level would make a long chain quadratic. So the first sibling to be
                # expanded extends the list in place, and only the later ones copy it.
                if len(states) >= prefix.depth:
                    states = states[: prefix.depth - 1]
                states.append(prefix.newest)
            bucket = last - prefix.depth
            others: tuple[Any, ...] = tuple(states[depth] for depth in depths_of_others[bucket])
            bounds = prefix.bounds + (products[bucket][:, *others] - messages[bucket][others])
            scores = logsumexp(bounds)
            for state in np.argsort(-scores, kind="stable").tolist():
                yield scores[state], _Prefix(bounds[state], states, state, prefix.depth + 1)

        root = _Prefix(log_weights + sum(self._root_messages(messages)), [], 0, 0)
        for leaf in best_first(root, children, last + 1, len(log_weights)):
            by_bucket = [leaf.newest, *reversed(leaf.earlier[:last])]
            yield np.array(by_bucket)[self.bucket_of]

    def _passes(self, factors: Sequence[StridedFactor], columns: Array) -> Iterator[_Pass]:
        """Forward passes that cover these columns, which are in increasing order.

        Plain products are tried first. A column that may have underflowed comes again in logs, and
        that later pass overrules the earlier one.
        """
        variables = len(self.sizes)
        large = self.entries * len(columns) > _LEAST_ENTRIES_TO_SCALE * variables
        if large and variables < _MOST_VARIABLES_TO_SCALE:
            peaks = _mapped(factors, lambda logs: logs.max(0))
            log_scale = sum((peak.values for peak in peaks), np.zeros(1))
            scaled = _mapped(factors, lambda logs: np.exp(logs - logs.max(0)))
            least_safe = np.log(self.sizes).sum() + _LEAST_SAFE_LOG
            unsafe = []
            for some, part in self._chunks(scaled, columns):
                products, messages = self._forward(part, np.multiply, np.add)
                log_sum = sum(map(log, self._root_messages(messages)), np.zeros(len(some)))
                unsafe.append(some[log_sum <= least_safe])
                if len(unsafe[-1]) < len(some):
                    yield _Pass(some, log_sum + _taken(log_scale, some), products, messages, False)
            columns = np.concatenate(unsafe)
        for some, part in self._chunks(factors, columns):
            products, messages = self._forward(part, np.add, np.logaddexp)
            log_total = sum(self._root_messages(messages), np.zeros(1))
            yield _Pass(some, log_total, products, messages, True)

    def _chunks(
        self, factors: Sequence[StridedFactor], columns: Array
    ) -> Iterator[tuple[Array, list[StridedFactor]]]:
        """A few columns at a time, with the factors at those columns."""
        fit_in_memory = min(_FEWEST_COLUMNS, most_floats() / self.entries)
        step = int(max(_CACHED_FLOATS / self.entries, fit_in_memory, 1))
        for start in range(0, len(columns), step):
            some = columns[start : start + step]
            yield some, _mapped(factors, partial(_taken, columns=some))

    def _forward(
        self, factors: Sequence[StridedFactor], multiply: np.ufunc, add: np.ufunc
    ) -> tuple[list[Array], list[Array]]:
        """Each bucket's product and message, in the semiring of these two operations."""
        sizes, scopes, bucket_of = self.sizes, self.scopes, self.bucket_of.__getitem__
        waiting: list[list[Array]] = [[] for _ in scopes]
        for values, steps in factors:
            # A view with an axis for each variable of the bucket. No table is ever transposed.
            bucket = min(map(bucket_of, steps))
            batch, item = values.shape[1], values.itemsize
            shape = [sizes[v] if v in steps else 1 for v in scopes[bucket]]
            strides = [steps.get(v, 0) * batch * item for v in scopes[bucket]]
            waiting[bucket].append(np.ndarray((*shape, batch), float, values, 0, (*strides, item)))
        products, messages = [], []
        for parts, route in zip(waiting, self.routes):
            if len(parts) > 2:
                parts.sort(key=np.size)  # small ones first, while the product is still small
            product = parts[0]
            for part in parts[1:]:
                product = multiply(product, part, order="C")
            parts.clear()
            # Nearly every variable is binary, and for those one call is faster than a reduction.
            message = add(product[0], product[1]) if len(product) == 2 else add.reduce(product, 0)
            products.append(product)
            messages.append(message)
            if route:
                waiting[route.parent].append(message.reshape(route.shape))
        return products, messages

    def _root_messages(self, messages: list[Array]) -> list[Array]:
        """The total of each connected part."""
        return [message for message, route in zip(messages, self.routes) if not route]

    def _mean_states(self, forward: _Pass, wanted: int) -> Array:
        """The backward pass, as (variables, columns). To save memory it uses up the forward one."""
        means = np.empty((wanted, len(forward.columns)))
        tables = forward.products  # each in turn becomes the joint posterior of its scope
        total = np.add.reduce
        for bucket in reversed(range(len(tables))):
            route, message = self.routes[bucket], forward.messages.pop()
            others: Array | float = 1.0  # the posterior of the scope's other variables
            if route:
                others = tables[route.parent]
                if route.other_axes:
                    others = total(others, route.other_axes)
            if forward.in_logs:
                posterior = np.exp(tables[bucket] - message) * others
            else:
                posterior = tables[bucket] * (others / (message + _TINY))
            tables[bucket] = posterior
            variable, states = self.scopes[bucket][0], len(posterior)
            if variable >= wanted:
                continue
            if states == 2:
                means[variable] = total(posterior[1].reshape(-1, posterior.shape[-1]))
            else:
                marginal = posterior.reshape(states, -1, posterior.shape[-1]).sum(1)
                means[variable] = np.arange(states) @ marginal
        return means

    def _drawn_states(self, forward: _Pass, columns: Array, rng: np.random.Generator) -> Array:
        """Draw each variable given those after it in the order, as (variables, columns)."""
        states = np.zeros((len(self.sizes), len(columns)), np.intp)
        for (variable, *others), product in zip(reversed(self.scopes), reversed(forward.products)):
            weights = product[:, *(states[v] for v in others), columns % product.shape[-1]]
            states[variable] = draw(weights if forward.in_logs else log(weights), rng)
        return states


def _taken(values: Array, columns: Array) -> Array:
    """Some columns of the batch. A batch of size 1 stands for them all."""
    return values if values.shape[-1] == 1 else values.take(columns, -1)


def _mapped(
    factors: Sequence[StridedFactor], change: Callable[[Array], Array]
) -> list[StridedFactor]:
    """The factors with changed values. An array that several share is changed once."""
    arrays = {id(values): values for values, _ in factors}
    changed = {key: change(values) for key, values in arrays.items()}
    return [StridedFactor(changed[id(values)], steps) for values, steps in factors]
