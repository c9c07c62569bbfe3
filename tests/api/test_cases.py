"""Small inputs on which miners are known to go wrong."""

import math

import pytest
from support import baskets_of, sets_of, spelled

from parallel_arm import InputError, LimitError, mine

L = baskets_of("abc x2, ab, a, d")
ON_L = {"support": 0.4, "confidence": 0.6}


@pytest.mark.parametrize(
    ("baskets", "options", "sets"),
    [
        ("ab x7, c x18", {"support": 0.28}, {"a": 7, "b": 7, "ab": 7, "c": 18}),
        ("ab, ab, a", {"support": 0.5}, {"a": 3, "b": 2, "ab": 2}),
        ("aab, abb, c x2", {"support": 0.5}, {"a": 2, "b": 2, "ab": 2, "c": 2}),
        ("abc x2, ab, a, d", {**ON_L, "target": "maximal"}, {"abc": 2}),
        ("abc x2, ab, a, d", {**ON_L, "target": "closed"}, {"a": 4, "ab": 3, "abc": 2}),
        ("abc x2, ab, a, d", {**ON_L, "target": "generators"}, {"a": 4, "b": 3, "c": 2}),
        ("abc x2, ab, a, d", {"top": 3}, {"a": 4, "b": 3, "ab": 3}),
    ],
)
def test_itemsets(baskets, options, sets):
    assert spelled(mine(baskets_of(baskets), **options))[0] == sets


@pytest.mark.parametrize(
    ("baskets", "options", "rules"),
    [
        ("ab x4, a, c", {"support": 0.1, "confidence": 0.8}, {"a>b", "b>a"}),
        ("ab x2000, a x1000", {"support": 0.1, "confidence": 2 / 3}, {"a>b", "b>a"}),
        ("ab x2000, a x1000", {"support": 0.1, "confidence": "0.66666666666666667"}, {"b>a"}),
        ("abc, ab, ac, bc", {"support": 0.25, "confidence": 0.8}, set()),
        ("abc x2, ab, a, d", {**ON_L, "consequent": "c"}, {"b>c", "ab>c"}),
        ("abc x2, ab, a, d", {**ON_L, "antecedent": "ab", "consequent": "ab"}, None),
        (
            "abc x2, ab, a, d",
            {**ON_L, "antecedent": ["a", "b"], "consequent": ["a", "b"]},
            {"a>b", "b>a"},
        ),
    ],
)
def test_rules(baskets, options, rules):
    if rules is None:
        with pytest.raises(InputError, match="'ab': the input has no such item"):
            mine(baskets_of(baskets), **options)
    else:
        assert spelled(mine(baskets_of(baskets), **options))[1] == rules


def test_no_default_caps_the_length():
    assert mine([list("abcdefghijk")] * 2 + [["z"]], support=0.5).itemsets.num_rows == 2047


def test_consequents_may_hold_several_items():
    baskets = baskets_of("abc x2, d")
    assert mine(baskets, support=0.5, confidence=1).rules.num_rows == 12
    assert mine(baskets, support=0.5, confidence=1, max_consequent=1).rules.num_rows == 9
    assert mine(L, **ON_L).rules.num_rows == 10


@pytest.mark.parametrize(
    ("text", "options", "labels"),
    [
        ("70000 4006381333931\n" * 2, {}, {"70000", "4006381333931"}),
        ("1 2\n1 2", {"min_count": 2}, {"1", "2"}),
        ("1 2\n\n1 2\n", {"support": "100%"}, {"1", "2"}),
        ("007 7\n7 007\n", {}, {"007", "7"}),
    ],
)
def test_two_rows_of_two_labels(tmp_path, text, options, labels):
    (tmp_path / "in.dat").write_text(text)
    result = mine(tmp_path / "in.dat", **options)
    assert result.stats["transactions"] == 2
    assert result.itemsets.num_rows == 3
    assert sets_of(result.itemsets)[frozenset(labels)] == 2


def test_many_rare_items(tmp_path):
    (tmp_path / "in.dat").write_text("".join(f"x {number}\n" for number in range(100_000)))
    assert sets_of(mine(tmp_path / "in.dat", support=0.5).itemsets) == {frozenset("x"): 100_000}


def test_an_explosion_is_refused_and_its_closed_set_is_not():
    basket = [list(range(40))]
    with pytest.raises(LimitError, match=r"2\^40 - 1.*--target closed"):
        mine(basket, min_count=1)
    assert mine(basket, min_count=1, target="closed", no_rules=True).itemsets.num_rows == 1
    with pytest.raises(LimitError, match="rules reach the confidence"):
        mine(basket, min_count=1, target="closed")
    with pytest.raises(LimitError, match="rules reach the confidence"):
        mine([list(range(25))], min_count=1, no_itemsets=True)


def test_missing_values_are_dropped_and_counted():
    result = mine([["a", "b", math.nan]] * 2 + [["c", math.nan]], support=0.5)
    assert spelled(result)[0] == {"a": 2, "b": 2, "ab": 2}
    assert (result.stats["transactions"], result.stats["input"]["missing_values"]) == (3, 3)


def test_a_string_is_no_basket():
    with pytest.raises(InputError, match="split each line"):
        mine(["milk", "silk"])


def test_values_keep_their_column(tmp_path):
    (tmp_path / "in.csv").write_text("X,Y\nu,v\nv,u\n")
    assert sets_of(mine(tmp_path / "in.csv", layout="table").itemsets)[frozenset(["X=u"])] == 1


def test_a_redundant_rule():
    baskets = baskets_of("abc x2, ac, b, d")
    assert {"ab>c", "a>c"} <= spelled(mine(baskets, **ON_L))[1]
    assert {"ab>c", "a>c"} & spelled(mine(baskets, **ON_L, non_redundant=True))[1] == {"a>c"}


def test_fisher_p():
    rules = mine(baskets_of("ab x4, c x4"), measures="fisher_p").rules
    assert rules["fisher_p"].to_pylist() == pytest.approx([1 / 70] * 2)


def test_an_item_is_recommended_once():
    result = mine(baskets_of("ac x3, bc x3"), confidence=1)
    assert result.recommend(["a", "b"])["item"].to_pylist() == ["c"]
    assert result.recommend(["a", "b", "c"]).num_rows == 0


@pytest.mark.parametrize("total", [7, 11, 49, 300])
def test_a_share_passes_if_it_does_as_a_float(total):
    for count in range(1, total, 1 + total // 12):
        baskets = [["a", "b"]] * count + [["a"]] * (total - count) + [["c"]] * 4
        support, confidence, lift = count / (total + 4), count / total, (total + 4) / total
        options = {"support": support, "confidence": confidence, "min_lift": lift}
        assert "a>b" in spelled(mine(baskets, **options))[1]
        for name, value in options.items():
            above = {**options, name: math.nextafter(value, 9)}
            assert "a>b" not in spelled(mine(baskets, **above))[1]


def test_rules_do_not_change_which_set_wins_a_tie():
    baskets = baskets_of("xa, xb, b, b")
    query = {"top": 1, "min_length": 2, "containing": "x"}
    sets, rules = spelled(mine(baskets, **query, confidence=0))
    assert sets == spelled(mine(baskets, **query, no_rules=True))[0] == {"ax": 1}
    assert rules == {"a>x", "x>a"}
