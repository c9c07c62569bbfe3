"""Exports that give an order's fields on its first line only."""

import random

import filling
import pandas as pd
import pyarrow as pa
import pytest
import support
from reading import EXPORTS, account, answers, counts, suggestions, tally

import parallel_arm
from parallel_arm import InputError, mine

SHOP = EXPORTS / "first-line-only.csv"
LINES = {"item_column": "Lineitem name"}
PAID = tally([["tea", "jam"], ["tea", "jam"], ["bun", "tea"]])
LONG = {"basket_column": "order", "item_column": "item"}


@pytest.mark.parametrize("key", ["Name", "Id"])
@pytest.mark.parametrize("test", ["= paid", "!= refunded"])
@pytest.mark.parametrize("read", [str, pd.read_csv])
def test_a_filter_on_an_order_s_field_is_asked_about(key, test, read):
    options = {**LINES, "basket_column": key, "where": f"Financial Status {test}"}
    filled, as_it_stands = answers(read(SHOP), **options)
    assert counts(read(SHOP), **filled) == PAID
    assert counts(read(SHOP), **as_it_stands) != PAID


def test_the_question_on_the_command_line():
    words = [SHOP, "--basket-column", "Name", "--item-column", "Lineitem name"]
    words += ["--where", "Financial Status = paid"]
    assert suggestions(support.refusal(*words))[0] == "--fill-down 'Financial Status'"
    out = support.run(*words, "--fill-down", "Financial Status", "--itemsets", "/dev/stdout").stdout
    assert {"tea (3)", "jam (2)", "tea jam (2)"} <= set(out.splitlines())


def test_a_key_on_the_first_line_only():
    filled, as_it_stands = answers(SHOP, **LINES, basket_column="Id")
    assert counts(SHOP, **filled) == counts(SHOP, **LINES, basket_column="Name")
    assert "with Id filled down" in account(SHOP, **filled)
    assert counts(SHOP, **as_it_stands) == (4, {"tea": 2, "bun": 2})


def test_one_answer_settles_the_layout_too():
    assert counts(SHOP, **answers(SHOP, where="Financial Status = paid")[0]) == PAID


def test_a_second_column_is_asked_about():
    options = {**LINES, "basket_column": "Id", "where": "Financial Status = paid"}
    assert answers(SHOP, **options, fill_down=["Id"])[0]["fill_down"] == ["Financial Status"]


def test_long_names_are_not_taken_for_lists():
    path = EXPORTS / "first-line-long-names.csv"
    filled, _ = answers(path, basket_column="Name", item_column="Item", where="Status = paid")
    assert counts(path, **filled) == counts(path, basket_column="Name", item_column="Item")


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("column", ["order", "status"])
def test_the_pattern_is_found_below_the_sample(tmp_path, monkeypatch, kind, column):
    rows = [{"order": str(n), "status": "paid", "item": "tea"} for n in range(30_000)]
    for at in (29_000, 25_000):
        rows.insert(at + 1, rows[at] | {"status": None, column: None, "item": "jam"})
    path = filling.write(tmp_path / f"in.{kind}", rows, list(rows[0]))
    monkeypatch.setattr("parallel_arm.readers.columnar.parquet.BATCH_ROWS", 7000)
    filled, _ = answers(path, **LONG, where="status = paid")
    assert counts(path, **filled) == (30_000, {"tea": 30_000, "jam": 2})


def test_a_customer_on_the_first_line_only():
    orders = {"order": ["S1", None, "S2", None, "S3", None], "item": list("abcdef")}
    frame = pd.DataFrame(orders | {"customer": ["Li", None, "Bo", None, "Li", None]})
    filled, _ = answers(frame, basket_column="customer", item_column="item")
    assert counts(frame, **filled) == tally(["abef", "cd"])


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_cells_that_are_merely_unknown_are_not_asked_about(is_shuffled):
    rng = random.Random(0)
    rows = [
        {"order": None if n // 3 % 4 == 1 else str(n // 3), "item": f"i{rng.randrange(9)}"}
        | {"status": rng.choice(["paid", None])}
        for n in range(6000)
    ]
    rows = rng.sample(rows, len(rows)) if is_shuffled else rows
    for where in ([], ["status = paid"]):
        expected = tally(filling.meant(rows, ["order"], where, []))
        assert counts(filling.table_of(rows), **LONG, where=where) == expected


def test_online_retail_by_its_customers():
    path = support.public_data("wild/online-retail-joined.csv.gz")
    assert counts(path, basket_column="CustomerID", item_column="StockCode")[0] == 4372


@pytest.mark.parametrize("seed", range(100, 130))
def test_against_a_plain_loop(tmp_path, monkeypatch, seed):
    rows, options = filling.random_case(rng := random.Random(seed))
    rows += [dict(zip(filling.COLUMNS, ["A", "last", "paid", "Peru", "i1"], strict=True))]
    paths = filling.write_files(rng, rows, tmp_path, seed)
    filling.small_blocks(monkeypatch, seed)
    if baskets := filling.meant(rows, **options):
        assert counts(paths, **options) == tally(baskets)
    else:
        with pytest.raises(InputError, match="keeps none"):
            counts(paths, **options)


def test_lists_of_items_in_rows_that_wait():
    items = [["a"], ["b", "c"], None, ["d", "e"], ["f"]]
    table = pa.table({"order": [1, 2, 1, 1, 2], "ok": [1, 0, None, None, None], "item": items})
    assert counts(table, **LONG, where="ok = 1", fill_down="ok") == tally(["ade"])


def test_a_bad_cell_in_a_row_that_waited_names_its_basket():
    table = pa.table({"order": [1, 2, 1], "ok": [1, 1, None], "n": ["1", "2", "many"]})
    with pytest.raises(InputError, match=r"in the basket '1': .*'many'"):
        mine(
            table, basket_column="order", item_column="n", where=["ok = 1", "n > 0"], fill_down="ok"
        )


def test_every_call_that_reads_takes_it(tmp_path):
    options = {**LINES, "basket_column": "Id", "fill_down": "Id"}
    result = mine(SHOP, **options, confidence=0.5, checkpoint=tmp_path)
    assert result.score(SHOP, **options).rules["count"].equals(result.rules["count"])
    assert set(result.recommend_all(SHOP, **options)["basket"].to_pylist()) == {"903", "904"}
    assert parallel_arm.preview(SHOP, **options)["itemsets"].to_pylist()[-1] == 6
    other = options | {"fill_down": None, "no_fill_down": "Id"}
    with pytest.raises(InputError, match="read another way"):
        mine(SHOP, **other, confidence=0.5, checkpoint=tmp_path)
