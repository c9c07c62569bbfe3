"""Itemsets as columns, in batches: the form that rules, tables and Parquet start from."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.arrays import joined, pack, unpack
from parallel_arm.runtime.kernels import I32, I64, U8, kernel
from parallel_arm.ttree.listing.formatting import Formatter, Style
from parallel_arm.ttree.listing.result_counter import Lengths
from parallel_arm.ttree.storage.entries import FLAG, entry


class Itemsets(NamedTuple):
    """Itemsets and their counts. Each row is ascending, so its most frequent item is first."""

    rows: Rows
    counts: I32

    @property
    def size(self) -> int:
        return self.counts.size

    @property
    def nbytes(self) -> int:
        return 4 * (2 * self.counts.size + self.rows.items.size)

    @classmethod
    def join(cls, parts: "list[Itemsets]") -> "Itemsets":
        counts = joined((part.counts for part in parts), np.int32)
        return cls(Rows.join([part.rows for part in parts]), counts)

    def pack(self) -> I32:
        return pack([*self.rows, self.counts])

    @classmethod
    def unpack(cls, packed: I32) -> "Itemsets":
        offsets, items, counts = unpack(packed)
        return cls(Rows(offsets, items), counts)

    def take(self, which: np.ndarray) -> "Itemsets":
        return Itemsets(self.rows.take(which), self.counts[which])

    def as_chunk(self) -> I64:
        """Return entries that list these sets in this order: a root with fixed items for each."""
        chunk = np.empty(self.counts.size + self.rows.items.size, np.int64)
        _as_chunk(self, chunk)
        return chunk


class Part(NamedTuple):
    """Some of a chunk's itemsets: `take` of them, after the first `skip`."""

    chunk: I64
    skip: int
    take: int


class Lister:
    """Lists the itemsets of chunks."""

    def __init__(self, items: int, lengths: Lengths) -> None:
        self._formatter = Formatter(Style.numbers(items), lengths, flush_bytes=1 << 20)

    def list(self, chunk: I64, skip: int, take: int, use: Callable[[Itemsets], object]) -> None:
        """Pass on `take` itemsets, after leaving out `skip`."""
        self._formatter.format(chunk, skip, take, lambda lines: lines.size and use(_columns(lines)))


def _columns(lines: U8) -> Itemsets:
    numbers = lines.view(np.int32)
    height = int(np.count_nonzero(numbers < 0))
    rows = Rows(np.zeros(height + 1, np.int32), np.empty(numbers.size - height, np.int32))
    itemsets = Itemsets(rows, np.empty(height, np.int32))
    _split_lines(numbers, itemsets)
    return itemsets


@kernel
def _split_lines(numbers: I32, itemsets: Itemsets) -> None:
    """Insertion sort suits the lines, in which only perfect extensions are out of order."""
    offsets, items = itemsets.rows
    row = start = size = 0
    for number in numbers:
        if number < 0:
            itemsets.counts[row], offsets[row + 1] = -number, size
            row, start = row + 1, size
        else:
            to, size = size, size + 1
            while to > start and items[to - 1] > number:
                items[to], to = items[to - 1], to - 1
            items[to] = number


@kernel
def _as_chunk(itemsets: Itemsets, chunk: I64) -> None:
    offsets, items = itemsets.rows
    for row in range(itemsets.counts.size):
        chunk[offsets[row] + row] = entry(itemsets.counts[row], 0, 0, FLAG)
        for at in range(offsets[row], offsets[row + 1]):
            chunk[at + row + 1] = entry(0, items[at], 0, 0)
