"""Where an answer goes: the screen, a table's file, or JSON."""

from __future__ import annotations

import sys
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import click
import pandas as pd

from ..errors import BadInput
from ..files import atomic_write, format_table, write_table
from ..files.writing import TABLE_FORMATS, format_json, is_numbered
from .flags import flag_group
from .overwriting import OutputFile

_ROUNDS_TO_ZERO = 5e-5  # at four decimals


class Output(NamedTuple):
    """Where a result goes: ``as_json`` is ``--json``, and ``path`` is ``--out``."""

    as_json: bool
    path: Path | None

    def show(self, table: pd.DataFrame, text: str, document: object = None) -> None:
        """Save a tidy table, or print ``text``. Under ``--json``, ``document`` stands for both."""
        if self.as_json:
            content = format_table(table, "json") if document is None else format_json(document)
            data = content.encode("utf-8", "backslashreplace")  # whatever the terminal's encoding
            if self.path is None:
                click.echo(data, nl=False)
            else:
                with atomic_write(self.path) as draft:
                    draft.write_bytes(data)
        elif self.path is None:
            echo(text)
        else:
            write_table(table, self.path)


def echo(text: str) -> None:
    """Print text, with an escape for each character that standard output's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding))


def prints_to_stderr() -> AbstractContextManager[object]:
    """Keep whatever a user's theory prints out of the answer."""
    return redirect_stdout(sys.stderr)


def titled(title: str, table: pd.DataFrame, approximate: bool) -> str:
    """A table as text under its title, which says if it is approximate."""
    return f"{captioned(title, approximate)}\n{readable(table)}"


def captioned(text: str, approximate: bool) -> str:
    """Text that says if what it describes is approximate."""
    return f"{text} (approximate)" if approximate else text


def flagged(table: pd.DataFrame, approximate: bool) -> pd.DataFrame:
    """A table to save, with a column that says so if it is approximate."""
    return table.assign(approximate=True) if approximate else table


def readable(table: pd.DataFrame) -> str:
    """A table as text, in which a small number keeps its size and is not rounded to 0."""

    def number(value: float) -> str:
        return f"{value:.1e}" if 0 < abs(value) < _ROUNDS_TO_ZERO else f"{value:.4f}"

    # pandas would print a blank count or outcome as <NA>.
    nullable = table.select_dtypes(["Int64", "boolean"])
    with_gaps = nullable.columns[nullable.isna().any()]
    table = table.astype(dict.fromkeys(with_gaps, "string")).fillna(dict.fromkeys(with_gaps, ""))
    return table.to_string(index=not is_numbered(table), na_rep="", float_format=number)


def _load_output(as_json: bool, out: Path | None) -> dict[str, object]:
    if as_json and out and out.suffix.lower() != ".json":
        raise BadInput(f"--json cannot be saved as {out}. End the name in .json, or drop --json.")
    return {"output": Output(as_json, out)}


output_flags = flag_group(
    _load_output,
    click.option("--json", "as_json", is_flag=True, help="Answer in JSON."),
    click.option(
        "--out",
        type=OutputFile(*TABLE_FORMATS),
        help="Save the answer as .csv, .tsv, .json or .jsonl, and print nothing.",
    ),
)
