"""Bit matrices: one a branch, with a bit row for each member and a column for each transaction.

Only the transactions that hold the branch's item get a column. Rows are padded with zeros to
whole vectors, but travel as one stream of bits.
"""

from typing import Any, NamedTuple

import numpy as np

from parallel_arm.runtime.arrays import aligned, offsets_of
from parallel_arm.runtime.kernels import I32, I64, inline, kernel
from parallel_arm.runtime.kernels.machine import LANES, ones, shift_right


class Members(NamedTuple):
    """The rows of branch `a`'s matrix stand for `items[starts[a]:starts[a + 1]]`."""

    starts: I64
    items: I32


@inline
def stride_of(width: Any) -> Any:
    """Round words up to whole vectors."""
    return width + LANES - 1 & -LANES


class Matrices(NamedTuple):
    """The matrices of consecutive branches.

    Branch `first + b` starts at `words[starts[b]]`. It has `heights[b]` rows, which use
    `widths[b]` words each.
    """

    first: int
    heights: I64
    widths: I64
    starts: I64
    words: I64

    @property
    def last(self) -> int:
        return self.first + self.widths.size

    @classmethod
    def over(cls, first: int, heights: I64, widths: I64, words: I64 | None = None) -> "Matrices":
        """Lay matrices out over `words`, or over new zeros."""
        starts = offsets_of(heights * stride_of(widths))
        if words is None:
            words = aligned(starts[-1], np.int64, zeroed=True)
        return cls(first, heights, widths, starts, words)

    @classmethod
    def join(cls, parts: "list[Matrices]") -> "Matrices":
        """Put the columns of the same branches side by side."""
        if len(parts) == 1:
            return parts[0]
        widths = np.sum([part.widths for part in parts], axis=0)
        whole, filled = cls.over(parts[0].first, parts[0].heights, widths), np.zeros_like(widths)
        for part in parts:
            _append_columns(part, whole, filled)
        return whole

    def cut(self, first: int, last: int) -> "Matrices":
        low, high = first - self.first, last - self.first
        words = self.words[self.starts[low] : self.starts[high]]
        return Matrices.over(first, self.heights[low:high], self.widths[low:high], words)

    def pack(self, branches: I64 | None = None) -> I64:
        """Return some branches, or all, as one array: their number, columns and bits."""
        chosen = np.flatnonzero(self.widths) if branches is None else branches - self.first
        columns = np.empty_like(chosen)
        bits = _count_columns(self, chosen, columns)
        packed = np.zeros(1 + 2 * chosen.size + (bits + 63) // 64, np.int64)
        packed[0], packed[1 : 1 + 2 * chosen.size] = chosen.size, np.append(chosen, columns)
        _pack(self, _Packed.of(packed))
        return packed

    @classmethod
    def unpack(cls, first: int, heights: I64, messages: list[I64]) -> "Matrices":
        """Put the columns of packed matrices side by side, with no gaps."""
        parts, columns = list(map(_Packed.of, messages)), np.zeros_like(heights)
        for part in parts:
            columns[part.branches] += part.columns
        whole, filled = cls.over(first, heights, columns + 63 >> 6), np.zeros_like(heights)
        for part in parts:
            _unpack(part, whole, filled)
        return whole


class _Packed(NamedTuple):
    branches: I64
    columns: I64
    bits: I64

    @classmethod
    def of(cls, packed: I64) -> "_Packed":
        size = int(packed[0])
        return cls(packed[1 : 1 + size], packed[1 + size : 1 + 2 * size], packed[1 + 2 * size :])


@inline
def _copy_bits(target: I64, to: int, source: I64, start: int, size: int) -> None:
    """Positions count bits, and the target is zero there."""
    for step in range(0, size, 64):
        at, place, length = start + step, to + step, min(64, size - step)
        word = shift_right(source[at >> 6], at & 63)
        if (at & 63) + length > 64:
            word |= source[(at >> 6) + 1] << 64 - (at & 63)
        word &= shift_right(-1, 64 - length)
        target[place >> 6] |= word << (place & 63)
        if (place & 63) + length > 64:
            target[(place >> 6) + 1] = shift_right(word, 64 - (place & 63))


@kernel
def _count_columns(matrices: Matrices, branches: I64, columns: I64) -> int:
    """Leave out the empty columns at the end of each last word. Return the bits of all rows."""
    bits = 0
    for index in range(branches.size):
        branch = branches[index]
        width, used = matrices.widths[branch], 0
        for row in range(matrices.heights[branch] if width else 0):
            used |= matrices.words[matrices.starts[branch] + row * stride_of(width) + width - 1]
        for power in range(6):
            used |= shift_right(used, 1 << power)
        columns[index] = 64 * max(width - 1, 0) + ones(used)
        bits += columns[index] * matrices.heights[branch]
    return bits


@kernel
def _pack(matrices: Matrices, packed: _Packed) -> None:
    to = 0
    for index in range(packed.branches.size):
        branch, size = packed.branches[index], packed.columns[index]
        for row in range(matrices.heights[branch]):
            start = matrices.starts[branch] + row * stride_of(matrices.widths[branch])
            _copy_bits(packed.bits, to, matrices.words, 64 * start, size)
            to += size


@kernel
def _unpack(packed: _Packed, whole: Matrices, filled: I64) -> None:
    at = 0
    for index in range(packed.branches.size):
        branch, size = packed.branches[index], packed.columns[index]
        for row in range(whole.heights[branch]):
            start = whole.starts[branch] + row * stride_of(whole.widths[branch])
            _copy_bits(whole.words, 64 * start + filled[branch], packed.bits, at, size)
            at += size
        filled[branch] += size


@kernel
def _append_columns(part: Matrices, whole: Matrices, filled: I64) -> None:
    for branch in range(filled.size):
        width = part.widths[branch]
        if width and whole.widths[branch]:
            to = whole.starts[branch] + filled[branch]
            for row in range(part.starts[branch], part.starts[branch + 1], stride_of(width)):
                for word in range(width):
                    whole.words[to + word] = part.words[row + word]
                to += stride_of(whole.widths[branch])
            filled[branch] += width
