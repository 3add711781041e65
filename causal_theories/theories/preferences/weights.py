"""The posterior over everyone's weights, at one value of the theory's parameters."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from ...numerics import Array
from ..problem import Bound
from .budget import Budget, Estimate
from .groups import WeightGroup
from .hidden_objects import Reactor, integrate_shared
from .importance import ImportanceSample, NormalPrior
from .options import prior_mean, prior_sd


class WeightPosterior:
    """An importance sample for each group. ``theory`` has a float for each parameter.

    Attributes
    ----------
    groups, samples
        The group of each owner, and the sample of each group by its name.
    shared_objects
        The log posterior of the candidates of each object that several groups react to.
    evidence
        The log evidence of all the trials.
    columns
        How many of the Sobol sequence's columns the samples use.
    """

    def __init__(self, theory: Bound, groups: Mapping[str, WeightGroup], budget: Budget) -> None:
        self.theory, self.groups, self.budget = theory, groups, budget
        self.samples: dict[str, ImportanceSample] = {}
        self.shared_objects: dict[str, Array] = {}
        distinct = list({group.name: group for group in groups.values()}.values())
        # A question is about one owner, but its hidden objects may bring in any group that has
        # reactions. So those get columns of their own, and the others all use the first ones.
        plain = [len(group.rows) for group in distinct if not group.likelihood.objects]
        self.columns = max(plain, default=0)
        if any(group.contradictory for group in distinct):
            self.evidence = Estimate(np.array(-np.inf), 0.0)
            return
        reactors: dict[str, dict[str, Reactor]] = defaultdict(dict)
        sd = float(prior_sd(theory))
        for place, group in enumerate(distinct):
            means = np.array([prior_mean(theory, feature) for _, feature in group.rows])
            column = 0
            if group.likelihood.objects:
                column, self.columns = self.columns, self.columns + len(group.rows)
            share = budget.part(place, len(distinct))
            arguments = NormalPrior(means[:, None], sd), column, group.likelihood, share
            if group.shared_object is None:
                self.samples[group.name] = ImportanceSample(*arguments)
            else:
                reactors[group.shared_object][group.name] = Reactor(*arguments)
        parts = [sample.evidence for sample in self.samples.values()]
        for name, by_group in reactors.items():
            shared = integrate_shared(name, list(by_group.values()))
            self.samples.update(zip(by_group, shared.samples))
            self.shared_objects[name] = shared.log_posterior
            parts.append(shared.evidence)
        total = np.array(sum(part.value for part in parts), float)
        self.evidence = Estimate(total, math.hypot(*(part.error for part in parts)))

    @property
    def floats(self) -> int:
        """How many it holds."""
        return sum(sample.floats for sample in self.samples.values())
