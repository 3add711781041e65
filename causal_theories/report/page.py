"""Turning sections into figures, CSV files and one page that needs no other file."""

from __future__ import annotations

import base64
import io
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import jinja2
import matplotlib as mpl
import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure

from .. import __version__
from ..files import write_table
from ..plot.style import quiet_fonts
from .folder import replace_report
from .sections import Check, Section
from .tables import VALUES, file_name, for_page

_DPI = 200
_CSS_PIXELS_PER_INCH = 96
_FONT_SETTINGS = ("font.family", "font.serif", "font.sans-serif", "font.monospace")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


@contextmanager
def page_style() -> Iterator[None]:
    """matplotlib's defaults, which suit the white page. The user's fonts stay, for their script."""
    fonts = {str(name): value for name, value in mpl.rcParams.items() if name in _FONT_SETTINGS}
    with matplotlib.style.context(["default", fonts]):
        yield


def publish(
    title: str,
    sections: Sequence[Section],
    folder: Path,
    overview: Section | None = None,
    notes: Sequence[str] = (),
) -> Path:
    """Write a report, and return its page.

    With an ``overview``, the page opens with that figure and the sections' headlines. Every
    disagreement comes next, then the ``notes`` on how to read the page, and then the sections.
    """
    files, shown = {}, []
    for section in [overview, *sections] if overview else sections:
        png, pdf = _pictures(section.figure)
        files[f"figures/{section.name}.png"], files[f"figures/{section.name}.pdf"] = png, pdf
        for caption, table in {VALUES: section.values, **section.tables}.items():
            files[file_name(section.name, caption)] = _csv(table)
        shown.append(_for_template(section, png))
    checks = [(section.name, *check) for section in sections for check in section.checks]
    if checks:
        files["tables/checks.csv"] = _csv(pd.DataFrame(checks, columns=["section", *Check._fields]))
    page = _TEMPLATES.get_template("page.html").render(
        title=title,
        overview=shown[0] if overview else None,
        parts=shown[1:] if overview else shown,
        tally=_tally([check for section in sections for check in section.checks]),
        notes=notes,
        version=__version__,
    )
    return replace_report(folder, page.encode(), files)


def _tally(checks: Sequence[Check]) -> str:
    """How many of the papers' patterns and numbers are found here."""
    patterns = [check.agrees for check in checks if check.is_pattern]
    numbers = [check.agrees for check in checks if not check.is_pattern]
    return (
        f"Of {len(patterns)} patterns checked against the papers, {sum(patterns)} hold. Of "
        f"{len(numbers)} numbers, {sum(numbers)} agree as closely as they can be read."
    )


def _pictures(figure: Figure) -> tuple[bytes, bytes]:
    """A PNG for the page and a PDF for print, which has no date and so is the same on each run."""
    png, pdf = io.BytesIO(), io.BytesIO()
    with quiet_fonts():
        # While a figure has a layout engine, each save draws it twice. So lay it out once, here.
        figure.set_dpi(_DPI)
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(png, format="png", dpi=_DPI)
        figure.savefig(pdf, format="pdf", dpi=_DPI, metadata={"CreationDate": None})
    return png.getvalue(), pdf.getvalue()


def _csv(table: pd.DataFrame) -> bytes:
    """What `write_table` would save."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "table.csv")
        write_table(table, path)
        return path.read_bytes()


def _for_template(section: Section, png: bytes) -> dict[str, object]:
    tables = [for_page(caption, table) for caption, table in section.tables.items() if len(table)]
    if section.checks:
        checks = pd.DataFrame(section.checks)
        agrees = checks.pop("agrees")
        checks["verdict"] = agrees.map({True: "agrees", False: "differs"})
        tables.insert(0, for_page("Beside the paper", checks, (~agrees).tolist()))
    width, height = (section.figure.get_size_inches() * _CSS_PIXELS_PER_INCH).round().astype(int)
    return {
        "section": section,
        "png": base64.b64encode(png).decode(),
        "width": width,
        "height": height,
        "tables": tables,
        "numbers": for_page(VALUES, section.values),
    }
