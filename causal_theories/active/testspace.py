"""The tests that a learner can choose among, and the outcomes that each can have."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import compress, product
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput, require_known
from ..evidence.kinds import Observation, Placement
from ..evidence.names import EFFECT, distinct_names, label
from ..evidence.notation import parse, parse_intervention, parse_objects
from ..numerics import Array, most_floats, require_within
from ..theories.abilities import HasOwnTrials
from ..theories.blickets.problem import CausesProblem
from ..theories.problem import Problem
from ..theories.system import NEW_NAME

LIST_SOME = "List some tests, as in ['A', 'AB'] or [{'x': 1}]."


class Bench:
    """What can be done to one system, and seen of it. A test is a trial with no outcome."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        for problem in problems:
            if isinstance(problem, HasOwnTrials):
                raise BadInput(
                    f"{type(problem.source).__name__} has no objects to place or variables to "
                    "force, so there are no tests to score. Use a theory of blickets or graphs."
                )
        first, trials = problems[0], problems[0].system.trials
        self.detector = next((p for p in problems if isinstance(p, CausesProblem)), None)
        self.effect = (self.detector or first).effect
        self.objects = tuple(name for name in first.system.objects if name != self.effect)
        self.states = {
            name: tuple(problem.states(name))
            for problem in problems
            for name in problem.variables
            if name not in trials.hidden
        }
        self.hidden = trials.hidden
        self.placing = bool(
            self.detector
            or any(isinstance(trial, Placement) for trial in trials.distinct)
            or (self.objects and self.effect == EFFECT and EFFECT not in first.system.objects)
        )

    def test(self, given: Any) -> Any:
        """One spelling for a test, from notation, names, an intervention or a whole trial."""
        if isinstance(given, str) and (values := parse_intervention(given)) is not None:
            given = values
        if isinstance(given, Mapping):
            given = Observation(tuple((str(name), value) for name, value in given.items()))
        if isinstance(given, Observation):
            forced = dict(given.do)
            require_known(forced, self.states, "variable", "A hidden one cannot be forced.")
            for name, value in forced.items():
                require_known([value], self.states[name], f"state of {name!r}:")
            if not self.detector:
                pairs = ((v, own) for v, own in self.states.items() if v in forced)
                return Observation(tuple((v, own[own.index(forced[v])]) for v, own in pairs))
            if self.effect in forced:
                raise BadInput(f"{self.effect!r} is the outcome of a test. Force only the objects.")
            given = [name for name, on in forced.items() if on]
        elif isinstance(given, Placement):
            given = given.names
        elif not isinstance(given, Iterable):
            raise BadInput(f"Cannot take {given!r} as a test. {LIST_SOME}")
        if self.effect is None:
            raise BadInput(
                "This theory has no single effect to place objects on. Give each test as an "
                "intervention, as in [{'x': 1}]."
            )
        names = parse_objects(given) if isinstance(given, str) else distinct_names(given)
        require_known(names, self.objects, mend=NEW_NAME)
        return Placement(tuple(name for name in self.objects if name in names), None)

    def tests(self, given: Any) -> list[Any]:
        """Several tests. A string is notation, and a mapping is one intervention."""
        if isinstance(given, str):
            given = (
                parse(given, outcomes=False)[0] if parse_intervention(given) is None else [given]
            )
        elif isinstance(given, Mapping | Placement | Observation) or not np.iterable(given):
            given = [given]
        return [self.test(test) for test in given]

    def menu(self, given: Any = None) -> Menu:
        """These tests, or by default every possible one."""
        if given is not None:
            return Menu(self, self.tests(given))
        what = "There are {} possible tests"
        if self.placing:
            require_within(2 ** min(len(self.objects), 999), most_floats() / 32, what, LIST_SOME)
            return _Subsets(self)
        require_within(math.prod(len(s) + 1 for s in self.states.values()), 3**9, what, LIST_SOME)
        each = [[(), *(((v, state),) for state in own)] for v, own in self.states.items()]
        forced = sorted((sum(parts, ()) for parts in product(*each[::-1])), key=len)
        return Menu(self, [Observation(pairs[::-1]) for pairs in forced])

    def watched(self, test: Any) -> dict[str, tuple[Any, ...]]:
        """The variables that make up a test's outcome, with their states."""
        if isinstance(test, Placement):
            return {str(self.effect): (False, True)}
        return {name: own for name, own in self.states.items() if name not in dict(test.do)}

    def outcome_count(self, test: Any) -> int:
        """How many outcomes a test has."""
        return math.prod(map(len, self.watched(test).values()))

    def outcomes(self, test: Any) -> list[Any]:
        """Each trial that a test can become."""
        if isinstance(test, Placement):
            return [test._replace(outcome=outcome) for outcome in (False, True)]
        watched = self.watched(test)
        return [
            Observation(test.do, tuple(zip(watched, states)), self.hidden)
            for states in product(*watched.values())
        ]


class Menu:
    """Some tests on a bench, in order."""

    def __init__(self, bench: Bench, tests: list[Any]) -> None:
        self.bench, self.tests = bench, tests

    def __len__(self) -> int:
        return len(self.tests)

    @cached_property
    def labels(self) -> pd.Index:
        """Such as ``AB`` or ``do(x=1)``. Watching without forcing anything is ``do()``."""
        return pd.Index(list(map(name_of, self.tests)), dtype=str, name="test")

    @cached_property
    def placed(self) -> Array:
        """For placements: whether each test holds each object."""
        rows = [[name in test.names for name in self.bench.objects] for test in self.tests]
        return np.array(rows, bool).reshape(len(rows), len(self.bench.objects))


class _Subsets(Menu):
    """Every placement, in dictionary order. There may be a million, so arrays come first."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.labels, self.placed = _subsets(bench.objects)

    def __len__(self) -> int:
        return len(self.placed)

    @cached_property
    def tests(self) -> list[Any]:  # type: ignore[override]
        objects = self.bench.objects
        return [Placement(tuple(compress(objects, row)), None) for row in self.placed.tolist()]


@lru_cache(maxsize=2)
def _subsets(objects: tuple[str, ...]) -> tuple[pd.Index, Array]:
    placed = np.zeros((1, len(objects)), bool)
    long: list[str] = []
    short: list[str | None] = []  # None where a name needs braces
    for i, name in reversed(list(enumerate(objects))):
        added = placed.copy()
        added[:, i] = True
        placed = np.concatenate([placed[:1], added, placed[1:]])
        long = [name, *(f"{name}, {rest}" for rest in long), *long]
        own = [name, *(rest and name + rest for rest in short)]
        short = (own if label([name]) == name else [None] * len(own)) + short
    labels = ["{}", *(brief or f"{{{names}}}" for brief, names in zip(short, long))]
    return pd.Index(labels, dtype=str, name="test"), placed


def name_of(test: Any) -> str:
    """A test's label."""
    if isinstance(test, Placement):
        return label(test.names)
    return f"do({', '.join(f'{name}={value}' for name, value in test.do)})"
