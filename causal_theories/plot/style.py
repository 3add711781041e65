"""What all figures share: colours, literal text, axes, and saving."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle, product
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from ..errors import BadInput, require_known
from ..files import atomic_write
from ..inference import Posterior

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, INK, GREY = "#CC79A7", "#56B4E9", "#222222", "#8A8A8A"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, INK)


def literal(text: object) -> str:
    """Spell a user's text so that matplotlib shows it as typed, in a legend too.

    >>> print(literal("$x$"))
    \\$x\\$
    """
    spelt = str(text).replace("$", r"\$")
    # A legend drops any label that starts with an underscore, so a zero-width space goes first.
    return "\u200b" * spelt.startswith("_") + spelt


def line_styles() -> Iterable[dict[str, Any]]:
    """Keywords for one line after another, which differ in shape as well as in colour."""
    # Crowded markers hide the dashes, so a colour that comes round again takes another marker.
    return cycle(
        {"color": colour, "marker": "osD^vPX"[(i + 3 * lap) % 7], "linestyle": dashes}
        for (lap, dashes), (i, colour) in product(enumerate(["-", "--", ":"]), enumerate(PALETTE))
    )


def axes(ax: Axes | None = None, size: tuple[float, float] = (5.5, 3.6)) -> Axes:
    """These axes, or those of a new figure of this size in inches, with no box round them."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def require_posterior(posterior: Any) -> None:
    """Refuse anything but the result of `infer`."""
    if not isinstance(posterior, Posterior):
        raise BadInput(
            f"This plot takes a posterior, not a {type(posterior).__name__}. Pass infer(theory, "
            "trials), or infer(theory, [], objects=...) for the prior."
        )


def mark_approximate(ax: Axes, *posteriors: Posterior) -> Axes:
    """Say below the axes, and below their labels and legend, that what they show was sampled."""
    if errors := [posterior.error for posterior in posteriors if posterior.approximate]:
        note = f"Approximate: standard error of a link up to {max(errors):.1g}"
        lowest = ax.xaxis.label if ax.axison else ax.get_legend() or ax
        looks: dict[str, Any] = {"ha": "center", "va": "top", "color": RED, "fontsize": 9}
        ax.annotate(note, (0.5, 0), (0, -3), lowest, "offset points", **looks)
    return ax


@contextmanager
def quiet_fonts() -> Iterator[None]:
    """Hold back matplotlib's warning for each letter that its font lacks."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def save(picture: Axes | Figure, path: str | os.PathLike[str], dpi: float = 150) -> None:
    """Save a figure, or the figure of some axes, in the format of the path's suffix.

    Missing folders are made. An existing file is replaced only once the new one is complete.
    """
    formats = FigureCanvasBase.get_supported_filetypes()
    require_known([Path(path).suffix.lower()[1:]], formats, "figure format", "Try .png or .pdf.")
    figure: Any = picture if isinstance(picture, Figure) else picture.figure
    with atomic_write(path) as draft, quiet_fonts():
        figure.figure.savefig(draft, dpi=dpi, bbox_inches="tight", facecolor="white")
