"""Advice, the best rules and the filters prune where they can, and keep to the limits."""

import json
import math
import random
import time

import numpy as np
import pytest
import support
from support import alarm, refusal, rules_of, run

from parallel_arm import InputError, LimitError, mine
from parallel_arm.model.measures import MEASURES, Counts
from parallel_arm.pipeline.best_rules import RuleSearch

PROMPT = 30
"""Seconds. This only tells an answer from work that would go on for years."""


@pytest.mark.parametrize("ranks", [1, 2])
def test_advice_does_not_walk_the_subsets_of_a_long_basket(tmp_path, ranks):
    rows = (
        [[item] for item in range(61)] * 5
        + [range(60)] * 2
        + [[item, 60] for item in range(60)] * 2
    )
    data, rules = support.write_baskets(tmp_path / "in.dat", rows), tmp_path / "rules.csv"
    query = "--min-count", 5, "--consequent", 60, "--rules", rules, "--layout", "baskets"
    assert "No pair" in run(data, *query, ranks=ranks, timeout=PROMPT).stdout
    assert rules.read_text().startswith("antecedent,")


def test_files_come_before_advice_and_advice_has_a_deadline(tmp_path, monkeypatch):
    files = {"rules": tmp_path / "rules.csv", "stats": tmp_path / "stats.json"}

    def endless(search, *bounds):
        assert files["rules"].exists()
        while True:
            search._context.comm.poll()

    monkeypatch.setattr(RuleSearch, "descend", endless)
    with alarm(PROMPT):
        result = mine(support.ROOT / "datasets/baskets.csv", support="90%", **files)
    assert json.loads(files["stats"].read_text())["hint"] == result.stats["hint"]


def test_a_busy_machine_gives_the_same_advice(monkeypatch):
    query, descend = (
        {"baskets": support.ROOT / "datasets/baskets.csv", "support": "90%"},
        RuleSearch.descend,
    )
    hint = mine(**query).stats["hint"]
    monkeypatch.setattr("parallel_arm.pipeline.advice._SECONDS", 0.01)
    monkeypatch.setattr(RuleSearch, "descend", lambda *given: time.sleep(0.05) or descend(*given))
    assert mine(**query).stats["hint"] == hint and "rule(s), try" in hint


@pytest.mark.parametrize("most", [1, 2])
def test_short_antecedents_of_a_long_set_come_at_once(most):
    with alarm(PROMPT):
        rules = rules_of(mine([range(40)] * 2, target="closed", max_antecedent=most).rules)
    assert len(rules) == sum(math.comb(40, size) for size in range(1, most + 1))
    assert all(len(left) <= most and len(left | right) == 40 for left, right in rules)


@pytest.mark.parametrize("length", [13, 50])
def test_the_best_rules_keep_to_the_limit_on_itemsets(tmp_path, length):
    data = support.write_baskets(tmp_path / "in.dat", [range(length)] * 3 + [[0, 99]] * 4)
    best = "--top-rules", 5, "--sort-by", "leverage", "--consequent", 99, "--max-results", 1000
    files = "--itemsets", tmp_path / "sets.txt", "--rules", tmp_path / "rules.txt"
    assert "1,000 sets or rules" in refusal(data, *best, *files, code=3, timeout=PROMPT)


def test_a_low_limit_still_admits_best_rules_that_fit_it():
    rows = [["a", "b"]] * 9 + [[f"i{item}" for item in range(12)]]
    best = mine(rows, top_rules=2, sort_by="count", max_results=5)
    assert support.spelled(best) == ({"a": 9, "b": 9, "ab": 9}, {"a>b", "b>a"})


def test_a_long_search_is_refused_with_a_count_that_gives_the_answer(monkeypatch):
    rows, best = support.similar_baskets(13, 200), {"top_rules": 10, "sort_by": "leverage"}
    expected = mine(rows, **best)
    monkeypatch.setattr("parallel_arm.pipeline.best_rules._TRIAL_RESULTS", 20_000, raising=False)
    with pytest.raises(LimitError, match="may have to reach count") as refused:
        mine(rows, **best, max_results=1_000_000)
    count = int(str(refused.value).rpartition("--min-count ")[2].split()[0])
    assert mine(rows, **best, min_count=count).rules.equals(expected.rules)
    assert mine(rows, **best).rules.equals(expected.rules)


def test_a_lower_bound_is_the_least_count_that_could_reach_a_leverage():
    rng, n = random.Random(0), 500
    sides = [(rng.randint(1, n), rng.randint(1, n)) for _ in range(2000)]
    rules = [(rng.randint(max(1, a + c - n), min(a, c)), a, c) for a, c in sides]
    rules += [(both, both, both) for both in range(1, n)]
    expected = [
        next((b for b in range(1, both) if b * (n - b) >= both * n - a * c), both)
        for both, a, c in rules
    ]
    assert MEASURES["leverage"].least_count(Counts(*np.array(rules).T, n)).tolist() == expected


@pytest.mark.parametrize("option", ["consequent", "antecedent", "containing"])
def test_an_item_that_was_asked_for_makes_no_family(option):
    rows = support.baskets_of("abp x4, cdp x3, a, b, c, d")
    found = mine(rows, min_count=3, confidence=0.1, diverse=True, sort_by="count", **{option: "p"})
    families = [set(left | right) - {"p"} for left, right in rules_of(found.rules)]
    assert len(families) == 2 and families[0] <= set("ab") and families[1] <= set("cd")
    every = mine(rows, min_count=3, confidence=0.1, **{option: "p"}).rules.num_rows
    assert found.rules["similar"].to_pylist() == [every // 2 - 1] * 2


def test_diverse_does_not_keep_the_rules_that_it_drops(tmp_path):
    data = support.write_baskets(tmp_path / "in.dat", support.similar_baskets(14))
    query = "--min-count", 1, "--confidence", 0, "--diverse", "--memory", "260M"
    stats = support.stats_of(tmp_path, data, *query)
    assert stats["rules"] and not stats["spilled_bytes"]


@pytest.mark.parametrize(
    "option",
    ["--measures all", "--confidence 50%", "--consequent 1", "--diverse", "--rule-ranks 1"],
)
@pytest.mark.parametrize("no_rules", ["--no-rules", "--itemsets -"])
def test_an_option_for_rules_is_refused_where_none_are_made(option, no_rules):
    message = refusal(support.FIVE_ROWS, *option.split(), *no_rules.split())
    assert f"{option.split()[0]} would have no effect" in message


def test_so_is_a_keyword(tmp_path):
    with pytest.raises(InputError, match="no effect"):
        mine(support.FIVE_ROWS, itemsets=tmp_path / "sets.csv", min_lift=2)
