"""Count given itemsets. They share a prefix tree, so that each prefix is intersected once."""

from typing import NamedTuple

import numpy as np

from parallel_arm.apply.tiles import WIDEST, Tile
from parallel_arm.model.labels import mix
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.arrays import aligned
from parallel_arm.runtime.kernels import I32, I64, kernel
from parallel_arm.runtime.kernels.machine import LANES, load, ones, pulse, store, total, zeros


class _Tree(NamedTuple):
    """Node 0 is the root, and stands for "none" as a child or a sibling."""

    items: I32
    parents: I32
    children: I32
    """The first child."""
    siblings: I32
    """The next one."""


class SetCounter:
    def __init__(self, *lists: Rows) -> None:
        """Each row of each list is an ascending set."""
        room = sum(rows.items.size for rows in lists) + 1
        self._tree = _Tree(*np.zeros((4, room), np.int32))
        slots, size = np.zeros(2 << room.bit_length(), np.int32), 1
        self.nodes = [np.empty(rows.height, np.int32) for rows in lists]
        """For each list, the node of each set."""
        for rows, nodes in zip(lists, self.nodes, strict=True):
            size = _insert(rows, self._tree, slots, size, nodes)
        self.counts = np.zeros(size, np.int32)
        """By node."""
        deepest = max(int(np.diff(rows.offsets).max(initial=0)) for rows in lists)
        self._masks = aligned((deepest + 1) * WIDEST, np.int64)
        self._masks[:WIDEST] = -1

    def add(self, tile: Tile) -> None:
        _count(self._tree, tile, self._masks, self.counts)


@kernel
def _insert(sets: Rows, tree: _Tree, slots: I32, size: int, nodes: I32) -> int:
    """`slots` is a hash table of the nodes, by parent and item. Return the tree's new size."""
    for row in range(nodes.size):
        node = 0
        for at in range(sets.offsets[row], sets.offsets[row + 1]):
            item = sets.items[at]
            slot = mix(node << 32 | item) & slots.size - 1
            while slots[slot] and (
                tree.parents[slots[slot]] != node or tree.items[slots[slot]] != item
            ):
                slot = slot + 1 & slots.size - 1
            if not slots[slot]:
                slots[slot], tree.items[size], tree.parents[size] = size, item, node
                tree.siblings[size], tree.children[node] = tree.children[node], size
                size += 1
            node = slots[slot]
        nodes[row] = node
    return size


@kernel
def _count(tree: _Tree, tile: Tile, masks: I64, counts: I32) -> None:
    """The mask at each depth has the baskets that hold the path down to there."""
    node, mask = tree.children[0], 0
    while node:
        row, held = tree.items[node] * tile.width, zeros()
        for word in range(0, tile.width, LANES):
            bits = load(masks, mask + word) & load(tile.words, row + word)
            store(masks, mask + WIDEST + word, bits)
            held += ones(bits)
        count = total(held)
        counts[node] += count
        if count and tree.children[node]:
            node, mask = tree.children[node], mask + WIDEST
        else:
            while node and not tree.siblings[node]:
                node, mask = tree.parents[node], mask - WIDEST
            node = tree.siblings[node]
    pulse(counts.size * 8)
