"""Finish a group of up to 64 transactions by intersection: each member's rows are one word.

Closed and maximal sets of sparse data have many such groups, with hundreds of members each.
"""

from parallel_arm.model import tuning
from parallel_arm.model.parameters import SearchParameters
from parallel_arm.runtime.kernels import I32, I64, Callback, helper, inline
from parallel_arm.runtime.kernels.machine import ones, pulse, shift_right
from parallel_arm.ttree.counting.columns import copy_columns
from parallel_arm.ttree.counting.support import View, power_of
from parallel_arm.ttree.search.stack import Stack, make_room
from parallel_arm.ttree.storage.entries import DEEPEST
from parallel_arm.ttree.storage.groups import (
    COUNT,
    DEPTH,
    FIRST_OPEN,
    MEMBER,
    ROW,
    SIZE,
    SUPPORT,
    TAIL,
    expand_node,
    is_refuted,
    looks_ahead,
    member,
)

# A frame: the group, its next member, and its transactions.
_GROUP, _NEXT, _HELD, _FRAME = range(4)


@inline
def has_few_rows(view: View, mask: int, group: int, params: SearchParameters, stack: Stack) -> bool:
    groups, columns = stack.groups, 0
    if not params.target.guards or (groups[group + COUNT] > 64 and not view.scaled):
        return False
    for word in range(mask, mask + view.width):
        columns += ones(stack.arena[word])
    return columns <= 64 and groups[group + SIZE] >= tuning.FEW_ROWS_MEMBERS


@helper
def mine_few_rows(
    view: View, mask: int, group: int, params: SearchParameters, stack: Stack, base: int, size: int,
    flush: Callback,
) -> int:  # fmt: skip
    """Do as `mine_subtrees` does, with the frames from `base` on."""
    groups, frames, words, survivors = stack.groups, stack.frames, stack.words, stack.survivors
    members = groups[group + SIZE]
    for position in range(members):
        words[position] = 0
    rows = groups[member(group, 0) + ROW : member(group, members)]
    target = View(words, 0, 1, 1, 0)
    copy_columns(view, stack.arena, mask, rows, MEMBER, target, 0, stack.plan)
    for position in range(members):
        groups[member(group, position) + ROW] = position
    planes = stack.plan[: _list_planes(view, stack.arena[mask:], stack.plan)]

    frame, position, above = base, groups[group + FIRST_OPEN], -1
    while True:
        if position == groups[group + TAIL]:
            if frame == base:
                return size
            frame -= _FRAME
            group, position = frames[frame + _GROUP], frames[frame + _NEXT]
            above = frames[frame + _HELD]
            continue
        if groups[group + DEPTH] + 2 > DEEPEST:
            return -1
        own, position, members = position, position + 1, groups[group + SIZE]
        held, count = above & _word(words, groups, group, own), groups[member(group, own) + SUPPORT]
        pulse(members)
        if looks_ahead(groups, group, own, params):
            together, other = held, own + 1
            while other >= 0 and _weigh(together, planes) >= params.min_count:
                together, other = together & _word(words, groups, group, other), other - 1
            if _weigh(together, planes) >= params.min_count:
                continue

        # Only the best guard need stay of all the members whose transactions it has.
        best, pivot = 0, own
        for other in range(own + 1, members if params.prunes else 0):
            support = _weigh(held & _word(words, groups, group, other), planes)
            best, pivot = max(best, support), other if support > best else pivot
            if support == count:
                break
        if is_refuted(count, best, params):
            continue
        outside, found = ~_word(words, groups, group, pivot) if best else -1, 0
        for other in range(members):
            shared = held & _word(words, groups, group, other)
            support = _weigh(shared, planes)
            survivors.positions[found], survivors.counts[found] = other, support
            matters = (shared & outside != 0) | (other == pivot)
            found += (support >= params.min_count) & matters & (other != own)
        stack.candidates[groups[group + DEPTH] + 2] += members - 1
        child, size = member(group, members), make_room(stack, size, flush)
        size = expand_node(
            groups, group, own, survivors, found, 0, params, groups, child, stack.out, size
        )
        if groups[child + FIRST_OPEN] < groups[child + TAIL]:
            frames[frame + _GROUP], frames[frame + _NEXT] = group, position
            frames[frame + _HELD] = above
            frame, group, above = frame + _FRAME, child, held
            position = groups[child + FIRST_OPEN]


@inline
def _word(words: I64, groups: I32, group: int, position: int) -> int:
    return words[groups[member(group, position) + ROW]]


@inline
def _list_planes(view: View, mask: I64, planes: I64) -> int:
    """Mark, for each power of two, the mask's columns that weigh it. Return the powers in use."""
    size = taken = 0
    for word in range(view.width if view.scaled else 0):
        if mask[word]:
            while size <= power_of(view, word):
                planes[size], size = 0, size + 1
            planes[size - 1] |= shift_right(-1, 64 - ones(mask[word])) << taken
            taken += ones(mask[word])
    return size


@inline
def _weigh(columns: int, planes: I64) -> int:
    weight, power = 0 if planes.size else ones(columns), 0
    while power < planes.size and columns:
        weight, power = weight + (ones(columns & planes[power]) << power), power + 1
    return weight
