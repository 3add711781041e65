"""Whether a link prevents its effect.

A link can prevent in two ways. Its structure may mark it as preventive. Or it may be an ordinary
link under a form, such as `NoisyAndNot`, in which a cause lowers the effect's probability.
"""

from __future__ import annotations

import math

import numpy as np

from ..evidence.notation import Link
from ..forms import Form
from ..inference import Posterior
from ..numerics import Array, stacked
from ..theories.base import form_path
from ..theories.belief import Belief
from ..theories.problem import Bound, Problem, Solution

_MOST_OTHER_CAUSES = 4  # beside which a cause is tried: enough for the forms that need several
_ROUNDING = 1e-12  # a smaller change in a log-probability is no change


def probability_of_prevention(posterior: Posterior, link: Link) -> float:
    """P(the link exists, and its cause lowers the probability of its effect)."""

    total = 0.0
    for belief, log_weight in posterior.average.live:
        if link in belief.problem.links:
            total += math.exp(log_weight + _log_probability(belief, link))
    return min(total, 1.0)


def _log_probability(belief: Belief, link: Link) -> float:
    """The same within one theory, in logs."""
    prevention = _Prevention(belief.solver, link)
    if belief.rule:
        lowers = np.concatenate([prevention.lowers(theory) for theory, _ in belief.batches()])
        if lowers.any() and not lowers.all():
            # The sign turns within a continuous prior. The belief's nodes were not placed to find
            # that step, so the event gets an integral of its own.
            return Belief(belief.branch, prevention).log_total - belief.log_total
    return float(belief.log_probability(prevention.log_evidence))


class _Prevention(Problem):
    """Another problem's evidence, together with one of its links being there and preventing."""

    def __init__(self, whole: Problem, link: Link) -> None:
        super().__init__(whole.theory, whole.system._replace(engine="auto"))
        self.whole, self.link = whole, link
        self.footprint, self.smooth = whole.footprint, whole.smooth
        self.marked = whole.given({link: "preventive"})
        self.ordinary = whole.given({link: "generative"})

    @property
    def events(self) -> int:
        return self.whole.events + 1

    def lowers(self, theory: Bound) -> Array:
        return _form_lowers(self.whole, theory, self.link)

    def chances(self, theory: Bound) -> Array:
        return stacked([self.whole.chances(theory), self.lowers(theory)[None].astype(float)])

    def log_evidence(self, theory: Bound) -> Array:
        lowers = self.lowers(theory)
        if not lowers.any():
            return self.marked(theory)
        return np.logaddexp(self.marked(theory), np.where(lowers, self.ordinary(theory), -np.inf))

    def solve(self, theory: Bound, marginals: bool = True) -> Solution:
        return Solution(self.log_evidence(theory), chances=self.chances(theory))


def _form_lowers(problem: Problem, theory: Bound, link: Link) -> Array:
    """For each of the batch, whether adding the cause can lower the effect and never raises it."""
    cause, effect = link
    form = _form_of(problem, theory, effect)
    if form is None:
        return np.array([False])
    others = [other for other, target in problem.links if target == effect and other != cause]
    others = others[:_MOST_OTHER_CAUSES]

    # The axes are (whether the cause is on, how many of the others are on, batch).
    cause_on, others_on, _ = np.indices((2, len(others) + 1, 1))
    on = {cause: cause_on} | {name: (others_on > i).astype(int) for i, name in enumerate(others)}
    absent = len(on) - cause_on - others_on
    _, log_p = form.at(effect, on).response(on, absent)
    without, with_cause = np.broadcast_arrays(log_p, cause_on)[0]
    lowers = (with_cause < without - _ROUNDING).any(axis=0)
    raises = (with_cause > without + _ROUNDING).any(axis=0)
    return lowers & ~raises


def _form_of(problem: Problem, theory: Bound, effect: str) -> Form | None:
    """The form of one effect, in a theory that has a field ``form``."""
    forms = vars(theory).get("form")
    if forms is None:
        return None
    kind = problem.system.objects.types.get(effect, effect)
    form = theory.value_at(form_path(forms, effect, kind))
    return form if isinstance(form, Form) else None
