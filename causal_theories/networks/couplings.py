"""The joint distribution of one yes-or-no event in two worlds that share their noise.

In the other world, each noise term keeps its value with probability ``stability``, and is otherwise
drawn afresh (Lucas & Kemp 2015). A `Pair` is indexed as ``pair[actual][other]``, and its cells are
arrays that broadcast together. No cell is found by subtracting others from 1, so a cell that is
impossible is exactly 0.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import product

import numpy as np

from ..forms import Switches
from ..numerics import IMPOSSIBLE, Numbers, finite, log_pair
from ..priors import Parameter

Chances = Sequence[Numbers]
"""The probability of each state."""

Pair = Sequence[Chances]

SAME_CHANCE = 1e-12
"""Probabilities that differ by less than this share differ only by rounding."""

_CELLS = list(product((0, 1), repeat=2))


def by_one_number(actual: Chances, other: Chances, stability: float) -> Pair:
    """An event that occurs where one uniform number falls below its probability."""
    (no, yes), (other_no, other_yes) = actual, other
    rare = yes < no  # the smaller of the two holds more digits
    rise = np.where(rare, other_yes - yes, no - other_no)
    rise = np.where(np.abs(rise) > SAME_CHANCE * np.minimum(no, yes), rise, 0.0)
    kept = [
        [np.minimum(no, other_no), np.maximum(rise, 0)],
        [np.maximum(-rise, 0), np.minimum(yes, other_yes)],
    ]
    return [
        [stability * kept[a][b] + (1 - stability) * actual[a] * other[b] for b in (0, 1)]
        for a in (0, 1)
    ]


def one_switch(chance: Numbers, stability: float) -> Pair:
    """Whether a switch is on."""
    turned = (1 - stability) * chance * (1 - chance)
    return [[1 - chance - turned, turned], [turned, chance - turned]]


def any_switch(
    switches: Switches, on: Mapping[str, Numbers], other_on: Mapping[str, Numbers], stability: float
) -> Pair:
    """Whether the background's switch is on, or that of any cause which is present.

    A switch of chance w that is off in one world is on in the other with chance (1 − stability) w.
    """
    # The logs of the chances that some switches are all off. For those that act in both worlds,
    # there is also the chance that they stay off.
    actual_only: Numbers = 0.0
    other_only: Numbers = 0.0
    off, stay_off = _log_off(switches.background), _log_off((1 - stability) * switches.background)
    for strength, present, other_present, in_both in _by_strength(switches.strength, on, other_on):
        log_off = _log_off(strength)
        actual_only = actual_only + log_off * (present - in_both)
        other_only = other_only + log_off * (other_present - in_both)
        off = off + log_off * in_both
        if stability < 1:
            stay_off = stay_off + _log_off((1 - stability) * strength) * in_both

    quiet, other_quiet = off + actual_only, off + other_only
    neither = np.exp(quiet + stay_off + other_only)
    only_other = np.exp(quiet) * -np.expm1(stay_off + other_only)
    only_actual = np.exp(other_quiet) * -np.expm1(stay_off + actual_only)
    covariance = neither * -np.expm1(np.minimum(off - stay_off, 0))
    both = np.expm1(quiet) * np.expm1(other_quiet) + covariance
    return [[neither, only_other], [only_actual, both]]


def _by_strength(
    strength: Parameter, on: Mapping[str, Numbers], other_on: Mapping[str, Numbers]
) -> list[tuple[Numbers, Numbers, Numbers, Numbers]]:
    """Each strength, with how many causes that have it are present in each world, and in both."""
    counts = {cause: (on[cause], other_on[cause], on[cause] * other_on[cause]) for cause in on}
    if isinstance(strength, Mapping):
        return [(strength[cause], *each) for cause, each in counts.items()]
    present, other_present, in_both = (sum(each[i] for each in counts.values()) for i in range(3))
    return [(strength, present, other_present, in_both)]


def _log_off(chance: Numbers) -> Numbers:
    """log(1 − chance), kept finite. Plain floats halve the time of a small network's factor."""
    if isinstance(chance, float):
        return math.log1p(-chance) if chance < 1 else IMPOSSIBLE
    return finite(log_pair(chance)[0])


def but_not(first: Pair, second: Pair) -> Pair:
    """That one event occurs and another, which is independent of it, does not."""
    return _mapped([first, second], lambda occurs, blocked: occurs and not blocked)


def misreported(event: Pair, miss: Pair, false_alarm: Pair) -> Pair:
    """What is seen of an event, given a switch for misses and one for false alarms."""
    return _mapped(
        [event, miss, false_alarm], lambda occurs, missed, alarm: not missed if occurs else alarm
    )


def _mapped(pairs: Sequence[Pair], rule: Callable[..., int]) -> Pair:
    """The pair of an event that follows by a rule from independent events, in each world."""
    result: list[list[Numbers]] = [[0.0, 0.0], [0.0, 0.0]]
    for cells in product(_CELLS, repeat=len(pairs)):
        chances = [pair[a][b] for pair, (a, b) in zip(pairs, cells)]
        if any(isinstance(chance, float) and chance == 0 for chance in chances):
            continue
        joint: Numbers = 1.0
        for chance in reversed(chances):  # the switches come last, and are the smallest arrays
            joint = joint * chance
        actual, other = (int(rule(*world)) for world in zip(*cells))
        result[actual][other] = result[actual][other] + joint
    return result
