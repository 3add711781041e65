"""The tests that were on offer in each state of a replay, and what is kept of their scores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from ..evidence.kinds import Trial
from ..numerics import Array, most_floats, require_within
from .histories import START, Histories
from .scores import ROUNDING
from .testspace import TestList, TestSpace

NO_TEST = -1
"""In place of the test that was run, in the last state of a history."""

Keep = Literal["run", "best", "each"]
"""The score of the test that was run; that and the best available; or each available test's."""

_FLOATS_PER_OPTION = 8  # the columns of one row


class Offers:
    """The test that was run always counts as on offer.

    Parameters
    ----------
    available, absent
        As `replay` takes it; and the objects that only other groups had.

    Attributes
    ----------
    tests, ran
        Every test that is scored, and for each state the place of the one that was run next.
    """

    def __init__(
        self, space: TestSpace, histories: Histories, available: Any, absent: set[str], keep: Keep
    ) -> None:
        self.keep, self.only_those_run = keep, keep == "run"
        steps = histories.steps
        following = np.append(steps[1:], START)
        self._offer = np.zeros(len(steps), np.intp)
        given = [[] if keep == "run" else available]
        if keep != "run" and callable(available):
            lasts, offer = np.unique(steps[following != START], return_inverse=True)
            self._offer[following != START] = offer
            given = [available(None if i == START else histories.trials[i]) for i in lasts.tolist()]
        offers = [space.tests(tests, absent).each for tests in given]
        offered = [test for offer in offers for test in offer]
        tests, codes = numbered(offered + list(map(space.test_of, histories.trials)))
        self.tests = TestList(space, tests)
        self.ran = np.where(following == START, NO_TEST, codes[len(offered) :][following])
        self._holds = np.zeros((len(offers), len(tests)), bool)
        owners = np.arange(len(offers)).repeat([len(offer) for offer in offers])
        self._holds[owners, codes[: len(offered)]] = True
        self._widest = min(len(tests), 1 + int(self._holds.sum(axis=1).max()))
        if keep == "each":
            require_within(
                self._widest * int(np.count_nonzero(following != START)),
                most_floats() / _FLOATS_PER_OPTION,
                "The table of options would have {} rows",
                "List fewer tests in available=.",
            )

    def of_those_run(self, scores: Mapping[str, Array]) -> dict[Any, Array]:
        """Name some scores of shape (states,) as `summarise` does."""
        return {("run", name): values for name, values in scores.items()}

    def summarise(self, places: Array, scores: Mapping[str, Array]) -> dict[Any, Array]:
        """From each score as (states, tests), what is kept of it, under the key (what, score).

        For "each", the available tests come first in a row. ``"options"`` has their places, and
        `NO_TEST` after them.
        """
        rows, ran = np.arange(len(places)), self.ran[places]
        found = self.of_those_run({name: values[rows, ran] for name, values in scores.items()})
        if self.keep == "run":
            return found
        available = self._holds[self._offer[places]]
        available[rows, ran] = True
        if self.keep == "each":
            order = np.argsort(~available, axis=1, kind="stable")[:, : self._widest]
            is_option = np.take_along_axis(available, order, axis=1)
            found["options"] = np.where(is_option, order, NO_TEST)
            for name, values in scores.items():
                found["each", name] = np.take_along_axis(values, order, axis=1)
            return found
        for name, values in scores.items():
            values = np.where(available, values, -np.inf)
            found["best", name] = best = values.max(axis=1)
            found["best test", name] = np.argmax(values >= best[:, None] - ROUNDING, axis=1)
        return found


def numbered(trials: Sequence[Trial]) -> tuple[list[Trial], Array]:
    """The distinct trials in order of first appearance, and each trial's place among them."""
    places: dict[Trial, int] = {}
    codes = [places.setdefault(trial, len(places)) for trial in trials]
    return list(places), np.array(codes, np.intp)
