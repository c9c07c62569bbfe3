"""Result files, and reading them back."""

import csv
import gzip
import json
import random
import re

import numpy as np
import oracle
import pyarrow.parquet as pq
import pytest
import support
from support import FIVE_ROWS

from parallel_arm import InputError, LimitError, load, mine
from parallel_arm.model.labels import Strings
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.meter import STATS_VERSION
from parallel_arm.writers.labels import Labels
from parallel_arm.writers.lines import LineFormatter

FORMATS = ["txt", "csv", "jsonl", "parquet"]
AWKWARD = [
    "a,b",
    'x"y',
    "007",
    "NA",
    "é",
    "=1+1",
    "->",
    "a -> b",
    "(2)",
    "two\nlines",
    "a;@b",
    "back\\slash",
    "-5",
    "l" * 300,
]
FIXTURES = support.ROOT / "tests" / "fixtures"


def same_table(loaded, table):
    assert loaded.num_rows == table.num_rows > 0
    for name in loaded.column_names:
        ours, theirs = loaded[name].to_pylist(), table[name].to_pylist()
        if isinstance(ours[0], list):
            assert list(map(sorted, ours)) == list(map(sorted, theirs))
        else:
            assert ours == pytest.approx(theirs, rel=1e-6 if name == "confidence" else 1e-13)


@pytest.mark.parametrize("extension", FORMATS)
def test_every_format_reloads_to_the_same_labels(tmp_path, extension):
    baskets = [AWKWARD[at : at + 4] for at in range(len(AWKWARD))]
    options = {"min_count": 1, "confidence": 0.5, "measures": "all"}
    paths = {name: tmp_path / f"{name}.{extension}" for name in ("itemsets", "rules")}
    in_memory, on_disk = mine(baskets, **options), mine(baskets, **options, **paths)
    same_table(load(paths["itemsets"]), in_memory.itemsets)
    same_table(on_disk.rules, in_memory.rules)
    assert "conviction" in on_disk.rules.column_names


def test_lines_of_every_length_are_whole(tmp_path):
    """Perfect extensions are copied in blocks of fixed sizes, whose edges these labels cross."""
    for width in range(1, 72):
        labels = [letter * (width + at % 2) for at, letter in enumerate("abcdefghi")]
        baskets = [labels[:7], labels[:8], labels]
        mine(baskets, min_count=1, itemsets=tmp_path / "i.txt", no_rules=True)
        lines = [line.split() for line in (tmp_path / "i.txt").read_text().splitlines()]
        expected = oracle.frequent_sets(baskets, 1).items()
        assert sorted((sorted(line[:-1]), line[-1]) for line in lines) == sorted(
            (sorted(items), f"({count})") for items, count in expected if items
        )


@pytest.mark.parametrize("extension", ["txt", "csv", "jsonl"])
def test_no_label_can_become_a_formula(tmp_path, extension):
    mine([["=1+1", "a;=2", "b,+3", "@x", "-y"]], rules=tmp_path / f"r.{extension}")
    assert not re.search(
        r'(^|[,;\t ])"*[=+@-][^>]', (tmp_path / f"r.{extension}").read_text(), re.MULTILINE
    )


def test_the_formats_as_documented(tmp_path):
    for extension in FORMATS:
        files = {name: tmp_path / f"{name}.{extension}" for name in ("itemsets", "rules")}
        mine(
            support.FIVE_ROWS,
            confidence=0.5,
            measures=["conviction"] * (extension == "jsonl"),
            **files,
        )
    assert "1 3 6 (2)\n" in (tmp_path / "itemsets.txt").read_text()
    assert "1 3 -> 6 (2, 0.666667)\n" in (tmp_path / "rules.txt").read_text()
    rows = list(csv.reader((tmp_path / "rules.csv").read_text().splitlines()))
    assert (
        ",".join(rows[0])
        == "antecedent,consequent,count,antecedent_count,consequent_count,support,confidence,lift"
    )
    assert [
        '["1","3"]',
        '["6"]',
        "2",
        "3",
        "3",
        "0.4",
        "0.666666666666667",
        "1.11111111111111",
    ] in rows
    lines = (tmp_path / "rules.jsonl").read_text().splitlines()
    assert None in [json.loads(line, parse_constant=pytest.fail)["conviction"] for line in lines]
    metadata = json.loads(
        pq.read_table(tmp_path / "rules.parquet").schema.metadata[b"parallel_arm"]
    )
    assert (metadata["version"], metadata["stats"]["transactions"]) == (1, 5)


@pytest.mark.parametrize("extension", FORMATS)
def test_files_of_version_1_still_open(extension):
    result = mine(
        [["tea", "whole milk"], ["tea", "whole milk", "=x"], ["tea"]],
        confidence=0.5,
        measures="conviction",
    )
    same_table(load(FIXTURES / "v1" / f"itemsets.{extension}"), result.itemsets)
    same_table(load(FIXTURES / "v1" / f"rules.{extension}"), result.rules)


def test_numbers_are_spelled_as_python_reads_them():
    rng = random.Random(0)
    reals = [0.0, 1.0, 0.1, 1e-3, 1e-5, 10.0, 1e14, 1e15, 0.9999999999999999, 99999.99999999999]
    reals += [rng.choice([1, -1]) * rng.random() * 10 ** rng.randint(-200, 20) for _ in range(2000)]
    reals += [rng.random() * 10 ** rng.randint(-6, 16) for _ in range(2000)]
    counts = [rng.randrange(1 << rng.randint(1, 31)) for _ in reals]
    shares = [rng.randint(0, 999) / 999 for _ in reals]
    rows, text = (
        Rows(np.arange(len(reals) + 1, dtype=np.int32), np.zeros(len(reals), np.int32)),
        bytearray(),
    )
    marks = ["", "", "", " ", " ", "\n", "", "inf"]
    formatter = LineFormatter(Strings.of([" "]), marks, np.zeros(5, np.uint8), short=True)
    formatter.format(
        [rows, rows], np.array(counts, np.int32), np.array(shares + reals), text.extend
    )
    for line, count, share, real in zip(
        text.decode().splitlines(), counts, shares, reals, strict=True
    ):
        assert line.split()[:2] == [str(count), f"{share:.6f}"]
        assert json.loads(line.split()[2]) == pytest.approx(real, rel=2e-14, abs=0)


@pytest.mark.parametrize("extension", ["txt", "csv", "jsonl"])
def test_a_damaged_result_file_is_refused_by_its_line(tmp_path, monkeypatch, extension):
    monkeypatch.setattr("parallel_arm.results.parsing._BLOCK_SIZE", 500)
    path = tmp_path / f"rules.{extension}"
    whole = mine(FIVE_ROWS, rules=path).rules
    assert whole["antecedent"] == mine(FIVE_ROWS).rules["antecedent"]
    lines = path.read_text().splitlines()
    lines[200] = lines[200][:7]
    path.write_text("\n" + "\n".join(lines))
    with pytest.raises(InputError, match="line 202 "):
        load(path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.txt", "a -> b (3, 0.5, leverage=0.1)\na -> c (3, 0.5, lift=12.345)"),
        ("r.txt", "a (3)\na -> b (3, 0.5)"),
        ("r.csv", 'items,count\n"[""a"",null]",2'),
        ("r.jsonl", '{"items":["a"],"count":2,"support":0.5}\n{"items":["b"],"count":2}'),
    ],
)
def test_a_line_unlike_the_first_is_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="line 2 "):
        load(tmp_path / name)


def test_a_result_file_as_a_spreadsheet_or_gzip_leaves_it(tmp_path):
    expected = mine(FIVE_ROWS, rules=(path := tmp_path / "rules.csv")).rules
    with open(tmp_path / "saved.csv", "w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=";", lineterminator="\r")
        for row in csv.reader(path.read_text().splitlines()):
            writer.writerow([*(cell.replace(".", ",") for cell in row), "Remark"])
        writer.writerows([[""] * 9, [" "]])
    assert load(tmp_path / "saved.csv") == expected
    (tmp_path / "rules.csv.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert load(tmp_path / "rules.csv.gz") == expected


@pytest.mark.parametrize("extension", [None, "csv", "jsonl", "parquet"])
def test_the_items_of_a_set_are_in_label_order(tmp_path, extension):
    order = ["9", "10", "B", "a", "é"]
    baskets = [order[start:] for start in range(5)] + [["a", "é", "10"]] * 2
    paths = {name: tmp_path / f"{name}.{extension}" for name in ("itemsets", "rules") if extension}
    result = mine(baskets, min_count=1, confidence=0, **paths)
    for column in (result.itemsets["items"], *result.rules.columns[:2]):
        assert all(items == sorted(items, key=order.index) for items in column.to_pylist())
    assert support.sets_of(result.itemsets) == oracle.itemsets(baskets)


@pytest.mark.parametrize("size", [64, 128, 129])
def test_so_they_are_among_any_number_of_items(size):
    labels = Labels([str(size - 1 - item) for item in range(size)])
    rows = Rows(np.array([0, size, size + 2], np.int32), np.r_[:size, 0, 9].astype(np.int32))
    assert labels.sort(rows).items.tolist() == [*range(size), size - 10, size - 1]


@pytest.mark.parametrize("version", range(1, STATS_VERSION + 1))
def test_a_stored_stats_file_has_nothing_that_today_s_lacks(version):
    def fields(record):
        if isinstance(record, list):
            return set().union(*map(fields, record))
        items = record.items() if isinstance(record, dict) else []
        return {(key, *rest) for key, value in items for rest in fields(value) or [()]}

    old = json.loads((FIXTURES / f"v{version}/stats.json").read_text())
    new = mine(FIVE_ROWS, no_itemsets=True).stats
    assert fields(old) <= fields(new) and old["by_length"] == new["by_length"]
    assert (old["version"], new["version"]) == (version, STATS_VERSION)


def test_a_named_draft_is_removed_when_a_run_fails(tmp_path, monkeypatch):
    monkeypatch.setattr("os.O_TMPFILE", 0)
    with pytest.raises(LimitError):
        mine(FIVE_ROWS, rules=tmp_path / "rules.csv", max_results=100)
    assert not list(tmp_path.iterdir())
