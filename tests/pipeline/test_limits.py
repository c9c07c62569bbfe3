"""The limits on results and on the disk hold, and a huge run says so early."""

import itertools
import os
import random
import re
import shutil
from types import SimpleNamespace

import oracle
import pytest
import support
from support import refusal

from parallel_arm import LimitError, mine
from parallel_arm.strategies import count
from parallel_arm.writers import forecast


def set_free_bytes(monkeypatch, free):
    disk = os.statvfs_result((1, 1, 1 << 40, free, free, 0, 0, 0, 0, 255))
    monkeypatch.setattr(os, "fstatvfs", lambda descriptor: disk)


@pytest.fixture(scope="module")
def dense():
    rng = random.Random(0)
    return [[item for item in range(70) if rng.random() < 0.7] for _ in range(300)]


@pytest.mark.parametrize(
    "query",
    [
        {"min_count": 2, "target": "generators"},
        {"top": 10, "min_length": 45},
        {"min_count": 2, "min_length": 60},
        {"min_count": 2, "target": "maximal", "max_consequent": 1},
    ],
    ids=str,
)
@pytest.mark.parametrize("strategy", ["count", "candidate"])
def test_the_limit_on_results_bounds_the_search(dense, query, strategy, monkeypatch):
    for name in ("_CHEAP_ENTRIES", "_FREE_ENTRIES"):
        monkeypatch.setattr(f"parallel_arm.pipeline.limits.{name}", 200_000)
    with pytest.raises(LimitError, match="--max-results"), support.alarm(20):
        mine(dense, max_results=1000, strategy=strategy, **query)


def test_a_tree_that_outgrows_its_index_is_refused_while_it_grows(tmp_path, dense):
    data = support.write_baskets(tmp_path / "in.dat", dense)
    arguments = data, "--min-count", 2, "--target", "generators", "--memory", "250M"
    assert "needs more than" in refusal(*arguments, code=3, timeout=30)


def test_a_file_that_cannot_fit_is_refused_before_it_is_begun(tmp_path):
    size = (shutil.disk_usage(tmp_path).free // 20).bit_length()
    data = support.write_baskets(tmp_path / "in.dat", [range(size)])
    arguments = data, "--max-results", "1e18", "--itemsets", tmp_path / "sets.txt"
    message = refusal(*arguments, code=3, ranks=2, preexec_fn=support.file_size_limit(1 << 24))
    assert re.search(r"would take at least \d.*free\. Raise the support", message)
    assert os.listdir(tmp_path) == ["in.dat"]


@pytest.mark.parametrize("seed", range(12))
def test_the_size_of_a_file_is_known_beforehand(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("parallel_arm.writers.line_sink._MEASURED_LINES", 0)
    rng = random.Random(seed)
    baskets = [[i * int(i[1]) + " é" for i in b] for b in oracle.random_baskets(rng)]
    query = {**oracle.random_query(rng, baskets)[0], "min_count": 1}
    for extension, share in (("txt", 1), ("csv", 0.6), ("jsonl", 0.7)):
        monkeypatch.setattr(os, "fstatvfs", os.statvfs)
        mine(baskets, itemsets=(path := tmp_path / f"sets.{extension}"), **query)
        size = len(path.read_bytes().removeprefix(b"items,count,support\n"))
        set_free_bytes(monkeypatch, size)
        mine(baskets, itemsets=path, **query)
        set_free_bytes(monkeypatch, int(size * share) - 1)
        if size:
            with pytest.raises(LimitError, match="would take"):
                mine(baskets, itemsets=path, **query)


@pytest.mark.parametrize("name", ["itemsets.parquet", "rules.parquet", "rules.csv"])
def test_a_guess_at_a_file_s_size_is_told_and_stops_nothing(tmp_path, monkeypatch, caplog, name):
    set_free_bytes(monkeypatch, 1)
    support.small_rounds(monkeypatch, 2000)
    clock = itertools.count(step=2)
    monkeypatch.setattr(forecast, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    output = name.partition(".")[0]
    query = {"max_consequent": 1, "no_itemsets": True} if output == "rules" else {}
    result = mine([range(9)], **{output: tmp_path / name}, **query)
    assert getattr(result, output).num_rows == {"itemsets": 2**9 - 1, "rules": 9 * 255}[output]
    assert "but its disk has" in caplog.text


def test_far_too_many_rules_are_refused_by_a_sample(tmp_path):
    rng = random.Random(0)
    baskets = [[item for item in range(22) if rng.random() < 0.985] for _ in range(300)]
    data = support.write_baskets(tmp_path / "in.dat", baskets)
    message = refusal(data, "--confidence", "50%", "--max-results", "1e9", code=3, ranks=2)
    estimate = int(re.search(r"by a sample, about ([\d,]+) rules", message)[1].replace(",", ""))
    assert 0.5 < estimate / 3**22 < 2


@pytest.mark.parametrize(
    ("options", "step"),
    [
        ({"itemsets": os.devnull}, r"writing 1,099,511,627,775 itemsets will take roughly \d"),
        ({"max_consequent": 1, "no_itemsets": True}, r"making about 2\d,000,000,000,000 rules"),
    ],
    ids=["itemsets", "rules"],
)
def test_a_long_run_says_what_to_expect(caplog, monkeypatch, options, step):
    update, later = forecast.Forecast.update, itertools.count()

    def update_and_soon_stop(*arguments):
        update(*arguments)
        if caplog.messages and next(later):
            raise KeyboardInterrupt

    monkeypatch.setattr(forecast.Forecast, "update", update_and_soon_stop)
    with pytest.raises(KeyboardInterrupt), support.alarm(60):
        mine([range(40)], max_results=1e15, **options)
    (message,) = caplog.messages
    assert re.match(step, message) and "For less: raise the support" in message


def test_slow_first_passes_are_not_taken_for_a_slow_search(caplog, monkeypatch):
    now, second_pass = [0], count.second_pass

    def slow_pass(*arguments, **keywords):
        now[0] += 1000
        return second_pass(*arguments, **keywords)

    monkeypatch.setattr(forecast, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(count, "second_pass", slow_pass)
    assert mine([[1, 2, 3], [1, 2], [2, 3], [1, 3]], min_count=1, strategy="count").itemsets
    assert now[0] and not caplog.messages
