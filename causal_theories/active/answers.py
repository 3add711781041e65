"""The answers of a game: how they are written, and how much credit each earns."""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import BadInput, ImpossibleEvidence, TooLarge, require_known
from ..evidence.names import label, natural_order
from ..evidence.notation import Link, label_links
from ..evidence.trials import Trials
from ..inference import Posterior
from ..inference.claims import links_in
from ..networks.hypothesis import Hypothesis
from ..numerics import Array
from ..theories.problem import Known
from .focus import FunctionValue, by_value
from .hypothesis_space import HypothesisSpace, read_structure
from .scoring import TabulatedPosterior
from .testspace import TestSpace
from .weights import possible

_TIED = 1e-9  # answers whose probabilities are this close, as a ratio, are equally good


class StructureAnswers:
    """An answer is a structure: a candidate's name, or which links exist and with what signs."""

    wording = ""  # of the question, where it is not the usual one

    def __init__(self, prior: Posterior, space: TestSpace) -> None:
        self.prior, self.space = prior, space
        self._problems = [belief.problem for belief in prior.average.all]

    @cached_property
    def hypotheses(self) -> HypothesisSpace:
        """Listed only when needed, so that a game can be larger than any list."""
        return HypothesisSpace(TabulatedPosterior(self.prior.average))

    @cached_property
    def classes(self) -> Array:
        """A number for each hypothesis, which those with the same answer share."""
        return self.hypotheses.answers

    @cached_property
    def candidates(self) -> dict[str, Known]:
        """The links of each structure that has a name."""
        return {
            name: links_in(self.prior.average, problem.graph(name))
            for problem in self._problems
            for name in problem.names
        }

    @cached_property
    def are_causes(self) -> bool:
        """Whether every link that may exist leads from a placed object to the effect."""
        return all(self._from_objects(problem.links) for problem in self._problems)

    def _from_objects(self, links: Iterable[Link]) -> bool:
        space = self.space
        return space.placing and all(a in space.objects and b == space.effect for a, b in links)

    @cached_property
    def signs_in_doubt(self) -> set[Link]:
        """The links that may have either sign."""
        preventable = {link for problem in self._problems for link in problem.preventable}
        if not preventable:
            return set()
        try:
            tables = self.hypotheses.tables
        except TooLarge:
            return preventable
        generative, preventive = set(), set()
        for table in tables:
            for link, has, prevents in zip(table.problem.links, table.has_link.T, table.prevents.T):
                if prevents.any():
                    preventive.add(link)
                if (has & ~prevents).any():
                    generative.add(link)
        return generative & preventive

    def described(self) -> list[str]:
        """A line for each of the `candidates`."""
        return [f"{name}: {label_links(links)}" for name, links in self.candidates.items()]

    def read(self, given: Any) -> str | Known:
        """An answer or a truth, as a name or as links."""
        return read_structure(self.prior.average, given)

    def write(self, answer: str | Known) -> str:
        """In the words that ``reported=`` takes."""
        if isinstance(answer, str):
            return answer
        places = {name: place for place, name in enumerate(self.prior.average.variables)}
        links = sorted(answer, key=lambda link: (places[link[0]], places[link[1]]))
        is_plain = not self.candidates and "preventive" not in answer.values()
        if is_plain and self.are_causes and self._from_objects(links):
            return label([cause for cause, _ in links])
        return label_links({link: answer[link] for link in links})

    def credit(self, answer: str | Known, truth: Hypothesis) -> float:
        """1 for the true structure, or else 0. Links that several candidates have earn a share."""
        true = self.read(truth)
        if isinstance(answer, str) and isinstance(true, str):
            return float(answer == true)
        said = self.candidates[answer] if isinstance(answer, str) else answer
        if not isinstance(true, str):
            return float(self._agree(said, true))
        fitting = [name for name, links in self.candidates.items() if self._agree(said, links)]
        return 1 / len(fitting) if true in fitting else 0.0

    def _agree(self, said: Known, true: Known) -> bool:
        """A link with no sign is generative, unless the theory leaves it no choice."""
        if said.keys() != true.keys():
            return False
        for link, sign in said.items():
            has_sign = isinstance(sign, str) or link in self.signs_in_doubt
            if has_sign and (sign == "preventive") != (true[link] == "preventive"):
                return False
        return True

    def each(self) -> list[Hypothesis]:
        """A hypothesis for each answer that the prior allows."""
        return list(map(self.hypotheses.hypothesis, self.firsts()))

    def firsts(self) -> list[int]:
        """The numbers of those hypotheses."""
        allowed = np.flatnonzero(possible(self.hypotheses.log_priors))
        _, firsts = np.unique(self.classes[allowed], return_index=True)
        return sorted(allowed[firsts].tolist())

    def observer_credit(self, trials: Trials, truth: Hypothesis) -> float:
        """The credit for the most probable structure after these trials. Ties share it."""
        try:
            posterior = TabulatedPosterior(self.prior.update(trials).average)
        except ImpossibleEvidence:
            return 0.0
        masses = np.bincount(self.classes, np.exp(self.hypotheses.log_masses(posterior)))
        is_best = masses > masses.max() * (1 - _TIED)
        is_true = np.bincount(self.classes, self._agreeing_with(truth)) > 0
        return float(is_true[is_best].mean())

    def _agreeing_with(self, truth: Hypothesis) -> Array:
        return self.hypotheses.having(truth)


class Question(StructureAnswers):
    """An answer is one of the values that a user's function of a hypothesis takes, held as text."""

    def __init__(self, prior: Posterior, space: TestSpace, function: Any) -> None:
        if not callable(function):
            raise BadInput(f"question= takes a function of a hypothesis, not {function!r}.")
        super().__init__(prior, space)
        self.function = function
        self.wording = (function.__doc__ or "").strip() if inspect.isfunction(function) else ""
        self.classes = FunctionValue(function)(self.hypotheses.tables)
        self._texts: dict[Hashable, str] = {}
        self._numbers: dict[str, int] = {}
        for place in self.firsts():
            value = by_value(function(self.hypotheses.hypothesis(place)))
            self._texts[value] = _as_text(value)
            self._numbers[_as_text(value)] = self.classes[place]
        if len(self._numbers) < len(self._texts):
            raise BadInput("Two answers to question= are spelt alike. Return text that differs.")
        self.candidates = {text: {} for text in self._numbers}
        self.are_causes, self.signs_in_doubt = False, set()

    def described(self) -> list[str]:
        return list(self.candidates)

    def read(self, given: Any) -> str:
        if isinstance(given, Hypothesis):
            value = by_value(self.function(given))
            return self._texts.get(value, _as_text(value))  # a truth may be outside the theory
        text = self._texts.get(by_value(given), given)
        require_known([str(text)], self._numbers, "answer")
        return str(text)

    def _agreeing_with(self, truth: Hypothesis) -> Array:
        return self.classes == self._numbers.get(self.read(truth), -1)


def full_name(hypothesis: Hypothesis) -> str:
    # This has no docstring, since a question's docstring is its wording.
    return ": ".join(filter(None, [hypothesis.theory, hypothesis.name]))


def _as_text(value: Hashable) -> str:
    if isinstance(value, frozenset):
        return "{" + ", ".join(natural_order(map(_as_text, value))) + "}"
    if isinstance(value, tuple):
        return "(" + ", ".join(map(_as_text, value)) + ")"
    return str(value)
