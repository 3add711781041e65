"""Choices as particles: what the sampler moves, and the posterior that it leaves."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...errors import TooLarge
from ...evidence.kinds import Trial
from ...integration.sampling import LogDensities
from ...mechanisms.influence import NO_LINK
from ...numerics import LOWEST, Array, log, most_floats, require_within
from ..abilities import Searchable
from ..problem import Bound, LogMass, Problem, Solution, Structure
from . import moves
from .assignments import assignments, flattened, kinds_of
from .choosing import Request
from .program import Run
from .questions import AnswersFromRuns, Statistic
from .sites import State

if TYPE_CHECKING:
    from .problem import ChoicesProblem

_PENALTY = -2000.0  # for each impossible trial, so that tempering can lead to possible hypotheses
_MOST_PARTICLES = 4096  # that the sampler may ask for
_MOST_SWEEP_WORK = 1e6  # for one particle. A whole run then takes some minutes
_MOST_REDRAWS = 300  # of a particle that has a cycle


class ChoiceParticles:
    """A state for each particle. See `integration.sampling.Particles` for the methods."""

    state: State
    log_weights: State
    concentrations: State
    log_likelihood: Array
    kinds: Array

    def __init__(self, problem: ChoicesProblem) -> None:
        self.problem, self.program, self.sites = problem, problem.program, problem.program.sites
        mend = "Use fewer objects or trials, or make fewer choices."
        floats, what = self.program.floats, "This theory's hypotheses have to be sampled, but"
        require_within(
            floats * moves.moves_in_a_sweep(self.sites),
            _MOST_SWEEP_WORK,
            f"{what} one step takes {{}} operations for each particle",
            mend,
        )
        require_within(
            floats * _MOST_PARTICLES, most_floats(), f"{what} a sample holds {{}} numbers", mend
        )
        if self.program.may_have_cycles and (
            problem.probes.prior_varies or problem.probes.links_vary
        ):
            raise TooLarge(
                f"{what} that cannot be done while an uncertain field may change how many have "
                "cycles. Fix that field, or draw it with choose."
            )

    def _run(self, theory: Bound) -> Run:
        return self.program.run(theory, Request(self.count, self.state))

    def start(self, theory: Bound, count: int, rng: np.random.Generator) -> None:
        """By rejection, where some hypotheses have cycles."""
        run = self.program.run(theory, Request(count, {}, rng=rng))
        self.count, self.state, cyclic = count, run.chooser.state, run.has_cycle
        for _ in range(_MOST_REDRAWS):
            if not cyclic.any():
                self.theory = theory
                return
            # The parameters do not bear on cycles, so any particle's draw can serve any other.
            run = self.program.run(theory, Request(count, {}, rng=rng))
            good = np.flatnonzero(~run.has_cycle)[: cyclic.sum()]
            replaced = np.flatnonzero(cyclic)[: len(good)]
            for name, rows in self.state.items():
                rows[:, replaced] = run.state[name][:, good]
            cyclic[replaced] = False
        raise TooLarge(
            f"Fewer than 1 in {_MOST_REDRAWS} of this theory's hypotheses have no cycle, so they "
            "cannot be sampled. Make links rarer, or let them run only one way along an order."
        )

    def keep(self, order: Array) -> Self:
        other = copy.copy(self)
        other.count = len(order)
        other.state = {name: rows[:, order] for name, rows in self.state.items()}
        other.theory = self.theory.bound(
            {slot.path: self.theory.value_at(slot.path)[order] for slot in self.program.slots}
        )
        return other

    def score(self, theory: Bound, strict: bool) -> LogDensities:
        run = self._run(theory)
        if strict:  # which the sampler asks last, at the particles' final parameters
            self.theory = theory
        return LogDensities(run.log_prior, run.log_likelihood(-np.inf if strict else _PENALTY))

    def sweep(self, theory: Bound, power: float, rng: np.random.Generator) -> None:
        self.theory, run = theory, self._run(theory)
        self.log_weights, self.concentrations = run.chooser.log_weights, run.chooser.concentrations
        self.log_likelihood = run.log_likelihood(_PENALTY)
        for proposal in moves.sweep(self, rng):
            self._offer(proposal, power, rng)

    def _offer(self, proposal: moves.Proposal, power: float, rng: np.random.Generator) -> None:
        """Let each particle take or leave its part of a proposal."""
        request = Request(self.count, self.state | proposal.state, proposal.fresh, rng)
        run = self.program.run(self.theory, request)
        chooser, log_likelihood = run.chooser, run.log_likelihood(_PENALTY)
        log_odds = power * (log_likelihood - self.log_likelihood) + proposal.log_odds
        for name, before in (self.log_weights | proposal.log_weights).items():
            if self.sites[name].is_partition and name in proposal.fresh:
                continue  # the proposal has allowed for its prior
            change = chooser.log_weights[name] - np.maximum(before, LOWEST)
            if name in proposal.fresh:
                change[proposal.fresh[name]] = 0
            log_odds += chooser.summed(name, change)
        taken = (-rng.exponential(size=self.count) < log_odds) & ~run.has_cycle

        def updated(old: State, new: State) -> State:
            return {name: np.where(taken, new[name], rows) for name, rows in old.items()}

        self.state = self.state | updated({n: self.state[n] for n in proposal.state}, run.state)
        self.log_weights = updated(self.log_weights, chooser.log_weights)
        self.concentrations = updated(self.concentrations, chooser.concentrations)
        self.log_likelihood = np.where(taken, log_likelihood, self.log_likelihood)

    def marginals(self) -> Array:
        """The links, and then an event about each item of each choice."""
        rows = [self._run(self.theory).kinds() != NO_LINK]
        for name, site in self.sites.items():
            state = self.state[name]
            if site.is_partition:
                rows.append(state[1:] == state[:-1])
            else:
                rows.append(state > state.mean(1, keepdims=True))
        return np.vstack(rows)

    def frozen(self) -> SampledChoices:
        return SampledChoices(self.problem, self.state, self._run(self.theory).kinds())

    def shown_impossible(self, theory: Bound) -> bool:
        return False


class SampledChoices(AnswersFromRuns, Problem, Searchable):
    """A sampled posterior. Each value of the parameters in a batch has one state."""

    method = "sampling"

    def __init__(self, whole: ChoicesProblem, state: State, kinds: Array) -> None:
        super().__init__(whole.theory, whole.system)
        self.program, self.state, self.kinds = whole.program, state, kinds
        self.variables, self.links, self.effect = whole.variables, whole.links, whole.effect
        self.discrete, self.numbers = flattened(self.program.sites, state, kinds.shape[1])
        self.numeric, self.links_of = whole.numeric, whole.links_of  # type: ignore[method-assign]

    def _run(self, theory: Bound) -> Run:
        return self.program.run(theory, Request(self.kinds.shape[1], self.state))

    @cached_property
    def _distinct(self) -> tuple[dict[bytes, int], Array]:
        """A number for each hypothesis that was sampled, by its key; and each particle's number."""
        numbers: dict[bytes, int] = {}
        keys = _keys(self.discrete, self.kinds)
        return numbers, np.array([numbers.setdefault(key, len(numbers)) for key in keys])

    @property
    def count(self) -> float:  # type: ignore[override]
        return len(self._distinct[0])

    def structures(self) -> Iterator[Structure]:
        """Those that were sampled. Each holds the mean of its particles' continuous choices."""
        groups = self._distinct[1]
        _, first, sizes = np.unique(groups, return_index=True, return_counts=True)
        sums = [np.bincount(groups, row) for row in self.numbers]
        means = np.reshape(sums, (len(sums), len(first))) / sizes
        return iter(assignments(self.discrete[:, first], means, self.kinds[:, first]))

    def solve(self, theory: Bound, marginals: bool = True) -> Solution:
        return Solution(np.zeros(1), self.kinds != NO_LINK)

    def mean_of(self, theory: Bound, statistic: Statistic) -> Array:
        return statistic(self._run(theory))

    def after(self, trial: Trial) -> LogMass:
        likelihoods = self.program.evidence[-1].likelihoods_of([trial])
        return lambda theory: likelihoods(self._run(theory).conditionals[-1])[0]

    def given(self, known: Mapping[Any, Any]) -> LogMass:
        logs = self.program.evidence[-1].log_agreement(self.kinds, self.resolve(known))
        return lambda theory: logs.sum(0)

    def log_joint(self, theory: Bound, structures: Sequence[Structure]) -> Array:
        numbers, groups = self._distinct
        discrete = np.array([one.discrete for one in structures], np.intp).T
        wanted = [numbers.get(key, -1) for key in _keys(discrete, kinds_of(structures))]
        return log(np.equal.outer(wanted, groups).astype(float))

    def search(self, theory: Bound, log_weights: Array, top: int) -> list[Structure]:
        mass, listed = np.bincount(self._distinct[1], np.exp(log_weights)), self.listed()
        return [listed[place] for place in np.argsort(-mass, kind="stable")[:top]]

    def draw(self, theory: Bound, picks: Array, rng: np.random.Generator) -> list[Structure]:
        return list(
            assignments(self.discrete[:, picks], self.numbers[:, picks], self.kinds[:, picks])
        )


def _keys(discrete: Array, kinds: Array) -> list[bytes]:
    """For each column, what tells its hypothesis from any other."""
    return [row.tobytes() for row in np.vstack([discrete, kinds]).T.astype(np.int32, order="C")]
