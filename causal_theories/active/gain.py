"""Which test next? Scores for each test that a learner could run."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pandas as pd

from ..approximate import marked
from ..errors import BadInput
from ..inference import Posterior
from ..numerics import Array
from ..progress import shows_progress
from .predictive import Predictive
from .scores import Score, find_gain, find_score
from .scoring import TabulatedPosterior


@shows_progress("Scoring tests")
def information_gain(
    posterior: Posterior, tests: Any = None, about: Any = "all", *, method: str = "auto"
) -> pd.Series:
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
        ``"structure"``, which is which links exist; ``"form"``, which is the theory and its
        parameters; or ``"all"`` for everything that is unknown. Or something narrower: a link
        such as ``"x -> y"`` or ``("x", "y")``, a variable's name for its direct effects, a list
        of these, or a function of a `Hypothesis`.
    method
        ``"table"``, ``"transform"`` or ``"sums"``, which agree. By default, the cheapest.

    Examples
    --------
    >>> from causal_theories import ActivationLaw, BlicketTheory, infer
    >>> posterior = infer(BlicketTheory(ActivationLaw()), "AB+")
    >>> information_gain(posterior).round(3).to_dict()
    {'{}': 0.0, 'A': 0.918, 'AB': 0.0, 'B': 0.918}
    """
    return _scored(posterior, *find_gain(about), tests, method)


@shows_progress("Scoring tests")
def probability_gain(posterior: Posterior, tests: Any = None, *, method: str = "auto") -> pd.Series:
    r"""How much each test is expected to raise the probability of the best hypothesis.

    That is :math:`\sum_o \max_h P(h, o) - \max_h P(h)`. The arguments are as for
    `information_gain`.
    """
    return score_tests(posterior, "probability_gain", tests, method=method)


def positive_testing(posterior: Posterior, tests: Any = None, *, method: str = "auto") -> pd.Series:
    """The largest share of a structure's links that lie downstream of what each test turns on.

    The largest is over the structures that are still possible. A link into a forced variable is
    cut. The arguments are as for `information_gain`.

    References
    ----------
    Coenen, Rehder & Gureckis (2015).
    """
    return score_tests(posterior, "positive_testing", tests, method=method)


@shows_progress("Scoring tests")
def score_tests(
    posterior: Posterior,
    score: str | Callable[[Predictive], Array],
    tests: Any = None,
    *,
    method: str = "auto",
) -> pd.Series:
    """Any score of each test: one of those that `replay` names, or a function of your own.

    The function is given a `Predictive`. The other arguments are as for `information_gain`.
    """
    return _scored(posterior, *find_score(score), tests, method)


@shows_progress("Scoring tests")
def _scored(posterior: Posterior, name: str, score: Score, tests: Any, method: str) -> pd.Series:
    if not isinstance(posterior, Posterior):
        raise BadInput(
            f"Tests are scored against a posterior, not {posterior!r}. Before any trial, use "
            "infer(theory, objects=[...])."
        )
    tabulated = TabulatedPosterior(posterior.average)
    listed = tabulated.space.tests(tests)
    # The labels may be shared with other results, so this one gets a view that it can rename.
    scores = pd.Series(tabulated.score(listed, score, method), listed.labels.view(), name=name)
    return marked(scores, tabulated.approximate)
