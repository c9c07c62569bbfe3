"""Parquet's encodings of values: dictionaries, and the hybrid of run lengths and packed bits."""

import numpy as np

from parallel_arm.model.labels import Strings, copy_text
from parallel_arm.runtime.arrays import Buffer
from parallel_arm.runtime.kernels import I32, I64, U8, inline, kernel
from parallel_arm.runtime.kernels.machine import PADDING, shift_right, store_word

_MIX = -0x61C8864680B583EB
_LEAST_RUN = 24
_MOST_GROUPS = 63
"""So many groups of eight packed numbers have a header of one byte."""


class Dictionaries:
    """Numbers the distinct values of a column. The codes are valid until the next call."""

    def __init__(self, labels: Strings) -> None:
        self._labels = labels
        self._label_codes = np.full(labels.starts.size, -1, np.int32)
        self._slots, self._codes, self._words = Buffer(np.int32), Buffer(np.int32), Buffer(np.int64)

    def of_numbers(self, values: np.ndarray) -> tuple[np.ndarray, I32]:
        """Return the distinct values among 64-bit numbers, and each number's code."""
        bits = values.size.bit_length() + 1
        slots, codes = self._slots.take(1 << bits), self._codes.take(values.size)
        slots.fill(-1)
        words = self._words.take(values.size)
        size = _code_words(values.view(np.int64), slots, 64 - bits, words, codes)
        return words[:size].view(values.dtype), codes

    def of_items(self, items: I32) -> tuple[int, U8, I32]:
        """Return how many labels occur, those labels in the plain encoding, and the codes."""
        codes, used = self._codes.take(items.size), self._slots.take(items.size)
        used = used[: _code_items(items, self._label_codes, used, codes)]
        self._label_codes[used] = -1
        labels = self._labels.take(used)
        plain = np.empty(int((labels.ends - labels.starts).sum()) + 4 * used.size + 8, np.uint8)
        return used.size, plain[: _put_labels(labels, plain)], codes


def hybrid(numbers: I32, width: int) -> U8:
    """Encode numbers of `width` bits."""
    out = np.empty(numbers.size * (width + 1) // 8 + PADDING, np.uint8)
    return out[: _put_hybrid(numbers, width, out)]


@kernel
def _code_words(values: I64, slots: I32, shift: int, words: I64, codes: I32) -> int:
    """`slots` is an empty hash table, with room to spare, for positions in `words`."""
    size = 0
    for at in range(values.size):
        value = values[at]
        slot = shift_right((value ^ shift_right(value, 32)) * _MIX, shift)
        while slots[slot] >= 0 and words[slots[slot]] != value:
            slot = slot + 1 & slots.size - 1
        if slots[slot] < 0:
            slots[slot], words[size] = size, value
            size += 1
        codes[at] = slots[slot]
    return size


@kernel
def _code_items(items: I32, known: I32, used: I32, codes: I32) -> int:
    size = 0
    for at in range(items.size):
        item = items[at]
        if known[item] < 0:
            known[item], used[size] = size, item
            size += 1
        codes[at] = known[item]
    return size


@kernel
def _put_labels(labels: Strings, out: U8) -> int:
    to = 0
    for at in range(labels.starts.size):
        start, end = labels.starts[at], labels.ends[at]
        store_word(out, to, end - start)
        to = copy_text(out, to + 4, labels.text, start, end)
    return to


@inline
def _run_at(numbers: I32, at: int) -> int:
    """Return the length of the run of equal numbers from `at`, or 0 if it is short."""
    last = at + _LEAST_RUN - 1
    if last >= numbers.size or (numbers[at] ^ numbers[last]) | (numbers[at + 1] ^ numbers[last]):
        return 0
    end = at + 2
    while end < numbers.size and numbers[end] == numbers[at]:
        end += 1
    return end - at if end > last else 0


@inline
def _put_group(numbers: I32, at: int, width: int, out: U8, to: int) -> None:
    """Pack eight numbers into `width` bytes, with zeros for any past the end."""
    word = 0
    if width <= 8 and at + 8 <= numbers.size:
        for step in range(8):
            word |= numbers[at + step] << step * width
        store_word(out, to, word)
        return
    bits = 0
    for step in range(8):
        word |= (numbers[at + step] if at + step < numbers.size else 0) << bits
        store_word(out, to, word)
        bits += width
        to, word, bits = to + (bits >> 3), word >> (bits & -8), bits & 7


@kernel
def _put_hybrid(numbers: I32, width: int, out: U8) -> int:
    """`header` is where the open run of packed groups says how many `groups` it has."""
    at = to = header = groups = 0
    while at < numbers.size:
        run = _run_at(numbers, at)
        if run:
            rest = run << 1
            while rest > 0x7F:
                out[to] = rest & 0x7F | 0x80
                to, rest = to + 1, rest >> 7
            out[to] = rest
            store_word(out, to + 1, numbers[at])
            at, to, groups = at + run, to + 1 + (width + 7 >> 3), 0
        else:
            if groups == 0 or groups == _MOST_GROUPS:
                header, to, groups = to, to + 1, 0
            _put_group(numbers, at, width, out, to)
            at, to, groups = at + 8, to + width, groups + 1
            out[header] = groups << 1 | 1
    return to
