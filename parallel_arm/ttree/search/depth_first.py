"""Finish a frontier depth-first. This needs every transaction of its branches, and no other rank.

It takes the same steps as the level-wise passes, so it writes the same entries.
"""

from collections.abc import Callable

import numpy as np

from parallel_arm.errors import LimitError
from parallel_arm.model import tuning
from parallel_arm.model.parameters import SearchParameters
from parallel_arm.runtime.arrays import Buffer
from parallel_arm.runtime.kernels import I64, Callback, helper, inline, kernel
from parallel_arm.runtime.kernels.machine import LANES, call, pulse, store, zeros
from parallel_arm.ttree.counting.columns import PLAN_WORDS, copy_columns
from parallel_arm.ttree.counting.support import View, count_members, count_together, intersect
from parallel_arm.ttree.counting.weighted import MOST_MEMBERS
from parallel_arm.ttree.search.costs import conversion_cycles, pays_to_squeeze, vector_cycles
from parallel_arm.ttree.search.few_rows import has_few_rows, mine_few_rows
from parallel_arm.ttree.search.merged import Merged, Policy, mine_merged
from parallel_arm.ttree.search.stack import FLUSH_ENTRIES, Stack, make_room
from parallel_arm.ttree.storage.entries import DEEPEST, TOO_DEEP
from parallel_arm.ttree.storage.frontier import Frontier
from parallel_arm.ttree.storage.groups import (
    BRANCH,
    COUNT,
    DEPTH,
    FIRST_OPEN,
    HEADER,
    MEMBER,
    ROW,
    SIZE,
    SUPPORT,
    TAIL,
    Survivors,
    candidates_of,
    expand_node,
    is_refuted,
    looks_ahead,
    member,
)
from parallel_arm.ttree.storage.matrices import Matrices, stride_of

MERGING = Policy()
_SQUEEZE_WORDS = 1 << 20
_NEVER = 1 << 62
# A frame: the group, its next member, its mask, where its rows are in the arena, if there, and
# the cycles at which it is due to leave the matrix.
_GROUP, _NEXT, _MASK, _START, _STRIDE, _DUE, _FRAME = range(7)


class DepthFirst:
    """Finishes frontiers, and keeps its buffers between them."""

    def __init__(self, params: SearchParameters) -> None:
        self.params = params
        self.candidates = np.zeros(DEEPEST + 2, np.int64)
        self._groups, self._arena, self._out = Buffer(np.int32), Buffer(np.int64), Buffer(np.int64)
        is_narrow = params.target.maximal and params.min_count < tuning.MERGED_MAXIMAL_COUNT
        self.merged = Merged.of(MERGING._replace(patience=MERGING.patience << 20 * is_narrow))

    def finish(self, frontier: Frontier, matrices: Matrices, write: Callable[[I64], None]) -> None:
        """Write the frontier's entries, with the subtree of each open node in its place."""
        widest = int(frontier.groups[frontier.group + SIZE].max())
        columns, words = 64 * int(matrices.widths.max()), int(np.diff(matrices.starts).max())
        stack = self.stack(widest, columns, words, frontier.entries.size)
        params, merged = self.params, self.merged
        if not _finish(frontier, matrices, params, stack, merged, lambda n: write(stack.out[:n])):
            raise LimitError(TOO_DEEP)

    def stack(self, members: int, columns: int, words: int, spare: int) -> Stack:
        """Make room for groups and matrices up to some size, and `spare` more in lists."""
        levels = min(members, DEEPEST) + 3
        squeeze_words = min(_SQUEEZE_WORDS, 4 * words)
        return Stack(
            frames=np.empty(levels * _FRAME, np.int64),
            groups=self._groups.take(levels * (HEADER + MEMBER * members) + spare),
            arena=self._arena.take(levels * stride_of(columns + 63 >> 6) + squeeze_words),
            squeeze_words=squeeze_words,
            plan=np.empty(PLAN_WORDS, np.int64),
            words=np.empty(members, np.int64),
            counts=np.empty(members, np.int32),
            survivors=Survivors.of(members),
            candidates=self.candidates,
            out=self._out.take(FLUSH_ENTRIES + members + 2 + spare),
        )


@helper
def _squeeze(view: View, mask: int, group: int, stride: int, stack: Stack) -> None:
    """Copy the members' rows, with only the columns of a mask, to just behind a new, full mask."""
    arena, groups, start = stack.arena, stack.groups, mask + view.width + stride
    size = groups[group + SIZE]
    for word in range(start - stride, start):
        arena[word] = -1
    for word in range(start, start + size * stride, LANES):
        store(arena, word, zeros())
    rows = groups[member(group, 0) + ROW : member(group, size)]
    target = View(arena, start, stride, stride, 0)
    copy_columns(view, arena, mask, rows, MEMBER, target, 0, stack.plan)
    for position in range(size):
        groups[member(group, position) + ROW] = position


@inline
def _find_survivors(
    view: View, mask: int, top: int, group: int, own: int, params: SearchParameters, stack: Stack
) -> tuple[int, int, int]:
    """Count a member's candidates under its own mask, which goes to `top` if there are any.

    Return how many are frequent, how many were counted, and the count of a guard that refutes the
    member, or 0. Guards go first, in ever larger batches, as one of them may spare all the rest.

    A guard that is rarer than the member cannot show it not closed. It is not counted, and
    survives with its old count as a bound, if any set below the member could be that rare.
    """
    groups, counts, (positions, supports) = stack.groups, stack.counts, stack.survivors
    width, counted = candidates_of(groups, group, own, params), 0
    count = lowest = groups[member(group, own) + SUPPORT]
    # Any frequent guard shows a set not maximal, and one vector is as quickly counted as carried.
    needed = 0 if params.target.maximal or view.width <= LANES else count
    intersect(view, groups[member(group, own) + ROW], stack.arena, mask, top)
    start, batch = own + 1, tuning.FIRST_GUARDS
    while True:
        end, picked = min(start + batch, width), 0
        for other in range(start, end):
            bound = groups[member(group, other) + SUPPORT]
            positions[picked], counts[other] = other, bound if bound < needed else 0
            picked += bound >= needed
        for other in range(own if start >= width else 0):
            positions[other], counts[other], picked = other, 0, own
        count_members(view, stack.arena, top, groups, group, positions, picked, counts, 0)
        counted += picked
        if start >= width:
            break
        for other in range(start, end):
            if is_refuted(count, counts[other], params):
                return 0, counted, count
        start, batch = end, tuning.GUARD_GROWTH * batch

    # A set below the member lacks at most the transactions that each of its items lacks.
    found = 0
    for other in range(own):
        frequent = counts[other] >= params.min_count
        positions[found], supports[found] = other, counts[other]
        found, lowest = found + frequent, lowest - frequent * (count - counts[other])
    least = params.min_count if params.target.maximal else max(lowest, params.min_count)
    for other in range(own + 1, width):
        positions[found], supports[found] = other, counts[other]
        found += counts[other] >= least
    return found, counted, 0


@helper
def _drop_dominated(view: View, mask: int, top: int, group: int, stack: Stack) -> None:
    """Drop members whose transactions all hold one guard, for as long as many are found.

    No set with such a member is closed, and as a guard it can show nothing that the other cannot.
    This is what the thousands of items of one long basket come down to.
    """
    groups, counts, picked = stack.groups, stack.counts, stack.survivors.positions
    size, first, tail = groups[group + SIZE], groups[group + FIRST_OPEN], groups[group + TAIL]
    while size > max(tail, tuning.LARGE_GROUP):
        pivot = tail + size >> 1
        intersect(view, groups[member(group, pivot) + ROW], stack.arena, mask, top)
        for other in range(size):
            picked[other], counts[other] = other, 0
        count_members(view, stack.arena, top, groups, group, picked, size, counts, 0)
        pulse(size * view.width)
        kept = kept_before = kept_in_tail = 0
        for other in range(size):
            stays = other == pivot or counts[other] < groups[member(group, other) + SUPPORT]
            for field in range(MEMBER):
                groups[member(group, kept) + field] = groups[member(group, other) + field]
            kept += stays
            kept_before += stays & (other < first)
            kept_in_tail += stays & (other < tail)
        was, size, first, tail = size, kept, kept_before, kept_in_tail
        if tuning.FEW_DOMINATED * (was - size) < was:
            break
    groups[group + SIZE], groups[group + FIRST_OPEN], groups[group + TAIL] = size, first, tail


@kernel
def _finish(
    frontier: Frontier, matrices: Matrices, params: SearchParameters, stack: Stack, merged: Merged,
    flush: Callback,
) -> int:  # fmt: skip
    """Return 0 if the tree is too deep to store."""
    groups, out = stack.groups, stack.out
    node = copied = size = 0
    while size >= 0:
        hole = frontier.hole[node] if node < frontier.group.size else frontier.entries.size
        for at in range(copied, hole):
            out[size + at - copied] = frontier.entries[at]
        size, copied = size + hole - copied, hole
        if node == frontier.group.size:
            call(flush, size)
            return 1

        # Take over the next group, with the run of its members that are open here.
        source = frontier.group[node]
        path = member(source, frontier.groups[source + SIZE])
        for at in range(source, path):
            groups[at - source] = frontier.groups[at]
        groups[FIRST_OPEN] = frontier.position[node]
        while node < frontier.group.size and frontier.group[node] == source:
            groups[TAIL], node = frontier.position[node] + 1, node + 1
        branch = groups[BRANCH] - matrices.first
        stride = stride_of(matrices.widths[branch])
        view = View(matrices.words, matrices.starts[branch], stride, stride, 0)
        for word in range(stride):
            stack.arena[word] = -1
        for step in range(groups[DEPTH] - 1):
            intersect(view, frontier.groups[path + step], stack.arena, 0, 0)
        size = mine_subtrees(view, 0, params, stack, merged, size, flush)
    return 0


@inline
def mine_subtrees(
    whole: View, group: int, params: SearchParameters, stack: Stack, merged: Merged, size: int,
    flush: Callback,
) -> int:  # fmt: skip
    """Add the subtrees of a group's open members to the `size` entries, and return the new size.

    The group's mask is at the start of the arena. Return -1 if the tree is too deep to store.
    """
    frames, groups, arena, squeeze_words, _, _, _, survivors, candidates, out = stack
    view, frame, mask, start, stride, cycles = whole, 0, 0, -1, whole.stride, 0
    position, due = _open(view, mask, group, params, stack, merged.policy)
    while True:
        if position == groups[group + TAIL]:
            if frame == 0:
                return size
            frame -= _FRAME
            group, position = frames[frame + _GROUP], frames[frame + _NEXT]
            mask, start = frames[frame + _MASK], frames[frame + _START]
            stride, due = frames[frame + _STRIDE], frames[frame + _DUE]
            view = whole if start < 0 else View(arena, start, stride, stride, 0)
            continue
        if groups[group + DEPTH] + 2 > DEEPEST:
            return -1
        if cycles >= due and has_few_rows(view, mask, group, params, stack):
            size = mine_few_rows(view, mask, group, params, stack, frame, size, flush)
            if size < 0:
                return size
            position = groups[group + TAIL]
            continue
        if cycles >= due:
            size, position, spared = mine_merged(
                view, mask, group, position, params, stack, merged, size, flush
            )
            cycles, due = cycles + spared, _NEVER
            continue
        own, position, size = position, position + 1, make_room(stack, size, flush)
        pulse(groups[group + SIZE] * stride)
        if (
            looks_ahead(groups, group, own, params)
            and count_together(view, arena, mask, groups, group, own + 2) >= params.min_count
        ):
            continue

        child, top = member(group, groups[group + SIZE]), mask + stride
        top += groups[group + SIZE] * stride if top == start else 0  # past squeezed rows
        found, counted, guard = _find_survivors(view, mask, top, group, own, params, stack)
        candidates[groups[group + DEPTH] + 2] += counted
        cycles += vector_cycles(counted, stride)
        size = expand_node(
            groups, group, own, survivors, found, guard, params, groups, child, out, size
        )
        if groups[child + FIRST_OPEN] == groups[child + TAIL]:
            continue

        frames[frame + _GROUP], frames[frame + _NEXT] = group, position
        frames[frame + _MASK], frames[frame + _START] = mask, start
        frames[frame + _STRIDE], frames[frame + _DUE] = stride, due
        frame, group, mask = frame + _FRAME, child, top
        position, due = _open(view, mask, group, params, stack, merged.policy)
        due += cycles
        squeezed = stride_of(groups[group + COUNT] + 63 >> 6)
        end = top + stride + (groups[group + SIZE] + 1) * squeezed
        stays = due > cycles and end < squeeze_words and not view.scaled
        if stays and pays_to_squeeze(groups[group + TAIL], stride, squeezed):
            _squeeze(view, top, group, squeezed, stack)
            mask, start, stride = top + stride, top + stride + squeezed, squeezed
            view = View(arena, start, stride, stride, 0)


@inline
def _open(
    view: View, mask: int, group: int, params: SearchParameters, stack: Stack, policy: Policy
) -> tuple[int, int]:
    """Return a new group's first open member, and the cycles to spend before leaving the matrix.

    What is ahead is unknown, but each member's subtree tends to be larger than the last.
    """
    groups, guards = stack.groups, params.target.guards
    if guards and params.prunes and groups[group + SIZE] > tuning.LARGE_GROUP:
        _drop_dominated(view, mask, mask + view.width, group, stack)
    members = groups[group + SIZE] if guards else 1
    cycles = policy.patience * conversion_cycles(members, groups[group + COUNT], view.width)
    merges = params.method.extensions and members <= MOST_MEMBERS
    few = has_few_rows(view, mask, group, params, stack)
    return groups[group + FIRST_OPEN], 0 if few else cycles if merges else _NEVER
