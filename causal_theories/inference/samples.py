"""Draws from a posterior."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from ..evidence.names import item_name
from ..numerics import Array, most_floats, require_within
from ..theories.abilities import HasInnerParameters, MakesChoices
from ..theories.belief import Belief
from ..theories.problem import Structure
from .average import ModelAverage

_FLOATS_PER_ROW = 20  # a row's Python objects, apart from the members of its structure


def draws(
    average: ModelAverage, count: int, rng: np.random.Generator
) -> Iterator[tuple[Belief, Array, list[Structure]]]:
    """For each theory that is drawn: its belief, values as (parameters, draws), and structures."""
    weights = np.exp([weight for _, weight in average.live])
    for (belief, _), share in zip(average.live, rng.multinomial(count, weights / weights.sum())):
        if share:
            yield belief, *belief.draw(share, rng)


def table(average: ModelAverage, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """A row for each draw, in random order."""
    size = count * (len(average.variables) + _FLOATS_PER_ROW)
    require_within(size, most_floats(), "These samples would hold {} values", "Draw fewer.")
    parts = []
    for belief, values, structures in draws(average, count, rng):
        columns: dict[str, object] = {"theory": belief.branch.name} if average.mixed else {}
        columns["structure"] = pd.Series(map(belief.problem.public, structures), dtype=object)
        theory = belief.bound(values)
        for slot in belief.problem.theory.slots:
            columns[slot.name] = theory.value_at(slot.path)
        if isinstance(belief.problem, HasInnerParameters):
            settled = belief.problem.settled(theory, structures, rng)
            columns.update(settled.inner_values(theory, len(structures)))
        if isinstance(belief.problem, MakesChoices):
            rows = [_by_column(belief.problem.choices_of(each)) for each in structures]
            columns.update({name: [row[name] for row in rows] for name in rows[0]})
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts).iloc[rng.permutation(count)].reset_index(drop=True)


def _by_column(choices: Mapping[str, object]) -> dict[str, object]:
    """A choice that is made for each of some items gets a column for each, as ``kind[A]``."""
    columns = {}
    for name, chosen in choices.items():
        if isinstance(chosen, Mapping):
            columns.update({f"{name}[{item_name(item)}]": value for item, value in chosen.items()})
        else:
            columns[name] = chosen
    return columns
