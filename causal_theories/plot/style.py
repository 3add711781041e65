"""What all figures share: colours, literal text, axes, and saving."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.colors import to_hex, to_rgb, to_rgba
from matplotlib.figure import Figure
from matplotlib.typing import ColorType

from ..errors import BadInput, require_known
from ..files import atomic_write
from ..inference import Posterior

Looks = dict[str, Any]
"""Keywords for a matplotlib artist."""

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, INK, GREY = "#CC79A7", "#56B4E9", "#222222", "#8A8A8A"

PROBABILITY_AXIS = (-0.04, 1.04)
"""Limits that leave room for a marker at 0 or 1."""

TILTED: Looks = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
"""For tick labels that are too long to stand side by side."""

_MARKERS = "osD^vPX"
_ZERO_WIDTH_SPACE = "\u200b"


class Shades(NamedTuple):
    """The neutral colours that suit one background."""

    paper: str
    ink: str
    bar: str


def shades(picture: Axes | Figure) -> Shades:
    """The neutral colours for these axes or this figure, in whatever style it was made."""
    layers: list[Any] = [picture.figure.figure]  # the whole figure, from a subfigure too
    if isinstance(picture, Axes):
        layers.insert(0, picture.figure)
        if picture.axison:
            layers.insert(0, picture)
    opaque = [layer.get_facecolor() for layer in layers if to_rgba(layer.get_facecolor())[3] > 0.5]
    if opaque:
        paper = to_hex(opaque[0])
    else:
        paper = "#ffffff" if _is_dark(mpl.rcParams["text.color"]) else "#000000"
    if _is_dark(paper):
        return Shades(paper, ink="#EEEEEE", bar="#4D4D4D")
    return Shades(paper, ink=INK, bar="#CFCFCF")


def _is_dark(colour: ColorType) -> bool:
    red, green, blue = to_rgb(colour)
    return 0.299 * red + 0.587 * green + 0.114 * blue < 0.5  # luma, as in ITU-R BT.601


def literal(text: object) -> str:
    """Spell a user's text so that matplotlib shows it as typed, in a legend too.

    >>> print(literal("$x$"))
    \\$x\\$
    """
    spelt = str(text).replace("$", r"\$")
    if spelt.startswith("_"):  # a legend would drop it
        return _ZERO_WIDTH_SPACE + spelt
    return spelt


def line_styles(ink: str = INK) -> Iterator[Looks]:
    """Keywords for one line after another, which differ in shape as well as in colour."""
    styles = []
    for lap, dashes in enumerate(["-", "--", ":"]):
        for place, colour in enumerate([BLUE, ORANGE, GREEN, RED, PURPLE, SKY, ink]):
            # Crowded markers hide the dashes, so a colour that comes round again takes another.
            marker = _MARKERS[(place + 3 * lap) % len(_MARKERS)]
            styles.append({"color": colour, "marker": marker, "linestyle": dashes})
    return cycle(styles)


def axes(ax: Axes | None = None, size: tuple[float, float] = (5.5, 3.6)) -> Axes:
    """These axes, or those of a new figure of this size in inches, with no box round them."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def require_posterior(posterior: object) -> None:
    """Refuse anything but the result of `infer`."""
    if not isinstance(posterior, Posterior):
        raise BadInput(
            f"This plot takes a posterior, not a {type(posterior).__name__}. Pass infer(theory, "
            "trials), or infer(theory, [], objects=...) for the prior."
        )


def mark_approximate(ax: Axes, *posteriors: Posterior) -> Axes:
    """Say below the axes, and below their labels and legend, that what they show was sampled."""
    errors = [posterior.error for posterior in posteriors if posterior.approximate]
    if errors:
        ax.annotate(
            f"Approximate: standard error of a link up to {max(errors):.1g}",
            xy=(0.5, 0),
            xycoords=ax.xaxis.label if ax.axison else ax.get_legend() or ax,
            xytext=(0, -3),
            textcoords="offset points",
            ha="center",
            va="top",
            color=RED,
            fontsize=9,
        )
    return ax


@contextmanager
def quiet_fonts() -> Iterator[None]:
    """Hold back matplotlib's warning for each letter that its font lacks."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def save(picture: Axes | Figure, path: str | os.PathLike[str], dpi: float = 150) -> None:
    """Save a figure, or the figure of some axes, in the format of the path's suffix.

    It keeps the background that it was drawn for. Missing folders are made. An existing file is
    replaced only once the new one is complete.
    """
    if not isinstance(picture, Axes | Figure):
        raise BadInput(f"save takes the axes or the figure of a plot, not {picture!r}.")
    formats = FigureCanvasBase.get_supported_filetypes()
    require_known([Path(path).suffix.lower()[1:]], formats, "figure format", "Try .png or .pdf.")
    figure: Any = picture.figure.figure
    with atomic_write(path) as draft, quiet_fonts():
        paper = shades(figure).paper
        figure.savefig(draft, dpi=dpi, bbox_inches="tight", facecolor=paper, transparent=False)
