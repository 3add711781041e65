"""The ``causal-theories`` command.

A command's module imports whatever is slow inside its functions, so that start-up stays quick.
"""

from __future__ import annotations

from typing import Any

import click

from .. import __version__
from . import active, infer, reproduce
from .messages import plainly


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with plainly():
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="causal-theories")
def main() -> None:
    """Bayesian inference over the causal networks that an intuitive theory generates."""


main.add_command(infer.command)
main.add_command(reproduce.command)
main.add_command(active.replay)
main.add_command(active.suggest)
