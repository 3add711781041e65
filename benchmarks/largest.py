"""The largest size that each contender finishes in ten seconds, by bisection over a list of sizes.

Each attempt is a cold call in a process of its own, which is stopped when the time is up. Ours is
exact. A size counts as out of reach if it takes too long, is refused, or needs over 8 GB.
"""

import multiprocessing
import sys
import time
from bisect import bisect_left
from functools import partial

import inference

SECONDS = 10
MEMORY = 8e9  # bytes of address space
_SETUP_SECONDS = 60  # for imports and for simulating the trials, which are not timed

FAMILIES = {
    "Noisy-OR, objects": (
        inference.noisy_or,
        [16, 24, 32, 48, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384],
        ["pyAgrum"],
    ),
    "Sigmoid grid with half in each trial, objects": (
        inference.dense_grid,
        [8, 10, 12, 14, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26],
        ["pyAgrum", "NumPy"],
    ),
    "All DAGs, nodes": (inference.graphs, range(4, 19), ["pyAgrum", "NumPy"]),
}


def _attempt(family, size, seed, contender, pipe):
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (int(MEMORY), int(MEMORY)))
    workload = FAMILIES[family][0](size, seed, peers=True)
    job = workload.peers.get(contender, workload.ours)
    pipe.send("ready")
    start = time.perf_counter()
    try:
        job()
    except Exception as error:  # pyAgrum reports a failed allocation as a plain Exception
        pipe.send("MemoryError" if "bad_alloc" in str(error) else type(error).__name__)
    else:
        pipe.send(time.perf_counter() - start)


def outcome(family, size, seed, contender):
    """The seconds that a job took, or in words why it did not finish."""
    here, there = multiprocessing.Pipe()
    child = multiprocessing.Process(target=_attempt, args=(family, size, seed, contender, there))
    child.start()
    there.close()
    try:
        if not (here.poll(_SETUP_SECONDS) and here.recv()):
            raise TimeoutError(f"{family}: size {size} could not be set up")
        try:
            return here.recv() if here.poll(SECONDS) else "time"
        except EOFError:
            return "a crash"
    finally:
        child.kill()
        child.join()


def largest(sizes, attempt):
    """The last size that finishes, its seconds, the next size, and what stops that one."""
    found = {}

    def fails(size):
        found[size] = attempt(size)
        return isinstance(found[size], str)

    place = bisect_left(sizes, True, key=fails)
    last = (sizes[place - 1], f"{found[sizes[place - 1]]:.2g} s") if place else ("none", "")
    return *last, *((sizes[place], found[sizes[place]]) if place < len(sizes) else ("", ""))


def report(seed, only=""):
    print(f"\nlargest\nWorkload, Contender, Largest in {SECONDS} s, Time, Next size, Stopped by")
    for family, (_, sizes, peers) in FAMILIES.items():
        for contender in ["ours", *peers] if only in family else []:
            found = largest(sizes, partial(outcome, family, seed=seed, contender=contender))
            print(", ".join([f'"{family}"', contender, *map(str, found)]), flush=True)
