"""A simulated learner who chooses its own tests: the baselines for scoring a person or an agent."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..approximate import marked
from ..display import html_table
from ..errors import BadInput, ImpossibleEvidence, positive, require_known, whole
from ..evidence.kinds import Trial
from ..evidence.names import hidden_names
from ..evidence.trials import Trials
from ..inference import Posterior, infer, simulate
from ..inference.simulation import world_of
from ..networks.hypothesis import Hypothesis
from ..numerics import Array, Seed, draw, generator, require_within
from ..theories.base import Theory
from ..theories.hypotheses import Drawn
from .hypothesis_space import HypothesisSpace
from .replay import replay, summarise_replay
from .scores import ROUNDING, SCORES, Score, gain_name
from .scoring import TabulatedPosterior

POLICIES = ("ideal", "softmax", "random")

_DEFAULT_EPISODES = 100
_MOST_TESTS = 10**6  # in all the episodes; each takes an inference
_TIED_LOGS = 1e-9  # hypotheses whose log-probabilities are this close are equally good


@dataclass(frozen=True, repr=False, eq=False)
class Episodes:
    """What a simulated learner did.

    Attributes
    ----------
    trials
        All its trials, with a column ``episode`` for `replay`'s ``by``.
    steps
        Their `replay`, in which ``reported`` is the probability of the true structure.
    summary
        `summarise_replay` of the steps, with the ``truth``, and the ``accuracy`` of naming the
        structure of the most probable hypothesis at the end. Ties share the credit.
    """

    policy: str
    trials: Trials
    steps: pd.DataFrame
    summary: pd.DataFrame

    @property
    def approximate(self) -> bool:
        """Whether any of the learner's beliefs were sampled."""
        return bool(self.steps.attrs.get("approximate"))

    def means(self) -> pd.Series:
        """Over episodes. ``resolved`` is the share that left one hypothesis."""
        summary = self.summary.assign(resolved=self.summary["resolved_after"].notna())
        names = ["tests", "resolved", "resolved_after", "redundant", "efficiency", "accuracy"]
        means = summary[names].astype(float).mean().rename(self.policy).rename_axis(None)
        return marked(means, self.approximate)

    def _heading(self) -> str:
        heading = f"{len(self.summary):,} of a simulated {self.policy} learner"
        return f"{heading}; approximate" if self.approximate else heading

    def __repr__(self) -> str:
        means = self.means().to_string(float_format="{:.3f}".format)
        return f"Episodes({self._heading()})\n{means}"

    def _repr_html_(self) -> str:
        return html_table(f"Episodes: {self._heading()}", self.means(), digits=3)


def simulate_learner(
    theory: Theory,
    objects: Any,
    *,
    truth: Any = None,
    policy: str = "ideal",
    temperature: float = 0.1,
    about: str = "all",
    available: Any = None,
    hidden: Any = (),
    budget: int = 20,
    episodes: int | None = None,
    seed: Seed = None,
) -> Episodes:
    """Let a Bayesian learner choose tests against a hidden hypothesis.

    An episode ends when the budget is spent, or when no test has any expected gain.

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
        ``"random"`` takes any.
    about, available
        As for `replay`.
    hidden
        Variables that the learner can neither see nor force, beside a network's latents.
    budget
        The most tests in an episode.
    episodes
        How many to play: by default one for each truth in a list, and otherwise 100.
    seed
        Without one, each call plays afresh. With one seed, every policy meets the same truths.

    Examples
    --------
    >>> from causal_theories import ActivationLaw, BlicketTheory
    >>> played = simulate_learner(BlicketTheory(ActivationLaw()), "ABC", truth={"B"}, episodes=2)
    >>> played.summary[["resolved_after", "redundant", "accuracy"]].mean().to_dict()
    {'resolved_after': 3.0, 'redundant': 0.0, 'accuracy': 1.0}
    """
    require_known([policy], POLICIES, "policy")
    temperatures = {"ideal": 0, "softmax": positive(temperature, "temperature"), "random": math.inf}
    budget, hidden = whole(budget, "budget"), hidden_names(hidden)
    if episodes is None:
        episodes = len(truth) if isinstance(truth, list) and truth else _DEFAULT_EPISODES
    episodes = whole(episodes, "episodes")
    require_within(budget * episodes, _MOST_TESTS, "That is up to {} tests", "Play fewer episodes.")
    prior = infer(theory, Trials.coded((), (), (), (), hidden), objects=objects)
    truths = _listed_truths(truth, prior)
    learner = _Learner(prior, SCORES[gain_name(about)], available, temperatures[policy], budget)

    # All the truths are drawn before any test is chosen, so that the policy cannot change them.
    rng = generator(seed)
    drawn = [learner.draw_truth(truths[i % len(truths)], objects, rng) for i in range(episodes)]
    played = [learner.play(each, rng) for each in drawn]

    joined = Trials.of([trial for episode in played for trial in episode.trials])
    numbers = np.arange(1, episodes + 1).repeat([len(episode.trials) for episode in played])
    extra = pd.DataFrame({"episode": numbers})
    trials = Trials.coded(
        joined.distinct, joined.codes, joined.repeats, prior.objects, hidden, extra
    )
    steps = replay(
        theory,
        trials,
        objects=prior.objects,
        by="episode",
        available=available,
        about=about,
        reported=dict(enumerate(drawn, 1)),
    )
    summary = summarise_replay(steps).assign(
        truth=[f"{each.theory}: {each.name}" if each.theory else each.name for each in drawn],
        accuracy=[episode.accuracy for episode in played],
    )
    return Episodes(policy, trials, steps, summary)


def _listed_truths(truth: Any, prior: Posterior) -> list[Any]:
    """What ``truth=`` gives for the episodes, in turn."""
    if not isinstance(truth, list):
        return [truth]
    if all(isinstance(item, str) and item in prior.objects for item in truth):
        raise BadInput(
            "A list in truth= has one truth for each episode. Write the causes of one truth as a "
            "set, such as {'A', 'B'}."
        )
    return truth


class _Episode(NamedTuple):
    trials: list[Trial]
    accuracy: float


class _Learner:
    """Chooses tests by a softmax of their scores. At a temperature of 0 it takes the best."""

    def __init__(
        self, prior: Posterior, score: Score, available: Any, temperature: float, budget: int
    ) -> None:
        self.prior, self.score, self.available = prior, score, available
        self.temperature, self.budget = temperature, budget
        self.hypotheses = HypothesisSpace(prior)
        self.space = self.hypotheses.prior.space
        self.all_tests = self.space.tests(None if callable(available) else available)

    def draw_truth(self, truth: Any, objects: Any, rng: np.random.Generator) -> Drawn:
        """The truth of one episode, with all that it leaves open drawn."""
        if truth is None:
            truth = self.prior.draw(rng)
        elif not isinstance(truth, Theory | Hypothesis):
            truth = self.hypotheses.draw(truth, rng)
        return world_of(truth, objects, rng)

    def play(self, truth: Drawn, rng: np.random.Generator) -> _Episode:
        """Run tests until the budget is spent, nothing is left to learn, or the theory fails."""
        posterior = self.prior
        trials: list[Trial] = []
        for _ in range(self.budget):
            test = self._next_test(posterior, trials[-1] if trials else None, rng)
            if test is None:
                break
            trials += simulate(truth, [test], hidden=self.space.hidden, seed=rng)
            try:
                posterior = posterior.update(trials[-1:])
            except ImpossibleEvidence:
                return _Episode(trials, accuracy=0.0)
        if not trials:
            raise BadInput("No available test can tell this learner anything. Offer others.")
        logs = self.hypotheses.log_masses(TabulatedPosterior(posterior.average))
        is_best = logs > logs.max() - _TIED_LOGS
        return _Episode(trials, float(self.hypotheses.having(truth)[is_best].mean()))

    def _next_test(
        self, posterior: Posterior, last: Trial | None, rng: np.random.Generator
    ) -> Trial | None:
        """None where no test is worth running."""
        tabulated, tests = TabulatedPosterior(posterior.average), self.all_tests
        if callable(self.available):
            tests = self.space.tests(self.available(last))
        gains = tabulated.score(tests, self.score)
        if not gains.any():
            # Where each test leads to others, a useless one may be the way to a useful one.
            leads_on = callable(self.available) and len(tests) > 0
            if not (leads_on and tabulated.score(self.all_tests, self.score).any()):
                return None
        return tests.each[self._pick(gains, rng)]

    def _pick(self, gains: Array, rng: np.random.Generator) -> int:
        if self.temperature > 0:
            return int(draw(gains / self.temperature, rng))
        return int(rng.choice(np.flatnonzero(gains >= gains.max() - ROUNDING)))
