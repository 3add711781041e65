"""The problem of one effect and many possible causes."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations, compress
from typing import TYPE_CHECKING

import numpy as np

from ...errors import BadInput, TooLarge, require_entries
from ...evidence.kinds import Placement, Trial
from ...evidence.names import EFFECT, label
from ...evidence.notation import Link
from ...integration.space import Space
from ...networks.tables import Table, Tables, signed_tables
from ...networks.twins import TwinQuestion
from ...numerics import MAX_WORK, NO_ROWS, Array, most_floats, require_within, restored
from ..abilities import (
    ChecksWithPgmpy,
    HasJointTable,
    Mean,
    Samplable,
    Searchable,
    SumsOutcomeEntropy,
    SumsTwins,
)
from ..belief import Belief
from ..chances import reads_absent, summary
from ..problem import Problem, Solution
from ..system import System
from . import enumeration
from .data import CauseData, distinct_trials
from .factoring import CauseFactors
from .factors import NoSmallFactors
from .joint_table import CausesJointTable
from .model import CauseModel
from .outcome_entropy import PlacementEntropy
from .particles import CauseParticles
from .planning import EliminationPlan, cheapest
from .twins import EffectTwin

if TYPE_CHECKING:
    from .theory import BlicketTheory

Causes = frozenset[str]
"""A structure: the objects that are causes."""

_ALWAYS_ENUMERATED = 8  # undecided objects: for so few, planning costs more than the sum
_ARRAYS_PER_ROW = 4  # that a sum holds for each object and each cell of the table

# Integrals of three continuous parameters have more nodes than this. Their large batches run
# several times faster for each operation, so they are allowed more operations.
_MANY_NODES = 1e5
_MAX_WORK_FOR_MANY_NODES = 10 * MAX_WORK


class CausesProblem(
    Problem, ChecksWithPgmpy, Searchable, Samplable, HasJointTable, SumsOutcomeEntropy, SumsTwins
):
    """A `BlicketTheory` bound to objects and trials.

    Attributes
    ----------
    known
        Whether each of some objects is a cause.
    refuted
        Whether ``known=`` holds a link that this theory cannot have.
    plan
        The plan of elimination, or None for enumeration. It is chosen when first needed.
    """

    effect: str
    theory: BlicketTheory
    engines = ("enumeration", "elimination", "chains")
    source: BlicketTheory

    def __init__(self, theory: BlicketTheory, system: System) -> None:
        super().__init__(theory, system)
        self.effect = effect = _outcome_variable(system)
        self.objects = self.inputs = objects = [name for name in system.objects if name != effect]
        self.variables = [*objects, effect]
        self.links = [(name, effect) for name in objects]
        self.theory = _for_objects(theory, effect, objects)

        self.known: dict[str, bool] = {}
        self.refuted = False
        for (cause, target), value in self.resolve(system.known).items():
            possible = target == effect and cause != effect
            if possible:
                self.known[cause] = bool(value)
            if value == "preventive" or (value and not possible):
                self.refuted = True

        self.data = data = self._data()
        self.count = data.structure_count()
        self.plan: EliminationPlan | None = None
        self._planned_for: BlicketTheory | None = None
        small = len(data.undecided) <= _ALWAYS_ENUMERATED and system.engine not in self.engines
        self._engine_chosen = small or not data.undecided

    def placement(self, trial: Trial) -> Placement:
        """A trial's placed objects and its outcome."""
        return trial.as_placement(self.effect)

    def _data(self) -> CauseData:
        theory, known = self.theory, self.known
        undecided = [name for name in self.objects if name not in known]
        tally = [(self.placement(trial), n) for trial, n in self.system.trials.tally.items()]
        return CauseData(
            self.effect,
            undecided,
            known_causes=[name for name in known if known[name]],
            known_non_causes=[name for name in known if not known[name]],
            trials=distinct_trials(tally, undecided, known),
            min_causes=theory.min_causes,
            max_causes=len(self.objects) if theory.max_causes is None else theory.max_causes,
        )

    @cached_property
    def footprint(self) -> float:  # type: ignore[override]
        """It allows for the chances too, which can have far more rows than there are objects."""
        data, objects = self.data, len(self.objects)
        rows = data.most_present + 1
        if self.theory.slots and objects > _ALWAYS_ENUMERATED:
            space = Space([self.theory.slots])
            theory = space.bind(0, self.theory, space.typical())
            form = theory.form.at(self.effect, data.possible_causes)
            if form.individual:
                rows = len(self.chances(theory))
            elif reads_absent(form):
                rows = (data.most_scanned + 1) * (objects + 1)
        return _ARRAYS_PER_ROW * (objects + rows) + len(data.trials)

    # The choice of an engine.

    def check(self, probe: Callable[[], BlicketTheory], nodes: float) -> None:
        if not self._engine_chosen:
            theory = probe()
            self._choose_engine(theory, CauseModel(self.data, theory), nodes)

    def _choose_engine(self, theory: BlicketTheory, model: CauseModel, nodes: float) -> None:
        """Take the cheapest engine that was asked for, or raise `TooLarge`."""
        cost, plan = cheapest(model, nodes, self.system.engine)
        what = f"{len(self.data.undecided)} objects in these trials"
        if cost == math.inf:
            raise TooLarge(
                f"Elimination over {what} needs tables past the limit on memory. Use engine='auto'."
            )
        require_within(
            cost,
            _MAX_WORK_FOR_MANY_NODES if nodes > _MANY_NODES else MAX_WORK,
            f"An exact sum over {what} takes {{}} operations",
            "Give known= for some objects, or fix a parameter. With engine='auto', a form whose "
            "causes are all alike is sampled.",
        )
        self._engine_chosen = True
        if plan:
            self.plan, self._planned_for, self.method = plan, theory, "elimination"
            self.search_batch = max(1, int(most_floats() / plan.tree.entries))

    def factors_for(
        self, theory: BlicketTheory, model: CauseModel, ranking: bool = False
    ) -> EliminationPlan | None:
        """The plan for this batch, whose model is given, or None if the engine is enumeration."""
        if not self._engine_chosen:
            self._choose_engine(theory, model, model.batch)
        if self.plan is None or (theory is self._planned_for and not ranking):
            return self.plan
        mend = "Use fewer objects."
        try:
            graph = CauseFactors(model, self.plan.graph.widest, ranking)
            plan = EliminationPlan(graph, model.batch, self.plan)
        except NoSmallFactors:
            raise TooLarge(f"This needs tables far past the limit on memory. {mend}") from None
        require_within(plan.tree.entries, most_floats(), "This needs tables of {} numbers", mend)
        return plan

    def particles(self) -> CauseParticles | None:
        # A sweep visits each placement once for each of some thousands of particles.
        data = self.data
        size = len(data.undecided) + sum(len(trial.scope) for trial in data.trials)
        if size > 250_000 or len(data.trials) + len(self.objects) > most_floats() / 2**13:
            raise TooLarge(
                f"There are {len(self.objects):,} objects and {len(data.trials):,} distinct "
                f"trials, with {size:,} placements. That is past exact reach, and the sampler's "
                f"limits are 250,000 placements and {most_floats() / 2**13:,.0f} objects and "
                "trials. Give known= for some objects, or split the trials."
            )
        return None if self.theory.form.individual else CauseParticles(self)

    # Sums, searches and draws.

    def solve(self, theory: BlicketTheory, marginals: bool = True) -> Solution:
        model = CauseModel(self.data, theory)
        plan = self.factors_for(theory, model)
        log_total, causes = plan.solve(marginals) if plan else enumeration.solve(model, marginals)
        if self.refuted:
            log_total = np.full_like(log_total, -np.inf)
        return Solution(
            log_total,
            self.with_known(causes) if marginals else NO_ROWS,
            _some_chances(model) if self.theory.slots else NO_ROWS,
        )

    def chances(self, theory: BlicketTheory) -> Array:
        return CauseModel(self.data, theory).chances()

    def log_joint(self, theory: BlicketTheory, structures: Sequence[Causes]) -> Array:
        return self._log_joint(CauseModel(self.data, theory), structures)

    def log_prior(self, theory: BlicketTheory, structures: Sequence[Causes]) -> Array:
        no_trials = dataclasses.replace(self.data, trials=[])
        return self._log_joint(CauseModel(no_trials, theory), structures)

    def _log_joint(self, model: CauseModel, structures: Sequence[Causes]) -> Array:
        undecided, known = self.data.undecided, self.known.items()
        bits = np.array([[name in causes for name in undecided] for causes in structures], float)
        joint = restored(model.log_joint(bits.reshape(len(structures), len(undecided))))
        agrees = [all((name in causes) == value for name, value in known) for causes in structures]
        possible = np.array(agrees, bool) & (not self.refuted)
        return np.where(possible[:, None], joint, -np.inf)

    def search(self, theory: BlicketTheory, log_weights: Array, top: int) -> list[Causes]:
        model = CauseModel(self.data, theory)
        if plan := self.factors_for(theory, model, ranking=True):
            return self.from_bits(plan.search(log_weights, top))
        return self.from_bits(enumeration.search(model, log_weights, top))

    def draw(self, theory: BlicketTheory, picks: Array, rng: np.random.Generator) -> list[Causes]:
        model = CauseModel(self.data, theory)
        if plan := self.factors_for(theory, model):
            return self.from_bits(plan.sample(picks, rng))
        return self.from_bits(enumeration.sample(model, picks, rng))

    def with_known(self, undecided: Array) -> Array:
        """From a row for each undecided object, a row for each object: 0 or 1 for a known one."""
        if not self.known:
            return undecided
        rows = np.zeros((len(self.objects), undecided.shape[1]))
        rows[[name not in self.known for name in self.objects]] = undecided
        rows[[self.known.get(name, False) for name in self.objects]] = 1
        return rows

    def twin_chances(self, question: TwinQuestion) -> Mean:
        return EffectTwin(self, question).averaged

    # Scoring tests.

    def joint_table(self, belief: Belief, log_share: float) -> CausesJointTable:
        return CausesJointTable(belief, log_share)

    def outcome_entropy(self, hidden: Collection[str]) -> PlacementEntropy:
        return PlacementEntropy(self)

    # Structures.

    def structures(self) -> Iterator[Causes]:
        for size in self.data.allowed_sizes:
            for chosen in combinations(self.data.undecided, size):
                yield frozenset([*chosen, *self.data.known_causes])

    def from_bits(self, bits: Array) -> list[Causes]:
        """The structure of each row, which has a bit for each undecided object."""
        undecided, known_causes = self.data.undecided, self.data.known_causes
        # Draws repeat, and those that are equal share one set, to save memory.
        rows = [row.tobytes() for row in bits.astype(bool)]
        sets = {row: frozenset([*compress(undecided, row), *known_causes]) for row in set(rows)}
        return [sets[row] for row in rows]

    def links_of(self, structure: Causes) -> list[Link]:
        return [link for link in self.links if link[0] in structure]

    def label(self, structure: Causes) -> str:
        return label([name for name in self.objects if name in structure])

    def tables(self, theory: BlicketTheory, structure: Causes) -> Tables:
        # Placements are interventions, so the objects' own tables never enter a likelihood.
        placed = dict.fromkeys(self.objects, Table((), np.full((2, 1), 0.5)))
        forms = {self.effect: theory.form.at(self.effect, structure)}
        return placed | signed_tables(forms, dict.fromkeys(self.links_of(structure), False))

    def simulate(
        self,
        theory: BlicketTheory,
        structure: Causes,
        tests: Sequence[Trial],
        rng: np.random.Generator,
    ) -> list[Trial]:
        # The default would need the effect's table, which has a column for each subset of causes.
        form = theory.form.at(self.effect, structure)
        placements = [self.placement(test).names for test in tests]
        present = np.array([len(structure.intersection(names)) for names in placements])
        on: Array | dict[str, Array] = present
        if form.individual:
            on = {c: np.array([c in names for names in placements], int) for c in structure}
        chances = np.exp(form.response(on, len(structure) - present)[1])
        outcomes = rng.random(len(tests)) < chances
        return [Placement(tuple(names), seen) for names, seen in zip(placements, outcomes.tolist())]


def _some_chances(model: CauseModel) -> Array:
    """A few chances for a solution, from the table that the sum has already needed if it can."""
    if model.table is None:
        return summary(model.chances())
    return np.exp(summary(model.table[:, 1].reshape(-1, model.table.shape[-1])))


def _for_objects(theory: BlicketTheory, effect: str, objects: Sequence[str]) -> BlicketTheory:
    """The theory without its mappings' entries for other objects, which need no integral."""
    form = theory.form.only({effect: objects})
    if form is not theory.form:
        theory = theory.bound({("form",): form})
    if isinstance(theory.base_rate, Mapping):
        require_entries(objects, theory.base_rate, "base_rate")
        theory = theory.bound({("base_rate",): {name: theory.base_rate[name] for name in objects}})
    return theory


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
