"""Nodes, arrows and text on axes whose unit is a point of the layout."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Patch
from matplotlib.path import Path

from .layout import FONT, Layout, Skipped, bend, extent, label
from .style import BLUE, INK, RED, axes, literal

_TINTS = ("#DCECF7", "#FCEBC8", "#D5EFE6", "#F4E0EB", "#F9F6CC", "#E6E6E6")
_MARGIN = 8
_BAR = Path([(-1, 0), (1, 0), (1, -0.45), (1, 0.45)], [Path.MOVETO, Path.LINETO] * 2)


def line_width(probability: float) -> float:
    """Of a link with this posterior probability."""
    return 0.3 + 3.2 * probability


class Canvas:
    """Axes that hold ``size`` points, with text and lines scaled to the room that they have."""

    def __init__(self, ax: Axes | None, size: Any, graphs: Sequence[Any]) -> None:
        size = np.asarray(size) + 2 * _MARGIN
        width, height = np.maximum(size * 1.15 / 72 + [0.2, 0.45], [3, 1.8])
        self.ax = ax = axes(ax, (width, height))
        room = np.array(ax.get_window_extent().size) * 72 / ax.figure.dpi
        self.scale = min(1.3, *(room / size))
        spare = (room / self.scale - size) / 2 + _MARGIN
        far = size - 2 * _MARGIN + spare
        ax.set(xlim=(-spare[0], far[0]), ylim=(far[1], -spare[1]), aspect="equal")
        ax.set_axis_off()
        self.graphs = graphs
        kinds = dict.fromkeys(kind for g in graphs for _, kind in g.nodes(data="type") if kind)
        self.tints = {kind: _TINTS[i % len(_TINTS)] for i, kind in enumerate(kinds)}

    def text(self, at: Any, text: str, size: float = FONT, **looks: Any) -> None:
        """Write literal text, centred unless ``looks`` says otherwise."""
        looks = {"ha": "center", "va": "center", "color": INK} | looks
        self.ax.text(at[0], at[1], literal(text), fontsize=size * self.scale, **looks)

    def graph(self, graph: Any, layout: Layout, corner: Any, alpha: float = 1) -> None:
        """Draw a graph with the top left of its layout at ``corner``."""
        boxes = {
            node: self._node(node, marks, layout.centres[node] + corner, alpha)
            for node, marks in graph.nodes(data=True)
        }
        for cause, effect, marks in graph.edges(data=True):
            start, end = layout.centres[cause] + corner, layout.centres[effect] + corner
            rad = bend(layout, cause, effect, graph.has_edge(effect, cause))
            p, prevents = marks.get("probability"), marks.get("sign") == "preventive"
            width = 1.3 if p is None else line_width(p)
            arrow = FancyArrowPatch(
                start,
                end,
                patchA=boxes[cause],
                patchB=boxes[effect],
                shrinkA=0,
                shrinkB=(4 if prevents else 1) * self.scale,
                arrowstyle="|-|,widthA=0,widthB=0.45" if prevents else "-|>",
                connectionstyle=f"arc3,rad={rad}",
                mutation_scale=11 * self.scale,
                linewidth=width * self.scale,
                color=RED if prevents else INK if p is None else BLUE,
                alpha=alpha * (1 if p is None else 0.4 + 0.6 * p),
                joinstyle="miter",
                capstyle="butt",
                label=literal(f"{cause} → {effect}"),
            )
            self.ax.add_artist(arrow)
            if p is not None and (len(graph.edges) <= 8 or len(graph) <= 3):
                middle = start + 0.42 * (end - start) + 0.49 * rad * (end - start)[::-1] * [-1, 1]
                paper = {"boxstyle": "round,pad=0.12", "color": "white"}
                self.text(middle, f"{p:.2f}", 8, bbox=paper)

    def _node(self, node: Any, marks: Any, centre: Any, alpha: float) -> Patch:
        size, hidden = np.array(extent(label(node))), marks.get("hidden")
        box = FancyBboxPatch(
            centre - size / 2,
            size[0],
            size[1],
            "round,pad=0,rounding_size=12",
            facecolor=self.tints.get(marks.get("type"), "white" if hidden else _TINTS[0]),
            edgecolor=INK,
            linestyle="--" if hidden else "-",
            linewidth=0.9 * self.scale,
            alpha=0 if isinstance(node, Skipped) else alpha,
            zorder=2,
        )
        self.ax.add_artist(box)
        self.text(centre, label(node), alpha=alpha)
        return box

    def key(self, *more: Any) -> None:
        """A legend, below the drawing, of the marks that it uses."""
        entries: list[Any] = [Patch(fc=c, ec=INK, label=literal(k)) for k, c in self.tints.items()]
        if any(hidden for g in self.graphs for _, hidden in g.nodes(data="hidden")):
            entries.append(Patch(fc="white", ec=INK, linestyle="--", label="hidden"))
        if any(sign == "preventive" for g in self.graphs for *_, sign in g.edges(data="sign")):
            bar: dict[str, Any] = {"marker": _BAR, "ms": 18, "mew": 1.3, "linestyle": ""}
            entries.append(Line2D([], [], color=RED, label="prevents", **bar))
        if entries := [*entries, *more]:
            room = self.ax.get_window_extent().width / self.ax.figure.dpi
            self.ax.legend(
                handles=entries,
                loc="upper center",
                bbox_to_anchor=(0.5, 0),
                ncols=max(2, int(room / 0.9)),
                frameon=False,
                fontsize=9,
                columnspacing=1.2,
            )
