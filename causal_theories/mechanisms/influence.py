"""Which of a variable's possible causes can change it, and in which direction.

A link exists where changing the cause alone changes the effect's distribution, in some context of
the other causes. It is preventive if raising the cause can lower the effect, and never raises it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from ..evidence.notation import Link
from ..forms import Form, Linear, NoisyAndNot, NoisyOr
from ..networks.signs import ascending
from ..networks.states import States
from ..numerics import Array, stacked
from ..priors import ROUNDING
from .arrays import as_column, cases_were_mixed
from .conditionals import Cases, Conditional, FunctionConditional
from .linked_forms import FormConditional
from .scipy_distributions import quantile
from .switch import SwitchConditional

NO_LINK, GENERATIVE, PREVENTIVE = range(3)
"""The kinds of link, as they are held in arrays."""

NUMBER_LEVELS = (-1000.0, -10.0, -1.0, 0.0, 0.5, 1.0, 2.0, 10.0, 1000.0)
"""The values at which a cause that is a number is tried."""

_ACT_BY_STRENGTH = (NoisyOr, NoisyAndNot, Linear)  # not their subclasses, which may do anything
_MOST_CONTEXTS = 2**12  # tried in full; past that, only `_SOME_CONTEXTS` of them
_SOME_CONTEXTS = 64


class Contrasts(NamedTuple):
    """Cases, and for each cause the pairs of them that differ by one step up in that cause."""

    cases: Cases
    lower: list[Array]
    higher: list[Array]


def contradicts(kinds: Array, known: bool | str) -> Array:
    """Which kinds of link are ruled out by one value in ``known=``."""
    if isinstance(known, str):
        return kinds != (PREVENTIVE if known == "preventive" else GENERATIVE)
    return (kinds != NO_LINK) != known


def signs_of(links: Sequence[Link], kinds: Sequence[int]) -> dict[Link, str]:
    """The sign of each link that is there."""
    return {
        link: "preventive" if kind == PREVENTIVE else "generative"
        for link, kind in zip(links, kinds)
        if kind != NO_LINK
    }


def link_kinds(
    conditional: Conditional, states: States | None, cause_states: tuple[States | None, ...]
) -> Array:
    """The kind of each possible link into one variable, as (causes, batch)."""
    if not conditional.causes:
        return np.zeros((0, 1), np.int8)
    if isinstance(conditional, SwitchConditional):
        kinds = np.zeros((len(cause_states), conditional.batch), np.int8)
        for part, places, causes in _parts(conditional):
            own_states = tuple(cause_states[cause] for cause in causes)
            kinds[np.ix_(causes, places)] = link_kinds(part, states, own_states)
        return kinds
    if isinstance(conditional, FormConditional) and not conditional.form.individual:
        return _kinds(*_by_count(conditional)) * conditional.is_cause.astype(np.int8)
    if isinstance(conditional, FormConditional) and type(conditional.form) in _ACT_BY_STRENGTH:
        return _by_strength(conditional)

    cases, lower, higher = contrasts(cause_states)
    found = levels(conditional, states, cases, None in cause_states)
    rows = []
    for low, high, steps in zip(lower, higher, cause_states):
        change = found[:, high] - found[:, low]
        raises, lowers = (change > ROUNDING).any((0, 1)), (change < -ROUNDING).any((0, 1))
        has_direction = _is_ordered(steps) and _is_ordered(states)
        rows.append(_kinds(raises if has_direction else raises | lowers, lowers))
    return np.array(rows)


def cases_needed(conditional: Conditional, cause_states: tuple[States | None, ...]) -> int:
    """How many cases `link_kinds` evaluates, for each of a batch."""
    if isinstance(conditional, SwitchConditional):
        parts = _parts(conditional)
        return max(cases_needed(p, tuple(cause_states[r] for r in rows)) for p, _, rows in parts)
    if not conditional.causes:
        return 0
    if isinstance(conditional, FormConditional) and (
        type(conditional.form) in _ACT_BY_STRENGTH or not conditional.form.individual
    ):
        return len(cause_states) + 1
    return contrasts(cause_states).cases.count


def merged_kinds(kinds: Array) -> Array:
    """The kind of each link over several values of the parameters, which are the last axis."""
    return _kinds(
        np.asarray((kinds == GENERATIVE).any(-1)), np.asarray((kinds == PREVENTIVE).any(-1))
    )


def _parts(switch: SwitchConditional) -> Iterator[tuple[Conditional, Array, Array]]:
    """Each part, its places in the batch, and the places of its causes among all of them."""
    rows = {cause: row for row, cause in enumerate(switch.causes)}
    for part, places in switch.parts:
        yield part, places, np.array([rows[cause] for cause in part.causes], np.intp)


def _kinds(raises: Array, lowers: Array) -> Array:
    return (raises | lowers).astype(np.int8) + (lowers & ~raises)


def _is_ordered(states: States | None) -> bool:
    return states is None or ascending(states) is not None


def _by_count(conditional: FormConditional) -> tuple[Array, Array]:
    """Where all causes are alike, compare each number of present causes with the next."""
    present = np.arange(len(conditional.causes) + 1)[:, None]
    alike = conditional.by_count is not None  # then only the number of causes varies in the batch
    totals = present[:, 0] if alike else conditional.totals
    no, yes = conditional.form.response(
        np.minimum(present, totals), np.maximum(totals - present, 0)
    )
    odds = np.broadcast_arrays(yes - no, present + totals)[0]
    raises, lowers = np.any([odds[1:] > odds[:-1], odds[1:] < odds[:-1]], axis=1)
    return (raises[conditional.totals], lowers[conditional.totals]) if alike else (raises, lowers)


def _by_strength(conditional: FormConditional) -> Array:
    """Each cause whose strength is above 0 pushes the same way as one of full strength does."""
    form = conditional.form
    by_cause = form.value_at(("strength",))
    strengths = [by_cause[cause] for cause in conditional.causes]
    if form.has_arrays:
        acts = stacked([np.reshape(strength > 0, (1, -1)) for strength in strengths])
        kind = _at_full_strength(form)
    else:
        acts = np.array(strengths)[:, None] > 0
        kind = _remembered_at_full_strength(form.bound({("strength",): 1.0, ("prevention",): None}))
    return kind * (acts & (conditional.is_cause > 0))


def _at_full_strength(form: Form) -> Array:
    """The kind of link that a lone cause would have."""
    no, yes = form.bound({("strength",): 1.0}).response(np.array([[0], [1]]), 0)
    without, with_one = yes - no
    return _kinds(with_one > without, with_one < without)


_remembered_at_full_strength = lru_cache(256)(_at_full_strength)  # variables often share the rest


def levels(conditional: Conditional, states: States | None, cases: Cases, guessed: bool) -> Array:
    """Numbers that rise with the variable, as (numbers, cases, batch).

    With ``guessed``, a cause is a number that may be out of its range, so results go unchecked.
    """
    if states is not None and not guessed:
        rising = np.exp(np.broadcast_arrays(*conditional.log_probabilities(cases)))
    else:
        assert isinstance(conditional, FunctionConditional)
        with np.errstate(all="ignore"):
            given = conditional.result(cases)
            if states is None:
                parts = [given.mean(), quantile(given, 0.25), quantile(given, 0.75)]
            else:
                parts = list(given.values()) if isinstance(given, Mapping) else [1 - given, given]
        rising = np.array(np.broadcast_arrays(*(conditional.shaped(part, cases) for part in parts)))
        rising[~np.isfinite(rising)] = np.nan  # which shows no change
    order = None if states is None else ascending(states)
    return rising if order is None else rising[order[:0:-1]].cumsum(0)


def require_separate_cases(
    conditional: Conditional, states: States | None, cause_states: tuple[States | None, ...]
) -> None:
    """Refuse a function whose result for one pattern of its causes depends on the others."""
    if not (isinstance(conditional, FunctionConditional) and cause_states):
        return
    cases, guessed = sample_cases(cause_states), None in cause_states
    alone = [
        levels(conditional, states, Cases([column[[case]] for column in cases.columns], 1), guessed)
        for case in range(cases.count)
    ]
    together = levels(conditional, states, cases, guessed)
    if not all(agree(together[:, [case]], each) for case, each in enumerate(alone)):
        raise cases_were_mixed(f"The mechanism of {conditional.name!r}")


def sample_cases(cause_states: tuple[States | None, ...]) -> Cases:
    """Three patterns: every cause at its lowest, every one at its highest, and those in turn."""
    columns = [_ascending_values(s)[[0, -1, -(i % 2)]] for i, s in enumerate(cause_states)]
    return Cases(columns, 3)


def agree(first: Array, second: Array) -> bool:
    """Whether two results differ by no more than rounding."""
    return bool(np.allclose(first, second, rtol=1e-9, atol=ROUNDING, equal_nan=True))


@lru_cache(256)  # each batch of hypotheses asks for the same ones
def contrasts(cause_states: tuple[States | None, ...]) -> Contrasts:
    """The cases that show each cause's influence."""
    values = [_ascending_values(states) for states in cause_states]
    sizes = [len(each) for each in values]
    places: dict[tuple[int, ...], int] = {}
    lower, higher = [], []
    contexts = _contexts(sizes)
    for cause, size in enumerate(sizes):
        pairs: list[tuple[int, int]] = []
        for others in dict.fromkeys((c[:cause], c[cause + 1 :]) for c in contexts):
            line = [(*others[0], step, *others[1]) for step in range(size)]
            pairs += pairwise(places.setdefault(case, len(places)) for case in line)
        low, high = np.array(pairs, np.intp).reshape(-1, 2).T
        lower.append(low)
        higher.append(high)
    steps = np.array(list(places), np.intp).T
    columns = [each[column] for each, column in zip(values, steps)]
    return Contrasts(Cases(columns, len(places)), lower, higher)


def _contexts(sizes: Sequence[int]) -> list[tuple[int, ...]]:
    """Every pattern of the causes; or some, from all at their lowest to all at their highest."""
    if math.prod(sizes) <= _MOST_CONTEXTS:
        return list(product(*map(range, sizes)))
    heights = np.linspace(0, 1, _SOME_CONTEXTS)[:, None]
    drawn = np.random.default_rng(0).binomial(np.array(sizes) - 1, heights)
    return list(map(tuple, drawn.tolist()))


def _ascending_values(states: States | None) -> Array:
    if states is None:
        return np.array(NUMBER_LEVELS)
    order = ascending(states)
    return as_column(states)[slice(None) if order is None else order]
