"""Trials as the baselines see them: which cues were present, and whether the effect followed."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..errors import BadInput, require_known, truth
from ..evidence.kinds import Observation, Placement, Trial
from ..evidence.names import EFFECT
from ..evidence.trials import Trials
from ..inference import require_one_learner
from ..numerics import Array
from ..theories.system import as_objects


class CueRow(NamedTuple):
    """A trial whose outcome was seen."""

    present: list[int]  # places among the cues' names
    outcome: bool
    repeats: int


class Cues(NamedTuple):
    """The cues' names, and the trials whose outcome was seen, in order."""

    names: tuple[str, ...]
    rows: list[CueRow]

    @classmethod
    def of(cls, trials: Any, objects: Any = None, effect: str = EFFECT) -> Cues:
        """Take blicket trials, or a table of variables in which ``effect`` is one."""
        trials = require_one_learner(Trials.of(trials))
        given = trials.names if objects is None else as_objects(objects)
        names = tuple(name for name in given if name != effect)
        places = {name: place for place, name in enumerate(names)}
        seen = {}
        for trial in trials.tally:
            present, outcome = _as_placement(trial, places, effect)
            require_known(present, places, mend="List it in objects=.")
            if outcome is not None:
                seen[trial] = [places[name] for name in present], outcome
        return cls(names, [CueRow(*seen[t], n) for t, n in trials.rows() if n and t in seen])

    def labelled(self, values: ArrayLike, name: str) -> pd.Series:
        """A value for each cue."""
        return pd.Series(values, pd.Index(self.names, dtype=str), float, name)

    def tables(self) -> Array:
        """Each cue's contingency table, as (cues, 4)."""
        with_cue, total = np.zeros((len(self.names), 2), np.int64), np.zeros(2, np.int64)
        for present, outcome, repeats in self.rows:
            column = 0 if outcome else 1
            with_cue[present, column] += repeats
            total[column] += repeats
        return np.hstack([with_cue, total - with_cue])

    def matrix(self) -> Array:
        """A row of 0s and 1s for every trial: the cues, and last the outcome."""
        matrix = np.zeros((len(self.rows), len(self.names) + 1), np.int8)
        for line, row in zip(matrix, self.rows):
            line[row.present] = 1
            line[-1] = row.outcome
        return matrix.repeat([row.repeats for row in self.rows], axis=0)


def _as_placement(trial: Trial, cues: Collection[str], effect: str) -> Placement:
    if trial.places_objects:
        return trial.as_placement(effect)
    if trial.has_variables:
        return _cues_that_are_on(trial.as_observation((), effect, ()), cues, effect)
    raise BadInput(f"This baseline takes objects and outcomes, such as 'AB+', not {trial!r}.")


def _cues_that_are_on(row: Observation, cues: Collection[str], effect: str) -> Placement:
    """A baseline makes no difference between a cue that was seen to be on and one forced on."""
    require_known([effect], row.names, "effect", "Name its column with effect=.")
    if effect not in dict(row.seen):
        return Placement((), None)
    values = {name: truth(value, repr(name)) for name, value in row.do + row.seen}
    if unseen := [name for name in row.unseen if name in cues]:
        raise BadInput(
            f"The trial '{row}' leaves {unseen[0]!r} unseen, and a baseline cannot sum it out. "
            "Leave it out of objects=, or use a theory."
        )
    present = tuple(name for name, on in values.items() if on and name in cues)
    return Placement(present, values[effect])


def contingencies(trials: Any, objects: Any = None, effect: str = EFFECT) -> pd.DataFrame:
    """Each object's contingency table, whatever else was present.

    >>> contingencies("D- D- D- E- DF+ DF+")
       a  b  c  d
    D  2  3  0  1
    E  0  1  2  3
    F  2  0  0  4
    """
    cues = Cues.of(trials, objects, effect)
    return pd.DataFrame(cues.tables(), list(cues.names), list("abcd"))
