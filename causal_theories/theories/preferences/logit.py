"""The likelihood of choices and reactions, given the weights of features."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...numerics import Array, log, logsumexp

Menu = tuple[tuple[int, int], ...]
"""The options of a choice: the row of each in a table of features, and how many there were."""

_CHUNK = 2**18  # entries at a time, which keeps the arrays in the processor's cache


def chunks(points: int, cost: int) -> Iterator[slice]:
    """Split points so that each part's arrays stay small."""
    step = max(16, _CHUNK // max(cost, 1))
    return (slice(start, start + step) for start in range(0, points, step))


def softmax(utilities: Array) -> tuple[Array, Array]:
    """Over the first axis: the choice probabilities, and the log of their normaliser."""
    total = logsumexp(utilities, 0)
    return np.exp(utilities - total), total


class Choices:
    """One taste's choices. Menus are counted once, and those of one length form one array."""

    def __init__(self, features: Array, counts: Mapping[tuple[Menu, int], int]) -> None:
        self.dimensions = features.shape[1]
        times: dict[int, dict[Menu, int]] = defaultdict(lambda: defaultdict(int))
        chosen, self.constant = np.zeros(len(features)), 0.0
        for (menu, row), count in counts.items():
            times[len(menu)][menu] += count
            chosen[row] += count
            chosen[menu[0][0]] -= count
            self.constant += count * np.log(dict(menu)[row] / menu[0][1])
        self.chosen = chosen @ features
        # Each menu is measured from its first option, which then needs no arithmetic.
        self.menus = []
        for menus in times.values():
            rows, numbers = np.array(list(menus)).T
            gaps = features[rows[1:]] - features[rows[0]]
            log_numbers = np.log(numbers[1:] / numbers[0])[..., None]
            self.menus.append((gaps, log_numbers, np.array(list(menus.values()), float)))
        self.cost = sum(log_numbers.size for _, log_numbers, _ in self.menus)

    def _shares(self, weights: Array) -> Iterator[tuple[Array, Array, Array, Array, Array]]:
        for gaps, log_numbers, times in self.menus:
            odds = gaps @ weights
            odds += log_numbers
            peak = odds.max(0, initial=0)
            np.exp(np.subtract(odds, peak, out=odds), out=odds)
            total = odds.sum(0) + np.exp(-peak)
            yield gaps, times, odds, total, times @ (np.log(total) + peak)

    def log_likelihood(self, weights: Array) -> Array:
        """At each column of weights."""
        value = self.constant + self.chosen @ weights
        for part in chunks(len(value), self.cost):
            value[part] -= sum(log_total for *_, log_total in self._shares(weights[:, part]))
        return value

    def smooth(self, weights: Array) -> tuple[Array, Array]:
        """The log-likelihood and its gradient."""
        value = self.constant + self.chosen @ weights
        slope = self.chosen[:, None].repeat(len(value), 1)
        for part in chunks(len(value), self.cost):
            for gaps, times, odds, total, log_total in self._shares(weights[:, part]):
                value[part] -= log_total
                slope[:, part] -= (gaps.swapaxes(1, 2) @ (odds * (times[:, None] / total))).sum(0)
        return value, slope

    def curvature(self, weights: Array) -> Array:
        """The covariance of the chosen features, summed over the choices."""
        curvature = np.zeros((self.dimensions, self.dimensions))
        for gaps, times, odds, total, _ in self._shares(weights):
            weighted = gaps * (odds / total)
            means = weighted.sum(0)
            curvature += ((weighted * times[:, None]).swapaxes(1, 2) @ gaps).sum(0)
            curvature -= (means.T * times) @ means
        return curvature


class Reacted(NamedTuple):
    """An object that might be any of some candidates, and the reactions to it."""

    candidates: Array  # (candidates, the object's features)
    prior: Array
    reactions: list[tuple[Array, str]]  # the rows of the agent's weights, and the reaction

    def joint(self, weights: Array) -> Array:
        """P(candidate, reactions | weights), as (candidates, points)."""
        fits = np.ones((len(self.prior), weights.shape[1]), bool)
        for rows, reaction in self.reactions:
            utilities = self.candidates @ weights[rows]
            if reaction == "favourite":
                fits &= utilities == utilities.max(0)
            else:
                fits &= utilities > 0 if reaction == "like" else utilities < 0
        return fits * self.prior[:, None]

    def drawn(self, weights: Array, uniforms: Array) -> Array:
        """The features of one candidate from its posterior at each point."""
        picks = np.empty(len(uniforms), np.intp)
        for part in chunks(len(uniforms), len(self.prior)):
            below = self.joint(weights[:, part]).cumsum(0)
            picks[part] = (below < uniforms[part] * below[-1]).sum(0)
        return self.candidates[picks].T


class Tastes:
    """The tastes that reactions to hidden objects tie together, with their weights end to end.

    Given the weights, the objects are independent, so each is summed out exactly.
    """

    def __init__(self, choices: Sequence[tuple[slice, Choices]], objects: Sequence[Reacted]):
        self.choices, self.objects = choices, objects
        self.dimensions = max(rows.stop for rows, _ in choices)
        self.walled = bool(objects)
        self.cost = sum(own.cost for _, own in choices)
        self.cost += sum(len(o.prior) * len(o.reactions) // 2 for o in objects)

    def log_likelihood(self, weights: Array) -> Array:
        value = np.sum([own.log_likelihood(weights[rows]) for rows, own in self.choices], 0)
        for reacted in self.objects:
            for part in chunks(len(value), len(reacted.prior)):
                value[part] += log(reacted.joint(weights[:, part]).sum(0))
        return value

    def smooth(self, weights: Array) -> tuple[Array, Array]:
        value, slope = np.zeros(weights.shape[1]), np.zeros(weights.shape)
        for rows, own in self.choices:
            own_value, own_slope = own.smooth(weights[rows])
            value += own_value
            slope[rows] += own_slope
        return value, slope

    def curvature(self, weights: Array) -> Array:
        curvature = np.zeros((self.dimensions, self.dimensions))
        for rows, own in self.choices:
            curvature[rows, rows] += own.curvature(weights[rows])
        return curvature

    def with_prior(self, place: int, prior: Array) -> Tastes:
        """With other probabilities for the candidates of one object."""
        objects = list(self.objects)
        objects[place] = objects[place]._replace(prior=prior)
        return Tastes(self.choices, objects)

    def softened(self, sharpness: float) -> Tastes | None:
        """With each reaction to a known object as a choice between it and nothing, if any."""
        known = [
            (o.candidates[0], r) for o in self.objects if len(o.prior) == 1 for r in o.reactions
        ]
        features = np.zeros((len(known) + 1, self.dimensions))
        counts: dict[tuple[Menu, int], int] = {}
        for i, (values, (rows, reaction)) in enumerate(known, 1):
            features[i, rows] = sharpness * values * (reaction != "favourite")
            counts[((0, 1), (i, 1)), i * (reaction == "like")] = 1
        soft = slice(0, self.dimensions), Choices(features, counts)
        return Tastes([*self.choices, soft], []) if known else None
