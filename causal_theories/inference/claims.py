"""The probability of a claim: about a structure, about some links, or about one more trial."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput, ImpossibleEvidence, listing, require_known
from ..evidence.kinds import Observation, Placement, Trial
from ..evidence.notation import SIGNS, Link, parse_objects
from ..evidence.tests import placed_names
from ..networks.hypothesis import Hypothesis
from ..numerics import require_within
from ..theories.abilities import HasOwnTrials
from ..theories.problem import Problem
from ..theories.system import NEW_NAME
from .average import ModelAverage


def probability(beliefs: ModelAverage, claim: Any, about: Iterable[Any] | None = None) -> float:
    """See `Posterior.probability`."""
    if callable(claim):
        keys = list(inspect.signature(claim).parameters if about is None else about)
        require_within(len(keys), 12, "The statement is about {} objects", "Use sample().")
        beliefs.problem.resolve(dict.fromkeys(keys, True))
        cases = (case for case in product([False, True], repeat=len(keys)) if claim(*case))
        return min(1.0, sum((probability(beliefs, dict(zip(keys, case))) for case in cases), 0.0))
    if isinstance(claim, Mapping):
        return math.exp(beliefs.log_probability(lambda problem: problem.given(claim)))
    names = [name for belief in beliefs.all for name in belief.problem.names]
    if isinstance(claim, str) and names:
        require_known([claim], names, "candidate")
        return math.exp(beliefs.log_probability(lambda problem: _named(problem, claim)))
    links = links_in(beliefs, claim.graph if isinstance(claim, Hypothesis) else claim)
    return math.exp(beliefs.log_probability(lambda problem: _exactly(problem, links)))


def links_in(beliefs: ModelAverage, structure: Any) -> dict[Link, Any]:
    """The links of a set of causes or of a graph."""
    if hasattr(structure, "edges"):
        require_known(map(str, structure), beliefs.variables, "variable")
        return {(str(a), str(b)): sign or True for a, b, sign in structure.edges(data="sign")}
    if not isinstance(structure, Iterable):
        raise BadInput(f"A structure is a set of causes, a graph or a name, not {structure!r}.")
    keys = parse_objects(structure) if isinstance(structure, str) else structure
    return beliefs.problem.resolve(dict.fromkeys(keys, True))


def _named(problem: Problem, name: str) -> Callable[[Any], Any] | None:
    return (lambda theory: problem.log_joint(theory, [name])[0]) if name in problem.names else None


def _exactly(problem: Problem, links: dict[Link, Any]) -> Callable[[Any], Any] | None:
    if links.keys() <= set(problem.links):
        return problem.given(dict.fromkeys(problem.links, False) | links)
    return None


def log_odds(beliefs: ModelAverage, link: Link, p: float, sign: str | None) -> float:
    """Of a link whose probability is ``p``."""
    if 0.02 < p < 0.98:
        return math.log(p / (1 - p))
    # The rarer side has a posterior of its own, so it gets an integral of its own.
    others = [False, *(other for other in SIGNS if sign and other != sign)]
    rare = [beliefs.log_given({link: v}) for v in ([sign or True] if p < 0.5 else others)]
    log_p = float(np.logaddexp.reduce(rare))
    return (log_p - math.log1p(-math.exp(log_p))) * (1 if p < 0.5 else -1)


def query(beliefs: ModelAverage, variable: Any, given: Any, do: Any) -> Any:
    """See `Posterior.query`."""
    seen, forced = ({str(k): v for k, v in (part or {}).items()} for part in (given, do))
    asked = {str(k): v for k, v in variable.items()} if isinstance(variable, Mapping) else None
    require_known([*seen, *forced, *(asked or [str(variable)])], beliefs.variables, "variable")
    for name in seen.keys() & forced.keys():
        raise BadInput(f"{name!r} is both given and forced. Keep it in one of given= and do=.")
    for name in {v for belief in beliefs.all for v in belief.problem.inputs} - {*forced}:
        raise BadInput(
            f"Placing {name!r} is an intervention, so it must be in do=. To ask about a "
            "placement use predict, and about an object use causes."
        )

    def log_chance(values: dict[str, Any]) -> float:
        trial = Observation(tuple(forced.items()), tuple(values.items()))
        return beliefs.log_probability(lambda problem: problem.after(trial))

    base = log_chance(seen) if seen else 0.0
    if base == -math.inf:
        raise ImpossibleEvidence(f"No hypothesis allows given={seen} with do={forced}. Change one.")

    def chance(values: dict[str, Any]) -> float:
        log_p = log_chance({k: v for k, v in (seen | values).items() if k not in forced})
        fixed = seen | forced
        agrees = all(fixed.get(name, value) == value for name, value in values.items())
        return math.exp(min(log_p - base, 0)) * agrees

    if asked is not None:
        return chance(asked)
    name = str(variable)
    states = next(b.problem for b in beliefs.all if name in b.problem.variables).states(name)
    if set(states) == {0, 1}:
        return chance({name: 1})
    return pd.Series({state: chance({name: state}) for state in states}, name=name)


def predicted(problem: Problem, test: Any, details: Mapping[str, Any]) -> Any:
    """What `Posterior.predict` asks about: a trial, or a mapping from labels to trials."""
    if isinstance(problem, HasOwnTrials):
        return problem.outcomes(test, **details)
    if details:
        raise BadInput(
            f"This theory's predict takes only the objects placed, not {listing(details)}."
        )
    if problem.effect is None or isinstance(test, Mapping) or not isinstance(test, Iterable):
        raise BadInput(
            "predict takes the objects placed, as 'AB' or a list of names, where there is one "
            f"effect. For values of variables, as in {test!r}, use query."
        )
    names = (
        test.as_placement(problem.effect).names if isinstance(test, Trial) else placed_names(test)
    )
    require_known(names, set(problem.system.objects), mend=NEW_NAME)
    return Placement(names, True)
