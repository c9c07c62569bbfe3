"""Turn a block of rows inside out: for each branch, the rows that hold its item."""

from typing import NamedTuple

import numpy as np

from parallel_arm.arrays import Buffer
from parallel_arm.jit import I32, I64, U8, inline, kernel
from parallel_arm.transactions import Rows


class Occurrences(NamedTuple):
    """Branch `a` has `spans[starts[a]:starts[a + 1]]`. A span is a row's part of `items`."""

    starts: I32
    spans: I64
    items: I32


@inline
def span_bounds(span: int) -> tuple[int, int]:
    return span >> 32, span & 0x7FFFFFFF


class Inverter:
    """Finds the occurrences of the wanted branches.

    A span is the items before the branch's own, or with `whole`, all of the row.
    """

    def __init__(self, wanted: U8, whole: bool) -> None:
        self._wanted, self._whole = wanted, whole
        self._spans = Buffer(np.int64)

    def __call__(self, rows: Rows) -> Occurrences:
        """Return a block's occurrences, which are valid until the next call."""
        starts = np.zeros(self._wanted.size + 2, np.int32)
        found = Occurrences(starts, self._spans.take(rows.items.size + 1), rows.items)
        _invert(rows, self._wanted, self._whole, found)
        return found


@kernel
def _invert(rows: Rows, wanted: U8, whole: bool, found: Occurrences) -> None:
    starts = found.starts
    for item in rows.items:
        starts[item + 1] += 1
    # Each cursor runs from its branch's start to the next one's. Unwanted ones stand still, on
    # the spare span at the end, which spares the loop below a branch.
    size = 0
    for item in range(wanted.size):
        count = starts[item + 1]
        starts[item + 1] = size if wanted[item] else found.spans.size - 1
        size += count if wanted[item] else 0
    for row in range(rows.offsets.size - 1):
        start, end = rows.offsets[row], rows.offsets[row + 1]
        for at in range(start, end):
            item = rows.items[at]
            found.spans[starts[item + 1]] = start << 32 | (end if whole else at)
            starts[item + 1] += wanted[item]
    for item in range(wanted.size):
        if not wanted[item]:
            starts[item + 1] = starts[item]
