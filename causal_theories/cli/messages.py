"""Errors and warnings as a terminal shows them: no traceback, and options spelt as flags."""

from __future__ import annotations

import ast
import re
import shlex
import traceback
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click

from ..errors import CausalError
from ..files import FileWarning

THEORY_MODULE = "<theory>"
"""The ``__name__`` under which a ``--theory`` file runs."""

_KEYWORDS = (
    *("objects", "outcome", "separator", "bits", "counts", "variables", "do", "hidden", "sheet"),
    *("encoding", "where", "by", "known", "engine", "miss", "false_alarm", "about", "seed"),
)
_QUOTED = r"""'[^']*'|"[^"]*\""""
# Quoted text is the user's own, and so is ``by=1`` in a trial. Both are left alone.
_KEYWORD = re.compile(
    rf"(?<!\w)(?:{_QUOTED})|(?<![\w(-])({'|'.join(_KEYWORDS)})="
    rf"({_QUOTED}|\[[^]]*\]|\{{[^}}]*\}}|True|False|(?![\w-]))"
)
_PHRASES = {
    " to Trials.": ".",
    ", as in ['A', 'AB'] or [{'x': 1}].": " with --test.",
    ", or transfer() to a new set": "",
    "such as stats.": "such as ",
    "as in stats.": "as in ",
    "as Trials(frame, do=...)": "in a file, with --variables and --do",
}


class Refusal(click.ClickException):
    """Bad input: a message, and exit status 2."""

    exit_code = 2


def as_flags(message: object, **renamed: str) -> str:
    """Respell the Python options in a message. ``renamed`` has flags that differ from keywords.

    >>> as_flags("Name it with outcome=, or pass objects=['A', 'B'].", objects="objects-column")
    'Name it with --outcome, or pass --objects-column A,B.'
    """

    def respelt(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        flag = renamed.get(match[1], match[1].replace("_", "-"))
        try:
            value = ast.literal_eval(match[2] or "True")
        except (SyntaxError, ValueError):
            return f"--{flag} {match[2]}"
        if isinstance(value, bool):
            return f"--{flag}" if value else f"--no-{flag}"
        if isinstance(value, Mapping):
            pairs = ((k, v) for k, vs in value.items() for v in (vs if type(vs) is list else [vs]))
            return " ".join(f"--{flag} {shlex.quote(f'{k}={v}')}" for k, v in pairs)
        if isinstance(value, list):
            # Only the comma tells a list of one object from a column of objects.
            value = ",".join(map(str, value)) + "," * (len(value) == 1 and match[1] == "objects")
        return f"--{flag} {shlex.quote(str(value))}"

    text = str(message)
    for python, shell in _PHRASES.items():
        text = text.replace(python, shell)
    return _KEYWORD.sub(respelt, text)


def warn(message: object) -> None:
    """Say something on standard error, and go on."""
    click.echo(f"Warning: {as_flags(message)}", err=True)


@contextmanager
def plainly(prefix: str = "", **renamed: str) -> Iterator[None]:
    """Turn whatever the user can mend into a `Refusal`. A fault of our own keeps its traceback."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", FileWarning)
        warnings.showwarning = lambda message, *_, **__: warn(message)
        try:
            yield
        except (click.ClickException, BrokenPipeError):
            raise
        except (Exception, SystemExit) as error:
            if place := _place_in_theory(error):
                kind = "" if isinstance(error, CausalError) else f"{type(error).__name__}: "
                raise Refusal(f"{place}: {kind}{error}") from None
            if isinstance(error, CausalError | OSError):
                raise Refusal(prefix + as_flags(error, **renamed)) from None
            raise


def _place_in_theory(error: Any) -> str:
    """The last line of a ``--theory`` file through which an error passed, if any."""
    places = [
        f"{frame.f_code.co_filename}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == THEORY_MODULE
    ]
    return places[-1] if places else ""
