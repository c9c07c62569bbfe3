"""Turn a reader's rows into sorted rows of frequent items' numbers."""

from collections.abc import Iterable, Iterator

import numpy as np

from parallel_arm.model import transactions, tuning
from parallel_arm.model.transactions import Rows, RowStore
from parallel_arm.runtime.arrays import Buffer
from parallel_arm.runtime.kernels import I32, U8, kernel
from parallel_arm.runtime.kernels.machine import PADDING
from parallel_arm.ttree.counting.row_filter import RowFilter, passes
from parallel_arm.ttree.counting.sorting import sort_by_marks, sort_distinct

DROPPED = -1


def recode(blocks: Iterable[Rows], codes: I32, where: RowFilter, store: RowStore) -> list[int]:
    """Store each passing row that has two or more coded items. Return each new block's pairs."""
    items, bound = Buffer(np.int32), int(codes.max(initial=0)) + 1
    pairs, marks = [], _marks_for(codes)
    for coded in _translated(blocks, codes, where):
        ordered = items.take_apart(coded.offsets[-1], coded.items)
        pairs.append(_sort_rows(coded, marks, ordered))
        store.append(Rows(coded.offsets, ordered), bound)
    return pairs


def renumbered(rows: Rows, codes: I32) -> Rows:
    """Return sorted rows of the items' codes, which all differ."""
    coded, ordered = np.empty(rows.items.size + PADDING, np.int32), np.empty_like(rows.items)
    _look_up(rows.items, codes, coded)
    _sort_rows(Rows(rows.offsets, coded), _marks_for(codes), ordered)
    return Rows(rows.offsets, ordered)


def _marks_for(codes: I32) -> U8:
    return np.zeros(int(codes.max(initial=0)) + 64 & -64, np.uint8)


def _translated(blocks: Iterable[Rows], codes: I32, where: RowFilter) -> Iterator[Rows]:
    """Yield the coded rows in full blocks, however small the given ones are or become."""
    offsets, items = Buffer(np.int32), Buffer(np.int32)
    coded, height = Rows.empty(), 0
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


@kernel
def _translate(rows: Rows, codes: I32, where: RowFilter, coded: Rows, height: int) -> int:
    """Append to the `height` rows that are coded so far, and return the new height."""
    size = coded.offsets[height]
    for row in range(rows.offsets.size - 1):
        if passes(rows, row, where):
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
def _look_up(items: I32, codes: I32, coded: I32) -> None:
    for at in range(items.size):
        coded[at] = codes[items[at]]


@kernel
def _sort_rows(rows: Rows, marks: U8, ordered: I32) -> int:
    pairs = 0
    for row in range(rows.offsets.size - 1):
        start, size = rows.offsets[row], rows.offsets[row + 1] - rows.offsets[row]
        if size * size > 2 * marks.size + tuning.SORTED_ROW**2:
            sort_by_marks(rows.items, start, size, marks, ordered)
        else:
            sort_distinct(rows.items, start, size, ordered)
        pairs += size * (size - 1) // 2
    return pairs
