import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest
import support
from support import refusal, run, stats_of

from parallel_arm import InputError, mine
from parallel_arm.pipeline.checkpoint import Checkpoint, _complete

OPTIONS = ("--min-count", 300, "--min-length", 7)
KILLS = int(os.environ.get("PARALLEL_ARM_TEST_KILLS", 4))


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Return a job's arguments, its result, and how long it takes."""
    folder = tmp_path_factory.mktemp("job")
    arguments = support.dense_file(folder / "in.dat"), *OPTIONS, "--itemsets"
    began = time.monotonic()
    run(*arguments, folder / "sets.txt", ranks=2)
    assert (folder / "sets.txt").stat().st_size > 10_000
    return arguments, (folder / "sets.txt").read_bytes(), time.monotonic() - began


def start(arguments, folder, strategy):
    words = support.command(
        *arguments,
        folder / "sets.txt",
        "--checkpoint",
        folder / "saved",
        "--strategy",
        strategy,
        ranks=2,
    )
    return subprocess.Popen(
        words,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def ranks_of(process):
    return support.ranks_of(process.args[-3])


@pytest.mark.parametrize(
    ("number", "first", "second", "ranks"),
    [(signal.SIGUSR1, "count", "candidate", 3), (signal.SIGTERM, "candidate", "data", 1)],
)
def test_a_signal_stops_the_run_and_another_resumes_it(tmp_path, job, number, first, second, ranks):
    arguments, expected, _ = job
    with start(arguments, tmp_path, first) as process:
        support.wait_until(lambda: len(list(tmp_path.glob("saved/unit-*.zip"))) > 3)
        os.kill(ranks_of(process)[-1], number)
        assert "run the same command to resume" in process.communicate(timeout=60)[1]
    assert process.returncode == 75
    assert os.listdir(tmp_path) == ["saved"]
    resume = tmp_path / "sets.txt", "--checkpoint", tmp_path / "saved", "--strategy", second
    assert 0 < stats_of(tmp_path, *arguments, *resume, ranks=ranks)["resumed_branches"] < 46
    assert (tmp_path / "sets.txt").read_bytes() == expected


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_killed_rank_loses_nothing(tmp_path, job, seed):
    (arguments, expected, seconds), rng = job, random.Random(seed)
    with start(arguments, tmp_path, rng.choice(["count", "data", "candidate"])) as process:
        support.wait_until(lambda: len(ranks_of(process)) == 2)
        victim = rng.choice(ranks_of(process))
        time.sleep(rng.uniform(0, seconds))
        if process.poll() is None:
            subprocess.run(["kill", "-KILL", str(victim)])
        process.communicate(timeout=60)
    assert set(os.listdir(tmp_path)) <= {"saved", "sets.txt"}
    assert not (tmp_path / "sets.txt").exists() or (tmp_path / "sets.txt").read_bytes() == expected
    run(
        *arguments,
        tmp_path / "sets.txt",
        "--checkpoint",
        tmp_path / "saved",
        ranks=rng.choice([1, 2]),
    )
    assert (tmp_path / "sets.txt").read_bytes() == expected


@pytest.mark.parametrize("seed", range(10))
def test_any_part_of_a_checkpoint_resumes_to_the_same_result(tmp_path, quest, monkeypatch, seed):
    support.shrink_units(monkeypatch)
    monkeypatch.setattr("parallel_arm.global_tree.chunks.CHUNK_ENTRIES", 200)
    monkeypatch.setattr("parallel_arm.strategies.steps.tasks._BYTES_A_CANDIDATE", 64)
    monkeypatch.setattr("parallel_arm.pipeline.output.itemsets._SLICE_LINES", 9999)
    monkeypatch.setattr("parallel_arm.pipeline.output.rules._SLICE", 99999)
    monkeypatch.setattr("parallel_arm.model.transactions.BLOCK_ITEMS", 99999)
    rng = random.Random(seed)
    options = {
        "support": "3%",
        "target": rng.choice(["all", "closed", "generators"]),
        "textbook": seed > 8,
    }
    expected = mine(quest, **options)
    for _ in range(3):
        result = mine(quest, **options, checkpoint=tmp_path, **rng.choice(support.ways_to_run(1)))
        assert result.itemsets.equals(expected.itemsets) and result.rules.equals(expected.rules)
        assert result.stats.get("nodes") == expected.stats.get("nodes")
        for path in sorted(tmp_path.glob("*.zip"), key=lambda path: path.name.rpartition("-")[0]):
            data, harm = bytearray(path.read_bytes()), rng.random()
            data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
            if harm < 0.4:
                path.write_bytes(data if harm < 0.3 else data[:-30])


def test_a_checkpoint_of_something_else_is_refused(tmp_path):
    baskets = [["a", "b"], ["b", "c"], ["a", "c", "rare"]]
    mine(baskets, min_count=2, checkpoint=tmp_path)
    assert mine(baskets[::-1], min_count=2, checkpoint=tmp_path).stats["resumed_branches"] == 3
    with pytest.raises(InputError, match="other input"):
        mine([["a", "b", "rare"], ["b", "c"], ["a", "c"]], min_count=2, checkpoint=tmp_path)
    with pytest.raises(InputError, match="another --confidence"):
        mine(baskets, min_count=2, confidence=0.5, checkpoint=tmp_path)
    (tmp_path / "checkpoint.json").write_text("{")
    assert "damaged" in refusal(support.FIVE_ROWS, "--checkpoint", tmp_path, ranks=2)
    assert "cannot write" in refusal(support.FIVE_ROWS, "--checkpoint", "/proc/none", ranks=2)


def test_a_resumed_job_may_add_its_itemsets(tmp_path):
    job = support.FIVE_ROWS, "--rules", tmp_path / "rules.txt", "--checkpoint", tmp_path / "saved"
    run(*job)
    assert stats_of(tmp_path, *job, "--itemsets", tmp_path / "sets.txt")["resumed_branches"] == 6
    assert (tmp_path / "sets.txt").read_text() == run(support.FIVE_ROWS, "--itemsets", "-").stdout


@pytest.mark.parametrize(
    ("first", "added"),
    [
        ("--rules - --consequent 1", "--itemsets"),
        ("--rules - --max-antecedent 1 --max-consequent 1", "--itemsets"),
        ("--itemsets sets.txt", "--rules"),
    ],
)
def test_a_file_that_needs_another_tree_is_refused_by_its_option(tmp_path, first, added):
    job = support.FIVE_ROWS, *first.split(), "--checkpoint", "saved"
    run(*job, cwd=tmp_path)
    message = refusal(*job, added, "more.txt", cwd=tmp_path)
    assert f"without {added}" in message and "--no-" not in message


def test_options_for_rules_that_a_saved_job_ignored_are_ignored_again(tmp_path):
    mine(support.FIVE_ROWS, no_rules=True, checkpoint=tmp_path)
    saved = json.loads((tmp_path / "checkpoint.json").read_text())
    saved["query"]["confidence"] = "50%"
    (tmp_path / "checkpoint.json").write_text(json.dumps(saved))
    assert mine(support.FIVE_ROWS, no_rules=True, checkpoint=tmp_path).stats["itemsets"] == 75


def test_no_memory_to_check_a_unit_is_not_taken_for_damage(tmp_path, monkeypatch):
    def no_room(archive):
        raise MemoryError

    mine(support.FIVE_ROWS, checkpoint=tmp_path)
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(zipfile.ZipFile, "testzip", no_room)
        mine(support.FIVE_ROWS, checkpoint=tmp_path)
    assert mine(support.FIVE_ROWS, checkpoint=tmp_path).stats["resumed_branches"] == 6


def test_a_checkpoint_of_version_1_still_resumes(tmp_path):
    shutil.copytree(support.ROOT / "tests/fixtures/v1/checkpoint", tmp_path / "saved")
    result = mine(support.FIVE_ROWS, checkpoint=tmp_path / "saved")
    assert result.stats["resumed_branches"] == 6
    assert result.rules.equals(mine(support.FIVE_ROWS).rules)


def test_one_job_owns_a_folder(tmp_path, job):
    arguments, expected, _ = job
    with start(arguments, tmp_path, "count") as process:
        support.wait_until(lambda: list(tmp_path.glob("saved/unit-*.zip")))
        os.kill(victim := ranks_of(process)[0], signal.SIGSTOP)
        try:
            other = tmp_path / "other.txt", "--checkpoint", tmp_path / "saved"
            assert "another job is using" in refusal(*arguments, *other)
        finally:
            os.kill(victim, signal.SIGCONT)
        process.communicate(timeout=60)
    assert (tmp_path / "sets.txt").read_bytes() == expected


def test_a_unit_is_sealed_with_the_hash_of_its_own_job(tmp_path, monkeypatch):
    """Where locks fail, another job may put its manifest in the place of this job's."""
    ours, theirs = support.baskets_of("ab x2, c"), support.baskets_of("ac x2, b x3")
    mine(theirs, min_count=1, checkpoint=tmp_path / "theirs")
    claim = Checkpoint.claim

    def claim_and_lose(self, identity):
        claim(self, identity)
        shutil.copy(tmp_path / "theirs/checkpoint.json", tmp_path / "both")

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "claim", claim_and_lose)
        mine(ours, min_count=1, checkpoint=tmp_path / "both")
    resumed = mine(theirs, min_count=1, checkpoint=tmp_path / "both")
    assert support.spelled(resumed)[0] == {"a": 2, "b": 3, "c": 2, "ac": 2}


def test_a_resumed_job_removes_its_own_drafts(tmp_path):
    program = (
        "import os, sys, parallel_arm, parallel_arm.pipeline.search as step\n"
        "os.O_TMPFILE = 0\n"  # so drafts have names, as on several nodes
        "import subprocess; subprocess.Popen = lambda *a, **k: open('')\n"  # and a lost host's stay
        "step.Search.run = lambda self: os._exit(9)\n"
        "parallel_arm.mine(sys.argv[1], rules='rules.csv', checkpoint=sys.argv[2])"
    )
    killed = [sys.executable, "-c", program, support.FIVE_ROWS]
    support.execute([*killed, "other job"], cwd=tmp_path)
    others = set(tmp_path.glob(".*.draft"))
    support.execute([*killed, "saved"], cwd=tmp_path)
    assert len(set(tmp_path.glob(".*.draft"))) == 2
    mine(support.FIVE_ROWS, rules=tmp_path / "new name.csv", checkpoint=tmp_path / "saved")
    assert set(tmp_path.glob(".*.draft")) == others


def test_a_share_that_was_saved_as_the_digits_of_a_float_resumes(tmp_path):
    mine(support.FIVE_ROWS, support=repr(2 / 7), checkpoint=tmp_path)
    assert mine(support.FIVE_ROWS, support=2 / 7, checkpoint=tmp_path).stats["resumed_branches"]


def test_a_checkpoint_of_a_later_release_is_refused(tmp_path):
    (tmp_path / "checkpoint.json").write_text('{"version": 99, "query": {}}')
    with pytest.raises(InputError, match="later release"):
        mine(support.FIVE_ROWS, checkpoint=tmp_path)


def test_units_that_are_foreign_reordered_or_unfinished_are_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr("parallel_arm.global_tree.chunks.CHUNK_ENTRIES", 3)
    expected = mine(support.FIVE_ROWS, checkpoint=tmp_path / "saved").itemsets
    (unit,) = tmp_path.glob("saved/unit-*")
    with zipfile.ZipFile(unit) as archive:
        members, comment = {n: archive.read(n) for n in archive.namelist()}, archive.comment
    with zipfile.ZipFile(unit, "w") as archive:
        archive.comment = comment
        for name in reversed(members):
            archive.writestr(name, members[name])
    mine([list("abcdefg"), list("abcdef"), ["a"]], checkpoint=tmp_path / "other")
    shutil.copy(next(tmp_path.glob("other/unit-*")), tmp_path / "saved")
    (tmp_path / "saved/unit-1-7-0-1-abc.zip.draft").touch()
    resumed = mine(support.FIVE_ROWS, checkpoint=tmp_path / "saved")
    assert resumed.stats["resumed_branches"] == 0 and resumed.itemsets.equals(expected)
    assert not list(tmp_path.glob("saved/*.draft"))


@pytest.mark.parametrize(("runs", "is_whole"), [("aa", True), ("a", False), ("ab", False)])
def test_a_branch_needs_all_its_parts_from_one_run(runs, is_whole):
    names, finished = [f"unit-1-2-{n}-2-{run}.zip" for n, run in enumerate(runs)], np.zeros(3)
    assert list(_complete(names, finished)) == names * is_whole
    assert finished.tolist() == [0, is_whole, 0]


def test_units_of_two_runs_that_overlap_are_not_both_used():
    names, finished = ["unit-0-2-0-1-a.zip", "unit-1-3-0-1-b.zip"], np.zeros(3)
    assert list(_complete(names, finished)) == names[:1]
    assert finished.tolist() == [1, 1, 0]
