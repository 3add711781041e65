"""One hypothesis of a generated theory: a value for each choice, and the links that follow."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...evidence.names import item_name, label
from ...numerics import Array
from .sites import WHOLE_SYSTEM, Site, State


@dataclass(frozen=True, slots=True)
class Assignment:
    """The state of every site, in order, and the kind of each of the newest system's links.

    Continuous choices are like parameters. They do not tell hypotheses apart, and are kept only so
    that a hypothesis has a network.
    """

    discrete: tuple[int, ...]
    link_kinds: bytes
    numbers: tuple[float, ...] = field(default=(), compare=False)


def flattened(sites: Mapping[str, Site], state: State, batch: int) -> tuple[Array, Array]:
    """The rows of all the discrete sites, and those of all the numeric ones."""
    discrete = [state[name] for name, site in sites.items() if not site.is_numeric]
    numbers = [state[name] for name, site in sites.items() if site.is_numeric]
    empty = np.zeros((0, batch), np.intp)
    return np.vstack([empty, *discrete]), np.vstack([empty, *numbers])


def assignments(discrete: Array, numbers: Array, kinds: Array) -> list[Assignment]:
    """One for each column."""
    links = np.ascontiguousarray(kinds.T, np.int8)
    columns = zip(discrete.T.tolist(), links, numbers.T.tolist())
    return [
        Assignment(tuple(codes), row.tobytes(), tuple(values)) for codes, row, values in columns
    ]


def state_of(sites: Mapping[str, Site], some: Sequence[Assignment]) -> State:
    """Undo `assignments`."""
    discrete = np.array([each.discrete for each in some], np.intp).T
    numbers = np.array([each.numbers for each in some], float).T
    state = {}
    for name, site in sites.items():
        if site.is_numeric:
            state[name], numbers = numbers[: len(site)], numbers[len(site) :]
        else:
            state[name], discrete = discrete[: len(site)], discrete[len(site) :]
    return state


def kinds_of(some: Sequence[Assignment]) -> Array:
    """The kinds of their links, as (links, assignments)."""
    joined = np.frombuffer(b"".join(each.link_kinds for each in some), np.int8)
    return joined.reshape(len(some), len(some[0].link_kinds)).T


def _columns(sites: Mapping[str, Site], one: Assignment) -> Iterator[tuple[Site, Sequence]]:
    starts = {False: 0, True: 0}
    for site in sites.values():
        start, source = starts[site.is_numeric], one.numbers if site.is_numeric else one.discrete
        starts[site.is_numeric] += len(site)
        yield site, source[start : start + len(site)]


def values_of(sites: Mapping[str, Site], one: Assignment) -> dict[str, object]:
    """Each choice in the newest system: its value, or a mapping from its items to theirs."""
    found: dict[str, object] = {}
    for site, states in _columns(sites, one):
        items, places = site.blocks[-1], site.places[-1]
        values: list = [states[place] for place in places]
        if site.is_partition:
            leaders = list(dict.fromkeys(values))
            values = [leaders.index(leader) for leader in values]
        elif not site.is_numeric:
            values = [(site.options[place] or ())[states[place]] for place in places]
        found[site.name] = values[0] if items == (WHOLE_SYSTEM,) else dict(zip(items, values))
    return found


def describe(sites: Mapping[str, Site], one: Assignment) -> str:
    """A readable name, such as ``kind: AB | C; power: AB=0.9, C=0.1``."""
    parts = []
    kind_names: dict[str, list[str]] = {}  # for each partition, the name of each item's kind
    for site, states in _columns(sites, one):
        if site.is_partition:
            members: dict[int, list[str]] = {}
            for name, leader in zip(_item_names(site), states):
                members.setdefault(leader, []).append(name)
            kinds = {leader: label(names) for leader, names in members.items()}
            kind_names[site.name] = [kinds[leader] for leader in states]
            parts.append(f"{site.name}: {' | '.join(kinds.values())}")
        elif not site.is_numeric and site.free:
            parts.append(f"{site.name}: {_described(site, states, kind_names)}")
    return "; ".join(parts)


def _described(site: Site, states: Sequence[int], kind_names: dict[str, list[str]]) -> str:
    values = [(options or ())[state] for options, state in zip(site.options, states)]
    if site.blocks[-1] == (WHOLE_SYSTEM,):
        return ", then ".join(map(_spelt, values))
    if len(site.partitions) == 2:
        first, second = (kind_names[name] for name in site.partitions)
        names = [f"{first[a]}->{second[b]}" for a, b in zip(*site.members)]
    else:
        names = kind_names[site.partitions[0]] if site.partitions else _item_names(site)
    shown = {names[item]: values[item] for item in site.free}
    if all(isinstance(value, bool) for value in shown.values()):
        return ", ".join(name for name, value in shown.items() if value) or "none"
    return ", ".join(f"{name}={_spelt(value)}" for name, value in shown.items())


def _item_names(site: Site) -> list[str]:
    """Items of the systems before a transfer are marked, since their names may be used again."""
    names = []
    for system, item in site.origins:
        is_current = system == len(site.blocks) - 1 or item in site.lasting
        names.append(item_name(item) + ("" if is_current else f" (training {system + 1})"))
    return names


def _spelt(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.12g}" if isinstance(value, float) else str(value)
