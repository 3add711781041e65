"""Prove that no set of causes explains the trials, where the sets are too many to try.

Each trial allows a range of counts of causes, so the question is an integer linear program with a
0 or 1 for each object. The ranges may take in counts that are not allowed, and the search is cut
short, so a proof is always sound but is not always found.
"""

from __future__ import annotations

import numpy as np

from ...numerics import IMPOSSIBLE, Array
from .data import CauseData
from .model import CauseModel

_MOST_PROGRAMS = 256  # one for each pattern of possible outcomes, and each total that matters
_MOST_BRANCHES = 200  # in the search of one program


def shown_impossible(model: CauseModel) -> bool:
    """Whether the trials are proved impossible at every value of the model's batch."""
    assert model.table is not None
    data = model.data
    # Each pattern is (total of undecided causes, outcome, causes present).
    patterns = np.unique(np.moveaxis(model.table > IMPOSSIBLE, -1, 0), axis=0)
    fewest = max(data.min_causes - len(data.known_causes), 0)
    most = min(data.max_causes - len(data.known_causes), len(data.undecided))
    if patterns.shape[1] == 1:
        programs = [(pattern[0], fewest, most) for pattern in patterns]
    else:
        totals = range(fewest, most + 1)
        programs = [(pattern[total], total, total) for pattern in patterns for total in totals]
    if len(programs) > _MOST_PROGRAMS:
        return False
    may_lack, may_cause = model.log_rates.max(-1) > IMPOSSIBLE
    bounds = (~may_lack).astype(float), may_cause.astype(float)
    return all(_infeasible(data, bounds, *program) for program in programs)


def _infeasible(
    data: CauseData, bounds: tuple[Array, Array], possible: Array, fewest: int, most: int
) -> bool:
    """``possible`` is (outcome, causes present), and the undecided causes number so many."""
    from scipy.optimize import Bounds, LinearConstraint, milp
    from scipy.sparse import csr_array

    size = len(data.undecided)
    allowed: dict[tuple[int, ...], set[int]] = {tuple(range(size)): set(range(fewest, most + 1))}
    for trial in data.trials:
        counts = possible[trial.outcome, len(trial.known_causes) :][: len(trial.scope) + 1]
        fitting = set(np.flatnonzero(counts).tolist())
        allowed[trial.scope] = allowed.get(trial.scope, fitting) & fitting
    if not all(allowed.values()):
        return True
    if not size:
        return False
    # SciPy 1.13's solver takes only 32-bit indices.
    rows = np.array([row for row, scope in enumerate(allowed) for _ in scope], np.int32)
    columns = np.array([i for scope in allowed for i in scope], np.int32)
    ranges = LinearConstraint(
        csr_array((np.ones(len(rows)), (rows, columns)), (len(allowed), size)),
        [min(counts) for counts in allowed.values()],
        [max(counts) for counts in allowed.values()],
    )
    result = milp(
        np.zeros(size),
        constraints=ranges,
        integrality=np.ones(size),
        bounds=Bounds(*bounds),
        options={"node_limit": _MOST_BRANCHES},
    )
    return bool(result.status == 2)  # SciPy's code for "infeasible"
