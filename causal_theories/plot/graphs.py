"""Drawings of one hypothesis, of a posterior's links, and of the hypothesis space."""

from __future__ import annotations

import math
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from ..errors import BadInput
from ..inference import Posterior, views
from ..networks.hypothesis import Hypothesis
from ..numerics import require_within
from .drawing import Canvas, line_width
from .layout import abbreviated, arrange, extent, label
from .style import BLUE, GREY, INK, mark_approximate, require_posterior

MOST_PANELS = 64


def hypothesis(source: Any, ax: Axes | None = None, *, least: float = 0.05) -> Axes:
    """Draw one graph in layers: by type, by time slice, or from causes to effects.

    Hidden nodes are dashed, and a preventive link ends in a bar.

    Parameters
    ----------
    source
        A hypothesis, a ``networkx.DiGraph`` or a pgmpy network. Or a posterior, whose links are
        drawn with their width for their probability, and with their likelier sign.
    least
        A posterior's links are left out below this probability.
    """
    if not 0 <= least <= 1:
        raise BadInput(f"least is {least}, but it must be between 0 and 1.")
    if isinstance(source, Posterior):
        return _links(source, ax, least)
    if isinstance(source, Hypothesis):
        return _alone(source.graph, views.scaffold(source), ax)
    if isinstance(source, nx.DiGraph):
        for node in nx.nodes_with_selfloops(source):
            raise BadInput(f"{node!r} causes itself. Remove that link, or unroll it in time.")
        return _alone(nx.DiGraph(source), [], ax)
    raise BadInput(
        f"Cannot draw a {type(source).__name__}. Pass a hypothesis such as posterior.best(), a "
        "posterior, or a networkx.DiGraph."
    )


def _alone(graph: Any, scaffold: Any, ax: Axes | None, *key: Any) -> Axes:
    graph = abbreviated(graph)
    layout = arrange([graph], scaffold)
    canvas = Canvas(ax, layout.size, [graph])
    canvas.graph(graph, layout, (0, 0))
    canvas.key(*key)
    return canvas.ax


def _links(posterior: Posterior, ax: Axes | None, least: float) -> Axes:
    if views.links(posterior).empty:
        return mark_approximate(hypothesis(posterior.best(), ax), posterior)
    key = [Line2D([], [], color=BLUE, lw=line_width(p), label=f"P = {p:g}") for p in (0.2, 1)]
    ax = _alone(views.link_graph(posterior, least), views.scaffold(posterior), ax, *key)
    return mark_approximate(ax, posterior)


def hypotheses(
    posterior: Posterior, ax: Axes | None = None, *, top: int = 8, columns: int | None = None
) -> Axes:
    """Draw the ``top`` most probable graphs, best first, each above its posterior and prior.

    A graph that the trials rule out is faded. The picture is after figure 1a of Tenenbaum &
    Griffiths (2003).
    """
    require_posterior(posterior)
    if isinstance(top, int):
        require_within(top, MOST_PANELS, "top asks for {} graphs", "Use posterior.hypotheses().")
    if not (columns is None or (isinstance(columns, int) and columns > 0)):
        raise BadInput(f"columns is {columns!r}, but it must be a whole number, 1 or more.")
    ranked = posterior.ranked(top)
    graphs = [abbreviated(each.graph) for each in ranked]
    layout = arrange(graphs, views.scaffold(posterior))
    titles = [_title(each, views.named(each)) for each in ranked]
    width, head = np.max([extent(title) for title in titles], 0) * [1, any(titles)]
    panel = np.array([max(layout.size[0], width, 84) + 34, head + layout.size[1] + 66])
    columns = min(len(ranked), columns or (4 if panel[0] < 220 else 2))
    size = panel * [columns, math.ceil(len(ranked) / columns)]
    rest = 1 - sum(each.posterior or 0 for each in ranked)
    canvas = Canvas(ax, size - [0, 0 if rest > 5e-4 else 20], graphs)
    for place, (each, graph, title) in enumerate(zip(ranked, graphs, titles)):
        x, y = panel * [place % columns + 0.5, place // columns]
        alpha = 0.3 if each.log_likelihood == -math.inf else 1
        canvas.text((x, y + head / 2 - 3), title, style="italic", alpha=alpha)
        canvas.graph(graph, layout, (x - layout.size[0] / 2, y + head), alpha)
        _gauge(canvas, each, x, y + head + layout.size[1] + 12, posterior.approximate)
    if rest > 5e-4:
        canvas.text((size[0] / 2, size[1] - 8), f"All other hypotheses: {rest:.3f}", 9)
    tick = Line2D([], [], color=INK, marker="|", ms=10, ls="", label="prior")
    canvas.key(Patch(color=BLUE, label="posterior"), tick)
    return mark_approximate(canvas.ax, posterior)


def _title(each: Hypothesis, named: bool) -> str:
    """A structure in notation would only repeat what its drawing shows."""
    return "\n".join(label(part) for part in (each.theory, each.name * named) if part)


def _gauge(canvas: Canvas, each: Hypothesis, x: float, y: float, approximate: bool) -> None:
    p, left, length = each.posterior or 0, x - 42, 84
    canvas.ax.add_artist(Rectangle((left, y), length, 7, color=GREY, alpha=0.2, lw=0))
    canvas.ax.add_artist(Rectangle((left, y), length * p, 7, color=BLUE, lw=0))
    canvas.ax.add_artist(Line2D([left + length * each.prior] * 2, [y - 2, y + 9], color=INK, lw=1))
    if each.log_likelihood == -math.inf:
        canvas.text((x, y + 19), "not sampled" if approximate else "ruled out", color=GREY)
    else:
        number = f"{p:.3f}" if p >= 5e-4 else f"{p:.0e}"
        canvas.text((x, y + 19), "≈ " * approximate + number, weight="bold")
