"""The likelihood of trials under mechanisms, for a batch of hypotheses.

A mechanism whose variable and causes all have values is evaluated in those cases, for all trials
at once. Any other is a factor over its unseen variables, which variable elimination sums out.
All the bookkeeping depends on the outline alone, so it is done once for any number of batches.

The possible links may form cycles. The sum is still right for each hypothesis that has none, since
a mechanism does not vary with a possible cause that is not one of its causes there.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from ..errors import BadInput
from ..evidence.kinds import Observation
from ..networks.elimination import log_sum, plan_sum
from ..networks.tables import ancestral
from ..numerics import LOWEST, Array, normalised, require_within
from .conditionals import Cases
from .outline import Conditionals, Outline, unforced

_MOST_PATTERNS = 256  # of a number's unseen causes; each adds a row to every array

_Codes = Mapping[str, int | float]


class _Term(NamedTuple):
    """One mechanism in some cases, which vary over its unseen causes and then over trials."""

    name: str
    cases: Cases
    outcomes: Array | None  # None where the variable is itself unseen
    shape: tuple[int, ...]  # the states of each unseen cause, and then the number of trials

    def logs(self, conditionals: Conditionals) -> Array:
        """As (its own states if unseen, *shape, batch)."""
        conditional = conditionals[self.name]
        if self.outcomes is not None:
            return conditional.log_likelihood(self.cases, self.outcomes).reshape(*self.shape, -1)
        logs = np.array(np.broadcast_arrays(*conditional.log_probabilities(self.cases)))
        return logs.reshape(len(logs), *self.shape, -1)


class TrialLikelihoods:
    """log P(what was seen | what was forced), for each of some trials.

    ``floats`` is about how many numbers that takes, for each of a batch.
    """

    def __init__(self, outline: Outline, trials: Sequence[Observation]) -> None:
        self.outline, self.count = outline, len(trials)
        coded = cache(outline.coded)
        codes = [{v: coded(v, x) for v, x in trial.do + trial.seen} for trial in trials]
        groups: dict[tuple[frozenset[str], frozenset[str]], list[int]] = {}
        for row, trial in enumerate(trials):
            key = frozenset(dict(trial.do)), frozenset(dict(trial.seen))
            groups.setdefault(key, []).append(row)

        complete: dict[str, list[int]] = {}  # the trials in which each mechanism has all its values
        self.sums: list[tuple[list[int], _HiddenSum]] = []
        for (forced, seen), rows in groups.items():
            partial = []
            for name in self._bearing(forced, seen):
                if {name, *outline.causes[name]} <= forced | seen:
                    complete.setdefault(name, []).extend(rows)
                else:
                    partial.append(name)
            if partial:
                self.sums.append((rows, _HiddenSum(outline, partial, [codes[r] for r in rows])))
        self.terms = [
            (sorted(rows), _term(outline, name, [codes[row] for row in sorted(rows)]))
            for name, rows in complete.items()
        ]
        self.floats = sum(len(rows) for rows, _ in self.terms)
        self.floats += sum(hidden.floats for _, hidden in self.sums)

    def _bearing(self, forced: frozenset[str], seen: frozenset[str]) -> list[str]:
        """The variables whose mechanisms bear on what was seen."""
        outline = self.outline
        cut = {name: () if name in forced else causes for name, causes in outline.causes.items()}
        bearing = [name for name in ancestral(cut, seen) if name not in forced]
        for name in bearing:
            if name in outline.inputs:
                raise unforced(name)
            if outline.states[name] is None and name not in seen:
                raise BadInput(
                    f"{name!r} is a number that may cause what was seen, so it cannot be summed "
                    "out. Give its value on every trial, or give it a few states."
                )
        return bearing

    def __call__(self, conditionals: Conditionals) -> Array:
        """As (trials, batch)."""
        parts = [(rows, term.logs(conditionals)) for rows, term in self.terms]
        parts += [(rows, hidden(conditionals)) for rows, hidden in self.sums]
        if len(parts) == 1 and len(parts[0][0]) == self.count:
            return parts[0][1]
        total = np.zeros((self.count, max((logs.shape[1] for _, logs in parts), default=1)))
        for rows, logs in parts:
            total[rows] += logs
        return total


class OutcomeMean:
    """The mean of a variable that is a number, given the rest of a trial.

    Those of its causes that the trial leaves unseen are summed out.
    """

    def __init__(self, outline: Outline, variable: str, trial: Observation) -> None:
        self.variable, values, causes = variable, dict(trial.do + trial.seen), outline.causes
        if any(variable in causes[name] for name in ancestral(causes, dict(trial.seen))):
            raise BadInput(f"The mean of {variable!r} cannot be given its effects. Leave them out.")
        unseen = [cause for cause in causes[variable] if cause not in values]
        states = [outline.finite_states(cause) for cause in unseen]
        require_within(
            math.prod(map(len, states)),
            _MOST_PATTERNS,
            f"The unseen causes of {variable!r} have {{}} patterns",
            "Put some of them in do= or given=, or use simulate.",
        )
        patterns = [tuple(zip(unseen, pattern)) for pattern in product(*states)]
        completed = [trial._replace(seen=trial.seen + pattern) for pattern in patterns]
        self.likelihoods = TrialLikelihoods(outline, completed)
        self.floats = self.likelihoods.floats + len(patterns)
        rows = [values | dict(pattern) for pattern in patterns]
        codes = {c: np.array([outline.coded(c, row[c]) for row in rows]) for c in causes[variable]}
        self.cases = outline.cases(variable, codes, len(patterns))

    def __call__(self, conditionals: Conditionals) -> Array:
        """As (1, batch)."""
        shares = normalised(self.likelihoods(conditionals), axis=0)[1]
        return (conditionals[self.variable].means(self.cases) * shares).sum(0, keepdims=True)


def small_tests(outline: Outline) -> TrialLikelihoods:
    """Trials that later questions may ask about: each cause alone, and ever more together."""
    trials = []
    for name, causes in outline.causes.items():
        if outline.states[name] is None or name in outline.inputs:
            continue
        ends = {cause: outline.values(cause)[[0, -1]].tolist() for cause in causes}
        sets = [causes[:size] for size in range(len(causes) + 1)] + [(c,) for c in causes[1:]]
        for raised in sets:
            forced = tuple((cause, ends[cause][cause in raised]) for cause in causes)
            trials.append(Observation(forced, ((name, outline.finite_states(name)[-1]),)))
    return TrialLikelihoods(outline, trials)


class _HiddenSum:
    """The sum over the unseen variables of some mechanisms, in trials that see the same ones."""

    def __init__(self, outline: Outline, names: Sequence[str], rows: Sequence[_Codes]) -> None:
        unseen = [name for name in names if name not in rows[0]]
        numbers = {name: i for i, name in enumerate(unseen)}
        scopes = tuple(
            tuple(numbers[v] for v in (name, *outline.causes[name]) if v in numbers)
            for name in names
        )
        self.plan = plan_sum(tuple(len(outline.values(name)) for name in unseen), scopes)
        self.plan.require_affordable(len(rows))
        self.terms = [_term(outline, name, rows) for name in names]
        self.floats = int(len(rows) * (self.plan.peak + self.plan.work))

    def __call__(self, conditionals: Conditionals) -> Array:
        factors, scale = [], np.zeros((1, 1))
        for term in self.terms:
            # A density may be far from 1, so each factor is scaled by its largest entry.
            logs = term.logs(conditionals)
            peak = logs.max(tuple(range(logs.ndim - 2)), initial=LOWEST)
            factors.append(np.exp(logs - peak))
            scale = scale + peak
        return log_sum(self.plan, factors) + scale


def _term(outline: Outline, name: str, rows: Sequence[_Codes]) -> _Term:
    causes = outline.causes[name]
    unseen = [cause for cause in causes if cause not in rows[0]]
    shape = (*(len(outline.values(cause)) for cause in unseen), len(rows))
    *states, trials = np.indices(shape).reshape(len(shape), -1)
    codes = dict(zip(unseen, states))
    for variable in (name, *causes):
        if variable in rows[0]:
            codes[variable] = np.array([row[variable] for row in rows])[trials]
    return _Term(name, outline.cases(name, codes, math.prod(shape)), codes.get(name), shape)
