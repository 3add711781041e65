"""Check that a user's code treats each hypothesis of a batch apart from the others.

``np.any([a, b])`` without ``axis=0`` raises no error, and gives one answer for all the hypotheses.
So the code is run on three unlike hypotheses together and then on each alone, and must agree.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...errors import BadInput, CausalError
from ...integration.space import Space
from ...mechanisms.arrays import cases_were_mixed, not_by_case
from ...mechanisms.conditionals import Cases, Conditional
from ...mechanisms.influence import agree, levels, require_separate_cases, sample_cases
from ...mechanisms.outline import Conditionals, Outline
from ...networks.states import States
from ...numerics import Array
from ..problem import Bound
from .choosing import Request
from .distributions import Distribution

if TYPE_CHECKING:
    from .program import Program, Run

_COUNT = 3  # with every choice low, with every choice high, and with a mix
_LOW, _HIGH = 1e-3, 1 - 1e-3  # quantiles of each prior


class Separation:
    """Runs of a few hypotheses: ``together``, and each ``alone``."""

    def __init__(self, program: Program, theory: Bound) -> None:
        self.program, rng = program, np.random.default_rng(0)

        def drawer(prior: Distribution, shape: tuple[int, ...]) -> Array:
            return prior.quantiles(
                np.array([[_LOW, _HIGH, mixed] for mixed in rng.random(shape[0])])
            )

        partitions = {}
        for name, site in program.sites.items():
            if site.is_partition:
                items = np.arange(len(site))
                partitions[name] = np.column_stack([items * 0, items, items % 2])
        theory = Space([theory.slots]).spread(theory, _COUNT)
        drawn = program.run(theory, Request(_COUNT, partitions, drawer=drawer)).chooser.state
        self.together = program.run(theory, Request(_COUNT, drawn))
        self.alone = []
        for one in range(_COUNT):
            values = {slot.path: theory.value_at(slot.path)[[one]] for slot in program.slots}
            state = {name: rows[:, [one]] for name, rows in drawn.items()}
            self.alone.append(program.run(theory.bound(values), Request(1, state)))

    def require(self, result: Callable[[Run], Array], what: str) -> None:
        """Refuse a result, with the batch as its last axis, that mixes up the hypotheses."""
        alone = [result(run) for run in self.alone]
        if any(each.shape[-1] != 1 for each in alone):
            raise not_by_case(what)
        if not agree(result(self.together), np.concatenate(alone, axis=-1)):
            raise cases_were_mixed(what)

    def require_of_theory(self) -> None:
        """Check each choice's prior, and each mechanism in the newest system."""
        outline = self.program.outline
        for name in self.program.sites:
            self.require(partial(_log_weights, name), f"The prior of the choice {name!r}")
        for name, conditional in self.alone[-1].conditionals[-1].items():
            cause_states = outline.cause_states(name)
            result = partial(
                _levels_in_run,
                name,
                outline.states[name],
                sample_cases(cause_states),
                None in cause_states,
            )
            self.require(result, f"The mechanism of {name!r}")
            require_separate_cases(conditional, outline.states[name], cause_states)


def require_of_one_hypothesis(outline: Outline, conditionals: Conditionals) -> None:
    """The same check where nothing varies: each mechanism must give one result for each case."""
    for name, conditional in conditionals.items():
        if conditional.is_plain:
            continue
        states, cause_states = outline.states[name], outline.cause_states(name)
        cases, guessed = sample_cases(cause_states), None in cause_states
        found, again = (_levels(conditional, states, cases, guessed) for _ in range(2))
        if found.shape[-1] != 1:
            raise not_by_case(f"The mechanism of {name!r}")
        if not agree(found, again):
            raise BadInput(
                f"The mechanism of {name!r} changed from one call to the next. Return a "
                "probability, and draw no random numbers."
            )
        require_separate_cases(conditional, states, cause_states)


def _log_weights(name: str, run: Run) -> Array:
    return run.chooser.log_weights[name]


def _levels_in_run(
    name: str, states: States | None, cases: Cases, guessed: bool, run: Run
) -> Array:
    return _levels(run.conditionals[-1][name], states, cases, guessed)


def _levels(conditional: Conditional, states: States | None, cases: Cases, guessed: bool) -> Array:
    try:
        return levels(conditional, states, cases, guessed)
    except CausalError:
        raise
    except ValueError:  # the arrays of a form do not broadcast
        raise not_by_case(f"The mechanism of {conditional.name!r}") from None
