"""The finished tree, as a stream of 64-bit entries in depth-first order.

An entry holds a count (31 bits), an item (23), a depth (8) and a flag. A node's flag says that
its itemsets are reported. The node's perfect extensions follow it as entries with count 0: they
are in every transaction that holds the node, so they hold for its whole subtree. A flagged
extension is optional, and doubles the itemsets. An unflagged one is part of them all.

Checkpoints store entries, so a change to this layout needs a new checkpoint version.
"""

from typing import Any

import numpy as np

from parallel_arm.runtime.kernels import I64, inline, kernel

ITEM_BITS = 23
MOST_ITEMS = (1 << ITEM_BITS) - 1
DEEPEST = 255
FLAG = 1

TOO_DEEP = f"the tree is more than {DEEPEST} levels deep. Raise the support, or set --max-length."


@inline
def entry(count: Any, item: Any, depth: Any, flag: Any) -> Any:
    """Pack an entry. Like the next three, this works on integers and on int64 arrays."""
    return count << 32 | item << 9 | depth << 1 | flag


@inline
def count_of(packed: Any) -> Any:
    return packed >> 32


@inline
def item_of(packed: Any) -> Any:
    return packed >> 9 & MOST_ITEMS


@inline
def depth_of(packed: Any) -> Any:
    return packed >> 1 & DEEPEST


def unreported(entries: I64) -> I64:
    """Return a copy in which no node is reported."""
    return np.where(count_of(entries), entries & ~FLAG, entries)


def open_path(entries: I64, deepest: int = DEEPEST) -> I64:
    """Return the path from the root to the last node, unreported, with its extensions.

    With the root before it, this lets the stream go on in another array.
    """
    path = np.empty_like(entries)
    return path[_trace_back(entries, deepest, path) :].copy()


@kernel
def _trace_back(entries: I64, deepest: int, path: I64) -> int:
    start, wanted = path.size, deepest
    for at in range(entries.size - 1, -1, -1):
        packed = entries[at]
        if 0 < depth_of(packed) <= wanted:
            start -= 1
            path[start] = packed & ~FLAG if count_of(packed) else packed
            wanted = depth_of(packed) - (count_of(packed) > 0)
            if wanted == 0:
                break
    return start
