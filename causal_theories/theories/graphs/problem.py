"""The problem of which links a set of binary variables has, where the graphs can be summed."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from ...errors import TooLarge
from ...evidence.kinds import Observation, Trial
from ...networks.twins import TwinQuestion
from ...numerics import (
    BLOCK,
    MAX_WORK,
    NO_ROWS,
    Array,
    logsumexp,
    most_floats,
    normalised,
    require_within,
    restored,
    stacked,
)
from ..abilities import (
    ChecksWithPgmpy,
    HasJointTable,
    Mean,
    Searchable,
    SumsOutcomeEntropy,
    SumsPaths,
    SumsTwins,
)
from ..belief import Belief
from ..categorical import draw_in_columns
from ..chances import summary
from ..problem import LogMass, Problem, Solution
from ..system import System
from . import costs, unseen
from .completions import Completions, completion_count, filled_rows
from .components import acyclic_choices, log_total
from .dags import DagSum
from .joint_table import GraphJointTable
from .mean_network import log_total_with
from .model import GraphModel, Options
from .outcome_entropy import InterventionEntropy
from .ranking import ranked
from .scores import FamilyScorer
from .twins import twin_chances

if TYPE_CHECKING:
    from .theory import GraphTheory

_MOST_LISTED = 2**19  # graphs: all DAGs on five nodes, but not on six
_FEW_GRAPHS = 1000  # which are quicker to list than to search
_MOST_COMPLETED = 2  # unseen variables in a query, past which a mean network is quicker
_SMALL_QUERY = 2**19  # operations, which take as long as it takes to set up a mean network
_ARRAYS_PER_SEARCH = 8  # each with a score for every option and column
_MOST_FULL_ENTRIES = 2**18  # past which a few graphs are quicker by tables of their own
_LARGEST_LOG = 700  # whose exp is a float
_NEAR_UNDERFLOW = -600  # a log-probability below which plain products may have lost digits


class GraphProblem(
    GraphModel, ChecksWithPgmpy, Searchable, HasJointTable, SumsOutcomeEntropy, SumsPaths, SumsTwins
):
    """Sums by family scores, or over a list of graphs where many blanks make that cheaper.

    Attributes
    ----------
    lists_graphs
        Whether sums visit every graph.
    work
        The operations in one sum, for each of a batch.
    """

    def __init__(self, theory: GraphTheory, system: System) -> None:
        super().__init__(theory, system)
        self.scorer = FamilyScorer(self)
        self.components = self.scorer.components
        self.lists_graphs = system.engine == "listed graphs"
        has_choice = bool(self.incomplete_trials) and system.engine not in self.engines
        if has_choice and self.count <= _MOST_LISTED:
            self.lists_graphs = costs.of_list(self) < costs.of_scores(self, self.incomplete_trials)
        self.method = "listed graphs" if self.lists_graphs else "family scores"
        if self.lists_graphs:
            self.footprint = self.scorer.footprint + costs.ARRAYS_PER_GRAPH * self.count
            self.work = costs.of_list(self)
        else:
            self.plan_scores()

    # Costs.

    def plan_scores(self) -> None:
        """Set the costs of summing by family scores."""
        count = completion_count(self, self.incomplete_trials)
        self.work = costs.of_scores(self, self.incomplete_trials)
        self.footprint = min(self.work / costs.PASSES, max(BLOCK, self.scorer.footprint))
        options = sum(len(family.options) for family in self.families)
        self.search_batch = max(1, most_floats() / (_ARRAYS_PER_SEARCH * options * count))
        self._held = count * (options + filled_rows(self, self.incomplete_trials))

    @property
    def batch(self) -> int:
        # With a power of two, most attributes are the same throughout a batch.
        return 2 ** int(math.log2(super().batch)) if self.attributes else super().batch

    @cached_property
    def count(self) -> float:  # type: ignore[override]
        """The number of graphs that agree with what is known."""
        log_count = log_total(self.components, [family.barred for family in self.families])
        return float(np.exp(min(log_count[0], _LARGEST_LOG)).round())

    def check(self, probe: Callable[[], GraphTheory], nodes: float) -> None:
        mend = "Allow fewer links, or fix a parameter."
        what = "Summing over these graphs"
        if self.incomplete_trials:
            what += ", and over the hidden variables and blank cells,"
        work = self.work * costs.share_left_by_attributes(self) * nodes
        if self.lists_graphs:
            require_within(self.count, _MOST_LISTED, "There are {} graphs to list", mend)
        require_within(work, MAX_WORK, what + " takes {} operations", mend)
        if not self.lists_graphs and self.incomplete_trials:
            limit = most_floats() / _ARRAYS_PER_SEARCH
            require_within(self._held, limit, what + " holds {} scores", mend)

    # Scores.

    @cached_property
    def completions(self) -> Completions:
        """Of the incomplete trials, unless a list of graphs deals with those."""
        return (
            self._no_completions if self.lists_graphs else Completions(self, self.incomplete_trials)
        )

    @cached_property
    def _no_completions(self) -> Completions:
        return Completions(self, {})

    def family_scores(self, theory: GraphTheory) -> tuple[list[Array], Array]:
        """Each family's scores, and the part of the log joint that all graphs share.

        The scores hold the prior, what is known and the complete trials.
        """
        scores = self.scorer.scores(theory, self._no_completions)
        return scores.families, scores.shared[0]

    def log_prior(self, theory: GraphTheory, structures: Sequence[Options]) -> Array:
        scores, shared = self.scorer.prior(theory, self.scorer.every_option)
        return restored(shared + _added(scores, self._as_array(structures)))

    def log_joint(self, theory: GraphTheory, structures: Sequence[Options] | Array) -> Array:
        graphs = self._as_array(structures)
        # A problem that had to be sampled has too many completions, but can still weigh a graph.
        if self.incomplete_trials and not self.lists_graphs and self.work <= BLOCK:
            return self.log_joint_by_completion(theory, graphs)
        options, places = self.scorer.possible_options(theory), graphs.copy()
        for family, rows in enumerate(options):
            if not isinstance(rows, slice):
                options[family] = kept = np.union1d(rows, graphs[:, family])
                places[:, family] = np.searchsorted(kept, graphs[:, family])
        scores = self.scorer.scores(theory, self._no_completions, options)
        joint = restored(scores.shared[0] + _added(scores.families, places))
        if self.incomplete_trials:
            joint = joint + self._log_likelihood_by_graph(theory, graphs, self.incomplete_trials)
        return joint

    def log_joint_by_completion(self, theory: GraphTheory, graphs: Array) -> Array:
        """`log_joint`, from the family scores of each completion."""
        total = np.array(-np.inf)
        for scores in self.scorer.in_parts(theory, self.completions):
            for index, shared in enumerate(scores.shared):
                columns = [
                    each.reshape(len(each), len(scores.shared), -1) for each in scores.families
                ]
                joint = shared + _added([each[:, index] for each in columns], graphs)
                total = np.logaddexp(total, joint)
        return restored(total)

    def _log_likelihood_by_graph(
        self, theory: GraphTheory, graphs: Array, trials: dict[Observation, int]
    ) -> Array:
        if not self.lists_graphs and unseen.table_entries(self) > _MOST_FULL_ENTRIES:
            structures = list(map(tuple, graphs.tolist()))
            return restored(self.log_likelihood_by_network(theory, structures, trials))
        return unseen.log_likelihood_by_graph(self, self.forms(theory), graphs, trials)

    # Sums, searches and draws.

    def solve(self, theory: GraphTheory, marginals: bool = True) -> Solution:
        solve = self._solve_list if self.lists_graphs else self._solve_scores
        total, by_link = solve(theory, marginals)
        chances = summary(self.chances(theory)) if self.theory.slots else NO_ROWS
        return Solution(total, by_link, chances)

    def _solve_list(self, theory: GraphTheory, marginals: bool) -> tuple[Array, Array]:
        total, shares = normalised(self.log_joint(theory, self._all_graphs), 0)
        pairs = zip(self.families, self._all_graphs.T) if marginals else ()
        return total, stacked([NO_ROWS, *(f.linked[rows].T @ shares for f, rows in pairs)])

    def _solve_scores(self, theory: GraphTheory, marginals: bool) -> tuple[Array, Array]:
        options = self.scorer.possible_options(theory)
        totals, by_link = [], []  # for each part of the completions
        for scores in self.scorer.in_parts(theory, self.completions, options):
            total, by_option = self.scorer.solve(scores, marginals)
            found = [f.linked[rows].T @ p for f, rows, p in zip(self.families, options, by_option)]
            totals.append(total)
            by_link.append(stacked([np.zeros((0, total.size)), *found]).reshape(-1, *total.shape))
        if len(self.completions) == 1:
            return totals[0][0], by_link[0][:, 0]
        total, shares = normalised(np.concatenate(totals), 0)
        return total, np.einsum("lcb,cb->lb", np.concatenate(by_link, 1), shares)

    def paths(self) -> Mean | None:
        """Where all the variables could form cycles. Otherwise a path may cross components."""
        if self.lists_graphs or len(self.components) > 1:
            return None

        def mean(theory: GraphTheory) -> Array:
            totals, paths = [], []
            for scores in self.scorer.in_parts(theory, self.completions):
                dags = DagSum(self.components[0].by_parent_set(scores.families))
                shape = len(scores.shared), -1
                totals.append(restored(scores.shared + dags.log_total.reshape(shape)))
                paths.append(dags.paths().reshape(len(self.families), len(self.families), *shape))
            return (np.concatenate(paths, 2) * normalised(np.concatenate(totals), 0)[1]).sum(2)

        return mean

    def _totals(self, theory: GraphTheory, completions: Completions) -> Array:
        """The log evidence with each completion, as (completions, batch)."""
        parts = self.scorer.in_parts(theory, completions, self.scorer.possible_options(theory))
        return np.concatenate([self.scorer.solve(scores)[0] for scores in parts])

    def after(self, trial: Trial) -> LogMass:
        row = self.observation(trial)
        if self.lists_graphs:
            graphs = self._all_graphs
            return lambda theory: logsumexp(
                self.log_joint(theory, graphs)
                + self._log_likelihood_by_graph(theory, graphs, {row: 1}),
                0,
            )
        trials = self.incomplete_trials | {row: self.incomplete_trials.get(row, 0) + 1}

        def by_completion(theory: GraphTheory) -> Array:
            return logsumexp(self._totals(theory, Completions(self, trials)), 0)

        def by_mean_network(theory: GraphTheory) -> Array:
            try:
                total, log_chance = log_total_with(self.scorer, theory, self.completions, row)
            except TooLarge:
                if costs.of_scores(self, trials) > MAX_WORK:
                    raise
                return by_completion(theory)
            doubtful = (log_chance < _NEAR_UNDERFLOW).all()
            if doubtful and costs.of_scores(self, trials) * len(total) <= MAX_WORK:
                return by_completion(theory)
            return total

        few = len(self.unseen_ancestors(row)) <= _MOST_COMPLETED
        few |= not self.theory.slots and costs.of_scores(self, trials) <= _SMALL_QUERY
        return by_completion if few else by_mean_network

    def search(self, theory: GraphTheory, log_weights: Array, top: int) -> list[Options]:
        if self.lists_graphs or self.count <= _FEW_GRAPHS:
            return self.listed()
        options = self.scorer.possible_options(theory)
        scores = self.scorer.scores(theory, self.completions, options)
        components = [component.narrowed(options) for component in self.components]
        best = ranked(components, scores.families, (log_weights + scores.shared).ravel())
        numbers = [
            np.arange(len(f.options))[rows].tolist() for f, rows in zip(self.families, options)
        ]
        return [tuple(row[i] for row, i in zip(numbers, graph)) for graph in islice(best, top)]

    def draw(self, theory: GraphTheory, picks: Array, rng: np.random.Generator) -> list[Options]:
        if self.lists_graphs:
            joint = self.log_joint(theory, self._all_graphs)
            return list(map(tuple, self._all_graphs[draw_in_columns(joint, picks, rng)].tolist()))
        chosen = np.zeros(len(picks), int)  # the completion of each draw
        if len(self.completions) > 1:
            chosen = draw_in_columns(self._totals(theory, self.completions), picks, rng)
        graphs = np.empty((len(picks), len(self.families)), int)
        for scores in self.scorer.in_parts(theory, self.completions):
            count, batch = scores.shared.shape
            draws = np.flatnonzero((chosen >= 0) & (chosen < count))
            columns = chosen[draws] * batch + picks[draws] % batch if count > 1 else picks[draws]
            for component in self.components if len(draws) else ():
                found = component.sample(scores.families, columns, rng)
                graphs[draws[:, None], component.places] = found.T
            chosen -= count
        return list(map(tuple, graphs.tolist()))

    def rebuilt(self, system: System) -> Problem:
        return GraphProblem(self.source, system)

    def twin_chances(self, question: TwinQuestion) -> Mean | None:
        return twin_chances(self, question)

    # Scoring tests.

    def joint_table(self, belief: Belief, log_share: float) -> GraphJointTable:
        return GraphJointTable(belief, log_share)

    def outcome_entropy(self, hidden: Collection[str]) -> InterventionEntropy | None:
        return None if hidden or self.incomplete_trials else InterventionEntropy(self)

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


def _added(scores: Sequence[Array], graphs: Array) -> Array:
    """Each graph's total of its families' scores, as (graphs, batch)."""
    total = np.zeros((len(graphs), 1))
    for family_scores, options in zip(scores, graphs.T):
        total = total + (family_scores if len(family_scores) == 1 else family_scores[options])
    return total
