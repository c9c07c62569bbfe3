"""Go through all ranks' baskets in an order that the number of ranks does not change.

Baskets without keys keep the order of the input, and stay on the rank that read them. Those with
keys go through a sample sort, by key.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from parallel_arm.apply.column_output import ColumnOutput
from parallel_arm.model.label_arrays import concatenated, ordered, packed, unpacked
from parallel_arm.model.labels import Strings
from parallel_arm.model.transactions import Origin, Rows, Transactions
from parallel_arm.runtime.arrays import joined, offsets_of, pack, unpack
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.runtime.memory import MB
from parallel_arm.runtime.spill import Stored

Use = Callable[[Rows, Strings | int], None]
"""Takes baskets with their keys, or with the number of the first."""

_BUCKET_BYTES = 8 * MB
_SAMPLES_A_BUCKET = 32


def has_keys(transactions: Transactions) -> bool:
    """Every rank has an origin with keys in long form, even one that has no basket."""
    return any(origin.keys for origin in transactions.origins or ())


def in_order(
    context: RunContext, transactions: Transactions, codes: I32, output: ColumnOutput, use: Use
) -> None:
    """Pass on coded baskets, inside the slices of the output. This is collective."""
    walk = _by_key if has_keys(transactions) else _by_place
    walk(context, transactions, codes, output, use)


def _blocks(transactions: Transactions, codes: I32) -> Iterator[tuple[Origin, int, Rows]]:
    """Use the rows up. Yield each block, coded, with its origin and its first row in that."""
    blocks = transactions.rows.drain()
    for origin in transactions.origins or ():
        done = 0
        while done < origin.height:
            offsets, items = next(blocks)
            yield origin, done, Rows(offsets, codes.take(items))
            done += offsets.size - 1


def _by_place(
    context: RunContext, transactions: Transactions, codes: I32, output: ColumnOutput, use: Use
) -> None:
    own: Counter[tuple[int, ...]] = Counter()
    for origin in transactions.origins or ():
        own[origin.place] += origin.height
    stretches = sorted(pair for part in context.comm.allgather(dict(own)) for pair in part.items())
    firsts = offsets_of([height for _, height in stretches]) + 1
    slices = {place: number for number, (place, _) in enumerate(stretches)}
    for origin, _, rows in _blocks(transactions, codes):
        output.begin(number := slices[origin.place])
        use(rows, int(firsts[number]))
        firsts[number] += rows.height
    output.end_round(len(stretches))


def _by_key(
    context: RunContext, transactions: Transactions, codes: I32, output: ColumnOutput, use: Use
) -> None:
    comm, origins = context.comm, transactions.origins or []
    words = comm.sum(transactions.rows.items + sum(o.keys.size for o in origins if o.keys))
    rounds = 4 * words // (comm.size * context.budget.block(_BUCKET_BYTES)) + 1
    splitters = _splitters(context, transactions, rounds * comm.size)
    runs = [
        _bucketed(
            context, _keys_of(origin).take(np.s_[first : first + rows.height]), rows, splitters
        )
        for origin, first, rows in _blocks(transactions, codes)
    ]
    for first in range(0, rounds * comm.size, comm.size):
        outgoing = [
            pack([run.get(*cuts[bucket : bucket + 2]) for run, cuts in runs])
            for bucket in range(first, first + comm.size)
        ]
        arrived = comm.alltoall_arrays(outgoing)
        if pieces := [unpack(piece) for part in arrived for piece in unpack(part) if piece.size]:
            keys = concatenated([unpacked(piece[0]) for piece in pieces])
            order = ordered(keys, runs=offsets_of([piece[1].size - 1 for piece in pieces]))
            output.begin(comm.rank)
            use(Rows.join([Rows(*piece[1:]) for piece in pieces]).take(order), keys.take(order))
        output.end_round(comm.size)


def _keys_of(origin: Origin) -> Strings:
    assert origin.keys
    return unpacked(origin.keys.get())


def _splitters(context: RunContext, transactions: Transactions, buckets: int) -> Strings:
    """Return keys that cut all baskets into buckets of about equal size."""
    comm = context.comm
    spacing = max(comm.sum(transactions.count) // (buckets * _SAMPLES_A_BUCKET), 1)
    own = [packed(_keys_of(o).take(np.s_[::spacing])) for o in transactions.origins or ()]
    parts = [unpacked(part) for parts in comm.allgather_arrays(pack(own)) for part in unpack(parts)]
    order = ordered(samples := concatenated(parts))
    return samples.take(order[np.arange(1, buckets) * order.size // buckets])


def _bucketed(
    context: RunContext, keys: Strings, rows: Rows, splitters: Strings
) -> tuple[Stored, I64]:
    """Sort and store some baskets. Return them, and the word at which each bucket begins."""
    context.meter.tick("sorting")
    order = ordered(concatenated([keys, splitters]))
    is_splitter = order >= rows.height
    cuts = np.flatnonzero(is_splitter) - np.arange(splitters.starts.size)
    order, pieces = order[~is_splitter], []
    for first, last in pairwise([0, *cuts.tolist(), rows.height]):
        own = order[first:last]
        pieces.append(
            pack([packed(keys.take(own)), *rows.take(own)]) if own.size else np.empty(0, np.int32)
        )
    return context.spill.put(joined(pieces, np.int32)), offsets_of(list(map(len, pieces)))
