"""Sort itemsets by descending count with a sample sort, whose runs may spill.

Each rank sorts the sets that it lists into runs. Splitters cut the order into buckets that fit in
memory, and in each round every rank merges one bucket from all ranks' runs.
"""

from collections.abc import Iterator
from itertools import pairwise
from random import Random
from typing import NamedTuple

import numpy as np

from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.arrays import joined
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I64, U8
from parallel_arm.runtime.memory import MB
from parallel_arm.runtime.spill import Stored
from parallel_arm.ttree.listing.itemsets import Itemsets

_RUN_BYTES = 16 * MB
_SAMPLES_A_BUCKET = 128
_LOW_HALF = (1 << 32) - 1


class _Sorted(NamedTuple):
    """Sets with ascending keys. A key holds the negated count, and then the slice's number.

    Until they are merged, the items may be of a narrower type.
    """

    keys: I64
    rows: Rows

    def cut(self, first: int, last: int) -> "_Sorted":
        return _Sorted(self.keys[first:last], self.rows.cut(first, last))

    def pack(self, narrow: np.dtype) -> U8:
        height, items = np.array([self.keys.size]), self.rows.items.astype(narrow)
        padding = np.zeros(-(self.rows.offsets.nbytes + items.nbytes) % 8, np.uint8)
        parts = height, self.keys, self.rows.offsets, items, padding
        return joined((part.view(np.uint8) for part in parts), np.uint8)

    @classmethod
    def unpack(cls, packed: U8, narrow: np.dtype) -> "_Sorted":
        height = int(packed[:8].view(np.int64)[0])
        keys = np.frombuffer(packed, np.int64, height, 8)
        offsets = np.frombuffer(packed, np.int32, height + 1, 8 + keys.nbytes)
        items = np.frombuffer(packed, narrow, offsets[-1], 8 + keys.nbytes + offsets.nbytes)
        return cls(keys, Rows(offsets, items))

    @classmethod
    def merge(cls, parts: "list[_Sorted]") -> "_Sorted":
        parts = [part for part in parts if part.keys.size]
        if len(parts) == 1:
            keys, (offsets, items) = parts[0]
            return cls(keys, Rows(offsets, items.astype(np.int32, copy=False)))
        keys = joined((part.keys for part in parts), np.int64)
        order = np.argsort(keys, kind="stable")
        return cls(keys[order], Rows.join([part.rows for part in parts]).take(order))


class _Run(NamedTuple):
    keys: Stored
    offsets: Stored
    items: Stored

    def cut(self, first: int, last: int) -> _Sorted:
        offsets = self.offsets.get(first, last + 1)
        items = self.items.get(int(offsets[0]), int(offsets[-1]))
        return _Sorted(self.keys.get(first, last), Rows(offsets - offsets[0], items))


class Ranking:
    """Takes `size` sets over all ranks. Equal counts keep the order of their slices."""

    def __init__(self, context: RunContext, size: int, items: int, longest: int) -> None:
        ranks = context.comm.size
        self.run_size = context.budget.block(_RUN_BYTES) // (16 + 4 * longest) + 1
        self._context, self._narrow = context, np.min_scalar_type(items)
        self._rounds = size // (ranks * self.run_size) + 1
        self._stride = size // (ranks * self._rounds * _SAMPLES_A_BUCKET) + 1
        tables = 8 * self._rounds * (self._rounds + ranks * _SAMPLES_A_BUCKET)
        context.budget.require(tables, "ranking the top sets")
        self._items = items
        self._waiting: list[tuple[int, Itemsets]] = []
        self._waiting_sets = 0
        self._runs: list[_Run] = []
        self._samples: list[I64] = []

    def add(self, number: int, batches: list[Itemsets]) -> None:
        """Take the sets of the slice with some number."""
        self._waiting += [(number, batch) for batch in batches]
        self._waiting_sets += sum(batch.counts.size for batch in batches)
        if self._waiting_sets >= self.run_size:
            self._end_run()

    def extent(self) -> tuple[I64, int]:
        """Return the items that any set holds, and the greatest length. This is collective."""
        self._end_run()
        seen = np.zeros(self._items + 1, np.int32)
        for run in self._runs:
            seen[run.items.get()] = 1
            seen[-1] = max(seen[-1], np.diff(run.offsets.get()).max())
        self._context.comm.allreduce(seen, largest=True)
        return np.flatnonzero(seen[:-1]), int(seen[-1])

    def buckets(self) -> Iterator[tuple[int, Itemsets]]:
        """Yield this rank's stretches of the ranking, by number. This is collective."""
        self._end_run()
        comm = self._context.comm
        splitters = self._splitters()
        cuts = [np.searchsorted(run.keys.get(), splitters[:: comm.size]) for run in self._runs]
        for turn in range(self._rounds):
            spans = zip(self._runs, (cut[turn : turn + 2].tolist() for cut in cuts), strict=True)
            part = _Sorted.merge([run.cut(*span) for run, span in spans if span[0] < span[1]])
            if comm.size > 1:
                ends = np.searchsorted(part.keys, splitters[turn * comm.size :][: comm.size + 1])
                incoming = comm.alltoall_arrays(
                    [part.cut(*span).pack(self._narrow) for span in pairwise(ends)]
                )
                part = _Sorted.merge([_Sorted.unpack(packed, self._narrow) for packed in incoming])
            self._context.meter.tick("ranking", (turn + 1) / self._rounds)
            counts = (-(part.keys >> 32)).astype(np.int32)
            yield turn * comm.size + comm.rank, Itemsets(part.rows, counts)
        self._runs.clear()

    def _end_run(self) -> None:
        if not self._waiting:
            return
        numbers, batches = zip(*sorted(self._waiting, key=lambda pair: pair[0]), strict=True)
        self._waiting, self._waiting_sets = [], 0
        rows, counts = Itemsets.join(list(batches))
        # With each set's index in its key, the fastest sort is a stable one.
        keys = np.sort(-counts.astype(np.int64) << 32 | np.arange(counts.size))
        order = keys & _LOW_HALF
        keys += np.repeat(numbers, [batch.counts.size for batch in batches])[order] - order
        rows, put = rows.take(order), self._context.spill.put
        self._runs.append(_Run(put(keys), put(rows.offsets), put(rows.items, self._narrow)))
        # Runs are alike, so samples at the same places in each would come in clumps.
        start = Random(numbers[0]).randrange(self._stride)
        self._samples.append(keys[start :: self._stride].copy())

    def _splitters(self) -> I64:
        """Return the key with which each bucket starts, and one that ends the last."""
        comm = self._context.comm
        buckets = self._rounds * comm.size
        splitters = np.zeros(buckets + 1, np.int64)
        samples = np.sort(joined(comm.gather_arrays(joined(self._samples, np.int64)), np.int64))
        if samples.size:
            splitters[:-1] = samples[np.arange(buckets) * samples.size // buckets]
        splitters[0] = np.iinfo(np.int64).min
        return comm.bcast_array(splitters)
