"""Theories as ontologies: types of thing, their hidden attributes, and what may cause what."""

from __future__ import annotations

import copy
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from ...errors import BadInput, require_known, truth
from ...evidence.names import EFFECT
from ...evidence.notation import SIGNS, Link
from ...forms import ByCount, Form
from ...numerics import finite, log
from ...parameters import PROBABILITY, Parameterised
from ...priors import Discrete, Parameter
from ..abilities import HasAttributes, HasInnerParameters, HasUniformRates
from ..base import Theory, form_path, require_form, with_forms_for
from ..problem import Problem
from ..system import System
from .families import GENERATIVE, LINK_KINDS, NO_LINK, PREVENTIVE, Family
from .problem import GraphProblem


@dataclass(frozen=True, repr=False)
class Relation(Parameterised):
    """Each thing of one type may cause each thing of another, independently.

    Parameters
    ----------
    cause, effect
        Types. Where ``objects=`` gives no types, each variable is its own type.
    prior
        The probability of each such link: 1 requires them all.
    sign
        ``"generative"``, ``"preventive"``, or ``"unknown"`` for either with equal probability.
    needs
        Hidden attributes without which there is no link. Each is the cause's if it has the cause's
        type, and otherwise the effect's.
    """

    cause: str
    effect: str
    prior: Parameter = 0.5
    sign: str = "generative"
    needs: Sequence[str] = ()
    limits: ClassVar = {"prior": PROBABILITY}

    def __post_init__(self) -> None:
        super().__post_init__()
        require_known([self.sign], (*SIGNS, "unknown"), "sign")
        vars(self)["needs"] = (self.needs,) if isinstance(self.needs, str) else tuple(self.needs)

    @property
    def name(self) -> str:
        return f"{self.cause}->{self.effect}"


@dataclass(frozen=True, repr=False)
class Attribute(Parameterised):
    """A hidden property, such as being a blicket, that each thing of a type has with ``prior``."""

    name: str
    of: str
    prior: Parameter = 0.5
    limits: ClassVar = {"prior": PROBABILITY}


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
    """

    relations: Sequence[Relation] = ()
    form: Form | Mapping[str, Form] = None  # type: ignore[assignment]
    rates: Mapping[str, Parameter] = field(default_factory=dict)
    attributes: Sequence[Attribute] = ()
    required: Sequence[Link] = ()
    forbidden: Sequence[Link] = ()
    limits: ClassVar = {"rates": PROBABILITY}
    has: ClassVar[Mapping[Link, Any]] = {}  # a problem binds each object's attributes here

    def __post_init__(self) -> None:
        super().__post_init__()
        require_form(self.form, several=True)
        for name, kind in (("relations", Relation), ("attributes", Attribute)):
            given = getattr(self, name)
            if not (np.iterable(given) and all(isinstance(item, kind) for item in given)):
                raise BadInput(f"{name}= takes a list of {kind.__name__}, not {given!r}.")
            vars(self)[name] = tuple(given)
        for name in ("required", "forbidden"):
            if any(isinstance(pair, str) or len(pair) != 2 for pair in getattr(self, name)):
                raise BadInput(f"{name}= takes a list of pairs, such as [('x', 'y')].")
            vars(self)[name] = tuple((str(a), str(b)) for a, b in getattr(self, name))
        if not isinstance(self.rates, Mapping):
            raise BadInput("rates= maps each type of source to its rate, as in {'habit': 0.3}.")
        if len({relation.name for relation in self.relations}) < len(self.relations):
            raise BadInput("Two relations join the same types. Use one, with sign='unknown'.")
        for relation in self.relations:
            own = [a.name for a in self.attributes if a.of in (relation.cause, relation.effect)]
            require_known(relation.needs, own, f"attribute of {relation.name}:")

    def problem(self, system: System) -> Problem:
        return _TypedProblem(self, system)


_RATE = ByCount([0.5])
_EITHER = Discrete([0, 1])


class _TypedProblem(GraphProblem, HasAttributes, HasInnerParameters, HasUniformRates):
    """Each attribute of each object is a parameter of this system, with the values 0 and 1."""

    def __init__(self, theory: GraphTheory, system: System) -> None:
        super().__init__(theory, system)
        objects, types = list(system.objects), system.objects.types
        placed = system.trials.places_objects
        if placed and EFFECT not in objects and not (types or theory.relations):
            objects.append(EFFECT)
        if not objects:
            raise BadInput("A GraphTheory needs variables. Give trials, or list them in objects=.")
        self.types = types = {name: types.get(name, name) for name in objects}
        self.rules = self._rules()
        caused = {relation.effect for relation in theory.relations}
        sources = [name for name in objects if theory.relations and types[name] not in caused]
        self.paths = {v: form_path(theory.form, v, types[v]) for v in objects if v not in sources}
        self.attributes: dict[Link, int] = {
            (name, attribute.name): i
            for i, attribute in enumerate(theory.attributes)
            for name in objects
            if types[name] == attribute.of
        }
        kinds: dict[str, dict[str, list[int]]] = {name: {} for name in objects}
        for link in self.rules:
            kinds[link[1]][link[0]] = self._kinds(link)
        self.theory = with_forms_for(theory, self.paths, kinds)
        self.describe([Family(v, kinds[v], self._named(v)) for v in objects])
        self.known = self.resolve(system.known)
        for (cause, effect), value in self.known.items():
            if (cause, effect) not in self.attributes:
                self.families[objects.index(effect)].know(cause, value)
        rates = self._rates(sources)
        self.theory = self.theory.bound(
            {("rates",): rates, ("has",): dict.fromkeys(self.attributes, _EITHER)}
        )

    def _rules(self) -> dict[Link, int | None]:
        """Each link that may exist, and the place of its relation."""
        theory, types = self.source, self.types
        places = {(r.cause, r.effect): i for i, r in enumerate(theory.relations)}
        if places:
            mend = "objects= maps each variable to a type that a relation names."
            require_known(
                types.values(), {kind: 0 for pair in places for kind in pair}, "type", mend
            )
        require_known(
            (v for pair in theory.required + theory.forbidden for v in pair), types, "variable"
        )
        rules = {
            (a, b): places.get((types[a], types[b]))
            for a in types
            for b in types
            if a != b and (a, b) not in theory.forbidden
            if not places or (types[a], types[b]) in places
        }
        for cause, effect in set(theory.required) - set(rules):
            raise BadInput(
                f"The link from {cause!r} to {effect!r} is required, but is forbidden or has no "
                "relation. Add a relation for it, or drop it from required=."
            )
        return rules

    def _kinds(self, link: Link) -> list[int]:
        place = self.rules[link]
        relation = _ANY_LINK if place is None else self.source.relations[place]
        signs = LINK_KINDS.get(relation.sign, [GENERATIVE, PREVENTIVE])
        certain = link in self.source.required or (relation.prior == 1 and not relation.needs)
        return signs if certain else [NO_LINK, *signs]

    def _named(self, name: str) -> tuple[bool, bool]:
        form = self.theory.value_at(self.paths[name]) if name in self.paths else _RATE
        return form.individual, isinstance(form.blocking, Mapping)

    def _rates(self, sources: list[str]) -> dict[str, Any]:
        """Each source's rate, except uniform ones that are always seen: they have a closed form."""
        given, rates = self.source.rates, {}
        kinds = {r.cause for r in self.source.relations} - {r.effect for r in self.source.relations}
        mend = "A rate is for a type, or a variable, that nothing causes."
        require_known(given, [*kinds, *sources], "key in rates:", mend)
        trials = [(self.observation(t), repeats) for t, repeats in self.system.trials.tally.items()]
        unseen = {name for trial in self.incomplete_trials for name in self.unseen_ancestors(trial)}
        self.source_counts: dict[str, list[int]] = {}
        for name in sources:
            if name in given or self.types[name] in given:
                rates[name] = given[name if name in given else self.types[name]]
            elif name in unseen:
                from scipy.stats import uniform

                rates[name] = uniform()
            else:
                self.source_counts[name] = [
                    sum(n for t, n in trials if (name, s) in t.seen) for s in (0, 1)
                ]
        # The mean of such a rate predicts one trial exactly. A constant mends the evidence.
        self.means = {
            name: (on + 1) / (off + on + 2) for name, (off, on) in self.source_counts.items()
        }
        self.correction = sum(
            math.lgamma(off + 1) + math.lgamma(on + 1) - math.lgamma(off + on + 2)
            - off * math.log1p(-mean) - on * math.log(mean)
            for (off, on), mean in zip(self.source_counts.values(), self.means.values())
        )  # fmt: skip
        return rates

    def resolve(self, known: Mapping[Any, Any]) -> dict[Link, Any]:
        had = {
            key: truth(known[key], f"What is known of {key}")
            for key in known
            if key in self.attributes
        }
        return super().resolve({key: known[key] for key in known if key not in had}) | had

    def form_of(self, theory: Any, name: str) -> Any:
        if name in self.paths:
            return theory.value_at(self.paths[name]).at(name, self.parents[name])
        return _RATE.bound({("table", 0): self.means.get(name, theory.rates.get(name))})

    def chance_of(self, theory: Any, link: Link) -> Any:
        place = self.rules[link]
        relation = _ANY_LINK if place is None else theory.relations[place]
        if link in theory.required:
            return 1.0
        has = (
            theory.has.get((link[0], need), theory.has.get((link[1], need)))
            for need in relation.needs
        )
        return math.prod(has, start=relation.prior)

    def constant(self, theory: Any) -> Any:
        total = self.correction
        for key, place in self.attributes.items():
            has, prior = theory.has[key], theory.attributes[place].prior
            fits = has == self.known[key] if key in self.known else 1
            # The factor 2 undoes the equal weights with which the two values are listed.
            total = total + finite(log(2 * np.where(has, prior, 1 - prior) * fits))
        return total

    def with_rates_as_parameters(self, sources: Collection[str]) -> Problem:
        from scipy.stats import uniform

        rates = {**self.source.rates, **dict.fromkeys(sources, uniform())}
        return self.source.bound({("rates",): rates}).problem(self.system)

    def settled(self, rng: np.random.Generator) -> Self:
        other = copy.copy(self)
        other.means = {
            name: rng.beta(on + 1, off + 1) for name, (off, on) in self.source_counts.items()
        }
        return other


_ANY_LINK = Relation("", "")
