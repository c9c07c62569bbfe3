"""Tuples of two lists and some numbers, in one array that can be cut between any two of them.

A tuple is 32-bit words: the sizes of its two lists, its numbers, and the items of both lists.
Checkpoints store rules in this form, so a change to it needs a new version of their bookmarks.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from parallel_arm.model.label_arrays import copy_labels
from parallel_arm.model.labels import Strings
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.kernels import I32, I64, inline, kernel
from parallel_arm.runtime.kernels.machine import PADDING

FIRST, SECOND, _NUMBERS = range(3)
"""The two lists, which is also where a tuple has their sizes, and where its numbers begin."""


def pack_tuples(first: Rows, second: Rows, numbers: Sequence[np.ndarray]) -> I32:
    """Make a tuple of each row. Only the low 32 bits of a number are kept."""
    columns = np.concatenate(numbers, dtype=np.int32, casting="unsafe")
    size = _NUMBERS * first.height + columns.size + first.items.size + second.items.size
    words = np.empty(size, np.int32)
    _pack(first, second, len(numbers), columns, words)
    return words


def label_words(labels: Strings) -> tuple[Rows, I32]:
    """Return labels as a list for tuples, and their sizes in bytes, which go among the numbers."""
    sizes = labels.ends - labels.starts
    offsets = offsets_of(sizes + 3 >> 2, np.int32)
    words = np.zeros(offsets[-1] + PADDING, np.int32)
    copy_labels(labels, words.view(np.uint8), 4 * offsets)
    return Rows(offsets, words[: offsets[-1]]), sizes


class Tuples(NamedTuple):
    """Some of an array's tuples, in any order. Each has `width` numbers."""

    words: I32
    starts: I64
    width: int

    @classmethod
    def of(cls, words: I32, width: int) -> "Tuples":
        starts = np.empty(words.size // (_NUMBERS + width), np.int64)
        return cls(words, starts[: _find_starts(words, width, starts)], width)

    @property
    def size(self) -> int:
        return self.starts.size

    def sizes(self) -> I32:
        """Return the words that each tuple takes."""
        first, second = (self.words[which:].take(self.starts) for which in (FIRST, SECOND))
        return first + second + (_NUMBERS + self.width)

    def take(self, which: np.ndarray | slice) -> "Tuples":
        return self._replace(starts=np.ascontiguousarray(self.starts[which]))

    def packed(self) -> I32:
        """Return a copy of the tuples, one after the other."""
        words = np.empty(self.words.size, np.int32)
        return words[: _copy_tuples(self, words)]

    def number(self, which: int) -> I32:
        """Return one of the numbers of each tuple."""
        return self.words[_NUMBERS + which :].take(self.starts)

    def rows(self, which: int) -> Rows:
        """Return the `FIRST` or the `SECOND` list of each tuple."""
        offsets, items = self._padded_rows(which)
        return Rows(offsets, items[:-PADDING])

    def labels(self, which: int = FIRST, sizes: I32 | None = None) -> Strings:
        """Return those lists as strings of bytes: whole, or of some sizes."""
        offsets, items = self._padded_rows(which)
        edges = offsets_of(4 * np.diff(offsets), np.int32)
        ends = edges[1:] if sizes is None else edges[:-1] + sizes
        return Strings(items.view(np.uint8), edges[:-1], ends)

    def _padded_rows(self, which: int) -> Rows:
        offsets = offsets_of(self.words[which:].take(self.starts), np.int32)
        rows = Rows(offsets, np.empty(offsets[-1] + PADDING, np.int32))
        _read_list(self, which, rows)
        return rows


@inline
def _copy(target: I32, to: int, source: I32, start: int, size: int) -> int:
    for step in range(size):
        target[to + step] = source[start + step]
    return to + size


@inline
def _size_at(words: I32, at: int, width: int) -> int:
    return _NUMBERS + width + words[at + FIRST] + words[at + SECOND]


@kernel
def _pack(first: Rows, second: Rows, width: int, columns: I32, words: I32) -> None:
    height, to = first.offsets.size - 1, 0
    for row in range(height):
        first_size = words[to + FIRST] = first.offsets[row + 1] - first.offsets[row]
        second_size = words[to + SECOND] = second.offsets[row + 1] - second.offsets[row]
        for number in range(width):
            words[to + _NUMBERS + number] = columns[number * height + row]
        to = _copy(words, to + _NUMBERS + width, first.items, first.offsets[row], first_size)
        to = _copy(words, to, second.items, second.offsets[row], second_size)


@kernel
def _find_starts(words: I32, width: int, starts: I64) -> int:
    at = size = 0
    while at < words.size:
        starts[size] = at
        at, size = at + _size_at(words, at, width), size + 1
    return size


@kernel
def _copy_tuples(tuples: Tuples, out: I32) -> int:
    words, starts, width = tuples
    to = 0
    for at in starts:
        to = _copy(out, to, words, at, _size_at(words, at, width))
    return to


@kernel
def _read_list(tuples: Tuples, which: int, rows: Rows) -> None:
    words, starts, width = tuples
    for row in range(starts.size):
        at = starts[row]
        first = at + _NUMBERS + width + (words[at + FIRST] if which == SECOND else 0)
        _copy(rows.items, rows.offsets[row], words, first, words[at + which])
