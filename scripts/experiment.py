"""Run a scaling experiment, and write its table and plots. Run it again to resume.

speedup     a fixed 400 MB on more and more ranks
scaleup     the same rows for each rank, so the data grows with the ranks
sizeup      more and more rows on the same ranks
strategies  every strategy on the same data
"""

import argparse
import sys
from pathlib import Path

from experiments.launchers import LAUNCHERS, Failure
from experiments.sweeps import DATA_SETS, EXPERIMENTS, plan, run_sweep
from experiments.table import Network, summarise, write_csv


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("experiment", choices=EXPERIMENTS)
    add("folder", type=Path, help="where the data, the runs, results.csv and the plots go")
    add("--up-to", type=int, default=32, metavar="N", help="use 1, 2, 4... N ranks (default 32)")
    add("--ranks", type=int, nargs="+", metavar="N", help="use exactly these numbers of ranks")
    add("--data", nargs="+", choices=DATA_SETS, default=list(DATA_SETS), help="default: all")
    add("--scale", type=float, default=1.0, help="multiply all sizes, such as by 0.01 for a trial")
    add("--support", default="0.1%", help="default 0.1%%")
    add("--strategy", default="count", help="default count")
    add("--repeats", type=int, default=3, help="the median is reported (default 3)")
    add("--launcher", choices=LAUNCHERS, default="mpiexec", help="sbatch makes a job of each run")
    add("--launcher-options", default="", metavar="TEXT", help="such as '--partition=long'")
    add("--timeout", type=float, default=3600, help="seconds for each run (default 3600)")
    add("--latency", type=float, default=2.0, help="the model's microseconds a message (default 2)")
    add("--bandwidth", type=float, default=10.0, help="the model's GB/s for each rank (default 10)")
    parsed = parser.parse_args()
    numbers = [parsed.up_to, parsed.scale, parsed.repeats, parsed.bandwidth, *(parsed.ranks or [])]
    if min(numbers) <= 0:
        parser.error("ranks, --scale, --repeats and --bandwidth must be above 0")
    return parsed


def main() -> None:
    options = arguments()
    powers = {1 << power for power in range(options.up_to.bit_length())}
    ranks = sorted(set(options.ranks or powers | {options.up_to}))
    points = plan(
        options.experiment, options.data, ranks, options.scale, options.support, options.strategy
    )
    launcher = LAUNCHERS[options.launcher](options.launcher_options, options.timeout)
    try:
        runs = run_sweep(points, options.repeats, options.folder.resolve(), launcher)
    except Failure as failure:
        sys.exit(f"experiment: {failure}")
    network = Network(options.latency * 1e-6, options.bandwidth * 1e9)
    rows = summarise(options.experiment, runs, network)
    write_csv(rows, options.folder / "results.csv")
    print(f"Wrote {options.folder / 'results.csv'}")
    try:
        from experiments.plots import draw
    except ModuleNotFoundError as error:
        sys.exit(
            f"experiment: {error}. Install the extra 'plots', and run this again for the plots."
        )
    print(f"Wrote {draw(options.experiment, rows, network, options.folder)}")


if __name__ == "__main__":
    main()
