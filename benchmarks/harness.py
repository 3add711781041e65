"""Time a job beside its peers, and check that they give the same answer."""

import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass
class Workload:
    """Each callable does the whole job, from trials to answer, and returns numbers.

    ``targets`` has the least ratio wanted against each peer that has one. ``tolerance`` is how far
    a peer's answer may be from ours: one number, or one for each peer. ``once`` marks a
    slow workload that is the same for every seed. ``slow`` names the peers that take so long that
    they run only on request.
    """

    name: str
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]] = field(default_factory=dict)
    targets: dict[str, float] = field(default_factory=dict)
    tolerance: float | dict[str, float] = 1e-9
    once: bool = False
    slow: tuple[str, ...] = ()


def timed(job: Callable[[], Any], seconds: float = 0.3) -> tuple[float, np.ndarray]:
    """The median time of warm calls, and the answer. A call of over 1 s is its own warm-up."""
    start = time.perf_counter()
    answer = np.asarray(job(), float)
    first, times = time.perf_counter() - start, []
    while first < 1 and (sum(times) < seconds or len(times) < 3):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return float(np.median(times or [first])), answer


def peak_memory(job: Callable[[], Any]) -> float:
    """The most bytes that Python and NumPy allocate during one call."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
