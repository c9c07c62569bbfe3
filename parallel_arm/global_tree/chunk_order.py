"""Pass numbers along the tree from chunk to chunk, though no rank knows all the chunks."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from parallel_arm.global_tree.chunks import ChunkInfo
from parallel_arm.runtime.arrays import joined
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.kernels import I64


class ChunkOrder:
    """A prefix scan, in which each rank takes one range of the tree. Every method is collective.

    A table has a row for each of this rank's chunks, and the same width on all ranks.
    """

    def __init__(self, comm: Comm, own: Sequence[ChunkInfo]) -> None:
        """`own` is in the order of the tree."""
        self._comm = comm
        keys = [(*info.unit, info.number) for info in own]
        # Each rank offers another quantile, so the ranges are even if the ranks interleave.
        offers = comm.allgather(keys[len(keys) * comm.rank // comm.size] if keys else None)
        starts = [bisect_left(keys, offer) for offer in sorted(filter(None, offers))]
        self._cuts = np.array([*starts, *[len(keys)] * comm.size][1 : comm.size], np.int64)
        width = len(next(filter(None, offers), (0,)))
        parts = self._exchange(np.array(keys, np.int64).reshape(-1, width), self._cuts)
        self._senders = np.cumsum([len(part) for part in parts])[:-1]
        self._order = np.lexsort(np.concatenate(parts).T[::-1])

    def sums_before(self, table: I64) -> tuple[I64, I64]:
        """Return for each chunk the sum of the rows of all earlier ones, and the sum of all."""
        stretch = self._to_ranges(table)
        sums = np.array(self._comm.allgather(stretch.sum(axis=0)))
        before = sums[: self._comm.rank].sum(axis=0) + np.cumsum(stretch, axis=0) - stretch
        return self._to_owners(before), sums.sum(axis=0)

    def previous(self, table: I64, filler: int) -> I64:
        """Return for each chunk the row of the one before it, and `filler` for the first."""
        stretch = self._to_ranges(table)
        sizes = np.zeros(self._comm.size, np.int64)
        sizes[self._comm.rank] = len(stretch)
        busy = np.flatnonzero(self._comm.allreduce(sizes))
        outgoing = [np.empty(0, np.int64)] * self._comm.size
        for successor in busy[busy > self._comm.rank][:1]:
            outgoing[successor] = stretch[-1:].ravel()
        carried = joined(self._comm.alltoall_arrays(outgoing), np.int64)
        first = carried if carried.size else np.full(table.shape[1], filler)
        return self._to_owners(np.vstack([first, stretch])[:-1])

    def _to_ranges(self, table: I64) -> I64:
        return np.concatenate(self._exchange(table, self._cuts))[self._order]

    def _to_owners(self, stretch: I64) -> I64:
        return np.concatenate(self._exchange(stretch[np.argsort(self._order)], self._senders))

    def _exchange(self, table: I64, cuts: I64) -> list[I64]:
        ends = [*cuts.tolist(), len(table)]
        outgoing = [table[start:end].ravel() for start, end in zip([0, *ends], ends, strict=False)]
        return [part.reshape(-1, table.shape[1]) for part in self._comm.alltoall_arrays(outgoing)]
