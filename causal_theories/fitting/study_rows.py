"""Check a study's table of responses, and complete it with the structures not reported."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput, CausalError, require_known
from ..files import read_responses
from ..numerics import Array
from .conditions import Condition
from .scales import Scale

QUESTION = ["condition", "after", "object"]
"""The columns that together say what a response answers."""

OWN_COLUMNS = ("participant", *QUESTION, "response")
IMPLIED = "(implied)"  # the column that marks the row of a structure that was not reported


def named_conditions(conditions: Any, bipolar: bool) -> dict[str, Condition]:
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


def occasion_columns(rows: pd.DataFrame) -> list[str]:
    """The columns that say who answered, and when."""
    return [name for name in ("participant", "condition", "after") if name in rows]


def read_rows(responses: Any) -> pd.DataFrame:
    """Rows that `read_responses` labelled before keep their places in the file, for messages."""
    labelled_twice = re.compile(r"^DataFrame, row (?=.+, (row|line) )")
    return read_responses(responses).rename(index=lambda label: labelled_twice.sub("", label))


def blank_rows(conditions: Mapping[str, Condition]) -> pd.DataFrame:
    """A design's questions, with no answers."""
    asked = [(name, label) for name, condition in conditions.items() for label in condition.asked]
    return pd.DataFrame(asked, columns=["condition", "object"]).assign(response=np.nan)


def checked_rows(
    rows: pd.DataFrame, conditions: Mapping[str, Condition], scale: Scale
) -> pd.DataFrame:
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
    first = [name for name in OWN_COLUMNS if name in rows]
    return rows[first + [name for name in rows if name not in first]].astype({"after": int})


def is_about_structure(rows: pd.DataFrame, conditions: Mapping[str, Condition]) -> Array:
    """For each row, whether its label is one of its condition's structures."""
    asked = zip(rows["condition"].tolist(), rows["object"].tolist())
    return np.array([label in conditions[name].structures for name, label in asked], bool)


def with_alternatives(
    rows: pd.DataFrame, conditions: Mapping[str, Condition], scale: Scale
) -> pd.DataFrame:
    """Where a structure was reported, add an implied row for each alternative that was not."""
    rows = rows.reset_index(drop=True)
    reported = rows[is_about_structure(rows, conditions)].dropna(subset="response")
    if reported.empty:
        return rows
    # An occasion's rows make one report together, unless each of them is a whole report.
    occasions = reported.groupby(occasion_columns(rows), sort=False)["response"]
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
    parts = [rows.assign(**{IMPLIED: False}), implied.assign(**{IMPLIED: True})]
    return pd.concat(parts, ignore_index=True)
