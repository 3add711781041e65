"""Errors and warnings as a terminal shows them: no traceback, and arguments spelt as flags.

Throughout the package a message names an argument as ``name=`` or ``name=literal``. If the running
command has a flag for that argument, the flag is shown. No other part of a message is touched.
"""

from __future__ import annotations

import ast
import re
import shlex
import traceback
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import click

from ..errors import CausalError
from ..files import FileWarning

THEORY_MODULE = "<theory>"
"""The ``__name__`` under which a ``--theory`` file runs."""

_QUOTED = r"""'[^']*'|"[^"]*\""""
_ARGUMENT = re.compile(
    rf"(?<!\w)(?:{_QUOTED})|\w\([^()]*\)"  # the user's own text, and calls, which stay as they are
    rf"|(?<![\w(-])(?P<name>\w+)=(?P<value>{_QUOTED}|\[[^]]*\]|\{{[^}}]*\}}|True|False|(?![\w-]))"
)


class Refusal(click.ClickException):
    """Bad input: a message, and exit status 2."""

    exit_code = 2


def with_flags(message: object, flags: Mapping[str, str]) -> str:
    """Respell the arguments in a message, given the flag of each.

    >>> with_flags("Name it with outcome=, or pass do=['x', 'y'].", {"do": "--do"})
    'Name it with outcome=, or pass --do x,y.'
    """

    def respell(found: re.Match[str]) -> str:
        if found["name"] not in flags:
            return found[0]
        try:
            return _as_typed(flags[found["name"]], ast.literal_eval(found["value"] or "True"))
        except (SyntaxError, ValueError):
            return f"{flags[found['name']]} {found['value']}"

    return _ARGUMENT.sub(respell, str(message))


def _as_typed(flag: str, value: object) -> str:
    """A flag with a Python value, as it would be typed in a shell."""
    if isinstance(value, bool):
        return flag if value else flag.replace("--", "--no-")
    if isinstance(value, dict):
        value = [f"{name}={item}" for name, item in value.items()]
    if isinstance(value, list):
        names = list(map(str, value))
        if len(names) == 1 and flag == "--objects-column":
            names.append("")  # only a comma tells one object's column from a column of objects
        value = ",".join(names)
    return f"{flag} {shlex.quote(str(value))}"


def for_terminal(message: object, **renamed: str) -> str:
    """A message with the running command's flags. ``renamed`` maps arguments to other flags."""
    command = click.get_current_context().command
    flags = {str(option.name): option.opts[0] for option in command.params}
    return with_flags(message, flags | renamed)


def warn(message: object) -> None:
    """Say something on standard error, and go on."""
    click.echo(f"Warning: {for_terminal(message)}", err=True)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each warning once, without the place in the code."""
    shown = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            warn(message)

    with warnings.catch_warnings(action="always", category=FileWarning):
        warnings.showwarning = show
        yield


@contextmanager
def plain_errors(prefix: str = "", **renamed: str) -> Iterator[None]:
    """Turn whatever the user can mend into a `Refusal`. A fault of our own keeps its traceback."""
    try:
        yield
    except Refusal as refusal:
        raise Refusal(prefix + refusal.message) from None
    except (click.ClickException, BrokenPipeError):
        raise
    except (Exception, SystemExit) as error:
        if place := _place_in_theory(error):
            kind = "" if isinstance(error, CausalError) else f"{type(error).__name__}: "
            raise Refusal(f"{place}: {kind}{error}") from None
        if isinstance(error, CausalError | OSError):
            raise Refusal(prefix + for_terminal(error, **renamed)) from None
        raise


def _place_in_theory(error: BaseException) -> str:
    """The last line of a ``--theory`` file through which an error passed, if any."""
    places = [
        f"{frame.f_code.co_filename}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == THEORY_MODULE
    ]
    return places[-1] if places else ""
