"""Theories as ontologies: types of thing, their hidden attributes, and what may cause what."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

import numpy as np

from ...errors import BadInput, TooLarge, require_known, whole
from ...evidence.notation import SIGNS, Link
from ...forms import Form
from ...numerics import Array
from ...parameters import PROBABILITY, Parameterised
from ...priors import Component, Parameter
from ..base import Theory, require_form
from ..problem import Problem
from ..system import System
from .large import LargeGraphProblem, large_if_sampled
from .own_parameters import with_own_parameters_inside
from .problem import GraphProblem

Part = TypeVar("Part")


@dataclass(frozen=True, repr=False)
class Relation(Parameterised):
    """Each thing of one type may cause each thing of another, independently.

    Parameters
    ----------
    cause, effect
        Types. Where ``objects=`` gives no types, each variable is its own type.
    prior
        The probability of each such link: 1 requires them all. A mapping gives one for each
        (cause, effect) pair of variables, or for each cause.
    sign
        ``"generative"``, ``"preventive"``, or ``"unknown"`` for either with equal probability.
    needs
        Hidden attributes without which there is no link. Each is the cause's if it has the cause's
        type, and otherwise the effect's.
    """

    cause: str
    effect: str
    prior: Parameter | Mapping[str | Link, Parameter] = 0.5
    sign: str = "generative"
    needs: Sequence[str] = ()
    limits: ClassVar = {"prior": PROBABILITY}

    def __post_init__(self) -> None:
        super().__post_init__()
        require_known([self.sign], (*SIGNS, "unknown"), "sign")
        needs = [self.needs] if isinstance(self.needs, str) else self.needs
        vars(self).update(
            cause=_name(self.cause, "A relation's cause"),
            effect=_name(self.effect, "A relation's effect"),
            needs=_list_of(str, needs, "needs"),
        )

    @property
    def name(self) -> str:
        """As in the names of parameters."""
        return f"{self.cause}->{self.effect}"


@dataclass(frozen=True, repr=False)
class Attribute(Parameterised):
    """A hidden property, such as being a blicket, that things of one type may have.

    Parameters
    ----------
    name
        As in a relation's ``needs``.
    of
        The type.
    prior
        The probability that a thing has it: one for all, or a mapping with one for each thing.
    """

    name: str
    of: str
    prior: Parameter | Mapping[str, Parameter] = 0.5
    limits: ClassVar = {"prior": PROBABILITY}

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(
            name=_name(self.name, "An attribute's name"), of=_name(self.of, "An attribute's type")
        )


@dataclass(frozen=True, repr=False)
class GraphTheory(Theory):
    """Every acyclic graph of the links that the relations allow, on binary variables.

    Parameters
    ----------
    relations
        What may cause what. With none, every DAG on the variables is equally likely.
    form
        One form for all effects, or a mapping from each type of effect to its form.
    rates
        How often a source is on, by type or by variable. A source is a variable of a type that no
        relation points at. Each has a rate of its own, which is uniform by default.
    attributes
        Hidden properties that relations may need.
    required, forbidden
        (cause, effect) pairs of variables whose link must exist, or cannot.
    max_parents
        The most direct causes that any variable may have.
    separate
        Fields of the form, such as ``"background"``, of which each variable has its own value, with
        the prior that the form gives. A ``"strength"`` or ``"prevention"`` belongs to a link.
    """

    relations: Sequence[Relation] = ()
    form: Form | Mapping[str, Form] = None  # type: ignore[assignment]  # required, but not first
    rates: Mapping[str, Parameter] = field(default_factory=dict)
    attributes: Sequence[Attribute] = ()
    required: Sequence[Link] = ()
    forbidden: Sequence[Link] = ()
    max_parents: int | None = None
    separate: str | Sequence[str] = ()
    limits: ClassVar = {"rates": PROBABILITY}

    has: ClassVar[Mapping[tuple[str, str], Array]] = {}
    """In a bound theory, 1 or 0 for each (object, attribute)."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_form(self.form, several=True)
        vars(self).update(
            relations=_list_of(Relation, self.relations, "relations"),
            attributes=_list_of(Attribute, self.attributes, "attributes"),
            required=_links(self.required, "required"),
            forbidden=_links(self.forbidden, "forbidden"),
            separate=_separate_fields(self.separate, self.form),
        )
        if self.max_parents is not None:
            vars(self)["max_parents"] = whole(self.max_parents, "max_parents")
        if not isinstance(self.rates, Mapping):
            raise BadInput("rates= maps each type of source to its rate, as in {'habit': 0.3}.")
        if len({relation.name for relation in self.relations}) < len(self.relations):
            raise BadInput("Two relations join the same types. Use one, with sign='unknown'.")
        if len({(each.name, each.of) for each in self.attributes}) < len(self.attributes):
            raise BadInput("Two attributes of one type have the same name. Keep one.")
        for relation in self.relations:
            ends = (relation.cause, relation.effect)
            available = [attribute.name for attribute in self.attributes if attribute.of in ends]
            require_known(relation.needs, available, f"attribute of {relation.name}:")

    def problem(self, system: System) -> Problem:
        try:
            problem = GraphProblem(self, system)
        except TooLarge as refusal:
            return LargeGraphProblem(self, system, str(refusal))
        return large_if_sampled(with_own_parameters_inside(problem))


def _separate_fields(given: Any, form: Form | Mapping[str, Form]) -> tuple[str, ...]:
    names = _list_of(str, [given] if isinstance(given, str) else given, "separate")
    forms = list(form.values()) if isinstance(form, Mapping) else [form]
    for name in names:
        require_known([name], [f for each in forms for f in vars(each) if f != "slots"], "field")
        values = [vars(each).get(name) for each in forms]
        if any(isinstance(value, Component) for value in values):
            raise BadInput(
                f"separate= names {name!r}, which is part of a joint prior. Give each variable a "
                "form with a joint prior of its own, as in form={'x': ..., 'y': ...}."
            )
        if any(isinstance(value, tuple) for value in values):
            raise BadInput(
                f"separate= names {name!r}, which is a list. Give each variable its own form, as "
                "in form={'x': ..., 'y': ...}."
            )
    return names


def _name(given: Any, what: str) -> str:
    if np.iterable(given) and not isinstance(given, str):
        raise BadInput(f"{what} must be one name, not {given!r}. Write one of these for each name.")
    return str(given)


def _list_of(kind: type[Part], given: Any, argument: str) -> tuple[Part, ...]:
    if np.iterable(given) and not isinstance(given, Mapping):
        parts = tuple(given)
        if all(isinstance(part, kind) for part in parts):
            return parts
    raise BadInput(f"{argument}= takes a list of {kind.__name__}, not {given!r}.")


def _links(given: Any, argument: str) -> tuple[Link, ...]:
    # A dict is refused because its values, which might say False, would be ignored.
    if np.iterable(given) and not isinstance(given, dict):
        pairs = [tuple(p) if np.iterable(p) and not isinstance(p, str) else () for p in given]
        if all(len(pair) == 2 for pair in pairs):
            return tuple((str(cause), str(effect)) for cause, effect in pairs)
    raise BadInput(f"{argument}= takes a list of pairs, such as [('x', 'y')], not {given!r}.")
