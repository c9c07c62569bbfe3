"""Turn transactions into bit matrices, a few thousand at a time so that they stay in the cache.

The miner's own matrices, one a branch, pay where candidates are not known beforehand. Here they
are, and one matrix of all items costs only a bit for each item of a basket.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.arrays import aligned
from parallel_arm.runtime.kernels import I64, kernel
from parallel_arm.runtime.kernels.machine import LANES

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
        self._height = items + 1
        width = min(max(most_bytes // (8 * LANES * self._height), 1) * LANES, WIDEST)
        self.baskets = min(64 * width, most_baskets)
        """The most that a tile has."""
        self._words = aligned(self._height * width, np.int64)

    def tiles(self, rows: Rows) -> Iterator[tuple[int, Tile]]:
        """Yield each tile with the number of its first row. It is valid until the next one."""
        for first in range(0, rows.height, self.baskets):
            baskets = min(self.baskets, rows.height - first)
            width = -(-baskets // (64 * LANES)) * LANES
            tile = Tile(self._words[: self._height * width], width, baskets)
            tile.words.fill(0)
            _set_bits(rows, first, tile)
            yield first, tile


@kernel
def _set_bits(rows: Rows, first: int, tile: Tile) -> None:
    for basket in range(tile.baskets):
        word, bit = basket >> 6, 1 << (basket & 63)
        for at in range(rows.offsets[first + basket], rows.offsets[first + basket + 1]):
            tile.words[rows.items[at] * tile.width + word] |= bit
