"""Sibling groups, and the one step that decides what the tree holds.

A group is the frequent children of one node, as a record in an int32 array: a header, then an
item, a count and a bit-matrix row for each member. Member `i` has the earlier members as its
candidates. For closed and maximal sets a group also keeps *guards*: rarer items, which belong to
other subtrees and are never branched on, but can show that a set is not closed or not maximal.
They are the members from `TAIL` on, and every other member is then a candidate. A guard's count
may be only an upper bound.
"""

from typing import NamedTuple

import numpy as np

from parallel_arm.model.parameters import SearchParameters
from parallel_arm.runtime.kernels import I32, I64, inline
from parallel_arm.ttree.storage.entries import FLAG, entry

# The header: the parent's branch, depth, count, and length with its perfect extensions; then
# the number of members, and the range of them that have candidates still to count.
BRANCH, DEPTH, COUNT, LENGTH, SIZE, FIRST_OPEN, TAIL = range(7)
HEADER = 7
ITEM, SUPPORT, ROW = range(3)
MEMBER = 3


class Survivors(NamedTuple):
    """A node's frequent candidates: their positions in its group, ascending, and their counts."""

    positions: I32
    counts: I32

    @classmethod
    def of(cls, size: int) -> "Survivors":
        return cls(np.empty(size + 1, np.int32), np.empty(size + 1, np.int32))


@inline
def member(group: int, position: int) -> int:
    """Return where a member's fields start."""
    return group + HEADER + MEMBER * position


@inline
def candidates_of(groups: I32, group: int, position: int, params: SearchParameters) -> int:
    """Return how many counts a member needs. With guards, its own position is the look-ahead."""
    return groups[group + SIZE] if params.target.guards else position


@inline
def looks_ahead(groups: I32, group: int, position: int, params: SearchParameters) -> bool:
    """Say whether to count a member together with all earlier ones and the next.

    If they are frequent, no set in the member's subtree is maximal.
    """
    return params.target.maximal and params.prunes and position + 1 < groups[group + SIZE]


@inline
def is_refuted(count: int, guard: int, params: SearchParameters) -> bool:
    """Say whether a guard's count shows that a node's subtree holds nothing to keep."""
    return guard == count and params.target.guards and params.prunes


@inline
def expand_node(
    groups: I32,
    group: int,
    position: int,
    survivors: Survivors,
    found: int,
    guard: int,
    params: SearchParameters,
    children: I32,
    child: int,
    entries: I64,
    at: int,
) -> int:
    """Settle a member, given its `found` survivors, and the best count of any `guard` besides.

    Write the member's entry, its perfect extensions and its leaves at `entries[at]`, and return
    the position after them. Write its group at `children[child]`.
    """
    own = member(group, position)
    count, depth = groups[own + SUPPORT], groups[group + DEPTH] + 1
    end, size, tail, length = at + 1, 0, 0, groups[group + LENGTH] + 1
    children[child + FIRST_OPEN] = children[child + TAIL] = 0
    if is_refuted(count, guard, params):
        return at
    closed = guard < count
    for index in range(found):
        other, support = survivors.positions[index], survivors.counts[index]
        source = member(group, other)
        if other == position:
            return at
        if support == count:
            if other < position and params.method.extensions:
                entries[end] = entry(
                    0, groups[source + ITEM], depth, 0 if params.target.guards else FLAG
                )
                end, length = end + 1 - params.target.generators, length + 1
                continue
            if is_refuted(count, support, params):
                return at
            closed = False
        target = member(child, size)
        children[target + ITEM], children[target + SUPPORT] = groups[source + ITEM], support
        children[target + ROW] = groups[source + ROW]
        size, tail = size + 1, tail + (other < position)

    maximal = size == 0 and guard < params.min_count
    reported = not params.target.guards or (maximal if params.target.maximal else closed)
    entries[at] = entry(count, groups[own + ITEM], depth, FLAG if reported else 0)
    if (length if params.target.guards and params.prunes else depth) >= params.max_length:
        tail = 0
    first = first_open = min(tail, max(0, params.min_length - length - 1)) if params.prunes else 0
    if not params.target.guards:
        first_open = min(tail, max(first, 1)) if depth + 1 < params.max_length else tail
    for leaf in range(first, first_open):
        fields = member(child, leaf)
        entries[end] = entry(children[fields + SUPPORT], children[fields + ITEM], depth + 1, FLAG)
        end += 1

    children[child + BRANCH] = groups[group + BRANCH]
    children[child + DEPTH], children[child + COUNT] = depth, count
    children[child + LENGTH], children[child + SIZE] = length, size
    children[child + FIRST_OPEN], children[child + TAIL] = first_open, tail
    return end
