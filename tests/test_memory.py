import numpy as np
import pytest
from support import FIVE_ROWS, refusal, run, stats_of, write_baskets

from parallel_arm import LimitError, memory
from parallel_arm.shelf import Shelf


@pytest.mark.parametrize("strategy", ["count", "data", "candidate"])
def test_a_small_budget_is_kept_and_changes_no_byte(tmp_path, tmp_path_factory, strategy):
    data = tmp_path_factory.getbasetemp() / "large.dat"
    if not data.exists():
        run("generate", "T20.I6.D1200K", data, ranks=2)
        run(data, "--support", "0.15%", "--itemsets", data.with_suffix(".txt"))
    options = "--support", "0.15%", "--itemsets", tmp_path / "sets.txt", "--strategy", strategy
    stats = stats_of(tmp_path, data, *options, "--memory", "180M", ranks=2)
    assert stats["spilled_bytes"] > 0
    assert max(stats["peak_rss_bytes"]) <= 180 << 20
    assert (tmp_path / "sets.txt").read_bytes() == data.with_suffix(".txt").read_bytes()


def test_what_cannot_fit_says_what_it_needs(tmp_path):
    assert "needs about" in refusal(FIVE_ROWS, "--memory", "20M", code=3, ranks=2)
    (tmp_path / "in.dat").write_text(" ".join(map(str, range(15))))
    assert "--top-rules" in refusal(
        tmp_path / "in.dat", "--sort-by", "lift", "--memory", "200M", code=3
    )


def test_a_shelf_spills_and_frees():
    shelf = Shelf(4096)
    handles = [shelf.put(np.arange(100) + start) for start in range(10)]
    assert 0 < shelf.spilled_bytes < 8000
    assert [handle.get(5, 7).tolist() for handle in handles] == [[n + 5, n + 6] for n in range(10)]
    spilled = shelf.spilled_bytes
    handles.clear()
    shelf.put(np.arange(100))
    assert shelf.spilled_bytes == spilled
    with pytest.raises(LimitError, match="--scratch"):
        Shelf(0, "/proc").put(np.arange(3))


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
    data = write_baskets(tmp_path / "in.dat", baskets)
    options = data, "--min-count", 4, "--no-rules", "--strategy", strategy
    stats = stats_of(tmp_path, *options, "--memory", "180M")
    assert max(stats["peak_rss_bytes"]) <= 180 << 20
    assert stats["by_length"] == stats_of(tmp_path, *options)["by_length"]
    write_baskets(data, [range(4000), range(4000), [4000]])
    message = refusal(data, "--strategy", strategy, "--memory", "250M", code=3)
    assert ("frequent pairs" if strategy == "count" else "--max-results") in message
