"""Print each workload's time, its ratio to each peer, and its peak memory.

A group is a file of this folder that defines ``workloads(seed)``. The group ``largest`` searches
for the largest size that each contender finishes in ten seconds.

Usage: python benchmarks/run.py [GROUP ...] [--seeds 1 2 3] [--only TEXT] [--slow]
"""

import argparse
import importlib
import os
import platform
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from harness import peak_memory, timed

FILES = sorted(Path(__file__).parent.glob("*.py"))
GROUPS = [file.stem for file in FILES if "\ndef workloads(" in file.read_text("utf-8")]
SECONDS_FOR_A_ROW = 5  # a row that has taken this long is not run for further seeds


def measure(workload, slow):
    """A row for each peer. Stops if an answer differs from ours."""
    seconds, answer = timed(workload.ours)
    # Tracing takes a second call, which is no quicker than the first.
    memory = peak_memory(workload.ours) if seconds < SECONDS_FOR_A_ROW or slow else np.nan
    ours = {"ours": seconds, "memory": memory}
    peers = {peer: job for peer, job in workload.peers.items() if slow or peer not in workload.slow}
    for peer, job in peers.items():
        theirs, other = timed(job)
        allowed = workload.tolerance
        allowed = allowed[peer] if isinstance(allowed, dict) else allowed
        message = f"{workload.name}: {peer} disagrees"
        np.testing.assert_allclose(other, answer, 0, allowed, False, message)
        target = workload.targets.get(peer, 0)
        yield peer, ours | {"theirs": theirs, "ratio": theirs / seconds, "target": target}
    if not peers:
        yield "", ours


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def line(name, peer, rows):
    """Medians over the seeds, and the most memory that any took."""
    table = pd.DataFrame(rows)
    middle, memory = table.median(), table["memory"].max() / 1e6
    memory = "" if np.isnan(memory) else f"{memory:.1f}"
    cells = [f'"{name}"', str(len(rows)), duration(middle["ours"]), memory, peer]
    if peer:
        target = middle["target"]
        verdict = f"{target:g}{' (missed)' if middle['ratio'] < target else ''}" if target else ""
        ratio = f"{middle['ratio']:.{0 if middle['ratio'] > 20 else 1}f}"
        cells += [duration(middle["theirs"]), ratio, verdict]
    return ", ".join(cells).rstrip(", ")


def run_group(group, seeds, only, slow):
    results, spent = defaultdict(list), defaultdict(float)
    for seed in seeds:
        for workload in importlib.import_module(group).workloads(seed):
            name, start = workload.name, time.perf_counter()
            enough = workload.once or (spent[name] > SECONDS_FOR_A_ROW and not slow)
            if only in name and not (enough and spent[name]):
                for peer, row in measure(workload, slow):
                    results[name, peer].append(row)
                spent[name] += time.perf_counter() - start
    for (name, peer), rows in results.items():
        print(line(name, peer, rows), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    known = [*GROUPS, "largest"]
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(known)}; by default all")
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    parser.add_argument("--only", default="", help="run the workloads whose name has this text")
    parser.add_argument("--slow", action="store_true", help="every seed, and the slowest peers too")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(known):
        parser.error(f"there is no group {min(unknown)!r}. Choose from {', '.join(known)}.")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    print(f"{platform.system()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for group in arguments.groups or known:
        start = time.perf_counter()
        if group == "largest":
            importlib.import_module(group).report(arguments.seeds[0], arguments.only)
        else:
            print(f"\n{group}\nWorkload, Seeds, Time, Peak MB, Peer, Its time, Ratio, Target")
            run_group(group, arguments.seeds, arguments.only, arguments.slow)
        print(f"({time.perf_counter() - start:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
