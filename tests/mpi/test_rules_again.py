import contextlib
import gzip
import os

import pytest
import support

import parallel_arm
from parallel_arm.model.options import Execution, Options, Outputs, Query, Reading
from parallel_arm.pipeline.output.outcome import Keep
from parallel_arm.pipeline.rules_again import rules_again
from parallel_arm.runtime.comm import Comm

pytestmark = pytest.mark.mpi


def save(world, path, edit=None):
    """Save the itemsets of five rows, and their rules beside them."""
    if world.rank == 0:
        parallel_arm.mine(support.FIVE_ROWS, itemsets=path, rules=path.parent / "mined.csv")
        if edit:
            path.write_bytes(edit(path.read_bytes()))
    world.barrier()
    return path


def again(world, path):
    parts = {"query": Query(), "reading": Reading(), "execution": Execution()}
    options = Options(**parts, outputs=Outputs(rules=str(path.parent / "again.csv")))
    with contextlib.closing(Comm(world)) as comm, comm.together():
        rules_again(str(path), 5, options, comm, Keep(), None)
    return (path.parent / "again.csv").read_bytes()


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("sets.txt", None),
        ("sets.jsonl", lambda data: data.replace(b"\n", b"\r")),
        ("sets.csv", lambda data: b"\xef\xbb\xbf" + b"\n" * 9000 + data + b"\n" * 9000),
        ("packed.csv", gzip.compress),
        ("sets.parquet", None),
    ],
    ids=["text", "returns", "blank lines", "gzip", "parquet"],
)
def test_the_rules_are_those_of_mining(world, shared, name, edit):
    assert again(world, save(world, shared / name, edit)) == (shared / "mined.csv").read_bytes()


def test_so_they_are_on_several_nodes(world, shared, monkeypatch):
    path = save(world, shared / "sets.txt")
    host = os.uname_result(["Linux", f"node {world.rank % 2}", "", "", ""])
    monkeypatch.setattr(os, "uname", lambda: host)
    assert again(world, path) == (shared / "mined.csv").read_bytes()


def test_a_rank_parses_only_its_part(world, shared, monkeypatch):
    from parallel_arm.results import blocks

    path, sizes, parse = save(world, shared / "sets.txt"), [], blocks.parse
    monkeypatch.setattr(blocks, "parse", lambda *a: (sizes.append(len(t)) or t for t in parse(*a)))
    again(world, path)
    assert sum(sizes) < 1.4 * 75 / world.size + 2


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda data: data + b"oops\n", "line 76 is not"),
        (lambda data: data + b"1 9 (1)\n", r"subset of \['1', '9'\]"),
        (lambda data: data + b"1 (5)\n", r"subset of \['1'\]"),
        (lambda data: data + b"9 (6)\n", "counts from 1 to 6"),
    ],
    ids=["damage", "gap", "repeat", "count"],
)
def test_a_fault_in_one_part_is_named_on_all_ranks(world, shared, edit, message):
    with pytest.raises(parallel_arm.InputError, match=message):
        again(world, save(world, shared / "sets.txt", edit))
