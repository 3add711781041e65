"""The arrays that a user's functions and theories are given."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from ..errors import BadInput, CausalError
from ..numerics import Array


class NamedArray(np.ndarray):
    """An array that knows which choice or cause it came from, and so can explain a mistake.

    A yes or no is held as 1 or 0, so that ``A + B > 1`` counts. ``~`` then has to mean "not".
    """

    source = "a value"

    def __array_finalize__(self, original: object) -> None:
        if isinstance(original, NamedArray):
            self.source = original.source

    def __bool__(self) -> bool:
        if self.ndim == 0:
            return bool(self.item())
        raise BadInput(
            f"Python was asked whether {self.source} is true, but it is an array with many cases. "
            "Use np.where in place of if; &, | and ~ in place of and, or and not; and np.maximum "
            "in place of max."
        )

    def __invert__(self) -> Array:  # type: ignore[override]
        if self.dtype == bool:
            return np.logical_not(self)
        if not ((self == 0) | (self == 1)).all():
            raise BadInput(f"~ negates a yes or no, but {self.source} has other values here.")
        return 1 - self


def named(values: ArrayLike, source: str) -> NamedArray:
    """A read-only view of some values, with booleans as 1 and 0."""
    values = np.asarray(values)
    view = (values.astype(np.int64) if values.dtype == bool else values).view(NamedArray)
    view.source = source
    view.flags.writeable = False
    return view


@contextmanager
def users_code(what: str) -> Iterator[None]:
    """Report the usual slips in a user's function as the package's own error, naming ``what``."""
    try:
        yield
    except CausalError as error:
        raise type(error)(f"In {what}: {error}") from error
    except (TypeError, ValueError, LookupError) as error:
        raise BadInput(
            f"In {what}: {error!r}. Choices, causes and uncertain fields arrive as arrays, so use "
            "np.where in place of if, and np.exp in place of math.exp."
        ) from error
