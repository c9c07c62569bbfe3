"""The order of rules: by a measure, then by confidence, count and lift, and then by place.

A rule's *place* is a number that grows in the order in which one rank would make the rules.
"""

import numpy as np

from parallel_arm.model.measures import RANKINGS, Counts
from parallel_arm.runtime.kernels import I64, inline, kernel
from parallel_arm.runtime.kernels.machine import pulse

_FEW_KEYS = 1 << 10
_MAGNITUDE = (1 << 63) - 1


def tie_breakers(measure: str) -> list[str]:
    """Return the measures that decide the order, from `measure` on."""
    return list(dict.fromkeys([measure, "confidence", "count", "lift"]))


def keys_of(measure: str, counts: Counts, places: I64) -> I64:
    """Return a row of integers for each rule. The better rule has the lesser row."""
    names = tie_breakers(measure)
    keys = np.empty((places.size, len(names) + 1), np.int64)
    for column, name in enumerate(names):
        # A real's bits are in its order once those of the negative ones are turned over.
        bits = (0.0 - RANKINGS[name].merit(counts)).view(np.int64)
        keys[:, column] = bits ^ (bits >> 63 & _MAGNITUDE)
    keys[:, -1] = places
    return keys


def ascending(keys: I64) -> I64:
    """Return the order of some rows, stably. Stretches that are in order cost next to nothing."""
    size, width = keys.shape
    if size < _FEW_KEYS:
        return np.lexsort(keys.T[::-1])
    pairs = np.empty(4 * size, np.int64)
    start = _merge_sort(keys.ravel(), width, pairs, np.empty(size + 2, np.int64))
    return pairs[start + 1 : start + 2 * size : 2].copy()


def order_by(measure: str, counts: Counts, places: I64, limit: int | None) -> I64:
    """Return the indices of the best rules."""
    if not limit or places.size <= 4 * limit:
        return ascending(keys_of(measure, counts, places))[:limit]
    values = RANKINGS[measure].merit(counts)
    chosen = np.flatnonzero(values >= np.partition(values, -limit)[-limit])
    return chosen[ascending(keys_of(measure, counts.take(chosen), places[chosen]))[:limit]]


@inline
def _is_less(keys: I64, width: int, pairs: I64, one: int, other: int) -> bool:
    if pairs[one] != pairs[other]:
        return pairs[one] < pairs[other]
    left, right = pairs[one + 1] * width + 1, pairs[other + 1] * width + 1
    last = left + width - 2
    while left < last and keys[left] == keys[right]:
        left, right = left + 1, right + 1
    return keys[left] < keys[right]


@kernel
def _merge_sort(keys: I64, width: int, pairs: I64, bounds: I64) -> int:
    """Merge runs from one half of `pairs` into the other. Return where the sorted half begins.

    A pair is a row's first key, which settles most comparisons, and the row's number.
    """
    half, runs = pairs.size // 2, 0
    for row in range(half // 2):
        pairs[2 * row], pairs[2 * row + 1] = keys[row * width], row
        bounds[runs] = 2 * row
        runs += row == 0 or _is_less(keys, width, pairs, 2 * row, 2 * row - 2)
    source = 0
    while runs > 1:
        bounds[runs] = bounds[runs + 1] = half
        for run in range(0, runs, 2):
            left, middle = source + bounds[run], source + bounds[run + 1]
            right, end, first = middle, source + bounds[run + 2], half - source + bounds[run]
            pulse(end - left)
            for to in range(first, first + end - left, 2):
                if left < middle and right < end:
                    turn = 2 * _is_less(keys, width, pairs, right, left)
                else:
                    turn = 2 * (right < end)
                taken = right if turn else left
                pairs[to], pairs[to + 1] = pairs[taken], pairs[taken + 1]
                left, right = left + 2 - turn, right + turn
            bounds[run >> 1] = bounds[run]
        runs, source = runs + 1 >> 1, half - source
    return source
