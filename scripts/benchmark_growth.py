"""Time every reader, writer and filter at a usual size and at ten times that.

Readers get 100,000 baskets and then a million. Writers and filters get about ten times the
results, from a lower threshold.
"""

import argparse
import json
import shlex
import sys
from pathlib import Path

from benchmarks.programs import timed
from benchmarks.shapes import WRITERS

from parallel_arm.launcher import local_command

_ROWS = (100_000, 1_000_000)
_READ_OPTIONS = {
    "onehot.csv": "--support 1%",
    "table.csv": "--layout table --bins 10 --support 0.2%",
    "long.xlsx": "--support 1%",
    "many-items.dat": "--min-count 30",
    "long-baskets.dat": "--support 9%",
}
_COUNTS = (330, 57)
_RESULT_CASES = [
    *(f"--itemsets {{out}}.{extension}" for extension in ("txt", "csv", "jsonl", "parquet")),
    *(f"--rules {{out}}.{extension}" for extension in ("txt", "csv", "jsonl", "parquet")),
    "--rules {out}.csv --measures all",
    "--rules {out}.csv --min-lift 100",
    "--rules {out}.csv --non-redundant",
    "--rules {out}.csv --significant 0.05",
    "--rules {out}.csv --sort-by lift",
    "--rules {out}.csv --top-rules 1000 --sort-by conviction",
    "--rules {out}.csv --target closed",
    "--itemsets {out}.csv --target generators",
    "--itemsets {out}.csv --min-length 4 --max-length 6",
]


def run(arguments: list[str], ranks: int, folder: Path) -> tuple[float, dict[str, int]]:
    """Return the better time of two runs without start-up, and the record."""
    words = [*arguments, "--stats", str(folder / "stats.json")]
    command = local_command(ranks, "parallel_arm", words)[0]
    records = []
    for _ in range(2):
        if not timed(command):
            sys.exit(f"{shlex.join(command)} failed")
        records.append(json.loads((folder / "stats.json").read_text()))
        for path in folder.glob("out.*"):
            path.unlink()
    return min(record["seconds"]["total"] for record in records), records[0]


def show(name: str, sizes: list[int], unit: str, seconds: list[float]) -> None:
    cells = [f"{size:,} {unit}, {time:.2f} s" for size, time in zip(sizes, seconds, strict=True)]
    growth = f"{sizes[1] / max(sizes[0], 1):.1f}x | {seconds[1] / seconds[0]:.1f}x"
    print(f"| {name} | {' | '.join(cells)} | {growth} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the data goes")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="the cases whose names hold this"
    )
    options = parser.parse_args()
    folder = options.folder
    folder.mkdir(parents=True, exist_ok=True)

    def data(name: str, rows: int) -> str:
        if not (path := folder / f"{rows}-{name}").exists():
            WRITERS[name](path, rows)
        return str(path)

    print("| Case | Usual | Larger | Size grows | Time grows |\n|---|---|---|---|---|")
    for name in (name for name in WRITERS if options.only in name):
        words = [*_READ_OPTIONS.get(name, "--support 0.5%").split(), "--no-rules"]
        runs = [run([data(name, rows), *words], options.ranks, folder) for rows in _ROWS]
        show(name, [stats["transactions"] for _, stats in runs], "baskets", [s for s, _ in runs])
    for case in (case for case in _RESULT_CASES if options.only in case):
        words = [data("names.csv", _ROWS[0]), *(w.format(out=folder / "out") for w in case.split())]
        runs = [
            run([*words, "--min-count", str(count)], options.ranks, folder) for count in _COUNTS
        ]
        kind = case.split()[0].strip("-")
        show(
            f"`{case.format(out='x')}`",
            [stats[kind] for _, stats in runs],
            kind,
            [s for s, _ in runs],
        )


if __name__ == "__main__":
    main()
