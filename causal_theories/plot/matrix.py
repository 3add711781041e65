"""The matrix of who shares a kind."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from ..evidence.names import item_name
from ..inference import Posterior, views
from ..numerics import require_within
from .layout import MOST_NODES
from .style import BLUE, INK, TILTED, axes, literal, mark_approximate, require_posterior

_MOST_NUMBERED = 12  # items, past which the numbers would not fit in their cells
_CELL, _SMALL_CELL, _FRAME = 0.45, 0.17, (2.2, 1.3)  # inches
_DARK = 0.6  # the probability from which a cell needs white text
_UPRIGHT_NAME = 3  # characters


def kinds(posterior: Posterior, ax: Axes | None = None, *, choice: str | None = None) -> Axes:
    """Draw the probability that each pair of objects is of one kind, with like ones together.

    ``choice`` names the partition, if the theory has several.
    """
    require_posterior(posterior)
    table = views.shared_kinds(posterior, choice)
    count = len(table)
    require_within(count, MOST_NODES, "The matrix has {} rows", "Read posterior.choices().")
    numbered = count <= _MOST_NUMBERED
    side = max(2, count * (_CELL if numbered else _SMALL_CELL))
    ax = axes(ax, (side + _FRAME[0], side + _FRAME[1]))
    colours = LinearSegmentedColormap.from_list("kinds", ["white", BLUE])
    image = ax.imshow(table.to_numpy(), colours, vmin=0, vmax=1)
    names = [literal(item_name(item)) for item in table.index]
    ax.set_xticks(range(count), names, **(TILTED if max(map(len, names)) > _UPRIGHT_NAME else {}))
    ax.set_yticks(range(count), names)
    ax.tick_params(length=0, labelsize=10 if numbered else 8)
    ax.spines[:].set_visible(False)
    for (row, column), p in np.ndenumerate(table.to_numpy() if numbered else []):
        colour = "white" if p > _DARK else INK
        ax.text(column, row, f"{p:.2f}", ha="center", va="center", fontsize=9, color=colour)
    ax.figure.colorbar(image, ax=ax, label=literal(f"P(same {table.columns.name})"), shrink=0.8)
    return mark_approximate(ax, posterior)
