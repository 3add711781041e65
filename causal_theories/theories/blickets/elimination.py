"""Variable elimination over small integer variables, with the parameters as a batch axis."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...networks.ordering import Order
from ...numerics import Array, draw, log, logsumexp, most_floats, require_within, restored
from ..search import best_first


class Factor(NamedTuple):
    """A function of some variables: the row Σ step × state of ``values``, which is (rows, batch).

    A trial's factor depends on a sum of states, so it is a strided view and is never written out.
    """

    values: Array
    steps: dict[int, int]


class Tree:
    """The buckets of an order. Each table's axes are in that order, so none is ever transposed."""

    def __init__(self, sizes: Sequence[int], order: Order) -> None:
        self.sizes, self.entries = sizes, order.entries
        self.place = place = [0] * len(sizes)
        for i, v in enumerate(order.variables):
            place[v] = i
        self.scopes = [
            [v, *sorted(around, key=place.__getitem__)]
            for v, around in zip(order.variables, order.neighbours)
        ]
        # For each bucket: its parent, its message's shape there, and the parent's other axes.
        self.links: list[Any] = []
        for scope, around in zip(self.scopes, order.neighbours):
            above = self.scopes[place[scope[1]]] if around else []
            shape = [sizes[u] if u in around else 1 for u in above]
            others = tuple(i for i, u in enumerate(above) if u not in around)
            self.links.append((place[scope[1]], (*shape, -1), others) if around else None)

    def forward(
        self, factors: Sequence[Factor], join: np.ufunc, merge: np.ufunc
    ) -> tuple[list[Array], list[Array]]:
        """Each bucket's product by ``join``, and its message by ``merge`` over its variable."""
        sizes, scopes, place = self.sizes, self.scopes, self.place.__getitem__
        waiting: list[list[Array]] = [[] for _ in scopes]
        for values, steps in factors:
            bucket = min(map(place, steps))
            row, batch = values.shape[1] * 8, values.shape[1]
            shape = [sizes[u] if u in steps else 1 for u in scopes[bucket]]
            strides = [steps.get(u, 0) * row for u in scopes[bucket]]
            waiting[bucket].append(np.ndarray((*shape, batch), float, values, 0, (*strides, 8)))
        products, messages = [], []
        for parts, link in zip(waiting, self.links):
            if len(parts) > 2:
                parts.sort(key=np.size)
            product = parts[0]
            for part in parts[1:]:
                product = join(product, part, order="C")
            parts.clear()
            two = len(product) == 2
            message = merge(product[0], product[1]) if two else merge.reduce(product, 0)
            products.append(product)
            messages.append(message)
            if link:
                waiting[link[0]].append(message.reshape(link[1]))
        return products, messages

    def roots(self, messages: list[Array]) -> list[Array]:
        """The messages that leave each independent component."""
        return [message for message, link in zip(messages, self.links) if not link]

    def backward(
        self, products: list[Array], messages: list[Array], logs: bool, out: Array
    ) -> None:
        """Fill ``out`` with the posterior mean state of the first variables."""
        add = np.add.reduce
        for i in range(len(products) - 1, -1, -1):
            link, v, message = self.links[i], self.scopes[i][0], messages.pop()
            above = (
                1.0
                if not link
                else add(products[link[0]], link[2])
                if link[2]
                else products[link[0]]
            )
            if logs:
                products[i] = belief = np.exp(products[i] - message) * above
            else:
                products[i] = belief = products[i] * (above / (message + 1e-305))
            if v < len(out):
                if len(belief) == 2:
                    out[v] = add(belief[1].reshape(-1, belief.shape[-1]))
                else:
                    states = belief.reshape(len(belief), -1, belief.shape[-1]).sum(1)
                    out[v] = np.arange(len(belief)) @ states

    def chunks(self, factors: Sequence[Factor], columns: Array) -> Iterator[tuple[Array, Any]]:
        """Split columns of the batch so that the tables fit the cache, or else the budget."""
        size = int(max(2**19 / self.entries, min(16, most_floats() / self.entries), 1))
        for start in range(0, len(columns), size):
            some = columns[start : start + size]
            yield some, _mapped(factors, lambda v: v.take(some, 1) if v.shape[1] > 1 else v)  # noqa: B023

    def solve(self, factors: Sequence[Factor], batch: int, wanted: int) -> tuple[Array, Array]:
        """The log of the sum, and the mean state of the first ``wanted`` variables.

        Products are much faster than logs. With each factor scaled to at most 1, whatever
        underflows is under 1e-300, so a sum far above that is right. Others are redone in logs.
        """
        total, means = np.zeros(batch), np.zeros((wanted, batch))
        columns = np.arange(batch)
        if self.entries * batch > 64 * len(self.sizes) and len(self.sizes) < 500:
            peaks = _mapped(factors, lambda values: values.max(0))
            total += sum(peak for peak, _ in peaks)
            scaled = _mapped(factors, lambda values: np.exp(values - values.max(0)))
            safe = np.zeros(batch, bool)
            for some, part in self.chunks(scaled, columns):
                products, messages = self.forward(part, np.multiply, np.add)
                sums = sum(map(log, self.roots(messages)))
                total[some] += sums
                safe[some] = sums > sum(map(np.log, self.sizes)) - 620
                if wanted and safe[some].any():
                    self.backward(products, messages, False, means[:, some[0] : some[-1] + 1])
            columns = columns[~safe]
        for some, part in self.chunks(factors, columns):
            products, messages = self.forward(part, np.add, np.logaddexp)
            total[some] = sum(self.roots(messages))
            if wanted:
                found = np.empty((wanted, len(some)))
                self.backward(products, messages, True, found)
                means[:, some] = found
        return restored(total), means

    def sample(self, factors: Sequence[Factor], picks: Array, rng: np.random.Generator) -> Array:
        """The states of all variables, as (variables, picks), each drawn given those after it."""
        states = np.zeros((len(self.sizes), len(picks)), np.intp)
        for some, part in self.chunks(factors, np.arange(picks.max() + 1)):
            here = np.flatnonzero((picks >= some[0]) & (picks <= some[-1]))
            products = self.forward(part, np.add, np.logaddexp)[0]
            for (v, *rest), product in zip(self.scopes[::-1], products[::-1]):
                columns = (picks[here] - some[0]) % product.shape[-1]
                states[v, here] = draw(product[:, *(states[u, here] for u in rest), columns], rng)
        return states

    def search(self, factors: Sequence[Factor], log_weights: Array) -> Iterator[Array]:
        """States of all variables, best first by their weighted sum over the batch.

        Max-product messages give each partial state's best completion for each of the batch. The
        weighted sum of those bounds every completion, which makes this an A* search.
        """
        require_within(
            self.entries * len(log_weights),
            2 * most_floats(),
            "Ranking the structures needs tables of {} numbers",
            "Use causes(), probability() or sample(), or fix a parameter.",
        )
        products, messages = self.forward(factors, np.add, np.maximum)
        last = len(products) - 1
        depths = [[last - self.place[u] for u in scope[1:]] for scope in self.scopes]

        def children(node: Any) -> Iterator[tuple[float, Any]]:
            bound, chosen, depth, state = node
            if depth:
                # The first child to be expanded takes over its parent's list.
                chosen = chosen if len(chosen) < depth else chosen[: depth - 1]
                chosen.append(state)
            i = last - depth
            at = tuple(chosen[d] for d in depths[i])
            bounds = bound + (products[i][:, *at] - messages[i][at])
            scores = logsumexp(bounds)
            for state in np.argsort(-scores, kind="stable").tolist():
                yield scores[state], (bounds[state], chosen, depth + 1, state)

        root: Any = (log_weights + sum(self.roots(messages)), [], 0, 0)
        for _, chosen, depth, state in best_first(root, children, last + 1, len(log_weights)):
            yield np.array([state, *chosen[: depth - 1][::-1]])[self.place]


def _mapped(factors: Sequence[Factor], change: Callable[[Array], Array]) -> list[Factor]:
    """Change the values of all factors, once for each array that they share."""
    arrays = {id(values): values for values, _ in factors}
    changed = {key: change(values) for key, values in arrays.items()}
    return [Factor(changed[id(values)], steps) for values, steps in factors]
