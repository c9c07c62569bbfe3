"""The engine against the oracle, in one process."""

import random

import oracle
import pytest
import support
from support import sets_of

from parallel_arm import mine
from parallel_arm.model import tuning
from parallel_arm.ttree.search import depth_first
from parallel_arm.ttree.search.merged import Policy


@pytest.mark.parametrize("seed", range(80))
def test_every_strategy_agrees_with_the_oracle(seed):
    support.check_against_oracle(seed)


@pytest.mark.parametrize("shape", oracle.SHAPES)
@pytest.mark.parametrize("seed", range(300, 306))
def test_so_they_do_with_many_items(seed, shape):
    support.check_against_oracle(seed, shape=shape)


@pytest.mark.parametrize("seed", range(100, 130))
def test_so_they_do_in_tiny_units_of_work(seed, monkeypatch):
    support.shrink_units(monkeypatch)
    monkeypatch.setattr(tuning, "SMALL_TRIANGLE", seed % 2 * 1000)
    support.check_against_oracle(seed)


@pytest.mark.parametrize("seed", range(200, 230))
def test_so_they_do_with_rows_merged_at_once_and_twins_sought(seed, monkeypatch):
    monkeypatch.setattr(depth_first, "MERGING", Policy(0, table_bits=seed % 5, fold=1 + seed % 2))
    monkeypatch.setattr(tuning, "PAIRS_WORTH_A_SCAN", 0)
    support.check_against_oracle(seed)


@pytest.mark.parametrize("target", ["all", "closed", "maximal"])
def test_merging_groups_that_are_wider_than_a_word(target, monkeypatch):
    rng = random.Random(4)
    baskets = [{*rng.sample(range(4), 2), *rng.sample(range(4, 84), 4)} for _ in range(2000)]
    expected = oracle.itemsets(baskets, 2, target)
    for policy in (Policy(), Policy(patience=0), Policy(patience=0, table_bits=3)):
        monkeypatch.setattr(depth_first, "MERGING", policy)
        result = mine(baskets, min_count=2, target=target, no_rules=True, redistribute_at=3)
        assert sets_of(result.itemsets) == expected


@pytest.mark.parametrize("target", ["all", "closed", "maximal"])
def test_many_similar_rows_are_merged_by_default(target):
    rng = random.Random(5)
    kinds = [[item for item in range(20) if rng.random() < 0.8] for _ in range(40)]
    baskets = [[item for item in rng.choice(kinds) if rng.random() < 0.98] for _ in range(20_000)]
    query = {"min_count": 3000, "target": target, "no_rules": True}
    by_levels = mine(baskets, strategy="count", **query).itemsets
    assert mine(baskets, redistribute_at=3, **query).itemsets.equals(by_levels)


@pytest.mark.parametrize("target", ["closed", "maximal"])
@pytest.mark.parametrize("seed", range(4))
def test_equal_columns_and_long_baskets(seed, target):
    """Each item of a small case stands for many, and the last two only occur in long baskets."""
    rng = random.Random(seed)
    small = [[item for item in range(7) if rng.random() < 0.5] for _ in range(25)]
    small += [[*rng.sample(range(7), 5), 7], [*rng.sample(range(7), 5), 8]] * 2
    copies = [range(item, 9 * rng.choice([1, 20, 60]), 9) for item in range(9)]

    def widened(items):
        return frozenset(copy for item in items for copy in copies[item])

    expected = {widened(items): n for items, n in oracle.itemsets(small, 2, target).items()}
    results = [
        mine(map(widened, small), min_count=2, target=target, no_rules=True, **way).itemsets
        for way in ({"strategy": "count"}, {"redistribute_at": 2}, {"redistribute_at": 3})
    ]
    assert sets_of(results[0]) == expected
    assert all(result.equals(results[0]) for result in results)


def test_the_items_of_long_baskets_are_not_counted_against_each_other():
    baskets = [[item, item + 1] for item in range(300)] * 30 + [range(300)] * 2
    stats = mine(baskets, min_count=2, target="closed", no_rules=True, redistribute_at=2).stats
    assert sum(step["candidates"] for step in stats["passes"][2:]) < 100 * 300


def test_only_the_last_of_equal_columns_gets_a_branch():
    baskets = [range(400 * first, 400 * first + 800) for first in range(3)]
    stats = mine(baskets, min_count=1, target="closed", no_rules=True).stats
    assert stats["itemsets"] == 5 and "few branches" in stats["reason"]


@pytest.mark.parametrize("target", ["all", "closed", "maximal"])
def test_matrices_that_are_squeezed_and_tiled(target):
    rng = random.Random(1)
    distinct = [[item for item in range(11) if rng.random() < 0.6] for _ in range(60)]
    expected = oracle.itemsets(distinct, 3, target)
    for strategy in ("count", "candidate"):
        result = mine(
            distinct * 1500, min_count=4500, target=target, strategy=strategy, no_rules=True
        )
        assert sets_of(result.itemsets) == {items: 1500 * n for items, n in expected.items()}


@pytest.mark.parametrize("target", ["all", "closed", "maximal"])
def test_sparse_data_with_far_more_items_than_a_branch_meets(target):
    rng = random.Random(3)
    pool = [rng.sample(range(600), 3) for _ in range(250)]
    baskets = [{*rng.choice(pool), *rng.choice(pool), rng.randrange(3)} for _ in range(500)]
    expected = oracle.itemsets(baskets, 2, target)
    for no_rules in (True, False):
        result = mine(baskets, min_count=2, target=target, no_rules=no_rules, redistribute_at=2)
        assert sets_of(result.itemsets) == expected


def test_auto_takes_rows_only_where_many_pairs_are_barely_frequent(quest):
    query = {"max_length": 3, "no_rules": True}
    assert mine(quest, min_count=200, **query).stats["redistribute_at"] > 2
    low = mine(quest, min_count=3, **query)
    assert low.stats["redistribute_at"] == 2
    assert low.itemsets.equals(mine(quest, min_count=3, strategy="count", **query).itemsets)


def test_more_items_than_sixteen_bits_can_number():
    baskets = [[item, item + 1] for item in range(70_000)] * 2
    for strategy in ("count", "candidate"):
        result = mine(baskets, layout="baskets", min_count=2, strategy=strategy)
        assert result.stats["by_length"] == [70_001, 70_000]


def test_a_long_basket_with_a_length_limit():
    result = mine([list(range(300)), [0, 1], [299]], min_count=1, max_length=2, no_rules=True)
    assert result.stats["by_length"] == [300, 300 * 299 // 2]
    assert len(sets_of(result.itemsets)) == 300 + 300 * 299 // 2


def test_maximal_sets_are_found_without_listing_their_subsets():
    baskets = [[item for item in range(60) if item != lacking] for lacking in range(60)]
    for strategy in ("count", "candidate"):
        result = mine(baskets, min_count=1, target="maximal", no_rules=True, strategy=strategy)
        assert sets_of(result.itemsets) == dict.fromkeys(map(frozenset, baskets), 1)


def test_top_needs_no_threshold_even_where_sets_abound():
    rng = random.Random(2)
    baskets = [[item for item in range(60) if rng.random() < 0.9] for _ in range(300)]
    best = mine(baskets, top=500, no_rules=True)
    counts = best.itemsets["count"].to_pylist()
    enough = mine(baskets, min_count=counts[-1], no_rules=True).itemsets["count"].to_pylist()
    assert counts == sorted(enough, reverse=True)[:500]


@pytest.mark.parametrize(
    ("name", "support_", "sets", "nodes", "updates", "storage", "rules"),
    [
        ("five", "20%", 75, 78, 115, 1072, 268),
        ("five", "40%", 29, 38, 76, 484, 41),
        ("five", "60%", 9, 15, 39, 152, 4),
        ("three", "20%", 17, 24, 21, 272, 20),
    ],
)
def test_apriori_t_counters(name, support_, sets, nodes, updates, storage, rules):
    path = support.ROOT / "datasets" / f"{name}-rows.dat"
    for way in support.ways_to_run(1):
        stats = mine(path, support=support_, textbook=True, **way).stats
        found = [stats[key] for key in ("itemsets", "nodes", "updates", "storage_bytes", "rules")]
        assert found == [sets, nodes, updates, storage, rules], way
