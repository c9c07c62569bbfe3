"""From rules to answers: the files, the notebook's methods, the advice and the refusals."""

import pickle
import re

import openpyxl
import pandas as pd
import pytest
import support
from support import baskets_of, refusal, rules_of, run, sets_of

import parallel_arm
from parallel_arm import InputError, LimitError, Result, load, mine

BASKETS = support.ROOT / "datasets" / "baskets.csv"
FIXTURES = support.ROOT / "tests" / "fixtures" / "v1"
FORMATS = ["csv", "jsonl", "parquet", "xlsx"]
ODD = ["=1+1", "007", "a + b", "+", '"q', "x,=y", "<r>x</r>", "_x0041_", "t\tb", "é\\", "1-2"]
OLD, NEW = baskets_of("abc x3, ab, cd x2, a"), baskets_of("ab x2, a x5, e")


def same(table, other):
    assert table.column_names == other.column_names and table.num_rows == other.num_rows
    for row, expected in zip(table.to_pylist(), other.to_pylist(), strict=True):
        for name, value in expected.items():
            assert row[name] == (pytest.approx(value) if isinstance(value, float) else value)


@pytest.mark.parametrize("extension", FORMATS)
def test_new_files_read_back_as_they_were_made_and_as_stored(extension, tmp_path):
    result = mine(OLD, min_count=2, confidence=0.6, measures="all")
    path = tmp_path / f"out.{extension}"
    scored = result.score(NEW).rules
    assert {None, float("inf")} <= set(scored["conviction"].to_pylist())
    same(result.score(NEW, rules=path).rules, scored)
    same(load(FIXTURES / f"scored.{extension}"), scored)

    lines = pd.DataFrame({"order": ["x", "x", "=y"], "item": ["a", "b", "d"]})
    columns = {"basket_column": "order", "item_column": "item"}
    result.recommend_all(lines, out=path, **columns)
    for file in (path, FIXTURES / f"recommendations.{extension}"):
        same(load(file), result.recommend_all(lines, **columns))


@pytest.mark.parametrize("extension", ["txt", *FORMATS])
def test_similar_is_written(extension, tmp_path):
    result = mine(OLD, min_count=2, diverse=True, rules=tmp_path / f"rules.{extension}")
    assert result.rules["similar"].to_pylist() == [mine(OLD, min_count=2).rules.num_rows - 1]


@pytest.mark.parametrize("extension", FORMATS)
def test_odd_labels_and_keys_stay_text(extension, tmp_path):
    result, path = mine([ODD], max_length=2), tmp_path / f"out.{extension}"
    lines = pd.DataFrame({"order": ODD, "item": ODD})
    columns = {"basket_column": "order", "item_column": "item"}
    result.recommend_all(lines, out=path, **columns)
    same(load(path), result.recommend_all(lines, **columns))
    assert set(load(path)["basket"].to_pylist()) == set(load(path)["item"].to_pylist()) == set(ODD)
    if extension == "csv":
        assert not re.search(r'(^|[,;\t])"?[=+@-]', path.read_text(), re.MULTILINE)
    if extension == "xlsx":
        cells = [row[at] for row in openpyxl.load_workbook(path).active.rows for at in (0, 2, 3)]
        assert {cell.data_type for cell in cells} == {"s"}
        assert {"=1+1", "007", '"<r>x</r>"'} <= {cell.value for cell in cells}


def test_a_workbook_is_for_people(tmp_path):
    paths = {name: tmp_path / f"{name}.xlsx" for name in ("rules", "itemsets")}
    mine(OLD, min_count=2, confidence=0.5, **paths)
    header, *rows = openpyxl.load_workbook(paths["rules"]).active.rows
    at = [cell.value for cell in header].index("confidence")
    assert [row[at].value for row in rows] == sorted((row[at].value for row in rows), reverse=True)
    assert rows[0][at].number_format == "0.00%" and "a + c" in {row[0].value for row in rows}
    counts = load(paths["itemsets"])["count"].to_pylist()
    assert counts == sorted(counts, reverse=True)
    for name, path in paths.items():
        same(load(FIXTURES / f"{name}.xlsx"), load(path))


def test_too_many_rows_for_a_sheet_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("parallel_arm.writers.workbook.MOST_ROWS", 3)
    path, result = tmp_path / "out.xlsx", mine(OLD, min_count=1)
    for write in (
        lambda: mine(OLD, min_count=1, itemsets=path),
        lambda: mine(OLD, min_count=1, rules=path),
        lambda: result.score(OLD, rules=path),
        lambda: result.recommend_all([["b"]] * 9, out=path),
    ):
        with pytest.raises(LimitError, match="a sheet holds 3"):
            write()
        assert not path.exists()
    assert mine(OLD, min_count=1, top_rules=3, rules=path).rules.num_rows == 3


@pytest.mark.parametrize(
    "stricter",
    [
        {"support": "10%"},
        {"confidence": 0.75, "min_lift": 2},
        {"min_length": 3, "max_length": 3, "containing": "bread"},
        {"max_antecedent": 1, "max_consequent": 1},
    ],
)
def test_a_filter_gives_what_mining_again_would(stricter, tmp_path):
    loose, paths = (
        {"support": "3%", "confidence": 0.5},
        [tmp_path / "i.csv", tmp_path / "r.parquet"],
    )
    mine(BASKETS, **loose, itemsets=paths[0], rules=paths[1])
    expected = mine(BASKETS, **loose | stricter)
    for result in (mine(BASKETS, **loose), pickle.loads(pickle.dumps(Result.load(*paths)))):
        found = result.filter(**stricter)
        assert rules_of(found.rules) == rules_of(expected.rules) != {}
        assert sets_of(found.itemsets) == sets_of(expected.itemsets)
        assert repr(found).split(". Filtered")[0] == repr(expected)[:-1].split(". Options")[0]


def test_a_looser_filter_is_refused(tmp_path):
    result = mine(BASKETS, support="5%", max_length=3, rules=tmp_path / "rules.csv")
    for looser in ({"support": "2%"}, {"confidence": 0.7}, {"max_length": 4}):
        with pytest.raises(InputError, match="looser than"):
            result.filter(**looser)
    with pytest.raises(InputError, match="looser than"):
        result.filter(confidence=0.9).filter(confidence=0.85)
    for looser in ({"min_count": 2}, {"confidence": 0.7}):
        with pytest.raises(InputError, match="below the least"):
            Result.load(tmp_path / "rules.csv").filter(**looser)
    with pytest.raises(InputError, match="Did you mean 'bread'"):
        result.filter(antecedent_has="braed")


def test_frames_merge_on_their_sides():
    result = mine(OLD, min_count=2, confidence=0.5)
    frame = result.filter(antecedent_has=["a", "b"], consequent_has="c").to_pandas()
    both = frame.merge(result.score(NEW).to_pandas(), on=["antecedent", "consequent"])
    assert both[["antecedent", "count_x", "count_y"]].values.tolist() == [[("a", "b"), 3, 0]]
    assert ("a",) in set(mine(OLD, no_rules=True).to_pandas()["items"])
    assert "scored rules" in result.score(NEW)._repr_html_()


def test_integers_stay_integers_and_unknown_items_are_counted():
    lines = pd.DataFrame({"order": [10, 9, 9, 10], "item": [1, 2, 77, 77]})
    found = mine([[1, 2]]).recommend_all(lines, basket_column="order", item_column="item")
    assert found.select(["basket", "item"]).to_pydict() == {"basket": [9, 10], "item": [1, 2]}
    assert b'"unknown_items": 1, "unknown_elements": 2' in found.schema.metadata[b"parallel_arm"]
    assert mine([["a", "b"]]).recommend_all([[], ["a"]])["basket"].to_pylist() == [2]


def test_rules_and_data_must_share_an_item():
    result = mine([["Tea", "Jam"]], fold_case=True)
    assert result.score([["TEA"]]).rules["antecedent_count"].to_pylist().count(1) == 1
    for apply in (result.score, result.recommend_all):
        with pytest.raises(InputError, match=r"share no item.*'jam'.*'85123a'"):
            apply([["85123A"]])


def test_a_preview_is_exact():
    table = parallel_arm.preview(BASKETS, confidence=0.6, max_length=3).to_pylist()
    assert table[-1]["min_count"] == 1
    for step in table[::3]:
        stats = mine(BASKETS, support=step["support"], confidence=0.6, max_length=3).stats
        assert [step[n] for n in ("itemsets", "rules")] == [stats["itemsets"], stats["rules"]]


def test_the_advice_gives_dozens_of_rules():
    hint = mine(BASKETS, support="90%").stats["hint"]
    rules, count = map(int, re.search(r"For (\d+) rule.*--min-count (\d+)", hint).groups())
    assert 36 <= rules == mine(BASKETS, min_count=count).stats["rules"] < 100
    assert "--sort-by leverage" in mine(BASKETS, top_rules=5, min_lift=4).stats["hint"]


def test_a_search_that_cannot_fit_says_how_far_it_got(monkeypatch):
    monkeypatch.setattr("parallel_arm.pipeline.best_rules._FIRST_SETS", 10)
    with pytest.raises(LimitError, match=r"best 500 rules does not fit.*add --min-count \d+"):
        mine(BASKETS, top_rules=500, sort_by="support", max_results=200)


@pytest.mark.parametrize("ranks", [None, 2])
def test_progress_is_shown_on_demand(ranks, monkeypatch, capsys):
    monkeypatch.setattr("parallel_arm.runtime.progress._FIRST_LINE_SECONDS", 0)
    mine(OLD, progress=True, ranks=ranks)
    assert " s, " in capsys.readouterr().err


def test_the_rules_command_narrows_as_mining_does(tmp_path):
    saved, rules = tmp_path / "itemsets.parquet", tmp_path / "rules.txt"
    mine(BASKETS, support="3%", max_length=4, itemsets=saved)
    mine(BASKETS, support="5%", min_length=3, max_length=3, containing="bread", rules=rules)
    options = "--support 5% --min-length 3 --max-length 3 --containing bread --rules -"
    assert run("rules", saved, *options.split()).stdout == rules.read_text()
    assert "looser than the count 4" in refusal("rules", saved, "--support", "1%")
    assert "looser than the --max-length 4" in refusal("rules", saved, "--max-length", 5)


def test_a_file_of_rules_is_scored_in_parts(tmp_path, monkeypatch):
    from parallel_arm.apply import application, scoring
    from parallel_arm.model.options import Options
    from parallel_arm.readers.inputs import Files
    from parallel_arm.runtime.comm import Comm

    rules = tmp_path / "rules.csv"
    whole = mine(BASKETS, support="5%", rules=rules).score(BASKETS).rules
    monkeypatch.setattr(application, "_LARGEST_PART", 5000)
    for out in (tmp_path / "out.csv", tmp_path / "out.parquet"):
        request = application.Request(Files([str(BASKETS)]), Options.of(), str(out))
        scoring.score(Comm(), str(rules), request)
        same(load(out), whole)
    with pytest.raises(InputError, match="is also an input"):
        scoring.score(Comm(), str(rules), request._replace(out=str(rules)))
