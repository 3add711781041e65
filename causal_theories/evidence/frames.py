"""Check a table with a column for each variable, and find its distinct rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput, require_known, truth
from .kinds import Observation
from .notation import check_repeats


def repeats_in(column: pd.Series) -> np.ndarray:
    """A column of counts, checked."""
    counts = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    bad = np.flatnonzero(~(counts >= 0) | (counts != np.floor(counts)))
    if len(bad):
        raise BadInput(
            f"Row {column.index[bad[0]]} has {column.iloc[bad[0]]} in {column.name!r}. "
            "A count must be a whole number, 0 or more."
        )
    check_repeats(counts.max(initial=0))
    return counts.astype(np.int64)


def forced_in(frame: pd.DataFrame, do: Any) -> np.ndarray:
    """Booleans in the frame's shape, from any of the ways to give ``do``."""
    forced = np.zeros(frame.shape, bool)
    if do is None:
        return forced
    alike = (
        isinstance(do, pd.DataFrame) and list(do) == list(frame) and do.index.equals(frame.index)
    )
    if alike and (flags := do.to_numpy()).dtype == bool:
        return flags
    if isinstance(do, str) or (np.ndim(do) == 1 and all(isinstance(name, str) for name in do)):
        do = dict.fromkeys([do] if isinstance(do, str) else do, True)
    elif not isinstance(do, Mapping | pd.DataFrame):
        if np.shape(do) != frame.shape:
            raise BadInput(f"do= must have the frame's shape, {frame.shape}, or name its columns.")
        do = dict(zip(frame, np.transpose(do)))
    require_known(map(str, do), list(frame), "variable")
    for name, flags in do.items():
        if isinstance(flags, pd.Series) and not flags.index.equals(frame.index):
            if not (flags.index.is_unique and frame.index.isin(flags.index).all()):
                raise BadInput("do= and the frame have different rows. Give them the same index.")
            flags = flags.loc[frame.index]
        flags = np.asarray(flags)
        if flags.shape not in ((), (len(frame),)):
            raise BadInput(f"do= needs one value for each of the {len(frame)} rows in {name!r}.")
        for flag in () if flags.dtype == bool else pd.unique(flags.ravel()):
            truth(flag, f"do= for {name!r}")
        forced[:, frame.columns.get_loc(str(name))] = flags
    return forced


def observations_in(
    frame: pd.DataFrame, forced: np.ndarray, hidden: tuple[str, ...]
) -> tuple[list[Observation], np.ndarray]:
    """The distinct rows of a frame, and each row's place among them."""
    codes = np.zeros(len(frame), np.intp)
    columns = []
    for (name, column), flags in zip(frame.items(), forced.T):
        cells, values = pd.factorize(column.to_numpy())
        blank = np.flatnonzero(flags & (cells < 0))
        if len(blank):
            raise BadInput(
                f"Row {frame.index[blank[0]]} forces {name!r} but leaves it blank. "
                "Give the value it was forced to, or mark it as not forced."
            )
        codes = pd.factorize((codes * (len(values) + 1) + cells + 1) * 2 + flags)[0]
        states = [int(v) if v in (0, 1) else v for v in values.tolist()]
        columns.append((str(name), states, cells, flags))
    firsts = np.unique(codes, return_index=True)[1]
    shown = [
        (name, states, a[firsts].tolist(), b[firsts].tolist()) for name, states, a, b in columns
    ]
    distinct = []
    for row in range(len(firsts)):
        do: list[Any] = []
        seen: list[Any] = []
        unseen = dict.fromkeys(hidden)
        for name, states, places, is_forced in shown:
            if places[row] < 0:
                unseen[name] = None
            else:
                (do if is_forced[row] else seen).append((name, states[places[row]]))
        distinct.append(Observation(tuple(do), tuple(seen), tuple(unseen)))
    return distinct, codes
