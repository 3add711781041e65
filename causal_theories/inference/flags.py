"""Truth values on which ``~`` means "not". On a bool it gives -1 or -2, and both count as true."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, Self

from ..errors import truth


def _lifted(operation: Callable[[int, Any], Any]) -> Any:
    """An operator whose whole-number results are flags too, so that ``~(A + B > 1)`` is right."""

    def method(self: Flag, other: Any) -> Any:
        result = operation(int(self), int(other) if isinstance(other, Flag) else other)
        return Flag(result, self.negations) if isinstance(result, int) else result

    return method


class Flag(int):
    """An argument of a user's statement. Each use of ``~`` on it is noted in ``negations``."""

    negations: list[Flag]

    def __new__(cls, value: int, negations: list[Flag]) -> Self:
        self = super().__new__(cls, value)
        self.negations = negations
        return self

    def __invert__(self) -> Flag:
        self.negations.append(self)
        return Flag(not truth(int(self), "What ~ negates"), self.negations)

    __hash__ = int.__hash__
    __and__ = __rand__ = _lifted(operator.and_)
    __or__ = __ror__ = _lifted(operator.or_)
    __xor__ = __rxor__ = _lifted(operator.xor)
    __add__ = __radd__ = _lifted(operator.add)
    __eq__, __ne__ = _lifted(operator.eq), _lifted(operator.ne)
    __lt__, __le__ = _lifted(operator.lt), _lifted(operator.le)
    __gt__, __ge__ = _lifted(operator.gt), _lifted(operator.ge)
