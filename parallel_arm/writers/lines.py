"""Format columns of item lists and numbers as lines of text, CSV or JSONL."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from parallel_arm.model.labels import Strings
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.arrays import Buffer
from parallel_arm.runtime.kernels import F64, I32, I64, U8, Callback, inline, kernel
from parallel_arm.runtime.kernels.machine import PADDING, call, copy_16, load_word, store_word
from parallel_arm.ttree.listing.digits import (
    LONGEST_NUMBER,
    put_bytes,
    put_count,
    put_real,
    put_share,
    put_string,
)

_FLUSH_BYTES, _WORD = 1 << 19, 8
NO_HEADS = Strings.of([])


class _Table(NamedTuple):
    """Lines with one or two lists of items, then columns of counts, then columns of reals."""

    left: Rows
    right: Rows
    lists: int
    counts: I32
    reals: F64
    heads: Strings
    """What each line begins with, if anything."""


class _Layout(NamedTuple):
    labels: Strings
    words: I64
    """If all labels are short enough, each in a word, with its size in the highest byte."""
    marks: Strings
    """What stands before each field, then the end of the line, an empty real, and infinity."""
    is_whole: U8
    """For each field, whether it is a count, though it may stand among the reals."""
    short_first_real: bool


class LineFormatter:
    """Formats batches of rules or itemsets, and keeps its buffer between them."""

    def __init__(self, labels: Strings, marks: list[str], is_whole: U8, short: bool) -> None:
        """Each label ends in a separator of one byte.

        With `short`, the first real is a share, written with six decimals.
        """
        self._layout = _Layout(labels, _as_words(labels), Strings.of(marks), is_whole, short)
        line = labels.text.size + self._layout.marks.text.size + LONGEST_NUMBER * len(marks)
        self._room, self._out = _FLUSH_BYTES + line + PADDING, Buffer(np.uint8)

    def format(
        self, lists: Sequence[Rows], counts: I32, reals: F64, write: Callable[[U8], object],
        heads: Strings = NO_HEADS,
    ) -> None:  # fmt: skip
        """`counts` and `reals` hold their columns one after the other."""
        out = self._out.take(self._room + int((heads.ends - heads.starts).max(initial=0)))
        table = _Table(lists[0], lists[-1], len(lists), counts, reals, heads)
        if lists[0].height:
            _format(table, self._layout, out, lambda size: write(out[:size]))


def _as_words(labels: Strings) -> I64:
    sizes = labels.ends - labels.starts
    if sizes.max(initial=0) >= _WORD:
        return np.empty(0, np.int64)
    table = labels.text[labels.starts[:, None] + np.arange(_WORD)]
    table[:, -1] = sizes
    return table.view(np.int64).ravel()


@inline
def _put_short(out: U8, to: int, strings: Strings, index: int) -> int:
    """Do `put_string` for one that is likely to fit a word, whose store is the cheaper."""
    start, end = strings.starts[index], strings.ends[index]
    if end - start > _WORD:
        return put_bytes(out, to, strings.text, start, end)
    store_word(out, to, load_word(strings.text, start))
    return to + end - start


@inline
def _put_list(out: U8, to: int, rows: Rows, row: int, layout: _Layout) -> int:
    at, end = rows.offsets[row], rows.offsets[row + 1]
    while at < end and layout.words.size:
        word, at = layout.words[rows.items[at]], at + 1
        store_word(out, to, word)
        to += word >> 56
    while at < end:
        to, at = put_string(out, to, layout.labels, rows.items[at]), at + 1
    return to - 1


@kernel
def _format(table: _Table, layout: _Layout, out: U8, flush: Callback) -> None:
    """An itemset's rules share their support, so a first real that repeats is copied."""
    marks, height = layout.marks, table.left.offsets.size - 1
    to = last_start = last_size = 0
    for row in range(height):
        if table.heads.starts.size:
            to = put_string(out, to, table.heads, row)
        to, mark = _put_short(out, to, marks, 0), table.lists
        to = _put_list(out, to, table.left, row, layout)
        if table.lists > 1:
            to = _put_short(out, to, marks, mark - 1)
            to = _put_list(out, to, table.right, row, layout)
        at = row
        while at < table.counts.size:
            to = put_count(out, _put_short(out, to, marks, mark), table.counts[at])
            at, mark = at + height, mark + 1
        at = row
        while at < table.reals.size:
            to, value = _put_short(out, to, marks, mark), table.reals[at]
            if at == row and layout.short_first_real:
                to = put_share(out, to, value)
            elif value == np.inf:
                to = _put_short(out, to, marks, marks.starts.size - 1)
            elif value != value:
                to = _put_short(out, to, marks, marks.starts.size - 2)
            elif layout.is_whole[mark]:
                to = put_count(out, to, int(value))
            elif at == row and last_size and value == table.reals[at - 1]:
                copy_16(out, to, out, last_start)
                copy_16(out, to + 16, out, last_start + 16)
                to += last_size
            else:
                start, to = to, put_real(out, to, value)
                if at == row:
                    last_start, last_size = start, to - start
            at, mark = at + height, mark + 1
        to = _put_short(out, to, marks, mark)
        if to >= _FLUSH_BYTES:
            call(flush, to)
            to = last_size = 0
    call(flush, to)
