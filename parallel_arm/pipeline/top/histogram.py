"""How many results have each count. No rank needs the other ranks' histograms."""

from collections.abc import Iterator

import numpy as np

from parallel_arm.global_tree.chunks import LocalTree
from parallel_arm.runtime.arrays import joined
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.kernels import F64, I64
from parallel_arm.ttree.storage.entries import count_of

_NEAR = 1 << 14
"""Most counts are this close to the threshold, and are tallied without sorting."""
_PROBES = 1 << 11
_ABOVE_ALL = 1 << 31


class Histogram:
    """The counts of this rank's results."""

    def __init__(self, local: LocalTree | None, min_count: int) -> None:
        near, far_counts, far_numbers = np.zeros(_NEAR + 1), [], []
        for counts, numbers in results_by_chunk(local) if local else ():
            excess = np.clip(counts - min_count, 0, _NEAR)
            tally = np.bincount(excess, numbers)
            near[: tally.size] += tally
            if tally.size > _NEAR:
                is_far = (excess == _NEAR) & (numbers > 0)
                distinct, sums = _add_up(counts[is_far], numbers[is_far])
                far_counts.append(distinct)
                far_numbers.append(sums)
        distinct, sums = _add_up(joined(far_counts, np.int64), joined(far_numbers, np.float64))
        self._counts = np.append(np.arange(_NEAR) + min_count, distinct)
        self._at_least = np.append(np.cumsum(np.append(near[:-1], sums)[::-1])[::-1], 0)
        self._min_count = min_count

    def count_in_place(self, comm: Comm, place: int) -> tuple[int, int]:
        """Return the count of the set in some place, and how many sets have a higher one.

        With fewer sets, that count is the threshold. This is collective, and counts all ranks.
        """
        low, high, higher = self._min_count, _ABOVE_ALL, 0
        while high - low > 1:
            probes = np.arange(low + 1, high, (high - low) // _PROBES + 1)
            numbers = comm.allreduce(self._at_least[np.searchsorted(self._counts, probes)])
            enough = np.count_nonzero(numbers >= place)
            if enough:
                low = int(probes[enough - 1])
            if enough < probes.size:
                high, higher = int(probes[enough]), int(numbers[enough])
        return low, higher


def results_by_chunk(local: LocalTree) -> Iterator[tuple[I64, F64]]:
    """Yield the counts of each own chunk's entries, and how many results each stands for."""
    for chunk in map(local.get, local.own()):
        local.context.comm.poll()
        yield count_of(chunk), local.counter.results_by_entry(chunk).astype(float)


def _add_up(counts: I64, numbers: F64) -> tuple[I64, F64]:
    distinct, which = np.unique(counts, return_inverse=True)
    return distinct, np.bincount(which, numbers, distinct.size).astype(float)
