"""The theory of a detector and the objects that may activate it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from ...errors import BadInput, whole
from ...forms import Form
from ...parameters import PROBABILITY
from ...priors import Parameter
from ..base import Theory, require_form
from ..problem import Problem
from ..system import System
from .problem import CausesProblem


@dataclass(frozen=True, repr=False)
class BlicketTheory(Theory):
    """Each object is a cause of one effect with probability ``base_rate``, independently.

    Parameters
    ----------
    form
        How the causes that are placed set the effect's probability.
    base_rate
        The prior probability that an object is a cause: one for all, or a mapping with one for each
        object. A shared rate transfers to new objects, and an object's own does not.
    min_causes, max_causes
        Limits on the number of causes. The prior is renormalised within them.

    References
    ----------
    Tenenbaum & Griffiths (2003), Theory-based causal inference, NIPS 15, section 2.

    Examples
    --------
    >>> from causal_theories import ActivationLaw, infer
    >>> [h.name for h in BlicketTheory(ActivationLaw(), min_causes=1).hypotheses(["A", "B"])]
    ['A', 'B', 'AB']
    >>> theory = BlicketTheory(ActivationLaw(), base_rate={"A": 0.1, "B": 0.5})
    >>> infer(theory, "AB+").causes().round(3).to_dict()
    {'A': 0.182, 'B': 0.909}
    """

    form: Form
    base_rate: Parameter | Mapping[str, Parameter] = 0.5
    min_causes: int = 0
    max_causes: int | None = None
    limits: ClassVar = {"base_rate": PROBABILITY}

    def __post_init__(self) -> None:
        super().__post_init__()
        require_form(self.form)
        least = whole(self.min_causes, "min_causes", 0)
        if self.max_causes is not None and whole(self.max_causes, "max_causes", 0) < least:
            raise BadInput(
                f"min_causes is {least} and max_causes is {self.max_causes}. They must be whole "
                "numbers, with 0 <= min_causes <= max_causes."
            )

    def problem(self, system: System) -> Problem:
        return CausesProblem(self, system)
