"""The ``causal-theories`` command.

Each command has a module, which imports whatever is slow inside its functions so that start-up
stays quick. ``flags`` describes the groups of flags that they share.
"""

from __future__ import annotations

import click

from .. import __version__
from . import infer, play, replay, reproduce, suggest


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="causal-theories")
def main() -> None:
    """Bayesian inference over the causal networks that an intuitive theory generates."""


main.add_command(infer.command)
main.add_command(play.command)
main.add_command(replay.command)
main.add_command(reproduce.command)
main.add_command(suggest.command)
