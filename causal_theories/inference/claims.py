"""The probability of a claim about the causal structure: all of it, or a few of its links."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput, require_known, truth
from ..evidence.notation import SIGNS, Link, parse_links, parse_objects
from ..evidence.signed_links import SignedLinks
from ..networks.hypothesis import Hypothesis
from ..numerics import require_within
from ..theories.belief import Belief
from ..theories.hypotheses import Generated
from ..theories.problem import Known, LogMass, Structure
from .average import Event, ModelAverage
from .flags import Flag

_MOST_IN_A_STATEMENT = 12  # each of its 2^12 cases may take a sum of its own
_RARE = 0.02  # below this, an absolute error of 1e-4 would show in the log-odds


def probability(average: ModelAverage, claim: Any, about: Iterable[Any] | None = None) -> float:
    """See `Posterior.probability`."""
    if callable(claim):
        return average.probability(_any_of(_true_cases(average, claim, about)))
    if isinstance(claim, Mapping | pd.Series):
        return average.probability(_any_of([dict(claim.items())]))
    names = [name for belief in average.all for name in belief.problem.names]
    if isinstance(claim, Generated) and claim.choices:
        return _of_choices(average, claim)
    if isinstance(claim, Hypothesis):
        claim = claim.name if claim.name in names else claim.graph
    if isinstance(claim, str) and names and (claim in names or parse_links(claim) is None):
        require_known([claim], names, "candidate")
        return average.probability(
            lambda belief: _structure(belief, claim) if claim in belief.problem.names else None
        )
    links = links_in(average, claim)
    return average.probability(lambda belief: _exactly(belief, links))


def _of_choices(average: ModelAverage, claim: Generated) -> float:
    """A hypothesis's choices say more than its links, but only within the theory that made them."""

    def made_it(belief: Belief) -> bool:
        same_objects = belief.problem.system.objects == claim.problem.system.objects
        return same_objects and belief.problem.source is claim.problem.source

    if not any(map(made_it, average.all)):
        raise BadInput(
            f"{claim.name!r} is a hypothesis of another theory, or about other objects. For the "
            "probability of its links, pass its graph."
        )
    return average.probability(
        lambda belief: _structure(belief, claim.structure) if made_it(belief) else None
    )


def links_in(average: ModelAverage, structure: Any) -> Known:
    """The links of a set of causes, of a set of links, of a graph, or of their notation."""
    if hasattr(structure, "edges"):
        require_known(map(str, structure), average.variables, "variable")
        return {(str(a), str(b)): sign or True for a, b, sign in structure.edges(data="sign")}
    if not isinstance(structure, Iterable):
        raise BadInput(f"A structure is a set of causes, a graph or a name, not {structure!r}.")
    if isinstance(structure, str):
        if (links := parse_links(structure)) is not None:
            require_known((name for link in links for name in link), average.variables, "variable")
            return links
        structure = parse_objects(structure)
    if isinstance(structure, SignedLinks):
        return average.problem.resolve(structure.signs)
    return average.problem.resolve(dict.fromkeys(structure, True))


def log_odds(average: ModelAverage, link: Link, p: float, sign: str | None) -> float:
    """Of a link, with this sign or with either, whose probability is ``p``."""
    if _RARE < p < 1 - _RARE:
        return math.log(p / (1 - p))
    # The rarer side has a posterior of its own, so it gets an integral of its own.
    holds: list[bool | str] = [sign or True]
    fails: list[bool | str] = [False, *(other for other in SIGNS if sign and other != sign)]
    rarer = holds if p < 0.5 else fails
    log_p = float(np.logaddexp.reduce([average.log_given({link: value}) for value in rarer]))
    odds = log_p - math.log1p(-math.exp(log_p))
    return odds if p < 0.5 else -odds


def _any_of(cases: Sequence[Mapping[Any, Any]]) -> Event:
    """The event that one of some exclusive cases holds. Each is a mapping like ``known=``."""

    def event(belief: Belief) -> LogMass | None:
        if not cases:
            return None
        if len(cases) == 1:  # its problem is built once for all batches. Many would fill the memory
            return belief.solver.given(cases[0])
        return lambda theory: reduce(
            np.logaddexp, (belief.solver.given(case)(theory) for case in cases)
        )

    return event


def _structure(belief: Belief, structure: Structure) -> LogMass:
    return lambda theory: belief.solver.log_joint(theory, [structure])[0]


def _exactly(belief: Belief, links: Known) -> LogMass | None:
    possible = belief.problem.links
    if not links.keys() <= set(possible):
        return None
    return belief.solver.given(dict.fromkeys(possible, False) | links)


def _true_cases(
    average: ModelAverage, statement: Callable[..., Any], about: Iterable[Any] | None
) -> list[dict[Any, bool]]:
    """The rows of a statement's truth table in which it holds."""
    if isinstance(about, str):
        about = [about] if about in average.variables else parse_objects(about)
    keys = list(inspect.signature(statement).parameters if about is None else about)
    require_within(
        len(keys), _MOST_IN_A_STATEMENT, "The statement is about {} objects", "Use sample()."
    )
    if len(average.problem.resolve(dict.fromkeys(keys, True))) < len(keys):
        raise BadInput(f"about={keys} names one link twice. List each once.")
    cases = product([False, True], repeat=len(keys))
    return [dict(zip(keys, case)) for case in cases if _holds(statement, case)]


def _holds(statement: Callable[..., Any], case: Sequence[bool]) -> bool:
    """A statement's value. It gets plain bools, unless it writes ``~B`` for "not B"."""
    negations: list[Flag] = []
    result = statement(*(Flag(value, negations) for value in case))
    if not negations:
        result = statement(*case)
    return truth(result, "What a statement returns")
