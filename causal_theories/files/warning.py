"""How a reader says that it left rows out, or had to guess."""

import inspect
import warnings


class FileWarning(UserWarning):
    """A file was read, but rows were left out or a cell may not mean what it says."""


def warn(message: str) -> None:
    """Give a `FileWarning` that points at the user's own line of code."""
    package = __name__.partition(".")[0]
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == package:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FileWarning, stacklevel=level)
