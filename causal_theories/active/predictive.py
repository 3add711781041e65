"""The predictive distribution of some tests' outcomes: what every score is computed from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..numerics import Array
from ..theories.abilities import HasAttributes
from ..theories.belief import Belief
from ..theories.joint_table import JointTable
from .focus import About, read_about
from .testspace import TestList
from .weights import Weights

ByStructure = Callable[[JointTable, TestList], Array]
"""Gives a number for each structure of a table and each test, as (structures, tests)."""

ByCount = Callable[[Array, Array], Array]
"""Gives the same from how many causes a test places, and how many the structure has."""

LOG_NEGLIGIBLE = -100.0
"""Outcomes' log-probabilities are raised to this, so that products with weights stay normal."""


class Predictive:
    """What some tests may show, in some states of belief. Each answer is (states, tests).

    A *hypothesis* is a theory with a structure, and with the parameters integrated out.
    Each method of scoring has a subclass. Only that of the outcome table answers everything.

    Attributes
    ----------
    beliefs
        Each theory that is not refuted, with its posterior log-probability.
    weights
        Each of those theories' part of the states, where its structures are listed.
    """

    def __init__(
        self, beliefs: Sequence[tuple[Belief, float]], tests: TestList, weights: Sequence[Weights]
    ) -> None:
        self.beliefs, self.tests, self.weights = beliefs, tests, weights

    def information(self, about: Any) -> Array:
        """The mutual information with the outcome, in bits. ``about`` is as for the gain."""
        return self._information(read_about(about, self.tests.space.problems))

    def _information(self, about: About) -> Array:
        raise NotImplementedError

    def expected_top(self) -> Array:
        """Σ_o max_h P(h, o): the expected probability of the best hypothesis after the test."""
        raise NotImplementedError

    def largest(self, by_structure: ByStructure, by_count: ByCount | None = None) -> Array:
        """The largest of a number, 0 or more, over the structures that are still possible.

        The subset transform needs that number as ``by_count``.
        """
        raise NotImplementedError

    def expected_rise(self, value: Callable[[Array], Array]) -> Array:
        """How much a function of the probabilities of the hypotheses is expected to rise.

        ``value`` takes an array whose last axis is the hypotheses, and removes that axis.
        """
        raise NotImplementedError

    def top(self) -> Array:
        """The probability of the best hypothesis before the test, as (states, 1)."""
        best = np.max([weights.log_masses.max(axis=1) for weights in self.weights], axis=0)
        return np.exp(best)[:, None]


def by_form(belief: Belief, by_node: Array) -> Array:
    """Add up, along the first axis, the nodes that differ only in hidden attributes.

    Attributes are integrated like parameters, but they belong to the objects and not to the form.
    """
    if not (isinstance(belief.problem, HasAttributes) and belief.problem.attributes):
        return by_node
    rows = [row for path, row in belief.space.rows[-1].items() if path[0] != "has"]
    _, forms = np.unique(belief.nodes.values[rows].T, axis=0, return_inverse=True)
    pooled = np.zeros((forms.max() + 1, *by_node.shape[1:]))
    np.add.at(pooled, forms.ravel(), by_node)
    return pooled
