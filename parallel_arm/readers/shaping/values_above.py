"""Find the value above an empty cell, whichever rank read it, in a hash join on the basket's key.

The owner of a key gets that basket's entries, puts them in the order of the input, and answers
each empty one with the last value before it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from parallel_arm.model.label_arrays import packed, unpacked
from parallel_arm.model.labels import Strings, Vocabulary, hashes
from parallel_arm.readers.layouts.keys import has_value
from parallel_arm.runtime.arrays import pack, unpack
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.runtime.spill import Stored
from parallel_arm.shuffle.by_hash import by_hash
from parallel_arm.shuffle.tuples import FIRST, SECOND, Tuples, label_words, pack_tuples

PLACE_WORDS = 5
"""Enough for a file's place among the ranks' files, a share's first byte, and a row in that."""
_KEY_SIZE, _CELL_SIZE, _TICKET, _RANK, _PLACE = range(5)
_WIDTH = _PLACE + 2 * PLACE_WORDS
"""The numbers in an entry's tuple, whose lists are its key and its cell."""
_MARKS = 1 << 18
"""The slots in which ranks mark the keys that they ask about. Other values need not travel."""


class Entries(NamedTuple):
    """Cells of one column, each with its basket's key."""

    keys: Strings
    cells: Strings
    places: I64
    """A row of `PLACE_WORDS` for each. They sort as the input does."""
    tickets: I32
    """Where the answer to each belongs. That of a value is 0."""
    ranks: I32
    """Who asks."""

    def pack(self) -> I32:
        (keys, key_sizes), (cells, cell_sizes) = label_words(self.keys), label_words(self.cells)
        places = self.places.view(np.int32).T
        return pack_tuples(keys, cells, [key_sizes, cell_sizes, self.tickets, self.ranks, *places])

    @classmethod
    def unpack(cls, words: I32) -> "Entries":
        tuples = Tuples.of(words, _WIDTH)
        cells = tuples.labels(SECOND, tuples.number(_CELL_SIZE))
        places = np.column_stack([*map(tuples.number, range(_PLACE, _WIDTH))]).view(np.int64)
        return cls(_keys(tuples), cells, places, tuples.number(_TICKET), tuples.number(_RANK))


def tickets_of(words: I32) -> I32:
    """Return those of some packed entries."""
    return Tuples.of(words, _WIDTH).number(_TICKET)


def filled_down(cells: Strings, is_first: np.ndarray) -> Strings:
    """Give each empty cell the one above it, unless it is marked as the first of its basket."""
    rows = np.arange(is_first.size, dtype=np.int32)
    return cells.take(np.maximum.accumulate(rows * (is_first | has_value(cells))))


def values_above(
    context: RunContext, values: list[Stored], blanks: list[Stored], tickets: int
) -> tuple[Strings, I32]:
    """Return the distinct answers to some packed entries, and each ticket's. This is collective."""
    comm, is_asked = context.comm, np.zeros(_MARKS, np.uint8)
    for part in blanks:
        is_asked[_slots(Tuples.of(part.get(), _WIDTH))] = 1
    comm.allreduce(is_asked, largest=True)

    def wanted() -> Iterator[Tuples]:
        for part in values + blanks:
            context.meter.tick("filling down")
            tuples = Tuples.of(part.get(), _WIDTH)
            yield tuples.take(is_asked[_slots(tuples)] > 0)

    # Among the values, about as large a share is asked for as the slots are marked.
    words = sum(part.size for part in values) * int(is_asked.sum()) // _MARKS
    answers, ids = Vocabulary(), np.zeros(tickets + 1, np.int32)
    for bucket in by_hash(context, wanted(), words + sum(part.size for part in blanks), _keys):
        context.budget.require(3 * bucket.nbytes, "filling down the largest basket")
        for reply in comm.alltoall_arrays(_replies(Entries.unpack(bucket), comm.size)):
            answered, cells = unpack(reply)
            ids[answered] = answers.intern(unpacked(cells))
        context.budget.require(answers.nbytes + ids.nbytes, "filling down", 0.3)
        context.meter.tick("filling down")
    return answers.labels(), ids


def _keys(tuples: Tuples) -> Strings:
    return tuples.labels(FIRST, tuples.number(_KEY_SIZE))


def _slots(tuples: Tuples) -> I64:
    return hashes(_keys(tuples)) >> 32 & _MARKS - 1


def _replies(entries: Entries, ranks: int) -> list[I32]:
    """Fill the entries of some baskets. Return each rank's tickets, packed with their cells."""
    baskets = Vocabulary().intern(entries.keys)
    order = np.lexsort([*entries.places.T[::-1], baskets])
    found = filled_down(entries.cells.take(order), np.diff(baskets[order], prepend=0) != 0)
    tickets, askers = entries.tickets[order], entries.ranks[order]
    asking = np.flatnonzero(tickets)
    asking = asking[np.argsort(askers[asking], kind="stable")]
    own = np.split(asking, np.searchsorted(askers[asking], np.arange(1, ranks)))
    return [pack([tickets[which], packed(found.take(which))]) for which in own]
