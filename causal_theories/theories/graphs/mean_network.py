"""The probability of one more trial that leaves many variables unseen, over all the graphs.

Given the parameters the components are independent, so each has a *mean table*: P(its variables |
their parents outside it), averaged over its graphs. Those tables are the factors of one network,
whose unseen variables are summed out by elimination.

A component's table follows the recurrence of `dags`, with the values x of the nodes carried along:

    Z(S) P(x_S) = Σ (−1)^(|T| + 1) Z(U) P(x_U) ∏ A_v(U) a_v(x_v | x_U),  for U = S − T.

Here a_v is v's table, averaged over its parent sets within U. A *cell* is a set with a value for
each member, so n unseen nodes have 3^n cells, and 5^n terms. A sum over the graphs for each of
their 2^n values would have 6^n, in logs. Arrays end in (values of outside parents, columns).
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ...evidence.kinds import Observation
from ...networks.elimination import log_sum, plan_sum
from ...numerics import BLOCK, MAX_WORK, Array, logsumexp, most_floats, require_within, restored
from .completions import Completions
from .components import StrongComponent
from .dags import DagSum
from .families import FormInputs, Responds
from .options import NO_LINK
from .scores import FamilyScorer, Scores

if TYPE_CHECKING:
    from .theory import GraphTheory

_CACHED_FLOATS = 2**17  # terms are made so many at a time, which stay in the processor's cache
_MEND = "Give or force more variables, or use sample()."


def log_total_with(
    scorer: FamilyScorer, theory: GraphTheory, completions: Completions, trial: Observation
) -> tuple[Array, Array]:
    """log P(one more trial, the evidence), and its largest log chance under any completion.

    Each is (batch,).
    """
    model = scorer.model
    (values,), (scored,) = model.encode([trial])
    unseen = [model.variables.index(name) for name in model.unseen_ancestors(trial)]
    scored[unseen] = True
    tables = [
        _MeanTable(scorer, component, values, scored, unseen)
        for component in scorer.components
        if scored[component.places].any()
    ]
    scopes = tuple(tuple(map(unseen.index, table.scope)) for table in tables)
    plan = plan_sum((2,) * len(unseen), scopes)
    work = sum(table.work for table in tables) + plan.work
    step = max(1, int(BLOCK // (sum(table.footprint for table in tables) + plan.peak)))
    totals, chances = [], []
    for scores in scorer.in_parts(theory, completions):
        total = scorer.solve(scores)[0]
        plan.require_affordable(total.size)
        what = "This query sums over unseen variables in {} operations"
        require_within(work * len(completions) * total.shape[1], MAX_WORK, what, _MEND)
        factors = zip(*(table.factors(theory, scores, total.shape, step) for table in tables))
        chances.append(np.concatenate([log_sum(plan, f) for f in factors]).reshape(total.shape))
        totals.append(total)
    before = np.concatenate(totals)
    after = restored(logsumexp(before + np.concatenate(chances), 0))
    return after, np.concatenate(chances).max(0)


class _MeanTable:
    """One component's factor. A node's digit in a cell is 0 if it is out, or else 1 + its value.

    A node that is not unseen has only the one value, and so the digits 0 and 1.

    Attributes
    ----------
    scope
        The places of the factor's variables: the unseen nodes, then unseen outside parents.
    sets
        The nodes that are in each cell, as a bit mask.
    """

    def __init__(
        self,
        scorer: FamilyScorer,
        component: StrongComponent,
        values: Array,
        scored: Array,
        unseen: list[int],
    ) -> None:
        self.scorer, self.component, self.values = scorer, component, values
        places, model = component.places, scorer.model
        parents = {p for v in places if scored[v] for p in model.columns_of(scorer.families[v])}
        self.outside = [place for place in unseen if place in parents and place not in places]
        self.scope = [place for place in reversed(places) if place in unseen] + self.outside
        self.radices = np.array([3 if place in unseen else 2 for place in places])
        self.fills = 2 ** len(self.outside)
        self.work = math.prod((2 * self.radices - 1).tolist()) * self.fills
        self.footprint = math.prod(self.radices.tolist()) * self.fills * (len(places) + 1)
        require_within(self.footprint, most_floats(), "This query holds {} numbers", _MEND)
        require_within(self.work, MAX_WORK, "This query takes {} operations", _MEND)
        self.strides = np.cumprod(self.radices) // self.radices
        self.sets = np.zeros(1, np.intp)
        for node, radix in enumerate(self.radices):
            self.sets = np.concatenate([self.sets, *[self.sets | 1 << node] * (radix - 1)])
        self.cases = {node: self._cases(v) for node, v in enumerate(places) if scored[v]}
        self.footprint += max(len(options) for options, _, _ in self.cases.values())

    def _cases(self, place: int) -> tuple[Array, Array, FormInputs]:
        """Each option of a family with each value of the unseen variables that it needs.

        They come as the option, the place in a flat table of (cells, fills), and the form's input.
        """
        family, places = self.scorer.families[place], self.component.places
        columns = self.scorer.model.columns_of(family)
        options = np.arange(len(family.options))
        entries, codes = np.zeros(len(options), np.intp), np.zeros(len(options))
        for parent in dict.fromkeys(columns + self.outside):
            kinds, steps = np.full(len(options), NO_LINK), np.zeros((1, 2))
            if parent in columns:
                kinds = family.options[options, columns.index(parent)]
                steps = family.code_steps[..., columns.index(parent)]
            varied, stride = np.zeros(0, np.intp), 0  # the cases that have a twin with it on
            if parent in places:
                stride = self.strides[places.index(parent)] * self.fills
                entries = entries + stride * (kinds != NO_LINK)
                if parent in self.scope:
                    varied = np.flatnonzero(kinds != NO_LINK)
            elif parent in self.outside:
                stride = self.fills >> 1 + self.outside.index(parent)
                varied = np.arange(len(options))
            family.require_room(len(options) + len(varied))
            on = codes[varied] + steps[kinds[varied], 1]
            codes = np.concatenate([codes + steps[kinds, self.values[parent]], on])
            entries = np.concatenate([entries, entries[varied] + stride])
            options = np.concatenate([options, options[varied]])
        return options, entries, family.coded_inputs(codes)

    def factors(
        self, theory: GraphTheory, scores: Scores, shape: tuple[int, ...], step: int
    ) -> Iterator[Array]:
        """The table for ``step`` columns at a time, as (*scope, columns)."""
        width, chances = math.prod(shape), {}
        for node, (_, _, inputs) in self.cases.items():

            def by_input(form: Responds, inputs: FormInputs = inputs) -> Array:
                logs = inputs.logs(form)
                return np.exp(logs).reshape(-1, logs.shape[-1])

            place = self.component.places[node]
            means = self.scorer.mean_given_option(theory, place, scores.completions, by_input)
            means = np.broadcast_to(means.swapaxes(1, 2), (len(means), means.shape[2], *shape))
            chances[node] = means.reshape(len(means), 2, -1, width)
        for start in range(0, width, step):
            some = slice(start, start + step)
            columns = [np.broadcast_to(s, (len(s), width))[:, some] for s in scores.families]
            dags = DagSum(self.component.by_parent_set(columns))
            tables = np.ones((len(self.radices), len(self.sets), self.fills, len(dags.log_total)))
            for node, by_state in chances.items():
                self._fill(tables[node], node, dags, columns, by_state[..., some])
                self._average_within_sets(tables[node], node, dags.scores[node])
            joint = self._joint(tables, dags)[self.sets == self.sets[-1]]
            yield np.maximum(joint, 0).reshape(*(2 for _ in self.scope), -1)

    def _fill(
        self, table: Array, node: int, dags: DagSum, scores: list[Array], chances: Array
    ) -> None:
        """Put in each cell P(the node's value | the others' values), if those are its parents."""
        place = self.component.places[node]
        options, entries, inputs = self.cases[node]
        shares = np.exp(scores[place] - dags.scores[node, self.component.masks[node]])[options]
        states = (0, 1) if self.radices[node] == 3 else (self.values[place],)
        table[:] = 0
        for digit, state in enumerate(states, 1):
            weighted = shares * chances[options % len(chances), state, inputs.places]
            _add_at(table, entries + digit * self.strides[node] * self.fills, weighted)

    def _average_within_sets(self, table: Array, node: int, scores: Array) -> None:
        """Turn a filled table into a_v, by the zeta transform of `dags`, done on weighted means."""
        for other, (radix, stride) in enumerate(zip(self.radices, self.strides)):
            if other != node:
                without = scores[np.arange(len(scores)) & ~(1 << other)]
                has_other = np.arange(len(scores))[:, None] >> other & 1
                merged = np.where(has_other, np.logaddexp(without, scores), scores)
                sets = self.sets.reshape(-1, radix, stride)[:, 1:2] & ~(1 << node)
                split = table.reshape(-1, radix, stride, *table.shape[1:])
                split[:, 1:] *= np.exp(scores - merged).take(sets, 0)[..., None, :]
                split[:, 1:] += split[:, :1] * np.exp(without - merged).take(sets, 0)[..., None, :]
                scores = merged

    def _joint(self, tables: Array, dags: DagSum) -> Array:
        """P(x_S) in each cell. Sets of one size with as many unseen nodes are done together."""
        nodes, joint = len(tables), np.zeros(tables.shape[1:])
        joint[0] = 1
        cells_by_set = np.argsort(self.sets, kind="stable")
        counts = np.bincount(self.sets)
        starts, sizes = counts.cumsum() - counts, np.bitwise_count(np.arange(2**nodes))
        seen_first = np.argsort(self.radices, kind="stable")
        for size, count in sorted(set(zip(sizes[:-1].tolist(), counts.tolist()))):
            alike = np.flatnonzero((sizes == size) & (counts == count))
            is_out = 1 - (alike[:, None] >> seen_first & 1)
            outside = seen_first[np.nonzero(is_out)[1]].reshape(len(alike), -1)
            terms = count * self.radices[outside[0]].prod() * joint[0].size
            step = max(1, _CACHED_FLOATS // terms)
            for start in range(0, len(alike), step):
                sets = alike[start : start + step]
                cells = cells_by_set[starts[sets, None] + np.arange(count)]
                self._add_terms(joint, tables, dags, cells, outside[start : start + step].T)
        return joint

    def _add_terms(
        self, joint: Array, tables: Array, dags: DagSum, cells: Array, outside: Array
    ) -> None:
        """Add the terms of some sets U, given as their (sets, cells) and (nodes outside, sets)."""
        sets, ways = self.sets[cells[:, 0]], self.radices[outside[:, 0]].prod()
        terms = np.empty((ways, *cells.shape, *joint.shape[1:]))
        logs = np.empty((ways, len(sets), joint.shape[-1]))  # of Z(U) ∏ A_v(U)
        sinks = np.zeros((ways, len(sets)), np.intp)  # T with its values, as a cell
        terms[0], logs[0], done = joint[cells], dags.log_z[sets], 1
        for nodes in outside:
            radix, within = self.radices[nodes[0]], dags.within[nodes, sets]
            for digit in range(1, radix):
                new, offsets = slice(digit * done, (digit + 1) * done), digit * self.strides[nodes]
                chances = tables[nodes[:, None], cells + offsets[:, None]]
                np.multiply(terms[:done], chances, out=terms[new])
                np.add(logs[:done], within, out=logs[new])
                np.add(sinks[:done], offsets, out=sinks[new])
            done *= radix
        members = self.sets[sinks[1:]]
        shares = np.exp(np.minimum(logs[1:] - dags.log_z.take(members | sets, 0), 0))
        shares *= (np.bitwise_count(members) % 2 * 2.0 - 1)[..., None]
        terms[1:] *= shares[:, :, None, None]
        _add_at(joint, sinks[1:, :, None] + cells, terms[1:])


def _add_at(table: Array, rows: Array, values: Array) -> None:
    """Add to rows of a table, which may repeat. NumPy is quick at this only for flat arrays."""
    width = values.size // rows.size
    places = rows if width == 1 else rows[..., None] * width + np.arange(width)
    np.add.at(table.reshape(-1), places.ravel(), values.ravel())
