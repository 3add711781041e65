"""Family scores: the prior and the likelihood of each way to link one variable to its parents.

Where every variable is seen, a graph's log-weight is a sum of one score for each variable (Cooper &
Herskovits 1992). An *option* of a family is one kind of link, or none, from each possible parent. A
*pattern* is one value for each possible parent. Scores are (options, batch).

Many pairs of an option and a pattern give the form the same input, such as "two on, one off".
The form is evaluated once for each distinct input, so the cost is O(options × patterns) once, and
then O(options × distinct inputs) for each of the batch.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from ...forms import Form
from ...networks.tables import Table, parent_states
from ...numerics import IMPOSSIBLE, Array, finite, log_pair, most_floats, require_within, stacked
from ..chances import chances_by_cause, chances_by_count

NO_LINK, GENERATIVE, PREVENTIVE = range(3)

LINK_KINDS = {
    False: [NO_LINK],
    True: [GENERATIVE, PREVENTIVE],
    "generative": [GENERATIVE],
    "preventive": [PREVENTIVE],
}
"""The kinds of link that each value in ``known=`` allows."""

_MOST_OPTIONS = 2**17  # they are listed in Python, which takes a second for so many
_MOST_CODES = 2**53  # inputs are coded by matrix products of floats, which are exact up to here
_ARRAYS_PER_INPUT = 4  # that a form holds while it is evaluated
_CELLS_PER_LOOKUP = 4  # the terms of a matrix product that cost as much as one indexed look-up

Parents = Array | dict[str, Array]
"""Which parents of one sign are on: how many, or 0 or 1 for each by name."""


class FormInputs(NamedTuple):
    """The distinct arguments of `Form.response`, each as (inputs, 1), and where each is used."""

    places: Array  # (options, patterns): the input that each pair gives
    on: Parents
    absent: Array
    preventers: Parents | None

    def logs(self, form: Form) -> Array:
        """log P(state), as (state, inputs, batch)."""
        off, on = form.response(self.on, self.absent, self.preventers)
        return finite(np.broadcast_arrays(off, on, self.absent)[:2])


class Family:
    """One variable, its possible parents, and the trials that show them all.

    Parameters
    ----------
    kinds
        For each possible parent, the kinds that its link may be.
    form
        The variable's form. All that is read here is whether it tells its parents apart.

    Attributes
    ----------
    options
        The kind of each link, as (options, parents).
    linked
        1.0 where a link exists, likewise.
    barred
        `IMPOSSIBLE` for an option that contradicts what is known, and otherwise 0: (options, 1).
    """

    def __init__(self, name: str, kinds: Mapping[str, Sequence[int]], form: Form) -> None:
        self.name, self.kinds, self.parents = name, kinds, list(kinds)
        self._by_name = {
            GENERATIVE: form.individual,
            PREVENTIVE: isinstance(form.blocking, Mapping) and bool(self.parents_of(PREVENTIVE)),
        }
        size = math.prod(map(len, kinds.values()))
        require_within(
            size,
            _MOST_OPTIONS,
            f"{name!r} has {{}} possible sets of parents",
            "Allow fewer links to it. For one effect of many objects, use BlicketTheory.",
        )
        self.options = np.array(list(product(*kinds.values())), np.int8).reshape(size, len(kinds))
        self.linked = (self.options != NO_LINK).astype(float)
        self.barred = np.zeros((size, 1))

    def parents_of(self, kind: int) -> list[str]:
        """The possible parents whose link may be of this kind."""
        return [parent for parent, kinds in self.kinds.items() if kind in kinds]

    def know(self, parent: str, value: bool | str) -> None:
        """Rule out the options that contradict what is known of a link."""
        if parent in self.kinds:
            kinds = self.options[:, self.parents.index(parent)]
            self.barred[~np.isin(kinds, LINK_KINDS[value])] = IMPOSSIBLE
        elif value:
            self.barred[:] = IMPOSSIBLE

    def inputs(self, patterns: Array) -> FormInputs:
        """The form's inputs under every option, for patterns given as (patterns, parents)."""
        mend = "Allow fewer links to it."
        what = f"The parent sets of {self.name!r} and the patterns of their values make {{}} pairs"
        require_within(
            len(self.options) * len(patterns), most_floats() / _ARRAYS_PER_INPUT, what, mend
        )
        # An input is coded as one number whose three digits are the causes that are on, the
        # preventers that are on, and the causes that are off. A digit is a count or a bit mask.
        size = len(self.parents)
        bases = [2**size if by_name else size + 1 for by_name in self._by_name.values()]
        bases.append(size + 1)
        what = f"The parents of {self.name!r} have strengths of their own, and {{}} combinations"
        require_within(math.prod(bases), _MOST_CODES, what, mend)
        codes = np.zeros((len(self.options), len(patterns)))
        for (kind, by_name), base in zip(self._by_name.items(), bases):
            weights = 2.0 ** np.arange(size) if by_name else np.ones(size)
            codes = codes * base + ((self.options == kind) * weights) @ patterns.T
        codes = codes * bases[-1] + (self.options == GENERATIVE) @ (1.0 - patterns.T)
        distinct, places = np.unique(codes.astype(np.int64), return_inverse=True)
        on, preventers, absent = np.unravel_index(distinct[:, None], bases)
        return FormInputs(
            places.reshape(codes.shape),
            self._decoded(on, GENERATIVE),
            absent,
            self._decoded(preventers, PREVENTIVE) if preventers.any() else None,
        )

    def _decoded(self, digits: Array, kind: int) -> Parents:
        if not self._by_name[kind]:
            return digits
        return {name: digits >> self.parents.index(name) & 1 for name in self.parents_of(kind)}

    def observe(self, patterns: Array, states: Array, repeats: Array) -> None:
        """Take the distinct trials in which this variable was seen, and its possible parents too.

        It sets ``footprint``: the floats that `log_likelihood` holds for each of a batch.
        """
        self._seen = seen = self.inputs(patterns)
        inputs, options = len(seen.absent), len(self.options)
        cells = 2 * inputs  # of the form's table, which is (state, input)
        self._cells = seen.places + states * inputs  # (options, trials)
        self._repeats = repeats
        self._histograms = None  # how many trials meet each cell, as (options, cells)
        if cells < _CELLS_PER_LOOKUP * len(repeats):
            places = self._cells + np.arange(options)[:, None] * cells
            counts = np.bincount(places.ravel(), np.tile(repeats, options), options * cells)
            self._histograms = counts.reshape(options, cells)
        lookups = len(repeats) if self._histograms is None else 0
        self.footprint = options * (1 + lookups) + _ARRAYS_PER_INPUT * cells

    def log_likelihood(self, form: Form) -> Array:
        """Of the observed trials, as (options, batch)."""
        logs = self._seen.logs(form)
        logs = logs.reshape(-1, logs.shape[-1])
        if self._histograms is None:
            return self._repeats @ logs[self._cells]
        return self._histograms @ logs

    def log_prior(self, chances: Sequence[Array | float]) -> Array:
        """As (options, batch), from the chance of each link. Its signs are equally likely."""
        if not chances:
            return np.zeros((1, 1))
        no, yes = finite(log_pair(stacked([np.reshape(chance, (1, -1)) for chance in chances])))
        signs = np.array([[len(set(kinds) - {NO_LINK})] for kinds in self.kinds.values()])
        return (1 - self.linked) @ no + self.linked @ (yes - np.log(signs))

    def chances(self, form: Form) -> Array:
        """All that the form can give, as (rows, batch).

        Each preventer just multiplies the rest, so it is enough to show what each does alone.
        """
        causes, preventers = self.parents_of(GENERATIVE), self.parents_of(PREVENTIVE)
        if form.individual:
            rows = [chances_by_cause(form, causes, len(causes))]
        else:
            rows = [chances_by_count(form, len(causes), len(causes))]
        if isinstance(form.blocking, Mapping):
            strengths = [form.blocking[name] for name in preventers if name in form.blocking]
        else:
            strengths = [form.blocking] if preventers else []
        return stacked(rows + [np.reshape(strength, (1, -1)) for strength in strengths])

    @cached_property
    def every_pattern(self) -> FormInputs:
        """The inputs of a full table, whose first parent varies slowest."""
        size = len(parent_states(self.parents))  # which refuses a table of too many parents
        return self.inputs(np.indices((2,) * size).reshape(size, 2**size).T)

    def full_tables(self, form: Form, options: Array) -> Array:
        """P(state) under each of these options, as (state, patterns, options, batch)."""
        return np.exp(self.every_pattern.logs(form))[:, self.every_pattern.places[options].T]

    def table(self, values: Array) -> Table:
        """A table over all possible parents, from (state, patterns, ...). The rest is its batch."""
        return Table(tuple(self.parents), values.reshape(2, *(2,) * len(self.parents), -1))
