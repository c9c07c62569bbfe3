"""Split cells that hold several items: at a character, or as a JSON or Python list."""

import ast
import contextlib
import warnings
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from parallel_arm.model.labels import Strings
from parallel_arm.model.regex import regex
from parallel_arm.readers.text.tokenizer import trim_blanks
from parallel_arm.runtime.arrays import Buffer
from parallel_arm.runtime.kernels import I32, U8, inline, kernel
from parallel_arm.runtime.kernels.machine import equal_bits, lowest_bit

_SPACE, _COMMA, _BACKSLASH, _QUOTE, _APOSTROPHE = b" ,\\\"'"
_NOTHING = ("null", "None", "nan", "NaN", "NULL")
_NOT_BARE = regex(r"""[][{}()"']|^[-\d.\s]+\s[-\d.\s]+$|^\.\.\.""")


class CellSplitter:
    """Splits columns of cells, and keeps its buffers between them."""

    def __init__(self) -> None:
        self._starts, self._ends = Buffer(np.int32), Buffer(np.int32)

    def split(
        self, cells: Strings, split: str, fail: Callable[[int, str], NoReturn]
    ) -> tuple[I32, Strings]:
        """Return each cell's offset among the pieces, and those. An empty cell has one empty piece.

        The pieces of a list are still as they were written: see `element`.
        """
        most = int((cells.ends - cells.starts).sum()) + cells.starts.size
        pieces = Strings(cells.text, self._starts.take(most), self._ends.take(most))
        offsets = np.zeros(cells.starts.size + 1, np.int32)
        if split != "list":
            _split_at(cells, ord(split), pieces, offsets)
        elif (row := _split_lists(cells, pieces, offsets)) < cells.starts.size:
            cell = cells.take(np.s_[row : row + 1]).decoded()[0]
            fail(row, _not_a_list(cell))
        pieces = pieces.take(np.s_[: offsets[-1]])
        trim_blanks(pieces)
        return offsets, pieces


def element(written: str) -> str:
    """Return the label that an element of a list stands for."""
    if written[0] not in "'\"":
        if _NOT_BARE.search(written):
            raise ValueError(_not_a_list(written))
        return "" if written in _NOTHING else written
    if "\\" not in written:
        return written[1:-1].strip()
    import json

    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError), warnings.catch_warnings(action="error"):
            return str(parse(written).strip().encode(), "utf-8")
    raise ValueError(_not_a_list(written))


def _not_a_list(text: str) -> str:
    return (
        f"--split list cannot read {text[:60]!r}. A cell must be one list of labels, like "
        "['tea', 'jam']. If a character separates the items, give that to --split."
    )


@kernel
def _split_at(cells: Strings, mark: int, pieces: Strings, offsets: I32) -> None:
    text, size = cells.text, 0
    for row in range(cells.starts.size):
        start, end = cells.starts[row], cells.ends[row]
        for base in range(start, end, 64):
            marks = equal_bits(text, base, mark) & (
                -1 if base + 64 <= end else (1 << end - base) - 1
            )
            while marks:
                at = base + lowest_bit(marks)
                pieces.starts[size], pieces.ends[size] = start, at
                size, start, marks = size + (at > start), at + 1, marks & marks - 1
        pieces.starts[size], pieces.ends[size] = start, end
        size += end > start or size == offsets[row]
        offsets[row + 1] = size


@inline
def _are_brackets(first: int, last: int) -> bool:
    if first == ord("("):
        return last == ord(")")
    return (first == ord("[") or first == ord("{")) and last == first + 2


@inline
def _element_end(text: U8, at: int, end: int) -> int:
    """Return where an element ends, which is beyond `end` if its quote is never closed."""
    quote = text[at]
    if quote != _QUOTE and quote != _APOSTROPHE:
        while at < end and text[at] != _COMMA:
            at += 1
        return at
    at += 1
    while at < end and text[at] != quote:
        at += 1 + (text[at] == _BACKSLASH)
    return at + 1


@kernel
def _split_lists(cells: Strings, pieces: Strings, offsets: I32) -> int:
    """Return the first row that is no list, or else the number of rows.

    Blanks alone may separate quoted elements, since NumPy prints its arrays so.
    """
    text, size = cells.text, 0
    for row in range(cells.starts.size):
        at, end = cells.starts[row] + 1, cells.ends[row] - 1
        if end + 2 == at:
            pieces.starts[size] = pieces.ends[size] = at - 1
            size += 1
        elif end < at or not _are_brackets(text[at - 1], text[end]):
            return row
        while at < end:
            if text[at] <= _SPACE or text[at] == _COMMA:
                at += 1
                continue
            start, at = at, _element_end(text, at, end)
            if at > end or (at < end and text[at] > _SPACE and text[at] != _COMMA):
                return row
            pieces.starts[size], pieces.ends[size] = start, at
            size += 1
        offsets[row + 1] = size
    return cells.starts.size
