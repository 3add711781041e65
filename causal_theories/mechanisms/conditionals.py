"""The distribution of one variable given its causes, from what a user wrote for it."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from ..errors import BadInput
from ..evidence.names import distinct_names
from ..forms import Form, LinkedForm, NoisyOr
from ..networks.states import BINARY, States
from ..numerics import Array, log, log_complement, log_pair, stacked
from ..presence import Presence
from ..priors import ROUNDING, is_prior
from .arrays import named, users_code

_SUM_ROUNDING = 1e-9  # how far the probabilities of a variable's states may sum from 1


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


class Cases:
    """Some patterns of a variable's causes. ``columns`` has each cause's value in each case."""

    def __init__(self, columns: Sequence[Array], count: int) -> None:
        self.columns, self.count = columns, count
        self._arguments: list[Array] | None = None

    def arguments(self, causes: Sequence[str]) -> list[Array]:
        """What a user's function is given. Each cause is a column, so that it meets the batch."""
        if self._arguments is None:
            pairs = zip(causes, self.columns)
            self._arguments = [named(column[:, None], f"the cause {c!r}") for c, column in pairs]
        return self._arguments

    @cached_property
    def matrix(self) -> Array:
        """The same as (cases, causes), where every cause is a yes or a no."""
        return np.array(self.columns, float).reshape(len(self.columns), self.count).T


class Conditional(ABC):
    """P(a variable | its causes), for a batch. A batch of 1 stands for all of it."""

    name: str
    causes: tuple[str, ...]

    @abstractmethod
    def states(self, example: Cases) -> States | None:
        """The values that the variable can take, or None if it is a number."""

    @abstractmethod
    def log_probabilities(self, cases: Cases) -> Sequence[Array]:
        """For each state, its log-probability as (cases, batch)."""

    def log_likelihood(self, cases: Cases, outcomes: Array) -> Array:
        """That of one outcome in each case, as (cases, batch). An outcome is a state's place."""
        logs = self.log_probabilities(cases)
        if len(logs) == 2:
            return np.where(outcomes[:, None], logs[1], logs[0])
        return np.array(np.broadcast_arrays(*logs))[outcomes, np.arange(cases.count)]

    def means(self, cases: Cases) -> Array:
        """Those of a variable that is a number, as (cases, batch)."""
        raise NotImplementedError


class FunctionConditional(Conditional):
    """A function gives a probability, a probability for each state, or a distribution.

    ``order`` is that of its states, if it is to differ from the function's own.
    """

    order: States | None = None

    def __init__(self, name: str, function: Callable[..., Any], causes: tuple[str, ...]) -> None:
        self.name, self.function, self.causes = name, function, causes

    def result(self, cases: Cases) -> Any:
        """What the user's function returns."""
        with users_code(f"the mechanism of {self.name!r}"):
            return self.function(*cases.arguments(self.causes))

    def states(self, example: Cases) -> States | None:
        return states_of(self.result(example))

    def log_probabilities(self, cases: Cases) -> Sequence[Array]:
        result = self.result(cases)
        if isinstance(result, Mapping) or self.order not in (None, BINARY):
            return list(map(log, self.probabilities(result, cases)))
        return log_pair(self._probability(result, cases))

    def means(self, cases: Cases) -> Array:
        return self.shaped(self.result(cases).mean(), cases)

    def log_likelihood(self, cases: Cases, outcomes: Array) -> Array:
        """For a variable that is a number, ``outcomes`` are the numbers."""
        if outcomes.dtype.kind != "f":
            return super().log_likelihood(cases, outcomes)
        logs = log_density(self.result(cases), outcomes[:, None])
        if np.isnan(logs).any() or (logs == np.inf).any():
            raise BadInput(
                f"The distribution of {self.name!r} has no finite density at what was seen. Check "
                "its arguments: a scale, for one, must be above 0."
            )
        return self.shaped(logs, cases)

    def probabilities(self, result: Any, cases: Cases) -> list[Array]:
        """That of each state, as (cases, batch), from the function's result."""
        if not isinstance(result, Mapping):
            p = self._probability(result, cases)
            return [p if state else 1 - p for state in self.order or BINARY]
        chances = [self._probability(result[state], cases) for state in self.order or result]
        total = sum(chances, np.zeros((1, 1)))
        if (wrong := np.abs(total - 1) > _SUM_ROUNDING).any():
            raise BadInput(
                f"The probabilities of the states of {self.name!r} sum to {total[wrong][0]:g}. "
                "They must sum to 1."
            )
        return chances

    def _probability(self, result: Any, cases: Cases) -> Array:
        p = self.shaped(result, cases)
        if p.size and not (p.min() >= 0 and p.max() <= 1):
            outside = ~((p >= -ROUNDING) & (p <= 1 + ROUNDING))
            if outside.any():
                case = np.argwhere(outside)[0, 0]
                values = [f"{c}={column[case]}" for c, column in zip(self.causes, cases.columns)]
                where = f" where {', '.join(values)}" if values else ""
                raise BadInput(
                    f"The mechanism of {self.name!r} gives {p[outside][0]:g}{where}, but a "
                    "probability is between 0 and 1. Causes are 0 or 1, so write A | B for "
                    "'either', not A + B. For a magnitude, return a scipy.stats distribution."
                )
            p = p.clip(0, 1)
        return p

    def shaped(self, result: Any, cases: Cases) -> Array:
        """Numbers as (cases, batch)."""
        try:
            numbers = np.atleast_2d(np.asarray(result, float))
            if result is None or numbers.ndim > 2:
                raise ValueError
            return np.broadcast_to(numbers, (cases.count, numbers.shape[1]))
        except (TypeError, ValueError):
            raise BadInput(
                f"The mechanism of {self.name!r} must give a probability, a mapping from states to "
                f"probabilities, or a scipy.stats distribution. It gave {result!r}."
            ) from None


class FormConditional(Conditional):
    """A form. ``is_cause`` is (possible causes, batch): which of them are causes."""

    def __init__(self, name: str, linked: LinkedForm) -> None:
        self.name, self.causes = name, tuple(linked.causes)
        require_numbers(name, linked.form)
        self.form: Form = linked.form.at(name, self.causes)
        self.is_cause = self._flags(linked.causes)

    def _flags(self, causes: Mapping[str, Any]) -> Array:
        if all(flag is True for flag in causes.values()):
            return np.ones((len(causes), 1))
        with users_code(f"the causes of {self.name!r}"):
            rows = [np.asarray(flag, float).reshape(1, -1) for flag in causes.values()]
        flags = stacked(rows) if rows else np.zeros((0, 1))
        if (wrong := flags * (1 - flags) != 0).any():
            cause = self.causes[np.argwhere(wrong)[0, 0]]
            raise BadInput(
                f"Whether {cause!r} causes {self.name!r} is {flags[wrong][0]:g}, but it must be a "
                "yes or a no. Draw it with choose, or give it to the form as a strength."
            )
        return flags

    @cached_property
    def totals(self) -> Array:
        """The number of causes, for each of the batch."""
        return self.is_cause.sum(0).astype(np.intp)

    def states(self, example: Cases) -> States:
        return BINARY

    def log_probabilities(self, cases: Cases) -> Sequence[Array]:
        present = (cases.matrix @ self.is_cause).astype(np.intp)
        on = Presence(self.causes, cases.matrix, self.is_cause) if self.form.individual else present
        no, yes = self.form.response(on, self.totals - present)
        shape = np.broadcast_shapes(np.shape(no), np.shape(yes), (cases.count, 1))
        return np.broadcast_to(no, shape), np.broadcast_to(yes, shape)

    @cached_property
    def by_count(self) -> Array | None:
        """log P(state), as (state, present, absent), if it is the same throughout the batch."""
        if self.form.individual or self.form.has_arrays:
            return None
        counts = np.arange(len(self.causes) + 1)
        logs = self.form.response(counts[:, None], counts)
        return np.array([np.broadcast_to(each, (len(counts), len(counts))) for each in logs])

    def log_likelihood(self, cases: Cases, outcomes: Array) -> Array:
        if self.by_count is None:
            if type(self.form) is NoisyOr and self.form.individual and self.form.is_seen_exactly:
                # The logs are most of the cost, and a trial with no effect needs none of its own.
                logs = self.form.log_failure(Presence(self.causes, cases.matrix, self.is_cause))
                occurred = np.flatnonzero(outcomes)
                logs[occurred] = log_complement(logs[occurred])
                return logs
            return super().log_likelihood(cases, outcomes)
        # A cause adds 1 to the flat place if it is absent, and one row's length if it is present.
        size = len(self.causes) + 1
        places = (1 + cases.matrix * (size - 1)) @ self.is_cause
        return self.by_count.take(places.astype(np.intp) + outcomes[:, None] * size**2)


class Part(NamedTuple):
    """A conditional, and the places in a batch at which it applies."""

    conditional: Conditional
    places: Array


class SwitchConditional(Conditional):
    """Each part of the batch has a conditional of its own, with some of the causes."""

    def __init__(
        self, name: str, causes: tuple[str, ...], states: States | None, parts: Sequence[Part]
    ) -> None:
        self.name, self.causes, self._states, self.parts = name, causes, states, parts
        self.batch = sum(len(part.places) for part in parts)

    def states(self, example: Cases) -> States | None:
        return self._states

    def _joined(
        self, cases: Cases, answer: Callable[[Conditional, Cases], Array], *rows: int
    ) -> Array:
        columns = dict(zip(self.causes, cases.columns))
        joined = np.empty((*rows, cases.count, self.batch))
        for conditional, places in self.parts:
            own_cases = Cases([columns[cause] for cause in conditional.causes], cases.count)
            joined[..., places] = answer(conditional, own_cases)
        return joined

    def log_probabilities(self, cases: Cases) -> Sequence[Array]:
        def answer(conditional: Conditional, cases: Cases) -> Array:
            return np.array(np.broadcast_arrays(*conditional.log_probabilities(cases)))

        return list(self._joined(cases, answer, len(self._states or ())))

    def log_likelihood(self, cases: Cases, outcomes: Array) -> Array:
        return self._joined(cases, lambda part, cases: part.log_likelihood(cases, outcomes))

    def means(self, cases: Cases) -> Array:
        return self._joined(cases, lambda part, cases: part.means(cases))


def require_numbers(name: str, form: Form) -> None:
    """Refuse a form that was made with a prior after the theory's own priors were found."""
    if form.slots:
        raise BadInput(
            f"The form of {name!r} has a prior on its {form.slots[0].name}. Make that a field of "
            "the theory, or in generate draw it with choose."
        )


def states_of(result: Any) -> States | None:
    """A variable's states, from what its function returned. A number has None."""
    if isinstance(result, Mapping):
        return tuple(result)
    return None if is_distribution(result) else BINARY


def as_conditional(name: str, given: Any) -> Conditional:
    """Take a rate, a probability for each state, a function, a `Mechanism` or ``form.of(...)``."""
    if isinstance(given, LinkedForm):
        return FormConditional(name, given)
    if isinstance(given, Mechanism):
        return FunctionConditional(name, given.function, tuple(given.causes))
    if isinstance(given, Real | np.bool_ | np.ndarray | Mapping):
        return FunctionConditional(name, lambda: given, ())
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


def is_distribution(value: Hashable) -> bool:
    """Whether a value is a scipy.stats distribution, of either of its two generations."""
    return hasattr(value, "logpdf") or hasattr(value, "logpmf")


def log_density(distribution: Any, values: Array) -> Array:
    """The log-probability of counts, or the log density of magnitudes."""
    return (distribution.logpmf if is_counting(distribution) else distribution.logpdf)(values)


def is_counting(distribution: Any) -> bool:
    """Whether a distribution is on separate values. SciPy's newer classes have both methods."""
    if hasattr(distribution, "pmf") and hasattr(distribution, "pdf"):
        return bool(np.any(distribution.pmf(distribution.median()) > 0))
    return hasattr(distribution, "pmf")


def quantile(distribution: Any, levels: Array | float) -> Array:
    """The inverse of a distribution's cdf."""
    return (distribution.ppf if hasattr(distribution, "ppf") else distribution.icdf)(levels)
