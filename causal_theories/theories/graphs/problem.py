"""The problem of which links a set of binary variables has."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...errors import BadInput, require_known, truth
from ...evidence.kinds import Observation, Trial
from ...evidence.notation import Link, label_links
from ...evidence.signed_links import SignedLinks
from ...forms import ByCount, Form
from ...networks.tables import Tables, ancestral, signed_tables
from ...numerics import (
    IMPOSSIBLE,
    MAX_WORK,
    NO_ROWS,
    Array,
    finite,
    log,
    logsumexp,
    normalised,
    require_within,
    restored,
    stacked,
)
from ..abilities import (
    ChecksWithPgmpy,
    HasAttributes,
    HasInnerParameters,
    HasJointTable,
    HasUniformRates,
    Searchable,
    SumsOutcomeEntropy,
)
from ..belief import Belief
from ..categorical import draw_in_columns
from ..chances import summary
from ..problem import Known, LogMass, Problem, Solution, require_columns, sole_effect
from ..system import System
from . import unseen
from .components import acyclic_choices, log_total, strong_components
from .families import NO_LINK, PREVENTIVE, Family
from .joint_table import GraphJointTable
from .ontology import HAS_OR_NOT, Ontology
from .outcome_entropy import InterventionEntropy
from .ranking import ranked
from .sources import SourceCounts, source_rates

if TYPE_CHECKING:
    from networkx import DiGraph

    from .theory import GraphTheory

Options = tuple[int, ...]
"""A structure: one option for each variable's family."""

_SOURCE_FORM = ByCount([0.5])  # a source's rate takes the place of its one entry
_MOST_LISTED = 2**19  # graphs: all DAGs on five nodes, but not on six
_FEW_GRAPHS = 1000  # which are quicker to list than to search
_MOST_COMPLETED = 8  # unseen variables in a query, past which a mean network is quicker
_PASSES = (
    3  # over the footprint in one sum: for the prior's normaliser, the total and the marginals
)
_ARRAYS_PER_GRAPH = 4  # that a sum over listed graphs holds
_LARGEST_LOG = 700  # whose exp is a float


class GraphProblem(
    Problem,
    ChecksWithPgmpy,
    Searchable,
    HasAttributes,
    HasInnerParameters,
    HasUniformRates,
    HasJointTable,
    SumsOutcomeEntropy,
):
    """A `GraphTheory` bound to variables and trials.

    Trials that show all that matters add to the family scores, and then no graph need be listed.
    Each attribute of each object is a parameter of this system, with the values 0 and 1.

    Attributes
    ----------
    families, components
        A family for each variable, in order, and their strongly connected components.
    incomplete_trials
        The trials that have `unseen_ancestors`, with their repeats.
    lists_graphs
        Whether sums visit every graph, as incomplete trials require.
    source_counts
        For each source whose rate is integrated in closed form.
    """

    theory: GraphTheory
    source_counts: dict[str, SourceCounts]
    engines = ("family scores", "listed graphs")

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
        self.components = strong_components(self.families)
        complete, self.incomplete_trials = self._sorted_trials()
        self._observe(complete)
        self.known = self.resolve(system.known)
        for (cause, effect), value in self.known.items():
            if (cause, effect) not in self.attributes:
                self.families[self.variables.index(effect)].know(cause, value)

        left_out = {name for t in self.incomplete_trials for name in self.unseen_ancestors(t)}
        trials = complete | self.incomplete_trials
        rates, self.source_counts = source_rates(ontology, trials, left_out)
        self.theory = self.theory.bound({("rates",): rates})
        self._inner_rates = {name: counts.mean for name, counts in self.source_counts.items()}

        if self.incomplete_trials and system.engine == "family scores":
            raise BadInput(
                f"engine='family scores' needs complete trials, but {min(left_out)!r} is hidden or "
                "blank. Use engine='auto'."
            )
        self.lists_graphs = bool(self.incomplete_trials) or system.engine == "listed graphs"
        self.method = "listed graphs" if self.lists_graphs else "family scores"
        self.footprint = sum(family.footprint for family in self.families)
        self.footprint += sum(component.footprint for component in self.components)
        if self.lists_graphs:
            self.footprint += _ARRAYS_PER_GRAPH * self.count

    def _family(self, name: str) -> Family:
        paths = self.ontology.form_paths
        form = self.theory.value_at(paths[name]) if name in paths else _SOURCE_FORM
        return Family(name, self.ontology.kinds[name], form)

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

    def _observe(self, complete: dict[Observation, int]) -> None:
        values, seen = self.encode(list(complete))
        repeats = np.array(list(complete.values()), float)
        for place, family in enumerate(self.families):
            rows = values[seen[:, place]]
            family.observe(
                rows[:, self.columns_of(family)], rows[:, place], repeats[seen[:, place]]
            )

    # From parameters to scores.

    def form_of(self, theory: GraphTheory, name: str) -> Form:
        """The form of one variable."""
        if name in self.ontology.form_paths:
            return theory.value_at(self.ontology.form_paths[name]).at(name, self.parents[name])
        rate = self._inner_rates[name] if name in self._inner_rates else theory.rates[name]
        return _SOURCE_FORM.bound({("table", 0): rate})

    def _forms(self, theory: GraphTheory) -> list[Form]:
        return [self.form_of(theory, name) for name in self.variables]

    def settled(self, rng: np.random.Generator) -> Self:
        other = copy.copy(self)
        other._inner_rates = {
            name: rng.beta(on + 1, off + 1) for name, (off, on) in self.source_counts.items()
        }
        return other

    def chances(self, theory: GraphTheory) -> Array:
        pairs = zip(self.families, self._forms(theory))
        return stacked([family.chances(form) for family, form in pairs])

    def family_scores(self, theory: GraphTheory, trials: bool = True) -> tuple[list[Array], Array]:
        """Each family's scores, and the part of the log joint that all graphs share.

        The scores hold the prior, what is known and, with ``trials``, the complete trials.
        """
        priors = []
        for family in self.families:
            chances = [self.ontology.link_chance(theory, (p, family.name)) for p in family.parents]
            priors.append(family.log_prior(chances))
        log_acyclic = log_total(self.components, priors)
        always_cyclic = restored(log_acyclic) == -np.inf
        if always_cyclic.all() and not self.theory.slots:
            raise BadInput("The links that are required form a cycle. Make one of them optional.")
        shared = np.where(always_cyclic, IMPOSSIBLE, self._log_constant(theory) - log_acyclic)
        scores = [prior + family.barred for prior, family in zip(priors, self.families)]
        if trials:
            for place, (family, form) in enumerate(zip(self.families, self._forms(theory))):
                scores[place] = scores[place] + family.log_likelihood(form)
        return scores, finite(shared)

    def _log_constant(self, theory: GraphTheory) -> Array | float:
        """The correction for the sources' rates, and the attributes' log prior."""
        total: Array | float = sum(counts.log_correction for counts in self.source_counts.values())
        for key, path in self.ontology.attributes.items():
            has, prior = theory.has[key], theory.value_at(path)
            # This replaces the equal weights with which the two values are listed.
            weight = np.where(has, prior, 1 - prior) * len(HAS_OR_NOT.values)
            if key in self.known:
                weight = weight * (has == self.known[key])
            total = total + finite(log(weight))
        return total

    # Sums, searches and draws.

    @cached_property
    def count(self) -> float:  # type: ignore[override]
        """The number of graphs that agree with what is known."""
        log_count = log_total(self.components, [family.barred for family in self.families])
        return float(np.exp(min(log_count[0], _LARGEST_LOG)).round())

    def check(self, probe: Callable[[], GraphTheory], nodes: float) -> None:
        work, why = _PASSES * self.footprint, ""
        mend = "Allow fewer links, or fix a parameter."
        if self.incomplete_trials:
            work += self.count * unseen.floats_per_graph(self, list(self.incomplete_trials))
            why = "With hidden variables or blank cells, every graph is visited. "
        if self.lists_graphs:
            require_within(self.count, _MOST_LISTED, why + "There are {} graphs", mend)
        what = why + "Summing over these graphs takes {} operations"
        require_within(work * nodes, MAX_WORK, what, mend)

    def solve(self, theory: GraphTheory, marginals: bool = True) -> Solution:
        by_link = []  # for each family, (possible parents, batch)
        if self.lists_graphs:
            total, shares = normalised(self.log_joint(theory, self._all_graphs), 0)
            if marginals:
                pairs = zip(self.families, self._all_graphs.T)
                by_link = [family.linked[options].T @ shares for family, options in pairs]
        else:
            scores, total = self.family_scores(theory)
            by_option: dict[int, Array] = {}
            for component in self.components:
                component_total, found = component.solve(scores, marginals)
                total = total + component_total
                by_option.update(zip(component.places, found))
            by_link = [self.families[i].linked.T @ by_option[i] for i in sorted(by_option)]
        chances = summary(self.chances(theory)) if self.theory.slots else NO_ROWS
        return Solution(restored(total), stacked([NO_ROWS, *by_link]), chances)

    def log_prior(self, theory: GraphTheory, structures: Sequence[Options]) -> Array:
        return self._summed_scores(theory, self._as_array(structures), trials=False)

    def log_joint(self, theory: GraphTheory, structures: Sequence[Options] | Array) -> Array:
        graphs = self._as_array(structures)
        joint = self._summed_scores(theory, graphs, trials=True)
        if not self.incomplete_trials:
            return joint
        forms = self._forms(theory)
        return joint + unseen.log_likelihood_by_graph(self, forms, graphs, self.incomplete_trials)

    def _summed_scores(self, theory: GraphTheory, graphs: Array, trials: bool) -> Array:
        scores, total = self.family_scores(theory, trials)
        for family_scores, options in zip(scores, graphs.T):
            total = total + family_scores[options]
        return restored(total)

    def after(self, trial: Trial) -> LogMass:
        row = self.observation(trial)
        cyclic = any(component.cyclic for component in self.components)
        many_unseen = len(self.unseen_ancestors(row)) > _MOST_COMPLETED

        def log_mass(theory: GraphTheory) -> Array:
            forms = self._forms(theory)
            if self.lists_graphs:
                graphs = self._all_graphs
                log_chances = unseen.log_likelihood_by_graph(self, forms, graphs, {row: 1})
                return logsumexp(self.log_joint(theory, graphs) + log_chances, 0)
            scores, shared = self.family_scores(theory)
            if many_unseen and not cyclic:
                log_chance = unseen.log_chance_in_mean_network(self, forms, scores, row)
                return restored(shared + log_total(self.components, scores)) + log_chance
            return restored(shared + unseen.log_total_by_completion(self, forms, scores, row))

        return log_mass

    def search(self, theory: GraphTheory, log_weights: Array, top: int) -> list[Options]:
        if self.lists_graphs or self.count <= _FEW_GRAPHS:
            return self.listed()
        scores, shared = self.family_scores(theory)
        return list(islice(ranked(self.components, scores, log_weights + shared), top))

    def draw(self, theory: GraphTheory, picks: Array, rng: np.random.Generator) -> list[Options]:
        if self.lists_graphs:
            joint = self.log_joint(theory, self._all_graphs)
            graphs = self._all_graphs[draw_in_columns(joint, picks, rng)]
        else:
            scores, _ = self.family_scores(theory)
            graphs = np.empty((len(picks), len(self.families)), int)
            for component in self.components:
                graphs[:, component.places] = component.sample(scores, picks, rng).T
        return list(map(tuple, graphs.tolist()))

    # Scoring tests.

    def joint_table(self, belief: Belief, log_share: float) -> GraphJointTable:
        return GraphJointTable(belief, log_share)

    def outcome_entropy(self, hidden: Collection[str]) -> InterventionEntropy | None:
        return None if hidden or self.incomplete_trials else InterventionEntropy(self)

    def with_rates_as_parameters(self, sources: Collection[str]) -> Problem:
        from scipy.stats import uniform

        rates = {**self.source.rates, **dict.fromkeys(sources, uniform())}
        return self.source.bound({("rates",): rates}).problem(self.system)

    # Structures.

    def structures(self) -> Iterator[Options]:
        allowed = [family.barred[:, 0] == 0 for family in self.families]
        return acyclic_choices(self.components, allowed)

    @cached_property
    def _all_graphs(self) -> Array:
        return self._as_array(self.listed())

    def _as_array(self, structures: Sequence[Options] | Array) -> Array:
        """As (graphs, families)."""
        return np.asarray(structures, int).reshape(-1, len(self.families))

    def signed(self, structure: Options) -> dict[Link, bool]:
        """Each link of a structure, and whether it is preventive."""
        return {
            (parent, family.name): kind == PREVENTIVE
            for family, option in zip(self.families, structure)
            for parent, kind in zip(family.parents, family.options[option].tolist())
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
        forms = dict(zip(self.variables, self._forms(theory)))
        return signed_tables(forms, self.signed(structure))
