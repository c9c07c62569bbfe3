"""A user's text stays whole and stays text: folded, printed, or in a workbook."""

import re
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import support
from support import refusal, rules_of, run

from parallel_arm import LimitError, Result, load, mine

GREEK = [["Πρωτεΐνη", "Γάλα"], ["πρωτεΐνη", "γάλα"]]
PROTEIN = GREEK[1][0]
CONTROLS = re.compile("[\x1b\x80-\x9f]")


@pytest.mark.parametrize("is_earlier", [False, True])
def test_folded_rules_can_be_applied(is_earlier):
    earlier = support.ROOT / "tests/fixtures/v1/folded.parquet"
    result = Result.load(earlier) if is_earlier else mine(GREEK, fold_case=True, containing=PROTEIN)
    assert list(rules_of(result.score(GREEK).rules).values()) == [(2, 2, 2)] * 2
    assert result.recommend([GREEK[0][0]])["item"].to_pylist() == [GREEK[1][1]]
    assert result.filter(antecedent_has=GREEK[0][0]).rules.num_rows == 1


def test_rules_from_folded_itemsets_are_folded(tmp_path):
    mine(GREEK, fold_case=True, itemsets=(sets := tmp_path / "sets.parquet"))
    run("rules", sets, "--consequent", GREEK[0][0], "--rules", rules := tmp_path / "rules.parquet")
    assert Result.load(rules).score(GREEK).rules["count"].to_pylist() == [2]


def test_to_fold_again_changes_nothing():
    from parallel_arm.model.spelling import folded

    cased = [c for c in map(chr, range(sys.maxunicode)) if c.casefold() != c or c.upper() != c]
    for marks in ("", "\u0301", "\u0308\u0301", "\u0345\u0301", "\u0323\u0307", "\u030c"):
        once = [folded(letter + marks) for letter in cased]
        assert list(map(folded, once)) == once


def test_no_control_character_is_printed(tmp_path):
    data, rules = tmp_path / "data.parquet", tmp_path / "rules.csv"
    pq.write_table(pa.table({"order": [1, 1, 2, 2], "it\x1b[2Jem": ["a\x9b2J", "b"] * 2}), data)
    long = ["--basket-column", 1, "--item-column", 2]
    runs = [
        run(data, *long, "--show", "data,tree,itemsets,rules", "--rules", rules),
        run(data, *long, "--top", 3),
        run("score", rules, data, *long),
        run("recommend", rules, "b"),
        run("recommend", rules, "--baskets", data, *long, "--where", "2 = b", "--out", "-"),
    ]
    texts = [done.stdout + done.stderr for done in runs]
    assert all("a\\u009b2J" in text for text in texts) and "it\\u001b[2Jem" in texts[0]
    result = mine([["a\x9b", "\x1b"]], containing="a\x9b")
    texts += [refusal(tmp_path / "\x1b[2J.csv"), repr(result), result._repr_html_()]
    assert not [text for text in texts if CONTROLS.search(text)]
    assert ["a\x9b2J"] in load(rules)["antecedent"].to_pylist()


def test_a_cell_is_measured_as_excel_does(tmp_path):
    book, fitting = tmp_path / "sets.xlsx", "\N{GRINNING FACE}" * 16_383 + "!"
    mine([[fitting]], itemsets=book)
    assert load(book)["items"].to_pylist() == [[fitting]]
    with pytest.raises(LimitError, match=r"holds 32,767 characters.* has 40,000"):
        mine([["\N{GRINNING FACE}" * 20_000]], itemsets=book)
