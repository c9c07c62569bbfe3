import csv
import errno
import fcntl
import io
import os
import random

import oracle
import pytest
import support

import parallel_arm
from parallel_arm.model import tuning

pytestmark = pytest.mark.mpi


@pytest.mark.parametrize("seed", range(6))
def test_every_strategy_agrees_with_the_oracle(world, seed):
    support.check_against_oracle(1000 * world.size + seed, world)


@pytest.mark.parametrize("shape", oracle.SHAPES)
def test_so_they_do_with_many_items(world, shape):
    support.check_against_oracle(3000 * world.size + len(shape), world, shape)


@pytest.mark.parametrize("seed", range(4))
def test_so_they_do_in_tiny_units_of_work(world, seed, monkeypatch):
    support.shrink_units(monkeypatch)
    monkeypatch.setattr(tuning, "SMALL_TRIANGLE", seed % 2 * 1000)
    support.check_against_oracle(2000 * world.size + seed, world)


def test_a_basket_may_be_spread_over_ranks(world):
    import pyarrow as pa

    rows = [
        (f"order {order}", item) for item in "abc" for order in range(7) if order % 3 or item < "c"
    ]
    share = pa.table(list(zip(*rows[world.rank :: world.size], strict=True)), ["order", "item"])
    result = parallel_arm.mine(share, comm=world, min_count=1)
    assert result.stats["transactions"] == 7
    assert support.spelled(result)[0] == {
        "a": 7,
        "b": 7,
        "ab": 7,
        "c": 4,
        "ac": 4,
        "bc": 4,
        "abc": 4,
    }


@pytest.mark.parametrize("seed", range(8))
def test_a_share_may_begin_inside_quotes(world, shared, seed, monkeypatch):
    if seed % 2:  # and so may one that is stolen
        monkeypatch.setattr("parallel_arm.readers.shares._LEAST_CLAIM_BYTES", 3)
    rng = random.Random(seed)
    labels = ["a,b", 'x"y', "plain", "two\nlines", 'a\n"b",c\nd' * rng.choice([1, 30]), "5 nail"]
    baskets = [rng.sample(labels, rng.randint(1, 4)) for _ in range(rng.randint(2, 12))]
    if world.rank == 0:
        text = io.StringIO()
        csv.writer(text).writerows(baskets)
        (shared / "in.csv").write_bytes(text.getvalue().encode())
    world.barrier()
    options = {"sep": ",", "layout": "baskets", "header": False, "min_count": 1}
    result = parallel_arm.mine(shared / "in.csv", comm=world, **options)
    assert support.sets_of(result.itemsets) == oracle.itemsets(baskets)


def test_bad_data_on_one_rank_raises_on_all(world):
    share = ["milk"] if world.rank == world.size - 1 else [["milk"]]
    with pytest.raises(parallel_arm.InputError, match="a basket must be a list"):
        parallel_arm.mine(share, comm=world)


@pytest.mark.mpi(min_size=2)
@pytest.mark.parametrize("option", ["min_count", "keep_empty", "rule_ranks"])
def test_ranks_must_ask_for_the_same(world, option):
    with pytest.raises(parallel_arm.InputError, match="same options"):
        parallel_arm.mine([["a"]], comm=world, **{option: (world.rank and 1) or None})


@pytest.mark.mpi(min_size=2)
def test_ranks_must_have_the_same_outputs_and_kind_of_input(world, shared):
    with pytest.raises(parallel_arm.InputError, match="same options, but rules"):
        parallel_arm.mine([["a"]], comm=world, rules=shared / str(world.rank))
    with pytest.raises(parallel_arm.InputError, match="same options, but the input"):
        parallel_arm.mine(support.FIVE_ROWS if world.rank else [["a"]], comm=world)


def test_the_limit_on_rules_is_for_all_ranks_together(world, monkeypatch):
    support.shrink_units(monkeypatch)
    with pytest.raises(parallel_arm.LimitError, match="268 rules"):
        parallel_arm.mine(support.FIVE_ROWS, comm=world, max_results=267)


def test_an_interrupt_on_one_rank_raises_on_all(world):
    with (
        pytest.raises(KeyboardInterrupt if world.rank == 0 else RuntimeError),
        support.alarm(0.3 if world.rank == 0 else 0, KeyboardInterrupt),
    ):
        parallel_arm.mine([range(40)], comm=world, max_results=1e15, itemsets=os.devnull)
    assert parallel_arm.mine([["a"]], comm=world).stats["transactions"] == world.size


@pytest.mark.mpi(min_size=2)
@pytest.mark.parametrize("has_locks", [True, False])
def test_nodes_write_a_file_under_locks_or_through_rank_0(world, shared, monkeypatch, has_locks):
    locked, written, pwrite = set(), [], os.pwrite

    def lockf(descriptor, operation, size=0, at=0):
        if not has_locks and world.rank == 1:
            raise OSError(errno.ENOLCK, "no locks")
        (locked.discard if operation == fcntl.LOCK_UN else locked.add)((at, size))

    def write(descriptor, data, at):
        written.append((at, len(data)) in locked)
        return pwrite(descriptor, data, at)

    host = os.uname_result(["Linux", f"node {world.rank}", "", "", ""])
    monkeypatch.setattr("parallel_arm.pipeline.output.itemsets._SMALL_OUTPUT", 1)
    monkeypatch.setattr(os, "uname", lambda: host)
    monkeypatch.setattr(os, "pwrite", write)
    monkeypatch.setattr(fcntl, "lockf", lockf)
    result = parallel_arm.mine(
        [range(16)], comm=world, itemsets=shared / "sets.txt", balance="static"
    )
    assert result.itemsets.num_rows == (1 << 16) - 1
    lines = written[world.rank == 0 :]  # rank 0 marks the draft before any other rank opens it
    assert (lines and all(lines)) if has_locks else (world.rank == 0 or not lines)


@pytest.mark.parametrize("seed", range(4))
def test_a_long_form_is_grouped_whether_or_not_its_baskets_are_spread(world, seed, monkeypatch):
    import pyarrow as pa

    monkeypatch.setattr("parallel_arm.readers.layouts.long_form.MB", 64)
    rng = random.Random(seed)
    baskets = [rng.sample([*"abcdef", f"only in {n}"], rng.randint(1, 4)) for n in range(150)]
    rows = [(f"order number {n}", item) for n, basket in enumerate(baskets) for item in basket]
    for _ in range([0, 5, 60, 2000][seed]):
        rows.insert(rng.randrange(len(rows)), rows.pop(rng.randrange(len(rows))))
    size = -(-len(rows) // world.size)
    share = rows[world.rank * size :][:size]
    table = pa.table(list(zip(*share, strict=True)), ["order", "item"])
    result = parallel_arm.mine(table, comm=world, min_count=1, no_rules=True)
    assert support.sets_of(result.itemsets) == oracle.itemsets(baskets)
