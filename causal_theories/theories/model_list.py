"""The problem of a list of `CausalModel`: a theory yields them, or they are its candidates.

For each value of the theory's parameters the list is laid out once, as `Alternatives`. A sum then
costs models × trials array operations for each value.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from ..errors import BadInput
from ..evidence.kinds import Observation, Trial
from ..integration.space import Space
from ..mechanisms.alternatives import Alternatives
from ..mechanisms.influence import NO_LINK, PREVENTIVE, merged_kinds
from ..mechanisms.likelihood import OutcomeMean, small_tests
from ..mechanisms.outline import Conditionals, Outline, as_conditionals
from ..networks.hypothesis import Hypothesis
from ..networks.tables import Table, Tables
from ..networks.twins import TwinQuestion
from ..numerics import BLOCK, NO_ROWS, Array, log, most_floats, normalised, require_within, stacked
from .abilities import HasJointTable, Mean, SumsTwins
from .joint_table import ALL, JointTable
from .mechanistic import MechanismsProblem, SystemEvidence, objects_to_explain
from .problem import Bound, Solution, Structure
from .system import System

if TYPE_CHECKING:
    from networkx import DiGraph

    from .belief import Belief

Lister = Callable[[Bound], Mapping[str, Hypothesis]]
"""From a theory with one plain value in each field, to its hypotheses by name."""

_Rows = Callable[[Conditionals], Array]  # gives (rows, batch)

_MOST_MODELS = 2_500_000  # over all the values of the parameters: some minutes of Python
_KEPT_SHARE = 1 / 4  # of the floats that an engine may hold, for the lists already laid out
_FLOATS_PER_MODEL = 100  # what Python takes to hold one
_LINK_PROBES = 16  # values of the parameters at which the links are read
_WATCHED_MODELS = 16  # that show the integrator where the parameters matter


class _Layout(NamedTuple):
    """The list at one value of the parameters."""

    hypotheses: Mapping[str, Hypothesis]
    log_priors: Array
    alternatives: Alternatives


class ModelList:
    """A theory's models about some objects, at any values of its parameters.

    Attributes
    ----------
    first
        The list at a typical value. At every other value it has the same names and outline.
    """

    def __init__(
        self, theory: Bound, lister: Lister, first: Mapping[str, Hypothesis], system: System
    ) -> None:
        self.theory, self.lister, self.objects = theory, lister, objects_to_explain(system)
        self.places = {name: place for place, name in enumerate(first)}
        self.first = self._laid_out(first)
        self.outline = self.first.alternatives.outline
        self.small_tests = small_tests(self.outline) if theory.slots else None
        self._kept: dict[bytes, _Layout] = {} if theory.slots else {b"": self.first}

    def _laid_out(self, hypotheses: Mapping[str, Hypothesis]) -> _Layout:
        models = {name: _mechanisms(each) for name, each in hypotheses.items()}
        priors = np.array([each.prior for each in hypotheses.values()])
        return _Layout(hypotheses, log(priors / priors.sum()), Alternatives(models, self.objects))

    def at(self, theory: Bound) -> Iterator[_Layout]:
        """The list at each of a batch of values."""
        paths = [slot.path for slot in self.theory.slots]
        for values in stacked([NO_ROWS, *(theory.value_at(path)[None] for path in paths)]).T:
            layout = self._kept.get(values.tobytes())
            if layout is None:
                found = self.lister(self.theory.bound(dict(zip(paths, values.tolist()))))
                layout = self._checked(found)
                size = layout.alternatives.floats + _FLOATS_PER_MODEL * len(found)
                if len(self._kept) * size < _KEPT_SHARE * most_floats():
                    self._kept[values.tobytes()] = layout
            yield layout

    def _checked(self, found: Mapping[str, Hypothesis]) -> _Layout:
        if found.keys() == self.places.keys():
            layout = self._laid_out({name: found[name] for name in self.places})
            outline = layout.alternatives.outline
            if (outline.causes, outline.states) == (self.outline.causes, self.outline.states):
                return layout
        raise BadInput(
            f"{type(self.theory).__name__} must yield the same models, with the same causes, for "
            "every value of its parameters. Give a hypothesis prior=0 where it does not apply."
        )

    def evaluate(self, theory: Bound, models: Array, function: _Rows, floats: int) -> Array:
        """A function of some models' mechanisms, as (rows, models, batch).

        It takes about ``floats`` numbers for each model, so it is given a part of them at a time.
        """
        size, columns = max(1, BLOCK // (1 + floats + len(self.outline.links))), []
        for layout in self.at(theory):
            parts = []
            for some in np.array_split(models, math.ceil(len(models) / size)):
                rows = function(layout.alternatives.conditionals(some))
                parts.append(np.broadcast_to(rows, (len(rows), len(some))))
            columns.append(np.hstack(parts))
        return np.stack(columns, axis=-1)

    def log_priors(self, theory: Bound, models: Array) -> Array:
        """As (models, batch)."""
        return np.array([layout.log_priors[models] for layout in self.at(theory)]).T

    @cached_property
    def kinds(self) -> Array:
        """As (links, models). A link belongs to a model, so it is read across the whole prior."""
        theory = Space([self.theory.slots]).spread(self.theory, _LINK_PROBES)
        models = np.arange(len(self.places))
        work = self.outline.link_work(self.first.alternatives.conditionals(models))
        kinds = self.evaluate(theory, models, self.outline.link_kinds, work)
        kinds = merged_kinds(np.where(self.log_priors(theory, models) > -np.inf, kinds, NO_LINK))
        for place in np.flatnonzero(self.outline.has_cycle(kinds))[:1]:
            raise BadInput(f"{list(self.places)[place]!r} has a cycle. Remove one of its links.")
        return kinds


def _mechanisms(hypothesis: Hypothesis) -> Mapping[str, object]:
    if hypothesis.model is None:
        raise BadInput(
            f"{hypothesis.name!r} must be a CausalModel for every value of the parameters."
        )
    return hypothesis.model.mechanisms


class ModelsProblem(MechanismsProblem, HasJointTable, SumsTwins):
    """A structure is a model's name."""

    method = "networks"
    smooth = False
    costly_values = True

    def __init__(self, models: ModelList, system: System) -> None:
        super().__init__(models.theory, system)
        self.models, self.names, self.count = models, list(models.places), len(models.places)
        self.adopt(SystemEvidence(models.outline, system))
        self.footprint = self.count

    def rebuilt(self, system: System) -> Self:
        other = copy.copy(self)
        other.system, other.evidence = system, SystemEvidence(self.models.outline, system)
        return other

    def check(self, probe: Callable[[], Bound], nodes: float) -> None:
        require_within(
            nodes * self.count,
            _MOST_MODELS,
            "Integrating this theory's parameters builds about {} models",
            "Fix a parameter, give it a Discrete prior, or write the theory with generate.",
        )

    def structures(self) -> Iterator[Structure]:
        return iter(self.names)

    def _places(self, names: Sequence[str]) -> Array:
        return np.array([self.models.places[name] for name in names], np.intp)

    def _log_priors(self, theory: Bound, models: Array) -> Array:
        known = self.evidence.log_agreement(self.models.kinds[:, models], self.evidence.known)
        return self.models.log_priors(theory, models) + known.sum(0)[:, None]

    def _log_joints(self, theory: Bound, models: Array) -> Array:
        if not len(models):
            return NO_ROWS
        likelihoods, repeats = self.evidence.likelihoods, self.evidence.repeats[:, None]

        def total(conditionals: Conditionals) -> Array:
            return (likelihoods(conditionals) * repeats).sum(0, keepdims=True)

        logs = self.models.evaluate(theory, models, total, likelihoods.floats)[0]
        return self._log_priors(theory, models) + logs

    def log_prior(self, theory: Bound, structures: Sequence[Structure]) -> Array:
        return self._log_priors(theory, self._places(structures))

    def log_joint(self, theory: Bound, structures: Sequence[Structure]) -> Array:
        return self._log_joints(theory, self._places(structures))

    def solve(self, theory: Bound, marginals: bool = True) -> Solution:
        total, shares = normalised(self._log_joints(theory, np.arange(len(self.names))), axis=0)
        links = (self.models.kinds != NO_LINK) @ shares if marginals else NO_ROWS
        return Solution(total, links, self.chances(theory))

    def chances(self, theory: Bound) -> Array:
        if self.models.small_tests is None:
            return NO_ROWS
        models = np.arange(0, len(self.names), math.ceil(len(self.names) / _WATCHED_MODELS))
        logs = [self.models.log_priors(theory, models)]
        for tests in (self.evidence.likelihoods, self.models.small_tests):
            found = self.models.evaluate(theory, models, tests, tests.floats)
            logs.append(found.reshape(-1, found.shape[-1]))
        return self.as_chances(np.vstack(logs))

    def outcome_mean(self, variable: str, trial: Observation) -> Mean:
        means = OutcomeMean(self.models.outline, variable, trial)
        return self._mean(means, means.floats)

    def twin_chances(self, question: TwinQuestion) -> Mean:
        outline = self.models.outline
        twin = outline.twin(question)
        return self._mean(partial(outline.twin_chances, twin), twin.floats)

    def _mean(self, function: _Rows, floats: int) -> Mean:
        models = np.arange(len(self.names))

        def mean(theory: Bound) -> Array:
            shares = normalised(self._log_joints(theory, models), axis=0)[1]
            return (self.models.evaluate(theory, models, function, floats) * shares).sum(1)

        return mean

    def joint_table(self, belief: Belief, log_share: float) -> JointTable:
        return _ModelsJointTable(belief, log_share, self)

    # One model.

    def link_kinds(self, structure: Structure) -> Sequence[int]:
        return self.models.kinds[:, self.models.places[structure]].tolist()

    def _own(self, layout: _Layout, name: str) -> tuple[Outline, Conditionals]:
        conditionals = as_conditionals(_mechanisms(layout.hypotheses[name]))
        return Outline(conditionals, self.models.objects), conditionals

    def mechanisms(self, theory: Bound, structure: Structure) -> tuple[Outline, Conditionals]:
        (layout,) = self.models.at(theory)
        return self._own(layout, structure)

    def tables(self, theory: Bound, structure: Structure) -> Tables:
        each = []
        for layout in self.models.at(theory):
            outline, conditionals = self._own(layout, structure)
            each.append(outline.tables(conditionals, self.signs(structure)))
        return (
            each[0]
            if len(each) == 1
            else {name: _joined([t[name] for t in each]) for name in each[0]}
        )

    def graph(self, structure: Structure) -> DiGraph:
        graph = super().graph(structure)
        own = {*self.models.objects, *_mechanisms(self.models.first.hypotheses[structure])}
        graph.remove_nodes_from(set(graph) - own)
        return graph


def _joined(tables: Sequence[Table]) -> Table:
    values = np.concatenate([table.values for table in tables], axis=-1)
    return tables[0]._replace(values=values, noise=None)


class _ModelsJointTable(JointTable):
    def __init__(self, belief: Belief, log_share: float, problem: ModelsProblem) -> None:
        super().__init__(belief, log_share)
        self.whole = problem

    def log_likelihoods(self, trials: Sequence[Trial], nodes: slice = ALL) -> Array:
        likelihoods, models = self.whole.evidence.likelihoods_of(trials), np.arange(self.size)
        return self.whole.models.evaluate(
            self.theory(nodes), models, likelihoods, likelihoods.floats
        )

    @cached_property
    def has_link(self) -> Array:
        return self.whole.models.kinds.T != NO_LINK

    @cached_property
    def prevents(self) -> Array:
        return self.whole.models.kinds.T == PREVENTIVE
