"""Choose the rows that hold some items, and count the items in those rows."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.kernels import I64, U8, inline, kernel


class RowFilter(NamedTuple):
    """Passes the rows that hold at least `needed` of the marked ids."""

    marked: U8
    needed: int


ALL_ROWS = RowFilter(np.zeros(0, np.uint8), 0)


def count_items(blocks: Iterable[Rows], ids: int, where: RowFilter) -> tuple[I64, int]:
    """Return how many of the passing rows hold each id, and how many rows pass."""
    counts = np.zeros(ids, np.int64)
    return counts, sum(_count_items(rows, where, counts) for rows in blocks)


@inline
def passes(rows: Rows, row: int, where: RowFilter) -> bool:
    found = 0
    if where.needed:
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            found += where.marked[rows.items[at]]
    return found >= where.needed


@kernel
def _count_items(rows: Rows, where: RowFilter, counts: I64) -> int:
    passed = 0
    for row in range(rows.offsets.size - 1):
        if passes(rows, row, where):
            passed += 1
            for at in range(rows.offsets[row], rows.offsets[row + 1]):
                counts[rows.items[at]] += 1
    return passed
