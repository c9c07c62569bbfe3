"""Decide which of a chunk's itemsets are results, and count them without listing them."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from parallel_arm.model.parameters import UNLIMITED, SearchParameters
from parallel_arm.runtime.kernels import I32, I64, U8, Callback, inline, kernel
from parallel_arm.runtime.kernels.machine import call
from parallel_arm.ttree.storage.entries import DEEPEST, FLAG, count_of, depth_of, item_of

MOST_LINES = 1 << 61
"""Where a kernel's count of itemsets stops growing."""
_NO_ITEMS = np.zeros(0, np.uint8)
_TABLE_FIXED, _TABLE_OPTIONAL = 256, 64


class Lengths(NamedTuple):
    """The sizes of itemset that are reported."""

    least: int
    most: int


ANY_LENGTH = Lengths(1, UNLIMITED)


@inline
def subsets(optional: int, least: int, most: int) -> int:
    """Count the subsets of `optional` items that have from `least` to `most` of them."""
    if least <= 0 and most >= optional:
        return 1 << min(optional, 61)
    count = 0
    for size in range(max(least, 0), min(most, optional) + 1):
        ways = 1
        for step in range(1, min(size, optional - size) + 1):
            factor = optional - step + 1
            if ways // step >= MOST_LINES // factor:
                return MOST_LINES
            ways = ways // step * factor + ways % step * factor // step
        count = min(count + ways, MOST_LINES)
    return count


@inline
def itemsets_at(fixed: int, optional: int, lengths: Lengths) -> int:
    """Count the reported sets that hold `fixed` items and any of `optional` more."""
    if lengths.least <= fixed and fixed + optional <= lengths.most and optional < 61:
        return 1 << optional
    if fixed >= lengths.most:
        return int(lengths.least <= fixed == lengths.most)
    return subsets(optional, lengths.least - fixed, lengths.most - fixed)


class ResultCounter:
    """Tallies reported nodes by their numbers of fixed and optional items."""

    def __init__(self, params: SearchParameters, required: U8 = _NO_ITEMS, needed: int = 0) -> None:
        """A result holds `needed` of the `required` items."""
        self.lengths = Lengths(params.min_length, params.max_length)
        self._rule = _Rule(params, required, needed)
        self._table = np.zeros(_TABLE_FIXED * _TABLE_OPTIONAL, np.int64)
        self._large: Counter[tuple[int, int]] = Counter()
        self._stack = np.zeros(4 * (DEEPEST + 2), np.int32)

    def take(self, chunk: I64) -> tuple[I64, int]:
        """Settle a chunk's flags in place. Return what is left of it, and its number of results."""
        size = np.zeros(1, np.int64)
        tally = _Tally(self._table, size[:0], size)
        lines = _survey(chunk, self._rule, self._stack, tally, self._add_large)
        return chunk[: size[0]], lines

    def results_by_entry(self, chunk: I64) -> I64:
        """Return the number of results at each entry of a chunk that `take` has returned."""
        tally = _Tally(np.empty_like(self._table), np.zeros_like(chunk), np.zeros(1, np.int64))
        _survey(chunk.copy(), self._rule, self._stack, tally, lambda packed: None)
        return tally.by_entry

    def fresh(self) -> "ResultCounter":
        return ResultCounter(*self._rule)

    def _add_large(self, packed: int) -> None:
        self._large[divmod(packed, 1 << 32)] += 1

    def nodes(self) -> Counter[tuple[int, int]]:
        cells = np.flatnonzero(self._table).tolist()
        table = {divmod(cell, _TABLE_OPTIONAL): int(self._table[cell]) for cell in cells}
        return self._large + Counter(table)


def by_length(nodes: Counter[tuple[int, int]], lengths: Lengths) -> list[int]:
    """Return the exact number of itemsets of each size from 1 on."""
    totals: Counter[int] = Counter()
    for (fixed, optional), count in nodes.items():
        first = max(0, lengths.least - fixed)
        ways = math.comb(optional, first)
        for size in range(first, min(optional, lengths.most - fixed) + 1):
            totals[fixed + size] += count * ways
            ways = ways * (optional - size) // (size + 1)
    return [totals[length] for length in range(1, max(totals, default=0) + 1)]


def total_of(nodes: Counter[tuple[int, int]], lengths: Lengths) -> int:
    """Return the number of itemsets, without a list that a vast number would make vast too."""
    whole = {node for node in nodes if node[0] + 1 >= lengths.least and sum(node) <= lengths.most}
    others = Counter({node: count for node, count in nodes.items() if node not in whole})
    sizes = (nodes[node] * ((1 << node[1]) - (node[0] < lengths.least)) for node in whole)
    return sum(sizes) + sum(by_length(others, lengths))


class _Rule(NamedTuple):
    params: SearchParameters
    required: U8
    needed: int


class _Tally(NamedTuple):
    table: I64
    by_entry: I64
    size: I64


@kernel
def _survey(chunk: I64, rule: _Rule, stack: I32, tally: _Tally, add_large: Callback) -> int:
    """The stack holds, by depth, the fixed, optional and required items, and the node's end."""
    (table, by_entry, size), params = tally, rule.params
    lengths = Lengths(params.min_length, params.max_length)
    drops_nodes = params.prunes and params.target.guards  # those above no result
    lines = at = to = kept = 0
    while at < chunk.size:
        packed, node = chunk[at], to
        depth = depth_of(packed)
        above = 4 * depth
        if drops_nodes:
            node = max(kept, stack[above + 3])
        fixed, optional, held = stack[above] + (depth > 0), stack[above + 1], stack[above + 2]
        if rule.needed and depth:
            held += rule.required[item_of(packed)]
        at, to = at + 1, node + 1
        while at < chunk.size and count_of(chunk[at]) == 0:
            extension = chunk[at]
            if rule.needed and rule.required[item_of(extension)]:
                extension, held = extension & ~FLAG, held + 1
            fixed, optional = fixed + 1 - (extension & FLAG), optional + (extension & FLAG)
            chunk[to] = extension
            at, to = at + 1, to + 1
        stack[above + 4], stack[above + 5], stack[above + 6] = fixed, optional, held
        stack[above + 7] = to

        found = itemsets_at(fixed, optional, lengths) if packed & FLAG else 0
        if found and held == rule.needed:
            lines, kept = min(lines + found, MOST_LINES), to
            if by_entry.size:
                by_entry[node] = found
            if fixed < _TABLE_FIXED and optional < _TABLE_OPTIONAL:
                table[fixed * _TABLE_OPTIONAL + optional] += 1
            else:
                call(add_large, fixed << 32 | optional)
        else:
            packed &= ~FLAG
        chunk[node] = packed
    size[0] = kept if drops_nodes else to
    return lines
