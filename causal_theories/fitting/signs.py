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
from ..numerics import Array
from ..theories.base import form_path
from ..theories.problem import Bound, LogMass, Problem

_MOST_OTHER_CAUSES = 4  # beside which a cause is tried: enough for the forms that need several
_ROUNDING = 1e-12  # a smaller change in a log-probability is no change


def probability_of_prevention(posterior: Posterior, link: Link) -> float:
    """P(the link exists, and its cause lowers the probability of its effect)."""

    def prevents(problem: Problem) -> LogMass | None:
        if link not in problem.links:
            return None
        marked, ordinary = problem.given({link: "preventive"}), problem.given({link: "generative"})

        def log_mass(theory: Bound) -> Array:
            lowers = _form_lowers(problem, theory, link)
            if not lowers.any():
                return marked(theory)
            return np.logaddexp(marked(theory), np.where(lowers, ordinary(theory), -np.inf))

        return log_mass

    return math.exp(posterior.average.log_probability(lambda belief: prevents(belief.solver)))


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
