"""Count support: AND the bit rows along a node's path, then count bits against each candidate."""

from typing import NamedTuple

import numpy as np

from parallel_arm.model import tuning
from parallel_arm.model.parameters import SearchParameters
from parallel_arm.runtime.arrays import aligned
from parallel_arm.runtime.kernels import I32, I64, U8, helper, inline, kernel
from parallel_arm.runtime.kernels.machine import (
    LANES,
    equal_bits,
    load,
    lowest_bit,
    ones,
    pulse,
    store,
    total,
    zeros,
)
from parallel_arm.ttree.storage.frontier import Frontier
from parallel_arm.ttree.storage.groups import (
    BRANCH,
    DEPTH,
    ROW,
    SIZE,
    candidates_of,
    looks_ahead,
    member,
)
from parallel_arm.ttree.storage.matrices import Matrices, stride_of

_TILE = 512
"""The words of each row that are counted at a time, so that a branch stays in the cache."""
EVERY_CANDIDATE = np.zeros(0, np.uint8)


class View(NamedTuple):
    """Some columns of a matrix: `width` words of row `r`, from `words[start + r * stride]`."""

    words: I64
    start: int
    stride: int
    width: int
    scaled: int
    """If not 0, the row before the first says for each word what power of two its bits weigh."""


def count_level(
    frontier: Frontier, matrices: Matrices, params: SearchParameters, allowed: U8, counts: I32
) -> None:
    """Add the matrices' support to the counts of the frontier's candidates, in node order.

    If `allowed` is not empty, count only the candidates that it marks.
    """
    if frontier.nodes:
        masks = aligned(frontier.level * _TILE, np.int64)
        masks[:_TILE] = -1
        path = np.empty(frontier.level, np.int32)
        picked = np.empty(frontier.candidates(params).max(), np.int32)
        _count_level(frontier, matrices, params, allowed, masks, path, picked, counts)


@inline
def intersect(view: View, row: int, masks: I64, source: int, target: int) -> None:
    """Write the mask at `source`, ANDed with a row, at `target`."""
    at = view.start + row * view.stride
    for word in range(0, view.width, LANES):
        store(masks, target + word, load(masks, source + word) & load(view.words, at + word))


@inline
def row_at(view: View, groups: I32, group: int, position: int) -> int:
    return view.start + groups[member(group, position) + ROW] * view.stride


@inline
def count_members(
    view: View, masks: I64, mask: int, groups: I32, group: int, picked: I32, size: int,
    counts: I32, at: int,
) -> None:  # fmt: skip
    """Add the bits that each picked member shares with a mask to `counts[at + member]`.

    Four at a time share each load of the mask, and two share each sum across the lanes.
    """
    words, first = view.words, 0
    if view.scaled:
        _count_scaled(view, masks[mask:], groups, group, picked[:size], counts[at:])
        return
    if size >= tuning.SPARSE_MASK_MEMBERS and view.width <= 64:
        used = _used_words(masks, mask, view.width)
        if ones(used) <= tuning.SPARSE_MASK_WORDS:
            _count_in_words(view, masks, mask, used, groups, group, picked[:size], counts[at:])
            return
    while first + 2 < size:
        i = picked[first]
        j = picked[first + 1]
        k = picked[first + 2]
        m = picked[min(first + 3, size - 1)]
        a, b = row_at(view, groups, group, i), row_at(view, groups, group, j)
        c, d = row_at(view, groups, group, k), row_at(view, groups, group, m)
        in_a = in_b = in_c = in_d = zeros()
        for word in range(0, view.width, LANES):
            bits = load(masks, mask + word)
            in_a += ones(bits & load(words, a + word))
            in_b += ones(bits & load(words, b + word))
            in_c += ones(bits & load(words, c + word))
            in_d += ones(bits & load(words, d + word))
        _add_two(counts, at + i, at + j, total(in_a + (in_b << 32)))
        _add_two(counts, at + k, at + m, total(in_c + (in_d << 32)))
        first += 4
    if first < size:
        i, j = picked[first], picked[size - 1]
        a, b = row_at(view, groups, group, i), row_at(view, groups, group, j)
        in_a = in_b = zeros()
        for word in range(0, view.width, LANES):
            bits = load(masks, mask + word)
            in_a += ones(bits & load(words, a + word))
            in_b += ones(bits & load(words, b + word))
        _add_two(counts, at + i, at + j, total(in_a + (in_b << 32)))


@inline
def power_of(view: View, word: int) -> int:
    """Return the power of two that each bit of a word weighs."""
    return view.words[view.start - view.stride + word] if view.scaled else 0


@helper
def _count_scaled(view: View, mask: I64, groups: I32, group: int, picked: I32, counts: I32) -> None:
    powers = view.words[view.start - view.stride :]
    for position in picked:
        row, weight = view.words[row_at(view, groups, group, position) :], 0
        for word in range(view.width):
            weight += ones(mask[word] & row[word]) << powers[word]
        counts[position] += weight


@inline
def _used_words(masks: I64, mask: int, width: int) -> int:
    """Return a bit for each word of a mask that is not 0."""
    used = 0
    for word in range(0, width, LANES):
        used |= (equal_bits(masks, mask + word, 0) ^ (1 << LANES) - 1) << word
    return used


@helper
def _count_in_words(
    view: View, masks: I64, mask: int, used: int, groups: I32, group: int, picked: I32, counts: I32
) -> None:
    """Count under a mask of few transactions: two of its `used` words at a time, and no vectors."""
    while used:
        first, rest = lowest_bit(used), used & used - 1
        second = lowest_bit(rest) if rest else first
        low, high = masks[mask + first], masks[mask + second] if rest else 0
        for position in picked:
            row = row_at(view, groups, group, position)
            shared = ones(view.words[row + first] & low) + ones(view.words[row + second] & high)
            counts[position] += shared
        used = rest & rest - 1


@inline
def _add_two(counts: I32, first: int, second: int, halves: int) -> None:
    """Add the halves of a word to two counts, which are the same one if a member stood in twice."""
    low, high = counts[first] + (halves & 0x7FFFFFFF), counts[second] + (halves >> 32)
    counts[first], counts[second] = low, high


@inline
def count_together(view: View, masks: I64, mask: int, groups: I32, group: int, size: int) -> int:
    """Count the bits that a mask shares with all of a group's first `size` members."""
    if view.scaled:
        return _weigh_together(view, masks[mask:], groups, group, size)
    shared = zeros()
    for word in range(0, view.width, LANES):
        bits = load(masks, mask + word)
        for position in range(size):
            bits = bits & load(view.words, row_at(view, groups, group, position) + word)
        shared += ones(bits)
    return total(shared)


@helper
def _weigh_together(view: View, mask: I64, groups: I32, group: int, size: int) -> int:
    weight = 0
    for word in range(view.width):
        bits, position = mask[word], size
        while bits and position:
            position -= 1
            bits &= view.words[row_at(view, groups, group, position) + word]
        weight += ones(bits) << power_of(view, word)
    return weight


@kernel
def _count_level(
    frontier: Frontier,
    matrices: Matrices,
    params: SearchParameters,
    allowed: U8,
    masks: I64,
    path: I32,
    picked: I32,
    counts: I32,
) -> None:
    """Mask `d` is the AND of the rows `path[:d]`, and neighbouring nodes share most of them."""
    groups, nodes = frontier.groups, frontier.group.size
    first_node = first_count = 0
    while first_node < nodes:
        branch = groups[frontier.group[first_node] + BRANCH]
        stride = stride_of(matrices.widths[branch - matrices.first])
        node, at = first_node, first_count
        for column in range(0, max(stride, 1), _TILE):
            start = matrices.starts[branch - matrices.first] + column
            view = View(matrices.words, start, stride, min(_TILE, stride - column), 0)
            node, at, valid = first_node, first_count, 0
            while node < nodes and groups[frontier.group[node] + BRANCH] == branch:
                group, position = frontier.group[node], frontier.position[node]
                steps, ancestors = groups[group + DEPTH] - 1, member(group, groups[group + SIZE])
                for step in range(steps):
                    if step >= valid or path[step] != groups[ancestors + step]:
                        path[step], valid = groups[ancestors + step], step + 1
                        intersect(view, path[step], masks, step * _TILE, valid * _TILE)
                mask = (steps + 1) * _TILE
                intersect(view, groups[member(group, position) + ROW], masks, mask - _TILE, mask)

                size, wanted = candidates_of(groups, group, position, params), 0
                for other in range(size):
                    picked[wanted] = other
                    wanted += other != position and (allowed.size == 0 or allowed[at + other] != 0)
                count_members(view, masks, mask, groups, group, picked, wanted, counts, at)
                if looks_ahead(groups, group, position, params):
                    together = count_together(view, masks, mask, groups, group, position + 2)
                    counts[at + position] += together
                pulse(size * view.width)
                node, at = node + 1, at + size
        first_node, first_count = node, at
