"""A checkpoint lets a run go on in the middle of its output."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
import support

from parallel_arm import LimitError, mine

BASKETS = support.similar_baskets(8)
QUERY = {"min_count": 5, "confidence": 0.6}


@pytest.fixture(autouse=True)
def small_rounds(monkeypatch):
    support.small_rounds(monkeypatch, 20_000)


def job(folder, extension, **options):
    files = {name: folder / f"{name}.{extension}" for name in ("itemsets", "rules")}
    folder.mkdir(exist_ok=True)
    stats = mine(BASKETS, **QUERY, **files, **options, checkpoint=folder / "saved").stats
    assert sorted(os.listdir(folder)) == [*(path.name for path in files.values()), "saved"]
    assert not [*folder.glob("saved/rules-*"), *folder.glob("saved/itemsets-*")]
    return stats["resumed_output"], [stats["rules"], *map(support.content_of, files.values())]


def amid_rules(step, progress):
    return step == "rules" and progress.position.lines > 100


@pytest.mark.parametrize("extension", ["txt", "csv", "jsonl", "parquet"])
def test_files_go_on_from_the_middle(tmp_path, monkeypatch, extension):
    monkeypatch.setattr("parallel_arm.pipeline.output.itemsets._SLICE_LINES", 50)
    _, expected = job(tmp_path / "whole", extension)
    for is_time in (lambda step, progress: progress.position.lines > 100, amid_rules):
        with support.stopped_at_save(monkeypatch, is_time):
            job(tmp_path / "job", extension)
        assert not list(tmp_path.glob(f"job/*.{extension}"))
    resumed, found = job(tmp_path / "job", extension)
    assert resumed["itemsets"] == 255 and 100 < resumed["rules"] < 255 and found == expected


@pytest.mark.parametrize("top_rules", [None, 900])
def test_so_do_sorted_rules(tmp_path, monkeypatch, top_rules):
    order = {"sort_by": "lift", "top_rules": top_rules}
    _, expected = job(tmp_path / "whole", "csv", **order)
    for is_time in (amid_rules, lambda step, progress: progress.written > 500):
        with support.stopped_at_save(monkeypatch, is_time):
            job(tmp_path / "job", "csv", **order)
    assert job(tmp_path / "job", "csv", **order) == ({"itemsets": 255, "rules": 255}, expected)


@pytest.mark.parametrize("pattern", [".rules*.part", "saved/rules-*.zip", "saved/*.sorted"])
@pytest.mark.parametrize("is_lost", [True, False])
def test_what_is_damaged_is_made_again(tmp_path, monkeypatch, pattern, is_lost):
    order = {"sort_by": "lift"} if "sorted" in pattern else {}
    _, expected = job(tmp_path / "whole", "txt", **order)
    with support.stopped_at_save(monkeypatch, amid_rules):
        job(tmp_path / "job", "txt", **order)
    path = next((tmp_path / "job").glob(pattern))
    path.unlink() if is_lost else os.truncate(path, 100)
    if "zip" in pattern:  # which alone knew the draft's name
        next(tmp_path.glob("job/.rules*.part")).unlink()
    assert job(tmp_path / "job", "txt", **order) == ({"itemsets": 255, "rules": 0}, expected)


def test_a_draft_in_another_format_is_dropped(tmp_path, monkeypatch):
    _, expected = job(tmp_path / "whole", "csv")
    with support.stopped_at_save(monkeypatch, amid_rules):
        job(tmp_path / "job", "txt")
    assert job(tmp_path / "job", "csv") == ({"itemsets": 0, "rules": 0}, expected)


def test_a_refused_run_keeps_no_draft(tmp_path):
    with pytest.raises(LimitError):
        job(tmp_path, "txt", max_results=1000)
    assert os.listdir(tmp_path) == ["saved"]


@pytest.mark.parametrize("limit", ["max_results", "scratch"])
def test_a_refused_run_keeps_what_earlier_runs_wrote(tmp_path, monkeypatch, limit):
    def full(*arguments):
        raise LimitError("cannot write scratch data")

    _, expected = job(tmp_path / "whole", "csv", sort_by="lift")
    with support.stopped_at_save(monkeypatch, lambda step, progress: progress.written > 500):
        job(tmp_path / "job", "csv", sort_by="lift")
    with monkeypatch.context() as patch, pytest.raises(LimitError):
        if limit == "scratch":
            patch.setattr("parallel_arm.pipeline.output.sorting.RuleSort.write", full)
        job(
            tmp_path / "job",
            "csv",
            sort_by="lift",
            max_results=1000 if limit != "scratch" else None,
        )
    resumed, found = job(tmp_path / "job", "csv", sort_by="lift")
    assert resumed == {"itemsets": 255, "rules": 255} and found == expected


def test_bytes_beyond_the_bookmark_are_cut_off(tmp_path, monkeypatch):
    _, expected = job(tmp_path / "whole", "txt")
    with support.stopped_at_save(monkeypatch, amid_rules):
        job(tmp_path / "job", "txt")
    with open(next(tmp_path.glob("job/.rules*.part")), "ab") as draft:
        draft.write(b"?" * 2 * len(expected[-1]))
    resumed, found = job(tmp_path / "job", "txt")
    assert resumed["rules"] and found == expected


def test_a_bookmark_of_version_1_still_resumes(tmp_path):
    _, expected = job(tmp_path / "whole", "parquet", sort_by="lift", top_rules=400)
    shutil.copytree(support.ROOT / "tests/fixtures/v1/bookmarks", tmp_path / "job")
    resumed, found = job(tmp_path / "job", "parquet", sort_by="lift", top_rules=400)
    assert resumed == {"itemsets": 255, "rules": 255} and found == expected


def test_a_killed_job_ends_with_the_same_bytes_and_summary(tmp_path):
    program = (
        "from parallel_arm.pipeline.output import bookmark, rounds\n"
        "bookmark._SECONDS_A_SAVE, rounds._ROUND_SECONDS = 0, 0.002\n"
        "import time; save = bookmark.Bookmark.save\n"
        "bookmark.Bookmark.save = lambda *given: (save(*given), time.sleep(0.5))\n"
        "from parallel_arm.cli import run; run()"
    )
    data = support.write_baskets(tmp_path / "in.dat", support.similar_baskets(14))
    query = [str(data), "--min-count", "1", "--confidence", "99%", "--rules"]
    resumable = [*query, str(tmp_path / "rules.txt"), "--checkpoint", str(tmp_path / "saved")]
    with subprocess.Popen([sys.executable, "-c", program, *resumable]) as process:
        support.wait_until(lambda: list(tmp_path.glob(".rules*.part")))
        process.send_signal(signal.SIGKILL)
    resumed = support.run(*resumable, "--stats", tmp_path / "stats.json", ranks=2).stdout
    whole = support.run(*query, tmp_path / "whole.txt").stdout
    assert json.loads((tmp_path / "stats.json").read_text())["resumed_output"]["rules"]
    assert (tmp_path / "rules.txt").read_bytes() == (tmp_path / "whole.txt").read_bytes()
    assert (
        resumed.split("The best")[1].split("\n")[:22] == whole.split("The best")[1].split("\n")[:22]
    )
