"""Inference by enumeration: visit every set of causes, a block at a time.

It suits few objects, dense trials or a tight limit on the number of causes. The cost is
O(structures × (objects × trials + table cells × batch)), nearly all of it in matrix products.

A block is ``bits``, (structures, undecided objects), with its log joint, (structures, batch). Only
one block is held at a time: sums, rankings and draws are all carried from each block to the next.
A sum for many values of the parameters visits `histograms` in place of structures.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, combinations, islice

import numpy as np

from ...numerics import Array, exp_in_place, logsumexp, restored, slices
from ..categorical import draw_in_columns
from .data import CauseData
from .histograms import histograms, merging_helps
from .model import CauseModel

# A block's arrays should have about 2^17 floats, to stay in the processor's cache. It has 2^5
# structures at least, or the interpreter's work would dominate, and gains nothing past 2^12.
_CACHE_BITS, _LEAST_BITS, _MOST_BITS = 17, 5, 12
_COLUMNS_AT_ONCE = 2**8  # of the batch, beside as many histograms as then fill a block

# Costs, in array operations, as measured against one another.
_COST_OF_FORM = 30  # to evaluate a form whose causes differ
_COST_OF_CELL = 1 / 16  # for one term of a matrix product
_COST_OF_COUNTING = 3  # for one object or trial of one structure
_COST_OF_LISTING = 16  # of one structure that is built by Python, in those that are bit patterns
_MOST_OBJECTS_COSTED = 200  # 2^200 structures are far past any limit, and far from overflow


def cost(model: CauseModel, nodes: float, merged: bool = False) -> float:
    """The array operations of a sum for this many values of the parameters.

    What merging saves is known only by merging. So it counts only if ``merged`` is set.
    """
    data = model.data
    trials, objects = len(data.trials), len(data.undecided)
    if model.table is None:
        per_value: float = _COST_OF_FORM * trials
    else:
        per_value = 2 + _COST_OF_CELL * (model.cells + 2 * (model.log_rates.shape[1] - 1))
    counting = _COST_OF_COUNTING * (trials + objects)
    if _lists_allowed_only(data):
        counting *= _COST_OF_LISTING
    structures = summed = _visited(data)
    if merged and merging_helps(model, structures, nodes):
        summed = len(histograms(model, _all_bits(data, _MOST_BITS)).times)
    return structures * counting + summed * nodes * per_value


def _visited(data: CauseData) -> float:
    """How many structures the blocks hold."""
    if _lists_allowed_only(data):
        return min(data.structure_count(), 2.0**_MOST_OBJECTS_COSTED)
    return 2.0 ** min(len(data.undecided), _MOST_OBJECTS_COSTED)


def blocks(model: CauseModel) -> Iterator[tuple[Array, Array]]:
    """Each block's bits and log joint."""
    data = model.data
    widest = max(model.batch, len(data.trials), model.cells, len(data.undecided))
    block_bits = min(_MOST_BITS, max(_LEAST_BITS, _CACHE_BITS - widest.bit_length()))
    for bits in _all_bits(data, block_bits):
        yield bits, model.log_joint(bits)


def _all_bits(data: CauseData, block_bits: int) -> Iterator[Array]:
    if _lists_allowed_only(data):
        return _allowed_sets(data, 2**block_bits)
    return _all_sets(len(data.undecided), block_bits)


def _lists_allowed_only(data: CauseData) -> bool:
    """Whether the limits leave so few structures that building just those is quicker."""
    return data.limited and _COST_OF_LISTING * data.structure_count() < 2 ** len(data.undecided)


def _all_sets(objects: int, block_bits: int) -> Iterator[Array]:
    """Count in binary. The first objects vary within a block, and the others between blocks."""
    if objects <= block_bits:
        yield _bit_patterns(objects)
        return
    for block in range(2 ** (objects - block_bits)):
        bits = np.empty((2**block_bits, objects))
        bits[:, :block_bits] = _bit_patterns(block_bits)
        bits[:, block_bits:] = block >> np.arange(objects - block_bits) & 1
        yield bits


@cache
def _bit_patterns(size: int) -> Array:
    return (np.arange(2**size)[:, None] >> np.arange(size) & 1).astype(float)


def _allowed_sets(data: CauseData, block_size: int) -> Iterator[Array]:
    """The sets of each allowed size. If there are none, one set whose probability is 0."""
    objects = len(data.undecided)
    for size in data.allowed_sizes or [0]:
        sets = combinations(range(objects), size)
        while block := list(islice(sets, block_size)):
            bits = np.zeros((len(block), objects))
            causes = np.fromiter(chain.from_iterable(block), np.intp)
            bits[np.arange(len(block)).repeat(size), causes] = 1
            yield bits


def solve(model: CauseModel, marginals: bool) -> tuple[Array, Array]:
    """The log evidence, and if asked each undecided object's probability of being a cause."""
    if not merging_helps(model, _visited(model.data), model.batch):
        return _summed(blocks(model), marginals)
    times, fixed, causes = histograms(model, _all_bits(model.data, _MOST_BITS))
    width = min(model.batch, _COLUMNS_AT_ONCE)
    rows = slices(len(times), 2**_CACHE_BITS // max(width, model.cells))
    parts = [
        _summed(((causes[r], model.joint_of(times[r], fixed[r], columns)) for r in rows), marginals)
        for columns in slices(model.batch, width)
    ]
    return np.concatenate([total for total, _ in parts]), np.hstack([means for _, means in parts])


def _summed(blocks: Iterable[tuple[Array, Array]], marginals: bool) -> tuple[Array, Array]:
    # The running sums are held relative to the largest log joint so far.
    peak = total = by_object = np.zeros((0, 1))
    for block, (bits, joint) in enumerate(blocks):
        old_peak, peak = peak, joint.max(0)
        if block > 0:
            peak = np.maximum(peak, old_peak)
        joint -= peak
        weights = exp_in_place(joint)
        block_total = np.ones(len(bits)) @ weights
        block_by_object = bits.T @ weights if marginals else weights[:0]
        if block > 0:
            shrink = np.exp(old_peak - peak)
            block_total += total * shrink
            block_by_object += by_object * shrink
        total, by_object = block_total, block_by_object
    return restored(peak + np.log(total)), by_object / total


def search(model: CauseModel, log_weights: Array, top: int) -> Array:
    """The bits of the ``top`` best structures, by their weighted sum over the batch."""
    best, scores = np.zeros((0, len(model.data.undecided))), np.zeros(0)
    for bits, joint in blocks(model):
        scores = np.concatenate([scores, logsumexp(joint + log_weights)])
        kept = np.argsort(-scores, kind="stable")[:top]
        best, scores = np.concatenate([best, bits])[kept], scores[kept]
    return best


def sample(model: CauseModel, picks: Array, rng: np.random.Generator) -> Array:
    """The bits of one structure for each pick, which is a place in the batch.

    This is weighted reservoir sampling: each block takes over a draw with a probability that is the
    block's share of the weight so far.
    """
    chosen = np.zeros((len(picks), len(model.data.undecided)), bool)
    columns = picks % model.batch
    log_total = np.full(1, -np.inf)
    for bits, joint in blocks(model):
        log_mass = logsumexp(joint, 0)
        log_total = np.logaddexp(log_total, log_mass)
        taken = np.flatnonzero(rng.random(len(picks)) < np.exp(log_mass - log_total)[columns])
        chosen[taken] = bits[draw_in_columns(joint, columns[taken], rng)]
    return chosen
