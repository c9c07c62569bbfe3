"""A bin is named exactly, and means the same range in any data."""

import random

import pyarrow as pa
import pytest
import support
from support import refusal, rules_of, run, sets_of

from parallel_arm import InputError, Result, load, mine

OLD, NEW = (support.ROOT / f"tests/fixtures/bins/{name}.csv" for name in ("old", "new"))
PLANS = ["plan=basic"] * 6 + ["plan=plus"] * 6


def items_of(cells, bins):
    found = sets_of(mine(pa.table({"x": cells}), bins=bins, min_count=1).itemsets)
    return {item: count for (item,), count in found.items()}


@pytest.mark.parametrize("kept", ["memory", "earlier", "txt", "csv", "jsonl", "parquet", "xlsx"])
def test_all_four_rules_hold_in_new_data(tmp_path, kept):
    if kept in ("memory", "earlier"):
        earlier = support.ROOT / "tests/fixtures/v1/binned.parquet"
        rules = mine(OLD, bins=2) if kept == "memory" else Result.load(earlier)
    else:
        mine(OLD, bins=2, rules=(path := tmp_path / f"rules.{kept}"))
        rules = Result.load(path)
    ages = pa.table({"age": [int(line[:2]) for line in NEW.read_text().split()[1:]]})
    assert rules.recommend_all(ages, bins=2)["item"].to_pylist() == PLANS
    for age, plans in {"20": PLANS[:1], "3.4e1": PLANS[:1], "34.5": [], "71": []}.items():
        assert rules.recommend([f"age={age}"])["item"].to_pylist() == plans
    if kept != "txt":
        for reading in ({"bins": 2}, {"layout": "table"}):
            scored = rules.score(NEW, **reading).rules
            assert list(rules_of(scored).values()) == [(6, 6, 6)] * 4
            assert scored["change_p"].to_pylist() == [1.0] * 4


def test_the_commands_place_numbers_and_say_so(tmp_path):
    mine(OLD, bins=2, rules=(rules := tmp_path / "rules.csv"))
    scored = tmp_path / "scored.csv"
    (data := tmp_path / "data.csv").write_text(NEW.read_text() + "40,none\n99,none\n")
    done = run("score", rules, data, "--layout", "table", "--bins", 2, "--rules", scored, ranks=3)
    assert load(scored)["confidence"].to_pylist() == [1.0] * 4
    assert "2 number(s) lie in none of the rules' bins" in done.stdout
    assert "plan=basic" in run("recommend", rules, "age=22").stdout


def test_a_number_never_goes_to_a_neighbour_of_a_bin_that_no_rule_has():
    rng = random.Random(0)
    weights = [rng.random() for _ in range(200)]  # which have up to 17 digits
    data = pa.table(
        {"w": weights, "kind": ["heavy" if w > 0.7 else str(w)[-1] * 2 + "x" for w in weights]}
    )
    rules = mine(data, bins=4, support=0.2, confidence=0.7)
    assert rules.rules.num_rows == 2
    assert rules_of(rules.score(data, bins=4).rules) == rules_of(rules.rules)
    assert rules.recommend(["w=0.5"]).num_rows == rules.recommend(["w=7"]).num_rows == 0


def test_ranges_that_an_earlier_release_rounded_keep_their_ends(tmp_path):
    (rules := tmp_path / "r.txt").write_text("w=0.333333333333333..0.666666666666666 -> a (1, 1.0)")
    for weight, rows in [("0.6666666666666662", 1), ("0.3333333333333328", 1), ("0.67", 0)]:
        assert Result.load(rules).recommend([f"w={weight}"]).num_rows == rows


def test_values_that_only_look_like_bins_stay_as_they_are():
    data = pa.table({"size": ["1..5"] * 3 + ["3"], "kind": ["a"] * 3 + ["b"]})
    rules = mine(data, layout="table", min_count=2)
    assert rules_of(rules.score(data, layout="table").rules) == rules_of(rules.rules) != {}


@pytest.mark.parametrize("start", ["1000000000000000", "-0.1234567890123456789012345678901234567"])
def test_numbers_that_are_one_double_get_their_own_bins(start):
    cells = [f"{start}{end}" for end in range(101, 109)]
    pairs = [cells[at : at + 2][:: -1 if start[0] == "-" else 1] for at in range(0, 8, 2)]
    assert items_of(cells, 4) == {f"x={least}..{greatest}": 2 for least, greatest in pairs}


def test_there_is_a_limit_to_the_bins():
    assert "--bins takes at most 10,000" in refusal(OLD, "--bins", "9" * 20)


def test_bins_that_the_rules_do_not_have_are_refused():
    with pytest.raises(InputError, match="not mined with --bins 3"):
        mine(OLD, bins=2).score(NEW, bins=3)
    with pytest.raises(InputError, match="they have none"):
        mine(OLD, layout="table", min_count=1).score(OLD, bins=2)
