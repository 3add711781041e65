"""Which test next? Scores for each test that a learner could run."""

from __future__ import annotations

from typing import Any

import pandas as pd

from ..errors import BadInput, require_known
from ..inference import Posterior
from .scores import GAINS, Outlook


def information_gain(posterior: Posterior, tests: Any = None, about: str = "all") -> pd.Series:
    r"""The expected information from each test, in bits.

    It is the mutual information :math:`I(O; X) = H(O) - H(O \mid X)` between the test's outcome
    and what is asked about. The outcome of an intervention is every variable that is neither
    forced nor hidden.

    Parameters
    ----------
    posterior
        From `infer`.
    tests
        A list of placements (notation, or lists of names) or of interventions such as
        ``{"x": 1}``. By default, every possible test.
    about
        ``"structure"``, pooled over a mixture's theories; ``"form"``, which is the theory and its
        parameters; or ``"all"`` for both.

    Examples
    --------
    >>> from causal_theories import ActivationLaw, BlicketTheory, infer
    >>> posterior = infer(BlicketTheory(ActivationLaw()), "AB+")
    >>> information_gain(posterior).round(3).to_dict()
    {'{}': 0.0, 'A': 0.918, 'AB': 0.0, 'B': 0.918}
    """
    return _scored(posterior, tests, gain_name(about))


def probability_gain(posterior: Posterior, tests: Any = None) -> pd.Series:
    r"""How much each test is expected to raise the probability of the best hypothesis.

    That is :math:`\sum_o \max_h P(h, o) - \max_h P(h)`. The arguments are as for
    `information_gain`.
    """
    return _scored(posterior, tests, "probability_gain")


def positive_testing(posterior: Posterior, tests: Any = None) -> pd.Series:
    """The largest share of a structure's links that lie downstream of what each test turns on.

    The largest is over the structures that are still possible. A link into a forced variable is
    cut. The arguments are as for `information_gain`.

    References
    ----------
    Coenen, Rehder & Gureckis (2015).
    """
    return _scored(posterior, tests, "positive_testing")


def gain_name(about: str) -> str:
    """The score that ``about=`` asks for."""
    require_known([about], list(GAINS), "value of about=:")
    return GAINS[about]


def _scored(posterior: Posterior, tests: Any, name: str) -> pd.Series:
    if not isinstance(posterior, Posterior):
        raise BadInput(
            f"Tests are scored against a posterior, not {posterior!r}. Before any trial, use "
            "infer(theory, objects=[...])."
        )
    outlook = Outlook(posterior.average)
    menu = outlook.bench.menu(tests)
    return posterior._marked(pd.Series(outlook.score(menu, name), menu.labels.view(), name=name))
