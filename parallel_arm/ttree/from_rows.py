"""Mine whole branches depth-first from their rows, for data that is too sparse for bit matrices.

A bit matrix spends work on every pair of a group's members, and rows only on the pairs that occur.
So a node counts its candidates in the rows that hold it, and keeps a copy of those rows with only
its own members. As soon as such a copy is dense enough it becomes a matrix, which `depth_first`
finishes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parallel_arm.arrays import aligned
from parallel_arm.errors import LimitError
from parallel_arm.jit import I32, I64, U8, Callback, inline, kernel
from parallel_arm.jit.machine import LANES, call, store, zeros
from parallel_arm.transactions import Rows
from parallel_arm.ttree.costs import group_suits_bits
from parallel_arm.ttree.counting import View
from parallel_arm.ttree.depth_first import DepthFirst, Stack, descend, make_room
from parallel_arm.ttree.entries import DEEPEST, TOO_DEEP
from parallel_arm.ttree.groups import (
    DEPTH,
    FIRST_OPEN,
    HEADER,
    ITEM,
    LENGTH,
    MEMBER,
    ROW,
    SIZE,
    SUPPORT,
    TAIL,
    Shape,
    candidates_of,
    member,
    sift,
)
from parallel_arm.ttree.growth import Top
from parallel_arm.ttree.matrices import stride_of
from parallel_arm.ttree.occurrences import (
    ROWS_AT_A_TIME,
    Occurrences,
    fetch_span,
    invert,
)
from parallel_arm.ttree.partners import Counters, frequent_partners

# A frame: the group, its next member, and where its occurrences start and end on the desk.
_GROUP, _NEXT, _START, _END, _FRAME = range(5)
_TOO_DEEP, _FINISHED = -2 * _FRAME, -_FRAME


class _Desk(NamedTuple):
    """Each group on the path has a stretch of `numbers` and `spans`: see `_occurrences`."""

    frames: I64
    numbers: I32
    spans: I64
    matrix: I64
    counters: Counters
    places: I32
    """While rows are copied, each member's position in the new group, from 1. Otherwise 0."""
    offsets: I32
    is_open: U8
    active: I64


def _matrix_words(most_items: int) -> int:
    """Return the room for a matrix. One with more words than its rows have items is sparse."""
    return max(most_items, 1 << 17)


class RowMiner(DepthFirst):
    """Mines branches whose spans hold up to `most_items` items each."""

    def __init__(
        self, shape: Shape, top: Top, most_items: int, check_size: Callable[[int], None]
    ) -> None:
        """`check_size` hears the bytes of the desk, before it grows."""
        super().__init__(shape)
        self._check_size = check_size
        width, rows = top.counts.size, int(top.counts.max(initial=0))
        members = min(width, most_items // shape.min_count)
        words = _matrix_words(most_items)
        self._stack = self.stack(members, rows, words, spare=HEADER + MEMBER * width)
        root = self._stack.groups[: HEADER + MEMBER * width]
        root[DEPTH], root[SIZE], root[LENGTH] = 0, width, top.root_length
        root[HEADER + ITEM :: MEMBER] = root[HEADER + ROW :: MEMBER] = np.arange(width)
        root[HEADER + SUPPORT :: MEMBER] = top.counts
        room = most_items + members + 2
        self._desk = _Desk(
            frames=np.zeros(_FRAME * (DEEPEST + 1), np.int64),
            numbers=np.empty(room, np.int32),
            spans=np.empty(room, np.int64),
            matrix=aligned(words, np.int64),
            counters=Counters.of(width),
            places=np.zeros(width, np.int32),
            offsets=np.zeros(rows + 2, np.int32),
            is_open=np.empty(members, np.uint8),
            active=np.empty(ROWS_AT_A_TIME, np.int64),
        )

    def mine(self, found: Occurrences, first: int, last: int, write: Callable[[I64], None]) -> None:
        """Write the entries of a run of branches, given all their occurrences."""
        stack, frame = self._stack, 0
        self._desk.frames[_NEXT], stack.groups[TAIL] = first, last
        while True:
            desk = self._desk
            frame = _mine(found, self.shape, stack, desk, frame, lambda n: write(stack.out[:n]))
            if frame == _FINISHED:
                return
            if frame == _TOO_DEEP:
                raise LimitError(TOO_DEEP)
            used, room = desk.frames[frame + _END], 2 * desk.numbers.size
            self._check_size(2 * (desk.numbers.nbytes + desk.spans.nbytes) + desk.matrix.nbytes)
            self._desk = desk._replace(
                numbers=np.empty(room, np.int32), spans=np.empty(room, np.int64)
            )
            self._desk.numbers[:used] = desk.numbers[:used]
            self._desk.spans[:used] = desk.spans[:used]


@kernel
def _mine(
    branches: Occurrences, shape: Shape, stack: Stack, desk: _Desk, frame: int, flush: Callback
) -> int:
    """Go on from a frame. If the desk runs out of room, return the frame to go on from."""
    groups, frames, size = stack.groups, desk.frames, frame * 0
    while frame != _FINISHED:
        group, own = frames[frame + _GROUP], frames[frame + _NEXT]
        start, end = frames[frame + _START], frames[frame + _END]
        if own == groups[group + TAIL]:
            frame -= _FRAME
            continue
        if groups[group + DEPTH] + 2 > DEEPEST:
            return _TOO_DEEP
        if end + (end - start) > desk.numbers.size:
            break
        frames[frame + _NEXT], size = own + 1, make_room(stack, size, flush)

        # Count the member's candidates, and settle it.
        found = _occurrences(desk, start, end, groups[group + SIZE] + 0) if frame else branches
        width, survivors = candidates_of(groups, group, own, shape), stack.survivors
        stack.candidates[groups[group + DEPTH] + 2] += width - shape.guarded
        frequent = frequent_partners(found, own, width, shape.min_count, desk.counters, survivors)
        child = member(group, groups[group + SIZE])
        size = sift(groups, group, own, survivors, frequent, shape, groups, child, stack.out, size)
        if groups[child + FIRST_OPEN] == groups[child + TAIL]:
            continue

        # Its subtree is then mined from a copy of its rows, as bits or as they are.
        members, tail = groups[child + SIZE] + 0, groups[child + TAIL] + 0
        rows, pairs = _copy_rows(found, own, groups, child, desk, end + members + 1)
        height = rows.offsets.size - 1
        stride = stride_of(height + 63 >> 6)
        fits = members * stride <= desk.matrix.size
        if fits and group_suits_bits(members, tail, height, rows.items.size, pairs, shape):
            view = _as_bits(rows, members, stride, desk, stack)
            size = descend(view, child, shape, stack, size, flush)
            if size < 0:
                return _TOO_DEEP
        else:
            frame = _push(rows, groups, child, shape, desk, frame)
    call(flush, size)
    return frame


@inline
def _push(rows: Rows, groups: I32, group: int, shape: Shape, desk: _Desk, frame: int) -> int:
    """Invert a group's rows, which lie behind a frame's stretch. Return the group's own frame."""
    members, first = groups[group + SIZE] + 0, groups[group + FIRST_OPEN]
    for position in range(members):
        desk.is_open[position] = first <= position < groups[group + TAIL]
    start, frame = desk.frames[frame + _END], frame + _FRAME
    end = start + members + rows.items.size + 2
    found = _occurrences(desk, start, end, members)
    invert(rows, desk.is_open[:members], shape.guarded, desk.active, found)
    desk.frames[frame + _GROUP], desk.frames[frame + _NEXT] = group, first
    desk.frames[frame + _START], desk.frames[frame + _END] = start, end
    return frame


@inline
def _occurrences(desk: _Desk, start: int, end: int, members: int) -> Occurrences:
    """A stretch holds the members' starts, then the rows' items, and then one spare span."""
    items = start + members + 1
    return Occurrences(
        desk.numbers[start:items], desk.spans[items:end], desk.numbers[items : end - 1]
    )


@inline
def _copy_rows(
    found: Occurrences, own: int, groups: I32, child: int, desk: _Desk, to: int
) -> tuple[Rows, int]:
    """Copy to the desk the rows of a member that hold two or more of its child group's members.

    Return them as positions in that group, which become the members' rows, and their pairs.
    """
    places, items, members = desk.places, desk.numbers[to:], groups[child + SIZE]
    for position in range(members):
        places[groups[member(child, position) + ROW]] = position + 1
    height = size = pairs = 0
    last = found.starts[own + 1] + 0
    for index in range(found.starts[own] + 0, last):
        start, stop = fetch_span(found, index, last)
        end = size
        for at in range(start, stop):
            place = places[found.items[at]]
            items[end] = place - 1
            end += place > 0
        length = end - size
        pairs += length * (length - 1) >> 1
        size = desk.offsets[height + 1] = size + length * (length > 1)
        height += length > 1
    for position in range(members):
        row = member(child, position) + ROW
        places[groups[row]], groups[row] = 0, position
    return Rows(desk.offsets[: height + 1], items[:size]), pairs


@inline
def _as_bits(rows: Rows, members: int, stride: int, desk: _Desk, stack: Stack) -> View:
    """Make the rows the columns of a matrix, with a full mask."""
    for word in range(0, members * stride, LANES):
        store(desk.matrix, word, zeros())
    for word in range(stride):
        stack.arena[word] = -1
    for column in range(rows.offsets.size - 1):
        for at in range(rows.offsets[column], rows.offsets[column + 1]):
            desk.matrix[rows.items[at] * stride + (column >> 6)] |= 1 << (column & 63)
    return View(desk.matrix, stride * 0, stride, stride)
