"""A signal, or an exception in a callback, ends a run promptly and never leaves a wrong result."""

import contextlib
import os
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import support
from support import alarm

from parallel_arm import mine

INTERRUPTS = int(os.environ.get("PARALLEL_ARM_TEST_INTERRUPTS", 150))
PROMPT = 8
"""Seconds. This only tells an answer from work that would go on for minutes."""


def test_an_interrupted_call_raises_or_returns_the_whole_result(tmp_path):
    rng = random.Random(0)
    baskets = [[item for item in range(24) if rng.random() < 0.7] for _ in range(400)]
    data, known, raised = support.write_baskets(tmp_path / "in.dat", baskets), {}, 0
    (folder := tmp_path / "out").mkdir()

    def contents(result, paths):
        tables = [result.itemsets, result.rules] if result and not paths else []
        return tables + [
            support.parquet_rows(path) if path.suffix == ".parquet" else path.read_bytes()
            for path in paths.values()
        ]

    for _ in range(INTERRUPTS):
        target = rng.choice(["all", "closed", "maximal", "generators"])
        extension = rng.choice(["", "txt", "csv", "jsonl", "parquet"])
        paths = {n: folder / f"{n}.{extension}" for n in ("itemsets", "rules") if extension}
        options = {"min_count": 60, "confidence": 0.78, "target": target, **paths}
        if (target, extension) not in known:
            began = time.perf_counter()
            result = mine(data, **options)
            known[target, extension] = time.perf_counter() - began, contents(result, paths)
        seconds, whole = known[target, extension]
        for path in paths.values():
            path.write_text("earlier")
        kind, result = rng.choice([KeyboardInterrupt, TimeoutError, MemoryError]), None
        with contextlib.suppress(kind), alarm(rng.uniform(1e-4, seconds), kind):
            result = mine(data, **options, strategy=rng.choice(["auto", "count"]))
        untouched = all(path.read_bytes() == b"earlier" for path in paths.values())
        raised += result is None and untouched
        # A signal in the moment of the renaming is raised after it, with every file whole.
        assert (result is None and untouched) or contents(result, paths) == whole
        assert not list(folder.glob(".*"))
    assert raised > INTERRUPTS // 3


def test_what_strikes_on_the_way_into_a_callback_stops_the_kernel(tmp_path):
    """A profile function that raises does so where no `try` of the callee could catch it."""
    data = support.write_baskets(tmp_path / "in.dat", [range(18), range(3)])

    def strike(frame, event, argument):
        caller = frame.f_back and frame.f_back.f_code.co_filename.endswith("calling.py")
        if event == "call" and caller and frame.f_code.co_name in ("<lambda>", "_guarded"):
            raise MemoryError

    mine(data, min_count=1, itemsets=tmp_path / "sets.txt")
    sys.setprofile(strike)
    try:
        with pytest.raises(MemoryError):
            mine(data, min_count=1, itemsets=tmp_path / "other.txt")
    finally:
        sys.setprofile(None)
    assert not (tmp_path / "other.txt").exists()


def test_a_long_kernel_heeds_signals():
    """This search takes hours, and finds no set that is long enough."""
    baskets = np.random.default_rng(0).random((3000, 200)) < 0.5
    began = time.monotonic()
    with pytest.raises(TimeoutError), alarm(3):
        mine(baskets, min_count=30, min_length=12, no_rules=True)
    assert time.monotonic() - began < PROMPT


def stop(process, number, pid=None):
    os.kill(pid or process.pid, number)
    try:
        return process.communicate(timeout=PROMPT)[1]
    finally:
        process.terminate()


def started(*arguments, ranks=1, **options):
    words = support.command(*arguments, ranks=ranks)
    return subprocess.Popen(
        words, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
    )


def test_a_signal_on_one_rank_stops_those_that_mine_alone(tmp_path):
    data = support.dense_file(tmp_path / "in.dat")
    options = "--min-count", 20, "--target", "maximal", "--no-rules", "--redistribute-at", 3
    with started(data, *options, "--stats", tmp_path / "stats.json", ranks=2) as process:
        time.sleep(2.5)
        message = stop(process, signal.SIGTERM, support.ranks_of(data)[-1])
    assert process.returncode == 143 and message.count("stopped by SIGTERM") == 1
    assert os.listdir(tmp_path) == ["in.dat"]


def test_a_late_signal_does_not_replace_the_failure_that_the_ranks_agreed_on():
    """That rank alone would then call the roll again, and wait for ever."""
    program = """if True:
        import os, signal
        from parallel_arm.cli import runner
        from parallel_arm.errors import InputError

        def action(comm):
            try:
                with comm.together():
                    raise InputError("agreed")
            finally:
                if comm.rank == 1:
                    os.kill(os.getpid(), signal.SIGUSR1)

        raise SystemExit(runner._run(action, {"checkpoint": "unused"}))
    """
    done = support.execute([*support.launcher(2), sys.executable, "-c", program], timeout=PROMPT)
    assert done.returncode == 2 and "agreed" in done.stderr


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_run_that_waits_on_a_pipe_can_be_stopped(tmp_path, ranks):
    os.mkfifo(tmp_path / "pipe")
    with started(support.FIVE_ROWS, "--rules", tmp_path / "pipe", ranks=ranks) as process:
        time.sleep(1.5)
        assert stop(process, signal.SIGINT).count("stopped by SIGINT") == 1


@pytest.mark.parametrize("output", ["itemsets", "rules"])
@pytest.mark.parametrize("extension", ["", "txt", "csv", "parquet"])
def test_a_result_that_lacks_lines_is_not_committed(tmp_path, monkeypatch, output, extension):
    from parallel_arm.ttree.listing.formatting import Formatter

    whole = Formatter.format
    monkeypatch.setattr(
        Formatter,
        "format",
        lambda self, chunk, skip, take, write: whole(self, chunk, 1, take, write),
    )
    (path := tmp_path / f"result.{extension}").write_text("earlier")
    files = {output: path} if extension else {}
    with pytest.raises(RuntimeError, match="were counted"):
        mine(support.FIVE_ROWS, **files, no_itemsets=output == "rules")
    assert path.read_text() == "earlier"
