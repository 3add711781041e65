"""What every theory can do."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..display import html_table
from ..errors import BadInput, require_known
from ..evidence.trials import NO_TRIALS
from ..forms import Form
from ..networks.hypothesis import Hypothesis
from ..parameters import Parameterised
from ..priors import describe
from .belief import Belief
from .hypotheses import Generated
from .integral import Branch
from .problem import Problem
from .system import System, as_objects
from .yielded import YieldedProblem


class Theory(Parameterised):
    """The base of every theory.

    A theory of your own is a frozen dataclass that defines `hypotheses`. Its fields may be
    uncertain: each holds a plain float whenever inference calls the method.
    """

    def hypotheses(self, objects: Any = ()) -> Iterator[Hypothesis]:
        """Yield each hypothesis about these objects, with its prior, one at a time.

        ``objects`` is a tuple of names. If they were given types, ``objects.types`` has them.
        """
        if type(self).problem is Theory.problem and type(self).branches is Theory.branches:
            raise BadInput(f"{type(self).__name__} must define hypotheses(self, objects).")
        system = System(as_objects(objects), NO_TRIALS)
        for branch in self.branches():
            belief = Belief(branch, branch.theory.problem(system))
            structures = belief.problem.structures()
            while some := list(islice(structures, 64)):
                for structure, log_prior in zip(
                    some, belief.log_posteriors(some) + belief.log_mass
                ):
                    if log_prior > -np.inf:
                        yield Generated(belief, structure, math.exp(log_prior))

    def problem(self, system: System) -> Problem:
        """Bind this theory to objects and evidence."""
        return YieldedProblem(self, system)

    def branches(self) -> list[Branch]:
        """The simple theories that this one is made of, with weights that sum to 1."""
        return [Branch("", self)]

    def _repr_html_(self) -> str:
        own: Any = self
        fields = dataclasses.fields(own) if dataclasses.is_dataclass(own) else ()
        rows = [(field.name, describe(getattr(self, field.name))) for field in fields if field.repr]
        shown = [row for row in rows if row[1] not in ("None", "[]", "{}")]
        return html_table(
            type(self).__name__, pd.DataFrame(shown, columns=["part", "value"]), index=False
        )


def log_weights(names: Iterable[str], priors: Mapping[str, float] | None) -> dict[str, float]:
    """Normalised log weights for named alternatives: equal, unless ``priors`` gives each one."""
    weights = dict.fromkeys(names, 1.0)
    if priors is not None:
        if not isinstance(priors, Mapping):
            raise BadInput(f"priors= maps each name to its weight, as in {weights}.")
        require_known(priors, weights, "name in priors:")
        require_known(weights, priors, "weight for", "priors= needs one for each name.")
        weights = {name: priors[name] for name in weights}
    values: list[Any] = list(weights.values())
    if not (all(isinstance(w, Real) and 0 <= float(w) < math.inf for w in values) and sum(values)):
        raise BadInput(
            f"There must be alternatives, with weights of 0 or more and not all 0: {weights}."
        )
    return {name: math.log(w / sum(values)) if w else -math.inf for name, w in weights.items()}


def require_form(form: Any, several: bool = False) -> None:
    """Refuse anything but a form or, with ``several``, a mapping to forms."""
    for each in form.values() if several and isinstance(form, Mapping) else [form]:
        if not isinstance(each, Form):
            raise BadInput(f"The form must be a Form such as ActivationLaw(), not {each!r}.")


def form_path(form: Any, name: str, kind: str) -> tuple[str, ...]:
    """Where a variable's form is, in a theory with one form or a mapping by variable or by type."""
    if not isinstance(form, Mapping):
        return ("form",)
    key = name if name in form else kind
    require_known([key], form, "key in form:", "Give each type of effect a form.")
    return ("form", key)


def with_forms_for(theory: Any, paths: Mapping[str, Any], parents: Mapping[str, Any]) -> Any:
    """The theory without the entries of its forms' mappings that these families do not use."""
    return theory.bound(
        {
            path: theory.value_at(path).only({v: parents[v] for v in paths if paths[v] == path})
            for path in set(paths.values())
        }
    )
