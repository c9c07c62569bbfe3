"""Find a threshold that enough sets reach, in few searches and without growing far too many."""

import math

from parallel_arm.errors import Restart
from parallel_arm.global_tree.chunks import LocalTree
from parallel_arm.global_tree.merge import GlobalTree
from parallel_arm.pipeline.top.histogram import Histogram
from parallel_arm.runtime.comm import Comm

_SMALL_TREE = 1 << 16
"""In entries. To finish a tree of this size costs less than to start again."""
_SLACK = 4
"""How many entries a tree may have for each set that is wanted."""
_TREND_SETS = 64
"""Fewer sets than this show no trend."""
_MARGIN, _LAST_GROWTH, _MOST_GROWTH = 1.4, 24, 1024


class ThresholdTooLow(Restart):
    """A rank has seen so many sets that a higher threshold is likely to do."""


class Threshold:
    """The count at which to search next for the top `size` sets. It never falls below `floor`."""

    def __init__(self, comm: Comm, size: int, floor: int, start: int, is_watched: bool) -> None:
        """Only a search whose results are final as it goes can be watched."""
        self.count = max(floor, start)
        self._comm, self.size, self._floor, self._is_watched = comm, size, floor, is_watched
        self._share = min(size, 2 * size // comm.size + _SMALL_TREE // _SLACK + 1)
        """A rank with this many sets above the threshold takes it that all ranks have `size`."""
        self._growing: LocalTree | None = None
        self._next_look = self._last_total = 0
        self._boldness = 1
        """It grows with each search that should have been the last, and fell short."""

    def watch(self, local: LocalTree) -> None:
        """Stop a tree that grows far beyond this rank's share."""
        if local is not self._growing:
            self._growing, self._next_look = local, _SLACK * self._share + _SMALL_TREE
        if self._is_watched and local.entries >= self._next_look and local.lines >= self._share:
            self._next_look = 2 * local.entries
            if Histogram(local, self.count).count_in_place(Comm(), self._share)[0] > self.count:
                raise ThresholdTooLow

    def rise(self) -> None:
        """Take the count that all ranks' parts of a stopped tree prove. This is collective."""
        histogram, self._growing = Histogram(self._growing, self.count), None
        proven, _ = histogram.count_in_place(self._comm, self.size)
        if proven == self.count:  # the ranks' parts were unlike
            self._share = min(self.size, _SLACK * self._share)
        self.count = proven

    def accepts(self, results: GlobalTree) -> bool:
        """Judge a finished tree, and lower the count if it has too few. This is collective."""
        total, self._growing = results.total, None
        if total >= self.size or self.count == self._floor:
            return True
        blind = self.count // 2 if self._is_watched else self.count * 4 // 5
        count = self._extrapolated(results) if total >= _TREND_SETS else blind
        if 8 * total < 9 * self._last_total:  # the trend has failed
            count = min(count, blind)
        lowest = self.count // (8 if self._is_watched else 2)
        self.count, self._last_total = max(self._floor, lowest, min(count, self.count - 1)), total
        return False

    def _extrapolated(self, results: GlobalTree) -> int:
        """Follow the curve of log count against log place, and aim a little beyond `size`.

        From far away, aim short: a small tree is cheap, and makes the last step sure.
        """
        total, histogram = results.total, Histogram(results.local, self.count)
        growth = _MARGIN * self.size / total
        if growth > _LAST_GROWTH:
            growth = min(growth / _LAST_GROWTH * 2, _MOST_GROWTH)
        else:
            growth, self._boldness = growth * self._boldness, 3 * self._boldness
        quarter, sixteenth = (
            histogram.count_in_place(self._comm, total // part)[0] + 0.5 for part in (4, 16)
        )
        last, earlier = math.log(quarter / self.count), math.log(sixteenth / quarter)
        strides = math.log(growth, 4)
        bend = (last / earlier) ** ((1 + strides) / 2) if earlier else 1
        return int(self.count * math.exp(-strides * last * min(max(bend, 0.5), 2)))
