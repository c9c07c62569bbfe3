"""Output that the ranks share is what one rank writes, and each does only its part."""

import time
from contextlib import closing

import numpy as np
import pytest
import support

from parallel_arm import mine
from parallel_arm.model.transactions import Rows
from parallel_arm.pipeline.output.rule_tuples import merge_rankings
from parallel_arm.rules.batch import Rules
from parallel_arm.rules.generation import RuleGenerator
from parallel_arm.rules.ranking import Ranking
from parallel_arm.runtime.comm import Comm
from parallel_arm.writers.output_file import OutputFile

pytestmark = pytest.mark.mpi
BASKETS = support.similar_baskets(9)
QUERY = {"min_count": 4, "confidence": 0.5}


@pytest.fixture
def world(monkeypatch):
    from mpi4py import MPI

    support.small_rounds(monkeypatch, 50_000)
    monkeypatch.setattr("parallel_arm.writers.labels._MANY_LABELS", 1)
    return MPI.COMM_WORLD


@pytest.fixture
def shared(world, tmp_path):
    (tmp_path / "shared").mkdir()
    return world.bcast(tmp_path / "shared")


def write(folder, extension, world=None, **options):
    files = {name: folder / f"{name}.{extension}" for name in ("itemsets", "rules")}
    share = BASKETS[world.rank :: world.size] if world else BASKETS
    stats = mine(share, comm=world, **QUERY, **files, **options).stats
    if world:
        world.barrier()
    return stats, list(map(support.content_of, files.values()))


@pytest.mark.parametrize("extension", ["csv", "parquet"])
@pytest.mark.parametrize(
    "options",
    [{}, {"sort_by": "lift"}, {"top_rules": 3000}, {"sort_by": "count", "rule_ranks": 2}],
    ids=str,
)
def test_files_are_those_of_one_rank(world, shared, tmp_path, extension, options):
    assert write(shared, extension, world, **options)[1] == write(tmp_path, extension, **options)[1]


@pytest.mark.parametrize("extension", ["txt", "parquet"])
def test_so_they_are_through_rank_0(world, shared, tmp_path, monkeypatch, extension):
    expected = write(tmp_path, extension)[1]
    monkeypatch.setattr("parallel_arm.writers.draft_handle.DraftHandle.open", lambda offer: -1)
    assert write(shared, extension, world)[1] == expected


@pytest.mark.parametrize("options", [{}, {"sort_by": "lift"}], ids=str)
def test_every_rank_encodes_its_share_of_parquet(world, shared, monkeypatch, options):
    sizes, put = [], OutputFile.write
    monkeypatch.setattr(
        OutputFile, "write", lambda f, data: [put(f, data), sizes.append(len(data))]
    )
    monkeypatch.setattr("parallel_arm.writers.parquet.sink.footer", lambda *parts: b"")
    share = BASKETS[world.rank :: world.size]
    mine(share, comm=world, rules=shared / "r.parquet", strategy="count", **QUERY, **options)
    sizes = world.allgather(sum(sizes))
    assert max(sizes) <= 1.3 * np.median(sizes) and min(sizes) > 0


@pytest.mark.mpi(min_size=2)
def test_a_slow_rank_loses_its_slices(world, shared, tmp_path, monkeypatch):
    expected, generate, sets = write(tmp_path, "parquet")[1], RuleGenerator.generate, []

    def slowly(generator, itemsets, use):
        end = time.process_time() + 0.04 * (world.rank == 0)
        while time.process_time() < end:
            pass
        sets.append(itemsets.counts.size)
        generate(generator, itemsets, use)

    monkeypatch.setattr(RuleGenerator, "generate", slowly)
    monkeypatch.setattr("parallel_arm.pipeline.output.rules._SLICE", 3**9 // world.size)
    monkeypatch.setattr("parallel_arm.pipeline.output.rounds._FIRST_OF_PARQUET", 8)
    assert write(shared, "parquet", world)[1] == expected
    assert world.bcast(sum(sets)) < 0.7 * world.allreduce(sum(sets)) / world.size


@pytest.mark.parametrize("options", [{}, {"sort_by": "lift"}], ids=str)
def test_ranks_resume_in_the_middle_of_a_file(world, shared, tmp_path, monkeypatch, options):
    def is_time(step, progress):
        return step == "rules" and progress.position.lines > 100

    with support.stopped_at_save(monkeypatch, is_time):
        write(shared, "parquet", world, checkpoint=shared / "saved", **options)
    stats, found = write(shared, "parquet", world, checkpoint=shared / "saved", **options)
    assert stats["resumed_output"]["rules"] and found == write(tmp_path, "parquet", **options)[1]


def test_no_rank_is_offered_the_best_rules_of_all(world, monkeypatch):
    monkeypatch.setattr("parallel_arm.pipeline.output.rule_tuples._FAN_IN", 2)
    side = Rows(np.arange(21, dtype=np.int32), np.zeros(20, np.int32))
    ranking, offered = Ranking("lift", 20, 9), []
    places = np.arange(20) * world.size + world.size - 1 - world.rank
    ranking.add(Rules(side, side, *[np.ones(20, np.int32)] * 3), places)
    add = ranking.add
    ranking.add = lambda rules, places: [offered.append(rules.size), add(rules, places)]
    with closing(Comm(world)) as comm:
        merge_rankings(comm, ranking)
    assert sum(offered) <= 20 * (world.size - 1).bit_length()
    assert ranking.best()[1].tolist() == ([] if world.rank else list(range(20)))
