"""List the K most frequent itemsets. Among equal counts, those earlier in the tree win."""

from typing import NamedTuple

import numpy as np

from parallel_arm.global_tree.chunk_order import ChunkOrder
from parallel_arm.global_tree.chunks import ChunkInfo, LocalTree, claimed_chunks
from parallel_arm.global_tree.merge import GlobalTree
from parallel_arm.pipeline.top.histogram import Histogram, results_by_chunk
from parallel_arm.pipeline.top.sorting import TopSets
from parallel_arm.shuffle.buckets import bucket_words
from parallel_arm.ttree.listing.itemsets import Itemsets, Lister
from parallel_arm.ttree.storage.entries import FLAG, count_of

_SLICES_A_RANK, _SMALL_SLICE = 16, 1 << 12


class _Slice(NamedTuple):
    """Some of a chunk's sets that have the last winner's count, or some that have a higher one."""

    number: int
    """Its place in the tree, among all ranks' slices."""
    is_tied: bool
    skip: int
    take: int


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
