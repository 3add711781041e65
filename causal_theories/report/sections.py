"""The parts of a report, and the tables that every part has."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from ..fitting import Fit, Study, compare
from ..fitting.study import QUESTION
from ..plot.fits import PAPER, beside, side_by_side
from ..studies import published


class Check(NamedTuple):
    """Something that a paper reports, beside what is found here."""

    claim: str
    paper: str
    here: str
    agrees: bool


@dataclass(frozen=True)
class Section:
    """A figure with its text and tables. ``name`` is the stem of its files.

    ``values`` holds every number in the figure, a row each.
    """

    name: str
    title: str
    source: str
    text: Sequence[str]
    figure: Figure
    values: pd.DataFrame
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    checks: Sequence[Check] = ()


def scores(fits: Mapping[str, Fit], cross_validate: str | None = None) -> pd.DataFrame:
    """A row for each model: how well it fits, and its estimates."""
    table = compare(fits, cross_validate)
    return table.assign(estimates=[_estimates(each) for each in fits.values()])


def _estimates(fit: Fit) -> str:
    if fit.by:
        return f"by {fit.by}" + f", {len(fit.failures)} failed" * bool(len(fit.failures))
    flags = fit.at_bound
    return ", ".join(
        f"{n} {v:.3g}{' (at a bound)' * int(flags[n])}" for n, v in fit.parameters.items()
    )


def predictions(study: Study, models: Mapping[str, Any]) -> pd.DataFrame:
    """A column for each model, with nothing fitted."""
    return pd.DataFrame({name: study.predict(each)["prediction"] for name, each in models.items()})


def tidy(people: pd.DataFrame, models: pd.DataFrame) -> pd.DataFrame:
    """A row for each question and source of an answer. What is undefined or unknown is blank."""
    kept = [name for name in ("n", "se", "provenance") if name in people]
    parts = [people[[*QUESTION, *kept]].assign(source="people", value=people["response"])]
    for name, values in models.items():
        origin = people["paper_model_provenance"] if name == PAPER else "computed"
        part = people[QUESTION].assign(source=name, value=values)
        parts.append(part.assign(provenance=origin) if "provenance" in kept else part)
    return pd.concat(parts, ignore_index=True)[[*QUESTION, "source", "value", *kept]]


def drawn(
    people: pd.DataFrame,
    models: pd.DataFrame,
    scale: tuple[float, float],
    label: str,
    rivals: Sequence[str] | None = None,
) -> tuple[Figure, pd.DataFrame]:
    """The figure of the first model, the paper's and some rivals, and the values of them all."""
    shown = [models.columns[0], *(models.columns[1:] if rivals is None else rivals)]
    if "paper_model" in people and people["paper_model"].notna().any():
        models = models.assign(**{PAPER: people["paper_model"]})
        shown.insert(1, PAPER)
    return beside(people, models[shown], scale, Figure(), label), tidy(people, models)


def drawn_fits(
    parts: Sequence[Mapping[str, Fit]], label: str, rivals: Sequence[str] | None = None
) -> tuple[Figure, pd.DataFrame]:
    """`drawn`, for the same models fitted to each of some parts of a study."""
    people, models = (pd.concat(side, ignore_index=True) for side in zip(*map(side_by_side, parts)))
    return drawn(people, models, next(iter(parts[0].values())).study.scale, label, rivals)


def number(claim: str, printed: str, value: float) -> Check:
    """A figure agrees if it rounds to what the paper prints."""
    digits = len(printed.partition(".")[2])
    return Check(claim, printed, f"{value:.{digits + 1}f}", f"{value:.{digits}f}" == printed)


def finding(claim: str, here: str, holds: object) -> Check:
    """A pattern that the paper reports."""
    return Check(claim, "yes", f"{'yes' if holds else 'no'}: {here}", bool(holds))


def merits(fits: Mapping[str, Fit], part: str, unit: float = 1) -> list[Check]:
    """Each figure of merit that the paper prints for a part of a study. ``unit`` rescales MSE."""
    study, printed = next(iter(fits.values())).study, published()
    printed = printed[(printed["study"] == study.name) & (printed["part"] == part)]
    return [
        number(
            f"{row.measure} ({row.model})",
            row.value,
            fits[row.model].mse * unit**2 if row.measure == "MSE" else fits[row.model].r,
        )
        for row in printed.itertuples()
    ]


def likeness(theirs: pd.Series, ours: pd.Series, within: float) -> Check:
    """Whether the model's predictions are those that the paper plots, as far as can be read."""
    gap = (theirs - ours).abs().max()
    claim = "Largest gap from the paper's model"
    return Check(claim, f"0 ± {within:g}", f"{gap:.3f}", bool(gap <= within))


def likeness_of(fit: Fit, within: float) -> Check:
    """`likeness`, for a study that has the paper's predictions."""
    return likeness(fit.predictions["paper_model"], fit.predictions["prediction"], within)
