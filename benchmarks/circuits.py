"""Noisy-logical circuits of 4 objects: all 80 terms, an uncertain strength, and 16 trials.

There are 2^80 circuits, so no peer can list them. The target for each row is 5 seconds.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations

from harness import Workload
from scipy import stats

import causal_theories as ct

PLACEMENTS = [placed for size in range(5) for placed in combinations("ABCD", size)]
RULES: dict[str, Callable[[tuple[str, ...]], bool]] = {
    "parity": lambda placed: len(placed) % 2 == 1,  # whose negative trials allow exact sums
    "A or B": lambda placed: "A" in placed or "B" in placed,  # which is sampled
}


def answers(rule: Callable[[tuple[str, ...]], bool], seed: int) -> list[float]:
    theory = ct.NoisyLogical(strength=stats.uniform(), max_literals=None)
    posterior = ct.infer(theory, [(placed, rule(placed)) for placed in PLACEMENTS], seed=seed)
    return [posterior.log_evidence, posterior.predict("AB"), *posterior.causes()]


def workloads(seed: int) -> Iterator[Workload]:
    for name, rule in RULES.items():
        yield Workload(f"Circuits of 4 objects: {name}", partial(answers, rule, seed))
