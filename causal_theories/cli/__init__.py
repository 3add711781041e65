"""The ``causal-theories`` command.

Each command has a module, which imports whatever is slow inside its functions so that start-up
stays quick. ``flags`` describes the groups of flags that they share.
"""

from __future__ import annotations

from importlib import import_module

import click

from .. import __version__

_COMMANDS = ("infer", "play", "replay", "reproduce", "suggest")


class _Commands(click.Group):
    """Imports only the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # A name that is no command gets them all, so that click can suggest the nearest.
        for name in [cmd_name] if cmd_name in _COMMANDS else _COMMANDS:
            self.add_command(import_module(f".{name}", __name__).command)
        return super().get_command(ctx, cmd_name)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="causal-theories")
def main() -> None:
    """Bayesian inference over the causal networks that an intuitive theory generates."""
