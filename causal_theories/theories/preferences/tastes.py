"""Sort choices and reactions into independent groups of tastes, and draw from their posterior."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ...errors import BadInput, require_known
from ...integration.sobol import REPLICATES, normals
from ...numerics import Array, draw, log, most_floats, require_within
from .evidence import Choice, Features, Reaction
from .hidden_objects import Member, tie
from .importance import Cloud, Effort, Estimate, normalised
from .logit import Choices, Reacted, Tastes, chunks

UNSEEN = "(unseen)"
WIDEST = 1e16  # variance, at which the far tail of a prior on it is cut off
_MOST_WEIGHTS = 500
_FEWER = "Describe the options by fewer features, with features=."


class Group(NamedTuple):
    """Tastes that must be integrated together: one, unless several hidden objects tie more."""

    name: str  # of its first taste
    likelihood: Tastes
    rows: dict[tuple[str, str], int]  # of each taste's weight for each feature
    objects: dict[str, Reacted]
    features: int  # the most that one taste has
    contradictory: bool
    link: str | None = None  # the one hidden object through which it depends on other groups


def taste_of(theory: Any, agent: str) -> str:
    """Whose weights an agent has."""
    return "everyone" if theory.shared else agent


def described(
    theory: Any, options: Sequence[str], new: Features | None = None
) -> tuple[list[str], Array]:
    """The features that any of these visible options has, and a row of them for each option."""
    table = theory.features
    if table is None:
        require_within(len(options) ** 2, most_floats(), "The options need {} numbers", _FEWER)
        return list(options), np.eye(len(options))
    own = {} if new is None else new.rows
    names = list(dict.fromkeys([*table.names, *(new.names if new else ())]))
    values = np.zeros((len(options), len(names) + 1))
    for row, option in zip(values, options):
        if new and option in own:
            row[[names.index(name) for name in new.names]] = new.values[own[option]]
        elif option == UNSEEN:
            row[-1] = 1
        elif option in (theory.hidden or ()):
            raise BadInput(
                f"{option!r} is hidden, so it cannot be an option of an observed choice. Give its "
                "features in features=, or record a Reaction to it."
            )
        else:
            require_known([option], table.rows, "option", "Give its features in features=.")
            row[: len(table.names)] = table.values[table.rows[option]]
    used = np.flatnonzero(values.any(0))
    return [[*names, UNSEEN][i] for i in used], values[:, used]


def candidates(theory: Any, name: str) -> tuple[list[str], Array, Array]:
    """An object's features, the values that they might have, and the prior of each row."""
    if name not in (theory.hidden or ()):
        return *described(theory, [name]), np.ones(1)
    chances = np.array(list(theory.hidden[name].values()), float)
    rows = np.array(list(product(*[[0, 1] if 0 < p < 1 else [p] for p in chances])), float)
    return list(theory.hidden[name]), rows, np.where(rows, chances, 1 - chances).prod(1)


def grouped(theory: Any, tally: Mapping[Any, int]) -> dict[str, Group]:
    """The group of each taste that the trials bear on."""
    choices: dict[str, dict[Choice, int]] = defaultdict(dict)
    reactions: dict[str, list[Reaction]] = defaultdict(list)
    ties: dict[str, list[str]] = {}
    for trial, count in tally.items():
        taste = taste_of(theory, trial.agent)
        ties.setdefault(taste, [taste])
        if isinstance(trial, Choice):
            choices[taste][trial] = count
        else:
            reactions[taste].append(trial)
    first: dict[str, str] = {}
    for taste, own in reactions.items():
        for reaction in own:
            if reaction.about in (theory.hidden or ()):
                other = first.setdefault(reaction.about, taste)
                tied = list(dict.fromkeys(ties[other] + ties[taste]))
                ties.update(dict.fromkeys(tied, tied))
            elif reaction.feeling == "favourite":
                raise BadInput(
                    f"A favourite is the best that a hidden object could be, and "
                    f"{reaction.about!r} is not in hidden=. Add it there, or record a Choice."
                )
    groups = {}
    for taste, tied in ties.items():
        if taste in groups:
            continue
        hidden = {r.about for t in tied for r in reactions[t] if r.about in (theory.hidden or ())}
        if len(tied) > 1 and len(hidden) == 1:
            for each in tied:
                groups[each] = _group(theory, [each], choices, reactions)._replace(link=min(hidden))
        else:
            groups.update(dict.fromkeys(tied, _group(theory, tied, choices, reactions)))
    return groups


def _group(theory: Any, tastes: list[str], choices: Any, reactions: Any) -> Group:
    rows: dict[tuple[str, str], int] = {}
    objects: dict[str, Reacted] = {}
    parts, contradictory = [], False
    for taste in tastes:
        places: dict[str, int] = {}
        counts: dict[Any, int] = defaultdict(int)
        for choice, count in choices[taste].items():
            among = choice.among | {UNSEEN: 1} if theory.unseen else choice.among
            menu = sorted((places.setdefault(o, len(places)), n) for o, n in among.items())
            counts[tuple(menu), places[choice.chose]] += count
        names, values = described(theory, list(places))
        felt = {r.about: candidates(theory, r.about) for r in reactions[taste]}
        names = list(dict.fromkeys([*names, *(f for own, _, _ in felt.values() for f in own)]))
        start = len(rows)
        rows.update({(taste, name): start + i for i, name in enumerate(names)})
        require_within(len(rows), _MOST_WEIGHTS, f"{taste!r} needs {{}} weights", _FEWER)
        values = np.hstack([values, np.zeros((len(values), len(names) - values.shape[1]))])
        parts.append((slice(start, len(rows)), Choices(values, counts)))
        for about, (own, possible, prior) in felt.items():
            feelings = {r.feeling for r in reactions[taste] if r.about == about}
            blank = [not row.any() for row in possible]
            contradictory |= {"like", "dislike"} <= feelings
            contradictory |= {"favourite", "dislike"} <= feelings and any(blank)
            contradictory |= feelings != {"favourite"} and all(blank)
            places_of = np.array([rows[taste, name] for name in own], np.intp)
            reacted = objects.setdefault(about, Reacted(possible, prior, []))
            reacted.reactions.extend((places_of, feeling) for feeling in sorted(feelings))
    most = max(own.dimensions for _, own in parts)
    return Group(
        tastes[0], Tastes(parts, list(objects.values())), rows, objects, most, contradictory
    )


class Weights:
    """The posterior over every taste's weights, for one value of the theory's parameters."""

    def __init__(self, theory: Any, groups: Mapping[str, Group], effort: Effort) -> None:
        self.theory, self.groups, self.effort = theory, groups, effort
        self.sd = math.sqrt(min(theory.variance, WIDEST))
        distinct = {group.name: group for group in groups.values()}
        self.clouds: dict[str, Cloud] = {}
        self.log_shares: dict[str, Array] = {}  # of the candidates of each object that links groups
        self.evidence = Estimate(np.array(-np.inf), 0.0)
        if any(group.contradictory for group in distinct.values()):
            return
        # One question may span the groups that have reactions, so those get columns of their own.
        plain = [len(group.rows) for group in distinct.values() if not group.objects]
        self.columns = max(plain, default=0)
        members: dict[str, dict[str, Member]] = defaultdict(dict)
        for i, (key, group) in enumerate(distinct.items()):
            mean = np.array([self.mean(name) for _, name in group.rows])
            column = self.columns if group.objects else 0
            self.columns += len(group.rows) if group.objects else 0
            make, own = partial(Cloud, mean, self.sd, column), effort.part(i, len(distinct))
            if group.link is None:
                self.clouds[key] = make(group.likelihood, own)
            else:
                place = list(group.objects).index(group.link)
                members[group.link][key] = Member(group.likelihood, place, make, own)
        totals = [cloud.evidence for cloud in self.clouds.values()]
        for link, linked in members.items():
            clouds, evidence, self.log_shares[link] = tie(list(linked.values()))
            self.clouds.update(zip(linked, clouds))
            totals.append(evidence)
        error = math.hypot(*(e.error for e in totals))
        self.evidence = Estimate(np.array(sum(e.value for e in totals), float), error)

    def reacted(self, group: Group, name: str) -> Reacted:
        """An object as one group's cloud has it, with the linked groups' evidence in its prior."""
        likelihood: Any = self.clouds[group.name].likelihood
        return likelihood.objects[list(group.objects).index(name)]

    def mean(self, feature: str) -> float:
        """A weight's prior mean."""
        mean = self.theory.mean
        return mean.get(feature, 0.0) if isinstance(mean, Mapping) else mean


class Draws:
    """Weighted points for one question, which takes in only the groups that it touches."""

    def __init__(self, weights: Weights, size: int, batch: int = 0) -> None:
        self.source, self.size, self.batch, self.column = weights, size, batch, weights.columns
        self.log_weights = np.zeros((REPLICATES, size))
        self.points: dict[str, Array] = {}
        self.fresh: dict[tuple[str, str], Array] = {}

    @property
    def importance(self) -> Array:
        """The weight of each point, given all that has been asked so far."""
        return normalised(self.log_weights)

    def _normal(self, key: tuple[str, str]) -> Array:
        self.column += 1
        return normals(self.column - 1, 1, self.size, (*self.source.effort.seed, self.batch))[0]

    def _points(self, group: Group) -> Array:
        if group.name not in self.points:
            cloud = self.source.clouds[group.name]
            self.points[group.name], log_weights = cloud.at(self.size, self.batch)
            self.log_weights += log_weights
        return self.points[group.name]

    def weights(self, taste: str, features: Sequence[str]) -> Array:
        """A taste's weights. Those that no trial bears on come from the prior."""
        group, rows = self.source.groups.get(taste), []
        for name in features:
            if group and (taste, name) in group.rows:
                rows.append(self._points(group)[group.rows[taste, name]])
                continue
            if (taste, name) not in self.fresh:
                self.fresh[taste, name] = self.source.mean(name) + self.source.sd * self._normal(
                    (taste, name)
                )
            rows.append(self.fresh[taste, name])
        return np.array(rows).reshape(len(rows), *self.log_weights.shape)

    def hidden(self, name: str) -> Array:
        """The features of a hidden object."""
        from scipy.special import ndtr

        reacted = Reacted(*candidates(self.source.theory, name)[1:], [])
        points = np.zeros((0, self.log_weights.size))
        if groups := [group for group in self.source.groups.values() if name in group.objects]:
            # Any linked group will do, unless the question is about the tastes of one.
            group = max(groups, key=lambda group: group.name in self.points)
            reacted = self.source.reacted(group, name)
            points = self._points(group).reshape(len(group.rows), -1)
        return reacted.drawn(points, ndtr(self._normal(("", name))).ravel()).reshape(
            -1, *self.log_weights.shape
        )

    def utilities(self, taste: str, options: Sequence[str], new: Features | None) -> Array:
        """Of visible and hidden options, to one taste."""
        theory = self.source.theory
        visible = [option for option in options if option not in (theory.hidden or ())]
        names, values = described(theory, visible, new)
        found = dict(zip(visible, np.tensordot(values, self.weights(taste, names), 1)))
        for option in options:
            if option not in found:
                weights = self.weights(taste, list(theory.hidden[option]))
                found[option] = (weights * self.hidden(option)).sum(0)
        return np.array([found[option] for option in options])


class World(Draws):
    """One point of the posterior. The same seed gives the same one, whatever is asked of it."""

    def __init__(self, weights: Weights, seed: int) -> None:
        super().__init__(weights, 1)
        self.seed, self.log_weights = seed, np.zeros((1, 1))

    def _rng(self, *key: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, *repr(key).encode()])

    def _normal(self, key: tuple[str, str]) -> Array:
        return self._rng(*key).normal(size=(1, 1))

    def _points(self, group: Group) -> Array:
        if group.name not in self.points:
            points, log_weights = self.source.clouds[group.name].at(1024)
            points, log_weights = points.reshape(len(points), -1), log_weights.ravel()
            if group.link is not None:
                reacted = self.source.reacted(group, group.link)
                for part in chunks(len(log_weights), len(reacted.prior)):
                    joint = reacted.joint(points[:, part])
                    share = joint[self._candidate(group.link)] / joint.sum(0).clip(1e-300)
                    log_weights[part] += log(share.clip(1e-300))
            pick = draw(log_weights, self._rng(group.name))
            self.points[group.name] = points[:, pick, None, None]
        return self.points[group.name]

    def _candidate(self, name: str) -> int:
        return int(draw(self.source.log_shares[name], self._rng("", "", name)))

    def hidden(self, name: str) -> Array:
        """An object that links groups is drawn first, and their tastes are drawn given it."""
        if name not in self.source.log_shares:
            return super().hidden(name)
        return candidates(self.source.theory, name)[1][self._candidate(name), :, None, None]
