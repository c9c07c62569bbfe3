"""Merge rows that are the same into one, which weighs as many transactions as it stands for."""

import numpy as np

from parallel_arm.model import tuning
from parallel_arm.model.labels import mix
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.kernels import I32, I64, inline, kernel
from parallel_arm.runtime.kernels.machine import shift_right

NO_WEIGHTS = np.empty(0, np.int32)
_MOST_SLOTS = 1 << 21


def without_repeats(rows: Rows, gain: int = 2) -> tuple[Rows, I32]:
    """Return the distinct rows, and an array that has each one's weight where the row starts.

    Unless that leaves at most one in `gain` of the items, return the rows and `NO_WEIGHTS`.
    """
    room = rows.items.size // gain
    merged = Rows(np.zeros(room + 1, np.int32), np.empty(room, np.int32))
    weights = np.empty(room, np.int32)
    slots = np.zeros(min(4 << rows.height.bit_length(), _MOST_SLOTS), np.int64)
    if not (height := _merge(rows, slots, merged, weights)):
        return rows, NO_WEIGHTS
    merged = merged.cut(0, height)
    return merged, weights[: merged.items.size]


@inline
def _is_same(rows: Rows, start: int, end: int, merged: Rows, row: int) -> bool:
    other = merged.offsets[row]
    differ = merged.offsets[row + 1] - other ^ end - start
    for step in range(0 if differ else end - start):
        differ |= rows.items[start + step] ^ merged.items[other + step]
    return differ == 0


@kernel
def _merge(rows: Rows, slots: I64, merged: Rows, weights: I32) -> int:
    """Return the number of merged rows, or 0. A slot has half a hash, and a row's number from 1."""
    height = size = 0
    for row in range(rows.offsets.size - 1):
        start, end, key = rows.offsets[row], rows.offsets[row + 1], 0
        for at in range(start, end):
            key += mix(rows.items[at] + 1)
        slot, tag = key & slots.size - 1, shift_right(key, 33) << 32
        while slots[slot]:
            known = slots[slot] - tag - 1
            if 0 <= known < height and _is_same(rows, start, end, merged, known):
                weights[merged.offsets[known]] += 1
                break
            slot = slot + 1 & slots.size - 1
        if slots[slot]:
            continue
        if size + end - start > weights.size or (
            start > tuning.TRIAL_ITEMS and 4 * size > 3 * start
        ):
            return 0
        for at in range(start, end):
            merged.items[size + at - start] = rows.items[at]
        weights[size], size, height = 1, size + end - start, height + 1
        merged.offsets[height] = size
        if 2 * height < slots.size:  # later rows are kept, but not found again
            slots[slot] = tag + height
    return height
