"""Gibbs moves on DAGs and on the values of blank cells, for all particles at once.

A node with k parents has k + 1 *slots*: its parents and, unless it is full, an empty one. A move
empties a slot at random, and draws what fills it from all the nodes that would make no cycle. That
adds, removes or replaces a link. Each outcome is weighted by the chance of picking the same slot
again, which makes it a Gibbs step.

A reversal empties a link u → v and a slot of u. It then draws the link's direction, together with a
new parent for whichever end is the cause. So a parent can pass from one end to the other, where
reversing the link alone would be refused (compare Grzegorczyk & Husmeier 2008).

``kinds`` is (effect, cause, particles). Each particle moves a node of its own, given in ``nodes``.
A move costs O(rows + nodes) look-ups for each particle, and two small matrix products.
"""

from __future__ import annotations

import numpy as np

from ...numerics import LOWEST, Array
from .counting import CellTable, FilledRows
from .link_priors import LinkPriors
from .options import GENERATIVE, NO_LINK, PREVENTIVE

_CERTAIN = 1e6  # the log-odds of a required link: past any likelihood, yet with digits to spare
_MOST_SLOT_MOVES = 4  # of each node in a sweep. Few nodes have more parents that matter
_ROWS_AT_ONCE = 64  # whose blanks are drawn together, with a cell held for every node


class Moves:
    """They change ``kinds`` and ``fills`` in place, and leave prior × likelihood^power as it is.

    Parameters
    ----------
    link_logs
        From `LinkPriors.logs`.
    penalties
        What each kind of link adds to the log-likelihood by contradicting what is known, as (kind,
        effect, cause).
    """

    def __init__(
        self,
        kinds: Array,
        fills: Array,
        rows: FilledRows,
        table: CellTable,
        priors: LinkPriors,
        link_logs: Array,
        penalties: Array,
        power: float,
        rng: np.random.Generator,
    ) -> None:
        self.kinds, self.fills, self.rows, self.table = kinds, fills, rows, table
        self.power, self.rng, self.most = power, rng, rows.layout.most
        self.size, _, self.count = kinds.shape
        self.each = np.arange(self.count)
        self.cyclic = len(priors.components) < self.size
        self.signs = [GENERATIVE, PREVENTIVE] if priors.allows[PREVENTIVE].any() else [GENERATIVE]
        self.groups, self.group_odds = priors.groups.T, link_logs[1] - link_logs[0]
        self.group_odds = self.group_odds.clip(-_CERTAIN, _CERTAIN)
        odds = power * (penalties - penalties[NO_LINK]) - priors.log_signs
        self.odds = np.where(priors.allows, odds, -np.inf)[self.signs].swapaxes(1, 2)

    # Links.

    def sweep_links(self) -> None:
        """Move every node's parents, and offer as many reversals."""
        orders = self.rng.random((self.size, self.count)).argsort(0)
        for nodes in orders:
            self._refill_slots(nodes)
            if self.cyclic:
                self._reverse(self.rng.choice(self.size, (self.count,)))

    def _refill_slots(self, nodes: Array) -> None:
        parents, (barred,) = self._parents(nodes), self._descendants(nodes)
        log_odds = self._log_odds(nodes)
        for _ in range(min(self.most, _MOST_SLOT_MOVES)):
            parents *= ~self._slot(parents)
            weights = self._weights(nodes, parents, log_odds, barred)
            self._fill(parents, _drawn(weights, self.rng))
        self.kinds[nodes, :, self.each] = parents.T

    def _reverse(self, effects: Array) -> None:
        effect_parents = self._parents(effects)
        link = self._slot(effect_parents)
        moved = link.any(0)
        causes = np.where(moved, link.argmax(0), effects)
        cause_parents = self._parents(causes)
        ends, before = (causes, effects), (cause_parents, effect_parents)
        bases = [cause_parents * ~self._slot(cause_parents), effect_parents * ~link]
        for nodes, parents in zip(ends, bases):
            self.kinds[nodes, :, self.each] = parents.T
        below = self._descendants(*ends)
        weights = [
            self._weights(nodes, parents, self._log_odds(nodes), barred)
            for nodes, parents, barred in zip(ends, bases, below)
        ]
        # The cause's new parent may not descend from the effect, once the link is there.
        links, fillings = [], []
        for cause, effect in ((0, 1), (1, 0)):
            by_kind = weights[effect][1:].reshape(-1, self.size, self.count)
            links.append(by_kind[:, ends[cause], self.each])
            fillings.append(weights[cause].copy())
            np.copyto(fillings[-1][1:].reshape(by_kind.shape), -np.inf, where=below[effect])
        both = [_log_total(link) + filling for link, filling in zip(links, fillings)]
        flipped, choices = np.divmod(_drawn(np.concatenate(both), self.rng), len(both[0]))
        signs = _drawn(np.where(flipped, links[1], links[0]), self.rng)
        for end in (0, 1):
            as_effect = 1 + signs * self.size + ends[1 - end]
            self._fill(bases[end], np.where(flipped == end, choices, as_effect))
            self.kinds[ends[end], :, self.each] = np.where(moved, bases[end], before[end]).T

    def _parents(self, nodes: Array) -> Array:
        """The kind of each link into each particle's node, as (nodes, particles)."""
        return np.ascontiguousarray(self.kinds[nodes, :, self.each].T)

    def _slot(self, parents: Array) -> Array:
        """A mask of one parent for each particle, or of none if the empty slot is picked."""
        linked = parents != NO_LINK
        turns = linked.cumsum(0, np.int8)
        slots = np.minimum(turns[-1] + 1, self.most)
        return linked & (turns == (self.rng.random(self.count) * slots + 1).astype(np.int8))

    def _log_odds(self, nodes: Array) -> Array:
        """Of a link from each node against none, before the trials: (signs, nodes, particles)."""
        if self.group_odds.shape[1] == 1:
            return (self.odds + self.group_odds[self.groups, 0]).take(nodes, 2)
        return self.odds.take(nodes, 2) + self.group_odds[self.groups.take(nodes, 1), self.each]

    def _weights(self, nodes: Array, parents: Array, log_odds: Array, barred: Array) -> Array:
        """The log-weight of each way to fill a slot: with nothing, or each sign from each node."""
        weights = np.empty((1 + len(self.signs) * self.size, self.count))
        by_kind = weights[1:].reshape(log_odds.shape)
        by_kind[:] = log_odds
        if self.power:
            cells = self.rows.cells(nodes, parents, self.fills) + self.table.starts(nodes)
            for row, kind in zip(by_kind, self.signs):
                row += self.power * self.rows.gains(self.table, cells, kind, self.fills)
        linked = parents != NO_LINK
        np.copyto(by_kind, -np.inf, where=barred | linked)
        slots = linked.sum(0) + 1
        weights[0] = -np.log(slots)
        by_kind -= np.log(np.minimum(slots + 1, self.most))
        return weights

    def _fill(self, parents: Array, choices: Array) -> None:
        """Add the links that rows of `_weights` stand for."""
        filled = np.flatnonzero(choices)
        signs, causes = np.divmod(choices[filled] - 1, self.size)
        parents[causes, filled] = np.take(self.signs, signs)

    def _descendants(self, *starts: Array) -> Array:
        """Each start's node and all that it leads to, as (starts, nodes, particles).

        It is a breadth-first search with a bit for each particle, so that a byte serves eight.
        """
        reached = np.arange(self.size)[:, None] == np.array(starts)[:, None]
        if not self.cyclic:
            return reached
        links, bits = np.packbits(self.kinds, -1), np.packbits(reached, -1)
        for _ in range(self.size):
            grown = bits | np.bitwise_or.reduce(links & bits[:, None], 2)
            if np.array_equal(grown, bits):
                break
            bits = grown
        return np.unpackbits(bits, -1, self.count).view(bool)

    # Blanks.

    def sweep_blanks(self) -> None:
        """Draw every blank."""
        for start in range(0, self.rows.incomplete, _ROWS_AT_ONCE):
            self._refill_blanks(start, min(start + _ROWS_AT_ONCE, self.rows.incomplete))

    def _refill_blanks(self, first: int, last: int) -> None:
        """Draw the blanks of some rows, one variable at a time. Rows are independent."""
        rows, layout = self.rows, self.rows.layout
        here = np.flatnonzero((rows.blank_rows >= first) & (rows.blank_rows < last))
        nodes = np.arange(self.size)[:, None]
        cells = np.empty((self.size, last - first, self.count), np.int32)
        some = rows.between(first, last)
        for node, parents in zip(nodes, self.kinds):
            found = some.cells(node.repeat(self.count), parents, self.fills[here])
            cells[node[0]] = found + self.table.starts(node)
        for node in np.unique(rows.blank_nodes[here]):
            blanks = here[rows.blank_nodes[here] == node]
            places, fills = rows.blank_rows[blanks] - first, self.fills[blanks]
            rises = (layout.rises.take(self.kinds[:, node]) + (nodes == node)).astype(np.int32)
            touched = np.flatnonzero(rises.any(1))
            rises, index = rises[touched, None], np.ix_(touched, places)
            off = cells[index] - rises * fills
            gains = (self.table.logs.take(off + rises) - self.table.logs.take(off)).sum(0)
            self.fills[blanks] = fills = self.rng.logistic(size=fills.shape) < self.power * gains
            cells[index] = off + rises * fills


def _log_total(log_weights: Array) -> Array:
    return np.logaddexp.reduce(log_weights, 0)


def _drawn(log_weights: Array, rng: np.random.Generator) -> Array:
    """A row for each column, by inverting the cumulative sum."""
    weights = np.exp(log_weights - log_weights.max(0, initial=LOWEST))
    for row, previous in zip(weights[1:], weights):  # several times as quick as cumsum here
        row += previous
    return (weights[:-1] <= weights[-1] * rng.random(weights.shape[1])).sum(0)
