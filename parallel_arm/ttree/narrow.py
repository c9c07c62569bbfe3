"""Store a piece's entries in 32 bits each where they fit, as they do on most dense data."""

from typing import NamedTuple

import numpy as np

from parallel_arm.jit import I32, I64, kernel
from parallel_arm.ttree.entries import FLAG, count_of, depth_of, entry, item_of


class Shifts(NamedTuple):
    """Where a narrow entry's item and support begin. Its flag and depth lie as in a wide one."""

    item: int
    support: int


def narrowed(piece: I64) -> tuple[np.ndarray, Shifts | None]:
    """Return the narrow entries and their layout, or the piece itself and None."""
    used = int(np.bitwise_or.reduce(piece))
    item = 1 + depth_of(used).bit_length()
    shifts = Shifts(item, item + item_of(used).bit_length())
    if shifts.support + count_of(used).bit_length() > 32:
        return piece, None
    narrow = np.empty(piece.size, np.int32)
    _narrow(piece, shifts, narrow)
    return narrow, shifts


def widened(stored: np.ndarray, shifts: Shifts | None) -> I64:
    if shifts is None:
        return stored
    piece = np.empty(stored.size, np.int64)
    _widen(stored, shifts, piece)
    return piece


@kernel
def _narrow(piece: I64, shifts: Shifts, narrow: I32) -> None:
    for at in range(piece.size):
        packed = piece[at]
        low = depth_of(packed) << 1 | packed & FLAG
        narrow[at] = count_of(packed) << shifts.support | item_of(packed) << shifts.item | low


@kernel
def _widen(narrow: I32, shifts: Shifts, piece: I64) -> None:
    for at in range(piece.size):
        packed = narrow[at] & 0xFFFFFFFF
        item = (packed & (1 << shifts.support) - 1) >> shifts.item
        depth = (packed & (1 << shifts.item) - 1) >> 1
        piece[at] = entry(packed >> shifts.support, item, depth, packed & FLAG)
