"""Measures, significance, ranking, and rules from saved itemsets."""

import random
import warnings

import numpy as np
import oracle
import pandas as pd
import pytest
import support
from scipy import stats
from support import refusal, run

from parallel_arm import mine
from parallel_arm.model.measures import MEASURES
from parallel_arm.model.measures.fisher import log_fisher_p

BASKETS = support.ROOT / "datasets" / "baskets.csv"


def test_measures_agree_with_mlxtend():
    from mlxtend.frequent_patterns import association_rules, fpgrowth

    frame = pd.read_csv(support.ROOT / "datasets" / "onehot.csv").astype(bool).assign(bag=True)
    sets = fpgrowth(frame, 0.05, use_colnames=True)
    with warnings.catch_warnings(action="ignore"):
        rules = association_rules(sets, len(frame), min_threshold=0.31)
    for theirs, ours in zip(
        (sets, rules), mine(frame, support=0.05, confidence=0.31).to_mlxtend(), strict=True
    ):
        assert list(ours.columns) == list(theirs.columns)
        keys = [name for name in theirs.columns if theirs[name].dtype == object]
        ours, theirs = (
            {tuple(row[keys]): row.drop(keys).tolist() for _, row in table.iterrows()}
            for table in (ours, theirs)
        )
        assert ours.keys() == theirs.keys()
        for key, values in theirs.items():
            assert ours[key] == pytest.approx(values, abs=1e-9)


def test_measures_agree_with_scipy():
    rules = mine(BASKETS, min_count=3, confidence=0.1, measures="all").rules.to_pylist()
    assert len(rules) > 200
    for rule in rules[::3]:
        both, a, c = rule["count"], rule["antecedent_count"], rule["consequent_count"]
        table = [[both, a - both], [c - both, 120 - a - c + both]]
        odds, p = stats.fisher_exact(table, alternative="greater")
        assert (rule["odds_ratio"], rule["fisher_p"]) == pytest.approx((odds, p))
        assert rule["chi_squared"] == pytest.approx(
            stats.chi2_contingency(table, correction=False)[0]
        )
        assert rule["cosine"] == pytest.approx(both / (a * c) ** 0.5)
        assert rule["imbalance"] == pytest.approx(abs(a - c) / (a + c - both))


def test_edge_values():
    (rule, _) = mine([["a", "b"]], measures="all").rules.to_pylist()
    edges = [
        rule[name]
        for name in ("conviction", "zhang", "certainty", "odds_ratio", "chi_squared", "fisher_p")
    ]
    assert edges == [float("inf"), 0, 0, 1, 0, 1]


@pytest.mark.parametrize("seed", range(5))
def test_fisher_p_is_exact_on_both_tails(seed):
    rng = random.Random(seed)
    n = rng.choice([9, 200, 3000])
    a, c = rng.randint(1, n), rng.randint(1, n)
    for both in rng.choices(range(max(0, a + c - n), min(a, c) + 1), k=10):
        p = np.exp(log_fisher_p(*np.array([[both], [a], [c]]), n))[0]
        assert p == pytest.approx(float(oracle.fisher_p(both, a, c, n)), rel=1e-9, abs=1e-300)


def test_independent_items_rarely_give_a_significant_rule():
    rng = np.random.default_rng(0)
    options = {"support": 0.02, "confidence": 0, "significant": 0.05}
    trials = [mine(rng.random((400, 10)) < 0.35, **options).stats for _ in range(200)]
    assert sum(trial["rules"] > 0 for trial in trials) <= 10
    assert min(trial["tests"] for trial in trials) >= 90 + 120 * 6
    assert support.spelled(mine(support.baskets_of("ab x30, c x30"), **options))[1] == {
        "a>b",
        "b>a",
    }


@pytest.mark.parametrize("measure", [*MEASURES, "count"])
def test_top_rules_are_the_first_in_sorted_order(quest, measure):
    options = {"support": "1.2%", "confidence": 0.5, "sort_by": measure}
    everything = mine(quest, **options).rules
    values = everything[measure].to_pylist()
    assert values == sorted(values, reverse=measure != "fisher_p")
    assert mine(quest, **options, top_rules=50).rules.equals(everything.slice(0, 50))


def test_ties_go_by_confidence_count_lift_and_file_order(quest):
    plain = mine(quest, support="0.8%").rules.to_pylist()
    expected = sorted(plain, key=lambda rule: (-rule["confidence"], -rule["count"], -rule["lift"]))
    assert mine(quest, support="0.8%", top_rules=999, ranks=3).rules.to_pylist() == expected[:999]


@pytest.mark.parametrize("extension", ["txt", "csv", "jsonl", "parquet"])
def test_saved_itemsets_give_the_same_rules(tmp_path, extension):
    saved, options = tmp_path / f"sets.{extension}", ("--confidence", "60%", "--non-redundant")
    run(BASKETS, "--min-count", 2, "--itemsets", saved, "--rules", tmp_path / "a.csv", *options)
    if extension == "txt":
        assert "--transactions" in refusal("rules", saved)
        options += ("--transactions", 120)
    run("rules", saved, "--rules", tmp_path / "b.csv", *options, ranks=2)
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()


@pytest.mark.parametrize("extension", ["csv", "parquet"])
@pytest.mark.parametrize(
    "options", [{"target": "maximal"}, {"containing": "bread"}, {"min_length": 2}]
)
def test_a_selection_of_itemsets_gives_no_rules(tmp_path, options, extension):
    mine(BASKETS, min_count=3, itemsets=tmp_path / f"sets.{extension}", **options)
    assert "Mine again" in refusal("rules", tmp_path / f"sets.{extension}")


def test_other_files_are_no_itemsets(tmp_path):
    mine(BASKETS, min_count=3, rules=tmp_path / "rules.csv")
    assert "holds rules" in refusal("rules", tmp_path / "rules.csv")
    for path in (BASKETS, support.FIVE_ROWS):
        assert "not a result file" in refusal("rules", path)


def test_a_selection_is_refused_even_if_it_has_no_gaps(tmp_path):
    mine(support.FIVE_ROWS, top=3, itemsets=tmp_path / "top.parquet")
    assert "a selection" in support.refusal("rules", tmp_path / "top.parquet")


def test_rules_of_sets_with_dozens_of_items():
    rng = random.Random(3)
    baskets = [[item for item in range(44) if rng.random() < 0.96] for _ in range(7)]
    query = {"min_count": 1, "confidence": 0.6, "target": "closed", "max_consequent": 1}
    result = mine(baskets, layout="baskets", **query)

    def count(items):
        return sum(set(items) <= set(basket) for basket in baskets)

    expected = {
        (frozenset(items) - {item}, item, count(set(items) - {item}))
        for items in result.itemsets["items"].to_pylist()
        for item in items
        if 5 * count(items) >= 3 * count(set(items) - {item})
    }
    rules = result.rules.to_pylist()
    found = {(frozenset(r["antecedent"]), *r["consequent"], r["antecedent_count"]) for r in rules}
    assert found == expected and max(len(rule[0]) for rule in found) > 36
