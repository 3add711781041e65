"""Many networks, each with mechanisms of its own, evaluated as one batch.

A Python loop over a hundred thousand models is slow, so it is run once. It sorts each variable's
mechanisms into groups that can be evaluated together:

- Forms of one class become one form, whose parameters and causes are arrays.
- Functions of the same few causes are each called on every pattern, and become one table.
- Any other mechanism is a group of its own.

After that, a question costs one array operation for each group.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np

from ..errors import BadInput, require_known, truth
from ..forms import Form, LinkedForm
from ..networks.states import BINARY, States
from ..numerics import Array, log, most_floats, require_within
from ..parameters import Path
from .arrays import as_column
from .conditionals import Cases, Conditional, FunctionConditional, states_of
from .influence import require_separate_cases
from .linked_forms import FormConditional, require_numbers
from .outline import UNKNOWN_CAUSE, Conditionals, Outline, as_conditionals, require_binary_causes
from .switch import Part, SwitchConditional
from .written import as_conditional

Mechanisms = Mapping[str, Any]

_LACKING = object()
_CHECKED_MEMBERS = 50  # functions tried on single cases: the rest come from the same few lines
_MOST_PATTERNS = (
    256  # of a function's causes, up to which a table is smaller than its Python objects
)


class Alternatives:
    """The mechanisms of several models, by the models' names.

    Attributes
    ----------
    outline
        That of all the models together.
    floats
        About how many numbers it holds.
    """

    def __init__(self, models: Mapping[str, Mechanisms], objects: Sequence[str]) -> None:
        self.states = _states(models, objects)
        made_up = set(self.states) - set(objects)
        explained = dict.fromkeys(name for mechanisms in models.values() for name in mechanisms)
        self._variables = {name: _Variable(name, self.states) for name in explained}
        self.floats = 0
        for title, mechanisms in models.items():
            for name, variable in self._variables.items():
                if name not in mechanisms and name not in made_up:
                    raise BadInput(
                        f"{title!r} has no mechanism for {name!r}, as others do. Add one."
                    )
                try:
                    self.floats += variable.add(mechanisms, made_up)
                except BadInput as error:
                    raise type(error)(f"In the hypothesis {title!r}: {error}") from error
            require_within(
                self.floats, most_floats(), "These models hold {} numbers", "Use generate."
            )
        self.outline = Outline(self.conditionals(np.arange(len(models))), objects)

    def conditionals(self, models: Array) -> Conditionals:
        """For a batch of the models, given by their places."""
        return {name: variable.conditional(models) for name, variable in self._variables.items()}


def _states(models: Mapping[str, Mechanisms], objects: Sequence[str]) -> dict[str, States | None]:
    """Each variable's states, in the first model that has it."""
    states: dict[str, States | None] = {}
    for mechanisms in models.values():
        if not mechanisms.keys() <= states.keys():
            states = Outline(as_conditionals(mechanisms), objects).states | states
    return states


class _Group(ABC):
    """Mechanisms of one variable, which are its *members*."""

    causes: Sequence[str]
    size = 0

    @abstractmethod
    def conditional(self, members: Array) -> Conditional:
        """For a batch of the members."""


_SomeGroup = TypeVar("_SomeGroup", bound=_Group)


class _Variable:
    """One variable's mechanism in each model, as a group and a member of it."""

    def __init__(self, name: str, states: Mapping[str, States | None]) -> None:
        self.name, self.states = name, states
        self.numbers: dict[Hashable, int] = {}  # of the groups, by what their members share
        self.groups: list[_Group] = []
        self.places: list[tuple[int, int]] = []
        self.met: dict[Hashable, tuple[int, int]] = {}  # the place of each rate and function

    def add(self, mechanisms: Mechanisms, made_up: set[str]) -> int:
        """Take the next model's mechanism, and return how many numbers that adds."""
        # A variable that this model lacks causes nothing in it, so any mechanism will do.
        given = mechanisms.get(self.name, _LACKING)
        if given is _LACKING:
            given = self._stand_in
        if isinstance(given, LinkedForm):
            self._require_known(given.causes, mechanisms, made_up)
            shared, numbers = _taken_apart(given.form)
            return self._group(shared, lambda: _Forms(self, given.form)).add(given, numbers)
        key = given if isinstance(given, Hashable) else object()
        floats = 0
        if key in self.met:
            self.places.append(self.met[key])
        else:
            floats = self._add_function(as_conditional(self.name, given), mechanisms, made_up)
            self.met[key] = self.places[-1]
        self._require_known(self.groups[self.places[-1][0]].causes, mechanisms, made_up)
        return floats

    def _add_function(
        self, conditional: Conditional, mechanisms: Mechanisms, made_up: set[str]
    ) -> int:
        assert isinstance(conditional, FunctionConditional)
        causes, conditional.order = conditional.causes, self.states[self.name]
        self._require_known(causes, mechanisms, made_up)
        if self._fits_a_table(causes):
            return self._group(causes, lambda: _Tables(self, causes)).add(conditional)
        self._group(conditional, lambda: _One(self, conditional))
        return len(causes)

    def _group(self, shared: Hashable, new: Callable[[], _SomeGroup]) -> _SomeGroup:
        """The group whose members share this, with a place kept for one more."""
        number = self.numbers.setdefault(shared, len(self.groups))
        if number == len(self.groups):
            self.groups.append(new())
        group = self.groups[number]
        self.places.append((number, group.size))
        group.size += 1
        return cast(_SomeGroup, group)

    def _require_known(
        self, causes: Iterable[str], mechanisms: Mechanisms, made_up: set[str]
    ) -> None:
        for cause in causes:
            if cause not in mechanisms and (cause in made_up or cause not in self.states):
                known = [*mechanisms, *(self.states.keys() - made_up)]
                require_known([cause], known, f"cause of {self.name!r}:", UNKNOWN_CAUSE)

    def _fits_a_table(self, causes: Sequence[str]) -> bool:
        sizes = [len(self.states[name] or ()) for name in (self.name, *causes)]
        return all(sizes) and math.prod(sizes[1:]) <= _MOST_PATTERNS

    @cached_property
    def _stand_in(self) -> Any:
        states = self.states[self.name]
        if states is None:
            raise BadInput(f"{self.name!r} is a number, so every model needs a mechanism for it.")
        return 0.0 if states == BINARY else dict.fromkeys(states, 1 / len(states))

    def require_states(self, found: States | None) -> None:
        """Refuse a mechanism whose states are not the first model's."""
        expected = self.states[self.name]
        if found != expected and set(found or ()) != set(expected or ()):
            raise BadInput(
                f"{self.name!r} is {_kind(found)} here, but {_kind(expected)} in another "
                "hypothesis. Give it the same states in all, some with probability 0 if need be."
            )

    def require_separate_cases(self, conditional: FunctionConditional) -> None:
        """See the function of this name."""
        cause_states = tuple(self.states[cause] for cause in conditional.causes)
        require_separate_cases(conditional, self.states[self.name], cause_states)

    @cached_property
    def _places(self) -> Array:
        return np.array(self.places).T

    @cached_property
    def _causes(self) -> tuple[str, ...]:
        used = {cause for group in self.groups for cause in group.causes}
        return tuple(name for name in self.states if name in used)

    def conditional(self, models: Array) -> Conditional:
        """For a batch of the models."""
        groups, members = self._places[:, models]
        order = np.argsort(groups, kind="stable")
        parts = [
            Part(self.groups[groups[places[0]]].conditional(members[places]), places)
            for places in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
        ]
        return SwitchConditional(self.name, self._causes, self.states[self.name], parts)


def _kind(states: States | None) -> str:
    return "a number" if states is None else f"one of {list(states)}"


class _One(_Group):
    """A function that is called anew for each question."""

    def __init__(self, variable: _Variable, conditional: FunctionConditional) -> None:
        self.causes, self.only = conditional.causes, conditional
        example = [as_column(variable.states[cause] or (1.0,))[-1:] for cause in self.causes]
        variable.require_states(conditional.states(Cases(example, 1)))
        if len(variable.groups) < _CHECKED_MEMBERS:
            variable.require_separate_cases(conditional)

    def conditional(self, members: Array) -> Conditional:
        return self.only


class _Tables(_Group):
    """Functions of the same causes, each as its probabilities for every pattern of them."""

    def __init__(self, variable: _Variable, causes: tuple[str, ...]) -> None:
        self.variable, self.causes = variable, causes
        self.values = [as_column(variable.states[cause] or ()) for cause in causes]
        self.shape = tuple(map(len, self.values))
        codes = np.indices(self.shape).reshape(len(causes), math.prod(self.shape))
        self.patterns = Cases([v[row] for v, row in zip(self.values, codes)], codes.shape[1])
        self.rows: list[Array] = []

    def add(self, conditional: FunctionConditional) -> int:
        result = conditional.result(self.patterns)
        self.variable.require_states(states_of(result))
        if self.size <= _CHECKED_MEMBERS or np.isscalar(result):
            self.variable.require_separate_cases(conditional)
        self.rows.append(np.array(conditional.probabilities(result, self.patterns))[..., 0])
        return self.rows[-1].size

    @cached_property
    def logs(self) -> Array:
        """As (states, patterns, members)."""
        return log(np.moveaxis(np.array(self.rows), 0, -1))

    def conditional(self, members: Array) -> Conditional:
        return _TableConditional(self, members)


class _TableConditional(Conditional):
    def __init__(self, tables: _Tables, members: Array) -> None:
        self.name, self.causes = tables.variable.name, tuple(tables.causes)
        self.tables, self.members = tables, members

    def states(self, example: Cases) -> States | None:
        return self.tables.variable.states[self.name]

    def log_probabilities(self, cases: Cases) -> Sequence[Array]:
        patterns = np.zeros(cases.count, np.intp)
        for column, values in zip(cases.columns, self.tables.values):
            patterns = patterns * len(values) + (column[:, None] == values).argmax(1)
        return list(self.tables.logs[:, patterns[:, None], self.members])


class _Forms(_Group):
    """Forms that differ only in their numbers and their causes."""

    def __init__(self, variable: _Variable, form: Form) -> None:
        if variable.states[variable.name] != BINARY:
            raise BadInput(
                f"{variable.name!r} has a form, so it must be a yes or no in every model."
            )
        self.name, self.states, self.form = variable.name, variable.states, form
        self.paths = [path for path, value in _leaves(vars(self.form)) if type(value) is float]
        self.members_of: dict[str, list[int]] = {}  # for each cause, the members that have it
        self.rows: list[list[float]] = []
        require_numbers(self.name, form)

    def add(self, given: LinkedForm, numbers: list[float]) -> int:
        for cause, flag in given.causes.items():
            if flag is True or truth(flag, f"Whether {cause!r} causes {self.name!r}"):
                self.members_of.setdefault(cause, []).append(len(self.rows))
        self.rows.append(numbers)
        return len(numbers) + len(given.causes)

    @property
    def causes(self) -> Sequence[str]:  # type: ignore[override]
        return list(self.members_of)

    @cached_property
    def _is_cause(self) -> Array:
        require_binary_causes(self.name, self.members_of, self.states)
        flags = np.zeros((len(self.members_of), self.size), bool)
        for row, members in zip(flags, self.members_of.values()):
            row[members] = True
        return flags

    @cached_property
    def _varying(self) -> dict[Path, Array]:
        columns = zip(self.paths, np.array(self.rows).T)
        return {path: values for path, values in columns if np.ptp(values)}

    def conditional(self, members: Array) -> Conditional:
        form = self.form.bound({path: values[members] for path, values in self._varying.items()})
        return FormConditional(
            self.name, form.of(dict(zip(self.causes, self._is_cause[:, members])))
        )


def _taken_apart(form: Form) -> tuple[Hashable, list[float]]:
    """All of a form but its numbers, and those numbers."""
    shared: list[Hashable] = [type(form)]
    numbers = []
    for path, value in _leaves(vars(form)):
        if type(value) is float:
            shared.append(path)
            numbers.append(value)
        else:
            shared.append((path, value if isinstance(value, Hashable) else id(value)))
    return tuple(shared), numbers


def _leaves(node: Mapping[Any, Any], path: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, value in node.items():
        if type(value) in (dict, tuple):
            yield from _leaves(
                value if type(value) is dict else dict(enumerate(value)), (*path, key)
            )
        elif key != "slots":
            yield (*path, key), value
