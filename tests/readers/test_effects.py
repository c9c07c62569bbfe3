"""No option for reading is ignored: it changes the result, or it is refused."""

import filling
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from reading import counts, tally

from parallel_arm import InputError, mine
from parallel_arm.model.options import Reading, flag

LINES = [("1", "Tea", "2"), ("1", "jam", "3"), ("2", "Tea", "1"), ("2", "rye", "1")]
NAMES = ("order", "item", "qty")
ROWS = [dict(zip(NAMES, line, strict=True)) for line in LINES]
LONG = {"basket_column": 1, "item_column": 2}
TEXT, BOOK, ARFF, JSON = {"csv", "csv.gz"}, {"xlsx"}, {"arff"}, {"jsonl"}
FILES = {*filling.FILES, "arff"}
BASKETS = {
    "lists": lambda: [["Tea"], ["Tea", "jam"]],
    "series": lambda: pd.Series([["Tea"], ["Tea", "jam"]]),
    "groups": lambda: pd.DataFrame(ROWS).groupby("order")["item"],
    "matrix": lambda: np.eye(3),
    "sparse": lambda: scipy.sparse.eye_array(3),
}
TABLES = {*FILES, *filling.FRAMES, "frames", "rows"}

# An option's value, and the inputs that take it. Tables are read in long form, or else as a table.
SERVED = {
    "sep": (",", TEXT),
    "encoding": ("latin-1", TEXT | JSON | ARFF),
    "header": (True, TEXT | BOOK | {"rows", "lists", "series"}),
    "sheet": ("Sheet1", BOOK),
    "node_local": (True, FILES),
    "keep_empty": (True, TEXT | BOOK | JSON),
    "drop_column": (3, TABLES),
    "where": ("3 > 1", TABLES),
    "fill_down": (1, TABLES),
    "no_fill_down": (1, TABLES),
    "basket_column": (1, TABLES),
    "item_column": (2, TABLES),
    "date_format": ("%d/%m/%Y", set()),
    "lookup_key": (1, set()),
    "lookup_label": (2, set()),
}
TESTED_BELOW = {"layout", "split", "lookup", "fold_case"}


def held(kind, folder):
    table, path = filling.table_of(ROWS, NAMES), folder / f"in.{kind}"
    if kind == "arff":
        header = "".join(f"@attribute {name} string\n" for name in NAMES)
        path.write_text(f"@relation r\n{header}@data\n" + "\n".join(map(",".join, LINES)))
        return path
    if kind in FILES:
        return filling.write(path, ROWS, NAMES)
    others = {"frames": lambda: [table[:1], table[1:]], "rows": lambda: [NAMES, *LINES], **BASKETS}
    return others[kind]() if kind in others else filling.FRAMES[kind](table)


def test_every_option_is_in_the_table():
    assert {*SERVED, *TESTED_BELOW, "bins"} == set(Reading._fields)


@pytest.mark.parametrize("kind", sorted({*TABLES, *BASKETS}))
def test_an_option_is_served_or_refused(tmp_path, kind):
    data = held(kind, tmp_path)
    for name, (value, served) in SERVED.items():
        base = {"layout": "table"} if name in ("keep_empty", "drop_column") else LONG
        options = {**(base if kind in TABLES else {}), name: value}
        if kind in served:
            assert counts(data, **options)[0], name
        else:
            with pytest.raises(InputError) as refusal:
                counts(data, **options)
                pytest.fail(f"{name} was ignored")
            said = str(refusal.value).replace("_", "-")
            assert flag(name)[2:] in said or kind in BASKETS, said


@pytest.mark.parametrize("kind", sorted(TABLES))
def test_an_option_that_the_others_leave_idle(tmp_path, kind):
    data, other = held(kind, tmp_path), tmp_path / "other.csv"
    other.write_text("oat,grain\nfig,fruit\n")
    for options, message in [
        ({**LONG, "keep_empty": True}, "--keep-empty has no effect"),
        ({"layout": "table", "keep_empty": True, "where": "3 > 1"}, "--keep-empty has no effect"),
        ({**LONG, "drop_column": 3}, "--drop-column has no effect"),
        ({"item_column": [2, 3], "drop_column": 1}, "--drop-column has no effect"),
        ({"basket_column": 1, "drop_column": 1}, "both read and in --drop-column"),
        ({**LONG, "where": "3 > 1", "date_format": "%d/%m/%Y"}, "--date-format has no effect"),
        ({**LONG, "lookup": other}, "--lookup .* has no effect.*'Tea'"),
        ({**LONG, "fill_down": 3}, "--fill-down has no effect on column"),
        ({**LONG, "no_fill_down": 3}, "--no-fill-down has no effect on column"),
        ({**LONG, "fill_down": 1, "no_fill_down": 1}, "is in both"),
        ({"layout": "table", "fill_down": 1}, "--fill-down is for the lines of one basket"),
    ]:
        with pytest.raises(InputError, match=message):
            mine(data, **options)
    assert counts(data, item_column=2, drop_column=3, fold_case=True) == tally(
        [["tea", "jam"], ["tea", "rye"]]
    )


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (BASKETS["lists"](), {"split": "list"}),
        (BASKETS["matrix"](), {"split": ";"}),
        (BASKETS["sparse"](), {"layout": "table"}),
        (pd.DataFrame({"a": [True], "b": [False]}), {"split": ";"}),
    ],
)
def test_cells_that_cannot_be_split_or_laid_out(data, options):
    with pytest.raises(InputError, match=r"no .*effect"):
        mine(data, **options)


def test_one_file_that_an_option_serves_is_enough(tmp_path):
    both = [held(kind, tmp_path) for kind in ("parquet", "csv", "xlsx")]
    assert counts(both, **LONG, sep=",", sheet="Sheet1", encoding="latin-1")[0] == 2
    (tmp_path / "names.csv").write_bytes("Tea,thé\n".encode("latin-1"))
    for data in (both[0], pd.DataFrame(ROWS)):
        found = counts(data, **LONG, lookup=tmp_path / "names.csv", encoding="latin-1")
        assert found[1]["thé"] == 2


def test_a_question_says_when_its_answer_leaves_an_option_idle(tmp_path):
    path = filling.write(tmp_path / "in.csv", [row | {"x": "y"} for row in ROWS], [*NAMES, "x"])
    with pytest.raises(InputError, match=r"--item-column item .*leave --drop-column out"):
        mine(path, drop_column="x")
