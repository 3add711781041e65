"""What the problems over mechanisms have in common: their evidence, links and variables."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..errors import BadInput, require_known
from ..evidence.kinds import Observation, Trial
from ..evidence.names import EFFECT
from ..evidence.notation import Link
from ..integration.space import squashed
from ..mechanisms.influence import NO_LINK, contradicts, signs_of
from ..mechanisms.likelihood import TrialLikelihoods
from ..mechanisms.outline import Conditionals, Outline
from ..networks.hypothesis import digraph
from ..networks.tables import Tables
from ..numerics import Array
from .abilities import ChecksWithPgmpy, HasMagnitudes, Reusable
from .problem import Bound, Known, Problem, Structure, resolved_links, sole_effect
from .system import Objects, System

if TYPE_CHECKING:
    from networkx import DiGraph


def objects_to_explain(system: System) -> Objects:
    """The objects that a theory's mechanisms may refer to. A column for the effect is not one."""
    objects = system.objects
    return objects.with_features(objects.features.drop(EFFECT)) if EFFECT in objects else objects


class SystemEvidence:
    """One system's trials and known links, laid out for its outline."""

    def __init__(self, outline: Outline, system: System) -> None:
        self.outline, self.system = outline, system
        self.variables = list(dict.fromkeys([*system.objects, *outline.causes]))
        if EFFECT in self.variables and EFFECT not in outline.causes:
            raise BadInput(f"The theory gives no mechanism for {EFFECT!r}. Return one for it.")
        self.effect = sole_effect(self.variables, outline.links)
        tally = system.trials.tally
        self.likelihoods = self.likelihoods_of(list(tally))
        self.repeats = np.array(list(tally.values()), float)
        self.known = resolved_links(system.known, self.variables, self.effect)

    def observation(self, trial: Trial) -> Observation:
        """A trial as values of variables."""
        return trial.as_observation(self.system.objects, self.effect, self.variables)

    def likelihoods_of(self, trials: Sequence[Trial]) -> TrialLikelihoods:
        """What gives the likelihood of any trials about this system."""
        return TrialLikelihoods(self.outline, [self.observation(trial) for trial in trials])

    def log_agreement(self, kinds: Array, known: Known) -> Array:
        """For each known link, 0 where a hypothesis agrees with it and -inf where not."""
        rows = dict(zip(self.outline.links, kinds))
        logs = np.zeros((len(known), kinds.shape[1]))
        for log_row, (link, value) in zip(logs, known.items()):
            kind = rows.get(link, np.full(len(log_row), NO_LINK))
            log_row[contradicts(kind, value)] = -np.inf
        return logs


class MechanismsProblem(Problem, ChecksWithPgmpy, HasMagnitudes, Reusable):
    """A subclass calls `adopt`, and defines `link_kinds`, `mechanisms` and the sums."""

    evidence: SystemEvidence

    def adopt(self, evidence: SystemEvidence) -> None:
        """Set the attributes that follow from an outline."""
        self.evidence, outline = evidence, evidence.outline
        self.variables, self.effect = evidence.variables, evidence.effect
        self.links = self.preventable = outline.links
        self.inputs = outline.inputs
        self.numeric = [name for name, states in outline.states.items() if states is None]
        if objects := self.system.objects:
            made_up = {cause for cause, _ in outline.links} - {*objects, self.effect}
            self.hidden = [name for name in self.variables if name in made_up]

    @abstractmethod
    def link_kinds(self, structure: Structure) -> Sequence[int]:
        """The kind of each of the problem's links in one structure."""

    @abstractmethod
    def mechanisms(self, theory: Bound, structure: Structure) -> tuple[Outline, Conditionals]:
        """Those of one structure."""

    def signs(self, structure: Structure) -> dict[Link, str]:
        """The sign of each link that a structure has."""
        return signs_of(self.links, self.link_kinds(structure))

    def links_of(self, structure: Structure) -> list[Link]:
        return list(self.signs(structure))

    def tables(self, theory: Bound, structure: Structure) -> Tables:
        outline, conditionals = self.mechanisms(theory, structure)
        return outline.tables(conditionals, self.signs(structure))

    def states(self, variable: str) -> Sequence[Hashable]:
        require_known([variable], self.variables, "variable")
        return self.evidence.outline.finite_states(variable)

    def simulate(
        self, theory: Bound, structure: Structure, tests: Sequence[Trial], rng: np.random.Generator
    ) -> list[Trial]:
        outline, conditionals = self.mechanisms(theory, structure)
        asked = [self.observation(test) for test in tests]
        rows = outline.simulate(conditionals, self.signs(structure), asked, rng)
        # A record that even named a made-up variable would make it an object for the next learner.
        rows = [
            row._replace(seen=tuple(v for v in row.seen if v[0] not in self.hidden)) for row in rows
        ]
        return [test.completed(row, self.effect) for test, row in zip(tests, rows)]

    def graph(self, structure: Structure) -> DiGraph:
        edges = [(*link, {"sign": sign}) for link, sign in self.signs(structure).items()]
        graph = self.system.marked(digraph(self.variables, edges))
        for name in self.hidden:
            graph.nodes[name]["hidden"] = True
        return graph

    def as_chances(self, logs: Array) -> Array:
        """Log-probabilities, or log densities, as numbers from 0 to 1."""
        return squashed(logs)[0] if self.numeric else np.exp(np.minimum(logs, 0))
