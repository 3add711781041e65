"""The papers' own theories, with the published values of their parameters as defaults."""

from __future__ import annotations

import numpy as np

from ..forms import Sigmoid
from ..priors import Discrete, Parameter
from ..theories.blickets.theory import BlicketTheory

# Lucas & Griffiths (2010) give the rates of their exponential priors.
MEAN_BIAS, MEAN_GAIN = 1 / 4.329, 1 / 0.299

# The mean bias and mean gain that Lucas, Gopnik & Griffiths (2010) fitted to each group.
CHAPTER_3_CHILDREN, CHAPTER_3_ADULTS = (0.85, 1.45), (0.11, 5.30)


def form_learner(mean_bias: float = MEAN_BIAS, mean_gain: float = MEAN_GAIN) -> BlicketTheory:
    """The theory of Lucas & Griffiths (2010): a sigmoid, with exponential priors."""
    from scipy.stats import expon

    return BlicketTheory(Sigmoid(bias=expon(scale=mean_bias), gain=expon(scale=mean_gain)))


def form_learner_on_grid(
    mean_bias: float = MEAN_BIAS, mean_gain: float = MEAN_GAIN
) -> BlicketTheory:
    """`form_learner` as a sum over a bias of 0, 0.02 … 2 and a gain of 0, 0.5 … 50.

    Each point is weighted by its prior density. The paper states no grid: this one was found by
    searching for one that matches its figures. `form_learner` has the converged integral.
    """

    def on_grid(highest: float, mean: float) -> Discrete:
        return Discrete({x: np.exp(-x / mean) for x in np.linspace(0, highest, 101).tolist()})

    return BlicketTheory(Sigmoid(bias=on_grid(2, mean_bias), gain=on_grid(50, mean_gain)))


def age_groups_2010() -> dict[str, BlicketTheory]:
    """The theories that Lucas, Gopnik & Griffiths (2010) fitted to children and to adults."""
    return {
        "children": form_learner(*CHAPTER_3_CHILDREN),
        "adults": form_learner(*CHAPTER_3_ADULTS),
    }


def age_groups_2014() -> dict[str, BlicketTheory]:
    """Those of Lucas, Bridgers, Griffiths & Gopnik (2014), which also learn the base rate."""
    from scipy import stats

    def gamma(mean: float, variance: float) -> Parameter:
        return stats.gamma(mean**2 / variance, scale=variance / mean)

    return {
        "children": BlicketTheory(Sigmoid(gamma(1.2, 1.9), gamma(1.2, 1.3)), stats.beta(4.5, 4.5)),
        "adults": BlicketTheory(Sigmoid(gamma(0.2, 0.05), gamma(3, 5)), stats.beta(1, 1)),
    }
