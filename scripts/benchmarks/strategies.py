"""Time `auto` beside the strategies that it chooses from, on every workload, on 2 ranks.

The times are those of whole processes: the best of a few runs, taken in turn.
"""

import argparse
import math
import os
from pathlib import Path

from benchmarks import programs
from benchmarks.workloads import WORKLOADS, Workload, data_file

_STRATEGIES = ("auto", "count", "candidate")
_HOPELESS = 1.5
"""A strategy that takes this many times as long as `auto` is stopped, and not run again."""


def seconds_of(work: Workload, data: Path, folder: Path, repeats: int) -> dict[str, float]:
    best = dict.fromkeys(_STRATEGIES, math.inf)
    for repeat in range(repeats):
        for name in _STRATEGIES:
            if not repeat or best[name] < math.inf:
                command = programs.ours(work, data, os.devnull, 2, name, folder / "stats.json")
                if timing := programs.timed(command, min(_HOPELESS * best["auto"], 600)):
                    best[name] = min(best[name], timing.seconds)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the data goes")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    header = ["Data", "Target", "Count", *_STRATEGIES, "`auto` over the best"]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for work in WORKLOADS:
        if data := data_file(work.data, work.seed, options.folder):
            times = seconds_of(work, data, options.folder, options.repeats)
            cells = [f"{time:.2f} s" if time < math.inf else "stopped" for time in times.values()]
            cells.append(f"{times['auto'] / min(times.values()):.2f}")
            row = [work.data, work.target, f"{work.min_count:,}", *cells]
            print(f"| {' | '.join(row)} |", flush=True)
