"""A model's number for each question of a study, before any response scaling."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from ..errors import BadInput, CausalError
from ..numerics import Array
from ..theories.base import Theory
from ..theories.system import System
from .conditions import Condition
from .questions import answers
from .reweighting import HeldNodes, Step, Unsuited


class Baseline(Protocol):
    """A model that rates objects without a posterior. See `causal_theories.fitting`."""

    def ratings(self, condition: Condition) -> Mapping[Any, float] | pd.Series:
        """A number for each question that it can answer after all of the condition's trials."""


class Stage(NamedTuple):
    """A condition at one moment, with all that anyone was asked then."""

    name: str
    condition: Condition
    labels: tuple[str, ...]
    questions: tuple[Any, ...]


@dataclass(frozen=True)
class Domains:
    """A theory with its own ``shared``, in each condition whose ``shared`` is below 1.

    It lets `fit` estimate how readily people carry a form to a new domain.
    """

    theory: Theory
    shared: float

    def ratings(self, condition: Condition) -> dict[str, float]:
        """The theory's answers."""
        if condition.shared < 1:
            condition = condition.replace(shared=self.shared)
        asked = condition.questions
        return dict(zip(asked, answers(condition.posterior(self.theory), asked.values())))


def is_model(model: Any) -> bool:
    """Whether this is a theory or a baseline, and not a function that makes one."""
    rates = hasattr(model, "ratings") or hasattr(model, "rate") or hasattr(model, "learn")
    return isinstance(model, Theory) or (rates and not isinstance(model, type))


def require_model(model: Any) -> Any:
    """Refuse anything but a theory or a baseline."""
    if not is_model(model):
        raise BadInput(
            f"A model is a theory, or a baseline with a method ratings(condition), not {model!r}. "
            "To fit a function's arguments, name them in free=."
        )
    return model


def predicted(model: Any, stages: Iterable[Stage]) -> list[Array]:
    """The numbers for each stage, with NaN where a baseline is undefined."""
    trained: dict[Any, Any] = {}
    numbers = []
    for stage in stages:
        try:
            if isinstance(model, Theory):
                posterior = stage.condition.posterior(model, trained)
                numbers.append(answers(posterior, stage.questions))
            else:
                numbers.append(_rated(model, stage))
        except CausalError as error:
            error.args = (f"In condition {stage.name!r}: {error}",)
            raise
    return numbers


def _rated(baseline: Any, stage: Stage) -> Array:
    if hasattr(baseline, "ratings"):
        given = dict(baseline.ratings(stage.condition).items())
    else:
        drops = list(stage.condition.trials.rows())
        if len(stage.condition.trials) > 1 or not all(hasattr(d, "delay") for d, _ in drops):
            raise BadInput(f"{type(baseline).__name__} rates one Drop. Use a theory for others.")
        given = {"block": baseline.rate(drops[0][0])} if drops else {}
    keys = [
        q if label not in given and isinstance(q, str | tuple) else label
        for label, q in zip(stage.labels, stage.questions)
    ]
    numbers = np.array([given.get(key, np.nan) for key in keys], float)
    return np.where(np.isfinite(numbers), numbers, np.nan)


class Predictor:
    """A function from free parameters to models, which remembers its latest predictions.

    Participants share starting points, and a response's own parameters move no prediction, so
    many requests repeat. An answer never depends on what was asked before.
    """

    def __init__(self, make: Callable[..., Any], stages: Sequence[Stage]) -> None:
        self.make, self.stages = make, stages
        self._memory: dict[tuple[float, ...], tuple[Any, dict[int, Array]]] = {}

    def _entry(self, values: Mapping[str, float]) -> tuple[Any, dict[int, Array]]:
        key = tuple(values.values())
        entry = self._memory.pop(key, None) or (require_model(self.make(**values)), {})
        self._memory[key] = entry
        for old in list(self._memory)[:-256]:
            self._memory.pop(old, None)
        return entry

    def model(self, values: Mapping[str, float]) -> Any:
        """The theory or baseline at these values."""
        return self._entry(values)[0]

    def __call__(self, values: Mapping[str, float], stages: Sequence[int]) -> Array:
        """The numbers of these stages, end to end."""
        model, known = self._entry(values)
        if new := [i for i in stages if i not in known]:
            known.update(zip(new, self._compute(model, new)))
        return np.concatenate([known[i] for i in stages])

    def _compute(self, model: Any, stages: Sequence[int]) -> list[Array]:
        return predicted(model, [self.stages[i] for i in stages])

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in vars(self).items() if name != "_nodes"} | {"_memory": {}}


class Reweighter(Predictor):
    """Answers questions about links from nodes that are held where ``centre`` puts them.

    The nodes are laid out afresh wherever this is unpickled, and come out the same.
    """

    def __init__(self, exact: Predictor, centre: Mapping[str, float], fineness: int) -> None:
        super().__init__(exact.make, exact.stages)
        self.centre, self.fineness = centre, fineness
        keys: dict[Any, int] = {}
        self.series = {
            i: [
                Step(
                    keys.setdefault(c.design[0], len(keys)),
                    System(c.objects, c.trials, c.known),
                    c.shared,
                )
                for c in (*stage.condition.training, stage.condition)
            ]
            for i, stage in enumerate(self.stages)
            if all(isinstance(question, str | tuple) for question in stage.questions)
        }

    @cached_property
    def _nodes(self) -> HeldNodes | None:
        with suppress(Unsuited, CausalError):
            if self.series and isinstance(theory := self.model(self.centre), Theory):
                return HeldNodes(theory, self.fineness)
        return None

    def suits(self, stages: Sequence[int]) -> bool:
        """Whether the nodes can answer for any of these stages."""
        return self._nodes is not None and bool(self._reweighted(self.model(self.centre), stages))

    def _reweighted(self, model: Any, stages: Sequence[int]) -> dict[int, Array]:
        found = {}
        # Plain inference takes over whatever fails here, and words any error in it.
        with suppress(Unsuited, CausalError):
            if self._nodes is not None and isinstance(model, Theory):
                links = self._nodes.under(model)
                for i in stages:
                    with suppress(Unsuited, CausalError, KeyError):
                        chances = links(self.series[i])
                        found[i] = np.array([chances[q] for q in self.stages[i].questions])
        return found

    def _compute(self, model: Any, stages: Sequence[int]) -> list[Array]:
        found = self._reweighted(model, stages)
        rest = [i for i in stages if i not in found]
        found.update(zip(rest, super()._compute(model, rest)))
        return [found[i] for i in stages]
