"""Sort choices and reactions into groups of weights that can be integrated apart.

The *owner* of a set of weights is an agent, or everyone if they are shared. Owners are independent
unless they react to the same hidden object. Even then they are independent given what the objects
are, so each gets a group in which those objects are taken as one. Only where that would have too
many candidates do the owners form one group.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...errors import BadInput
from ...numerics import Array, require_within
from .evidence import Choice, Reaction
from .logit import ChoiceLikelihood, Felt, GroupLikelihood, OptionCounts, ReactedObject
from .options import FEWER_FEATURES, UNSEEN, candidates, is_hidden, owner_of, visible_features

if TYPE_CHECKING:
    from .theory import PreferenceTheory

_MOST_WEIGHTS = 500  # in one group, since Newton's method costs their cube
_MOST_COMBINED = 2**8  # candidates of several objects taken as one. Every point goes through all


class WeightGroup(NamedTuple):
    """Weights that must be integrated together."""

    name: str  # of its first owner
    likelihood: GroupLikelihood
    rows: dict[tuple[str, str], int]  # the place of each (owner, feature)
    features: int  # the most that one owner has
    contradictory: bool  # whether no weights at all could give these reactions
    shared_object: str | None = None  # the key of the object through which other groups bear on it


@dataclass
class _Record:
    """One owner's trials: how often each choice was made, and the feelings about each object."""

    choices: dict[Choice, int] = field(default_factory=dict)
    feelings: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))


def grouped(
    theory: PreferenceTheory, tally: Mapping[Choice | Reaction, int]
) -> dict[str, WeightGroup]:
    """The group of each owner that the trials bear on."""
    records: dict[str, _Record] = defaultdict(_Record)
    for trial, count in tally.items():
        record = records[owner_of(theory, trial.agent)]
        if isinstance(trial, Choice):
            record.choices[trial] = count
        elif trial.feeling == "favourite" and not is_hidden(theory, trial.about):
            raise BadInput(
                f"A favourite is the best that a hidden object could be, and "
                f"{trial.about!r} is not in hidden=. Add it there, or record a Choice."
            )
        else:
            record.feelings[trial.about].add(trial.feeling)
    groups: dict[str, WeightGroup] = {}
    for owners, hidden in _connected(theory, records):
        combinations = math.prod(len(candidates(theory, name)[2]) for name in hidden)
        if len(owners) > 1 and (len(hidden) == 1 or combinations <= _MOST_COMBINED):
            for owner in owners:
                groups[owner] = _group(theory, [owner], records, shared=sorted(hidden))
        else:
            groups.update(dict.fromkeys(owners, _group(theory, owners, records)))
    return groups


def taken_as_one(theory: PreferenceTheory, names: Sequence[str]) -> ReactedObject:
    """One or more objects, with every combination of their candidates and as yet no reactions."""
    _, tables, priors = zip(*(candidates(theory, name) for name in names))
    picks = np.indices([len(prior) for prior in priors]).reshape(len(names), -1)
    edges = np.cumsum([0, *(table.shape[1] for table in tables)]).tolist()
    return ReactedObject(
        np.hstack([table[pick] for table, pick in zip(tables, picks)]),
        np.prod([prior[pick] for prior, pick in zip(priors, picks)], axis=0),
        dict(zip(names, map(slice, edges, edges[1:]))),
        reactions=[],
    )


def _connected(
    theory: PreferenceTheory, records: Mapping[str, _Record]
) -> list[tuple[list[str], set[str]]]:
    """The sets of owners that hidden objects connect, each with those objects."""
    alone: list[tuple[list[str], set[str]]] = []
    connected: list[tuple[list[str], set[str]]] = []
    for owner, record in records.items():
        owners, hidden = [owner], {name for name in record.feelings if is_hidden(theory, name)}
        if not hidden:
            alone.append((owners, hidden))
            continue
        for other in [other for other in connected if other[1] & hidden]:
            connected.remove(other)
            owners, hidden = other[0] + owners, other[1] | hidden
        connected.append((owners, hidden))
    order = {owner: place for place, owner in enumerate(records)}
    return sorted(alone + connected, key=lambda each: order[each[0][0]])


def _group(
    theory: PreferenceTheory,
    owners: Sequence[str],
    records: Mapping[str, _Record],
    shared: Sequence[str] = (),
) -> WeightGroup:
    """The weights of these owners. Other groups bear on them through the ``shared`` objects."""
    rows: dict[tuple[str, str], int] = {}
    objects = {shared[0]: taken_as_one(theory, shared)} if shared else {}
    choices, contradictory = [], False
    for owner in owners:
        record, start = records[owner], len(rows)
        options, counts = _counted(theory, record.choices)
        features, values = visible_features(theory, options)
        reacted = {name: candidates(theory, name) for name in record.feelings}
        for feature in [*features, *(f for names, _, _ in reacted.values() for f in names)]:
            rows.setdefault((owner, feature), len(rows))
        require_within(len(rows), _MOST_WEIGHTS, f"{owner!r} needs {{}} weights", FEWER_FEATURES)
        only_reacted = np.zeros((len(options), len(rows) - start - len(features)))
        likelihood = ChoiceLikelihood(np.hstack([values, only_reacted]), counts)
        choices.append((slice(start, len(rows)), likelihood))
        for name, (names, possible, _) in reacted.items():
            feelings = sorted(record.feelings[name])
            contradictory |= _contradictory(feelings, possible)
            places = np.array([rows[owner, feature] for feature in names], np.intp)
            key = shared[0] if name in shared else name
            if key not in objects:
                objects[key] = taken_as_one(theory, [name])
            table = objects[key].candidates[:, objects[key].columns[name]]
            objects[key].reactions.extend(Felt(table, places, feeling) for feeling in feelings)
    most = max(likelihood.dimensions for _, likelihood in choices)
    together = GroupLikelihood(choices, objects)
    return WeightGroup(owners[0], together, rows, most, contradictory, min(shared, default=None))


def _counted(
    theory: PreferenceTheory, choices: Mapping[Choice, int]
) -> tuple[list[str], Counter[tuple[OptionCounts, int]]]:
    """The options that were ever on offer, and the choices in terms of their places."""
    places: dict[str, int] = {}
    counts: Counter[tuple[OptionCounts, int]] = Counter()
    for choice, count in choices.items():
        among = choice.among | {UNSEEN: 1} if theory.unseen else choice.among
        offer = sorted((places.setdefault(name, len(places)), n) for name, n in among.items())
        counts[tuple(offer), places[choice.chose]] += count
    return list(places), counts


def _contradictory(feelings: Collection[str], possible: Array) -> bool:
    """Whether one owner cannot have all these feelings about any of an object's candidates."""
    featureless = ~possible.any(1)  # such a candidate has a utility of exactly 0
    if "like" in feelings and "dislike" in feelings:
        return True
    if "favourite" in feelings and "dislike" in feelings and featureless.any():
        return True
    return bool(featureless.all()) and ("like" in feelings or "dislike" in feelings)
