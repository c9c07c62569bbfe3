"""Ranks that come free take work from a slow one, and the result stays the same."""

import random
import time
from contextlib import closing

import numpy as np
import pytest
import support

import parallel_arm
from parallel_arm.model import tuning
from parallel_arm.model.transactions import Rows, RowStore
from parallel_arm.readers.files import FileReader
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import calling
from parallel_arm.strategies import candidate_rows
from parallel_arm.strategies.steps.balance import rebalance
from parallel_arm.ttree.search.depth_first import DepthFirst
from parallel_arm.ttree.search.from_rows import RowMiner

pytestmark = pytest.mark.mpi(min_size=2)


@pytest.fixture
def data(world, tmp_path):
    rng = random.Random(0)
    baskets = [rng.sample(range(90), 9) for _ in range(1500)]
    return world.bcast(support.write_baskets(tmp_path / "in.dat", baskets))


def slow_on_rank_1(world, monkeypatch, owner, name):
    """Return a list that gets an entry for each call on this rank."""
    method, calls = getattr(owner, name), []

    def slowed(*arguments):
        calls.append(end := time.process_time() + 0.03 * (world.rank == 1))
        while time.process_time() < end:
            pass
        return method(*arguments)

    monkeypatch.setattr(owner, name, slowed)
    return calls


@pytest.mark.parametrize(
    ("owner", "name", "options"),
    [
        (FileReader, "read", {}),
        (FileReader, "read", {"strategy": "count", "balance": "dynamic"}),
        (RowMiner, "mine", {"redistribute_at": 2}),
        (RowMiner, "mine", {"redistribute_at": 2, "target": "closed"}),
        (DepthFirst, "finish", {"redistribute_at": 3}),
        (DepthFirst, "finish", {"redistribute_at": 4, "target": "maximal"}),
    ],
    ids=str,
)
def test_a_slow_rank_does_little(world, data, monkeypatch, owner, name, options):
    query = {"min_count": 3, "no_rules": True, **options}
    expected = parallel_arm.mine(data, **query).itemsets
    monkeypatch.setattr("parallel_arm.readers.shares._LEAST_CLAIM_BYTES", 500)
    monkeypatch.setattr("parallel_arm.model.tuning.LEAST_ROW_TASK", 1)
    monkeypatch.setattr("parallel_arm.model.tuning.LEAST_TASK", 1)
    calls = slow_on_rank_1(world, monkeypatch, owner, name)
    assert parallel_arm.mine(data, comm=world, **query).itemsets.equals(expected)
    counts = world.allgather(len(calls))
    assert counts[1] < 0.6 * sum(counts) / world.size


def test_auto_leaves_count_when_the_tree_turns_out_large(world, data, monkeypatch):
    query = {"min_count": 3, "no_rules": True}
    expected = parallel_arm.mine(data, **query).itemsets
    for name, value in {
        "strategies.auto.case_for_rows": lambda job, rows: None,
        "strategies.steps.choices.work_on_root": lambda job, frontier: 0 * frontier.position,
        "model.tuning.CACHE_BYTES": 0,
        "model.tuning.DEEP_SCANS": 4,
        "model.tuning.CHEAP_CANDIDATES": 0,
        "model.tuning.LEAST_BATCH": 1,
    }.items():
        monkeypatch.setattr(f"parallel_arm.{name}", value)
    result = parallel_arm.mine(data, comm=world, **query)
    assert result.itemsets.equals(expected) and result.stats["strategy"] == "candidate"
    assert 10 < int(result.stats["reason"].split("after ")[1].split()[0]) < 90


@pytest.mark.parametrize(("speed", "moves"), [(85, False), (40, True)])
def test_rows_leave_a_slow_reader_but_not_a_noisy_one(world, speed, moves):
    with closing(Comm(world)) as comm:
        context = RunContext.open(comm)
        rows = RowStore(context.spill)
        for _ in range(40):
            rows.append(Rows(np.array([0, 2], np.int32), np.array([0, 1], np.int32)), 2)
        rebalance(context, rows, [1] * 40, 2, speed if world.rank == 1 else 100)
    blocks = world.allgather(len(rows.blocks))
    assert sum(blocks) == 40 * world.size and (blocks[1] < 40) == moves


def test_a_theft_in_the_middle_of_a_scan_spoils_no_rows(world, data, monkeypatch):
    """Rank 1 is held up in its scans of rows that do not fit at once, and answers thieves there."""
    query = {"min_count": 3, "no_rules": True, "redistribute_at": 2}
    expected = parallel_arm.mine(data, **query).itemsets
    trim, depths = candidate_rows.trim, [0]

    def slow_trim(*arguments):
        depths.append(depths[-1] + 1)
        for _ in range(30 * (world.rank == 1 and depths[-1] == 1)):
            time.sleep(0.002)
            calling._listener.get()()
        depths.append(depths[-1] - 1)
        return trim(*arguments)

    monkeypatch.setattr(candidate_rows, "trim", slow_trim)
    monkeypatch.setattr(candidate_rows, "row_room", lambda job: 4000)
    monkeypatch.setattr(tuning, "LEAST_ROW_TASK", 1)
    monkeypatch.setattr(candidate_rows, "_SCATTER_BYTES", 20_000)  # for several blocks
    assert parallel_arm.mine(data, comm=world, **query).itemsets.equals(expected)
    assert max(world.allgather(max(depths))) == 2
