"""What one group of people saw, and what they were asked."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

from ..errors import BadInput, UnknownName, counted, listing, number, require_known
from ..evidence.names import EFFECT
from ..evidence.notation import Link, parse_links
from ..evidence.trials import Trials
from ..inference import Posterior, infer, require_one_learner
from ..portable import Portable
from ..theories.base import Theory
from ..theories.system import System, as_objects
from .questions import Question, Structure, as_question
from .structures import Spelling, as_structures, labels_by_spelling, spelling


class Exposure(NamedTuple):
    """All of a condition that a theory learns from, as a key."""

    test: Hashable
    training: tuple[Exposure, ...]
    shared: float


@dataclass(frozen=True, eq=False, repr=False)
class Condition(Portable):
    """One cell of an experiment's design. Conditions that say the same are equal.

    Parameters
    ----------
    trials
        The test trials, in any form that `infer` takes. A log of several participants is refused,
        unless it is ``trials.pooled()``.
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

    Attributes
    ----------
    bipolar
        Whether the answers are on a bipolar scale. A `Study` sets it.
    upcoming
        Blank copies of later trials, which say what is forced and what is not. `after` sets it.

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
    bipolar: bool = False
    upcoming: Trials | None = None

    def __post_init__(self) -> None:
        for name, given in (("known", self.known), ("questions", self.questions)):
            if not (given is None or isinstance(given, Mapping)):
                raise BadInput(f"{name}= takes a mapping by name, not {given!r}.")
        number(self.shared, "shared", 0, 1)
        trials, known = require_one_learner(Trials.of(self.trials)), dict(self.known or {})
        mentioned = trials.names or [key for key in known if not isinstance(key, tuple)]
        objects = as_objects(mentioned if self.objects is None else self.objects)
        listed = {str(label): as_question(asked) for label, asked in (self.questions or {}).items()}
        vars(self).update(
            trials=trials,
            training=_as_series(self.training),
            objects=objects,
            known=known,
            questions={name: name for name in objects if name != EFFECT} | listed,
        )
        vars(self)["structures"] = as_structures(self.structures, objects, self.has_variables)

    def replace(self, **changes: Any) -> Condition:
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)

    def after(self, count: int) -> Condition:
        """The condition as it stood after ``count`` test trials, with all of its objects."""
        if not (isinstance(count, Integral) and 0 <= count <= len(self.trials)):
            raise BadInput(f"after is {count}, but there are {len(self.trials)} test trials.")
        if count == len(self.trials):
            return self
        upcoming = self.system.trials.unobserved() if self.has_variables else None
        return self.replace(trials=self.trials.head(count), upcoming=upcoming)

    # What was asked.

    @property
    def asked(self) -> list[str]:
        """A design asks the labels that are listed, or else every object or every link."""
        if self.structures:
            return list(self.structures)
        listed = [
            label
            for label, question in self.questions.items()
            if not (label in self.objects and question == label)
        ]
        if listed:
            return listed
        if EFFECT in self.objects or not self.has_variables:
            return list(self.questions)
        forced = [set(dict(trial.do)) for trial in self.system.trials.observations]
        effects = [name for name in self.objects if name not in set.intersection(*forced)]
        return [f"{x}->{y}" for y in effects for x in self.objects if x != y]

    def label(self, text: str) -> str:
        """The condition's own label for what a response's ``object`` spells in any other way.

        >>> Condition("AB+", structures="all").label("{B, A}")
        'AB'
        """
        if text in self.structures or text in self.questions:
            return text
        if found := self.structure_label(text):
            return found
        if link := self._link_in(text):
            return "->".join(link)
        mend = "List it in the condition's objects=, questions= or structures=."
        if parse_links(text) is None:
            require_known([text], [*self.questions, *self.structures], mend=mend)
        # The label that looks most like one graph is another graph, so none is suggested.
        raise UnknownName(
            f"{text!r} is no link among {listing(self.objects)}, and no structure that was "
            f"offered. {mend}"
        )

    def structure_label(self, text: str) -> str | None:
        """The label of the offered structure that this text spells, if there is one."""
        spelt = spelling(text) if self.structures else None
        return None if spelt is None else self._labels_by_spelling.get(spelt)

    def question(self, label: str) -> Question:
        """What a label in the responses' ``object`` column asks."""
        label = self.label(label)
        if label in self.structures:
            return Structure(self.structures[label])
        if label in self.questions:
            return self.questions[label]
        cause, effect = label.split("->")
        return cause, effect

    @cached_property
    def _labels_by_spelling(self) -> dict[Spelling, str]:
        return labels_by_spelling(self.structures)

    def _link_in(self, text: str) -> Link | None:
        """The link, if the text is one arrow between two of the condition's variables."""
        links = parse_links(text) or {}
        if list(links.values()) != [True]:
            return None
        (link,) = links
        return link if set(link) <= {*self.objects, EFFECT} else None

    # What was seen.

    @cached_property
    def system(self) -> System:
        """The test objects and trials, as a theory meets them."""
        trials = self.trials if self.upcoming is None else self.trials.pooled() + self.upcoming
        return System(self.objects, trials, self.known)

    @property
    def has_variables(self) -> bool:
        """Whether the trials are rows of a table of variables."""
        return bool(self.system.trials.observations)

    @cached_property
    def exposure(self) -> Exposure:
        """Equal for conditions in which the same was seen, whatever was asked."""
        trials = self.system.trials
        test = (
            tuple(trials.rows()),
            trials.hidden,
            tuple(self.objects),
            tuple(self.objects.types.items()),
            repr(self.objects.features.to_dict("list")) if self.objects.has_features else "",
            frozenset(self.known.items()),
        )
        return Exposure(test, tuple(step.exposure for step in self.training), self.shared)

    def posterior(
        self, theory: Theory, inferred: dict[Hashable, Posterior] | None = None
    ) -> Posterior:
        """What a theory believes after the training and the test trials.

        ``inferred`` keeps this theory's posteriors, for other conditions to reuse.
        """
        inferred = {} if inferred is None else inferred
        so_far: tuple[Hashable, ...] = ()
        posterior = None
        for step in (*self.training, self):
            so_far += (step.exposure.test, step.shared)
            if so_far not in inferred:
                prior = theory if posterior is None else posterior.transfer(step.shared)
                trials = step.system.trials
                inferred[so_far] = infer(prior, trials, objects=step.objects, known=step.known)
            posterior = inferred[so_far]
        return inferred[so_far]

    def __hash__(self) -> int:
        return hash(self.exposure)

    def __eq__(self, other: object) -> bool:
        if not (isinstance(other, Condition) and self.exposure == other.exposure):
            return False
        if self.questions != other.questions or self.structures != other.structures:
            return False
        steps = zip((*self.training, self), (*other.training, other))
        return all(_same_extra(ours.trials, theirs.trials) for ours, theirs in steps)

    def __repr__(self) -> str:
        if not self.training:
            return f"Condition({self.trials!r})"
        before = sum(len(step.trials) for step in self.training)
        return f"Condition({self.trials!r}, after training on {counted(before, 'trial')})"


def _same_extra(first: Trials, second: Trials) -> bool:
    """Whether two records have the same other columns, which a baseline may read."""
    if first.extra is None or second.extra is None:
        return first.extra is second.extra
    return first.extra.reset_index(drop=True).equals(second.extra.reset_index(drop=True))


def _as_series(training: Any) -> tuple[Condition, ...]:
    """The training as a flat series of conditions that have no training of their own."""
    if training is None:
        return ()
    several = isinstance(training, list | tuple) and all(
        isinstance(step, Condition | Trials | str) for step in training
    )
    steps: Iterable[Any] = training if several else [training]
    series: list[Condition] = []
    for step in steps:
        if not isinstance(step, Condition):
            series.append(Condition(step))
        elif step.training:
            series += [*step.training, step.replace(training=())]
        else:
            series.append(step)
    return tuple(series)
