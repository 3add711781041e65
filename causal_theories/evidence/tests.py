"""The one parser of tests: what a user gives, as trials with no outcome yet."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import pandas as pd

from ..errors import BadInput, truth
from ..priors import is_prior
from .kinds import Observation, Placement, Trial
from .names import distinct_names
from .notation import parse, parse_intervention, parse_objects

LIST_SOME = "List some tests, as in ['A', 'AB'] or [{'x': 1}]."


def is_flags(given: object) -> bool:
    """Whether objects are given as a yes or no for each name, and not as a list of names."""
    if isinstance(given, pd.Series):
        return not pd.api.types.is_integer_dtype(given.index)
    return isinstance(given, Mapping)


def placed_names(given: Any) -> tuple[str, ...]:
    """The objects placed, from notation, a list of names, or a yes or no for each name."""
    if isinstance(given, str):
        return parse_objects(given)
    if is_flags(given):
        flags = zip(distinct_names(given.keys()), (on for _, on in given.items()))
        return tuple(name for name, on in flags if truth(on, f"Whether {name!r} is placed"))
    names = distinct_names(given)
    if "True" in names or "False" in names:
        raise BadInput(
            f"{given!r} has no names of objects. List those placed, or map each name to its flag, "
            "as in {'A': True, 'B': False}."
        )
    return names


def variable_values(given: Any, what: str) -> dict[str, Hashable]:
    """A value for each of some variables, from a mapping or a row of a table."""
    if given is None:
        return {}
    if not isinstance(given, Mapping | pd.Series):
        raise BadInput(f"{what} maps variables to values, as in {{'x': 1}}, not {given!r}.")
    values = dict(zip(distinct_names(given.keys()), (value for _, value in given.items())))
    for name, value in values.items():
        if is_prior(value) or not isinstance(value, Hashable):
            raise BadInput(
                f"{what} gives {name!r} several values or a distribution, but it takes one value. "
                "Ask once for each value, and average the answers."
            )
    return values


def parse_test(given: Any) -> Trial:
    """One test, from ``"AB"``, a list of names, ``"do(x=1)"``, ``{"x": 1}`` or a whole trial."""
    if isinstance(given, Trial):
        return given.as_test()
    if isinstance(given, str) and (forced := parse_intervention(given)) is not None:
        given = forced
    if isinstance(given, Mapping):
        return Observation(tuple(variable_values(given, "An intervention").items()))
    if not isinstance(given, Iterable):
        raise BadInput(f"Cannot take {given!r} as a test. Write one as 'AB' or {{'x': 1}}.")
    return Placement(placed_names(given), None)


def parse_tests(given: Any) -> tuple[list[Trial], list[int]]:
    """Several tests, and how often each is repeated. A string is notation or one intervention."""
    if isinstance(given, str) and parse_intervention(given) is None:
        placements, repeats = parse(given, outcomes=False)
        return list(placements), repeats
    if isinstance(given, str | Mapping | Trial) or not isinstance(given, Iterable):
        given = [given]
    tests = [parse_test(test) for test in given]
    return tests, [1] * len(tests)
