"""Ratings of one cause from a contingency table: Buehner, Cheng & Clifford (2003)."""

from __future__ import annotations

from collections.abc import Iterator

from .. import baselines, studies
from ..fitting import fit
from ..plot.fits import side_by_side
from .sections import Section, drawn, scores, tidy

_MODELS = {
    "causal support": baselines.CausalSupport(),
    "sparse-and-strong support": baselines.CausalSupport(prior="sparse and strong"),
    "ΔP": baselines.DeltaP(),
    "causal power": baselines.CausalPower(),
    "mean strength": baselines.MeanStrength(),
    "sparse-and-strong strength": baselines.MeanStrength(prior="sparse and strong"),
}
_RIVALS_SHOWN = ["sparse-and-strong support", "ΔP", "causal power", "mean strength"]
_TITLES = {
    "generative": "Generative: how far does the cause produce the effect?",
    "preventive": "Preventive: how far does the cause prevent the effect?",
}


def sections() -> Iterator[Section]:
    """The generative and the preventive group."""
    study = studies.load("buehner_cheng_clifford_2003")
    for direction in _TITLES:
        part = study.select(direction=direction)
        fits = {name: fit(model, part, response="power") for name, model in _MODELS.items()}
        shown = side_by_side(fits)
        people = shown.people
        cells = people.assign(condition=people["a"].astype(str) + "\n" + people["c"].astype(str))
        figure, _ = drawn(shown._replace(people=cells), "Mean rating", _RIVALS_SHOWN)
        figure.axes[0].set_title(_TITLES[direction], fontsize=10)
        figure.axes[0].set_xlabel("Effects in 8 trials with the cause (above), and without (below)")
        yield Section(
            f"contingency_{direction}",
            f"Contingency tables, {direction} causes (Buehner, Cheng & Clifford)",
            study.citation,
            [
                f"Mean ratings by {people['n'][0]} people. Every model's number x becomes a rating "
                "through a line in sign(x) |x|^γ, fitted to this group. Causal power is undefined "
                "for one table, and is scored without it. The order of the trials is not shipped, "
                "so Rescorla–Wagner is left out. No published figure of merit is shipped."
            ],
            figure,
            tidy(shown),
            {"Scores": scores(fits)},
        )
