"""The shuffle against Python's own sort, in buckets so small that it takes many rounds."""

import contextlib
import random
from itertools import pairwise

import numpy as np
import pytest
from ttree.trees import rows_of

from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext
from parallel_arm.shuffle.by_hash import by_hash
from parallel_arm.shuffle.sample_sort import SampleSort
from parallel_arm.shuffle.tuples import FIRST, SECOND, Tuples, pack_tuples

pytestmark = pytest.mark.mpi


@pytest.fixture
def context(world, monkeypatch):
    monkeypatch.setattr("parallel_arm.shuffle.buckets._BUCKET_BYTES", 2000)
    monkeypatch.setattr("parallel_arm.shuffle.sample_sort._LEAST_BUCKET", 1)
    monkeypatch.setattr("parallel_arm.shuffle.sample_sort._STRETCH", 3)
    with contextlib.closing(Comm(world)) as comm:
        yield RunContext.open(comm)


def batches(rank, seed):
    """Return a rank's (key, items, number) in batches. Some ranks have none."""
    rng = random.Random(100 * seed + rank)

    def row():
        return [rng.randrange(9)], [7] * rng.randrange(4), rng.randrange(500)

    return [[row() for _ in range(rng.randint(1, 60))] for _ in range(rng.choice([0, 1, 20]))]


def as_words(batch):
    keys, items, numbers = zip(*batch, strict=True)
    return pack_tuples(rows_of(keys), rows_of(items), [np.array(numbers)])


def as_rows(tuples):
    lists = (tuples.rows(which) for which in (FIRST, SECOND))
    keys, items = ([r.items[a:b].tolist() for a, b in pairwise(r.offsets)] for r in lists)
    return list(zip(keys, items, tuples.number(0).tolist(), strict=True))


def everyones(world, seed):
    return [row for rank in range(world.size) for batch in batches(rank, seed) for row in batch]


@pytest.mark.parametrize(("limit", "done"), [(None, 0), (300, 0), (None, 77)])
@pytest.mark.parametrize("seed", range(4))
def test_a_sample_sort(world, context, seed, limit, done):
    def order(tuples):
        return np.argsort(tuples.number(0), kind="stable")

    sort = SampleSort(context, 1, order, "sorting", limit)
    for batch in batches(world.rank, seed):
        sort.add(as_words(batch))
    own = [(start, as_rows(tuples)) for tuples, start, _ in sort.buckets(done=done)]
    found, every = [], everyones(world, seed)
    for start, rows in sorted(
        pair for part in context.comm.allgather(own) for pair in part if pair[1]
    ):
        assert start == done + len(found)
        found += rows
    assert [row[2] for row in found] == sorted(row[2] for row in every)[done:limit]
    assert limit or done or sorted(found) == sorted(every)


@pytest.mark.parametrize("seed", range(4))
def test_equal_keys_meet_in_one_bucket(world, context, seed):
    runs = [Tuples.of(as_words(batch), 1) for batch in batches(world.rank, seed)]
    buckets = by_hash(context, runs, sum(run.words.size for run in runs), Tuples.labels)
    own = [as_rows(Tuples.of(words, 1)) for words in buckets]
    found = [bucket for part in context.comm.allgather(own) for bucket in part]
    assert sorted(row for bucket in found for row in bucket) == sorted(everyones(world, seed))
    keys = [key for bucket in found for key in {row[0][0] for row in bucket}]
    assert len(keys) == len(set(keys))


def test_a_sort_takes_fewer_samples_where_memory_is_short(world, context):
    tight = context._replace(budget=context.budget._replace(room=100_000 * world.size))
    sort = SampleSort(tight, 1, lambda tuples: np.argsort(tuples.number(0)), "sorting")
    sort.add(as_words([([], [], number) for number in range(1000)]))
    assert [done for _, _, done in sort.buckets()][-1] == 1000 * world.size
