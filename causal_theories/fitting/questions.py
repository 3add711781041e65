"""What people can be asked, and how a posterior answers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations, product
from typing import Any

import numpy as np

from ..errors import BadInput, require_known
from ..evidence.kinds import Observation
from ..evidence.names import EFFECT, label
from ..evidence.trials import Trials
from ..inference import Posterior
from ..networks.hypothesis import digraph
from ..numerics import Array, require_within


@dataclass(frozen=True, init=False)
class Prediction:
    """Asks for `Posterior.predict`: will the effect occur, or will ``option`` be chosen?

    >>> both = Prediction("AB")
    >>> disc = Prediction(["disc", "flower"], option="disc", agent="squirrel")
    """

    test: Any
    option: Any
    details: dict[str, Any]

    def __init__(self, test: Any, option: Any = None, **details: Any) -> None:
        vars(self).update(test=test, option=option, details=details)


@dataclass(frozen=True)
class Structure:
    """Asks for the probability of one of the structures that people chose among."""

    claim: Any


def as_question(question: Any) -> Any:
    """Refuse what is no question."""
    if isinstance(question, tuple) and len(question) == 2:
        return tuple(map(str, question))
    if isinstance(question, str | Prediction) or callable(question):
        return question
    raise BadInput(
        f"Cannot ask {question!r}. A question is an object's name, a (cause, effect) pair, a "
        "Prediction, or a function of the posterior."
    )


def as_structures(given: Any, objects: Sequence[str], trials: Trials) -> dict[str, Any]:
    """The alternatives by label. ``"all"`` is every set of causes, or on a graph every DAG."""
    if given is None or isinstance(given, Mapping):
        return {str(name): claim for name, claim in (given or {}).items()}
    if isinstance(given, Iterable) and not isinstance(given, str):
        return {str(name): name for name in given}
    if given != "all":
        raise BadInput(f"structures= takes a mapping, a list of names or 'all', not {given!r}.")
    size, mend = "structures='all' has {} objects", "List the structures that were offered."
    if EFFECT in objects or not any(isinstance(trial, Observation) for trial in trials.distinct):
        causes = [name for name in objects if name != EFFECT]
        require_within(len(causes), 10, size, mend)
        sets = (some for n in range(len(causes) + 1) for some in combinations(causes, n))
        return {label(some): frozenset(some) for some in sets}
    require_within(len(objects), 4, size, mend)
    dags = {
        tuple(sorted(link for link, on in zip(combinations(order, 2), flags) if on))
        for order in permutations(objects)
        for flags in product([False, True], repeat=len(objects) * (len(objects) - 1) // 2)
    }
    return {
        ", ".join(map("->".join, links)) or "{}": digraph(objects, links)
        for links in sorted(dags, key=lambda links: (len(links), links))
    }


def answers(posterior: Posterior, questions: Iterable[Any]) -> Array:
    """A posterior's number for each question."""
    found: dict[Any, Any] = {}  # one call answers several questions
    numbers = []
    for question in questions:
        if isinstance(question, str | tuple):
            cause, effect = (question, None) if isinstance(question, str) else question
            if effect not in found:
                causes = posterior.causes(effect)
                found[effect] = dict(zip(causes.index.tolist(), causes.tolist()))
            require_known([cause], found[effect], "cause")
            numbers.append(found[effect][cause])
        elif isinstance(question, Prediction):
            key = (repr(question.test), repr(question.details))
            if key not in found:
                found[key] = posterior.predict(question.test, **question.details)
            if np.ndim(found[key]):
                mend = "Say which one is asked about with option=."
                require_known([question.option], list(found[key].index), "option", mend)
            numbers.append(found[key][question.option] if np.ndim(found[key]) else found[key])
        elif isinstance(question, Structure):
            numbers.append(posterior.probability(question.claim))
        else:
            numbers.append(question(posterior))
    return np.array(numbers, float)
