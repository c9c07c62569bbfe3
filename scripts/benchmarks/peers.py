"""Time whole processes, from file to file, in turn with the fastest peer, and compare the results.

Public data sets come from the folder PARALLEL_ARM_DATA, and are skipped without it. Without
--peers, pyfim is the peer for the workloads that write a file. The rows also go to peers.csv in
the folder.
"""

import argparse
import compileall
import importlib.util
import json
import os
import sys
from pathlib import Path
from statistics import median
from typing import NamedTuple

from experiments.table import write_csv

import parallel_arm
from benchmarks import programs
from benchmarks.agreement import digest
from benchmarks.warm import Case, timed_pyfim, timed_warm
from benchmarks.workloads import WORKLOADS, Workload, data_file

_QUICK_SECONDS = 2.5
"""A peer that needs less is repeated, and as start-up decides there, timed warm too."""
_MOST_IN_MEMORY = 30_000_000


class Row(NamedTuple):
    """A line of the table. The ratio is that of the first way to run."""

    cells: list[str]
    agree: bool
    peer_seconds: float
    ratio: float
    records: list[dict[str, object]]
    """The same figures as rows of a CSV file, one for each way to run."""

    def __str__(self) -> str:
        return f"| {' | '.join(self.cells)} | {'yes' if self.agree else 'NO'} |"


def parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="where the data and the outputs go")
    names = "eclat, fpgrowth, fim_all, fim_closed, lcm, fpmax, shafem, freqmine, plcm"
    parser.add_argument("--peers", type=Path, help=f"holds any of {names}")
    parser.add_argument("--limit", type=float, default=600, help="stop a peer after these seconds")
    parser.add_argument("--ranks", type=int, nargs="+", default=[2, 1])
    parser.add_argument("--strategies", nargs="+", default=["auto"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="*", metavar="PEER", help="try only these peers, or none")
    parser.add_argument("--no-warm", action="store_true", help="leave out the column for pyfim")
    return parser


def fastest(
    commands: dict[str, list[str]], out: Path, limit: float
) -> tuple[str, programs.Timing] | None:
    """Try each peer once. One that takes longer than the best so far is stopped."""
    best = None
    for name, command in commands.items():
        timing = programs.timed(command, best[1].seconds if best else limit)
        if timing and (not best or timing.seconds < best[1].seconds):
            best = name, timing
            if out.exists():
                out.replace(out.with_suffix(".best"))
        out.unlink(missing_ok=True)
    return best


def beside_pyfim(work: Workload, data: Path, results: int) -> str:
    """Compare mine() on one rank with pyfim, from lists to results in memory."""
    if results > _MOST_IN_MEMORY or not importlib.util.find_spec("fim"):
        return ""
    case = Case(str(data), work.min_count, work.target)
    own, other = timed_warm("parallel_arm", case), timed_pyfim(case)
    return f"{own:.3f} s, {other / own:.1f}x" if own and other else "did not finish"


def measure(work: Workload, data: Path, options: argparse.Namespace) -> Row:
    own, other, stats = (options.folder / name for name in ("own.txt", "peer.txt", "stats.json"))
    own_out, other_out = (str(path) if work.to_file else os.devnull for path in (own, other))
    peers = programs.peers(work, data, other_out, options.peers)
    if options.only is not None:
        peers = {name: command for name, command in peers.items() if name in options.only}
    best = fastest(peers, other, options.limit)
    ways = [(ranks, strategy) for strategy in options.strategies for ranks in options.ranks]
    times: dict[object, list[float]] = {way: [] for way in ["peer", *ways]}
    records, digests = {}, set()
    if best and work.to_file:
        digests.add(digest(other.with_suffix(".best")))
    for repeat in range(options.repeats):
        if best and (not repeat or best[1].seconds < _QUICK_SECONDS):
            timing = programs.timed(peers[best[0]]) if repeat else best[1]
            times["peer"].append(timing.seconds if timing else float("nan"))
            other.unlink(missing_ok=True)
        for way in ways:
            command = programs.ours(work, data, own_out, *way, stats)
            if not (timing := programs.timed(command)):
                sys.exit(f"parallel-arm failed on {work}")
            times[way].append(timing.seconds)
            records[way] = json.loads(stats.read_text())
            if work.to_file and repeat == 0:
                digests.add(digest(own))
            own.unlink(missing_ok=True)

    totals = {programs.results_in(record, work) for record in records.values()}
    agree = len(totals) == 1 and len(digests) <= 1
    if best and not work.to_file:
        agree &= totals <= programs.reported_results(best[0], best[1].output)
    kind = "" if work.target in ("all", work.group) else f", {work.target}"
    row = [
        work.group + kind + ("" if work.to_file else " *"),
        work.data,
        f"{work.min_count:,}",
        f"{max(totals):,}",
    ]
    memory = f", {best[1].peak_bytes >> 20} MB" if best and best[1].peak_bytes else ""
    peer_seconds = median(times["peer"] or [options.limit * bool(peers)])
    stopped = f"over {options.limit:g} s" * bool(peers)
    row.append(f"{best[0]} {peer_seconds:.2f} s{memory}" if best else stopped)
    common = {
        "group": work.group,
        "target": work.target,
        "data": work.data,
        "count": work.min_count,
        "results": max(totals),
        "output": "file" if work.to_file else os.devnull,
        "peer": best and best[0],
        "peer_seconds": best and peer_seconds,
        "peer_mb": (best and best[1].peak_bytes >> 20) or None,
    }
    lines = []
    for way in ways:
        seconds, mb = median(times[way]), max(records[way]["peak_rss_bytes"]) >> 20
        ratio = peer_seconds / seconds if best else None
        row.append(f"{seconds:.2f} s, {mb} MB" + (f", **{ratio:.1f}x**" if ratio else ""))
        own_figures = {"seconds": seconds, "mb": mb, "ratio": ratio}
        lines.append({**common, "ranks": way[0], "strategy": way[1], **own_figures})
    is_quick = best and median(times["peer"]) < _QUICK_SECONDS and not options.no_warm
    row.append(beside_pyfim(work, data, max(totals)) if is_quick else "")
    return Row(row, agree, peer_seconds, peer_seconds / median(times[ways[0]]), lines)


def begin(options: argparse.Namespace) -> None:
    """Have the bytecode and the kernels ready, and print the table's head."""
    options.folder.mkdir(parents=True, exist_ok=True)
    compileall.compile_dir(Path(parallel_arm.__file__).parent, quiet=2)
    if importlib.util.find_spec(builder := "parallel_arm.runtime.native.builder"):
        programs.timed([sys.executable, "-m", builder])
    ways = [f"{name}, {ranks} rank(s)" for name in options.strategies for ranks in options.ranks]
    header = [
        "Group",
        "Data",
        "Count",
        "Results",
        "Fastest peer",
        *ways,
        "Warm, beside pyfim",
        "Agree",
    ]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")


def main() -> None:
    arguments, groups = parser(__doc__), list(dict.fromkeys(work.group for work in WORKLOADS))
    arguments.add_argument("--groups", nargs="+", choices=groups, default=groups)
    arguments.add_argument("--data", nargs="+", metavar="NAME", help="only these data sets")
    options, all_agree = arguments.parse_args(), True
    records: list[dict[str, object]] = []
    begin(options)
    chosen = [work for work in WORKLOADS if work.group in options.groups]
    for work in (work for work in chosen if work.data in (options.data or [work.data])):
        if data := data_file(work.data, work.seed, options.folder):
            row = measure(work, data, options)
            all_agree &= row.agree
            print(row, flush=True)
            write_csv(records := records + row.records, options.folder / "peers.csv")
        else:
            print(f"Skipping {work.data}: PARALLEL_ARM_DATA does not have it", file=sys.stderr)
    sys.exit(0 if all_agree else "The results do not agree.")
