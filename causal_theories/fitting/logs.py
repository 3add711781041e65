"""Turn a log of trials, with what people said at each, into conditions and responses."""

from __future__ import annotations

import math
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from ..errors import BadInput, CausalError, listing, number, require_known
from ..evidence.names import EFFECT
from ..evidence.notation import parse_links
from ..evidence.object_sets import AssumedObjects, object_sets, restricted
from ..evidence.trials import Trials
from ..files import cells
from ..files.log import Log
from ..files.participants import is_nobody, sure_participants
from ..numerics import most_floats, require_within
from ..theories.system import as_objects
from .conditions import Condition
from .log_answers import answer, is_blank, offered_label, prediction_of, require_free
from .scales import Scale

Read = TypeVar("Read")

_FLOATS_PER_ROW = 16  # the memory that an offered structure takes, with its copies during a fit


class Asked(NamedTuple):
    """The arguments of `Study.from_log` that name the columns of answers."""

    reported: str | None
    ratings: Mapping[str, Any] | Sequence[str] | None
    predicted: str | Mapping[str, str] | None


class Setting(NamedTuple):
    """Those that describe an episode's system. Each may be a function of the episode's value."""

    objects: Any
    known: Any
    structures: Any


class _Response(NamedTuple):
    row: int  # of the log
    group: int
    after: int
    object: str
    response: float


class LogReader:
    """A log's rows, in groups that are each one person's episode."""

    def __init__(
        self, log: Any, participant: str | None, episode: Any, scale: Scale, own: Collection[str]
    ) -> None:
        if not isinstance(log, Trials) or log.extra is None or not len(log):
            raise BadInput(
                "from_log takes trials with their other columns, as in "
                "Study.from_log(read_trials('log.csv'), reported='judgment')."
            )
        if participant is None:
            participant = sure_participants(log, "If it says who is who, pass participant={0!r}.")
        self.trials, self.extra, self.scale, self.own = log, log.extra, scale, own
        self.person, self.episode = cells.as_list(participant), cells.as_list(episode)
        self.log = Log(log, [*self.person, *self.episode])
        self.log.check_order("episode")
        for column in self.log.by:
            lacks = _is_no_episode if column in self.episode else is_nobody
            blank = np.array([lacks(cells.text(cell)) for cell in self.extra[column].tolist()])
            if blank.any():
                raise BadInput(
                    f"Row {blank.argmax() + 1} of the log has no {column!r}. Fill it in on every "
                    "row, or leave that row out with where=."
                )
        # A row that stands for several trials is answered after the last of them.
        self.places = np.flatnonzero(np.diff(self.log.rows, append=-1))
        if len(self.places) < len(log.codes):
            row = np.flatnonzero(log.repeats == 0)[0]
            raise BadInput(f"Row {row + 1} of the log has a count of 0. Leave it out with where=.")
        groups = self.log.groups[self.places]
        bounds = np.searchsorted(groups, np.arange(groups[-1] + 2)).tolist()
        self.members = [self.places[start:stop] for start, stop in pairwise(bounds)]
        firsts = self.log.rows[[places[0] for places in self.members]]
        self.people = self._values(self.person, firsts)
        self.episodes = self._values(self.episode, firsts)

    def _values(self, columns: list[str], rows: np.ndarray) -> list[Hashable]:
        """Of one column, or tuples from several."""
        found = [self.extra[name].iloc[rows].tolist() for name in columns]
        if not found:
            return [None] * len(rows)
        return found[0] if len(found) == 1 else list(zip(*found))

    def read(
        self, asked: Asked, setting: Setting, carry: bool | float
    ) -> tuple[dict[str, Condition], pd.DataFrame]:
        """The conditions by name, and a row for each response."""
        if (asked.reported is None) == (not asked.ratings and not asked.predicted):
            raise BadInput(
                "Say what people gave: a structure in reported=, or numbers in ratings= and "
                "predicted=. For a log with both kinds, make a study of each."
            )
        rated = _by_column(asked.ratings, lambda column: column)
        predicted = _by_column(asked.predicted, lambda column: EFFECT)
        columns = [*cells.as_list(asked.reported), *rated, *predicted]
        require_known(columns, list(self.extra), "column")
        if asked.reported is None:
            setting = setting._replace(structures=None)
        conditions = list(self._conditions(setting, rated, predicted, carry))
        if asked.reported is None:
            responses = list(self._numbers(conditions, rated, predicted))
        else:
            responses = list(self._structures(conditions, asked.reported))
        names = self._names(conditions)
        return dict(zip(names, conditions)), self._table(responses, names, columns)

    # What each person saw.

    def _conditions(
        self, setting: Setting, rated: dict[str, Any], predicted: dict[str, str], carry: Any
    ) -> Iterator[Condition]:
        shared, pooled = number(carry, "carry", 0, 1), self.trials.pooled()
        sets = self._object_sets() if setting.objects is None else None
        listed = {column: asked for column, asked in rated.items() if not isinstance(asked, str)}
        earlier: dict[Hashable, list[Condition]] = {}
        for group, places in enumerate(self.members):
            key = self.episodes[group]
            objects, known, structures = (part(key) if callable(part) else part for part in setting)
            trials = pooled.take(self.log.rows[places])
            if objects is None:
                objects = trials.names if sets is None else sets[group]
            trials = restricted(trials, as_objects(objects))
            questions = dict(
                prediction_of(trial, variable)
                for trial in trials.distinct
                for variable in predicted.values()
            )
            training = earlier.setdefault(self.people[group], [])
            seen = {"objects": objects, "known": known, "shared": shared if training else 1.0}
            yield Condition(
                trials,
                training=training,
                questions=listed | questions,
                structures=structures,
                bipolar=self.scale.bipolar,
                **seen,
            )
            if shared:
                training.append(Condition(trials, **seen))

    def _object_sets(self) -> Sequence[Sequence[str]] | None:
        """Each group's objects or variables. None if all had the whole log's."""
        sets, doubt = object_sets(self.trials, self.log.each_group())
        # A variable that is blank throughout an episode is the stated way to leave it out.
        if doubt and self.trials.places_objects and len(self.members) > 1:
            warnings.warn(doubt, AssumedObjects, stacklevel=5)
        return sets

    def _names(self, conditions: list[Condition]) -> list[str]:
        """An episode's value, with the person too unless everyone saw the same in it."""
        first: dict[Hashable, Condition] = {}
        differs = {
            key
            for key, each in zip(self.episodes, conditions)
            if first.setdefault(key, each) != each
        }
        owners, names = [], []
        for key, person in zip(self.episodes, self.people):
            values = [key] if len(self.episode) == 1 else cells.as_list(key)
            parts = [f"{column} {value}" for column, value in zip(self.episode, values)]
            if key in differs:
                parts.append(f"participant {person}")
            owners.append((key, person if key in differs else None))
            names.append(", ".join(parts) or "log")
        name, count = Counter(dict(zip(owners, names)).values()).most_common(1)[0]
        if count > 1:
            raise BadInput(f"Two episodes would both be called {name!r}. Rename one in the log.")
        return names

    # What each person said.

    def _each_row(self) -> Iterator[tuple[int, int, int, int]]:
        """Each row's place in the `Log`, its position, its group, and the trials seen by then."""
        log, places = self.log, self.places
        columns = (places, log.rows[places], log.groups[places], log.numbers[places])
        return zip(*(column.tolist() for column in columns))

    def _read(self, place: int, column: str, read: Callable[..., Read], *given: Any) -> Read:
        """Read a cell, or say where it is."""
        try:
            return read(*given)
        except CausalError as error:
            row = self.log.rows[place]
            raise type(error)(
                f"Row {row + 1} of the log, {self.log.describe(place)}, has "
                f"{cells.text(self.extra[column].iloc[row])!r} in {column!r}. {error}"
            ) from None

    def _structures(self, conditions: list[Condition], column: str) -> Iterator[_Response]:
        require_within(
            sum(len(each.structures) * len(rows) for each, rows in zip(conditions, self.members)),
            most_floats() / _FLOATS_PER_ROW,
            "The log's reports have {} alternatives in all",
            "Read fewer participants at a time, or list the structures= that were offered.",
        )
        texts = [cells.text(cell) for cell in self.extra[column].tolist()]
        offers: dict[Hashable, int] = {}  # the first group with each set of alternatives
        alike = [
            offers.setdefault((each.objects, tuple(each.structures)), group)
            for group, each in enumerate(conditions)
        ]
        labels: dict[tuple[int, str], str] = {}
        for place, row, group, after in self._each_row():
            condition, text = conditions[alike[group]], texts[row]
            if not condition.structures:
                raise BadInput("structures= must offer something to report, or be 'all'.")
            if text not in condition.structures and is_blank(text, condition):
                yield _Response(row, group, after, next(iter(condition.structures)), math.nan)
                continue
            key = (alike[group], text)
            if key not in labels:
                labels[key] = self._read(place, column, offered_label, condition, text)
            yield _Response(row, group, after, labels[key], self.scale.high)

    def _numbers(
        self, conditions: list[Condition], rated: dict[str, Any], predicted: dict[str, str]
    ) -> Iterator[_Response]:
        texts = {name: list(map(cells.text, self.extra[name])) for name in (*rated, *predicted)}
        for place, row, group, after in self._each_row():
            condition = conditions[group]
            for column, variable in predicted.items():
                trial, before = self.trials.distinct[self.trials.codes[row]], after
                before -= int(self.trials.repeats[row])
                value = self._read(place, column, answer, texts[column][row], self.scale)
                row_values = trial.as_observation((), EFFECT, ())
                if math.isnan(value) and (
                    variable in dict(row_values.do) or variable not in {*condition.objects, EFFECT}
                ):
                    continue  # it was forced or absent, so there was nothing to predict
                self._read(place, column, require_free, condition, trial, variable)
                yield _Response(row, group, before, prediction_of(trial, variable)[0], value)
            for column, question in rated.items():
                value = self._read(place, column, answer, texts[column][row], self.scale)
                text = question if isinstance(question, str) else column
                if math.isnan(value) and self._is_of_another_episode(condition, text):
                    continue
                yield _Response(
                    row, group, after, self._read(place, column, condition.label, text), value
                )

    def _is_of_another_episode(self, condition: Condition, text: str) -> bool:
        """Whether a question mentions an object that the log has, but not this condition."""
        names = {name for link in parse_links(text) or () for name in link} or {text}
        return bool((names & set(self.trials.names)) - set(condition.objects))

    def _table(self, responses: list[_Response], names: list[str], used: list[str]) -> pd.DataFrame:
        if not responses:
            raise BadInput(f"The log has no answers in {listing(used)}. Check the columns.")
        found = pd.DataFrame(responses).sort_values("row", kind="stable", ignore_index=True)
        others = self.extra.drop(columns=[*self.person, *used]).iloc[found["row"]]
        others = others.rename(columns={name: f"{name} (other)" for name in self.own})
        groups = found["group"].tolist()
        people = [self.people[group] for group in groups] if self.person else 1
        table = found.assign(participant=people, condition=[names[group] for group in groups])
        return table[list(self.own)].join(others.reset_index(drop=True))


def _is_no_episode(text: str) -> bool:
    """A stand-in for a blank would otherwise split an episode in two."""
    is_error = cells.SPREADSHEET_ERROR.fullmatch(text) is not None
    return is_nobody(text) or text.casefold() in cells.MISSING or is_error


def _by_column(given: Any, usual: Callable[[str], str]) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return dict(given)
    return {column: usual(column) for column in cells.as_list(given)}
