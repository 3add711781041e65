"""One effect and its possible causes, as numbers: the input of every blicket engine."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ...errors import BadInput, TooLarge
from ...numerics import IMPOSSIBLE, Array, finite, log_choose, log_pair, logsumexp, restored
from .data import CauseData, DistinctTrial


class CauseModel:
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

    def __init__(self, data: CauseData, theory: Any) -> None:
        self.data = data
        self.form = theory.form.at(data.effect, [*data.undecided, *data.known_causes])
        self.rate = finite(log_pair(theory.base_rate)).reshape(2, -1)
        self.log_rates = self.rate[:, None]
        self.constant: Any = 0.0
        if known := data.object_count - len(data.undecided):
            self.constant = (
                np.array([known - len(data.known_causes), len(data.known_causes)]) @ self.rate
            )
        if data.limited:
            sizes = np.arange(data.min_causes, min(data.max_causes, data.object_count) + 1)
            priors = np.array([data.object_count - sizes, sizes]).T @ self.rate
            allowed = logsumexp(log_choose(data.object_count)[sizes, None] + priors, 0)
            if restored(allowed).min() == -np.inf:
                raise BadInput(
                    f"No structure of {data.object_count} objects has a number of causes that "
                    "min_causes, max_causes and the base rate all allow. Loosen one of them."
                )
            self.constant = self.constant - allowed
        self.table: Any = None if self.form.individual else self.tabulate()
        varying = self.chances() if self.table is None else self.table
        self.batch = max(self.rate.shape[1], varying.shape[-1])

    def tabulate(self) -> Array:
        data = self.data
        present = np.arange(data.most_present + 1)[:, None]
        huge = data.object_count * data.most_present > 2**22
        absent = np.arange(2 if huge else data.object_count + 1)[:, None, None]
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
                    f"This form looks at absent causes, and a trial holds {data.most_present:,} of "
                    f"{data.object_count:,} objects. Their product may be {2**22:,}. Use fewer."
                )
            causes = np.arange(len(data.undecided) + 1)[:, None] + len(data.known_causes)
            table = table[np.maximum(causes - present.T, 0), :, present.T].swapaxes(1, 2)
        return table

    def chances(self) -> Array:
        """The probabilities through which the parameters reach the trials."""
        if self.table is not None:
            step = 1 + len(self.table) // 8
            return np.exp(self.table[::step, 1, :32]).reshape(-1, self.table.shape[-1])
        names = [*self.data.undecided, *self.data.known_causes]
        turns = np.arange(min(len(names), 32) + 1)[:, None]
        alone = {name: 1 * (turns == i % 32) for i, name in enumerate(names)}
        return np.atleast_2d(np.exp(self.form.response(alone, np.zeros(1))[1]))

    def by_cause(self, row: DistinctTrial, states: Sequence[Array], causes: Array) -> Array:
        """A trial's log-likelihood where causes differ, given its objects' states."""
        on = {self.data.undecided[i]: state for i, state in zip(row.scope, states)}
        absent = np.maximum(
            causes + len(self.data.known_causes) - len(row.known_causes) - sum(states), 0
        )
        logs = self.form.response(on | dict.fromkeys(row.known_causes, np.ones(1)), absent)
        return row.repeats * finite(logs[row.outcome])

    def log_joint(self, bits: Array) -> Array:
        """log P(structure, trials, known), as (structures, batch), for rows of 0s and 1s.

        A structure's likelihood is its histogram of (outcome, count) times the table of logs, so
        all structures and all parameters are one matrix product.
        """
        data = self.data
        causes = bits.sum(1)
        barred = ~data.allows(causes) if data.limited else 0
        if self.table is None:
            joint = self._prior_terms(causes, barred, 0) @ self._logs
            for row in data.trials:
                states = [bits[:, i, None] for i in row.scope]
                joint = joint + self.by_cause(row, states, causes[:, None])
            return joint
        member, first, repeats = data.arrays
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
        terms[:, -4], terms[:, -3] = len(self.data.undecided) - causes, causes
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
