"""Run independent fits through joblib, and split data into folds."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import BadInput, CausalError, whole
from ..numerics import Array


class Outcomes(NamedTuple):
    """By key: what each job returned, and why each of the others failed."""

    results: dict[Any, Any]
    failures: dict[Any, str]


def each(
    job: Callable[[Any], Any],
    items: Mapping[Any, Any],
    *,
    n_jobs: int | None = None,
    unit: str = "fit",
) -> Outcomes:
    """Call ``job`` on each value of ``items``. One that fails is reported, and the rest are kept.

    ``n_jobs`` is joblib's. None follows ``joblib.parallel_config``, which can name a Dask cluster.
    If every job fails, the first one's error is raised. A terminal shows a progress bar.

    >>> each(lambda x: 1 / x, {"a": 2, "b": 0})
    Outcomes(results={'a': 0.5}, failures={'b': 'ZeroDivisionError: division by zero'})
    """
    if not (n_jobs is None or (isinstance(n_jobs, int) and n_jobs)):
        raise BadInput(f"n_jobs is {n_jobs!r}. Give a number of workers, or -1 for all cores.")
    values = list(items.values())
    found = _run(job, values, n_jobs, unit) if len(values) > 1 else [job(v) for v in values]
    failed = {key: error for key, error in zip(items, found) if isinstance(error, Exception)}
    if failed and len(failed) == len(found):
        raise found[0]
    return Outcomes(
        {key: result for key, result in zip(items, found) if key not in failed},
        {
            key: str(error)
            if isinstance(error, CausalError)
            else f"{type(error).__name__}: {error}"
            for key, error in failed.items()
        },
    )


def _run(job: Callable[[Any], Any], values: list[Any], n_jobs: int | None, unit: str) -> list[Any]:
    from joblib import Parallel, delayed, effective_n_jobs
    from tqdm import tqdm

    pool = Parallel(n_jobs, return_as="generator")
    workers = effective_n_jobs(pool.n_jobs)
    # Jobs that travel together share one copy of the model, and all that it has computed.
    size = 1 if workers == 1 else -(-len(values) // (4 * workers))
    chunks = (values[start : start + size] for start in range(0, len(values), size))
    found: list[Any] = []
    with tqdm(total=len(values), unit=unit, disable=None, leave=False, delay=1) as bar:
        for results in pool(delayed(_attempts)(job, chunk) for chunk in chunks):
            found += results
            bar.update(len(results))
    return found


def _attempts(job: Callable[[Any], Any], values: Sequence[Any]) -> list[Any]:
    found = []
    for value in values:
        try:
            found.append(job(value))
        except Exception as error:
            found.append(error)
    return found


def groups(labels: Any) -> dict[Any, Array]:
    """The positions that have each label, in order of first appearance."""
    codes, names = pd.factorize(pd.Series(labels), use_na_sentinel=False)
    parts = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(names.tolist(), parts))


def by_group(
    rows: Mapping[Any, Mapping[str, Any]], by: str | None, name: str, kind: Any = None
) -> Any:
    """A row for each group, or a Series where there is no ``by`` and so only one."""
    if by is None:
        return pd.Series(*rows.values(), dtype=kind, name=name)
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name=by), dtype=kind)


def held_out(
    job: Callable[[Array, Array], Any],
    labels: Any,
    *,
    folds: int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Outcomes:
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
        rows, order = (
            list(parts.values()),
            np.random.default_rng(whole(seed, "seed", 0)).permutation(len(parts)),
        )
        parts = {
            k + 1: np.sort(np.concatenate([rows[i] for i in order[k::folds]])) for k in range(folds)
        }
    count = len(labels)
    return each(
        lambda out: job(np.delete(np.arange(count), out), out), parts, n_jobs=n_jobs, unit="fold"
    )
