"""Turn transactions into bit matrices, a few thousand at a time so that they stay in the cache.

The miner's own matrices, one a branch, pay where candidates are not known beforehand. Here they
are, and one matrix of all items costs only a bit for each item of a basket.
"""

from collections.abc import Iterator
from typing import NamedTuple

from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.kernels import I64
from parallel_arm.runtime.kernels.machine import LANES
from parallel_arm.ttree.counting.columns import Transposer

WIDEST = 72
"""In words. With a power of two, the same word of all items would share a few sets of the cache."""
TILE_BYTES = 8 << 20
"""Tiles of many items are narrower, to stay within this."""


class Tile(NamedTuple):
    """Item `i` has `width` words from `words[i * width]` on, with a bit for each of the baskets."""

    words: I64
    width: int
    baskets: int


class Tiler:
    def __init__(self, items: int, most_bytes: int, most_baskets: int = 64 * WIDEST) -> None:
        """The number `items` itself stands for any item that is of no interest."""
        width = min(max(most_bytes // (8 * LANES * (items + 1)), 1) * LANES, WIDEST)
        self.baskets = min(64 * width, most_baskets)
        """The most that a tile has."""
        self._transposed = Transposer(items)

    def tiles(self, rows: Rows) -> Iterator[tuple[int, Tile]]:
        """Yield each tile with the number of its first row. It is valid until the next one."""
        for first in range(0, rows.height, self.baskets):
            baskets = rows.cut(first, min(first + self.baskets, rows.height))
            view = self._transposed(baskets)
            yield first, Tile(view.words, view.width, baskets.height)
