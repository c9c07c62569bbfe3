"""Group rows of (basket, item) into baskets, wherever a basket's rows may be.

Runs of rows are partitioned by a hash of their key, and each partition has a rank. Most exports
keep a basket's rows together, so at first only the hashes go there. A run follows, with the labels
that it uses, only if another rank has the same hash. So this takes the buckets of `shuffle`, but
has an exchange of its own.
"""

import numpy as np

from parallel_arm.errors import InputError
from parallel_arm.model.label_arrays import packed, unpacked
from parallel_arm.model.labels import Strings, Vocabulary, hashes
from parallel_arm.model.transactions import Origin, Transactions
from parallel_arm.readers.layouts.keys import has_value, joined_keys
from parallel_arm.readers.layouts.runs import (
    LONGEST_KEY,
    PARTITION_BITS,
    SAME_IDS,
    baskets_of,
    divided,
    keys_of_runs,
    pack_runs,
    padded,
    partition,
    renumber,
)
from parallel_arm.readers.records import Plan, Records
from parallel_arm.readers.shaping.item_columns import ItemColumns
from parallel_arm.runtime.arrays import Buffer, even_ranges, joined, pack, unpack
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32
from parallel_arm.runtime.kernels.machine import PADDING
from parallel_arm.runtime.memory import MB
from parallel_arm.shuffle.buckets import Buckets


class LongForm:
    """Each record is one item of the basket that its key columns name."""

    def __init__(self, transactions: Transactions, context: RunContext) -> None:
        self.transactions, self._context = transactions, context
        self._columns = ItemColumns(transactions.vocabulary)
        self.keyed_rows = self.keyless_rows = 0
        self._limit = context.budget.block(8 * MB) // 4
        self._waiting: list[I32] = []
        self._buckets, self._sizes = Buckets(context), np.zeros(1 << PARTITION_BITS, np.int64)
        self._runs, self._sorted = Buffer(np.int32), Buffer(np.int32)

    def add(self, records: Records, plan: Plan) -> None:
        keys = joined_keys(map(records.column, plan.keys))
        keyed = int(np.count_nonzero(has_value(keys)))
        self.keyed_rows += keyed
        self.keyless_rows += keys.starts.size - keyed
        keys, items = self._columns.pairs(records, plan, keys)
        sizes = keys.ends - keys.starts
        if sizes.max(initial=0) > LONGEST_KEY:
            raise InputError("a basket's key is longer than 64 kB. Check --basket-column.")
        self.transactions.missing_values += items.size - int(np.count_nonzero(sizes))
        runs = self._runs.take(3 * items.size + int(sizes.sum()) // 4 + PADDING)
        self._waiting.append(runs[: pack_runs(keys, items, runs, runs.view(np.uint8))].copy())
        if sum(part.size for part in self._waiting) >= self._limit:
            self._partition()

    def group(self) -> None:
        """Add this rank's share of the baskets to the transactions. This is collective."""
        comm = self._context.comm
        self._partition()
        sizes = comm.allreduce(self._sizes)
        rounds = int(sizes.sum()) // (comm.size * self._limit // 2) + 1
        shares = even_ranges(sizes, rounds * comm.size)
        keys, places = Vocabulary(), np.zeros(len(self.transactions.vocabulary), np.int32)
        asks = True
        for start in range(0, len(shares), comm.size):
            outgoing = [
                padded(self._buckets.own(*own)) for own in shares[start : start + comm.size]
            ]
            staying = [outgoing[comm.rank][:-PADDING]]
            if asks and comm.size > 1:
                staying, outgoing = self._keep_whole_baskets(outgoing, keys)
                leaving = sum(runs.size - PADDING for runs in outgoing)
                asks = comm.sum(sum(map(len, staying)) - 2 * leaving) >= 0
            home = padded(staying) if comm.size > 1 else outgoing[0]
            parts = [(home, SAME_IDS), *self._exchange(outgoing, places)]
            keys.clear()
            self.transactions.add(baskets_of(parts, keys))
            if self.transactions.origins is not None:
                stored = self._context.spill.put(packed(keys.labels().take(np.s_[1:])))
                self.transactions.origins.append(Origin(len(keys) - 1, keys=stored))
            self._context.meter.tick("grouping", start / len(shares))
        del self._buckets

    def _keep_whole_baskets(
        self, outgoing: list[I32], seen: Vocabulary
    ) -> tuple[list[I32], list[I32]]:
        """Return the runs that stay on this rank, and those that must go to each."""
        comm = self._context.comm
        asked = comm.alltoall_arrays([hashes(keys_of_runs(runs)) for runs in outgoing])
        sizes = [part.size for part in asked]
        starts = np.arange(0, 8 * sum(sizes), 8, dtype=np.int32)
        text = joined([*asked, np.zeros(PADDING, np.int64)], np.int64).view(np.uint8)
        seen.clear()
        ids = seen.intern(Strings(text, starts, starts + 7))
        ranks = np.repeat(np.arange(comm.size), sizes)
        holder, is_spread = np.empty(len(seen), np.int64), np.zeros(len(seen), np.uint8)
        holder[ids] = ranks
        is_spread[ids[holder[ids] != ranks]] = 1
        marks = comm.alltoall_arrays(np.split(is_spread[ids], np.cumsum(sizes[:-1])))
        marks[comm.rank][:] = 0
        staying, leaving = zip(*map(divided, outgoing, marks), strict=True)
        return list(staying), list(leaving)

    def _exchange(self, outgoing: list[I32], places: I32) -> list[tuple[I32, I32]]:
        """Send runs to the other ranks. Return those that come, with the ids of their items."""
        comm, vocabulary = self._context.comm, self.transactions.vocabulary
        messages = [
            pack([runs, packed(vocabulary.labels().take(renumber(runs, places)))])
            if runs.size > PADDING and rank != comm.rank
            else SAME_IDS
            for rank, runs in enumerate(outgoing)
        ]
        arrived = (unpack(message) for message in comm.alltoall_arrays(messages) if message.size)
        return [(runs, vocabulary.intern(unpacked(labels))) for runs, labels in arrived]

    def _partition(self) -> None:
        runs = padded(self._waiting)
        self._waiting = []
        starts = np.zeros((1 << PARTITION_BITS) + 2, np.int64)
        ordered = self._sorted.take(runs.size - PADDING)
        partition(runs, runs.view(np.uint8), starts, ordered)
        self._buckets.add(self._context.spill.put(ordered), starts[:-1])
        self._sizes += np.diff(starts[:-1])
