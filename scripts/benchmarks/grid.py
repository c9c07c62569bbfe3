"""Draw shapes of data at random, and time each beside the fastest peer.

A shape's threshold is lowered until it has a drawn number of results, but not so far that one rank
runs out of time. So a loss shows only if it is still there at a threshold that is done in time.
With --files, each of your own files of numbered baskets takes the place of four shapes.
"""

import json
import os
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import peers, programs
from benchmarks.synthetic import Shape
from benchmarks.workloads import Workload

_RESULTS = {"all": 3e7, "closed": 3e6, "maximal": 5e5, "rules": 3e6}
"""The most that are aimed at. The least is a thirtieth of that."""
_TOO_MANY = 30
_SECONDS = 8
"""What one rank may take at a threshold, and what a peer may take."""


def with_threshold(work: Workload, data: Path, results: float, stats: Path) -> Workload:
    """Bisect on a log scale."""
    low, high = 1, work.min_count
    while high > low + max(1, low // 10):
        trial = work._replace(min_count=max(low + 1, int((low * high) ** 0.5)))
        command = programs.ours(trial, data, os.devnull, 1, "auto", stats)
        limit = ["--max-results", str(int(_TOO_MANY * results))]
        timing = programs.timed(command + limit, _SECONDS, refusals=True)
        is_done = timing and not timing.refused
        found = programs.results_in(json.loads(stats.read_text()), work) if is_done else np.inf
        if results <= found <= _TOO_MANY * results:
            return trial
        low, high = (trial.min_count, high) if found > results else (low, trial.min_count)
    return work._replace(min_count=high)


def main() -> None:
    parser = peers.parser(__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--shapes", type=int, default=16)
    parser.add_argument("--files", type=Path, nargs="+", default=[])
    parser.set_defaults(ranks=[2], repeats=1, no_warm=True, limit=_SECONDS)
    options = parser.parse_args()
    peers.begin(options)
    ratios = []
    for number in range(len(_RESULTS) * len(options.files) or options.shapes):
        work, data = drawn(options.seed, number, options.folder, options.files)
        row = peers.measure(work, data, options)
        print(row, flush=True)
        ratios += [row.ratio] if row.peer_seconds >= 1 else []
    if ratios:
        figures = min(ratios), median(ratios), max(ratios)
        print(
            "\nWhere the peer needs 1 s: worst {:.1f}x, median {:.1f}x, best {:.1f}x".format(
                *figures
            )
        )


def drawn(seed: int, number: int, folder: Path, files: list[Path]) -> tuple[Workload, Path]:
    """Write the data of one of a seed's shapes, or take a file. Return it with its query."""
    rng, target = np.random.default_rng([seed, number]), list(_RESULTS)[number % len(_RESULTS)]
    if files:
        data = files[number // len(_RESULTS)]
        work = Workload("grid", data.stem, data.read_bytes().count(b"\n"), target)
    else:
        shape, data = Shape.draw(rng), folder / f"grid-{seed}-{number}.dat"
        shape.write(data, rng)
        work = Workload("grid", shape.name, shape.rows, target)
    results = _RESULTS[target] / 30 ** rng.random()
    return with_threshold(work, data, results, folder / "stats.json"), data
