"""Trials as the baselines see them: which cues were present, and whether the effect followed."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import BadInput, require_known, truth
from ..evidence.kinds import Observation, Placement
from ..evidence.names import EFFECT
from ..evidence.trials import Trials
from ..numerics import Array
from ..theories.system import as_objects


class Cues(NamedTuple):
    """The trials whose outcome was seen, in order."""

    names: tuple[str, ...]
    rows: list[tuple[list[int], bool, int]]  # the places of the cues present, outcome, repeats

    @classmethod
    def of(cls, trials: Any, objects: Any = None, effect: str = EFFECT) -> Cues:
        """Take blicket trials, or a table of variables in which ``effect`` is one."""
        trials = Trials.of(trials)
        given = trials.names if objects is None else as_objects(objects)
        places = {name: i for i, name in enumerate(name for name in given if name != effect)}
        seen = {trial: _read(trial, places, effect) for trial in trials.tally}
        rows = [
            (*row, repeats) for trial, repeats in trials.rows() if repeats and (row := seen[trial])
        ]
        return cls(tuple(places), rows)

    def labelled(self, values: Any, name: str) -> pd.Series:
        """A value for each cue."""
        return pd.Series(values, pd.Index(self.names, dtype=str), float, name)

    def tables(self) -> Array:
        """Each cue's contingency table, as (cues, 4)."""
        with_cue, total = np.zeros((len(self.names), 2), np.int64), np.zeros(2, np.int64)
        for present, outcome, repeats in self.rows:
            with_cue[present, 1 - outcome] += repeats
            total[1 - outcome] += repeats
        return np.hstack([with_cue, total - with_cue])

    def matrix(self) -> Array:
        """A row of 0s and 1s for every trial: the cues, and last the outcome."""
        matrix = np.zeros((len(self.rows), len(self.names) + 1), np.int8)
        for row, (present, outcome, _) in zip(matrix, self.rows):
            row[present], row[-1] = 1, outcome
        return matrix.repeat([repeats for *_, repeats in self.rows], axis=0)


def _read(trial: Any, places: dict[str, int], effect: str) -> tuple[list[int], bool] | None:
    if isinstance(trial, Placement):
        present, outcome = list(trial.names), trial.outcome
    elif isinstance(trial, Observation):
        require_known([effect], trial.names, "effect", "Name its column with effect=.")
        if effect not in dict(trial.seen):
            return None
        values = {name: truth(value, repr(name)) for name, value in trial.do + trial.seen}
        outcome = values.pop(effect)
        for name in places.keys() & set(trial.unseen):
            raise BadInput(
                f"The trial '{trial}' leaves {name!r} unseen, and a baseline cannot sum it out. "
                "Leave it out of objects=, or use a theory."
            )
        present = [name for name, on in values.items() if on and name in places]
    else:
        raise BadInput(f"This baseline takes objects and outcomes, such as 'AB+', not {trial!r}.")
    require_known(present, places, mend="List it in objects=.")
    return None if outcome is None else ([places[name] for name in present], outcome)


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
