"""Information gain and replay, beside NumPy and, where it is installed, memo."""

from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
from harness import Workload
from scipy import stats
from scipy.special import entr, expit

import causal_theories as ct

# Twenty equally likely values of each of the sigmoid's two exponential priors.
QUANTILES = (np.arange(20) + 0.5) / 20
BIAS = stats.expon(scale=1 / 4.329).ppf(QUANTILES)
GAIN = stats.expon(scale=1 / 0.299).ppf(QUANTILES)
METER = ct.BlicketTheory(ct.Sigmoid(ct.Discrete(BIAS), ct.Discrete(GAIN)))
BIASES, GAINS = (axis.ravel() for axis in np.meshgrid(BIAS, GAIN))
DAGS = ct.GraphTheory(form=ct.NoisyOr(0.8, 0.1))
NODES = list("wxyz")
DAG_COUNT = 543  # on four nodes
MOST_PLACED = 4  # in one simulated trial


def entropy(p):
    """Of a binary outcome, in bits."""
    return (entr(p) + entr(1 - np.minimum(p, 1))) / np.log(2)


def sigmoid_table(size):
    """P(effect), as (causes present, point of the grid)."""
    return expit(GAINS * (np.arange(size + 1)[:, None] - BIASES))


def overlaps(codes, size):
    """How many causes each test holds, as (test, structure)."""
    return np.bitwise_count(np.asarray(codes, np.uint32)[:, None] & np.arange(2**size, dtype="u4"))


def blicket_trials(size, count, rng):
    """Simulated trials of one to four objects, and their (bit code, outcome) for the peers."""
    names = [f"X{i}" for i in range(size)]
    tests = [
        rng.choice(size, rng.integers(1, MOST_PLACED + 1), replace=False) for _ in range(count)
    ]
    trials = list(
        ct.simulate(METER, [[names[i] for i in t] for t in tests], objects=names, seed=rng)
    )
    return names, trials, [(sum(1 << t), trial.outcome) for t, trial in zip(tests, trials)]


def numpy_posterior(size, coded):
    """A structure's histogram of counts and outcomes, times a table of logs."""
    counts = MOST_PLACED + 1
    width = 2 * counts  # a cell for each outcome and count
    table = sigmoid_table(size)[:counts]
    logs = np.log(np.concatenate([1 - table, table]).clip(1e-300))
    codes, outcomes = np.transpose(coded)
    cells = overlaps(codes, size) + counts * outcomes[:, None]
    cells += width * np.arange(2**size)
    histogram = np.bincount(cells.ravel(), minlength=width * 2**size)
    joint = histogram.reshape(-1, width) @ logs
    weights = np.exp(joint - joint.max())
    return weights / weights.sum()


def numpy_gains(weights, table, places):
    """Collapse the grid by count, then look up each (test, structure)."""
    yes, noise = weights @ table.T, weights @ entropy(table).T
    parts = [entropy(yes.take(p).sum(1)) - noise.take(p).sum(1) for p in places]
    return np.concatenate(parts)


def numpy_all_tests(size, coded):
    """The gain of every placement, sorted."""
    starts = np.arange(2**size) * (size + 1)
    tests = np.arange(2**size).reshape(-1, 16)  # so that each block of look-ups stays in the cache
    places = (starts + overlaps(some, size) for some in tests)
    return np.sort(numpy_gains(numpy_posterior(size, coded), sigmoid_table(size), places))


def all_tests(size, seed):
    """Infer from twice as many trials as objects, then score every placement."""
    names, trials, coded = blicket_trials(size, 2 * size, np.random.default_rng(seed))
    workload = Workload(
        f"Information gain of all tests, 20 × 20 prior, {size} objects",
        lambda: np.sort(ct.information_gain(ct.infer(METER, trials, objects=names))),
    )
    if size <= 12:
        workload.peers["NumPy on counts"] = lambda: numpy_all_tests(size, coded)
        workload.targets["NumPy on counts"] = 10
        if find_spec("memo"):
            from memo_gain import gains

            workload.peers["memo"] = lambda: np.sort(
                gains(numpy_posterior(size, coded), sigmoid_table(size))
            )
            workload.tolerance = {"NumPy on counts": 1e-9, "memo": 1e-3}  # memo sums in float32
    return workload


def numpy_replay(size, people):
    """The chosen and the best gain at each step, with the grid collapsed by count."""
    table, counts = sigmoid_table(size), overlaps(np.arange(2**size), size)
    places = np.arange(2**size) * (size + 1) + counts
    noise, chances, found = entropy(table), (1 - table, table), []
    for coded in people:
        weights = np.full((2**size, len(BIASES)), 1 / (2**size * len(BIASES)))
        for code, outcome in coded:
            yes = (weights @ table.T).take(places).sum(1)
            left = (weights @ noise.T).take(places).sum(1)
            gains = entropy(yes) - left
            found.append((gains[code], gains.max()))
            weights *= chances[outcome][counts[code]]
            weights /= weights.sum()
    return found


def numpy_replay_on_tables(size, people):
    """The same from a table of every (test, structure, point of the grid)."""
    yes = sigmoid_table(size)[overlaps(np.arange(2**size), size)].reshape(2**size, -1)
    noise, found = entropy(yes), []
    for coded in people:
        weights = np.full(yes.shape[1], 1 / yes.shape[1])
        for code, outcome in coded:
            gains = entropy(yes @ weights) - noise @ weights
            found.append((gains[code], gains.max()))
            weights *= yes[code] if outcome else 1 - yes[code]
            weights /= weights.sum()
    return found


def blicket_replay(seed):
    """Replay simulated people who place objects at random."""
    rng = np.random.default_rng(seed)
    rows, coded = [], []
    for person in range(250):
        _, trials, codes = blicket_trials(6, 20, rng)
        rows += [(person, ", ".join(trial.names), trial.outcome) for trial in trials]
        coded.append(codes)
    log = ct.read_trials(pd.DataFrame(rows, columns=["person", "objects", "outcome"]))
    columns = ["expected_gain", "best_gain"]
    return Workload(
        "Replay of 250 people × 20 tests, 20 × 20 prior, 6 objects",
        lambda: ct.replay(METER, log, by="person", columns=columns)[columns],
        {
            "NumPy on tables": lambda: numpy_replay_on_tables(6, coded),
            "NumPy on counts": lambda: numpy_replay(6, coded),
        },
        {"NumPy on tables": 2, "NumPy on counts": 2},
    )


@cache
def dag_tables():
    """P(values | forcing, DAG) as (forcing, values, DAG); its entropy; and all rows of values."""
    graphs = {
        frozenset(link for link, kept in zip(combinations(order, 2), keep) if kept)
        for order in permutations(range(4))
        for keep in product([0, 1], repeat=6)
    }
    links = np.array([[[(a, b) in g for b in range(4)] for a in range(4)] for g in graphs], int)
    values = np.array(list(product([0, 1], repeat=4)))
    on = 1 - 0.9 * 0.2 ** (values @ links)
    each, tables, rows = np.where(values, on, 1 - on), [], []
    for node, value in product(range(4), (0, 1)):
        fits = values[:, node] == value
        tables.append(np.delete(each, node, 2).prod(2).T[fits])
        rows.append(values[fits])
    return np.array(tables), entr(tables).sum(1) / np.log(2), np.array(rows)


def numpy_episodes(forcings, outcomes):
    """The expected gain of each intervention, and the entropy after it, a step at a time."""
    chances, noise, _ = dag_tables()
    found = []
    for episode in zip(forcings.tolist(), outcomes.tolist()):
        weights = np.full(DAG_COUNT, 1 / DAG_COUNT)
        for forcing, outcome in zip(*episode):
            predicted = chances[forcing] @ weights
            gain = -predicted @ np.log2(predicted) - noise[forcing] @ weights
            weights = weights * chances[forcing, outcome] / predicted[outcome]
            found.append((gain, -weights @ np.log2(weights)))
    return found


def numpy_episodes_together(forcings, outcomes):
    """The same with all the episodes in one array."""
    chances, noise, _ = dag_tables()
    weights, rows, found = (
        np.full((len(forcings), DAG_COUNT), 1 / DAG_COUNT),
        np.arange(len(forcings)),
        [],
    )
    for forcing, outcome in zip(forcings.T, outcomes.T):
        predicted = (weights @ chances.reshape(-1, DAG_COUNT).T).reshape(-1, 8, 8)[rows, forcing]
        gain = entr(predicted).sum(1) / np.log(2) - np.vecdot(noise[forcing], weights)
        weights *= chances[forcing, outcome]
        weights /= predicted[rows, outcome, None]
        found.append((gain, -np.vecdot(weights, np.log2(weights))))
    return np.transpose(found, (2, 0, 1)).reshape(-1, 2)


def graph_replay(seed):
    """Replay simulated episodes of random interventions on a random DAG."""
    rng = np.random.default_rng(seed)
    chances, _, rows = dag_tables()
    forcings, truths = rng.integers(8, size=(1000, 8)), rng.integers(DAG_COUNT, size=(1000, 1))
    outcomes = rng.multinomial(1, chances[forcings, :, truths]).argmax(-1)
    frame = pd.DataFrame(rows[forcings, outcomes].reshape(-1, 4), columns=NODES)
    forced = {f"do_{name}": forcings.ravel() // 2 == i for i, name in enumerate(NODES)}
    log = ct.read_trials(frame.assign(**forced, episode=np.arange(8000) // 8), variables=NODES)
    columns = ["expected_gain", "entropy_after"]
    return Workload(
        "Replay of 1,000 episodes of 8 interventions on 4 nodes",
        lambda: ct.replay(DAGS, log, by="episode", columns=columns)[columns],
        {
            "NumPy with ready tables": lambda: numpy_episodes(forcings, outcomes),
            "NumPy on all episodes at once": lambda: numpy_episodes_together(forcings, outcomes),
        },
        {"NumPy with ready tables": 2, "NumPy on all episodes at once": 2},
    )


def uncertain_replay(seed, size):
    """Every column and every intervention, where strength and background have uniform priors."""
    rng, names = np.random.default_rng(seed), NODES[:size]
    theory = ct.GraphTheory(form=ct.NoisyOr(stats.uniform(), stats.uniform()))
    frames = []
    for episode in range(30):
        tests = [{rng.choice(names): 1} for _ in range(2 * size)]
        frame = ct.simulate(DAGS, tests, objects=names, seed=rng).to_frame()
        frames.append(frame.assign(episode=episode))
    log = ct.read_trials(pd.concat(frames).fillna(False), variables=names)
    return Workload(
        f"Replay of 30 episodes of {2 * size} interventions on {size} nodes, two uniform priors",
        lambda: ct.replay(theory, log, by="episode")[["expected_gain", "best_gain"]],
        once=size > 3,
    )


def workloads(seed: int) -> Iterator[Workload]:
    yield all_tests(12, seed)
    yield all_tests(20, seed)
    yield blicket_replay(seed)
    yield graph_replay(seed)
    yield uncertain_replay(seed, 3)
    yield uncertain_replay(seed, 4)
