"""List the K most frequent itemsets. Among equal counts, those earlier in the tree win."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from parallel_arm.global_tree.chunk_order import ChunkOrder
from parallel_arm.global_tree.chunks import ChunkInfo, LocalTree, claimed_chunks
from parallel_arm.global_tree.merge import GlobalTree
from parallel_arm.model.transactions import Rows
from parallel_arm.pipeline.top.histogram import Histogram, results_by_chunk
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I64
from parallel_arm.shuffle.buckets import bucket_words
from parallel_arm.shuffle.sample_sort import SampleSort
from parallel_arm.shuffle.tuples import SECOND, Tuples, pack_tuples
from parallel_arm.ttree.listing.itemsets import Itemsets, Lister
from parallel_arm.ttree.storage.entries import FLAG, count_of

_SLICES_A_RANK, _SMALL_SLICE = 16, 1 << 12
_COUNT, _SLICE, _WIDTH = range(3)
"""A set's tuple has its count and its slice's number. Its items are the second list."""


class _Slice(NamedTuple):
    """Some of a chunk's sets that have the last winner's count, or some that have a higher one."""

    number: int
    """Its place in the tree, among all ranks' slices."""
    is_tied: bool
    skip: int
    take: int


class TopSets:
    """Sorts itemsets by descending count. Equal counts keep the order of their slices."""

    def __init__(self, context: RunContext, items: int) -> None:
        self._context, self._items = context, items
        self._sort = SampleSort(context, _WIDTH, _by_count, "ranking the top sets")

    def add(self, number: int, batches: list[Itemsets]) -> None:
        """Take all the sets of the slice with some number."""
        parts = []
        for rows, counts in batches:
            numbers = [counts, np.full_like(counts, number)]
            parts.append(pack_tuples(Rows.empty(rows.height), rows, numbers))
        self._sort.add(*parts)

    def extent(self) -> tuple[I64, int]:
        """Return the items that any set holds, and the greatest length. This is collective."""
        seen = np.zeros(self._items + 1, np.int32)
        for words in self._sort:
            offsets, items = Tuples.of(words, _WIDTH).rows(SECOND)
            seen[items], seen[-1] = 1, max(seen[-1], np.diff(offsets).max())
        self._context.comm.allreduce(seen, largest=True)
        return np.flatnonzero(seen[:-1]), int(seen[-1])

    def stretches(self, size: int) -> Iterator[tuple[int, Itemsets]]:
        """Yield this rank's stretches of all `size` sets, with their places. This is collective."""
        for tuples, start, done in self._sort.buckets():
            self._context.meter.tick("ranking", done / size)
            yield start, Itemsets(tuples.rows(SECOND), tuples.number(_COUNT))


def _by_count(tuples: Tuples) -> I64:
    counts, numbers = tuples.number(_COUNT), tuples.number(_SLICE)
    return np.argsort(-counts.astype(np.int64) << 32 | numbers, kind="stable")


def select_top(found: GlobalTree, min_count: int, size: int, items: int) -> tuple[TopSets, int]:
    """Return the top sets, spread over the ranks, and the count of the last. This is collective."""
    local, comm, size = found.local, found.local.context.comm, min(size, found.total)
    longest = min(max(map(sum, found.nodes), default=0), local.counter.lengths.most)
    top = TopSets(local.context, items)
    if not size:
        return top, 0
    least, higher = Histogram(local, min_count).count_in_place(comm, size)
    fitting = bucket_words(local.context) // (3 * (4 + longest)) + 1
    lines = min(max(size // (_SLICES_A_RANK * comm.size), _SMALL_SLICE), fitting)
    lister = Lister(items, local.counter.lengths)
    with claimed_chunks(local, _slices(local, least, size - higher, lines)) as claims:
        for _, chunk, (number, is_tied, skip, take) in claims:
            counts, batches = count_of(chunk), list[Itemsets]()
            loses = (counts != least if is_tied else counts <= least) & (counts > 0)
            lister.list(chunk & ~(loses * FLAG), skip, take, batches.append)
            top.add(number, batches)
    return top, least


def _slices(local: LocalTree, least: int, spare: int, lines: int) -> list[tuple[ChunkInfo, _Slice]]:
    """Cut this rank's winners into slices. The first `spare` sets of count `least` are winners."""
    own = local.own()
    order, winners = ChunkOrder(local.context.comm, own), np.zeros((len(own), 2), np.int64)
    for row, (counts, numbers) in zip(winners, results_by_chunk(local), strict=True):
        row[:] = (numbers * (counts > least)).sum(), min(numbers[counts == least].sum(), spare)
    tied = winners[:, 1:]
    np.minimum(tied, np.maximum(spare - order.sums_before(tied)[0], 0), out=tied)
    firsts, _ = order.sums_before((-(-winners // lines)).sum(axis=1, keepdims=True))
    slices = []
    for info, (number,), totals in zip(own, firsts.tolist(), winners.tolist(), strict=True):
        for is_tied, total in zip((False, True), totals, strict=True):
            for skip in range(0, total, lines):
                slices.append((info, _Slice(number, is_tied, skip, min(lines, total - skip))))
                number += 1
    return slices
