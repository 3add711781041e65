"""Where each node goes. Lengths are in points, with y running down the page."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from ..numerics import Array, require_within
from .style import quiet_fonts

FONT = 10
MOST_NODES = 150
_GAP, _DROP = 14, 44  # between neighbours in a row, and between rows
_FIRST_SLICES, _MOST_SLICES = 3, 6
_TIMED = re.compile(r"(.+)\((\d+)\)")


class Skipped(NamedTuple):
    """The node that stands for one variable in all the time slices left out."""

    variable: str

    def __str__(self) -> str:
        return "⋯"


class Layout(NamedTuple):
    """The centre of each node, and the width and height of the whole."""

    centres: dict[Hashable, Array]
    size: Array


def label(node: Hashable) -> str:
    """A node's name, folded onto three lines at most."""
    return textwrap.fill(str(node), 16, max_lines=3, placeholder="…")


@lru_cache(maxsize=1024)
def extent(text: str) -> tuple[float, float]:
    """The width and height of the box round some text."""
    font, lines = FontProperties(size=FONT), text.split("\n")
    with quiet_fonts():
        width = max(text_to_path.get_text_width_height_descent(s, font, False)[0] for s in lines)
    return max(24, width + 14), 12 + 1.2 * FONT * len(lines)


def _slices(graph: Any) -> dict[Hashable, tuple[str, int]]:
    """The variable and time of each node named ``name(t)``, if the graph is an unrolled one."""
    found = {v: (m[1], int(m[2])) for v in graph if (m := _TIMED.fullmatch(str(v)))}
    return found if len({name for name, _ in found.values()}) < len(found) else {}


def abbreviated(graph: Any) -> Any:
    """A long unrolling as its first slices and its last, with `Skipped` nodes between."""
    slices = _slices(graph)
    times = sorted({time for _, time in slices.values()})
    if len(times) <= _MOST_SLICES:
        return graph
    skipped = {
        v: Skipped(name) for v, (name, t) in slices.items() if times[_FIRST_SLICES] <= t < times[-1]
    }
    short = nx.relabel_nodes(graph, skipped)
    short.remove_edges_from([e for e in short.edges if all(isinstance(v, Skipped) for v in e)])
    return short


def arrange(graphs: Sequence[Any], scaffold: Iterable[Any] = ()) -> Layout:
    """One layout that suits all of these graphs. ``scaffold`` has links that help to layer them."""
    whole = nx.DiGraph()
    for graph in graphs:
        whole.add_nodes_from(graph.nodes(data=True))
    require_within(
        len(whole),
        MOST_NODES,
        "The drawing has {} nodes",
        "Draw part of the graph, or read a table.",
    )
    whole.add_edges_from(edge for graph in graphs for edge in graph.edges(data=True))
    sizes = {v: np.array(extent(label(v))) for v in whole}
    typed = len({kind for _, kind in whole.nodes(data="type")}) > 1
    if _slices(whole) or any(isinstance(v, Skipped) for v in whole):
        return _framed(_by_time(whole, sizes), sizes)
    layers = _layers(whole, [link for link in scaffold if set(link) <= sizes.keys()])
    if list(map(len, layers[1:])) == [1] and len(layers[0]) > 10:
        return _framed(_ring(layers[0], sizes) | {layers[1][0]: np.zeros(2)}, sizes)
    if not typed and 1 < len(whole) <= 8:
        if not nx.is_directed_acyclic_graph(whole):
            return _framed(_ring(list(whole), sizes), sizes)
        if len(layers) == len(whole) <= len(whole.edges):  # a single column, with short cuts
            return _framed(_ring([v for (v,) in layers], sizes), sizes)
    return _framed(_by_layer(whole, layers, sizes), sizes)


def _framed(centres: dict[Hashable, Array], sizes: dict[Hashable, Array]) -> Layout:
    corners = [c + side * sizes[v] / 2 for v, c in centres.items() for side in (-1, 1)]
    low, high = np.min(corners or [[0, 0]], 0), np.max(corners or [[0, 0]], 0)
    return Layout({v: centre - low for v, centre in centres.items()}, high - low)


def _generations(groups: dict[Hashable, Any], links: Iterable[Any]) -> list[list[Any]]:
    """Groups of nodes from causes to effects. A link that would close a cycle has no say."""
    order = nx.DiGraph()
    order.add_nodes_from(groups.values())
    for above, below in dict.fromkeys((groups[a], groups[b]) for a, b in links):
        if not nx.has_path(order, below, above):
            order.add_edge(above, below)
    places = {group: i for i, group in enumerate(order)}
    return [sorted(layer, key=places.__getitem__) for layer in nx.topological_generations(order)]


def _layers(graph: Any, scaffold: list[Any]) -> list[list[Hashable]]:
    """Rows of nodes. Where there are several types, the nodes of each stay together."""
    kinds = dict(graph.nodes(data="type"))
    typed = len(set(kinds.values())) > 1
    groups = {v: ("type", kind) if typed and kind else ("node", v) for v, kind in kinds.items()}
    surest = sorted(graph.edges, key=lambda link: -graph.edges[link].get("probability", 1))
    return [
        [v for group in layer for v in graph if groups[v] == group]
        for layer in _generations(groups, surest + scaffold)
    ]


def _by_layer(graph: Any, layers: list[list[Any]], sizes: Any) -> dict[Hashable, Array]:
    centres: dict[Hashable, Array] = {}
    depths = {v: depth for depth, layer in enumerate(layers) for v in layer}
    # A link that skips a row, or stays within one, needs room between the nodes.
    gap = _GAP + 44 * any(depths[b] - depths[a] != 1 for a, b in graph.edges)
    widest = max((sum(sizes[v][0] + gap for v in layer) for layer in layers), default=0)
    drop = max(_DROP, widest / 7) + max((size[1] for size in sizes.values()), default=0)

    def place(depth: int, layer: list[Any]) -> None:
        widths = np.array([sizes[v][0] for v in layer])
        widths += max(gap + 10 * (len(layer) == 2), min(50, (widest - widths.sum()) / len(layer)))
        for v, x in zip(layer, np.cumsum(widths) - widths / 2 - widths.sum() / 2):
            centres[v] = np.array([x, depth * drop])

    def pull(v: Any) -> tuple[int, float]:
        others = [centres[u][0] for u in nx.all_neighbors(graph, v)]
        return kinds.index(graph.nodes[v].get("type")), float(np.mean(others or centres[v][0]))

    kinds = [kind for _, kind in graph.nodes(data="type")]
    for depth, layer in enumerate(layers):
        place(depth, layer)
    # Moving each node towards its neighbours uncrosses links. The first row keeps the user's order.
    for _ in range(3):
        for depth, layer in enumerate(layers[1:], 1):
            layer.sort(key=pull)
            place(depth, layer)
    return centres


def _by_time(graph: Any, sizes: Any) -> dict[Hashable, Array]:
    """A row for each variable, and a column for each time. Timeless nodes start their own rows."""
    slices = _slices(graph)
    times: list[float] = sorted({time for _, time in slices.values()})
    places: dict[Hashable, tuple[Any, float]] = {v: ((v,), times[0]) for v in graph} | slices
    if skipped := [v for v in graph if isinstance(v, Skipped)]:
        times.insert(-1, times[-1] - 0.5)
        places |= {v: (v.variable, times[-2]) for v in skipped}
    variables = {v: variable for v, (variable, _) in places.items()}
    rows = [row for layer in _generations(variables, graph.edges) for row in layer]
    step = np.max(list(sizes.values()), 0) + 26
    return {v: step * [times.index(t), rows.index(row)] for v, (row, t) in places.items()}


def _ring(nodes: list[Any], sizes: Any) -> dict[Hashable, Array]:
    """Anticlockwise from the top, on the smallest circle that keeps the nodes apart."""
    angles = np.linspace(0, 2 * math.pi, len(nodes), endpoint=False)
    if len(nodes) == 2:
        angles += math.pi / 2
    elif len(nodes) > 8:
        # Wide names need more of the circle at its top and bottom than at its sides.
        fine = np.linspace(0, 2 * math.pi, 720)
        room = np.max([sizes[v] for v in nodes], 0) + 5
        passed = np.cumsum(np.max(np.abs([np.cos(fine), np.sin(fine)]).T / room, 1))
        angles = np.interp(angles / (2 * math.pi), passed / passed[-1], fine)
    unit = dict(zip(nodes, -np.column_stack([np.sin(angles), np.cos(angles)])))
    gap = 5 if len(nodes) > 8 else _DROP
    radius = max(
        np.min(((sizes[a] + sizes[b]) / 2 + gap) / (np.abs(unit[a] - unit[b]) + 1e-9))
        for a, b in combinations(nodes, 2)
    )
    return {v: max(radius, 100 * (len(nodes) > 8)) * unit[v] for v in nodes}


def bend(layout: Layout, cause: Hashable, effect: Hashable, both_ways: bool) -> float:
    """The slightest curve that takes an arrow past the other nodes, as matplotlib's ``rad``."""
    start, end = layout.centres[cause], layout.centres[effect]
    others = [v for v in layout.centres if v not in (cause, effect)]
    centres = np.reshape([layout.centres[v] for v in others], (-1, 1, 2))
    reach = np.reshape([extent(label(v)) for v in others], (-1, 1, 2)) / 2 + 3
    t = np.linspace(0, 1, 60)[:, None]
    across = (end - start)[::-1] * [-1, 1]

    def hits(rad: float) -> int:
        curve = start + t * (end - start) + 2 * t * (1 - t) * rad * across
        return int((np.abs(curve - centres) < reach).all(2).any(1).sum())

    # Opposite arrows that both bend to their own right stay apart.
    most = min(0.6, 150 / np.hypot(*across))
    bends = np.linspace(0.3, 1, 8) if both_ways else sorted(np.linspace(-1, 1, 21), key=abs)
    return min((float(most * share) for share in bends), key=hits)
