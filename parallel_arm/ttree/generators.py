"""Keep only generators: the itemsets that have no subset with the same count."""

import numpy as np

from parallel_arm.jit import I32, I64, kernel
from parallel_arm.ttree.entries import DEEPEST, FLAG, count_of, depth_of, item_of
from parallel_arm.ttree.index import ROOT, Index, descend


def keep_generators(piece: I64, index: Index) -> I64:
    """Return a piece that has no perfect extensions, with only its generators reported."""
    piece = piece.copy()
    _unflag_others(
        piece, index, np.empty(DEEPEST + 1, np.int32), np.empty((DEEPEST + 1) ** 2, np.int32)
    )
    return piece


@kernel
def _unflag_others(piece: I64, index: Index, path: I32, without: I32) -> None:
    """Row `d` of `without` holds, for each item of the path, the node of the set that lacks it.

    A node's row follows from its parent's in one step an item.
    """
    path[0], refuted = ROOT, DEEPEST + 1
    for at in range(piece.size):
        depth, item = depth_of(piece[at]), item_of(piece[at])
        if depth == 0:
            continue
        if depth <= refuted:
            refuted, row = DEEPEST + 1, depth * DEEPEST
            path[depth] = descend(index, path[depth - 1], item)
            for left_out in range(depth):
                node = path[depth - 1] + 0
                if left_out < depth - 1:
                    node = descend(index, without[row - DEEPEST + left_out], item)
                without[row + left_out] = node
                refuted = depth if index.counts[node] == count_of(piece[at]) else refuted
        if depth >= refuted:
            piece[at] &= ~FLAG
