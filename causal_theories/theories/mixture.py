"""Theories made of theories: a weighted choice among several, and one that has been trained."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ..errors import BadInput, counted
from .base import Theory, log_weights
from .integral import Branch
from .system import System


@dataclass(frozen=True, repr=False)
class Mixture(Theory):
    """Exactly one of several named theories is true.

    ``priors`` maps each name to a weight. By default they are equal. The theories inside a
    nested mixture are called ``"outer/inner"``.
    """

    theories: Mapping[str, Theory]
    priors: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.theories, Mapping) or not all(
            isinstance(name, str) and name and isinstance(theory, Theory)
            for name, theory in self.theories.items()
        ):
            raise BadInput("Mixture takes theories by name: {'any': BlicketTheory(...), ...}.")
        log_weights(self.theories, self.priors)
        vars(self).update(theories=dict(self.theories), priors=self.priors and dict(self.priors))

    def branches(self) -> list[Branch]:
        return [
            Branch(f"{name}/{inner}" if inner else name, theory, weight + share, history)
            for name, weight in log_weights(self.theories, self.priors).items()
            for inner, theory, share, history in self.theories[name].branches()
        ]


class Lesson(NamedTuple):
    """A system that a theory was trained on, and the ``shared`` of the transfer after it."""

    system: System
    shared: float


@dataclass(frozen=True, repr=False, eq=False)
class Trained(Theory):
    """A theory whose prior is an earlier posterior. `Posterior.transfer` makes these.

    With its ``lessons`` it can be trained again from other values of its parameters.
    """

    untrained: Theory
    learned: tuple[Branch, ...] = field(repr=False)
    trials: int
    lessons: tuple[Lesson, ...] | None = field(default=None, repr=False)

    def branches(self) -> list[Branch]:
        return list(self.learned)

    def into_domain(self, shared: float) -> Theory:
        """The theory of a domain that has this one's form with probability ``shared``."""
        if shared == 1:
            return self
        either = Mixture(
            {"shared": self, "fresh": self.untrained}, {"shared": shared, "fresh": 1 - shared}
        )
        return Trained(self.untrained, tuple(either.branches()), self.trials, self.lessons)

    def __repr__(self) -> str:
        return f"{self.untrained!r} after {counted(self.trials, 'trial')}"
