"""Check that a default fit does as well as a dense grid, on seeded problems of 1 to 3 parameters.

    python benchmarks/optima.py --first 5000 --count 200

Each problem has random trials, random answers and a model with steps, plateaus or several modes.
The grid sums over every set of causes in NumPy, and shares no code with the package.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import causal_theories as ct

OBJECTS = "ABCD"
CAUSES = np.array(list(product([0, 1], repeat=len(OBJECTS))))  # (sets of causes, objects)
COUNTS = np.arange(len(OBJECTS) + 1)  # of causes present
GRID_SIDES = {1: 20001, 2: 401, 3: 61}
PEOPLE = 12  # behind each proportion of yes
MARGIN = 1e-4  # a fit misses if its loss is above the grid's by more than this share


@dataclass(frozen=True)
class Window(ct.Form):
    """The effect needs about ``centre`` causes, and no more: an objective with several modes."""

    centre: float
    width: float

    def probability(self, present, absent):
        return window(present, self.centre, self.width)


def window(count, centre, width):
    return 0.05 + 0.9 * np.exp(-(((count - centre) / width) ** 2))


class Family(NamedTuple):
    """A form of the package, its probability for a count of causes, and its parameters' bounds."""

    form: Callable[..., ct.Form]
    chance: Callable[..., np.ndarray]
    bounds: dict[str, list[tuple[float, float]]]


FAMILIES = {
    "threshold": Family(
        lambda k, noise: ct.Threshold(k, miss=noise, false_alarm=noise),
        lambda count, k, noise: np.where(count >= k, 1 - noise, noise),
        {"k": [(0.01, 3), (0.5, 4.5), (0.1, 20), (0, 10)], "noise": [(0.01, 0.5)]},
    ),
    "sigmoid": Family(
        lambda bias, gain: ct.Sigmoid(bias, gain, miss=0.02, false_alarm=0.02),
        lambda count, bias, gain: 0.02 + 0.96 * expit(gain * (count - bias)),
        {"bias": [(0, 4), (-2, 6)], "gain": [(0.1, 30), (0.5, 10), (-10, 10)]},
    ),
    "noisy-OR": Family(
        ct.NoisyOr,
        lambda count, strength, background: 1 - (1 - background) * (1 - strength) ** count,
        {"strength": [(0.01, 0.99)], "background": [(0.01, 0.99)]},
    ),
    "window": Family(Window, window, {"centre": [(0, 4), (-1, 6)], "width": [(0.2, 3)]}),
}


class Problem:
    """A study, and a model with some parameters free. A quarter have proportions of yes."""

    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.kind = list(FAMILIES)[seed % len(FAMILIES)]
        self.family = FAMILIES[self.kind]
        offered = self.family.bounds | {"rate": [(0.01, 0.99)]}
        bounds = {name: pairs[rng.integers(len(pairs))] for name, pairs in offered.items()}
        self.truth = {name: rng.uniform(*pair) for name, pair in bounds.items()}
        first, *others = bounds
        names = [first, *rng.permutation(others).tolist()][: 1 + seed % 3]
        self.free = {name: bounds[name] for name in names}
        self.conditions = [random_trials(rng) for _ in range(rng.integers(2, 5))]
        self.yes_or_no = rng.random() < 0.25
        means = self.predictions(self.truth)[:, 0]
        if rng.random() < 0.5:  # answers that no setting of the model explains
            means = rng.random(len(means))
        if self.yes_or_no:
            self.answers = rng.binomial(PEOPLE, means.clip(0, 1)) / PEOPLE
        else:
            self.answers = rng.normal(means, 0.1).clip(0, 1).round(1)

    def predictions(self, values: dict) -> np.ndarray:
        """P(cause), with a row for each condition and object, and a column for each value."""
        values = {name: np.atleast_1d(value) for name, value in (self.truth | values).items()}
        rate = values.pop("rate")
        chance = self.family.chance(COUNTS[:, None], **values)
        size = CAUSES.sum(axis=1, keepdims=True)
        prior = rate**size * (1 - rate) ** (len(OBJECTS) - size)
        rows = []
        for trials in self.conditions:
            joint = prior
            for placed, outcome in trials:
                joint = joint * (chance if outcome else 1 - chance)[CAUSES @ placed]
            rows.append(CAUSES.T @ joint / joint.sum(axis=0))
        return np.vstack(rows)

    def loss(self, values: dict) -> np.ndarray:
        """The squared error or the negative log-likelihood, for each value."""
        predicted, answers = self.predictions(values), self.answers[:, None]
        if not self.yes_or_no:
            return ((predicted - answers) ** 2).sum(axis=0)
        yes = 0.05 + 0.9 * predicted
        return -PEOPLE * (answers * np.log(yes) + (1 - answers) * np.log1p(-yes)).sum(axis=0)

    def grid_loss(self) -> float:
        """The least loss on an even grid. It stays a hair inside the bounds, as a fit does."""
        places = np.linspace(1e-8, 1 - 1e-8, GRID_SIDES[len(self.free)])
        axes = [low + places * (high - low) for low, high in self.free.values()]
        points = np.reshape(np.meshgrid(*axes), (len(axes), -1))
        batches = np.array_split(points, 1 + points.shape[1] // 2000, axis=1)
        return min(self.loss(dict(zip(self.free, batch))).min() for batch in batches)

    def model(self, **values: float) -> ct.Theory:
        values = self.truth | values
        rate = values.pop("rate")
        return ct.BlicketTheory(self.family.form(**values), rate)

    def fitted_loss(self) -> float:
        """The loss at the estimates of `fit` with its default search."""
        conditions = {
            f"condition {i}": ct.Condition([as_pair(*trial) for trial in trials], objects=OBJECTS)
            for i, trials in enumerate(self.conditions)
        }
        table = pd.DataFrame(product(conditions, OBJECTS), columns=["condition", "object"])
        study = ct.Study(conditions, table.assign(response=self.answers, n=PEOPLE))
        response = ct.fitting.Bernoulli(lapse=0.1) if self.yes_or_no else "identity"
        estimates = ct.fit(self.model, study, self.free, response=response).parameters
        return self.loss({name: estimates[name] for name in self.free})[0]


def random_trials(rng: np.random.Generator) -> list[tuple[np.ndarray, bool]]:
    """Two to six trials: whether each object was placed, and the outcome."""
    rows = rng.integers(1, len(CAUSES), size=rng.integers(2, 7))
    return [(CAUSES[row], bool(rng.random() < 0.6)) for row in rows]


def as_pair(placed: np.ndarray, outcome: bool) -> tuple[list[str], bool]:
    return [name for name, on in zip(OBJECTS, placed) if on], outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=5000, help="the first seed")
    parser.add_argument("--count", type=int, default=200, help="how many problems")
    options = parser.parse_args()
    rows = []
    for seed in range(options.first, options.first + options.count):
        problem = Problem(seed)
        fitted, grid = problem.fitted_loss(), problem.grid_loss()
        missed = fitted > grid * (1 + MARGIN) + 1e-9
        if missed:
            print(f"Seed {seed}, {problem.kind}: the fit has {fitted:.6g} and the grid {grid:.6g}")
        rows.append((problem.kind, len(problem.free), not missed))
    results = pd.DataFrame(rows, columns=["model", "parameters", "found"])
    print(results.groupby(["model", "parameters"])["found"].agg(found="sum", problems="size"))
    print(f"The fit did as well as the grid on {results['found'].sum()} of {len(results)}.")


if __name__ == "__main__":
    main()
