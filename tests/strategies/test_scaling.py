"""At a fixed share, a rank's memory and traffic do not follow the number of ranks."""

import math
import os
import random
from statistics import median

import pytest
from support import run, stats_of

FEW, MANY = 4, int(os.environ.get("PARALLEL_ARM_TEST_RANKS", 16))
BALANCE = os.environ.get("PARALLEL_ARM_TEST_BALANCE", "static")  # theft depends on the clock


def quest(folder, ranks):
    run("generate", f"T15.I4.D{25 * ranks}K", folder / "in.dat")
    return folder / "in.dat", "--support", "0.3%", "--itemsets", folder / "sets.txt"


def export(folder, ranks):
    """Return an export of orders, most of whose labels occur just once."""
    rng = random.Random(0)
    lines = (
        f"{row // 5},{f'staple {rng.randrange(12)}' if row % 5 < 2 else f'rarity {row:030}'}\n"
        for row in range(50_000 * ranks)
    )
    (folder / "in.csv").write_text("order,item\n" + "".join(lines))
    return folder / "in.csv", "--support", "1%", "--confidence", 0, "--rules", folder / "r.csv"


def measurements(folder, ranks):
    """Return a table whose numbers all differ."""
    rng = random.Random(0)
    lines = (f"{rng.random()},{rng.gauss()}\n" for _ in range(10_000 * ranks))
    (folder / "in.csv").write_text("width,height\n" + "".join(lines))
    return folder / "in.csv", "--bins", 4, "--support", "1%", "--itemsets", folder / "sets.txt"


def traffic(stats):
    steps = [step["per_rank"] for step in stats["passes"] + stats["phases"]]
    return [sum(own["link_bytes"] for own in rank) for rank in zip(*steps, strict=True)]


@pytest.mark.parametrize(
    ("job", "strategy"),
    [(quest, "count"), (quest, "auto"), (export, "auto"), (measurements, "auto")],
)
def test_memory_and_traffic_follow_a_rank_s_own_share(tmp_path, job, strategy):
    way = "--strategy", strategy, "--balance", BALANCE
    few, many = (
        stats_of(tmp_path, *job(tmp_path, ranks), *way, ranks=ranks) for ranks in (FEW, MANY)
    )
    print([(max(traffic(stats)), max(stats["peak_rss_bytes"])) for stats in (few, many)])
    assert max(traffic(many)) <= max(traffic(few)) * math.log(MANY, FEW)
    assert max(many["peak_rss_bytes"]) <= 1.25 * max(few["peak_rss_bytes"])
    assert many["peak_rss_bytes"][0] <= 1.3 * median(many["peak_rss_bytes"])


def test_a_small_tree_is_not_sent_to_every_rank_to_be_written(tmp_path):
    run("generate", "T15.I4.D50K", data := tmp_path / "in.dat")
    job = data, "--support", "0.1%", "--strategy", "count", "--itemsets", tmp_path / "sets.txt"
    stats = stats_of(tmp_path, *job, ranks=6)
    (writing,) = (phase["per_rank"] for phase in stats["phases"] if phase["name"] == "itemsets")
    assert 33_000 < stats["itemsets"] < 65_000
    assert sum(rank["bytes_received"] > 50_000 for rank in writing) == 1
