"""The likelihood of trials under one network."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..evidence.kinds import Observation
from ..numerics import Array, log
from .bridge import sum_out
from .tables import Tables, ancestral, state_indices


def log_likelihoods(tables: Tables, trials: Sequence[Observation]) -> Array:
    """The same as (trials, batch). Observed families are looked up, and pgmpy sums the rest."""
    batch = max(table.values.shape[-1] for table in tables.values())
    result = np.zeros((len(trials), batch))
    indices = [state_indices(tables, trial) for trial in trials]
    patterns: dict[frozenset[str], list[int]] = {}
    for row, index in enumerate(indices):
        patterns.setdefault(frozenset(index), []).append(row)
    for seen, rows in patterns.items():
        states = {name: [indices[row][name] for row in rows] for name in seen}
        forced = [dict(trials[row].do) for row in rows]
        factors, total = [], np.zeros((len(rows), batch))
        for name in ancestral({v: table.parents for v, table in tables.items()}, seen):
            scope, values = (name, *tables[name].parents), tables[name].values
            given = [v for v in scope if v in seen]
            cut = [name in do for do in forced]
            if len(given) == len(scope):
                cells = tuple(states[v] for v in scope)
                few = values[..., 0].size < len(rows)
                logs = log(values)[cells] if few else log(values[cells])
                logs[cut] = 0
                total += logs
                continue
            values = np.moveaxis(values, list(map(scope.index, given)), range(len(given)))
            values = values[tuple(states[v] for v in given)] if given else values[None]
            if name in seen:
                values[cut] = 1
            values = np.broadcast_to(values, (len(rows), *values.shape[1:-1], batch))
            values = np.moveaxis(values, 0, -2).reshape(*values.shape[1:-1], -1)
            factors.append((tuple(v for v in scope if v not in seen), values))
        if factors:
            total += sum_out(factors, {}).reshape(len(rows), batch)
        if len(rows) == len(trials):
            return total
        result[rows] = total
    return result
