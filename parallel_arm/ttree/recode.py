"""Turn a reader's rows into sorted rows of frequent items' numbers."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from parallel_arm import transactions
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
    items, bound = Buffer(np.int32), int(codes.max(initial=0)) + 1
    pairs = []
    for coded in _translated(blocks, codes, where):
        ordered = items.take_apart(coded.offsets[-1], coded.items)
        pairs.append(_sort_rows(coded, ordered))
        store.append(Rows(coded.offsets, ordered), bound)
    return pairs


def _translated(blocks: Iterable[Rows], codes: I32, where: RowFilter) -> Iterator[Rows]:
    """Yield the coded rows in full blocks, however small the given ones are or become."""
    offsets, items = Buffer(np.int32), Buffer(np.int32)
    coded, height = Rows.join([]), 0
    for rows in blocks:
        if coded.offsets[height] + rows.items.size + PADDING > coded.items.size:
            if height:
                yield Rows(coded.offsets[: height + 1], coded.items)
            room = max(rows.items.size, transactions.BLOCK_ITEMS * 3 // 2) + PADDING
            coded, height = Rows(offsets.take(room // 2 + 1), items.take(room)), 0
            coded.offsets[0] = 0
        height = _translate(rows, codes, where, coded, height)
    if height:
        yield Rows(coded.offsets[: height + 1], coded.items)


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
def _translate(rows: Rows, codes: I32, where: RowFilter, coded: Rows, height: int) -> int:
    """Append to the `height` rows that are coded so far, and return the new height."""
    size = coded.offsets[height] + 0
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
    pairs = 0
    for row in range(rows.offsets.size - 1):
        start, size = rows.offsets[row] + 0, rows.offsets[row + 1] - rows.offsets[row]
        sort_distinct(rows.items, start, size, ordered)
        pairs += size * (size - 1) // 2
    return pairs


@inline
def sort_distinct(items: I32, start: int, size: int, ordered: I32) -> None:
    """Place each item at the number of smaller ones, which is quadratic but needs no branches."""
    full = size - 1 & -32
    inside = (1 << size - full) - 1
    for at in range(start, start + size):
        item = items[at]
        smaller = ones(_less_32(items, start + full, item) & inside)
        for step in range(0, full, 32):
            smaller += ones(_less_32(items, start + step, item))
        ordered[start + smaller] = item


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
