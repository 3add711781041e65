"""One colour and one mark for each model, in every figure of the published studies.

A study's own theory is always a blue circle, and a variant of that theory is pale blue or indigo.
Each rival has a colour to itself. What a paper plots for its model is a hollow black circle.
"""

from __future__ import annotations

from ..plot.style import BLUE, GREEN, ORANGE, PURPLE, RED, SKY, Looks

# From Paul Tol's muted scheme, which also suits colour-blind readers, and two neutral colours.
_INDIGO, _WINE, _OLIVE, _SAND = "#332288", "#882255", "#999933", "#DDCC77"
_BROWN, _SLATE = "#8C510A", "#555555"

THEORY: Looks = {"color": BLUE, "marker": "o"}
VARIANT: Looks = {"color": SKY, "marker": "s"}
SECOND_VARIANT: Looks = {"color": _INDIGO, "marker": "v"}
NO_LEARNING: Looks = {"color": RED, "marker": "^"}

RIVALS: dict[str, Looks] = {
    "generic prior": {"color": ORANGE, "marker": "P"},
    "training-blind": NO_LEARNING,
    "guessing": NO_LEARNING,
    "ΔP": {"color": GREEN, "marker": "D"},
    "causal power": {"color": PURPLE, "marker": "X"},
    "mean strength": {"color": _BROWN, "marker": "<"},
    "deduction": {"color": _OLIVE, "marker": ">"},
    "Rescorla–Wagner": {"color": _WINE, "marker": "d"},
    "K2 score": {"color": _SAND, "marker": "p"},
    "PC algorithm": {"color": _SLATE, "marker": "x"},
}


def styles(models: list[str]) -> dict[str, Looks]:
    """For a figure's models. Those that are no rivals are its theory and up to two variants."""
    own = [name for name in models if name not in RIVALS]
    return RIVALS | dict(zip(own, [THEORY, VARIANT, SECOND_VARIANT][: len(own)], strict=True))
