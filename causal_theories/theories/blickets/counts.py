"""One effect and its possible causes, as numbers: the input of every blicket engine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...errors import BadInput, TooLarge
from ...numerics import IMPOSSIBLE, Array, finite, log_choose, log_pair, logsumexp, restored

_COUNTS_WATCHED = 8  # so that the parameters' integral also serves predictions of larger trials


class Row(NamedTuple):
    """A distinct trial: the undecided objects placed, the known causes placed, and the outcome."""

    scope: tuple[int, ...]
    sure: tuple[str, ...]
    outcome: int
    repeats: int


@dataclass
class Design:
    """The part that does not depend on parameters.

    ``free`` are the undecided objects, and ``low`` and ``high`` limit the number of all causes.
    """

    effect: str
    free: Sequence[str]
    causes: Sequence[str]
    total: int
    rows: list[Row]
    low: int
    high: int

    def __post_init__(self) -> None:
        self.limited = self.low > 0 or self.high < self.total
        placed = [len(row.scope) + len(row.sure) for row in self.rows]
        self.most = max([min(self.total, _COUNTS_WATCHED), *placed])

    def allows(self, free_causes: Array) -> Array:
        """Whether the limits allow this many causes among the undecided objects."""
        total = free_causes + len(self.causes)
        return (total >= self.low) & (total <= self.high)

    @cached_property
    def arrays(self) -> tuple[Any, Array, Array]:
        """Which objects (rows) are in which trials; each trial's first cell; its repeats."""
        objects = [i for row in self.rows for i in row.scope]
        trials = [t for t, row in enumerate(self.rows) for _ in row.scope]
        shape = (len(self.free), len(self.rows))
        if shape[0] * shape[1] < 2**20:
            member = np.zeros(shape)
            member[objects, trials] = 1
        else:
            from scipy.sparse import csr_array

            member = csr_array((np.ones(len(objects)), (objects, trials)), shape)
        cells = np.array([r.outcome * (self.most + 1) + len(r.sure) for r in self.rows], np.intp)
        return member, cells, np.array([row.repeats for row in self.rows], float)


class Model:
    """A design with a batch of parameters. Logs of 0 are held as `IMPOSSIBLE`.

    Attributes
    ----------
    table
        log P(outcome), as (causes among the undecided, outcome, causes present, batch). The first
        axis has size 1 unless the form looks at absent causes. None if causes differ.
    rate
        log P(not a cause) and log P(a cause), as (2, batch).
    constant
        The log prior of the known objects, less the normaliser of the limits.
    """

    def __init__(self, design: Design, theory: Any) -> None:
        self.design = design
        self.form = theory.form.at(design.effect, [*design.free, *design.causes])
        self.rate = finite(log_pair(theory.base_rate)).reshape(2, -1)
        self.constant: Any = 0.0
        if known := design.total - len(design.free):
            self.constant = np.array([known - len(design.causes), len(design.causes)]) @ self.rate
        if design.limited:
            sizes = np.arange(design.low, min(design.high, design.total) + 1)
            priors = np.array([design.total - sizes, sizes]).T @ self.rate
            allowed = logsumexp(log_choose(design.total)[sizes, None] + priors, 0)
            if restored(allowed).min() == -np.inf:
                raise BadInput(
                    f"No structure of {design.total} objects has a number of causes that "
                    "min_causes, max_causes and the base rate all allow. Loosen one of them."
                )
            self.constant = self.constant - allowed
        self.table: Any = None if self.form.individual else self._tabulate()
        varying = self.chances() if self.table is None else self.table
        self.batch = max(self.rate.shape[1], varying.shape[-1])

    def _tabulate(self) -> Array:
        design = self.design
        present = np.arange(design.most + 1)[:, None]
        huge = design.total * design.most > 2**22
        absent = np.arange(2 if huge else design.total + 1)[:, None, None]
        no, yes = self.form.response(present, absent)
        shape = np.broadcast(no, yes, present).shape
        table = np.empty((shape[0] if len(shape) == 3 else 1, 2, *shape[-2:]))
        np.maximum(no, IMPOSSIBLE, out=table[:, 0])
        np.maximum(yes, IMPOSSIBLE, out=table[:, 1])
        if len(table) > 1 and (table == table[0]).all():
            table = table[:1]
        elif len(table) > 1:
            if huge:
                raise TooLarge(
                    f"This form looks at absent causes, and a trial holds {design.most:,} of "
                    f"{design.total:,} objects. Their product may be {2**22:,}. Use fewer."
                )
            causes = np.arange(len(design.free) + 1)[:, None] + len(design.causes)
            table = table[np.maximum(causes - present.T, 0), :, present.T].swapaxes(1, 2)
        return table

    def chances(self) -> Array:
        """The probabilities through which the parameters reach the trials."""
        if self.table is not None:
            step = 1 + len(self.table) // 8
            return np.exp(self.table[::step, 1, :32]).reshape(-1, self.table.shape[-1])
        names = [*self.design.free, *self.design.causes]
        turns = np.arange(min(len(names), 32) + 1)[:, None]
        alone = {name: 1 * (turns == i % 32) for i, name in enumerate(names)}
        return np.atleast_2d(np.exp(self.form.response(alone, np.zeros(1))[1]))

    def by_cause(self, row: Row, states: Sequence[Array], causes: Array) -> Array:
        """A trial's log-likelihood where causes differ, given its objects' states."""
        on = {self.design.free[i]: state for i, state in zip(row.scope, states)}
        absent = np.maximum(causes + len(self.design.causes) - len(row.sure) - sum(states), 0)
        logs = self.form.response(on | dict.fromkeys(row.sure, np.ones(1)), absent)
        return row.repeats * finite(logs[row.outcome])

    def log_joint(self, bits: Array) -> Array:
        """log P(structure, trials, known), as (structures, batch), for rows of 0s and 1s.

        A structure's likelihood is its histogram of (outcome, count) times the table of logs, so
        all structures and all parameters are one matrix product.
        """
        design = self.design
        causes = bits.sum(1)
        barred = ~design.allows(causes) if design.limited else 0
        if self.table is None:
            joint = self._prior_terms(causes, barred, 0) @ self._logs
            for row in design.rows:
                states = [bits[:, i, None] for i in row.scope]
                joint = joint + self.by_cause(row, states, causes[:, None])
            return joint
        member, first, repeats = design.arrays
        cells, width = (bits @ member).astype(np.intp) + first, self.table[..., 0].size
        if len(self.table) > 1:
            cells += causes.astype(np.intp)[:, None] * (width // len(self.table))
        if self.table.shape[-1] == 1:
            likelihood = self.table.take(cells) @ repeats
            return self._prior_terms(causes, barred, 0) @ self._logs + likelihood[:, None]
        cells += np.arange(len(bits))[:, None] * width
        weights = repeats[None].repeat(len(bits), 0).ravel()
        terms = self._prior_terms(causes, barred, width)
        terms[:, :width] = np.bincount(cells.ravel(), weights, len(bits) * width).reshape(-1, width)
        return terms @ self._logs

    def _prior_terms(self, causes: Array, barred: Any, width: int) -> Array:
        """How often each structure takes each of the prior's logs, after ``width`` free columns."""
        terms = np.empty((len(causes), width + 4))
        terms[:, -4], terms[:, -3] = len(self.design.free) - causes, causes
        terms[:, -2], terms[:, -1] = 1, barred
        return terms

    @cached_property
    def _logs(self) -> Array:
        """The table's cells if they vary, then the two rates, the constant and the log of 0."""
        cells = 0 if self.table is None or self.table.shape[-1] == 1 else self.table[..., 0].size
        logs = np.empty((cells + 4, max(self.batch, np.size(self.constant))))
        if cells:
            logs[:-4] = self.table.reshape(cells, -1)
        logs[-4:-2], logs[-2], logs[-1] = self.rate, self.constant, IMPOSSIBLE
        return logs
