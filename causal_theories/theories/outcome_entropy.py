"""What a problem provides so that a test's information needs no list of its structures."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..evidence.kinds import Trial
from ..numerics import Array

if TYPE_CHECKING:
    from .belief import Belief
    from .problem import LogMass

_SMALLEST = 1e-300  # stands for 0 in a log, where the result is then multiplied by 0


class OutcomeEntropy(ABC):
    """Sums, over a problem's structures, the entropy that each leaves in a test's outcome.

    Attributes
    ----------
    links_fix_structure
        Whether no two structures have the same links.
    work
        The array operations for one outcome at one node, if they are not already limited.
    """

    links_fix_structure = True
    work = 0.0

    @abstractmethod
    def of_test(self, belief: Belief, outcomes: Sequence[Trial]) -> tuple[Array, Array]:
        """P(outcome | node) as (outcomes, nodes), and H(outcome | structure, node) in bits."""


def entropy_terms(p: Array) -> Array:
    """−p log₂ p for each element, which is 0 at 0. Their sum is an entropy in bits."""
    terms = np.log2(np.maximum(p, _SMALLEST))
    terms *= p
    return np.negative(terms, out=terms)


def given_each_node(belief: Belief, events: Sequence[LogMass]) -> Array:
    """P(event | trials, node) as (events, nodes), from each log P(event, trials | parameters)."""
    parts = [
        [np.broadcast_to(event(theory), weights.shape) for event in events]
        for theory, weights in belief.batches()
    ]
    return np.exp(np.concatenate(parts, axis=1) - belief.nodes.log_evidence)
