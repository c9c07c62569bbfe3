"""Sort all ranks' tuples.

Each rank sorts its own in runs. A sample of all runs gives splitters, which cut the order into
buckets that fit the budget. In each round every worker is sent one bucket, and merges it.
"""

from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

import numpy as np

from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.arrays import distinct, joined, offsets_of
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.runtime.spill import Stored
from parallel_arm.shuffle.buckets import Buckets, Runs, bucket_words
from parallel_arm.shuffle.tuples import FIRST, Tuples, pack_tuples

_RUNS_A_BUCKET = 3
"""Runs are smaller, so that sorting one is a small step among the tasks that ranks even out."""
_LEAST_BUCKET = 1 << 13
"""Fewer tuples are not worth a rank of their own."""
_SAMPLES_A_BUCKET, _FEWEST_SAMPLES, _BYTES_A_SAMPLE = 256, 16, 192
"""More samples make the buckets more even, but every rank sorts them all."""
_STRETCH = 32

Order = Callable[[Tuples], I64]
"""Sorts stably, and quickly where stretches are in order. It does not look at the second lists."""


class Bucket(NamedTuple):
    """A rank's part of a round."""

    tuples: Tuples
    """In order, and perhaps none. They are valid until the next round."""
    start: int
    """How many tuples come before them."""
    done: int
    """How many the rounds so far have had, over all ranks."""


class SampleSort(Runs):
    """Takes packed tuples. Equal ones keep their order, if they were added together."""

    def __init__(
        self, context: RunContext, width: int, order: Order, purpose: str, limit: int | None = None
    ) -> None:
        """Only the first `limit` tuples are wanted. The `purpose` is named in a refusal."""
        super().__init__(context, bucket_words(context) // _RUNS_A_BUCKET)
        self._width, self._order, self._purpose, self._limit = width, order, purpose, limit
        self._size = 0

    def adopt(self, run: Stored) -> None:
        """Take a run that is sorted already."""
        self.stored.append(run)
        self._size += Tuples.of(run.get(), self._width).size

    def buckets(self, workers: int | None = None, done: int = 0) -> Iterator[Bucket]:
        """Yield the order after the first `done` tuples, a round at a time. This is collective."""
        comm, workers = self._context.comm, workers or self._context.comm.size
        self.end_run()
        own = [self._size, sum(run.size for run in self.stored)]
        total, words = comm.allreduce(np.array(own)).tolist()
        wanted = min(total, self._limit or total)
        if done >= wanted:
            return
        most = max(1, bucket_words(self._context) * total // words)
        buckets, sizes = self._cut(self._splitters(total, wanted, most, workers))
        starts = offsets_of(comm.allreduce(sizes)).tolist()
        begin, end = np.searchsorted(starts, [done + 1, wanted]).tolist()
        for first in range(begin - 1, end, workers):
            last = min(first + workers, end)
            start = starts[min(first + comm.rank, last)]
            due = np.s_[max(done - start, 0) : max(wanted - start, 0)]
            tuples = self._sorted(buckets.exchange(first, last)).take(due)
            yield Bucket(tuples, max(start, done), min(starts[last], wanted))

    def _sorted(self, words: I32) -> Tuples:
        self._context.meter.tick()
        tuples = Tuples.of(words, self._width)
        return tuples.take(self._order(tuples))

    def _arranged(self, words: I32) -> I32:
        best = self._sorted(words).take(np.s_[: self._limit])
        self._size += best.size
        return best.packed()

    def _splitters(self, total: int, wanted: int, most: int, workers: int) -> I32:
        """Return tuples that cut the wanted ones into whole rounds of buckets of up to `most`."""
        comm = self._context.comm
        rounds = -(-wanted // (most * workers))
        buckets = max(min(rounds * workers, wanted // _LEAST_BUCKET), -(-wanted // most))
        # Where few of the tuples are wanted, a full sample of them would be a vast one of all.
        size = min(most, max(wanted, total // 8) // buckets)
        fitting = -(-4 * _BYTES_A_SAMPLE * total // self._context.budget.room)
        spacing = max(1, size // _SAMPLES_A_BUCKET, min(fitting, size // _FEWEST_SAMPLES))
        self._context.budget.require(_BYTES_A_SAMPLE * (total // spacing), self._purpose)
        # Runs are alike, so samples from the same places in all of them would come in clumps.
        phases, own = Random(comm.rank), []
        for words in self:
            drawn = Tuples.of(words, self._width).take(np.s_[phases.randrange(spacing) :: spacing])
            numbers = list(map(drawn.number, range(self._width)))
            own.append(pack_tuples(drawn.rows(FIRST), Rows.empty(drawn.size), numbers))
        samples = self._sorted(joined(comm.allgather_arrays(joined(own, np.int32)), np.int32))
        # The last wanted tuple is known only roughly, so those after it need buckets too.
        edge = samples.size * wanted // total
        chosen = np.append(
            np.arange(1, buckets) * edge // buckets,
            np.arange(edge, samples.size, max(1, edge // buckets)),
        )
        return samples.take(distinct(chosen[chosen < samples.size])).packed()

    def _cut(self, splitters: I32) -> tuple[Buckets, I64]:
        """Cut every run before each splitter. Also return this rank's tuples in each bucket."""
        count = Tuples.of(splitters, self._width).size
        buckets, sizes = Buckets(self._context), np.zeros(count + 1, np.int64)
        for run, words in zip(self.stored, self, strict=True):
            both = Tuples.of(np.append(splitters, words), self._width)
            size = both.size - count
            # Every so many tuples show in which stretch a cut lies, and only those are looked at.
            firsts = distinct(self._after(both, count, np.arange(0, size, _STRETCH)) - 1)
            near = (firsts[firsts >= 0, None] + np.arange(_STRETCH)).ravel()
            cuts = np.concatenate([[0], self._after(both, count, near[near < size]), [size]])
            sizes += np.diff(cuts)
            buckets.add(run, np.append(both.starts[count:] - splitters.size, words.size)[cuts])
        return buckets, sizes

    def _after(self, both: Tuples, splitters: int, places: I64) -> I64:
        """Return, for each splitter, where the last of some places before it ends, or else 0.

        `both` has the splitters, and then the run that the places are in.
        """
        order = self._order(both.take(np.append(np.arange(splitters), places + splitters)))
        return np.append(0, places + 1)[np.flatnonzero(order < splitters) - np.arange(splitters)]
