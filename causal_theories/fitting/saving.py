"""A fit's JSON file: its version, its settings, each group's estimates, and each row's prediction.

`causal_theories.loading` makes a fit from what `read` returns.
"""

from __future__ import annotations

import json
import math
import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import BadInput
from ..files import atomic_write
from ..numerics import Array
from .covariates import Covariates
from .encoding import Encoder, Json, decoded
from .estimation import FitRecord, Population, assessment, rows_by_group

FORMAT = "causal-theories fit"
VERSION = 1
"""Raised whenever an older reader would misread a file."""


class SavedFit(NamedTuple):
    """What a file says.

    Attributes
    ----------
    kind, settings
        Which estimator made the fit, and its arguments.
    lacking
        The names of the arguments that held code, and that have stand-ins or are absent.
    groups
        In order of first appearance: the fields of a `GroupEstimate` less its rows, or a failure.
    """

    kind: str
    settings: dict[str, Any]
    lacking: list[str]
    by: str | None
    groups: list[dict[str, Any]]
    assessed: Array
    population: Population | None = None


def write(record: FitRecord, path: str | os.PathLike[str]) -> None:
    """See `Fit.save`."""
    if Path(path).suffix.lower() != ".json":
        raise BadInput(f"A fit is saved as JSON, so end {os.fspath(path)!r} in .json.")
    estimator, settings = record.estimator, {}
    lacking = set(estimator.lacking)
    for name, value in estimator.settings().items():
        if name == "model":
            lacking.add(name)
            continue
        encode = Encoder()
        settings[name] = encode(value)
        if not encode.whole:
            lacking.add(name)
    document = {
        "format": FORMAT,
        "version": VERSION,
        "kind": estimator.kind,
        "by": Encoder()(record.by),
        "groups": Encoder()(_groups(record)),
        "lacking": sorted(lacking),
        "settings": settings,
        "predictions": _numbers(record.assessed["prediction"]),
        "log_likelihoods": _numbers(record.assessed["log_likelihood"]),
    }
    if record.population is not None:
        # The formulas' results are saved, so that opening a file evaluates none.
        covariates = record.population.covariates._asdict()
        document["population"] = Encoder()(record.population._asdict() | {"covariates": covariates})
    with atomic_write(path) as draft:
        draft.write_text(json.dumps(document, allow_nan=False) + "\n", encoding="utf-8")


def _groups(record: FitRecord) -> list[dict[str, Any]]:
    """Groups are matched by their first row, since a blank label is not equal to itself."""
    estimates = {int(estimate.rows[0]): estimate for estimate in record.estimates.values()}
    failures = iter(record.failures.values())
    groups = []
    for label, rows in rows_by_group(record.estimator.table, record.by).items():
        group: dict[str, Any] = {"label": _as_text(label)}
        if rows[0] in estimates:
            group |= estimates[rows[0]]._asdict()
            del group["rows"]
        else:
            group["failure"] = next(failures)
        groups.append(group)
    return groups


def _as_text(label: Hashable) -> str | None:
    """For a person who reads the file. Loading takes the labels from the table."""
    return None if label is None else str(label)


def _numbers(values: Array) -> Json:
    return Encoder()([None if math.isnan(value) else value for value in values.tolist()])


def read(content: bytes) -> SavedFit:
    """Decode a file. One that is malformed raises whatever it runs into."""
    document = json.loads(content)
    if not (isinstance(document, dict) and document.get("format") == FORMAT):
        raise BadInput("It was not written by Fit.save.")
    if document["version"] > VERSION:
        raise BadInput(
            f"It is in version {document['version']} of the format, and this causal-theories reads "
            f"up to version {VERSION}. Upgrade causal-theories."
        )
    parts = decoded(document)
    predictions, logs = np.array([parts["predictions"], parts["log_likelihoods"]], float)
    population = None
    if "population" in parts:
        covariates = Covariates(**parts["population"].pop("covariates"))
        population = Population(covariates, **parts["population"])
    return SavedFit(
        parts["kind"],
        parts["settings"],
        parts["lacking"],
        parts["by"],
        parts["groups"],
        assessment(predictions, logs),
        population,
    )
