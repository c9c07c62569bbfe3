"""A rank's runs in the spill store, and the exchange of their buckets."""

from collections.abc import Iterator

import numpy as np

from parallel_arm.runtime.arrays import Buffer, joined, ranges_of
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.runtime.memory import MB
from parallel_arm.runtime.spill import Stored

_BUCKET_BYTES, _BUCKETS_IN_MEMORY = 12 * MB, 32
"""Work on a bucket takes five to eight times its size. A smaller one takes more rounds."""


def bucket_words(context: RunContext) -> int:
    """Return how much a rank should be sent in a round."""
    return min(_BUCKET_BYTES, context.budget.room // _BUCKETS_IN_MEMORY) // 4


class Runs:
    """Collects arrays of words into runs of some size."""

    def __init__(self, context: RunContext, words: int) -> None:
        self._context, self._words = context, words
        self._pending: list[I32] = []
        self._pending_words = 0
        self.stored: list[Stored] = []

    def add(self, *parts: I32) -> None:
        self._pending += parts
        self._pending_words += sum(map(len, parts))
        if self._pending_words >= self._words:
            self.end_run()

    def end_run(self) -> None:
        """Put all that was added into `stored`."""
        words, self._pending, self._pending_words = joined(self._pending, np.int32), [], 0
        if words.size:
            self.stored.append(self._context.spill.put(self._arranged(words)))

    def _arranged(self, words: I32) -> I32:
        """A subclass may order a run, or thin it out."""
        return words

    def __iter__(self) -> Iterator[I32]:
        self.end_run()
        for run in self.stored:
            self._context.meter.tick()
            yield run.get()


class Buckets:
    """Runs that are each cut into the same buckets."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._runs: list[tuple[Stored, Stored]] = []
        self._bucket = Buffer(np.int32)

    def add(self, run: Stored, cuts: I64) -> None:
        """`cuts` has the word at which each bucket begins, and then the run's end."""
        self._runs.append((run, self._context.spill.put(cuts)))

    def own(self, first: int, last: int) -> list[I32]:
        """Return each run's part of a range of buckets."""
        return [run.get(*cuts.get(first, last + 1)[[0, -1]].tolist()) for run, cuts in self._runs]

    def exchange(self, first: int, last: int) -> I32:
        """Send a range of buckets to the ranks from 0 on, as a collective step.

        Return this rank's, which is valid until the next call. One rank may have most of the range,
        so it sends from a few runs at a time.
        """
        comm, arrived = self._context.comm, list[I32]()
        runs = [(run, cuts.get(first, last + 1)) for run, cuts in self._runs]
        loads = ranges_of([cuts[-1] - cuts[0] for _, cuts in runs], 2 * bucket_words(self._context))
        for start, end in comm.in_step(loads, len(loads), (0, 0)):
            parts: list[list[I32]] = [[] for _ in range(comm.size)]
            for run, cuts in runs[start:end]:
                words, ends = run.get(int(cuts[0]), int(cuts[-1])), (cuts - cuts[0]).tolist()
                for rank in np.flatnonzero(np.diff(cuts)).tolist():
                    parts[rank].append(words[ends[rank] : ends[rank + 1]])
            if len(loads) == 1:  # its own part needs no copy, and keeps only this load alive
                arrived, parts[comm.rank] = arrived + parts[comm.rank], []
            arrived += comm.alltoall_arrays([joined(part, np.int32) for part in parts])
        bucket = self._bucket.take(sum(map(len, arrived)))
        return np.concatenate(arrived, out=bucket) if arrived else bucket
