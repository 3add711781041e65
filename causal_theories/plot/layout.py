"""Where each node goes. Lengths are in points, with y running down the page.

Most graphs are drawn in rows from causes to effects, and each row is sorted by the barycentre
heuristic (Sugiyama, Tagawa & Toda 1981). An unrolled graph is a grid of variables by time. A small
cyclic graph, or many causes of one effect, is a ring.
"""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import networkx as nx
import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from ..numerics import Array, require_within
from .style import quiet_fonts

Node = Hashable
Edge = tuple[Node, Node]
ByNode = dict[Node, Array]
"""An (x, y) pair for each node: its centre, or its size."""

FONT = 10
MOST_NODES = 150  # past which the names are too small to read

_NAME_WIDTH, _NAME_LINES = 16, 3  # in characters, and lines
_LEAST_BOX_WIDTH, _BOX_PADDING, _LINE_HEIGHT = 24, (14, 12), 1.2 * FONT
_GAP = 14  # between neighbours in a row
_PAIR_GAP = 10  # more, in a row of two
_MOST_SPREAD = 50  # the widest gap to which a short row is spread under a long one
_ARROW_ROOM = 44  # between rows, and between nodes that an arrow must pass or join
_WIDEST = 700  # that a row is let grow by the room for arrows: about a page
_NUMBER_ROOM = 28  # more, both ways, where links that cross have numbers on them
_GRID_GAP = 26  # between the cells of an unrolled graph
_FLATTEST = 7  # the most that a row may be wider than its drop, or arrows would lie flat
_SORTING_PASSES = 3

_FIRST_SLICES, _MOST_SLICES = 3, 6
_TIMED = re.compile(r"(?P<variable>.+)\((?P<time>\d+)\)")

_MOST_IN_A_ROW = 10  # causes of one effect, past which they form a ring
_SMALL_RING = 8  # nodes, which are evenly spaced and may all be linked
_LARGE_RING_GAP, _LARGE_RING_RADIUS = 5, 100
_RING_STEPS = 720  # half degrees, in which a large ring is walked round

_CLEARANCE = 3  # between an arrow and a node that it passes
_MOST_BEND, _MOST_BULGE = 0.6, 150  # as a share of an arrow's length, and in points
_ARROW_POINTS = 60  # at which an arrow is checked, which is closer than a node is wide

# The bends to try, as shares of the most, with the slightest first. Opposite arrows both bend to
# their own right, and by enough to stay apart.
_BENDS = sorted(np.linspace(-1, 1, 21), key=abs)
_TWO_WAY_BENDS = list(np.linspace(0.3, 1, 8))


class Skipped(NamedTuple):
    """The node that stands for one variable in all the time slices left out."""

    variable: str

    def __str__(self) -> str:
        return "⋯"


class Arrangement(NamedTuple):
    """The centre of each node, and the width and height of the whole."""

    centres: ByNode
    size: Array


def label(node: Node) -> str:
    """A node's name, folded onto a few lines."""
    return textwrap.fill(str(node), _NAME_WIDTH, max_lines=_NAME_LINES, placeholder="…")


@lru_cache(maxsize=1024)  # every arrow is routed round every node, and measuring text is slow
def extent(text: str) -> tuple[float, float]:
    """The width and height of the box round some text."""
    font, lines = FontProperties(size=FONT), text.split("\n")
    with quiet_fonts():
        widths = [text_to_path.get_text_width_height_descent(s, font, False)[0] for s in lines]
    width = max(_LEAST_BOX_WIDTH, max(widths) + _BOX_PADDING[0])
    return width, _LINE_HEIGHT * len(lines) + _BOX_PADDING[1]


def _slices(graph: nx.DiGraph) -> dict[Node, tuple[str, int]]:
    """The variable and time of each node named ``name(t)``, if the graph is an unrolled one."""
    found = {}
    for node in graph:
        if match := _TIMED.fullmatch(str(node)):
            found[node] = match["variable"], int(match["time"])
    variables = {variable for variable, _ in found.values()}
    return found if len(variables) < len(found) else {}


def abbreviated(graph: nx.DiGraph) -> nx.DiGraph:
    """A long unrolling as its first slices and its last, with `Skipped` nodes between."""
    slices = _slices(graph)
    times = sorted({time for _, time in slices.values()})
    if len(times) <= _MOST_SLICES:
        return graph
    skipped = {
        node: Skipped(variable)
        for node, (variable, time) in slices.items()
        if times[_FIRST_SLICES] <= time < times[-1]
    }
    short = nx.relabel_nodes(graph, skipped)
    within = [edge for edge in short.edges if all(isinstance(end, Skipped) for end in edge)]
    short.remove_edges_from(within)
    return short


def arrange(graphs: Sequence[nx.DiGraph], scaffold: Iterable[Edge] = ()) -> Arrangement:
    """One arrangement for all of these graphs. ``scaffold`` has links that help to layer them."""
    union = nx.DiGraph()
    for graph in graphs:
        union.add_nodes_from(graph.nodes(data=True))
    mend = "Draw part of the graph, or read a table."
    require_within(len(union), MOST_NODES, "The drawing has {} nodes", mend)
    union.add_edges_from(edge for graph in graphs for edge in graph.edges(data=True))
    _put_made_up_causes_above(union)
    sizes = {node: np.array(extent(label(node))) for node in union}
    centres = _centres(union, sizes, [edge for edge in scaffold if set(edge) <= sizes.keys()])

    corners = [at + side * sizes[node] / 2 for node, at in centres.items() for side in (-1, 1)]
    low, high = np.min(corners or [[0, 0]], axis=0), np.max(corners or [[0, 0]], axis=0)
    return Arrangement({node: at - low for node, at in centres.items()}, high - low)


def _put_made_up_causes_above(union: nx.DiGraph) -> None:
    """Where links run both ways, give them a row above the rest, as if they were a type."""
    made_up = nx.get_node_attributes(union, "made_up")
    if made_up and not _has_several_types(union) and not nx.is_directed_acyclic_graph(union):
        for node, marks in union.nodes.items():
            marks["type"] = "made up" if node in made_up else "other"


def _centres(graph: nx.DiGraph, sizes: ByNode, scaffold: list[Edge]) -> ByNode:
    """Choose among a grid, a ring and rows."""
    if _slices(graph) or any(isinstance(node, Skipped) for node in graph):
        return _by_time(graph, sizes)
    rows = _rows(graph, scaffold)
    if len(rows) == 2 and len(rows[0]) > _MOST_IN_A_ROW and len(rows[1]) == 1:
        causes, (effect,) = rows
        return _ring(causes, sizes) | {effect: np.zeros(2)}
    if not _has_several_types(graph) and 1 < len(graph) <= _SMALL_RING:
        if not nx.is_directed_acyclic_graph(graph):
            return _ring(list(graph), sizes)
        if len(rows) == len(graph) <= len(graph.edges):  # a single column, with short cuts
            return _ring([node for (node,) in rows], sizes)
    return _by_row(graph, rows, sizes)


def _has_several_types(graph: nx.DiGraph) -> bool:
    return len({kind for _, kind in graph.nodes(data="type")}) > 1


def _generations(groups: Mapping[Node, Hashable], links: Iterable[Edge]) -> list[list[Hashable]]:
    """Groups of nodes from causes to effects. A link that would close a cycle has no say."""
    order = nx.DiGraph()
    order.add_nodes_from(groups.values())
    for above, below in dict.fromkeys((groups[cause], groups[effect]) for cause, effect in links):
        if not nx.has_path(order, below, above):
            order.add_edge(above, below)
    places = {group: place for place, group in enumerate(order)}
    return [sorted(layer, key=places.__getitem__) for layer in nx.topological_generations(order)]


def _rows(graph: nx.DiGraph, scaffold: list[Edge]) -> list[list[Node]]:
    """Rows of nodes. Where there are several types, the nodes of each stay together."""
    typed = _has_several_types(graph)
    groups = {
        node: ("type", kind) if typed and kind else ("node", node)
        for node, kind in graph.nodes(data="type")
    }
    surest_first = sorted(graph.edges, key=lambda link: -graph.edges[link].get("probability", 1))
    return [
        [node for group in layer for node in graph if groups[node] == group]
        for layer in _generations(groups, surest_first + scaffold)
    ]


def _by_row(graph: nx.DiGraph, rows: list[list[Node]], sizes: ByNode) -> ByNode:
    depths = {node: depth for depth, row in enumerate(rows) for node in row}
    gap = _GAP
    if any(depths[effect] - depths[cause] != 1 for cause, effect in graph.edges):
        gap += _ARROW_ROOM  # for a link that skips a row, or stays within one
    longest = max(rows, key=len, default=[])
    # With more numbered links than a row has nodes, some must cross.
    numbered = sum(bool({"probability", "strength"} & set(m)) for m in graph.edges.values())
    for_numbers = _NUMBER_ROOM if numbered > max(len(longest), len(rows)) else 0
    gap = max(gap, _GAP + for_numbers)
    spare = _WIDEST - sum(sizes[node][0] for node in longest)
    gap = max(_GAP, min(gap, spare // max(len(longest), 1)))
    widest = max((sum(sizes[node][0] + gap for node in row) for row in rows), default=0)
    tallest = max((height for _, height in sizes.values()), default=0)
    drop = max(_ARROW_ROOM + for_numbers, widest / _FLATTEST) + tallest
    kinds = [kind for _, kind in graph.nodes(data="type")]
    centres: ByNode = {}

    def place(depth: int, row: list[Node]) -> None:
        """Centre a row, and spread it towards the width of the widest."""
        widths = np.array([sizes[node][0] for node in row])
        least_gap = gap + _PAIR_GAP if len(row) == 2 else gap
        widths += max(least_gap, min(_MOST_SPREAD, (widest - widths.sum()) / len(row)))
        for node, x in zip(row, np.cumsum(widths) - widths / 2 - widths.sum() / 2):
            centres[node] = np.array([x, depth * drop])

    def type_and_barycentre(node: Node) -> tuple[int, float]:
        neighbours = list(nx.all_neighbors(graph, node)) or [node]
        barycentre = np.mean([centres[other][0] for other in neighbours])
        return kinds.index(graph.nodes[node].get("type")), float(barycentre)

    for depth, row in enumerate(rows):
        place(depth, row)
    # Moving each node towards its neighbours uncrosses links. The first row keeps the user's order.
    for _ in range(_SORTING_PASSES):
        for depth, row in enumerate(rows[1:], 1):
            row.sort(key=type_and_barycentre)
            place(depth, row)
    return centres


def _by_time(graph: nx.DiGraph, sizes: ByNode) -> ByNode:
    """A row for each variable, and a column for each time. Timeless nodes start their own rows."""
    slices = _slices(graph)
    times: list[float] = sorted({time for _, time in slices.values()})
    # A timeless node's row is keyed by a tuple, which no variable's name can equal.
    cells: dict[Node, tuple[Hashable, float]] = {node: ((node,), times[0]) for node in graph}
    cells.update(slices)
    if skipped := [node for node in graph if isinstance(node, Skipped)]:
        before_last = times[-1] - 0.5  # a column of their own, between two whole times
        times.insert(-1, before_last)
        cells.update({node: (node.variable, before_last) for node in skipped})
    variables = {node: variable for node, (variable, _) in cells.items()}
    rows = [variable for layer in _generations(variables, graph.edges) for variable in layer]
    step = np.max(list(sizes.values()), axis=0) + _GRID_GAP
    return {
        node: step * [times.index(time), rows.index(variable)]
        for node, (variable, time) in cells.items()
    }


def _ring(nodes: list[Node], sizes: ByNode) -> ByNode:
    """Anticlockwise from the top, on the smallest circle that keeps the nodes apart."""
    turns = np.arange(len(nodes)) / len(nodes)
    angles, gap, least_radius = 2 * math.pi * turns, _ARROW_ROOM, 0
    if len(nodes) == 2:
        angles += math.pi / 2  # side by side
    elif len(nodes) > _SMALL_RING:
        gap, least_radius = _LARGE_RING_GAP, _LARGE_RING_RADIUS
        # Wide names need more of the circle at its top and bottom than at its sides. So the angles
        # are evenly spaced in the number of boxes that a walk round the circle passes.
        walk = np.linspace(0, 2 * math.pi, _RING_STEPS)
        box = np.max([sizes[node] for node in nodes], axis=0) + gap
        speeds = np.abs([np.cos(walk), np.sin(walk)]).T
        boxes_passed = np.cumsum(np.max(speeds / box, axis=1))
        angles = np.interp(turns, boxes_passed / boxes_passed[-1], walk)
    directions = dict(zip(nodes, -np.column_stack([np.sin(angles), np.cos(angles)])))

    def radius_that_parts(a: Node, b: Node) -> float:
        """Two boxes are apart once they are apart along either axis."""
        with np.errstate(divide="ignore"):
            return np.min(((sizes[a] + sizes[b]) / 2 + gap) / np.abs(directions[a] - directions[b]))

    radius = max(least_radius, *(radius_that_parts(a, b) for a, b in combinations(nodes, 2)))
    return {node: radius * directions[node] for node in nodes}


def curve(start: Array, end: Array, rad: float, along: float | Array) -> Array:
    """Points on the quadratic Bézier curve that matplotlib's ``arc3`` draws for this ``rad``."""
    across = (end - start)[::-1] * [-1, 1]
    return start + along * (end - start) + 2 * along * (1 - along) * rad * across


def bend(arrangement: Arrangement, cause: Node, effect: Node, both_ways: bool) -> float:
    """The slightest curve that takes an arrow past the other nodes, as matplotlib's ``rad``."""
    start, end = arrangement.centres[cause], arrangement.centres[effect]
    others = [node for node in arrangement.centres if node not in (cause, effect)]
    # The axes are (other nodes, points along the arrow, x and y).
    centres = np.reshape([arrangement.centres[node] for node in others], (-1, 1, 2))
    reach = np.reshape([extent(label(node)) for node in others], (-1, 1, 2)) / 2 + _CLEARANCE
    along = np.linspace(0, 1, _ARROW_POINTS)[:, None]

    def nodes_hit(rad: float) -> int:
        inside = (np.abs(curve(start, end, rad, along) - centres) < reach).all(axis=2)
        return int(inside.any(axis=1).sum())

    most = min(_MOST_BEND, _MOST_BULGE / np.hypot(*(end - start)))
    shares = _TWO_WAY_BENDS if both_ways else _BENDS
    return min((float(most * share) for share in shares), key=nodes_hit)
