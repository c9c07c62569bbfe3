"""Every kind of result gets the checks of its sink."""

import os
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
import support

from parallel_arm import LimitError, mine
from parallel_arm.model.transactions import Rows
from parallel_arm.writers.columns import ColumnBatch
from parallel_arm.writers.line_sink import LineSink
from parallel_arm.writers.output_file import OutputFile
from parallel_arm.writers.sinks import Sink
from parallel_arm.writers.tables import ColumnSchema

APPLY = {
    "score": lambda result, path: result.score(support.FIVE_ROWS, rules=path),
    "recommend": lambda result, path: result.recommend_all(support.FIVE_ROWS, out=path),
}


@pytest.fixture(scope="module")
def result():
    return mine(support.FIVE_ROWS, min_count=1, confidence=0.3)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
@pytest.mark.parametrize("command", APPLY)
def test_a_file_that_lacks_rows_is_not_committed(tmp_path, monkeypatch, result, command, name):
    for kind in (Sink, LineSink):
        monkeypatch.setattr(kind, "add", lambda sink, results: None)
    with pytest.raises(RuntimeError, match=r"0 \D+ were written, but [1-9]"):
        APPLY[command](result, tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", APPLY)
def test_a_file_that_cannot_fit_its_disk_is_refused(tmp_path, monkeypatch, result, command):
    monkeypatch.setattr("parallel_arm.writers.line_sink._MEASURED_LINES", 0)
    monkeypatch.setattr(OutputFile, "room", lambda file: 10)
    with pytest.raises(LimitError, match="would take at least"):
        APPLY[command](result, tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


def test_what_a_round_has_written_counts_as_room(tmp_path, monkeypatch, result):
    result.recommend_all(support.FIVE_ROWS, out=(path := tmp_path / "out.jsonl"))
    disk = path.stat().st_size + 100

    def status(descriptor):
        return SimpleNamespace(f_blocks=1, f_frsize=1, f_bavail=disk - os.fstat(descriptor).st_size)

    monkeypatch.setattr("parallel_arm.writers.line_sink._MEASURED_LINES", 0)
    monkeypatch.setattr(os, "fstatvfs", status)
    result.recommend_all(support.FIVE_ROWS, out=tmp_path / "again.jsonl")
    assert (tmp_path / "again.jsonl").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_any_number_may_follow_the_sides(format):
    side, lines = Rows(np.array([0, 1], np.int32), np.array([0], np.int32)), []
    columns = {
        "basket": np.array([4]),
        "antecedent": side,
        "consequent": side,
        "held": np.array([1]),
    }
    text = ColumnSchema("matches", "", pa.array(["a"]), columns).text(format, lines.append)
    text.add(ColumnBatch(columns, 1))
    assert (
        bytes(*lines).decode()
        == {
            "csv": '4,"[""a""]","[""a""]",1\n',
            "jsonl": '{"basket":4,"antecedent":["a"],"consequent":["a"],"held":1}\n',
        }[format]
    )
