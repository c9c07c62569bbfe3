"""Every kind of result gets the checks of its sink."""

import pytest
import support

from parallel_arm import LimitError, mine
from parallel_arm.writers.line_sink import LineSink
from parallel_arm.writers.output_file import OutputFile
from parallel_arm.writers.sinks import Sink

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
    monkeypatch.setattr(OutputFile, "free_bytes", lambda file: 10)
    with pytest.raises(LimitError, match="would take at least"):
        APPLY[command](result, tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())
