"""Sort the top itemsets over all ranks, by descending count."""

from collections.abc import Iterator

import numpy as np

from parallel_arm.model.labels import Strings
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32, I64, U8, kernel
from parallel_arm.runtime.kernels.machine import load_word, store_word
from parallel_arm.shuffle.sample_sort import SampleSort
from parallel_arm.shuffle.tuples import SECOND, Tuples, pack_tuples
from parallel_arm.ttree.listing.itemsets import Itemsets

_COUNT, _SLICE, _LENGTH, _WIDTH = range(4)
"""The numbers in a set's tuple. Its second list has its items, each in as few bytes as will do."""


class TopSets:
    """Equal counts keep the order of their slices."""

    def __init__(self, context: RunContext, items: int) -> None:
        self._context, self._items = context, items
        self._item_bytes = np.min_scalar_type(items).itemsize
        self._sort = SampleSort(context, _WIDTH, _by_count, "ranking the top sets")

    def add(self, number: int, batches: list[Itemsets]) -> None:
        """Take all the sets of the slice with some number."""
        parts = []
        for rows, counts in batches:
            lengths = np.diff(rows.offsets)
            offsets = offsets_of(self._item_bytes * lengths + 3 >> 2, np.int32)
            words = np.empty(offsets[-1] + 2, np.int32)
            _narrow(rows, self._item_bytes, offsets, words.view(np.uint8))
            numbers = [counts, np.full_like(counts, number), lengths]
            parts.append(pack_tuples(Rows.empty(rows.height), Rows(offsets, words[:-2]), numbers))
        self._sort.add(*parts)

    def extent(self) -> tuple[I64, int]:
        """Return the items that any set holds, and the greatest length. This is collective."""
        seen = np.zeros(self._items + 1, np.int32)
        for words in self._sort:
            offsets, items = self._rows(Tuples.of(words, _WIDTH))
            seen[items], seen[-1] = 1, max(seen[-1], np.diff(offsets).max())
        self._context.comm.allreduce(seen, largest=True)
        return np.flatnonzero(seen[:-1]), int(seen[-1])

    def stretches(self, size: int) -> Iterator[tuple[int, Itemsets]]:
        """Yield this rank's stretches of all `size` sets, with their places. This is collective."""
        for tuples, start, done in self._sort.buckets():
            self._context.meter.tick("ranking", done / size)
            yield start, Itemsets(self._rows(tuples), tuples.number(_COUNT))

    def _rows(self, tuples: Tuples) -> Rows:
        offsets = offsets_of(tuples.number(_LENGTH), np.int32)
        rows = Rows(offsets, np.empty(offsets[-1], np.int32))
        _widen(tuples.labels(SECOND), self._item_bytes, rows)
        return rows


def _by_count(tuples: Tuples) -> I64:
    counts, numbers = tuples.number(_COUNT), tuples.number(_SLICE)
    return np.argsort(-counts.astype(np.int64) << 32 | numbers, kind="stable")


@kernel
def _narrow(rows: Rows, item_bytes: int, word_offsets: I32, text: U8) -> None:
    for row in range(rows.offsets.size - 1):
        to = 4 * word_offsets[row]
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            store_word(text, to, rows.items[at])
            to += item_bytes


@kernel
def _widen(narrow: Strings, item_bytes: int, rows: Rows) -> None:
    for row in range(rows.offsets.size - 1):
        start = narrow.starts[row]
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            rows.items[at] = load_word(narrow.text, start) & (1 << 8 * item_bytes) - 1
            start += item_bytes
