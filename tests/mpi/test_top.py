import random

import oracle
import pytest
import support

import parallel_arm
from parallel_arm.global_tree.merge import listed
from parallel_arm.pipeline import search
from parallel_arm.pipeline.top import threshold

pytestmark = pytest.mark.mpi


@pytest.fixture
def searches(monkeypatch):
    """Return the list of the thresholds that are tried."""
    counts, set_up = [], search.set_up

    def noted(context, params, *rest):
        counts.append(params.min_count)
        return set_up(context, params, *rest)

    monkeypatch.setattr(search, "set_up", noted)
    return counts


def dense(items, rows, share=0.7):
    rng = random.Random(0)
    return [[item for item in range(items) if rng.random() < share] for _ in range(rows)]


def top(world, baskets, size, **options):
    share = baskets[world.rank :: world.size]
    return parallel_arm.mine(share, comm=world, top=size, no_rules=True, **options).itemsets


@pytest.mark.parametrize("size", [100, 700, 5000])
def test_the_ranking_is_a_stable_sort_of_the_tree(world, monkeypatch, size):
    baskets = dense(10, 12)
    every = parallel_arm.mine(baskets, min_count=1, no_rules=True).itemsets.to_pylist()
    every.sort(key=lambda row: -row["count"])
    monkeypatch.setattr("parallel_arm.shuffle.buckets._BUCKET_BYTES", 4000)
    found = top(world, baskets, size)["items"].to_pylist()
    assert list(map(set, found)) == [set(row["items"]) for row in every[:size]]


def test_counts_far_above_the_threshold_are_told_apart(world):
    baskets = support.baskets_of("ab x40000, a x20000, b x7, c x30000, cd, e")
    counts = top(world, baskets, 3, min_count=1, target="maximal")["count"].to_pylist()
    assert counts == [40000, 1, 1]
    assert top(world, baskets, 3)["count"].to_pylist() == [60000, 40007, 40000]


@pytest.mark.parametrize("baskets", [dense(22, 200), [range(17)]], ids=["varied", "all tied"])
def test_each_rank_ranks_its_share(world, monkeypatch, baskets):
    held, size = [], 100_000

    def noted(context, stretches):
        stretches = list(stretches)
        held.extend(sets.counts.size for _, sets in stretches)
        return listed(context, stretches)

    monkeypatch.setattr("parallel_arm.pipeline.search.listed", noted)
    monkeypatch.setattr("parallel_arm.shuffle.buckets._BUCKET_BYTES", 1 << 19)
    assert top(world, baskets, size).num_rows == size
    assert sum(held) < 1.3 * size / world.size
    assert max(held) < 20_000


def test_the_threshold_is_found_in_few_searches(world, searches):
    rng, weights = random.Random(0), [1 / place for place in range(1, 1001)]
    top(world, [rng.choices(range(1000), weights, k=8) for _ in range(6000)], 10_000)
    assert len(searches) <= 4


@pytest.mark.mpi(min_size=2)
def test_false_alarms_come_to_an_end(world, monkeypatch, searches):
    monkeypatch.setattr(threshold, "_SMALL_TREE", 0)
    init = threshold.Threshold.__init__

    def far_too_low(self, *arguments):
        init(self, *arguments)
        self.count, self._share = 1, 1

    monkeypatch.setattr(threshold.Threshold, "__init__", far_too_low)
    monkeypatch.setattr("parallel_arm.global_tree.chunks.CHUNK_ENTRIES", 8)
    baskets = dense(11, 40)
    expected = sorted(oracle.itemsets(baskets, 1).values(), reverse=True)[:300]
    with support.alarm(30):
        assert top(world, baskets, 300)["count"].to_pylist() == expected
    assert searches[:2] == [1, 1]


@pytest.mark.mpi(min_size=3)
def test_a_rank_raises_the_alarm_by_its_own_share(world, monkeypatch):
    entries, size, rise = [], 100_000, threshold.Threshold.rise

    def noted(self):
        entries.append(self._growing.entries if self._growing else 0)
        rise(self)

    monkeypatch.setattr(threshold.Threshold, "rise", noted)
    monkeypatch.setattr(threshold, "_SMALL_TREE", 0)
    monkeypatch.setattr(search.ItemCounts, "highest", lambda self, place: 1)
    top(world, dense(26, 400, 0.8), size, strategy="candidate")
    assert entries[0] < 4 * size
