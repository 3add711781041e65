"""An experiment's conditions, and what people answered in them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..approximate import marked
from ..display import html_table
from ..errors import BadInput, TooLarge, counted, require_known, whole
from ..learners import Learner
from ..numerics import Array, most_floats, require_within
from ..theories.base import Theory
from .conditions import Condition
from .logs import Asked, LogReader, Setting
from .predictions import Model, Stage, is_unbounded, learns, predicted, require_model
from .reading import Reading
from .scales import Scale
from .study_rows import (
    IMPLIED,
    OWN_COLUMNS,
    QUESTION,
    blank_rows,
    checked_rows,
    is_about_structure,
    named_conditions,
    occasion_columns,
    read_rows,
    with_alternatives,
)
from .timeline import Timeline

_MANY_QUESTIONS = 150  # from which one table of a theory's structures beats inferring each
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
        named = named_conditions(conditions, scale.bipolar)
        rows = blank_rows(named) if responses is None else read_rows(responses)
        rows = with_alternatives(checked_rows(rows, named, scale), named, scale)
        vars(self).update(
            conditions=named, rows=rows, scale=scale, name=name, citation=citation, notes=notes
        )

    @classmethod
    def from_log(
        cls,
        log: Any,
        *,
        reported: str | None = None,
        ratings: Mapping[str, Any] | Sequence[str] | None = None,
        predicted: str | Mapping[str, str] | None = None,
        episode: str | Sequence[str] | None = None,
        participant: str | None = None,
        carry: bool | float = False,
        objects: Any = None,
        known: Any = None,
        structures: Any = "all",
        scale: tuple[float, float] = (0, 1),
        **others: Any,
    ) -> Study:
        """A study from a log of trials, with what each person said at each. A blank is missing.

        Each episode becomes a condition. The log's other columns stay in `responses`, and one that
        has a name of the study's own, such as ``condition``, becomes ``condition (other)``.

        Parameters
        ----------
        log
            The result of `read_trials`, with each episode's rows in the order of its trials.
        reported
            The column with the structure reported after the trial: its links as in
            ``x->y, y->z``, its causes as in ``AB``, or ``{}`` for none.
        ratings
            Or the columns with ratings made after the trial, each mapped to its question:
            ``{"q1": "A", "q2": "x->y", "q3": Prediction("AB")}``. In a list, each is named so.
        predicted
            The column with the prediction of the trial's own outcome, made before it was seen. For
            graph trials, map each such column to the variable that it predicts to be on.
        episode
            The column, or columns, that tell one person's systems apart.
        participant
            The column of people, where its name is not a usual one.
        carry
            Whether what a person learns of a theory's parameters carries over to their later
            episodes. A number is the probability that each episode shares them, as in `Condition`.
        objects, known
            As for `infer`, or each a function of the episode's value in its column. By default, an
            episode has the variables that have a value in it, or the objects that `replay` finds.
        structures
            What could be reported, as in `Condition`, or a function of the episode's value.
        scale, **others
            As in `Study`.

        Examples
        --------
        >>> from causal_theories import read_trials
        >>> table = pd.DataFrame({"objects": ["A, B", "A"], "outcome": 1, "said": ["AB", None]})
        >>> Study.from_log(read_trials(table), reported="said")
        Study(1 condition, 1 participant, 1 response from 0 to 1, 1 missing)
        """
        ends = Scale.of(scale, others.get("bipolar"))
        reader = LogReader(log, participant, episode, ends, OWN_COLUMNS)
        conditions, rows = reader.read(
            Asked(reported, ratings, predicted), Setting(objects, known, structures), carry
        )
        study = cls(conditions, rows[list(OWN_COLUMNS)].head(1), ends, **others)
        return study.with_rows(with_alternatives(rows, study.conditions, ends))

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
        """The responses, beside a model's ``prediction`` on the scale.

        If any prediction comes from a sampled posterior, a column ``approximate`` says which.
        """
        model = require_model(model)
        if learns(model):
            model = model.learn(self)
        numbers, sampled = self._numbers(model)
        probabilities = self.scale.probabilities(numbers, is_unbounded(model))
        table = self.rows.assign(prediction=self.scale.responses(probabilities))
        if sampled.any():
            table["approximate"] = sampled
        return marked(self.shown(table), bool(sampled.any()))

    def _numbers(self, model: Model) -> tuple[Array, Array]:
        """The model's number in each row, and whether it is approximate."""
        rows = np.arange(len(self.rows))
        if self.is_followed_by(model):
            reports = self.timeline.reports(self.rows["response"].to_numpy(float))
            self.timeline.check(model, reports)
            reading = Reading(self.timeline, reports, rows)
            numbers = reading.numbers(model)[reading.places(rows)]
            return numbers, np.full(len(rows), reading.is_approximate(model))
        found = predicted(model, self.layout.stages)
        sampled = np.array([answers.sampling_error is not None for answers in found])
        numbers = np.concatenate([answers.numbers for answers in found])
        return numbers[self.layout.among(rows)[1]], sampled[self.layout.stage]

    def is_followed_by(self, model: Model) -> bool:
        """Whether the model answers from `timeline`, and not from a posterior for each stage."""
        if isinstance(model, Theory) and len(self.rows) >= _MANY_QUESTIONS:
            with suppress(TooLarge):  # an episode may be too long to follow
                return self.timeline.question_count >= _MANY_QUESTIONS and self.timeline.suit(model)
        return isinstance(model, Learner)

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
        occasion = occasion_columns(self.rows)
        # Someone who reports a structure twice has a second row for each alternative.
        repeat = self.rows.groupby([*occasion, "object"], sort=False).cumcount()
        repeat = repeat.where(self.about_structure, 0)
        return self.rows.groupby([*occasion, repeat], sort=False).ngroup().to_numpy()

    @cached_property
    def about_structure(self) -> Array:
        """For each row, whether its label is one of its condition's structures."""
        return is_about_structure(self.rows, self.conditions)

    @cached_property
    def timeline(self) -> Timeline:
        """The rows as moments in people's episodes, which is how a learner meets them."""
        return Timeline(self.conditions, self.rows, self.reports, self.about_structure, self.scale)

    @cached_property
    def implied(self) -> Array:
        """For each row, whether it only stands for a structure that was not reported."""
        if IMPLIED not in self.rows:
            return np.zeros(len(self.rows), bool)
        return self.rows[IMPLIED].to_numpy(bool)

    def shown(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table with a row for each of ``rows``, cut to those that are responses."""
        if "prediction" in table and IMPLIED in table:
            # A blank report is filed under the first structure, but nobody reported that one.
            blank = self.about_structure & self.rows["response"].isna().to_numpy()
            if self.rows["response"].notna().any():  # and so this is no mere design
                table = table.assign(**{c: table[c].mask(blank) for c in ("object", "prediction")})
        return table[~self.implied].drop(columns=IMPLIED, errors="ignore").reset_index(drop=True)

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
            rows = self.rows[["participant", *QUESTION, *self._descriptive_columns()]]
        else:
            asked = self.rows[QUESTION].drop_duplicates()
            count = 1 if participants is None else whole(participants, "participants")
            limit, mend = most_floats() / _FLOATS_PER_RESPONSE, "Simulate fewer participants."
            require_within(count * len(asked), limit, "This is {} responses", mend)
            rows = pd.DataFrame({"participant": np.arange(1, count + 1)}).merge(asked, how="cross")
        # Only an answered report gains its alternatives, so the answers are blanked afterwards.
        rows = with_alternatives(rows.assign(response=self.scale.low), self.conditions, self.scale)
        return self.with_rows(rows.assign(response=np.nan).drop(columns=IMPLIED, errors="ignore"))

    def _descriptive_columns(self) -> list[str]:
        """The other columns that describe a participant or a condition, such as age."""
        others = [name for name in self.responses if name not in (*OWN_COLUMNS, IMPLIED)]
        counts = [
            self.responses.groupby(unit)[others].agg(lambda cells: len(set(map(str, cells))))
            for unit in ("participant", "condition")
        ]
        return [name for name in others if any(each[name].max() == 1 for each in counts)]

    def with_responses(self, responses: Array, **texts: str) -> Study:
        """The same study with a simulated answer in each of its ``rows``."""
        rows = self.rows.assign(response=responses)
        if self.about_structure.any():
            rows[IMPLIED] = self.about_structure & (responses == self.scale.low)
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
