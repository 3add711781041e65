"""Saving tables and networks, without ever leaving half a file."""

from __future__ import annotations

import json
import math
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from ..errors import BadInput
from ..progress import shows_progress
from .cells import FORMULA_SIGNS

if TYPE_CHECKING:
    import networkx as nx
    from pgmpy.models import DiscreteBayesianNetwork

TABLE_FORMATS = ("csv", "tsv", "json", "jsonl")


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a path to write to, whose file replaces ``path`` only if the block ends well.

    The draft has the same name, so a library that goes by the suffix picks the right format.
    Missing folders are made.
    """
    target = Path(path).expanduser()
    try:
        if target.is_dir():
            raise BadInput(f"{path} is a folder. Add the name of a file.")
        if target.exists() and not target.is_file():
            yield target  # a pipe or a device must not be replaced
            return
        name, target = target.name, target.resolve()
        if target.exists() and not os.access(target, os.W_OK):
            raise BadInput(f"{path} is read-only. Choose another path, or allow writing to it.")
        target.parent.mkdir(parents=True, exist_ok=True)
        # A rename is atomic only within one file system, so the draft stays beside the target.
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent) as folder:
            draft = Path(folder, name)
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise BadInput(
            f"Cannot write {path}: {error.strerror or error}. Check the path, and that no other "
            "program has the file open."
        ) from error


@shows_progress("Writing")
def write_table(frame: pd.DataFrame | pd.Series, path: str | os.PathLike[str]) -> None:
    """Save a result as ``.csv``, ``.tsv``, ``.json`` or ``.jsonl``, by the path's suffix.

    The index becomes the first columns, unless it only numbers the rows. In CSV and TSV, text
    that a spreadsheet would run as a formula gets an apostrophe in front. JSON is a list of
    records, with null for NaN, and ``"Infinity"`` or ``"-Infinity"`` as text.
    """
    suffix = Path(path).suffix.lower()[1:]
    if suffix not in TABLE_FORMATS:
        raise BadInput(f"Cannot tell the format of {path}. End it in .csv, .tsv, .json or .jsonl.")
    content = format_table(frame, suffix)
    # Excel garbles accents without a byte-order mark. Other readers are happier with none.
    marked = suffix in ("csv", "tsv") and not content.isascii()
    with atomic_write(path) as draft:
        draft.write_bytes(content.encode("utf-8-sig" if marked else "utf-8"))


def format_table(frame: pd.DataFrame | pd.Series, format: str = "csv") -> str:
    """The text that `write_table` saves.

    >>> print(format_table(pd.Series({"=1+1": -0.5}, name="p").rename_axis("object")))
    object,p
    '=1+1,-0.5
    """
    if format not in TABLE_FORMATS:
        raise BadInput(f"There is no format {format!r}. Choose csv, tsv, json or jsonl.")
    tidy = _tidy(frame)
    if format in ("csv", "tsv"):
        for position, dtype in enumerate(tidy.dtypes):
            if not pd.api.types.is_numeric_dtype(dtype):
                tidy.isetitem(position, np.array(list(map(_guard, tidy.iloc[:, position])), object))
        return tidy.to_csv(
            sep="," if format == "csv" else "\t",
            header=list(map(_guard, tidy.columns)),
            index=False,
            lineterminator="\n",
        )
    if tidy.columns.has_duplicates:
        twice = tidy.columns[tidy.columns.duplicated()][0]
        raise BadInput(f"JSON cannot hold two columns named {twice!r}. Rename one, or use CSV.")
    # pandas' own JSON rounds to 15 decimals, which turns a small probability into 0.
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str).encode
    rows = tidy.itertuples(index=False, name=None)
    lines = [encode(dict(zip(tidy.columns, map(_plain, row)))) for row in rows]
    if format == "jsonl":
        return "".join(f"{line}\n" for line in lines)
    return "[\n" + ",\n".join(lines) + "\n]\n"


def format_json(document: Any) -> str:
    """Nested dicts and lists as JSON, with NaN and infinities as in `write_table`."""
    return json.dumps(_plain(document), indent=2, ensure_ascii=False, default=str) + "\n"


def _tidy(frame: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """A copy with one row of text for a header, and nothing of value left in the index."""
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        raise BadInput(f"Cannot write a {type(frame).__name__}. Pass a DataFrame or a Series.")
    header = [
        " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)
        for label in frame.columns
    ]
    frame = frame.set_axis(header, axis=1)
    return frame.reset_index(drop=is_numbered(frame), allow_duplicates=True)


def is_numbered(frame: pd.DataFrame) -> bool:
    """Whether a table's index only numbers its rows."""
    return frame.index.names == [None] and pd.api.types.is_integer_dtype(frame.index)


def _guard(value: object) -> object:
    """A cell that no spreadsheet will run as a formula."""
    if not isinstance(value, str):
        return value
    cell = value.replace("\r\n", "\n").replace("\r", "\n")
    if value.startswith(FORMULA_SIGNS) or value.lstrip().startswith(FORMULA_SIGNS):
        return f"'{cell}"
    return cell


def _plain(value: Any) -> Any:
    """A cell in the types that JSON has."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, float) and math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return None if pd.isna(value) else value


class HasNetwork(Protocol):
    """What `write_network` needs of a hypothesis."""

    @property
    def graph(self) -> nx.DiGraph: ...

    @property
    def network(self) -> DiscreteBayesianNetwork: ...


def write_network(hypothesis: HasNetwork, path: str | os.PathLike[str]) -> None:
    """Save a hypothesis for pgmpy or for graph tools, by the path's suffix.

    Parameters
    ----------
    hypothesis
        Anything with a pgmpy ``network`` and a networkx ``graph``, such as ``posterior.best()``.
    path
        ``.xmlbif`` or ``.xml`` keeps the tables, for pgmpy's ``XMLBIFReader``. ``.graphml`` keeps
        the links, for networkx, Gephi, Cytoscape and igraph.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (".xmlbif", ".xml", ".graphml"):
        raise BadInput(
            f"Cannot tell the format of {path}. End it in .xmlbif for pgmpy, or in .graphml for "
            "graph tools."
        )
    try:
        part = hypothesis.graph if suffix == ".graphml" else hypothesis.network
        nodes = part.nodes
    except AttributeError:
        raise BadInput(
            "Only a hypothesis can be saved as a network. Pass posterior.best()."
        ) from None
    for node in nodes:
        if re.search(r"[\x00-\x1f]", str(node)):
            raise BadInput(f"XML cannot keep the control character in {node!r}. Rename it.")
    content = _graphml(part) if suffix == ".graphml" else _xmlbif(part)
    with atomic_write(path) as draft:
        draft.write_bytes(content.encode())


def _graphml(graph: nx.DiGraph) -> str:
    import networkx as nx

    # GraphML holds only text and numbers, so any other mark is saved as text.
    graph = graph.copy()
    for marks in (graph.graph, *graph.nodes.values(), *graph.edges.values()):
        for key, value in marks.items():
            if type(value) not in (str, int, float, bool):
                marks[key] = value.item() if isinstance(value, np.number) else str(value)
    return "\n".join(nx.generate_graphml(graph)) + "\n"


def _xmlbif(network: DiscreteBayesianNetwork) -> str:
    from pgmpy.readwrite import XMLBIFWriter

    for table in network.get_cpds():
        for state in table.state_names[table.variable]:
            # pgmpy would put _ in place of any other character, and so could merge two states.
            if not re.fullmatch(r"\w+", str(state), re.ASCII):
                raise BadInput(
                    f"pgmpy cannot save the state {state!r} of {table.variable!r} as XMLBIF. "
                    "Name states with the letters A to Z, digits and _."
                )
    # The writer sorts the network's tables in place, and saves in the locale's encoding.
    return str(XMLBIFWriter(network.copy()))
