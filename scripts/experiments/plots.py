"""Draw an experiment. A modelled figure always has a hollow marker, or a hatched bar."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator

from experiments.table import Network, Row

_PARTS = {"compute": "#4c78a8", "communication": "#f58518", "waiting": "#bab0ac"}


def draw(experiment: str, rows: list[Row], network: Network, folder: Path) -> Path:
    figure = Figure(figsize=(13.5, 4.4), layout="constrained")
    times, ratios, split = figure.subplots(1, 3)
    x = "rows" if experiment == "sizeup" else "ranks"
    last = [row for row in rows if row["data"] == rows[-1]["data"]]
    by = "strategy" if experiment == "strategies" else "data"
    shown = last if experiment == "strategies" else rows

    _lines(times, shown, by, x, "seconds")
    slowest = max(row["seconds"] for row in shown)
    times.set(title="Response time", ylabel="seconds", ylim=(0, 1.15 * slowest))
    if experiment == "scaleup":
        _lines(ratios, shown, by, x, "relative_time", ideal=lambda row: 1)
        top = max(1.3, 1.1 * max(row["relative_time"] for row in shown))
        ratios.set(
            title="Relative scaleup", ylabel="time / time on the fewest ranks", ylim=(0.7, top)
        )
    elif experiment == "sizeup":
        smallest = {row["data"]: row["rows"] for row in reversed(rows)}
        shown = [row | {"size": row["rows"] / smallest[row["data"]]} for row in rows]
        _lines(ratios, shown, by, "size", "relative_time", ideal=lambda row: row["size"])
        ratios.set(title="Relative sizeup", ylabel="time / time on the least data")
    else:
        _lines(ratios, shown, by, x, "speedup", ideal=lambda row: row["ranks"])
        ratios.set(title="Speedup", ylabel="speedup")

    if experiment == "strategies":
        last = [row for row in last if row["ranks"] == last[-1]["ranks"]]
    _bars(split, last, "strategy" if experiment == "strategies" else x)
    strategy = (
        rows[-1]["data"] if experiment == "strategies" else f"--strategy {rows[0]['strategy']}"
    )
    figure.suptitle(
        f"{experiment.capitalize()}: {strategy}, support {rows[0]['support']}, start-up aside"
    )
    if any(row["basis"] == "modelled" for row in rows):
        figure.supxlabel(
            "Hollow markers and hatched bars are modelled, because the ranks shared cores: CPU "
            f"time, plus {network.latency * 1e6:g} µs a message and "
            f"{network.bandwidth / 1e9:g} GB/s.",
            fontsize="medium",
        )
    path = folder / f"{experiment}.png"
    figure.savefig(path, dpi=90)
    return path


def _lines(axes: Any, rows: list[Row], by: str, x: str, y: str, ideal: Any = None) -> None:
    series = defaultdict(list)
    for row in rows:
        series[row[by]].append(row)
    for name, points in series.items():
        (line,) = axes.plot([p[x] for p in points], [p[y] for p in points], label=name)
        for point in points:
            face = "white" if point["basis"] == "modelled" else line.get_color()
            axes.plot(point[x], point[y], "o", color=line.get_color(), markerfacecolor=face)
    if ideal:
        axes.plot([p[x] for p in points], list(map(ideal, points)), "k:", label="ideal")
    if x == "ranks":
        ticks = sorted({row[x] for row in rows})
        if y != "speedup":
            axes.set_xscale("log", base=2)
        axes.set_xticks(ticks, labels=map(str, ticks))
        axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel({"rows": "transactions", "size": "data / the least data"}.get(x, x))
    axes.grid(alpha=0.3)
    axes.legend()


def _bars(axes: Any, rows: list[Row], x: str) -> None:
    for row in rows:
        label, bottom = f"{row[x] / 1e6:.3g}M" if x == "rows" else str(row[x]), 0.0
        for part, colour in _PARTS.items():
            hatch = "//" if row["basis"] == "modelled" else None
            axes.bar(
                label,
                row[f"{part}_seconds"],
                bottom=bottom,
                color=colour,
                hatch=hatch,
                edgecolor="white",
            )
            bottom += row[f"{part}_seconds"]
    where = f" on {rows[0]['ranks']} ranks" if x != "ranks" else ""
    axes.set(title=f"Where the time goes: {rows[0]['data']}{where}", ylabel="seconds")
    axes.set(
        xlabel="transactions" if x == "rows" else x, ylim=(0, 1.3 * max(r["seconds"] for r in rows))
    )
    axes.legend(
        handles=[Patch(color=colour, label=part) for part, colour in _PARTS.items()],
        ncols=3,
        fontsize="small",
    )
