"""Predict at many points at once, by a sweep, where their theories differ only in some numbers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..numerics import Array
from ..parameters import Path
from ..priors import Discrete
from ..sweeping.batched import REFUSALS, at_settings
from ..sweeping.rows import NotBatched
from ..sweeping.settings import Settings, leaves
from ..theories.base import Theory
from ..theories.mixture import Lesson
from .predictions import Answers, Model, Predictor, Stage
from .questions import is_about_link


class SweptPredictor(Predictor):
    """Has the answers about links at some points ready. Plain inference gives any others.

    Attributes
    ----------
    ready
        By the place of each stage that could be swept, its numbers as (points, questions).
    """

    def __init__(
        self, exact: Predictor, points: Sequence[Mapping[str, float]], stages: Sequence[int]
    ) -> None:
        super().__init__(exact.make, exact.stages)
        self.rows = {tuple(point.values()): row for row, point in enumerate(points)}
        self.ready: dict[int, Array] = {}
        with suppress(*REFUSALS):
            theory = self.model(points[0])
            settings = _differences(theory, (self.make(**point) for point in points))
            for place in stages:
                with suppress(*REFUSALS):
                    self.ready[place] = _swept(theory, settings, self.stages[place])

    def _answers(self, values: Mapping[str, float], stages: Sequence[int]) -> list[Answers]:
        row, found = self.rows.get(tuple(values.values())), {}
        for place in self.ready.keys() & stages if row is not None else ():
            if not np.isnan(numbers := self.ready[place][row]).any():
                found[place] = Answers(numbers)
        rest = [place for place in stages if place not in found]
        found.update(zip(rest, super()._answers(values, rest)))
        return [found[place] for place in stages]


def _differences(first: Model, models: Iterable[Model]) -> Settings:
    """The settings that turn the first model into each of the models."""
    if not isinstance(first, Theory):
        raise NotBatched
    parts = dict(leaves(first))
    numbers: dict[Path, list[object]] = {
        p: [] for p, part in parts.items() if isinstance(part, Real)
    }
    for model in models:
        others = dict(leaves(model))
        if others.keys() != parts.keys():
            raise NotBatched
        for path, other in others.items():
            if path in numbers:
                numbers[path].append(other)
            elif not _same(parts[path], other):
                raise NotBatched
    columns = {path: np.array(each) for path, each in numbers.items() if len(set(each)) > 1}
    if not columns:
        raise NotBatched
    labels = pd.RangeIndex(len(next(iter(columns.values()))))
    return Settings(labels, [[path] for path in columns], list(columns.values()))


def _same(first: Any, second: Any) -> bool:
    """Whether two parts are sure to be equal. A model's function may make its priors anew."""
    if first is second or type(first) is not type(second):
        return first is second
    if isinstance(first, Discrete):
        same_weights = np.array_equal(first.log_weights, second.log_weights)
        return first.options == second.options and same_weights
    if hasattr(first, "dist") and hasattr(first, "kwds"):  # a frozen scipy.stats distribution
        same_arguments = (first.args, first.kwds) == (second.args, second.kwds)
        return type(first.dist) is type(second.dist) and same_arguments and _is_stock(first.dist)
    return isinstance(first, str) and first == second


def _is_stock(family: Any) -> bool:
    """Whether a family is one of scipy.stats's own, and so has no data apart from its arguments."""
    from scipy import stats

    return type(getattr(stats, family.name, None)) is type(family)


def _swept(theory: Theory, settings: Settings, stage: Stage) -> Array:
    """A stage's numbers, as (settings, questions). A row is NaN where it has no answer."""
    condition = stage.condition
    if condition.bipolar or not all(map(is_about_link, stage.questions)):
        raise NotBatched
    steps = (*condition.training, condition)
    lessons = [Lesson(step.system, after.shared) for step, after in pairwise(steps)]
    found = at_settings(theory, settings, condition.system, lessons)
    links = [q if isinstance(q, tuple) else (q, found.effect) for q in stage.questions]
    if not found.links.keys() >= set(links):
        raise NotBatched
    numbers = np.column_stack([found.links[link] for link in links])  # type: ignore[index]
    numbers[~np.isfinite(found.log_evidence)] = np.nan
    return np.broadcast_to(numbers, (len(settings.labels), len(links)))
