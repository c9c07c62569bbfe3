"""Whatever one rank raises, wherever, all ranks leave together."""

import json
import linecache
import os
import random
import shutil
import signal
import subprocess
import sys

import pytest
import support

STRIKES = int(os.environ.get("PARALLEL_ARM_TEST_STRIKES", 200))
SEED = os.environ.get("PARALLEL_ARM_TEST_SEED", "0")
PROMPT = 10
DATA = support.ROOT / "datasets"
BASKETS = f"{DATA}/baskets.csv --support 4% --confidence 50%"
ORDERS = f"{DATA}/orders.csv --basket-column order --item-column product"
FILES = "--itemsets out/sets.txt --rules out/rules.csv"
JOBS = {
    "auto": f"{BASKETS} {FILES} --checkpoint saved",
    "count": f"{BASKETS} --strategy count --rules out/rules.parquet --sort-by lift",
    "data": f"{ORDERS} --support 3% --strategy data --target generators {FILES}",
    "candidate": f"{BASKETS} --redistribute-at 2 --rules out/rules.xlsx --per-antecedent 1",
    "hybrid": f"{DATA}/baskets.csv --strategy hybrid --top 40 {FILES}",
    "best": f"{DATA}/baskets.csv --top-rules 5 --sort-by leverage --diverse --rules out/rules.txt",
    "advice": f"{DATA}/baskets.csv --support 90% {FILES}",
    "shaped": f"{ORDERS} --fill-down price --where price>2 --support 3% {FILES}",
    "table": f"{support.ROOT}/tests/fixtures/bins/old.csv --bins 2 {FILES}",
    "preview": f"preview {DATA}/five-rows.dat",
    "score": f"score rules.parquet {ORDERS} --rules out/scored.csv",
    "recommend": f"recommend rules.parquet --baskets {ORDERS} --out out/items.csv",
    "rules": "rules sets.parquet --confidence 60% --rules out/rules.jsonl",
    "report": "report rules.parquet out/page.html",
    "generate": "generate T5.I2.D3K out/quest.dat",
}


def results(folder):
    """A checkpoint's unfinished files are to stay."""
    paths = [path for path in (folder / "out").iterdir() if path.suffix != ".part"]
    return {path.name: support.content_of(path) for path in paths}


def lines_run(folder, rank):
    """A bare `try:` runs nothing that could fail, and CPython has no handler for it."""
    places = json.loads((folder / f"{rank}.json").read_text())
    return [place for place in places if linecache.getline(*place[:2]).strip() != "try:"]


def struck(folder, ranks, job, *plan):
    for name in ("out", "saved"):
        shutil.rmtree(folder / name, ignore_errors=True)
    (folder / "out").mkdir()
    program = sys.executable, support.ROOT / "tests/striking.py", *map(str, plan)
    words = [*support.launcher(ranks), *program, *job.split()]
    return support.execute(words, timeout=PROMPT if plan[-1] else support.TIMEOUT, cwd=folder)


@pytest.mark.parametrize("name", JOBS)
def test_a_rank_that_runs_out_of_memory_at_any_line(tmp_path, name):
    rng, job, ranks = random.Random(name + SEED), JOBS[name], 2 + list(JOBS).index(name) % 2
    saved = "--support", "3%", "--itemsets", "sets.parquet", "--rules", "rules.parquet"
    support.run(*ORDERS.split(), *saved, "--confidence", "40%", cwd=tmp_path)
    assert struck(tmp_path, ranks, job, 0, tmp_path, 0, 0).returncode == 0
    whole, hits = results(tmp_path), 0
    lines = [lines_run(tmp_path, rank) for rank in range(ranks)]
    for _ in range(20 * STRIKES):
        rank = rng.randrange(ranks)
        # A third strike among the exchanges, where a failure is the hardest to report.
        part = "/runtime/comm/" if rng.random() < 1 / 3 else ""
        file, line, times = rng.choice([place for place in lines[rank] if part in place[0]])
        done = struck(tmp_path, ranks, job, rank, file, line, nth := rng.randint(1, times))
        context, found = (rank, file, line, nth, done.stderr), results(tmp_path)
        assert done.returncode in (0, 3) and "internal error" not in done.stderr, context
        assert all(content == whole.get(name) for name, content in found.items()), context
        assert found == whole if done.returncode == 0 else "memory" in done.stderr, context
        if (hits := hits + ("struck" in done.stderr)) >= STRIKES / len(JOBS):
            return
    pytest.fail("too few lines were reached")


def failing_on_rank_1(step, *arguments):
    program = f"""if True:
        import os
        from parallel_arm.pipeline.best_rules import RuleSearch

        def fail(*arguments):
            raise MemoryError

        if os.environ["PMI_RANK"] == "1":
            RuleSearch.{step} = fail
        from parallel_arm.cli import run; run()
    """
    words = [*support.launcher(3), sys.executable, "-c", program, DATA / "baskets.csv", *arguments]
    return support.execute(words, timeout=PROMPT)


@pytest.mark.parametrize("step", ["__init__", "_try"])
def test_no_memory_in_the_search_for_the_best_rules_ends_all_ranks(step):
    done = failing_on_rank_1(step, "--top-rules", "5", "--sort-by", "leverage")
    assert done.returncode == 3 and done.stderr.count("refused more memory") == 1


def test_no_memory_for_advice_does_no_harm(tmp_path):
    files = "--rules", tmp_path / "rules.csv", "--stats", tmp_path / "stats.json"
    assert failing_on_rank_1("_try", "--support", "90%", *files).returncode == 0
    assert "most frequent item" in json.loads((tmp_path / "stats.json").read_text())["hint"]
    assert (tmp_path / "rules.csv").read_text().startswith("antecedent")


@pytest.mark.parametrize("ranks", [1, 2])
def test_no_memory_in_a_library_is_not_taken_for_damaged_input(ranks):
    program = """if True:
        import pyarrow, pyarrow.parquet

        def fail(*arguments, **options):
            raise pyarrow.ArrowMemoryError("malloc failed")

        pyarrow.parquet.ParquetFile.iter_batches = fail
        from parallel_arm.cli import run; run()
    """
    data = support.ROOT / "tests/fixtures/exports/parquet/list_view.parquet"
    done = support.execute([*support.launcher(ranks), sys.executable, "-c", program, data])
    assert done.returncode == 3 and "refused more memory" in done.stderr


@pytest.mark.parametrize("step", ["world", "finalize"])
def test_sigterm_ends_a_rank_that_waits_for_mpi_to_start_or_stop(tmp_path, step):
    program = f"""if True:
        import os, time
        from parallel_arm.cli import run
        from parallel_arm.runtime import comm

        def late(*arguments, on_time=comm.{step}):
            with open(os.environ["PMI_RANK"], "w") as note:
                note.write(str(os.getpid()))
            time.sleep(60 * int(os.environ["PMI_RANK"]))
            return on_time(*arguments)

        comm.{step} = late
        run()
    """
    words = [*support.launcher(2), sys.executable, "-c", program, support.FIVE_ROWS]
    with subprocess.Popen(words, cwd=tmp_path, stdin=subprocess.DEVNULL) as job:
        try:
            support.wait_until(lambda: len(os.listdir(tmp_path)) == 2)
            with pytest.raises(subprocess.TimeoutExpired):
                job.wait(1)
            os.kill(int((tmp_path / "0").read_text()), signal.SIGTERM)
            assert job.wait(PROMPT) != 0
        finally:
            subprocess.run(["kill", "-KILL", *(p.read_text() for p in tmp_path.iterdir())])


def test_no_memory_once_all_ranks_have_their_room_ends_the_job():
    """The other ranks are in the exchange by then, and not at a roll call."""
    program = """if True:
        import numpy as np
        from parallel_arm.runtime.comm import world

        comm, calls = world(), []
        hold = comm.roll_call.hold

        def failing(*arguments, **keywords):
            calls.append(hold(*arguments, **keywords))
            if len(calls) == 2 and comm.is_root:
                raise MemoryError
            return calls[-1]

        comm.roll_call.hold = failing
        comm.allgather_arrays(np.zeros(1 << 20))
    """
    done = support.execute([*support.launcher(2), sys.executable, "-c", program], timeout=PROMPT)
    assert done.returncode == 3 and "internal error" not in done.stderr, done.stderr
