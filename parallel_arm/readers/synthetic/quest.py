"""Agrawal and Srikant's synthetic baskets.

Each block of transactions has its own random stream, so the data does not depend on who makes it.
"""

import math
import re
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from parallel_arm.errors import InputError
from parallel_arm.model.labels import mix
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.kernels import F64, I32, I64, U8, helper, inline, kernel
from parallel_arm.runtime.kernels.machine import PADDING, shift_right
from parallel_arm.ttree.listing.digits import put_count

BLOCK_ROWS = 8192
_LONGEST_MEAN, _MOST_ITEMS = 500, 10**8
_PART = r"([TID])(\d{1,12}(?:\.\d{1,6})?)([KM]?)"
_UNITS = {"": 1, "K": 10**3, "M": 10**6}
_GUIDE = 4096
_STEP = 0x2545F4914F6CDD1D


class Quest(NamedTuple):
    transactions: int
    mean_length: float
    pattern_length: float
    items: int = 1000
    patterns: int = 2000
    seed: int = 1

    @classmethod
    def named(cls, name: str, **others: int) -> "Quest":
        """Read a name such as `T20.I6.D1140K`, whose three parts may come in any order."""
        parts = [
            re.fullmatch(_PART, part) for part in re.split(r"\.?(?=[TID])", name.upper()) if part
        ]
        values = {part[1]: Fraction(part[2]) * _UNITS[part[3]] for part in parts if part}
        if len(parts) != 3 or len(values) != 3:
            raise InputError(
                f"{name!r} is not a data set's name. Write one like T20.I6.D1140K: the mean length "
                "of a transaction, that of a pattern, and the number of transactions."
            )
        quest = cls(int(values["D"]), float(values["T"]), float(values["I"]), **others)
        most = min(_LONGEST_MEAN, quest.items)
        if quest.transactions < 1 or not all(1 <= values[key] <= most for key in "TI"):
            raise InputError(f"{name}: D must be at least 1, and T and I from 1 to {most}.")
        if max(quest.items, quest.patterns * quest.pattern_length) > _MOST_ITEMS:
            raise InputError(
                f"the items, and those of all patterns, are limited to {_MOST_ITEMS:,}."
            )
        return quest._replace(seed=quest.seed % (1 << 63))

    @property
    def blocks(self) -> int:
        return -(-self.transactions // BLOCK_ROWS)


class _Patterns(NamedTuple):
    rows: Rows
    corruption: F64
    cumulative_weights: F64
    guide: I32
    """The first pattern whose cumulative weight passes each `1 / _GUIDE` of the whole."""


class Generator:
    """Makes blocks of baskets, whose items are numbered from 1 and sorted."""

    def __init__(self, quest: Quest) -> None:
        self._quest = quest
        self._longest = min(quest.items, int(4 * max(quest.mean_length, quest.pattern_length)) + 40)
        room = int(quest.patterns * (quest.pattern_length + 3)) + 4 * self._longest
        rows = Rows(np.zeros(quest.patterns + 1, np.int32), np.empty(room, np.int32))
        corruption, weights = np.empty(quest.patterns), np.empty(quest.patterns)
        _draw_patterns(quest, self._longest, self._stream(-1), rows, corruption, weights)
        cumulative = np.cumsum(weights)
        cumulative /= cumulative[-1]
        guide = np.searchsorted(cumulative, np.arange(_GUIDE) / _GUIDE).astype(np.int32)
        self._patterns = _Patterns(rows, corruption, cumulative, guide)

    def block(self, number: int) -> Rows:
        height = min(BLOCK_ROWS, self._quest.transactions - number * BLOCK_ROWS)
        rows = Rows(np.zeros(height + 1, np.int32), np.empty(height * 2 * self._longest, np.int32))
        picked = np.empty(self._longest, np.int32)
        _draw_baskets(self._quest, self._patterns, self._stream(number), picked, rows)
        return rows.cut(0, height)

    def _stream(self, number: int) -> I64:
        return np.array([self._quest.seed, number], np.int64)


def as_text(rows: Rows) -> U8:
    """Spell baskets as a FIMI file does."""
    text = np.empty(10 * rows.items.size + PADDING, np.uint8)
    return text[: _format(rows, text)]


@inline
def _start(stream: I64) -> None:
    stream[0] = mix(mix(stream[0] + _STEP) + stream[1] * _STEP)


@inline
def _uniform(stream: I64) -> float:
    """Return a number above 0 and below 1."""
    stream[0] += _STEP
    return (shift_right(mix(stream[0]), 12) + 0.5) / (1 << 52)


@inline
def _below(stream: I64, bound: int) -> int:
    return int(_uniform(stream) * bound)


@helper
def _poisson(stream: I64, mean: float) -> int:
    count, term, rest = 0, math.exp(-mean), _uniform(stream)
    while rest > term > 0:
        rest, count = rest - term, count + 1
        term *= mean / count
    return count


@inline
def _insert(items: I32, start: int, end: int, item: int) -> int:
    """Add an item to a sorted row if it is new, and return the row's end."""
    place = start
    for at in range(start, end):
        place += items[at] < item
    if place < end and items[place] == item:
        return end
    for at in range(end, place, -1):
        items[at] = items[at - 1]
    items[place] = item
    return end + 1


@kernel
def _draw_patterns(
    quest: Quest, longest: int, stream: I64, rows: Rows, corruption: F64, weights: F64
) -> None:
    _start(stream)
    previous = start = 0
    for pattern in range(quest.patterns):
        room = rows.items.size - start - (quest.patterns - pattern)
        size = min(1 + _poisson(stream, quest.pattern_length - 1), longest, room + 1)
        inherited = min(round(size * 0.5 * -math.log(_uniform(stream))), size, start - previous)
        end = start
        while end < start + size:
            if end < start + inherited:
                item = rows.items[previous + _below(stream, start - previous)]
            else:
                item = 1 + _below(stream, quest.items)
            end = _insert(rows.items, start, end, item)
        weights[pattern] = -math.log(_uniform(stream))
        normal = math.sqrt(-2 * math.log(_uniform(stream))) * math.cos(math.tau * _uniform(stream))
        corruption[pattern] = min(max(0.5 + math.sqrt(0.1) * normal, 0.0), 0.95)
        rows.offsets[pattern + 1], previous, start = end, start, end


@inline
def _pick(patterns: _Patterns, stream: I64, picked: I32) -> int:
    """Choose a pattern by weight, corrupt it, and return how many items are left."""
    share = _uniform(stream)
    pattern = patterns.guide[int(share * _GUIDE)]
    while patterns.cumulative_weights[pattern] < share:
        pattern += 1
    start = patterns.rows.offsets[pattern]
    size = patterns.rows.offsets[pattern + 1] - start
    for at in range(size):
        picked[at] = patterns.rows.items[start + at]
    while size and _uniform(stream) < patterns.corruption[pattern]:
        lost = _below(stream, size)
        size -= 1
        picked[lost] = picked[size]
    return size


@kernel
def _draw_baskets(quest: Quest, patterns: _Patterns, stream: I64, picked: I32, rows: Rows) -> None:
    _start(stream)
    start = size = 0
    for row in range(rows.offsets.size - 1):
        target = min(1 + _poisson(stream, quest.mean_length - 1), picked.size)
        end, tries = start, 0
        # Few patterns may never fill a long transaction.
        while end - start < target and (tries < 100 * target or end == start):
            size, tries = size or _pick(patterns, stream, picked), tries + 1
            if start < end and end - start + size > target and _uniform(stream) < 0.5:
                break  # the pattern starts the next transaction
            for at in range(size):
                end = _insert(rows.items, start, end, picked[at])
            size = 0
        rows.offsets[row + 1] = start = end


@kernel
def _format(rows: Rows, text: U8) -> int:
    to = 0
    for row in range(rows.offsets.size - 1):
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            to = put_count(text, to, rows.items[at]) + 1
            text[to - 1] = ord(" ")
        text[to - 1] = ord("\n")
    return to
