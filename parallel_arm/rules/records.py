"""Rules as records in one array, which can be cut between any two rules and joined again.

A record is 32-bit words: the sizes of the two sides, the three counts, the place's low and high
halves, and then the items of both sides. Checkpoints store records, so a change to this layout
needs a new version of their bookmarks.
"""

from typing import NamedTuple

import numpy as np

from parallel_arm.model.labels import Strings
from parallel_arm.model.transactions import Rows
from parallel_arm.rules.batch import Rules
from parallel_arm.rules.measures import Counts
from parallel_arm.rules.ordering import keys_of
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.kernels import I32, I64, inline, kernel
from parallel_arm.runtime.kernels.machine import PADDING

_LEFT, _RIGHT, _COUNT, _ANTECEDENT, _CONSEQUENT, _LOW, _HIGH, _ITEMS = range(8)


def pack_rules(rules: Rules, places: I64) -> I32:
    items = rules.antecedents.items.size + rules.consequents.items.size
    words = np.empty(_ITEMS * rules.size + items, np.int32)
    _pack(rules, places, words)
    return words


class Records(NamedTuple):
    """Some of an array's records, in any order."""

    words: I32
    starts: I64

    @classmethod
    def of(cls, words: I32) -> "Records":
        starts = np.empty(words.size // _ITEMS, np.int64)
        return cls(words, starts[: _find_starts(words, starts)])

    @property
    def size(self) -> int:
        return self.starts.size

    def take(self, which: np.ndarray | slice) -> "Records":
        return Records(self.words, np.ascontiguousarray(self.starts[which]))

    def packed(self) -> I32:
        """Return a copy of the records, one after the other."""
        words = np.empty(self.words.size, np.int32)
        return words[: _copy_records(self, words)]

    def keys(self, measure: str, transactions: int) -> I64:
        columns = np.empty((4, self.size), np.int64)
        _read_heads(self, columns.ravel())
        both, a, c, places = columns
        return keys_of(measure, Counts(both, a, c, transactions), places)

    def places(self) -> I64:
        columns = np.empty((4, self.size), np.int64)
        _read_heads(self, columns.ravel())
        return columns[-1]

    def antecedents(self) -> Strings:
        """Return each antecedent's items as a string of bytes, by which to look it up."""
        text = np.append(self.words, np.zeros(PADDING, np.int32)).view(np.uint8)
        starts = 4 * (self.starts + _ITEMS).astype(np.int32)
        return Strings(text, starts, starts + 4 * self.words[self.starts + _LEFT])

    def rules(self) -> Rules:
        def side(field: int) -> Rows:
            offsets = offsets_of(self.words[self.starts + field], np.int32)
            return Rows(offsets, np.empty(offsets[-1], np.int32))

        counts = (np.empty(self.size, np.int32) for _ in range(3))
        rules = Rules(side(_LEFT), side(_RIGHT), *counts)
        _unpack(self, rules)
        return rules


@inline
def _copy(target: I32, to: int, source: I32, start: int, size: int) -> int:
    for step in range(size):
        target[to + step] = source[start + step]
    return to + size


@inline
def _size_at(words: I32, at: int) -> int:
    return _ITEMS + words[at + _LEFT] + words[at + _RIGHT]


@kernel
def _pack(rules: Rules, places: I64, words: I32) -> None:
    lefts, rights, to = rules.antecedents, rules.consequents, 0
    for rule in range(places.size):
        left, right = lefts.offsets[rule], rights.offsets[rule]
        sizes = lefts.offsets[rule + 1] - left, rights.offsets[rule + 1] - right
        words[to + _LEFT], words[to + _RIGHT] = sizes
        words[to + _COUNT] = rules.counts[rule]
        words[to + _ANTECEDENT] = rules.antecedent_counts[rule]
        words[to + _CONSEQUENT] = rules.consequent_counts[rule]
        words[to + _LOW], words[to + _HIGH] = places[rule], places[rule] >> 32
        to = _copy(words, to + _ITEMS, lefts.items, left, sizes[0])
        to = _copy(words, to, rights.items, right, sizes[1])


@kernel
def _find_starts(words: I32, starts: I64) -> int:
    at = size = 0
    while at < words.size:
        starts[size] = at
        at, size = at + _size_at(words, at), size + 1
    return size


@kernel
def _copy_records(records: Records, out: I32) -> int:
    to = 0
    for at in records.starts:
        to = _copy(out, to, records.words, at, _size_at(records.words, at))
    return to


@kernel
def _read_heads(records: Records, columns: I64) -> None:
    """Fill four columns, one after the other: the three counts and the places."""
    words, size = records.words, records.starts.size
    for rule in range(size):
        at = records.starts[rule]
        for column in range(3):
            columns[column * size + rule] = words[at + _COUNT + column]
        columns[3 * size + rule] = words[at + _HIGH] << 32 | words[at + _LOW] & 0xFFFFFFFF


@kernel
def _unpack(records: Records, rules: Rules) -> None:
    words, lefts, rights = records.words, rules.antecedents, rules.consequents
    for rule in range(records.starts.size):
        at = records.starts[rule]
        left, right = words[at + _LEFT], words[at + _RIGHT]
        rules.counts[rule] = words[at + _COUNT]
        rules.antecedent_counts[rule] = words[at + _ANTECEDENT]
        rules.consequent_counts[rule] = words[at + _CONSEQUENT]
        _copy(lefts.items, lefts.offsets[rule], words, at + _ITEMS, left)
        _copy(rights.items, rights.offsets[rule], words, at + _ITEMS + left, right)
