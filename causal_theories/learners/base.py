"""What every learner can do."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..errors import BadInput, require_known
from ..numerics import Array, restored
from ..theories.base import Theory
from .moments import Moment, Moments

_ROUNDING = 1e-6  # how far from 1 a user's probabilities may sum


class Learner:
    """The base of every learner.

    A learner of your own is a frozen dataclass that defines `report`. Its field ``theory``, if it
    has one, supplies the structures and their probabilities. Without one, the structures are all
    the sets of causes, or all the DAGs.

    Attributes
    ----------
    follows_reports
        Whether what it reports depends on the person's earlier reports.
    smooth
        Whether its probabilities change gently with its parameters, so that a fit may search less.
    approximate
        Whether its probabilities are estimated by simulation.
    """

    follows_reports: ClassVar[bool] = True
    smooth: ClassVar[bool] = False
    approximate: ClassVar[bool] = False

    def report(self, moment: Moment) -> Any:
        """The probability of reporting each structure, before any lapse.

        It is an array in the order of ``moment.structures``, or a mapping from some of them.
        """
        raise BadInput(f"{type(self).__name__} must define report(self, moment).")

    # What the built-in learners override, to work on many moments at once.

    def reports(self, moments: Moments) -> Array:
        """Each `report`, as (moments, structures)."""
        each = moments.each(has_theory=theory_of(self) is not None)
        found = np.array([self._as_array(self.report(one), moments) for one in each])
        totals = found.sum(axis=1)
        bad = ~((found >= -_ROUNDING).all(axis=1) & (np.abs(totals - 1) < _ROUNDING))
        if bad.any():
            moment = int(bad.argmax())
            raise BadInput(
                f"After trial {moments.after[moment]} of "
                f"{moments.episodes[moments.episode[moment]].name!r}, {type(self).__name__}.report "
                f"gave numbers from {found[moment].min():g} that sum to {totals[moment]:g}. They "
                "must be 0 or more, and sum to 1."
            )
        return found.clip(0, 1)

    def chances(self, moments: Moments, outcomes: Sequence[int]) -> Array:
        """For each moment, P(its outcome | structure, trials so far), as (moments, structures).

        An outcome is a place in the table's trials.
        """

        def given_histories() -> Array:
            longer = [(*seen, code) for seen, code in zip(moments.histories, outcomes)]
            before, after = moments.log_joints(moments.histories), moments.log_joints(longer)
            return conditional_chances(moments, outcomes, before, after)

        return moments.kept(tuple(outcomes), given_histories)

    def _as_array(self, given: Any, moments: Moments) -> Array:
        table = moments.table
        if isinstance(given, Mapping | pd.Series):
            given = dict(given.items())
            require_known(given, set(table.labels), "structure", "Take it from moment.structures.")
            given = [given.get(label, 0.0) for label in table.labels]
        if np.shape(given) != (table.size,):
            raise BadInput(
                f"{type(self).__name__}.report must give a probability for each of the "
                f"{table.size:,} moment.structures, or a mapping from some of them."
            )
        return np.asarray(given, float)


def conditional_chances(
    moments: Moments, outcomes: Sequence[int], log_before: Array, log_after: Array
) -> Array:
    """The ratio of two log joints. A structure that the trials refute predicts from its prior."""
    refuted = restored(log_before) == -np.inf
    alone = moments.log_likelihoods([(code,) for code in outcomes])
    return np.exp(np.where(refuted, alone, log_after - log_before))


def theory_of(learner: Learner) -> Theory | None:
    """A learner's theory, if it has one."""
    theory = getattr(learner, "theory", None)
    if theory is not None:
        require_theory(theory, learner)
    return theory


def require_theory(theory: object, learner: Learner) -> None:
    """Refuse anything else in the place of a learner's theory."""
    if not isinstance(theory, Theory):
        raise BadInput(
            f"{type(learner).__name__} takes a theory such as GraphTheory(form=NoisyOr(0.8, 0.1)), "
            f"not {theory!r}."
        )
