"""Let a learner choose its own tests: the built-in baselines, or anyone's agent."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from ..errors import BadInput, ImpossibleEvidence, counted, positive, require_known, whole
from ..evidence.kinds import Trial
from ..evidence.trials import Trials
from ..numerics import Seed, draw, generator, require_within
from ..progress import progress_bar, shows_progress
from ..theories.base import Theory
from ..theories.hypotheses import Drawn
from .episodes import Episodes, scored
from .game import Episode, Game, Policy, episode_seeds
from .scores import ROUNDING, information_score
from .scoring import TabulatedPosterior

POLICIES = ("ideal", "softmax", "random")

Task = tuple[int, Drawn]
"""The seed and the truth that `Game.reset` takes."""

Play = Callable[..., Episode]
"""Plays one episode, given its ``seed`` and ``truth``."""

_DEFAULT_EPISODES = 100
_MOST_TESTS = 10**6  # in all the episodes; each takes an inference
_CHOICES = 1  # tells a learner's own stream of random numbers from the game's


class Interrupted(UserWarning):
    """Ctrl-C stopped an agent, and only the episodes that it had finished were scored."""


@shows_progress("Simulation")
def simulate_learner(
    theory: Theory,
    objects: Any,
    *,
    truth: Any = None,
    policy: str | Policy = "ideal",
    answer: Policy | None = None,
    temperature: float = 0.1,
    about: Any = "all",
    available: Any = None,
    hidden: Any = (),
    budget: int = 20,
    episodes: int | None = None,
    seed: Seed = None,
) -> Episodes:
    """Let a learner choose tests against a hidden hypothesis, in episodes of a `Game`.

    A built-in learner stops when the budget is spent, or when no test has any expected gain.

    Parameters
    ----------
    theory, objects
        What the learner believes at first, as for `infer`.
    truth
        A hypothesis, a structure, or a theory to draw one from in each episode. Or a list with
        one of these for each episode, taken in turn. By default, a draw from the learner's
        own theory.
    policy
        ``"ideal"`` takes the test with the most expected gain, breaking ties at random.
        ``"softmax"`` takes each with probability ∝ exp(gain / ``temperature``), in bits.
        ``"random"`` takes any. Or a function from the `Trials` so far to the next test, or to
        None to stop. If it raises an error, it loses that episode. Ctrl-C stops it, and the
        episodes that it has finished are scored.
    answer
        A function from the trials to the final answer. By default, the most probable structure.
    about, available
        As for `replay`.
    hidden
        Variables that the learner can neither see nor force, beside a network's latents.
    budget
        The most tests in an episode.
    episodes
        How many to play: by default one for each truth in a list, and otherwise 100.
    seed
        Without one, each call plays afresh. With one seed, every policy meets the same truths
        and the same noise.

    Examples
    --------
    >>> from causal_theories import ActivationLaw, BlicketTheory
    >>> played = simulate_learner(BlicketTheory(ActivationLaw()), "ABC", truth={"B"}, episodes=2)
    >>> played.summary[["resolved_after", "redundant", "accuracy"]].mean().to_dict()
    {'resolved_after': 3.0, 'redundant': 0.0, 'accuracy': 1.0}
    """
    temperature = positive(temperature, "temperature")
    require_answer(answer)
    game = Game(theory, objects, budget, available=available, hidden=hidden)
    listed = tasks(game, truth, episodes, seed)
    require_scorable(game, about)
    if not callable(policy):
        require_known([policy], POLICIES, "policy", "Or give a function of the trials so far.")
        play = built_in(game, policy, about, temperature, answer)
        name = policy
    else:
        play = partial(game.play, policy, answer)
        name = getattr(policy, "__name__", "agent")
    if callable(policy) or answer is not None:
        played = play_agent(play, listed)
    else:
        played = list(play_each(play, listed, f"The {policy} learner"))
    with keeping(played):
        return scored(game, name, played, about, answered=answer is not None)


def require_answer(answer: Any) -> None:
    """Refuse now what would otherwise lose every episode."""
    if answer is not None and not callable(answer):
        raise BadInput(f"answer= takes a function of the trials, not {answer!r}.")


def require_scorable(game: Game, about: Any) -> None:
    """Refuse a game that cannot be scored, before an agent has spent time or money on it."""
    gains = game.answers.hypotheses.prior.score(game.all_tests, information_score(about))
    if not gains.any():
        raise BadInput("No available test can tell this learner anything. Offer others.")


def tasks(game: Game, truth: Any, episodes: int | None, seed: Seed) -> list[Task]:
    """The task of each episode. All are drawn first, so a bad truth is refused at once."""
    truths = truth if isinstance(truth, list) else [truth]
    if truths is truth and all(isinstance(item, str) and item in game.objects for item in truths):
        raise BadInput(
            "A list in truth= has one truth for each episode. Write the causes of one truth as a "
            "set, such as {'A', 'B'}."
        )
    if episodes is None:
        episodes = len(truth) if isinstance(truth, list) else _DEFAULT_EPISODES
    episodes = whole(episodes, "episodes")
    what = "That is up to {} tests"
    require_within(game.budget * episodes, _MOST_TESTS, what, "Play fewer episodes.")
    seeds = episode_seeds(seed, episodes)
    return [(each, game.draw(each, truths[i % len(truths)])) for i, each in enumerate(seeds)]


def built_in(
    game: Game,
    policy: str,
    about: Any,
    temperature: float = 0.1,
    answer: Policy | None = None,
) -> Play:
    """How one of `POLICIES` plays a task."""
    temperature = {"ideal": 0, "softmax": temperature, "random": math.inf}[policy]

    def play(seed: int, truth: Any) -> Episode:
        rng = generator(np.random.SeedSequence(seed, spawn_key=(_CHOICES,)))
        learner = _Learner(game, about, temperature, rng)
        episode = game.play(learner, answer, seed=seed, truth=truth)
        if learner.failure is not None:
            raise learner.failure
        return episode

    return play


def play_each(play: Play, listed: list[Task], player: str) -> Iterator[Episode]:
    """Play the tasks in turn."""
    with progress_bar(len(listed), player, "episode") as bar:
        for seed, truth in listed:
            yield play(seed=seed, truth=truth)
            bar.update()


def play_agent(play: Play, listed: list[Task]) -> list[Episode]:
    """Let a user's agent play. Its episodes may have cost money, so Ctrl-C keeps those it ended."""
    played: list[Episode] = []
    with keeping(played):
        try:
            for episode in play_each(play, listed, "The agent"):
                played.append(episode)
        except KeyboardInterrupt:
            if not played:
                raise
            warnings.warn(
                f"Interrupted after {len(played):,} of {len(listed):,} episodes. The result has "
                "only those.",
                Interrupted,
                stacklevel=4,
            )
    return played


@contextmanager
def keeping(played: list[Episode]) -> Iterator[None]:
    """Whatever is raised in here carries the finished episodes, as its attribute ``played``."""
    try:
        yield
    except BaseException as error:
        if played:
            vars(error)["played"] = played
            error.add_note(
                f"The {counted(len(played), 'finished episode')} can be scored by "
                "score_agent(game, error.played). At a prompt, the error is sys.last_value."
            )
        raise


class _Learner:
    """A policy that takes a softmax of the tests' gains. At a temperature of 0 it takes the best.

    ``failure`` keeps any error of its own, which is the user's to see and no lost episode.
    """

    def __init__(
        self, game: Game, about: Any, temperature: float, rng: np.random.Generator
    ) -> None:
        self.game, self.score = game, information_score(about)
        self.temperature, self.rng = temperature, rng
        self.failure: Exception | None = None

    def __call__(self, trials: Trials) -> Trial | None:
        try:
            return self._next_test(TabulatedPosterior(self.game.prior.update(trials).average))
        except ImpossibleEvidence:
            return None
        except Exception as error:
            self.failure = error
            raise

    def _next_test(self, posterior: TabulatedPosterior) -> Trial | None:
        """None where no test is worth running."""
        game, tests = self.game, self.game.offer()
        gains = posterior.score(tests, self.score)
        worth_going_on = gains.any()
        if not worth_going_on and callable(game.available):
            # Where each test leads to others, a useless one may be the way to a useful one.
            worth_going_on = posterior.score(game.all_tests, self.score).any()
        if not worth_going_on:
            return None
        if self.temperature > 0:
            return tests.each[int(draw(gains / self.temperature, self.rng))]
        return tests.each[self.rng.choice(np.flatnonzero(gains >= gains.max() - ROUNDING))]
