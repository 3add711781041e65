"""A counterfactual averaged over graphs, by family scores.

A *completion* gives a value to each free node of the two worlds. Given one, the probability of both
worlds is a product over the families, like that of a complete trial. So each completion adds to the
family scores, and the completions join the batch of one sum over the graphs. With u free nodes, the
cost is that of 2^u such sums. Arrays are (completions, options or graphs, batch).
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...evidence.kinds import Observation
from ...networks.form_noise import COST_OF_PAIR, FormNoise
from ...networks.states import BINARY
from ...networks.twins import Twin, TwinQuestion
from ...numerics import (
    BLOCK,
    MAX_WORK,
    Array,
    finite,
    log,
    normalised,
    require_within,
    restored,
    slices,
)
from ..abilities import Mean
from .completions import Completions
from .components import log_total
from .families import Family
from .options import GENERATIVE, PREVENTIVE

if TYPE_CHECKING:
    from .problem import GraphProblem
    from .theory import GraphTheory

_COST_OF_NETWORK = 2e5  # the interpreter's work on one variable of one graph, in array operations
_ARRAYS_PER_PAIR = 8  # that `FormNoise.pair` holds at once
_MOST_FREE_NODES = 60  # whose completions can still be numbered


def twin_chances(problem: GraphProblem, question: TwinQuestion) -> Mean | None:
    """See `SumsTwins`. A few graphs of many variables are quicker one by one."""
    twin = Twin(problem.parents, dict.fromkeys(problem.variables, BINARY), question)
    by_network = problem.count * len(twin.scopes) * _COST_OF_NETWORK
    if len(twin.free) > _MOST_FREE_NODES or by_network < _work(problem, twin):
        return None
    return partial(_averaged, problem, twin)


def _work(problem: GraphProblem, twin: Twin) -> float:
    """The operations for each of a batch."""
    options = sum(len(family.options) for family in problem.families)
    one_sum = problem.count * len(twin.scopes) if problem.lists_graphs else problem.work
    return twin.completion_count * (options * COST_OF_PAIR + one_sum)


def _noise(problem: GraphProblem, theory: GraphTheory, family: Family) -> FormNoise:
    """That of all a family's options at once."""
    generates, prevents = (
        {
            parent: (family.options[:, [family.parents.index(parent)]] == kind).astype(int)
            for parent in family.parents_of(kind)
        }
        for kind in (GENERATIVE, PREVENTIVE)
    )
    return FormNoise(family.name, problem.form_of(theory, family.name), generates, prevents)


def _averaged(problem: GraphProblem, twin: Twin, theory: GraphTheory) -> Array:
    """As (events, batch)."""
    batch = max((np.size(theory.value_at(s.path)) for s in problem.theory.slots), default=1)
    require_within(
        _work(problem, twin) * batch,
        MAX_WORK,
        "This counterfactual sums over the graphs and both worlds in {} operations",
        "Give more of the actual trial, allow fewer links, or fix a parameter.",
    )
    total = _ListedGraphs if problem.lists_graphs else _FamilyScores
    return total(problem, twin, theory, batch).chances()


class _FamilyScores:
    """The sum with no list of graphs, for each filling of the earlier trials' blanks."""

    def __init__(self, problem: GraphProblem, twin: Twin, theory: GraphTheory, batch: int) -> None:
        self.problem, self.twin, self.theory, self.batch = problem, twin, theory, batch
        self.noise = {
            place: _noise(problem, theory, family)
            for place, family in enumerate(problem.families)
            if family.name in twin.scopes
        }

    def factors(self, floats_each: float) -> Iterator[tuple[Array, dict[int, Array]]]:
        """Some completions at a time: the events that each is in, and each family's factor."""
        twin, families = self.twin, self.problem.families
        floats_each += _ARRAYS_PER_PAIR * sum(len(family.options) for family in families)
        count = twin.completion_count
        for some in slices(count, max(1, int(BLOCK // (floats_each * self.batch)))):
            places = np.arange(*some.indices(count))
            codes = twin.completions(places[:, None, None])
            factors = {
                place: twin.factor(noise.name, noise, codes)
                + np.zeros((len(places), len(families[place].options), 1))
                for place, noise in self.noise.items()
            }
            yield twin.events_of(places), factors

    def chances(self) -> Array:
        problem = self.problem
        blanks, counted_twice = self._without_actual_trial()
        log_evidence, found = problem.log_evidence(self.theory), np.zeros(())
        for scores in problem.scorer.in_parts(self.theory, Completions(problem, blanks)):
            fillings = len(scores.shared)
            for holds, factors in self.factors(problem.scorer.footprint * fillings):
                shape = (fillings, holds.shape[1], self.batch)
                completed = []
                for place, rows in enumerate(scores.families):
                    logs = rows.reshape(len(rows), fillings, 1, -1) + np.zeros(shape)
                    if place in factors:
                        ratio = factors[place] / counted_twice.get(place, 1.0)
                        logs += finite(log(ratio)).swapaxes(0, 1)[:, None]
                    completed.append(logs.reshape(len(rows), -1))
                totals = log_total(problem.components, completed).reshape(shape)
                totals = restored(totals + scores.shared[:, None]) - finite(log_evidence)
                found = found + holds @ np.exp(totals).sum(0)
        return found

    def _without_actual_trial(self) -> tuple[dict[Observation, int], dict[int, Array]]:
        """The factors hold the actual trial, so if it is among the evidence it must come out.

        An incomplete one is left out of the incomplete trials, which are returned. A complete one
        is in the scores, so what each family's factor must be divided by is returned too.
        """
        twin, blanks = self.twin, dict(self.problem.incomplete_trials)
        actual = twin.worlds.actual
        if not twin.question.counted:
            return blanks, {}
        for row in blanks:
            if (dict(row.do), dict(row.seen)) == (dict(actual.do), dict(actual.seen)):
                blanks[row] -= 1
                return {row: repeats for row, repeats in blanks.items() if repeats}, {}
        chances = {
            place: twin.actual_factor(noise.name, noise, twin.fixed)
            for place, noise in self.noise.items()
            if noise.name in dict(actual.seen)
        }
        return blanks, {place: np.where(p > 0, p, 1) for place, p in chances.items()}


class _ListedGraphs(_FamilyScores):
    """The sum where the problem lists its graphs, each with a weight of its own."""

    def chances(self) -> Array:
        problem, question = self.problem, self.twin.question
        structures = problem.listed()
        graphs = np.array(structures, int).reshape(len(structures), -1)
        joint = np.zeros((len(question.events), len(graphs), self.batch))
        for holds, factors in self.factors(len(graphs)):
            product = np.ones((holds.shape[1], len(graphs), 1))
            for place, factor in factors.items():
                product = product * factor[:, graphs[:, place]]
            joint += np.tensordot(holds, product, 1)
        shares = normalised(problem.log_joint(self.theory, structures), 0)[1]
        return np.asarray((question.chances(log(joint)) * shares).sum(1))
