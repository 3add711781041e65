"""An experiment's conditions, and what people answered in them."""

from __future__ import annotations

import copy
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import BadInput, CausalError, counted, require_known
from ..files import read_responses
from ..numerics import Array
from .conditions import Condition
from .predictions import Stage, predicted, require_model
from .questions import Structure
from .responses import probabilities, stretched

QUESTION = ["condition", "after", "object"]


class Layout(NamedTuple):
    """Where each response's question is: in which stage, and at which place in it."""

    stages: list[Stage]
    stage: Array
    place: Array

    def among(self, rows: Array) -> tuple[list[int], Array]:
        """The stages that these rows need, and each row's place in their numbers, end to end."""
        used, codes = np.unique(self.stage[rows], return_inverse=True)
        sizes = np.array([len(self.stages[i].labels) for i in used], int)
        return used.tolist(), (np.cumsum(sizes) - sizes)[codes] + self.place[rows]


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
    name, citation, notes
        Text that stays with the study.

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
    _rows: pd.DataFrame
    scale: tuple[float, float]
    name: str
    citation: str
    notes: str

    def __init__(
        self,
        conditions: Mapping[Any, Condition],
        responses: Any = None,
        scale: tuple[float, float] = (0, 1),
        *,
        name: str = "",
        citation: str = "",
        notes: str = "",
    ) -> None:
        if not (
            isinstance(conditions, Mapping)
            and conditions
            and all(isinstance(each, Condition) for each in conditions.values())
        ):
            raise BadInput("Study takes conditions by name: {'blocking': Condition('AB+ A+')}.")
        ends: Any = tuple(scale) if isinstance(scale, Iterable) else ()
        numeric = len(ends) == 2 and all(isinstance(end, Real) for end in ends)
        if not (numeric and -math.inf < ends[0] < ends[1] < math.inf):
            raise BadInput(f"scale is {scale!r}, but it must be (lowest, highest), as (0, 10).")
        named = {str(key): each for key, each in conditions.items()}
        vars(self).update(conditions=named, scale=ends, name=name, citation=citation, notes=notes)
        rows = _blank(named) if responses is None else _read(responses)
        vars(self)["_rows"] = completed(_checked(rows, named, ends), named, ends)

    @property
    def responses(self) -> pd.DataFrame:
        """A row for each response, with ``after`` filled in."""
        return self._rows.copy()

    @property
    def missing(self) -> int:
        """How many responses are blank."""
        return int(self._rows["response"].isna().sum())

    @property
    def yes_or_no(self) -> bool:
        """Whether the responses are individuals' yes (1) and no (0), and nothing else."""
        given = self._rows["response"].dropna()
        individual = "participant" in self._rows and self.scale == (0, 1) and len(given) > 0
        reported = any(each.structures for each in self.conditions.values())
        return individual and not reported and bool(given.isin([0, 1]).all())

    def _with(self, rows: pd.DataFrame) -> Study:
        """The same study with other rows, which need no check."""
        other = copy.copy(self)
        used = set(rows["condition"])
        conditions = {name: each for name, each in self.conditions.items() if name in used}
        for cached in ("layout", "reports"):
            vars(other).pop(cached, None)
        vars(other).update(conditions=conditions, _rows=rows.reset_index(drop=True))
        return other

    def select(self, conditions: Any = None, **columns: Any) -> Study:
        """Keep some conditions, and the rows with some values: ``select(group="adults")``.

        Each argument is one value, a list of values, or a function that says whether to keep one.
        """
        rows = self._rows
        wanted = columns if conditions is None else {"condition": conditions} | columns
        require_known(wanted, list(rows), "column")
        for column, kept in wanted.items():
            present = self._rows[column].drop_duplicates().tolist()
            if callable(kept):
                kept = list(filter(kept, present))
            kept = list(kept) if pd.api.types.is_list_like(kept) else [kept]
            require_known(kept, present, column)
            rows = rows[rows[column].isin(kept)]
        if rows.empty:
            raise BadInput("No response fits that selection. Select more.")
        return self._with(rows)

    def means(self) -> Study:
        """The study with each question's mean response, its ``n`` and its standard error ``se``."""
        if "participant" not in self._rows:
            return self
        grouped = self._rows.groupby(QUESTION, sort=False)["response"]
        return self._with(grouped.agg(response="mean", n="count", se="sem").reset_index())

    def predict(self, model: Any) -> pd.DataFrame:
        """The responses, beside a theory's or a baseline's ``prediction`` on the scale."""
        model = require_model(model)
        model = model.learn(self) if hasattr(model, "learn") else model
        _, places = self.layout.among(np.arange(len(self._rows)))
        numbers = probabilities(np.concatenate(predicted(model, self.layout.stages)), model)
        return self._rows.assign(prediction=stretched(numbers[places], self.scale))

    @cached_property
    def layout(self) -> Layout:
        """The distinct things to compute. Conditions with one design share a stage."""
        codes, asked = pd.MultiIndex.from_frame(self._rows[QUESTION]).factorize()
        moments: dict[tuple[str, int], int] = {}
        distinct: dict[Condition, int] = {}
        drafts: list[tuple[str, Condition, dict[str, int]]] = []
        spots = []
        for name, after, label in asked:
            if (name, after) not in moments:
                condition = self.conditions[name].after(after)
                moments[name, after] = distinct.setdefault(condition, len(distinct))
                drafts += [(name, condition, {})] * (len(distinct) - len(drafts))
            labels = drafts[moments[name, after]][2]
            spots.append((moments[name, after], labels.setdefault(label, len(labels))))
        stages = [Stage(n, c, tuple(ls), tuple(map(c.question, ls))) for n, c, ls in drafts]
        return Layout(stages, *np.array(spots)[codes].T)

    @cached_property
    def reports(self) -> Array:
        """For each row, a number that it shares with what the same person answered at that time."""
        return self._rows.groupby(_report(self._rows), sort=False).ngroup().to_numpy()

    def __repr__(self) -> str:
        rows, (low, high) = self._rows, self.scale
        given = len(rows) - self.missing
        parts = [repr(self.name)] * bool(self.name) + [counted(len(self.conditions), "condition")]
        if "participant" in rows:
            parts.append(counted(rows["participant"].nunique(), "participant"))
        kind = counted(given, "response" if "participant" in rows else "mean")
        parts.append(f"{kind} from {low:g} to {high:g}" if given else "no responses")
        parts += [f"{self.missing:,} missing"] * bool(given and self.missing)
        return f"Study({', '.join(parts)})"

    def _repr_html_(self) -> str:
        from html import escape

        return f"<p>{escape(repr(self))}</p>{self._rows.to_html(max_rows=12)}"


def _report(rows: pd.DataFrame) -> list[str]:
    return [name for name in ("participant", "condition", "after") if name in rows]


def _read(responses: Any) -> pd.DataFrame:
    """Rows that `read_responses` labelled before keep their places in the file, for messages."""
    rows = read_responses(responses)
    return rows.rename(
        index=lambda label: re.sub(r"^DataFrame, row (?=.+, (row|line) )", "", label)
    )


def _blank(conditions: Mapping[str, Condition]) -> pd.DataFrame:
    asked = [(n, label) for n, c in conditions.items() for label in c.asked]
    return pd.DataFrame(asked, columns=["condition", "object"]).assign(response=np.nan)


def _checked(
    rows: pd.DataFrame, conditions: Mapping[str, Condition], scale: tuple[float, float]
) -> pd.DataFrame:
    """Refuse the first row that does not belong, and fill in ``after``."""
    if rows.empty:
        raise BadInput("The study asks nothing. Give it responses, or its conditions objects.")
    lengths = rows["condition"].map({name: len(c.trials) for name, c in conditions.items()})
    rows = rows.assign(after=rows["after"].fillna(lengths) if "after" in rows else lengths)
    for where, name, after, label in rows[QUESTION].drop_duplicates().itertuples():
        try:
            require_known([name], conditions, "condition")
            conditions[name].question(label)
            if after > len(conditions[name].trials):
                conditions[name].after(int(after))
        except CausalError as error:
            raise type(error)(f"{where}, in condition {name!r}: {error}") from None
    outside = rows["response"][(rows["response"] < scale[0]) | (rows["response"] > scale[1])]
    for where, response in outside.items():
        raise BadInput(
            f"{where}: the response {response:g} is outside the scale, {scale[0]:g} to "
            f"{scale[1]:g}. Correct it, leave it blank, or give the study its scale=."
        )
    first = [name for name in ("participant", *QUESTION, "response") if name in rows]
    return rows[first + [name for name in rows if name not in first]].astype({"after": int})


def completed(
    rows: pd.DataFrame, conditions: Mapping[str, Condition], scale: tuple[float, float]
) -> pd.DataFrame:
    """Where a structure was reported, add a row for each alternative that was not."""
    if not any(each.structures for each in conditions.values()):
        return rows.reset_index(drop=True)
    reported = [
        isinstance(conditions[name].question(label), Structure)
        for name, label in zip(rows["condition"], rows["object"])
    ]
    report = _report(rows)
    given = rows[reported].dropna(subset="response")
    firsts = given.drop_duplicates(report)
    offered = [list(conditions[name].structures) for name in firsts["condition"]]
    others = firsts.assign(object=offered, response=float(scale[0])).explode("object")
    keys = [pd.MultiIndex.from_frame(part[[*report, "object"]]) for part in (others, given)]
    added = others[~keys[0].isin(keys[1])].astype({"object": rows["object"].dtype})
    return pd.concat([rows, added], ignore_index=True)
