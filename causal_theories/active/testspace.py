"""The tests that a learner can choose among, and the outcomes that each can have.

A test is a trial with no outcome yet. It is a placement of objects, or an intervention.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence, Set
from functools import cached_property, lru_cache
from itertools import compress, product
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput, require_known
from ..evidence.kinds import Observation, Placement, Trial
from ..evidence.names import EFFECT, SHORT_NAME
from ..evidence.tests import LIST_SOME, parse_tests
from ..networks.states import States, find_state, meaning, merged_states, require_state
from ..numerics import Array, most_floats, require_within
from ..theories.abilities import HasOwnTrials
from ..theories.problem import Problem
from ..theories.system import NEW_NAME

_FLOATS_PER_PLACEMENT = 32  # its label, and its row of flags
_MOST_INTERVENTIONS = 3**9  # all those on nine binary variables; each is a Python object
_TOO_MANY = "There are {} possible tests"


class TestSpace:
    """What can be done to one system, and seen of it, under some theories.

    Attributes
    ----------
    objects, effect
        What a placement may hold, and the variable that it watches.
    hidden
        The variables that can be neither seen nor forced.
    numeric
        The variables that are numbers, beside which no test can be scored.
    states
        The values of each other variable.
    inputs
        The variables that every test forces.
    placing
        Whether the possible tests are, by default, the placements.
    """

    __test__ = False  # for pytest, which goes by the name

    def __init__(self, problems: Sequence[Problem]) -> None:
        for problem in problems:
            if isinstance(problem, HasOwnTrials):
                raise BadInput(
                    f"{type(problem.source).__name__} has no objects to place or variables to "
                    "force, so there are no tests to score. Use a theory of blickets or graphs."
                )
        self.problems, system = problems, problems[0].system
        latent = [name for problem in problems for name in problem.hidden]
        self.hidden = tuple(dict.fromkeys([*system.trials.hidden, *latent]))
        self.numeric = [name for problem in problems for name in problem.numeric]
        self.inputs = {name for problem in problems for name in problem.inputs}
        self.states: dict[str, States] = {}
        self._forcible: dict[str, States] = {}
        for name in dict.fromkeys(name for problem in problems for name in problem.variables):
            if name not in self.hidden and name not in self.numeric:
                having = [problem for problem in problems if name in problem.variables]
                self.states[name], self._forcible[name] = _states_in(having, name)

        detectors = [problem for problem in problems if self._is_detector(problem)]
        self._only_placements = bool(detectors)
        self.effect = (detectors or problems)[0].effect
        self.objects = tuple(
            name for name in system.objects if name != self.effect and name not in self.hidden
        )
        self.placing = (
            self._only_placements
            or system.trials.places_objects
            or (self.effect == EFFECT and EFFECT not in system.objects)
        )

    def _is_detector(self, problem: Problem) -> bool:
        """Whether all that can be done is to place objects, and watch one effect."""
        watched = set(problem.variables) - {*problem.inputs, *self.hidden}
        return bool(problem.inputs) and watched == {problem.effect}

    def tests(self, given: Any = None, absent: Set[str] = frozenset()) -> TestList:
        """The tests that a user gave, less those of ``absent`` objects. By default, all."""
        self.require_outcomes()
        if given is not None:
            tests = [test for test in parse_tests(given)[0] if absent.isdisjoint(test.names)]
            return TestList(self, list(map(self.test_of, tests)))
        if self.placing:
            limit = most_floats() / _FLOATS_PER_PLACEMENT
            require_within(2 ** len(self.objects), limit, _TOO_MANY, LIST_SOME)
            return _AllPlacements(self)
        return TestList(self, self._all_interventions())

    def require_outcomes(self) -> None:
        """Refuse where a test's outcomes cannot be listed."""
        if self.numeric:
            raise BadInput(
                f"{self.numeric[0]!r} is a number, so a test has no list of outcomes. To score "
                "tests, give it a few states."
            )

    def _all_interventions(self) -> list[Trial]:
        """Those that force fewer variables come first."""
        choices = []
        for name, states in reversed(self._forcible.items()):
            forcings: list[tuple[str, Hashable] | None] = [(name, state) for state in states]
            choices.append(forcings if name in self.inputs else [None, *forcings])
        require_within(math.prod(map(len, choices)), _MOST_INTERVENTIONS, _TOO_MANY, LIST_SOME)
        forced = [tuple(filter(None, reversed(chosen))) for chosen in product(*choices)]
        return [Observation(values) for values in sorted(forced, key=len)]

    def test_of(self, trial: Trial) -> Trial:
        """What was done on a trial, checked, and in the one spelling that equal tests share."""
        if trial.places_objects:
            return self._placement(trial.names)
        forced = self.forced(trial)
        require_known(forced, self.states, "variable", "A hidden one cannot be forced.")
        for name, value in forced.items():
            states = self.states[name]
            forced[name] = states[require_state(states, value, name)]  # so True becomes 1
        if self._only_placements:
            if self.effect in forced:
                raise BadInput(f"{self.effect!r} is the outcome of a test. Force only the objects.")
            return self._placement([name for name, state in forced.items() if is_on(state)])
        values = []
        for name, states in self.states.items():
            if name in forced:
                values.append((name, forced[name]))
            elif name in self.inputs:
                values.append((name, states[0]))
        return Observation(tuple(values))

    def require_offered(self, test: Trial) -> None:
        """Refuse a test, as `test_of` spells it, that is not among those listed by default."""
        if self.placing and not test.places_objects:
            raise BadInput("A test here places objects, as in ['A', 'B'].")
        if test.places_objects and not self.placing:
            raise BadInput("A test here forces variables, as in {'x': 1}.")
        if not self.placing:
            for name, state in self.forced(test).items():
                require_state(self._forcible[name], state, name)

    def _placement(self, names: Sequence[str]) -> Placement:
        if self.effect is None:
            raise BadInput(
                "This theory has no single effect to place objects on. Give each test as an "
                "intervention, as in {'x': 1}."
            )
        require_known(names, self.objects, mend=NEW_NAME)
        return Placement(tuple(name for name in self.objects if name in names), None)

    def forced(self, test: Trial) -> dict[str, Hashable]:
        """The variables that a test forces, with their values."""
        return dict(test.as_observation(self.objects, self.effect, ()).do)

    def watched(self, test: Trial) -> dict[str, States]:
        """The variables that make up a test's outcome, with their states."""
        if test.places_objects:
            return {str(self.effect): (False, True)}
        forced = self.forced(test)
        return {name: states for name, states in self.states.items() if name not in forced}

    def outcome_count(self, test: Trial) -> int:
        """How many outcomes a test has."""
        return math.prod(map(len, self.watched(test).values()))

    def outcomes(self, test: Trial) -> list[Trial]:
        """Each trial that a test can become."""
        if test.places_objects:
            return [Placement(test.names, False), Placement(test.names, True)]
        forced, watched = tuple(self.forced(test).items()), self.watched(test)
        return [
            Observation(forced, tuple(zip(watched, values)), self.hidden)
            for values in product(*watched.values())
        ]

    def known_to(self, problem: Problem, outcomes: Sequence[Trial]) -> Array:
        """Which outcomes show no state that only the other theories of a mixture have."""
        lacking = {
            (name, state)
            for name in self.states.keys() & problem.variables
            for state in self.states[name]
            if find_state(problem.states(name), state) is None
        }
        if not lacking:
            return np.ones(len(outcomes), bool)
        rows = [trial.as_observation(self.objects, self.effect, ()) for trial in outcomes]
        return np.array([lacking.isdisjoint(row.seen) for row in rows])


def _states_in(problems: Sequence[Problem], variable: str) -> tuple[States, States]:
    """The states that a variable has in any of these problems, and those that all can force."""
    states = merged_states([tuple(problem.states(variable)) for problem in problems], variable)
    offered = [problem.forcible_states(variable) for problem in problems]
    forcible = [
        state for state in states if all(find_state(some, state) is not None for some in offered)
    ]
    return states, tuple(forcible)


def is_on(state: Hashable) -> bool:
    """Any state but 0, or a word for it such as "off"."""
    return meaning(state) != 0


class TestList:
    """Some tests of one space, in order."""

    __test__ = False  # for pytest, which goes by the name

    def __init__(self, space: TestSpace, tests: Sequence[Trial]) -> None:
        self.space, self._tests = space, tests

    @property
    def each(self) -> Sequence[Trial]:
        """The tests, as trials with no outcome."""
        return self._tests

    def __len__(self) -> int:
        return len(self.each)

    @cached_property
    def labels(self) -> pd.Index:
        """Such as ``AB`` or ``do(x=1)``. Watching without forcing anything is ``do()``."""
        return pd.Index([test.test_label() for test in self.each], dtype=str, name="test")

    @cached_property
    def placed(self) -> Array:
        """For placements: whether each holds each object, as (tests, objects)."""
        rows = [[name in test.names for name in self.space.objects] for test in self.each]
        return np.array(rows, bool).reshape(len(rows), len(self.space.objects))


class _AllPlacements(TestList):
    """There may be a million, so they are arrays, and become trials only if someone asks."""

    def __init__(self, space: TestSpace) -> None:
        self.space = space
        self.labels, self.placed = _all_subsets(space.objects)

    def __len__(self) -> int:
        return len(self.placed)

    @cached_property
    def each(self) -> Sequence[Trial]:
        objects = self.space.objects
        return [Placement(tuple(compress(objects, row)), None) for row in self.placed.tolist()]


@lru_cache(maxsize=2)  # writing the labels is much of the benchmark of all tests on 12 objects
def _all_subsets(objects: tuple[str, ...]) -> tuple[pd.Index, Array]:
    """The label and the flags of every subset, in dictionary order, the empty one first.

    The subsets that begin with an object are that object alone, then it with each later subset.
    """
    placed = np.zeros((1, len(objects)), bool)
    with_commas: list[str] = []
    joined: list[str | None] = []  # None where some name needs braces
    for column, name in reversed(list(enumerate(objects))):
        added = placed.copy()
        added[:, column] = True
        placed = np.concatenate([placed[:1], added, placed[1:]])
        with_commas = [name, *(f"{name}, {rest}" for rest in with_commas), *with_commas]
        if SHORT_NAME.fullmatch(name):
            joined = [name, *(None if rest is None else name + rest for rest in joined), *joined]
        else:
            joined = [*[None] * len(added), *joined]
    labels = [short or "{" + names + "}" for short, names in zip(joined, with_commas)]
    return pd.Index(["{}", *labels], dtype=str, name="test"), placed
