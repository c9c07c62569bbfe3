"""Rows of up to 64 items as one word each, merged where they agree on the items still in play.

Those items are a word's low bits, its *key*. A merged row weighs as many transactions as it stands
for. Its higher bits are guards, of which it keeps those that all of these transactions hold. That
is enough to tell whether a guard is in every transaction of a set.
"""

from typing import NamedTuple

import numpy as np

from parallel_arm.runtime.arrays import aligned
from parallel_arm.runtime.kernels import I32, I64, helper, inline
from parallel_arm.runtime.kernels.machine import (
    LANES,
    extract_bits,
    load,
    lowest_bit,
    ones,
    pulse,
    repeated,
    shift_right,
    spread,
    store,
    zeros,
)
from parallel_arm.ttree.counting.support import View, power_of, row_at
from parallel_arm.ttree.storage.groups import SIZE

MOST_MEMBERS = 512
"""The size of the largest group whose matrix can be turned into such rows."""
_SLOT_BITS = 16
_GOLDEN = 0x61C8864680B583EB
_BLOCK = 64 * LANES


class Weighted(NamedTuple):
    """Row `r` is `words[r]`, and weighs `weights[r]`."""

    words: I64
    weights: I32
    slots: I32
    """By a key's hash, the row that last had it. A collision only leaves two rows unmerged."""
    blocks: I64
    """One vector of columns of a matrix, for each 64 of its rows."""
    counts: I32
    """What `count_bits` found."""

    @classmethod
    def of(cls, rows: int) -> "Weighted":
        return cls(
            np.empty(rows, np.int64),
            np.empty(rows, np.int32),
            np.zeros(1 << _SLOT_BITS, np.int32),
            aligned(MOST_MEMBERS * LANES, np.int64),
            np.empty(64, np.int32),
        )


@inline
def bit_length(number: int) -> int:
    length = 0
    while number >> length:
        length += 1
    return length


@inline
def _add(
    rows: Weighted, start: int, end: int, word: int, weight: int, key: int, shift: int
) -> tuple[int, int]:
    """Merge a row into those from `start` to `end`. Return its place, and their new end."""
    slot = shift_right((word & key) * _GOLDEN, shift)
    at = rows.slots[slot]
    known = (start <= at) & (at < end) & ((rows.words[at] ^ word) & key == 0)
    at = end + (at - end) * known
    rows.slots[slot] = at
    rows.words[at] = word & (rows.words[at] | known - 1)
    rows.weights[at] = weight + rows.weights[at] * known
    return at, end + 1 - known


@helper
def merge(rows: Weighted, start: int, end: int, to: int, kept: int, key_bits: int) -> int:
    """Merge the `kept` bits of some rows into rows from `to` on. Return where those end."""
    shift, top = 64 - min(bit_length(end - start) + 2, _SLOT_BITS), to
    for row in range(start, end):
        word = extract_bits(rows.words[row], kept)
        _, top = _add(rows, to, top, word, rows.weights[row], (1 << key_bits) - 1, shift)
    return top


@inline
def select(rows: Weighted, start: int, end: int, to: int, bit: int) -> int:
    """Copy the rows that have a bit to `to`. Return where the copies end."""
    for row in range(start, end):
        word = rows.words[to] = rows.words[row]
        rows.weights[to] = rows.weights[row]
        to += word >> bit & 1
    return to


@inline
def summarise(rows: Weighted, start: int, end: int) -> tuple[int, int, int]:
    """Return the rows' weight, the bits that all of them have, and those that any has."""
    weight, in_all, in_any = 0, -1, 0
    for row in range(start, end):
        weight += rows.weights[row]
        in_all, in_any = in_all & rows.words[row], in_any | rows.words[row]
    return weight, in_all, in_any


@inline
def weight_with(rows: Weighted, start: int, end: int, bits: int) -> int:
    """Return the weight of the rows that have all of some bits."""
    weight = 0
    for row in range(start, end):
        weight += rows.weights[row] * (rows.words[row] & bits == bits)
    return weight


@inline
def count_bits(rows: Weighted, words: I64, start: int, end: int, bits: int) -> None:
    """Set `rows.counts` to the weight of the words that have each of the lowest `bits`."""
    for first in range(0, bits, 16):
        counts = zeros()
        for row in range(start, end):
            counts += spread(words[row] >> first, rows.weights[row])
        store(rows.counts, first, counts)


@helper
def from_matrix(
    view: View, masks: I64, mask: int, groups: I32, group: int, key_bits: int, guard_count: int,
    rows: Weighted,
) -> int:  # fmt: skip
    """Merge a mask's columns, with a group's first members as the key. Return how many remain.

    Later members are guards, if a `guard_count` says how much one must weigh to matter. Return 0
    if these do not fit a word, or if the rows leave no room for a copy for each bit of the key.
    """
    members = groups[group + SIZE] if guard_count else key_bits
    batches, key, end = members + 63 >> 6, (1 << key_bits) - 1, 0
    room = rows.words.size // max(key_bits + 2, batches)
    shift = 64 - min(bit_length(view.width) + 7, _SLOT_BITS)
    for first in range(0, view.width, LANES):
        for position in range(64 * batches):
            bits = zeros()
            if position < members:
                bits = load(view.words, row_at(view, groups, group, position) + first)
            store(rows.blocks, position * LANES, bits)
        for batch in range(batches):
            _transpose(rows.blocks, batch * _BLOCK)
        pulse(batches * _BLOCK)
        for lane in range(LANES):
            columns, weight = masks[mask + first + lane], 1 << power_of(view, first + lane)
            if end + ones(columns) >= room:
                return 0
            while columns:
                column, before = lowest_bit(columns) * LANES + lane, end
                at, end = _add(rows, 0, end, rows.blocks[column], weight, key, shift)
                for batch in range(1, batches):
                    earlier = rows.words[batch * room + at] | before - end
                    rows.words[batch * room + at] = earlier & rows.blocks[batch * _BLOCK + column]
                columns &= columns - 1
    return end if batches == 1 or _pack_guards(rows, end, batches, room, key, guard_count) else 0


@inline
def _transpose(blocks: I64, start: int) -> None:
    """Transpose 64 by 64 bits in each lane, by swapping ever smaller squares."""
    size, low = 32, 0xFFFFFFFF
    while size:
        for first in range(0, 64, 2 * size):
            for row in range(first, first + size):
                above, below = start + row * LANES, start + (row + size) * LANES
                upper, lower = load(blocks, above), load(blocks, below)
                change = (shift_right(upper, size) ^ lower) & repeated(low)
                store(blocks, above, upper ^ change << size)
                store(blocks, below, lower ^ change)
        size >>= 1
        low ^= low << size


@inline
def _pack_guards(rows: Weighted, end: int, batches: int, room: int, key: int, least: int) -> bool:
    """Move the guards that still weigh enough into the first words. Say whether they fit."""
    used = 0
    for batch in range(batches):
        words, kept = rows.words[batch * room :], 0 if batch else key
        count_bits(rows, words, 0, end, 64)
        for bit in range(64):
            kept |= (rows.counts[bit] >= least) << bit
        if used + ones(kept) > 63:
            return False
        for row in range(end):
            earlier = rows.words[row] if batch else 0
            rows.words[row] = earlier | extract_bits(words[row], kept) << used
        used += ones(kept)
    return True
