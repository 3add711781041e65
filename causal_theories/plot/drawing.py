"""Nodes, arrows and text on axes whose unit is a point of the arrangement."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Patch
from matplotlib.path import Path
from networkx import DiGraph

from ..numerics import Array
from .layout import FONT, Arrangement, Skipped, bend, curve, extent, label
from .style import BLUE, INK, RED, axes, literal, shades

Point = Sequence[float] | Array

_TINTS = ("#DCECF7", "#FCEBC8", "#D5EFE6", "#F4E0EB", "#F9F6CC", "#E6E6E6")  # for types of node
_BAR_END = Path([(-1, 0), (1, 0), (1, -0.45), (1, 0.45)], [Path.MOVETO, Path.LINETO] * 2)
_PLAIN_WIDTH = 1.3  # of a link that has no probability

_POINTS_PER_INCH = 72
_MARGIN = 8  # points
_USUAL_SCALE, _LARGEST_SCALE = 1.15, 1.3  # in a new figure, and in roomy axes of the user's
_FRAME, _SMALLEST_FIGURE = (0.2, 0.45), (3, 1.8)  # inches. The frame leaves room for the key.
_KEY_ENTRY = 0.9  # inches wide

# A link's probability is written on it only in a sparse graph. It sits short of the middle, where
# crossing links would meet.
_MOST_NUMBERED_LINKS, _MOST_NUMBERED_NODES = 8, 3
_NUMBER_PLACE = 0.42


def line_width(probability: float) -> float:
    """Of a link with this posterior probability."""
    return 0.3 + 3.2 * probability


class Canvas:
    """Axes that hold ``size`` points, with text and lines scaled to the room that they have."""

    def __init__(self, ax: Axes | None, size: Point, graphs: Sequence[DiGraph]) -> None:
        padded = np.asarray(size) + 2 * _MARGIN
        inches = np.maximum(padded * _USUAL_SCALE / _POINTS_PER_INCH + _FRAME, _SMALLEST_FIGURE)
        self.ax = ax = axes(ax, tuple(inches))
        room = np.array(ax.get_window_extent().size) * _POINTS_PER_INCH / ax.figure.dpi
        self.scale = min(_LARGEST_SCALE, *(room / padded))
        left, top = spare = (room / self.scale - padded) / 2 + _MARGIN
        right, bottom = size + spare
        ax.set(xlim=(-left, right), ylim=(bottom, -top), aspect="equal")
        ax.set_axis_off()
        self.shades = shades(ax)
        self.graphs = graphs
        kinds = dict.fromkeys(kind for g in graphs for _, kind in g.nodes(data="type") if kind)
        self.tints = dict(zip(kinds, cycle(_TINTS)))

    def text(self, at: Point, text: str, size: float = FONT, **looks: Any) -> None:
        """Write literal text, centred unless ``looks`` says otherwise."""
        looks = {"ha": "center", "va": "center", "color": self.shades.ink} | looks
        self.ax.text(at[0], at[1], literal(text), fontsize=size * self.scale, **looks)

    def graph(
        self, graph: DiGraph, arrangement: Arrangement, corner: Point, alpha: float = 1
    ) -> None:
        """Draw a graph with the top left of its arrangement at ``corner``."""
        centres = {node: arrangement.centres[node] + corner for node in graph}
        boxes = {
            node: self._node(node, marks, centres[node], alpha)
            for node, marks in graph.nodes(data=True)
        }
        sparse = len(graph.edges) <= _MOST_NUMBERED_LINKS or len(graph) <= _MOST_NUMBERED_NODES
        for cause, effect, marks in graph.edges(data=True):
            start, end = centres[cause], centres[effect]
            rad = bend(arrangement, cause, effect, graph.has_edge(effect, cause))
            arrow = FancyArrowPatch(
                tuple(start),
                tuple(end),
                patchA=boxes[cause],
                patchB=boxes[effect],
                connectionstyle=f"arc3,rad={rad}",
                label=literal(f"{cause} → {effect}"),
                **self._arrow_looks(marks, alpha),
            )
            self.ax.add_artist(arrow)
            if sparse and marks.get("probability") is not None:
                at = curve(start, end, rad, _NUMBER_PLACE)
                backing = {"boxstyle": "round,pad=0.12", "color": self.shades.paper}
                self.text(at, f"{marks['probability']:.2f}", 8, bbox=backing)

    def _arrow_looks(self, marks: Mapping[str, Any], alpha: float) -> dict[str, Any]:
        colour, width = self.shades.ink, _PLAIN_WIDTH
        if (p := marks.get("probability")) is not None:
            colour, width, alpha = BLUE, line_width(p), alpha * (0.4 + 0.6 * p)
        head, gap = "-|>", 1
        if marks.get("sign") == "preventive":
            colour, head, gap = RED, "|-|,widthA=0,widthB=0.45", 4
        return {
            "color": colour,
            "alpha": alpha,
            "linewidth": width * self.scale,
            "arrowstyle": head,
            "mutation_scale": 11 * self.scale,
            "shrinkA": 0,
            "shrinkB": gap * self.scale,
            "joinstyle": "miter",
            "capstyle": "butt",
        }

    def _node(self, node: Hashable, marks: Mapping[str, Any], centre: Array, alpha: float) -> Patch:
        size, hidden = np.array(extent(label(node))), marks.get("hidden")
        tint = self.tints.get(marks.get("type"), None if hidden else _TINTS[0])
        opacity = 0 if isinstance(node, Skipped) else alpha
        box = FancyBboxPatch(
            tuple(centre - size / 2),
            size[0],
            size[1],
            "round,pad=0,rounding_size=12",
            facecolor=tint or self.shades.paper,
            edgecolor=self.shades.ink,
            linestyle="--" if hidden else "-",
            linewidth=0.9 * self.scale,
            alpha=opacity,
            zorder=2,
        )
        self.ax.add_artist(box)
        # The tints are pale in every style, so a name that lies on one is always dark.
        colour = INK if tint and opacity == 1 else self.shades.ink
        self.text(centre, label(node), color=colour, alpha=alpha)
        return box

    def key(self, *more: Artist) -> None:
        """A legend, below the drawing, of the marks that it uses."""
        paper, ink, _ = self.shades
        entries: list[Artist] = [
            Patch(fc=tint, ec=ink, label=literal(kind)) for kind, tint in self.tints.items()
        ]
        if any(hidden for g in self.graphs for _, hidden in g.nodes(data="hidden")):
            entries.append(Patch(fc=paper, ec=ink, linestyle="--", label="hidden"))
        if any(sign == "preventive" for g in self.graphs for *_, sign in g.edges(data="sign")):
            bar = Line2D([], [], color=RED, marker=_BAR_END, ms=18, mew=_PLAIN_WIDTH, ls="")
            bar.set_label("prevents")
            entries.append(bar)
        entries += more
        if entries:
            inches = self.ax.get_window_extent().width / self.ax.figure.dpi
            self.ax.legend(
                handles=entries,
                loc="upper center",
                bbox_to_anchor=(0.5, 0),
                ncols=max(2, int(inches / _KEY_ENTRY)),
                frameon=False,
                fontsize=9,
                labelcolor=ink,
                columnspacing=1.2,
            )
