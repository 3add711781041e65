"""Circuits as particles. The blicket sampler moves their terms, unless known links depend on them.

Those terms take Metropolis steps of their own, in which each contradiction of what is known has a
penalty. A step flips one term, or that term and its *twin*, which has one literal reversed. Twins
cancel each other's dependence on that object, so a pair can move where neither could alone.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...evidence.kinds import Trial
from ...integration.sampling import LogDensities
from ...networks.twins import TwinQuestion
from ...numerics import IMPOSSIBLE, Array, finite, log, log_pair, restored
from ..abilities import Mean, Searchable, SumsTwins
from ..blickets.particles import CauseParticles
from ..blickets.twins import EffectTwin
from ..problem import Bound, LogMass, Problem, Solution
from .influence import Circuits
from .questions import AnswersAboutTerms, Statistic, has_link
from .terms import Circuit
from .twins import chances_by_term

if TYPE_CHECKING:
    from .problem import CircuitProblem

_PENALTY = -2000.0  # for each impossible trial or contradicted link, as the blicket sampler has it


class CircuitParticles:
    """The `Particles` of a `CircuitProblem`. ``by_term`` holds the bits, as (terms, particles)."""

    def __init__(self, problem: CircuitProblem, by_term: CauseParticles) -> None:
        self.problem, self.by_term = problem, by_term
        self.told = [place for place, link in enumerate(problem.links) if link in problem.known]

    def start(self, theory: Bound, count: int, rng: np.random.Generator) -> None:
        self.by_term.start(self.problem.as_blickets(theory), count, rng)

    def keep(self, order: Array) -> Self:
        kept = copy.copy(self)
        kept.by_term = self.by_term.keep(order)
        return kept

    def score(self, theory: Bound, strict: bool) -> LogDensities:
        log_prior, log_likelihood = self.by_term.score(self.problem.as_blickets(theory), strict)
        penalty = IMPOSSIBLE if strict else _PENALTY
        return LogDensities(
            log_prior, restored(log_likelihood + penalty * self._wrong(self.by_term.bits))
        )

    def _wrong(self, bits: Array) -> Array:
        return self.problem.disagreements(bits.T, self.problem.known)

    def sweep(self, theory: Bound, power: float, rng: np.random.Generator) -> None:
        blickets = self.problem.as_blickets(theory)
        if self.told:
            held = self.problem.influence.bearing_on(self.told)
            rates = dict(blickets.base_rate)
            self._move(held, np.broadcast_arrays(*rates.values()), theory, power, rng)
            # The blicket sampler leaves a term alone if its rate is 0 or 1.
            names = self.problem.terms.names
            rates |= {names[place]: self.by_term.bits[place].astype(float) for place in held}
            blickets = blickets.bound({("base_rate",): rates})
        self.by_term.sweep(blickets, power, rng)

    def _move(
        self,
        held: Array,
        rates: Sequence[Array],
        theory: Bound,
        power: float,
        rng: np.random.Generator,
    ) -> None:
        """Offer a flip of each of these terms, and of half of them with a twin."""
        problem, by_term = self.problem, self.by_term
        bits, count = by_term.bits, by_term.bits.shape[1]
        outcomes = np.array([trial.outcome for trial in by_term.data.trials], bool)[:, None]

        def tempered(cells: Array) -> Array:
            holding = cells - by_term.first_cells[:, None]
            no, yes = problem.log_outcomes(theory, holding)
            by_trial = np.nan_to_num(np.where(outcomes, yes, no), neginf=_PENALTY)
            return power * (by_term.repeats @ by_trial + _PENALTY * self._wrong(bits))

        before = tempered(by_term.cells)
        for place in held:
            flipped = [place, self._twin(place, rng)] if rng.random() < 0.5 else [place]
            signs = 1 - 2 * bits[flipped]
            cells, prior_gain = by_term.cells.copy(), np.zeros(count)
            for term, sign in zip(flipped, signs):
                log_no, log_yes = finite(log_pair(rates[term]))
                prior_gain += sign * (log_yes - log_no)
                cells[by_term.trials_of[term]] += sign
            bits[flipped] += signs
            after = tempered(cells)
            taken = rng.logistic(size=count) < after - before + prior_gain  # Barker's rule
            bits[flipped] -= signs * ~taken
            by_term.cells[:, taken], before[taken] = cells[:, taken], after[taken]

    def _twin(self, place: int, rng: np.random.Generator) -> int:
        literals = self.problem.terms.literals
        twin = literals[place].copy()
        twin[rng.choice(np.flatnonzero(twin))] *= -1
        return int((literals == twin).all(1).argmax())

    def _circuits(self) -> Circuits:
        return Circuits(self.problem.influence, self.by_term.bits.T.astype(bool))

    def marginals(self) -> Array:
        return has_link(self._circuits())

    def frozen(self) -> Problem:
        return SampledCircuits(self.problem, self._circuits(), self.by_term.frozen())

    def shown_impossible(self, theory: Bound) -> bool:
        problem = self.problem
        if any(value and link not in problem.links for link, value in problem.known.items()):
            return True
        return self.by_term.shown_impossible(problem.as_blickets(theory))


class SampledCircuits(AnswersAboutTerms, Problem, Searchable, SumsTwins):
    """A sampled posterior. Each value of the parameters in the batch has one of ``circuits``."""

    method = "sampling"
    count = np.inf

    def __init__(self, whole: CircuitProblem, circuits: Circuits, by_term: Problem) -> None:
        super().__init__(whole.theory, whole.system)
        self.whole, self.circuits, self.by_term, self.terms = whole, circuits, by_term, whole.terms
        self.variables, self.links, self.effect = whole.variables, whole.links, whole.effect

    def mean_of(self, theory: Bound, statistic: Statistic) -> Array:
        return statistic(self.circuits)

    def solve(self, theory: Bound, marginals: bool = True) -> Solution:
        return Solution(np.zeros(1), has_link(self.circuits))

    def label(self, structure: Circuit) -> str:
        return self.whole.label(structure)

    def log_joint(self, theory: Bound, structures: Sequence[Circuit]) -> Array:
        return self.by_term.log_joint(self.whole.as_blickets(theory), structures)

    def search(self, theory: Bound, log_weights: Array, top: int) -> list[Circuit]:
        assert isinstance(self.by_term, Searchable)
        return self.by_term.search(self.whole.as_blickets(theory), log_weights, top)

    def draw(self, theory: Bound, picks: Array, rng: np.random.Generator) -> list[Circuit]:
        return self.by_term.draw(self.whole.as_blickets(theory), picks, rng)

    def after(self, trial: Trial) -> LogMass:
        log_mass = self.by_term.after(self.whole.over_terms(trial))
        return lambda theory: log_mass(self.whole.as_blickets(theory))

    def twin_chances(self, question: TwinQuestion) -> Mean:
        def ask(asked: TwinQuestion) -> Mean:
            twin = EffectTwin(self.whole.blickets, asked)
            has_term = dict(zip(self.terms.names, self.circuits.bits.T.astype(int)))
            return lambda theory: twin.chances(self.whole.as_blickets(theory), has_term)[:, 0]

        return chances_by_term(self.whole, question, ask)

    def given(self, known: Mapping[Any, Any]) -> LogMass:
        agrees = self.whole.disagreements(self.circuits.bits, self.resolve(known)) == 0
        return lambda theory: log(agrees.astype(float))
