"""The posterior within one theory, and the questions about structures that it answers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import TooLarge
from ..networks.tables import Tables
from ..numerics import Array, logsumexp, most_floats, require_within
from ..priors import Discrete, components
from .abilities import Searchable
from .integral import Branch, Integral
from .problem import LogMass, Problem, Solution, Structure


class Belief(Integral):
    """Each answer is a weighted sum over the integral's nodes."""

    def log_probability(self, log_mass: LogMass, rows: int = 1) -> Array:
        """log P(event | evidence), from log P(event, this system's evidence | parameters)."""
        values, log_weights, log_evidence = self.nodes
        batches = self._batches(values, log_weights - log_evidence, max(1, 2**22 // max(rows, 1)))
        parts = [logsumexp(log_mass(theory) + weights) for theory, weights in batches]
        return logsumexp(np.array(parts), 0)

    def log_posteriors(self, structures: Sequence[Structure]) -> Array:
        """The log-probability of each structure."""
        return self.log_probability(lambda t: self.solver.log_joint(t, structures), len(structures))

    def candidates(self, top: int | None) -> list[Structure]:
        """Structures that include the ``top`` best: all of them where they are few."""
        values, log_weights, log_evidence = self.nodes
        solver = self.solver
        if top is None or solver.count <= 256 or not isinstance(solver, Searchable):
            return solver.listed()
        # Together the points left out cannot move a probability by 1e-9.
        order = np.argsort(log_weights)
        kept = np.sort(order[np.cumsum(np.exp(log_weights[order])) > 1e-9])
        parts = [
            (self.bound(values[:, some]), (log_weights - log_evidence)[some])
            for some in np.array_split(kept, max(1, math.ceil(len(kept) / solver.search_batch)))
        ]
        if len(parts) == 1:
            return solver.search(*parts[0], top)
        # A structure that is in no part's list weighs at most the sum of the lists' last ones.
        for depth in (20 * top + 100, 200 * top + 2000):
            lists = [solver.search(*part, depth) for part in parts]
            found = list(dict.fromkeys(structure for own in lists for structure in own))
            lasts = [
                logsumexp(self.solver.log_joint(theory, own[-1:])[0] + weights)
                for own, (theory, weights) in zip(lists, parts)
                if len(own) == depth
            ]
            if np.sort(self.log_posteriors(found))[-top:][0] >= np.logaddexp.reduce(lasts) - 1e-9:
                return found
        raise TooLarge(
            f"The best {top} structures are not among the best {depth:,} for each part of the "
            "parameters' range, and that is the limit. Use sample(), or fix a parameter."
        )

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, list[Structure]]:
        """Values of the parameters and structures, drawn together."""
        values, log_weights, _ = self.nodes
        picks = np.sort(rng.choice(len(log_weights), count, p=np.exp(log_weights)))
        if self.structures_sampled:
            return values[:, picks], self.solver.draw(None, picks, rng)
        used, places = np.unique(picks, return_inverse=True)
        structures = []
        for start in range(0, len(used), self.batch):
            here = places[(places >= start) & (places < start + self.batch)] - start
            theory = self.bound(values[:, used[start : start + self.batch]])
            structures += self.solver.draw(theory, here, rng)
        return values[:, picks], structures

    def given(self, structure: Structure) -> Belief:
        """The parameters given one structure, or without this system's trials if they refute it.

        An unlikely structure has its own posterior, which this belief's nodes may not cover.
        """
        given = Belief(self.branch, _OneStructure(self.problem, structure))
        if given.log_total == -np.inf:
            return Belief(self.branch, _OneStructure(self.problem, None))
        return given

    def mean_tables(self, structure: Structure) -> Tables:
        """A structure's tables, averaged over the parameters given that structure."""
        problem = self.problem
        if not problem.theory.slots:
            return problem.tables(problem.theory, structure)
        given = self.given(structure)
        first = problem.tables(given.bound(given.nodes.values[:, :1]), structure)
        size = sum(table.values.size for table in first.values())
        require_within(
            size * len(given.nodes.log_weights),
            50 * most_floats(),
            "Averaging the tables takes {} steps",
            "Use the hypothesis's graph.",
        )
        sums = dict.fromkeys(first, 0.0)
        for theory, weights in given.batches(max(1, 2**22 // size)):
            for name, table in problem.tables(theory, structure).items():
                sums[name] += (table.values * np.exp(weights)).sum(-1, keepdims=True)
        return {name: t._replace(values=np.minimum(sums[name], 1)) for name, t in first.items()}

    def learned(self) -> Branch:
        """The branch that carries this posterior to a new system, with its unnormalised weight."""
        name, theory, log_weight, _ = self.branch
        shared = [slot.path for slot in self.solver.theory.slots if not slot.local]
        # A sampled weight in a mixture has an error, which a fixed weight would hide.
        if not (shared or (name and self.sample)) or self.log_mass == -np.inf:
            return Branch(name, theory, self.log_mass)
        if self.rule or self.sample:
            return Branch(name, theory, log_weight, self.problems)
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
        self.whole, self.structure, self.footprint = problem, structure, problem.footprint

    def solve(self, theory: Any, marginals: bool = True) -> Solution:
        chances = self.whole.chances(theory)
        if self.structure is None:
            return Solution(np.zeros(1), chances=chances)
        return Solution(self.whole.log_joint(theory, [self.structure])[0], chances=chances)
