"""Pass 2: count pairs, in a triangle or, when most pairs never occur, in lists."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from parallel_arm.model import tuning
from parallel_arm.model.parameters import Target
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.arrays import joined
from parallel_arm.runtime.kernels import I32, I64, U8, Callback, inline, kernel
from parallel_arm.runtime.kernels.machine import LANES, call, load, ones, pulse, total, zeros
from parallel_arm.ttree.counting.columns import Transposer
from parallel_arm.ttree.counting.occurrences import Inverter, Occurrences
from parallel_arm.ttree.counting.partners import Counters, frequent_partners
from parallel_arm.ttree.counting.support import View
from parallel_arm.ttree.storage.entries import ITEM_BITS, MOST_ITEMS
from parallel_arm.ttree.storage.groups import Survivors

_COUNT_BITS = 63 - 2 * ITEM_BITS
_MOST_IN_A_TALLY = (1 << _COUNT_BITS) - 1


class Pairs(NamedTuple):
    """Frequent pairs, in order of their keys: `branch << ITEM_BITS | partner`."""

    keys: I64
    counts: I32

    @classmethod
    def join(cls, parts: "list[Pairs]") -> "Pairs":
        keys = joined((part.keys for part in parts), np.int64)
        return cls(keys, joined((part.counts for part in parts), np.int32))

    def mirrored(self) -> "Pairs":
        """Return each pair under both of its items."""
        swapped = (self.keys & MOST_ITEMS) << ITEM_BITS | self.keys >> ITEM_BITS
        both = Pairs.join([self, Pairs(swapped, self.counts)])
        order = np.argsort(both.keys)
        return Pairs(both.keys[order], both.counts[order])


@inline
def triangle(branch: int) -> int:
    """Return the number of pairs in all branches before this one."""
    return branch * (branch - 1) >> 1


def count_triangle(blocks: Iterable[Rows], first: int, last: int) -> I32:
    """Count every pair of the branches from `first` up to `last`, in key order."""
    counts = np.zeros(triangle(last) - triangle(first), np.int32)
    transposed, share = Transposer(last), counts.size / max(triangle(last), 1)
    for rows in blocks:
        if transposed.pays(
            rows, counts.size * tuning.TRIANGLE_WORD, 0, share * tuning.TRIANGLE_PAIR
        ):
            _count_triangle_by_bits(transposed(rows), first, last, counts)
        else:
            _count_triangle(rows, first, last, counts)
    return counts


def prune_triangle(counts: I32, first: int, last: int, min_count: int) -> Pairs:
    cells = np.flatnonzero(counts >= min_count)
    starts = triangle(np.arange(first, last)) - triangle(first)  # type: ignore[arg-type]
    row = np.searchsorted(starts, cells, "right") - 1
    return Pairs((first + row) << ITEM_BITS | cells - starts[row], counts[cells])  # type: ignore[index]


def tally_pairs(
    blocks: Iterable[Rows], wanted: U8, min_count: int, check: Callable[[int], None]
) -> I64:
    """Return a sorted tally for each pair that reaches `min_count` in a block.

    A tally is a pair's key with a count in its low bits. One pair may have several. `check`
    hears how many there are so far.
    """
    invert = Inverter(wanted, target=Target())
    counters, partners = Counters.of(wanted.size), Survivors.of(wanted.size)
    out, parts, listed = np.empty(1 << 16, np.int64), list[I64](), 0

    def flush(size: int) -> None:
        nonlocal listed
        listed += size
        check(listed)
        parts.append(out[:size].copy())

    for rows in blocks:
        _tally(invert(rows), min_count, counters, partners, out, flush)
    tallies = joined(parts, np.int64)
    tallies.sort()
    return tallies


def split_tallies(tallies: I64, branches: list[int]) -> list[I64]:
    """Cut sorted tallies before each of the branches."""
    keys = np.array(branches, np.int64) << ITEM_BITS + _COUNT_BITS
    return np.split(tallies, np.searchsorted(tallies, keys))


def prune_tallies(parts: list[I64], min_count: int) -> Pairs:
    """Add up sorted lists of tallies."""
    tallies = parts[0] if len(parts) == 1 else np.sort(joined(parts, np.int64))
    pairs = Pairs(np.empty_like(tallies), np.empty(tallies.size, np.int32))
    size = _add_up(tallies, min_count, pairs)
    return Pairs(pairs.keys[:size].copy(), pairs.counts[:size].copy())


def count_visits(blocks: Iterable[Rows], branches: int, target: Target) -> I64:
    """Return how many pairs each branch has in the rows, counting repeats."""
    visits = np.zeros(branches, np.int64)
    for rows in blocks:
        _count_visits(rows, target, visits)
    return visits


@kernel
def _count_triangle(rows: Rows, first: int, last: int, counts: I32) -> None:
    """Four branches share each loop over their earlier items, whose end the CPU cannot predict."""
    offsets, items = rows
    for row in range(offsets.size - 1):
        start, end = offsets[row], offsets[row + 1]
        pulse((end - start) * (end - start))
        while end > start and items[end - 1] >= last:
            end -= 1
        while end - start >= 4 and items[end - 4] >= first:
            end -= 4
            i, j, k = items[end], items[end + 1], items[end + 2]
            a, b = triangle(i) - triangle(first), triangle(j) - triangle(first)
            c, d = triangle(k) - triangle(first), triangle(items[end + 3]) - triangle(first)
            counts[b + i], counts[c + i] = counts[b + i] + 1, counts[c + i] + 1
            counts[c + j], counts[d + i] = counts[c + j] + 1, counts[d + i] + 1
            counts[d + j], counts[d + k] = counts[d + j] + 1, counts[d + k] + 1
            for at in range(start, end):
                item = items[at]
                counts[a + item] += 1
                counts[b + item] += 1
                counts[c + item] += 1
                counts[d + item] += 1
        while end - start >= 2 and items[end - 1] >= first:
            end -= 1
            base = triangle(items[end]) - triangle(first)
            for at in range(start, end):
                counts[base + items[at]] += 1


@kernel
def _count_triangle_by_bits(view: View, first: int, last: int, counts: I32) -> None:
    for branch in range(first, last):
        pulse(branch * view.width)
        for item in range(branch):
            both, own, other = zeros(), branch * view.stride, item * view.stride
            for word in range(0, view.width, LANES):
                both += ones(load(view.words, own + word) & load(view.words, other + word))
            counts[triangle(branch) - triangle(first) + item] += total(both)


@kernel
def _tally(
    found: Occurrences,
    min_count: int,
    counters: Counters,
    partners: Survivors,
    out: I64,
    flush: Callback,
) -> None:
    size = 0
    for branch in range(found.starts.size - 1):
        for index in range(frequent_partners(found, branch, branch, min_count, counters, partners)):
            item, count = partners.positions[index], partners.counts[index]
            while count:
                if size == out.size:
                    call(flush, size)
                    size = 0
                part = min(count, _MOST_IN_A_TALLY)
                out[size] = (branch << ITEM_BITS | item) << _COUNT_BITS | part
                size, count = size + 1, count - part
    call(flush, size)


@kernel
def _add_up(tallies: I64, min_count: int, pairs: Pairs) -> int:
    size = count = 0
    for at in range(tallies.size):
        key = tallies[at] >> _COUNT_BITS
        count += tallies[at] & _MOST_IN_A_TALLY
        ends = at + 1 == tallies.size or tallies[at + 1] >> _COUNT_BITS != key
        pairs.keys[size], pairs.counts[size] = key, count
        size += ends & (count >= min_count)
        count = 0 if ends else count
    return size


@kernel
def _count_visits(rows: Rows, target: Target, visits: I64) -> None:
    for row in range(rows.offsets.size - 1):
        start, end = rows.offsets[row], rows.offsets[row + 1]
        for at in range(start, end):
            visits[rows.items[at]] += (end - 1 if target.guards else at) - start
