"""The strategies as whole jobs: the same bytes, and each does what its name says."""

import gzip
import random

import numpy as np
import pytest
import support
from support import FIVE_ROWS, run, stats_of

STRATEGIES = ["count", "data", "candidate", "hybrid", "auto"]


def mined(folder, data, *options, **more):
    paths = folder / "sets.csv", folder / "rules.jsonl"
    run(data, "--support", "0.6%", "--itemsets", paths[0], "--rules", paths[1], *options, **more)
    return [path.read_bytes() for path in paths]


@pytest.fixture(scope="module")
def reference(tmp_path_factory, quest):
    files = mined(tmp_path_factory.mktemp("reference"), quest)
    assert min(map(len, files)) > 100_000
    return files


@pytest.mark.parametrize("ranks", [1, 2, 3, 4, 7])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_files_are_the_same(tmp_path, quest, reference, strategy, ranks):
    assert mined(tmp_path, quest, "--strategy", strategy, ranks=ranks) == reference


@pytest.mark.parametrize("strategy", ["candidate", "hybrid"])  # which is both of the other two
def test_files_are_the_same_on_32_ranks(tmp_path, quest, reference, strategy):
    assert mined(tmp_path, quest, "--strategy", strategy, ranks=32) == reference


@pytest.mark.parametrize("strategy", STRATEGIES[:4])
def test_messages_may_be_cut_into_16_bytes(tmp_path, strategy):
    options = FIVE_ROWS, "--strategy", strategy
    chunked = mined(tmp_path, *options, ranks=4, env={"PARALLEL_ARM_MESSAGE_BYTES": "16"})
    assert chunked == mined(tmp_path, *options)


@pytest.mark.parametrize("ranks", [1, 2])
def test_rules_on_fewer_ranks_are_the_same(tmp_path, quest, reference, ranks):
    assert mined(tmp_path, quest, "--rule-ranks", ranks, ranks=3) == reference


@pytest.mark.parametrize("strategy", STRATEGIES[:4])
def test_textbook_counters_on_ranks(tmp_path, strategy):
    stats = stats_of(
        tmp_path, f"-F{FIVE_ROWS}", "-S20", "--textbook", "--strategy", strategy, ranks=4
    )
    assert [stats[key] for key in ("nodes", "updates", "storage_bytes", "rules")] == [
        78,
        115,
        1072,
        268,
    ]


@pytest.mark.parametrize("mode", [[], ["--textbook"]])
def test_data_distribution_holds_a_share_of_the_candidates(tmp_path, quest, mode):
    stats = stats_of(tmp_path, quest, "--support", "0.6%", "--strategy", "data", *mode, ranks=4)
    for step in stats["passes"][1:4]:
        held = [rank["candidates"] for rank in step["per_rank"]]
        assert sum(held) == step["candidates"] > 1000
        assert max(held) <= 0.3 * step["candidates"]


def test_count_distribution_holds_them_all(tmp_path, quest):
    stats = stats_of(tmp_path, quest, "--support", "0.6%", "--strategy", "count", ranks=2)
    for step in stats["passes"]:
        assert [rank["candidates"] for rank in step["per_rank"]] == [step["candidates"]] * 2


@pytest.mark.parametrize("j", [2, 3, 5])
def test_candidate_distribution_is_silent_after_pass_j(tmp_path, quest, j):
    options = "--support", "0.6%", "--strategy", "candidate", "--redistribute-at", j
    stats = stats_of(tmp_path, quest, *options, ranks=4)
    (exchange,) = (step for step in stats["phases"] if step["name"] == "redistribute")
    assert all(rank["bytes_sent"] for rank in exchange["per_rank"])
    alone = [rank for step in stats["passes"][j - 1 :] for rank in step["per_rank"]]
    assert any(rank["candidates"] for rank in alone) and all(
        rank["cpu_seconds"] for rank in alone[:4]
    )
    assert not any(rank["bytes_sent"] or rank["collectives"] for rank in alone)


def test_a_j_past_the_last_level_is_count_distribution(tmp_path, quest, reference):
    assert mined(tmp_path, quest, "--redistribute-at", 99, ranks=2) == reference


def test_a_group_size_must_divide_the_ranks():
    assert "Choose from 1, 3" in support.refusal(FIVE_ROWS, "--group-size", 2, ranks=3)


@pytest.mark.parametrize("ranks", [2, 9])
def test_skewed_shards(tmp_path, ranks):
    support.write_baskets(tmp_path / "0.dat", ["ab"] * 3)
    support.write_baskets(tmp_path / "1.dat", ["c"] * 5)
    done = run(tmp_path / "*.dat", "--support", 0.375, "--itemsets", "-", ranks=ranks)
    assert sorted(done.stdout.splitlines()) == ["a (3)", "a b (3)", "b (3)", "c (5)"]


def test_rows_move_from_a_rank_that_has_most_of_them(tmp_path):
    run("generate", "T20.I4.D100K", tmp_path / "all.dat")
    (tmp_path / "all.gz").write_bytes(gzip.compress((tmp_path / "all.dat").read_bytes(), 1))
    options = "--support", "1%", "--strategy", "count", "--itemsets"
    stats = stats_of(tmp_path, tmp_path / "all.gz", *options, tmp_path / "a.txt", ranks=2)
    assert stats["passes"][0]["per_rank"][0]["bytes_sent"] > 2_000_000
    run(tmp_path / "all.dat", *options, tmp_path / "b.txt")
    assert (tmp_path / "a.txt").read_bytes() == (tmp_path / "b.txt").read_bytes()


@pytest.mark.parametrize("target", ["all", "closed", "maximal"])
@pytest.mark.parametrize("ranks", [1, 3])
def test_repeated_transactions_are_mined_with_weights(tmp_path, ranks, target):
    rng = random.Random(ranks)
    pool = [rng.sample(range(70), rng.randint(2, 8)) for _ in range(150)]
    baskets = rng.choices(pool, [1 / place for place in range(1, 151)], k=60_000)
    support.write_baskets(tmp_path / "in.dat", [list(map(str, basket)) for basket in baskets])
    options = tmp_path / "in.dat", "--min-count", 100, "--target", target, "--itemsets"
    stats = stats_of(tmp_path, *options, tmp_path / "a.txt", ranks=ranks)
    assert "repeat" in stats["reason"]
    run(*options, tmp_path / "b.txt", "--strategy", "count")
    assert (tmp_path / "a.txt").read_bytes() == (tmp_path / "b.txt").read_bytes()


def test_a_tall_table_is_not_cut_finer_than_its_merging_is_worth(tmp_path):
    rows = np.random.default_rng(0).random((60_000, 24)) < 0.85
    data = support.write_baskets(tmp_path / "in.dat", map(np.flatnonzero, rows))
    stats = support.stats_of(tmp_path, data, "--support", "25%", "--no-rules", ranks=2)
    assert (stats["strategy"], stats["redistribute_at"]) == ("candidate", 3)
