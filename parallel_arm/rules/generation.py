"""Split frequent itemsets into strong rules.

Moving an item from the antecedent to the consequent can only lower the confidence. So consequents
grow one item at a time, and only from those that were strong. Neighbouring itemsets share their
rarest items, and with them the beginnings of their subsets' walks through the tree.
"""

import contextlib
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from parallel_arm.model.parameters import UNLIMITED
from parallel_arm.model.thresholds import word_sized
from parallel_arm.model.transactions import Rows
from parallel_arm.rules.batch import Rules
from parallel_arm.runtime.arrays import Buffer
from parallel_arm.runtime.kernels import I32, I64, U8, Callback, inline, kernel
from parallel_arm.runtime.kernels.machine import call, load, pulse, store
from parallel_arm.ttree.listing.itemsets import Itemsets
from parallel_arm.ttree.storage.index import ROOT, Index, child_of

IN_ANTECEDENT, IN_CONSEQUENT = 1, 2

_BATCH_RULES, _BATCH_ITEMS = 1 << 15, 1 << 18
# A frame: the item to try next, and the nodes of the antecedent so far and of the consequent.
_NEXT, _ANTECEDENT, _CONSEQUENT, _FRAME = range(4)
_BEST_COUNT, _BEST_BASE, _WIDEST = range(3)
_KEPT_ROWS = 32
"""The rows of `walks` from this one on all share its place."""
_NO_WALK = -1
_ENOUGH_RULES = 1 << 16
_STEP = 16
"""The items in a vector."""


class _Demands(NamedTuple):
    numerator: int
    denominator: int
    max_consequent: int
    sides: U8
    """For each item, the sides that it may be on."""
    max_antecedent: int


class _Workspace(NamedTuple):
    frames: I32
    walks: I32
    """Row `d` has the node of the `d` rarest items, and then those that each leave one out."""
    singles: I32
    """For each item of the set, from the rarest on, its own node."""
    bases: I32
    """Likewise the count of the set without it, or 0 if it is too weak a consequent."""
    seen: I64


class RuleGenerator:
    """Generates rules, and keeps its buffers between batches of itemsets."""

    def __init__(
        self, index: Index, confidence: Fraction, max_consequent: int, sides: U8,
        max_antecedent: int = UNLIMITED,
    ) -> None:  # fmt: skip
        self._index, least = index, word_sized(confidence).as_integer_ratio()
        self._demands = _Demands(*least, max_consequent, sides, max_antecedent)
        longest = sides.size + 1
        sizes = _FRAME * longest, _KEPT_ROWS**2 + longest, longest, longest
        frames, walks, singles, bases = (np.zeros(size, np.int32) for size in sizes)
        self._work = _Workspace(frames, walks, singles, bases, np.array([0, 1, 0]))
        self._items = Buffer(np.int32)

        def side() -> Rows:
            items = np.empty(_BATCH_ITEMS + longest + _STEP, np.int32)
            return Rows(np.zeros(_BATCH_RULES + 1, np.int32), items)

        self._out = Rules(side(), side(), *(np.empty(_BATCH_RULES, np.int32) for _ in range(3)))

    @property
    def nearest_miss(self) -> Fraction:
        """The highest confidence seen below the threshold."""
        return Fraction(int(self._work.seen[_BEST_COUNT]), int(self._work.seen[_BEST_BASE]))

    @property
    def implied_rules(self) -> int:
        """How many rules the last batch has at least: a strong consequent's subsets are strong."""
        return (1 << int(self._work.seen[_WIDEST])) - 1

    def generate(self, itemsets: Itemsets, use: Callable[[Rules], object]) -> None:
        """Pass on the rules in batches, each of which is valid only during `use`."""
        out, self._work.seen[_WIDEST] = self._out, 0

        def flush(size: int) -> None:
            if size:
                sides = out.antecedents.cut(0, size), out.consequents.cut(0, size)
                use(Rules(*sides, *(counts[:size] for counts in out[2:])))

        offsets, items = itemsets.rows
        padded = self._items.take(items.size + _STEP)
        padded[: items.size] = items
        itemsets = itemsets._replace(rows=Rows(offsets, padded))
        _generate(itemsets, self._index, self._demands, self._work, out, flush)


class _Enough(Exception):
    pass


def strong_rules(generator: RuleGenerator, itemsets: Itemsets) -> float:
    """Count some itemsets' strong rules. If there are very many, return a lower bound."""
    found = 0

    def count(rules: Rules) -> None:
        nonlocal found
        if (found := found + rules.size) >= _ENOUGH_RULES:
            raise _Enough

    with contextlib.suppress(_Enough):
        generator.generate(itemsets, count)
    return min(max(found, generator.implied_rules), 1e100)


@inline
def count_without(index: Index, node: int, items: I32, start: int, at: int) -> int:
    """Finish a walk from `node` with the items before `at`, and return the count where it ends."""
    pulse(8 * (at - start + 1))
    for step in range(at - 1, start - 1, -1):
        node = child_of(index, node, items[step])
    return index.counts[node]


@inline
def _walk_on(
    index: Index, items: I32, end: int, size: int, known: int, sides: U8, work: _Workspace
) -> int:
    """Extend the walks from the `known` rarest items to the whole set. Return where their row is.

    No walk waits for another, so the CPU takes several at once.
    """
    walks, row = work.walks, known * _KEPT_ROWS
    for depth in range(known, size):
        item, whole = items[end - 1 - depth], walks[row]
        below = min(depth + 1, _KEPT_ROWS) * _KEPT_ROWS
        for place in range(depth + 1):
            node = walks[row + place]
            walks[below + place] = node if node == _NO_WALK else child_of(index, node, item)
        walks[below + depth + 1] = whole if sides[item] & IN_CONSEQUENT else _NO_WALK
        work.singles[depth], row = child_of(index, ROOT, item), below
        pulse(8 * depth)
    return row


@inline
def _emit(items: I32, start: int, end: int, frames: I32, size: int, out: Rules, rule: int) -> None:
    """Write both sides. The frames' last tried items, from the deepest up, are the consequent."""
    left, right = out.antecedents.offsets[rule], out.consequents.offsets[rule]
    for level in range(size - 1, -2, -1):
        stop = frames[_FRAME * level + _NEXT] + 1 if level >= 0 else end
        store(out.antecedents.items, left, load(items, start))
        at = start + _STEP
        while at < stop:
            store(out.antecedents.items, left + at - start, load(items, at))
            at += _STEP
        left, start = left + stop - start, stop + 1
        if level >= 0:
            out.consequents.items[right] = items[stop]
            right += 1
    out.antecedents.offsets[rule + 1], out.consequents.offsets[rule + 1] = left, right


@kernel
def _generate(
    itemsets: Itemsets,
    index: Index,
    demands: _Demands,
    work: _Workspace,
    out: Rules,
    flush: Callback,
) -> None:
    """Items are tried from the rarest on, which is the order in which the tree is walked."""
    offsets, items = itemsets.rows
    frames, walks, singles, bases, seen = work
    rule = last_start = last_end = 0
    for row in range(itemsets.counts.size):
        start, end, count = offsets[row], offsets[row + 1], itemsets.counts[row]
        most = min(demands.max_consequent, end - start - 1)
        fewest = end - start - demands.max_antecedent
        if fewest > most or most < 1:
            continue
        known, limit = 0, min(end - start, last_end - last_start, _KEPT_ROWS - 1)
        while known < limit and items[end - 1 - known] == items[last_end - 1 - known]:
            known += 1
        without = _walk_on(index, items, end, end - start, known, demands.sides, work) + 1
        last_start, last_end = start, end

        # An item that fails as a consequent on its own fails in every larger one.
        bound, nearest = end, 1 << 32  # the lowest item that must be in the consequent
        for depth in range(end - start):
            node = walks[without + depth]
            base = 0 if node == _NO_WALK else index.counts[node]
            is_weak = count * demands.denominator < demands.numerator * base
            bases[depth], nearest = base * (not is_weak), min(nearest, base if is_weak else nearest)
            at = end - 1 - depth
            bound = bound if demands.sides[items[at]] & IN_ANTECEDENT else at
        if (
            nearest >> 32 == 0
            and fewest <= 1
            and count * seen[_BEST_BASE] > seen[_BEST_COUNT] * nearest
        ):
            seen[_BEST_COUNT], seen[_BEST_BASE] = count, nearest

        level = 0
        frames[_NEXT], frames[_ANTECEDENT] = end - 1, ROOT
        while level >= 0:
            frame = _FRAME * level
            at, node = frames[frame + _NEXT], frames[frame + _ANTECEDENT]
            # The items that have been passed over are in the antecedent.
            if at < start or node < 0 or end - 1 - at - level > demands.max_antecedent:
                level -= 1
                continue
            frames[frame + _NEXT] = at - 1
            if not demands.sides[items[at]] & IN_ANTECEDENT:
                frames[frame + _ANTECEDENT] = -1
            elif most > 1:
                frames[frame + _ANTECEDENT] = child_of(index, node, items[at])
            base, consequent = bases[end - 1 - at], singles[end - 1 - at]
            if not base:
                continue
            if level:
                base = count_without(index, node, items, start, at)
                if count * demands.denominator < demands.numerator * base:
                    continue
                consequent = child_of(index, frames[frame + _CONSEQUENT], items[at])
            if at <= bound and level + 1 >= fewest:
                _emit(items, start, end, frames, level + 1, out, rule)
                out.counts[rule], out.antecedent_counts[rule] = count, base
                out.consequent_counts[rule] = index.counts[consequent]
                rule += 1
                if bound == end and fewest <= 1:
                    seen[_WIDEST] = max(seen[_WIDEST], level + 1)
                used = max(out.antecedents.offsets[rule], out.consequents.offsets[rule])
                if rule == _BATCH_RULES or used >= _BATCH_ITEMS:
                    call(flush, rule)
                    rule = 0
            if level + 1 < most:
                level, frame = level + 1, frame + _FRAME
                frames[frame + _NEXT], frames[frame + _ANTECEDENT] = at - 1, node
                frames[frame + _CONSEQUENT] = consequent
    call(flush, rule)
