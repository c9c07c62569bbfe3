"""Bring the tuples that share a key to one rank."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from parallel_arm.model.labels import Strings, hashes
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32
from parallel_arm.shuffle.buckets import Buckets, bucket_words
from parallel_arm.shuffle.tuples import Tuples


def hash_bucket_words(context: RunContext) -> int:
    """To group a bucket takes a hash table besides."""
    return bucket_words(context) * 2 // 3


def by_hash(
    context: RunContext, runs: Iterable[Tuples], words: int, keys_of: Callable[[Tuples], Strings]
) -> Iterator[I32]:
    """Yield this rank's bucket of each round, as `Buckets.exchange` does. This is collective.

    `words` is about how large this rank's runs are together.
    """
    ranks, buckets = context.comm.size, Buckets(context)
    count = (context.comm.sum(words) // (ranks * hash_bucket_words(context)) + 1) * ranks
    for tuples in runs:
        own = (hashes(keys_of(tuples)) & (1 << 62) - 1) % count
        sizes = np.bincount(own, tuples.sizes(), count).astype(np.int64)
        buckets.add(context.spill.put(tuples.take(np.argsort(own)).packed()), offsets_of(sizes))
    for first in range(0, count, ranks):
        yield buckets.exchange(first, first + ranks)
