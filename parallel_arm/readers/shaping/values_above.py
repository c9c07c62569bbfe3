"""Find the value above an empty cell, whichever rank read it, in a hash join on the basket's key.

The owner of a key gets that basket's entries, puts them in the order of the input, and answers
each empty one with the last value before it.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from parallel_arm.model.label_arrays import by_owner, concatenated, packed, unpacked
from parallel_arm.model.labels import Strings, Vocabulary, hashes
from parallel_arm.readers.layouts.keys import has_value
from parallel_arm.readers.shaping.lookup import exchange
from parallel_arm.runtime.arrays import offsets_of, pack, unpack
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.runtime.memory import MB
from parallel_arm.runtime.spill import Stored

PLACE_WORDS = 5
"""Enough for a file's place among the ranks' files, a share's first byte, and a row in that."""
_MARKS = 1 << 18
"""The slots in which ranks mark the keys that they ask about. Other values need not travel."""
_ROUND_BYTES = 8 * MB
"""Twice what a rank sends at a time. The join holds about eight copies of that."""


class Entries(NamedTuple):
    """Cells of one column, each with its basket's key."""

    keys: Strings
    cells: Strings
    places: I64
    """A row of `PLACE_WORDS` for each. They sort as the input does."""
    tickets: I32
    """Where the answer to each belongs. That of a value is 0."""

    def take(self, which: np.ndarray) -> "Entries":
        keys, cells, places, tickets = self
        return Entries(keys.take(which), cells.take(which), places[which], tickets[which])

    def pack(self) -> I32:
        places = self.places.ravel().view(np.int32)
        return pack([packed(self.keys), packed(self.cells), places, self.tickets])

    @classmethod
    def unpack(cls, messages: Iterable[I32]) -> "Entries":
        keys, cells, places, tickets = zip(*map(unpack, messages), strict=True)
        return cls(
            concatenated(list(map(unpacked, keys))),
            concatenated(list(map(unpacked, cells))),
            np.concatenate(places).view(np.int64).reshape(-1, PLACE_WORDS),
            np.concatenate(tickets),
        )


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
        is_asked[_slots(Entries.unpack([part.get()]))] = 1
    comm.allreduce(is_asked, largest=True)
    words = comm.sum(sum(part.size for part in values + blanks))
    # Among the values, about as large a share is asked for as the slots are marked.
    size = 4 * (words * int(is_asked.sum()) // _MARKS + comm.sum(sum(p.size for p in blanks)))
    count = size // (comm.size * context.budget.block(_ROUND_BYTES) // 2) + 1
    rounds: list[list[Stored]] = [[] for _ in range(count)]
    for part in values + blanks:
        slots = _slots(entries := Entries.unpack([part.get()]))
        wanted = np.flatnonzero(is_asked[slots])
        turns = slots[wanted] % count
        for turn in np.flatnonzero(np.bincount(turns)):
            rounds[turn].append(context.spill.put(entries.take(wanted[turns == turn]).pack()))
        context.meter.tick("filling down")

    answers, ids = Vocabulary(), np.zeros(tickets + 1, np.int32)
    nothing = Entries(Strings.of([]), Strings.of([]), np.empty(0, np.int64), ids[:0]).pack()
    while rounds:
        entries = Entries.unpack([nothing, *(part.get() for part in rounds.pop())])
        outgoing = [entries.take(own) for own in by_owner(entries.keys, comm.size)]
        for sent, found in zip(outgoing, _answers(context, outgoing), strict=True):
            ids[sent.tickets[sent.tickets > 0]] = answers.intern(found.take(sent.tickets > 0))
        context.budget.require(answers.nbytes + ids.nbytes, "filling down", 0.3)
        context.meter.tick("filling down")
    return answers.labels(), ids


def _slots(entries: Entries) -> I64:
    return hashes(entries.keys) >> 32 & _MARKS - 1  # the low bits choose the owner


def _answers(context: RunContext, outgoing: list[Entries]) -> list[Strings]:
    """Send entries to their owners, and return their cells as those have filled them."""
    arrived = context.comm.alltoall_arrays([entries.pack() for entries in outgoing])
    context.budget.require(
        3 * sum(part.nbytes for part in arrived), "filling down the largest basket"
    )
    owned = Entries.unpack(arrived)
    baskets = Vocabulary().intern(owned.keys)
    order = np.lexsort([*owned.places.T[::-1], baskets])
    found = filled_down(owned.cells.take(order), np.diff(baskets[order], prepend=0) != 0)
    found = found.take(np.argsort(order))
    cuts = pairwise(offsets_of([unpack(message)[-1].size for message in arrived]))
    return exchange(context.comm, (found.take(np.s_[a:b]) for a, b in cuts))
