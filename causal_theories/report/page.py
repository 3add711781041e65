"""Writing sections as figures, CSV files and one page that needs no other file."""

from __future__ import annotations

import base64
import io
import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import pandas as pd

from .. import __version__
from ..errors import BadInput
from ..files import atomic_write, write_table
from ..plot.style import quiet_fonts
from .sections import Check, Section

_DPI = 200
_MOST_ROWS = 400  # of one table on the page. Its CSV file has them all.
_IF_ANY = ("missing", "undefined", "estimates")  # columns left off the page when empty
_HEADINGS = {
    "mse": "MSE",
    "log_likelihood": "ln L",
    "aic": "AIC",
    "bic": "BIC",
    "delta_bic": "ΔBIC",
    "cv_mse": "held-out MSE",
    "cv_r": "held-out r",
    "cv_log_likelihood": "held-out ln L",
    "at_bound": "at a bound",
    "cv_n": "held-out n",
}


def as_folder(out: str | os.PathLike[str]) -> Path:
    """Refuse, before any work is done, a path that cannot be a folder."""
    folder = Path(out).expanduser()
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise BadInput(f"{nearest} is a file, and a report needs a folder. Choose another path.")
    if not os.access(nearest, os.W_OK):
        raise BadInput(f"{nearest} is read-only. Choose another folder.")
    return folder


def publish(title: str, preface: Sequence[str], sections: Iterable[Section], folder: Path) -> Path:
    """Write a report, and return its page. No file is replaced until all are complete."""
    with ExitStack() as drafts:

        def draft(name: str) -> Path:
            return drafts.enter_context(atomic_write(folder / name))

        done, parts = list(sections), []
        for section in done:
            pictures = _pictures(section)
            for suffix, content in pictures.items():
                draft(f"figures/{section.name}.{suffix}").write_bytes(content)
            write_table(section.values, draft(f"tables/{section.name}.csv"))
            for caption, table in section.tables.items():
                stem = f"{section.name}_{caption.lower().replace(' ', '_')}"
                write_table(table, draft(f"tables/{stem}.csv"))
            parts.append(_section(section, pictures["png"]))
        checks = [(section.name, *check) for section in done for check in section.checks]
        if checks:
            listed = pd.DataFrame(checks, columns=["section", *Check._fields])
            write_table(listed, draft("tables/checks.csv"))
            parts.insert(0, _contents(done))
        template = Template((files(__package__) / "page.html").read_text("utf-8"))
        body = "\n".join([*map(_paragraph, preface), *parts])
        page = template.substitute(title=escape(title), body=body, version=__version__)
        draft("index.html").write_text(page, "utf-8")
    return folder / "index.html"


def _pictures(section: Section) -> dict[str, bytes]:
    """A PNG for the page and a PDF for print, which is the same from run to run."""
    pictures = {}
    for suffix, metadata in {"png": {}, "pdf": {"CreationDate": None}}.items():
        with io.BytesIO() as file, quiet_fonts():
            section.figure.savefig(
                file, format=suffix, dpi=_DPI, facecolor="white", metadata=metadata
            )
            pictures[suffix] = file.getvalue()
        section.figure.set_layout_engine("none")  # laying it out once is enough
    return pictures


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _contents(sections: Sequence[Section]) -> str:
    rows = []
    for section in sections:
        differing = [check for check in section.checks if not check.agrees]
        lines = [escape(f"{c.claim}: {c.here}, against {c.paper}") for c in differing]
        agreeing = f"{len(section.checks) - len(differing)} of {len(section.checks)}"
        rows.append(
            f'<tr><td><a href="#{section.name}">{escape(section.title)}</a></td>'
            f'<td class="number">{agreeing if section.checks else ""}</td>'
            f"<td>{'<br>'.join(lines)}</td></tr>"
        )
    head = '<th>Section</th><th class="number">Agree</th><th>Here, against the paper</th>'
    return _framed("Contents, and every disagreement with the papers", head, rows)


def _section(section: Section, png: bytes) -> str:
    width, height = (round(inches * 96) for inches in section.figure.get_size_inches())
    parts = [
        f'<h2 id="{section.name}">{escape(section.title)}</h2>',
        f'<p class="source">{escape(section.source)}</p>',
        *map(_paragraph, section.text),
        f'<img alt="{escape(section.title)}. Its values are tabled below." width="{width}" '
        f'height="{height}" src="data:image/png;base64,{base64.b64encode(png).decode()}">',
    ]
    if section.checks:
        checks = pd.DataFrame(section.checks)
        agrees = checks.pop("agrees")
        checks["verdict"] = agrees.map({True: "agrees", False: "differs"})
        parts.append(_table("Beside the paper", checks, ~agrees))
    for caption, table in section.tables.items():
        idle = [name for name in _IF_ANY if name in table and not any(table[name])]
        if len(table):
            parts.append(_table(caption, table.drop(columns=idle)))
    values = _table("Values", section.values)
    parts.append(f"<details><summary>The values behind the figure</summary>{values}</details>")
    return "<section>\n" + "\n".join(parts) + "\n</section>"


def _table(caption: str, table: pd.DataFrame, marked: Any = None) -> str:
    if len(table) > _MOST_ROWS:
        caption += f": the first {_MOST_ROWS} of {len(table):,} rows"
    named = any(name is not None for name in table.index.names)
    table = table.head(_MOST_ROWS).reset_index(drop=not named, allow_duplicates=True)
    numeric = [table.iloc[:, i].dtype.kind in "iuf" for i in range(table.shape[1])]

    def cells(tag: str, values: Iterable[Any]) -> str:
        opening = {False: f"<{tag}>", True: f'<{tag} class="number">'}
        return "".join(f"{opening[n]}{escape(_text(v))}</{tag}>" for v, n in zip(values, numeric))

    rows = [
        ('<tr class="differs">' if marked is not None and marked[i] else "<tr>")
        + f"{cells('td', row)}</tr>"
        for i, row in enumerate(table.itertuples(index=False, name=None))
    ]
    return _framed(caption, cells("th", [_HEADINGS.get(name, name) for name in table]), rows)


def _framed(caption: str, head: str, rows: Sequence[str]) -> str:
    return (
        f'<div class="table"><table><caption>{escape(caption)}</caption>'
        f"<thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table></div>"
    )


def _text(value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 100 or value.is_integer() else f"{value:#.3g}"
    return str(value)
