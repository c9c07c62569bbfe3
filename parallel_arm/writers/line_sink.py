"""The sink of text, CSV and JSONL."""

from typing import Any

from parallel_arm.writers import format_of
from parallel_arm.writers.forecast import Forecast
from parallel_arm.writers.schemas import Schema
from parallel_arm.writers.sinks import FileSink
from parallel_arm.writers.text import count_lines

_MEASURED_LINES = 1 << 20
"""A longer file has its size worked out first."""


class LineSink(FileSink):
    """Counts the lines on their way into the file, in the bytes themselves."""

    _checked_rows = 0

    def start(self, schema: Schema) -> None:
        super().start(schema)
        self._text = schema.text(format_of(self.file.path), self._write)
        if not self.file.size:
            self.file.write_header(self._text.header)

    def expect(self, rows: int, bound: str = "") -> None:
        is_news = not bound or rows >= 2 * self._checked_rows  # to ask a shared disk is slow
        if rows > _MEASURED_LINES and is_news and not self.file.discards:
            self._checked_rows = rows
            size = len(self._text.header) + self.schema.least_bytes(self._text, rows)
            Forecast(self.context, self.schema.advice, self.file).require(size)

    def add(self, results: Any) -> None:
        """Lines of itemsets come straight from the tree, with no batch between."""
        self._text.add(results)

    def check(self, counted: int) -> None:
        if not self.file.discards:
            super().check(counted)

    def close(self) -> None:
        vars(self).pop("_text", None)

    def _write(self, text: Any) -> None:
        if not self.file.discards:
            self.delivered += count_lines(text)
        self.file.write(text)
