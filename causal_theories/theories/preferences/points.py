"""Values of the weights and of hidden objects: weighted points for a question, or random draws.

Both are made only for what is asked, so a question about one agent costs nothing for the others.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from ...integration.moves import Metropolis, Scored
from ...integration.sobol import REPLICATES, normals
from ...numerics import Array, log, normalised
from ..problem import Bound
from .budget import importance_weights
from .evidence import Features
from .groups import WeightGroup, taken_as_one
from .logit import ReactedObject, chunks
from .options import is_hidden, prior_mean, prior_sd, visible_features
from .weights import WeightPosterior

_PARTNERS = 512  # points whose differences propose the steps of a draw
_LEAST_STEPS = 24  # after which about one draw in 10,000 has yet to move


class WeightPoints(ABC):
    """Answers are arrays with a row for each thing asked, followed by the axes in ``shape``."""

    def __init__(self, posterior: WeightPosterior, theory: Bound, shape: tuple[int, ...]) -> None:
        self.posterior, self.theory, self.shape = posterior, theory, shape
        self.of_groups: dict[str, Array] = {}
        self.from_prior: dict[tuple[str, str], Array] = {}
        self.of_objects: dict[str, Array] = {}

    @abstractmethod
    def _new_normals(self, *key: str) -> Array:
        """Standard normal numbers, independent of all others, for the thing with this key."""

    @abstractmethod
    def _new_points(self, group: WeightGroup) -> Array:
        """A group's weights under the posterior."""

    def weights(self, owner: str, features: Sequence[str]) -> Array:
        """One owner's weights. Those that no trial bears on come from the prior."""
        group, rows = self.posterior.groups.get(owner), []
        for feature in features:
            key = owner, feature
            if group and key in group.rows:
                rows.append(self._points(group)[group.rows[key]])
                continue
            if key not in self.from_prior:
                spread = prior_sd(self.theory) * self._new_normals("weight", *key)
                self.from_prior[key] = prior_mean(self.theory, feature) + spread
            rows.append(self.from_prior[key])
        return np.array(rows).reshape(len(rows), *self.shape)

    def hidden(self, name: str) -> Array:
        """The features of a hidden object. Ask for any weights that matter first."""
        if name not in self.of_objects:
            group, key = self._reacting_to(name)
            if group is None:
                reacted = taken_as_one(self.theory, [name])
            else:
                reacted = self.posterior.samples[group.name].likelihood.objects[key]
            features = self._new_features(reacted, key, group)
            for each, columns in reacted.columns.items():
                self.of_objects[each] = features[columns].reshape(-1, *self.shape)
        return self.of_objects[name]

    def _reacting_to(self, name: str) -> tuple[WeightGroup | None, str]:
        """A group that reacts to an object, if any does, and the object's key in its likelihood."""
        found = [
            (group, key)
            for group in self.posterior.groups.values()
            for key, reacted in group.likelihood.objects.items()
            if name in reacted.columns
        ]
        if not found:
            return None, name
        # Each of them knows the others' evidence. Take the one that the question is about.
        return max(found, key=lambda pair: pair[0].name in self.of_groups)

    def _new_features(self, reacted: ReactedObject, key: str, group: WeightGroup | None) -> Array:
        """A candidate for each point, drawn given the group's weights: (features, points)."""
        from scipy.special import ndtr

        count = math.prod(self.shape)
        weights = np.zeros((0, count)) if group is None else self._points(group).reshape(-1, count)
        return reacted.drawn(weights, ndtr(self._new_normals("object", key)).ravel())

    def utilities(self, owner: str, options: Sequence[str], new: Features | None = None) -> Array:
        """Of visible and hidden options, to one owner. ``new`` describes more visible ones."""
        visible = [option for option in options if not is_hidden(self.theory, option)]
        features, values = visible_features(self.theory, visible, new)
        found = dict(zip(visible, np.tensordot(values, self.weights(owner, features), 1)))
        hidden = [option for option in options if option not in found]
        weights = [self.weights(owner, list(self.theory.hidden[option])) for option in hidden]
        for option, rows in zip(hidden, weights):
            found[option] = (rows * self.hidden(option)).sum(0)
        return np.array([found[option] for option in options])

    def _points(self, group: WeightGroup) -> Array:
        if group.name not in self.of_groups:
            self.of_groups[group.name] = self._new_points(group)
        return self.of_groups[group.name]


class QuestionPoints(WeightPoints):
    """Weighted Sobol points, as (replicate, point), on which to average one question's answer."""

    def __init__(self, posterior: WeightPosterior, size: int, batch: int = 0) -> None:
        super().__init__(posterior, posterior.theory, (REPLICATES, size))
        self.size, self.batch, self.next_column = size, batch, posterior.columns
        self.log_weights = np.zeros(self.shape)

    @property
    def importance(self) -> Array:
        """The weight of each point, given all that has been asked so far."""
        return importance_weights(self.log_weights)

    def _new_normals(self, *key: str) -> Array:
        column, self.next_column = self.next_column, self.next_column + 1
        return normals(column, 1, self.size, (*self.posterior.budget.seed, self.batch))[0]

    def _new_points(self, group: WeightGroup) -> Array:
        weights, log_weights = self.posterior.samples[group.name].points(self.size, self.batch)
        self.log_weights += log_weights
        return weights


class RandomDraws(WeightPoints):
    """Independent draws from the continuous posterior. A seed fixes them, whatever is asked.

    Each starts at a point of the importance sample, and leaves it by Metropolis steps. Those aim
    at the posterior under ``theory``, which may have a value of each parameter for each draw, near
    the one that ``posterior`` has.
    """

    def __init__(
        self, posterior: WeightPosterior, theory: Bound, count: int, seed: tuple[int, ...]
    ) -> None:
        super().__init__(posterior, theory, (count,))
        self.count, self.seed = count, seed

    def _new_features(self, reacted: ReactedObject, key: str, group: WeightGroup | None) -> Array:
        """An object that several groups react to is drawn first, and their weights given it."""
        if key in self.posterior.shared_objects:
            return reacted.candidates[self._candidates(key)].T
        return super()._new_features(reacted, key, group)

    def _rng(self, *key: str) -> np.random.Generator:
        return np.random.default_rng([*self.seed, *repr(key).encode()])

    def _new_normals(self, *key: str) -> Array:
        return self._rng(*key).normal(size=self.count)

    def _candidates(self, name: str) -> Array:
        """Which candidate a shared object is, in each draw."""
        shares = normalised(self.posterior.shared_objects[name])[1]
        return self._rng("candidate", name).choice(len(shares), self.count, p=shares)

    def _new_points(self, group: WeightGroup) -> Array:
        rng, sample = self._rng("group", group.name), self.posterior.samples[group.name]
        weights, log_weights = sample.kept_points()
        shares = normalised(log_weights)[1]
        likelihood, name = sample.likelihood, group.shared_object
        if name is None:
            starts = rng.choice(len(shares), self.count, p=shares)
        else:
            reacted, chosen = likelihood.objects[name], self._candidates(name)
            starts = _starts_given(reacted, chosen, weights, shares, rng)
        means = [prior_mean(self.theory, feature) for _, feature in group.rows]
        mean = np.array([np.broadcast_to(each, self.count) for each in means])
        sd = np.maximum(prior_sd(self.theory), 1e-100)

        def scored(points: Array) -> Scored:
            log_density = likelihood.log_likelihood(points)
            log_density -= (((points - mean) / sd) ** 2).sum(0) / 2
            if name is not None:
                log_density += _log_share(reacted, chosen, points)
            return Scored(points, log_density, points[:0])

        partners = weights[:, rng.choice(len(shares), _PARTNERS, p=shares)]
        metropolis = Metropolis(scale=1 / math.sqrt(len(weights)))
        steps = _LEAST_STEPS + len(weights) // 2
        return metropolis.run(scored(weights[:, starts]), scored, partners, steps, rng).points


def _log_share(reacted: ReactedObject, chosen: Array, weights: Array) -> Array:
    """log P(a point's own chosen candidate | its weights, the reactions), at each point."""
    shares = np.empty(len(chosen))
    for part in chunks(len(chosen), len(reacted.prior)):
        joint = reacted.joint(weights[:, part])
        shares[part] = joint[chosen[part], np.arange(joint.shape[1])] / joint.sum(0).clip(1e-300)
    return log(shares)


def _starts_given(
    reacted: ReactedObject, chosen: Array, weights: Array, shares: Array, rng: np.random.Generator
) -> Array:
    """For each chosen candidate, the place of one weighted point, drawn given that candidate."""
    distinct, which = np.unique(chosen, return_inverse=True)
    # One pass over the points: each chunk replaces a draw's point by its share of the mass so far.
    starts, seen = np.zeros(len(chosen), np.intp), np.zeros(len(distinct))
    for part in chunks(len(shares), max(len(reacted.prior), len(chosen))):
        joint = reacted.joint(weights[:, part])
        masses = (joint[distinct] * (shares[part] / joint.sum(0).clip(1e-300))).cumsum(1)
        seen += masses[:, -1]
        marks = rng.random(len(chosen)) * seen[which]
        here = np.flatnonzero(marks < masses[which, -1])
        starts[here] = part.start + (masses[which[here]] <= marks[here, None]).sum(1)
    return starts
