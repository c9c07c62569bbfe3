"""Write results as a workbook for people: a sheet of results, and one that says what they are."""

import datetime
import io
import json
import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from parallel_arm.errors import LimitError
from parallel_arm.model.measures import MEASURES, P_VALUE_FORMAT
from parallel_arm.model.spelling import escaped
from parallel_arm.rules.batch import WHOLE_FIELDS
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.sweeper import scratch_folder
from parallel_arm.writers.about import what_was_mined
from parallel_arm.writers.output_file import OutputFile
from parallel_arm.writers.sinks import MemorySink

if TYPE_CHECKING:
    import pyarrow as pa

WORKBOOK_VERSION = 1
ABOUT, VERSION_NAME, JOINER = "about", "format version", " + "
MOST_ROWS = (1 << 20) - 1
"""A sheet holds these and the header."""

_LONGEST_CELL, _BATCH = (1 << 15) - 1, 1 << 10
_NUMBER_FORMATS = {
    **{name: measure.cell_format for name, measure in MEASURES.items()},
    **dict.fromkeys(WHOLE_FIELDS, "#,##0"),
    "old_confidence": MEASURES["confidence"].cell_format,
    "change_p": P_VALUE_FORMAT,
    "basket": "0",
}
# XlsxWriter would take a text that begins with <r> for markup.
_AMBIGUOUS = re.compile(r'^"|^<r>|(^| )\+( |$)|_x[0-9A-Fa-f]{4}_|[\x00-\x1f\ufffe\uffff]')
_ESCAPED = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)|[\ufffe\uffff]")


class WorkbookSink(MemorySink):
    """A sheet holds so little that rank 0 can put it in order and write it alone."""

    file: OutputFile
    _rows = 0

    def expect(self, rows: int, bound: str = "") -> None:
        if rows > MOST_ROWS:
            kind = self.schema.name
            fewer = "--top-rules" if kind.endswith("rules") else "--top"
            raise LimitError(
                f"{self.file.path} would have {bound}{rows:,} {kind}, but a sheet holds "
                f"{MOST_ROWS:,}. Ask for fewer, as with {fewer}, or write .parquet or .csv."
            )

    def _add_batch(self, batch: Any) -> None:
        self._rows += batch.size
        self.expect(self._rows, "at least ")
        super()._add_batch(batch)

    def end_round(self, slices: int) -> None:
        self.expect(self.context.comm.sum(self._rows), "at least ")
        super().end_round(slices)

    def finish(self, record: dict[str, Any]) -> None:
        if self.context.comm.is_root:
            table, self.kept = self.schema.table(self.kept, best_first=True), []
            self.file.write(_workbook(self.context, table, self.schema.name, record))


def _workbook(context: RunContext, table: "pa.Table", kind: str, record: dict[str, Any]) -> bytes:
    """Return the file's bytes, which depend only on the results."""
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    file = io.BytesIO()
    try:
        with scratch_folder(context.spill.scratch) as folder:
            options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
            book = xlsxwriter.Workbook(file, options)
            book.set_properties({"created": datetime.datetime(2000, 1, 1)})
            _write_results(book, table, kind, lambda done: context.meter.tick("writing", done))
            _write_about(book, record)
            book.close()
    except (OSError, FileCreateError) as error:
        raise LimitError(
            f"cannot write a workbook's scratch data: {error}. Try another --scratch folder."
        ) from None
    return file.getvalue()


def _write_results(book: Any, table: "pa.Table", kind: str, tick: Callable[[float], None]) -> None:
    sheet, bold = book.add_worksheet(kind), book.add_format({"bold": True})
    text = book.add_format({"num_format": "@"})
    numbers = [
        book.add_format({"num_format": _NUMBER_FORMATS.get(name, "0.00"), "align": "right"})
        for name in table.column_names
    ]
    for column, name in enumerate(table.column_names):
        values = table[name].slice(0, _BATCH).to_pylist()
        widths = [len(_text(value)) for value in values if isinstance(value, str | list)]
        sheet.set_column(column, column, min(max([len(name) + 2, 8, *widths]) + 2, 70))
        sheet.write_string(0, column, name, bold)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, table.num_rows, table.num_columns - 1)
    for first in range(0, table.num_rows, _BATCH):
        tick(first / table.num_rows)
        columns = table.slice(first, _BATCH).to_pydict().values()
        for row, values in enumerate(zip(*columns, strict=True), first + 1):
            for column, value in enumerate(values):
                if isinstance(value, str | list):
                    sheet.write_string(row, column, _text(value), text)
                elif value == math.inf:
                    sheet.write_string(row, column, "inf", numbers[column])
                elif value is not None:
                    sheet.write_number(row, column, value, numbers[column])


def _write_about(book: Any, record: dict[str, Any]) -> None:
    facts = {VERSION_NAME: WORKBOOK_VERSION, "input": record["input"]["description"]}
    facts |= {heading.lower(): text for heading, text in what_was_mined(record).items()}
    facts |= record["query"]
    facts |= {name: record[name] for name in ("transactions", "min_count") if name in record}
    sheet = book.add_worksheet(ABOUT)
    sheet.set_column(0, 1, 24)
    for row, (name, value) in enumerate(facts.items()):
        text = _side(value if isinstance(value, list) else [value])
        step = _LONGEST_CELL // 2  # what is too long for a cell goes on in the next
        cells = [name, *(text[start : start + step] for start in range(0, len(text), step))]
        for column, cell in enumerate(cells):
            sheet.write_string(row, column, _quoted(cell) if cell.startswith("<r>") else cell)


def _text(value: str | list[Any]) -> str:
    text = _side([value] if isinstance(value, str) else value)
    if 2 * len(text) > _LONGEST_CELL and (units := _units(text)) > _LONGEST_CELL:
        raise LimitError(
            f"a workbook's cell holds {_LONGEST_CELL:,} characters, but {text[:40]!r}... has "
            f"{units:,}, where one like an emoji counts twice. Write .parquet or .csv."
        )
    return text


def _units(text: str) -> int:
    """Return a text's length as Excel counts it, in UTF-16."""
    return len(text.encode("utf-16-le")) // 2


def _side(labels: list[Any]) -> str:
    """Join labels. One that could be misread is written as a JSON string."""
    return JOINER.join(_quoted(s) if _AMBIGUOUS.search(s) else s for s in map(str, labels))


def _quoted(label: str) -> str:
    quoted = json.dumps(label, ensure_ascii=False)
    return _ESCAPED.sub(lambda sign: escaped(sign[0]), quoted)
