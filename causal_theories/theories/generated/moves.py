"""Metropolis–Hastings proposals that change a few choices in every particle at once.

Whatever a proposal draws from the prior cancels against that prior. So it is accepted on the
likelihood, on the prior of the choices that it keeps, and on its own ``log_odds``.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from ...numerics import Array
from .partitions import from_rows, leaders_of, leads
from .sites import Site, State

_ITEMS_PER_PAIR_MOVE = 4  # moves of two items are rarely taken, so a sweep has fewer of them
_LEAST_PAIR_MOVES = 2
_STEP_POWERS = (-1.5, 0.3)  # of ten: a random walk's step, in units of the particles' spread


class Current(Protocol):
    """The particles, as a proposal sees them. See `Chooser`."""

    sites: dict[str, Site]
    state: State
    log_weights: State
    concentrations: State


class Proposal(NamedTuple):
    """Changes to some sites.

    Attributes
    ----------
    state
        Their new states.
    fresh
        Which of their entries are to be drawn from the prior.
    log_weights
        Where values moved between items, the log prior that each had before.
    log_odds
        What else enters the acceptance ratio.
    """

    state: State
    fresh: State
    log_weights: State
    log_odds: Array | float = 0.0


def sweep(current: Current, rng: np.random.Generator) -> Iterator[Proposal]:
    """Proposals that reach every choice. Each is made from the particles as they then are."""
    for site in current.sites.values():
        free, batch = site.free, current.state[site.name].shape[1]
        pair_moves = (
            max(_LEAST_PAIR_MOVES, len(free) // _ITEMS_PER_PAIR_MOVE) if len(free) > 1 else 0
        )
        if site.is_partition:
            for item in rng.permutation(len(site)).tolist() if len(site) > 1 else ():
                yield _reseat(current, site, item, rng)
            for _ in range(pair_moves):
                yield _split_or_merge(current, site, rng)
        elif site.is_shared:
            leaders = site.leaders(current.state, len(site))
            assert leaders is not None
            first = leads(leaders)
            for _ in range(math.ceil(first.sum() / batch)):
                picked = np.argmax(rng.random(first.shape) * first, axis=0)
                yield _change(current, site, leaders == picked, rng)
        else:
            items = np.arange(len(site))[:, None]
            for item in rng.permutation(free).tolist():
                yield _change(
                    current, site, np.broadcast_to(items == item, (len(site), batch)), rng
                )
            for _ in range(pair_moves if len(set(site.options)) == 1 else 0):
                yield _swap(current, site, rng)


def moves_in_a_sweep(sites: Mapping[str, Site]) -> int:
    """At most about how many proposals `sweep` makes."""
    return sum(math.isqrt(len(s)) if s.is_shared else 2 * len(s.free) for s in sites.values())


def _change(current: Current, site: Site, changed: Array, rng: np.random.Generator) -> Proposal:
    """Give one value of each particle a symmetric step, or else a fresh draw from its prior."""
    state = current.state[site.name]
    batch = state.shape[1]
    if site.is_numeric:
        spread = state[changed].std()
        stepped = state + spread * 10 ** rng.uniform(*_STEP_POWERS, batch) * rng.normal(size=batch)
    else:
        sizes = np.array([len(options or ()) for options in site.options])[:, None]
        if sizes.max() <= 2:  # a flip is then always the better proposal
            return Proposal({site.name: np.where(changed, sizes - 1 - state, state)}, {}, {})
        stepped = (state + 1 + (rng.random(batch) * (sizes - 1)).astype(np.intp)) % sizes
    from_prior = rng.random(batch) < 0.5
    return Proposal(
        {site.name: np.where(changed, stepped, state)}, {site.name: changed & from_prior}, {}
    )


def _swap(current: Current, site: Site, rng: np.random.Generator) -> Proposal:
    """Two items trade values, so that one cause can replace another in a single step."""
    state = current.state[site.name].copy()
    columns, free = np.arange(state.shape[1]), np.array(site.free)
    one, other = (free[places] for places in _two_of(len(free), len(columns), rng))
    state[one, columns], state[other, columns] = state[other, columns], state[one, columns]
    return Proposal({site.name: state}, {}, {})


def _two_of(count: int, batch: int, rng: np.random.Generator) -> tuple[Array, Array]:
    one = rng.integers(count, size=batch)
    return one, (one + rng.integers(1, count, size=batch)) % count


def _reseat(current: Current, site: Site, item: int, rng: np.random.Generator) -> Proposal:
    """Draw one item's kind from its prior given the others: algorithm 5 of Neal (2000)."""
    count, batch = current.state[site.name].shape
    others = count - 1
    seat = rng.random(batch) * (others + current.concentrations[site.name])
    alone = seat >= others
    partner = (item + 1 + np.minimum(seat, others).astype(np.intp)) % count
    moved = np.zeros((count, batch), bool)
    moved[item] = True
    return _regrouped(current, site, moved, partner, alone)


def _split_or_merge(current: Current, site: Site, rng: np.random.Generator) -> Proposal:
    """Pick two items. Split their kind if they share one, and else merge theirs (Jain & Neal 2004).

    In a split each other member follows the second item with one uniform chance. That proposal is
    the prior's own, apart from the concentration.
    """
    leaders = current.state[site.name]
    count, batch = leaders.shape
    columns, items = np.arange(batch), np.arange(count)[:, None]
    one, other = _two_of(count, batch, rng)
    split = leaders[one, columns] == leaders[other, columns]
    follows = (rng.random(leaders.shape) < rng.random(batch)) & (items != one) | (items == other)
    moved = (leaders == leaders[other, columns]) & (follows | ~split)
    log_odds = np.where(split, 1, -1) * np.log(current.concentrations[site.name])
    return _regrouped(current, site, moved, one, split)._replace(log_odds=log_odds)


def _regrouped(
    current: Current, site: Site, moved: Array, partner: Array, alone: Array
) -> Proposal:
    """Move some items to the kind of a ``partner``, or where ``alone`` to a new kind.

    They take on whatever was chosen for the kind that they join. For a new kind it is drawn afresh.
    """
    leaders = current.state[site.name]
    count = len(leaders)
    models = np.where(moved, partner, np.arange(count)[:, None])  # whose values each item takes
    is_new = moved & alone
    labels = np.where(is_new, count, from_rows(leaders, models))
    proposal = Proposal({site.name: leaders_of(labels, count + 1)}, {site.name: is_new}, {})
    for other in current.sites.values():
        if site.name not in other.partitions:
            continue
        sources, fresh = models, is_new
        if len(other.partitions) == 2:
            sources, fresh = _pair_sources(current, other, site.name, models, is_new)
        proposal.state[other.name] = from_rows(current.state[other.name], sources)
        proposal.log_weights[other.name] = from_rows(current.log_weights[other.name], sources)
        proposal.fresh[other.name] = fresh
    return proposal


def _pair_sources(
    current: Current, site: Site, partition: str, models: Array, is_new: Array
) -> tuple[Array, Array]:
    """For a choice by pairs of kinds: an item that held each item's new value, or that none did."""
    first, second = (current.state[name] for name in site.partitions)
    batch, width = first.shape[1], len(second)
    holders = np.full((len(first) * width, batch), -1)
    labels = first[site.members[0]] * width + second[site.members[1]]
    np.put_along_axis(holders, labels, np.arange(len(site))[:, None], axis=0)
    sides, fresh = [], np.zeros(labels.shape, bool)
    for name, leaders, members in zip(site.partitions, (first, second), site.members):
        sides.append((from_rows(leaders, models) if name == partition else leaders)[members])
        if name == partition:
            fresh |= is_new[members]
    sources = from_rows(holders, sides[0] * width + sides[1])
    return np.maximum(sources, 0), fresh | (sources < 0)
