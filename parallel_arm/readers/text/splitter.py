"""Split blocks of lines into cells, and report what is wrong with them."""

import re
from itertools import pairwise
from typing import NamedTuple, NoReturn

import numpy as np

from parallel_arm.errors import InputError
from parallel_arm.model.labels import Strings
from parallel_arm.readers.text import tokenizer as t
from parallel_arm.readers.text.byte_stream import ByteStream
from parallel_arm.runtime.arrays import Buffer
from parallel_arm.runtime.kernels.machine import PADDING

_UNIT_SEPARATOR = b"\x1f"


class Dialect(NamedTuple):
    separator: str
    quote: str = '"'

    def syntax(self, ragged: bool, header: bytes = b"") -> t.Syntax:
        long = self.separator.encode() if len(self.separator) > 1 else b""
        line = np.frombuffer(_shortened(header, long), np.uint8)
        separator = ord(_UNIT_SEPARATOR if long else self.separator)
        quote = ord(self.quote) if self.quote and not long else 0
        return t.Syntax(separator, quote, ragged, np.frombuffer(long, np.uint8), line)


BLANKS = Dialect(" ", "")
LINES = Dialect("\xff")
"""A line is one cell, since UTF-8 never holds this byte."""


def _shortened(data: bytes, separator: bytes) -> bytes:
    """Replace a separator of several bytes by one, and keep every other byte in its place."""
    return data.replace(separator, _UNIT_SEPARATOR.ljust(len(separator))) if separator else data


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
        data = _shortened(data, syntax.long_separator.tobytes())
        size = len(data) + (not data.endswith((b"\n", b"\r")))
        text = self._text.take(2 * (size + 2 * PADDING))
        text[: len(data)] = np.frombuffer(data, np.uint8)
        text[len(data) : size + PADDING] = ord("\n")
        starts, ends, offsets = (buffer.take(size + PADDING) for buffer in self._numbers)
        tokens = t.Tokens(Strings(text, starts, ends), offsets)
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
        t.trim_blanks(cells)
        labels = cells.decoded()
        return [labels[start:end] for start, end in pairwise(offsets.tolist())]

    def with_first_line_closed(self, data: bytes, dialect: Dialect) -> bytes:
        """Mask the quotes of a first line that leaves one open, since a header may be careless."""
        line = re.match(rb"\s*[^\r\n]*", data)
        if not line or b'"' not in line[0]:
            return data
        self.split(data, dialect.syntax(ragged=False), limit=line.end())
        return (
            data
            if self.consumed >= line.end()
            else line[0].replace(b'"', b"'") + data[line.end() :]
        )

    def end_of(self, data: bytes, syntax: t.Syntax, records: int) -> int:
        """Return where the first few records end, with the blank lines before them."""
        if not records:
            return 0
        low, high = 0, len(data)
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
            refuse_open_quote(stream, start + at)
        if self.report[t.NOT_ASCII]:
            stream.check_utf8(data, start)


def refuse_open_quote(stream: ByteStream, at: int) -> NoReturn:
    raise InputError(
        f"{stream.place(at)}: a quote is never closed. The file is truncated, or a quote inside a "
        'cell needs doubling ("").'
    )
