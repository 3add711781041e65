"""A site is one named choice: the items that it is made for, and which of them share a value.

After `Posterior.transfer`, a theory runs once for each system. A site then has a row for the items
of all of them, oldest first. Each system's objects are new. Any other item, such as a colour or the
whole system, is the same one whenever it comes again, and keeps its row.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, NoReturn, cast

import numpy as np
import pandas as pd

from ...errors import BadInput, listing, number, require_known
from ...mechanisms.arrays import named
from ...networks.states import find_state
from ...numerics import Array
from ..system import Objects
from .distributions import Options
from .partitions import kind_numbers, leaders_of

State = dict[str, Array]
"""For each site, an array (items, batch). See `distributions` and `partitions` for its entries."""

WHOLE_SYSTEM = None
"""The one item of a choice that is made without ``each=``."""


class Chosen(Mapping[Any, Array]):
    """What ``choose`` returns with ``each=``: for each item, an array of its values."""

    def __init__(self, name: str, items: Iterable[Hashable], rows: Iterable[Array]) -> None:
        self.name, self.rows = name, dict(zip(items, rows))

    def __getitem__(self, item: Hashable) -> Array:
        if isinstance(item, np.ndarray):
            raise BadInput(f"Look up {self.name!r} by an item, such as an object, not by an array.")
        require_known([item], self.rows, f"item of the choice {self.name!r}:")
        return named(self.rows[item], f"the choice {self.name!r}")

    def _refuse(self, *_: object) -> NoReturn:
        raise BadInput(
            f"The choice {self.name!r} has a value for each item. Look one up, as in "
            f"{self.name}[item], or go through its items()."
        )

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __and__ = __invert__ = _refuse
    __hash__ = object.__hash__

    def __or__(self, other: Mapping[Any, Any]) -> dict[Any, Any]:
        return {**self, **other}

    def __ror__(self, other: Mapping[Any, Any]) -> dict[Any, Any]:
        return {**other, **self}

    def __contains__(self, item: object) -> bool:
        return item in self.rows

    def __iter__(self) -> Iterator[Any]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


class Kinds(Chosen):
    """A partition: each item's kind, numbered by first appearance among these items."""

    def __init__(
        self, name: str, items: tuple[Hashable, ...], places: list[int], leaders: Array
    ) -> None:
        """``leaders`` is the site's state so far, and ``places`` has each item's row in it."""
        self.name, self.members, self.places, self.leaders = name, items, places, leaders

    @cached_property
    def rows(self) -> dict[Hashable, Array]:  # type: ignore[override]
        leaders = self.leaders
        if self.places != list(range(len(leaders))):
            leaders = leaders_of(leaders[self.places], len(leaders))
        return dict(zip(self.members, kind_numbers(leaders)))

    def pairs(self, other: Kinds | None = None) -> KindPairs:
        """For ``each=``: one choice for each ordered pair of kinds, looked up by pairs of items.

        With ``other``, the second of each pair is from that partition.
        """
        return KindPairs(self, self if other is None else other)


@dataclass(frozen=True)
class KindPairs:
    """See `Kinds.pairs`."""

    first: Kinds
    second: Kinds


@dataclass
class Site:
    """What stays the same about a choice from one run of a theory to the next.

    Attributes
    ----------
    partitions
        Whose kinds share a value: none, one partition, or two for pairs of kinds.
    blocks, places
        For each system, its items, and the row of each.
    origins
        For each row, the system that it began in, and its item.
    lasting
        The row of each item that later systems would share.
    options
        For each row, what it may be; or None for numbers that cannot be listed.
    members
        For each of ``partitions``, the place in it of each item, or of that side of each pair.
    seen
        By an item's place, its state as the table of features gives it. For a partition, a label.
    """

    name: str
    is_partition: bool
    partitions: tuple[str, ...]
    blocks: list[tuple[Hashable, ...]] = field(default_factory=list)
    places: list[list[int]] = field(default_factory=list)
    origins: list[tuple[int, Hashable]] = field(default_factory=list)
    lasting: dict[Hashable, int] = field(default_factory=dict)
    options: list[Options | None] = field(default_factory=list)
    members: list[list[int]] = field(default_factory=list)
    seen: dict[int, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.origins)

    @property
    def listable(self) -> bool:
        """Whether every value that is not seen comes from a finite list."""
        return self.is_partition or all(self.options[item] is not None for item in self.free)

    @property
    def is_numeric(self) -> bool:
        """Whether the state holds numbers, and not places."""
        return not self.is_partition and None in self.options

    @property
    def is_shared(self) -> bool:
        """Whether several items may have to hold one value."""
        return bool(self.partitions)

    @property
    def clamped(self) -> dict[int, Any]:
        """The seen states that are simply fixed. A shared one must be checked instead."""
        return {} if self.is_shared or self.is_partition else self.seen

    @property
    def free(self) -> list[int]:
        """The places of the items that are not clamped."""
        clamped = self.clamped
        return [item for item in range(len(self)) if item not in clamped]

    def leaders(self, state: State, count: int) -> Array | None:
        """For the first ``count`` items, the first that must hold the same value, if any must."""
        if len(self.partitions) < 2:
            return state[self.partitions[0]][:count] if self.partitions else None
        first, second = (state[name] for name in self.partitions)
        labels = first[self.members[0][:count]] * len(second) + second[self.members[1][:count]]
        return leaders_of(labels, len(first) * len(second))

    def extend(
        self,
        items: tuple[Hashable, ...],
        options: list[Options | None],
        partitions: tuple[Kinds, ...],
        objects: Objects,
    ) -> None:
        """Add a system's items. A partition's items have no options, and so the one None each."""
        places, names = [], set(objects)
        sides = [dict(zip(kinds.members, kinds.places)) for kinds in partitions]
        for item, allowed in zip(items, options):
            # A choice among the objects themselves is about one system too, unless kinds share it.
            lasts = not _mentions(item, names) and bool(partitions or not _mentions(allowed, names))
            if lasts and item in self.lasting and self.options[self.lasting[item]] == allowed:
                places.append(self.lasting[item])
                continue
            places.append(len(self))
            if lasts:
                self.lasting[item] = len(self)
            self.origins.append((len(self.blocks), item))
            self.options.append(allowed)
            if len(partitions) == 2:
                for members, side, member in zip(self.members, sides, cast(tuple, item)):
                    members.append(side[member])
        self.blocks.append(items)
        self.places.append(places)
        listed = {each is not None for each in self.options}
        if len(listed) > 1 or (partitions and len(set(self.options)) > 1):
            raise BadInput(f"Give every item of the choice {self.name!r} the same possible values.")
        self._read(objects.features)

    def _read(self, features: pd.DataFrame) -> None:
        """Take what is seen of the newest system, from the column that has this choice's name."""
        items = self.blocks[-1]
        # A choice for the whole system may well be called "colour" beside a column of colours.
        if items == (WHOLE_SYSTEM,):
            return
        if self.name not in features:
            for column in features:
                if column.strip().casefold() == self.name.casefold():
                    raise BadInput(
                        f"objects= has a column {column!r}, and there is a choice {self.name!r}. "
                        "If the column shows that choice, spell them alike. If not, rename one."
                    )
            return
        if not set(items) <= set(features.index):
            raise BadInput(
                f"objects= has a column {self.name!r}, but the choice of that name is not made for "
                "each object. Rename one of them."
            )
        for place, item in zip(self.places[-1], items):
            value = features[self.name].loc[item]
            if not (pd.isna(value) is True or (isinstance(value, str) and not value.strip())):
                self.seen[place] = self._state_of(value, place, f"The {self.name!r} of {item!r}")

    def _state_of(self, value: Any, place: int, what: str) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if self.is_partition:
            return value
        options = self.options[place]
        if options is None:
            if self.is_shared:
                raise BadInput(f"{what} is continuous and shared by a kind, so it cannot be seen.")
            return number(value, what)
        state = find_state(options, value)
        if state is None:
            raise BadInput(
                f"{what} is {value!r}, but the choice {self.name!r} can only be "
                f"{listing(options)}. Correct it, or leave it blank."
            )
        return state

    def disagreements(self, state: Array) -> Array:
        """How many of the seen values that are not clamped each of a batch contradicts."""
        count = np.zeros(state.shape[1])
        if self.is_partition:
            firsts: dict[Hashable, int] = {}  # the first item that has each label
            for item, label in self.seen.items():
                if label in firsts:
                    count += state[item] != state[firsts[label]]
                else:
                    count += sum(state[item] == state[other] for other in firsts.values())
                    firsts[label] = item
        elif self.is_shared:
            count += sum(state[item] != seen for item, seen in self.seen.items())
        return count


def _mentions(item: object, names: set[str]) -> bool:
    """Whether an item is one of these objects, or holds one."""
    if isinstance(item, tuple | frozenset):
        return any(_mentions(part, names) for part in item)
    return item in names


def items_of(each: Any, what: str) -> tuple[tuple[Hashable, ...], tuple[Kinds, ...]]:
    """The items of ``each=``, and the partitions whose kinds share a value."""
    if each is None:
        return (WHOLE_SYSTEM,), ()
    if isinstance(each, Kinds):
        return each.members, (each,)
    if isinstance(each, KindPairs):
        return tuple(product(each.first.members, each.second.members)), (each.first, each.second)
    if isinstance(each, str) or not isinstance(each, Iterable):
        raise BadInput(f"each= of {what} takes a list of items or a partition, not {each!r}.")
    items = tuple(sorted(each, key=str) if isinstance(each, set | frozenset) else each)
    if not all(isinstance(item, Hashable) for item in items) or len(set(items)) < len(items):
        raise BadInput(f"each= of {what} must list distinct items, such as names or pairs of them.")
    return items, ()
