"""Turn a text's lines into blocks of records."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, NoReturn

import numpy as np

from parallel_arm.arrays import Buffer, offsets_of
from parallel_arm.errors import InputError
from parallel_arm.jit import I32
from parallel_arm.jit.machine import PADDING
from parallel_arm.labels import MISSING, Spans, Vocabulary
from parallel_arm.readers import tokenizer as t
from parallel_arm.readers.byte_stream import LONGEST_RECORD, ByteStream
from parallel_arm.readers.records import Plan, not_truth, truth
from parallel_arm.transactions import Rows


class Dialect(NamedTuple):
    separator: str
    quote: str = '"'
    escapes: bool = False

    def syntax(self, ragged: bool, header: bytes = b"") -> t.Syntax:
        line = np.frombuffer(header, np.uint8)
        return t.Syntax(ord(self.separator), ord(self.quote or "\0"), ragged, self.escapes, line)


BLANKS = Dialect(" ", "")


class Splitter:
    """Splits blocks of lines, and keeps its buffers between them."""

    def __init__(self) -> None:
        self.report = np.zeros(t.REPORT_SIZE, np.int64)
        self._text = Buffer(np.uint8)
        self._numbers = [Buffer(np.int32) for _ in range(3)]

    @property
    def consumed(self) -> int:
        """The bytes that the last call split."""
        return int(self.report[t.CONSUMED])

    def split(self, data: bytes, syntax: t.Syntax, limit: int | None = None) -> t.Tokens:
        """Return the records that begin before `limit`, which are valid until the next call."""
        size = len(data) + (not data.endswith((b"\n", b"\r")))
        text = self._text.take(2 * (size + 2 * PADDING))
        text[: len(data)] = np.frombuffer(data, np.uint8)
        text[len(data) : size + PADDING] = ord("\n")
        starts, ends, offsets = (buffer.take(size + PADDING) for buffer in self._numbers)
        tokens = t.Tokens(Spans(text, starts, ends), offsets)
        self.report[:] = offsets[0] = 0
        if not (syntax.quote or syntax.header.size or limit is not None) and syntax.separator == 32:
            t.split_blanks(size, tokens, self.report)
        else:
            t.split_cells(
                size, size if limit is None else min(size, limit), syntax, tokens, self.report
            )
        self.report[t.CONSUMED] = min(self.report[t.CONSUMED], len(data))
        offsets = offsets[: self.report[t.RECORDS] + 1]
        return t.Tokens(tokens.cells.take(np.s_[: offsets[-1]]), offsets)

    def rows(self, data: bytes, dialect: Dialect, enough: int = 1 << 30) -> list[list[str]]:
        """Return records as strings: those with `enough` cells in all, but at least 30."""
        cells, offsets = self.split(data, dialect.syntax(ragged=False))
        offsets = offsets[: max(30, int(np.searchsorted(offsets, enough))) + 1]
        cells = cells.take(np.s_[: offsets[-1]])
        t.trim(cells)
        labels = cells.strings()
        return [labels[start:end] for start, end in pairwise(offsets.tolist())]

    def end_of(self, data: bytes, syntax: t.Syntax, records: int) -> int:
        """Return where the first few records end, with the blank lines before them."""
        low, high = 0, len(data) if records else 0
        while low < high:
            middle = (low + high) // 2
            enough = self.split(data, syntax, middle).offsets.size > records
            low, high = (low, middle) if enough else (middle + 1, high)
        self.split(data, syntax, low)
        return self.consumed

    def check(self, stream: ByteStream, data: bytes, start: int) -> None:
        """Raise if the last block, which began at `start`, is not good text."""
        at = int(self.report[t.FAULT_AT])
        if self.report[t.FAULT] == t.CONTROL_BYTE:
            raise InputError(
                f"{stream.place(start + at)}: control byte 0x{data[at]:02x}. The file is binary or "
                "damaged, or it needs --encoding (such as utf-16-le)."
            )
        if self.report[t.FAULT]:
            _open_quote(stream, start + at)
        if self.report[t.NOT_ASCII]:
            stream.check_utf8(data, start)


class TextRecords:
    """A block of split text."""

    def __init__(
        self, tokens: t.Tokens, trimmed: bool, ids: Buffer, fail: Callable[[int, str], NoReturn]
    ) -> None:
        self._cells, self._offsets = tokens
        self._trimmed, self._ids, self._fail = trimmed, ids, fail

    def check_widths(self, plan: Plan) -> None:
        """Refuse a record that lacks a column, or has more cells than the table is wide."""
        widths = np.diff(self._offsets)
        wrong = widths <= max(plan.columns + plan.keys)
        wide = np.flatnonzero(widths > plan.width)
        if wide.size:
            filled = offsets_of(self._cells.ends > self._cells.starts)
            wrong[wide] = filled[self._offsets[wide + 1]] > filled[self._offsets[wide] + plan.width]
        if wrong.any():
            row = int(wrong.argmax())
            self._fail(
                row,
                f"{widths[row]} cell(s) in a table of {plan.width} columns. Quote cells that hold "
                "the separator, and remove lines that are not data.",
            )

    def baskets(self, dropped: Sequence[int], vocabulary: Vocabulary) -> Rows:
        cells, offsets = self._cells, self._offsets
        if dropped:
            kept = np.ones(cells.starts.size, bool)
            for column in dropped:
                at = offsets[:-1] + column
                kept[at[at < offsets[1:]]] = False
            cells, offsets = cells.take(kept), offsets_of(kept, np.int32)[offsets]
        return Rows(
            offsets, vocabulary.intern(self._trim(cells), self._ids.take(cells.starts.size))
        )

    def column(self, index: int) -> Spans:
        return self._trim(self._cells.take(self._offsets[:-1] + np.int64(index)))

    def ids(self, index: int, vocabulary: Vocabulary) -> I32:
        return vocabulary.intern(self.column(index))

    def true_cells(self, plan: Plan) -> tuple[Rows, int]:
        words, width = Vocabulary(), len(plan.columns)
        cells = (self._offsets[:-1, None] + np.array(plan.columns)).ravel()
        ids = words.intern(self._trim(self._cells.take(cells)))
        labels = words.spans().strings()
        truths = list(map(truth, labels))
        if None in truths:
            row, column = divmod(int(np.argmax(ids == truths.index(None))), width)
            self._fail(row, not_truth(labels[truths.index(None)], plan.name(plan.columns[column])))
        true = np.flatnonzero(np.array(truths)[ids])
        offsets = np.searchsorted(true, np.arange(self._offsets.size) * width)
        rows = Rows(offsets.astype(np.int32), (true % width).astype(np.int32))
        return rows, int(np.count_nonzero(ids == MISSING))

    def _trim(self, cells: Spans) -> Spans:
        if not self._trimmed:
            t.trim(cells)
        return cells


class TextReader:
    """Reads stretches of text. `end` is where the last one really ended."""

    def __init__(self) -> None:
        self.blank_rows = self.end = 0
        self.splitter, self._ids = Splitter(), Buffer(np.int32)

    def read(
        self,
        stream: ByteStream,
        blocks: Iterable[bytes],
        syntax: t.Syntax,
        start: int,
        stop: int | None,
    ) -> Iterator[TextRecords]:
        """Yield the records that begin from `start` up to `stop`."""
        self.end, data, report = start, b"", self.splitter.report
        if stop is not None and start >= stop:
            return
        tried = 0
        for block in _then_nothing(blocks):
            data += block
            if block and len(data) < 2 * tried:
                continue  # splitting a long record again for every block would take quadratic time
            if not data:
                return
            limit = stop - self.end if stop is not None and self.end + len(data) > stop else None
            tokens = self.splitter.split(data, syntax, limit)
            self.splitter.check(stream, data, self.end)
            used, opened = self.splitter.consumed, self.end + int(report[t.FAULT_AT])
            self.blank_rows += int(report[t.BLANK])

            def fail(row: int, message: str, data: bytes = data) -> NoReturn:
                at = Splitter().end_of(data, syntax, row + 1)
                raise InputError(f"{stream.place(self.end + len(data[:at].rstrip()))}: {message}")

            trimmed = syntax.separator == 32 and not (syntax.quote or report[t.NOT_ASCII])
            yield TextRecords(tokens, trimmed, self._ids, fail)
            self.end, data = self.end + used, data[used:]
            if stop is not None and self.end >= stop:
                return
            if data and (not block or len(data) > LONGEST_RECORD):
                _open_quote(stream, opened)
            tried = len(data)


def _then_nothing(blocks: Iterable[bytes]) -> Iterator[bytes]:
    yield from blocks
    yield b""


def _open_quote(stream: ByteStream, at: int) -> NoReturn:
    raise InputError(
        f"{stream.place(at)}: a quote is never closed. The file is truncated, or a quote inside a "
        'cell needs doubling ("").'
    )
