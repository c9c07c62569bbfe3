"""Many labels at a time, with no Python object for each: pack them to travel, and order them."""

from functools import partial
from typing import Any, NamedTuple
from unicodedata import is_normalized, normalize

import numpy as np

from parallel_arm.model.labels import Strings, copy_text, hashes
from parallel_arm.runtime.arrays import joined, offsets_of, pack, unpack
from parallel_arm.runtime.kernels import I32, I64, U8, inline, kernel
from parallel_arm.runtime.kernels.machine import PADDING, load_word, lowest_bit, pulse

_NO_NUMBER = (1 << 31) - 1
_FIRST_COMBINING = 0xCC
"""The first byte of U+0300 in UTF-8. Text below that is always composed."""


def packed(labels: Strings) -> I32:
    """Return labels as one array. Zero bytes stand between them."""
    offsets = offsets_of(labels.ends - labels.starts + 1, np.int32)
    text = np.zeros((offsets[-1] + PADDING) // 4 + 1, np.int32)
    copy_labels(labels, text.view(np.uint8), offsets)
    return pack([offsets, text])


def unpacked(message: I32) -> Strings:
    offsets, text = unpack(message)
    return Strings(text.view(np.uint8), offsets[:-1], offsets[1:] - 1)


def concatenated(parts: list[Strings]) -> Strings:
    shifts = offsets_of([part.text.size for part in parts], np.int32).tolist()
    starts, ends = (
        joined((part[side] + shift for part, shift in zip(parts, shifts, strict=False)), np.int32)
        for side in (1, 2)
    )
    return Strings(joined((part.text for part in parts), np.uint8), starts, ends)


def as_list(labels: Strings) -> list[str]:
    """Decode labels, several times as fast as one by one."""
    text, _, ends = unpacked(packed(labels))
    parts = str(text[: ends.max(initial=0)].data, "utf-8").split("\0")
    return parts if len(parts) == ends.size else labels.decoded()


def by_owner(labels: Strings, ranks: int) -> list[I64]:
    """Return the indices of the labels that each rank owns, which their hashes decide."""
    owners = ((hashes(labels) & _NO_NUMBER) % ranks).astype(np.uint16 if ranks < 1 << 16 else int)
    return np.split(
        np.argsort(owners, kind="stable"), np.bincount(owners, minlength=ranks).cumsum()[:-1]
    )


def ordered(labels: Strings, counts: Any = 0) -> I64:
    """Order labels by descending count. Among ties, whole numbers come first, by value.

    The sort is stable, and stretches that are in order already cost next to nothing.
    """
    size = labels.starts.size
    keys = np.empty(size, np.int64)
    _number_lengths(labels, keys)
    keys -= np.asarray(counts, np.int64) << 31
    order, spare = np.arange(size), np.empty(size, np.int64)
    sorting, runs = _Sorting(labels, keys), np.empty(size + 1, np.int64)
    runs = runs[: _find_runs(sorting, runs)]
    while runs.size > 2:
        _merge_pairs(sorting, runs, order, spare)
        order, spare, runs = spare, order, np.append(runs[:-1:2], size)
    return order


def composed(labels: Strings) -> Strings:
    """Return the labels in NFC, which is the same object if they are so already."""
    text = labels.text[: labels.ends.max(initial=0)]
    if text.max(initial=0) < _FIRST_COMBINING:
        return labels
    if is_normalized("NFC", str(text.data, "utf-8", "replace")):
        return labels
    return Strings.of(map(partial(normalize, "NFC"), labels.decoded()))


class _Sorting(NamedTuple):
    labels: Strings
    keys: I64


@kernel
def copy_labels(labels: Strings, text: U8, starts: I32) -> None:
    """Copy each label to its start, in ascending order, with a zero byte after it."""
    for index in range(labels.starts.size):
        start, end = labels.starts[index], labels.ends[index]
        text[copy_text(text, starts[index], labels.text, start, end)] = 0


@kernel
def _number_lengths(labels: Strings, keys: I64) -> None:
    for index in range(keys.size):
        at, end = labels.starts[index], labels.ends[index]
        while at < end and ord("0") <= labels.text[at] <= ord("9"):
            at += 1
        keys[index] = end - labels.starts[index] if at == end else _NO_NUMBER


@inline
def _comes_first(sorting: _Sorting, one: int, other: int) -> bool:
    """UTF-8's bytes sort as its characters do."""
    (text, starts, ends), keys = sorting
    if keys[one] != keys[other]:
        return keys[one] < keys[other]
    size, other_size = ends[one] - starts[one], ends[other] - starts[other]
    for step in range(0, min(size, other_size), 8):
        differ = load_word(text, starts[one] + step) ^ load_word(text, starts[other] + step)
        at = step + (lowest_bit(differ) >> 3)
        if differ and at < min(size, other_size):
            return text[starts[one] + at] < text[starts[other] + at]
    return size <= other_size


@kernel
def _find_runs(sorting: _Sorting, runs: I64) -> int:
    """List where each stretch that is in order begins, and the end. Return how many that makes."""
    size = 0
    for index in range(sorting.keys.size):
        runs[size] = index
        size += index == 0 or not _comes_first(sorting, index - 1, index)
    runs[size] = sorting.keys.size
    return size + 1


@kernel
def _merge_pairs(sorting: _Sorting, runs: I64, order: I64, merged: I64) -> None:
    for run in range(0, runs.size - 1, 2):
        left, middle, end = runs[run], runs[run + 1], runs[min(run + 2, runs.size - 1)]
        right = middle
        pulse(8 * (end - left))
        for to in range(left, end):
            if right == end or (left < middle and _comes_first(sorting, order[left], order[right])):
                merged[to], left = order[left], left + 1
            else:
                merged[to], right = order[right], right + 1
