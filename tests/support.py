"""What the tests share: running the program, and reading what it gives."""

import contextlib
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import oracle
import pytest

import parallel_arm

ROOT = Path(__file__).parents[1]
FIVE_ROWS = ROOT / "datasets" / "five-rows.dat"
TIMEOUT = 150
IS_QUICK = "PARALLEL_ARM_TEST_QUICK" in os.environ
MPIEXEC = os.environ.get("PARALLEL_ARM_MPIEXEC") or shutil.which(
    "mpiexec", path=os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
)


def not_quick():
    """Skip the test under `scripts/test --quick`, which runs those that stay in their process."""
    if IS_QUICK:
        pytest.skip("not a quick test")


def launcher(ranks):
    not_quick()
    if ranks > 1 and not MPIEXEC:
        pytest.skip("there is no mpiexec; install the extra 'mpich'")
    return [MPIEXEC, "-n", str(ranks)] if ranks > 1 else []


def command(*arguments, ranks=1):
    return [*launcher(ranks), sys.executable, "-m", "parallel_arm", *map(str, arguments)]


def execute(words, env=None, timeout=TIMEOUT, **options):
    """Run a command. On a timeout, SIGTERM lets a launcher end its ranks."""
    not_quick()
    with subprocess.Popen(
        words, env={**os.environ, **(env or {})}, text=True, errors="replace",
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options,
    ) as process:  # fmt: skip
        try:
            out, err = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()
            raise
    return subprocess.CompletedProcess(words, process.returncode, out, err)


def run(*arguments, ranks=1, code=0, **options):
    done = execute(command(*arguments, ranks=ranks), **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def refusal(*arguments, code=2, **options):
    """Run the program, and return its one error message."""
    done = run(*arguments, code=code, **options)
    assert done.stderr.count("parallel-arm: error:") == 1, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def stats_of(folder, *arguments, **options):
    run(*arguments, "--stats", folder / "stats.json", **options)
    return json.loads((folder / "stats.json").read_text())


def public_data(name):
    if not os.environ.get("PARALLEL_ARM_DATA"):
        pytest.skip("PARALLEL_ARM_DATA does not name the folder of public data sets")
    return Path(os.environ["PARALLEL_ARM_DATA"], name)


def baskets_of(text):
    """Read `abc x2, d` as the baskets abc, abc and d."""
    parts = [part.split(" x") for part in text.split(", ")]
    return [list(letters) for letters, *times in parts for _ in range(int(*times or [1]))]


def write_baskets(path, baskets):
    path.write_text("".join(" ".join(map(str, basket)) + "\n" for basket in baskets))
    return path


def sets_of(table):
    found = {frozenset(row["items"]): row["count"] for row in table.to_pylist()}
    assert len(found) == table.num_rows
    return found


def rules_of(table):
    found = {
        (frozenset(row["antecedent"]), frozenset(row["consequent"])): (
            row["count"], row["antecedent_count"], row["consequent_count"],
        )
        for row in table.to_pylist()
    }  # fmt: skip
    assert len(found) == table.num_rows
    return found


def spelled(result):
    """Return a result of one-letter items as `{"ab": count}` and `{"a>b"}`."""

    def word(items):
        return "".join(sorted(items))

    sets = {word(items): count for items, count in sets_of(result.itemsets).items()}
    return sets, {f"{word(left)}>{word(right)}" for left, right in rules_of(result.rules)}


def ways_to_run(ranks):
    """Return every strategy, with its variants."""
    ways = [{"strategy": name} for name in ("auto", "count", "data", "candidate")]
    ways += [{"strategy": "candidate", "redistribute_at": j} for j in (2, 3, 4)]
    sizes = [size for size in range(1, ranks + 1) if ranks % size == 0]
    return ways + [{"strategy": "hybrid", "group_size": size} for size in sizes]


def check_against_oracle(seed, comm=None, shape=None):
    """Mine a random case in every way. All must agree with the oracle, and on the order."""
    rng = random.Random(seed)
    baskets = oracle.wide_baskets(rng, shape) if shape else oracle.random_baskets(rng)
    for_sets, for_rules = oracle.random_query(rng, baskets)
    if shape:  # deep trees, whose rules the oracle can still list
        for_sets["min_count"], for_rules["max_consequent"] = rng.randint(2, 4), 1
        for_rules["confidence"] = "0.8"
    sets = oracle.itemsets(baskets, **for_sets)
    rules = oracle.rules(baskets, sets, **for_rules)
    rank, ranks = (comm.rank, comm.size) if comm else (0, 1)
    cuts = [0, *sorted(rng.randint(0, len(baskets)) for _ in range(ranks - 1)), len(baskets)]
    share = baskets[cuts[rank] : cuts[rank + 1]]
    mode = rng.choice(
        [{}, {}, {"no_rules": True}, {"no_rules": True}, {"no_itemsets": True}, {"textbook": True}]
    )

    shaping = {} if "no_rules" in mode else for_rules

    first = None
    for way in ways_to_run(ranks):
        context = (seed, for_sets, for_rules, mode, way)
        result = parallel_arm.mine(share, comm=comm, **for_sets, **shaping, **mode, **way)
        if first is None:
            first = result
            if "no_itemsets" not in mode:
                assert sets_of(result.itemsets) == sets, context
                assert result.stats["itemsets"] == len(sets), context
            if "no_rules" not in mode:
                assert rules_of(result.rules) == rules, context
        assert result.itemsets.equals(first.itemsets), context
        assert result.rules.equals(first.rules), context

    size = rng.choice([1, 3, 10, 50])
    best = parallel_arm.mine(
        share, comm=comm, top=size, **for_sets, **for_rules, **rng.choice(ways_to_run(ranks))
    )
    assert best.itemsets["count"].to_pylist() == sorted(sets.values(), reverse=True)[:size], seed
    assert sets_of(best.itemsets).items() <= sets.items(), seed
    alone = parallel_arm.mine(share, comm=comm, top=size, **for_sets, no_rules=True)
    assert alone.itemsets.equals(best.itemsets), seed
    assert rules_of(best.rules) == oracle.rules(baskets, sets_of(best.itemsets), **for_rules), seed


def shrink_units(monkeypatch):
    """Make every unit of work so small that tiny inputs cross all the boundaries between units."""
    for name, value in {
        "global_tree.chunks.CHUNK_ENTRIES": 3,
        "global_tree.merge.CHUNK_ENTRIES": 3,
        "shuffle.buckets._BUCKET_BYTES": 1200,
        "shuffle.sample_sort._LEAST_BUCKET": 1,
        "pipeline.top.threshold._SMALL_TREE": 0,
        "pipeline.top.threshold._TREND_SETS": 16,
        "model.transactions.BLOCK_ITEMS": 20,
        "model.tuning.LEAST_BATCH": 1,
        "model.tuning.LEVEL_BATCHES": 3,
        "strategies.steps.tasks._BYTES_A_CANDIDATE": 1 << 21,
        "model.tuning.LEAST_TASK": 1,
        "model.tuning.TASKS_A_RANK": 4,
        "ttree.search.from_rows._matrix_words": lambda items: 24,
        "pipeline.output.itemsets._SMALL_OUTPUT": 1,
        "pipeline.output.itemsets._SLICE_LINES": 7,
        "pipeline.output.rules._SMALL_JOB": 1,
        "pipeline.output.rules._SLICE": 200,
    }.items():
        monkeypatch.setattr(f"parallel_arm.{name}", value)


def dense_file(path):
    """Write baskets that take about a second to mine at count 300, with few sets of seven items."""
    rng = random.Random(0)
    return write_baskets(path, [[i for i in range(46) if rng.random() < 0.6] for _ in range(9000)])


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def ranks_of(argument):
    """Return the process ids of the ranks whose command holds an argument."""
    found = subprocess.run(["pgrep", "-f", f"^[^ ]*python.* {argument}"], capture_output=True)
    return list(map(int, found.stdout.split()))


def parquet_rows(path):
    import pyarrow.parquet as pq

    return pq.read_table(path).replace_schema_metadata()


@contextlib.contextmanager
def alarm(seconds, kind=TimeoutError):
    def handler(number, frame):
        raise kind

    earlier = signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


def file_size_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def small_rounds(monkeypatch, size):
    """Make output go in rounds, runs and buckets of about `size` bytes, on all ranks."""
    for name, value in {
        "pipeline.output.itemsets._SMALL_OUTPUT": 1,
        "pipeline.output.itemsets._SLICE_LINES": size // 64,
        "pipeline.output.rules._SMALL_JOB": 1,
        "pipeline.output.rules._SLICE": size // 64,
        "pipeline.output.rounds._MOST_GROWTH": 1,
        "shuffle.buckets._BUCKET_BYTES": size,
        "shuffle.sample_sort._LEAST_BUCKET": 1,
        "pipeline.output.bookmark._SECONDS_A_SAVE": 0,
    }.items():
        monkeypatch.setattr(f"parallel_arm.{name}", value)


def similar_baskets(items, rows=60):
    rng = random.Random(0)
    return [[item for item in range(items) if rng.random() < 0.8] for _ in range(rows)]


def content_of(path):
    return parquet_rows(path) if path.suffix == ".parquet" else path.read_bytes()


@contextlib.contextmanager
def stopped_at_save(monkeypatch, is_time):
    """Expect a run to stop a round after a bookmark, with bytes in its draft beyond that."""
    from parallel_arm.pipeline.output.bookmark import Bookmark

    save, saved = Bookmark.save, []

    def save_or_stop(bookmark, progress):
        if saved and is_time(*saved[-1]):
            raise parallel_arm.InputError("stopped")
        save(bookmark, progress)
        saved.append((bookmark._step, progress))

    with monkeypatch.context() as patch, pytest.raises(parallel_arm.InputError, match="stopped"):
        patch.setattr(Bookmark, "save", save_or_stop)
        yield
