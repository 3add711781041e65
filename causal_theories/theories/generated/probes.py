"""What a few trial runs show of a generated theory: above all, what its parameters can change."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Protocol

import numpy as np

from ...integration.space import Space
from ...mechanisms.likelihood import TrialLikelihoods, small_tests
from ...numerics import BLOCK, Array, log, logsumexp
from ..problem import Bound
from .choosing import Request
from .grid import grid, grid_size
from .program import Program, Run
from .sites import State

_HYPOTHESES = 16  # that show the integrator where the parameters matter
_PARAMETER_VALUES = 1024  # so that a range which holds 0.1% of a prior has one of them
_PRIOR_DRAWS = 2**16  # to estimate the share of hypotheses with no cycle, to about 1%
_LISTED_FOR_CYCLES = 2**22  # hypotheses, up to which that share is summed instead
_VALUES_REMEMBERED = 8  # batches of parameters; a ranking asks for each many times


class Lists(Protocol):
    """Whatever can run every hypothesis."""

    def runs(self, theory: Bound) -> Iterator[tuple[Run, tuple[int, int]]]: ...


class Probes:
    """Each result is found when first needed, and holds for any trials about the same objects."""

    def __init__(self, program: Program, theory: Bound) -> None:
        self.program, self.theory, self.space = program, theory, Space([theory.slots])
        self._acyclic: dict[bytes, Array] = {}

    def parameters(self, count: int) -> Bound:
        """The theory at this many values of its parameters."""
        return self.space.spread(self.theory, count)

    def _prior_run(self, count: int, seed: int = 0) -> Run:
        request = Request(count, {}, rng=np.random.default_rng(seed))
        return self.program.run(self.parameters(count), request)

    @cached_property
    def hypotheses(self) -> tuple[State, int]:
        """All the hypotheses if they are few, and otherwise some from the prior."""
        sites = self.program.sites
        if grid_size(sites) > _HYPOTHESES:
            return self._prior_run(_HYPOTHESES).state, _HYPOTHESES
        states, counts = zip(*grid(sites, _HYPOTHESES))
        return {name: np.hstack([state[name] for state in states]) for name in sites}, sum(counts)

    @cached_property
    def small_tests(self) -> TrialLikelihoods:
        """See `small_tests`."""
        return small_tests(self.program.outline)

    def _across_parameters(self) -> Iterator[tuple[Run, int]]:
        """Runs of each of `hypotheses` at many values of the parameters."""
        state, count = self.hypotheses
        size = max(2, min(_PARAMETER_VALUES, BLOCK // self.program.floats))
        theory = self.parameters(size)
        for one in range(count):
            yield self.program.crossed(theory, {k: v[:, [one]] for k, v in state.items()}, 1), size

    @cached_property
    def links_vary(self) -> bool:
        """Whether the same choices give other links at other values of the parameters."""
        if not self.theory.slots:
            return False
        return any(np.ptp(run.kinds(), axis=1).any() for run, _ in self._across_parameters())

    @cached_property
    def prior_varies(self) -> bool:
        """Whether the parameters change the prior of the choices."""
        if not self.theory.slots:
            return False
        priors = (run.chooser.log_prior for run, _ in self._across_parameters())
        return any((each != each[0]).any() for each in priors)

    @cached_property
    def parameters_for_links(self) -> Bound:
        """Values of the parameters at which each hypothesis shows every link that it can have."""
        if not self.links_vary:
            return self.parameters(1)
        if self.space.continuous:
            return self.parameters(_PARAMETER_VALUES)
        return self.space.bind(0, self.theory, self.space.crossed(np.zeros((0, 1)))[0])

    def log_acyclic(self, theory: Bound, lists: Lists) -> Array:
        """log P(no cycle | parameters). Where it cannot be summed, they do not change it."""
        key = self.program.key(theory)
        if key not in self._acyclic:
            if grid_size(self.program.sites) > _LISTED_FOR_CYCLES:
                return self._estimated_log_acyclic
            parts = [
                logsumexp(run.log_prior.reshape(shape), 0) for run, shape in lists.runs(theory)
            ]
            self.note_acyclic(theory, logsumexp(np.array(parts), 0))
        return self._acyclic[key]

    def note_acyclic(self, theory: Bound, log_acyclic: Array) -> None:
        """Keep what a sum has found on its way."""
        if len(self._acyclic) == _VALUES_REMEMBERED:
            self._acyclic.clear()
        self._acyclic[self.program.key(theory)] = log_acyclic

    @cached_property
    def _estimated_log_acyclic(self) -> Array:
        size = max(1, min(_PRIOR_DRAWS, BLOCK // self.program.floats))
        seeds = range(math.ceil(_PRIOR_DRAWS / size))
        return log([np.mean([~self._prior_run(size, seed).has_cycle for seed in seeds])])
