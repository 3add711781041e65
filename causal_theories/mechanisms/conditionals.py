"""The distribution of one variable given its causes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import BadInput
from ..networks.states import BINARY, States
from ..numerics import Array, log, log_pair
from ..priors import ROUNDING
from .arrays import named, users_code
from .scipy_distributions import is_distribution, log_density

_SUM_ROUNDING = 1e-9  # how far the probabilities of a variable's states may sum from 1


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

    @property
    def is_plain(self) -> bool:
        """Whether it is a rate or a form, and the same throughout the batch."""
        return False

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


class RateConditional(FunctionConditional):
    """A variable with no causes: its rate, or a probability for each state."""

    def __init__(self, name: str, given: Any) -> None:
        super().__init__(name, lambda: given, ())
        self.given = given

    @property
    def is_plain(self) -> bool:
        return isinstance(self.given, float) and 0 <= self.given <= 1


def states_of(result: Any) -> States | None:
    """A variable's states, from what its function returned. A number has None."""
    if isinstance(result, Mapping):
        return tuple(result)
    return None if is_distribution(result) else BINARY
