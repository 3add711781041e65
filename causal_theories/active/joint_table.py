"""A belief laid out in full: every structure, crossed with every value of the parameters."""

from __future__ import annotations

import copy
import dataclasses
import math
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..errors import TooLarge, require_known
from ..networks.likelihood import log_likelihoods
from ..networks.tables import Tables
from ..numerics import IMPOSSIBLE, Array, finite, logsumexp, most_floats, require_within
from ..theories.belief import Belief
from ..theories.blickets.data import DistinctTrial
from ..theories.blickets.model import CauseModel
from ..theories.blickets.problem import CausesProblem
from ..theories.graphs.families import GENERATIVE, PREVENTIVE
from ..theories.graphs.problem import GraphProblem
from ..theories.listed import ListedProblem
from ..theories.problem import Problem

FLOOR = -300.0
"""Log-weights are raised to this before their exp, since products of denormal floats are slow."""

_EVERY = slice(None)


def possible(log_masses: Array) -> Array:
    """Which hypotheses are not refuted, given logs in which 0 is held as `IMPOSSIBLE`."""
    return log_masses > IMPOSSIBLE / 1e9


class JointTable:
    """Works for any problem that gives tables. The subclasses do the same with no loop.

    Attributes
    ----------
    log_masses
        The log-probability of each hypothesis, as (states, structures). A belief is one state, and
        `reweighted` holds many at once.
    weights
        The probability of each world, as (states, structures, nodes).
    """

    counted = False  # whether the structures are all sets of causes, which matter only by count

    def __init__(self, belief: Belief, log_share: float) -> None:
        self.belief, self.problem, self.log_share = belief, _problem(belief), log_share
        self.values, log_weights, log_evidence = belief.nodes
        self.offsets = log_share + log_weights - log_evidence
        self.size, self.nodes = int(structure_count(belief)), len(log_weights)

    @cached_property
    def structures(self) -> Any:
        return self.problem.listed()

    def structure(self, place: int) -> Any:
        """One structure, as its problem spells it."""
        return self.structures[place]

    def theory(self, nodes: slice = _EVERY) -> Any:
        """The theory, bound to some of the nodes."""
        return self.belief.bound(self.values[:, nodes])

    def log_blocks(self) -> Iterator[tuple[slice, Array]]:
        """Some structures at a time, and their worlds' log-probabilities."""
        self.require_held()
        parts = [
            np.broadcast_to(self.problem.log_joint(t, self.structures), (self.size, len(w)))
            for t, w in self.belief.batches(max(1, 2**22 // self.size))
        ]
        yield _EVERY, np.concatenate(parts, 1) + self.offsets

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """`weights`, some structures at a time, so that it need never be held whole."""
        if "weights" in vars(self):
            yield _EVERY, self.weights
            return
        for rows, logs in self.log_blocks():
            yield rows, np.exp(np.maximum(logs, FLOOR, out=logs), out=logs)[None]

    def require_held(self) -> None:
        """Refuse to hold a number for each world where they are too many."""
        require_within(
            self.size * self.nodes,
            most_floats() / 2,
            "This needs {} pairs of a structure and a value of the parameters",
            "Fix a parameter, give it a coarser Discrete prior, or give known= for some links.",
        )

    @cached_property
    def weights(self) -> Array:
        self.require_held()
        return np.concatenate([block for _, block in self.blocks()], 1)

    @cached_property
    def log_masses(self) -> Array:
        return finite(np.concatenate([logsumexp(logs) for _, logs in self.log_blocks()]))[None]

    def reweighted(self, weights: Array, log_masses: Array) -> Self:
        """The same worlds in other states of belief."""
        other = copy.copy(self)
        other.weights, other.log_masses = weights, log_masses
        return other

    def log_chances(self, trials: Sequence[Any], nodes: slice = _EVERY) -> Array:
        """log P(trial | world), as (trials, structures, nodes). The last size may be 1."""
        theory, problem = self.theory(nodes), self.problem
        asked = [problem.observation(trial) for trial in trials]
        names = {name for trial in asked for name, _ in trial.do + trial.seen}
        parts = []
        for structure in self.structures:
            tables = problem.tables(theory, structure)
            mend = f"The network {problem.label(structure)!r} must have it, or it must be hidden."
            require_known(sorted(names), tables, "variable", mend)
            parts.append(log_likelihoods(tables, asked))
        return np.stack(np.broadcast_arrays(*parts), 1)

    @cached_property
    def kinds(self) -> Array:
        """The kind of each link, as (structures, links): none, generative or preventive."""
        places = {link: i for i, link in enumerate(self.problem.links)}
        kinds = np.zeros((self.size, len(places)), np.int8)
        for row, structure in zip(kinds, self.structures):
            for cause, effect, sign in self.problem.graph(structure).edges(data="sign"):
                row[places[cause, effect]] = PREVENTIVE if sign == "preventive" else GENERATIVE
        return kinds

    def identities(self) -> list[Hashable]:
        """What makes a structure the same as another theory's: its links, or for twins its name."""
        links = self.problem.links
        keys: list[Hashable] = [
            frozenset(pair for pair in zip(links, row) if pair[1]) for row in self.kinds.tolist()
        ]
        return keys if len(set(keys)) == len(keys) else list(self.structures)


class GraphJointTable(JointTable):
    """The structures join the batch of one network, whose tables hold every possible parent."""

    @cached_property
    def structures(self) -> Array:
        return np.array(self.problem.listed(), int).reshape(self.size, -1)

    def structure(self, place: int) -> Any:
        return tuple(self.structures[place].tolist())

    def log_chances(self, trials: Sequence[Any], nodes: slice = _EVERY) -> Array:
        theory, problem = self.theory(nodes), self.problem
        shape = (self.size, len(self.offsets[nodes]))
        tables: Tables = {}
        for family, options in zip(problem.families, self.structures.T):
            values = family.full_tables(problem.form_of(theory, family.name), options)
            tables[family.name] = family.table(np.broadcast_to(values, (*values.shape[:2], *shape)))
        return log_likelihoods(tables, list(map(problem.observation, trials))).reshape(-1, *shape)

    @cached_property
    def kinds(self) -> Array:
        pairs = zip(self.problem.families, self.structures.T)
        return np.concatenate([family.options[options] for family, options in pairs], 1)


class CauseJointTable(JointTable):
    """A structure is a row of bits, one for each undecided object."""

    def __init__(self, belief: Belief, log_share: float) -> None:
        super().__init__(belief, log_share)
        self.data = data = self.problem.data
        self.complete = self.size == 2 ** len(data.undecided)
        self.counted = self.complete and not self.problem.theory.form.individual
        # The tables of a design reach only as far as its largest trial.
        self.widest = dataclasses.replace(data, trials=[self._row(self.problem.objects, 0)])

    @cached_property
    def structures(self) -> Array:
        free = self.data.undecided
        if self.complete:
            codes = np.arange(self.size, dtype="<u4").view(np.uint8).reshape(-1, 4)
            return np.unpackbits(codes, 1, len(free), "little")
        return np.array([[name in s for name in free] for s in self.problem.structures()], np.uint8)

    def structure(self, place: int) -> Any:
        return self.problem.from_bits(self.structures[place : place + 1])[0]

    @cached_property
    def sizes(self) -> Array:
        """How many of the undecided objects are causes, in each structure."""
        return self.structures.sum(1, np.intp)

    def log_blocks(self) -> Iterator[tuple[slice, Array]]:
        model = CauseModel(self.data, self.theory())
        cells = 0 if model.table is None else model.table[..., 0].size
        step = max(32, 2**16 // max(self.nodes, cells, len(self.data.trials)))
        model.constant = model.constant + self.offsets
        for start in range(0, self.size, step):
            rows = slice(start, start + step)
            yield rows, model.log_joint(self.structures[rows].astype(float))

    @cached_property
    def model(self) -> CauseModel:
        """The form at every node, for trials of any size."""
        return CauseModel(self.widest, self.theory())

    def _row(self, placed: Sequence[str], outcome: int) -> DistinctTrial:
        scope = tuple(i for i, name in enumerate(self.data.undecided) if name in placed)
        return DistinctTrial(
            scope, tuple(name for name in self.data.known_causes if name in placed), outcome, 1
        )

    def log_chances(self, trials: Sequence[Any], nodes: slice = _EVERY) -> Array:
        model = self.model if nodes == _EVERY else CauseModel(self.widest, self.theory(nodes))
        logs = np.zeros((len(trials), self.size, model.batch))
        for own, (placed, outcome) in zip(logs, map(self.problem.placement, trials)):
            if outcome is not None:
                row = self._row(placed, int(outcome))
                on = self.structures[:, list(row.scope)].astype(np.intp)
                if model.table is None:
                    own[:] = model.by_cause(row, list(on.T[..., None]), self.sizes[:, None])
                else:
                    causes = self.sizes if len(model.table) > 1 else 0
                    own[:] = model.table[causes, row.outcome, on.sum(1) + len(row.known_causes)]
        return logs

    @cached_property
    def kinds(self) -> Array:
        return self.problem.with_known(self.structures.T).T.astype(np.int8)


def _problem(belief: Belief) -> Any:
    return belief.problem


def structure_count(belief: Belief) -> float:
    """How many structures `worlds_of` would list."""
    problem = _problem(belief)
    if belief.structures_sampled:
        return math.inf
    if not isinstance(problem, CausesProblem) or problem.count <= 2**20:
        return problem.count
    free = len(problem.data.undecided)
    sizes = np.flatnonzero(problem.data.allows(np.arange(free + 1))).tolist()
    return float(min(sum(math.comb(free, size) for size in sizes[:50]), 2**1000))


def worlds_of(belief: Belief, log_share: float) -> JointTable:
    """Lay out a belief whose theory has this posterior log-probability."""
    mend = (
        "Give known= for some links. The information_gain of a few given tests, about='all', "
        "needs no list."
    )
    if belief.structures_sampled:
        raise TooLarge(f"This needs a list of structures, but they were sampled. {mend}")
    what = "This needs a list of {} structures"
    require_within(structure_count(belief), most_floats() / 32, what, mend)
    kinds: dict[type[Problem], type[JointTable]] = {
        CausesProblem: CauseJointTable,
        GraphProblem: GraphJointTable,
        ListedProblem: JointTable,
    }
    own = next(worlds for kind, worlds in kinds.items() if isinstance(_problem(belief), kind))
    return own(belief, log_share)
