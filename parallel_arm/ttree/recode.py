"""Turn a reader's rows into sorted rows of frequent items' numbers."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from parallel_arm.arrays import Buffer
from parallel_arm.jit import I32, I64, U8, inline, kernel
from parallel_arm.jit.machine import PADDING, less_bits, ones
from parallel_arm.transactions import Rows, RowStore

DROPPED = -1


class RowFilter(NamedTuple):
    """Passes the rows that hold at least `needed` of the marked ids."""

    marked: U8
    needed: int


ALL_ROWS = RowFilter(np.zeros(0, np.uint8), 0)


def count_items(blocks: Iterable[Rows], ids: int, where: RowFilter) -> tuple[I64, int]:
    """Return how many of the passing rows hold each id, and how many rows pass."""
    counts = np.zeros(ids, np.int64)
    return counts, sum(_count_items(rows, where, counts) for rows in blocks)


def recode(blocks: Iterable[Rows], codes: I32, where: RowFilter, store: RowStore) -> list[int]:
    """Store each passing row that has two or more coded items. Return each new block's pairs."""
    offsets, loose, items = Buffer(np.int32), Buffer(np.int32), Buffer(np.int32)
    bound = int(codes.max(initial=0)) + 1
    pairs = []
    for rows in blocks:
        coded = Rows(offsets.take(rows.offsets.size), loose.take(rows.items.size + PADDING))
        coded = coded._replace(offsets=coded.offsets[: _translate(rows, codes, where, coded) + 1])
        ordered = items.take_apart(coded.offsets[-1], coded.items)
        if coded.height:
            pairs.append(_sort_rows(coded, ordered))
            store.append(Rows(coded.offsets, ordered), bound)
    return pairs


def trim(rows: Rows, wanted: U8, whole: bool) -> Rows:
    """Return what the wanted branches need: the rows that hold one, cut after the last."""
    trimmed = Rows(np.empty_like(rows.offsets), np.empty_like(rows.items))
    return trimmed.cut(0, _trim(rows, wanted, whole, trimmed))


@inline
def _passes(rows: Rows, row: int, where: RowFilter) -> bool:
    found = 0
    if where.needed:
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            found += where.marked[rows.items[at]]
    return found >= where.needed


@kernel
def _count_items(rows: Rows, where: RowFilter, counts: I64) -> int:
    passed = 0
    for row in range(rows.offsets.size - 1):
        if _passes(rows, row, where):
            passed += 1
            for at in range(rows.offsets[row], rows.offsets[row + 1]):
                counts[rows.items[at]] += 1
    return passed


@kernel
def _translate(rows: Rows, codes: I32, where: RowFilter, coded: Rows) -> int:
    height = size = 0
    coded.offsets[0] = 0
    for row in range(rows.offsets.size - 1):
        if _passes(rows, row, where):
            end = size
            for at in range(rows.offsets[row], rows.offsets[row + 1]):
                code = codes[rows.items[at]]
                coded.items[end] = code
                end += code != DROPPED
            if end - size >= 2:
                height, size = height + 1, end
                coded.offsets[height] = size
    return height


@kernel
def _sort_rows(rows: Rows, ordered: I32) -> int:
    """Place each item at the number of smaller ones in its row, which needs no branches."""
    pairs = 0
    for row in range(rows.offsets.size - 1):
        start, size = rows.offsets[row], rows.offsets[row + 1] - rows.offsets[row]
        pairs += size * (size - 1) // 2
        full = size - 1 & -32
        inside = (1 << size - full) - 1
        for at in range(start, start + size):
            item = rows.items[at]
            smaller = ones(_less_32(rows.items, start + full, item) & inside)
            for step in range(0, full, 32):
                smaller += ones(_less_32(rows.items, start + step, item))
            ordered[start + smaller] = item
    return pairs


@inline
def _less_32(items: I32, at: int, item: int) -> int:
    return less_bits(items, at, item) | less_bits(items, at + 16, item) << 16


@kernel
def _trim(rows: Rows, wanted: U8, whole: bool, trimmed: Rows) -> int:
    height = size = 0
    trimmed.offsets[0] = 0
    for row in range(rows.offsets.size - 1):
        start, end = rows.offsets[row], rows.offsets[row + 1]
        kept = 0
        for at in range(start, end):
            trimmed.items[size + at - start] = rows.items[at]
            kept = at - start + 1 if wanted[rows.items[at]] else kept
        kept = end - start if whole and kept else kept
        if kept >= 2:
            height, size = height + 1, size + kept
            trimmed.offsets[height] = size
    return height
