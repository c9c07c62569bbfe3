"""Turn a group's rows into the columns of a bit matrix.

A row with a weight takes that many columns. If that would be far too wide, the matrix is *scaled*:
each word counts for a power of two, and a row takes one column for each bit of its weight.
"""

from parallel_arm.model import tuning
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.kernels import I32, I64, inline
from parallel_arm.runtime.kernels.machine import LANES, lowest_bit, store, zeros
from parallel_arm.ttree.counting.support import View
from parallel_arm.ttree.storage.matrices import stride_of

POWERS = 32


@inline
def lay_out(rows: Rows, weights: I32, cursors: I64) -> tuple[int, int]:
    """Return the matrix's columns, and whether it is scaled. Set each power's first column."""
    for power in range(POWERS):
        cursors[power] = 0
    plain = 0 if weights.size else rows.offsets.size - 1
    for row in range(rows.offsets.size - 1 if weights.size else 0):
        weight = weights[rows.offsets[row]]
        plain += weight
        while weight:
            cursors[lowest_bit(weight)] += 1
            weight &= weight - 1
    scaled = 0
    for power in range(POWERS):
        cursors[power], scaled = scaled, scaled + cursors[power] + 63 & -64
    if weights.size and tuning.SCALED_GAIN * 64 * stride_of(scaled >> 6) < plain:
        return scaled, 1
    return plain, 0


@inline
def as_bits(
    rows: Rows, weights: I32, members: int, columns: int, scaled: int, cursors: I64, words: I64,
    mask: I64,
) -> View:  # fmt: skip
    """Fill the matrix that `lay_out` has planned, after one spare row, and its mask."""
    stride = stride_of(columns + 63 >> 6)
    for word in range(0, (members + 1) * stride, LANES):
        store(words, word, zeros())
    for word in range(stride):
        left = columns - 64 * word
        mask[word] = -1 if left >= 64 else (1 << max(left, 0)) - 1
    for row in range(rows.offsets.size - 1):
        left = weights[rows.offsets[row]] if weights.size else 1
        while left:
            power = lowest_bit(left) * scaled
            column, left = cursors[power], left - (1 << power)
            cursors[power], words[column >> 6] = column + 1, power
            for at in range(rows.offsets[row], rows.offsets[row + 1]):
                words[(rows.items[at] + 1) * stride + (column >> 6)] |= 1 << (column & 63)
    return View(words, stride, stride, stride, scaled)
