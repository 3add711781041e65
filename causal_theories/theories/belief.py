"""The posterior within one theory, and the questions that it answers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..errors import TooLarge
from ..integration import draws
from ..networks.tables import Tables, averaged
from ..numerics import BLOCK, Array, draw, logsumexp, most_floats, normalised, require_within
from ..priors import Discrete, components
from .abilities import CarriesChoices, HasOwnParameters, MakesChoices, Searchable
from .integral import Branch, Integral
from .problem import Bound, LogMass, Problem, Solution, Structure

_ALWAYS_LISTED = 256  # structures; a search among so few saves nothing
_NEGLIGIBLE = 1e-9  # the total weight of the nodes that a search leaves out
_SEARCH_DEPTHS = (
    (20, 100),
    (200, 2000),
)  # so many structures for each one wanted, and so many more
_COVER = 2**14  # points, which put a quantile within about 1% of a standard deviation
_LEAST_COVER = 2**9  # where each is crossed with many discrete values
_ROUNDING = 1e-12
_WORLDS_IN_A_MEAN = 400  # which put a table's entry within about 0.01, as the sample itself is
_STEPS_FOR_EACH_FLOAT = 50  # of the memory budget, in averaging tables: some seconds


class Belief(Integral):
    """Probabilities are weighted sums over the nodes. Draws and quantiles fill the gaps between."""

    # Probabilities.

    def log_probability(self, log_mass: LogMass, rows: int = 1) -> Array:
        """log P(event | evidence), from log P(event, this system's evidence | parameters)."""
        values, log_weights, log_evidence = self.nodes
        size = max(1, BLOCK // max(rows, 1))
        batches = self.batches_of(values, log_weights - log_evidence, size)
        parts = [logsumexp(log_mass(theory) + weights) for theory, weights in batches]
        return logsumexp(np.array(parts), 0)

    def log_posteriors(self, structures: Sequence[Structure]) -> Array:
        """The log-probability of each structure."""
        return self.log_probability(
            lambda theory: self.solver.log_joint(theory, structures), len(structures)
        )

    def log_priors(self, structures: Sequence[Structure]) -> Array:
        """`log_posteriors` before any trial, also for structures that a sample has missed."""
        if not self.structures_sampled:
            return self.log_posteriors(structures)
        alone = (Integral(self.branch, _OneStructure(self.problem, each)) for each in structures)
        return np.array([each.log_total for each in alone]) - self.log_total

    def candidates(self, top: int | None) -> list[Structure]:
        """Structures that include the ``top`` best: all of them where they are few."""
        solver = self.solver
        if top is None or solver.count <= _ALWAYS_LISTED or not isinstance(solver, Searchable):
            return solver.listed()
        values, log_weights, log_evidence = self.nodes
        lightest_first = np.argsort(log_weights)
        below = np.cumsum(np.exp(log_weights[lightest_first]))
        kept = np.sort(lightest_first[below > _NEGLIGIBLE])
        parts = [
            (self.bound(values[:, some]), (log_weights - log_evidence)[some])
            for some in np.array_split(kept, max(1, math.ceil(len(kept) / solver.search_batch)))
        ]
        if len(parts) == 1:
            return solver.search(*parts[0], top)
        # Fagin's threshold algorithm: a structure that is in no part's list weighs at most the sum
        # of the lists' last ones.
        for multiple, more in _SEARCH_DEPTHS:
            depth = multiple * top + more
            lists = [solver.search(*part, depth) for part in parts]
            found = list(dict.fromkeys(structure for best in lists for structure in best))
            lasts = [
                logsumexp(solver.log_joint(theory, best[-1:])[0] + weights)
                for best, (theory, weights) in zip(lists, parts)
                if len(best) == depth
            ]
            worst_wanted = np.sort(self.log_posteriors(found))[-top:][0]
            if worst_wanted >= np.logaddexp.reduce(lasts) - _NEGLIGIBLE:
                return found
        raise TooLarge(
            f"The best {top} structures are not among the best {depth:,} for each part of the "
            "parameters' range, and that is the limit. Use sample(), or fix a parameter."
        )

    # Draws and quantiles.

    def draw_values(self, count: int, rng: np.random.Generator) -> Array:
        """Values (parameters, count) from the posterior, continuous wherever the prior is."""
        space = self.space
        if self.is_prior:
            return space.at(rng.normal(size=(len(space.continuous) + len(space.tables), count)))
        if self.sample:
            return self.sample.draw(count, rng)[0]
        if not self.rule:
            return self.nodes.values[:, self._draw_nodes(count, rng)]
        points = draws.draw(space.continuous, self.likelihood.integrand(), self.rule, count, rng)
        if space.combinations == 1:
            return space.crossed(points)[0]
        parts, size = [], max(1, self.batch // space.combinations)
        for start in range(0, count, size):
            values, log_weights = self._with_discrete(points[:, start : start + size])
            firsts = np.arange(len(log_weights)) * space.combinations
            parts.append(values[:, firsts + draw(log_weights.T, rng)])
        return np.hstack(parts)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, list[Structure]]:
        """Values of the parameters, and a structure given each. They come in order of value."""
        if self.sample and self.structures_sampled:
            return self.sample.draw(count, rng)
        values = self.draw_values(count, rng)
        if self.solver.count == 1:
            return values, self.solver.listed() * count
        # Draws with the same values share one sum over the structures.
        if len(values):
            values = values[:, np.lexsort(values)]
        is_new = np.concatenate([[True], np.diff(values).any(0)])
        distinct, places = values[:, is_new], is_new.cumsum() - 1
        structures = []
        for start in range(0, distinct.shape[1], self.batch):
            first, last = np.searchsorted(places, [start, start + self.batch])
            theory = self.bound(distinct[:, start : start + self.batch])
            structures += self.solver.draw(theory, places[first:last] - start, rng)
        return values, structures

    def _draw_nodes(self, count: int, rng: np.random.Generator) -> Array:
        weights = np.exp(self.nodes.log_weights)
        return rng.choice(len(weights), count, p=weights)

    def _with_discrete(self, points: Array) -> tuple[Array, Array]:
        """The points crossed with the discrete values, and log P(combination | point).

        The second is (points, combinations).
        """
        values, log_prior = self.space.crossed(points)
        log_joint = log_prior + self.likelihood.log_evidence(values)
        log_joint = log_joint.reshape(points.shape[1], -1)
        return values, log_joint - logsumexp(log_joint)[:, None]

    def quantiles(self, row: int, levels: Array) -> Array:
        """The posterior quantiles of the parameter in one row of the space."""
        if self.rule and row < len(self.space.continuous):
            values, weights = self._continuous_cover
        else:
            values, weights = self.nodes.values, np.exp(self.nodes.log_weights)
        levels = np.maximum(levels - _ROUNDING, 0)  # a level that a discrete value just reaches
        return np.quantile(values[row], levels, weights=weights, method="inverted_cdf")

    def cover(self) -> tuple[Array, Array]:
        """Values and log-weights that are dense enough for the quantiles of any function.

        The nodes give means far better, but are too few for that. `batches_of` takes the pair.
        """
        if not self.rule:
            return self.nodes.values, self.nodes.log_weights
        if self.space.combinations == 1:
            points, weights = self._continuous_cover
            return self.space.crossed(points)[0], np.log(weights)
        points, weights = self._covered(max(_COVER // self.space.combinations, _LEAST_COVER))
        values, log_given = self._with_discrete(points)
        log_weights = (np.log(weights)[:, None] + log_given).ravel()
        return values[:, log_weights > -np.inf], log_weights[log_weights > -np.inf]

    @cached_property
    def _continuous_cover(self) -> tuple[Array, Array]:
        return self._covered(_COVER)

    def _covered(self, count: int) -> tuple[Array, Array]:
        assert self.rule is not None
        integrand = self.likelihood.integrand()
        return draws.even_cover(self.space.continuous, integrand, self.rule, count)

    # Other beliefs.

    def given(self, structure: Structure) -> Belief:
        """The parameters given one structure, or without this system's trials if they refute it.

        An unlikely structure has its own posterior, which this belief's nodes may not cover.
        """
        given = Belief(self.branch, _OneStructure(self.problem, structure))
        if given.log_total == -np.inf:
            return Belief(self.branch, _OneStructure(self.problem, None))
        return given

    def draw_given(self, structure: Structure, rng: np.random.Generator) -> tuple[Array, Structure]:
        """Values (parameters, 1) given a structure, and it with all that it leaves open drawn."""
        if worlds := self._sampled_worlds(structure, 1, rng):
            return worlds[0]
        return self.given(structure).draw_values(1, rng), structure

    def _sampled_worlds(
        self, structure: Structure, count: int, rng: np.random.Generator
    ) -> list[tuple[Array, Structure]]:
        """Draws among a structure's particles, if only they know its continuous choices."""
        if not (isinstance(self.problem, MakesChoices) and self.problem.has_continuous_choices):
            return []
        nodes = self.nodes
        theory = self.bound(nodes.values)
        log_weights = nodes.log_weights + self.solver.log_joint(theory, [structure])[0]
        if log_weights.max() == -np.inf:
            return []
        picks = rng.choice(len(log_weights), count, p=normalised(log_weights)[1])
        drawn = self.solver.draw(theory, picks, rng)
        return [(nodes.values[:, [pick]], one) for pick, one in zip(picks, drawn)]

    @cached_property
    def with_all_parameters(self) -> Belief:
        """This belief, with nodes also for any parameters that its problem integrates by itself."""
        if isinstance(self.problem, HasOwnParameters):
            return Belief(self.branch, self.problem.with_all_parameters())
        return self

    def mean_tables(self, structure: Structure) -> Tables:
        """A structure's tables, each averaged over the parameters given that structure."""
        problem = self.problem
        if worlds := self._sampled_worlds(structure, _WORLDS_IN_A_MEAN, np.random.default_rng(0)):
            share = np.array([1 / len(worlds)])
            return averaged((problem.tables(self.bound(at), one), share) for at, one in worlds)
        if not problem.theory.slots:
            return problem.tables(problem.theory, structure)
        given = self.given(structure)
        example = problem.tables(given.bound(given.nodes.values[:, :1]), structure)
        size = sum(table.values.size for table in example.values())
        require_within(
            size * len(given.nodes.log_weights),
            _STEPS_FOR_EACH_FLOAT * most_floats(),
            "Averaging the tables takes {} steps",
            "Use the hypothesis's graph.",
        )
        batches = given.batches(max(1, BLOCK // size))
        return averaged((problem.tables(theory, structure), np.exp(w)) for theory, w in batches)

    def learned(self) -> Branch:
        """The branch that carries this posterior to a new system, with its unnormalised weight."""
        name, theory, log_weight, history = self.branch
        if isinstance(self.problem, CarriesChoices) and self.log_mass > -np.inf:
            carried = self.problem.carried()
            if carried is not None:
                return Branch(name, carried, log_weight, history)
        own = self.problem
        if isinstance(own, HasOwnParameters) and own.transfers_own and self.log_mass > -np.inf:
            return Branch(name, theory, log_weight, (*history, own.with_all_parameters()))
        shared = [slot.path for slot in self.problem.theory.slots if not slot.local]
        # A sampled weight in a mixture has an error, which a fixed weight would hide.
        weight_is_sampled = bool(name and self.sample)
        if not (shared or weight_is_sampled) or self.log_mass == -np.inf:
            return Branch(name, theory, self.log_mass)
        if self.space.continuous or self.sample:
            return Branch(name, theory, log_weight, (*history, self.problem))
        # A finite posterior is just another table, so its trials need never be summed again.
        rows = self.nodes.values[[self.space.rows[-1][path] for path in shared]]
        distinct, places = np.unique(rows.T, axis=0, return_inverse=True)
        log_weights = np.full(len(distinct), -np.inf)
        np.logaddexp.at(log_weights, places.ravel(), self.nodes.log_weights)
        parts = components(Discrete.from_logs(distinct, log_weights))
        return Branch(name, theory.bound(dict(zip(shared, parts))), self.log_mass)


class _OneStructure(Problem):
    """A problem's evidence given one structure; with None, no evidence at all."""

    def __init__(self, problem: Problem, structure: Structure) -> None:
        super().__init__(problem.theory, problem.system._replace(engine="auto"))
        self.whole, self.structure = problem, structure
        self.footprint, self.smooth = problem.footprint, problem.smooth
        self.costly_values = problem.costly_values

    @property
    def events(self) -> int:
        # That the structure holds is one more.
        return 0 if self.structure is None else self.whole.events + 1

    def chances(self, theory: Bound) -> Array:
        return self.whole.chances(theory)

    def solve(self, theory: Bound, marginals: bool = True) -> Solution:
        log_evidence = np.zeros(1)
        if self.structure is not None:
            log_evidence = self.whole.log_joint(theory, [self.structure])[0]
        return Solution(log_evidence, chances=self.chances(theory))
