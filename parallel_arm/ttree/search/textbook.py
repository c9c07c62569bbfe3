"""Apriori's full subset test, and Apriori-T's model of the tree's storage."""

from collections.abc import Callable, Iterable

import numpy as np

from parallel_arm.model.parameters import SearchParameters
from parallel_arm.runtime.kernels import I32, I64, U8, kernel
from parallel_arm.runtime.kernels.machine import pulse
from parallel_arm.ttree.storage.entries import entry
from parallel_arm.ttree.storage.frontier import Frontier
from parallel_arm.ttree.storage.groups import BRANCH, DEPTH, ITEM, SIZE, candidates_of, member
from parallel_arm.ttree.storage.index import ROOT, Index, build_index, child_of
from parallel_arm.ttree.storage.matrices import Members


def _index_frontier(frontier: Frontier) -> Index:
    """Index every frequent set so far, the open nodes among them."""
    items = frontier.groups[member(frontier.group, frontier.position) + ITEM]  # type: ignore[arg-type]
    nodes = entry(1, items.astype(np.int64), frontier.level - 1, 0)
    chunks = [np.array([entry(1, 0, 0, 0)]), np.insert(frontier.entries, frontier.hole, nodes)]
    return build_index(lambda: chunks)


def subset_test(frontier: Frontier, members: Members, params: SearchParameters) -> U8:
    """Mark the candidates whose every subset is a known frequent set."""
    allowed = np.ones(int(frontier.candidates(params).sum()), np.uint8)
    items = np.empty(frontier.level, np.int32)
    _subset_test(frontier, _index_frontier(frontier), members, params, items, allowed)
    return allowed


def storage_bytes(
    chunks: Callable[[], Iterable[I64]], numbers: I64, top_width: int, last_level: int
) -> int:
    """Return Apriori-T's figure: 12 bytes a node, 4 an empty slot and 4 an array.

    `numbers` are what Apriori-T calls the items, which is also the length of a child array.
    """
    index = build_index(chunks)
    end, starts = int(index.first[-1]), [ROOT, ROOT + 1]
    while len(starts) < last_level + 2:
        starts.append(int(index.first[starts[-1]]))
    number = np.append(numbers, 0)[index.items[:end]]
    has_array = np.diff(index.first[: end + 1]) > 0
    last = slice(starts[last_level], starts[last_level + 1])
    has_array[last] |= number[last] > 1
    return 4 * (top_width + 1) + 8 * (end - 1) + 4 * int(number[1:][has_array[1:]].sum())


@kernel
def _subset_test(
    frontier: Frontier,
    known: Index,
    members: Members,
    params: SearchParameters,
    items: I32,
    allowed: U8,
) -> None:
    groups, at = frontier.groups, 0
    for node in range(frontier.group.size):
        group, position = frontier.group[node], frontier.position[node]
        depth, path = groups[group + DEPTH], member(group, groups[group + SIZE])
        items[0] = branch = groups[group + BRANCH]
        for step in range(1, depth):
            items[step] = members.items[members.starts[branch] + groups[path + step - 1]]
        items[depth] = groups[member(group, position) + ITEM]
        pulse(8 * depth * (depth + position))
        # The two subsets without one of the last two items are the node and its sibling.
        for left_out in range(depth):
            parent = ROOT
            for step in range(depth + 1):
                if step != left_out:
                    parent = child_of(known, parent, items[step])
            for other in range(position):
                if child_of(known, parent, groups[member(group, other) + ITEM]) == parent:
                    allowed[at + other] = 0
        at += candidates_of(groups, group, position, params)
