"""Store a chunk's entries in 32 bits each where they fit, as they do on most dense data."""

from typing import NamedTuple

import numpy as np

from parallel_arm.runtime.kernels import I32, I64, kernel
from parallel_arm.ttree.storage.entries import FLAG, count_of, depth_of, entry, item_of


class Shifts(NamedTuple):
    """Where a compact entry's item and support begin. Its flag and depth lie as in a wide one."""

    item: int
    support: int


def compacted(chunk: I64) -> tuple[np.ndarray, Shifts | None]:
    """Return the compact entries and their layout, or the chunk itself and None."""
    used = int(np.bitwise_or.reduce(chunk))
    item = 1 + depth_of(used).bit_length()
    shifts = Shifts(item, item + item_of(used).bit_length())
    if shifts.support + count_of(used).bit_length() > 32:
        return chunk, None
    short = np.empty(chunk.size, np.int32)
    _compact(chunk, shifts, short)
    return short, shifts


def expanded(stored: np.ndarray, shifts: Shifts | None) -> I64:
    if shifts is None:
        return stored
    chunk = np.empty(stored.size, np.int64)
    _expand(stored, shifts, chunk)
    return chunk


@kernel
def _compact(chunk: I64, shifts: Shifts, short: I32) -> None:
    for at in range(chunk.size):
        packed = chunk[at]
        low = depth_of(packed) << 1 | packed & FLAG
        short[at] = count_of(packed) << shifts.support | item_of(packed) << shifts.item | low


@kernel
def _expand(short: I32, shifts: Shifts, chunk: I64) -> None:
    for at in range(chunk.size):
        packed = short[at] & 0xFFFFFFFF
        item = (packed & (1 << shifts.support) - 1) >> shifts.item
        depth = (packed & (1 << shifts.item) - 1) >> 1
        chunk[at] = entry(packed >> shifts.support, item, depth, packed & FLAG)
