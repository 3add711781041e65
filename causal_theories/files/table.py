"""A table that remembers where each row came from, so that an error can point at the cell.

A column is read through its `codes`, so that each distinct text is parsed only once.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..errors import BadInput, CausalError, listing, require_known
from ..evidence.notation import DASHES
from . import cells
from .codes import factorize
from .warning import warn

T = TypeVar("T")

COUNT = ("count", "counts", "n", "repeats", "frequency", "freq")
"""The usual names of the column that says how many times a row happened."""

LISTED_COLUMNS = 20
"""How many of a table's columns a message names."""


@dataclass(frozen=True, eq=False)
class SourceTable:
    """The cells of one or more files.

    Attributes
    ----------
    name
        What to call the whole source in a message.
    columns
        Each column's values: text from a file, and whatever a DataFrame held.
    origins, rows
        For each row, its file and unit (``"log.csv, row"``), and its number there.
    unusable
        For each column that must not be read, the reason. It does no harm while it is not needed.
    value_labels
        For each labelled column of SPSS or Stata, the number behind each label.
    decimal_comma
        Whether the cells were separated by semicolons, which marks ``1,234`` as a decimal.
    counted
        The column that is known to count repeats, as it is in trial notation.
    """

    name: str
    columns: dict[str, np.ndarray]
    origins: np.ndarray
    rows: np.ndarray
    unusable: dict[str, str] = field(default_factory=dict)
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    decimal_comma: bool = False
    counted: str | None = None

    @classmethod
    def of(
        cls, name: str, columns: Iterable[tuple[str, np.ndarray]], origin: str, rows: np.ndarray
    ) -> SourceTable:
        """Build from ``(name, values)`` pairs. A name that comes again gets its column's number."""
        named: dict[str, np.ndarray] = {}
        unusable = {}
        for position, (column, values) in enumerate(columns, 1):
            if column not in named:
                named[column] = values
            elif list(map(cells.text, values)) != list(map(cells.text, named[column])):
                named[f"{column} (column {position})"] = values
                unusable[column] = f"{name} has two columns named {column!r}. Rename one."
        return cls(name, named, np.array([origin], object).repeat(len(rows)), rows, unusable)

    def __len__(self) -> int:
        return len(self.rows)

    # Pointing at cells

    def labels(self) -> list[str]:
        """Where each row came from, such as ``"log.csv, row 7"``."""
        return [f"{origin} {row}" for origin, row in zip(self.origins, self.rows.tolist())]

    def place(self, row: int) -> str:
        """Where the row at this position came from."""
        return f"{self.origins[row]} {self.rows[row]}"

    def describe(self, column: str, marked: np.ndarray) -> str:
        """The start of a message about the first of a column's cells that is marked."""
        row = int(marked.argmax())
        cell = cells.text(self.columns[column][row])
        holds = f"has {cell[: cells.QUOTED_LENGTH]!r}" if cell else "is blank"
        return f"{self.place(row)}, column {column!r} {holds}."

    def refuse(self, column: str, bad: np.ndarray, mend: str) -> None:
        """Raise `BadInput` for the first row that is marked in ``bad``, if there is one."""
        if bad.any():
            raise BadInput(f"{self.describe(column, bad)} {mend}")

    # Choosing rows

    def take(self, rows: np.ndarray) -> SourceTable:
        """The rows at these positions, or under this mask."""
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, columns=columns, origins=self.origins[rows], rows=self.rows[rows])

    def skip(self, unwanted: np.ndarray, why: str) -> SourceTable:
        """Leave out the marked rows, and say so."""
        if not unwanted.any():
            return self
        if unwanted.all():
            raise BadInput(f"{self.name} has only rows that {why}. Check the columns' names.")
        warn(
            f"Left out {unwanted.sum():,} of {len(self):,} rows that {why}. The first is "
            f"{self.place(int(unwanted.argmax()))}. To choose the rows yourself, use where=."
        )
        return self.take(~unwanted)

    def where(self, wanted: Mapping[str, Any]) -> SourceTable:
        """The rows that have, in each of these columns, the value or one of a list of values."""
        keep = np.ones(len(self), bool)
        for name, values in wanted.items():
            column = self.column(name)
            listed = values if isinstance(values, list | tuple | set) else [values]
            texts = [cells.text(value).casefold() for value in listed]
            written = self.glance(column, str.casefold, object)
            mend = f"No row of {self.name} has it in column {column!r}."
            require_known(texts, dict.fromkeys(written), "value", mend)
            keep &= pd.Index(written).isin(texts)
        if not keep.any():
            raise BadInput(f"No row of {self.name} meets all of where={wanted!r}. Loosen it.")
        return self.take(keep)

    def blank(self, columns: Iterable[str]) -> np.ndarray:
        """Which rows have no value in any of these columns."""
        return self._only({""}, columns)

    def unfilled(self, columns: Sequence[str]) -> np.ndarray:
        """Which rows have only blanks in these columns, or what a program prints for no value."""
        unfilled = self._only({"", *cells.NO_VALUE}, columns)
        if len(columns) > 1 and unfilled.any():
            # R would have written NA in every column. In the first alone, it is a name.
            unfilled &= ~(self._only({"NA"}, columns[:1]) & self.blank(columns[1:]))
        return unfilled

    def _only(self, texts: Collection[str], columns: Iterable[str]) -> np.ndarray:
        found = np.ones(len(self), bool)
        for column in columns:
            if found.any():
                found &= self.glance(column, lambda cell: cell in texts)
        return found

    def absent(self, column: str) -> np.ndarray:
        """Which rows end before this column, or are records without this key."""
        return np.array([value is cells.ABSENT for value in self.columns[column].tolist()], bool)

    # Choosing columns

    def matching(self, names: Iterable[str]) -> list[str]:
        """The columns that go by any of these names, in any letter case."""
        keys = set(map(cells.key, names))
        return [column for column in self.columns if cells.key(column) in keys]

    def column(self, name: object) -> str:
        """The column that the user means by this name."""
        wanted = cells.text(name)
        found = [wanted] if wanted in self.columns else self.matching([wanted])
        if len(found) != 1:
            require_known([wanted], self.columns, "column", f"Check the header of {self.name}.")
        if found[0] in self.unusable:
            raise BadInput(self.unusable[found[0]])
        return found[0]

    def find(
        self, option: str, given: object, usual: Iterable[str], taken: Collection[str] = ()
    ) -> str | None:
        """The column ``given`` for an option, else the one with a usual name, else None."""
        if given is not None:
            return self.column(given)
        found = [column for column in self.matching(usual) if column not in taken]
        if len(found) > 1:
            raise BadInput(
                f"{self.name} has several columns that could be the {option}: {listing(found)}. "
                f"Choose one, as in {option}={found[0]!r}."
            )
        return self.column(found[0]) if found else None

    def require(
        self,
        option: str,
        given: object,
        usual: Iterable[str],
        taken: Collection[str] = (),
        advice: str = "",
    ) -> str:
        """As `find`, for a column that must be there. ``advice`` ends the message if it is not."""
        found = self.find(option, given, usual, taken)
        if found is None:
            raise BadInput(
                f"{self.name} has no {option} column under a usual name. Its columns are "
                f"{listing(self.columns, LISTED_COLUMNS)}. Name the right one with {option}=. "
                f"{advice}".rstrip()
            )
        return found

    def others(self, taken: Collection[str | None] = ()) -> dict[str, np.ndarray]:
        """The values of every column but these."""
        return {name: _plain(values) for name, values in self.columns.items() if name not in taken}

    def extra(self, taken: Collection[str | None] = ()) -> pd.DataFrame:
        """Every column but these, as a DataFrame."""
        return pd.DataFrame(self.others(taken), index=pd.RangeIndex(len(self)))

    # Reading a column

    def glance(self, column: str, look: Callable[[str], object], dtype: type = bool) -> np.ndarray:
        """The result of ``look`` for every row, of a column that may turn out not to be needed."""
        distinct, codes = factorize(self.columns[column])
        return np.array([look(cells.text(value)) for value in distinct], dtype)[codes]

    def parse(self, column: str, read: Callable[[str], T]) -> tuple[list[T], np.ndarray]:
        """Apply ``read`` to each distinct text, and give each row's code. Errors name the cell."""
        distinct, codes = factorize(self.columns[column])
        values: list[T] = []
        for code, value in enumerate(distinct):
            try:
                values.append(read(_readable_text(value)))
            except CausalError as error:
                raise type(error)(f"{self.describe(column, codes == code)} {error}") from None
        return values, codes

    def coded(self, column: str) -> tuple[list[str], np.ndarray]:
        """A column's distinct texts, and each row's code."""
        return self.parse(column, str)

    def map(self, column: str, read: Callable[[str], object], dtype: type) -> np.ndarray:
        """The result of ``read`` for every row."""
        values, codes = self.parse(column, read)
        return np.array(values, dtype)[codes]

    def text(self, column: str) -> np.ndarray:
        """A column as text, with ``""`` for a blank."""
        return self.map(column, str, object)

    def yes_no(self, column: str) -> np.ndarray:
        """A column as 1 for yes, 0 for no and NaN for a blank."""
        behind_label = self.value_labels.get(column, {})

        def read(cell: str) -> float:
            return cells.yes_no(cell if cells.is_yes_no(cell) else behind_label.get(cell, cell))

        values = self.map(column, read, float)
        written = {cell for cell in self.coded(column)[0] if cell.casefold() not in cells.MISSING}
        if "+" not in written and written & DASHES and written - DASHES:
            self.refuse(
                column,
                self.glance(column, lambda cell: cell in DASHES),
                "With no + in the column, a dash could mean no or missing. Write no as the other "
                "rows would, or leave the cell blank.",
            )
        return values

    def numbers(self, column: str) -> np.ndarray:
        """A column as floats, with NaN for a blank."""
        values = self.columns[column]
        if values.dtype.kind in "biuf" and not np.isinf(values).any():
            return values.astype(float)
        behind_label = self.value_labels.get(column, {})
        texts = [cell for cell in self.coded(column)[0] if cell not in behind_label]
        with_comma = [cell for cell in texts if "," in cell]
        comma_is_decimal = self.decimal_comma or not all(map(cells.THOUSANDS.fullmatch, with_comma))
        decimal_mark, doubtful_mark = ",." if with_comma and comma_is_decimal else ".,"

        def read(cell: str) -> float:
            if doubtful_mark in cell and cells.THOUSANDS.fullmatch(cell):
                whole, part = re.split("[.,]", cell)
                raise BadInput(
                    "The mark could be for thousands or for decimals. Write "
                    f"{whole}{part} or {whole}{decimal_mark}{part}."
                )
            return cells.number(behind_label.get(cell, cell))

        return self.map(column, read, float)

    def repeats(self, given: str | bool | None, taken: list[str]) -> tuple[np.ndarray, list[str]]:
        """How many times each row happened, and ``taken`` with the column that says so."""
        given = self.counted or given
        column = None if given is False else self.find("counts", given, COUNT, taken)
        if column is None:
            return np.ones(len(self), np.int64), taken
        repeats = self.map(column, cells.count, np.int64)
        if given is None and repeats[:3].tolist() in ([0, 1, 2], [1, 2, 3]):
            raise BadInput(
                f"{self.name}: column {column!r} could count repeats or number the rows. Pass "
                f"counts={column!r} if it counts repeats, and counts=False if not."
            )
        return repeats, [*taken, column]


def _readable_text(value: object) -> str:
    """A cell's text, unless a spreadsheet has put something else in place of what was meant."""
    if isinstance(value, cells.UnreadableCell):
        raise BadInput(value.mend)
    cell = cells.text(value)
    if cells.SPREADSHEET_ERROR.fullmatch(cell):
        raise BadInput("That is a spreadsheet's error. Mend its formula, or type in the value.")
    return cell


def _plain(values: np.ndarray) -> np.ndarray:
    """A column with text in place of the markers for absent and unreadable cells."""
    if values.dtype != object or pd.api.types.infer_dtype(values, skipna=False) == "string":
        return values
    plain = values.copy()
    for row, value in enumerate(values.tolist()):
        if value is cells.ABSENT or isinstance(value, cells.UnreadableCell):
            plain[row] = cells.text(value)
    return plain
