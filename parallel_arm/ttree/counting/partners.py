"""Count the items that occur together with one item, in its spans, and pick the frequent ones."""

from typing import NamedTuple

import numpy as np

from parallel_arm.model import tuning
from parallel_arm.runtime.kernels import I32, inline
from parallel_arm.runtime.kernels.machine import PADDING, less_bits, lowest_bit, pulse
from parallel_arm.ttree.counting.occurrences import Occurrences, fetch_span, span_bounds
from parallel_arm.ttree.counting.sorting import sort_distinct
from parallel_arm.ttree.storage.groups import Survivors


class Counters(NamedTuple):
    counts: I32
    """All zero between uses."""
    unsorted: I32

    @classmethod
    def of(cls, items: int) -> "Counters":
        return cls(np.zeros(items + PADDING, np.int32), np.empty(items + PADDING, np.int32))


@inline
def frequent_partners(
    found: Occurrences, item: int, width: int, least: int, counters: Counters, survivors: Survivors
) -> int:
    """List, in order, the other items that have the `least` count. All are below `width`.

    Return how many there are.
    """
    counts, first, last = counters.counts, found.starts[item], found.starts[item + 1]
    if last - first < least and not found.weights.size:
        return 0
    visits = 0
    for index in range(first, last):
        start, end = fetch_span(found, index, last)
        visits, weight = visits + end - start, found.weights[start] if found.weights.size else 1
        for at in range(start, end):
            counts[found.items[at]] += weight
    pulse(visits)
    counts[item] = 0
    if width < tuning.COUNTERS_A_VISIT * visits:
        return _pick_from_counters(width, least, counts, survivors)
    return _pick_from_spans(found, first, last, least, counters, survivors)


@inline
def _pick_from_counters(width: int, least: int, counts: I32, survivors: Survivors) -> int:
    size = 0
    for base in range(0, width, 64):
        rare = 0
        for step in range(0, 64, 16):
            rare |= less_bits(counts, base + step, least) << step
        frequent = ~rare
        while frequent:
            other = base + lowest_bit(frequent)
            survivors.positions[size], survivors.counts[size] = other, counts[other]
            size, frequent = size + 1, frequent & frequent - 1
        for other in range(base, base + 64):
            counts[other] = 0
    return size


@inline
def _pick_from_spans(
    found: Occurrences, first: int, last: int, least: int, counters: Counters, survivors: Survivors
) -> int:
    """Go over the spans again, as they hold far fewer items than there are counters."""
    counts, unsorted = counters
    size = 0
    for index in range(first, last):
        start, end = span_bounds(found.spans[index])
        for at in range(start, end):
            other = unsorted[size] = found.items[at]
            # A frequent item keeps its count, negated so that it is listed only once.
            count = counts[other]
            counts[other] = -count if count >= least else min(count, 0)
            size += count >= least
    sort_distinct(unsorted, 0, size, survivors.positions)
    for index in range(size):
        other = survivors.positions[index]
        survivors.counts[index], counts[other] = -counts[other], 0
    return size
