import random

import pytest

from parallel_arm import load, mine
from parallel_arm.results import parsing, scanning

LABELS = ["a", "12", "a-3", "whole milk", "crème", "x" * 64, "y z" * 50, "(b)", "c,d"]


@pytest.mark.parametrize("extension", ["txt", "csv", "jsonl"])
@pytest.mark.parametrize("kind", ["itemsets", "rules"])
def test_the_scanner_reads_what_the_parser_does(tmp_path, monkeypatch, kind, extension):
    rng, path = random.Random(1), tmp_path / f"{kind}.{extension}"
    baskets = [rng.sample(LABELS, 5) for _ in range(12)]
    baskets += [["other"]] * 200_000 * (kind == "itemsets")  # for supports with exponents
    rules = {"confidence": 0.1, "measures": "leverage,conviction"} if kind == "rules" else {}
    mine(baskets, min_count=2, **{kind: path}, **rules)
    monkeypatch.setattr(parsing, "_BLOCK_SIZE", 5000)
    with monkeypatch.context() as patch:
        patch.setattr(parsing, "_parse_block", None)
        scanned = load(path)
    monkeypatch.setattr(scanning.Scanner, "scan", lambda *_: None)
    assert scanned.num_rows > 50 and scanned.equals(load(path))


@pytest.mark.parametrize(
    ("line", "items", "support"),
    [
        ('{"items":["a\\"b"],"count":1,"support":0.5}', ['a"b'], 0.5),
        ('{"items":["a"],"count":1,"support":0.12345678901234567891}', ["a"], 0.12345678901234568),
        ('{"items":["a"],"count":1,"support":1.5e-30}', ["a"], 1.5e-30),
        ('{"items": ["a", "b"], "count": 1, "support": 0.5}', ["a", "b"], 0.5),
    ],
)
def test_other_lines_are_left_to_the_parser(tmp_path, line, items, support):
    (tmp_path / "sets.jsonl").write_text(f"{line}\n")
    expected = {"items": items, "count": 1, "support": support}
    assert load(tmp_path / "sets.jsonl").to_pylist() == [expected]
