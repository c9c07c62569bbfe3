"""Rows from SQL, and frames that come a few at a time."""

import csv
import io
import random
import sqlite3
import weakref
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import support
from reading import answers, counts, tally

from parallel_arm import InputError, mine

RNG = random.Random(0)
BASKETS = [RNG.sample(["tea", "jam", "rye", "oat", "fig"], RNG.randint(1, 4)) for _ in range(300)]
ROWS = [(number + 1, item) for number, basket in enumerate(BASKETS) for item in basket]
FRAME = pd.DataFrame(ROWS, columns=["bill", "good"])
LONG = {"basket_column": "bill", "item_column": "good"}


@pytest.fixture
def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        FRAME.to_sql("sales", connection, index=False)
        yield connection


@pytest.mark.parametrize("factory", [None, sqlite3.Row, lambda _, row: list(row)])
@pytest.mark.parametrize("columns", ["*", "'T' || bill, good", "bill, good, 1.5 * rowid"])
def test_rows_of_sql_are_asked_about(database, factory, columns):
    database.row_factory = factory
    rows = database.execute(f"select {columns} from sales").fetchall()
    assert counts(rows, **answers(rows)[0]) == tally(BASKETS)


def test_a_cursor_and_a_few_rows(database):
    with pytest.raises(InputError, match="--basket-column 1 --item-column 2"):
        mine(database.execute("select * from sales"))
    few = [(1, "tea"), (1, "jam"), (2, "tea")]
    assert counts(few, **answers(few)[0]) == tally([["tea", "jam"], ["tea"]])


def test_baskets_of_two_items_have_a_way_in():
    pairs = [random.Random(seed).sample(range(40), 2) for seed in range(50)]
    assert {"layout": "baskets"} in answers(pairs)
    for data in (map(set, pairs), pd.Series(pairs)):
        assert counts(data) == counts(pairs, layout="baskets") == tally(pairs)


def test_a_header_among_the_rows():
    rows = list(csv.reader(io.StringIO(FRAME.to_csv(index=False))))
    for options in (LONG, {"layout": "long"}, {"basket_column": 1, "header": True}):
        assert counts(rows, **options) == tally(BASKETS)
    assert counts([["order", "item"], *rows[1:]]) == tally(BASKETS)
    assert counts(rows, layout="long", header=False)[0] == len(BASKETS) + 1


def pieces(size):
    return (FRAME[start : start + size] for start in range(0, len(FRAME), size))


TABLE = pa.table(FRAME)
SEVERAL = {
    "pandas": lambda: [FRAME[:0], FRAME[:1], FRAME[1:700], FRAME[700:][["good", "bill"]]],
    "read_csv": lambda: pd.read_csv(io.StringIO(FRAME.to_csv(index=False)), chunksize=7),
    "polars": lambda: (pl.from_pandas(piece) for piece in pieces(100)),
    "lazy": lambda: tuple(pl.from_pandas(piece).lazy() for piece in pieces(400)),
    "tables": lambda: [TABLE[:5], TABLE[5:]],
    "batches": lambda: iter(TABLE.to_batches(50)),
    "reader": lambda: TABLE.to_reader(50),
    "mixed": lambda: [FRAME[:9].astype({"bill": float}), TABLE[9:50], FRAME[50:].astype(str)],
}


@pytest.mark.parametrize("kind", SEVERAL)
def test_frames_are_one_database(kind):
    assert counts(SEVERAL[kind](), **LONG) == tally(BASKETS)
    assert counts(SEVERAL[kind](), **answers(SEVERAL[kind]())[0]) == tally(BASKETS)


def test_read_sql_in_chunks(database):
    chunks = pd.read_sql("select * from sales", database, chunksize=64)
    assert counts(chunks, **LONG) == tally(BASKETS)


def test_frames_on_local_ranks():
    support.launcher(3)
    blanked = FRAME.assign(bill=FRAME["bill"].mask(FRAME["bill"].duplicated()))
    chunks = (blanked[start : start + 99] for start in range(0, len(FRAME), 99))
    assert counts(chunks, **LONG, fill_down="bill", ranks=3) == tally(BASKETS)


def test_earlier_frames_are_let_go():
    alive = []

    def frames():
        for _ in range(5):
            assert sum(seen() is not None for seen in alive) <= 2
            alive.append(weakref.ref(numbers := np.arange(600)))
            yield pa.table({"bill": numbers, "good": numbers % 2})

    assert counts(frames(), **LONG) == (600, {0: 300, 1: 300})


def test_one_frame_s_values_do_not_choose_the_layout():
    ones = pd.DataFrame({"a": [1, 0], "b": [1, 1], "c": [0, 1]})
    assert counts([ones, ones[["b", "c"]].rename(columns={"c": "d"})]) == tally(
        ["ab", "bc", "b", "bd"]
    )
    assert counts([ones, 5 * ones], layout="table")[1]["a=5"] == 1


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([FRAME, ["tea"]], "both frames and a list"),
        (
            [FRAME, FRAME.rename(columns={"good": "x"})],
            f"row {len(FRAME) + 1} has no column 'good'",
        ),
        ([FRAME[:0]], "no transactions"),
    ],
)
def test_frames_that_do_not_fit(data, message):
    with pytest.raises(InputError, match=message):
        mine(data, **LONG)


def test_a_frame_among_baskets():
    with pytest.raises(InputError, match="both frames and a basket"):
        mine([["tea"], FRAME])


@pytest.mark.parametrize("convert", [np.array, scipy.sparse.csr_array, pd.DataFrame])
def test_a_matrix_may_be_called_one_hot(convert):
    assert counts(convert([[1, 0, 1], [0, 1, 1]]), layout="onehot") == tally([[0, 2], [1, 2]])
