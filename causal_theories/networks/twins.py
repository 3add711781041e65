"""The probability of what happens in two worlds: the actual one, and one that might have been.

This is the twin network of Balke & Pearl (1994), made small in three exact ways:

- A noise term belongs to one mechanism, so it is summed out there. That leaves one factor for each
  variable, over itself and its causes in both worlds. The joint posterior of the noise is kept.
- A variable that nothing can have changed has one node for both worlds (Shpitser & Pearl 2007).
- A node whose value is known is no variable of the sum, and one with no seen descendant is dropped.

The rest is variable elimination. A factor has 2^k entries for k causes that may differ in the other
world, and up to 4^k if they were unseen in the actual one too. So a large one is taken in steps,
where its noise allows. The possible causes may form cycles, if no hypothesis has one. Results are
(events, batch).
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ..errors import require_known
from ..evidence.kinds import Observation, Values
from ..numerics import Array, Numbers, finite, most_floats, require_within
from .couplings import Chances
from .elimination import log_sum, plan_sum
from .likelihood import batch_part, blocks
from .noise import Code, Codes, MechanismStep, Noise
from .states import BINARY, States, find_state, require_state
from .tables import ancestral

_ARRAYS_PER_FACTOR = 4  # in the units of `most_floats`, that a pair's formula holds at once
_LARGE_FACTOR = 2**10  # entries: with fewer, even the largest batch is within the memory budget
_MEND = "Give more of the actual trial, or force more of the variables."

Node = tuple[str, bool]
"""A variable, and whether it is in the other world."""

NodeCodes = Mapping[Node, Code]


class Worlds(NamedTuple):
    """How the other world comes from the actual one.

    Attributes
    ----------
    do
        What is forced in the other world, besides what stays forced from the actual one.
    stability, stabilities
        The chance that a noise term keeps its value; and that of some variables with their own.
    traced
        If not None, the other world is a record of what this cause produced: a variable is 1 there
        if a chain of switches that are on leads from the cause to it.
    """

    actual: Observation
    do: Values = ()
    stability: float = 1.0
    stabilities: Mapping[str, float] = {}
    traced: str | None = None

    def stability_of(self, name: str) -> float:
        """That of one variable's noise."""
        return self.stabilities.get(name, self.stability)

    def forced(self, states: Mapping[str, States]) -> tuple[dict[str, int], dict[str, int]]:
        """The codes that are forced in the actual world, and those in the other."""
        require_known(dict(self.actual.do + self.actual.seen + self.do), states, "variable")
        actual, changes = (
            {name: require_state(states[name], value, name) for name, value in values}
            for values in (self.actual.do, self.do)
        )
        return actual, actual | changes

    def changed(
        self, causes: Mapping[str, Sequence[str]], states: Mapping[str, States]
    ) -> set[str]:
        """The variables that may differ between the worlds."""
        actual, other = self.forced(states)
        sources = [name for name in other if other[name] != actual.get(name)]
        sources += [name for name in causes if name not in other and self.stability_of(name) < 1]
        effects = defaultdict(list)
        for name in causes.keys() - other.keys():
            for cause in causes[name]:
                effects[cause].append(name)
        sources += [] if self.traced is None else [self.traced]
        return set(ancestral({name: effects[name] for name in causes}, sources))


class TwinQuestion(NamedTuple):
    """Asks for the probability of the actual trial together with each event in the other world.

    The first event must be empty. If the actual trial is ``counted`` among the evidence already,
    what is asked for is each event's probability given that trial.
    """

    worlds: Worlds
    events: Sequence[Values]
    counted: bool = False

    def chances(self, logs: Array) -> Array:
        """The answer for each hypothesis, from the logs of the joint probabilities."""
        return np.asarray(np.exp(logs - finite(logs[0]) if self.counted else logs))


class Twin:
    """The layout of one question on one graph. It serves any noise with those possible causes.

    Attributes
    ----------
    fixed, free
        The code of each node whose value is known, and the number of states of each other node.
    scopes
        For each variable whose mechanism matters, the free nodes of its factor.
    """

    def __init__(
        self,
        causes: Mapping[str, Sequence[str]],
        states: Mapping[str, States],
        question: TwinQuestion,
    ) -> None:
        self.causes, self.question, self.worlds = causes, question, question.worlds
        worlds, seen = self.worlds, dict(self.worlds.actual.seen)
        asked = list(dict.fromkeys(name for event in question.events for name, _ in event))
        require_known(asked, states, "variable")
        forced, other_forced = worlds.forced(states)
        self._changed = worlds.changed(causes, states)
        self._states = self._other_states = states
        if worlds.traced is not None:
            other_forced = {name: 0 for name in causes if name not in self._changed}
            other_forced[worlds.traced] = 1
            self._changed, self._other_states = set(causes), dict.fromkeys(causes, BINARY)

        places = {name: find_state(states[name], value) for name, value in seen.items()}
        self._possible = None not in places.values()
        self.fixed = {(name, False): code or 0 for name, code in (places | forced).items()}
        self.fixed |= {self._other(name): code for name, code in other_forced.items()}

        bearing = ancestral(_cut(causes, other_forced), asked)
        unchanged = [name for name in bearing if name not in self._changed]
        self._in_other = {name for name in bearing if name in self._changed} - other_forced.keys()
        self._in_actual = set(ancestral(_cut(causes, forced), [*seen, *unchanged])) - forced.keys()
        self.scopes = {
            name: [node for node in self._nodes_of(name) if node not in self.fixed]
            for name in causes
            if name in self._in_actual or name in self._in_other
        }
        self.free = {node: len(self._states_of(node)) for s in self.scopes.values() for node in s}

    def _other(self, name: str) -> Node:
        return name, name in self._changed

    def _states_of(self, node: Node) -> States:
        name, is_other = node
        return (self._other_states if is_other else self._states)[name]

    def _nodes_of(self, name: str) -> list[Node]:
        family = (name, *self.causes[name])
        nodes = [(each, False) for each in family] if name in self._in_actual else []
        nodes += map(self._other, family) if name in self._in_other else []
        return list(dict.fromkeys(nodes))

    def factor(self, name: str, noise: Noise, free_codes: NodeCodes) -> Numbers:
        """The probability of one variable's values given its causes', at these codes."""
        codes = {**self.fixed, **free_codes}
        if name not in self._in_other:
            return self.actual_factor(name, noise, codes)
        other_state = codes[name, True]
        other_causes = {cause: codes[self._other(cause)] for cause in self.causes[name]}
        stability = self.worlds.stability_of(name)
        if name not in self._in_actual:
            return _at(noise.chances(other_causes), other_state)
        if stability == 0:
            actual = self.actual_factor(name, noise, codes)
            return actual * _at(noise.chances(other_causes), other_state)
        causes = self._actual_causes(name, codes)
        if self.worlds.traced is None:
            pair = noise.pair(causes, other_causes, stability)
        else:
            produced = noise.produced(causes, other_causes)
            no, yes = noise.chances(causes)
            pair = [[no, 0.0], [np.maximum(yes - produced, 0), produced]]
        state = codes[name, False]
        if isinstance(state, int):
            return _at(pair[state], other_state)
        return _at([_at(row, other_state) for row in pair], state)

    def actual_factor(self, name: str, noise: Noise, codes: NodeCodes) -> Numbers:
        """`factor` in the actual world alone. The codes include the fixed ones."""
        return _at(noise.chances(self._actual_causes(name, codes)), codes[name, False])

    def _actual_causes(self, name: str, codes: NodeCodes) -> Codes:
        return {cause: codes[cause, False] for cause in self.causes[name]}

    @cached_property
    def _allowed(self) -> dict[Node, Array]:
        """For each node that an event names, whether each event allows it, as (states, events)."""
        events = self.question.events
        allowed: dict[Node, Array] = {}
        for place, event in enumerate(events):
            for name, value in event:
                node = self._other(name)
                states = self._states_of(node)
                column = allowed.setdefault(node, np.ones((len(states), len(events))))[:, place]
                column *= np.arange(len(states)) == find_state(states, value)
        return allowed

    def _holds(self, free_codes: NodeCodes) -> Array:
        """1 where an event agrees with the fixed nodes and these, as (*codes' shape, events)."""
        codes = {**self.fixed, **free_codes}
        agrees = np.full(len(self.question.events), float(self._possible))
        for node in self._allowed.keys() & codes.keys():
            agrees = agrees * self._allowed[node][codes[node]]
        return agrees

    # Two ways to sum over the free nodes.

    def completions(self, places: Array) -> dict[Node, Array]:
        """Some of the `completion_count` joint values of the free nodes, by their numbers."""
        if not self.free:
            return {}
        return dict(zip(self.free, np.unravel_index(places, tuple(self.free.values()))))

    def events_of(self, places: Array) -> Array:
        """1 where an event holds in one of those completions, as (events, completions)."""
        shape = (len(places), len(self.question.events))
        return np.broadcast_to(self._holds(self.completions(places)), shape).T

    @property
    def completion_count(self) -> int:
        """How many joint values the free nodes have."""
        return math.prod(self.free.values())

    def chances(self, noise: Mapping[str, Noise]) -> Array:
        """The answer to the question for each of a batch, by variable elimination."""
        steps: dict[str, MechanismStep] = {}
        for name, scope in self.scopes.items():
            if self._size(scope) > _LARGE_FACTOR:
                steps |= noise[name].in_steps(self.causes[name])
        if not steps:
            return self._eliminated(noise)
        causes = {**self.causes, **{name: step.causes for name, step in steps.items()}}
        twin = Twin(causes, {**dict.fromkeys(steps, BINARY), **self._states}, self.question)
        return twin._eliminated({**noise, **{name: step.noise for name, step in steps.items()}})

    def _eliminated(self, noise: Mapping[str, Noise]) -> Array:
        numbers = {node: number for number, node in enumerate(self.free)}
        asked = [node for node in self._allowed if node in self.free]
        scopes = [[], *([node] for node in asked), *self.scopes.values()]
        plan = plan_sum(
            tuple(self.free.values()), tuple(tuple(map(numbers.__getitem__, s)) for s in scopes)
        )
        events = len(self.question.events)
        plan.require_affordable(events)
        # Each factor is (*its nodes, events or 1, batch or 1).
        factors = [self._holds({})[:, None], *(self._allowed[node][..., None] for node in asked)]
        batch, most = 1, most_floats() / _ARRAYS_PER_FACTOR
        for name, scope in self.scopes.items():
            sizes = tuple(self.free[node] for node in scope)
            entries = math.prod(sizes)
            batch = max(batch, _batch_of(noise[name], self.causes[name], entries))
            what = f"The causes of {name!r} in the two worlds need {{}} numbers"
            require_within(entries * batch, most, what, _MEND)
            grid = dict(zip(scope, _axes(sizes)))
            values = self.factor(name, noise[name], grid) + np.zeros((*sizes, 1, 1))
            factors.append(values)
            batch = max(batch, values.shape[-1])
        plan.require_affordable(events * batch)
        logs = [
            log_sum(plan, [batch_part(factor, some) for factor in factors])
            for _, some in blocks(1, batch, plan.peak * events)
        ]
        return self.question.chances(np.hstack(logs))

    @property
    def floats(self) -> int:
        """About how many numbers the factors take, for each of a batch."""
        return _ARRAYS_PER_FACTOR * sum(map(self._size, self.scopes.values()))

    def _size(self, scope: Sequence[Node]) -> int:
        return math.prod(self.free[node] for node in scope)


@lru_cache(256)
def _axes(sizes: tuple[int, ...]) -> tuple[Array, ...]:
    """The codes of each node of a factor, along its own axis of (*nodes, events, batch)."""
    return np.indices((*sizes, 1, 1), sparse=True)


def _batch_of(noise: Noise, causes: Sequence[str], entries: int) -> int:
    """The size of a mechanism's batch. It is worth a look only before a large factor is made."""
    if entries < _LARGE_FACTOR:
        return 1
    return np.broadcast(*noise.chances(dict.fromkeys(causes, 0)), 0).size


def _cut(
    causes: Mapping[str, Sequence[str]], forced: Mapping[str, int]
) -> dict[str, Sequence[str]]:
    """The causes of each variable, once the links into the forced ones are cut."""
    return {name: () if name in forced else each for name, each in causes.items()}


def _at(chances: Chances, code: Code) -> Numbers:
    """The chance of the state with this code."""
    if isinstance(code, int):
        return chances[code]
    if len(chances) == 2:
        return np.where(code, chances[1], chances[0])
    found = chances[0]
    for place, chance in enumerate(chances[1:], 1):
        found = np.where(code == place, chance, found)
    return found
