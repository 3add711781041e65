"""An experiment's conditions, and what people answered in them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..approximate import marked
from ..display import html_table
from ..errors import BadInput, CausalError, counted, require_known, whole
from ..files import read_responses
from ..numerics import Array, most_floats, require_within
from .conditions import Condition
from .predictions import Model, Stage, is_unbounded, learns, predicted, require_model
from .scales import Scale

QUESTION = ["condition", "after", "object"]
"""The columns that together say what a response answers."""

_IMPLIED = "(implied)"  # the column that marks the row of a structure that was not reported
_FLOATS_PER_RESPONSE = 16  # the memory that a row takes, with its copies during a fit


class Layout(NamedTuple):
    """Where each row's question is: in which of the ``stages``, and at which place in that."""

    stages: list[Stage]
    stage: Array
    place: Array

    def among(self, rows: Array) -> tuple[list[int], Array]:
        """The stages that these rows need, and each row's place in their numbers, end to end."""
        used, codes = np.unique(self.stage[rows], return_inverse=True)
        sizes = np.array([len(self.stages[i].labels) for i in used], int)
        starts = np.cumsum(sizes) - sizes
        return used.tolist(), starts[codes] + self.place[rows]


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Study:
    """Conditions, and people's responses in them.

    Parameters
    ----------
    conditions
        A `Condition` for each name.
    responses
        A DataFrame or a file, as `read_responses` takes it, with the columns ``condition``,
        ``object`` and ``response``. With ``participant`` a row is one person's response, and
        without it a mean, of ``n`` people if that column is there. ``after`` is the number of
        test trials seen (blank for all). Other columns are kept. A blank response is left out
        of fits and counted. With no responses at all, the study is a design.
    scale
        The lowest and the highest response. Yes is 1 and no is 0.
    bipolar
        Whether the scale runs from "prevents" through "no effect" to "causes". By default it
        does if it runs from below 0 to above 0.
    name, citation, notes
        Text that stays with the study.

    Attributes
    ----------
    rows
        The table that fits work on, which must not be edited: `responses`, and then a row of 0
        for each structure that was offered and not reported.

    Examples
    --------
    >>> from causal_theories import ActivationLaw, BlicketTheory
    >>> design = Study({"blocking": Condition("AB+ A+")}, scale=(0, 100))
    >>> design.predict(BlicketTheory(ActivationLaw(), base_rate=0.25))
      condition  after object  response  prediction
    0  blocking      2      A       NaN       100.0
    1  blocking      2      B       NaN        25.0
    """

    conditions: dict[str, Condition]
    rows: pd.DataFrame
    scale: Scale
    name: str
    citation: str
    notes: str

    def __init__(
        self,
        conditions: Mapping[Any, Condition],
        responses: Any = None,
        scale: tuple[float, float] = (0, 1),
        *,
        bipolar: bool | None = None,
        name: str = "",
        citation: str = "",
        notes: str = "",
    ) -> None:
        scale = Scale.of(scale, bipolar)
        named = _named(conditions, scale.bipolar)
        rows = _blank_rows(named) if responses is None else _read(responses)
        rows = _with_alternatives(_checked(rows, named, scale), named, scale)
        vars(self).update(
            conditions=named, rows=rows, scale=scale, name=name, citation=citation, notes=notes
        )

    @property
    def responses(self) -> pd.DataFrame:
        """A row for each response, with ``after`` filled in."""
        return self.shown(self.rows)

    @property
    def missing(self) -> int:
        """How many responses are blank."""
        return int(self.rows["response"].isna().sum())

    @property
    def yes_or_no(self) -> bool:
        """Whether the responses are individuals' yes (1) and no (0), and nothing else."""
        if "participant" not in self.rows or self.scale != (0, 1):
            return False
        given = self.rows["response"].dropna()
        reported = any(condition.structures for condition in self.conditions.values())
        return len(given) > 0 and not reported and bool(given.isin([0, 1]).all())

    def select(self, conditions: Any = None, **columns: Any) -> Study:
        """Keep some conditions, and the rows with some values: ``select(group="adults")``.

        Each argument is one value, a list of values, or a function that says whether to keep one.
        """
        if conditions is not None:
            columns = {"condition": conditions} | columns
        require_known(columns, list(self.rows), "column")
        rows = self.rows
        for column, wanted in columns.items():
            present = self.rows[column].drop_duplicates().tolist()
            if callable(wanted):
                kept = list(filter(wanted, present))
            else:
                kept = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
            require_known(kept, present, column)
            rows = rows[rows[column].isin(kept)]
        if rows.empty:
            raise BadInput("No response fits that selection. Select more.")
        return self.with_rows(rows)

    def means(self) -> Study:
        """The study with each question's mean response, its ``n`` and its standard error ``se``.

        For reported structures, it has the share of people who reported each alternative.
        """
        if "participant" not in self.rows:
            return self
        grouped = self.rows.groupby(QUESTION, sort=False)["response"]
        return self.with_rows(grouped.agg(response="mean", n="count", se="sem").reset_index())

    def predict(self, model: Model) -> pd.DataFrame:
        """The responses, beside a theory's or a baseline's ``prediction`` on the scale.

        If any prediction comes from a sampled posterior, a column ``approximate`` says which.
        """
        model = require_model(model)
        if learns(model):
            model = model.learn(self)
        found = predicted(model, self.layout.stages)
        _, places = self.layout.among(np.arange(len(self.rows)))
        numbers = np.concatenate([answers.numbers for answers in found])[places]
        probabilities = self.scale.probabilities(numbers, is_unbounded(model))
        table = self.rows.assign(prediction=self.scale.responses(probabilities))
        sampled = np.array([answers.sampling_error is not None for answers in found])
        if sampled.any():
            table["approximate"] = sampled[self.layout.stage]
        return marked(self.shown(table), bool(sampled.any()))

    # What fits and simulations use.

    @cached_property
    def layout(self) -> Layout:
        """The distinct things to compute. Equal conditions share a stage."""
        codes, asked = pd.MultiIndex.from_frame(self.rows[QUESTION]).factorize()
        moments = dict.fromkeys((name, after) for name, after, _ in asked)
        stage_of_condition: dict[Condition, int] = {}
        stage_of_moment: dict[tuple[str, int], int] = {}
        names: dict[int, str] = {}  # of the first condition in each stage, for messages
        for name, after in moments:
            condition = self.conditions[name].after(after)
            stage = stage_of_condition.setdefault(condition, len(stage_of_condition))
            stage_of_moment[name, after] = stage
            names.setdefault(stage, name)

        places: list[dict[str, int]] = [{} for _ in names]  # in each stage, by label
        located = []
        for name, after, label in asked:
            stage = stage_of_moment[name, after]
            located.append((stage, places[stage].setdefault(label, len(places[stage]))))

        stages = []
        for condition, stage in stage_of_condition.items():
            labels = tuple(places[stage])
            questions = tuple(map(condition.question, labels))
            stages.append(Stage(names[stage], condition, labels, questions))
        return Layout(stages, *np.array(located)[codes].T)

    @cached_property
    def reports(self) -> Array:
        """For each row, a number that it shares with what the same person answered at that time."""
        occasion = _occasion(self.rows)
        # Someone who reports a structure twice has a second row for each alternative.
        repeat = self.rows.groupby([*occasion, "object"], sort=False).cumcount()
        repeat = repeat.where(_about_structure(self.rows, self.conditions), 0)
        return self.rows.groupby([*occasion, repeat], sort=False).ngroup().to_numpy()

    @cached_property
    def implied(self) -> Array:
        """For each row, whether it only stands for a structure that was not reported."""
        if _IMPLIED not in self.rows:
            return np.zeros(len(self.rows), bool)
        return self.rows[_IMPLIED].to_numpy(bool)

    def shown(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table with a row for each of ``rows``, cut to those that are responses."""
        return table[~self.implied].drop(columns=_IMPLIED, errors="ignore").reset_index(drop=True)

    def with_rows(self, rows: pd.DataFrame, **texts: str) -> Study:
        """The same study with other rows, which are not checked, and perhaps other texts."""
        used = set(rows["condition"])
        other = object.__new__(Study)
        vars(other).update({field.name: vars(self)[field.name] for field in fields(self)} | texts)
        vars(other).update(
            conditions={name: each for name, each in self.conditions.items() if name in used},
            rows=rows.reset_index(drop=True),
        )
        return other

    def put_to(self, participants: int | None) -> Study:
        """The study's questions with no answers: put to this many new people, or to its own."""
        if participants is None and "participant" in self.rows:
            rows = self.rows[["participant", *QUESTION]]
        else:
            asked = self.rows[QUESTION].drop_duplicates()
            count = 1 if participants is None else whole(participants, "participants")
            limit, mend = most_floats() / _FLOATS_PER_RESPONSE, "Simulate fewer participants."
            require_within(count * len(asked), limit, "This is {} responses", mend)
            rows = pd.DataFrame({"participant": np.arange(1, count + 1)}).merge(asked, how="cross")
        # Only an answered report gains its alternatives, so the answers are blanked afterwards.
        rows = _with_alternatives(rows.assign(response=self.scale.low), self.conditions, self.scale)
        return self.with_rows(rows.assign(response=np.nan).drop(columns=_IMPLIED, errors="ignore"))

    def with_responses(self, responses: Array, **texts: str) -> Study:
        """The same study with a simulated answer in each of its ``rows``."""
        rows = self.rows.assign(response=responses)
        about_structure = _about_structure(rows, self.conditions)
        if about_structure.any():
            rows[_IMPLIED] = about_structure & (responses == self.scale.low)
        return self.with_rows(rows, **texts)

    def __repr__(self) -> str:
        parts = [repr(self.name)] if self.name else []
        parts.append(counted(len(self.conditions), "condition"))
        noun = "mean"
        if "participant" in self.rows:
            parts.append(counted(self.rows["participant"].nunique(), "participant"))
            noun = "response"
        given = int((~self.implied).sum()) - self.missing
        if given:
            parts.append(f"{counted(given, noun)} from {self.scale.low:g} to {self.scale.high:g}")
        else:
            parts.append("no responses")
        if self.scale.bipolar:
            parts.append("bipolar")
        if given and self.missing:
            parts.append(f"{self.missing:,} missing")
        return f"Study({', '.join(parts)})"

    def _repr_html_(self) -> str:
        return html_table(repr(self), self.responses)


def _named(conditions: Any, bipolar: bool) -> dict[str, Condition]:
    """The conditions under names that are text, each told whether the scale is bipolar."""
    if not (
        isinstance(conditions, Mapping)
        and conditions
        and all(isinstance(condition, Condition) for condition in conditions.values())
    ):
        raise BadInput("Study takes conditions by name: {'blocking': Condition('AB+ A+')}.")
    named = {
        str(name): condition if condition.bipolar == bipolar else condition.replace(bipolar=bipolar)
        for name, condition in conditions.items()
    }
    if len(named) < len(conditions):
        raise BadInput("Two conditions have the same name as text, as 1 and '1' do. Rename one.")
    return named


def _occasion(rows: pd.DataFrame) -> list[str]:
    """The columns that say who answered, and when."""
    return [name for name in ("participant", "condition", "after") if name in rows]


def _read(responses: Any) -> pd.DataFrame:
    """Rows that `read_responses` labelled before keep their places in the file, for messages."""
    labelled_twice = re.compile(r"^DataFrame, row (?=.+, (row|line) )")
    return read_responses(responses).rename(index=lambda label: labelled_twice.sub("", label))


def _blank_rows(conditions: Mapping[str, Condition]) -> pd.DataFrame:
    asked = [(name, label) for name, condition in conditions.items() for label in condition.asked]
    return pd.DataFrame(asked, columns=["condition", "object"]).assign(response=np.nan)


def _checked(rows: pd.DataFrame, conditions: Mapping[str, Condition], scale: Scale) -> pd.DataFrame:
    """Refuse the first row that does not belong, fill in ``after``, and respell the labels."""
    if rows.empty:
        raise BadInput("The study asks nothing. Give it responses, or its conditions objects.")
    lengths = rows["condition"].map({name: len(each.trials) for name, each in conditions.items()})
    rows = rows.assign(after=rows["after"].fillna(lengths) if "after" in rows else lengths)
    labels = {}
    for where, name, after, text in rows[QUESTION].drop_duplicates().itertuples():
        try:
            require_known([name], conditions, "condition")
            labels[name, text] = conditions[name].label(text)
            count = len(conditions[name].trials)
            if after > count:
                raise BadInput(f"after is {after:.0f}, but there are {count} test trials.")
        except CausalError as error:
            raise type(error)(f"{where}, in condition {name!r}: {error}") from None
    rows["object"] = [labels[asked] for asked in zip(rows["condition"], rows["object"])]

    outside = rows["response"][(rows["response"] < scale.low) | (rows["response"] > scale.high)]
    if len(outside):
        raise BadInput(
            f"{outside.index[0]}: the response {outside.iloc[0]:g} is outside the scale, "
            f"{scale.low:g} to {scale.high:g}. Correct it, leave it blank, or give the study its "
            "scale=."
        )
    first = [name for name in ("participant", *QUESTION, "response") if name in rows]
    return rows[first + [name for name in rows if name not in first]].astype({"after": int})


def _about_structure(rows: pd.DataFrame, conditions: Mapping[str, Condition]) -> Array:
    """For each row, whether its label is one of its condition's structures."""
    asked = zip(rows["condition"].tolist(), rows["object"].tolist())
    return np.array([label in conditions[name].structures for name, label in asked], bool)


def _with_alternatives(
    rows: pd.DataFrame, conditions: Mapping[str, Condition], scale: Scale
) -> pd.DataFrame:
    """Where a structure was reported, add an implied row for each alternative that was not."""
    rows = rows.reset_index(drop=True)
    reported = rows[_about_structure(rows, conditions)].dropna(subset="response")
    if reported.empty:
        return rows
    # An occasion's rows make one report together, unless each of them is a whole report.
    occasions = reported.groupby(_occasion(rows), sort=False)["response"]
    each_is_whole = occasions.transform("min") == scale.high
    within = occasions.cumcount().where(each_is_whole & ("participant" in rows), 0)
    report = reported.groupby([occasions.ngroup(), within], sort=False).ngroup()

    firsts = reported[~report.duplicated()]
    labels = [list(conditions[name].structures) for name in firsts["condition"]]
    offered = firsts.assign(object=labels, response=float(scale.low)).explode("object")
    has_row = pd.MultiIndex.from_arrays([report[offered.index], offered["object"]]).isin(
        pd.MultiIndex.from_arrays([report, reported["object"]])
    )
    implied = offered[~has_row].astype({"object": rows["object"].dtype})
    parts = [rows.assign(**{_IMPLIED: False}), implied.assign(**{_IMPLIED: True})]
    return pd.concat(parts, ignore_index=True)
