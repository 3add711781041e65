"""Family scores for a batch of parameters, and the sums that they give with no list of graphs.

Where trials have blanks, the scores have a column for each pair of a completion and one of the
batch. The completion varies slowest.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...errors import BadInput
from ...numerics import BLOCK, IMPOSSIBLE, Array, finite, log, restored
from .completions import Completions
from .components import REQUIRED_CYCLE, StrongComponent, cyclic_groups, log_total
from .families import ALL, Responds, Rows
from .ontology import HAS_OR_NOT

if TYPE_CHECKING:
    from .model import GraphModel
    from .theory import GraphTheory


# The prior's total is a sum over the graphs of its own, and the same in call after call.
_last_fixed_prior: dict[str, tuple[object, tuple[list[Array], Array]]] = {}


class Scores(NamedTuple):
    """The log joint of a graph and a completion is ``shared`` plus one row from each family."""

    families: list[Array]  # each (options, columns), or with one column for them all
    shared: Array  # (completions, batch)
    completions: Completions


class FamilyScorer:
    """Scores the families of one model.

    Attributes
    ----------
    components
        The strongly connected components of the families.
    footprint
        The floats that one sum holds for each column.
    """

    def __init__(self, model: GraphModel) -> None:
        self.model, self.families = model, model.families
        self.components = [StrongComponent(g, self.families) for g in cyclic_groups(self.families)]
        values, seen = model.encode(list(model.complete_trials))
        repeats = np.array(list(model.complete_trials.values()), float)
        for place, family in enumerate(self.families):
            rows = values[seen[:, place]]
            patterns = rows[:, model.columns_of(family)]
            family.observe(patterns, rows[:, place], repeats[seen[:, place]])
        self.footprint = sum(family.footprint for family in self.families)
        self.footprint += sum(component.footprint for component in self.components)
        self.every_option: list[Rows] = [ALL] * len(self.families)

    def possible_options(self, theory: GraphTheory) -> list[Rows]:
        """Each family's options, less those that the attributes rule out for the whole batch.

        Neighbours in a batch share most of their attributes, so few options are left. A sum over
        DAGs is no cheaper for it, and so keeps them all.
        """
        options = list(self.every_option)
        for component in self.components if self.model.attributes else ():
            if not component.cyclic:
                family = self.families[component.places[0]]
                chances = self.model.link_chances(theory, family)
                options[component.places[0]] = family.possible_options(chances)
        return options

    def prior(self, theory: GraphTheory, options: Sequence[Rows]) -> tuple[list[Array], Array]:
        """Each family's scores from the prior and what is known, and the part that all share."""
        chances = [self.model.link_chances(theory, family) for family in self.families]
        fixed = all(isinstance(chance, float) for each in chances for chance in each)
        if fixed and not self.model.attributes:
            links = [(f.name, f.parents, f.numbering) for f in self.families]
            last = _last_fixed_prior.get("prior")
            if last is None or last[0] != (links, chances):
                last = _last_fixed_prior["prior"] = (links, chances), self._priors(chances, options)
            priors, log_acyclic = last[1]
        else:
            priors, log_acyclic = self._priors(chances, options)
        scores = [p + f.barred[rows] for p, f, rows in zip(priors, self.families, options)]
        always_cyclic = restored(log_acyclic) == -np.inf
        if always_cyclic.all() and not self.model.theory.slots:
            raise BadInput(REQUIRED_CYCLE)
        shared = np.where(always_cyclic, IMPOSSIBLE, self._log_constant(theory) - log_acyclic)
        return scores, finite(shared)

    def _priors(
        self, chances: Sequence[Sequence[Array | float]], options: Sequence[Rows]
    ) -> tuple[list[Array], Array]:
        priors = [f.log_prior(p, rows) for f, p, rows in zip(self.families, chances, options)]
        return priors, log_total(self.components, priors)

    def _log_constant(self, theory: GraphTheory) -> Array | float:
        """The correction for the sources' rates, and the attributes' log prior."""
        model = self.model
        total: Array | float = model.log_source_correction
        for key, path in model.ontology.attributes.items():
            has, prior = theory.has[key], theory.value_at(path)
            # This replaces the equal weights with which the two values are listed.
            weight = np.where(has, prior, 1 - prior) * len(HAS_OR_NOT.values)
            if key in model.known:
                weight = weight * (has == model.known[key])
            total = total + finite(log(weight))
        return total

    def given_form(
        self, place: int, form: Responds, completions: Completions, options: Rows
    ) -> Array:
        """One family's log-likelihood, as (options, completions or 1, batch)."""
        complete = self.families[place].log_likelihood(form, options)
        return complete[:, None] + completions.log_likelihood(place, form, options)

    def log_likelihood(
        self, theory: GraphTheory, place: int, completions: Completions, options: Rows
    ) -> Array:
        """`given_form`, under the theory's form."""
        form = self.model.form_of(theory, self.families[place].name)
        return self.given_form(place, form, completions, options)

    def mean_given_option(
        self,
        theory: GraphTheory,
        place: int,
        completions: Completions,
        function: Callable[[Responds], Array],
    ) -> Array:
        """The posterior mean of a function of a family's form, which gives (rows, batch).

        It is (options, completions, rows, batch). An axis that makes no difference has size 1.
        """
        return function(self.model.form_of(theory, self.families[place].name))[None, None]

    def scores(
        self, theory: GraphTheory, completions: Completions, options: Sequence[Rows] | None = None
    ) -> Scores:
        """Of the prior, what is known, the complete trials and each completion."""
        options = options or self.every_option
        priors, shared = self.prior(theory, options)
        scores = [
            prior[:, None] + self.log_likelihood(theory, place, completions, options[place])
            for place, prior in enumerate(priors)
        ]
        if len(completions) == 1:
            return Scores(
                [s[:, 0] for s in scores], shared + completions.log_weights[:, None], completions
            )
        shape = len(completions), max(len(shared), *(each.shape[-1] for each in scores))
        columns = [np.broadcast_to(s, (len(s), *shape)).reshape(len(s), -1) for s in scores]
        shared = np.broadcast_to(shared + completions.log_weights[:, None], shape)
        return Scores(columns, shared, completions)

    def in_parts(
        self, theory: GraphTheory, completions: Completions, options: Sequence[Rows] | None = None
    ) -> Iterator[Scores]:
        """The `scores` of as many completions at a time as there is room for."""
        if len(completions) == 1:
            yield self.scores(theory, completions, options)
            return
        batch = max((np.size(theory.value_at(s.path)) for s in self.model.theory.slots), default=1)
        for part in completions.parts(BLOCK / (self.footprint * batch)):
            yield self.scores(theory, part, options)

    def solve(self, scores: Scores, marginals: bool = False) -> tuple[Array, list[Array]]:
        """The log total over the graphs, as (completions, batch).

        If asked, also each family's P(option | completion), as (options, columns).
        """
        total = np.zeros(1)
        by_option: dict[int, Array] = {}
        for component in self.components:
            component_total, found = component.solve(scores.families, marginals)
            total = total + component_total
            by_option.update(zip(component.places, found))
        total = scores.shared + total.reshape(len(scores.shared), -1)
        return restored(total), [by_option[place] for place in sorted(by_option)]
