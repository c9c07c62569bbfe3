"""`--split`, several item columns, `--where` and `--lookup`, on files and frames alike."""

import csv
import json
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import support
from reading import EXPORTS, account, counts, tally

from parallel_arm import InputError, mine

SALES = {
    "order": [1, 1, 2, 2, 3, 4],
    "item": ["tea", "jam", "tea", "rye", "oat", "fig"],
    "qty": [2, -1, 10, None, 0, 9],
    "day": [
        "2011-01-31 08:00:00",
        "2011-01-31 09:30:00",
        "2011-02-01",
        "2010-12-31",
        None,
        "2011-02-02",
    ],
    "land": ["France", "france", "Peru", None, "France", "Côte"],
    "tags": ["a;b", "b; c", None, "c", "a;;d;", "e"],
}
LONG = {"basket_column": "order", "item_column": "item"}


def write_csv(path, columns):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


@pytest.fixture(params=["csv", "parquet", "jsonl", "pandas", "polars"])
def holding(request, tmp_path):
    """Return a function that puts some columns into one kind of container."""

    def hold(columns):
        path, table = tmp_path / f"in.{request.param}", pa.table(columns)
        if request.param == "csv":
            write_csv(path, columns)
        elif request.param == "parquet":
            pq.write_table(table, path, 2)
        elif request.param == "jsonl":
            path.write_text("\n".join(map(json.dumps, table.to_pylist())))
        else:
            return {"pandas": pd, "polars": pl}[request.param].DataFrame(columns)
        return path

    return hold


def test_conditions(holding):
    data = holding(SALES)
    for where, kept in {
        "qty > 2": "tea fig",
        "qty>=2.0": "tea fig",
        "qty <= 0": "jam oat",
        "qty = 1e1": "tea",
        "qty != 2": "jam tea rye oat fig",
        "3 < -0.5": "jam",
        "land = France": "tea oat",
        "LAND == 'Co\u0302te'": "fig",
        "land != France": "jam tea rye fig",
        'land > "G"': "jam tea",
        "land ~ (?i)^fr": "tea jam oat",
        "land !~ r": "rye fig",
        "day = 2011-01-31": "tea jam",
        "day <= 2011-01-31": "tea jam rye",
        "day > 2011-01-31T09:00": "jam tea fig",
        "day >= 2011-02-02 00:00:00": "fig",
    }.items():
        assert set(counts(data, **LONG, where=where)[1]) == set(kept.split()), where
    assert counts(data, **LONG, where=["qty > 0", "land = France"]) == (1, {"tea": 1})
    assert "3 row(s) that fail --where" in account(data, **LONG, where="qty > 0")


def test_a_cell_that_cannot_be_compared(holding):
    data = holding(SALES | {"qty": ["1", "2", "3", "4", "many", "6"]})
    with pytest.raises(InputError, match=r"(line 6|jsonl, line 5|row 5): .*'qty > 2'.*'many'"):
        mine(data, **LONG, where=["order > 1", "qty > 2"])
    assert counts(data, **LONG, where=["qty > 2", "qty != many"])[0] == 2


def test_numbers_and_dates_as_people_write_them(tmp_path):
    def kept(cells, where, **options):
        columns = {"order": range(len(cells)), "item": "abcd"[: len(cells)], "x": cells}
        path = write_csv(tmp_path / "in.csv", columns)
        return "".join(sorted(counts(path, **LONG, where=where, **options)[1]))

    assert kept(["2,55", "+0,5", "1,234", ".9"], "x > 1") == "ac"
    with pytest.raises(InputError, match=r"line 3: .*'1,234'"):
        kept(["2,55", "1,234"], "x > 100")
    assert kept([2**62, 2**62 + 1], f"x = {2**62 + 1}") == "b"
    assert kept(["007", "7"], 'x = "007"') == "a"
    assert kept(["TRUE", "false"], "x = True") == "a"
    assert kept(["2011-01-31T23:00:00+05:00", "2011-02-01 00:00:00Z"], "x < 2011-02-01") == "a"
    dates = ["1/12/2010", "13/01/2011"]
    for bound in ("2011-01-01", "1/1/2011"):
        assert kept(dates, f"x > {bound}", date_format="%d/%m/%Y") == "b"
    with pytest.raises(InputError, match=r"line 2: .*--date-format"):
        kept(dates, "x > 2011-01-01")
    with pytest.raises(InputError, match="line 3"):
        kept(dates, "x > 2011-01-01", date_format="%m/%d/%Y")


def test_typed_times_are_compared():
    times = pd.to_datetime(["2011-01-31 23:00", "2011-02-01 01:00"]).as_unit("ns")
    for zoned in (times, times.tz_localize("Asia/Tokyo"), times.date):
        frame = pd.DataFrame({"items": [["a"], ["b"]], "at": zoned})
        assert counts(frame, where="at >= 2011-02-01") == (1, {"b": 1})


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("qty", "COLUMN OP VALUE"),
        ("qty >", "value is missing"),
        ("qty => 1", "no operator =>"),
        ("qty <> 1", "no operator <>"),
        ("qty > 0 and order > 1", "Repeat --where"),
        ("land != Peru and qty > 1", "Repeat --where"),
        ("day > 1/2/2011", "nor a date"),
        ("land ~ (", "Invalid regular expression"),
        ("qyt > 0", "no column 'qyt'. Did you mean 'qty'"),
        ("land = Chile", "keeps none of the 6 row"),
    ],
)
def test_a_bad_condition(tmp_path, where, message):
    with pytest.raises(InputError, match=message):
        mine(write_csv(tmp_path / "in.csv", SALES), **LONG, where=where)


def test_conditions_in_the_other_layouts(holding):
    columns = {"land": ["x", "y", "x"], "a": [1, 1, 0], "b": [0, 1, 1]}
    options = {"where": "land = x", "drop_column": "land"}
    assert counts(holding(columns), layout="onehot", **options) == tally(["a", "b"])
    assert counts(holding(columns), layout="table", **options) == tally(
        [["a=1", "b=0"], ["a=0", "b=1"]]
    )


def test_a_filter_that_leaves_nothing_of_a_column_that_cannot_be_read():
    with pytest.raises(InputError, match="keeps none"):
        mine(pa.table({"id": [1], "tags": [["tea"]]}), where="id > 1", layout="onehot")


def test_a_condition_on_a_column_that_ragged_baskets_may_lack(tmp_path):
    (tmp_path / "in.dat").write_text("a b c\na\nb c\nb\n")
    assert counts(tmp_path / "in.dat", where="3 != c") == tally(["a", "bc", "b"])


def test_split_and_several_columns(holding):
    data = holding(SALES)
    assert counts(data, item_column="tags", split=";") == tally(["ab", "bc", "", "c", "ad", "e"])
    assert counts(data, split=";") == counts(data, item_column="tags", split=";")
    by_order = counts(data, basket_column="order", item_column="tags", split=";")
    assert by_order == tally(["abc", "c", "ad", "e"])
    both = {"item_column": ["tags", "item"], "split": ";", "where": "order < 3"}
    first = ["tags=a", "tags=b", "item=tea"], ["tags=b", "tags=c", "item=jam"]
    second = ["item=tea"], ["tags=c", "item=rye"]
    assert counts(data, **both) == tally([*first, *second])
    assert counts(data, basket_column="order", **both) == tally(
        [[*a, *b] for a, b in (first, second)]
    )


def test_no_item_column_is_dropped():
    found = counts(
        EXPORTS / "two-item-columns.csv", basket_column="order", item_column=["item", "day"]
    )
    assert found == (2, {"item=tea": 2, "item=jam": 2, "day=Mon": 2})


@pytest.mark.parametrize("seed", range(6))
def test_lists_read_as_they_were_written(tmp_path, seed):
    rng = random.Random(seed)
    pieces = ["a", "é", "😀", "x" * 70, ",", "'", '"', "\\", "]", "[", " ", "\n", ";"]
    baskets = [
        [f"<{''.join(rng.choices(pieces, k=rng.randrange(4)))}>" for _ in range(rng.randrange(4))]
        for _ in range(40)
    ]
    for write in (json.dumps, repr, lambda b: repr(tuple(b)), lambda b: str(np.array(b, object))):
        path = write_csv(tmp_path / "in.csv", {"id": range(40), "goods": map(write, baskets)})
        assert counts(path, item_column="goods", split="list") == tally(baskets)
    plain = [[label.replace(";", "") for label in basket] for basket in baskets]
    assert counts([";".join(basket) for basket in plain], split=";") == tally(plain)


def test_a_list_beside_a_plain_column(holding):
    data = holding({"tags": ["[1, null]", "{tea, whole milk}"], "who": ["O'Neil", "Li"]})
    expected = [["tags=1", "who=O'Neil"], ["tags=tea", "tags=whole milk", "who=Li"]]
    assert counts(data, item_column=["tags", "who"], split="list") == tally(expected)


@pytest.mark.parametrize(
    "cell", ["tea", "['a', 'b", "['a'b]", "[['a']]", "{'a': 1}", "[1 2]", "['\\x']", "["]
)
def test_a_cell_that_is_no_list(tmp_path, cell):
    path = write_csv(tmp_path / "in.csv", {"id": [1, 2], "goods": ["['a']", cell]})
    with pytest.raises(InputError, match="line 3: --split list cannot read"):
        mine(path, item_column="goods", split="list")


KINDS = {
    "name": ["tea", "jam", "rye", "oat", "tea", "ale"],
    "kind": ["drink", "food", "food", None, "drink", "drink"],
}


def test_lookup(holding, tmp_path):
    data, table = holding(SALES), write_csv(tmp_path / "kinds.csv", KINDS)
    expected = tally([["drink", "food"], ["drink", "food"], ["oat"], ["fig"]])
    assert counts(data, **LONG, lookup=table) == expected
    assert "2 item(s) have none" in account(data, **LONG, lookup=table)
    pq.write_table(
        pa.table({"n": range(6), "item": KINDS["name"], "kind": KINDS["kind"]}),
        wide := tmp_path / "k.parquet",
    )
    named = {"lookup": wide, "lookup_key": "item", "lookup_label": "kind"}
    assert counts(data, **LONG, **named) == expected
    found = counts(
        data, basket_column="order", item_column=["item", "land"], where="order = 2", **named
    )
    assert found == tally([["item=drink", "item=food", "land=Peru"]])


@pytest.mark.parametrize("text", ["colour,name\nr,red\ng,green\n", "colour=r,colour=red\n"])
def test_a_lookup_s_header_names_the_column_that_it_serves(holding, tmp_path, text):
    (table := tmp_path / "colours.csv").write_text(text)
    data = holding({"colour": ["r", "b"], "size": ["r", "l"]})
    expected = tally([["colour=red", "size=r"], ["colour=b", "size=l"]])
    assert counts(data, layout="table", lookup=table) == expected


def test_a_bad_lookup(tmp_path):
    table = write_csv(tmp_path / "kinds.csv", KINDS | {"aisle": range(6)})
    for options, message in [
        ({}, "(?s)kinds.csv: .* 3 column.*--lookup-key and --lookup-label"),
        ({"lookup_key": "name", "lookup_label": "knid"}, "kinds.csv has no column 'knid'"),
        (
            {"lookup_key": "name", "lookup_label": 3},
            "kinds.csv: the key 'tea' has two labels, '0' and '4'",
        ),
    ]:
        with pytest.raises(InputError, match=message):
            mine([["tea"]], lookup=table, **options)


def test_the_lookup_is_not_overwritten(tmp_path):
    table = write_csv(tmp_path / "kinds.csv", KINDS)
    with pytest.raises(InputError, match="is also an input"):
        mine([["tea"]], lookup=table, rules=table)


def test_no_option_drops_a_repeat():
    assert "--lookup is given twice" in support.refusal("in.csv", "--lookup", "a", "--lookup", "b")


def test_all_of_it_on_ranks(tmp_path):
    rng = random.Random(0)
    rows = [
        (rng.randrange(300), rng.sample(range(900), 3), rng.randrange(-1, 5)) for _ in range(999)
    ]
    orders, items, quantities = zip(*rows, strict=True)
    cells = ["|".join(map(str, some)) for some in items]
    data = write_csv(tmp_path / "in.csv", {"order": orders, "item": cells, "qty": quantities})
    kinds = {"id": [*range(800), 5], "kind": [f"kind {n % 90}" for n in [*range(800), 5]]}
    options = {
        **LONG,
        "split": "|",
        "where": "qty > 0",
        "lookup": write_csv(tmp_path / "k.csv", kinds),
    }
    baskets = {}
    for order, some, quantity in rows:
        if quantity > 0:
            baskets.setdefault(order, []).extend(
                f"kind {n % 90}" if n < 800 else str(n) for n in some
            )
    result = mine(data, **options, ranks=3, min_count=1, max_length=1)
    found = {label: count for (label,), count in support.sets_of(result.itemsets).items()}
    assert (result.stats["transactions"], found) == tally(list(baskets.values()))
    assert f"{sum(map(str.isdigit, found))} item(s) have none" in str(result.stats["input"])
    kinds["kind"][-1] = "another"
    write_csv(tmp_path / "k.csv", kinds)
    assert "key '5' has two labels" in support.refusal(
        data, "--item-column", "item", "--split", "|", "--lookup", tmp_path / "k.csv", ranks=3
    )


def test_online_retail_without_its_cancellations():
    stats = mine(
        support.public_data("wild/online-retail-joined.csv.gz"),
        basket_column="InvoiceNo", item_column="Description",
        where=["Quantity > 0", "UnitPrice > 0"], support="1%", confidence="50%",
    ).stats  # fmt: skip
    assert (stats["transactions"], stats["itemsets"], stats["rules"]) == (19_960, 1_902, 897)


def test_the_complete_journey_by_category_equals_a_join_in_pandas():
    lines, products = (
        support.public_data(f"wild/journey-{n}.parquet") for n in ("transactions", "products")
    )
    ours = mine(
        lines, basket_column="basket_id", item_column="product_id", support="0.5%",
        lookup=products, lookup_key="product_id", lookup_label="product_category",
    )  # fmt: skip
    frame = pd.read_parquet(lines).merge(pd.read_parquet(products), "left", "product_id")
    frame["item"] = (
        frame["product_category"].astype("string").fillna(frame["product_id"].astype("string"))
    )
    theirs = mine(frame, basket_column="basket_id", item_column="item", support="0.5%")
    assert ours.rules.num_rows and ours.rules.equals(theirs.rules)
    assert ours.itemsets.equals(theirs.itemsets)
