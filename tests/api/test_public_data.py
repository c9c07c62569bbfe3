"""Reference answers on public data sets."""

import json
import os
import shlex
from pathlib import Path

import pytest
import support

from parallel_arm import InputError, load, mine

_ANSWERS = Path(os.environ.get("PARALLEL_ARM_DATA", ""), "expected.json")
EXPECTED = json.loads(_ANSWERS.read_text()) if _ANSWERS.exists() else [{"file": "expected.json"}]
each_file = pytest.mark.parametrize("case", EXPECTED, ids=lambda case: case["file"])


def keywords(case):
    words, options = shlex.split(case.get("options", "")), {"basket_column": []}
    for name, value in zip(words[::2], words[1::2], strict=True):
        name = name[2:].replace("-", "_")
        options[name] = [*options[name], value] if name == "basket_column" else value
    return {**options, "min_count": case["min_count"], "confidence": case["confidence"]}


@each_file
def test_in_one_process(case):
    path, options = support.public_data(case["file"]), keywords(case)
    result = mine(path, **options)
    assert sum(result.itemsets["count"].to_pylist()) == case["sum_of_counts"]
    for name in ("transactions", "itemsets", "by_length", "rules"):
        assert result.stats[name] == case[name]
    assert mine(path, **options, max_consequent=1).rules.num_rows == case["rules_one_consequent"]
    del options["confidence"]
    for target in ("closed", "maximal", "generators"):
        assert mine(path, **options, target=target, no_rules=True).itemsets.num_rows == case[target]


@each_file
def test_on_three_ranks(case, tmp_path):
    stats = support.stats_of(
        tmp_path, support.public_data(case["file"]), *shlex.split(case.get("options", "")),
        "--min-count", case["min_count"], "--confidence", case["confidence"], "--strategy", "count",
        "--itemsets", tmp_path / "sets.csv", "--rules", os.devnull, ranks=3,
    )  # fmt: skip
    assert sum(load(tmp_path / "sets.csv")["count"].to_pylist()) == case["sum_of_counts"]
    for name in ("transactions", "by_length", "rules"):
        assert stats[name] == case[name]


def test_spmf_names():
    result = mine(support.public_data("wild/fruithut_original.txt.gz"), top=1)
    assert result.stats["transactions"] == 181_970
    assert result.itemsets["items"].to_pylist() == [["Banana Cavendish"]]


def test_arff():
    result = mine(support.public_data("wild/supermarket.arff.gz"), top=1)
    assert result.stats["transactions"] == 4627
    assert support.sets_of(result.itemsets) == {frozenset(["bread and cake=t"]): 3330}


def test_long_form_without_a_header_is_not_taken_for_baskets():
    path = support.public_data("wild/data.ntrans_0.1.tlen_5.nitems_0.01")
    with pytest.raises(InputError, match="--basket-column 2 --item-column 3"):
        mine(path)
    baskets = {line.split()[1] for line in path.read_text().splitlines()}
    assert mine(path, basket_column=2, item_column=3).stats["transactions"] == len(baskets)
