"""Result files that do not fit the budget, or one array."""

import gzip
import random
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
import support
from support import refusal, run, stats_of

from parallel_arm import LimitError, load, mine
from parallel_arm.runtime.arrays import offsets_of

BUDGET = 250 << 20


@pytest.fixture(scope="module")
def million(tmp_path_factory):
    """Return a folder with baskets, and over a million of their rules."""
    folder, rng = tmp_path_factory.mktemp("million"), random.Random(0)
    baskets = [[item for item in range(13) if rng.random() < 0.85] for _ in range(200)]
    data = support.write_baskets(folder / "data.dat", baskets)
    mine(data, min_count=1, confidence=0.3, rules=folder / "rules.parquet", no_itemsets=True)
    assert pq.read_metadata(folder / "rules.parquet").num_rows > 10**6
    return folder


def test_a_million_rules_are_scored_within_the_budget(million, tmp_path):
    rules, scored = million / "rules.parquet", tmp_path / "scored.parquet"
    words = [rules, million / "data.dat", "--rules", scored, "--memory", BUDGET]
    assert max(stats_of(tmp_path, "score", *words, ranks=2)["peak_rss_bytes"]) <= BUDGET
    fields = ["antecedent", "consequent", "count", "lift"]
    assert pq.read_table(scored, columns=fields).equals(pq.read_table(rules, columns=fields))


def test_a_million_rules_recommend_within_the_budget(million, tmp_path):
    words = ["recommend", million / "rules.parquet", "--baskets", million / "data.dat", "--out"]
    stats = stats_of(tmp_path, *words, tmp_path / "parts.csv", "--memory", BUDGET, ranks=2)
    assert max(stats["peak_rss_bytes"]) <= BUDGET and stats["recommendations"] > 300
    run(*words, tmp_path / "whole.csv", "--memory", "8G")
    assert (tmp_path / "parts.csv").read_text() == (tmp_path / "whole.csv").read_text()


@pytest.mark.parametrize("name", ["rules.parquet", "packed.csv", "rules.jsonl"])
def test_parts_give_what_the_whole_does(tmp_path, monkeypatch, name):
    from parallel_arm.apply import application, recommending, scoring
    from parallel_arm.model.options import Options
    from parallel_arm.readers.inputs import Files
    from parallel_arm.runtime.comm import Comm

    data, rules = support.ROOT / "datasets/commutes.csv", tmp_path / name
    mine(data, bins=3, min_count=2, confidence=0.3, rules=rules)
    if name == "packed.csv":
        rules.write_bytes(gzip.compress(rules.read_bytes()))

    def apply(command, **options):
        options, out = Options.of(layout="table", **options), tmp_path / "out.csv"
        command(Comm(), str(rules), application.Request(Files([str(data)]), options, str(out)))
        return out.read_text()

    def apply_all():
        choices = [{"top": 2}, {"sort_by": "leverage"}]
        return [apply(scoring.score), *(apply(recommending.recommend_all, **c) for c in choices)]

    whole = apply_all()
    monkeypatch.setattr(application, "_LARGEST_PART", 30_000)
    assert apply_all() == whole and min(map(len, whole)) > 5000


def test_the_rules_command_keeps_its_budget(tmp_path):
    sets, budget = tmp_path / "sets.parquet", ["--max-length", 2, "--memory", BUDGET]
    mine([list(range(20))], itemsets=sets, no_rules=True)
    for ranks in (1, 2):
        stats = stats_of(tmp_path, "rules", sets, *budget, ranks=ranks)
        assert max(stats["peak_rss_bytes"]) <= BUDGET and stats["rules"] == 20 * 19
    mine([list(range(23))], itemsets=sets, no_rules=True)
    assert "looking up the counts of subsets" in refusal("rules", sets, *budget, code=3)


_OPENING = """
import sys, parallel_arm
result = parallel_arm.Result.load(sys.argv[1])
print(result.itemsets.num_rows, result.itemsets.nbytes >> 30)
"""


def test_labels_may_expand_past_2_gb(tmp_path):
    labels, sets = [letter * 90_000 for letter in "abcdefghijkl"], tmp_path / "sets.parquet"
    mine([labels], itemsets=sets, no_rules=True)
    done = support.execute([sys.executable, "-c", _OPENING, sets])
    assert done.stdout == "4095 2\n", done.stderr
    rules = ["--max-length", 2, "--top-rules", 3, "--rules", tmp_path / "rules.jsonl"]
    run("rules", sets, *rules, "--memory", BUDGET)
    assert load(tmp_path / "rules.jsonl")["confidence"].to_pylist() == [1.0] * 3


def test_offsets_never_wrap():
    assert offsets_of([2**30, 2**30 - 1], np.int32)[-1] == 2**31 - 1
    for parts in (2, 4, 5):
        with pytest.raises(LimitError, match="the most is 2,147,483,647"):
            offsets_of(np.full(parts, 2**30, np.int32), np.int32)
