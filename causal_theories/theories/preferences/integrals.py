"""The integrals over the weights at each value of a theory's parameters, and their accuracy.

With few features, answers are held to a promised error. Where that is out of reach, or there are
more features, they are marked as approximate and state the error that they have.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from ...errors import NotConverged, TooLarge
from ...numerics import Array, generator, most_floats
from ..problem import Bound
from ..system import System
from .budget import MARGIN, Budget, Estimate, weighted_mean
from .groups import WeightGroup
from .importance import COST_PER_DIMENSION
from .options import WIDEST
from .points import QuestionPoints, RandomDraws
from .weights import WeightPosterior

if TYPE_CHECKING:
    from .theory import PreferenceTheory

ParameterValues = tuple[float, ...]
"""One value for each of the theory's uncertain parameters."""

# Tolerances, each of which is `MARGIN` standard errors.
_FEW_FEATURES = 4  # up to which answers are held to the promised error
_PROMISED = 1e-3
_FINE, _COARSE = 5e-4, 5e-3  # the defaults, up to that many features and past it

# Work.
_WORK = 6e7  # array entries for one integral: under a second
_STRICT_WORK = 4  # times that, where there is a promise to keep
_BATCHES = 16  # times that again, for a hard case
_INSISTED_BATCHES = 64  # the same, where the user will not take an approximate answer
_THRIFT = 8  # which divides both where parameters are uncertain, as each value needs an integral
_ANCHORS = 32  # values of the parameters whose importance samples start the draws at all others

# Standard errors.
_UNUSABLE = 0.2  # of a group, past which the estimate of that error cannot be trusted either
_SAMPLED_NOISE = 0.03  # usual for a group, where there is no promise
_SLACK = 2  # times the stated error. Eight replicates cannot tell errors apart more finely
_EVEN_PART = 0.1  # of a limit, which is spread evenly over the values of the parameters


class WeightIntegrals:
    """A `WeightPosterior` for each value of the parameters, made when it is first needed.

    Attributes
    ----------
    insisted
        Whether the user asked for an accuracy, so that an answer which misses it is refused.
    noise
        The standard error to expect of the log evidence.
    shares
        The posterior probability of each value of the parameters, once `accuracy` has seen it.
    """

    def __init__(
        self, theory: PreferenceTheory, groups: Mapping[str, WeightGroup], system: System
    ) -> None:
        self.theory, self.groups = theory, groups
        self.insisted = theory.tolerance is not None or system.engine == "exact"
        self.budget = _budget(theory, groups, system, self.insisted)
        typical_error = self.budget.limit if self.budget.strict else _SAMPLED_NOISE
        self.noise = typical_error * math.sqrt(len(groups))
        self.evidences: dict[ParameterValues, Estimate] = {}
        self.kept: dict[ParameterValues, WeightPosterior] = {}
        self.floats_kept = 0
        self.shares: dict[ParameterValues, float] = {}

    def __getstate__(self) -> dict[str, object]:
        """The points are large, and can be made again."""
        return vars(self) | {"kept": {}, "floats_kept": 0}

    # Between a bound theory and the values of its parameters.

    def columns(self, theory: Bound) -> Array:
        """The uncertain parameters' values, as (parameters, batch)."""
        rows = [np.ravel(theory.value_at(slot.path)) for slot in self.theory.slots]
        return np.array(np.broadcast_arrays(*rows)) if rows else np.zeros((0, 1))

    def values(self, theory: Bound) -> list[ParameterValues]:
        """The same, for each member of the batch."""
        return list(map(tuple, self.columns(theory).T.tolist()))

    def _bound(self, values: ParameterValues | Array) -> Bound:
        return self.theory.bound({slot.path: row for slot, row in zip(self.theory.slots, values)})

    # The evidence.

    def posterior(self, values: ParameterValues) -> WeightPosterior:
        """It is kept for later questions while there is room."""
        if values in self.kept:
            return self.kept[values]
        theory = self._bound(values)
        posterior = WeightPosterior(theory, self.groups, self.budget._replace(batches=1))
        if self.budget.batches_help(posterior.evidence.error):
            posterior = WeightPosterior(theory, self.groups, self.budget)
        self.evidences[values] = posterior.evidence
        if not self.kept or self.floats_kept + posterior.floats < most_floats() / 2:
            self.kept[values] = posterior
            self.floats_kept += posterior.floats
        return posterior

    def evidence(self, values: ParameterValues) -> Estimate:
        """log P(trials | parameters)."""
        return self.evidences.get(values) or self.posterior(values).evidence

    def accuracy(self, shares: dict[ParameterValues, float]) -> tuple[float, bool]:
        """The standard error, and whether answers count as approximate.

        ``shares`` is the posterior of the parameters. It is empty if the trials seem impossible.
        """
        self.shares = shares
        if shares:
            error = sum(share * self.evidence(values).error for values, share in shares.items())
        else:
            error = max((evidence.error for evidence in self.evidences.values()), default=0)
        if error > _UNUSABLE * math.sqrt(len(self.groups)):
            raise NotConverged(
                "The weights could not be integrated. Either some reactions all but contradict the "
                "other trials, or the choices are too few for so many features. Check the "
                "reactions, use fewer features, or lower the variance."
            )
        missed = bool(error > self.budget.limit)
        if missed and self.insisted:
            raise _missed("The weights could be integrated", error, self.budget.limit)
        return max(error, self.budget.aim), missed or not self.budget.strict

    # Questions.

    def expected(
        self, values: ParameterValues, question: Callable[[QuestionPoints], Array], rows: int
    ) -> Array:
        """The posterior mean of some probabilities, to the error that the posterior states."""
        posterior = self.posterior(values)

        def estimate(size: int, batch: int) -> Estimate:
            points = QuestionPoints(posterior, size, batch)
            answers = question(points)
            return weighted_mean(answers, points.importance)

        limit = self._question_limit(values)
        budget = self.budget._replace(limit=limit, batches=_INSISTED_BATCHES)
        most = budget.affordable(COST_PER_DIMENSION * (rows + posterior.columns))
        found = budget._replace(batches=1).refined(estimate, most)
        if budget.batches_help(found.error):
            found = budget.refined(estimate, most)
        if found.error > limit:
            raise _missed("This probability could be found", found.error, limit)
        return found.value

    def _question_limit(self, values: ParameterValues) -> float:
        """The standard error that an answer may have, at one value of the parameters.

        The stated error is about the average over them all, so an unlikely value may have more.
        """
        stated = max(self.evidence(values).error, self.budget.aim)
        limit = _SLACK * stated
        if stated <= self.budget.limit:
            limit = min(limit, self.budget.limit)
        if values in self.shares:
            times_average = max(len(self.shares) * self.shares[values], 1e-100)
            limit *= 1 - _EVEN_PART + _EVEN_PART / times_average
        return limit

    def draws(self, theory: Bound, count: int, seed: int) -> Iterator[tuple[Array, RandomDraws]]:
        """Draws at a batch of parameters, in parts that each start from one importance sample.

        Each part comes with the places of its draws in the batch.
        """
        columns = self.columns(theory)
        columns = np.broadcast_to(columns, (len(columns), count))
        scaled = columns.copy()
        for row, slot in zip(scaled, self.theory.slots):
            if slot.path == ("variance",):  # whose ratios matter, and not its differences
                row[:] = np.log(row.clip(1 / WIDEST, WIDEST))
        anchors = _nearest_anchors(scaled)
        for anchor in np.unique(anchors).tolist():
            places = np.flatnonzero(anchors == anchor)
            posterior = self.posterior(tuple(columns[:, anchor].tolist()))
            bound = self._bound(columns[:, places])
            yield places, RandomDraws(posterior, bound, len(places), (seed, anchor))


def _budget(
    theory: PreferenceTheory, groups: Mapping[str, WeightGroup], system: System, insisted: bool
) -> Budget:
    """With few features it has a limit on the error, and one seed for all callers."""
    features = max((group.features for group in groups.values()), default=0)
    many = features > _FEW_FEATURES + theory.unseen
    if many and system.engine == "exact":
        raise TooLarge(
            f"The trials involve {features} features, and the limit for engine='exact' is "
            f"{_FEW_FEATURES}. Leave engine= out to sample."
        )
    sampled = many or system.engine == "sample"
    tolerance = theory.tolerance or (_COARSE if sampled else _FINE)
    thrift = _THRIFT if theory.slots else 1
    batches = _INSISTED_BATCHES if insisted else _BATCHES
    budget = Budget(tolerance / MARGIN, _WORK / thrift, (0,), batches=batches // thrift)
    if sampled or tolerance > _PROMISED:
        return budget._replace(seed=(int(generator(system.seed).integers(2**32)),))
    return budget._replace(work=_STRICT_WORK * budget.work, limit=_PROMISED / MARGIN)


def _nearest_anchors(points: Array) -> Array:
    """For each column, the place of the nearest of a few, chosen by farthest-first traversal."""
    anchors = np.zeros(points.shape[1], np.intp)
    distances = np.full(points.shape[1], np.inf)
    for _ in range(_ANCHORS):
        farthest = int(distances.argmax())
        if distances[farthest] == 0:
            break
        to_new = np.abs(points - points[:, [farthest]]).sum(0)
        anchors[to_new < distances] = farthest
        distances = np.minimum(distances, to_new)
    return anchors


def _missed(what: str, error: float, limit: float) -> NotConverged:
    """The refusal of a standard error past its limit. It speaks in tolerances, as users do."""
    enough = 0.01 if MARGIN * error <= _SLACK * 0.01 else 0.1
    return NotConverged(
        f"{what} only to within {MARGIN * error:.2g}, and not {MARGIN * limit:.2g}. Give the "
        f"theory tolerance={enough:g} to accept an approximate answer, which reports its error."
    )
