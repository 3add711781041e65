"""``causal-theories reproduce``: recompute the published studies."""

from __future__ import annotations

from pathlib import Path

import click

from .command import PlainCommand
from .output import echo


@click.command("reproduce", cls=PlainCommand)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="report",
    show_default=True,
    metavar="DIR",
    help="The folder to write to. An earlier report in it is replaced.",
)
def command(out: Path) -> None:
    """Recompute the published studies, and write a report.

    DIR gets index.html, which needs no other file, figures as PNG and PDF, and tables as CSV.
    """
    from ..report import reproduce

    echo(f"Wrote {reproduce(out)}")
