"""A table that remembers where each row came from, so that an error can point at the cell."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..errors import BadInput, CausalError, listing, require_known
from ..evidence.notation import DASHES
from . import cells

T = TypeVar("T")

PARTICIPANT = (
    *("participant", "participant_id", "subject", "subject_id", "subj", "subj_id", "subject_nr"),
    *("user", "user_id", "pid", "ppt", "worker_id", "prolific_pid", "child", "child_id"),
)
COUNT = ("count", "counts", "n", "repeats", "frequency", "freq")


class FileWarning(UserWarning):
    """A file was read, but rows were left out or a cell may not mean what it says."""


@dataclass(frozen=True, eq=False)
class Table:
    """The cells of one or more files.

    Attributes
    ----------
    name
        What to call the whole source in a message.
    columns
        Each column's values: text from a file, and whatever a DataFrame held.
    origins, rows
        For each row, its file and unit (``"log.csv, row"``), and its number there.
    lacking
        For each column that only some of the files have, a file without it.
    decimal_comma
        Whether the cells were separated by semicolons, which marks ``1,234`` as a decimal.
    counted
        The column that is known to count repeats, as it is in trial notation.
    """

    name: str
    columns: dict[str, np.ndarray]
    origins: np.ndarray
    rows: np.ndarray
    lacking: dict[str, str] = field(default_factory=dict)
    decimal_comma: bool = False
    counted: str | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def labels(self) -> list[str]:
        """Where each row came from, such as ``"log.csv, row 7"``."""
        return [f"{origin} {row}" for origin, row in zip(self.origins, self.rows.tolist())]

    def place(self, row: int) -> str:
        """Where the row at this position came from."""
        return f"{self.origins[row]} {self.rows[row]}"

    def describe(self, column: str, row: int) -> str:
        """The start of a message about one cell."""
        cell = cells.text(self.columns[column][row])
        holds = f"has {cell[:60]!r}" if cell else "is blank"
        return f"{self.place(row)}, column {column!r} {holds}."

    def refuse(self, column: str, bad: np.ndarray, mend: str) -> None:
        """Raise `BadInput` for the first row that is marked in ``bad``, if there is one."""
        if bad.any():
            raise BadInput(f"{self.describe(column, int(bad.argmax()))} {mend}")

    def take(self, rows: np.ndarray) -> Table:
        """The rows at these positions, or under this mask."""
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, columns=columns, origins=self.origins[rows], rows=self.rows[rows])

    def skip(self, unwanted: np.ndarray, why: str) -> Table:
        """Leave out the marked rows, and say so."""
        if not unwanted.any():
            return self
        if unwanted.all():
            raise BadInput(f"{self.name} has only rows that {why}. Check the columns' names.")
        warnings.warn(
            f"Left out {unwanted.sum():,} of {len(self):,} rows that {why}. The first is "
            f"{self.place(int(unwanted.argmax()))}. To choose the rows yourself, use where=.",
            FileWarning,
            stacklevel=4,
        )
        return self.take(~unwanted)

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
        if found[0] in self.lacking:
            raise BadInput(
                f"{self.lacking[found[0]]} has no column {found[0]!r}, and another file has. "
                "Give the files the same columns, or read them one by one."
            )
        return found[0]

    def find(
        self, option: str, given: object, usual: Iterable[str], taken: Collection[Any] = ()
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
        self, option: str, given: object, usual: Iterable[str], taken: Collection[Any] = ()
    ) -> str:
        """As `find`, for a column that must be there."""
        found = self.find(option, given, usual, taken)
        if found is None:
            raise BadInput(
                f"{self.name} has no {option} column under a usual name. Its columns are "
                f"{listing(self.columns, 20)}. Name the right one with {option}=."
            )
        return found

    def coded(self, column: str) -> tuple[list[str], np.ndarray]:
        """A column's distinct texts, and each row's place among them."""
        values = self.columns[column]
        try:
            codes, distinct = pd.factorize(values, use_na_sentinel=False)
        except TypeError:  # a DataFrame's cells can be lists, which have no hash
            codes, distinct = pd.factorize(np.array(list(map(cells.text, values)), object))
        return list(map(cells.text, distinct)), codes

    def parse(self, column: str, read: Callable[[str], T]) -> tuple[list[T], np.ndarray]:
        """As `coded`, with ``read`` applied to each text and its errors traced to the cell."""
        texts, codes = self.coded(column)
        values: list[T] = []
        try:
            for cell in texts:
                values.append(read(cell))
        except CausalError as error:
            row = int((codes == len(values)).argmax())
            raise type(error)(f"{self.describe(column, row)} {error}") from None
        return values, codes

    def map(self, column: str, read: Callable[[str], Any], dtype: type = bool) -> np.ndarray:
        """The result of ``read`` for every row."""
        values, codes = self.parse(column, read)
        return np.array(values, dtype)[codes]

    def text(self, column: str) -> np.ndarray:
        """A column as text, with ``""`` for a blank."""
        return self.map(column, str, object)

    def blank(self, columns: Iterable[str]) -> np.ndarray:
        """Which rows have no value in any of these columns."""
        blank = np.ones(len(self), bool)
        for column in columns:
            if blank.any():
                blank &= self.map(column, lambda cell: not cell)
        return blank

    def absent(self, column: str) -> np.ndarray:
        """Which rows end before this column, or are records without this key."""
        return np.array([value is cells.ABSENT for value in self.columns[column].tolist()], bool)

    def yes_no(self, column: str) -> np.ndarray:
        """A column as 1 for yes, 0 for no and NaN for a blank."""
        values = self.map(column, cells.yes_no, float)
        written = {cell for cell in self.coded(column)[0] if cell.casefold() not in cells.MISSING}
        if "+" not in written and written & DASHES and written - DASHES:
            self.refuse(
                column,
                self.map(column, DASHES.__contains__),
                "With no + in the column, a dash could mean no or missing. Write no as the other "
                "rows would, or leave the cell blank.",
            )
        return values

    def numbers(self, column: str) -> np.ndarray:
        """A column as floats, with NaN for a blank."""
        values = self.columns[column]
        if values.dtype.kind in "biuf" and not np.isinf(values).any():
            return values.astype(float)
        commas = [cell for cell in self.coded(column)[0] if "," in cell]
        decimal = self.decimal_comma or not all(map(cells.THOUSANDS.fullmatch, commas))
        doubtful = "." if commas and decimal else ","

        def read(cell: str) -> float:
            if doubtful in cell and cells.THOUSANDS.fullmatch(cell):
                whole, part = re.split("[.,]", cell)
                raise BadInput(
                    "The mark could be for thousands or for decimals. Write "
                    f"{whole}{part} or {whole}{',' if doubtful == '.' else '.'}{part}."
                )
            return cells.number(cell)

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

    def where(self, wanted: Mapping[str, Any]) -> Table:
        """The rows that have, in each of these columns, the value or one of a list of values."""
        keep = np.ones(len(self), bool)
        for name, values in wanted.items():
            column = self.column(name)
            listed = values if isinstance(values, list | tuple | set) else [values]
            texts = [cells.text(value).casefold() for value in listed]
            written = np.array([cell.casefold() for cell in self.text(column)], object)
            mend = f"No row of {self.name} has it in column {column!r}."
            require_known(texts, dict.fromkeys(written), "value", mend)
            keep &= pd.Index(written).isin(texts)
        if not keep.any():
            raise BadInput(f"No row of {self.name} meets all of where={wanted!r}. Loosen it.")
        return self.take(keep)

    def others(self, taken: Collection[str | None] = ()) -> dict[str, np.ndarray]:
        """The values of every column but these."""
        return {
            name: np.where(self.absent(name), "", values) if values.dtype == object else values
            for name, values in self.columns.items()
            if name not in taken
        }

    def extra(self, taken: Collection[str | None] = ()) -> pd.DataFrame:
        """Every column but these, as a DataFrame."""
        return pd.DataFrame(self.others(taken), index=pd.RangeIndex(len(self)))


def combine(columns: Iterable[np.ndarray], size: int) -> tuple[np.ndarray, np.ndarray]:
    """Group rows by their codes in all columns: each group's first row, and each row's group."""
    groups = np.zeros(size, np.int64)
    for codes in columns:
        groups = pd.factorize(groups * (int(codes.max(initial=0)) + 1) + codes)[0]
    return np.flatnonzero(~pd.Index(groups).duplicated()), groups
