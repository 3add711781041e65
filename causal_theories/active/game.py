"""A game: a hidden truth, a budget of tests, and an answer. Every learner and agent plays here.

A seed fixes the truth, and also the outcome of the k-th run of each test, whatever was run before
it. These are common random numbers, so players who choose differently can be compared in pairs.
"""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ..errors import BadInput, counted, listing, require_known, whole
from ..evidence.kinds import Observation, Placement, Trial
from ..evidence.names import hidden_names
from ..evidence.tests import parse_test
from ..evidence.trials import Trials
from ..inference import infer
from ..inference.simulation import world_of
from ..networks.hypothesis import Hypothesis
from ..networks.states import find_state
from ..numerics import Seed, generator
from ..portable import Portable
from ..theories.base import Theory
from ..theories.hypotheses import Drawn
from ..theories.system import NEW_NAME
from .answers import Question, StructureAnswers
from .testspace import TestList, TestSpace

Policy = Callable[[Trials], Any]
"""From the trials so far to the next test, or to None to stop. Or to the final answer."""

_SEEDS = 10**15  # so that a spreadsheet keeps every digit of one


class IllegalMove(BadInput):
    """A test or an answer that the game does not allow. It has changed nothing."""


def _illegal(error: BadInput) -> IllegalMove:
    """Without the advice on adding objects, which a player cannot follow."""
    return IllegalMove(str(error).removesuffix(NEW_NAME).rstrip())


class _Answer(NamedTuple):
    structure: Any


@dataclass(frozen=True, eq=False)
class Episode:
    """One finished game.

    Attributes
    ----------
    seed, truth
        Given to `Game.reset`, they set the same task again.
    trials
        What was run, and seen.
    answer, accuracy
        The answer as text, or None; and 1 if it is the true structure, or else 0.
    lost_turns
        How many turns went on moves that could not be made.
    error
        Why the agent lost the episode, if it raised an error or broke the rules.
    transcript
        All that was said, in a game of text.
    """

    seed: int
    truth: Drawn
    trials: Trials
    answer: str | None
    accuracy: float
    lost_turns: int = 0
    error: str | None = None
    transcript: str | None = field(default=None, repr=False)


@dataclass
class _Task:
    """An episode in progress."""

    seed: int
    truth: Drawn
    trials: list[Trial] = field(default_factory=list)
    runs: Counter[Trial] = field(default_factory=Counter)
    lost_turns: int = 0


class Game(Portable):
    """Find a hidden causal structure with a few tests.

    Parameters
    ----------
    theory, objects
        As for `infer`. The truth is drawn from this prior, which is the ideal learner's too.
    budget
        The most tests in an episode.
    truth
        What to hide in place of that draw: a structure, a hypothesis, or another theory.
    available
        The tests that are allowed, or a function from the last trial (None before the first) to
        them. By default, all.
    hidden
        Variables that can be neither seen nor forced, beside a network's latents.
    question
        A function of a `Hypothesis`, whose value is the answer in place of the structure.

    Attributes
    ----------
    result
        The `Episode`, once it is over. Until then it is None.

    Examples
    --------
    >>> from causal_theories import ActivationLaw, BlicketTheory
    >>> game = Game(BlicketTheory(ActivationLaw()), "AB", budget=2, truth={"B"})
    >>> game.reset(seed=0)
    >>> print(game.step("A"), game.step("B"), game.answer({"B"}).accuracy)
    A- B+ 1.0
    """

    def __init__(
        self,
        theory: Theory,
        objects: Any = None,
        budget: int = 20,
        *,
        truth: Any = None,
        available: Any = None,
        hidden: Any = (),
        question: Callable[[Hypothesis], object] | None = None,
    ) -> None:
        self.theory, self.budget, self.hidden = (
            theory,
            whole(budget, "budget"),
            hidden_names(hidden),
        )
        self.prior = infer(theory, Trials.coded((), (), (), (), self.hidden), objects=objects)
        require_known(self.hidden, self.prior.average.variables, "variable")
        self.objects = self.prior.objects
        self.space = TestSpace([belief.problem for belief in self.prior.average.all])
        self.space.require_outcomes()
        if not (self.space.objects if self.space.placing else self.space.states):
            raise BadInput("There is nothing to test. Name the objects, as in objects=['A', 'B'].")
        self.structures = self.answers = StructureAnswers(self.prior, self.space)
        if question is not None:
            self.answers = Question(self.prior, self.space, question)
        self.available = available
        if available is not None and not callable(available):
            self.available = list(self.space.tests(available).each)
        self.result: Episode | None = None
        self._source = truth
        self._task: _Task | None = None

    def __repr__(self) -> str:
        return f"Game({listing(self.objects)}; {counted(self.budget, 'test')}; {self.theory!r})"

    # What a player may know.

    @property
    def trials(self) -> Trials:
        """The trials of this episode so far."""
        return self.record(self._task.trials if self._task else [])

    @property
    def turns_left(self) -> int:
        """How many more tests can be run. It is 0 where none is available."""
        if self._task is None or self.result is not None:
            return 0
        if self.available is not None and not len(self.offer()):
            return 0
        return self.budget - len(self._task.trials) - self._task.lost_turns

    def tests(self) -> list[str]:
        """The tests that are available now."""
        return list(self.offer().labels)

    def offer(self) -> TestList:
        if not callable(self.available):
            return self.all_tests
        last = self._task.trials[-1] if self._task and self._task.trials else None
        return self.space.tests(self.available(last))

    @cached_property
    def all_tests(self) -> TestList:
        return self.space.tests(None if callable(self.available) else self.available)

    def record(self, trials: list[Trial]) -> Trials:
        """Some trials, with the names of all that the game has."""
        coded = Trials.of(trials)
        return Trials.coded(coded.distinct, coded.codes, coded.repeats, self.objects, self.hidden)

    # Moves.

    def reset(self, seed: Seed = None, truth: Any = None) -> None:
        """Begin an episode. It is a fresh one unless there is a seed."""
        rng = generator(seed)
        number = int(seed) if isinstance(seed, Integral) else episode_seeds(rng, 1)[0]
        self._task, self.result = _Task(number, self.draw(number, truth)), None

    def draw(self, seed: int, truth: Any = None) -> Drawn:
        rng = generator(seed)
        source = self._source if truth is None else truth
        if source is None:
            source = self.prior.draw(rng)
        elif not isinstance(source, Theory | Hypothesis):
            source = self.answers.hypotheses.draw(source, rng)
        return world_of(source, self.objects, rng)

    def step(self, test: Any) -> Trial:
        """Run a test, given as for `information_gain`, and return it with its outcome."""
        task, test = self._current(), self.checked(test)
        task.runs[test] += 1
        digest = hashlib.sha256(test.test_label().encode("utf-8", "replace")).digest()
        noise = np.random.SeedSequence(task.seed, spawn_key=(task.runs[test], *digest))
        task.trials.append(self._outcome(task.truth, test, generator(noise)))
        return task.trials[-1]

    def lose_turn(self) -> None:
        """Spend a turn on nothing. With none left, the episode ends with no answer."""
        if self.turns_left:
            self._current().lost_turns += 1
        else:
            self.answer(None)

    def answer(self, structure: Any) -> Episode:
        """End the episode with a structure, as `Posterior.probability` takes it, or with None."""
        task = self._current()
        if structure is None:
            return self._finish(None, 0.0)
        try:
            said = self.answers.read(structure)
        except BadInput as error:
            raise _illegal(error) from None
        return self._finish(self.answers.write(said), self.answers.credit(said, task.truth))

    def checked(self, given: Any) -> Trial:
        """A test in its one spelling. Whether it is allowed never depends on the truth."""
        if not self.turns_left:
            raise IllegalMove("No tests are left. Give an answer.")
        try:
            test = self.space.test_of(self._parsed(given))
            if self.available is None:
                self.space.require_offered(test)
        except BadInput as error:
            raise _illegal(error) from None
        if self.available is not None and test not in self.offer().each:
            raise IllegalMove(
                f"{test.test_label()} is not available. Choose from {listing(self.tests())}."
            )
        return test

    def _parsed(self, given: Any) -> Trial:
        """As `parse_test`. An object's own name needs no braces, as in an answer."""
        try:
            return parse_test(given)
        except BadInput:
            if isinstance(given, str) and given in self.space.objects:
                return parse_test([given])
            raise

    # Whole episodes.

    def play(
        self, policy: Policy, answer: Policy | None = None, *, seed: Seed = None, truth: Any = None
    ) -> Episode:
        """Play an episode. Each function is given the trials so far, and nothing else.

        ``policy`` returns a test, or None to stop early. ``answer`` then returns a structure.
        """

        def choose() -> Any:
            test = policy(self.trials) if self.turns_left else None
            if test is None:
                return _Answer(None if answer is None else answer(self.trials))
            return test

        def make(move: Any) -> object:
            return self.answer(move.structure) if isinstance(move, _Answer) else self.step(move)

        self.reset(seed, truth)
        return self.play_out(choose, make)

    def play_out(self, choose: Callable[[], Any], make: Callable[[Any], object]) -> Episode:
        """Take turns to the end. A player who raises an error, or breaks a rule, loses."""
        while self.result is None:  # each move spends some of the budget, or ends the episode
            try:
                move = choose()
            except Exception as error:
                return self._finish(None, 0.0, error)
            try:
                make(move)
            except IllegalMove as error:
                return self._finish(None, 0.0, error)
        return self.result

    def require_in_progress(self) -> None:
        if self._task is None or self.result is not None:
            raise BadInput("No episode is in progress. Begin one with reset().")

    def _current(self) -> _Task:
        self.require_in_progress()
        assert self._task is not None
        return self._task

    def _finish(self, answer: str | None, credit: float, error: Exception | None = None) -> Episode:
        task, why = self._current(), None if error is None else f"{type(error).__name__}: {error}"
        self.result = Episode(
            task.seed, task.truth, self.trials, answer, credit, task.lost_turns, why
        )
        return self.result

    def _outcome(self, truth: Drawn, test: Trial, rng: np.random.Generator) -> Trial:
        """Simulate a test, and respell it: the truth's own order of variables would betray it."""
        problem, mend = truth.problem, "The truth must have every variable that the game shows."
        require_known([*test.names, *self.space.watched(test)], problem.variables, "variable", mend)
        (trial,) = problem.simulate(truth.bound, truth.structure, [test], rng)
        if test.places_objects:
            return Placement(test.names, trial.as_placement(str(self.space.effect)).outcome)
        values = dict(trial.as_observation(self.objects, self.space.effect, ()).seen)
        seen: list[tuple[str, Hashable]] = []
        for name, states in self.space.watched(test).items():
            require_known([name], values, "variable", mend)
            place = find_state(states, values[name])
            seen.append((name, values[name] if place is None else states[place]))
        return Observation(tuple(self.space.forced(test).items()), tuple(seen), self.space.hidden)


def episode_seeds(seed: Seed, count: int) -> list[int]:
    """A seed for each episode. Those of a longer run begin with those of a shorter one."""
    return generator(seed).integers(_SEEDS, size=count).tolist()
