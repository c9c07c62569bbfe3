"""Draw a bar for each group of the rows that `peers` wrote: the mean of its ratios on 2 ranks."""

import argparse
import csv
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

_LEAST = 0.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="peers.csv")
    parser.add_argument("image", type=Path)
    options = parser.parse_args()
    groups = defaultdict(list)
    for row in csv.DictReader(options.table.read_text().splitlines()):
        kind = row["group"] + f", {row['target']}" * (
            row["group"] == "tall" and row["target"] != "all"
        )
        if row["ranks"] == "2" and row["ratio"]:
            groups[kind].append(max(float(row["ratio"]), _LEAST))
    names = list(groups)
    ratios = list(map(geometric_mean, groups.values()))

    figure = Figure(figsize=(8, 1 + 0.28 * len(names)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(names, ratios, color=["#4c78a8" if r >= 1 else "#e45756" for r in ratios])
    axes.bar_label(bars, fmt="%.1f", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.margins(x=0.08, y=0.01)
    axes.set_xlabel("times as fast as the fastest C miner, both on 2 cores (geometric mean)")
    figure.savefig(options.image, dpi=90)
