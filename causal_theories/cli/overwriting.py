"""No command writes over one of its inputs, or writes two outputs to one file.

A flag whose type is `OutputFile` is an output. Whatever reads a file calls `protect` first.
"""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from ..errors import BadInput


class OutputFile(click.ParamType):
    """The type of a file to write, so that a wrong suffix is refused before any work."""

    name = "file"

    def __init__(self, *suffixes: str) -> None:
        self.suffixes = suffixes

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        if Path(value).suffix.lower().removeprefix(".") not in self.suffixes:
            self.fail(f"End the name of {value} in .{', .'.join(self.suffixes)}.", param, ctx)
        return Path(value)


def _outputs() -> dict[str, Path]:
    """The files that the running command will write, by flag."""
    context = click.get_current_context()
    return {
        parameter.opts[0]: Path(os.path.expanduser(path))
        for parameter in context.command.params
        if isinstance(parameter.type, OutputFile) and (path := context.params[str(parameter.name)])
    }


def _identity(path: str | Path) -> Hashable:
    """A value that is equal for all spellings of one file, and for all links to it."""
    resolved = os.path.realpath(os.path.expanduser(path))
    try:
        status = os.stat(resolved)
    except OSError:
        return os.path.normcase(resolved)  # there is no such file yet
    return status.st_dev, status.st_ino


def require_distinct_outputs() -> None:
    """Refuse two outputs of which one would replace the other."""
    flags: dict[Hashable, str] = {}
    for flag, path in _outputs().items():
        first = flags.setdefault(_identity(path), flag)
        if first != flag:
            raise BadInput(f"{first} and {flag} name the same file. Give each its own.")


def protect(source: str | Path) -> None:
    """Refuse to go on if an output is the file ``source``."""
    for flag, path in _outputs().items():
        if _identity(path) == _identity(source):
            raise _would_replace(flag, path, f"the input {source}")


def protect_content(data: bytes) -> None:
    """Refuse to go on if an output holds what came on standard input, by redirection or pipe."""
    for flag, path in _outputs().items():
        file = Path(os.path.realpath(path))
        if file.is_file() and file.stat().st_size == len(data) and file.read_bytes() == data:
            raise _would_replace(flag, path, "the data that came on standard input")


def _would_replace(flag: str, path: Path, what: str) -> BadInput:
    return BadInput(f"{flag} {path} would replace {what}. Choose another name for the result.")


_open_logs: list[set[str]] = []


@functools.cache
def _start_logging_opens() -> None:
    """Python cannot take an audit hook off again, so there is one, which is mostly idle."""

    def log(event: str, arguments: tuple[object, ...]) -> None:
        if _open_logs and event == "open":
            path, _, mode = arguments
            if isinstance(path, str | Path) and isinstance(mode, int) and not mode & os.O_WRONLY:
                _open_logs[-1].add(os.path.abspath(path))

    sys.addaudithook(log)


@contextmanager
def protecting_what_is_read() -> Iterator[None]:
    """Protect each file that the block reads, as a ``--theory`` file may read its training."""
    _start_logging_opens()
    _open_logs.append(set())
    try:
        yield
    finally:
        opened = _open_logs.pop()
    for path in opened:
        protect(path)
