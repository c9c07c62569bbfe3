"""Project a rank's transactions onto the branches, in one scan, and keep the bit matrices."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from parallel_arm.model import tuning
from parallel_arm.model.parameters import Target
from parallel_arm.model.transactions import Rows, RowStore
from parallel_arm.runtime.arrays import aligned, ranges_of
from parallel_arm.runtime.kernels import I64, kernel
from parallel_arm.runtime.kernels.machine import LANES, pulse
from parallel_arm.runtime.spill import SpillStore, Stored
from parallel_arm.ttree.counting.columns import PLAN_WORDS, Transposer, copy_columns
from parallel_arm.ttree.counting.occurrences import Inverter, Occurrences, span_bounds
from parallel_arm.ttree.counting.support import View
from parallel_arm.ttree.storage.matrices import Matrices, Members, stride_of


class _Segment(NamedTuple):
    """Matrices in a spill store."""

    first: int
    widths: I64
    starts: I64
    words: Stored


class Projection:
    """Bit matrices in segments, each of which covers some transactions of some branches."""

    def __init__(self, members: Members, spill: SpillStore) -> None:
        self.members = members
        self.heights = np.diff(members.starts)
        self.widths = np.zeros_like(self.heights)
        self._spill_store = spill
        self._segments: list[_Segment] = []

    def add(self, matrices: Matrices) -> None:
        first, _, widths, starts, words = matrices
        self._segments.append(_Segment(first, widths, starts, self._spill_store.keep(words)))
        self.widths[first : matrices.last] += widths

    def branch_bytes(self, widths: I64 | None = None) -> I64:
        """Return the size of each branch's matrix: this rank's, or one of the given width."""
        return self.heights * stride_of(self.widths if widths is None else widths) * 8

    def matrices(self, first: int, last: int) -> Matrices:
        """Return a range of branches, with all their columns."""
        parts, heights = [], self.heights[first:last]
        for segment in self._segments:
            low, high = max(first, segment.first), min(last, segment.first + segment.widths.size)
            if low < high:
                widths = np.zeros(last - first, np.int64)
                start, end = low - segment.first, high - segment.first
                widths[low - first : high - first] = segment.widths[start:end]
                words = segment.words.get(segment.starts[start], segment.starts[end])
                parts.append(Matrices.over(first, heights, widths, words))
        return Matrices.join(parts or [Matrices.over(first, heights, np.zeros_like(heights))])

    def clear(self) -> None:
        self._segments.clear()


def project(store: RowStore, members: Members, target: Target, segment_bytes: int) -> Projection:
    """Empty a store into bit matrices.

    A row takes at least one vector in every segment, so very many rows need a scan for each
    range of branches.
    """
    projection = Projection(members, store.spill)
    stage = aligned(members.starts.size, np.int64, zeroed=True)
    transposed, steps = Transposer(members.starts.size - 1), np.empty(PLAN_WORDS, np.int64)
    a_pair = tuning.PROJECTED_PAIR * (1 + target.guards)
    ranges = ranges_of(projection.heights * LANES * 8, segment_bytes // 2)
    for first, last in ranges if members.items.size else []:
        heights = np.zeros_like(projection.heights)
        heights[first:last] = projection.heights[first:last]
        invert = Inverter((heights > 0).view(np.uint8), target)
        a_word = tuning.PROJECTED_WORD * int(heights.sum() + 4 * np.count_nonzero(heights))
        plan = list(_plan_segments(store, heights, segment_bytes))
        blocks = store.drain() if last == heights.size else iter(store)
        for size, widths in plan:
            matrices, filled = Matrices.over(0, heights, widths), np.zeros_like(widths)
            for rows in itertools.islice(blocks, size):
                if transposed.pays(rows, a_word, tuning.PROJECTED_ITEM, a_pair):
                    _add_transposed(transposed(rows), members, steps, filled, matrices)
                else:
                    _add_columns(invert(rows), members, stage, filled, matrices)
            projection.add(matrices.cut(first, last))
    store.blocks.clear()
    return projection


def _plan_segments(store: RowStore, heights: I64, limit: int) -> Iterator[tuple[int, I64]]:
    """Yield each segment's number of blocks, and the words that each branch's rows need in it."""
    columns, size = np.zeros_like(heights), 0
    for index, rows in enumerate(store, 1):
        _count_columns(rows, columns)
        size += 1
        widths = (columns + 63) // 64 * (heights > 0)
        if index == len(store.blocks) or int(heights @ stride_of(widths)) * 8 >= limit:
            yield size, widths
            columns[:], size = 0, 0


@kernel
def _count_columns(rows: Rows, columns: I64) -> None:
    for item in rows.items:
        columns[item] += 1


@kernel
def _add_transposed(
    view: View, members: Members, plan: I64, filled: I64, matrices: Matrices
) -> None:
    """A branch's own bit row is the mask that picks its columns from its members' rows."""
    for branch in range(filled.size):
        if matrices.heights[branch]:
            rows = members.items[members.starts[branch] : members.starts[branch + 1]]
            stride, mask = stride_of(matrices.widths[branch]), branch * view.stride
            target = View(matrices.words, matrices.starts[branch], stride, stride, 0)
            filled[branch] = copy_columns(
                view, view.words, mask, rows, 1, target, filled[branch], plan
            )


@kernel
def _add_columns(
    found: Occurrences, members: Members, stage: I64, filled: I64, matrices: Matrices
) -> None:
    """Stage one word of columns for every item, then move the members' words to their rows."""
    for branch in range(filled.size):
        index, end = found.starts[branch], found.starts[branch + 1]
        first, last = members.starts[branch], members.starts[branch + 1]
        stride = stride_of(matrices.widths[branch])
        while index < end:
            column = filled[branch]
            size = min(end - index, 64 - (column & 63))
            for row in range(first, last):
                stage[members.items[row]] = 0
            bit = 1 << (column & 63)
            for span in range(index, index + size):
                start, stop = span_bounds(found.spans[span])
                for at in range(start, stop):
                    stage[found.items[at]] |= bit
                bit <<= 1
            pulse(size * (stop - start))  # the last span is about the longest
            to = matrices.starts[branch] + (column >> 6)
            for row in range(first, last):
                # Reading a page before its first write would cost a second fault.
                earlier = matrices.words[to] if column & 63 else 0
                matrices.words[to] = earlier | stage[members.items[row]]
                to += stride
            index, filled[branch] = index + size, column + size
