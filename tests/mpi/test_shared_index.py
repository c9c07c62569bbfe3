import contextlib
import errno
import gc
import os
import random
import time
from pathlib import Path

import numpy as np
import oracle
import pytest
import support

import parallel_arm
from parallel_arm.global_tree import shared_index
from parallel_arm.global_tree.chunks import ROOT_UNIT, LocalTree, Unit, claimed_chunks
from parallel_arm.global_tree.merge import GlobalTree
from parallel_arm.model.parameters import SearchParameters
from parallel_arm.runtime import shared_memory
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.memory import Budget
from parallel_arm.ttree.listing.result_counter import ResultCounter
from parallel_arm.ttree.storage.entries import FLAG, entry, open_path
from parallel_arm.ttree.storage.index import build_index

pytestmark = pytest.mark.mpi(min_size=2)

ROOT = np.array([entry(99, 0, 0, FLAG)])
NODES = {"one": lambda rank: 0, "alternate": lambda rank: rank % 2, "uneven": lambda rank: rank > 0}


@pytest.fixture
def comm(world):
    with contextlib.closing(Comm(world)) as comm:
        yield comm


def subsets_below(item, depth):
    for child in range(item):
        yield entry(90 - depth, child, depth, FLAG)
        yield from subsets_below(child, depth + 1)


def spread_tree(context, items=7, size=5):
    """Return all sets of some items in chunks that random ranks own, and an index of them."""
    entries, rng, comm = np.array([*subsets_below(items, 1)]), random.Random(0), context.comm
    local = LocalTree(context, ROOT, ResultCounter(SearchParameters(1)))
    if comm.is_root:
        local.add(ROOT_UNIT, 0, ROOT.copy())
    for number, at in enumerate(range(0, entries.size, size)):
        if rng.randrange(comm.size) == comm.rank:
            chunk = np.concatenate([ROOT & ~FLAG, open_path(entries[:at]), entries[at : at + size]])
            local.add(Unit(0, items), number, chunk)
    return GlobalTree.of(local), build_index(lambda: [np.append(ROOT, entries)])


def on_nodes(comm, layout):
    names = [NODES[layout](rank) for rank in range(comm.size)]
    comm.nodes, comm.node_ranks = [*map(names.index, names)], names.count(names[comm.rank])


def held():
    """Return the shared memory that this process maps or has open."""
    gc.collect()
    links = [os.path.realpath(path) for path in Path("/proc/self/fd").iterdir()]
    lines = Path("/proc/self/maps").read_text().splitlines()
    return [line for line in lines + links if "parallel-arm-" in line and "(deleted)" in line]


def fail(*arguments):
    raise OSError(errno.ENOSPC, "no room")


@pytest.mark.parametrize("layout", NODES)
@pytest.mark.parametrize("size", [1, 5, 1000])
def test_the_index_is_the_one_that_a_single_rank_builds(comm, layout, size):
    on_nodes(comm, layout)
    context = RunContext.open(comm)._replace(budget=Budget(1 << 20, 1 << 14))
    tree, expected = spread_tree(context, size=size)
    assert np.array_equal(shared_index.build_shared_index(tree.local), expected)


def test_on_one_node_a_rank_places_its_own_chunks_and_sends_none(comm, monkeypatch):
    tree, _ = spread_tree(RunContext.open(comm), items=15, size=2000)
    placed, place, sent = [], shared_index.place, comm.pace.traffic.bytes_sent
    monkeypatch.setattr(shared_index, "place", lambda *args: (placed.append(args), place(*args)))
    shared_index.build_shared_index(tree.local)
    assert len(placed) == len(tree.local.own())
    assert comm.pace.traffic.bytes_sent - sent < 16_000


def test_idle_ranks_claim_chunks_and_each_is_given_once(comm):
    tree, _ = spread_tree(RunContext.open(comm))
    own = [(info, tree.local.get(info).tolist()) for info in tree.local.own()] * comm.is_root
    done = 0
    with claimed_chunks(tree.local, own) as claims:
        for _, chunk, expected in claims:
            assert chunk.tolist() == expected
            done, until = done + 1, time.process_time() + 0.02
            while time.process_time() < until:
                comm.poll()
    assert comm.sum(done) == comm.sum(len(own)) > done


@pytest.mark.parametrize("broken", ["nothing", "memfd", "proc", "no fallocate", "every way"])
def test_memory_is_shared_in_some_way_and_leaves_nothing(comm, monkeypatch, tmp_path, broken):
    if broken in ("memfd", "no fallocate", "every way"):
        monkeypatch.delattr(os, "memfd_create")
    if broken == "proc":  # the path leads to another process, as from another PID namespace
        monkeypatch.setattr(os, "getpid", os.getppid)
    if broken == "no fallocate":
        monkeypatch.delattr(os, "posix_fallocate")
    if broken == "every way":
        monkeypatch.setattr(os, "posix_fallocate", fail)
    asked = []
    memory, _ = shared_memory.shared_zeros(comm, 9_000_000, asked.append, str(tmp_path))
    monkeypatch.undo()
    memory[-1 - comm.rank] = 1
    comm.barrier()
    assert memory.sum() == asked[-1] == (1 if broken == "every way" else comm.size)
    assert any("memfd" in line for line in held()) == (broken == "nothing")
    assert bool(held()) == (broken != "every way")
    del memory
    assert not held()
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("is_strict", [False, True])
def test_a_node_pays_for_an_index_once_but_a_set_limit_counts_it_in_each_rank(comm, is_strict):
    tree, expected = spread_tree(RunContext.open(comm), items=10, size=100)
    room = 3 * expected.items.nbytes * 3 // 2
    tree.local.context = tree.local.context._replace(budget=Budget(room, room, is_strict))
    refusal = pytest.raises(parallel_arm.LimitError, match="counts of subsets")
    with refusal if is_strict else contextlib.nullcontext():
        shared_index.build_shared_index(tree.local)


@pytest.mark.parametrize("target", ["all", "generators"])
def test_a_result_keeps_no_shared_memory(world, target):
    result = parallel_arm.mine(support.FIVE_ROWS, comm=world, min_count=1, target=target)
    assert result.itemsets.num_rows
    assert not held()


def test_several_nodes_agree_with_the_oracle(world, monkeypatch):
    host = os.uname_result(["Linux", f"node {world.rank % 2}", "", "", ""])
    monkeypatch.setattr(os, "uname", lambda: host)
    baskets = support.baskets_of("abcd x2, abce, abde, acde x3, bcde, ab, cd, e")
    share = baskets[world.rank :: world.size]
    result = parallel_arm.mine(share, comm=world, target="generators", min_count=1, confidence=0.5)
    sets = oracle.itemsets(baskets, 1, "generators")
    assert support.sets_of(result.itemsets) == sets
    assert support.rules_of(result.rules) == oracle.rules(baskets, sets, confidence=0.5)
