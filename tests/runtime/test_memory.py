import gc
import os
import sys
import tempfile

import numpy as np
import pytest
from support import FIVE_ROWS, execute, refusal, run, stats_of, write_baskets

import parallel_arm.ttree.listing.formatting
from parallel_arm import LimitError
from parallel_arm.runtime import memory
from parallel_arm.runtime.spill import SpillStore


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    data = tmp_path_factory.mktemp("large") / "large.dat"
    run("generate", "T20.I6.D1200K", data, ranks=2)
    run(data, "--support", "0.15%", "--itemsets", data.with_suffix(".txt"))
    return data


@pytest.mark.parametrize("strategy", ["count", "data", "candidate"])
def test_a_small_budget_is_kept_and_changes_no_byte(tmp_path, data, strategy):
    options = "--support", "0.15%", "--itemsets", tmp_path / "sets.txt", "--strategy", strategy
    stats = stats_of(tmp_path, data, *options, "--memory", "130M", ranks=2)
    assert stats["spilled_bytes"] > 0
    assert max(stats["peak_rss_bytes"]) <= 130 << 20
    assert (tmp_path / "sets.txt").read_bytes() == data.with_suffix(".txt").read_bytes()


def test_a_tree_that_spills_is_counted(monkeypatch):
    assert parallel_arm.mine(FIVE_ROWS).stats["spilled_bytes"] == 0
    monkeypatch.setattr("parallel_arm.global_tree.chunks._MOST_RESIDENT", 0)
    assert parallel_arm.mine(FIVE_ROWS).stats["spilled_bytes"] > 0


def test_what_cannot_fit_says_what_it_needs(tmp_path):
    assert "starting up needs about" in refusal(FIVE_ROWS, "--memory", "20M", code=3, ranks=2)
    (tmp_path / "in.dat").write_text(" ".join(map(str, range(15))))
    assert "--top-rules" in refusal(
        tmp_path / "in.dat", "--show", "rules", "--memory", "200M", code=3
    )


def test_sorted_rules_spill_and_keep_the_budget(tmp_path):
    (tmp_path / "in.dat").write_text(" ".join(map(str, range(14))))
    job = tmp_path / "in.dat", "--rules", tmp_path / "sorted.parquet"
    stats = stats_of(tmp_path, *job, "--sort-by", "lift", "--memory", "130M", ranks=2)
    assert stats["rules"] == 3**14 - 2**15 + 1 and stats["spilled_bytes"] > 200 << 20
    assert max(stats["peak_rss_bytes"]) <= 130 << 20


def test_a_store_spills_and_frees():
    spill = SpillStore(4096)
    handles = [spill.put(np.arange(100) + start) for start in range(10)]
    assert 0 < spill.spilled_bytes < 8000
    assert [handle.get(5, 7).tolist() for handle in handles] == [[n + 5, n + 6] for n in range(10)]
    spilled = spill.spilled_bytes
    handles.clear()
    spill.put(np.arange(100))
    assert spill.spilled_bytes == spilled
    with pytest.raises(LimitError, match="--scratch"):
        SpillStore(0, "/proc").put(np.arange(3))


def test_nothing_spills_to_a_ram_disk_unasked(monkeypatch):
    def device(store):
        return os.fstat(store.put(np.arange(3))._place[0]._descriptor).st_dev

    if os.stat("/var/tmp").st_dev == (ram := os.stat("/dev/shm").st_dev):
        pytest.skip("/var/tmp is in memory too")
    monkeypatch.setattr(tempfile, "tempdir", "/dev/shm")
    stores = SpillStore(0), SpillStore(0, "/dev/shm")
    assert list(map(device, stores)) == [os.stat("/var/tmp").st_dev, ram]


def test_the_default_budget_follows_slurm_and_the_cgroup(monkeypatch, tmp_path):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "10")
    assert memory.Budget.measure(None, node_ranks=2).limit == 450 << 20
    for name, text in {
        "proc/self/cgroup": "0::/job/step\n",
        "sys/fs/cgroup/job/memory.max": "12345\n",
        "sys/fs/cgroup/job/step/memory.max": "max\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory._cgroup_limits(tmp_path) == [12345]


@pytest.mark.parametrize("strategy", ["count", "candidate"])
def test_sparse_pairs_stay_inside_the_budget(tmp_path, strategy):
    baskets = np.random.default_rng(0).integers(0, 20_000, (20_000, 60)).tolist()
    data = write_baskets(tmp_path / "in.dat", map(set, baskets))
    options = data, "--min-count", 4, "--no-rules", "--strategy", strategy
    stats = stats_of(tmp_path, *options, "--memory", "130M")
    assert max(stats["peak_rss_bytes"]) <= 130 << 20
    assert stats["by_length"] == stats_of(tmp_path, *options)["by_length"]
    write_baskets(data, [range(4000), range(4000), [4000]])
    message = refusal(data, "--strategy", strategy, "--memory", "250M", code=3)
    assert ("frequent pairs" if strategy == "count" else "--max-results") in message


def test_rows_that_are_mined_in_turns_stay_inside_the_budget(tmp_path, data):
    options = "--support", "0.5%", "--no-rules", "--redistribute-at", 2, "--memory", "200M"
    assert max(stats_of(tmp_path, data, *options)["peak_rss_bytes"]) <= 200 << 20


def test_very_many_frequent_items_are_refused_before_they_break_the_budget(tmp_path):
    data = write_baskets(tmp_path / "in.dat", np.arange(600_000).reshape(-1, 2).tolist())
    options = "--layout", "baskets", "--min-count", 1, "--memory", "200M"
    assert "frequent items" in refusal(data, *options, code=3)


def test_a_rank_that_passes_the_budget_unforeseen_ends_the_run(monkeypatch):
    kept, lines = [], parallel_arm.ttree.listing.formatting.Formatter.format
    monkeypatch.setattr(
        "parallel_arm.ttree.listing.formatting.Formatter.format",
        lambda *arguments: (kept.append(np.ones(400 << 20, np.uint8)), lines(*arguments)),
    )
    gc.collect()  # or earlier tests' arrays may be freed meanwhile, and make room
    with pytest.raises(LimitError, match="took"):
        parallel_arm.mine(FIVE_ROWS, memory=memory._status("VmRSS") + (100 << 20))


def test_repeated_calls_leak_nothing(quest):
    """Without the garbage collector, since it does not know how large arrays are."""
    program = """if True:
        import gc, os, sys, tracemalloc, parallel_arm
        def calls(times):
            for number in range(times):
                parallel_arm.mine(sys.argv[1], support=0.02, target=["all", "closed"][number % 2])
            return tracemalloc.get_traced_memory()[0], len(os.listdir("/proc/self/fd"))
        calls(2)
        gc.disable()
        tracemalloc.start()
        (before, files), (after, files_after) = calls(2), calls(20)
        assert after - before < 500_000 and files == files_after, after - before
    """
    done = execute([sys.executable, "-c", program, quest])
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("is_sparse", [False, True])
def test_frequent_pairs_are_held_to_the_budget_however_they_are_counted(monkeypatch, is_sparse):
    step = "parallel_arm.strategies.steps.second_pass"
    monkeypatch.setattr(f"{step}.is_sparse", lambda job: is_sparse)
    monkeypatch.setattr(f"{step}._BYTES_A_PAIR", 1 << 40)
    if is_sparse:  # where they must be refused while they are listed, and not only afterwards
        monkeypatch.setattr(f"{step}.counting.prune_tallies", None)
    with pytest.raises(LimitError, match="frequent pairs"):
        parallel_arm.mine(FIVE_ROWS, strategy="count")
