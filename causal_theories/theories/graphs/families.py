"""Family scores: the prior and the likelihood of each way to link one variable to its parents.

Where every variable is seen, a graph's log-weight is a sum of one score for each variable (Cooper &
Herskovits 1992). An *option* of a family is one kind of link, or none, from each possible parent. A
*pattern* is one value for each possible parent. Scores are (options, batch), and a method that
takes ``options`` gives only those rows.

Many pairs of an option and a pattern give the form the same input, such as "two on, one off".
The form is evaluated once for each distinct input, so the cost is O(options × patterns) once, and
then O(options × distinct inputs) for each of the batch.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from ...forms import Form, Logs
from ...networks.tables import Table, parent_states
from ...numerics import IMPOSSIBLE, Array, finite, log_pair, most_floats, require_within, stacked
from ..chances import chances_by_cause, chances_by_count
from .options import GENERATIVE, KINDS, LINK_KINDS, NO_LINK, PREVENTIVE, numbering

ALL = slice(None)
"""Every option."""

_MOST_OPTIONS = 2**17  # past which scoring them on a hundred trials strains the memory budget
_MOST_CODES = 2**53  # inputs are coded by matrix products of floats, which are exact up to here
_ARRAYS_PER_INPUT = 4  # that a form holds while it is evaluated
_CELLS_PER_LOOKUP = 4  # the terms of a matrix product that cost as much as one indexed look-up
_SLOTS_PER_SORTED_CODE = 4  # a table of all codes is quicker than a sort, unless it is emptier

Parents = Array | dict[str, Array]
"""Which parents of one sign are on: how many, or 0 or 1 for each by name."""


Rows = Array | slice
"""Some of a family's options."""


class Responds(Protocol):
    """A form, or what stands for one."""

    def response(self, on: Parents, absent: Array, preventers: Parents | None, /) -> Logs:
        """See `Form.response`."""


class FormInputs(NamedTuple):
    """The distinct arguments of `Form.response`, each as (inputs, 1), and where each is used."""

    places: Array  # the input that each pair of an option and a pattern gives
    on: Parents
    absent: Array
    preventers: Parents | None

    def logs(self, form: Responds) -> Array:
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
    max_parents
        The most links that an option may have.

    Attributes
    ----------
    numbering
        Spells its options, with no need to list them.
    allowed
        For some parents, the only kinds of link that agree with what is known.
    """

    def __init__(
        self, name: str, kinds: Mapping[str, Sequence[int]], form: Form, max_parents: int | None
    ) -> None:
        self.name, self.kinds, self.parents = name, kinds, list(kinds)
        self._by_name = {
            GENERATIVE: form.individual,
            PREVENTIVE: isinstance(form.blocking, Mapping) and bool(self.parents_of(PREVENTIVE)),
        }
        self.tells_parents_apart = any(self._by_name.values())
        most = min(len(kinds), max_parents or len(kinds))
        self.numbering = numbering(tuple(map(tuple, kinds.values())), most)
        self.allowed: dict[str, list[int]] = {}

    @cached_property
    def options(self) -> Array:
        """The kind of each link, as (options, parents)."""
        require_within(
            self.numbering.size,
            _MOST_OPTIONS,
            f"{self.name!r} has {{}} possible sets of parents",
            "Allow fewer links to it, or set max_parents=. For one effect of many objects, use "
            "BlicketTheory.",
        )
        return self.numbering.listed

    @cached_property
    def linked(self) -> Array:
        """1.0 where a link exists, as (options, parents)."""
        return (self.options != NO_LINK).astype(float)

    @cached_property
    def barred(self) -> Array:
        """`IMPOSSIBLE` for an option that contradicts what is known, or else 0: (options, 1)."""
        barred = np.zeros((len(self.options), 1))
        for parent, allowed in self.allowed.items():
            kinds = self.options[:, self.parents.index(parent)] if parent in self.kinds else NO_LINK
            barred[~np.isin(kinds, allowed)] = IMPOSSIBLE
        return barred

    def parents_of(self, kind: int) -> list[str]:
        """The possible parents whose link may be of this kind."""
        return [parent for parent, kinds in self.kinds.items() if kind in kinds]

    def know(self, parent: str, value: bool | str) -> None:
        """Rule out the options that contradict what is known of a link."""
        self.allowed[parent] = LINK_KINDS[value]

    def possible_options(self, chances: Sequence[Array | float]) -> Array:
        """The options that have a prior above 0 for some of the batch, given each link's chance."""
        kept = np.arange(len(self.options))
        for column, chance in zip(self.options.T, chances):
            if np.all(chance == 0):
                kept = kept[column[kept] == NO_LINK]
            elif np.all(chance == 1):
                kept = kept[column[kept] != NO_LINK]
        return kept if len(kept) else np.zeros(1, int)  # an impossible one still gives the total

    # An input is coded as one number whose three digits are the causes that are on, the preventers
    # that are on, and the causes that are off. A digit is a count or a bit mask.

    @cached_property
    def _bases(self) -> list[int]:
        counts = self.numbering.most + 1
        bases = [2 ** len(self.parents) if named else counts for named in self._by_name.values()]
        what = f"The parents of {self.name!r} have strengths of their own, and {{}} combinations"
        require_within(math.prod(bases) * counts, _MOST_CODES, what, "Allow fewer links to it.")
        return [*bases, counts]

    @cached_property
    def code_steps(self) -> Array:
        """What each parent adds to the code of an input, as (kind, its value, parents)."""
        _, preventers, absent = self._bases
        steps = np.zeros((len(KINDS), 2, len(self.parents)))
        steps[GENERATIVE, 0] = 1
        for kind, unit in ((GENERATIVE, preventers * absent), (PREVENTIVE, absent)):
            bits = 2.0 ** np.arange(len(self.parents)) if self._by_name[kind] else 1
            steps[kind, 1] = unit * bits
        return steps

    def require_room(self, pairs: float) -> None:
        """Refuse to code so many pairs of an option and a pattern."""
        what = f"The parent sets of {self.name!r} and the patterns of their values make {{}} pairs"
        require_within(pairs, most_floats() / _ARRAYS_PER_INPUT, what, "Allow fewer links to it.")

    @cached_property
    def _code_line(self) -> tuple[Array, Array]:
        """The code under each option with all parents off, and what each adds by being on."""
        off, on = self.code_steps[self.options, :, np.arange(len(self.parents))].transpose(2, 0, 1)
        return off.sum(1, keepdims=True), on - off

    def inputs(self, patterns: Array) -> FormInputs:
        """The form's inputs under every option, for patterns given as (patterns, parents)."""
        self.require_room(len(self.options) * len(patterns))
        all_off, rises = self._code_line
        return self.coded_inputs(rises @ patterns.T + all_off)

    def coded_inputs(self, codes: Array) -> FormInputs:
        """The inputs that have these codes, which are sums of `code_steps`."""
        codes, size = codes.astype(np.int64), math.prod(self._bases)
        if size <= _SLOTS_PER_SORTED_CODE * codes.size:
            met = np.zeros(size, bool)
            met[codes] = True
            distinct, places = met.nonzero()[0], (met.cumsum() - 1)[codes]
        else:
            distinct, places = np.unique(codes, return_inverse=True)
        on, preventers, absent = np.unravel_index(distinct[:, None], self._bases)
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

    def log_likelihood(self, form: Responds, options: Rows = ALL) -> Array:
        """Of the observed trials, as (options, batch)."""
        logs = self._seen.logs(form)
        logs = logs.reshape(-1, logs.shape[-1])
        if self._histograms is None:
            return self._repeats @ logs[self._cells[options]]
        return self._histograms[options] @ logs

    def log_prior(self, chances: Sequence[Array | float], options: Rows = ALL) -> Array:
        """As (options, batch), from the chance of each link. Its signs are equally likely."""
        if not chances:
            return np.zeros((1, 1))
        no, yes = finite(log_pair(stacked([np.reshape(chance, (1, -1)) for chance in chances])))
        signs = np.array([[len(set(kinds) - {NO_LINK})] for kinds in self.kinds.values()])
        linked = self.linked[options]
        return (1 - linked) @ no + linked @ (yes - np.log(signs))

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
