"""Grow the tree by one level, from the counts of that level's candidates."""

from typing import NamedTuple

import numpy as np

from parallel_arm.model.parameters import SearchParameters
from parallel_arm.runtime.kernels import I32, I64, U8, helper, kernel
from parallel_arm.runtime.kernels.machine import load_word, lowest_bit, shift_right
from parallel_arm.ttree.counting.pairs import Pairs
from parallel_arm.ttree.storage.entries import ITEM_BITS, MOST_ITEMS
from parallel_arm.ttree.storage.frontier import Frontier
from parallel_arm.ttree.storage.groups import (
    BRANCH,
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
    Survivors,
    candidates_of,
    expand_node,
    member,
)
from parallel_arm.ttree.storage.matrices import Members

_ENTRIES, _GROUPS, _NODES = range(3)


class FirstLevel(NamedTuple):
    """The first level: each branch's count, and how many items the root adds to every set."""

    counts: I32
    root_length: int


def prune(counts: I32, min_count: int) -> U8:
    """Return the verdict on a level: one bit a candidate, set if it is frequent."""
    verdict = np.zeros(verdict_bytes(counts), np.uint8)
    bits = np.packbits(counts >= min_count, bitorder="little")
    verdict[: bits.size] = bits
    return verdict


def verdict_bytes(counts: I32) -> int:
    return counts.size // 8 + 8


def grow_pairs(
    first_level: FirstLevel, wanted: U8, pairs: Pairs, params: SearchParameters
) -> tuple[Frontier, Members]:
    """Return the first two levels of the wanted branches, and the rows that their matrices need."""
    width = first_level.counts.size
    grown, sizes = _room(0, int(wanted.sum()), pairs.keys.size, 1), np.zeros(3, np.int64)
    members = Members(np.zeros(width + 1, np.int64), np.empty(pairs.keys.size, np.int32))
    partners = np.zeros(HEADER + MEMBER * width, np.int32)
    _grow_pairs(
        first_level, wanted, pairs, params, partners, Survivors.of(width), grown, sizes, members
    )
    return _fitted(grown, sizes), members._replace(items=members.items[: members.starts[-1]])


def grow(frontier: Frontier, counts: I32, verdict: U8, params: SearchParameters) -> Frontier:
    """Settle every open node, and open its children."""
    if not frontier.nodes:
        return frontier
    frequent = int(np.bitwise_count(verdict).sum())
    grown = _room(frontier.entries.size, frontier.nodes, frequent, frontier.level)
    sizes = np.zeros(3, np.int64)
    widest = int(frontier.candidates(params).max())
    _grow(frontier, counts, verdict, params, Survivors.of(widest), grown, sizes)
    return _fitted(grown, sizes)


def _room(entries: int, nodes: int, frequent: int, depth: int) -> Frontier:
    groups = (HEADER + depth) * (min(nodes, frequent) + 1) + MEMBER * frequent
    return Frontier(
        np.empty(entries + nodes + frequent + 1, np.int64),
        np.empty(groups, np.int32),
        np.empty(frequent, np.int64),
        np.empty(frequent, np.int32),
        np.empty(frequent, np.int64),
    )


def _fitted(grown: Frontier, sizes: I64) -> Frontier:
    entries, groups, nodes = sizes.tolist()
    return Frontier(grown.entries[:entries], grown.groups[:groups], *(a[:nodes] for a in grown[2:]))  # type: ignore[arg-type]


@helper
def _settle(
    groups: I32,
    group: int,
    position: int,
    survivors: Survivors,
    found: int,
    params: SearchParameters,
    grown: Frontier,
    sizes: I64,
) -> bool:
    """Expand one node into `grown`, and say whether it has open children."""
    child, children = sizes[_GROUPS], grown.groups
    sizes[_ENTRIES] = expand_node(
        groups, group, position, survivors, found, 0, params,
        children, child, grown.entries, sizes[_ENTRIES],
    )  # fmt: skip
    if children[child + FIRST_OPEN] == children[child + TAIL]:
        return False
    node = sizes[_NODES]
    for index in range(children[child + FIRST_OPEN], children[child + TAIL]):
        grown.group[node], grown.position[node], grown.hole[node] = child, index, sizes[_ENTRIES]
        node += 1
    path, end = member(group, groups[group + SIZE]), member(child, children[child + SIZE])
    steps = groups[group + DEPTH]
    for step in range(steps - 1):
        children[end + step] = groups[path + step]
    if steps:
        children[end + steps - 1] = groups[member(group, position) + ROW]
    sizes[_GROUPS], sizes[_NODES] = end + steps, node
    return True


@kernel
def _grow_pairs(
    first_level: FirstLevel,
    wanted: U8,
    pairs: Pairs,
    params: SearchParameters,
    partners: I32,
    survivors: Survivors,
    grown: Frontier,
    sizes: I64,
    members: Members,
) -> None:
    """Expand each branch as a member of a made-up group: its partners and, among them, itself."""
    pair = rows = 0
    partners[LENGTH] = first_level.root_length
    for branch in range(wanted.size):
        found = position = 0
        while pair < pairs.keys.size and pairs.keys[pair] >> ITEM_BITS == branch:
            item = pairs.keys[pair] & MOST_ITEMS
            position += item < branch
            other = found + (item > branch)
            partners[member(0, other) + ITEM] = item
            survivors.positions[found], survivors.counts[found] = other, pairs.counts[pair]
            pair, found = pair + 1, found + 1
        own, child = member(0, position), sizes[_GROUPS]
        partners[BRANCH] = partners[own + ITEM] = branch
        partners[own + SUPPORT] = first_level.counts[branch]
        if wanted[branch] and _settle(
            partners, 0, position, survivors, found, params, grown, sizes
        ):
            for row in range(grown.groups[child + SIZE]):
                grown.groups[member(child, row) + ROW] = row
                members.items[rows] = grown.groups[member(child, row) + ITEM]
                rows += 1
        members.starts[branch + 1] = rows


@kernel
def _grow(
    frontier: Frontier,
    counts: I32,
    verdict: U8,
    params: SearchParameters,
    survivors: Survivors,
    grown: Frontier,
    sizes: I64,
) -> None:
    copied = first = 0
    for node in range(frontier.group.size + 1):
        last = node == frontier.group.size
        hole = frontier.entries.size if last else frontier.hole[node]
        shift = sizes[_ENTRIES] - copied
        for at in range(copied, hole):
            grown.entries[at + shift] = frontier.entries[at]
        sizes[_ENTRIES], copied = hole + shift, hole
        if last:
            break
        group, position = frontier.group[node], frontier.position[node]
        size, found = candidates_of(frontier.groups, group, position, params), 0
        for start in range(0, size, 56):
            bits = shift_right(load_word(verdict, first + start >> 3), first + start & 7)
            bits &= (1 << min(56, size - start)) - 1
            while bits:
                other = start + lowest_bit(bits)
                survivors.positions[found], survivors.counts[found] = other, counts[first + other]
                found, bits = found + 1, bits & bits - 1
        _settle(frontier.groups, group, position, survivors, found, params, grown, sizes)
        first += size
