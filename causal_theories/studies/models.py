"""The papers' own theories, with the published values of their parameters as defaults."""

from __future__ import annotations

from ..forms import Sigmoid
from ..priors import Parameter
from ..theories.blickets.theory import BlicketTheory

# Lucas & Griffiths (2010) give the rates of their exponential priors.
MEAN_BIAS, MEAN_GAIN = 1 / 4.329, 1 / 0.299


def form_learner(mean_bias: float = MEAN_BIAS, mean_gain: float = MEAN_GAIN) -> BlicketTheory:
    """The theory of Lucas & Griffiths (2010): a sigmoid, with exponential priors."""
    from scipy.stats import expon

    return BlicketTheory(Sigmoid(bias=expon(scale=mean_bias), gain=expon(scale=mean_gain)))


def age_groups_2010() -> dict[str, BlicketTheory]:
    """The theories that Lucas, Gopnik & Griffiths (2010) fitted to children and to adults."""
    return {"children": form_learner(0.85, 1.45), "adults": form_learner(0.11, 5.30)}


def age_groups_2014() -> dict[str, BlicketTheory]:
    """Those of Lucas, Bridgers, Griffiths & Gopnik (2014), which also learn the base rate."""
    from scipy import stats

    def gamma(mean: float, variance: float) -> Parameter:
        return stats.gamma(mean**2 / variance, scale=variance / mean)

    return {
        "children": BlicketTheory(Sigmoid(gamma(1.2, 1.9), gamma(1.2, 1.3)), stats.beta(4.5, 4.5)),
        "adults": BlicketTheory(Sigmoid(gamma(0.2, 0.05), gamma(3, 5)), stats.beta(1, 1)),
    }
