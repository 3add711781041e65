"""Plan a model's elimination, and choose between that and enumeration by estimated cost.

``nodes`` is the number of values of the parameters for which the sum will be needed.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import combinations, islice, product

import numpy as np

from ...networks.ordering import Order, choose_order
from ...numerics import Array, most_floats, restored
from . import enumeration
from .elimination import BucketTree
from .factoring import CauseFactors
from .factors import NoSmallFactors
from .model import CauseModel

# For each engine, the joint states past which a trial becomes a chain. Whole trials are best unless
# they are huge, but chains sometimes allow a narrower order, so a costly plan tries those too.
_WIDEST = {"elimination": (2**14, 2**4), "chains": (0,)}
_CHEAP_ENOUGH = 1e8  # array operations, below which a second plan would cost more than it saves
_WORTH_MERGING = 5e9  # operations: several times what the largest merge of histograms takes
_NEVER_CHAINED = 4  # objects in a trial: they have at most 2^4 joint states

_COST_OF_BUCKET = 25_000  # the interpreter's work for one variable, in array operations
_NODES_PER_PASS = 2000  # roughly, for counting how often that work is done
_COST_OF_ENTRY = 4  # a product and a sum, forwards and backwards


class EliminationPlan:
    """A model's factors with an order of elimination. It raises `NoSmallFactors` if there is none.

    ``earlier`` is the plan for another batch of the same data. Choosing an order is slow, so its
    order is used again if the factors have the same scopes.
    """

    def __init__(
        self, graph: CauseFactors, nodes: float, earlier: EliminationPlan | None = None
    ) -> None:
        self.graph = graph
        self.outline = (graph.sizes.copy(), [tuple(factor.steps) for factor in graph.factors])
        if earlier is not None and earlier.outline != self.outline:
            earlier = None
        self.order: Order = earlier.order if earlier else self._choose_order(nodes)
        if graph.needs_total:
            graph.add_total(self.order)
        self.tree: BucketTree
        if earlier and earlier.tree.sizes == graph.sizes:
            self.tree = earlier.tree
        elif graph.needs_total:
            self.tree = BucketTree(graph.sizes, self._choose_order(nodes))
        else:
            self.tree = BucketTree(graph.sizes, self.order)

    def _choose_order(self, nodes: float) -> Order:
        scopes = [factor.steps for factor in self.graph.factors]
        order = choose_order(self.graph.sizes, scopes, nodes)
        if order.entries == math.inf:
            raise NoSmallFactors
        return order

    def solve(self, marginals: bool) -> tuple[Array, Array]:
        """The log evidence, and if asked each undecided object's probability of being a cause."""
        graph, model = self.graph, self.graph.model
        wanted = len(graph.groups) if marginals else 0
        log_total, means = self.tree.solve(graph.factors, model.batch, wanted)
        if marginals and len(graph.groups) < len(model.data.undecided):
            # The objects of a group share its mean number of causes equally.
            sizes = np.array([len(members) for members in graph.groups])
            shares = (means / sizes[:, None]).repeat(sizes, 0)
            means = shares[np.argsort([place for members in graph.groups for place in members])]
        return restored(log_total + graph.constant), means

    def sample(self, picks: Array, rng: np.random.Generator) -> Array:
        """The bits of one structure for each pick, as (picks, undecided objects)."""
        graph, model = self.graph, self.graph.model
        counts = self.tree.sample(graph.factors, picks % model.batch, len(graph.groups), rng)
        bits = np.zeros((len(picks), len(model.data.undecided)), bool)
        for members, causes in zip(graph.groups, counts):
            bits[:, members] = rng.permuted(np.arange(len(members)) < causes[:, None], axis=1)
        return bits

    def search(self, log_weights: Array, top: int) -> Array:
        """The bits of the ``top`` best structures. The factors must be those for ranking."""
        graph = self.graph

        def best_first() -> Iterator[Array]:
            for counts in self.tree.search(graph.factors, log_weights + graph.constant):
                # Every choice of that many causes in each group has the same weight.
                choices = [
                    islice(combinations(members, causes), top)
                    for members, causes in zip(graph.groups, counts)
                ]
                for chosen in product(*choices):
                    bits = np.zeros(len(graph.model.data.undecided), bool)
                    bits[[place for places in chosen for place in places]] = True
                    yield bits

        return np.array(list(islice(best_first(), top)))


def cheapest(model: CauseModel, nodes: float, engine: str) -> tuple[float, EliminationPlan | None]:
    """The array operations of the cheapest method that ``engine`` allows, and its plan.

    There is no plan for enumeration.
    """
    best_plan = None
    best_cost = math.inf if engine in _WIDEST else enumeration.cost(model, nodes)
    per_variable = _COST_OF_BUCKET * (1 + nodes // _NODES_PER_PASS)
    if engine == "enumeration":
        return enumeration.cost(model, nodes, merged=best_cost > _WORTH_MERGING), None
    if best_cost <= per_variable * len(model.data.undecided):
        return best_cost, None
    for widest in _WIDEST.get(engine, _WIDEST["elimination"]):
        try:
            plan = EliminationPlan(CauseFactors(model, widest), nodes)
        except NoSmallFactors:
            pass
        else:
            entries = plan.tree.entries
            cost = per_variable * len(plan.tree.sizes) + _COST_OF_ENTRY * entries * nodes
            if cost < best_cost and entries <= most_floats():
                best_cost, best_plan = cost, plan
        small_trials = all(len(trial.scope) <= _NEVER_CHAINED for trial in model.data.trials)
        if best_cost < _CHEAP_ENOUGH or small_trials:
            break
    if engine not in _WIDEST and best_cost > _WORTH_MERGING:
        merged = enumeration.cost(model, nodes, merged=True)
        if merged < best_cost:
            return merged, None
    return best_cost, best_plan
