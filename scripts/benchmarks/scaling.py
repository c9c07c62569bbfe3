"""Run long jobs on several numbers of ranks, and show what the ranks gain.

A run's path is the sum, over its passes and phases, of the largest CPU time of any rank. Where
ranks share cores they take turns, and the time is modelled: the path, plus the network.
"""

import argparse
import contextlib
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from experiments.sweeps import Stats, steps_of
from experiments.table import Network, whole

from benchmarks.programs import nowhere
from benchmarks.workloads import data_file
from parallel_arm.runtime.launcher import local_command

_NETWORK = Network(latency=2e-6, bandwidth=10e9)
_EXPORT, _EXPORT_BLOCKS, _BLOCK_ROWS = "export", 200, 1_000_000
_HOGS = 3
"""Processes that leave a rank a quarter of its core."""


class Job(NamedTuple):
    data: str
    options: str
    """`NULL.EXT` stands for an output in that format whose bytes go nowhere."""


JOBS = {
    "quest-count": Job("T20.I6.D30M", "--support 0.1% --strategy count --itemsets NULL.txt"),
    "quest-auto": Job("T20.I6.D30M", "--support 0.1% --itemsets NULL.txt"),
    "dense": Job("chess", "--min-count 300 --itemsets NULL.txt"),
    "closed": Job("accidents-head", "--min-count 150 --target closed --itemsets NULL.txt"),
    "sparse": Job("online-retail", "--min-count 20 --max-length 5 --itemsets NULL.txt"),
    "export": Job(_EXPORT, "--support 0.05% --itemsets NULL.txt"),
    "rules-text": Job("chess", "--min-count 1500 --rules NULL.txt"),
    "rules-parquet": Job("chess", "--min-count 1600 --rules NULL.parquet"),
    "rules-sorted": Job("chess", "--min-count 1900 --sort-by lift --rules NULL.txt"),
    "top": Job("chess", "--top 60000000 --itemsets NULL.txt"),
    "generators": Job("chess", "--min-count 300 --target generators --itemsets NULL.txt"),
}


def write_export(path: Path) -> None:
    """Write orders of ten lines, with five million products of Zipf frequencies."""
    schema = pa.schema([("order", pa.int64()), ("item", pa.string())])
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    with pyarrow.csv.CSVWriter(path, schema, write_options=options) as writer:
        for block in range(_EXPORT_BLOCKS):
            products = (5e6 ** np.random.default_rng(block).random(_BLOCK_ROWS)).astype(int)
            names = pc.binary_join_element_wise("product", pa.array(products).cast("str"), " ")
            orders = (block * _BLOCK_ROWS + np.arange(_BLOCK_ROWS)) // 10
            writer.write_table(pa.table([orders, names], schema))


def run(job: Job, data: Path, ranks: int, folder: Path, pinned: bool = False) -> Stats:
    words = [nowhere(folder / w) if w.startswith("NULL") else w for w in job.options.split()]
    arguments = [str(data), *words, "--max-results", "1e13", "--stats", str(folder / "stats.json")]
    command, environment = local_command(ranks, "parallel_arm", arguments)
    environment |= {"HYDRA_BINDING": "core"} if pinned else {}
    subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=True
    )
    return dict(json.loads((folder / "stats.json").read_text()))


def wall_seconds(stats: Stats) -> float:
    return float(stats["seconds"]["total"] - stats["seconds"]["setup"])


def path_seconds(stats: Stats) -> float:
    return float(
        sum(max(rank["cpu_seconds"] for rank in step) for step in steps_of(stats).values())
    )


def gain(one: Stats, many: Stats) -> str:
    if not many["ranks_share_cores"]:
        return f"{wall_seconds(one) / wall_seconds(many):.2f}x"
    network = path_seconds(one) / sum(whole(many, _NETWORK))
    return f"{network:.1f}x modelled, {path_seconds(one) / path_seconds(many):.1f}x by path"


def rank_0(stats: Stats) -> str:
    """Compare rank 0 with the median rank, in the steps that take it 5% of the path or more."""
    steps = [s for s in steps_of(stats).values() if s[0]["cpu_seconds"] > path_seconds(stats) / 20]
    time, memory = (
        max(step[0][field] / median(rank[field] for rank in step) for step in steps)
        for field in ("cpu_seconds", "peak_rss_bytes")
    )
    return f"time {time:.2f}, memory {memory:.2f}"


@contextlib.contextmanager
def one_core_slowed() -> Iterator[None]:
    program = "import os; os.sched_setaffinity(0, [1])\nwhile os.getppid() > 1: pass"
    hogs = [subprocess.Popen([sys.executable, "-c", program]) for _ in range(_HOGS)]
    try:
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the data and the runs' records go")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--ranks", type=int, nargs="+", default=[2, 32])
    parser.add_argument("--slowed", action="store_true", help="also 2 ranks, one on a slow core")
    options = parser.parse_args()
    (folder := options.folder).mkdir(parents=True, exist_ok=True)
    header = [
        "Job",
        "1 rank",
        *(f"{ranks} ranks" for ranks in options.ranks),
        "Rank 0 over the median",
    ]
    header += ["Slowed, over the ideal"] * options.slowed
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for name in options.jobs:
        job = JOBS[name]
        data = folder / "export.csv" if job.data == _EXPORT else data_file(job.data, 1, folder)
        if not data:
            print(f"Skipping {name}: PARALLEL_ARM_DATA does not have {job.data}", file=sys.stderr)
            continue
        if not data.exists():
            write_export(data)
        one, *many = records = [run(job, data, ranks, folder) for ranks in (1, *options.ranks)]
        if len({(stats["itemsets"], stats["rules"]) for stats in records}) > 1:
            sys.exit(f"the runs of {name} do not agree")
        for stats in records:
            (folder / f"{name}-{stats['ranks']}.json").write_text(json.dumps(stats))
        row = [name, f"{wall_seconds(one):.1f} s", *(gain(one, s) for s in many), rank_0(many[-1])]
        if options.slowed:
            with one_core_slowed():
                seconds = wall_seconds(run(job, data, 2, folder, pinned=True))
            row.append(f"{seconds / (wall_seconds(one) / (1 + 1 / (1 + _HOGS))):.2f}")
        print(f"| {' | '.join(row)} |", flush=True)
