"""Merge the sets of causes that no value of the parameters can tell apart.

Where causes are alike, a set's likelihood depends only on its *histogram*: how many trials had each
outcome with each number of its causes present. That is a sufficient statistic, so a sum over many
values of the parameters needs each distinct histogram only once. An uncertain base rate adds the
number of causes to the statistic, and a fixed one only weighs the sets that are merged.

Merging costs O(structures × (objects + table cells)), once for all the batches of an integral.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...numerics import Array, most_floats, row_codes
from .data import CauseData
from .model import CauseModel

_FEWEST_STRUCTURES, _FEWEST_NODES = 2**8, 2**6  # below either, merging costs more than it saves
_ROWS_AT_ONCE = 2**16


class Histograms(NamedTuple):
    """Merged sets of causes. The first axis of each array is by histogram."""

    times: Array  # how often it takes each log that varies: see `CauseModel.split_joint`
    log_weights: Array  # the rest of the log joint, summed over its sets
    causes: Array  # P(each undecided object is a cause | histogram)


# The latest are kept here and not with their problems, so that a list of posteriors stays small.
_kept: WeakKeyDictionary[CauseData, tuple[list, Histograms]] = WeakKeyDictionary()


def merging_helps(model: CauseModel, structures: float, nodes: float) -> bool:
    """Whether the sets of causes are worth merging for this many values of the parameters."""
    if model.table is None or min(model.log_rates.shape[1:]) > 1:
        return False  # each set has a statistic of its own
    floats = structures * (len(model.data.undecided) + model.cells)
    large = structures >= _FEWEST_STRUCTURES and nodes >= _FEWEST_NODES
    return large and model.batch > 1 and floats <= most_floats()


def histograms(model: CauseModel, blocks: Iterable[Array]) -> Histograms:
    """Those of all the blocks of bits. They serve any batch of the same data and fixed terms."""
    key, kept = model.fixed_terms(), _kept.get(model.data)
    if kept is not None and kept[0] == key:
        return kept[1]
    parts, waiting = [], []
    for bits in blocks:
        waiting.append(Histograms(*model.split_joint(bits), bits))
        if len(waiting) * len(bits) >= _ROWS_AT_ONCE:
            parts.append(_merged(waiting))
            waiting = []
    found = parts[0] if len(parts) == 1 and not waiting else _merged(parts + waiting)
    if sum(part.size for _, old in list(_kept.values()) for part in old) > most_floats() / 8:
        _kept.clear()
    _kept[model.data] = key, found
    return found


def _merged(parts: list[Histograms]) -> Histograms:
    times, log_weights, causes = (np.concatenate(column) for column in zip(*parts))
    parts.clear()
    codes = row_codes(times)
    count = codes.max() + 1
    peaks = np.full(count, -np.inf)
    np.maximum.at(peaks, codes, log_weights)
    weights = np.exp(log_weights - peaks[codes])
    totals = np.bincount(codes, weights)
    weights /= totals[codes]
    shares = np.array([np.bincount(codes, weights * column) for column in causes.T])
    examples = np.empty(count, np.intp)
    examples[codes] = np.arange(len(codes))
    return Histograms(times[examples], peaks + np.log(totals), shares.T)
