"""List every way in which a theory's choices can go, as arrays, a part at a time.

Once each partition's number of kinds is fixed, the choices are the digits of a mixed-radix number:
one digit picks each partition, and one picks each value that an item or a kind has.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np

from ...numerics import Array
from .partitions import all_partitions, from_rows, kind_numbers, partition_counts
from .sites import Site, State

_HOPELESS_ITEMS = 25  # in a partition, which then has over 10^18 forms


def grid_size(sites: Mapping[str, Site]) -> float:
    """How many states there are, or more. It is infinite if some choice is continuous."""
    if not all(site.listable for site in sites.values()):
        return math.inf
    if any(site.is_partition and len(site) > _HOPELESS_ITEMS for site in sites.values()):
        return math.inf
    total = 0
    for kinds in _kind_counts(sites):
        total += math.prod(r for site in sites.values() for r in _radices(site, kinds))
        if total > 1e300:
            return math.inf
    return float(total)


def grid(sites: Mapping[str, Site], size: int) -> Iterator[tuple[State, int]]:
    """Every state once, in batches of at most ``size``. Each comes with the size of its batch."""
    for kinds in _kind_counts(sites):
        radices = {name: _radices(site, kinds) for name, site in sites.items()}
        total = math.prod(radix for each in radices.values() for radix in each)
        for start in range(0, total, size):
            numbers = np.arange(start, min(start + size, total))
            state, distinct = _state(sites, kinds, radices, numbers)
            if not distinct.all():
                state = {name: rows[:, distinct] for name, rows in state.items()}
            if distinct.any():
                yield state, int(distinct.sum())


def _kind_counts(sites: Mapping[str, Site]) -> Iterator[dict[str, int]]:
    """Each combination of the partitions' numbers of kinds."""
    counts = {name: partition_counts(len(s)) for name, s in sites.items() if s.is_partition}
    return (dict(zip(counts, kinds)) for kinds in product(*counts.values()))


def _radices(site: Site, kinds: Mapping[str, int]) -> list[int]:
    """How many values each of a site's digits can take."""
    if site.is_partition:
        return [partition_counts(len(site))[kinds[site.name]]]
    if not site.is_shared:
        return [len(site.options[item] or ()) for item in site.free]
    digits = math.prod(kinds[name] for name in site.partitions)
    return [len(options or ()) for options in site.options[:1]] * digits


def _state(
    sites: Mapping[str, Site],
    kinds: Mapping[str, int],
    radices: Mapping[str, list[int]],
    numbers: Array,
) -> tuple[State, Array]:
    """The state that each number spells, and whether it is the first number to spell it."""
    state: State = {}
    numbered: State = {}  # for each partition, its items' kinds
    batch, distinct = len(numbers), np.ones(len(numbers), bool)
    for name, site in sites.items():
        digits = np.empty((len(radices[name]), batch), np.intp)
        for row, radix in zip(digits, radices[name]):
            rest = numbers // radix
            np.subtract(numbers, rest * radix, out=row)
            numbers = rest
        if site.is_partition:
            listed = all_partitions(len(site))[kinds[name]]
            state[name] = listed.take(digits[0], axis=1).astype(np.intp)
            numbered[name] = kind_numbers(state[name])
        elif len(site.partitions) == 1:
            state[name] = from_rows(digits, numbered[site.partitions[0]])
        elif site.partitions:
            first, second = (numbered[p][m] for p, m in zip(site.partitions, site.members))
            places = first * kinds[site.partitions[1]] + second
            state[name] = from_rows(digits, places)
            # Kinds that never meet in one system have a digit that nothing uses. Keep its 0.
            np.put_along_axis(digits, places, 0, axis=0)
            distinct &= ~digits.any(0)
        else:
            state[name] = _with_clamped(site, digits)
    return state, distinct


def _with_clamped(site: Site, digits: Array) -> Array:
    if not site.clamped:
        return digits
    rows = np.empty((len(site), digits.shape[1]), float if site.is_numeric else np.intp)
    rows[site.free] = digits
    rows[list(site.clamped)] = np.array(list(site.clamped.values()))[:, None]
    return rows
