"""The count of every subset of a few items at once, from weighted rows.

A table has up to three planes, each with an element for every subset. The first holds its count.
The others hold the low and the high half of the bits that some row with the subset lacks.
"""

import numpy as np

from parallel_arm.runtime.kernels import I32, helper, inline
from parallel_arm.runtime.kernels.machine import (
    extract_bits,
    load,
    ones,
    pulse,
    spread,
    store,
    zeros,
)
from parallel_arm.ttree.counting.weighted import Weighted

MOST_BITS = 14
_STEP = 16
"""The elements in a vector."""
_PLANE = (1 << MOST_BITS) + 13 * _STEP
"""Planes that lay a whole number of pages apart would compete for the same lines of the cache."""
TABLE_SIZE = 3 * _PLANE
_SUBSETS = np.array([sum(1 << s for s in range(_STEP) if s & row == s) for row in range(_STEP)])


@helper
def fill(
    table: I32, bits: int, rows: Weighted, start: int, end: int, kept: int, guards: bool
) -> int:
    """Tabulate the lowest `bits` of the rows' `kept` bits. Return how many planes that took.

    A row is added to all its subsets within one vector. Sums across vectors do the rest.
    """
    size, planes = max(1 << bits, _STEP), 1 + guards * (ones(kept) + 31 >> 5)
    for plane in range(planes):
        for at in range(plane * _PLANE, plane * _PLANE + size, _STEP):
            store(table, at, zeros())
    for row in range(start, end):
        word = extract_bits(rows.words[row], kept)
        at, subsets = word & size - _STEP, _SUBSETS[word & _STEP - 1]
        store(table, at, load(table, at) + spread(subsets, rows.weights[row]))
        for _ in range(1, planes):
            at += _PLANE
            store(table, at, load(table, at) | spread(subsets, ~word))
            word >>= 32
    for plane in range(planes):
        step = _STEP
        while step < size:
            for pair in range(0, size >> 1, _STEP):
                at = plane * _PLANE + pair + (pair & -step)
                without, with_item = load(table, at), load(table, at + step)
                store(table, at, without | with_item if plane else without + with_item)
            step *= 2
    pulse(size + end - start)
    return planes


@inline
def closure(table: I32, planes: int, subset: int) -> int:
    """Return the bits that all rows with a subset have."""
    low = ~table[_PLANE + subset] & 0xFFFFFFFF
    return low | ~table[2 * _PLANE + subset] << 32 if planes > 2 else low
