"""List a chunk's itemsets as lines of bytes, expanding the perfect extensions.

A line is built from the right: the deeper an item, the more frequent it is and the further left
it stands. So each line is its parent's with one label put in front.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parallel_arm.model.labels import Strings
from parallel_arm.runtime.kernels import I32, I64, U8, Callback, inline, kernel
from parallel_arm.runtime.kernels.machine import (
    PADDING,
    call,
    copy_16,
    copy_32,
    copy_64,
    load,
    store,
    store_word,
)
from parallel_arm.ttree.listing.digits import LONGEST_NUMBER, put_bytes, put_count
from parallel_arm.ttree.listing.result_counter import Lengths, itemsets_at
from parallel_arm.ttree.storage.entries import DEEPEST, FLAG, count_of, depth_of, item_of

_OPEN, _CLOSE, _NEWLINE = b"()\n"
_FLUSH_BYTES = 1 << 19
_HEAD_ITEMS, _HEAD_BYTES = 6, 256
_TAIL_BYTES = LONGEST_NUMBER + 2 * PADDING


class Style(NamedTuple):
    """How to format a line. 16 spare bytes precede the first label."""

    labels: Strings
    binary: bool
    """After the labels, write the negated count in four bytes, and not `(count)`."""

    @classmethod
    def text(cls, labels: list[bytes]) -> "Style":
        return cls(
            Strings.of([bytes(16), *(label + b" " for label in labels)]).take(np.s_[1:]), False
        )

    @classmethod
    def numbers(cls, items: int) -> "Style":
        """Return the style whose lines are int32 arrays: the items, then the negated count."""
        text = np.arange(-4, items + PADDING, dtype=np.int32).view(np.uint8)
        offsets = 16 + 4 * np.arange(items + 1, dtype=np.int32)
        return cls(Strings(text, offsets[:-1], offsets[1:]), True)


class _Workspace(NamedTuple):
    """`line` is built leftwards from `edge`. The stacks are by depth, and by chosen extension.

    `heads` has a slot for each subset of the first few optional items, with their labels. These
    items change rarely, so most lines are a head and `line`, copied.
    """

    line: U8
    edge: int
    nodes: I32
    optional: I32
    choices: I32
    heads: U8
    head_sizes: I32
    out: U8


class Formatter:
    """Formats chunks in one style, and keeps its buffers between them."""

    def __init__(self, style: Style, lengths: Lengths, flush_bytes: int = _FLUSH_BYTES) -> None:
        self._style, self._lengths, self._flush_bytes = style, lengths, flush_bytes
        items, edge = style.labels.starts.size + 2, style.labels.text.size
        self._work = _Workspace(
            np.empty(edge + _TAIL_BYTES, np.uint8),
            edge,
            np.zeros(3 * (DEEPEST + 2), np.int32),
            np.empty(items, np.int32),
            np.empty(3 * items, np.int32),
            np.empty((_HEAD_BYTES << _HEAD_ITEMS) + PADDING, np.uint8),
            np.zeros(1 << _HEAD_ITEMS, np.int32),
            np.empty(flush_bytes + edge + _TAIL_BYTES + (2 * _HEAD_BYTES << _HEAD_ITEMS), np.uint8),
        )
        self._work.nodes[0] = edge

    def format(self, chunk: I64, skip: int, take: int, write: Callable[[U8], object]) -> None:
        """Write `take` lines, after leaving out `skip`. A buffer is valid only during `write`."""
        out = self._work.out
        window = _Window(self._lengths, skip, take, self._flush_bytes)
        _format(chunk, window, self._style, self._work, lambda size: write(out[:size]))


class _Window(NamedTuple):
    lengths: Lengths
    skip: int
    take: int
    flush_bytes: int


@inline
def _prepend(line: U8, left: int, labels: Strings, item: int) -> int:
    end, size = labels.ends[item], labels.ends[item] - labels.starts[item]
    copy_16(line, left - 16, labels.text, end - 16)
    for step in range(32, size + 16, 16):
        copy_16(line, left - step, labels.text, end - step)
    return left - size


@inline
def _put_tail(line: U8, to: int, count: int, style: Style) -> int:
    if style.binary:
        store_word(line, to, -count)
        return to + 4
    line[to] = _OPEN
    to = put_count(line, to + 1, count)
    line[to], line[to + 1] = _CLOSE, _NEWLINE
    return to + 2


@inline
def _copy(target: U8, to: int, source: U8, start: int, end: int) -> int:
    copy_64(target, to, source, start)
    for step in range(64, end - start, 64):
        copy_64(target, to + step, source, start + step)
    return to + end - start


@inline
def _put_lines(
    work: _Workspace, to: int, lines: int, longest_head: int, left: int, right: int
) -> int:
    """Write `line[left:right]` after each of the first few heads.

    Unaligned stores set the pace. So short lines get as few as they need, and no inner loop.
    """
    out, heads, sizes, size = work.out, work.heads, work.head_sizes, right - left
    if longest_head <= 48 and size <= 96:
        front = load(work.line, left)
        for head in range(lines):
            middle = to + sizes[head]
            copy_16(out, to, heads, head * _HEAD_BYTES)
            if sizes[head] > 16:
                copy_32(out, to + 16, heads, head * _HEAD_BYTES + 16)
            store(out, middle, front)
            if size > 64:
                copy_32(out, middle + 64, work.line, left + 64)
            to = middle + size
        return to
    for head in range(lines):
        to = _copy(out, to, heads, head * _HEAD_BYTES, head * _HEAD_BYTES + sizes[head])
        to = _copy(out, to, work.line, left, right)
    return to


@inline
def _extend_heads(work: _Workspace, labels: Strings, ready: int, wanted: int) -> int:
    """Fill in the heads for up to `wanted` optional items, as far as they fit their slots."""
    heads, sizes = work.heads, work.head_sizes
    while ready < wanted:
        start, end = (labels.starts[work.optional[ready]], labels.ends[work.optional[ready]])
        if sizes[(1 << ready) - 1] + end - start > _HEAD_BYTES - PADDING:
            break
        for old in range(1 << ready):
            new = old + (1 << ready)
            to = _copy(
                heads, new * _HEAD_BYTES, heads, old * _HEAD_BYTES, old * _HEAD_BYTES + sizes[old]
            )
            sizes[new] = put_bytes(heads, to, labels.text, start, end) - new * _HEAD_BYTES
        ready += 1
    return ready


@inline
def _enter(chunk: I64, at: int, labels: Strings, work: _Workspace) -> int:
    """Put a node and its fixed extensions on the line, and stack the optional ones.

    Return where the next node is. `work.nodes` holds, by depth, where the line starts and how
    many fixed and optional items there are.
    """
    nodes, above = work.nodes, 3 * depth_of(chunk[at])
    left, fixed, optional = nodes[above], nodes[above + 1], nodes[above + 2]
    if above:
        left, fixed = _prepend(work.line, left, labels, item_of(chunk[at])), fixed + 1
    end = at + 1
    while end < chunk.size and count_of(chunk[end]) == 0:
        work.optional[optional] = item_of(chunk[end])
        end, optional = end + 1, optional + (chunk[end] & FLAG)
    for back in range(end - 1, at, -1):
        if not chunk[back] & FLAG:
            left, fixed = _prepend(work.line, left, labels, item_of(chunk[back])), fixed + 1
    nodes[above + 3], nodes[above + 4], nodes[above + 5] = left, fixed, optional
    return end


@kernel
def _format(chunk: I64, window: _Window, style: Style, work: _Workspace, flush: Callback) -> None:
    """At each node, walk the subsets of the optional items: after item `j`, any before `j`."""
    lengths, skip, take, flush_bytes = window
    choices = work.choices
    at = size = ready = 0
    while at < chunk.size and take:
        packed = chunk[at]
        state = 3 * depth_of(packed) + 3
        at, ready = (_enter(chunk, at, style.labels, work), min(ready, work.nodes[state - 1]))
        if not packed & FLAG:
            continue
        left, length = work.nodes[state], work.nodes[state + 1]
        limit = work.nodes[state + 2]
        ready = _extend_heads(work, style.labels, ready, min(limit, _HEAD_ITEMS))
        right = chosen = 0
        while take:
            lines, first = itemsets_at(length, limit, lengths) if skip else 1, 0
            if skip >= lines:
                skip, limit = skip - lines, 0
            elif length >= lengths.least and skip:
                skip -= 1
            elif lengths.least <= length <= lengths.most:
                if right == 0:
                    right = _put_tail(work.line, work.edge, count_of(packed), style)
                # The first lines below this one differ from it only in their heads.
                first = (
                    min(limit, ready, lengths.most - length) if right - left <= _HEAD_BYTES else 0
                )
                lines = min(1 << first, take)
                size = _put_lines(work, size, lines, work.head_sizes[(1 << first) - 1], left, right)
                take -= lines
                if size >= flush_bytes:
                    call(flush, size)
                    size = 0
                if first == limit and not chosen:
                    break
            choice = max(first, lengths.least - length - 1)
            limit = limit if length < lengths.most else 0
            while choice >= limit and chosen:
                chosen, length = chosen - 3, length - 1
                choice, limit, left = (choices[chosen], choices[chosen + 1], choices[chosen + 2])
            if choice >= limit:
                break
            choices[chosen], choices[chosen + 1], choices[chosen + 2] = choice + 1, limit, left
            left = _prepend(work.line, left, style.labels, work.optional[choice])
            chosen, length, limit = chosen + 3, length + 1, choice
    call(flush, size)
