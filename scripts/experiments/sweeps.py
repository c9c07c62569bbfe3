"""The points of each experiment, and their runs. What is on disk is not run again."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

from experiments.launchers import Failure, Mpiexec

EXPERIMENTS = ("speedup", "scaleup", "sizeup", "strategies")
DATA_SETS = {"T10.I2": 2_016_000, "T15.I4": 1_456_000, "T20.I6": 1_140_000}
"""The rows on each node in Agrawal and Shafer's experiments."""

_SPEEDUP_BYTES = 400e6
_BYTES_AN_ITEM = 3.89
_SIZES = (0.25, 0.5, 1, 2, 4)
_STRATEGIES = ("count", "data", "candidate", "hybrid", "auto")

Stats = dict[str, Any]


class Point(NamedTuple):
    data: str
    rows: int
    support: str
    ranks: int
    strategy: str

    @property
    def data_set(self) -> str:
        return f"{self.data}.D{self.rows}"


def plan(
    experiment: str, data: list[str], ranks: list[int], scale: float, support: str, strategy: str
) -> list[Point]:
    points = []
    for name in data:
        base, mean_length = DATA_SETS[name], int(name[1:3])
        rows_and_ranks: dict[str, list[tuple[float, int]]] = {
            "speedup": [(_SPEEDUP_BYTES / _BYTES_AN_ITEM / mean_length, n) for n in ranks],
            "scaleup": [(base * n, n) for n in ranks],
            "sizeup": [(base * size * ranks[-1], ranks[-1]) for size in _SIZES],
            "strategies": [(base, n) for n in ranks],
        }
        points += [
            Point(name, max(1, round(rows * scale)), support, n, each)
            for each in (_STRATEGIES if experiment == "strategies" else [strategy])
            for rows, n in rows_and_ranks[experiment]
        ]
    return points


def run_sweep(
    points: list[Point], repeats: int, folder: Path, launcher: Mpiexec
) -> dict[Point, list[Stats]]:
    """Run every point, and check that all runs on the same data wrote the same bytes."""
    for name in ("data", "runs"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    by_data: dict[str, list[Point]] = defaultdict(list)
    for point in points:
        by_data[point.data_set].append(point)

    runs: dict[Point, list[Stats]] = defaultdict(list)
    for data_set, same in by_data.items():
        digests = set()
        # Repeats take turns, so that a slow spell of the machine falls on all points alike.
        for repeat in range(repeats):
            for point in same:
                runs[point].append(_run(point, repeat, folder, launcher))
                digests.add(runs[point][-1]["itemsets_sha256"])
        for point in same:  # an earlier sweep may have made more repeats
            while _record(point, len(runs[point]), folder).exists():
                runs[point].append(_run(point, len(runs[point]), folder, launcher))
                digests.add(runs[point][-1]["itemsets_sha256"])
        if len(same) == 1:  # nothing to compare with yet, so mine the data in another way
            other = "candidate" if same[0].strategy == "count" else "count"
            digests.add(
                _run(same[0]._replace(strategy=other), 0, folder, launcher, timed=False)[
                    "itemsets_sha256"
                ]
            )
        if len(digests) > 1:
            raise Failure(f"the runs on {data_set} found different itemsets; see {folder / 'runs'}")
        (folder / "data" / f"{data_set}.dat").unlink(missing_ok=True)
    return {point: runs[point] for point in points}


def steps_of(stats: Stats) -> list[list[dict[str, Any]]]:
    """Return each rank's account of each pass and phase, without start-up."""
    phases = [phase for phase in stats["phases"] if phase["name"] != "setup"]
    return [step["per_rank"] for step in stats["passes"] + phases]


def _record(point: Point, repeat: int, folder: Path) -> Path:
    name = "-".join(map(str, (*point, repeat))).replace("%", "pc").replace("/", "over")
    return folder / "runs" / f"{name}.json"


def _run(point: Point, repeat: int, folder: Path, launcher: Mpiexec, timed: bool = True) -> Stats:
    record = _record(point, repeat, folder)
    log, itemsets = record.with_suffix(".log"), record.with_suffix(".txt")
    if not record.exists():
        data = folder / "data" / f"{point.data_set}.dat"
        if not data.exists():
            print(f"Generating {point.data_set}", flush=True)
            launcher.run(point.ranks, ["generate", point.data_set, str(data)], log)
        print(f"Running {point.data_set}, {point.strategy} on {point.ranks} rank(s)", flush=True)
        draft = record.with_suffix(".draft")
        launcher.run(point.ranks, _arguments(point, data, str(itemsets), draft), log)
        stats = json.loads(draft.read_text())
        with itemsets.open("rb") as file:
            stats["itemsets_sha256"] = hashlib.file_digest(file, "sha256").hexdigest()
        if timed and stats["ranks_share_cores"] and type(launcher) is Mpiexec:
            stats["crowding"] = _crowding(point, folder / "data")
        draft.write_text(json.dumps(stats))
        draft.rename(record)
        itemsets.unlink()
    return dict(json.loads(record.read_text()))


def _arguments(point: Point, data: Path, itemsets: str, stats: Path) -> list[str]:
    options = ["--support", point.support, "--strategy", point.strategy]
    return [str(data), *options, "--itemsets", itemsets, "--stats", str(stats)]


def _crowding(point: Point, folder: Path) -> float:
    """Measure how much more CPU time the same work takes when that many processes share cores.

    They evict each other from the caches. So mine one rank's rows alone, and then in as many
    unconnected processes at once as there were ranks.
    """
    program = [sys.executable, "-m", "parallel_arm"]
    share = point._replace(rows=max(1, point.rows // point.ranks))
    with tempfile.TemporaryDirectory(dir=folder) as name:
        data = Path(name, "share.dat")
        subprocess.run(
            [*program, "generate", share.data_set, data], check=True, capture_output=True
        )

        def cpu_seconds(copies: int) -> float:
            records = [Path(name, f"{copy}.json") for copy in range(copies)]
            commands = [program + _arguments(share, data, os.devnull, record) for record in records]
            for process in [
                subprocess.Popen(c, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                for c in commands
            ]:
                process.wait()
            runs = [json.loads(record.read_text()) for record in records]
            return fmean(sum(step[0]["cpu_seconds"] for step in steps_of(run)) for run in runs)

        return cpu_seconds(point.ranks) / median(cpu_seconds(1) for _ in range(3))
