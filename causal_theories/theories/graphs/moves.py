"""Markov chain moves on DAGs, for all particles at once.

A node with k parents has k + 1 *slots*: its parents and, unless it is full, an empty one. A move
empties a slot at random, and draws what fills it from all the nodes that would make no cycle. That
adds, removes or replaces a link. Each outcome is weighted by the chance of picking the same slot
again, which makes it a Gibbs step.

A reversal empties a link u → v and a slot of u. It then draws the link's direction, together with a
new parent for whichever end is the cause. So a parent can pass from one end to the other, where
reversing the link alone would be refused (compare Grzegorczyk & Husmeier 2008). Blanks tie
the two families together, and then that draw is a proposal for the Metropolis–Hastings rule.

``kinds`` is (effect, cause, particles). Each particle moves a node of its own, given in ``nodes``.
A move costs O(rows + nodes) look-ups for each particle, and two small matrix products.
"""

from __future__ import annotations

import numpy as np

from ...numerics import IMPOSSIBLE, Array
from .counting import CellTable, FilledRows
from .link_priors import LinkPriors
from .options import GENERATIVE, NO_LINK, PREVENTIVE

_CERTAIN = 1e6  # the log-odds of a required link: past any likelihood, yet with digits to spare
_LOG_NOTHING = -200  # whose exp is 0 in single precision, in which it is several times as quick


class Moves:
    """They change ``kinds`` in place, and leave prior × likelihood^power as it is.

    Parameters
    ----------
    link_logs
        From `LinkPriors.logs`.
    penalties
        What each kind of link adds to the tempered log-likelihood by contradicting what is known,
        as (kind, effect, cause).
    """

    def __init__(
        self,
        kinds: Array,
        rows: FilledRows,
        table: CellTable,
        priors: LinkPriors,
        link_logs: Array,
        penalties: Array,
        power: float,
        rng: np.random.Generator,
    ) -> None:
        self.kinds, self.rows, self.table = kinds, rows, table
        self.power, self.rng, self.most = power, rng, rows.layout.most
        self.size, _, self.count = kinds.shape
        self.each, self.up_to = np.arange(self.count), np.tri(self.size, dtype=np.float32)
        self.with_blanks = bool(power and rows.groups)
        self.joint = np.zeros((0, self.count))  # the log joint of each filled row
        if self.with_blanks:
            self.joint = rows.filled_joint(table, kinds)
        self.cyclic = len(priors.components) < self.size
        self.signs = [GENERATIVE, PREVENTIVE] if priors.allows[PREVENTIVE].any() else [GENERATIVE]
        self.groups, self.group_odds = priors.groups.T, link_logs[1] - link_logs[0]
        self.group_odds = self.group_odds.clip(-_CERTAIN, _CERTAIN)
        odds = penalties - penalties[NO_LINK] - priors.log_signs
        self.odds = np.where(priors.allows, odds, IMPOSSIBLE)[self.signs].swapaxes(1, 2)

    def sweep(self, slots: int) -> None:
        """Refill so many slots of every node, and offer a reversal for each node."""
        orders = self.rng.random((self.size, self.count)).argsort(0)
        for nodes in orders:
            self._refill_slots(nodes, slots)
            if self.cyclic:
                self._reverse(self.rng.choice(self.size, (self.count,)))

    def _refill_slots(self, nodes: Array, slots: int) -> None:
        parents, (barred,) = self._parents(nodes), self._descendants(nodes)
        log_odds, others = self._log_odds(nodes), self.joint - self._logs(nodes, parents)
        for _ in range(slots):
            parents *= ~self._slot(parents)
            weights = self._weights(nodes, parents, log_odds, barred, others)
            self._fill(parents, _drawn(weights, self.rng))
        self.kinds[nodes, :, self.each] = parents.T
        self.joint = others + self._logs(nodes, parents)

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
        base_logs = np.array(list(map(self._logs, ends, bases)))
        old_rises = np.array(list(map(self._logs, ends, before))) - base_logs
        at_base = self.joint - old_rises.sum(0)
        self._link_both(ends, bases, at_base - base_logs)
        if self.with_blanks:
            new_rises = np.array(list(map(self._logs, ends, bases))) - base_logs
            gain = self._interaction(at_base, new_rises) - self._interaction(at_base, old_rises)
            moved &= -self.rng.exponential(size=self.count) < self.power * gain
            self.joint = np.where(moved, at_base + new_rises.sum(0), self.joint)
        for nodes, new, old in zip(ends, bases, before):
            self.kinds[nodes, :, self.each] = np.where(moved, new, old).T

    def _interaction(self, at_base: Array, rises: Array) -> Array:
        """What two families' changes do to the log-likelihood, less what each does alone.

        A proposal leaves this out. Without blanks it would be the same for every change.
        """
        summed = self.rows.with_blanks_summed
        return summed(at_base + rises.sum(0)) - sum(summed(at_base + rise) for rise in rises)

    def _logs(self, nodes: Array, parents: Array) -> Array:
        if not self.with_blanks:
            return self.joint
        return self.rows.filled_logs(self.table, nodes, parents)

    def _link_both(self, ends: tuple[Array, Array], bases: list[Array], others: Array) -> None:
        """Add to two nodes' parents a link between them, and a new parent for its cause."""
        below = self._descendants(*ends)
        weights = [
            self._weights(nodes, parents, self._log_odds(nodes), barred, rest)
            for nodes, parents, barred, rest in zip(ends, bases, below, others)
        ]
        # The cause's new parent may not descend from the effect, once the link is there.
        links, fillings = [], []
        for cause, effect in ((0, 1), (1, 0)):
            by_kind = weights[effect][1:].reshape(-1, self.size, self.count)
            links.append(by_kind[:, ends[cause], self.each])
            fillings.append(weights[cause].copy())
            fillings[-1][1:].reshape(by_kind.shape)[:] += below[effect] * IMPOSSIBLE
        both = [_log_total(link) + filling for link, filling in zip(links, fillings)]
        flipped, choices = np.divmod(_drawn(np.concatenate(both), self.rng), len(both[0]))
        signs = _drawn(np.where(flipped, links[1], links[0]), self.rng)
        for end in (0, 1):
            as_effect = 1 + signs * self.size + ends[1 - end]
            self._fill(bases[end], np.where(flipped == end, choices, as_effect))

    def _parents(self, nodes: Array) -> Array:
        """The kind of each link into each particle's node, as (nodes, particles)."""
        return np.ascontiguousarray(self.kinds[nodes, :, self.each].T)

    def _slot(self, parents: Array) -> Array:
        """A mask of one parent for each particle, or of none if the empty slot is picked."""
        linked = parents != NO_LINK
        turns = self.up_to @ linked.astype(np.float32)  # far quicker than cumsum
        slots = np.minimum(turns[-1] + 1, self.most)
        return linked & (
            turns == np.floor(self.rng.random(self.count) * slots + 1).astype(np.float32)
        )

    def _log_odds(self, nodes: Array) -> Array:
        """Of a link from each node against none, before the trials: (signs, nodes, particles)."""
        if self.group_odds.shape[1] == 1:
            return (self.odds + self.group_odds[self.groups, 0]).take(nodes, 2)
        return self.odds.take(nodes, 2) + self.group_odds[self.groups.take(nodes, 1), self.each]

    def _weights(
        self, nodes: Array, parents: Array, log_odds: Array, barred: Array, others: Array
    ) -> Array:
        """The log-weight of each way to fill a slot: with nothing, or each sign from each node."""
        weights = np.empty((1 + len(self.signs) * self.size, self.count))
        by_kind = weights[1:].reshape(log_odds.shape)
        by_kind[:] = log_odds
        if self.power:
            cells = self.rows.cells(nodes, parents, slice(None)) + self.table.starts(nodes)
            for row, kind in zip(by_kind, self.signs):
                row += self.power * self.rows.gains(self.table, cells, kind, others)
        linked = parents != NO_LINK
        slots = linked.sum(0, np.int8) + 1.0
        weights[0] = -np.log(slots)
        by_kind += (barred | linked) * IMPOSSIBLE - np.log(np.minimum(slots + 1, self.most))
        return weights

    def _fill(self, parents: Array, choices: Array) -> None:
        """Add the links that rows of `_weights` stand for."""
        filled = np.flatnonzero(choices)
        signs, causes = np.divmod(choices[filled] - 1, self.size)
        parents[causes, filled] = np.take(self.signs, signs)

    def _descendants(self, *starts: Array) -> Array:
        """Each start's node and all that it leads to, as (starts, nodes, particles).

        It is a breadth-first search with a bit for each particle, so that one word serves 64.
        """
        reached = np.arange(self.size)[:, None] == np.array(starts)[:, None]
        if not self.cyclic:
            return reached
        links = np.ascontiguousarray(_words(self.kinds).transpose(1, 2, 0))  # (cause, word, effect)
        bits = _words(reached)
        for _ in range(self.size):
            grown = bits | np.bitwise_or.reduce(links & bits[..., None], 1).swapaxes(1, 2)
            if (grown == bits).all():
                break
            bits = grown
        return np.unpackbits(np.ascontiguousarray(bits).view(np.uint8), -1, self.count).view(bool)


def _words(flags: Array) -> Array:
    """The last axis as the bits of 64-bit words."""
    packed = np.packbits(flags, -1)
    words = np.zeros((*packed.shape[:-1], -(-packed.shape[-1] // 8)), np.uint64)
    words.view(np.uint8)[..., : packed.shape[-1]] = packed
    return words


def _log_total(log_weights: Array) -> Array:
    return np.logaddexp.reduce(log_weights, 0)


def _drawn(log_weights: Array, rng: np.random.Generator) -> Array:
    """A row for each column, by inverting the cumulative sum."""
    if len(log_weights) == 1:
        return np.zeros(log_weights.shape[1], int)
    gaps = np.maximum(log_weights - log_weights.max(0), _LOG_NOTHING)
    weights = np.exp(gaps.astype(np.float32))
    for row, previous in zip(weights[1:], weights):  # several times as quick as cumsum here
        row += previous
    targets = weights[-1] * rng.random(weights.shape[1])
    return (weights[:-1] <= targets).sum(0, np.int16).astype(int)
