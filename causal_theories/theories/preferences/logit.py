"""The likelihood of choices and reactions, given the weights of features.

Choices follow the multinomial logit (McFadden 1974), whose log-likelihood is concave. A reaction
is certain or impossible, so it puts a wall in the space of weights. Weights are arrays of shape
(dimensions, points). A point costs one entry for each option of each distinct offer.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...numerics import Array, log

OptionCounts = tuple[tuple[int, int], ...]
"""What was on offer: the row of each option in a table of features, and how many there were."""

_CHUNK = 2**18  # entries at a time, which keeps the arrays in the processor's cache
_SHORTEST_CHUNK = 16  # points, below which the interpreter's time would outweigh that


def chunks(points: int, cost: int) -> Iterator[slice]:
    """Split points so that each part's arrays stay small."""
    step = max(_SHORTEST_CHUNK, _CHUNK // max(cost, 1))
    return (slice(start, start + step) for start in range(0, points, step))


class _OfferBlock(NamedTuple):
    """The distinct offers of one length, with each option measured from its offer's first one."""

    gaps: Array  # in features: (later options, offers, dimensions)
    log_copies: Array  # (later options, offers, 1)
    times: Array  # how often each offer was made

    def odds(self, weights: Array) -> tuple[Array, Array, Array]:
        """The later options' scaled odds; each offer's total of them; the log normaliser."""
        odds = self.gaps @ weights
        odds += self.log_copies
        peak = odds.max(0, initial=0)
        np.exp(np.subtract(odds, peak, out=odds), out=odds)
        totals = odds.sum(0) + np.exp(-peak)
        return odds, totals, self.times @ (np.log(totals) + peak)


class ChoiceLikelihood:
    """All the choices that were made with one set of weights.

    ``features`` is (options, dimensions). ``counts`` says how often each option's row was chosen
    from each offer.
    """

    def __init__(self, features: Array, counts: Mapping[tuple[OptionCounts, int], int]) -> None:
        self.dimensions = features.shape[1]
        by_length: dict[int, Counter[OptionCounts]] = defaultdict(Counter)
        net_choices, self.constant = np.zeros(len(features)), 0.0
        for (offer, row), count in counts.items():
            first_row, first_copies = offer[0]
            by_length[len(offer)][offer] += count
            net_choices[row] += count
            net_choices[first_row] -= count
            self.constant += count * np.log(dict(offer)[row] / first_copies)
        self.chosen = net_choices @ features  # the sum of the chosen options' gaps
        self.blocks = []
        for offers in by_length.values():
            rows, copies = np.array(list(offers)).T
            gaps = features[rows[1:]] - features[rows[0]]
            log_copies = np.log(copies[1:] / copies[0])[..., None]
            self.blocks.append(_OfferBlock(gaps, log_copies, np.array([*offers.values()], float)))
        self.cost = sum(block.log_copies.size for block in self.blocks)

    def log_likelihood(self, weights: Array) -> Array:
        """At each point."""
        value = self.constant + self.chosen @ weights
        for part in chunks(len(value), self.cost):
            for block in self.blocks:
                value[part] -= block.odds(weights[:, part])[2]
        return value

    def with_gradient(self, weights: Array) -> tuple[Array, Array]:
        """The log-likelihood and its gradient, at each point."""
        value = self.constant + self.chosen @ weights
        gradient = self.chosen[:, None].repeat(len(value), 1)
        for part in chunks(len(value), self.cost):
            for block in self.blocks:
                odds, totals, log_normaliser = block.odds(weights[:, part])
                expected = odds * (block.times[:, None] / totals)
                value[part] -= log_normaliser
                gradient[:, part] -= (block.gaps.swapaxes(1, 2) @ expected).sum(0)
        return value, gradient

    def curvature(self, weights: Array) -> Array:
        """Minus the Hessian at one point: the chosen features' covariance, summed over choices."""
        curvature = np.zeros((self.dimensions, self.dimensions))
        for block in self.blocks:
            odds, totals, _ = block.odds(weights)
            weighted = block.gaps * (odds / totals)
            means = weighted.sum(0)
            curvature += ((weighted * block.times[:, None]).swapaxes(1, 2) @ block.gaps).sum(0)
            curvature -= (means.T * block.times) @ means
        return curvature


class Felt(NamedTuple):
    """One agent's feeling about one object."""

    features: Array  # the object's, under each candidate: (candidates, its features)
    rows: Array  # of the agent's weights for those features
    feeling: str


class ReactedObject(NamedTuple):
    """An object that might be any of some candidates, and the reactions to it.

    A visible object has one candidate. Several hidden objects may be taken as one, whose
    candidates are all the combinations of theirs.
    """

    candidates: Array  # (candidates, features)
    prior: Array
    columns: Mapping[str, slice]  # the features of each of the objects that are taken as one
    reactions: list[Felt]

    def fits(self, weights: Array) -> Array:
        """Whether each candidate would get these reactions, as (candidates, points)."""
        fits = np.ones((len(self.prior), weights.shape[1]), bool)
        for features, rows, feeling in self.reactions:
            utilities = features @ weights[rows]
            if feeling == "favourite":
                fits &= utilities == utilities.max(0)
            elif feeling == "like":
                fits &= utilities > 0
            else:
                fits &= utilities < 0
        return fits

    def joint(self, weights: Array) -> Array:
        """P(candidate, reactions | weights), as (candidates, points)."""
        return self.fits(weights) * self.prior[:, None]

    def drawn(self, weights: Array, uniforms: Array) -> Array:
        """The features of one candidate from its posterior at each point: (features, points)."""
        picks = np.empty(len(uniforms), np.intp)
        for part in chunks(len(uniforms), len(self.prior)):
            # As (points, candidates), since running sums are several times faster along rows.
            below = np.multiply(self.fits(weights[:, part]).T, self.prior, order="C")
            np.cumsum(below, axis=1, out=below)
            picks[part] = (below >= uniforms[part, None] * below[:, -1:]).argmax(1)
        return self.candidates[picks].T


class GroupLikelihood:
    """The choices and reactions of a group of agents, whose weights lie end to end.

    Given the weights, the objects are independent, so each one's candidates are summed exactly.

    Attributes
    ----------
    choices
        The rows of each agent's weights, with that agent's choices.
    objects
        What they reacted to, by name. Objects that are taken as one go by the first name.
    cost
        The array entries for one point.
    """

    def __init__(
        self,
        choices: Sequence[tuple[slice, ChoiceLikelihood]],
        objects: Mapping[str, ReactedObject],
    ) -> None:
        self.choices, self.objects = choices, objects
        self.dimensions = max(rows.stop for rows, _ in choices)
        self.cost = sum(likelihood.cost for _, likelihood in choices)
        self.cost += sum(len(each.prior) * len(each.reactions) // 2 for each in objects.values())

    def log_likelihood(self, weights: Array) -> Array:
        """Of the choices and the reactions, at each point."""
        value = self.log_reactions(weights)
        for rows, likelihood in self.choices:
            value += likelihood.log_likelihood(weights[rows])
        return value

    def log_reactions(self, weights: Array) -> Array:
        """Of the reactions alone."""
        value = np.zeros(weights.shape[1])
        for reacted in self.objects.values():
            for part in chunks(len(value), len(reacted.prior)):
                value[part] += log(reacted.joint(weights[:, part]).sum(0))
        return value

    def with_gradient(self, weights: Array) -> tuple[Array, Array]:
        """The log-likelihood of the choices alone, and its gradient."""
        value, gradient = np.zeros(weights.shape[1]), np.zeros(weights.shape)
        for rows, likelihood in self.choices:
            term, slope = likelihood.with_gradient(weights[rows])
            value += term
            gradient[rows] += slope
        return value, gradient

    def curvature(self, weights: Array) -> Array:
        """Minus the Hessian of that log-likelihood, at one point."""
        curvature = np.zeros((self.dimensions, self.dimensions))
        for rows, likelihood in self.choices:
            curvature[rows, rows] += likelihood.curvature(weights[rows])
        return curvature

    def with_prior(self, name: str, prior: Array) -> GroupLikelihood:
        """With other probabilities for the candidates of one object."""
        changed = self.objects[name]._replace(prior=prior)
        return GroupLikelihood(self.choices, {**self.objects, name: changed})

    def softened(self, sharpness: float) -> GroupLikelihood | None:
        """With slopes in place of the visible objects' walls, or None if there are none.

        Each reaction becomes a choice between the object and nothing, which is row 0.
        """
        visible = [each for each in self.objects.values() if len(each.prior) == 1]
        reactions = [felt for each in visible for felt in each.reactions]
        if not reactions:
            return None
        features = np.zeros((len(reactions) + 1, self.dimensions))
        counts: dict[tuple[OptionCounts, int], int] = {}
        for row, (values, columns, feeling) in enumerate(reactions, 1):
            if feeling != "favourite":  # which a sole candidate always is
                features[row, columns] = sharpness * values[0]
            counts[((0, 1), (row, 1)), row if feeling == "like" else 0] = 1
        slopes = slice(0, self.dimensions), ChoiceLikelihood(features, counts)
        return GroupLikelihood([*self.choices, slopes], {})
