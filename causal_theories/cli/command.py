"""What every command does around its own work."""

from __future__ import annotations

import click

from .messages import plain_errors, plain_warnings
from .overwriting import require_distinct_outputs


class PlainCommand(click.Command):
    """A command that checks its outputs first, and shows errors and warnings as plain lines."""

    def invoke(self, ctx: click.Context) -> None:
        with plain_warnings(), plain_errors():
            require_distinct_outputs()
            super().invoke(ctx)
