"""Read what a user wrote for each variable: a rate, a function or a form."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from types import FunctionType
from typing import Any

import numpy as np

from ..errors import BadInput
from ..evidence.names import distinct_names
from ..forms import Form, LinkedForm
from ..priors import is_prior
from .conditionals import Conditional, FunctionConditional, RateConditional
from .linked_forms import FormConditional


@dataclass(frozen=True)
class Mechanism:
    """A function with its causes named apart, where they cannot be its parameters' names.

    The function gets one argument for each cause, in order.

    >>> lamp = Mechanism(lambda left, right: left ^ right, ["left switch", "right switch"])
    >>> majority = Mechanism(lambda *votes: sum(votes) > 2, ["A", "B", "C", "D", "E"])
    """

    function: Callable[..., Any]
    causes: Sequence[str]

    def __post_init__(self) -> None:
        listed = isinstance(self.causes, Iterable) and not isinstance(self.causes, str)
        if not (callable(self.function) and listed):
            raise BadInput("Mechanism takes a function, and a list of the names of its causes.")
        vars(self)["causes"] = distinct_names(self.causes)


def as_conditional(name: str, given: Any) -> Conditional:
    """Take a rate, a probability for each state, a function, a `Mechanism` or ``form.of(...)``."""
    if isinstance(given, LinkedForm):
        return FormConditional(name, given)
    if isinstance(given, Mechanism):
        return FunctionConditional(name, given.function, tuple(given.causes))
    if isinstance(given, Real | np.bool_ | np.ndarray | Mapping):
        return RateConditional(name, given)
    if isinstance(given, Form):
        raise BadInput(f"The form of {name!r} needs its causes. Write form.of(causes).")
    if is_prior(given):
        raise BadInput(
            f"{name!r} is given a distribution. If it is a prior on a rate, make it a field of the "
            "theory, or in generate draw it with choose. "
            "If the variable is a number, return the distribution from a function: lambda: ..."
        )
    if callable(given):
        return FunctionConditional(name, given, _parameter_names(name, given))
    raise BadInput(
        f"The mechanism of {name!r} is {given!r}. Give a rate, a function of its causes, or "
        "form.of(causes)."
    )


def _parameter_names(name: str, function: Callable[..., Any]) -> tuple[str, ...]:
    """A parameter with a default is no cause, so ``lambda A, w=w:`` can hold a loop's value."""
    if type(function) is FunctionType and not vars(function):  # inspect would take 20 times longer
        code, defaults = function.__code__, len(function.__defaults__ or ())
        if not (
            code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS) or code.co_kwonlyargcount
        ):
            return code.co_varnames[: code.co_argcount - defaults]
    mend = "Write Mechanism(function, causes)."
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise BadInput(f"The causes of {name!r} cannot be read from its function. {mend}") from None
    needed = [parameter for parameter in parameters if parameter.default is parameter.empty]
    if any(each.kind not in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD) for each in needed):
        raise BadInput(f"The function of {name!r} does not name each of its causes. {mend}")
    return tuple(parameter.name for parameter in needed)
