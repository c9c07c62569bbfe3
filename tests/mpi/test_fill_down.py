"""`--fill-down`, and the question that offers it, do not depend on where the shares are cut."""

import random

import filling
import oracle
import pytest
from support import sets_of

from parallel_arm import InputError, mine

pytestmark = pytest.mark.mpi
LONG = {"basket_column": "order", "item_column": "item"}


@pytest.fixture
def groups(world):
    """This rank's communicators: the whole job, and its part when the first rank is split off."""
    part = world.Split(world.rank > 0)
    yield world, part
    part.Free()


def check(data, comm, rows, options, **more):
    query = {"min_count": 1, "max_length": 2, "no_rules": True, "comm": comm, **more}
    if not (baskets := filling.meant(rows, **options)):
        with pytest.raises(InputError, match=r"keeps none|no transactions"):
            mine(data, **options, **query)
        return
    result = mine(data, **options, **query)
    assert result.stats["transactions"] == len(baskets)
    assert sets_of(result.itemsets) == oracle.itemsets(baskets, 1, max_length=2)


@pytest.mark.parametrize("seed", range(20))
def test_files(world, groups, shared, monkeypatch, seed):
    rows, options = filling.random_case(rng := random.Random(seed))
    paths = world.bcast(None if world.rank else filling.write_files(rng, rows, shared, seed))
    filling.small_blocks(monkeypatch, seed)
    for comm in groups:
        check(paths, comm, rows, options, balance=("dynamic", "static")[seed % 3 == 0])


@pytest.mark.parametrize("seed", range(20, 29))
def test_frames(groups, monkeypatch, seed):
    rows, options = filling.random_case(rng := random.Random(seed))
    convert = list(filling.FRAMES.values())[seed % 3]
    filling.small_blocks(monkeypatch, seed)
    for comm in groups:
        share = filling.cut(rng, rows, comm.size)[comm.rank]
        frames = [
            convert(filling.table_of(part)) for part in filling.cut(random.Random(0), share, 3)
        ]
        check(iter(frames), comm, rows, options)


def test_a_file_for_each_rank_of_which_only_the_first_has_a_value(world, shared):
    rows = [dict.fromkeys(filling.COLUMNS) | {"item": f"i{n}"} for n in range(2 * world.size)]
    rows[0] |= {"order": "1", "status": "paid"}
    own = rows[2 * world.rank :][:2]
    filling.write(shared / f"part-{world.rank}.csv", own, filling.COLUMNS)
    options = {"basket_column": ["order"], "where": ["status = paid"]}
    options |= {"item_column": "item", "fill_down": ["status", "order"]}
    check(str(shared / "part-{rank}.csv"), world, rows, options)


@pytest.mark.parametrize("is_asked", [True, False])
def test_the_question_sees_across_a_cut(world, is_asked):
    """The one basket that shows the pattern, or that speaks against it, lies on two ranks."""
    lines = [("1", "paid"), ("1", None)] if is_asked else [("0", "paid"), ("0", None)]
    lines += [] if is_asked else [("1", "paid"), ("1", "paid")]
    own = lines[:-1] * (world.rank == 0) + lines[-1:] * (world.rank == world.size - 1)
    table = filling.table_of([{"order": o, "status": s, "item": "tea"} for o, s in own])
    if is_asked:
        with pytest.raises(InputError, match="--fill-down status"):
            mine(table, **LONG, where="status = paid", comm=world)
    else:
        assert mine(table, **LONG, where="status = paid", comm=world).stats["transactions"] == 2
