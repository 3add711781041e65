"""The prior that each group of a log starts from. Those that share one are replayed together."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import BadInput, ImpossibleEvidence
from ..evidence.object_sets import AssumedObjects, object_sets, restricted
from ..evidence.trials import NO_TRIALS, Trials
from ..files.log import Log
from ..inference import Posterior, infer
from ..numerics import Array
from ..theories.base import Theory
from ..theories.system import Objects, System, as_objects


class Start(NamedTuple):
    """The arguments of `infer`. As `replay` takes them, each may be a function of a group's key."""

    theory: Any
    objects: Any
    known: Any

    def of_group(self, key: Hashable) -> Start:
        """Call the parts that are functions."""
        return Start(*(part(key) if callable(part) else part for part in self))

    def infer(self, trials: Trials, engine: str) -> Posterior:
        """The posterior from this start."""
        return infer(self.theory, trials, objects=self.objects, known=self.known, engine=engine)

    def identity(self) -> Hashable:
        """What equal starts share. Arrays and indexes shorten their reprs, so they are listed."""
        parts = []
        for part in (self.objects, self.known):
            if isinstance(part, pd.Series | pd.DataFrame):
                part = part.to_dict()
            elif isinstance(part, Objects):
                part = part, part.types, part.features.to_dict()
            parts.append(list(part) if isinstance(part, np.ndarray | pd.Index) else part)
        return id(self.theory), repr(parts)


def priors(
    log: Log, given: Start, engine: str, find_objects: bool, transfer: bool
) -> Iterator[tuple[Posterior, Array]]:
    """Each distinct prior, with the places in the log of the trials that start from it.

    With ``find_objects``, the log itself must show which objects each group had.
    """
    found = _with_objects_found(log, given) if find_objects and len(log.keys) > 1 else None
    if found is None and not transfer and not any(map(callable, given)):
        yield given.infer(log.trials.unobserved(), engine), np.arange(len(log.rows))
        return
    starts = found or [given.of_group(key) for key in log.keys]
    own_objects = found is not None or callable(given.objects)

    def trials_of(places: Array, start: Start) -> Trials:
        trials = log.trials.take(np.unique(log.rows[places])).pooled()
        if own_objects and start.objects is not None:
            return restricted(trials, as_objects(start.objects))
        return trials

    if transfer:
        for groups in log.episodes_by_person():
            _require_one_theory([starts[group].theory for group in groups])
            theory = starts[groups[0]].theory
            for group in groups:
                if len(places := log.places_of([group])):
                    start = starts[group]._replace(theory=theory)
                    trials = trials_of(places, start)
                    yield start.infer(trials.unobserved(), engine), places
                    if group != groups[-1]:
                        with suppress(ImpossibleEvidence):  # which the replay itself reports
                            theory = start.infer(trials, engine).transfer()
        return

    shared: dict[Hashable, list[int]] = {}
    for group, start in enumerate(starts):
        shared.setdefault(start.identity(), []).append(group)
    for groups in shared.values():
        if len(places := log.places_of(groups)):  # or else each of their rows has a count of 0
            start = starts[groups[0]]
            yield start.infer(trials_of(places, start).unobserved(), engine), places


def _with_objects_found(log: Log, given: Start) -> list[Start] | None:
    """Each group's start, or None if all had the whole log's objects. Warns of any doubt."""
    sets, doubt = object_sets(log.trials, log.each_group())
    starts = None
    if sets is not None:
        starts, needed = [], {}
        for key, names in zip(log.keys, sets):
            theory, _, known = given.of_group(key)
            if (id(theory), names) not in needed:
                needed[id(theory), names] = _with_those_needed(theory, names, log.trials)
            objects = needed[id(theory), names]
            starts.append(Start(theory, objects, _without(known, {*log.trials.names} - {*objects})))
        if all(len(start.objects) == len(log.trials.names) for start in starts):
            return None
    if doubt:
        warnings.warn(doubt, AssumedObjects, stacklevel=4)
    return starts


def _with_those_needed(theory: Any, names: tuple[str, ...], trials: Trials) -> tuple[str, ...]:
    """A variable that the theory itself names was there, even if a group never saw it."""
    if trials.places_objects or not isinstance(theory, Theory):
        return names
    system = System(as_objects(names), NO_TRIALS)
    try:
        problems = [branch.theory.problem(system) for branch in theory.branches()]
    except BadInput:
        return trials.names
    needed = {*names, *(name for problem in problems for name in problem.variables)}
    return tuple(name for name in trials.names if name in needed)


def _require_one_theory(theories: list[Any]) -> None:
    if len(set(map(repr, theories))) > 1:
        raise BadInput(
            "With transfer=True, each of a person's episodes must have the same theory. Make "
            "the function depend on the person alone."
        )


def _without(known: Any, names: set[str]) -> Any:
    """What is known, less all that mentions these names."""
    if not isinstance(known, Mapping):
        return known
    return {
        key: value
        for key, value in known.items()
        if names.isdisjoint(map(str, key if isinstance(key, tuple) else [key]))
    }
