"""The problem of a theory from scratch, whose ``hypotheses`` method yields networks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..errors import BadInput
from ..evidence.notation import Link
from ..integration.space import Space
from ..networks.bridge import double_precision
from ..networks.hypothesis import Hypothesis
from ..networks.signs import preventive_links
from ..networks.tables import Table, Tables
from ..numerics import NO_ROWS, Array, log, memory_budget, most_floats, require_within, stacked
from .model_list import ModelList, ModelsProblem
from .named import NamedProblem, states_in
from .problem import Bound, Problem, Structure
from .system import Objects, System

if TYPE_CHECKING:
    from .base import Theory

_MOST_HYPOTHESES = 5000  # each is a pgmpy network, built in Python for every value
_BYTES_PER_MODEL = 4096  # as Python objects, with its name and its functions
_MOST_NETWORKS = 2_500_000  # over all the values of the parameters
_KEPT_SHARE = 1 / 4  # of the floats that an engine may hold, for the networks already built
_FLOATS_PER_VALUE = 64  # what Python adds to each value's array, with its key
_SIGN_PROBES = 64  # values of the parameters at which the signs of links are read
_SIGN_SPREAD = 1.5  # of those values, in the priors' standard deviations, to reach the tails


class _Layout(NamedTuple):
    """Where one hypothesis is in a column of numbers: its prior, and each of its tables."""

    prior: int
    tables: dict[str, slice]


def yielded_problem(theory: Theory, system: System) -> Problem:
    """The problem that suits what a theory yields: models alone, or any pgmpy networks too."""
    space, lister = Space([theory.slots]), partial(_yielded, objects=system.objects)
    first = lister(space.bind(0, theory, space.typical()[:, 0].tolist()))
    if all(each.model for each in first.values()):
        return ModelsProblem(ModelList(theory, lister, first, system), system)
    return YieldedProblem(theory, system, first)


def _yielded(theory: Theory, objects: Objects) -> dict[str, Hypothesis]:
    """What a theory yields, checked, by name."""
    found: dict[str, Hypothesis] = {}
    kind, most = type(theory).__name__, memory_budget() // _BYTES_PER_MODEL
    with double_precision():
        for each in theory.hypotheses(objects):
            if not isinstance(each, Hypothesis):
                raise BadInput(f"{kind}.hypotheses must yield Hypothesis objects, not {each!r}.")
            if each.name in found:
                raise BadInput(f"{kind} yields two hypotheses called {each.name!r}. Rename one.")
            found[each.name] = each
            if each.model is None:
                most = min(most, _MOST_HYPOTHESES)
            if len(found) > most:
                mend = "Write it with generate, which needs no list."
                if most == _MOST_HYPOTHESES:
                    mend += " Or yield only CausalModels, which may be far more."
                require_within(len(found), most, f"{kind} yields {{}} or more networks", mend)
    if not any(each.prior for each in found.values()):
        raise BadInput(f"{kind} must yield at least one hypothesis with a prior above 0.")
    return found


class YieldedProblem(NamedProblem):
    """The theory is called once for each value of its parameters, with plain floats bound.

    What it yields for one value is packed into one column of numbers, so a batch is a matrix.
    """

    smooth = False
    costly_values = True

    def __init__(self, theory: Theory, system: System, examples: dict[str, Hypothesis]) -> None:
        """``examples`` is what the theory yields at a typical value."""
        super().__init__(theory, system)
        self._space, self._examples = Space([theory.slots]), examples
        for name, each in examples.items():
            if each.model is not None and each.model.slots:
                raise BadInput(f"The model {name!r} has a prior. Make it a field of the theory.")
        self._layouts, self._size = _layouts(self._examples)
        # These are shared with the copies that `rebuilt` makes, which visit the same values.
        self._columns: dict[bytes, Array] = {}
        self._last_batch: dict[bytes, Array] = {}
        self._preventive: dict[str, frozenset[Link]] = {}
        if not theory.slots:
            self._columns[b""] = self._packed(self._examples)
        self.list_networks(
            {name: each.marks for name, each in self._examples.items()},
            {name: states_in(each.tables) for name, each in self._examples.items()},
            self._size,
        )

    def check(self, probe: Callable[[], Bound], nodes: float) -> None:
        if self.theory.slots:
            require_within(
                nodes * self.count,
                _MOST_NETWORKS,
                "Integrating this theory's parameters builds about {} pgmpy networks",
                "Fix a parameter, give it a Discrete prior, or use Candidates with a form.",
            )

    def _packed(self, hypotheses: dict[str, Hypothesis]) -> Array:
        """The normalised priors and the tables at one value, as a column."""
        if _outline(hypotheses) != _outline(self._examples):
            raise BadInput(
                f"{type(self.theory).__name__} must yield the same graphs for every value of "
                "its parameters. Give a hypothesis prior=0 where it does not apply."
            )
        column = np.empty(self._size)
        total = sum(each.prior for each in hypotheses.values())
        for name, layout in self._layouts.items():
            column[layout.prior] = hypotheses[name].prior / total
            for variable, rows in layout.tables.items():
                column[rows] = hypotheses[name].tables[variable].values.ravel()
        return column

    def _column(self, values: Array) -> Array:
        """For one value of each slot. Columns are kept, as far as the memory budget allows."""
        column = self._columns.get(values.tobytes())
        if column is None:
            paths = [slot.path for slot in self.theory.slots]
            theory = self.theory.bound(dict(zip(paths, values.tolist())))
            column = self._packed(_yielded(theory, self.system.objects))
            if len(self._columns) * (self._size + _FLOATS_PER_VALUE) < _KEPT_SHARE * most_floats():
                self._columns[values.tobytes()] = column
        return column

    def _matrix(self, theory: Bound) -> Array:
        """A column for each of the batch. The last is kept, as each structure asks for it."""
        values = stacked([NO_ROWS, *(theory.value_at(s.path)[None] for s in self.theory.slots)])
        matrix = self._last_batch.get(values.tobytes())
        if matrix is None:
            matrix = np.stack([self._column(each) for each in values.T], axis=1)
            self._last_batch.clear()
            self._last_batch[values.tobytes()] = matrix
        return matrix

    def log_prior(self, theory: Bound, structures: Sequence[Structure]) -> Array:
        return log(self._matrix(theory)[[self._layouts[name].prior for name in structures]])

    def tables(self, theory: Bound, structure: Structure) -> Tables:
        matrix, rows = self._matrix(theory), self._layouts[structure].tables
        example, slots = self._examples[structure], self.theory.slots
        if example.model is not None and matrix.shape[1] == 1:
            # A column holds no noise, so a model states its own again at this value.
            values = {slot.path: np.ravel(theory.value_at(slot.path)).item() for slot in slots}
            again = _yielded(self.theory.bound(values), self.system.objects) if slots else None
            return (again[structure] if again else example).tables
        return {
            name: Table(parents, matrix[rows[name]].reshape(*values.shape[:-1], -1), states)
            for name, (parents, values, states, _) in example.tables.items()
        }

    def chances(self, theory: Bound) -> Array:
        return self._matrix(theory)

    @cached_property
    def preventable(self) -> set[Link]:  # type: ignore[override]
        return {link for name in self.names for link in self.preventive(name)}

    def preventive(self, structure: Structure) -> frozenset[Link]:
        """A sign belongs to a structure, so it is read from tables across the whole prior."""
        if not self._preventive:
            dimensions = len(self._space.continuous) + len(self._space.tables)
            z = np.random.default_rng(0).normal(0, _SIGN_SPREAD, (dimensions, _SIGN_PROBES))
            theory = self._space.bind(0, self.theory, self._space.at(z))
            priors = self._matrix(theory)[[layout.prior for layout in self._layouts.values()]]
            for name, applies in zip(self.names, priors > 0):
                tables = self.tables(theory, name)
                if applies.any():  # where its prior is 0, a hypothesis's tables say nothing
                    for variable, table in tables.items():
                        tables[variable] = table._replace(values=table.values[..., applies])
                self._preventive[name] = preventive_links(tables, self.marks[name].preventive)
        return self._preventive[structure]


def _layouts(hypotheses: dict[str, Hypothesis]) -> tuple[dict[str, _Layout], int]:
    """The place of each hypothesis in a column, and the column's length."""
    layouts, size = {}, len(hypotheses)
    for place, (name, hypothesis) in enumerate(hypotheses.items()):
        layouts[name] = _Layout(place, {})
        for variable, table in hypothesis.tables.items():
            layouts[name].tables[variable] = slice(size, size + table.values.size)
            size += table.values.size
    return layouts, size


def _outline(hypotheses: dict[str, Hypothesis]) -> dict[str, dict[str, tuple]]:
    """All of the hypotheses but their numbers."""
    return {
        name: {variable: (table.parents, table.states) for variable, table in each.tables.items()}
        for name, each in hypotheses.items()
    }
