"""Print every workload's time, its ratio to each peer, and its peak memory.

Usage: python benchmarks/run.py [--seeds 1 2 3] [--only TEXT]
"""

import argparse
import importlib
import os
import platform
from collections import defaultdict

import numpy as np
import pandas as pd
from harness import peak_memory, timed

MODULES = ("inference", "graphs", "active", "fitting", "learners")


def measure(workload):
    """A row for each peer. Stops if an answer differs from ours."""
    seconds, answer = timed(workload.ours)
    ours = {"ours": seconds, "memory": peak_memory(workload.ours)}
    for peer, job in workload.peers.items():
        theirs, other = timed(job)
        allowed = workload.tolerance
        allowed = allowed[peer] if isinstance(allowed, dict) else allowed
        message = f"{workload.name}: {peer} disagrees"
        np.testing.assert_allclose(other, answer, 0, allowed, False, message)
        target = workload.targets.get(peer, 0)
        yield peer, ours | {"theirs": theirs, "ratio": theirs / seconds, "target": target}
    if not workload.peers:
        yield "", ours


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def line(name, peer, rows):
    """Medians over the seeds, and the most memory that any took."""
    table = pd.DataFrame(rows)
    middle = table.median()
    cells = [f'"{name}"', duration(middle["ours"]), f"{table['memory'].max() / 1e6:.1f}", peer]
    if peer:
        target = middle["target"]
        verdict = f"{target:g}{' (missed)' if middle['ratio'] < target else ''}" if target else ""
        ratio = f"{middle['ratio']:.{0 if middle['ratio'] > 20 else 1}f}"
        cells += [duration(middle["theirs"]), ratio, verdict]
    return ", ".join(cells).rstrip(", ")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103, 104, 105])
    parser.add_argument("--only", default="", help="run the workloads whose name has this text")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    print(f"{platform.system()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print("Workload, Time, Peak MB, Peer, Its time, Ratio, Target")
    for module in map(importlib.import_module, MODULES):
        results = defaultdict(list)
        for seed in arguments.seeds:
            for workload in module.workloads(seed):
                repeated = workload.once and seed != arguments.seeds[0]
                if arguments.only in workload.name and not repeated:
                    for peer, row in measure(workload):
                        results[workload.name, peer].append(row)
        for (name, peer), rows in results.items():
            print(line(name, peer, rows), flush=True)


if __name__ == "__main__":
    main()
