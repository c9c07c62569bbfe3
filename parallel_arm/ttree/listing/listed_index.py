"""Look up itemsets that come as a plain list, and check that the list is complete."""

import numpy as np

from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.kernels import I64, kernel
from parallel_arm.runtime.kernels.machine import pulse
from parallel_arm.ttree.listing.itemsets import Itemsets
from parallel_arm.ttree.storage.entries import ITEM_BITS
from parallel_arm.ttree.storage.index import ROOT, Index, child_of


def keys_of(rows: Rows, which: I64, index: Index) -> I64:
    """Return, for some rows, the parent's node and the last item as one number that sorts.

    It is negative where the index has no parent.
    """
    keys = np.empty_like(which)
    _find_parents(rows, which, index, keys)
    return keys


def first_gap(itemsets: Itemsets, index: Index) -> int | None:
    """Return the first set that is repeated, or has a subset that is missing or less frequent."""
    row = _first_gap(itemsets, index)
    return None if row < 0 else row


@kernel
def _find_parents(rows: Rows, which: I64, index: Index, keys: I64) -> None:
    offsets, items = rows
    for number in range(which.size):
        start, node = offsets[which[number]], ROOT
        for at in range(offsets[which[number] + 1] - 1, start, -1):
            parent, node = node, child_of(index, node, items[at])
            if node == parent:
                node = -1
                break
        keys[number] = node << ITEM_BITS | items[start]


@kernel
def _first_gap(itemsets: Itemsets, index: Index) -> int:
    offsets, items = itemsets.rows
    for row in range(itemsets.counts.size):
        for left_out in range(offsets[row] - 1, offsets[row + 1]):
            pulse(8 * (offsets[row + 1] - offsets[row]))
            node = ROOT
            for at in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
                if at != left_out:
                    parent, node = node, child_of(index, node, items[at])
                    if node == parent:
                        return row
            if index.counts[node] < itemsets.counts[row]:
                return row
    return -1
