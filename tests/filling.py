"""Random exports with cells left empty, and the baskets that they mean."""

import csv
import gzip
import json
import random

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

COLUMNS = ("shop", "order", "status", "land", "item")
FILES = ("csv", "csv.gz", "parquet", "xlsx", "jsonl")
FRAMES = {"pandas": pa.Table.to_pandas, "polars": pl.from_arrow, "arrow": lambda table: table}
TESTS = {
    "status = paid": lambda row: row["status"] == "paid",
    "status != refunded": lambda row: row["status"] != "refunded",
    "land = Peru": lambda row: row["land"] == "Peru",
    "item != i0": lambda row: row["item"] != "i0",
}


def random_case(rng):
    """Return rows and options. Some baskets are long, and some come back further down."""
    rows, emptiness = [], rng.choice([0.3, 0.9, 1])
    for _ in range(rng.choice([2, 10, 40])):
        order = {
            "shop": rng.choice("AB"),
            "order": rng.choice(["#", "a long order number "]) + str(rng.randrange(12)),
            "land": rng.choice(["Peru", "Chad\nSouth", None]),
        }
        for line in range(rng.choice([1, 2, 3, 4, 90 if rng.random() < 0.2 else 2])):
            row = order | {"status": rng.choice(["paid", "paid", "refunded"])}
            for name in row:
                if rng.random() < (emptiness if line else 0.1):
                    row[name] = None
            rows.append(row | {"item": f"i{rng.randrange(9)}"})
    keys = rng.choice([["order"], ["order"], ["shop", "order"]])
    where = rng.sample(sorted(TESTS), rng.randrange(3))
    used = list(dict.fromkeys([*keys, *(text.split()[0] for text in where)]))
    filled = [name for name in used if rng.random() < 0.8] or keys
    rng.shuffle(filled)
    if "order" not in filled:
        for above, row in zip(rows, rows[1:], strict=False):  # noqa: RUF007
            row["order"] = row["order"] or (above["order"] if rng.random() < 0.9 else None)
    return rows, {
        "basket_column": keys, "item_column": "item", "where": where, "fill_down": filled,
        "no_fill_down": [name for name in used if name not in filled],
    }  # fmt: skip


def meant(rows, basket_column, where, fill_down, **_):
    baskets, last = {}, {}
    for row in map(dict, rows):
        for name in sorted(fill_down, key=lambda name: name not in basket_column):
            key = tuple(row[column] for column in basket_column)
            scope = name if name in basket_column else (name, key)
            row[name] = last[scope] = row[name] or last.get(scope)
        key = tuple(row[column] for column in basket_column)
        if all(key) and all(TESTS[text](row) for text in where):
            baskets.setdefault(key, []).append(row["item"])
    return list(baskets.values())


def cut(rng, rows, parts):
    cuts = sorted(rng.randint(0, len(rows)) for _ in range(parts - 1))
    return [rows[a:b] for a, b in zip([0, *cuts], [*cuts, len(rows)], strict=True)]


def table_of(rows, names=COLUMNS):
    return pa.Table.from_pylist(rows, pa.schema((name, pa.string()) for name in names))


def write(path, rows, names):
    cells = [[row[name] for name in names] for row in rows]
    if path.suffix == ".parquet":
        pq.write_table(table_of(rows, names), path, 7)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    elif path.suffix == ".xlsx":
        pd.DataFrame(cells, columns=names).to_excel(path, index=False)
    else:
        with (gzip.open if path.suffix == ".gz" else open)(path, "wt", newline="") as file:
            csv.writer(file).writerows([names, *cells])
    return path


def write_files(rng, rows, folder, seed):
    """Write the rows as a few files, whose names do not say their sizes."""
    kinds = rng.choice([[FILES[seed % len(FILES)]]] * 3 + [FILES])
    return [
        write(folder / f"{seed}-{n}.{rng.choice(kinds)}", part, rng.sample(COLUMNS, len(COLUMNS)))
        for n, part in enumerate(cut(rng, rows, rng.choice([1, 1, 3])))
        if part
    ]


def small_blocks(monkeypatch, seed):
    from parallel_arm.readers.text.byte_stream import ByteStream

    rng = random.Random(seed)
    size, rows = rng.choice([(64, 1), (300, 5), (1 << 20, 1 << 16)])
    lines = ByteStream.lines

    def short_lines(stream, start, stop, wanted=size):
        return lines(stream, start, stop, wanted)

    monkeypatch.setattr(ByteStream, "lines", short_lines)
    for name, value in {
        "columnar.jsonl.BLOCK_BYTES": size,
        "columnar.parquet.BATCH_ROWS": rows,
        "columnar.arrow.BATCH_ROWS": rows,
        "shares._LEAST_CLAIM_BYTES": 40,
    }.items():
        monkeypatch.setattr(f"parallel_arm.readers.{name}", value)
    monkeypatch.setattr("parallel_arm.shuffle.buckets._BUCKET_BYTES", rng.choice([1500, 1 << 20]))
