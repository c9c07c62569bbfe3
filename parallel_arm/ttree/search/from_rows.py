"""Mine whole branches depth-first from their rows, for data that is too sparse for bit matrices.

A bit matrix spends work on every pair of a group's members, and rows only on the pairs that occur.
So a node counts its candidates in the rows that hold it, and keeps a copy of those rows with only
its own members. As soon as such a copy is dense enough it becomes a matrix, which `depth_first`
finishes. Rows may have weights, which they keep all the way down.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from parallel_arm.errors import LimitError
from parallel_arm.model.parameters import SearchParameters
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.arrays import aligned
from parallel_arm.runtime.kernels import I32, I64, U8, Callback, inline, kernel
from parallel_arm.runtime.kernels.machine import call
from parallel_arm.ttree.counting.occurrences import ROWS_AT_A_TIME, Occurrences, fetch_span, invert
from parallel_arm.ttree.counting.partners import Counters, frequent_partners
from parallel_arm.ttree.counting.repeats import NO_WEIGHTS
from parallel_arm.ttree.counting.row_matrix import POWERS, as_bits, lay_out
from parallel_arm.ttree.search.costs import group_suits_bits
from parallel_arm.ttree.search.depth_first import DepthFirst, mine_subtrees
from parallel_arm.ttree.search.growth import FirstLevel
from parallel_arm.ttree.search.merged import Merged
from parallel_arm.ttree.search.stack import Stack, make_room
from parallel_arm.ttree.storage.entries import DEEPEST, TOO_DEEP
from parallel_arm.ttree.storage.groups import (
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
    candidates_of,
    expand_node,
    member,
)
from parallel_arm.ttree.storage.matrices import stride_of

# A frame: the group, its next member, and where its occurrences start and end on the workspace.
_GROUP, _NEXT, _START, _END, _FRAME = range(5)
_TOO_DEEP, _FINISHED = -2 * _FRAME, -_FRAME


class _Workspace(NamedTuple):
    """Each group on the path has a stretch of `numbers` and `spans`: see `_occurrences`."""

    frames: I64
    numbers: I32
    weights: I32
    """Beside `numbers`, if the rows have weights."""
    spans: I64
    matrix: I64
    counters: Counters
    places: I32
    """While rows are copied, each member's position in the new group, from 1. Otherwise 0."""
    offsets: I32
    is_open: U8
    active: I64
    cursors: I64


def _matrix_words(most_items: int) -> int:
    """Return the room for a matrix. One with more words than its rows have items is sparse."""
    return max(most_items, 1 << 17)


class RowMiner(DepthFirst):
    """Mines branches whose spans hold up to `most_items` items each."""

    def __init__(
        self,
        params: SearchParameters,
        first_level: FirstLevel,
        most_items: int,
        check_size: Callable[[int], None],
    ) -> None:
        """`check_size` hears the bytes of the workspace, before it grows."""
        super().__init__(params)
        self._check_size = check_size
        width, rows = first_level.counts.size, int(first_level.counts.max(initial=0))
        members = min(width, most_items // params.min_count)
        words = _matrix_words(most_items)
        self._stack = self.stack(members, rows, words, spare=HEADER + MEMBER * width)
        root = self._stack.groups[: HEADER + MEMBER * width]
        root[DEPTH], root[SIZE], root[LENGTH] = 0, width, first_level.root_length
        root[HEADER + ITEM :: MEMBER] = root[HEADER + ROW :: MEMBER] = np.arange(width)
        root[HEADER + SUPPORT :: MEMBER] = first_level.counts
        room = most_items + members + 2
        self._work = _Workspace(
            frames=np.zeros(_FRAME * (DEEPEST + 1), np.int64),
            numbers=np.empty(room, np.int32),
            weights=np.empty(room, np.int32),
            spans=np.empty(room, np.int64),
            matrix=aligned(words, np.int64),
            counters=Counters.of(width),
            places=np.zeros(width, np.int32),
            offsets=np.zeros(rows + 2, np.int32),
            is_open=np.empty(members, np.uint8),
            active=np.empty(ROWS_AT_A_TIME, np.int64),
            cursors=np.empty(POWERS, np.int64),
        )

    def mine(self, found: Occurrences, first: int, last: int, write: Callable[[I64], None]) -> None:
        """Write the entries of a run of branches, given all their occurrences."""
        stack, frame = self._stack, 0
        self._work.frames[_NEXT], stack.groups[TAIL] = first, last
        while True:
            work = self._work if found.weights.size else self._work._replace(weights=NO_WEIGHTS)
            frame = _mine(
                found, self.params, stack, self.merged, work, frame, lambda n: write(stack.out[:n])
            )
            if frame == _FINISHED:
                return
            if frame == _TOO_DEEP:
                raise LimitError(TOO_DEEP)
            used, room = work.frames[frame + _END], 2 * work.numbers.size
            self._check_size(2 * (work.numbers.nbytes + work.spans.nbytes) + work.matrix.nbytes)
            self._work = work._replace(
                numbers=_grown(work.numbers[:used], room),
                weights=_grown(work.weights[:used], room),
                spans=_grown(work.spans[:used], room),
            )


def _grown(used: Any, room: int) -> Any:
    array = np.empty(room, used.dtype)
    array[: used.size] = used
    return array


@kernel
def _mine(
    branches: Occurrences,
    params: SearchParameters,
    stack: Stack,
    merged: Merged,
    work: _Workspace,
    frame: int,
    flush: Callback,
) -> int:
    """Go on from a frame. If the workspace runs out of room, return the frame to go on from."""
    groups, frames, size = stack.groups, work.frames, 0
    while frame != _FINISHED:
        group, own = frames[frame + _GROUP], frames[frame + _NEXT]
        start, end = frames[frame + _START], frames[frame + _END]
        if own == groups[group + TAIL]:
            frame -= _FRAME
            continue
        if groups[group + DEPTH] + 2 > DEEPEST:
            return _TOO_DEEP
        if end + (end - start) > work.numbers.size:
            break
        frames[frame + _NEXT], size = own + 1, make_room(stack, size, flush)

        # Count the member's candidates, and settle it.
        found = _occurrences(work, start, end, groups[group + SIZE]) if frame else branches
        width, survivors = candidates_of(groups, group, own, params), stack.survivors
        stack.candidates[groups[group + DEPTH] + 2] += width - params.target.guards
        frequent = frequent_partners(found, own, width, params.min_count, work.counters, survivors)
        child = member(group, groups[group + SIZE])
        size = expand_node(
            groups, group, own, survivors, frequent, 0, params,
            groups, child, stack.out, size,
        )  # fmt: skip
        if groups[child + FIRST_OPEN] == groups[child + TAIL]:
            continue

        # Its subtree is then mined from a copy of its rows, as bits or as they are.
        members, tail = groups[child + SIZE], groups[child + TAIL]
        rows, pairs = _copy_rows(found, own, groups, child, work, end + members + 1)
        weights = work.weights[end + members + 1 :]
        columns, scaled = lay_out(rows, weights, work.cursors)
        fits = (members + 1) * stride_of(columns + 63 >> 6) <= work.matrix.size
        if fits and group_suits_bits(members, tail, rows, columns, pairs, params):
            view = as_bits(
                rows, weights, members, columns, scaled, work.cursors, work.matrix, stack.arena
            )
            size = mine_subtrees(view, child, params, stack, merged, size, flush)
            if size < 0:
                return _TOO_DEEP
        else:
            frame = _push(rows, groups, child, params, work, frame)
    call(flush, size)
    return frame


@inline
def _push(
    rows: Rows, groups: I32, group: int, params: SearchParameters, work: _Workspace, frame: int
) -> int:
    """Invert a group's rows, which lie behind a frame's stretch. Return the group's own frame."""
    members, first = groups[group + SIZE], groups[group + FIRST_OPEN]
    for position in range(members):
        work.is_open[position] = first <= position < groups[group + TAIL]
    start, frame = work.frames[frame + _END], frame + _FRAME
    end = start + members + rows.items.size + 2
    found = _occurrences(work, start, end, members)
    invert(rows, work.is_open[:members], params.target, work.active, found)
    work.frames[frame + _GROUP], work.frames[frame + _NEXT] = group, first
    work.frames[frame + _START], work.frames[frame + _END] = start, end
    return frame


@inline
def _occurrences(work: _Workspace, start: int, end: int, members: int) -> Occurrences:
    """A stretch holds the members' starts, then the rows' items, and then one spare span."""
    items = start + members + 1
    return Occurrences(
        work.numbers[start:items],
        work.spans[items:end],
        work.numbers[items : end - 1],
        work.weights[items:],
    )


@inline
def _copy_rows(
    found: Occurrences, own: int, groups: I32, child: int, work: _Workspace, to: int
) -> tuple[Rows, int]:
    """Copy a member's rows that hold two or more of its child group's members, to the workspace.

    Return them as positions in that group, which become the members' rows, and their pairs.
    """
    places, items, members = work.places, work.numbers[to:], groups[child + SIZE]
    for position in range(members):
        places[groups[member(child, position) + ROW]] = position + 1
    height = size = pairs = 0
    last = found.starts[own + 1]
    for index in range(found.starts[own], last):
        start, stop = fetch_span(found, index, last)
        end = size
        if found.weights.size:
            work.weights[to + size] = found.weights[start]
        for at in range(start, stop):
            place = places[found.items[at]]
            items[end] = place - 1
            end += place > 0
        length = end - size
        pairs += length * (length - 1) >> 1
        size = work.offsets[height + 1] = size + length * (length > 1)
        height += length > 1
    for position in range(members):
        row = member(child, position) + ROW
        places[groups[row]], groups[row] = 0, position
    return Rows(work.offsets[: height + 1], items[:size]), pairs
