"""A simulated learner who chooses its own tests: the baselines for scoring a person or an agent."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import BadInput, ImpossibleEvidence, require_known
from ..evidence.kinds import Observation
from ..evidence.names import hidden_names
from ..evidence.trials import Trials
from ..inference import Posterior, infer, simulate
from ..inference.simulation import world_of
from ..networks.hypothesis import Hypothesis
from ..numerics import Array, draw, require_within
from ..theories.base import Theory
from ..theories.hypotheses import Drawn
from .gain import gain_name
from .histories import Histories
from .replay import replay, summarise_replay
from .run import TIE
from .scores import Outlook
from .testspace import Menu

POLICIES = ("ideal", "softmax", "random")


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

    def means(self) -> pd.Series:
        """Over episodes. ``resolved`` is the share that left one hypothesis."""
        summary = self.summary.assign(resolved=self.summary["resolved_after"].notna())
        names = ["tests", "resolved", "resolved_after", "redundant", "efficiency", "accuracy"]
        return summary[names].astype(float).mean().rename(self.policy)

    def __repr__(self) -> str:
        means = self.means().to_string(float_format="{:.3f}".format)
        return f"Episodes({len(self.summary):,} of a simulated {self.policy} learner)\n{means}"

    def _repr_html_(self) -> str:
        return self.means().to_frame().to_html(float_format="{:.3f}".format)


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
    seed: Any = 0,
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
        Variables that the learner can neither see nor force.
    budget
        The most tests in an episode.
    episodes
        How many to play: by default one for each truth in a list, and otherwise 100.

    Examples
    --------
    >>> from causal_theories import ActivationLaw, BlicketTheory
    >>> played = simulate_learner(BlicketTheory(ActivationLaw()), "ABC", truth={"B"}, episodes=2)
    >>> played.summary[["resolved_after", "redundant", "accuracy"]].mean().to_dict()
    {'resolved_after': 3.0, 'redundant': 0.0, 'accuracy': 1.0}
    """
    require_known([policy], POLICIES, "policy")
    truths = truth if isinstance(truth, list) else [truth]
    if episodes is None:
        episodes = len(truths) if truths is truth else 100
    if not (truths and all(isinstance(n, Integral) and n > 0 for n in (budget, episodes))):
        raise BadInput("budget and episodes must be whole numbers, 1 or more, with a truth each.")
    if not (isinstance(temperature, Real) and 0 < temperature < math.inf):
        raise BadInput(f"temperature is {temperature!r}. Give a number above 0, in bits.")
    require_within(budget * episodes, 10**6, "That is up to {} tests", "Play fewer episodes.")
    rng, hidden = np.random.default_rng(seed), hidden_names(hidden)
    prior = infer(theory, Trials.coded((), (), (), (), hidden), objects=objects)
    learner = _Learner(prior, gain_name(about), available)
    if truths is truth and all(isinstance(own, str) and own in prior.objects for own in truths):
        raise BadInput(
            "A list in truth= has one truth for each episode. Write the causes of one truth as a "
            "set, such as {'A', 'B'}."
        )
    scale = {"ideal": 0.0, "softmax": temperature, "random": math.inf}[policy]
    worlds = [learner.world(truths[i % len(truths)], objects, rng) for i in range(episodes)]
    ends = [learner.play(world, scale, budget, rng) for world in worlds]
    played = Trials.of([trial for end in ends for trial in end.trials])
    numbers = np.arange(1, episodes + 1).repeat([len(end.trials) for end in ends])
    extra = pd.DataFrame({"episode": numbers})
    trials = Trials.coded(
        played.distinct, played.codes, played.repeats, prior.objects, hidden, extra
    )
    steps = replay(
        theory,
        trials,
        objects=objects,
        by="episode",
        available=available,
        about=about,
        reported=dict(enumerate(worlds, 1)),
    )
    summary = summarise_replay(steps).assign(
        truth=[f"{world.theory}: {world.name}".removeprefix(": ") for world in worlds],
        accuracy=list(map(learner.accuracy, ends, worlds)),
    )
    return Episodes(policy, trials, steps, summary)


class _End(NamedTuple):
    """An episode's trials, and the posterior after them unless the last was impossible."""

    trials: list[Any]
    posterior: Posterior | None


class _Learner:
    def __init__(self, prior: Posterior, score: str, available: Any) -> None:
        self.prior, self.score, self.available = prior, score, available
        self.histories = Histories(prior)
        self.menu = self.histories.bench.menu(None if callable(available) else available)

    def world(self, truth: Any, objects: Any, rng: np.random.Generator) -> Drawn:
        """The truth of one episode, with all that it leaves open drawn."""
        if truth is None:
            truth = self.prior.draw(rng)
        elif not isinstance(truth, Theory | Hypothesis):
            truth = self.histories.draw(truth, rng)
        return world_of(truth, objects, rng)

    def play(self, world: Drawn, temperature: float, budget: int, rng: np.random.Generator) -> _End:
        posterior, hidden = self.prior, self.histories.bench.hidden
        trials: list[Any] = []
        while len(trials) < budget:
            outlook, menu = Outlook(posterior.average), self.menu
            if callable(self.available):
                menu = outlook.bench.menu(self.available(trials[-1] if trials else None))
            gains = outlook.score(menu, self.score)
            # Where each test leads to others, a useless one may be the way to a useful one.
            if not (len(menu) and (gains.any() or self._more_to_learn(outlook, menu))):
                break
            test = menu.tests[_pick(gains, temperature, rng)]
            asked = dict(test.do) if isinstance(test, Observation) else test
            trials += simulate(world, [asked], hidden=hidden, seed=rng)
            try:
                posterior = posterior.update(trials[-1:])
            except ImpossibleEvidence:
                return _End(trials, None)
        if not trials:
            raise BadInput("No available test can tell this learner anything. Offer others.")
        return _End(trials, posterior)

    def _more_to_learn(self, outlook: Outlook, menu: Menu) -> bool:
        return menu is not self.menu and bool(outlook.score(self.menu, self.score).any())

    def accuracy(self, end: _End, world: Drawn) -> float:
        if end.posterior is None:
            return 0.0
        logs = self.histories.log_masses(Outlook(end.posterior.average))[0]
        return float(self.histories.having(world)[logs > logs.max() - 1e-9].mean())


def _pick(gains: Array, temperature: float, rng: np.random.Generator) -> int:
    if temperature:
        return int(draw(gains / temperature, rng))
    return int(rng.choice(np.flatnonzero(gains >= gains.max() - TIE)))
