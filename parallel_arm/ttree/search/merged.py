"""Mine subtrees from rows that are merged again at every node, for data with many similar rows.

In a bit matrix a node costs a bit for every transaction. But the deeper a node, the fewer items
are left to branch on, and the fewer rows differ in them. Once only a few items are left, one
table gives the counts of the whole subtree.

For closed sets the rows carry the guards, and groups have none. Maximal sets need the guards'
counts, so there they stay members, and rows are merged only if they agree on them too.
"""

from typing import NamedTuple

import numpy as np

from parallel_arm.model.parameters import SearchParameters
from parallel_arm.runtime.arrays import aligned
from parallel_arm.runtime.kernels import I32, I64, Callback, helper, inline
from parallel_arm.runtime.kernels.machine import pulse, shift_right
from parallel_arm.ttree.counting import subset_table
from parallel_arm.ttree.counting.occurrences import span_bounds
from parallel_arm.ttree.counting.subset_table import TABLE_SIZE, closure, fill
from parallel_arm.ttree.counting.support import View
from parallel_arm.ttree.counting.weighted import (
    Weighted,
    bit_length,
    count_bits,
    from_matrix,
    merge,
    select,
    summarise,
    weight_with,
)
from parallel_arm.ttree.search.costs import node_by_bits, node_by_merging, table_cycles
from parallel_arm.ttree.search.stack import Stack, make_room
from parallel_arm.ttree.storage.entries import DEEPEST
from parallel_arm.ttree.storage.groups import (
    DEPTH,
    FIRST_OPEN,
    ROW,
    SIZE,
    SUPPORT,
    TAIL,
    expand_node,
    is_refuted,
    looks_ahead,
    member,
)

_WIDEST_KEY, _KEY_BESIDE_GUARDS = 62, 48
_MOST_ROWS = 1 << 21
# A frame: the group, its next member, and where its rows end. In a table, its subset and its tail.
_GROUP, _NEXT, _TOP, _TAIL, _FRAME = range(5)
_SUBSET = _TOP


class Policy(NamedTuple):
    """When rows are merged. None of this changes a result."""

    patience: int = 2
    """A group's matrix is given up once it has cost this many times as much as merging it."""
    table_bits: int = subset_table.MOST_BITS
    spare_bits: int = 5
    """A table has up to two to this power times as many subsets as it has rows."""
    fold: int = 3
    """This many members in a row share one copy of the rows."""


class Merged(NamedTuple):
    """The buffers of this search."""

    policy: Policy
    rows: Weighted
    frames: I64
    spans: I64
    """For each group on the path, 64 places: the rows that serve each of its members."""
    table: I32

    @classmethod
    def of(cls, policy: Policy) -> "Merged":
        frames, spans = np.empty(66 * _FRAME, np.int64), np.empty(64 * 64, np.int64)
        return cls(policy, Weighted.of(_MOST_ROWS), frames, spans, aligned(TABLE_SIZE, np.int32))


@helper
def mine_merged(
    view: View, mask: int, group: int, first: int, params: SearchParameters, stack: Stack,
    work: Merged, size: int, flush: Callback,
) -> tuple[int, int, int]:  # fmt: skip
    """Add the subtrees of a group's members from `first` on, while that beats the matrix.

    Return the new number of entries, the next member, and the cycles that the matrix was spared.
    """
    groups, rows, frames = stack.groups, work.rows, work.frames
    members = groups[group + SIZE]
    crowded = params.target.guards and members > 64
    last = min(groups[group + TAIL], _KEY_BESIDE_GUARDS if crowded else _WIDEST_KEY)
    key_bits = members if params.target.maximal else last
    if first >= last or key_bits > _WIDEST_KEY or groups[group + DEPTH] + last + 2 > DEEPEST:
        return size, first, 0
    carries_guards = params.target.guards and not params.target.maximal
    guard_count = params.min_count * carries_guards
    end = from_matrix(view, stack.arena, mask, groups, group, key_bits, guard_count, rows)
    if not end:
        return size, first, end
    child = _copy_group(groups, group, first, last, key_bits)

    each = node_by_bits(members, params)
    frame, start, kept, by_bits, by_merging = -_FRAME, 0, -1, 0, 0
    while True:
        if groups[child + FIRST_OPEN] < groups[child + TAIL]:
            frame += _FRAME
            tabled, start, end, kept = _enter(groups, child, start, end, kept, params, work, frame)
            if groups[child + FIRST_OPEN] < tabled:
                bits = groups[child + SIZE] if params.target.maximal else tabled
                planes = fill(work.table, bits, rows, start, end, kept, carries_guards)
                size, nodes = _mine_table(
                    child, tabled, planes, params, stack, work, frame + _FRAME, size, flush
                )
                by_bits += nodes * each
                by_merging += table_cycles(bits, planes, end - start)
        while frame and frames[frame + _NEXT] == groups[frames[frame + _GROUP] + TAIL]:
            frame -= _FRAME
        group, own, start = frames[frame + _GROUP], frames[frame + _NEXT], frames[frame + _TOP]
        if not frame and (own == last or by_merging * (work.policy.patience > 0) > by_bits):
            return size, own, by_bits
        frames[frame + _NEXT], size = own + 1, make_room(stack, size, flush)

        low, high = span_bounds(work.spans[frame // _FRAME * 64 + own])
        end = select(rows, low, high, start, own)
        pulse(high - low)
        by_bits, by_merging = by_bits + each, by_merging + node_by_merging(end - start)
        child = member(group, groups[group + SIZE])
        size, kept = _expand(group, own, child, start, end, params, stack, rows, size)


@inline
def _copy_group(groups: I32, group: int, first: int, last: int, size: int) -> int:
    """Copy `size` members of a group, with each one's bit as its row. Return the copy."""
    copy = member(group, groups[group + SIZE])
    for at in range(group, member(group, size)):
        groups[copy + at - group] = groups[at]
    groups[copy + FIRST_OPEN], groups[copy + TAIL], groups[copy + SIZE] = first, last, size
    for position in range(size):
        groups[member(copy, position) + ROW] = position
    return copy


@inline
def _expand(
    group: int, own: int, child: int, start: int, end: int, params: SearchParameters, stack: Stack,
    rows: Weighted, size: int,
) -> tuple[int, int]:  # fmt: skip
    """Settle a member from its rows. Return the number of entries, and the bits still needed."""
    groups, survivors = stack.groups, stack.survivors
    guard = kept = found = 0
    if looks_ahead(groups, group, own, params):
        if weight_with(rows, start, end, (4 << own) - 1) >= params.min_count:
            groups[child + FIRST_OPEN] = groups[child + TAIL] = 0
            return size, kept
    elif params.target.guards and not params.target.maximal:
        weight, in_all, in_any = summarise(rows, start, end)
        guard, kept = weight if in_all & -2 << own else 0, in_any & -2 << own
    if not is_refuted(groups[member(group, own) + SUPPORT], guard, params):
        width = groups[group + SIZE] if params.target.maximal else own
        count_bits(rows, rows.words, start, end, width)
        stack.candidates[groups[group + DEPTH] + 2] += width
        for other in range(width):
            survivors.positions[found], survivors.counts[found] = other, rows.counts[other]
            found += (rows.counts[other] >= params.min_count) & (other != own)
    size = expand_node(
        groups, group, own, survivors, found, guard, params, groups, child, stack.out, size
    )
    for position in range(groups[child + SIZE] if groups[child + TAIL] else 0):
        row = member(child, position) + ROW
        kept, groups[row] = kept | 1 << groups[row], position
    return size, kept


@inline
def _enter(
    groups: I32, group: int, start: int, end: int, kept: int, params: SearchParameters,
    work: Merged, frame: int,
) -> tuple[int, int, int, int]:  # fmt: skip
    """Give a group a frame, and merge its rows ever further for ever earlier members.

    Return how many members are left for a table, the rows for it, and their bits that it needs.
    """
    rows, policy, first = work.rows, work.policy, groups[group + FIRST_OPEN]
    left = tail = groups[group + TAIL]
    size = groups[group + SIZE]
    top, reserved = start, (end - start) * (tail + 1)
    while left > first:
        key_bits = size if params.target.maximal else left
        if key_bits <= min(policy.table_bits, bit_length(end - start) + policy.spare_bits):
            break
        folds = not params.target.maximal and (tail - left) % policy.fold == 0
        if left == tail or (folds and top + reserved < rows.words.size):
            start, end, kept = top, merge(rows, start, end, top, kept, key_bits), -1
            top = end
        left -= 1
        work.spans[frame // _FRAME * 64 + left] = start << 32 | end
    work.frames[frame + _GROUP], work.frames[frame + _NEXT] = group, left
    work.frames[frame + _TOP] = top
    if kept == -1 and left > first:
        kept = summarise(rows, start, end)[2] | (1 << (size if params.target.maximal else left)) - 1
    return left, start, end, kept


@helper
def _mine_table(
    group: int, tail: int, planes: int, params: SearchParameters, stack: Stack, work: Merged,
    base: int, size: int, flush: Callback,
) -> tuple[int, int]:  # fmt: skip
    """Add the subtrees of a group's members before `tail`. Return the entries, and the nodes.

    A node's subset has the bits of its path within the table, and of their perfect extensions.
    """
    groups, survivors, frames, table = stack.groups, stack.survivors, work.frames, work.table
    frame, position, above, nodes = base, groups[group + FIRST_OPEN], 0, 0
    while True:
        if position == tail:
            if frame == base:
                return size, nodes
            frame -= _FRAME
            group, position = frames[frame + _GROUP], frames[frame + _NEXT]
            above, tail = frames[frame + _SUBSET], frames[frame + _TAIL]
            continue
        own, position, nodes = position, position + 1, nodes + 1
        bit, count = groups[member(group, own) + ROW], groups[member(group, own) + SUPPORT]
        subset, guard, found = above | 1 << bit, 0, 0
        if planes > 1:
            common = closure(table, planes, subset) & ~subset if table[subset] == count else 0
            guard = count * (shift_right(common, bit) != 0)
            subset = subset | common & (1 << bit) - 1
            if is_refuted(count, guard, params):
                continue
        elif looks_ahead(groups, group, own, params):
            together = subset
            for other in range(own + 2):
                together |= 1 << groups[member(group, other) + ROW]
            if table[together] >= params.min_count:
                continue
        width = groups[group + SIZE] if params.target.maximal else own
        for other in range(width):
            support = table[subset | 1 << groups[member(group, other) + ROW]]
            survivors.positions[found], survivors.counts[found] = other, support
            found += (support >= params.min_count) & (other != own)
        stack.candidates[groups[group + DEPTH] + 2] += width
        child, size = member(group, groups[group + SIZE]), make_room(stack, size, flush)
        size = expand_node(
            groups, group, own, survivors, found, guard, params, groups, child, stack.out, size
        )
        if groups[child + FIRST_OPEN] < groups[child + TAIL]:
            frames[frame + _GROUP], frames[frame + _NEXT] = group, position
            frames[frame + _SUBSET], frames[frame + _TAIL] = above, tail
            frame, group, above = frame + _FRAME, child, subset
            position, tail = groups[child + FIRST_OPEN], groups[child + TAIL]
