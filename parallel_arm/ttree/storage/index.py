"""Look up the count of any frequent itemset in the finished tree."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.kernels import I32, I64, U8, inline, kernel
from parallel_arm.runtime.kernels.machine import PADDING, equal_bits, lowest_bit
from parallel_arm.ttree.storage.entries import DEEPEST, count_of, depth_of, item_of

ROOT = 0
BYTES_A_NODE = 12
MOST_NODES = (1 << 31) - 1 - PADDING
LEVELS = DEEPEST + 2
"""The depths of a tree, and an empty one below them."""


class Index(NamedTuple):
    """Nodes, level by level. Node `n` has the children `first[n]` up to `first[n + 1]`."""

    items: I32
    counts: I32
    first: I32


_NO_INDEX = Index(*np.empty((3, 0), np.int32))


class ChunkShape(NamedTuple):
    """What the other chunks need to know of a chunk, by depth. A path has -1 after its end."""

    levels: I64
    """The number of nodes, with those that an earlier chunk has too."""
    first_path: I32
    last_path: I32


def build_index(
    chunks: Callable[[], Iterable[I64]], check_size: Callable[[int], None] = lambda nodes: None
) -> Index:
    """Index a tree, whose chunks `chunks()` yields in order. It is called twice."""
    levels, path = np.zeros(LEVELS, np.int64), np.full(LEVELS, -1, np.int32)
    for chunk in chunks():
        place(chunk, path, levels, _NO_INDEX)
    nodes = int(levels.sum())
    check_size(nodes)
    index = index_in(np.zeros(index_bytes(nodes), np.uint8))
    cursors = offsets_of(levels)
    path[:] = -1
    for chunk in chunks():
        place(chunk, path, cursors, index)
    return index


def index_bytes(nodes: int) -> int:
    return (nodes + PADDING) * BYTES_A_NODE


def index_in(zeros: U8) -> Index:
    """Lay out an index in `index_bytes` of fresh memory, for `place` to fill."""
    index = Index(*zeros.view(np.int32).reshape(3, -1))
    index.first[-PADDING:] = index.first.size - PADDING
    return index


def shape_of(chunk: I64) -> ChunkShape:
    shape = ChunkShape(np.zeros(LEVELS, np.int64), *np.full((2, LEVELS), -1, np.int32))
    _descend(chunk, shape.first_path)
    place(chunk, shape.last_path, shape.levels, _NO_INDEX)
    shape.last_path[shape.last_path.argmin() :] = -1
    return shape


@inline
def child_of(index: Index, node: int, item: int) -> int:
    """Return the node's child for an item, or the node itself if it has none.

    Walk a frequent set from its rarest item on. Where a child is missing, the item is a perfect
    extension, so the walk ends at a node with the set's count.
    """
    low, high = index.first[node], index.first[node + 1]
    while high - low > 16:
        middle = low + high >> 1
        below = item < index.items[middle]
        low, high = low if below else middle, middle if below else high
    child = low + lowest_bit(equal_bits(index.items, low, item))
    return child if child < high else node


@kernel
def place(chunk: I64, path: I32, cursors: I64, index: Index) -> None:
    """Give each node the next place on its level. With an empty index, only count them.

    A chunk begins by repeating the path to it. `path` holds the items of the last path seen.
    """
    for packed in chunk:
        depth, item = depth_of(packed), item_of(packed)
        if count_of(packed) and path[depth] != item:
            path[depth], path[depth + 1] = item, -1
            node = cursors[depth]
            cursors[depth] += 1
            if index.items.size:
                index.items[node], index.counts[node] = item, count_of(packed)
                index.first[node] = cursors[depth + 1]


@kernel
def _descend(chunk: I64, path: I32) -> None:
    """Note the items from the root down to the chunk's first leaf."""
    depth = 0
    for packed in chunk:
        if count_of(packed):
            if depth_of(packed) != depth:
                break
            path[depth] = item_of(packed)
            depth += 1
