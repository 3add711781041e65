"""What one group of people saw, and what they were asked."""

from __future__ import annotations

import pickle
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

from ..errors import BadInput, counted, require_known
from ..evidence.kinds import Observation
from ..evidence.names import EFFECT
from ..evidence.trials import Trials
from ..inference import Posterior, infer
from ..theories.base import Theory
from ..theories.system import as_objects
from .questions import Structure, as_question, as_structures


class Portable:
    """Pickles by value the lambdas and local functions that it holds."""

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return _restored, (type(self), cloudpickle.dumps(vars(self)))


def _restored(kind: type, state: bytes) -> Any:
    self: Any = object.__new__(kind)
    vars(self).update(pickle.loads(state))
    return self


@dataclass(frozen=True, eq=False, repr=False)
class Condition(Portable):
    """One cell of an experiment's design. Conditions that say the same are equal.

    Parameters
    ----------
    trials
        The test trials, in any form that `infer` takes.
    training
        What was seen first with other objects: trials, a `Condition` (to give it ``known`` or
        ``objects``), or a list of these for several separate systems in order.
    objects, known
        As in `infer`, for the test trials.
    shared
        The prior probability that the test system has the form of the training.
    questions
        By label, whatever was asked besides whether an object is a cause: an object, a
        ``(cause, effect)`` link, a `Prediction`, or a function from the posterior to a number.
        The label ``"x->y"`` asks about that link without being listed.
    structures
        The alternatives, where people report a whole structure: a mapping from labels to what
        `Posterior.probability` takes, a list of candidates' names, or ``"all"``.

    Examples
    --------
    >>> pairs = Condition("A- B- AB+", known={"A": True, "B": True})
    >>> Condition("D- DE+", training=pairs)
    Condition(Trials(2: D-; DE+), after training on 3 trials)
    """

    trials: Any = ()
    _: KW_ONLY
    training: Any = ()
    objects: Any = None
    known: Any = None
    shared: float = 1.0
    questions: Any = None
    structures: Any = None

    def __post_init__(self) -> None:
        for name in ("known", "questions"):
            if not isinstance(getattr(self, name) or {}, Mapping):
                raise BadInput(f"{name}= takes a mapping by name, not {getattr(self, name)!r}.")
        if not (isinstance(self.shared, Real) and 0 <= self.shared <= 1):
            raise BadInput(f"shared is {self.shared!r}, but it must be a number between 0 and 1.")
        trials, known = Trials.of(self.trials), dict(self.known or {})
        names = trials.names or [key for key in known if not isinstance(key, tuple)]
        objects = as_objects(names if self.objects is None else self.objects)
        asked = {str(label): as_question(q) for label, q in (self.questions or {}).items()}
        vars(self).update(
            trials=trials,
            training=_systems(self.training),
            objects=objects,
            known=known,
            questions={name: name for name in objects if name != EFFECT} | asked,
            structures=as_structures(self.structures, objects, trials),
        )

    @property
    def asked(self) -> list[str]:
        """A design asks the labels that are listed, or else every object or every link."""
        usual = [(name, name) for name in self.objects]
        listed = [label for label, q in self.questions.items() if (label, q) not in usual]
        forced = [dict(t.do) for t in self.trials.distinct if isinstance(t, Observation)]
        if self.structures or listed or not forced or EFFECT in self.objects:
            return [*(self.structures or listed or self.questions)]
        effects = [name for name in self.objects if not all(name in do for do in forced)]
        return [f"{x}->{y}" for y in effects for x in self.objects if x != y]

    def question(self, label: str) -> Any:
        """What a label in the responses' ``object`` column asks."""
        if label in self.structures:
            return Structure(self.structures[label])
        link = tuple(name.strip() for name in label.split("->"))
        if label not in self.questions and len(link) == 2 and {*link} <= {*self.objects, EFFECT}:
            return link
        mend = "List it in the condition's objects=, questions= or structures=."
        if label not in self.questions:
            require_known([label], [*self.questions, *self.structures], mend=mend)
        return self.questions[label]

    def replace(self, **changes: Any) -> Condition:
        """A copy with some fields changed."""
        return replace(self, **changes)

    def after(self, count: int) -> Condition:
        """The condition as it stood after ``count`` test trials, with all of its objects."""
        if not (isinstance(count, Integral) and 0 <= count <= len(self.trials)):
            raise BadInput(f"after is {count}, but there are {len(self.trials)} test trials.")
        if count == len(self.trials):
            return self
        seen = self.trials.head(count)
        if any(isinstance(trial, Observation) for trial in self.trials.distinct):
            seen += self.trials.unobserved()  # which still says what is forced, and what is not
        return replace(self, trials=seen)

    def posterior(self, theory: Theory, trained: dict[Any, Posterior] | None = None) -> Posterior:
        """What a theory believes after the training and the test trials.

        ``trained`` keeps this theory's posteriors after training, for other conditions to reuse.
        """
        trained = {} if trained is None else trained
        steps = (*self.training, self)
        for i, step in enumerate(self.training):
            key = tuple(earlier.design for earlier in steps[: i + 1])
            if key not in trained:
                trained[key] = infer(theory, step.trials, objects=step.objects, known=step.known)
            theory = trained[key].transfer(steps[i + 1].shared)
        return infer(theory, self.trials, objects=self.objects, known=self.known)

    @cached_property
    def design(self) -> tuple[Hashable, ...]:
        """Equal for conditions in which the same was seen, whatever was asked.

        Its first item stands for the test system alone.
        """
        trials = tuple((trial, repeats) for trial, repeats in self.trials.rows() if repeats)
        objects = (tuple(self.objects), tuple(self.objects.types.items()))
        test = (trials, objects, frozenset(self.known.items()))
        return test, tuple(step.design for step in self.training), self.shared

    def __hash__(self) -> int:
        return hash(self.design)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Condition) and all(
            getattr(self, name) == getattr(other, name)
            for name in ("design", "questions", "structures")
        )

    def __repr__(self) -> str:
        before = sum(len(step.trials) for step in self.training)
        trained = f", after training on {counted(before, 'trial')}" if self.training else ""
        return f"Condition({self.trials!r}{trained})"


def _systems(training: Any) -> tuple[Condition, ...]:
    """The training as a flat series of conditions that have no training of their own."""
    if training is None:
        return ()
    one = Condition | Trials | str
    several = isinstance(training, list | tuple) and all(isinstance(t, one) for t in training)
    given: Iterable[Any] = training if several else [training]
    systems: list[Condition] = []
    for each in given:
        each = each if isinstance(each, Condition) else Condition(each)
        systems += [*each.training, replace(each, training=())] if each.training else [each]
    return tuple(systems)
