"""Where scored rules and recommendations go. The ranks make them in rounds of slices."""

from typing import Any

import numpy as np
import pyarrow as pa

from parallel_arm.apply.coded_rules import CodedRules
from parallel_arm.runtime.context import RunContext
from parallel_arm.writers import format_of
from parallel_arm.writers.column_text import ColumnText
from parallel_arm.writers.columns import Columns
from parallel_arm.writers.held import HeldSlices
from parallel_arm.writers.labels import Labels
from parallel_arm.writers.output_file import OutputFile
from parallel_arm.writers.parquet import MAGIC
from parallel_arm.writers.parquet.footer import footer
from parallel_arm.writers.parquet.writer import RowGroups
from parallel_arm.writers.tables import table_of
from parallel_arm.writers.workbook import check_rows, workbook


class ColumnOutput:
    """Only `begin` and `add` are not collective."""

    least_rows = 1
    """What a slice should have, however many ranks there are."""

    def prepare(self, rules: CodedRules, empty: Columns) -> None:
        """Hear whose items the next rounds have, and what columns."""
        raise NotImplementedError

    def begin(self, number: int) -> None:
        raise NotImplementedError

    def add(self, columns: Columns, rows: int) -> None:
        raise NotImplementedError

    def end_round(self, slices: int) -> None:
        raise NotImplementedError

    def finish(self, record: dict[str, Any]) -> pa.Table | None:
        """Return the results, if they are kept in memory on this rank."""
        return None


class _Lines(ColumnOutput):
    def __init__(self, file: OutputFile) -> None:
        self._file = file

    def prepare(self, rules: CodedRules, empty: Columns) -> None:
        format = "jsonl" if format_of(self._file.path) == "jsonl" else "csv"
        self._text = ColumnText(format, Labels(rules.labels), list(empty), self._file.write)
        if not self._file.size:
            self._file.write_header(self._text.header)

    def begin(self, number: int) -> None:
        self._file.begin(number)

    def add(self, columns: Columns, rows: int) -> None:
        self._text.add(columns)

    def end_round(self, slices: int) -> None:
        self._file.end_round(slices)


class _Parquet(ColumnOutput):
    least_rows = 1 << 16  # as a row group never spans two slices

    def __init__(self, context: RunContext, file: OutputFile, kind: str) -> None:
        self._context, self._file, self._kind, self._rows = context, file, kind, 0
        self._entries: list[bytes] = []
        file.write_header(MAGIC)

    def prepare(self, rules: CodedRules, empty: Columns) -> None:
        self._groups = RowGroups(self._context, self._file, Labels(rules.labels))
        self._empty = empty

    def begin(self, number: int) -> None:
        self._file.begin(number)

    def add(self, columns: Columns, rows: int) -> None:
        if rows:
            self._groups.write(columns, rows)

    def end_round(self, slices: int) -> None:
        rows, entries = self._groups.place(self._file.end_round(slices))
        self._rows += self._context.comm.sum(rows)
        self._entries += entries

    def finish(self, record: dict[str, Any]) -> None:
        if self._context.comm.is_root:
            self._file.write(footer(self._empty, self._rows, self._entries, self._kind, record))


class _Tables(ColumnOutput):
    """Collects all ranks' rows, as the budget allows: for Python, or for a workbook."""

    def __init__(
        self, context: RunContext, file: OutputFile | None, kind: str, everywhere: bool
    ) -> None:
        self._context, self._file, self._kind = context, file, kind
        self._everywhere = everywhere and not file
        self._held = HeldSlices(context, np.uint8)
        self._tables: list[pa.Table] = []
        self._round: list[tuple[int, pa.RecordBatch]] = []
        self._slice = self._rows = self._bytes = 0

    def prepare(self, rules: CodedRules, empty: Columns) -> None:
        self._labels = rules.values
        self._tables.append(table_of(empty, self._labels))

    def begin(self, number: int) -> None:
        self._slice = number

    def add(self, columns: Columns, rows: int) -> None:
        self._rows += rows
        self._check_rows(self._rows, "at least ")
        for batch in table_of(columns, self._labels).to_batches():
            if self._context.comm.size == 1:
                self._keep(self._slice, batch)
            else:
                self._held.add(self._slice, np.frombuffer(batch.serialize(), np.uint8))

    def end_round(self, slices: int) -> None:
        self._check_rows(self._context.comm.sum(self._rows), "at least ")
        for number, message in self._held.relay(self._everywhere):
            buffer = pa.py_buffer(message.copy())
            self._keep(number, pa.ipc.read_record_batch(buffer, self._tables[0].schema))
        self._round.sort(key=lambda pair: pair[0])
        self._tables += (pa.Table.from_batches([batch]) for _, batch in self._round)
        self._round = []

    def finish(self, record: dict[str, Any]) -> pa.Table | None:
        table = pa.concat_tables(self._tables)
        if self._file and self._context.comm.is_root:
            self._file.write(workbook(self._context, table, self._kind, record))
        return None if self._file else table

    def _keep(self, number: int, batch: pa.RecordBatch) -> None:
        self._round.append((number, batch))
        self._bytes += batch.nbytes
        purpose = "keeping the results in memory, and not in a file,"
        self._context.budget.require(self._bytes, purpose)

    def _check_rows(self, rows: int, bound: str) -> None:
        if self._file:
            check_rows(self._file.path, rows, self._kind, bound)


def column_output(
    context: RunContext, file: OutputFile | None, kind: str, everywhere: bool
) -> ColumnOutput:
    if not file or format_of(file.path) == "xlsx":
        return _Tables(context, file, kind, everywhere)
    return _Parquet(context, file, kind) if format_of(file.path) == "parquet" else _Lines(file)
