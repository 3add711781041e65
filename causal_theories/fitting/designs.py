"""What the episodes with one system have in common, and how a learner answers its questions.

A learner gives a probability to each structure. Every question that it can answer is a mean of some
value over those structures: whether it is the one offered, whether it has a link, or how likely it
makes an outcome.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import BadInput, require_known
from ..evidence.kinds import Observation, Placement, Trial
from ..evidence.names import EFFECT
from ..evidence.notation import Link
from ..evidence.tests import placed_names
from ..evidence.trials import Trials
from ..forms import NoisyOr
from ..inference import Posterior
from ..learners.structure_table import PREVENTIVE, History, StructureTable
from ..numerics import Array, require_within
from ..theories.base import Theory
from ..theories.blickets.theory import BlicketTheory
from ..theories.graphs.theory import GraphTheory
from .conditions import Condition
from .questions import Prediction, Prevents, Query, Question, is_about_link
from .signs import probability_of_prevention
from .structures import spelling

_MOST_TRIALS = 2000  # in an episode: each moment holds the trials before it
_KEPT_TABLES = 4  # theories, for each design: rival models often share one
_SAME_SIGNS = 1e-3  # a gap in the prior probability of prevention that is only quadrature's

# These list the structures for a learner that has no theory. Their probabilities are never used.
_ALL_DAGS = GraphTheory(form=NoisyOr(0.5, 0.5))
_ALL_SETS_OF_CAUSES = BlicketTheory(NoisyOr(0.5, 0.5))


def design_key(condition: Condition) -> Hashable:
    """Equal for conditions that differ only in their test trials, and in what was rated."""
    exposure, claims = condition.exposure, condition.structures.values()
    offered = tuple(each if isinstance(each, frozenset | str) else id(each) for each in claims)
    setting = (exposure.test[1:], exposure.training, exposure.shared)  # type: ignore[index]
    return setting, condition.has_variables, tuple(condition.structures), offered


class Design:
    """The conditions that have one `design_key`. ``condition`` is the first of them.

    Attributes
    ----------
    codes
        The place of each distinct trial, among which are the outcomes that people predicted.
    offered
        The place of each structure's label.
    """

    def __init__(self, condition: Condition) -> None:
        self.condition = condition
        self.codes: dict[Trial, int] = {}
        self.offered = {label: place for place, label in enumerate(condition.structures)}
        self._tables: list[tuple[Theory | None, Tabulated]] = []

    def code(self, trial: Trial) -> int:
        """A trial's place, which it gets now if it has none. All come before any table is made."""
        return self.codes.setdefault(trial, len(self.codes))

    def history(self, condition: Condition) -> History:
        """A condition's trials, by their places."""
        mend = "Split it into episodes, or fit a theory."
        what = "A learner would follow an episode of {} trials"
        require_within(len(condition.trials), _MOST_TRIALS, what, mend)
        return tuple(map(self.code, condition.trials))

    def tabulated(self, theory: Theory | None, inferred: dict[Hashable, Posterior]) -> Tabulated:
        """A theory's structures in this design. ``inferred`` is as in `Condition.posterior`."""
        for known, found in self._tables:
            with suppress(ValueError):  # a field that is an array has no plain equality
                if known is theory or known == theory:
                    return found
        found = Tabulated(self, self._table(theory, inferred))
        self._tables = [(theory, found), *self._tables][:_KEPT_TABLES]
        return found

    def _table(self, theory: Theory | None, inferred: dict[Hashable, Posterior]) -> StructureTable:
        condition, trials = self.condition, list(self.codes)
        if theory is None:
            is_graph = condition.has_variables and EFFECT not in condition.objects
            theory = _ALL_DAGS if is_graph else _ALL_SETS_OF_CAUSES
        elif condition.training:
            *before, last = condition.training
            trained = last.replace(training=before).posterior(theory, inferred)
            theory = trained.transfer(condition.shared)
        own = condition.system.trials
        seen = [*own.distinct, *(trial for trial in trials if not isinstance(trial, _Outcome))]
        blank = Trials.coded(dict.fromkeys(seen), [], [], own.names, own.hidden).unobserved()
        return StructureTable(theory, condition.system._replace(trials=blank), trials)

    def __getstate__(self) -> dict[str, Any]:
        """What can be computed again is not sent to workers."""
        return vars(self) | {"_tables": []}


class _Outcome(Observation):
    """A predicted value of one variable. Unlike a trial, it need not mention every variable."""

    __slots__ = ()


def predicted_trial(question: Question) -> Trial | None:
    """The outcome whose probability a question asks for, if it is that kind of question."""
    if isinstance(question, Query):
        return _Outcome(question.do, ((question.variable, 1),))
    if not isinstance(question, Prediction) or question.option is not None or question.details:
        return None
    if isinstance(question.test, str | list | tuple | set | frozenset):
        return Placement(placed_names(question.test), True)
    return None


class Tabulated:
    """A theory's table in one design, with each question's value in each of its structures."""

    def __init__(self, design: Design, table: StructureTable) -> None:
        self.design, self.table = design, table
        self._values: dict[Question, Array] = {}

    @cached_property
    def matches(self) -> list[list[int]]:
        """For each offered structure, the table's structures that it stands for."""
        table, claims = self.table, self.design.condition.structures
        spellings = {label: spelling(claim) for label, claim in claims.items()}
        # An arrow leaves the sign open, unless a preventive link was on offer too.
        signed = any(prevents for spelt in spellings.values() for _, prevents in spelt or ())
        words: Mapping[bool, str | bool] = {True: "preventive", False: True}
        if signed:
            words = {True: "preventive", False: "generative"}
        found = []
        for label, spelt in spellings.items():
            if isinstance(claims[label], str) and claims[label] in table.names:
                found.append([i for i, name in enumerate(table.names) if name == claims[label]])
            elif spelt is None:
                raise BadInput(
                    f"A learner reports a set of links or a candidate, and {label!r} is neither. "
                    "Give structures= those, or fit a theory."
                )
            else:
                found.append(table.having({link: words[prevents] for link, prevents in spelt}))
        return found

    @cached_property
    def _pairs(self) -> tuple[Array, Array]:
        """Each offered structure's place beside each that it stands for."""
        pairs = [(i, place) for i, places in enumerate(self.matches) for place in places]
        offered, structures = np.array(pairs, int).reshape(-1, 2).T
        return offered, structures

    def offered(self, probabilities: Array) -> Array:
        """From (moments, the table's structures) to (moments, offered structures)."""
        offered, structures = self._pairs
        if self._is_one_to_one:
            return probabilities[:, structures]
        found = np.zeros((len(self.matches), len(probabilities)))
        np.add.at(found, offered, probabilities.T[structures])
        return found.T

    @cached_property
    def _is_one_to_one(self) -> bool:
        return all(len(places) == 1 for places in self.matches)

    def values(self, question: Question, label: str) -> Array:
        """The answer to a question about a link, in each structure."""
        if question not in self._values:
            self._values[question] = self._link_values(question, label)
        return self._values[question]

    def _link_values(self, question: Question, label: str) -> Array:
        table, bipolar = self.table, self.design.condition.bipolar
        about = question.cause if isinstance(question, Prevents) else question
        if not is_about_link(about):
            raise BadInput(
                f"A learner cannot answer {label!r}. It answers about structures, objects, links "
                "and outcomes. Fit a theory, or ask one of those."
            )
        (link,) = table.problems[0].resolve({about: True})
        signs = np.zeros(table.size)
        if link in table.links:
            signs = table.signs[:, table.links.index(link)].astype(float)
        if not (bipolar or isinstance(question, Prevents)):
            return np.abs(signs)
        self._require_marked_signs(link, signs)
        if isinstance(question, Prevents):
            return -signs if bipolar else (signs == PREVENTIVE).astype(float)
        return signs

    def _require_marked_signs(self, link: Link, signs: Array) -> None:
        """Under a form such as `NoisyAndNot`, a link prevents with no mark in its structure."""
        table = self.table
        marked = np.exp(table.log_prior) @ (signs == PREVENTIVE)
        prior = Posterior(table.theory, table.system)
        if abs(probability_of_prevention(prior, link) - marked) > _SAME_SIGNS:
            raise BadInput(
                f"A learner takes the sign of {link} from its structure, but here the form decides "
                "it. Use Relation(..., sign=), or fit the theory itself."
            )

    def require_outcome(self, code: int) -> None:
        """Refuse a predicted outcome that the theory does not have."""
        trial, problem = self.table.trials[code], self.table.problems[0]
        require_known(trial.names, problem.variables, "object or variable")
        row = problem.observation(trial)
        for name, _ in row.seen:
            problem.states(name)  # which refuses a variable that is a number
        if forced := dict(row.do).keys() & dict(row.seen).keys():
            raise BadInput(f"{min(forced)!r} is both forced and predicted. Ask about another.")
