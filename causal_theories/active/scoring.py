"""Choose a method to score some tests, and run it.

===============  ===================  ====================================================
``method=``      Module               Applies to
===============  ===================  ====================================================
``"table"``      `outcome_table`      Any score and any problem whose structures are listed
``"transform"``  `subset_transform`   Placements, where only the number of causes matters
``"sums"``       `few_tests`          The information in a few tests, with no list
===============  ===================  ====================================================
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from ..errors import BadInput, TooLarge, require_known
from ..inference.average import ModelAverage
from ..numerics import BLOCK, Array, most_floats
from ..theories.abilities import HasOwnParameters, HasUniformRates
from ..theories.belief import Belief
from ..theories.joint_table import JointTable, joint_table, structure_count
from . import few_tests, subset_transform
from .outcome_table import OutcomeTable, most_held
from .predictive import Predictive
from .scores import Score
from .testspace import TestList, TestSpace
from .weights import PosteriorWeights, Weights

METHODS = ("auto", "table", "transform", "sums")

_ENTRIES_PER_SUM = 2**19  # a pass over this many takes about as long as one test's sums


class TabulatedPosterior:
    """A posterior, with its space of tests and its theories' joint tables.

    Attributes
    ----------
    beliefs
        Each theory that is not refuted, with its posterior log-probability.
    """

    def __init__(self, average: ModelAverage) -> None:
        self.average = average
        self.space = TestSpace([belief.problem for belief in average.all])
        self.beliefs = [(self._with_hidden_rates(b), log_share) for b, log_share in average.live]

    def _with_hidden_rates(self, belief: Belief) -> Belief:
        """The rate of a hidden source has no closed form once a test is run, so give it nodes."""
        problem = belief.problem
        if isinstance(problem, HasUniformRates):
            hidden = [name for name in problem.source_counts if name in self.space.hidden]
            if hidden:
                problem = problem.with_rates_as_parameters(hidden)
        if isinstance(problem, HasOwnParameters):  # a test informs about those too
            problem = problem.with_all_parameters()
        return belief if problem is belief.problem else Belief(belief.branch, problem)

    def with_beliefs(self, beliefs: Sequence[Belief]) -> TabulatedPosterior:
        """The same posterior, with each of its beliefs laid out on other nodes."""
        other = TabulatedPosterior(self.average)
        other.beliefs = [(belief, share) for belief, (_, share) in zip(beliefs, self.beliefs)]
        return other

    @property
    def approximate(self) -> bool:
        """Whether anything was sampled, which hidden rates can bring about."""
        return any(belief.approximate for belief, _ in self.beliefs)

    @cached_property
    def tables(self) -> list[JointTable]:
        """The joint table of each of the beliefs."""
        return [joint_table(belief, log_share) for belief, log_share in self.beliefs]

    @cached_property
    def weights(self) -> list[Weights]:
        """This posterior's own weights on each of those tables."""
        return [PosteriorWeights(table) for table in self.tables]

    def score(self, tests: TestList, score: Score, method: str = "auto") -> Array:
        """One score of each test, by default with the cheapest method that can give it."""
        require_known([method], METHODS, "method")
        if not len(tests):
            return np.zeros(0)
        can_sum = score.about is not None and few_tests.applies(self.beliefs, tests, score.about)
        if method == "sums" and not can_sum:
            raise _does_not_apply(method)
        may_sum = method == "auto" and can_sum
        if method != "sums" and not (may_sum and self._entries() > _ENTRIES_PER_SUM * len(tests)):
            try:
                return Scorer(self, tests, {"": score}, method)(self.weights)[""][0]
            except TooLarge:
                if not may_sum:
                    raise
        return score.compute(few_tests.FewTests(self.beliefs, tests))[0]

    def _entries(self) -> float:
        return sum(structure_count(b) * len(b.nodes.log_weights) for b, _ in self.beliefs)


class Scorer:
    """Scores one list of tests under any weights on a posterior's joint tables."""

    def __init__(
        self,
        posterior: TabulatedPosterior,
        tests: TestList,
        scores: Mapping[str, Score],
        method: str = "auto",
    ) -> None:
        self.beliefs, self.scores, self.tests = posterior.beliefs, scores, tests
        self.tables = tables = posterior.tables
        transform = (
            method != "table"
            and all(score.by_transform for score in scores.values())
            and subset_transform.applies(tables)
        )
        if method == "transform" and not transform:
            raise _does_not_apply(method)
        # The form needs a transform at each node, so a table that can be kept is faster.
        about_form = any(score.about == "form" for score in scores.values())
        numbers = 2 * len(tests) * sum(table.entries for table in tables)
        if method == "auto" and about_form and numbers <= most_held():
            transform = False
        self.method: subset_transform.SubsetTransform | OutcomeTable
        if transform:
            self.method = subset_transform.SubsetTransform(tables, tests)
        else:
            self.method = OutcomeTable(tables, tests)

    def states_at_once(self, floats: int) -> int:
        """How many states to score together. Where it costs no time, they hold so many floats."""
        each = max(sum(table.entries for table in self.tables), self.method.width)
        if isinstance(self.method, OutcomeTable):
            if not self.method.keep:
                floats = int(most_floats() / 2)  # the table is built again for each block of states
            if not all(score.about == "all" for score in self.scores.values()):
                # These scores hold each prediction of each structure or node, in several arrays.
                rows = sum(table.size + table.nodes for table in self.tables)
                each, floats = max(each, rows * self.method.width), max(BLOCK, floats // 4)
        return max(1, floats // each)

    def one_each(self, weights: Sequence[Weights], tests: Array) -> dict[str, Array]:
        """Each score of one test in each state, as (states,). A negative place is no test."""
        if not (isinstance(self.method, OutcomeTable) and self.method.keep):
            return {n: every[np.arange(len(tests)), tests] for n, every in self(weights).items()}
        found = {name: np.zeros(len(tests)) for name in self.scores}
        for place in np.unique(tests[tests >= 0]).tolist():
            states = np.flatnonzero(tests == place)
            some = [each.take(states) for each in weights]
            predictive = self.method.predict_one(self.beliefs, some, place)
            for name, score in self.scores.items():
                found[name][states] = _computed(score, predictive)[:, 0]
        return found

    def __call__(self, weights: Sequence[Weights]) -> dict[str, Array]:
        """Each score, as (states, tests)."""
        parts: dict[str, list[Array]] = {name: [] for name in self.scores}
        for predictive in self.method.predict(self.beliefs, weights):
            for name, score in self.scores.items():
                parts[name].append(_computed(score, predictive))
        return {name: np.concatenate(values, axis=1) for name, values in parts.items()}


def _computed(score: Score, predictive: Predictive) -> Array:
    """A score, which may be a user's, checked to have a number for each state and test."""
    values = np.asarray(score.compute(predictive))
    shape = (len(predictive.weights[0].scale) if predictive.weights else 1, len(predictive.tests))
    if values.shape != shape:
        raise BadInput(
            "A score must return an array of shape (states, tests), as each method of its "
            f"argument does. Here that is {shape}, not {values.shape}."
        )
    return values


def _does_not_apply(method: str) -> BadInput:
    return BadInput(
        f"method={method!r} cannot give this score for this theory and these tests. "
        "Use method='auto'."
    )
