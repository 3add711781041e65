"""The prior that each group of a log starts from. Those that share one are replayed together."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inference import Posterior, infer
from ..numerics import Array
from ..theories.system import as_objects
from .log import Log
from .object_sets import AssumedObjects, object_sets, restricted


class Start(NamedTuple):
    """The arguments of `infer`. As `replay` takes them, each may be a function of a group's key."""

    theory: Any
    objects: Any
    known: Any

    def of_group(self, key: Hashable) -> Start:
        """Call the parts that are functions."""
        return Start(*(part(key) if callable(part) else part for part in self))

    def identity(self) -> Hashable:
        """What equal starts share. Arrays and indexes shorten their reprs, so they are listed."""
        parts = []
        for part in (self.objects, self.known):
            if isinstance(part, pd.Series | pd.DataFrame):
                part = part.to_dict()
            parts.append(list(part) if isinstance(part, np.ndarray | pd.Index) else part)
        return id(self.theory), repr(parts)


def priors(
    log: Log, given: Start, engine: str, find_objects: bool
) -> Iterator[tuple[Posterior, Array]]:
    """Each distinct prior, with the places in the log of the trials that start from it.

    With ``find_objects``, the log itself must show which objects each group had.
    """
    sets = None
    if find_objects and len(log.keys) > 1:
        sets, doubt = object_sets(log.trials, log.each_group())
        if doubt:
            warnings.warn(doubt, AssumedObjects, stacklevel=3)
    if sets is None and not any(map(callable, given)):
        blank = log.trials.unobserved()
        prior = infer(given.theory, blank, objects=given.objects, known=given.known, engine=engine)
        yield prior, np.arange(len(log.rows))
        return

    shared: dict[Hashable, tuple[Start, list[int]]] = {}
    for group, key in enumerate(log.keys):
        start = given.of_group(key)
        if sets is not None:
            others = set(log.trials.names) - set(sets[group])
            start = Start(start.theory, sets[group], _without(start.known, others))
        shared.setdefault(start.identity(), (start, []))[1].append(group)
    for start, groups in shared.values():
        places = np.flatnonzero(np.isin(log.groups, groups))
        if not len(places):  # each of their rows has a count of 0
            continue
        trials = log.trials.take(log.rows[places])
        if sets is not None or (callable(given.objects) and start.objects is not None):
            trials = restricted(trials, as_objects(start.objects))
        blank = trials.unobserved()
        prior = infer(start.theory, blank, objects=start.objects, known=start.known, engine=engine)
        yield prior, places


def _without(known: Any, names: set[str]) -> Any:
    """What is known, less all that mentions these names."""
    if not isinstance(known, Mapping):
        return known
    return {
        key: value
        for key, value in known.items()
        if names.isdisjoint(map(str, key if isinstance(key, tuple) else [key]))
    }
