"""The problem of one effect and many possible causes, and the choice of its engine."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import combinations, compress
from typing import Any

import numpy as np

from ...errors import BadInput, TooLarge
from ...evidence.kinds import Placement, Trial
from ...evidence.names import EFFECT, label
from ...networks.tables import Table, Tables, signed_tables
from ...numerics import MAX_WORK, NO_ROWS, Array, most_floats, require_within, restored
from ..abilities import ChecksWithPgmpy, HasJointTable, Samplable, Searchable, SumsOutcomeEntropy
from ..belief import Belief
from ..problem import Problem, Solution, Structure
from ..system import System
from . import enumeration
from .data import CauseData, DistinctTrial
from .factoring import Factored
from .joint_table import CausesJointTable
from .model import CauseModel
from .outcome_entropy import PlacementEntropy
from .particles import CauseParticles

_ALWAYS_ENUMERATED = 8
_WIDEST = (2**14, 2**4)  # the joint states past which a trial becomes a chain: each is tried
_BUCKET_COST = 25_000  # the interpreter's work for one variable, in array operations


class CausesProblem(
    Problem, ChecksWithPgmpy, Searchable, Samplable, HasJointTable, SumsOutcomeEntropy
):
    """For a theory with a ``form``, a ``base_rate``, ``min_causes`` and ``max_causes``.

    A structure is the frozenset of the objects that are causes.
    """

    effect: str
    method = "enumeration"
    factored: Factored | None = None

    def __init__(self, theory: Any, system: System) -> None:
        super().__init__(theory, system)
        self.effect = effect = _outcome_variable(system)
        self.objects = self.inputs = objects = [name for name in system.objects if name != effect]
        self.variables = [*objects, effect]
        self.links = [(name, effect) for name in objects]
        form = theory.form.only({effect: objects})
        if form is not theory.form:
            self.theory = theory.bound({("form",): form})
        links = self.resolve(system.known)
        self.refuted = any(
            value == "preventive" or (value and (to != effect or cause == effect))
            for (cause, to), value in links.items()
        )
        self.known = {c: bool(value) for (c, to), value in links.items() if to == effect != c}
        self.data = self._design()
        size = len(self.data.undecided)
        self.count = 2.0 ** min(size, 1000)
        self.footprint = 4 * (len(objects) + self.data.most_present + 1) + len(self.data.trials)
        self.chosen = size <= _ALWAYS_ENUMERATED

    def placement(self, trial: Trial) -> Placement:
        """A trial's placed objects and its outcome."""
        return trial.as_placement(self.effect)

    def _design(self) -> CauseData:
        known, theory = self.known, self.theory
        free = [name for name in self.objects if name not in known]
        places = {name: i for i, name in enumerate(free)}
        merged: dict[tuple[tuple[int, ...], tuple[str, ...], int], int] = {}
        for trial, repeats in self.system.trials.tally.items():
            names, outcome = self.placement(trial)
            if outcome is not None:
                scope = tuple(sorted([places[name] for name in names if name in places]))
                sure = tuple(sorted(filter(known.get, names))) if known else ()
                key = (scope, sure, int(outcome))
                merged[key] = merged.get(key, 0) + repeats
        rows = [DistinctTrial(*key, repeats) for key, repeats in merged.items()]
        total = len(self.objects)
        high = total if theory.max_causes is None else theory.max_causes
        causes = list(filter(known.get, known))
        return CauseData(self.effect, free, causes, total, rows, theory.min_causes, high)

    def check(self, probe: Callable[[], Any], nodes: float) -> None:
        if not self.chosen:
            theory = probe()
            self._choose(theory, CauseModel(self.data, theory), nodes)

    def _choose(self, theory: Any, model: CauseModel, nodes: float) -> None:
        """Take the cheaper of enumeration and elimination, or raise `TooLarge`."""
        cost, size = enumeration.cost(model, nodes), len(self.data.undecided)
        overhead = _BUCKET_COST * (1 + nodes // 2000)
        for widest in _WIDEST if cost > overhead * size else ():
            factored = Factored(model, widest)
            entries = factored.plan(nodes)
            work = overhead * len(factored.sizes) + 4 * entries * nodes
            if work < cost and entries <= most_floats():
                cost, self.factored, self.planned_for = work, factored, theory
                self.search_batch = max(1, int(most_floats() / entries))
            if cost < 1e8 or max((len(row.scope) for row in self.data.trials), default=0) <= 4:
                break
        require_within(
            cost,
            MAX_WORK * (1 + 9 * (nodes > 1e5)),
            f"An exact sum over {size} objects in these trials takes {{}} operations",
            "Give known= for some objects, or fix a parameter. With engine='auto', a form whose "
            "causes are all alike is sampled.",
        )
        self.chosen, self.method = True, "elimination" if self.factored else "enumeration"

    def factors_for(self, theory: Any, model: CauseModel, ranking: bool = False) -> Factored | None:
        """The factors for this batch, or None where enumeration is the engine."""
        if not self.chosen:
            self._choose(theory, model, model.batch)
        if not self.factored or (theory is self.planned_for and not ranking):
            return self.factored
        factored = Factored(model, self.factored.widest, ranking)
        entries = factored.plan(model.batch, self.factored)
        require_within(
            entries, most_floats(), "This needs tables of {} numbers", "Use fewer objects."
        )
        return factored

    def particles(self) -> CauseParticles | None:
        # A sweep visits each placement once for each of some thousands of particles.
        size = len(self.data.undecided) + sum(len(row.scope) for row in self.data.trials)
        if size > 250_000 or len(self.data.trials) + len(self.objects) > most_floats() / 2**13:
            raise TooLarge(
                f"There are {len(self.objects):,} objects and {len(self.data.trials):,} distinct "
                f"trials, with {size:,} placements. That is past exact reach, and the sampler's "
                f"limits are 250,000 placements and {most_floats() / 2**13:,.0f} objects and "
                "trials. Give known= for some objects, or split the trials."
            )
        return None if self.theory.form.individual else CauseParticles(self)

    def solve(self, theory: Any, marginals: bool = True) -> Solution:
        model = CauseModel(self.data, theory)
        factored = self.factors_for(theory, model)
        total, free = factored.solve(marginals) if factored else enumeration.solve(model, marginals)
        return Solution(
            total - np.inf if self.refuted else total,
            self.with_known(free) if marginals else NO_ROWS,
            model.chances() if self.theory.slots else NO_ROWS,
        )

    def chances(self, theory: Any) -> Array:
        return CauseModel(self.data, theory).chances()

    def with_known(self, free: Array) -> Array:
        """Add rows for the known objects to those of the undecided ones."""
        if not self.known:
            return free
        rows = np.zeros((len(self.objects), free.shape[1]))
        rows[[name not in self.known for name in self.objects]] = free
        rows[[self.known.get(name, False) for name in self.objects]] = 1
        return rows

    def structures(self) -> Iterator[Structure]:
        data = self.data
        for size in np.flatnonzero(data.allows(np.arange(len(data.undecided) + 1))).tolist():
            for chosen in combinations(data.undecided, size):
                yield frozenset([*chosen, *data.known_causes])

    def log_joint(self, theory: Any, structures: Sequence[Structure]) -> Array:
        bits = np.array([[name in s for name in self.data.undecided] for s in structures], float)
        joint = restored(CauseModel(self.data, theory).log_joint(bits))
        fits = [all((name in s) == value for name, value in self.known.items()) for s in structures]
        return np.where(np.array(fits)[:, None] & (not self.refuted), joint, -np.inf)

    def log_prior(self, theory: Any, structures: Sequence[Structure]) -> Array:
        blank = copy.copy(self)
        blank.data = dataclasses.replace(self.data, trials=[])
        return blank.log_joint(theory, structures)

    def from_bits(self, bits: Array) -> list[Structure]:
        """The structure of each row, which has a bit for each undecided object."""
        data = self.data
        return [
            frozenset([*compress(data.undecided, row), *data.known_causes]) for row in bits.tolist()
        ]

    def search(self, theory: Any, log_weights: Array, top: int) -> list[Structure]:
        model = CauseModel(self.data, theory)
        if factored := self.factors_for(theory, model, ranking=True):
            return self.from_bits(factored.search(log_weights, top))
        return self.from_bits(enumeration.search(model, log_weights, top))

    def draw(self, theory: Any, picks: Array, rng: np.random.Generator) -> list[Structure]:
        model = CauseModel(self.data, theory)
        if factored := self.factors_for(theory, model):
            return self.from_bits(factored.sample(picks, rng))
        return self.from_bits(enumeration.sample(model, picks, rng))

    def tables(self, theory: Any, structure: Structure) -> Tables:
        form = theory.form.at(self.effect, structure)
        # Placements are interventions, so the objects' own tables never enter a likelihood.
        placed = dict.fromkeys(self.objects, Table((), np.full((2, 1), 0.5)))
        return placed | signed_tables(
            {self.effect: form}, dict.fromkeys(self.links_of(structure), False)
        )

    def simulate(
        self, theory: Any, structure: Structure, tests: Sequence[Any], rng: np.random.Generator
    ) -> list[Any]:
        form = theory.form.at(self.effect, structure)
        placed = [self.placement(test)[0] for test in tests]
        on: Any = np.array([len(structure.intersection(names)) for names in placed])
        absent = len(structure) - on
        if form.individual:
            on = {cause: np.array([cause in names for names in placed], int) for cause in structure}
        outcomes = rng.random(len(tests)) < np.exp(form.response(on, absent)[1])
        return [Placement(tuple(names), seen) for names, seen in zip(placed, outcomes.tolist())]

    def joint_table(self, belief: Belief, log_share: float) -> CausesJointTable:
        return CausesJointTable(belief, log_share)

    def outcome_entropy(self, hidden: Collection[str]) -> PlacementEntropy:
        return PlacementEntropy(self)

    def links_of(self, structure: Structure) -> list[tuple[str, str]]:
        return [link for link in self.links if link[0] in structure]

    def label(self, structure: Structure) -> str:
        return label([name for name in self.objects if name in structure])


def _outcome_variable(system: System) -> str:
    """The variable called "effect", or in a table of trials the only one that is never forced."""
    rows = system.trials.observations
    if not rows or EFFECT in rows[0].names:
        return EFFECT
    unforced = set(rows[0].names) - {name for row in rows for name, _ in row.do}
    if len(unforced) != 1:
        raise BadInput(
            f"Which column is the outcome? Call it {EFFECT!r}, and list the objects in do=, since "
            "placing an object is an intervention."
        )
    return unforced.pop()
