"""Turn a plain list of itemsets back into their tree, and check that the list is complete."""

from collections.abc import Iterable

import numpy as np

from parallel_arm.global_tree.chunks import ROOT_UNIT, LocalTree, Unit
from parallel_arm.model.label_arrays import ordered
from parallel_arm.model.parameters import SearchParameters
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32, I64, inline, kernel
from parallel_arm.runtime.kernels.machine import pulse
from parallel_arm.shuffle.sample_sort import SampleSort
from parallel_arm.shuffle.tuples import FIRST, Tuples, pack_tuples
from parallel_arm.ttree.listing.itemsets import Itemsets
from parallel_arm.ttree.listing.result_counter import ResultCounter
from parallel_arm.ttree.storage.entries import entry
from parallel_arm.ttree.storage.index import ROOT, Index, child_of

_LONGEST = 31
"""A longer set has more subsets than an index has room for, so some must be missing."""


def tree_of_sets(context: RunContext, parts: Iterable[Itemsets], transactions: int) -> LocalTree:
    """Sort all ranks' sets into the order of the tree. This is collective.

    A set that is repeated, or is missing above another, gets a higher count than the root's.
    """
    # The sets themselves, their tree and then its index all need room beside the sorted runs.
    spill = context.spill.apart(context.budget.resident // 4)
    sort = SampleSort(context._replace(spill=spill), 1, _by_path, "indexing the sets")
    for part in parts:
        if not (fits := np.diff(part.rows.offsets) <= _LONGEST).all():
            part = part.take(np.flatnonzero(fits))
        offsets, items = part.rows
        # From the rarest item on, and with the highest byte first, paths sort as strings do.
        paths = Rows(offsets[-1] - offsets[::-1], items[::-1].byteswap())
        sort.add(pack_tuples(paths, Rows.empty(paths.height), [part.counts[::-1]]))
    root = np.array([entry(transactions, 0, 0, 0)])
    tree = LocalTree(context, root, ResultCounter(SearchParameters(1)))
    if context.comm.is_root:
        tree.add(ROOT_UNIT, 0, root)
    for tuples, start, _ in sort.buckets():
        offsets, items = tuples.rows(FIRST)
        sets = Itemsets(Rows(offsets, items.byteswap(inplace=True)), tuples.number(0))
        entries = np.empty(items.size, np.int64)
        with tree.writing(Unit(start, start + 1)) as write:
            write(entries[: _as_entries(sets, transactions + 1, entries)])
    return tree


def _by_path(tuples: Tuples) -> I64:
    return ordered(tuples.labels())


@kernel
def _as_entries(paths: Itemsets, unknown: int, entries: I64) -> int:
    """Write the nodes that each sorted path adds to the one before it. Return how many in all."""
    offsets, items = paths.rows
    size = last_start = last_length = 0
    for row in range(paths.counts.size):
        start, length, shared = offsets[row], offsets[row + 1] - offsets[row], 0
        while shared < min(length, last_length):
            if items[start + shared] != items[last_start + shared]:
                break
            shared += 1
        for depth in range(shared, length):
            entries[size] = entry(unknown, items[start + depth], depth + 1, 0)
            size += 1
        count = paths.counts[row] if shared < length else unknown
        entries[size - 1] = entry(count, items[start + length - 1], length, 0)
        last_start, last_length = start, length
    return size


@inline
def _is_sound(index: Index, node: int, items: I32, start: int, at: int, count: int) -> bool:
    """Say whether a node and the items before `at` make a set that has at least some count."""
    for step in range(at - 1, start - 1, -1):
        parent, node = node, child_of(index, node, items[step])
        if node == parent:
            return False
    return count <= index.counts[node] <= index.counts[ROOT]


@kernel
def first_gap(itemsets: Itemsets, index: Index) -> int:
    """Return the first set that is repeated, or has a missing or less frequent subset, or -1."""
    offsets, items = itemsets.rows
    for row in range(itemsets.counts.size):
        start, end, count = offsets[row], offsets[row + 1], itemsets.counts[row]
        pulse(8 * (end - start) * (end - start))
        if not _is_sound(index, ROOT, items, start, end, count):
            return row
        node = ROOT
        for left_out in range(end - 1, start - 1, -1):
            if not _is_sound(index, node, items, start, left_out, count):
                return row
            node = child_of(index, node, items[left_out])
    return -1
