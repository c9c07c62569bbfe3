"""Item labels as bytes, and the hash table that numbers them."""

import copy
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from parallel_arm.errors import LimitError
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.kernels import I32, I64, U8, inline, kernel
from parallel_arm.runtime.kernels.machine import (
    PADDING,
    load_word,
    prefetch,
    shift_right,
    store_word,
)

MISSING = 0
"""The id of the empty label, which stands for a missing value."""

_MIX = -0x61C8864680B583EB  # 2^64 divided by the golden ratio
_LONG = -1 << 63
_MOST_BYTES = (1 << 31) - 1 - 2 * PADDING
_LOOK_AHEAD, _RING = 8, 32
_CACHED_SLOTS = 1 << 16


class Strings(NamedTuple):
    """Strings inside a text: string `i` is `text[starts[i]:ends[i]]`, in UTF-8.

    The text goes on for at least `PADDING` bytes after the last string.
    """

    text: U8
    starts: I32
    ends: I32

    @classmethod
    def of(cls, strings: Iterable[str | bytes]) -> "Strings":
        parts = [part.encode() if isinstance(part, str) else part for part in strings]
        offsets = offsets_of([len(part) for part in parts], np.int32)
        text = np.frombuffer(b"".join([*parts, bytes(PADDING)]), np.uint8)
        return cls(text, offsets[:-1], offsets[1:])

    def take(self, which: np.ndarray | slice) -> "Strings":
        starts, ends = (np.ascontiguousarray(a[which]) for a in (self.starts, self.ends))
        return Strings(self.text, starts, ends)

    def decoded(self) -> list[str]:
        text = self.text.data
        bounds = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [str(text[start:end], "utf-8") for start, end in bounds]


class _Table(NamedTuple):
    """Open addressing. Slot `s` is the key `slots[2s]`, 0 if free, and the id `slots[2s + 1]`."""

    slots: I64
    shift: int
    text: U8
    offsets: I32
    size: I64
    coming: I64
    """What `_prefetch` has found out about the next few labels."""


class Vocabulary:
    """Distinct labels, numbered in order of first sight after `MISSING`."""

    def __init__(self) -> None:
        text, offsets = np.zeros(PADDING, np.uint8), np.zeros(2, np.int32)
        slots, size, coming = (np.zeros(n, np.int64) for n in (0, 1, 2 * _RING))
        self._table = _Table(slots, 0, text, offsets, size, coming)
        self._grow(0)
        self.intern(Strings.of([""]))

    def __len__(self) -> int:
        return int(self._table.size[0])

    @property
    def nbytes(self) -> int:
        return self._table.slots.nbytes + self._table.text.nbytes + self._table.offsets.nbytes

    def clear(self) -> None:
        """Forget every label, and keep the memory."""
        self._table.slots[:] = self._table.size[:] = 0
        self.intern(Strings.of([""]))

    def copy(self) -> "Vocabulary":
        return copy.deepcopy(self)

    def labels(self) -> Strings:
        """Return the labels, by id."""
        offsets = self._table.offsets[: len(self) + 1]
        return Strings(self._table.text[: offsets[-1] + PADDING], offsets[:-1], offsets[1:])

    def intern(self, labels: Strings, out: I32 | None = None) -> I32:
        """Return the id of each label, adding those that are new."""
        ids = np.empty(labels.starts.size, np.int32) if out is None else out
        done = 0
        while (done := _intern(self._table, labels, done, ids)) < ids.size:
            self._grow(int(labels.ends[done] - labels.starts[done]))
        return ids

    def _grow(self, label_bytes: int) -> None:
        table, size = self._table, len(self)
        needed = int(table.offsets[size]) + label_bytes
        if needed > _MOST_BYTES:
            raise LimitError("the distinct labels take more than 2 GB. Are these really items?")
        if needed + PADDING > table.text.size:
            table = table._replace(
                text=np.pad(table.text, (0, min(needed, _MOST_BYTES - needed) + 4096))
            )
        if size + 2 >= table.offsets.size:
            # A small table is kept nearly empty, so that the first probe almost always hits.
            capacity = max(2048, 2 * table.offsets.size)
            slots = max(2 * capacity, min(8 * capacity, _CACHED_SLOTS))
            grown = table._replace(
                slots=np.zeros(2 * slots, np.int64),
                shift=65 - slots.bit_length(),
                offsets=np.pad(table.offsets, (0, capacity - table.offsets.size)),
            )
            _rehash(table.slots, grown)
            table = grown
        self._table = table


def hashes(labels: Strings) -> I64:
    """Return a well-mixed word for each label, the same on every rank."""
    words = np.empty(labels.starts.size, np.int64)
    _hash_all(labels, words)
    return words


@inline
def mix(word: int) -> int:
    """Spread every bit of a word over all of them."""
    word = (word ^ shift_right(word, 32)) * _MIX
    word = (word ^ shift_right(word, 29)) * _MIX
    return word ^ shift_right(word, 32)


@inline
def _tail(text: U8, start: int, size: int) -> int:
    """Return up to 7 bytes with a set bit above them, which tells their number."""
    marker = 1 << 8 * size
    return load_word(text, start) & marker - 1 | marker


@inline
def label_key(text: U8, start: int, end: int) -> int:
    """Return a label of up to 7 bytes as a positive word, and a longer one as a negative hash."""
    if end - start < 8:
        return _tail(text, start, end - start)
    key = end - start
    for at in range(start, end - 8, 8):
        key = (key ^ load_word(text, at)) * _MIX
        key ^= shift_right(key, 32)
    return mix(key ^ load_word(text, end - 8)) | _LONG


@inline
def same_bytes(text: U8, start: int, other: U8, at: int, size: int) -> bool:
    """Compare two strings of at least 8 bytes."""
    differ = load_word(text, start + size - 8) ^ load_word(other, at + size - 8)
    for step in range(0, size - 8, 8):
        differ |= load_word(text, start + step) ^ load_word(other, at + step)
    return differ == 0


@inline
def copy_text(target: U8, to: int, source: U8, start: int, end: int) -> int:
    """Copy a string and up to 7 bytes more, and return where its copy ends."""
    for step in range(0, end - start, 8):
        store_word(target, to + step, load_word(source, start + step))
    return to + end - start


@inline
def _prefetch(table: _Table, labels: Strings, index: int) -> None:
    """A long label misses the cache thrice: for its slot, its offset and its bytes.

    Each is fetched a few labels before the next. A stale guess only wastes a fetch.
    """
    slots, coming, far = table.slots, table.coming, index + 3 * _LOOK_AHEAD
    key = coming[far & _RING - 1] = label_key(labels.text, labels.starts[far], labels.ends[far])
    prefetch(slots, 2 * shift_right(key * _MIX, table.shift))
    place = index + 2 * _LOOK_AHEAD & _RING - 1
    key = coming[place]
    slot = shift_right(key * _MIX, table.shift)
    slot = slot + (slots[2 * slot] != key) & slots.size // 2 - 1
    number = coming[_RING + place] = slots[2 * slot + 1] if key < 0 else 0
    prefetch(table.offsets, number)
    prefetch(table.text, table.offsets[coming[_RING + (index + _LOOK_AHEAD & _RING - 1)]])


@kernel
def _intern(table: _Table, labels: Strings, first: int, ids: I32) -> int:
    """Look up the labels from `first` on. Stop at one that does not fit, and return its index."""
    text, starts, ends = labels
    slots, offsets, last_slot = table.slots, table.offsets, table.slots.size // 2 - 1
    ahead = ids.size - 3 * _LOOK_AHEAD if last_slot >= _CACHED_SLOTS else 0
    for index in range(first, ids.size):
        if index < ahead:
            _prefetch(table, labels, index)
        start, size = starts[index], ends[index] - starts[index]
        key = label_key(text, start, start + size)
        slot = shift_right(key * _MIX, table.shift)
        while True:
            number = slots[2 * slot + 1]
            if slots[2 * slot] == key:
                if key > 0 or (
                    offsets[number + 1] - offsets[number] == size
                    and same_bytes(text, start, table.text, offsets[number], size)
                ):
                    break
            elif slots[2 * slot] == 0:
                number = table.size[0]
                at = offsets[number]
                if number + 2 >= offsets.size or at + size + PADDING > table.text.size:
                    return index
                offsets[number + 1] = copy_text(table.text, at, text, start, start + size)
                slots[2 * slot], slots[2 * slot + 1] = key, number
                table.size[0] = number + 1
                break
            slot = slot + 1 & last_slot
        ids[index] = number
    return ids.size


@kernel
def _rehash(old: I64, table: _Table) -> None:
    for at in range(0, old.size, 2):
        if old[at]:
            slot = shift_right(old[at] * _MIX, table.shift)
            while table.slots[2 * slot]:
                slot = slot + 1 & table.slots.size // 2 - 1
            table.slots[2 * slot], table.slots[2 * slot + 1] = old[at], old[at + 1]


@kernel
def _hash_all(labels: Strings, words: I64) -> None:
    for index in range(words.size):
        words[index] = mix(label_key(labels.text, labels.starts[index], labels.ends[index]))
