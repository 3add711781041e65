"""What a set of mechanisms has in common throughout a batch: variables, states, possible links."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from ..errors import BadInput, number, require_known
from ..evidence.kinds import Observation
from ..evidence.notation import Link
from ..networks.form_noise import FormNoise
from ..networks.noise import Noise
from ..networks.states import BINARY, States, require_state
from ..networks.tables import Table, Tables, ancestral
from ..networks.twins import Twin, TwinQuestion
from ..numerics import Array, draw, most_floats, require_within, stacked
from .arrays import as_column
from .conditionals import Cases, Conditional, FunctionConditional
from .influence import cases_needed, link_kinds
from .linked_forms import FormConditional
from .noise import FunctionNoise, NoiseByPart
from .scipy_distributions import quantile
from .switch import SwitchConditional
from .written import as_conditional

Conditionals = dict[str, Conditional]

UNKNOWN_CAUSE = "Give it a mechanism, or list it in objects=."

_ARRAYS_PER_TABLE = 8  # of a table's size, that a mechanism holds while it fills one
_PLACED = Table((), np.full((2, 1), 0.5))  # a placement is forced, so this never enters a sum


def as_conditionals(mechanisms: Any) -> Conditionals:
    """Take what a user wrote for each variable."""
    if not isinstance(mechanisms, Mapping):
        raise BadInput(
            "Give a mechanism for each variable by name, as in {'effect': form.of(causes)}, not "
            f"{mechanisms!r}."
        )
    return {str(name): as_conditional(str(name), given) for name, given in mechanisms.items()}


class Outline:
    """The variables of some mechanisms, and of the objects that they may refer to.

    Attributes
    ----------
    inputs
        The objects that have no mechanism. Every trial forces them on or off.
    causes
        For each variable, those that may cause it. Together they may form cycles.
    states
        For each variable, its values; or None if it is a number.
    links
        The links that may exist, in the order of `link_kinds`.
    in_cycles
        The variables that lie on a cycle of those links.
    """

    def __init__(self, conditionals: Conditionals, objects: Sequence[str]) -> None:
        self.inputs = [name for name in objects if name not in conditionals]
        self.causes: dict[str, tuple[str, ...]] = dict.fromkeys(self.inputs, ())
        self.causes |= {name: conditional.causes for name, conditional in conditionals.items()}
        for name, causes in self.causes.items():
            require_known(causes, self.causes, f"cause of {name!r}:", UNKNOWN_CAUSE)
            if name in causes:
                raise BadInput(f"{name!r} is listed among its own causes. Leave it out of them.")
        self.links = [(cause, name) for name in conditionals for cause in self.causes[name]]
        self.in_cycles = _in_cycles(self.causes)

        self.states: dict[str, States | None] = dict.fromkeys(self.causes, BINARY)
        acyclic = {
            name: [cause for cause in causes if not {cause, name} <= set(self.in_cycles)]
            for name, causes in self.causes.items()
        }
        for name in TopologicalSorter(acyclic).static_order():
            if name in conditionals and not isinstance(conditionals[name], FormConditional):
                self.states[name] = conditionals[name].states(self._first_case(name))
        for name, conditional in conditionals.items():
            if isinstance(conditional, FormConditional):
                require_binary_causes(name, conditional.causes, self.states)

    def _first_case(self, name: str) -> Cases:
        return Cases([self.values(cause)[-1:] for cause in self.causes[name]], 1)

    def values(self, name: str) -> Array:
        """A variable's states as an array. For one that is a number, an example."""
        states = self.states[name]
        return np.ones(1) if states is None else as_column(states)

    def cause_states(self, name: str) -> tuple[States | None, ...]:
        """The states of each of a variable's possible causes."""
        return tuple(self.states[cause] for cause in self.causes[name])

    def coded(self, name: str, value: Hashable) -> int | float:
        """A value's place among its variable's states; or the value, if it is a number."""
        require_known([name], self.states, "variable")
        states = self.states[name]
        if states is None:
            return number(value, f"The value of {name!r}")
        return require_state(states, value, name)

    def decoded(self, name: str, codes: Array) -> Array:
        """Undo `coded`."""
        return codes if self.states[name] is None else self.values(name)[codes]

    def require_same(self, conditionals: Conditionals) -> None:
        """Refuse mechanisms that have other variables, or other possible causes, than these."""
        found = {name: conditional.causes for name, conditional in conditionals.items()}
        if len(found) + len(self.inputs) != len(self.causes) or not (
            found.items() <= self.causes.items()
        ):
            changed = set(found.items()) ^ {
                pair for pair in self.causes.items() if pair[0] not in self.inputs
            }
            raise BadInput(
                f"The mechanism of {min(changed)[0]!r} changed from one call to the next. List "
                "every possible cause each time, as in form.of({cause: whether it is one})."
            )

    # Links.

    def link_kinds(self, conditionals: Conditionals) -> Array:
        """Whether each link is absent, generative or preventive, as (links, batch)."""
        rows = [
            link_kinds(conditional, self.states[name], self.cause_states(name))
            for name, conditional in conditionals.items()
        ]
        return stacked([np.zeros((0, 1), np.int8), *rows])

    def link_work(self, conditionals: Conditionals) -> int:
        """The cases that `link_kinds` evaluates, for each of a batch."""
        return sum(cases_needed(c, self.cause_states(name)) for name, c in conditionals.items())

    def has_cycle(self, kinds: Array) -> Array:
        """For each of a batch. Variables with no parent left are peeled off (Kahn 1962)."""
        places = {name: i for i, name in enumerate(self.in_cycles)}
        linked = np.zeros((len(places), len(places), kinds.shape[1]), bool)
        for (cause, effect), row in zip(self.links, kinds):
            if cause in places and effect in places:
                linked[places[cause], places[effect]] = row
        left = np.ones(linked.shape[1:], bool)
        for _ in places:
            left &= (linked & left[:, None]).any(0)
        return np.asarray(left.any(0))

    # One hypothesis, whose links are given.

    def tables(self, conditionals: Conditionals, links: Collection[Link]) -> Tables:
        """The network. A possible cause that is no parent changes nothing, so it is held fixed."""
        tables = dict.fromkeys(self.inputs, _PLACED)
        for name, conditional in conditionals.items():
            parents = [cause for cause in self.causes[name] if (cause, name) in links]
            sizes = [len(self.finite_states(parent)) for parent in parents]
            states, count = self.finite_states(name), math.prod(sizes)
            require_within(
                count * max(len(self.causes[name]), _ARRAYS_PER_TABLE),
                most_floats(),
                f"The table of {name!r} needs {{}} numbers",
                "The hypothesis's graph, and the posterior's queries, need no table.",
            )
            codes = dict(zip(parents, np.indices(sizes).reshape(len(sizes), count)))
            logs = conditional.log_probabilities(self.cases(name, codes, count))
            values = np.exp(np.broadcast_arrays(*logs)).reshape(len(states), *sizes, -1)
            noise = self.noise(conditional) if isinstance(conditional, FormConditional) else None
            tables[name] = Table(tuple(parents), values, states, noise)
        return tables

    def noise(self, conditional: Conditional) -> Noise:
        """One mechanism's noise, as a function of all its possible causes."""
        name = conditional.name
        if isinstance(conditional, FormConditional):
            flags = conditional.is_cause.astype(int)
            same = flags.shape[1] == 1  # for all the batch, and plain numbers are then quicker
            is_cause = dict(zip(conditional.causes, flags[:, 0].tolist() if same else flags))
            on_first = [cause for cause in is_cause if self.finite_states(cause)[0] == 1]
            return FormNoise(name, conditional.form, is_cause, {}, on_first)
        if isinstance(conditional, SwitchConditional):
            parts, places = zip(*conditional.parts)
            return NoiseByPart(list(map(self.noise, parts)), places)
        return FunctionNoise(conditional, self.decoded)

    def twin(self, question: TwinQuestion) -> Twin:
        """The layout of a counterfactual, in which each mechanism holds every possible cause."""
        return Twin(self.causes, {name: self.finite_states(name) for name in self.causes}, question)

    def twin_chances(self, twin: Twin, conditionals: Conditionals) -> Array:
        """Its answer, as (events, batch)."""
        return twin.chances({name: self.noise(conditionals[name]) for name in twin.scopes})

    def finite_states(self, name: str) -> States:
        """A variable's states. Refuses one that is a number."""
        states = self.states[name]
        if states is None:
            raise BadInput(
                f"{name!r} is a number, so it has no list of states: there is no discrete pgmpy "
                "network, and no sum over its outcomes. Use a hypothesis's graph, predict or query."
            )
        return states

    def cases(self, name: str, codes: Mapping[str, Array], count: int) -> Cases:
        """Cases of a variable's causes from their `coded` values. The others are held fixed."""
        columns = [
            self.decoded(cause, codes[cause]) if cause in codes else self.values(cause)[[0] * count]
            for cause in self.causes[name]
        ]
        return Cases(columns, count)

    def simulate(
        self,
        conditionals: Conditionals,
        links: Collection[Link],
        tests: Sequence[Observation],
        rng: np.random.Generator,
    ) -> list[Observation]:
        """Give each test its outcome, by ancestral sampling from a batch of 1."""
        forced = [{name: self.coded(name, value) for name, value in test.do} for test in tests]
        parents = {v: [c for c in causes if (c, v) in links] for v, causes in self.causes.items()}
        codes: dict[str, Array] = {}
        for name in TopologicalSorter(parents).static_order():
            if name in conditionals:
                natural = self._draw(conditionals[name], self.cases(name, codes, len(tests)), rng)
            elif all(name in row for row in forced):
                natural = np.zeros(len(tests), np.intp)
            else:
                raise unforced(name)
            codes[name] = np.array([row.get(name, v) for row, v in zip(forced, natural.tolist())])
        values = {name: self.decoded(name, codes[name]).tolist() for name in self.causes}
        rows = []
        for place, test in enumerate(tests):
            shown = (v for v in self.causes if v not in forced[place] and v not in test.unseen)
            rows.append(test._replace(seen=tuple((v, values[v][place]) for v in shown)))
        return rows

    def _draw(self, conditional: Conditional, cases: Cases, rng: np.random.Generator) -> Array:
        if self.states[conditional.name] is not None:
            return draw(np.array(conditional.log_probabilities(cases))[..., 0], rng)
        assert isinstance(conditional, FunctionConditional)
        return np.ravel(quantile(conditional.result(cases), rng.random((cases.count, 1))))


def require_binary_causes(
    name: str, causes: Iterable[str], states: Mapping[str, States | None]
) -> None:
    """Refuse a form's cause that is not a yes or no."""
    for cause in causes:
        if set(states[cause] or ()) != set(BINARY):
            raise BadInput(
                f"A form needs causes that are on or off, but {cause!r} has other values. Give "
                f"{name!r} a function instead."
            )


def unforced(name: str) -> BadInput:
    """The error for a trial that does not force a variable which has no mechanism."""
    return BadInput(
        f"{name!r} has no mechanism, so every trial must force it on or off. List it in do=, or "
        "give it a rate."
    )


def _in_cycles(causes: Mapping[str, Sequence[str]]) -> list[str]:
    """Each variable that is its own ancestor. Only one that is a cause and has causes can be."""
    some_cause = {cause for each in causes.values() for cause in each}
    inner = [name for name in causes if name in some_cause and causes[name]]
    return [name for name in inner if name in ancestral(causes, causes[name])]
