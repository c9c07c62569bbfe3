"""Find twins: items that are in exactly the same transactions.

Sums of a hash of each row propose them, and a count of the rows that hold both confirms them. Both
add up over blocks and ranks.
"""

from collections.abc import Iterable

import numpy as np

from parallel_arm.model.labels import mix
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.kernels import I32, I64, kernel


def signatures(blocks: Iterable[Rows], items: int, salt: int) -> I64:
    """Return a number for each item that its twins share. Ranks pass different salts."""
    sums, first = np.zeros(items, np.int64), salt << 32
    for rows in blocks:
        _add_hashes(rows, first, sums)
        first += rows.height
    return sums


def last_alike(signature: I64) -> I32:
    """Return for each item the last one with the same signature."""
    _, places, kinds = np.unique(signature[::-1], return_index=True, return_inverse=True)
    return (signature.size - 1 - places[kinds[::-1]]).astype(np.int32)


def count_with(blocks: Iterable[Rows], others: I32) -> I64:
    """Return how many rows hold each item together with its other."""
    counts = np.zeros(others.size, np.int64)
    for rows in blocks:
        _count_with(rows, others, np.full(others.size, -1, np.int32), counts)
    return counts


@kernel
def _add_hashes(rows: Rows, first: int, sums: I64) -> None:
    for row in range(rows.offsets.size - 1):
        word = mix(first + row + 1) >> 32  # so that the sum over all ranks cannot overflow
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            sums[rows.items[at]] += word


@kernel
def _count_with(rows: Rows, others: I32, last_row: I32, counts: I64) -> None:
    """An item's other is never before it, so each row is read from its end."""
    for row in range(rows.offsets.size - 1):
        for at in range(rows.offsets[row + 1] - 1, rows.offsets[row] - 1, -1):
            item = rows.items[at]
            last_row[item] = row
            counts[item] += last_row[others[item]] == row
