"""A rank's share of the transactions, in blocks that fit the CPU's cache."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import starmap
from typing import NamedTuple

import numpy as np

from parallel_arm.model.labels import MISSING, Strings, Vocabulary, hashes, mix
from parallel_arm.runtime.arrays import Buffer, joined, offsets_of, pack, ranges_of, unpack
from parallel_arm.runtime.kernels import I32, I64, kernel
from parallel_arm.runtime.kernels.machine import PADDING
from parallel_arm.runtime.spill import SpillStore, Stored

BLOCK_ITEMS = 1 << 18


class Rows(NamedTuple):
    """Rows of numbers: row `r` is `items[offsets[r]:offsets[r + 1]]`, and `offsets[0]` is 0."""

    offsets: I32
    items: I32

    @property
    def height(self) -> int:
        return self.offsets.size - 1

    @classmethod
    def empty(cls, height: int = 0) -> "Rows":
        return cls(np.zeros(height + 1, np.int32), np.zeros(0, np.int32))

    @classmethod
    def join(cls, parts: "list[Rows]") -> "Rows":
        lengths = joined((np.diff(part.offsets) for part in parts), np.int32)
        return cls(offsets_of(lengths, np.int32), joined((p.items for p in parts), np.int32))

    def cut(self, first: int, last: int) -> "Rows":
        offsets = self.offsets[first : last + 1]
        return Rows(offsets - offsets[0], self.items[offsets[0] : offsets[-1]])

    def take(self, which: np.ndarray) -> "Rows":
        """Return the rows at some indices."""
        starts = self.offsets[which]
        offsets = offsets_of(self.offsets[which + 1] - starts, np.int32)
        taken = Rows(offsets, np.empty(offsets[-1], np.int32))
        _gather(self.items, starts, taken)
        return taken

    def transposed(self, height: int) -> "Rows":
        """Return, for each number below `height`, the rows that hold it."""
        offsets = offsets_of(np.bincount(self.items, minlength=height), np.int32)
        items = np.empty_like(self.items)
        _transpose(self, offsets.copy(), items)
        return Rows(offsets, items)

    def pack(self) -> I32:
        return pack(self)

    @classmethod
    def unpack(cls, packed: I32) -> "Rows":
        return cls(*unpack(packed))


class Block(NamedTuple):
    """Rows in a spill store."""

    offsets: Stored
    items: Stored


class RowStore:
    """Blocks of rows in a spill store. What it hands out is valid until it hands out more."""

    def __init__(self, spill: SpillStore) -> None:
        self.spill = spill
        self.blocks: list[Block] = []
        self._wide = Buffer(np.int32)

    @property
    def items(self) -> int:
        return sum(block.items.size for block in self.blocks)

    def append(self, rows: Rows, bound: int) -> None:
        """Store rows whose numbers are all below `bound`."""
        if rows.height:
            narrow = np.uint16 if bound <= 1 << 16 else np.int32
            self.blocks.append(
                Block(self.spill.put(rows.offsets), self.spill.put(rows.items, narrow))
            )

    def load(self, block: Block) -> Rows:
        self.spill.on_scan()
        items = self._wide.take(block.items.size + PADDING)[:-PADDING]
        np.copyto(items, block.items.get())
        return Rows(block.offsets.get(), items)

    def join(self, blocks: Iterable[Block]) -> Rows:
        """Return several blocks as one, which stays valid."""
        return Rows.join([Rows(block.offsets.get(), block.items.get()) for block in blocks])

    def __iter__(self) -> Iterator[Rows]:
        return map(self.load, self.blocks)

    def view(self) -> "RowStore":
        """Return the same blocks, for a scan that does not disturb another."""
        other = RowStore(self.spill)
        other.blocks = self.blocks.copy()
        return other

    def take_all(self) -> Rows:
        """Return all blocks as one, and drop them."""
        blocks, self.blocks = self.blocks, []
        return self.join(blocks)

    def drain(self) -> Iterator[Rows]:
        """Yield each block, and drop it."""
        self.blocks.reverse()
        while self.blocks:
            yield self.load(self.blocks.pop())


class Origin(NamedTuple):
    """Where some consecutive rows come from. No block of rows spans two origins."""

    height: int
    place: tuple[int, ...] = ()
    """These sort as the stretches of the input do."""
    keys: Stored | None = None
    """In long form, which has no places, the baskets' keys, packed."""


@dataclass(eq=False, repr=False)
class Transactions:
    """What a reader gives: rows of ids from this rank's own vocabulary, and tallies of the rest.

    A row holds each of its items once, and no `MISSING`. It may be empty.
    """

    spill: SpillStore
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    count: int = 0
    missing_values: int = 0
    blank_rows: int = 0
    integer_labels: bool = False
    """Whether the labels were given as integers in memory, and so come back as integers."""
    is_claimed: bool = False
    """Whether ranks took their shares as they came free, so that those tell their speeds."""
    description: str = ""
    """How the input was understood, for the summary. Only rank 0's is read."""
    left_out: list[str] = field(default_factory=list)
    """Likewise, the files and rows that were passed over."""
    origins: list[Origin] | None = None
    """Those of all the rows in turn, if the reader was asked to trace them."""

    def __post_init__(self) -> None:
        self.rows = RowStore(self.spill)
        self._tally = np.zeros(0, np.int64)
        self._offsets, self._items = Buffer(np.int32), Buffer(np.int32)

    @property
    def item_counts(self) -> I64:
        """The number of rows that hold each id."""
        self._fit_tally()
        return self._tally[: 2 * len(self.vocabulary) : 2].copy()

    @property
    def label_bytes(self) -> int:
        return self.vocabulary.nbytes + self._tally.nbytes

    def add(self, baskets: Rows) -> None:
        """Add baskets of vocabulary ids. Drop repeats, and drop and count `MISSING`."""
        self._fit_tally()
        parts: Iterable[Rows] = [baskets]
        if baskets.items.size > 2 * BLOCK_ITEMS:
            parts = starmap(baskets.cut, ranges_of(np.diff(baskets.offsets), BLOCK_ITEMS))
        for part in parts:
            tidy = Rows(self._offsets.take(part.offsets.size), self._items.take(part.items.size))
            self.missing_values += _tidy(part, self.count + 1, self._tally, tidy)
            self.count += part.height
            self.rows.append(
                tidy._replace(items=tidy.items[: tidy.offsets[-1]]), len(self.vocabulary)
            )

    def relabel(self, rename: Callable[[str], str]) -> None:
        """Rename every label. Labels may merge, and an empty one is missing."""
        labels = self.vocabulary.labels().decoded()
        self.replace_labels(Strings.of(label and rename(label) for label in labels))

    def replace_labels(self, labels: Strings) -> None:
        """Do the same with a new label for each id."""
        old_rows, self.vocabulary, self.count = self.rows, Vocabulary(), 0
        self.__post_init__()
        new_ids = self.vocabulary.intern(labels)
        for rows in old_rows.drain():
            self.add(Rows(rows.offsets, new_ids[rows.items]))

    def checksum(self) -> int:
        """Return a sum of the rows' hashes, which depend on their labels but not on their order."""
        words = hashes(self.vocabulary.labels())
        return sum(_hash_rows(rows, words) for rows in self.rows)

    def _fit_tally(self) -> None:
        if (lacking := 2 * len(self.vocabulary) - self._tally.size) > 0:
            self._tally = np.pad(self._tally, (0, max(lacking, self._tally.size)))


@kernel
def _tidy(baskets: Rows, first_row: int, tally: I64, tidy: Rows) -> int:
    """Copy baskets without repeats or `MISSING`, and return how many were missing.

    `tally[2i]` counts the rows that hold id `i`, and `tally[2i + 1]` is the last of them.
    """
    kept = missing = 0
    tidy.offsets[0] = 0
    for row in range(baskets.offsets.size - 1):
        for at in range(baskets.offsets[row], baskets.offsets[row + 1]):
            item = baskets.items[at]
            if item == MISSING:
                missing += 1
            elif tally[2 * item + 1] != first_row + row:
                tally[2 * item + 1] = first_row + row
                tally[2 * item] += 1
                tidy.items[kept] = item
                kept += 1
        tidy.offsets[row + 1] = kept
    return missing


@kernel
def _gather(items: I32, starts: I32, taken: Rows) -> None:
    for row in range(starts.size):
        shift = starts[row] - taken.offsets[row]
        for at in range(taken.offsets[row], taken.offsets[row + 1]):
            taken.items[at] = items[at + shift]


@kernel
def _transpose(rows: Rows, cursors: I32, items: I32) -> None:
    for row in range(rows.offsets.size - 1):
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            items[cursors[rows.items[at]]] = row
            cursors[rows.items[at]] += 1


@kernel
def _hash_rows(rows: Rows, words: I64) -> int:
    total = 0
    for row in range(rows.offsets.size - 1):
        word = 1
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            word += words[rows.items[at]]
        total += mix(word)
    return total
