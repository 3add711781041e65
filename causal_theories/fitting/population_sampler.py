"""The posterior of a population and of its people, by importance sampling at both levels.

This is IS² (Tran et al., arXiv:1906.06020) on scrambled Sobol points, with proposals that are found
by population Monte Carlo. In each round, people get fresh nodes from their own proposals, the
population is fitted to those nodes, and each proposal is refitted to its person's posterior.

1. Small rounds close in from the prior, with the population at its mode.
2. Larger rounds average over the population's uncertainty. They go on for each person until the
   nodes are worth `_PERSON_SIZE` independent draws.
3. Populations are drawn until they are worth `_POPULATION_SIZE`.

A person's likelihood is evaluated at about 500 to 2,000 points, for one to four unknowns.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

import numpy as np

from ..errors import NotConverged
from ..numerics import Array, normalised
from .hierarchy import Hierarchy
from .parallel import Outcomes
from .person_integrals import Nodes
from .proposals import Proposal, effective_size, even_places, tempered

_PERSON_SIZE = 150  # which leaves an error of a few hundredths of a person's posterior sd
_POPULATION_SIZE = 800  # which leaves under a tenth of a posterior sd in the ends of an interval
_USABLE_SHARE = 0.1  # of those sizes: with less even at the limits, the answer is refused
_MOST_NODES, _FIRST_DRAWS, _MOST_DRAWS = 2**13, 2**9, 2**14
_MOST_SMALL_ROUNDS, _MOST_LARGE_ROUNDS = 25, 10
_SMALL_ROUND = 64  # nodes for one unknown, which double with every two more
_FITTED_SHARE = 1 / 8  # of a small round: the fewest points that a proposal is fitted to
_FROM_POPULATION = 1 / 8  # of the nodes, so that no optimum of a person's is lost for good
_MOST_NARROWING = 3  # of an sd among people in one round, as a few nodes can mimic a narrow one
_AVERAGED = 64  # populations, over which a person's weights are averaged
_REACH = 0.5  # nodes must suit the posterior to this power, so that its tails are not cut short
_LATTICE_STEPS = 8  # at least, in one sd of a person's posterior

Evaluate = Callable[[Mapping[Hashable, Array]], Outcomes[Array]]
"""From some people's points to their log-likelihoods, or to why there are none."""


class PopulationSample(NamedTuple):
    """Weighted populations, and each person's nodes with their posterior weights."""

    hierarchy: Hierarchy
    populations: Array
    weights: Array
    nodes: dict[Hashable, Nodes]
    node_weights: dict[Hashable, Array]
    failures: dict[Hashable, str]


class PopulationSampler:
    """One run of the algorithm. ``hierarchy_of`` is called again whenever someone fails."""

    def __init__(
        self,
        people: list[Hashable],
        hierarchy_of: Callable[[list[Hashable]], Hierarchy],
        evaluate: Evaluate,
    ) -> None:
        self.hierarchy_of, self.evaluate = hierarchy_of, evaluate
        self.hierarchy, self.rng = hierarchy_of(people), np.random.default_rng(0)
        self.likely = self.hierarchy.broad[None]  # populations that are equally likely
        self.proposals = {person: self._expected(place) for place, person in enumerate(people)}
        self.nodes: dict[Hashable, Nodes] = {}
        self.weights: dict[Hashable, Array] = {}
        self.failures: dict[Hashable, str] = {}
        self.small = _SMALL_ROUND * 2 ** (len(self.hierarchy.units) // 2)

    def run(self) -> PopulationSample:
        """Go through the three stages."""
        self._close_in()
        counts = dict.fromkeys(self.proposals, 2 * self.small)
        for _ in range(_MOST_LARGE_ROUNDS):
            self._draw_nodes(counts)
            self._add_controls()
            proposal = self._draw_populations(self._approximation(), _FIRST_DRAWS, _REACH)[0]
            counts = self._counts_needed(self._refit_people())
            if not counts:
                break

        count = 2 * _FIRST_DRAWS
        while True:
            proposal, populations, weights = self._draw_populations(proposal, count)
            size = effective_size(weights)
            if size >= _POPULATION_SIZE or count >= _MOST_DRAWS:
                break
            count *= 2
        sizes = self._refit_people()
        _require_usable(size / _POPULATION_SIZE, "the population")
        for person, size in sizes.items():
            _require_usable(size / _PERSON_SIZE, repr(person))
        return PopulationSample(
            self.hierarchy, populations, weights, self.nodes, self.weights, self.failures
        )

    def _close_in(self) -> None:
        """Small rounds, until no sd is held back and nearly everyone's weights are usable."""
        for _ in range(_MOST_SMALL_ROUNDS):
            self._draw_nodes(dict.fromkeys(self.proposals, self.small))
            before = self.hierarchy.sds(self.likely[0])
            self.likely = self._approximation().mean[None]
            narrowing = (before / self.hierarchy.sds(self.likely[0])).max()
            sizes = list(self._refit_people().values())
            usable = np.quantile(sizes, 0.1) >= _FITTED_SHARE * self.small
            if usable and narrowing < math.sqrt(_MOST_NARROWING):
                return

    def _counts_needed(self, sizes: Mapping[Hashable, float]) -> dict[Hashable, int]:
        """How many nodes to give each person who needs better ones."""
        counts = {}
        for person, size in sizes.items():
            if size < _PERSON_SIZE:
                counts[person] = min(2 * len(self.weights[person]), _MOST_NODES)
        return counts

    def _expected(self, place: int) -> Proposal:
        """What the likely populations expect of a person, without the person's own data."""
        means, sds = self.hierarchy.normals(self.likely, place)
        covariance = np.cov(means, rowvar=False, bias=True) + np.diag((sds**2).mean(axis=0))
        return Proposal.of(means.mean(axis=0), covariance)

    def _draw_nodes(self, counts: Mapping[Hashable, int]) -> None:
        """Replace these people's nodes. Fresh ones keep each marginal likelihood unbiased."""
        points, log_densities, rounded = {}, {}, {}
        for place, (person, own) in enumerate(self.proposals.items()):
            if person not in counts:
                continue
            expected = self._expected(place)
            places = even_places(counts[person], 1 + len(own.mean), self.rng)
            is_own = places[:, :1] >= _FROM_POPULATION
            points[person] = np.where(is_own, own.at(places[:, 1:]), expected.at(places[:, 1:]))
            log_densities[person] = np.logaddexp(
                math.log1p(-_FROM_POPULATION) + own.log_density(points[person]),
                math.log(_FROM_POPULATION) + expected.log_density(points[person]),
            )
            rounded[person] = _on_lattice(points[person], own)
        results, failures = self.evaluate(rounded)
        for person, log_likelihoods in results.items():
            log_volumes = -log_densities[person] - math.log(counts[person])
            self.nodes[person] = Nodes(points[person], log_volumes, log_likelihoods)
        if failures:
            self.failures |= failures
            for person in failures:
                del self.proposals[person]
                self.nodes.pop(person, None)
                self.weights.pop(person, None)
            self.hierarchy = self.hierarchy_of(list(self.proposals))

    def _add_controls(self) -> None:
        """Fit each person's likelihood with a Gaussian, where the person is likely to be."""
        for place, (person, nodes) in enumerate(self.nodes.items()):
            if nodes.control is None:
                normals = self.hierarchy.normals(self.likely, place)
                weights = tempered(nodes.log_weights(*normals), len(nodes.points) / 4)
                self.nodes[person] = nodes.controlled(weights, *normals)

    def _approximation(self) -> Proposal:
        start = self.likely.mean(axis=0)
        least_sds = self.hierarchy.sds(start) / _MOST_NARROWING
        return self.hierarchy.approximation(list(self.nodes.values()), start, least_sds)

    def _draw_populations(
        self, proposal: Proposal, count: int, power: float = 1
    ) -> tuple[Proposal, Array, Array]:
        """A better proposal, and populations with their weights. They renew the ``likely``.

        Those are from the posterior raised to a ``power``.
        """
        populations = proposal.at(even_places(count, self.hierarchy.size, self.rng))
        log_posterior = self.hierarchy.log_posterior(populations, list(self.nodes.values()))
        log_weights = log_posterior - proposal.log_density(populations)
        weights = normalised(log_weights)[1]
        widened = normalised(log_weights + (power - 1) * log_posterior)[1]
        self.likely = resampled(populations, widened, _AVERAGED)
        better = proposal.refitted(populations, log_weights, _FITTED_SHARE * _FIRST_DRAWS)
        return better, populations, weights

    def _refit_people(self) -> dict[Hashable, float]:
        """Weigh each person's nodes, refit the proposals, and say what the nodes are worth."""
        least_size = _FITTED_SHARE * self.small
        for place, (person, nodes) in enumerate(self.nodes.items()):
            logs = nodes.log_weights(*self.hierarchy.normals(self.likely, place))
            self.proposals[person] = self.proposals[person].refitted(nodes.points, logs, least_size)
            self.weights[person] = np.exp(logs)
        return {person: effective_size(weights) for person, weights in self.weights.items()}


def _on_lattice(points: Array, proposal: Proposal) -> Array:
    """Points rounded so that many of them, and many people, share an evaluation of the model.

    Each step is a power of 2. Rounding adds at most 0.13% to the variance of a posterior.
    """
    conditional_sds = np.diag(np.linalg.inv(proposal.covariance)) ** -0.5
    steps = 2 ** np.floor(np.log2(conditional_sds / _LATTICE_STEPS))
    return np.round(points / steps) * steps


def resampled(points: Array, weights: Array, count: int) -> Array:
    """``count`` equally weighted points, by systematic resampling along the first axis."""
    order = np.argsort(points[:, 0])  # in Sobol's own order, every 2^k-th point is in one corner
    levels = (np.arange(count) + 0.5) / count * weights.sum()
    return points[order[np.searchsorted(np.cumsum(weights[order]), levels)]]


def _require_usable(share: float, whose: str) -> None:
    if share < _USABLE_SHARE:
        raise NotConverged(
            f"The parameters of {whose} could not be integrated out. They may trade off against "
            "one another: hold one at a number, narrow the bounds, or drop pooling=."
        )
