"""A graph theory bound to variables and trials: all that needs no sum over the graphs."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...errors import BadInput, require_known, truth
from ...evidence.kinds import Observation, Trial
from ...evidence.notation import Link, label_links
from ...evidence.signed_links import SignedLinks
from ...forms import ByCount, Form
from ...integration.sampling import Particles
from ...networks.likelihood import log_likelihoods
from ...networks.tables import Tables, ancestral, signed_tables
from ...numerics import Array, finite, stacked
from ..abilities import HasAttributes, HasInnerParameters, HasUniformRates, Samplable
from ..problem import Known, Problem, require_columns, sole_effect
from ..system import System
from .families import Family
from .link_priors import LinkPriors
from .ontology import Ontology
from .options import NO_LINK, PREVENTIVE
from .particles import GraphParticles, can_be_sampled
from .sources import SourceCounts, source_rates

if TYPE_CHECKING:
    from networkx import DiGraph

    from .theory import GraphTheory

Options = tuple[int, ...]
"""A structure: the number of one option for each variable's family."""

_SOURCE_FORM = ByCount([0.5])  # a source's rate takes the place of its one entry


class GraphModel(Problem, HasAttributes, HasInnerParameters, HasUniformRates, Samplable):
    """Each attribute of each object is a parameter of this system, with the values 0 and 1.

    Attributes
    ----------
    families
        One for each variable, in order.
    complete_trials, incomplete_trials
        The repeats of the trials that have no `unseen_ancestors`, and of those that have some.
    source_counts
        For each source whose rate is integrated in closed form.
    """

    theory: GraphTheory
    source_counts: dict[str, SourceCounts]
    engines = ("family scores", "listed graphs")
    source: GraphTheory

    def __init__(self, theory: GraphTheory, system: System) -> None:
        super().__init__(theory, system)
        self.ontology = ontology = Ontology(theory, system)
        self.variables = list(ontology.types)
        self.attributes = ontology.attributes
        self.parents = {name: list(kinds) for name, kinds in ontology.kinds.items()}
        self.links = [(parent, name) for name in self.variables for parent in self.parents[name]]
        self.preventable = [(a, b) for a, b in self.links if PREVENTIVE in ontology.kinds[b][a]]
        self.effect = sole_effect(self.variables, self.links)

        self.theory = ontology.for_these_variables()
        self.families = [self._family(name) for name in self.variables]
        self.complete_trials, self.incomplete_trials = self._sorted_trials()
        self.known = self.resolve(system.known)
        for (cause, effect), value in self.known.items():
            if (cause, effect) not in self.attributes:
                self.families[self.variables.index(effect)].know(cause, value)

        left_out = {name for t in self.incomplete_trials for name in self.unseen_ancestors(t)}
        trials = self.complete_trials | self.incomplete_trials
        rates, self.source_counts = source_rates(ontology, trials, left_out)
        self.theory = self.theory.bound({("rates",): rates})
        self._inner_rates = {name: counts.mean for name, counts in self.source_counts.items()}

    def _family(self, name: str) -> Family:
        paths = self.ontology.form_paths
        form = self.theory.value_at(paths[name]) if name in paths else _SOURCE_FORM
        family = Family(name, self.ontology.kinds[name], form, self.theory.max_parents)
        if not family.numbering.size:
            raise BadInput(
                f"{name!r} must have more causes than max_parents={self.theory.max_parents}. Raise "
                "that limit, or require fewer links."
            )
        return family

    def resolve(self, known: Mapping[Any, Any]) -> Known:
        """A key may also be an (object, attribute) pair."""
        links = {key: value for key, value in known.items() if key not in self.attributes}
        resolved = super().resolve(links)
        for key, value in known.items():
            if key in self.attributes:
                resolved[key] = truth(value, f"What is known of {key}")
        return resolved

    # Trials.

    def observation(self, trial: Trial) -> Observation:
        row = super().observation(trial)
        require_known([name for name, _ in row.do + row.seen], self.parents, "variable")
        row.require_binary()
        return row

    def unseen_ancestors(self, trial: Observation) -> list[str]:
        """The unseen variables that may bear on what was seen."""
        forced, seen = dict(trial.do), dict(trial.seen)
        if len(forced) + len(seen) == len(self.parents):
            return []
        cut = {name: () if name in forced else parents for name, parents in self.parents.items()}
        return [name for name in ancestral(cut, seen) if name not in forced and name not in seen]

    def columns_of(self, family: Family) -> list[int]:
        """Where a family's possible parents are among the variables."""
        return [self.variables.index(parent) for parent in family.parents]

    def encode(self, trials: Sequence[Observation]) -> tuple[Array, Array]:
        """Each variable's value (0 if unknown), and whether it was seen, as (trials, variables)."""
        values, seen = [], []
        for trial in trials:
            shown = dict(trial.seen)
            known = shown | dict(trial.do)
            values.append([known.get(name, 0) for name in self.variables])
            seen.append([name in shown for name in self.variables])
        shape = (len(trials), len(self.variables))
        return np.array(values, int).reshape(shape), np.array(seen, bool).reshape(shape)

    def filled(self, trial: Observation) -> tuple[Array, Array]:
        """`encode`, with a row for each fill of the unseen ancestors. Blank i is a row's bit i."""
        unseen = [self.variables.index(name) for name in self.unseen_ancestors(trial)]
        values, scored = (row.repeat(2 ** len(unseen), 0) for row in self.encode([trial]))
        values[:, unseen] = np.arange(len(values))[:, None] >> np.arange(len(unseen)) & 1
        scored[:, unseen] = True
        return values, scored

    def _sorted_trials(self) -> tuple[dict[Observation, int], dict[Observation, int]]:
        """The repeats of the complete trials, and of the incomplete ones."""
        require_columns(self.system.trials, self.variables)
        complete: dict[Observation, int] = {}
        incomplete: dict[Observation, int] = {}
        for trial, repeats in self.system.trials.tally.items():
            row = self.observation(trial)
            tally = incomplete if self.unseen_ancestors(row) else complete
            tally[row] = tally.get(row, 0) + repeats
        return complete, incomplete

    # Parameters.

    def form_of(self, theory: GraphTheory, name: str) -> Form:
        """The form of one variable."""
        if name in self.ontology.form_paths:
            return theory.value_at(self.ontology.form_paths[name]).at(name, self.parents[name])
        rate = self._inner_rates[name] if name in self._inner_rates else theory.rates[name]
        return _SOURCE_FORM.bound({("table", 0): rate})

    def forms(self, theory: GraphTheory) -> list[Form]:
        """The form of each variable."""
        return [self.form_of(theory, name) for name in self.variables]

    def settled(
        self, theory: GraphTheory, structures: Sequence[Options], rng: np.random.Generator
    ) -> Self:
        other = copy.copy(self)
        other._inner_rates = {
            name: rng.beta(on + 1, off + 1) for name, (off, on) in self.source_counts.items()
        }
        return other

    def chances(self, theory: GraphTheory) -> Array:
        pairs = zip(self.families, self.forms(theory))
        return stacked([family.chances(form) for family, form in pairs])

    def link_chances(self, theory: GraphTheory, family: Family) -> list[Array | float]:
        """The prior probability of the link from each possible parent."""
        return [self.ontology.link_chance(theory, (p, family.name)) for p in family.parents]

    def log_likelihood_by_network(
        self, theory: GraphTheory, structures: Sequence[Options], trials: Mapping[Observation, int]
    ) -> Array:
        """Of some trials with their repeats, as (structures, batch), from each one's own tables."""
        repeats = np.array(list(trials.values()), float)
        networks = (self.tables(theory, structure) for structure in structures)
        return stacked([repeats[None] @ finite(log_likelihoods(n, list(trials))) for n in networks])

    @cached_property
    def log_source_correction(self) -> float:
        """What turns the likelihood at the sources' mean rates into their evidence."""
        return sum(counts.log_correction for counts in self.source_counts.values())

    def with_rates_as_parameters(self, sources: Collection[str]) -> Problem:
        from scipy.stats import uniform

        rates = {**self.source.rates, **dict.fromkeys(sources, uniform())}
        return self.source.bound({("rates",): rates}).problem(self.system)

    @cached_property
    def link_priors(self) -> LinkPriors:
        """The prior, as the sampler needs it."""
        return LinkPriors(self)

    def particles(self) -> Particles[Problem] | None:
        return GraphParticles(self) if can_be_sampled(self) else None

    # Structures.

    def link_kinds(self, structures: Sequence[Options]) -> Array:
        """The kind of each of the `links` in each structure, as (structures, links)."""
        numbers = np.array(structures, np.int64).reshape(-1, len(self.families)).T
        return np.hstack([f.numbering.options(row) for f, row in zip(self.families, numbers)])

    def structures_with(self, kinds: Array) -> list[Options]:
        """The inverse of `link_kinds`."""
        parts = np.split(kinds, np.cumsum([len(f.parents) for f in self.families[:-1]]), axis=1)
        numbers = [f.numbering.numbers(part).tolist() for f, part in zip(self.families, parts)]
        return list(zip(*numbers))

    def signed(self, structure: Options) -> dict[Link, bool]:
        """Each link of a structure, and whether it is preventive."""
        return {
            (parent, family.name): kind == PREVENTIVE
            for family, option in zip(self.families, structure)
            for parent, kind in zip(family.parents, family.numbering.option(option))
            if kind != NO_LINK
        }

    def _signs(self, structure: Options) -> dict[Link, str]:
        return {
            link: "preventive" if prevents else "generative"
            for link, prevents in self.signed(structure).items()
        }

    def links_of(self, structure: Options) -> list[Link]:
        return list(self.signed(structure))

    def public(self, structure: Options) -> frozenset[Link]:
        if self.preventable:
            return SignedLinks(self._signs(structure))
        return frozenset(self.signed(structure))

    def label(self, structure: Options) -> str:
        return label_links(self._signs(structure))

    def graph(self, structure: Options) -> DiGraph:
        graph = super().graph(structure)
        for link, sign in self._signs(structure).items():
            graph.edges[link]["sign"] = sign
        return graph

    def tables(self, theory: GraphTheory, structure: Options) -> Tables:
        forms = dict(zip(self.variables, self.forms(theory)))
        return signed_tables(forms, self.signed(structure))
