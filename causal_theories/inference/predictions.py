"""The probability of what one more trial will show."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import pandas as pd

from ..approximate import marked
from ..errors import BadInput, ImpossibleEvidence, NotConverged, listing, number, require_known
from ..evidence.kinds import Observation, Placement, Trial
from ..evidence.tests import placed_names, variable_values
from ..networks.states import States, find_state, merged_states, require_state
from ..theories.abilities import HasOwnTrials
from ..theories.belief import Belief
from ..theories.problem import LogMass
from ..theories.system import NEW_NAME
from . import choices
from .average import Event, ModelAverage


def predict(average: ModelAverage, test: Any, details: Mapping[str, Any]) -> float | pd.Series:
    """See `Posterior.predict`."""
    if isinstance(average.problem, HasOwnTrials):
        asked = average.problem.outcomes(test, **details)
    elif details:
        raise BadInput(f"This theory's predict takes only what is placed, not {listing(details)}.")
    else:
        asked, effect = _effect_occurs(average, test), str(average.effect())
        if average.is_numeric(effect) or not _is_yes_or_no(states_of(average, effect)):
            placed = average.problem.observation(asked.as_test())
            return query(average, effect, None, dict(placed.do))
    if not isinstance(asked, Mapping):
        return average.probability(_next(asked))
    chances = {label: average.probability(_next(trial)) for label, trial in asked.items()}
    return marked(pd.Series(chances, name="P(choice)"), average.approximate)


def _next(trial: Trial) -> Event:
    return lambda belief: belief.solver.after(trial)


def _effect_occurs(average: ModelAverage, test: Any) -> Placement:
    effect = average.effect()
    names_variables = isinstance(test, Mapping) and not average.problem.inputs
    if effect is None or names_variables or not isinstance(test, Iterable):
        raise BadInput(
            "predict takes the objects placed, as 'AB' or a list of names, where there is one "
            f"effect. For values of variables, as in {test!r}, use query."
        )
    names = test.as_placement(effect).names if isinstance(test, Trial) else placed_names(test)
    require_known(names, set(average.system.objects), mend=NEW_NAME)
    return Placement(names, True)


def query(average: ModelAverage, variable: Any, given: Any, do: Any) -> float | pd.Series:
    """See `Posterior.query`."""
    trial = _NextTrial(average, variable_values(given, "given="), variable_values(do, "do="))
    if isinstance(variable, Mapping):
        return trial.probability(variable_values(variable, "The query"))
    name = str(variable)
    if average.is_numeric(name):
        return trial.mean(name)
    states = states_of(average, name)
    if set(states) == {0, 1}:
        return trial.probability({name: 1})
    chances = {state: trial.probability({name: state}) for state in states}
    return marked(pd.Series(chances, name=name), average.approximate)


def _is_yes_or_no(states: States) -> bool:
    return len(states) <= 2 and find_state(states, 1) is not None


def states_of(average: ModelAverage, variable: str) -> States:
    """The values that a variable can take under any of the theories."""
    require_known([variable], average.variables, "variable")
    problems = [belief.problem for belief in average.all if variable in belief.problem.variables]
    return merged_states((tuple(problem.states(variable)) for problem in problems), variable)


class _NextTrial:
    """One more trial, in which some values are ``seen`` and some are ``forced``."""

    def __init__(
        self, average: ModelAverage, seen: dict[str, Hashable], forced: dict[str, Hashable]
    ) -> None:
        self.average = average
        self.seen, self.forced = self._as_states(seen), self._as_states(forced)
        if both := seen.keys() & forced.keys():
            raise BadInput(
                f"{min(both)!r} is both given and forced. Keep it in one of given= and do=."
            )
        inputs = {name for belief in average.all for name in belief.problem.inputs}
        if unforced := inputs - forced.keys():
            raise BadInput(
                f"Placing {min(unforced)!r} is an intervention, so it must be in do=. To ask about "
                "a placement use predict, and about an object use causes."
            )
        self.given = self._shows({}) if seen else None
        self.log_given = average.log_probability(self.given) if self.given else 0.0
        if self.log_given == -math.inf:
            what = f"given={seen} with do={forced}"
            if any(belief.structures_sampled for belief, _ in average.live):
                raise NotConverged(f"No sampled hypothesis allows {what}. Add it with update().")
            raise ImpossibleEvidence(f"No hypothesis allows {what}. Change one.")

    def _as_states(self, values: dict[str, Hashable]) -> dict[str, Hashable]:
        """One spelling for each value, so that 1 and "yes" compare as equal."""
        spelt: dict[str, Hashable] = {}
        for name, value in values.items():
            if self.average.is_numeric(name):
                spelt[name] = number(value, f"The value of {name!r}")
            else:
                states = states_of(self.average, name)
                spelt[name] = states[require_state(states, value, name)]
        return spelt

    def _shows(self, values: dict[str, Hashable]) -> Event:
        """The event that the trial shows these values, besides those that are given."""
        seen = {name: v for name, v in (self.seen | values).items() if name not in self.forced}

        def event(belief: Belief) -> LogMass | None:
            """Each theory gets its own spelling. A state that it lacks has probability 0."""
            problem = belief.problem
            require_known([*self.forced, *seen], problem.variables, "variable")
            listed = (name for name in seen if name not in problem.numeric)
            if any(find_state(problem.states(name), seen[name]) is None for name in listed):
                return None
            forced = problem.spelt(self.forced.items())
            return belief.solver.after(Observation(forced, problem.spelt(seen.items())))

        return event

    def probability(self, values: dict[str, Hashable]) -> float:
        """That the variables have these values."""
        values, fixed = self._as_states(values), self.seen | self.forced
        for name in values:
            if self.average.is_numeric(name):
                raise BadInput(
                    f"{name!r} is a number, so query({name!r}) gives its mean. For the density of "
                    "one value, update with that trial and compare log_evidence."
                )
        p = self.average.probability(self._shows(values), self.given, self.log_given)
        return p if all(fixed.get(name, value) == value for name, value in values.items()) else 0.0

    def mean(self, variable: str) -> float:
        """That of a variable which is a number."""
        fixed = self.seen | self.forced
        if variable in fixed:
            return number(fixed[variable], variable)
        average = self.average
        trial = Observation(tuple(self.forced.items()), tuple(self.seen.items()))
        if self.seen:  # which is evidence about the hypotheses too
            trials = average.system.trials + trial
            average = average.with_evidence(average.system._replace(trials=trials))
        return choices.outcome_mean(average, variable, trial)
