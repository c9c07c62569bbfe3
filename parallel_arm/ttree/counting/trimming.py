"""Cut rows down to what some branches need, before they travel."""

from itertools import pairwise

import numpy as np

from parallel_arm.model.parameters import Target
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.kernels import I32, I64, U8, kernel


def trim(rows: Rows, wanted: U8, target: Target) -> Rows:
    """Return what the wanted branches need: the rows that hold one, cut after the last."""
    trimmed = Rows(np.empty_like(rows.offsets), np.empty_like(rows.items))
    offsets, items = trimmed.cut(0, _trim(rows, wanted, target, trimmed))
    return Rows(offsets, items.copy())  # a view would keep the whole block's memory


def scatter(rows: Rows, owners: I32, ranks: int, target: Target) -> list[Rows]:
    """Return for each rank what `trim` gives for the branches that it owns, in one pass.

    A branch that no rank needs has the owner -1.
    """
    heights, sizes = np.zeros(ranks, np.int64), np.zeros(ranks, np.int64)
    seen = np.full(ranks, -1, np.int32)
    _scatter(rows, owners, target, seen, heights, sizes, Rows.empty())
    row_starts, starts = offsets_of(heights), offsets_of(sizes)
    parts = Rows(np.zeros(row_starts[-1] + 1, np.int32), np.empty(starts[-1], np.int32))
    seen[:] = -1
    if parts.height:
        _scatter(rows, owners, target, seen, row_starts[:-1].copy(), starts[:-1].copy(), parts)
    return [parts.cut(first, last) for first, last in pairwise(row_starts.tolist())]


@kernel
def _scatter(
    rows: Rows, owners: I32, target: Target, seen: I32, heights: I64, sizes: I64, parts: Rows
) -> None:
    """Each rank has a cursor for rows and one for items. Without `parts`, only move those."""
    for row in range(rows.offsets.size - 1):
        start, end = rows.offsets[row], rows.offsets[row + 1]
        for last in range(end - 1, start - target.guards, -1):
            rank = owners[rows.items[last]]
            if rank >= 0 and seen[rank] != row:
                size, to = (end if target.guards else last + 1) - start, sizes[rank]
                seen[rank], heights[rank], sizes[rank] = row, heights[rank] + 1, to + size
                if parts.items.size:
                    parts.offsets[heights[rank]] = to + size
                    for at in range(size):
                        parts.items[to + at] = rows.items[start + at]


@kernel
def _trim(rows: Rows, wanted: U8, target: Target, trimmed: Rows) -> int:
    height = size = 0
    trimmed.offsets[0] = 0
    for row in range(rows.offsets.size - 1):
        start, end = rows.offsets[row], rows.offsets[row + 1]
        kept = 0
        for at in range(start, end):
            trimmed.items[size + at - start] = rows.items[at]
            kept = at - start + 1 if wanted[rows.items[at]] else kept
        kept = end - start if target.guards and kept else kept
        if kept >= 2:
            height, size = height + 1, size + kept
            trimmed.offsets[height] = size
    return height
