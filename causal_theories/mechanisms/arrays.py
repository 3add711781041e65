"""The arrays that a user's functions and theories are given."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..errors import BadInput, CausalError, require_entries
from ..numerics import Array


class NamedArray(np.ndarray):
    """An array that knows which choice or cause it came from, and so can explain a mistake.

    It behaves as one value would, or refuses. A yes or no is held as 1 or 0, so that ``A + B > 1``
    counts. ``~`` then has to mean "not", and the results of comparisons have to add up too.
    """

    source = "a value"

    def __array_finalize__(self, original: object) -> None:
        if isinstance(original, NamedArray):
            self.source = original.source

    def map(self, function: Callable[[Any], Any] | Mapping[Any, Any]) -> NamedArray:
        """Look each value up in a mapping, or call a function on it as one plain value."""
        codes, distinct = pd.factorize(np.asarray(self).ravel(), use_na_sentinel=False)
        values = distinct.tolist()
        if isinstance(function, Mapping | pd.Series):
            require_entries(values, function.keys(), f"The mapping for {self.source}")
            function = function.__getitem__
        results = as_column([function(value) for value in values])
        return named(results[codes].reshape(self.shape), self.source)

    def __invert__(self) -> Array:  # type: ignore[override]
        if self.dtype == bool:
            return np.logical_not(self)
        if not np.isin(self, (0, 1)).all():
            raise BadInput(f"~ negates a yes or no, but {self.source} has other values here.")
        return 1 - self

    def _counted(self) -> Array:
        return self.astype(np.int64) if self.dtype == bool else self

    def __add__(self, other: Any) -> Array:
        return np.add(self._counted(), other)

    def __radd__(self, other: Any) -> Array:
        return np.add(other, self._counted())

    def __sub__(self, other: Any) -> Array:  # type: ignore[override]
        return np.subtract(self._counted(), other)

    def __rsub__(self, other: Any) -> Array:  # type: ignore[override]
        return np.subtract(other, self._counted())

    __iadd__, __isub__ = __add__, __sub__  # type: ignore[assignment]

    # What Python can do only with one value.

    def _one_value(self, asked: str, mend: str) -> Any:
        if self.ndim == 0:
            return self.item()
        raise BadInput(f"Python was asked {asked}, but it is an array with many cases. {mend}")

    def __bool__(self) -> bool:
        mend = (
            "Use np.where in place of if; &, | and ~ in place of and, or and not; and np.maximum "
            "in place of max."
        )
        return bool(self._one_value(f"whether {self.source} is true", mend))

    def __float__(self) -> float:
        mend = "Use NumPy's functions, such as np.exp in place of math.exp."
        return float(self._one_value(f"for {self.source} as a number", mend))

    def __int__(self) -> int:
        return int(self._one_value(f"for {self.source} as a whole number", _USE_MAP))

    def __index__(self) -> int:
        if self.ndim:  # NumPy expects this error, and then indexes by the whole array
            raise TypeError(f"{self.source} is an array, so it cannot index a list. {_USE_MAP}")
        return int(self.item())

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self._one_value(f"to look something up by {self.source}", _USE_MAP))

    def __contains__(self, value: object) -> NoReturn:
        raise BadInput(
            f"{self.source.capitalize()} is an array with many cases, so 'in' would search them "
            "all. Write choice.map(lambda value: item in value)."
        )


_USE_MAP = "Write choice.map(mapping), or choice.map(function of one value)."


def named(values: ArrayLike, source: str) -> NamedArray:
    """A read-only view of some values, with booleans as 1 and 0."""
    values = np.asarray(values)
    view = (values.astype(np.int64) if values.dtype == bool else values).view(NamedArray)
    view.source = source
    view.flags.writeable = False
    return view


def as_column(values: Sequence[object]) -> Array:
    """Values as an array of their own kind: numbers, text, or else any objects."""
    kinds = {isinstance(value, str) for value in values}
    if len(kinds) < 2 and all(map(np.isscalar, values)):
        return np.array(values)
    return np.fromiter(values, object, len(values))


@contextmanager
def users_code(what: str, mend: str = "") -> Iterator[None]:
    """Report a slip in a user's function as the package's own error, naming ``what``."""
    try:
        yield
    except CausalError as error:
        raise type(error)(f"In {what}: {error}") from error
    except ValueError as error:
        raise BadInput(
            f"In {what}: {error!r}. Choices, causes and uncertain fields arrive as arrays, with an "
            "entry for each case, so use np.where in place of if."
        ) from error
    except (TypeError, LookupError, AttributeError) as error:
        raise BadInput(f"In {what}: {error!r}. {mend}".strip()) from error


def cases_were_mixed(what: str) -> BadInput:
    """The error for a function whose result in one case depends on the other cases of an array."""
    return BadInput(
        f"{what} gives another result for a case alone than among others. Each choice or cause is "
        "an array of cases, so write np.any([a, b], axis=0), and likewise for np.all, np.sum, "
        "np.max and np.mean. It may draw no random numbers, and keep no state."
    )


def not_by_case(what: str) -> BadInput:
    """The error for an array that was meant to have an entry for each object."""
    return BadInput(
        f"{what} has an array whose entries are not one for each hypothesis. For a value that "
        "differs by object, give a mapping or a Series from the objects' names."
    )
