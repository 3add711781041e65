"""A graph theory applied to one set of variables: which links may exist, and how likely each is."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING

from ...errors import BadInput, require_known
from ...evidence.names import EFFECT
from ...evidence.notation import Link
from ...numerics import Array
from ...parameters import Path
from ...priors import Discrete, Parameter, is_prior
from ..base import form_path, with_forms_for
from ..system import System
from .options import GENERATIVE, LINK_KINDS, NO_LINK, PREVENTIVE

if TYPE_CHECKING:
    from .theory import GraphTheory, Relation

_EVEN_CHANCE = 0.5  # of each link where there are no relations, which makes all DAGs equally likely

HAS_OR_NOT = Discrete([0, 1])
"""Lists the two values of an attribute. Its true prior may be uncertain, and is applied later."""


class Ontology:
    """Its methods take the theory bound to a batch, and find each part by its path there.

    Attributes
    ----------
    types
        Each variable's type, in the variables' order.
    sources
        The variables of the types that no relation points at.
    kinds
        For each variable and each of its possible parents, the kinds that their link may be.
    form_paths
        Where each form is, for the variables that are not sources.
    attributes
        Where the prior of each (object, attribute) is.
    """

    def __init__(self, theory: GraphTheory, system: System) -> None:
        self.theory = theory
        self.types = types = _types(theory, system)
        caused = {relation.effect for relation in theory.relations}
        self.sources = [name for name in types if theory.relations and types[name] not in caused]
        self.form_paths = {
            name: form_path(theory.form, name, types[name])
            for name in types
            if name not in self.sources
        }
        self.attributes: dict[tuple[str, str], Path] = {
            (name, attribute.name): self._entry(("attributes", place, "prior"), name)
            for place, attribute in enumerate(theory.attributes)
            for name in types
            if types[name] == attribute.of
        }
        self.kinds: dict[str, dict[str, list[int]]] = {name: {} for name in types}
        self._prior_paths: dict[Link, Path] = {}
        self._needs: dict[Link, list[tuple[str, str]]] = {}
        self._add_links()

    def _entry(self, path: Path, name: str, link: Link | None = None) -> Path:
        """The path of a prior or, if that is a mapping, of its entry for the link or the name."""
        prior = self.theory.value_at(path)
        if not isinstance(prior, Mapping):
            return path
        key = link if link in prior else name
        owner = self.theory.value_at(path[:-1]).name
        mend = f"Add an entry for {link!r} or for {name!r}." if link else "Add an entry for it."
        require_known([key], prior, f"key in the prior of {owner}:", mend)
        return (*path, key)

    def _add_links(self) -> None:
        theory, types = self.theory, self.types
        places = {(r.cause, r.effect): place for place, r in enumerate(theory.relations)}
        if places:
            related = [kind for pair in places for kind in pair]
            mend = "objects= maps each variable to a type that a relation names."
            require_known(types.values(), related, "type", mend)
        constrained = [name for link in (*theory.required, *theory.forbidden) for name in link]
        require_known(constrained, types, "variable")
        for cause in types:
            for effect in types:
                link, place = (cause, effect), places.get((types[cause], types[effect]))
                if cause == effect or link in theory.forbidden:
                    continue
                if place is not None:
                    self._add_related_link(link, place)
                elif not places:
                    required = link in theory.required
                    self.kinds[effect][cause] = [GENERATIVE] if required else [NO_LINK, GENERATIVE]
        for cause, effect in theory.required:
            if cause not in self.kinds[effect]:
                raise BadInput(
                    f"The link from {cause!r} to {effect!r} is required, but is forbidden or has "
                    "no relation. Add a relation for it, or drop it from required=."
                )

    def _add_related_link(self, link: Link, place: int) -> None:
        cause, effect = link
        relation: Relation = self.theory.relations[place]
        certain = link in self.theory.required
        if not certain:
            path = self._prior_paths[link] = self._entry(("relations", place, "prior"), cause, link)
            self._needs[link] = [
                (cause, need) if (cause, need) in self.attributes else (effect, need)
                for need in relation.needs
            ]
            certain = self.theory.value_at(path) == 1 and not relation.needs
        signs = (
            [GENERATIVE, PREVENTIVE] if relation.sign == "unknown" else LINK_KINDS[relation.sign]
        )
        self.kinds[effect][cause] = signs if certain else [NO_LINK, *signs]

    def for_these_variables(self) -> GraphTheory:
        """The theory with the parameters that these variables need, and only those.

        Entries of mappings for other variables go. Each attribute of each object is added.
        """
        theory = with_forms_for(self._separated(), self.form_paths, self.kinds)
        used = {*self._prior_paths.values(), *self.attributes.values()}
        for field in ("relations", "attributes"):
            for place, part in enumerate(theory.value_at((field,))):
                if isinstance(part.prior, Mapping):
                    path = (field, place, "prior")
                    kept = {key: p for key, p in part.prior.items() if (*path, key) in used}
                    theory = theory.bound({path: kept})
        return theory.bound({("has",): dict.fromkeys(self.attributes, HAS_OR_NOT)})

    def _separated(self) -> GraphTheory:
        """The theory with a mapping in each ``separate`` field: by link, or else by effect."""
        mappings: dict[Path, dict[str | Link, Parameter]] = {}
        for field in self.theory.separate:
            for name, path in self.form_paths.items():
                form = self.theory.value_at(path)
                if not is_prior(prior := getattr(form, field, None)):
                    continue
                keys: list[str | Link] = [name]
                if field in form.per_cause:
                    keys = [(cause, name) for cause in self.kinds[name]]
                elif field == "prevention":
                    keys = [
                        (c, name) for c, kinds in self.kinds[name].items() if PREVENTIVE in kinds
                    ]
                mappings.setdefault((*path, field), {}).update(dict.fromkeys(keys, prior))
        return self.theory.bound(mappings)

    def prior_key(self, link: Link) -> Hashable:
        """Links with the same key have the same `link_chance`, whatever the parameters are."""
        if link not in self._prior_paths:
            return float(self.link_chance(self.theory, link))
        prior = self.theory.value_at(self._prior_paths[link])
        return self._prior_paths[link] if is_prior(prior) else prior, *self._needs[link]

    def share_left_by_cause(self, link: Link) -> float:
        """The share of its family's options that one value of its cause's attribute leaves.

        Without the attribute the link is absent, which rules out half. With it, a prior of 1 rules
        out the other half. This is the mean over the two.
        """
        if not any(owner == link[0] for owner, _ in self._needs.get(link, ())):
            return 1.0
        return 1 / 2 if self.theory.value_at(self._prior_paths[link]) == 1 else 3 / 4

    def link_chance(self, theory: GraphTheory, link: Link) -> Array | float:
        """The prior probability of a link given the attributes, before cycles are ruled out."""
        if link not in self._prior_paths:
            return 1.0 if link in theory.required else _EVEN_CHANCE
        chance = theory.value_at(self._prior_paths[link])
        for attribute in self._needs[link]:
            chance = chance * theory.has[attribute]
        return chance


def _types(theory: GraphTheory, system: System) -> dict[str, str]:
    """Each variable's type. One that was given none is its own."""
    variables, given = list(system.objects), system.objects.types
    untyped = not (given or theory.relations)
    if system.trials.places_objects and untyped and EFFECT not in variables:
        variables.append(EFFECT)
    if not variables:
        raise BadInput("A GraphTheory needs variables. Give trials, or list them in objects=.")
    return {name: given.get(name, name) for name in variables}
