"""Go through all ranks' baskets in an order that the number of ranks does not change.

Baskets without keys keep the order of the input, and stay on the rank that read them. Those with
keys go through a sample sort, by key.
"""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from parallel_arm.model.label_arrays import ordered, unpacked
from parallel_arm.model.labels import Strings
from parallel_arm.model.transactions import Origin, Rows, Transactions
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32
from parallel_arm.shuffle.sample_sort import SampleSort
from parallel_arm.shuffle.tuples import FIRST, SECOND, Tuples, label_words, pack_tuples
from parallel_arm.writers.sinks import Sink, slice_of

Use = Callable[[Rows, Strings | int], None]
"""Takes baskets with their keys, or with the number of the first."""


def has_keys(transactions: Transactions) -> bool:
    """Every rank has an origin with keys in long form, even one that has no basket."""
    return any(origin.keys for origin in transactions.origins or ())


def visit_baskets(
    context: RunContext, transactions: Transactions, codes: I32, sink: Sink, use: Use
) -> None:
    """Pass on coded baskets, inside the slices of the sink. This is collective."""
    walk = _by_key if has_keys(transactions) else _by_place
    walk(context, transactions, codes, sink, use)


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
    context: RunContext, transactions: Transactions, codes: I32, sink: Sink, use: Use
) -> None:
    own: Counter[tuple[int, ...]] = Counter()
    for origin in transactions.origins or ():
        own[origin.place] += origin.height
    stretches = sorted(pair for part in context.comm.allgather(dict(own)) for pair in part.items())
    firsts = offsets_of([height for _, height in stretches]) + 1
    slices = {place: number for number, (place, _) in enumerate(stretches)}
    for origin, _, rows in _blocks(transactions, codes):
        with slice_of([sink], number := slices[origin.place]):
            use(rows, int(firsts[number]))
        firsts[number] += rows.height
    sink.end_round(len(stretches))


def _by_key(
    context: RunContext, transactions: Transactions, codes: I32, sink: Sink, use: Use
) -> None:
    """A basket's tuple has its key and its items, and the key's size."""

    def keys_in(tuples: Tuples) -> Strings:
        return tuples.labels(FIRST, tuples.number(0))

    sort = SampleSort(context, 1, lambda tuples: ordered(keys_in(tuples)), "sorting the baskets")
    for origin, first, rows in _blocks(transactions, codes):
        assert origin.keys
        keys = unpacked(origin.keys.get()).take(np.s_[first : first + rows.height])
        key_words, sizes = label_words(keys)
        sort.add(pack_tuples(key_words, rows, [sizes]))
        context.meter.tick("sorting")
    for tuples, _, _ in sort.buckets():
        if tuples.size:
            with slice_of([sink], context.comm.rank):
                use(tuples.rows(SECOND), keys_in(tuples))
        sink.end_round(context.comm.size)
