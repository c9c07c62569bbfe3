"""Put the items of each set in some order."""

import numpy as np

from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.kernels import I32, kernel
from parallel_arm.runtime.kernels.machine import lowest_bit
from parallel_arm.ttree.counting.recode import renumbered


def in_order(rows: Rows, places: I32) -> Rows:
    """Return rows of the items' places, ascending."""
    if rows.items.size == rows.height and np.diff(rows.offsets).all():
        return Rows(rows.offsets, places[rows.items])
    if places.size > 128:
        return renumbered(rows, places)
    items = np.empty_like(rows.items)
    _sort_as_bits(rows, places, items)
    return Rows(rows.offsets, items)


@kernel
def _sort_as_bits(rows: Rows, places: I32, items: I32) -> None:
    """Long sets come from dense data, whose few items fit the bits of two words."""
    at = to = 0
    for row in range(rows.offsets.size - 1):
        low = high = 0
        while at < rows.offsets[row + 1]:
            place, at = places[rows.items[at]] + 0, at + 1
            bit = 1 << (place & 63)
            low, high = low | bit & (place >> 6) - 1, high | bit & -(place >> 6)
        while low:
            items[to], to, low = lowest_bit(low), to + 1, low & low - 1
        while high:
            items[to], to, high = 64 + lowest_bit(high), to + 1, high & high - 1
