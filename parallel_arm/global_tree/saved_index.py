"""Index itemsets that the ranks hold as plain lists, in memory that a node's ranks share."""

from collections.abc import Iterable

import numpy as np

from parallel_arm.global_tree.shared_index import index_memory
from parallel_arm.runtime.arrays import joined, pack, unpack
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.ttree.listing.itemsets import Itemsets
from parallel_arm.ttree.listing.listed_index import keys_of
from parallel_arm.ttree.storage.entries import ITEM_BITS, MOST_ITEMS
from parallel_arm.ttree.storage.index import ROOT, Index, index_in

_BYTES_A_SET = 64
"""What the sets of one length take while their level is put in order."""


def index_listed(context: RunContext, parts: Iterable[Itemsets], transactions: int) -> Index:
    """Build the tree a level at a time, each rank the children of some nodes. This is collective.

    A set whose parent is missing is left out, and one that is repeated has count 0. This goes
    through the `parts` once for each level.
    """
    comm = context.comm
    shared = index_memory(context, 1 + comm.sum(sum(part.counts.size for part in parts)))
    index = index_in(shared.memory)
    index.counts[ROOT] = transactions
    start, end, length = ROOT, ROOT + 1, 1
    while start < end:
        parents = start + (end - start) * np.arange(comm.size + 1) // comm.size
        keys, counts = _children(comm, parents, *_level(context, parts, length, index))
        before, level = comm.exscan(keys.size)
        own = np.arange(*parents[comm.rank : comm.rank + 2])
        first = end + before + np.searchsorted(keys, own << ITEM_BITS)
        places = np.array([end + before, end + before, parents[comm.rank]])
        load = pack(
            [array.astype(np.int32) for array in (places, keys & MOST_ITEMS, counts, first)]
        )
        for places, *columns in (unpack(a) for a in shared.to_each_copy(comm, load) if a.size):
            for column, at, part in zip(index, places, columns, strict=True):
                column[at : at + part.size] = part
        index.first[end] = end + level
        comm.barrier()
        start, end, length = end, end + level, length + 1
    return index


def _level(
    context: RunContext, parts: Iterable[Itemsets], length: int, index: Index
) -> tuple[I64, I32]:
    """Return the keys and the counts of this rank's sets of some length."""
    keys, counts, size = [], [], 0
    for part in parts:
        which = np.flatnonzero(np.diff(part.rows.offsets) == length)
        size += _BYTES_A_SET * which.size
        context.budget.require(size, f"indexing the sets of {length} items", at_least=True)
        keys.append(keys_of(part.rows, which, index))
        counts.append(part.counts[which])
    return joined(keys, np.int64), joined(counts, np.int32)


def _children(comm: Comm, parents: I64, keys: I64, counts: I32) -> tuple[I64, I32]:
    """Send each rank the sets below its range of parents. Return this rank's, in order."""
    order = np.argsort(keys)
    cuts = np.searchsorted(keys[order], parents << ITEM_BITS)
    keys, counts = (
        joined(comm.alltoall_arrays(np.split(column[order], cuts)[1:-1]), column.dtype)
        for column in (keys, counts)
    )
    keys, at, copies = np.unique(keys, return_index=True, return_counts=True)
    return keys, counts[at] * (copies == 1)
