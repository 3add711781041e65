"""The parts of a report, and the tables that every part has."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from ..fitting import Fit, Study, compare
from ..fitting.predictions import Model
from ..fitting.study import QUESTION
from ..plot.fits import APPROXIMATE, PAPER, SideBySide, beside
from ..studies import published
from .colours import styles

_HOLDS = "yes"


class Check(NamedTuple):
    """Something that a paper reports, beside what is found here."""

    claim: str
    paper: str
    here: str
    agrees: bool

    @property
    def is_pattern(self) -> bool:
        """Whether the paper reports a pattern here, and no number."""
        return self.paper == _HOLDS


@dataclass(frozen=True)
class Section:
    """A figure with its text and tables. ``name`` is the stem of its files.

    ``values`` holds every number in the figure, a row each. ``headline`` says in a sentence what
    is reproduced, for the top of the page.
    """

    name: str
    title: str
    source: str
    text: Sequence[str]
    figure: Figure
    values: pd.DataFrame
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    checks: Sequence[Check] = ()
    headline: str = ""


def scores(fits: Mapping[str, Fit], cross_validate: str | None = None) -> pd.DataFrame:
    """A row for each model: how well it fits, and its estimates."""
    table = compare(fits, cross_validate)
    return table.assign(estimates=[_estimates(each) for each in fits.values()])


def _estimates(fit: Fit) -> str:
    """The estimates, each with what a reader must know of it. For groups, just the latter."""
    if fit.by:
        failed = [f"{len(fit.failures)} failed"] if len(fit.failures) else []
        how = f"by {fit.by}, partially pooled" if fit.pooled else f"by {fit.by}"
        return ", ".join([how, *failed, *fit.notes])
    parts = []
    for name, value in fit.parameters.items():
        marks = [mark for mark in ("not identified", "at a bound") if f"{name} {mark}" in fit.notes]
        if fit.approximate:
            marks.append(APPROXIMATE)
        parts.append(f"{name} {value:.3g} ({', '.join(marks)})" if marks else f"{name} {value:.3g}")
    return ", ".join(parts)


def predictions(study: Study, models: Mapping[str, Model]) -> SideBySide:
    """People beside some models, with nothing fitted."""
    tables = {name: study.predict(model) for name, model in models.items()}
    columns = pd.DataFrame({name: table["prediction"] for name, table in tables.items()})
    caveats = {name: [APPROXIMATE] for name, table in tables.items() if APPROXIMATE in table}
    return SideBySide(study.responses, columns, study.scale, caveats)


def tidy(shown: SideBySide) -> pd.DataFrame:
    """A row for each question and source of an answer. What is undefined or unknown is blank."""
    people = shown.people
    details = [name for name in ("n", "se", "provenance") if name in people]
    parts = [people[[*QUESTION, *details]].assign(source="people", value=people["response"])]
    for name, values in shown.models.items():
        part = people[QUESTION].assign(source=name, value=values)
        if "provenance" in details:
            part["provenance"] = people["paper_model_provenance"] if name == PAPER else "computed"
        parts.append(part)
    table = pd.concat(parts, ignore_index=True)[[*QUESTION, "source", "value", *details]]
    if sampled := [name for name, notes in shown.caveats.items() if APPROXIMATE in notes]:
        table[APPROXIMATE] = table["source"].isin(sampled)
    return table


def drawn(
    shown: SideBySide, label: str, rivals: Sequence[str] | None = None, ours: bool = True
) -> tuple[Figure, pd.DataFrame]:
    """The figure of the first model, the paper's and some rivals, and the values of them all.

    Models that are ``ours`` have the same colours in every figure. A user's go by their order.
    """
    first, *others = shown.models.columns
    names = [first, *(others if rivals is None else rivals)]
    if ours:
        shown = shown._replace(styles=styles(names))
    if "paper_model" in shown.people and shown.people["paper_model"].notna().any():
        shown = shown._replace(models=shown.models.assign(**{PAPER: shown.people["paper_model"]}))
        names.insert(1, PAPER)
    return beside(shown._replace(models=shown.models[names]), Figure(), label), tidy(shown)


def number(claim: str, printed: str, value: float) -> Check:
    """A figure agrees if it rounds to what the paper prints."""
    digits = len(printed.partition(".")[2])
    return Check(claim, printed, f"{value:.{digits + 1}f}", f"{value:.{digits}f}" == printed)


def finding(claim: str, here: str, holds: object) -> Check:
    """A pattern that the paper reports."""
    return Check(claim, _HOLDS, f"{'yes' if holds else 'no'}: {here}", bool(holds))


def merits(fits: Mapping[str, Fit], study: Study, part: str, unit: float = 1) -> list[Check]:
    """Each figure of merit that the paper prints for a part of a study. ``unit`` rescales MSE."""
    printed, checks = published(), []
    for row in printed[(printed["study"] == study.name) & (printed["part"] == part)].itertuples():
        fit = fits[row.model]
        value = fit.mse * unit**2 if row.measure == "MSE" else fit.r
        checks.append(number(f"{row.measure} ({row.model})", row.value, value))
    return checks


def likeness(theirs: pd.Series, ours: pd.Series, within: float) -> Check:
    """Whether the model's predictions are those that the paper plots, as far as can be read."""
    gap = (theirs - ours).abs().max()
    claim = "Largest gap from the paper's model"
    return Check(claim, f"0 ± {within:g}", f"{gap:.3f}", bool(gap <= within))


def likeness_of(fit: Fit, within: float) -> Check:
    """`likeness`, for a study that has the paper's predictions."""
    return likeness(fit.predictions["paper_model"], fit.predictions["prediction"], within)
