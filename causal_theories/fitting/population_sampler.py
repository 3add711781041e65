"""The posterior of a population and of its people, by importance sampling at both levels.

This is IS² (Tran et al., arXiv:1906.06020) on scrambled Sobol points, with proposals that are found
by population Monte Carlo. In each round, people get fresh nodes from their own proposals, the
population is fitted to those nodes, and each proposal is refitted to its person's posterior.

1. Small rounds close in from the prior, with the population at its mode.
2. Larger rounds average over the population's uncertainty, widened so that the nodes reach past the
   ends of every interval. They go on for each person until the nodes are worth `_PERSON_SIZE`
   independent draws.
3. Populations are drawn until they are worth `_POPULATION_SIZE`. If they reach past those that the
   nodes were drawn for, stage 2 resumes.

Nodes and populations each go only where the other is, so together they can settle on part of a
ridge. Where unknowns trade off, in people's first nodes or in the population's means,
`_RIDGE_ROUNDS` further rounds aim at the posterior's far tails. If the first nodes show it, those
rounds start from the prior, and stage 1 is skipped.

A person's likelihood is evaluated at about 500 to 2,000 points for one to four unknowns, and at
3,000 or more on a ridge.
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
from .person_integrals import PersonNodes
from .proposals import Blend, LogisticProposal, effective_size, tempered
from .ridges import is_ridge, tail_emphasis

_PERSON_SIZE = 150  # which leaves an error of a few hundredths of a person's posterior sd
_POPULATION_SIZE = 800  # which leaves under a tenth of a posterior sd in the ends of an interval
_MOST_NOISE = 0.25  # variance of the log posterior's error among widened populations
_USABLE_SHARE = 0.25  # of those sizes: with less even at the limits, the answer is refused
_MOST_NODES, _FIRST_DRAWS, _MOST_DRAWS = 2**13, 2**9, 2**14
_MOST_SMALL_ROUNDS, _MOST_LARGE_ROUNDS = 25, 40
_SMALL_ROUND = 64  # nodes for one unknown, which double with every two more
_FITTED_SHARE = 1 / 8  # of a small round: the fewest points that a proposal is fitted to
_FROM_POPULATION = 1 / 8  # of the nodes, so that no optimum of a person's is lost for good
_MOST_NARROWING = 3  # of an sd among people in one round, as a few nodes can mimic a narrow one
_AVERAGED = 128  # populations, over which a person's weights are averaged
_RIDGE_ROUNDS = 10  # in which nodes and populations leapfrog along a ridge
_RIDGE_DRAWS = 2**11  # populations in each, enough to give a tail a part of the proposal
_SOUGHT_TAIL, _KEPT_TAIL = 0.0003, 0.005  # of the posterior: served in those rounds, and after
_SCOUTING = 2.5  # times as far as the likely populations: where some of every sample goes
_MOST_BEYOND = 0.01  # of the posterior, outside the range of those for which the nodes were drawn
_AIM = 0.75  # the power of the posterior to which the proposal for populations is fitted
_REACH = 0.5  # nodes must suit the posterior to this power, so that its tails are not cut short
_LATTICE_STEPS = 8  # at least, in one sd of a person's posterior

Evaluate = Callable[[Mapping[Hashable, Array]], Outcomes[Array]]
"""From some people's points to their log-likelihoods, or to why there are none."""


class PopulationSample(NamedTuple):
    """Weighted populations, and each person's nodes with their posterior weights."""

    hierarchy: Hierarchy
    populations: Array
    weights: Array
    nodes: dict[Hashable, PersonNodes]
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
        self.proposals = {who: Blend.of(self._expected(i)) for i, who in enumerate(people)}
        self.nodes: dict[Hashable, PersonNodes] = {}
        self.weights: dict[Hashable, Array] = {}
        self.failures: dict[Hashable, str] = {}
        self.on_ridge, self.ridge_rounds = False, 0
        self.small = _SMALL_ROUND * 2 ** (len(self.hierarchy.units) // 2)

    def run(self) -> PopulationSample:
        """Go through the stages."""
        self._close_in()
        populations, weights = self._spread_out()
        self.likely = resampled(populations, weights, _FIRST_DRAWS)
        _require_usable(effective_size(weights) / _POPULATION_SIZE, "the population")
        for person, size in self._refit_people().items():
            _require_usable(size / _PERSON_SIZE, repr(person))
        return PopulationSample(
            self.hierarchy, populations, weights, self.nodes, self.weights, self.failures
        )

    def _spread_out(self) -> tuple[Array, Array]:
        """Larger rounds, until the nodes serve the populations. Gives those, with their weights."""
        self._add_controls()
        # A ridge is approached from outside, since from its mode a sharp bend may never be passed.
        start = self.hierarchy.wide if self.on_ridge else self._approximation()
        proposal, draws = Blend.of(start), 2 * _FIRST_DRAWS
        for _ in range(2):  # Laplace's approximation has tails that are too short
            proposal = self._draw_populations(proposal, _FIRST_DRAWS)[0]
        self._refit_people()
        counts = dict.fromkeys(self.proposals, 2 * self.small)
        for _ in range(_MOST_LARGE_ROUNDS):
            if counts:
                served = self.likely
                self._draw_nodes(counts)
                self._add_controls()
            count = (_RIDGE_DRAWS if self.on_ridge else _FIRST_DRAWS) if counts else draws
            proposal, populations, weights = self._draw_populations(proposal, count)
            sizes = self._refit_people()

            is_spreading = self._share_beyond(served, populations, weights) > _MOST_BEYOND
            self.ridge_rounds += self.on_ridge
            if is_spreading or 0 < self.ridge_rounds <= _RIDGE_ROUNDS:
                counts = {person: len(own) for person, own in self.weights.items()}
            else:
                counts = self._counts_needed(sizes)

            size = effective_size(weights)
            if not counts and (size >= _POPULATION_SIZE or count >= _MOST_DRAWS):
                return populations, weights
            wanted = 2 ** math.ceil(math.log2(count * _POPULATION_SIZE / size))
            draws = min(wanted, 2 * max(draws, 2 * count), _MOST_DRAWS)
        raise _not_integrated("the population")

    def _close_in(self) -> None:
        """Small rounds, until no sd is held back and nearly everyone's weights are usable."""
        for done in range(_MOST_SMALL_ROUNDS):
            self._draw_nodes(dict.fromkeys(self.proposals, self.small))
            if not done:  # only these nodes span the prior, and so see the whole of a ridge
                samples = [(nodes.points, nodes.log_likelihoods) for nodes in self.nodes.values()]
                self.on_ridge = is_ridge(samples, _FITTED_SHARE * self.small)
            if self.on_ridge:
                return
            before = self.hierarchy.sds(self.likely[0])
            self.likely = self._approximation().mean[None]
            narrowing = (before / self.hierarchy.sds(self.likely[0])).max()
            sizes = list(self._refit_people().values())
            usable = np.quantile(sizes, 0.1) >= _FITTED_SHARE * self.small
            if usable and narrowing < math.sqrt(_MOST_NARROWING):
                return

    def _share_beyond(self, served: Array, populations: Array, weights: Array) -> float:
        """The most weight that lies past the served populations, on one side of a coefficient."""
        sides = [populations < served.min(axis=0), populations > served.max(axis=0)]
        return float(max((weights @ side)[: self.hierarchy.coefficients].max() for side in sides))

    def _counts_needed(self, sizes: Mapping[Hashable, float]) -> dict[Hashable, int]:
        """Twice the nodes for each person whose own are too few, or add most to the noise."""
        noise = {
            person: nodes.errors(*self.hierarchy.normals(self.likely, place)).var()
            for place, (person, nodes) in enumerate(self.nodes.items())
        }
        total = sum(noise.values())
        counts = {}
        for person, size in sizes.items():
            is_noisy = total > _MOST_NOISE and noise[person] > _MOST_NOISE / len(noise)
            if (size < _PERSON_SIZE or is_noisy) and len(self.weights[person]) < _MOST_NODES:
                counts[person] = 2 * len(self.weights[person])
        return counts

    def _expected(self, place: int, reach: float = 1) -> LogisticProposal:
        """What the likely populations expect of a person, without the person's own data."""
        means, sds = self.hierarchy.normals(self.likely, place)
        covariance = np.diag((sds**2).mean(axis=0))
        covariance += reach**2 * np.cov(means, rowvar=False, bias=True)
        return LogisticProposal.of(means.mean(axis=0), covariance)

    def _draw_nodes(self, counts: Mapping[Hashable, int]) -> None:
        """Replace these people's nodes. Fresh ones keep each marginal likelihood unbiased."""
        points, log_densities, rounded = {}, {}, {}
        for place, (person, own) in enumerate(self.proposals.items()):
            if person not in counts:
                continue
            proposal = own.plus(self._expected(place, _SCOUTING), _FROM_POPULATION)
            points[person] = proposal.draw(counts[person], self.rng)
            log_densities[person] = proposal.log_density(points[person])
            rounded[person] = _on_lattice(points[person], own)
        results, failures = self.evaluate(rounded)
        for person, log_likelihoods in results.items():
            log_volumes = -log_densities[person] - math.log(counts[person])
            self.nodes[person] = PersonNodes(points[person], log_volumes, log_likelihoods)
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

    def _approximation(self) -> LogisticProposal:
        start = self.likely.mean(axis=0)
        least_sds = self.hierarchy.sds(start) / _MOST_NARROWING
        return self.hierarchy.approximation(list(self.nodes.values()), start, least_sds)

    def _draw_populations(self, proposal: Blend, count: int) -> tuple[Blend, Array, Array]:
        """A better proposal, and populations with their weights. They renew the ``likely``."""
        whole = proposal.parts[0]
        scouting = proposal.plus(whole._replace(factor=_SCOUTING * whole.factor), _FROM_POPULATION)
        populations = scouting.draw(count, self.rng)
        log_posterior = self.hierarchy.log_posterior(populations, list(self.nodes.values()))
        log_density, least_size = scouting.log_density(populations), _FITTED_SHARE * _FIRST_DRAWS
        log_weights = log_posterior - log_density
        weights = normalised(log_weights)[1]
        means = populations[:, [places[0] for places in self.hierarchy.places]]
        self.on_ridge = self.on_ridge or is_ridge([(means, log_weights)], least_size)
        if self.on_ridge:
            farthest = _SOUGHT_TAIL if self.ridge_rounds < _RIDGE_ROUNDS else _KEPT_TAIL
            aim = widened = log_weights + tail_emphasis(means, weights, farthest)
        else:
            aim, widened = (power * log_posterior - log_density for power in (_AIM, _REACH))
        self.likely = resampled(populations, tempered(widened, least_size), _AVERAGED)
        return proposal.refitted(populations, aim, least_size), populations, weights

    def _refit_people(self) -> dict[Hashable, float]:
        """Weigh each person's nodes, refit the proposals, and say what the nodes are worth."""
        least_size = _FITTED_SHARE * self.small
        for place, (person, nodes) in enumerate(self.nodes.items()):
            logs = nodes.log_weights(*self.hierarchy.normals(self.likely, place))
            self.proposals[person] = self.proposals[person].refitted(nodes.points, logs, least_size)
            self.weights[person] = np.exp(logs)
        return {person: effective_size(weights) for person, weights in self.weights.items()}


def _on_lattice(points: Array, proposal: Blend) -> Array:
    """Points rounded so that many of them, and many people, share an evaluation of the model.

    Each step is a power of 2. Rounding adds at most 0.13% to the variance of a posterior.
    """
    precisions = [np.diag(np.linalg.inv(part.covariance)) for part in proposal.parts]
    conditional_sds = np.max(precisions, axis=0) ** -0.5
    steps = 2 ** np.floor(np.log2(conditional_sds / _LATTICE_STEPS))
    return np.round(points / steps) * steps


def resampled(points: Array, weights: Array, count: int) -> Array:
    """``count`` equally weighted points, by systematic resampling along the first axis."""
    order = np.argsort(points[:, 0])  # in Sobol's own order, every 2^k-th point is in one corner
    levels = (np.arange(count) + 0.5) / count * weights.sum()
    return points[order[np.searchsorted(np.cumsum(weights[order]), levels)]]


def _require_usable(share: float, whose: str) -> None:
    if share < _USABLE_SHARE:
        raise _not_integrated(whose)


def _not_integrated(whose: str) -> NotConverged:
    return NotConverged(
        f"The parameters of {whose} could not be integrated out. They may trade off against one "
        "another: hold one at a number, narrow the bounds, or drop pooling=."
    )
