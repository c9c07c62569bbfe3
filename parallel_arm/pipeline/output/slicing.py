"""Cut the results into slices, and assign them to ranks. Every rank comes to the same plan.

The results are numbered by *line*, in the order of the tree. A slice is a range of lines.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from parallel_arm.global_tree.chunks import ChunkInfo, ChunkTable
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.kernels import F64, I64


class Window(NamedTuple):
    """Some of a chunk's itemsets: `take` of them, after the first `skip`."""

    info: ChunkInfo
    skip: int
    take: int


class RoundPlan(NamedTuple):
    cuts: list[int]
    """Slice `n` has the lines from `cuts[n]` up to `cuts[n + 1]`."""
    ranks: I64
    """Who is to make each slice."""


class Slicer:
    """Lines are counted in doubles, which cannot overflow and are exact as far as a run can get."""

    def __init__(self, chunks: ChunkTable) -> None:
        self._chunks = chunks = chunks[chunks.lines > 0]
        self._starts = offsets_of(chunks.lines, np.float64)
        self._work = offsets_of(chunks.lines + chunks.sizes // 2, np.float64)
        self._new_owners = self._work[np.flatnonzero(np.diff(chunks.owners, prepend=-1, append=-1))]

    @property
    def work(self) -> float:
        """That of all the lines."""
        return float(self._work[-1])

    def plan(self, line: int, work: float, slices: int, workers: int) -> RoundPlan:
        """Plan the round that begins at a line, and gives each worker about that much work.

        A round takes in the rest of the lines, if that would be only a small one.
        """
        begin = float(np.interp(line, self._starts, self._work))
        rest = self._work[-1] - begin
        size = rest if rest < 1.4 * work * workers else work * workers
        slices = max(1, round(slices * size / (work * workers))) * workers
        marks = self._snapped(np.linspace(begin, begin + size, slices + 1)[1:], size / slices / 3)
        ends = np.clip(np.interp(marks, self._work, self._starts) // 1, line + 1, None)
        if size == rest:
            ends[-1] = self._starts[-1]
        cuts = np.append(line, ends)
        cuts = cuts[np.diff(cuts, prepend=-1) > 0]
        edges = np.interp(cuts, self._starts, self._work)
        middles = np.searchsorted(self._starts, (cuts[:-1] + cuts[1:]) // 2, "right") - 1
        ranks = _levelled(self._chunks.owners[middles] % workers, np.diff(edges), workers)
        return RoundPlan(list(map(int, cuts.tolist())), ranks)

    def windows(self, first: int, last: int) -> Iterator[Window]:
        """Yield the chunks' parts that make up a range of lines."""
        while first < last:
            info, skip, _ = self.window_at(first)
            take = min(info.lines - skip, last - first)
            yield Window(info, skip, take)
            first += take

    def window_at(self, line: int) -> Window:
        index = int(self._starts[1:-1].searchsorted(float(line), "right"))
        info = self._chunks[index]
        return Window(info, min(max(line - int(self._starts[index]), 0), info.lines - 1), 1)

    def _snapped(self, marks: F64, reach: float) -> F64:
        """Move cuts to where the owner changes, if that is near, so that less has to be fetched."""
        borders = self._new_owners
        nearest = borders[np.searchsorted((borders[:-1] + borders[1:]) / 2, marks)]
        return np.where(np.abs(nearest - marks) <= reach, nearest, marks)


def _levelled(owners: I64, work: F64, workers: int) -> I64:
    """Leave slices with their owners up to a fair share, and give the rest to the others."""
    order = np.argsort(owners, kind="stable")
    loads = np.bincount(owners, work, workers)
    middles = np.empty(work.size)
    middles[order] = (
        np.cumsum(work[order]) - work[order] / 2 - offsets_of(loads, float)[owners[order]]
    )
    share = loads.sum() / workers
    moves = middles > share
    room = np.maximum(share - np.bincount(owners[~moves], work[~moves], workers), 0)
    ranks = owners.copy()
    if moves.any() and room.any():
        ends = np.cumsum(room) * (work[moves].sum() / room.sum())
        ranks[moves] = np.searchsorted(ends, np.cumsum(work[moves]) - work[moves] / 2)
    return ranks
