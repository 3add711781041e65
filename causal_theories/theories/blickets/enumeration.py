"""Sum over every set of causes, a block at a time. Best for small or dense problems."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import numpy as np

from ...numerics import Array, draw, logsumexp, restored
from .model import CauseModel


def cost(model: CauseModel, nodes: float) -> float:
    """The array operations for this many values of the parameters."""
    rows, size = len(model.data.trials), len(model.data.undecided)
    each = 30 * rows if model.table is None else 2 + model.table[..., 0].size / 16
    return 2.0 ** min(size, 200) * (3 * rows + 3 * size + nodes * each)


def bits_of(codes: Array, size: int) -> Array:
    """The binary digits of each code, as (codes, size), with the first object lowest."""
    return (codes[:, None] >> np.arange(size) & 1).astype(float)


@cache
def _all_bits(size: int) -> Array:
    return bits_of(np.arange(2**size), size)


def blocks(model: CauseModel) -> Iterator[tuple[Array, Array]]:
    """Structures as rows of bits, and their log joint, in blocks that stay in the cache."""
    size = len(model.data.undecided)
    cells = 0 if model.table is None else model.table[..., 0].size
    low = min(size, 12, max(5, 17 - max(model.batch, len(model.data.trials), cells).bit_length()))
    bits = _all_bits(low)
    for high in range(2 ** (size - low)):
        if low < size:
            bits = np.empty((2**low, size))
            bits[:, :low], bits[:, low:] = _all_bits(low), high >> np.arange(size - low) & 1
        yield bits, model.log_joint(bits)


def solve(model: CauseModel, marginals: bool) -> tuple[Array, Array]:
    """The log evidence, and each object's probability of being a cause."""
    peak = total = sums = np.zeros((0, 1))
    for i, (bits, joint) in enumerate(blocks(model)):
        before, peak = peak, joint.max(0)
        if i:
            peak = np.maximum(peak, before)
        joint -= peak
        np.exp(joint, out=joint)
        parts = np.ones(len(bits)) @ joint, (bits if marginals else bits[:, :0]).T @ joint
        if i:
            shrink = np.exp(before - peak)
            parts = parts[0] + total * shrink, parts[1] + sums * shrink
        total, sums = parts
    return restored(peak + np.log(total)), sums / total


def search(model: CauseModel, log_weights: Array, top: int) -> Array:
    """The best structures, as rows of bits."""
    best, scores = np.zeros((0, len(model.data.undecided))), np.zeros(0)
    for bits, joint in blocks(model):
        scores = np.concatenate([scores, logsumexp(joint + log_weights)])
        kept = np.argsort(-scores, kind="stable")[:top]
        best, scores = np.concatenate([best, bits])[kept], scores[kept]
    return best


def sample(model: CauseModel, picks: Array, rng: np.random.Generator) -> Array:
    """A structure for each pick. Each block in turn takes over its share of the draws."""
    chosen, total = np.zeros((len(picks), len(model.data.undecided))), np.full(1, -np.inf)
    for bits, joint in blocks(model):
        mass = logsumexp(joint, 0)
        total = np.logaddexp(total, mass)
        columns = picks % joint.shape[1]
        taken = np.flatnonzero(rng.random(len(picks)) < np.exp(mass - total)[columns])
        for some in np.array_split(taken, 1 + len(taken) * len(bits) // 2**22):
            chosen[some] = bits[draw(joint[:, columns[some]], rng)]
    return chosen
