"""Run independent fits through joblib, and split data into folds."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from numbers import Integral
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from ..errors import BadInput, CausalError, whole
from ..numerics import Array, require_within
from ..progress import progress_bar

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_JOBS = 1e6  # some hours of the quickest fits
_CHUNKS_PER_WORKER = 4  # enough to even out the load, and few enough that a chunk shares much


class Outcomes(NamedTuple, Generic[Result]):
    """By key: what each job returned, and why each of the others failed."""

    results: dict[Any, Result]
    failures: dict[Any, str]


def each(
    job: Callable[[Item], Result],
    items: Mapping[Any, Item],
    *,
    n_jobs: int | None = None,
    unit: str = "fit",
) -> Outcomes[Result]:
    """Call ``job`` on each value of ``items``. One that fails is reported, and the rest are kept.

    ``n_jobs`` is joblib's. None follows ``joblib.parallel_config``, which can name a Dask cluster.
    If every job fails, the first one's error is raised. A terminal shows a progress bar.

    >>> each(lambda x: 1 / x, {"a": 2, "b": 0})
    Outcomes(results={'a': 0.5}, failures={'b': 'ZeroDivisionError: division by zero'})
    """
    return _outcomes(job, items, n_jobs, unit, must_succeed=True)


def try_each(
    job: Callable[[Item], Result],
    items: Mapping[Any, Item],
    *,
    n_jobs: int | None = None,
    unit: str = "fit",
) -> Outcomes[Result]:
    """`each`, for part of a larger job: it reports the failures even if nothing succeeds."""
    return _outcomes(job, items, n_jobs, unit, must_succeed=False)


def _outcomes(
    job: Callable[[Item], Result],
    items: Mapping[Any, Item],
    n_jobs: int | None,
    unit: str,
    must_succeed: bool,
) -> Outcomes[Result]:
    if n_jobs is not None:
        if not isinstance(n_jobs, Integral) or n_jobs == 0:
            raise BadInput(f"n_jobs is {n_jobs!r}. Give a number of workers, or -1 for all cores.")
        n_jobs = int(n_jobs)
    if len(items) <= 1:
        attempts = _attempt_each(job, list(items.values()))
    else:
        attempts = _run(job, list(items.values()), n_jobs, unit)
    outcomes: Outcomes[Result] = Outcomes({}, {})
    for key, attempt in zip(items, attempts):
        if isinstance(attempt, CausalError):
            outcomes.failures[key] = str(attempt)
        elif isinstance(attempt, Exception):
            outcomes.failures[key] = f"{type(attempt).__name__}: {attempt}"
        else:
            outcomes.results[key] = attempt
    if must_succeed and attempts and isinstance(attempts[0], Exception) and not outcomes.results:
        raise attempts[0]
    return outcomes


def _run(
    job: Callable[[Item], Result], items: list[Item], n_jobs: int | None, unit: str
) -> list[Result | Exception]:
    from joblib import Parallel, delayed, effective_n_jobs, wrap_non_picklable_objects

    try:
        pool = Parallel(n_jobs, return_as="generator")
    except ValueError:
        # The multiprocessing backend answers only at the end, and cannot send a closure as it is.
        pool, job = Parallel(n_jobs), wrap_non_picklable_objects(job, keep_wrapper=False)
    workers = effective_n_jobs(pool.n_jobs)
    # Jobs that travel together share one copy of the model, and all that it has computed.
    size = 1 if workers == 1 else math.ceil(len(items) / (_CHUNKS_PER_WORKER * workers))
    chunks = (items[start : start + size] for start in range(0, len(items), size))
    attempts: list[Result | Exception] = []
    with progress_bar(len(items), "", unit) as bar:
        for finished in pool(delayed(_attempt_each)(job, chunk) for chunk in chunks):
            attempts += finished
            bar.update(len(finished))
    return attempts


def _attempt_each(job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result | Exception]:
    attempts: list[Result | Exception] = []
    for item in items:
        try:
            attempts.append(job(item))
        except Exception as error:
            attempts.append(error)
    return attempts


def replicates(names: Sequence[Hashable], count: int) -> dict[Hashable, tuple[int, int]]:
    """For each name and repeat, the two numbers that seed its own random stream."""
    require_within(len(names) * count, MOST_JOBS, "This is {} fits", "Ask for fewer.")
    return {
        (name, repeat): (place, repeat)
        for place, name in enumerate(names)
        for repeat in range(count)
    }


def groups(labels: Any) -> dict[Any, Array]:
    """The positions that have each label, in order of first appearance."""
    codes, names = pd.factorize(pd.Series(labels), use_na_sentinel=False)
    parts = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(names.tolist(), parts))


def held_out(
    job: Callable[[Array, Array], Result],
    labels: Any,
    *,
    folds: int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Outcomes[Result]:
    """Cross-validate: call ``job(kept, left_out)`` with the row positions of each fold.

    Rows with one label stay together. By default each label is a fold, named by that label.
    With fewer ``folds``, labels are dealt to numbered folds at random.

    >>> held_out(lambda kept, left_out: left_out.tolist(), ["a", "b", "a"]).results
    {'a': [0, 2], 'b': [1]}
    """
    parts = groups(labels)
    if len(parts) < 2:
        raise BadInput("Cross-validation needs two or more groups, so that one can be left out.")
    if folds is not None and whole(folds, "folds", 2) < len(parts):
        rows = list(parts.values())
        order = np.random.default_rng(whole(seed, "seed", 0)).permutation(len(rows))
        hands = [[rows[label] for label in order[fold::folds]] for fold in range(folds)]
        parts = {number: np.sort(np.concatenate(hand)) for number, hand in enumerate(hands, 1)}
    everything = np.arange(len(labels))

    def run_fold(left_out: Array) -> Result:
        return job(np.delete(everything, left_out), left_out)

    return each(run_fold, parts, n_jobs=n_jobs, unit="fold")
