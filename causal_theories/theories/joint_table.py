"""The joint table: a belief laid out as every structure by every node of its parameters.

Scoring tests and replaying trials need more than a sum over structures. They need each *entry*,
which is one structure with one value of the parameters, and what that entry predicts.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..errors import TooLarge, require_known
from ..evidence.kinds import Trial
from ..networks.likelihood import log_likelihoods
from ..numerics import BLOCK, Array, most_floats, require_within
from .abilities import HasJointTable

if TYPE_CHECKING:
    from .belief import Belief
    from .problem import Bound, Structure

ALL = slice(None)
"""Every structure, or every node."""

_FLOATS_PER_STRUCTURE = 32  # what scoring holds for each, apart from its row of the table


class CauseCounts(NamedTuple):
    """Says that the structures are all sets of causes, and that only their number matters.

    Structure ``i`` has the known ``causes``, and each of the ``undecided`` objects whose bit is
    set in ``i``. The first object has the lowest bit.
    """

    undecided: tuple[str, ...]
    causes: tuple[str, ...]
    # log P(outcome), as (undecided objects that are causes, outcome, causes placed, nodes).
    # The first and last axes have size 1 where they make no difference.
    log_outcomes: Array


class JointTable:
    """The table of any problem, built from its list of structures and their networks.

    A problem with many structures declares `HasJointTable`, and gives a subclass that replaces
    the loops over structures with arrays: `structures` (with `structure` to spell a row),
    `log_likelihoods` and `has_link`. The structures' order must not depend on the trials.

    Parameters
    ----------
    log_share
        The posterior log-probability of the belief's theory, within its mixture.

    Attributes
    ----------
    nodes
        How many values of the parameters there are.
    log_offsets
        For each node, what turns the problem's `log_joint` into a posterior log-probability.
    """

    def __init__(self, belief: Belief, log_share: float) -> None:
        self.belief, self.problem = belief, belief.solver
        self.log_offsets = log_share + belief.nodes.log_weights - belief.nodes.log_evidence
        self.nodes = len(self.log_offsets)

    # What a subclass may do faster.

    @property
    def size_bound(self) -> float:
        """The number of structures, or more, found without listing them."""
        return self.problem.count

    @cached_property
    def structures(self) -> Sequence[Structure] | Array:
        """Every structure, in a form that the problem's `log_joint` takes."""
        return self.problem.listed()

    @property
    def size(self) -> int:
        """The number of structures."""
        return len(self.structures)

    def structure(self, place: int) -> Structure:
        """One structure, as its problem spells it."""
        return self.structures[place]

    def log_blocks(self) -> Iterator[tuple[slice, Array]]:
        """Some structures at a time, and new arrays of their entries' log-probabilities."""
        self.require_room()
        parts = []
        for theory, weights in self.belief.batches(max(1, BLOCK // self.size)):
            joint = self.problem.log_joint(theory, self.structures)  # type: ignore[arg-type]
            parts.append(np.broadcast_to(joint, (self.size, len(weights))))
        yield ALL, np.concatenate(parts, axis=1) + self.log_offsets

    def merged_log_blocks(self) -> tuple[Array | slice, Iterator[tuple[slice, Array]]]:
        """Each structure's row, and `log_blocks` in which equal rows may come only once."""
        return ALL, self.log_blocks()

    def log_likelihoods(self, trials: Sequence[Trial], nodes: slice = ALL) -> Array:
        """log P(trial | entry), as (trials, structures, nodes). The last size may be 1."""
        asked = [self.problem.observation(trial) for trial in trials]
        names = sorted({name for trial in asked for name, _ in trial.do + trial.seen})
        theory, parts = self.theory(nodes), []
        for structure in map(self.structure, range(self.size)):
            tables, label = self.problem.tables(theory, structure), self.problem.label(structure)
            mend = f"The network {label!r} must have it, or it must be hidden."
            require_known(names, tables, "variable", mend)
            parts.append(log_likelihoods(tables, asked))
        return np.stack(np.broadcast_arrays(*parts), axis=1)

    @cached_property
    def has_link(self) -> Array:
        """Whether each structure has each link, as (structures, links). Rows may repeat."""
        present = (self.problem.links_of(self.structure(place)) for place in range(self.size))
        rows = [[link in links for link in self.problem.links] for links in present]
        return np.array(rows, bool).reshape(self.size, len(self.problem.links))

    @cached_property
    def prevents(self) -> Array:
        """Whether each structure has each link with a preventive sign, as (structures, links)."""
        columns = {link: column for column, link in enumerate(self.problem.links)}
        found = np.zeros((self.size, len(columns)), bool)
        for place in range(self.size):
            for cause, effect, sign in self.problem.graph(self.structure(place)).edges(data="sign"):
                if sign == "preventive":
                    found[place, columns[cause, effect]] = True
        return found

    @property
    def cause_counts(self) -> CauseCounts | None:
        """What the subset transform needs to score every placement at once, if it applies."""
        return None

    # The same for every problem.

    @property
    def entries(self) -> int:
        """The number of pairs of a structure and a node."""
        return self.size * self.nodes

    def theory(self, nodes: slice = ALL) -> Bound:
        """The theory, bound to some of the nodes."""
        return self.belief.bound(self.belief.nodes.values[:, nodes])

    def require_room(self) -> None:
        """Refuse to hold a number for each entry where they are too many."""
        require_within(
            self.entries,
            most_floats() / 2,
            "This needs {} pairs of a structure and a value of the parameters",
            "Fix a parameter, give it a coarser Discrete prior, or give known= for some links.",
        )


def structure_count(belief: Belief) -> float:
    """At most how many structures `joint_table` would list."""
    return np.inf if belief.structures_sampled else _unlisted_table(belief, 0.0).size_bound


def joint_table(belief: Belief, log_share: float) -> JointTable:
    """Lay out a belief, or raise `TooLarge` if its structures cannot be listed."""
    mend = (
        "Give known= for some links. The information_gain of a few given tests, about='all', "
        "needs no list."
    )
    if belief.structures_sampled:
        raise TooLarge(f"This needs a list of structures, but they were sampled. {mend}")
    table = _unlisted_table(belief, log_share)
    limit = most_floats() / _FLOATS_PER_STRUCTURE
    require_within(table.size_bound, limit, "This needs a list of {} structures", mend)
    return table


def _unlisted_table(belief: Belief, log_share: float) -> JointTable:
    """A table lists its structures only when they are first needed."""
    if isinstance(belief.solver, HasJointTable):
        return belief.solver.joint_table(belief, log_share)
    return JointTable(belief, log_share)
