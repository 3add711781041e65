"""The theory that an effect follows a noisy logical rule."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from ...errors import BadInput, require_known, truth, whole
from ...parameters import PROBABILITY, Slot, slots_in
from ...priors import Parameter, is_prior
from ..base import Theory
from ..problem import Problem
from ..system import System
from .problem import CircuitProblem
from .terms import shape_name, shapes_up_to

_LONGEST_SHAPE = 7  # literals: a term of 8 needs 8 objects, whose terms are past `MOST_TERMS`


@dataclass(frozen=True, repr=False)
class NoisyLogical(Theory):
    """The effect is a noisy-OR of terms. Each is a conjunction of objects, present or absent.

    A term of k literals is in the circuit with probability ``rarity`` ** k, independently, so
    simple circuits are the likeliest. Every parameter may be uncertain, and all of them transfer.

    Parameters
    ----------
    strength
        The chance that a term which holds produces the effect.
    background
        The chance of the effect when no term holds.
    rarity
        One for all terms, or a mapping with one for each shape. A shape has a sign for each
        literal, so that of ``A & ~B`` is ``"+-"``; or it is the pair (present, absent).
    max_literals
        The length of the longest term, or None for any length.
    by_shape
        Whether each shape has a rarity of its own, drawn from the prior ``rarity``. What kind of
        rule holds is then learned, and carried to new objects.

    References
    ----------
    After Yuille & Lu (2007), as Lucas (2010) proposes under "Towards a more general model of
    functional form learning". The prior is this package's own.

    Examples
    --------
    >>> from causal_theories import infer
    >>> posterior = infer(NoisyLogical(), "A+*4 B+*4 AB-*4 {}-*4")
    >>> posterior.best().name
    'A & ~B | B & ~A'
    """

    strength: Parameter = 0.9
    background: Parameter = 0.05
    rarity: Parameter | Mapping[Any, Parameter] = 0.2
    max_literals: int | None = 2
    by_shape: bool = False
    limits: ClassVar = dict.fromkeys(["strength", "background", "rarity"], PROBABILITY)

    def __post_init__(self) -> None:
        fields = vars(self)  # a frozen dataclass can be set only through this
        if self.max_literals is not None:
            fields["max_literals"] = whole(self.max_literals, "max_literals")
        fields["by_shape"] = bool(truth(self.by_shape, "by_shape"))
        if isinstance(self.rarity, Mapping):
            fields["rarity"] = {_shape(key): value for key, value in self.rarity.items()}
        super().__post_init__()
        for name in ("strength", "background"):
            if isinstance(fields[name], Mapping):
                raise BadInput(f"All terms share one {name}. Give a number or a prior.")
        if self.by_shape and is_prior(self.rarity):
            fields["rarity"] = dict.fromkeys(self._shapes(), self.rarity)
        if isinstance(self.rarity, Mapping):
            shapes = self._shapes()
            require_known(self.rarity, shapes, "shape in rarity:", "Check it against max_literals.")
            require_known(shapes, self.rarity, "rarity for the shape", "Give each shape one.")

    def _shapes(self) -> list[str]:
        if self.max_literals is None or self.max_literals > _LONGEST_SHAPE:
            raise BadInput(
                f"A rarity for each shape needs max_literals, from 1 to {_LONGEST_SHAPE}."
            )
        return shapes_up_to(self.max_literals)

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        """A shape belongs to no one set of objects, so its rarity transfers."""
        return tuple(slot._replace(local=False) for slot in slots_in(self, (), ""))

    def problem(self, system: System) -> Problem:
        return CircuitProblem(self, system)


def _shape(key: Any) -> str:
    """Spell a key of ``rarity`` with its plus signs first."""
    if isinstance(key, str) and set(key) <= set("+-"):
        return shape_name(key.count("+"), key.count("-"))
    if isinstance(key, tuple) and len(key) == 2:
        counts = [whole(count, f"Each count of the shape {key}", 0) for count in key]
        if sum(counts) <= _LONGEST_SHAPE:
            return shape_name(*counts)
    raise BadInput(
        f"rarity has the key {key!r}, but its keys are shapes of up to {_LONGEST_SHAPE} literals. "
        "That of A & ~B is '+-', or (1, 1)."
    )
