"""The likelihood of many graphs at once, from how many of a variable's parents are on in each row.

A row's *cell* in a family is its place in a table of logs. It is a sum of one step for each parent,
so the cells of every row under every particle's parents are one matrix product. What each possible
parent would add to the log-likelihood is then one more. Particles are on the last axis.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...numerics import Array, logsumexp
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

    def __init__(self, layout: CellLayout, logs: Array) -> None:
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


class _BlankGroup:
    """Trials with as many blanks each. Their filled ``rows`` are laid out as (fills, trials).

    A new parent is on in all of a trial's fills, or in none, or in those where one blank is on.
    ``patterns`` has those cases as (cases, fills). ``by_node`` has the repeats of the trials in
    which each node is each case, as (nodes, cases × trials).
    """

    def __init__(self, start: int, filled: Array, repeats: Array) -> None:
        """``filled`` is (fills, trials, nodes), with blank i as bit i of the fill."""
        fills = np.arange(len(filled))
        bits = fills >> np.arange(len(fills).bit_length() - 1)[:, None] & 1
        self.patterns = np.vstack([0 * fills, 0 * fills + 1, bits]).astype(bool)
        self.rows, self.repeats = slice(start, start + len(fills) * len(repeats)), repeats
        is_case = np.array([(filled == row[:, None, None]).all(0) for row in self.patterns])
        self.by_node = (is_case * repeats[:, None]).reshape(-1, filled.shape[-1]).T

    def split(self, logs: Array) -> Array:
        """This group's part of (rows, particles), as (fills, trials, particles)."""
        return logs[self.rows].reshape(-1, len(self.repeats), logs.shape[-1])

    def gains(self, off: Array, on: Array, before: Array) -> Array:
        """From each row's log joint with a new parent that is off, one that is on, and none."""
        off, on = self.split(off), self.split(on)
        by_case = [logsumexp(np.where(row[:, None, None], on, off), 0) for row in self.patterns]
        gains = self.by_node @ np.concatenate(by_case)
        return gains - self.repeats @ logsumexp(self.split(before), 0)


class FilledRows:
    """The distinct trials as rows. One with blanks has a row for each way to fill them.

    The blanks are summed out, and not sampled. Sampled values of a hidden variable hold its links
    in place, and their entropy draws the tempering away from the graphs that explain them best.

    Attributes
    ----------
    filled, complete
        The rows of the trials with blanks, which come first, and those of the others.
    repeats
        Of the complete rows.
    """

    def __init__(self, model: GraphModel, layout: CellLayout) -> None:
        self.layout, self.groups, self.nodes = layout, [], len(model.variables)
        by_size: dict[int, list[tuple[Array, Array, int]]] = {}
        for trial, repeats in model.incomplete_trials.items():
            rows, scored = model.filled(trial)
            by_size.setdefault(len(rows), []).append((rows, scored, repeats))
        parts, start = [], 0
        for trials in by_size.values():
            rows, scored = (np.stack([trial[i] for trial in trials], 1) for i in (0, 1))
            self.groups.append(_BlankGroup(start, rows, np.array([t[2] for t in trials], float)))
            parts.append(np.concatenate([rows, 2 * ~scored], 2).reshape(-1, 2 * self.nodes))
            start = self.groups[-1].rows.stop
        values, scored = model.encode(list(model.complete_trials))
        self._design = np.vstack([*parts, np.hstack([values, 2 * ~scored])]).astype(np.float32)
        self.size = len(self._design)
        self.filled, self.complete = slice(0, start), slice(start, self.size)
        self.repeats = np.array(list(model.complete_trials.values()), float)
        self._weighted = (values * self.repeats[:, None]).T

    def cells(self, nodes: Array, kinds: Array, rows: slice) -> Array:
        """As (rows, particles), in each particle's node. ``kinds`` is (parents, particles)."""
        own = np.arange(len(kinds))[:, None] == nodes
        rises = self.layout.rises.take(kinds) + own
        cells = self._design[rows] @ np.concatenate([rises, own], dtype=np.float32)
        if self.layout.off_steps.any():
            cells += self.layout.off_steps.take(kinds).sum(0)
        return cells.astype(np.intp)

    def filled_logs(self, table: CellTable, nodes: Array, kinds: Array) -> Array:
        """One family's part in the log joint of each filled row, as (rows, particles)."""
        if not self.groups:
            return np.zeros((0, len(nodes)))
        return table.logs.take(self.cells(nodes, kinds, self.filled) + table.starts(nodes))

    def filled_joint(self, table: CellTable, graphs: Array) -> Array:
        """The total of `filled_logs` over the families of (effect, cause, particles)."""
        places = np.arange(self.nodes)[:, None].repeat(graphs.shape[-1], 1)
        return np.asarray(sum(self.filled_logs(table, *each) for each in zip(places, graphs)))

    def with_blanks_summed(self, joint: Array) -> Array:
        """The log-likelihood of the trials with blanks, from their rows' log joint."""
        parts = (group.repeats @ logsumexp(group.split(joint), 0) for group in self.groups)
        return sum(parts, np.zeros(joint.shape[1]))

    def gains(self, table: CellTable, cells: Array, kind: int, others: Array) -> Array:
        """What a link of one kind from each node adds to the log-likelihood: (nodes, particles).

        ``cells`` are every row's places in the table, in a family with room for one more parent.
        ``others`` is the other families' part in the log joint of the filled rows.
        """
        off = int(self.layout.off_steps[kind])
        on = off + int(self.layout.rises[kind])
        gains = self._weighted @ table.difference(on, off).take(cells[self.complete])
        if off:
            gains += self.repeats @ table.difference(off).take(cells[self.complete])
        if self.groups:
            joint = {s: others + table.logs[s:].take(cells[self.filled]) for s in {0, off, on}}
            gains += sum(group.gains(joint[off], joint[on], joint[0]) for group in self.groups)
        return gains
