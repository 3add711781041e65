"""Drawings of one hypothesis, of a posterior's links, and of the hypothesis space."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterable

import networkx as nx
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from ..errors import BadInput, number, whole
from ..inference import Posterior, gallery, views
from ..inference.gallery import Panel
from ..networks.hypothesis import Hypothesis
from ..numerics import require_within
from ..theories.model import CausalModel
from .drawing import Canvas, line_width
from .layout import Edge, abbreviated, arrange, extent, label
from .style import BLUE, GREY, mark_approximate, require_posterior

MOST_PANELS = 64
_LEAST_SHOWN = 5e-4  # a smaller probability would print as 0.000
_FADED = 0.3  # the opacity of a graph that is ruled out

# A panel has a title, a graph, and a gauge above its number. Lengths are in points.
_GAUGE_LENGTH, _GAUGE_HEIGHT, _GAUGE_DROP, _NUMBER_DROP = 84, 7, 12, 19
_BETWEEN_COLUMNS, _BELOW_GRAPH, _FOOTNOTE = 34, 66, 20
_WIDEST_ROW = 880  # of panels: any wider, and the text is tiny once the figure fits a page
_TITLE_WIDTH, _TITLE_LINES = 30, 8  # in characters, and lines


def hypothesis(
    source: Hypothesis | CausalModel | Posterior | nx.DiGraph,
    ax: Axes | None = None,
    *,
    least: float = 0.05,
) -> Axes:
    """Draw one graph in layers: by type, by time slice, or from causes to effects.

    Hidden nodes are dashed, and a preventive link ends in a bar.

    Parameters
    ----------
    source
        A hypothesis, a `CausalModel`, a ``networkx.DiGraph`` or a pgmpy network. Or a posterior,
        whose links are drawn with their width for their probability, and with their likelier sign.
    least
        A posterior's links are left out below this probability.
    """
    least = number(least, "least", 0, 1)
    if isinstance(source, Posterior):
        return _links(source, ax, least)
    if isinstance(source, Hypothesis):
        return _alone(source.picture, source.scaffold, ax)
    if isinstance(source, CausalModel):
        return _alone(source.picture, [], ax)
    if isinstance(source, nx.DiGraph):
        if loops := list(nx.nodes_with_selfloops(source)):
            raise BadInput(f"{loops[0]!r} causes itself. Remove that link, or unroll it in time.")
        return _alone(nx.DiGraph(source), [], ax)
    raise BadInput(
        f"Cannot draw a {type(source).__name__}. Pass a hypothesis such as posterior.best(), a "
        "CausalModel, a posterior, or a networkx.DiGraph."
    )


def _alone(graph: nx.DiGraph, scaffold: Iterable[Edge], ax: Axes | None, *key: Artist) -> Axes:
    graph = abbreviated(graph)
    arrangement = arrange([graph], scaffold)
    canvas = Canvas(ax, arrangement.size, [graph])
    canvas.graph(graph, arrangement, (0, 0))
    canvas.key(*key)
    return canvas.ax


def _links(posterior: Posterior, ax: Axes | None, least: float) -> Axes:
    if views.links(posterior).empty:
        return mark_approximate(hypothesis(posterior.best(), ax), posterior)
    key = [Line2D([], [], color=BLUE, lw=line_width(p), label=f"P = {p:g}") for p in (0.2, 1)]
    ax = _alone(views.link_graph(posterior, least), views.scaffold(posterior), ax, *key)
    return mark_approximate(ax, posterior)


def hypotheses(
    posterior: Posterior,
    ax: Axes | None = None,
    *,
    top: int = 8,
    columns: int | None = None,
    order: Posterior | None = None,
) -> Axes:
    """Draw the ``top`` most probable graphs, best first, each above its posterior and prior.

    A graph that the trials rule out is faded. Hypotheses that differ only in the numbering of
    hidden causes are drawn once. The picture is after figure 1a of Tenenbaum & Griffiths (2003).

    Parameters
    ----------
    order
        Another posterior of the same theory, whose best graphs are drawn in its order. Give the
        same one to the pictures of successive trials, and each graph keeps its place.
    """
    require_posterior(posterior)
    if top is not None:
        mend = "Use posterior.hypotheses()."
        require_within(whole(top, "top"), MOST_PANELS, "top asks for {} graphs", mend)
    if order is None:
        panels = gallery.panels(posterior.average, top)
    else:
        require_posterior(order)
        panels = gallery.same_panels(posterior.average, order.average, top)
    require_within(len(panels), MOST_PANELS, "There are {} graphs", "Ask for the top few.")
    graphs = [abbreviated(each.picture) for each in panels]
    _drop_a_lone_strength(graphs)
    arrangement = arrange(graphs, views.scaffold(posterior))
    graph_width, graph_height = arrangement.size
    titles = _titles(panels)
    title_width, title_height = 0, 0
    if any(titles):
        title_width, title_height = np.max([extent(title) for title in titles], axis=0)
    panel_width = max(graph_width, title_width, _GAUGE_LENGTH) + _BETWEEN_COLUMNS
    panel_height = title_height + graph_height + _BELOW_GRAPH

    if columns is None:
        columns = next((n for n in (4, 2) if n * panel_width <= _WIDEST_ROW), 1)
    columns = min(whole(columns, "columns"), len(panels))
    width, height = panel_width * columns, panel_height * math.ceil(len(panels) / columns)
    rest = 1 - sum(each.posterior for each in panels)
    canvas = Canvas(ax, (width, height if rest > _LEAST_SHOWN else height - _FOOTNOTE), graphs)
    for place, (each, graph, title) in enumerate(zip(panels, graphs, titles)):
        row, column = divmod(place, columns)
        x, y = panel_width * (column + 0.5), panel_height * row  # the middle of the panel's top
        alpha = _FADED if each.ruled_out else 1
        canvas.text((x, y + title_height / 2 - 3), title, style="italic", alpha=alpha)
        canvas.graph(graph, arrangement, (x - graph_width / 2, y + title_height), alpha)
        _gauge(
            canvas, each, x, y + title_height + graph_height + _GAUGE_DROP, posterior.approximate
        )
    if rest > _LEAST_SHOWN:
        canvas.text((width / 2, height - 8), f"All other hypotheses: {rest:.3f}", 9)
    tick = Line2D([], [], color=canvas.shades.ink, marker="|", ms=10, ls="", label="prior")
    canvas.key(Patch(color=BLUE, label="posterior"), tick)
    return mark_approximate(canvas.ax, posterior)


def _drop_a_lone_strength(graphs: list[nx.DiGraph]) -> None:
    """A strength that every link of every panel has would tell no two of them apart."""
    links = [marks for graph in graphs for *_, marks in graph.edges(data=True)]
    if len(graphs) > 1 and len({marks.get("strength") for marks in links}) == 1:
        for marks in links:
            marks.pop("strength", None)


def _titles(panels: list[Panel]) -> list[str]:
    """Each panel's theory and name. Of a name that lists choices, only those that differ."""
    choices = []
    for panel in panels:
        first, *others = (each.name.split("; ") for each in panel.members)
        choices.append([part for part in first if all(part in other for other in others)])
    same = set.intersection(*map(set, choices)) if len(panels) > 1 else set()
    titles = []
    for panel, parts in zip(panels, choices):
        shown = panel.members[0]
        lines = [label(shown.theory)]
        if shown.choices:
            differing = [part for part in parts if part not in same]
            lines += [line for part in differing for line in textwrap.wrap(part, _TITLE_WIDTH)]
        elif shown.named:  # a structure in notation would only repeat what its drawing shows
            lines.append(label(shown.name))
        lines = list(filter(None, lines))
        if len(lines) > _TITLE_LINES:
            lines[_TITLE_LINES - 1 :] = ["…"]
        if len(panel.members) > 1:
            lines.append(f"({len(panel.members)} hypotheses)")
        titles.append("\n".join(lines))
    return titles


def _gauge(canvas: Canvas, shown: Panel, x: float, y: float, approximate: bool) -> None:
    """A bar for the posterior, with a tick at the prior, and the number below."""
    p, left, add = shown.posterior, x - _GAUGE_LENGTH / 2, canvas.ax.add_artist
    add(Rectangle((left, y), _GAUGE_LENGTH, _GAUGE_HEIGHT, color=GREY, alpha=0.2, lw=0))
    add(Rectangle((left, y), _GAUGE_LENGTH * p, _GAUGE_HEIGHT, color=BLUE, lw=0))
    prior = left + _GAUGE_LENGTH * shown.prior
    add(Line2D([prior, prior], [y - 2, y + _GAUGE_HEIGHT + 2], color=canvas.shades.ink, lw=1))
    below = (x, y + _NUMBER_DROP)
    if shown.ruled_out:
        canvas.text(below, "not sampled" if approximate else "ruled out", color=GREY)
    else:
        text = f"{p:.3f}" if p >= _LEAST_SHOWN else f"{p:.0e}"
        sign = "≈ " if approximate else "" if shown.is_whole else "≥ "
        canvas.text(below, sign + text, weight="bold")
