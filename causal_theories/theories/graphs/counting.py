"""The likelihood of many graphs at once, from how many of a variable's parents are on in each row.

A row's *cell* in a family is its place in a table of logs. It is a sum of one step for each parent,
so the cells of every row under every particle's parents are one matrix product. What each possible
parent would add to the log-likelihood is then one more. Particles are on the last axis.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...numerics import Array
from ..chances import reads_absent
from .options import GENERATIVE, KINDS, PREVENTIVE

if TYPE_CHECKING:
    from .model import GraphModel
    from .theory import GraphTheory

STATES = 4
"""Of a variable in a row: off or on, and the same where it adds no likelihood, as when forced."""


class CellLayout:
    """A table's axes: causes on, preventers on, causes off, and the variable's state.

    Attributes
    ----------
    most
        The most parents that any variable can have.
    forms
        For each variable, the number of its form among the distinct ones.
    off_steps, rises
        For each kind of link, what a parent adds to the cell when off, and how much more when on.
    """

    def __init__(self, model: GraphModel, example: GraphTheory) -> None:
        self.model = model
        self.most = max(1, *(family.numbering.most for family in model.families))
        forms = model.forms(example)
        numbers = {key: i for i, key in enumerate(dict.fromkeys(map(id, forms)))}
        self.forms = np.array([numbers[id(form)] for form in forms])
        self.examples = np.unique(self.forms, return_index=True)[1]  # a variable with each form
        absent = self.most + 1 if any(reads_absent(forms[i]) for i in self.examples) else 1
        self.shape = (self.most + 1, self.most + 1 if model.preventable else 1, absent)
        self.size = int(np.prod(self.shape)) * STATES
        self.off_steps, self.rises = np.zeros((2, len(KINDS)), np.float32)
        self.off_steps[GENERATIVE] = STATES if absent > 1 else 0
        self.rises[GENERATIVE] = self.size // self.shape[0] - self.off_steps[GENERATIVE]
        self.rises[PREVENTIVE] = absent * STATES

    def logs(self, theory: GraphTheory, floor: float) -> Array:
        """log P(state), as (forms, cells, batch), with ``floor`` in place of log 0."""
        on, preventers, absent = np.indices(self.shape).reshape(3, -1, 1)
        tables = []
        for place in self.examples:
            form = self.model.form_of(theory, self.model.variables[place])
            no, yes = form.response(on, absent, preventers if self.model.preventable else None)
            tables.append(np.stack(np.broadcast_arrays(no, yes, 0 * on, 0 * on), 1))
        logs = np.stack(np.broadcast_arrays(*tables)).reshape(len(tables), self.size, -1)
        return np.where(logs == -np.inf, floor, logs)


class CellTable:
    """`CellLayout.logs` in one row, so that every particle's cells are looked up at once."""

    def __init__(self, layout: CellLayout, theory: GraphTheory, floor: float) -> None:
        logs = layout.logs(theory, floor)
        self.layout, self.batch = layout, logs.shape[-1]
        self.logs = np.moveaxis(logs, -1, 0).ravel()
        self._differences: dict[tuple[int, int], Array] = {}

    def starts(self, nodes: Array) -> Array:
        """Where the table of a node starts for each particle."""
        forms = len(self.layout.examples)
        return (np.arange(self.batch) * forms + self.layout.forms[nodes]) * self.layout.size

    def difference(self, step: int, before: int = 0) -> Array:
        """For each cell, the log that is ``step`` cells on, less that ``before`` cells on."""
        if (step, before) not in self._differences:
            self._differences[step, before] = np.roll(self.logs, -step) - np.roll(
                self.logs, -before
            )
        return self._differences[step, before]


class FilledRows:
    """The trials as arrays. Each repeat of a trial with blanks has a row of its own.

    Attributes
    ----------
    values, unscored, blank
        As (rows, nodes). A blank is 0 here, and each particle holds its own ``fills`` of them.
    blank_rows, blank_nodes
        Where each blank is. Their rows, of which there are ``incomplete``, come first.
    """

    def __init__(
        self, layout: CellLayout, values: Array, unscored: Array, blank: Array, repeats: Array
    ) -> None:
        from scipy.sparse import csr_array

        self.layout, self.values, self.unscored = layout, values, unscored
        self.blank, self.repeats = blank, repeats
        self.incomplete = int(blank.any(1).sum())
        self.blank_rows, self.blank_nodes = np.nonzero(blank)
        self._design = np.hstack([values, 2 * unscored]).astype(np.float32)
        self._weighted = (values * repeats[:, None]).T
        blanks = np.arange(len(self.blank_rows))
        ones = np.ones(len(blanks), np.float32)
        self._by_row = csr_array((ones, (self.blank_rows, blanks)), (len(values), len(blanks)))
        self._by_node = csr_array((ones, (self.blank_nodes, blanks)), (blank.shape[1], len(blanks)))

    @classmethod
    def of(cls, model: GraphModel, layout: CellLayout) -> FilledRows:
        """A model's trials."""
        incomplete, complete = model.incomplete_trials, model.complete_trials
        values, scored = model.encode([*incomplete, *complete])
        blank = np.zeros(values.shape, bool)
        for row, trial in zip(blank, incomplete):
            row[[model.variables.index(name) for name in model.unseen_ancestors(trial)]] = True
        copies = np.array([*incomplete.values(), *(1 for _ in complete)], int)
        values, unscored, blank = (a.repeat(copies, 0) for a in (values, ~(scored | blank), blank))
        repeats = np.array([1] * sum(incomplete.values()) + list(complete.values()), float)
        return cls(layout, values, unscored, blank, repeats)

    def between(self, first: int, last: int) -> FilledRows:
        """Some of these rows."""
        arrays = (self.values, self.unscored, self.blank, self.repeats)
        return FilledRows(self.layout, *(array[first:last] for array in arrays))

    def cells(self, nodes: Array, kinds: Array, fills: Array) -> Array:
        """As (rows, particles), in each particle's node. ``kinds`` is (parents, particles)."""
        own = np.arange(len(kinds))[:, None] == nodes
        rises = self.layout.rises.take(kinds) + own
        cells = self._design @ np.concatenate([rises, own], dtype=np.float32)
        if len(fills):
            cells += self._by_row @ (rises[self.blank_nodes] * fills)
        if self.layout.off_steps.any():
            cells += self.layout.off_steps.take(kinds).sum(0)
        return cells.astype(np.intp)

    def gains(self, table: CellTable, cells: Array, kind: int, fills: Array) -> Array:
        """What a link of one kind from each node adds to the log-likelihood: (nodes, particles).

        ``cells`` are places in the table, in a family that has room for one more parent.
        """
        off = int(self.layout.off_steps[kind])
        changes = table.difference(off + int(self.layout.rises[kind]), off).take(cells)
        gains = self._weighted @ changes
        if len(fills):
            gains += self._by_node @ (changes[self.blank_rows] * fills)
        if off:
            gains += self.repeats @ table.difference(off).take(cells)
        return gains
