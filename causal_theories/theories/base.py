"""What every theory can do."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice, product
from numbers import Real
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np
import pandas as pd

from ..display import html_table
from ..errors import BadInput, require_entries, require_known
from ..evidence.trials import NO_TRIALS
from ..forms import Form
from ..networks.hypothesis import Hypothesis
from ..parameters import Parameterised, Path
from ..priors import Discrete, describe, is_categorical
from .belief import Belief
from .generated.problem import ChoicesProblem
from .hypotheses import Generated
from .integral import Branch
from .problem import Problem
from .system import Objects, System, as_objects
from .yielded import yielded_problem


class Choose(Protocol):
    """What `Theory.generate` is given to make its choices with."""

    def __call__(self, name: str, prior: Any, each: Any = None) -> Any:
        """Make a named choice, and return an array with its value in each of some hypotheses.

        Parameters
        ----------
        prior
            A probability, for a yes or no; a `Discrete`; a scipy.stats distribution; a
            `Partition`; or a mapping that gives each item its own.
        each
            Some items, a partition or its ``pairs()``. The choice is then made for each item, kind
            or pair of kinds, and the result is a mapping from the items.
        """


class Theory(Parameterised):
    """The base of every theory.

    A theory of your own is a frozen dataclass that defines `generate`, or else `hypotheses`. Its
    fields may be uncertain. Such a field holds an array whenever inference calls `generate`, and
    one plain value whenever it calls `hypotheses`.
    """

    earlier_systems: ClassVar[tuple[System, ...]] = ()  # see `CarriesChoices`
    is_stated: ClassVar[bool] = False  # whether `generate` just hands over some stored mechanisms

    def generate(self, objects: Objects, choose: Choose) -> Mapping[str, Any]:
        """Make choices about these objects, and return the mechanisms that follow from them.

        They are as for `CausalModel`. It runs once for a batch of hypotheses, so each choice is an
        array. ``objects`` is a tuple of names, with their ``types`` and ``features``.
        """
        raise BadInput(
            f"{type(self).__name__} must define generate(self, objects, choose) or "
            "hypotheses(self, objects)."
        )

    def categorical_fields(self) -> dict[str, Discrete]:
        """The fields whose prior is on things that are not numbers."""
        return {name: value for name, value in vars(self).items() if is_categorical(value)}

    def hypotheses(self, objects: Any = ()) -> Iterator[Hypothesis]:
        """Yield each hypothesis about these objects, with its prior, one at a time.

        ``objects`` is a tuple of names. If they were given types, ``objects.types`` has them.
        """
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
        if self._yields:
            return yielded_problem(self, system)
        return ChoicesProblem(self, system)

    @property
    def _yields(self) -> bool:
        return type(self).hypotheses is not Theory.hypotheses

    def branches(self) -> list[Branch]:
        """The simple theories that this one is made of, with weights that sum to 1."""
        fields = self.categorical_fields()
        if not (fields and self._yields):
            return [Branch("", self)]
        branches = []
        for picks in product(*(zip(prior.options, prior.log_weights) for prior in fields.values())):
            values: dict[Path, object] = {(name,): value for name, (value, _) in zip(fields, picks)}
            name = ", ".join(f"{field}={value}" for (field,), value in values.items())
            branches.append(Branch(name, self.bound(values), sum(weight for _, weight in picks)))
        return branches

    def _repr_html_(self) -> str:
        fields: tuple[dataclasses.Field, ...] = ()
        if dataclasses.is_dataclass(self):
            fields = dataclasses.fields(self)
        rows = [(field.name, describe(getattr(self, field.name))) for field in fields if field.repr]
        shown = [row for row in rows if row[1] not in ("None", "[]", "{}")]
        return html_table(
            type(self).__name__, pd.DataFrame(shown, columns=["part", "value"]), index=False
        )


_SomeTheory = TypeVar("_SomeTheory", bound=Theory)


def log_weights(names: Iterable[str], priors: Mapping[str, float] | None) -> dict[str, float]:
    """Normalised log weights for named alternatives: equal, unless ``priors`` gives each one."""
    weights = dict.fromkeys(names, 1.0)
    if priors is not None:
        if not isinstance(priors, Mapping):
            raise BadInput(f"priors= maps each name to its weight, as in {weights}.")
        require_known(priors, weights, "name in priors:")
        require_entries(weights, priors, "priors=")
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
        if any(isinstance(vars(each)[name], np.ndarray) for name in each.limits):
            raise BadInput(
                f"{each!r} has an array for a parameter. Give a number, or for a prior on several "
                "values a Discrete."
            )


def form_path(form: Form | Mapping[str, Form] | None, name: str, kind: str) -> tuple[str, ...]:
    """Where a variable's form is, in a theory with one form or a mapping by variable or by type."""
    if not isinstance(form, Mapping):
        return ("form",)
    key = name if name in form else kind
    require_entries([key], form, "form")
    return ("form", key)


def with_forms_for(
    theory: _SomeTheory, paths: Mapping[str, Path], parents: Mapping[str, Collection[str]]
) -> _SomeTheory:
    """The theory without the entries of its forms' mappings that these families do not use."""
    return theory.bound(
        {
            path: theory.value_at(path).only({v: parents[v] for v in paths if paths[v] == path})
            for path in set(paths.values())
        }
    )
