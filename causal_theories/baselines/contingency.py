"""Judgements of one cause from a contingency table.

A table is four counts. ``a`` and ``b`` are the trials with the cause on which the effect was
present and absent, and ``c`` and ``d`` are the same for the trials without it.
"""

from __future__ import annotations

import math
from functools import cache, lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..errors import BadInput, Undefined, require_known, truth
from ..evidence.kinds import Placement
from ..evidence.notation import check_repeats
from ..evidence.trials import Trials
from ..forms import NoisyAndNot, NoisyOr
from ..inference import infer
from ..numerics import Array
from ..priors import Parameter, joint
from ..theories.blickets.theory import BlicketTheory
from ..theories.mixture import Mixture

PRIORS = ("uniform", "sparse and strong")
_ALPHA = 5  # how much sparse and strong causes are favoured (Lu et al. 2008)
_BETA = 20  # how strong a link must be to count as one, in a judgement of structure
_MOST_TABLES = 4096  # whose integrals are kept: a fit asks about the same few many times


def _counts(*cells: Any) -> tuple[int, ...]:
    for name, cell in zip("abcd", cells):
        if not (isinstance(cell, Real) and float(cell) >= 0 and float(cell).is_integer()):
            raise BadInput(f"{name} is {cell!r}, but a count must be a whole number, 0 or more.")
    check_repeats(max(cells))
    return tuple(map(int, cells))


def table_trials(a: int, b: int, c: int, d: int) -> Trials:
    """A contingency table as trials with one object, C.

    >>> table_trials(6, 2, 0, 8)
    Trials(16: C+*6; C-*2; {}-*8)
    """
    kinds = [Placement(names, outcome) for names in (("C",), ()) for outcome in (True, False)]
    seen = {kind: count for kind, count in zip(kinds, _counts(a, b, c, d)) if count}
    return Trials.coded(seen, range(len(seen)), list(seen.values()), ["C"])


def delta_p(a: int, b: int, c: int, d: int) -> float:
    """ΔP = a/(a + b) − c/(c + d): how much the cause raises the probability of the effect.

    >>> delta_p(6, 2, 2, 6)
    0.5
    """
    a, b, c, d = _counts(a, b, c, d)
    if not (a + b and c + d):
        raise Undefined(
            f"The table {a, b, c, d} needs trials both with the cause and without it. "
            "Causal support and the mean strength are defined without them."
        )
    return a / (a + b) - c / (c + d)


def causal_power(a: int, b: int, c: int, d: int, preventive: bool = False) -> float:
    """ΔP as a share of the room that the background leaves for the cause to act in.

    It runs from −1 to 1. Where ΔP is above 0 it is the generative power, ΔP / (1 − c/(c + d)).
    Where ΔP is below 0 it is minus the preventive power, which is −ΔP / (c/(c + d)).
    ``preventive=True`` reverses the sign. Where ΔP is 0 and there is no room in the direction
    that is asked about, this raises `Undefined`.

    References
    ----------
    Cheng (1997), From covariation to causation, Psychological Review 104, 367–405.

    Examples
    --------
    >>> causal_power(6, 2, 4, 4), causal_power(0, 10, 9, 1)
    (0.5, -1.0)
    """
    change, preventive = delta_p(a, b, c, d), truth(preventive, "preventive")
    lowers = change < 0 if change else preventive
    room = (c if lowers else d) / (c + d)
    if not room:
        raise Undefined(
            f"Causal power is undefined for {a, b, c, d}: without the cause the effect "
            f"{'never' if preventive else 'always'} occurs. Use causal support or ΔP."
        )
    power = change / room
    return opposite(power) if preventive else power


def opposite(value: float) -> float:
    """Minus the value, where 0 stays 0 and does not print as -0."""
    return 0.0 - value


def support_theory(preventive: bool = False, prior: str = "uniform") -> Mixture:
    """The theory behind `causal_support`: a mixture of ``"link"`` and ``"no link"``.

    >>> infer(support_theory(), table_trials(6, 2, 2, 6)).theories().round(3).to_dict()
    {'link': 0.832, 'no link': 0.168}
    """
    return _theory(*_checked(preventive, prior), _BETA)


def _checked(preventive: Any, prior: str) -> tuple[bool, str]:
    require_known([prior], PRIORS, "prior")
    return truth(preventive, "preventive"), prior


@cache  # a joint prior is normalised by an integral, which each new theory would repeat
def _theory(preventive: bool, prior: str, beta: float) -> Mixture:
    from scipy.stats import uniform

    strength: Parameter = uniform()
    background = background_alone = strength
    if prior != "uniform":
        density = _SparseAndStrong(preventive, beta)
        strength, background = joint(uniform(), uniform(), weight=density.link)
        (background_alone,) = joint(uniform(), weight=density.no_link)
    form = NoisyAndNot if preventive else NoisyOr
    return Mixture(
        {
            "link": BlicketTheory(form(strength, background), base_rate=1),
            "no link": BlicketTheory(form(0, background_alone), base_rate=0),
        }
    )


class _SparseAndStrong:
    """The densities of Lu et al. (2008), up to a constant. A class, so that theories pickle."""

    def __init__(self, preventive: bool, beta: float) -> None:
        self.preventive, self.beta = preventive, beta

    def link(self, strength: Array, background: Array) -> Array:
        # A preventive cause shows only against a strong background, so both peaks have one.
        beside_strong = 1 - background if self.preventive else background
        strong = np.exp(-_ALPHA * (beside_strong + 1 - strength))
        weak = np.exp(-_ALPHA * (1 - background + strength))
        return np.exp(-self.beta * (1 - strength)) * (strong + weak)

    def no_link(self, background: Array) -> Array:
        strong = np.exp(-_ALPHA * (1 - background))
        if self.preventive:
            return strong
        return strong + np.exp(-_ALPHA * background)


def causal_support(
    a: int, b: int, c: int, d: int, preventive: bool = False, prior: str = "uniform"
) -> float:
    """ln P(table | link) − ln P(table | no link), with strength and background integrated out.

    Parameters
    ----------
    preventive
        Whether the link is noisy-AND-NOT. Otherwise it is noisy-OR.
    prior
        ``"uniform"`` or ``"sparse and strong"``.

    References
    ----------
    Griffiths & Tenenbaum (2005), Structure and strength in causal induction.
    Lu, Yuille, Liljeholm, Cheng & Holyoak (2008), Bayesian generic priors for causal learning.

    Examples
    --------
    >>> round(causal_support(21, 9, 0, 30), 3)
    17.416
    """
    return _support(_counts(a, b, c, d), *_checked(preventive, prior))


@lru_cache(maxsize=_MOST_TABLES)
def _support(table: tuple[int, ...], preventive: bool, prior: str) -> float:
    posterior = infer(support_theory(preventive, prior), table_trials(*table))
    return posterior.bayes_factor("link", "no link", log=True)


def signed_support(a: int, b: int, c: int, d: int, prior: str = "uniform") -> float:
    """Support for a link of either sign: above 0 for a cause, and below 0 for a preventer.

    It is ln(1 + G) − ln(1 + P), where G and P are the Bayes factors of `causal_support` for a
    generative and a preventive link. Where either is large, that is nearly its support, with its
    sign. tanh(x/2) is P(generative) − P(preventive), if beforehand a link is as likely as none,
    and its two signs are equally likely.

    >>> round(signed_support(21, 9, 0, 30), 2), round(signed_support(9, 21, 30, 0), 2)
    (17.36, -17.36)
    """
    generative = causal_support(a, b, c, d, False, prior)
    preventive = causal_support(a, b, c, d, True, prior)
    return float(np.logaddexp(0, generative) - np.logaddexp(0, preventive))


def mean_strength(
    a: int, b: int, c: int, d: int, preventive: bool = False, prior: str = "uniform"
) -> float:
    """The posterior mean of the cause's strength, given a link. See `causal_support`.

    >>> round(mean_strength(6, 2, 2, 6), 2)
    0.56
    """
    return _given_link(_counts(a, b, c, d), *_checked(preventive, prior)).mean_strength


def signed_strength(a: int, b: int, c: int, d: int, prior: str = "uniform") -> float:
    """`mean_strength` given a link of either sign, where a preventive strength is negative.

    The two signs are equally likely beforehand.

    >>> round(signed_strength(2, 6, 6, 2), 2)
    -0.53
    """
    table = _counts(a, b, c, d)
    generative = _given_link(table, *_checked(False, prior))
    preventive = _given_link(table, *_checked(True, prior))
    log_total = np.logaddexp(generative.log_evidence, preventive.log_evidence)
    share = math.exp(generative.log_evidence - log_total)
    return share * generative.mean_strength - (1 - share) * preventive.mean_strength


class _GivenLink(NamedTuple):
    log_evidence: float
    mean_strength: float


@lru_cache(maxsize=_MOST_TABLES)
def _given_link(table: tuple[int, ...], preventive: bool, prior: str) -> _GivenLink:
    posterior = infer(_theory(preventive, prior, 0).theories["link"], table_trials(*table))
    return _GivenLink(posterior.log_evidence, float(posterior.parameters().loc["strength", "mean"]))
