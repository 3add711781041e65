"""One variable and the ways that its possible parents can be linked to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ...networks.tables import Table, parent_states
from ...numerics import IMPOSSIBLE, Array, finite, log_pair, most_floats, require_within, stacked

NO_LINK, GENERATIVE, PREVENTIVE = range(3)
LINK_KINDS = {False: [0], True: [1, 2], "generative": [1], "preventive": [2]}


class FormInputs(NamedTuple):
    """The distinct inputs that a form gets, and which of them each (option, pattern) gives."""

    places: Array
    on: Any
    absent: Array
    preventers: Any

    def logs(self, form: Any) -> Array:
        """log P(state), as (state, cell, batch)."""
        no, yes, _ = np.broadcast_arrays(
            *form.response(self.on, self.absent, self.preventers), self.absent
        )
        return finite([no, yes])


class Family:
    """An option is one kind of link, or none, from each possible parent.

    Parameters
    ----------
    kinds
        For each possible parent, the kinds that its link may be.
    named
        Whether the form tells its causes apart, and its preventers.
    """

    def __init__(
        self, name: str, kinds: Mapping[str, Sequence[int]], named: tuple[bool, bool]
    ) -> None:
        self.name, self.kinds, self.parents, self.named = name, kinds, list(kinds), named
        size = prod(map(len, kinds.values()))
        require_within(
            size,
            2**17,
            f"{name!r} has {{}} possible sets of parents",
            "Allow fewer links to it. For one effect of many objects, use BlicketTheory.",
        )
        self.options = np.array(list(product(*kinds.values())), np.int8).reshape(size, len(kinds))
        self.linked = (self.options != NO_LINK).astype(float)
        self.barred = np.zeros((size, 1))

    def know(self, parent: str, value: Any) -> None:
        """Rule out the options that contradict what is known of a link."""
        kinds = self.options[:, self.parents.index(parent)] if parent in self.kinds else NO_LINK
        self.barred[~np.isin(np.broadcast_to(kinds, len(self.barred)), LINK_KINDS[value])] = (
            IMPOSSIBLE
        )

    def inputs(self, patterns: Array) -> FormInputs:
        """For rows of the parents' values."""
        require_within(
            len(self.options) * len(patterns),
            most_floats() / 4,
            f"The parent sets of {self.name!r} and the patterns of their values make {{}} pairs",
            "Allow fewer links to it.",
        )
        size = len(self.parents)
        codes, reach = np.zeros((len(self.options), len(patterns))), []
        for kind, named in zip((GENERATIVE, PREVENTIVE), self.named):
            reach.append(2**size if named else size + 1)
            weights = 2.0 ** np.arange(size) if named else np.ones(size)
            codes = codes * reach[-1] + ((self.options == kind) * weights) @ patterns.T
        codes = codes * (size + 1) + (self.options == GENERATIVE) @ (1.0 - patterns.T)
        distinct, places = np.unique(codes.astype(np.int64), return_inverse=True)
        *inputs, absent = np.unravel_index(distinct[:, None], (*reach, size + 1))
        on, preventers = (
            {p: code >> i & 1 for i, p in enumerate(self.parents) if kind in self.kinds[p]}
            if named
            else code
            for code, kind, named in zip(inputs, (GENERATIVE, PREVENTIVE), self.named)
        )
        return FormInputs(
            places.reshape(codes.shape), on, absent, preventers if inputs[1].any() else None
        )

    def observe(self, patterns: Array, states: Array, repeats: Array) -> None:
        """Take the trials in which this variable was seen, and all its possible parents too."""
        self.seen = seen = self.inputs(patterns)
        self.places, self.repeats = seen.places + states * len(seen.absent), repeats
        width, options = 2 * len(seen.absent), len(self.options)
        self.histogram = None
        if width < 4 * len(repeats):
            places = self.places + np.arange(options)[:, None] * width
            counts = np.bincount(places.ravel(), np.tile(repeats, options), options * width)
            self.histogram = counts.reshape(options, width)
        self.footprint = (
            options * (1 if self.histogram is not None else 1 + len(repeats)) + 4 * width
        )

    def log_likelihood(self, form: Any) -> Array:
        """Of those trials, as (option, batch)."""
        logs = self.seen.logs(form)
        logs = logs.reshape(-1, logs.shape[-1])
        return self.repeats @ logs[self.places] if self.histogram is None else self.histogram @ logs

    def log_prior(self, chances: Sequence[Any]) -> Array:
        """As (option, batch), from the chance of each link. The two signs are equally likely."""
        if not chances:
            return np.zeros((1, 1))
        no, yes = finite(log_pair(stacked([np.reshape(chance, (1, -1)) for chance in chances])))
        signs = np.array([[max(1, len(set(kinds) - {NO_LINK}))] for kinds in self.kinds.values()])
        return (1 - self.linked) @ no + self.linked @ (yes - np.log(signs))

    @cached_property
    def every_pattern(self) -> FormInputs:
        """The cells of a full table."""
        size = len(parent_states(self.parents))
        return self.inputs(np.indices((2,) * size).reshape(size, 2**size).T)

    def full_tables(self, form: Any, options: Array) -> Array:
        """P(state), as (state, pattern of all possible parents, option, batch)."""
        return np.exp(self.every_pattern.logs(form))[:, self.every_pattern.places[options].T]

    def table(self, values: Array) -> Table:
        """A table over all possible parents, with whatever follows the patterns as its batch."""
        return Table(tuple(self.parents), values.reshape(2, *(2,) * len(self.parents), -1))

    @cached_property
    def watched(self) -> FormInputs:
        """A few cells that show the form: each parent alone, and ever more of them together."""
        size = len(self.parents)
        cells = self.inputs(np.concatenate([np.tri(size + 1, size, -1), np.eye(size)]))
        # Most forms ignore absent causes, so cells with none or one of them are enough.
        kept = cells.absent[:, 0] <= cells.absent.min() + (cells.absent.max() > 0 and size < 3)

        def some(inputs: Any) -> Any:
            if isinstance(inputs, dict):
                return {name: some(values) for name, values in inputs.items()}
            return None if inputs is None else inputs[kept]

        return FormInputs(cells.places, *map(some, cells[1:]))
