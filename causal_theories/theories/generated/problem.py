"""The problem of a generated theory: a sum over every way in which its choices can go.

The sum is plain enumeration, a few thousand hypotheses at a time, so its memory does not grow with
their number. Each part is crossed with the batch of parameters into one flat batch, which costs
hypotheses × parameters × `Program.floats`.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...errors import BadInput, TooLarge
from ...evidence.kinds import Trial
from ...evidence.notation import label_links
from ...evidence.signed_links import SignedLinks
from ...mechanisms.influence import NO_LINK
from ...mechanisms.outline import Conditionals, Outline
from ...numerics import (
    BLOCK,
    LOWEST,
    MAX_WORK,
    NO_ROWS,
    Array,
    logsumexp,
    most_floats,
    normalised,
    require_within,
)
from ...progress import progress_bar
from ..abilities import CarriesChoices, HasJointTable, Samplable, Searchable
from ..categorical import draw_in_columns
from ..mechanistic import MechanismsProblem
from ..problem import Bound, LogMass, Solution, Structure
from ..system import System
from . import pictures
from .assignments import Assignment, assignments, describe, flattened, kinds_of, state_of
from .choosing import Request
from .distributions import Distribution
from .grid import grid, grid_size
from .joint_table import ChoicesJointTable
from .moves import moves_in_a_sweep
from .particles import ChoiceParticles
from .probes import Probes
from .program import Program, Run
from .questions import AnswersFromRuns, Statistic

if TYPE_CHECKING:
    from networkx import DiGraph

    from ..belief import Belief

_LARGEST_PART = 8192  # hypotheses: the interpreter's share is then small, and a row stays in cache
_WORK_BEFORE_SAMPLING = 2e9  # about ten seconds, past which the sampler is the quicker
_KEPT_SHARE = 1 / 8  # of the floats that an engine may hold, for the last sum's terms
_CHEAP_SWEEP = 6000  # operations for each particle, at which a usual run takes about a second
_VALUES_TRIED = 16  # of the parameters and of the continuous choices, for a picture
_DRAWS_OF_NUMBERS = 256  # from their prior, to integrate the continuous choices of one hypothesis


class ChoicesProblem(
    AnswersFromRuns, MechanismsProblem, Searchable, Samplable, HasJointTable, CarriesChoices
):
    """For a theory that defines ``generate``. A structure is an `Assignment`."""

    smooth = False
    engines = ("enumeration",)

    def __init__(self, theory: Bound, system: System) -> None:
        super().__init__(theory, system)
        self.program = program = Program(theory, [*theory.earlier_systems, system])
        self.adopt(program.evidence[-1])
        self.explained = [name for name, site in program.sites.items() if site.seen]
        self.partitions = [name for name, site in program.sites.items() if site.is_partition]
        self.states_count = grid_size(program.sites)
        self.probes = Probes(program, theory)
        self._last_logs: dict[bytes, list[Array]] = {}

    @property
    def part_size(self) -> int:
        """The largest flat batch."""
        return max(1, min(_LARGEST_PART, BLOCK // self.program.floats))

    @property
    def batch(self) -> int:
        return self.part_size

    @property
    def footprint(self) -> float:  # type: ignore[override]
        return self.program.floats

    @property
    def events(self) -> int:
        seen = sum(len(site.seen) for site in self.program.sites.values())
        return seen + sum(
            len(each.system.trials) + len(each.known) for each in self.program.evidence
        )

    @cached_property
    def count(self) -> float:  # type: ignore[override]
        if self.states_count < math.inf and self.probes.links_vary:
            return sum(1 for _ in self.structures())
        return self.states_count

    def rebuilt(self, system: System) -> ChoicesProblem:
        other = copy.copy(self)
        other.system, other.program = system, self.program.on(system)
        other.evidence, other._last_logs = other.program.evidence[-1], {}
        return other

    def carried(self) -> Bound | None:
        if not any(site.is_partition or site.lasting for site in self.program.sites.values()):
            return None
        for slot in self.theory.slots:
            if slot.local:
                raise BadInput(
                    f"{slot.name} belongs to one set of objects, but this theory carries its "
                    "choices to the next. Draw such values with choose(..., each=objects)."
                )
        systems = tuple(each.system for each in self.program.evidence)
        return self.theory.bound({("earlier_systems",): systems})

    # Sums.

    def check(self, probe: Callable[[], Bound], nodes: float) -> None:
        for name, site in self.program.sites.items():
            if not site.listable:
                raise TooLarge(
                    f"The choice {name!r} is continuous, so it cannot be summed exactly. Give it a "
                    "Discrete prior, or leave engine= out to sample it."
                )
        require_within(
            self.states_count * nodes * self.program.floats,
            _WORK_BEFORE_SAMPLING if self.system.engine == "auto" else MAX_WORK,
            "An exact sum over this theory's choices takes {} operations",
            "Use fewer objects or fewer values, or leave engine= out to sample.",
        )

    @property
    def cheap_to_sample(self) -> bool:
        return self.program.floats * moves_in_a_sweep(self.program.sites) < _CHEAP_SWEEP

    def particles(self) -> ChoiceParticles:
        return ChoiceParticles(self)

    def runs(self, theory: Bound) -> Iterator[tuple[Run, tuple[int, int]]]:
        """Every hypothesis, in parts. Each run comes with its shape: (hypotheses, parameters)."""
        batch = self.program.batch_of(theory)
        with progress_bar(self.states_count, "Summing") as bar:
            for state, count in grid(self.program.sites, max(1, self.part_size // batch)):
                yield self.program.crossed(theory, state, count), (count, batch)
                bar.update(count)

    def _weighed(self, theory: Bound) -> Iterator[tuple[Run, Array]]:
        """Each of `runs`, with log P(hypothesis, evidence) as (hypotheses, parameters).

        The last logs are kept if there is room, since later questions ask for the same ones. They
        are not yet renormalised for the cycles left out.
        """
        key, kept = self.program.key(theory), self._last_logs
        if key in kept:
            yield from ((run, logs) for (run, _), logs in zip(self.runs(theory), kept[key]))
            return
        has_room = self.states_count * self.program.batch_of(theory) < _KEPT_SHARE * most_floats()
        parts, log_allowed = [], np.array(-np.inf)
        for run, shape in self.runs(theory):
            logs = (run.log_prior + run.log_likelihood()).reshape(shape)
            if has_room:
                parts.append(logs)
            if self.program.may_have_cycles:
                log_allowed = np.logaddexp(log_allowed, logsumexp(run.log_prior.reshape(shape), 0))
            yield run, logs
        self._last_logs = {key: parts} if has_room else {}
        if self.program.may_have_cycles:
            self.probes.note_acyclic(theory, log_allowed)

    def _sum(self, theory: Bound, statistic: Statistic | None) -> tuple[Array, Array]:
        """The log evidence, and the posterior mean of a statistic, at each of the batch."""
        log_total, mean = np.array(-np.inf), np.zeros(())
        for run, logs in self._weighed(theory):
            log_part, shares = normalised(logs, 0)
            log_before, log_total = log_total, np.logaddexp(log_total, log_part)
            if statistic is not None:
                part = _weighted_sums(statistic(run), shares)
                scale = np.maximum(log_total, LOWEST)
                mean = mean * np.exp(log_before - scale) + part * np.exp(log_part - scale)
        return log_total - self.log_allowed(theory), mean

    def after(self, trial: Trial) -> LogMass:
        likelihoods = self.evidence.likelihoods_of([trial])

        def log_mass(theory: Bound) -> Array:
            parts = []
            for run, logs in self._weighed(theory):
                # A hypothesis with a cycle has no weight, and its sums mean nothing.
                more = np.where(run.has_cycle, 0, likelihoods(run.conditionals[-1])[0])
                parts.append(logsumexp(logs + more.reshape(logs.shape), 0))
            return logsumexp(np.array(parts), 0) - self.log_allowed(theory)

        return log_mass

    def solve(self, theory: Bound, marginals: bool = True) -> Solution:
        log_evidence, links = self._sum(theory, _has_link if marginals else None)
        return Solution(log_evidence, links if marginals else NO_ROWS, self.chances(theory))

    def log_evidence(self, theory: Bound) -> Array:
        return self._sum(theory, None)[0]

    def mean_of(self, theory: Bound, statistic: Statistic) -> Array:
        return self._sum(theory, statistic)[1]

    def chances(self, theory: Bound) -> Array:
        """The prior of each choice and the likelihood of each trial, under a few hypotheses."""
        if not self.theory.slots:
            return NO_ROWS
        state, count = self.probes.hypotheses
        run = self.program.crossed(theory, state, count)
        logs = [
            run.chooser.summed(name, rows)[None] for name, rows in run.chooser.log_weights.items()
        ]
        logs += [run.chooser.log_seen(), self.probes.small_tests(run.conditionals[-1])]
        logs += [e.likelihoods(found) for e, found in zip(self.program.evidence, run.conditionals)]
        rows = np.vstack([np.broadcast_to(each, (len(each), run.batch)) for each in logs])
        return self.as_chances(rows).reshape(-1, run.batch // count)

    def log_allowed(self, theory: Bound) -> Array:
        """The log of the prior mass of the hypotheses that have no cycle."""
        if not self.program.may_have_cycles:
            return np.zeros(1)
        return self._usable(self.probes.log_acyclic(theory, self))

    def _usable(self, log_allowed: Array) -> Array:
        """Where a value of the parameters allows nothing, it gets no weight."""
        if not self.theory.slots and log_allowed.max() == -np.inf:
            cycle = ", ".join(map(repr, self.program.outline.in_cycles))
            raise BadInput(f"Every hypothesis has a cycle, among {cycle}. Remove one of its links.")
        return np.where(log_allowed > -np.inf, log_allowed, np.inf)

    # Structures.

    def structures(self) -> Iterator[Assignment]:
        if self.states_count == math.inf:
            raise TooLarge("This theory's choices cannot be listed. Use sample() on a posterior.")
        theory = self.probes.parameters_for_links
        require_within(
            self.states_count * self.program.batch_of(theory) * self.program.floats,
            MAX_WORK if self.probes.links_vary else math.inf,
            "Listing the links that each value of the parameters gives takes {} operations",
            "Use fewer objects, or fix a parameter.",
        )
        for run, _ in self.runs(theory):
            yield from dict.fromkeys(self.assignments(run, np.flatnonzero(~run.has_cycle)))

    def assignments(self, run: Run, places: Array) -> list[Assignment]:
        """The hypotheses at some places in a run's batch."""
        discrete, numbers = flattened(self.program.sites, run.state, run.batch)
        return assignments(discrete[:, places], numbers[:, places], run.kinds()[:, places])

    def log_joint(self, theory: Bound, structures: Sequence[Structure]) -> Array:
        return self._log_weights(theory, structures, newest_trials=True)

    def log_prior(self, theory: Bound, structures: Sequence[Structure]) -> Array:
        return self._log_weights(theory, structures, newest_trials=False)

    def _log_weights(self, theory: Bound, some: Sequence[Assignment], newest_trials: bool) -> Array:
        batch = self.program.batch_of(theory)
        continuous = [name for name, site in self.program.sites.items() if not site.listable]
        copies = _DRAWS_OF_NUMBERS if continuous else 1
        size, parts = max(1, self.part_size // (batch * copies)), [np.zeros((0, batch))]
        for start in range(0, len(some), size):
            part = [one for one in some[start : start + size] for _ in range(copies)]
            run = self._run_drawing(theory, part, continuous)
            logs = run.log_prior + run.log_likelihood(newest_trials=newest_trials)
            for name in continuous:  # drawn from their prior, which therefore cancels
                logs -= run.chooser.summed(name, run.chooser.log_weights[name])
            if continuous or self.probes.links_vary:
                logs[(run.kinds() != kinds_of(part).repeat(batch, axis=1)).any(0)] = -np.inf
            parts.append(logsumexp(logs.reshape(-1, copies, batch), 1) - math.log(copies))
        return np.vstack(parts) - self.log_allowed(theory)

    def _run_drawing(self, theory: Bound, some: Sequence[Assignment], names: list[str]) -> Run:
        """Run with these choices drawn afresh, at the same quantiles for all the parameters."""
        batch, rng = self.program.batch_of(theory), np.random.default_rng(0)
        state = state_of(self.program.sites, some)
        state = {
            name: rows.repeat(batch, axis=1) for name, rows in state.items() if name not in names
        }

        def drawer(prior: Distribution, shape: tuple[int, ...]) -> Array:
            return prior.quantiles(rng.random((shape[0], len(some))).repeat(batch, axis=1))

        return self.program.run(theory, Request(len(some) * batch, state, drawer=drawer))

    def search(self, theory: Bound, log_weights: Array, top: int) -> list[Structure]:
        if self.probes.links_vary:
            return self.listed()
        log_weights = log_weights - self.log_allowed(theory)
        best: list[Assignment] = []
        scores = np.zeros(0)
        for run, logs in self._weighed(theory):
            part = logsumexp(logs + log_weights)
            worst = scores[-1] if len(scores) == top else -np.inf
            better = np.flatnonzero(part > worst)
            better = better[np.argsort(-part[better], kind="stable")[:top]]
            if len(better):
                best += self.assignments(run, better * logs.shape[1] + np.argmax(log_weights))
                scores = np.concatenate([scores, part[better]])
                order = np.argsort(-scores, kind="stable")[:top]
                best, scores = [best[i] for i in order], scores[order]
        return best

    def draw(self, theory: Bound, picks: Array, rng: np.random.Generator) -> list[Structure]:
        """Weighted reservoir sampling: each part in turn takes over its share of the draws."""
        drawn, log_total = np.empty(len(picks), object), np.array(-np.inf)
        for run, log_joint in self._weighed(theory):
            batch = log_joint.shape[1]
            log_part = logsumexp(log_joint, 0)
            log_total = np.logaddexp(log_total, log_part)
            columns = picks % batch
            chance = np.exp(log_part - np.maximum(log_total, LOWEST))[columns]
            taken = np.flatnonzero(rng.random(len(picks)) < chance)
            if len(taken):
                rows = draw_in_columns(log_joint, columns[taken], rng)
                drawn[taken] = self.assignments(run, rows * batch + columns[taken])
        return drawn.tolist()

    def joint_table(self, belief: Belief, log_share: float) -> ChoicesJointTable:
        return ChoicesJointTable(belief, log_share, self)

    # One structure.

    def link_kinds(self, structure: Structure) -> Sequence[int]:
        return structure.link_kinds

    def mechanisms(self, theory: Bound, structure: Structure) -> tuple[Outline, Conditionals]:
        run = self.program.crossed(theory, state_of(self.program.sites, [structure]), 1)
        return self.program.outline, run.conditionals[-1]

    def picture(self, structure: Structure) -> DiGraph:
        picture, choices = self.graph(structure), self.choices_of(structure)
        # A strength is written only if no parameter and no continuous choice changes it.
        continuous = [name for name, site in self.program.sites.items() if not site.listable]
        theory = self.probes.parameters(_VALUES_TRIED)
        run = self._run_drawing(theory, [structure] * _VALUES_TRIED, continuous)
        pictures.mark_strengths(picture, run.conditionals[-1])
        pictures.mark_kinds(picture, {name: choices[name] for name in self.partitions})
        pictures.drop_idle(picture, self.hidden)
        return picture

    def label(self, structure: Structure) -> str:
        choices = describe(self.program.sites, structure)
        if choices and not self.probes.links_vary:
            return choices
        return "; ".join(filter(None, [choices, label_links(self.signs(structure))]))

    def public(self, structure: Structure) -> Hashable:
        return SignedLinks(self.signs(structure))


def _has_link(run: Run) -> Array:
    return run.kinds() != NO_LINK


def _weighted_sums(rows: Array, shares: Array) -> Array:
    """From (rows, hypotheses × parameters) and (hypotheses, parameters), to (rows, parameters)."""
    if shares.shape[1] == 1:  # a matrix product is several times faster
        return rows.astype(float, copy=False) @ shares
    return np.einsum("rhb,hb->rb", rows.reshape(len(rows), *shares.shape), shares)
