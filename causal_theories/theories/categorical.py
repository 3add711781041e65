"""Many draws from a batch of categorical distributions, by inverting their cumulative sums.

That costs one pass over the columns that are used and a binary search for each draw, where
`numerics.draw` takes a random number for every weight of every draw.
"""

from __future__ import annotations

import numpy as np

from ..numerics import Array, draw

_FEW_WEIGHTS = 2**12  # up to here the number of NumPy calls is what costs, and `draw` makes fewer


def draw_in_columns(log_weights: Array, columns: Array, rng: np.random.Generator) -> Array:
    """A row of ``log_weights``, which is (rows, batch), for each of ``columns``.

    Columns may repeat. A batch of size 1 serves them all.
    """
    rows, batch = log_weights.shape
    columns = columns % batch
    if rows * len(columns) <= _FEW_WEIGHTS:
        return draw(log_weights[:, columns], rng)
    used, places = np.unique(columns, return_inverse=True)
    logs = log_weights.T[used]
    cumulative = np.exp(logs - logs.max(1, keepdims=True)).cumsum(1)
    # Column j's sums run from j to j + 1, so that one search serves every column.
    cumulative = cumulative / cumulative[:, -1:] + np.arange(len(used))[:, None]
    targets = np.minimum(places + rng.random(len(places)), np.nextafter(places + 1.0, 0))
    return np.searchsorted(cumulative.ravel(), targets, side="right") - places * rows
