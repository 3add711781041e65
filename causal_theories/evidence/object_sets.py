"""Which objects each group of a log had, where ``objects=`` does not say.

A log shows only what was tried. Groups that tried an object in common, directly or through other
groups, had the same set. Where that leaves several sets, each group gets its own. A lone object
is no sign of a separate set, since someone may have stopped after one try.

A row of variables shows more: a variable that is blank throughout a group was not in its system.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..errors import listing
from .kinds import Trial
from .names import EFFECT
from .trials import Trials

_CONVINCING_SHARE = 2 / 3  # of a set: one group that tried this much shows that it is one set
_MEND = "Give objects= to say what they had, as a list or as a function of the group's key."


class AssumedObjects(UserWarning):
    """A log leaves it in doubt which objects each group had."""


class ObjectSets(NamedTuple):
    """Each group's objects (None if all had the whole log's), and any doubt about them."""

    each: list[tuple[str, ...]] | None = None
    doubt: str = ""


def object_sets(trials: Trials, groups: Iterable[Iterable[Trial]]) -> ObjectSets:
    """Find the sets from each group's distinct trials."""
    objects = set(trials.names) - {EFFECT, *trials.hidden}
    if not trials.places_objects:
        shown = {trial: objects.intersection(_tried(trial)) for trial in trials.distinct}
        if all(names == objects for names in shown.values()):
            return ObjectSets()
        return _with_values(trials.names, [set().union(*map(shown.__getitem__, g)) for g in groups])

    tried = []
    for group in groups:
        names = {name for trial in group for name in _tried(trial)} & objects
        if names == objects:
            return ObjectSets()
        tried.append(names)

    sets = _connected(tried)
    if sum(len(names) > 1 for names in sets) > 1:
        return _separate(trials.names, objects, tried, sets)
    most, everything = max(map(len, tried)), sum(map(len, sets))
    if most >= _CONVINCING_SHARE * everything:
        return ObjectSets()
    return ObjectSets(
        doubt=f"No group tried more than {most} of the log's {everything} objects, but each is "
        f"taken to have had them all. {_MEND}"
    )


def _with_values(names: Sequence[str], tried: list[set[str]]) -> ObjectSets:
    """Give each group the variables that it has values for, and those that no group has any for."""
    varying = set().union(*tried)
    lacking = [varying - shown if shown else set() for shown in tried]
    if not any(lacking):
        return ObjectSets()
    each = [tuple(name for name in names if name not in absent) for absent in lacking]
    blank = listing(sorted(set().union(*lacking)))
    doubt = (
        f"Some variables are blank throughout some groups: {blank}. "
        f"Those groups are taken to have had only their other variables. {_MEND}"
    )
    return ObjectSets(each, doubt)


def _tried(trial: Trial) -> Sequence[str]:
    """The objects placed, or the variables that have a value."""
    if not trial.has_variables:
        return trial.names
    row = trial.as_observation((), None, ())
    return [name for name, _ in row.do + row.seen]


def _connected(tried: list[set[str]]) -> list[set[str]]:
    """Merge the sets that overlap."""
    from networkx.utils import UnionFind

    merged = UnionFind()
    for names in tried:
        merged.union(*names)
    return sorted(merged.to_sets(), key=min)


def _separate(
    names: Sequence[str], objects: set[str], tried: list[set[str]], sets: list[set[str]]
) -> ObjectSets:
    """Give each group its set, with the effect and the hidden variables, in the log's order."""
    places = {name: place for place, name in enumerate(names)}
    common = set(names) - objects
    set_of: dict[str, tuple[str, ...]] = {}
    for members in sets:
        set_of |= dict.fromkeys(members, tuple(sorted(members | common, key=places.__getitem__)))
    # A group that tried nothing still had objects to learn about, so it takes the largest set.
    largest = max(set_of.values(), key=len)
    each = [set_of[min(group)] if group else largest for group in tried]
    first, second, *_ = dict.fromkeys(each)
    doubt = (
        f"The log has {len(sets):,} sets of objects that no group mixed, such as {listing(first)} "
        f"and {listing(second)}. Each group is taken to have had only its own set"
    )
    if not all(tried):
        doubt += ", or the largest if it tried no object"
    return ObjectSets(each, f"{doubt}. {_MEND}")


def restricted(trials: Trials, objects: Iterable[str]) -> Trials:
    """Some groups' trials, without the blank columns of variables that only other groups had."""
    kept = {*objects, EFFECT, *trials.hidden}
    kept.update(name for trial in trials.distinct for name in _tried(trial))
    distinct = []
    for trial in trials.distinct:
        if trial.has_variables:
            row = trial.as_observation((), None, ())
            trial = row._replace(unseen=tuple(name for name in row.unseen if name in kept))
        distinct.append(trial)
    names = [name for name in trials.names if name in kept]
    return Trials.coded(distinct, trials.codes, trials.repeats, names, trials.hidden)
