"""The kinds of trial: objects placed on a detector, and a row of variables' values.

Drops and choices are trials too. They live with the theories that explain them.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

from ..errors import BadInput
from .names import EFFECT, label

Values = tuple[tuple[str, Hashable], ...]
"""Variables' names, each with its value."""

_OUTCOME_SIGNS: dict[Hashable, str] = {True: "+", False: "-", None: "?"}


class Trial:
    """The base of every kind of trial. A trial is hashable, and never changes.

    A *test* is a trial whose outcome has not been seen yet.

    Attributes
    ----------
    names
        The objects or variables that it mentions.
    places_objects
        Whether objects are placed, and one effect is watched.
    has_variables
        Whether it is a row of a table, with a value or a blank for each variable.
    """

    __slots__ = ()
    places_objects: ClassVar[bool] = False
    has_variables: ClassVar[bool] = False

    @property
    def names(self) -> tuple[str, ...]:
        return ()

    def as_test(self) -> Self:
        """What was done, without what was seen."""
        return self

    def blank(self) -> Self | None:
        """A trial that mentions the same names and tells nothing, if this kind has one."""
        return None

    def hiding(self, hidden: Sequence[str]) -> Self:
        """This test, with these variables left unseen."""
        return self

    def test_label(self) -> str:
        """What was done, in words that `parse_test` reads back."""
        return str(self)

    def outcome_label(self) -> str:
        """What was seen."""
        return str(self)

    def repeated(self, count: int) -> str:
        """How this trial is written when it happened ``count`` times."""
        return f"{self}*{count}"

    def columns(self) -> dict[str, object]:
        """This trial as a row of `Trials.to_frame`."""
        return dict(vars(self))

    def as_placement(self, effect: str) -> Placement:
        """This trial as objects placed, where the variable ``effect`` is the outcome."""
        raise self.refusal("A theory of objects and one effect")

    def as_observation(
        self, objects: Sequence[str], effect: str | None, variables: Sequence[str]
    ) -> Observation:
        """This trial as values of ``variables``, among which are the objects and the effect."""
        raise self.refusal("A theory of variables")

    def completed(self, row: Observation, effect: str | None) -> Trial:
        """This test with its outcome, from the values that its variables took."""
        return row

    def refusal(self, theory: str) -> BadInput:
        """The error for a theory that says nothing about this kind of trial."""
        return BadInput(
            f"{theory} cannot explain a {type(self).__name__} such as {self}. "
            "Use a theory of that kind of trial."
        )


# Placements and observations are tuples, since a long log hashes and compares millions of them.
class _PlacementFields(NamedTuple):
    names: tuple[str, ...]
    outcome: Any


class Placement(_PlacementFields, Trial):
    """One blicket trial: the objects placed, and the outcome (None when nobody saw it).

    The outcome is True or False, unless the effect is a number or has states of its own.
    """

    __slots__ = ()
    places_objects = True

    def __str__(self) -> str:
        return self.test_label() + self.outcome_label()

    def as_test(self) -> Self:
        return self._replace(outcome=None)

    def blank(self) -> Self:
        return self.as_test()

    def test_label(self) -> str:
        return label(self.names)

    def outcome_label(self) -> str:
        return _OUTCOME_SIGNS.get(self.outcome, f"={self.outcome}")

    def columns(self) -> dict[str, object]:
        return {"objects": ", ".join(self.names), "outcome": self.outcome}

    def as_placement(self, effect: str) -> Placement:
        if effect in self.names:
            raise BadInput(f"{effect!r} names the outcome. Give the object another name.")
        if self.outcome not in _OUTCOME_SIGNS:
            raise BadInput(
                f"The outcome of {self} must be True or False (or 1 or 0). For an effect that is "
                "a number, write a theory with generate."
            )
        return self

    def as_observation(
        self, objects: Sequence[str], effect: str | None, variables: Sequence[str]
    ) -> Observation:
        """Placing some objects forces every object on or off."""
        if effect is None or effect in self.names:
            raise BadInput(
                f"Which variable is the outcome of {self}? Call it {EFFECT!r}, or give the "
                "trials as Trials(frame, do=...)."
            )
        forced = {name: int(name in self.names) for name in objects if name != effect}
        outcome = int(self.outcome) if isinstance(self.outcome, bool) else self.outcome
        seen = () if outcome is None else ((effect, outcome),)
        unseen = tuple(name for name in variables if name not in forced and name != effect)
        return Observation(tuple(forced.items()), seen, unseen)

    def completed(self, row: Observation, effect: str | None) -> Trial:
        outcome = dict(row.seen)[str(effect)]
        is_flag = outcome in (0, 1) and not isinstance(outcome, float)  # as a count of 1.0 is
        return self._replace(outcome=bool(outcome) if is_flag else outcome)


class _ObservationFields(NamedTuple):
    do: Values = ()
    seen: Values = ()
    unseen: tuple[str, ...] = ()


class Observation(_ObservationFields, Trial):
    """One graph trial: the values forced, the values seen, and the variables left unseen."""

    __slots__ = ()
    has_variables = True

    @property
    def names(self) -> tuple[str, ...]:
        return (*(name for name, _ in self.do + self.seen), *self.unseen)

    def __str__(self) -> str:
        forced = [f"do({name}={value})" for name, value in self.do]
        return ", ".join(forced + [f"{name}={value}" for name, value in self.seen])

    def as_test(self) -> Self:
        return self._replace(seen=(), unseen=())

    def blank(self) -> Self:
        return self._replace(seen=(), unseen=(*dict(self.seen), *self.unseen))

    def hiding(self, hidden: Sequence[str]) -> Self:
        forced = dict(self.do)
        return self._replace(unseen=tuple(name for name in hidden if name not in forced))

    def test_label(self) -> str:
        return f"do({_spelt(self.do)})"

    def outcome_label(self) -> str:
        return _spelt(self.seen)

    def repeated(self, count: int) -> str:
        return f"({self})*{count}"

    def columns(self) -> dict[str, object]:
        return {**dict(self.do + self.seen), **{f"do({name})": True for name, _ in self.do}}

    def as_placement(self, effect: str) -> Placement:
        """The objects that were forced on count as placed."""
        forced, seen = dict(self.do), dict(self.seen)
        for name in (*seen, *self.unseen):
            if name != effect:
                raise BadInput(f"Placing an object is an intervention, so list {name!r} in do=.")
        self.require_binary()
        placed = tuple(name for name, on in forced.items() if on and name != effect)
        return Placement(placed, bool(seen[effect]) if effect in seen else None)

    def as_observation(
        self, objects: Sequence[str], effect: str | None, variables: Sequence[str]
    ) -> Observation:
        return self

    def require_binary(self) -> None:
        """Refuse any value but 0 and 1."""
        for name, value in self.do + self.seen:
            if value not in (0, 1):
                raise BadInput(f"{name!r} is {value!r}, but it must be 1 or 0 (True or False).")


def _spelt(values: Values) -> str:
    return ", ".join(f"{name}={value}" for name, value in values)
