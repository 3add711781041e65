"""Finding and reading the studies that ship with the package."""

from __future__ import annotations

import tomllib
from importlib.resources import files
from typing import Any

import pandas as pd

from ..errors import require_known
from ..fitting import Study
from .designs import DESIGNS

_DATA = files(__package__) / "data"


def _entries() -> dict[str, Any]:
    return tomllib.loads((_DATA / "catalogue.toml").read_text("utf-8"))


def table(name: str, **options: Any) -> pd.DataFrame:
    """One of the package's data files."""
    with (_DATA / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file, **options)


def available() -> pd.DataFrame:
    """A row for each study: its title, its number of human values, and its citation.

    >>> available().loc["hu_et_al", "title"]
    'Inferring graded preferences'
    """
    rows = {
        name: [entry["title"], table(name)["response"].count(), entry["citation"]]
        for name, entry in _entries().items()
    }
    index = pd.Index(list(rows), name="study")
    return pd.DataFrame(list(rows.values()), index, ["title", "values", "citation"])


def load(name: str) -> Study:
    """One of the studies in `available`."""
    entries = _entries()
    require_known([str(name)], entries, "study", "studies.available() lists them.")
    entry, rows = entries[name], table(name)
    conditions = DESIGNS[name](rows)
    return Study(
        conditions,
        rows,
        entry["scale"],
        name=name,
        citation=entry["citation"],
        notes=entry["notes"],
    )


def published() -> pd.DataFrame:
    """The figures of merit that the papers print. ``value`` is text, to keep its precision.

    Every MSE is on its study's scale, but those of ``lucas_gopnik_griffiths_2010`` are on 0 to 10.
    """
    return table("published", dtype=str)
