"""Bayesian model averaging: weigh the theories of a mixture against one system's evidence."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import zip_longest

import numpy as np

from ..approximate import Approximate
from ..errors import BadInput, ImpossibleEvidence, NotConverged, listing, require_known
from ..numerics import Array
from ..theories.abilities import Reusable
from ..theories.base import Theory
from ..theories.belief import Belief
from ..theories.integral import Branch
from ..theories.problem import Known, LogMass, Problem, merged_links
from ..theories.system import GENERAL_ENGINES, System

Event = Callable[[Belief], LogMass | None]
"""For each theory, log P(the event, the evidence | parameters), or None where it is impossible."""


class ModelAverage:
    """A belief for each branch of a theory.

    Attributes
    ----------
    all
        The beliefs, in the order of the branches.
    live
        Those that the evidence has not refuted, each with its posterior log-weight.
    log_total
        log P(trials, known).
    problem
        The first branch's problem, for what all the branches have in common.
    mixed
        Whether the branches are named theories of a mixture.
    """

    def __init__(self, theory: Theory, system: System, earlier: Sequence[Problem] = ()) -> None:
        """``earlier`` has each branch's problem for the same objects, if they are at hand."""
        self.theory, self.system = theory, system
        branches = theory.branches()
        problems = [
            old.rebuilt(system) if isinstance(old, Reusable) else branch.theory.problem(system)
            for branch, old in zip_longest(branches, earlier)
        ]
        require_compatible(problems)
        if len({frozenset(problem.explained) for problem in problems}) > 1:
            branches = list(map(_given_features, branches, problems))
        self.all = list(map(Belief, branches, problems))
        self.log_total = float(np.logaddexp.reduce([belief.log_mass for belief in self.all]))
        self.live = [(b, b.log_mass - self.log_total) for b in self.all if b.log_mass > -math.inf]
        self.problem: Problem = problems[0]
        self.mixed = bool(branches[0].name)
        if self.mixed and system.trials.places_objects:
            self.effect()

    def with_evidence(self, system: System) -> ModelAverage:
        """The same theory and objects, with other trials or known links."""
        return ModelAverage(self.theory, system, [belief.problem for belief in self.all])

    @cached_property
    def prior(self) -> ModelAverage:
        """The same before the trials."""
        trials = self.system.trials
        if not len(trials):
            return self
        before = self.system._replace(trials=trials.unobserved(), engine="auto")
        return self.with_evidence(before)

    @cached_property
    def variables(self) -> list[str]:
        """Of all the theories."""
        return list(dict.fromkeys(v for belief in self.all for v in belief.problem.variables))

    @property
    def approximate(self) -> bool:
        """Whether any theory that is still possible was sampled."""
        return any(belief.approximate for belief, _ in self.live)

    @property
    def conditioned(self) -> bool:
        """Whether there is evidence besides the trials: known links, or seen features."""
        return bool(self.system.known) or any(belief.problem.explained for belief in self.all)

    def is_numeric(self, variable: str) -> bool:
        """Whether a variable is a number."""
        return any(variable in belief.problem.numeric for belief in self.all)

    def effect(self) -> str | None:
        """The variable whose causes are asked about, on which all the theories must agree."""
        for belief in self.all:
            if belief.problem.effect != self.problem.effect:
                raise BadInput(
                    f"The theories of this mixture disagree on the effect: {self.problem.effect!r} "
                    f"or {belief.problem.effect!r}. Call the outcome 'effect' in all of them."
                )
        return self.problem.effect

    def log_probability(self, event: Event) -> float:
        """log P(event | evidence), or its log density."""
        logs = [
            weight + belief.log_probability(log_mass)
            for belief, weight in self.live
            if (log_mass := event(belief)) is not None
        ]
        return float(np.logaddexp.reduce(logs, axis=None))

    def probability(
        self, event: Event, given: Event | None = None, log_given: float = 0.0
    ) -> float:
        """P(event | given, evidence), as an `Approximate` if it was sampled.

        ``event`` must imply ``given``, whose own log-probability is ``log_given``.
        """
        p = math.exp(min(0.0, self.log_probability(event) - log_given))
        if not self.approximate:
            return p
        # The delta method: a ratio a / b varies as much as (a − p b) / b does.
        variance = 0.0
        for belief, weight in self.live:
            error = belief.error
            if belief.sample:
                base = 1.0 if given is None else _at_particles(belief, given)
                error = sampling_error(belief, _at_particles(belief, event) - p * base)
            variance += (math.exp(weight) * error) ** 2
        return Approximate(p, min(0.5, math.sqrt(variance) / math.exp(log_given)))

    def log_given(self, known: Known) -> float:
        """log P(these links), with the parameters integrated afresh for them."""
        merged = merged_links(self.problem.resolve(self.system.known), self.problem.resolve(known))
        if merged is None or any(belief.sample for belief in self.all):
            return self.log_probability(lambda belief: belief.solver.given(known))
        told = self.with_evidence(self.system._replace(known=merged))
        return told.log_total - self.log_total

    def evidence_error(self) -> float:
        """The standard error of `log_total`."""
        return math.hypot(*(math.exp(weight) * evidence_error(b) for b, weight in self.live))

    def refutation(self) -> ImpossibleEvidence:
        """The error that names the first trial that nothing explains."""
        trials = self.system.trials

        def refuted(count: int) -> bool:
            early = self.system._replace(trials=trials.head(count) + trials.unobserved())
            try:
                return not self.with_evidence(early).live
            except NotConverged:  # which shows nothing to be impossible
                return False

        first = bisect_left(range(len(trials)), True, key=refuted)
        explained = [name for belief in self.all for name in belief.problem.explained]
        if first == 0 and explained:
            known = " and what known= says" if self.system.known else ""
            return ImpossibleEvidence(
                f"No hypothesis allows the objects' features in {listing(dict.fromkeys(explained))}"
                f"{known}. Check them against the priors of those choices, or leave one blank."
            )
        if first == 0:
            return ImpossibleEvidence(
                "No hypothesis allows what known= says. Check it against the theory's base rate, "
                "limits and relations."
            )
        context = ["the trials before it"] if first > 1 else []
        if self.system.known:
            context.append("known=")
        given = f", given {' and '.join(context)}" if context else ""
        return ImpossibleEvidence(
            f"No hypothesis can explain trial {first} ({trials.numbered(first)}){given}. Check "
            "that trial, or use a theory that allows for noise, such as a form with miss= and "
            "false_alarm=.",
            first,
        )


def require_compatible(problems: list[Problem]) -> None:
    """Refuse an engine that no theory has, and a variable that is a number in only some."""
    engine = problems[0].system.engine
    if engine not in GENERAL_ENGINES:
        offered = [name for problem in problems for name in problem.engines]
        require_known([engine], [*GENERAL_ENGINES, *offered], "engine")
    for name in {name for problem in problems for name in problem.numeric}:
        if any(name in problem.variables and name not in problem.numeric for problem in problems):
            raise BadInput(
                f"{name!r} is a number in only some theories of this mixture, so their "
                "likelihoods cannot be compared. Give it the same kind of mechanism in all."
            )


def _given_features(branch: Branch, problem: Problem) -> Branch:
    """Take the probability of the features that a theory explains out of its weight.

    Otherwise a theory would lose to one that says nothing about them.
    """
    if not problem.explained:
        return branch
    system, objects = problem.system, problem.system.objects
    blank = system._replace(trials=system.trials.unobserved(), known={}, engine="auto")
    features = objects.features.drop(columns=problem.explained, errors="ignore")
    unseen = features.reindex(columns=objects.features.columns)
    with_features, without = (
        Belief(branch, branch.theory.problem(each)).log_total
        for each in (blank, blank._replace(objects=objects.with_features(unseen)))
    )
    if with_features == -math.inf:
        return branch
    return branch._replace(log_weight=branch.log_weight - (with_features - without))


def evidence_error(belief: Belief) -> float:
    """The error of one theory's log evidence."""
    return belief.sample.evidence_error() if belief.sample else belief.error


def sampling_error(belief: Belief, deviations: Array) -> float:
    """The standard error that one sampled theory adds to a mean over all the theories.

    ``deviations`` has each node's difference from that mean. The error has two parts: that of the
    theory's own mean, and that of its weight among the theories.
    """
    assert belief.sample is not None
    alive = belief.sample.log_weights > -np.inf
    by_particle = np.zeros((1, len(alive)))
    by_particle[0, alive] = deviations
    within = float(belief.sample.error(by_particle)[0])
    between = evidence_error(belief) * float(deviations @ np.exp(belief.nodes.log_weights))
    # An event that no particle shows may still have about one particle's worth of mass.
    unseen = 1 / len(alive) if belief.structures_sampled else 0.0
    return math.hypot(within, between, unseen)


def _at_particles(belief: Belief, event: Event) -> Array:
    """P(event | evidence, node), for each node of a belief."""
    log_mass = event(belief)
    if log_mass is None:
        return np.zeros(len(belief.nodes.log_weights))
    logs = [np.broadcast_to(log_mass(theory), w.shape) for theory, w in belief.batches()]
    return np.exp(np.concatenate(logs) - belief.nodes.log_evidence)
