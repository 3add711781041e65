"""pgmpy's structure learners, on a matrix of 0s and 1s whose last column is the effect."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ..numerics import Array


def _frame(matrix: Array) -> pd.DataFrame:
    """pgmpy would take integers as continuous."""
    frame = pd.DataFrame(matrix, columns=[f"v{i}" for i in range(matrix.shape[1])])
    return frame.astype(pd.CategoricalDtype([0, 1]))


def pc_neighbours(matrix: Array, level: float) -> list[bool]:
    """Whether the PC algorithm's skeleton joins each of the other columns to the last."""
    if len(matrix) < 2:
        return [False] * (matrix.shape[1] - 1)
    frame = _frame(matrix)
    with warnings.catch_warnings(action="ignore"):
        from pgmpy.causal_discovery import PC
        from pgmpy.ci_tests import ChiSquare

        test = ChiSquare(data=frame)

        def independent(x: str, y: str, given: Iterable[str], significance_level: float) -> bool:
            # With no degrees of freedom the p-value is NaN, which pgmpy would take for a link.
            test(x, y, list(given), significance_level=significance_level)
            return not test.p_value_ < significance_level

        learner = PC("stable", independent, significance_level=level, show_progress=False)
        skeleton = learner.fit(frame).skeleton_
    return [skeleton.has_edge(name, frame.columns[-1]) for name in frame.columns[:-1]]


def k2_scores(matrix: Array, parent_sets: Sequence[Sequence[int]]) -> Array:
    """The log K2 score of the last column, given each set of columns as its parents."""
    if not len(matrix):
        return np.zeros(len(parent_sets))
    frame = _frame(matrix)
    names = list(frame)
    with warnings.catch_warnings(action="ignore"):
        from pgmpy.structure_score import K2

        score = K2(frame, state_names={name: [0, 1] for name in names}).local_score
        families = [tuple(names[column] for column in columns) for columns in parent_sets]
        return np.array([score(names[-1], parents) for parents in families])
