"""The probabilities that a form can give. The integrator scans them for steps and narrow peaks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..forms import Form
from ..numerics import Array

MOST_CAUSES_FOR_ALL_SUBSETS = 10  # 1,024 rows; each further cause would double the scan
_SUMMARY_ROWS = 32  # the integrator averages each of these at every point, so they must be few


def chances_by_count(form: Form, most_present: int, causes: int) -> Array:
    """P(effect) with 0 to ``most_present`` of at most ``causes`` present, as (rows, batch)."""
    present = np.arange(most_present + 1)
    if not reads_absent(form):
        return _rows(form.response(present[:, None], np.zeros(1, int))[1], len(present))
    present, absent = np.nonzero(present[:, None] + np.arange(causes + 1) <= causes)
    return _rows(form.response(present[:, None], absent[:, None])[1], len(present))


def chances_by_cause(form: Form, names: Sequence[str], causes: int) -> Array:
    """P(effect) with subsets of ``names`` present, of at most ``causes``, as (rows, batch).

    A few names give every subset. More give each name alone, and ever more of them together.
    """
    size = len(names)
    if size <= MOST_CAUSES_FOR_ALL_SUBSETS:
        subsets = np.arange(2**size)[:, None] >> np.arange(size) & 1
    else:
        subsets = np.concatenate([np.eye(size, dtype=int), np.tri(size + 1, size, -1, dtype=int)])
    absent = np.zeros(len(subsets), int)
    if reads_absent(form, names):
        rows, absent = np.nonzero(subsets.sum(1)[:, None] + np.arange(causes + 1) <= causes)
        subsets = subsets[rows]
    on = {name: subsets[:, i, None] for i, name in enumerate(names)}
    return _rows(form.response(on, absent[:, None])[1], len(subsets))


def reads_absent(form: Form, names: Sequence[str] = ()) -> bool:
    """Whether a form uses the number of absent causes: if so, it hands back that number's axes."""
    nothing = np.zeros((1, 1), int)
    on = dict.fromkeys(names, nothing) if form.individual else nothing
    return np.broadcast(*form.response(on, nothing[None])).ndim > nothing.ndim


def summary(chances: Array) -> Array:
    """A few rows from across the chances, for a `Solution`."""
    return chances[:: 1 + len(chances) // (_SUMMARY_ROWS + 1)]


def _rows(log_chances: Array, rows: int) -> Array:
    """Chances with this many rows, even from a form that gives one number for them all."""
    chances = np.atleast_2d(np.exp(log_chances))
    return np.broadcast_to(chances, (rows, chances.shape[-1]))
