"""Neighbouring rows of one basket, as a *run* in an int32 array.

A run is a word with the sizes of the key and of the run, the key's bytes, and the items. An array
of runs ends in `PADDING` spare words.
"""

import numpy as np

from parallel_arm.model.labels import Strings, Vocabulary, copy_text, label_key, mix, same_bytes
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.arrays import joined, offsets_of
from parallel_arm.runtime.kernels import I32, I64, U8, inline, kernel
from parallel_arm.runtime.kernels.machine import PADDING, shift_right

PARTITION_BITS = 12
LONGEST_KEY, _LONGEST_RUN = (1 << 16) - 1, (1 << 15) - 1
SAME_IDS = np.empty(0, np.int32)


def padded(parts: list[I32]) -> I32:
    return joined([*parts, np.zeros(PADDING, np.int32)], np.int32)


def keys_of_runs(runs: I32) -> Strings:
    keys = Strings(runs.view(np.uint8), *np.empty((2, runs.size // 3), np.int32))
    return keys.take(np.s_[: _find_keys(runs, keys)])


def divided(runs: I32, leaves: U8) -> tuple[I32, I32]:
    """Return the runs that are not marked, without padding, and those that are."""
    if not leaves.any():
        return runs[:-PADDING], runs[-PADDING:]
    staying, leaving = np.empty_like(runs), np.empty_like(runs)
    size = _divide(runs, leaves, staying, leaving)
    return staying[:size], leaving[: runs.size - size]


def renumber(runs: I32, places: I32) -> I32:
    """Number the items from 0, in place, and return their old ids. `places` is and stays zero."""
    ids = np.empty(runs.size, np.int32)
    ids = ids[: _renumber(runs, places, ids)]
    places[ids] = 0
    return ids


def baskets_of(parts: list[tuple[I32, I32]], keys: Vocabulary) -> Rows:
    """Group runs by their keys. Each array comes with the ids of its items, or with `SAME_IDS`."""
    found = [(own.starts, keys.intern(own)) for own in (keys_of_runs(runs) for runs, _ in parts)]
    sizes = np.zeros(len(keys), np.int32)
    for (runs, _), (starts, baskets) in zip(parts, found, strict=True):
        np.add.at(sizes, baskets, runs[starts // 4 - 1] >> 16)
    offsets = offsets_of(sizes, np.int32)
    items, cursors = np.empty(offsets[-1], np.int32), offsets.copy()
    for (runs, ids), (_, baskets) in zip(parts, found, strict=True):
        _scatter(runs, baskets, ids, cursors, items)
    return Rows(offsets[1:], items)


@inline
def _layout(runs: I32, at: int) -> tuple[int, int, int]:
    """Return the size of a run's key, and where its items start and end."""
    key_size = runs[at] & LONGEST_KEY
    first = at + 1 + (key_size + 3 >> 2)
    return key_size, first, first + (runs[at] >> 16)


@kernel
def pack_runs(keys: Strings, items: I32, runs: I32, run_bytes: U8) -> int:
    size = run = last_key = 0
    for row in range(items.size):
        start, length = keys.starts[row], keys.ends[row] - keys.starts[row]
        if length:
            key = label_key(keys.text, start, start + length)
            same = key == last_key and runs[run] >> 16 < _LONGEST_RUN
            if same and key < 0:
                same = runs[run] & LONGEST_KEY == length
                same = same and same_bytes(keys.text, start, run_bytes, 4 * run + 4, length)
            if not same:
                run, runs[size], last_key = size, length, key
                size = copy_text(run_bytes, 4 * run + 4, keys.text, start, start + length) + 3 >> 2
            runs[run] += 1 << 16
            runs[size] = items[row]
            size += 1
    return size


@kernel
def partition(runs: I32, run_bytes: U8, starts: I64, ordered: I32) -> None:
    """Sort runs by partition. The first sweep sizes the partitions, and the second fills them."""
    for sweep in range(2):
        at = 0
        while at < ordered.size:
            key_size, _, end = _layout(runs, at)
            key = label_key(run_bytes, 4 * at + 4, 4 * at + 4 + key_size)
            cursor = shift_right(mix(key), 64 - PARTITION_BITS) + 2 - sweep
            if sweep:
                for step in range(end - at):
                    ordered[starts[cursor] + step] = runs[at + step]
            starts[cursor] += end - at
            at = end
        for cursor in range(1, 0 if sweep else starts.size):
            starts[cursor] += starts[cursor - 1]


@kernel
def _find_keys(runs: I32, keys: Strings) -> int:
    at = found = 0
    while at < runs.size - PADDING:
        key_size, _, end = _layout(runs, at)
        keys.starts[found], keys.ends[found] = 4 * at + 4, 4 * at + 4 + key_size
        at, found = end, found + 1
    return found


@kernel
def _scatter(runs: I32, baskets: I32, item_ids: I32, cursors: I32, items: I32) -> None:
    end = 0
    for basket in baskets:
        _, first, end = _layout(runs, end)
        for at in range(first, end):
            items[cursors[basket] + at - first] = item_ids[runs[at]] if item_ids.size else runs[at]
        cursors[basket] += end - first


@kernel
def _divide(runs: I32, leaves: U8, staying: I32, leaving: I32) -> int:
    at = size = 0
    for mark in leaves:
        end = _layout(runs, at)[2]
        for step in range(end - at):
            staying[size + step] = leaving[at - size + step] = runs[at + step]
        at, size = end, size + (0 if mark else end - at)
    return size


@kernel
def _renumber(runs: I32, places: I32, ids: I32) -> int:
    end = size = 0
    while end < runs.size - PADDING:
        _, first, end = _layout(runs, end)
        for at in range(first, end):
            item = ids[size] = runs[at]
            if not places[item]:
                places[item] = size = size + 1
            runs[at] = places[item] - 1
    return size
