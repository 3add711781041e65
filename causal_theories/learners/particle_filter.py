"""A particle filter over structures: sequential importance resampling (Gordon et al. 1993).

A theory's parameters are integrated out of each weight, so a particle is only a structure. The
filter is random, and its mean over runs has no closed form, so it is simulated. A run is held as
the number of particles on each structure, and an array of runs is (runs, structures). A trial costs
runs × structures, however many particles there are.
"""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from ..errors import number, whole
from ..numerics import Array, most_floats, normalised, require_within, restored
from ..theories.base import Theory
from .base import Learner, require_theory
from .moments import Moments

_MOST_PARTICLES = 1e9  # by which the filter is the ideal learner


@dataclass(frozen=True)
class ParticleFilter(Learner):
    """Follows a few structures, which start as draws from the prior and are resampled each trial.

    With few particles, early trials remove structures that later ones cannot bring back. A report
    is one particle, drawn by weight. The probabilities are means over simulated runs, and do not
    depend on the person's earlier reports.

    Parameters
    ----------
    theory
        If a trial refutes every particle, they are drawn afresh from its posterior.
    particles
        How many. With 2.3, three runs in ten have 3 and the others 2, so that it can be fitted.
    rejuvenation
        The probability that a resampled particle is replaced by a draw from the posterior.
    runs, seed
        A probability has a standard error of at most 0.5 / √runs.
    """

    theory: Theory
    particles: float
    rejuvenation: float = 0.0
    _: KW_ONLY
    runs: int = 1000
    seed: int = 0
    follows_reports: ClassVar = False
    approximate: ClassVar = True

    def __post_init__(self) -> None:
        require_theory(self.theory, self)
        number(self.particles, "particles", 1, _MOST_PARTICLES)
        number(self.rejuvenation, "rejuvenation", 0, 1)
        whole(self.runs, "runs")
        whole(self.seed, "seed", 0)

    def reports(self, moments: Moments) -> Array:
        what, mend = "The filter's runs would hold {} numbers", "Use fewer runs, or fewer objects."
        require_within(self.runs * moments.table.size, most_floats(), what, mend)
        episodes = moments.kept(ParticleFilter, lambda: _trial_by_trial(moments))
        by_history = {history: self._follow(*found) for history, found in episodes.items()}
        asked = zip(moments.episode, moments.after)
        return np.array([by_history[moments.episodes[i].trials][after] for i, after in asked])

    def _follow(self, posteriors: Array, log_chances: Array) -> list[Array]:
        """The mean distribution of the particles after 0, 1, ... trials of one episode."""
        rng = np.random.default_rng(self.seed)
        sizes = (self.particles + (np.arange(self.runs) + 0.5) / self.runs).astype(np.int64)
        source, means = posteriors[0], [posteriors[0]]
        for posterior, log_chance in zip(posteriors[1:], log_chances):
            counts = rng.multinomial(sizes, source)
            totals, shares = normalised(np.where(counts > 0, log_chance, -np.inf))
            shares = shares * counts
            shares[totals == -np.inf] = posterior
            shares /= shares.sum(axis=1, keepdims=True)
            means.append(shares.mean(axis=0))
            source = (1 - self.rejuvenation) * shares + self.rejuvenation * posterior
        return means


def _trial_by_trial(moments: Moments) -> dict[tuple[int, ...], tuple[Array, Array]]:
    """For each distinct episode, as far as it is asked about: the posteriors from the prior on, and
    log P(trial | structure, earlier trials). Both are (trials, structures)."""
    furthest: dict[tuple[int, ...], tuple[int, int]] = {}
    for episode, after in zip(moments.episode, moments.after):
        history = moments.episodes[episode].trials
        furthest[history] = max((after, episode), furthest.get(history, (0, episode)))
    found = {}
    for history, (after, episode) in furthest.items():
        steps = Moments(moments.table, moments.episodes, [episode] * (after + 1), range(after + 1))
        logs = moments.log_joints(steps.histories)
        refuted = restored(logs[1:]) == -np.inf
        found[history] = steps.normalised(logs), np.where(refuted, -np.inf, np.diff(logs, axis=0))
    return found
