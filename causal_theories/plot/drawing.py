"""Nodes, arrows and text on axes whose unit is a point of the arrangement."""

from __future__ import annotations

import colorsys
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Patch
from matplotlib.path import Path
from networkx import DiGraph

from ..numerics import Array
from .layout import FONT, Arrangement, Skipped, bend, curve, extent, label
from .style import BLUE, INK, RED, axes, literal, shades

Point = Sequence[float] | Array

_TINTS = ("#DCECF7", "#FCEBC8", "#D5EFE6", "#F4E0EB", "#F9F6CC", "#E6E6E6")  # for kinds or types
_UNTINTED = "#FFFFFF"  # for gates, and for nodes with no kind or type where others have one
_PALE, _VIVID = 0.85, 0.7  # the lightness and saturation of tints, where more are needed
_BAR_END = Path([(-1, 0), (1, 0), (1, -0.45), (1, 0.45)], [Path.MOVETO, Path.LINETO] * 2)
_PLAIN_WIDTH = 1.3  # of a link that has no probability
_WEAKEST_WIDTH = 0.5  # of a link whose strength is 0

_POINTS_PER_INCH = 72
_MARGIN = 8  # points
_USUAL_SCALE, _LARGEST_SCALE = 1.15, 1.3  # in a new figure, and in roomy axes of the user's
_FRAME, _SMALLEST_FIGURE = (0.2, 0.45), (3, 1.8)  # inches. The frame leaves room for the key.
_KEY_ENTRY = 0.9  # inches wide

# A link's probability is written on it only in a sparse graph. Text on a link goes in the first of
# these places that is free. The first is short of the middle, where crossing links would meet.
_MOST_NUMBERED_LINKS, _MOST_NUMBERED_NODES = 8, 3
_TEXT_PLACES = (0.42, 0.3, 0.55, 0.36, 0.48, 0.62, 0.24, 0.7, 0.18, 0.78)
_LETTER, _LINK_TEXT_HEIGHT = 7, 11  # the room that it takes, in points


def line_width(probability: float) -> float:
    """Of a link with this posterior probability."""
    return 0.3 + 3.2 * probability


def _tinted_by(marks: Mapping[str, Any]) -> Hashable:
    return marks.get("type") if marks.get("kind") is None else marks["kind"]


def _tints(count: int) -> Sequence[str]:
    """No two are the same."""
    if count <= len(_TINTS):
        return _TINTS
    return [to_hex(colorsys.hls_to_rgb(hue / count, _PALE, _VIVID)) for hue in range(count)]


def _written_on(marks: Mapping[str, Any], sparse: bool) -> str:
    """The text on a link."""
    if marks.get("negated"):
        return "not"
    if marks.get("probability") is not None:
        return f"{marks['probability']:.2f}" if sparse else ""
    return f"{marks['strength']:.2g}" if isinstance(marks.get("strength"), Real) else ""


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
        marked = (_tinted_by(marks) for graph in graphs for marks in graph.nodes.values())
        kinds = list(dict.fromkeys(kind for kind in marked if kind not in (None, "")))
        self.tints = dict(zip(kinds, _tints(len(kinds))))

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
        taken = [(centres[node], np.array(extent(label(node)))) for node in graph]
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
            if text := _written_on(marks, sparse):
                self._link_text(
                    text, [curve(start, end, rad, t) for t in _TEXT_PLACES], taken, alpha
                )

    def _link_text(
        self, text: str, places: list[Array], taken: list[tuple[Array, Array]], alpha: float
    ) -> None:
        """Write in the first place that is clear of the boxes ``taken``, each a centre and a size.

        If there is none, the line's own width or dashes have to say it.
        """
        room = np.array([_LETTER * len(text), _LINK_TEXT_HEIGHT])
        for at in places:
            if all((np.abs(at - centre) >= (size + room) / 2).any() for centre, size in taken):
                taken.append((at, room))
                backing = {"boxstyle": "round,pad=0.12", "color": self.shades.paper}
                self.text(at, text, 8, bbox=backing, alpha=alpha)
                return

    def _arrow_looks(self, marks: Mapping[str, Any], alpha: float) -> dict[str, Any]:
        colour, width = self.shades.ink, _PLAIN_WIDTH
        if (p := marks.get("probability")) is not None:
            colour, width, alpha = BLUE, line_width(p), alpha * (0.4 + 0.6 * p)
        elif isinstance(strength := marks.get("strength"), Real):
            width = _WEAKEST_WIDTH + _PLAIN_WIDTH * min(abs(float(strength)), 1)
        head, gap = "-|>", 1
        if marks.get("sign") == "preventive":
            colour, head, gap = RED, "|-|,widthA=0,widthB=0.45", 4
        return {
            "color": colour,
            "alpha": alpha,
            "linewidth": width * self.scale,
            "linestyle": (0, (2, 1.5)) if marks.get("negated") else "-",
            "arrowstyle": head,
            "mutation_scale": 11 * self.scale,
            "shrinkA": 0,
            "shrinkB": gap * self.scale,
            "joinstyle": "miter",
            "capstyle": "butt",
        }

    def _node(self, node: Hashable, marks: Mapping[str, Any], centre: Array, alpha: float) -> Patch:
        size, hidden = np.array(extent(label(node))), marks.get("hidden")
        gate = marks.get("gate")
        plain = _UNTINTED if gate or self.tints else _TINTS[0]
        tint = self.tints.get(_tinted_by(marks), None if hidden else plain)
        opacity = 0 if isinstance(node, Skipped) else alpha
        box = FancyBboxPatch(
            tuple(centre - size / 2),
            size[0],
            size[1],
            "square,pad=0" if gate else "round,pad=0,rounding_size=12",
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
        self.text(centre, label(gate or node), color=colour, alpha=alpha)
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
