"""What would have happened on one trial, averaged over theories, structures and parameters."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..approximate import Approximate, marked
from ..errors import BadInput, ImpossibleEvidence, NotConverged, counted, number, require_known
from ..evidence.kinds import Observation, Trial, Values
from ..evidence.tests import variable_values
from ..evidence.trials import Trials
from ..networks.states import require_state
from ..networks.twins import TwinQuestion, Worlds
from ..numerics import Array
from ..theories.abilities import HasInnerParameters, HasOwnTrials
from ..theories.belief import Belief
from ..theories.system import NEW_NAME, Objects
from ..theories.twins import may_have_kinks, twin_chances
from .average import ModelAverage, sampling_error
from .predictions import states_of

_QUADRATURE_ERROR = 1e-4  # that any answer may have without being marked as approximate
_KINK_ERROR = 2e-3  # twice what a quadrature is off by on min(p, q), with both uniform
_MEND_PREMISE = "Force it with do=, or lower the stability."

Settings = Mapping[str, Hashable]
"""A value for each of some variables."""


class ActualWorld(NamedTuple):
    """The trial that a counterfactual is about, and whether it is among the evidence already."""

    average: ModelAverage
    row: Observation
    counted: bool = False

    @classmethod
    def of(cls, average: ModelAverage, actual: Any, forced: Any, trial: Any) -> ActualWorld:
        """From the arguments of `Posterior.counterfactual`."""
        for belief in average.all:
            needs = "A counterfactual needs variables with a few states each"
            if isinstance(belief.problem, HasOwnTrials):
                theory = type(belief.problem.source).__name__
                raise BadInput(f"{needs}, and {theory} has others. Use predict.")
            for name in belief.problem.numeric:
                raise BadInput(f"{needs}, but {name!r} is a number. For a new trial, use query.")
        if (trial is None) == (actual is None and forced is None):
            raise BadInput(
                "Say what actually happened, either with actual= for one more trial, or with "
                "trial= for one that was seen. Give just one of the two."
            )
        if trial is not None:
            happened = _numbered(average.system.trials, trial)
        elif actual is None or isinstance(actual, Mapping | pd.Series):
            happened = _from_values(average, actual, forced)
        elif forced is not None:
            raise BadInput("forced= goes with values, as in actual={'y': 1}, forced={'x': 1}.")
        else:
            happened = _one_trial(actual)
        if happened.places_objects:
            average = _with_objects(average, happened.names)
        row = happened.as_observation(average.system.objects, average.problem.effect, ())
        row = Observation(spelt(average, dict(row.do)), spelt(average, dict(row.seen)))
        if unforced := _inputs(average) - dict(row.do).keys():
            raise BadInput(
                f"Say whether {min(unforced)!r} was placed in the actual trial: give it 1 or 0, or "
                "write the trial in notation, as in actual='AB+'."
            )
        return cls(average, row, trial is not None)

    def learned(self) -> ActualWorld:
        """The same, with the trial among the evidence."""
        average = self.average
        certain = (
            not average.mixed and average.problem.count == 1 and not average.problem.theory.slots
        )
        if self.counted or (certain and not isinstance(average.problem, HasInnerParameters)):
            return self
        unseen = [name for name in average.variables if name not in self.row.names]
        trials = average.system.trials + self.row._replace(unseen=tuple(unseen))
        informed = average.with_evidence(average.system._replace(trials=trials))
        return ActualWorld(informed, self.row, True)

    def chances(
        self,
        events: Sequence[Settings],
        do: Settings | None = None,
        given: Settings | None = None,
        stability: float = 1.0,
        traced: str | None = None,
    ) -> list[float]:
        """The probability of each event in the other world."""
        average, given = self.average, dict(spelt(self.average, given or {}))
        worlds = Worlds(self.row, spelt(average, do or {}), stability, traced=traced)
        asked = [dict(spelt(average, event)) for event in events]
        premise = tuple(given.items())
        joint = [tuple((given | event).items()) for event in asked]
        question = TwinQuestion(worlds, list(dict.fromkeys([(), premise, *joint])), self.counted)
        answers = _Answers(average, question)
        if answers.means[premise] == 0:
            raise self._impossible(given if answers.means[()] > 0 else None)
        return [
            answers.ratio(both, premise) if given.items() <= dict(both).items() else 0.0
            for both in joint
        ]

    def _impossible(self, premise: Settings | None) -> ImpossibleEvidence | NotConverged:
        what = f"the actual trial ({self.row})" if premise is None else f"given={premise}"
        if any(belief.structures_sampled for belief, _ in self.average.live):
            mend = "Add it with update(), and use trial=." if premise is None else _MEND_PREMISE
            return NotConverged(f"No sampled hypothesis allows {what}. {mend}")
        if premise is None:
            return ImpossibleEvidence(
                f"No hypothesis allows {what}. Check it, or use a theory that allows for noise."
            )
        return ImpossibleEvidence(
            f"No hypothesis allows {what} in the other world, after what actually happened. "
            + _MEND_PREMISE
        )


class _Answers:
    """The answers to one question, pooled over the theories. ``means`` has one for each event."""

    def __init__(self, average: ModelAverage, question: TwinQuestion) -> None:
        self.events = list(question.events)
        self.sampled: list[tuple[Belief, float, Array]] = []  # with its weight, and node by node
        self.unchecked = 0.0  # the weight of the theories that are too slow for a check on kinks
        means, dense_means = np.zeros((2, len(self.events)))
        for each, log_weight in average.live:
            belief = each.with_all_parameters  # since the two worlds share them
            weight, (values, log_weights, _) = math.exp(log_weight), belief.nodes
            by_node = twin_chances(belief, question, values)
            means += weight * by_node @ np.exp(log_weights)
            if belief.sample:
                self.sampled.append((belief, weight, by_node))
            # A quadrature's nodes suit smooth functions. One with a kink needs many more points.
            if question.worlds.stability > 0 and may_have_kinks(belief):
                if belief.problem.costly_values:
                    self.unchecked += weight
                else:
                    values, log_weights = belief.cover()
                    by_node = twin_chances(belief, question, values)
            dense_means += weight * by_node @ np.exp(log_weights)
        self.means = dict(zip(self.events, means.tolist()))
        self.dense_means = dict(zip(self.events, dense_means.tolist()))

    def ratio(self, event: Values, premise: Values) -> float:
        """P(event | premise), for an event that implies the premise."""
        p = min(1.0, self.means[event] / self.means[premise])
        errors = [self.unchecked * _KINK_ERROR] if self.unchecked else []
        if self.dense_means[premise] > 0:
            dense = min(1.0, self.dense_means[event] / self.dense_means[premise])
            if abs(dense - p) > _QUADRATURE_ERROR:
                p, errors = dense, [*errors, abs(dense - p)]
        # The delta method: a ratio a / b varies as much as (a − p b) / b does.
        for belief, weight, by_node in self.sampled:
            a, b = (by_node[self.events.index(each)] for each in (event, premise))
            errors.append(weight * sampling_error(belief, a - p * b) / self.means[premise])
        return Approximate(p, min(0.5, math.hypot(*errors))) if errors else p


def counterfactual(
    world: ActualWorld, variable: Any, do: Any, given: Any, stability: Any
) -> float | pd.Series:
    """See `Posterior.counterfactual`."""
    stability = number(stability, "stability", 0, 1)
    do, given = variable_values(do, "do="), variable_values(given, "given=")
    if both := do.keys() & given.keys():
        raise BadInput(f"{min(both)!r} is both given and forced. Keep it in one of given= and do=.")
    forced = dict(world.row.do)
    for name, value in spelt(world.average, given):
        if forced.get(name, value) != value:
            raise ImpossibleEvidence(
                f"{name!r} was forced or placed on the actual trial, so it stays {forced[name]!r} "
                "in the other world. Change it with do=, not given=."
            )
    if isinstance(variable, Mapping):
        return world.chances([variable_values(variable, "The query")], do, given, stability)[0]
    name = str(variable)
    states = states_of(world.average, name)
    if set(states) == {0, 1}:
        return world.chances([{name: 1}], do, given, stability)[0]
    chances = world.chances([{name: state} for state in states], do, given, stability)
    approximate = any(isinstance(chance, Approximate) for chance in chances)
    return marked(pd.Series(dict(zip(states, chances)), name=name), approximate)


def spelt(average: ModelAverage, values: Settings) -> Values:
    """One spelling for each value. Refuses an unknown variable or state."""
    found = []
    for name, value in values.items():
        states = states_of(average, name)
        found.append((name, states[require_state(states, value, name)]))
    return tuple(found)


def _inputs(average: ModelAverage) -> set[str]:
    return {name for belief in average.all for name in belief.problem.inputs}


def _numbered(trials: Trials, trial: Any) -> Trial:
    if (
        isinstance(trial, bool)
        or not isinstance(trial, Integral)
        or not 0 < int(trial) <= len(trials)
    ):
        raise BadInput(
            f"trial is {trial!r}, but this posterior has seen {counted(len(trials), 'trial')}, "
            "numbered from 1. For a new one, use actual=."
        )
    return trials.numbered(int(trial))


def _one_trial(actual: Any) -> Trial:
    is_pair = isinstance(actual, tuple) and not isinstance(actual, Trial)
    trials = Trials.of([actual] if is_pair else actual)
    if len(trials) != 1:
        raise BadInput(
            f"actual= is one trial, but this is {len(trials):,}. Give the others to update."
        )
    return next(iter(trials))


def _from_values(average: ModelAverage, actual: Any, forced: Any) -> Observation:
    """A blank is unseen. An object that has no mechanism can only have been forced."""
    seen = {n: v for n, v in variable_values(actual, "actual=").items() if pd.isna(v) is not True}
    forced = dict(spelt(average, variable_values(forced, "forced=")))
    inputs = _inputs(average)
    for name, value in spelt(average, seen):
        if name in inputs or name in forced:
            if forced.setdefault(name, value) != value:
                raise BadInput(f"actual= and forced= disagree on {name!r}. Keep it in one.")
            del seen[name]
    return Observation(tuple(forced.items()), tuple(seen.items()))


def _with_objects(average: ModelAverage, placed: Sequence[str]) -> ModelAverage:
    """A posterior that has met no objects yet takes those of the actual trial."""
    system = average.system
    if not system.objects and not len(system.trials):
        return ModelAverage(average.theory, system._replace(objects=Objects(placed)))
    require_known(placed, system.objects, mend=NEW_NAME)
    return average
