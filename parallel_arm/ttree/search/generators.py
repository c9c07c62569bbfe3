"""Keep only generators: the itemsets that have no subset with the same count."""

import numpy as np

from parallel_arm.runtime.kernels import I32, I64, kernel
from parallel_arm.ttree.storage.entries import DEEPEST, count_of, depth_of, item_of
from parallel_arm.ttree.storage.index import ROOT, Index, child_of


def keep_generators(chunk: I64, index: Index) -> I64:
    """Return the generators of a chunk that has no perfect extensions."""
    kept, path = np.empty_like(chunk), np.empty(DEEPEST + 1, np.int32)
    return kept[: _drop_others(chunk, index, path, np.empty((DEEPEST + 1) ** 2, np.int32), kept)]


@kernel
def _drop_others(chunk: I64, index: Index, path: I32, without: I32, kept: I64) -> int:
    """Row `d` of `without` holds, for each item of the path, the node of the set that lacks it.

    A node's row follows from its parent's in one step an item. The subtree of a set that is no
    generator has none.
    """
    path[0], refuted, size = ROOT, DEEPEST + 1, 0
    for packed in chunk:
        depth, item = depth_of(packed), item_of(packed)
        if 0 < depth <= refuted:
            refuted, row = DEEPEST + 1, depth * DEEPEST
            path[depth] = child_of(index, path[depth - 1], item)
            for left_out in range(depth - 1, -1, -1):
                node = path[depth - 1]
                if left_out < depth - 1:
                    node = child_of(index, without[row - DEEPEST + left_out], item)
                without[row + left_out] = node
                if index.counts[node] == count_of(packed):
                    refuted = depth
                    break
        if depth < refuted:
            kept[size] = packed
            size += 1
    return size
