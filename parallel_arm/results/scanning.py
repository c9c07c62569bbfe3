"""Scan lines that stand exactly as `writers` left them, straight into Arrow's buffers.

This gives up at anything else, such as an escape in a label or a file that a spreadsheet has saved.
`parsing` then reads that block, and says what is wrong with it.
"""

import threading
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parallel_arm.model.arrow import wrapped
from parallel_arm.model.labels import Strings
from parallel_arm.runtime.arrays import Buffer
from parallel_arm.runtime.kernels import F64, I32, I64, U8, inline, kernel
from parallel_arm.runtime.kernels.machine import (
    PADDING,
    copy_64,
    equal_bits,
    less_bits,
    load_word,
    lowest_bit,
)
from parallel_arm.writers.formats import FORMATS

_QUOTE, _BACKSLASH, _BLANK, _ZERO, _POINT, _MINUS, _E = b'"\\ 0.-e'
_POWERS = np.array([float(10**power) for power in range(23)])
"""Those that a double holds exactly, so that one division rounds as a parser must."""
_FAILED = -1


class _Layout(NamedTuple):
    """A line is some lists, some counts and some reals."""

    marks: Strings
    """What stands before each field, then the end of the line, then infinity."""
    lists: int
    counts: int
    separator: int
    quotes: int
    """How many quotes stand on each side of a label. With 0, it may have one or none."""
    unbounded: int
    """A bit for each field that may be infinite."""


class _Columns(NamedTuple):
    """Each array holds its columns one after the other, in equal parts."""

    text: U8
    label_ends: I32
    list_ends: I32
    counts: I64
    reals: F64


class Scanner(threading.local):
    """Scans blocks of one file. Each thread has its own buffers."""

    def __init__(self, format: str, schema: pa.Schema, unbounded: tuple[str, ...]) -> None:
        line, types = FORMATS[format], schema.types
        lists, counts = sum(map(pa.types.is_list, types)), types.count(pa.int64())
        kinds = [pa.int64()] * counts + [pa.float64()] * (len(types) - lists - counts)
        self._schema, self._in_order = schema, types[lists:] == kinds
        self._layout = _Layout(
            Strings.of([*line.marks(schema.names), line.infinity]),
            lists,
            counts,
            ord(line.separator),
            line.labels(["a"]).index("a"),
            sum(1 << at for at, name in enumerate(schema.names) if name in unbounded),
        )
        self._text, self._label_ends = Buffer(np.uint8), Buffer(np.int32)

    def scan(self, block: bytes, lines: int) -> pa.Table | None:
        """Return the table of a block of so many lines, if all are as expected."""
        if not self._in_order:
            return None
        lists, counts = self._layout[1:3]
        room, reals = len(block) + PADDING, len(self._schema) - lists - counts
        text, label_ends = self._text.take(lists * room), self._label_ends.take(lists * room)
        list_ends = np.zeros((lists, lines + 1), np.int32)
        whole, real = np.empty((counts, lines), np.int64), np.empty((reals, lines))
        columns = _Columns(text, label_ends, list_ends.ravel(), whole.ravel(), real.ravel())
        padded = np.frombuffer(block + bytes(2 * PADDING), np.uint8)
        if _scan(padded, lines, self._layout, columns) != len(block):
            return None
        arrays = [
            _lists(text[at * room :], label_ends[at * room :], list_ends[at]) for at in range(lists)
        ]
        arrays += map(wrapped, [*whole, *real])
        return pa.Table.from_arrays(arrays, schema=self._schema)


def _lists(text: U8, label_ends: I32, list_ends: I32) -> pa.Array:
    size = int(list_ends[-1])
    used: list[np.ndarray] = [label_ends[: size + 1], text[: label_ends[size]]]
    copies = [pa.allocate_buffer(part.nbytes) for part in used]  # Arrow's pool has warm pages
    for copy, part in zip(copies, used, strict=True):
        np.frombuffer(copy, part.dtype)[:] = part
    labels = pa.Array.from_buffers(pa.string(), size, [None, *copies])
    return pa.ListArray.from_arrays(wrapped(list_ends), labels)


@inline
def _has_mark(block: U8, at: int, marks: Strings, mark: int) -> bool:
    start, size, differ = marks.starts[mark], marks.ends[mark] - marks.starts[mark], 0
    for step in range(0, size, 8):
        change = load_word(block, at + step) ^ load_word(marks.text, start + step)
        differ |= change << 8 * max(step + 8 - size, 0)
    return differ == 0


@inline
def _after_quotes(block: U8, at: int, quotes: int) -> int:
    present = (quotes < 1 or block[at] == _QUOTE) and (quotes < 2 or block[at + 1] == _QUOTE)
    return at + quotes if present else _FAILED


@inline
def _label(block: U8, at: int, quotes: int, text: U8, to: int) -> tuple[int, int]:
    """Copy a label. Return the positions after it and after its copy."""
    quotes = quotes or int(block[at] == _QUOTE)
    at, first, size = _after_quotes(block, at, quotes), to, 64
    while size == 64 and at >= 0:
        stops = equal_bits(block, at, _QUOTE) | equal_bits(block, at, _BACKSLASH)
        size = lowest_bit(stops | less_bits(block, at, _BLANK + (quotes == 0)))
        copy_64(text, to, block, at)
        at, to = at + size, to + size
    return _after_quotes(block, at, quotes) if to > first else _FAILED, to


@inline
def _digits(block: U8, at: int, number: int) -> tuple[int, int]:
    """Append one digit or more to a number that a double must hold exactly."""
    first = at
    while _ZERO <= block[at] <= _ZERO + 9 and number < 1 << 53:
        at, number = at + 1, 10 * number + block[at] - _ZERO
    return at if at > first and number < 1 << 53 else _FAILED, number


@inline
def _real(block: U8, at: int) -> tuple[int, float]:
    negative, power = block[at] == _MINUS, 0
    at, digits = _digits(block, at + negative, 0)
    if at >= 0 and block[at] == _POINT:
        point = at
        at, digits = _digits(block, at + 1, digits)
        power = at - point - 1
    if at >= 0 and block[at] == _E and block[at + 1] == _MINUS:
        at, exponent = _digits(block, at + 2, 0)
        power += exponent
    if at < 0 or power >= _POWERS.size:
        return _FAILED, 0.0
    return at, (-1.0 if negative else 1.0) * digits / _POWERS[power]


@kernel
def _scan(block: U8, lines: int, layout: _Layout, out: _Columns) -> int:
    """Return the position after the last line, or a negative number."""
    marks, lists, at = layout.marks, layout.lists, 0
    fields, room = marks.starts.size - 2, out.text.size // max(lists, 1)
    for field in range(lists):
        out.label_ends[field * room] = 0
    for line in range(lines):
        for field in range(fields + 1):
            if at < 0 or not _has_mark(block, at, marks, field):
                return _FAILED
            at += marks.ends[field] - marks.starts[field]
            if field < lists:
                text, ends = out.text[field * room :], out.label_ends[field * room :]
                labels = out.list_ends[field * (lines + 1) + line]
                while at >= 0:
                    at, ends[labels + 1] = _label(block, at, layout.quotes, text, ends[labels])
                    labels += 1
                    if at < 0 or block[at] != layout.separator:
                        break
                    if _has_mark(block, at, marks, field + 1):
                        break
                    at += 1
                out.list_ends[field * (lines + 1) + line + 1] = labels
            elif field < lists + layout.counts:
                at, out.counts[(field - lists) * lines + line] = _digits(block, at, 0)
            elif field < fields:
                cell = (field - lists - layout.counts) * lines + line
                if layout.unbounded >> field & 1 and _has_mark(block, at, marks, fields + 1):
                    at += marks.ends[fields + 1] - marks.starts[fields + 1]
                    out.reals[cell] = np.inf
                else:
                    at, out.reals[cell] = _real(block, at)
    return at
