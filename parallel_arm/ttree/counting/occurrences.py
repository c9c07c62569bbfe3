"""Turn rows inside out: for each item, the rows that hold it."""

from typing import NamedTuple

import numpy as np

from parallel_arm.model.parameters import Target
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.arrays import Buffer
from parallel_arm.runtime.kernels import I32, I64, U8, helper, inline, kernel
from parallel_arm.runtime.kernels.machine import prefetch
from parallel_arm.ttree.counting.repeats import NO_WEIGHTS

ROWS_AT_A_TIME = 1 << 13
_LOOK_AHEAD = 24


class Occurrences(NamedTuple):
    """Item `a` has `spans[starts[a]:starts[a + 1]]`. A span is a row's part of `items`."""

    starts: I32
    spans: I64
    items: I32
    weights: I32
    """Where each row starts in `items`, how many transactions it stands for. Empty if all do 1."""


class Inverter:
    """Finds the occurrences of the wanted items.

    A span is the items before the wanted one or, for a target with guards, all of the row. Every
    row must have two items or more.
    """

    def __init__(self, wanted: U8, target: Target) -> None:
        self._wanted, self._target = wanted, target
        self._spans, self._active = Buffer(np.int64), np.empty(ROWS_AT_A_TIME, np.int64)

    def __call__(self, rows: Rows, weights: I32 = NO_WEIGHTS) -> Occurrences:
        """Return a block's occurrences, which are valid until the next call."""
        starts = np.empty(self._wanted.size + 1, np.int32)
        found = Occurrences(starts, self._spans.take(rows.items.size + 1), rows.items, weights)
        _invert(rows, self._wanted, self._target, self._active, found)
        return found


@inline
def span_bounds(span: int) -> tuple[int, int]:
    return span >> 32, span & 0x7FFFFFFF


@inline
def fetch_span(found: Occurrences, index: int, last: int) -> tuple[int, int]:
    """Return a span's bounds, and start to bring a later one's items into the cache."""
    start, end = span_bounds(found.spans[min(index + _LOOK_AHEAD, last - 1)])
    prefetch(found.items, start)
    prefetch(found.items, end - 1)
    return span_bounds(found.spans[index])


@helper
def invert(rows: Rows, wanted: U8, target: Target, active: I64, found: Occurrences) -> None:
    """Fill in `found`, whose spans have one place more than the rows have items."""
    starts = found.starts
    for item in range(starts.size):
        starts[item] = 0
    for item in rows.items:
        starts[item + 1] += 1
    for row in range(0 if target.guards else rows.offsets.size - 1):
        starts[rows.items[rows.offsets[row]] + 1] -= 1
    # Each cursor runs from its item's start to the next one's. Unwanted ones stand still, on
    # the spare span at the end, which spares the loop below a branch.
    size = 0
    for item in range(wanted.size):
        count = starts[item + 1]
        starts[item + 1] = size if wanted[item] else found.spans.size - 1
        size += count if wanted[item] else 0
    # Going position by position sorts an item's spans by length, so loops over them predict well.
    for first in range(0, rows.offsets.size - 1, active.size):
        size = min(active.size, rows.offsets.size - 1 - first)
        for row in range(size):
            active[row] = rows.offsets[first + row] << 32 | rows.offsets[first + row + 1]
        position = 0 if target.guards else 1
        while size:
            longer = 0
            for row in range(size):
                start, end = span_bounds(active[row])
                item = rows.items[start + position]
                found.spans[starts[item + 1]] = start << 32 | (
                    end if target.guards else start + position
                )
                starts[item + 1] += wanted[item]
                active[longer] = active[row]
                longer += start + position + 1 < end
            size, position = longer, position + 1
    for item in range(wanted.size):
        if not wanted[item]:
            starts[item + 1] = starts[item]


@kernel
def _invert(rows: Rows, wanted: U8, target: Target, active: I64, found: Occurrences) -> None:
    invert(rows, wanted, target, active, found)
