"""The finished tree, in chunks that are spread over the ranks."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from parallel_arm.runtime.arrays import joined, ranges_of
from parallel_arm.runtime.comm.stealing import claimed
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.runtime.memory import MB
from parallel_arm.runtime.spill import Stored
from parallel_arm.ttree.listing.result_counter import ResultCounter
from parallel_arm.ttree.storage.compact import Shifts, compacted, expanded
from parallel_arm.ttree.storage.entries import count_of, entry, open_path, unreported

CHUNK_ENTRIES = 1 << 16
_MOST_RESIDENT = 192 * MB
"""The tree is written once and read once, in order, so more memory than this gains nothing."""
_MOST_FETCHED = 64 * MB
_NOTHING = np.empty(0, np.int64)


class Unit(NamedTuple):
    """A unit of work: the branches from `first` up to `last`, or one part of a single branch."""

    first: int
    last: int
    part: int = 0
    parts: int = 1


ROOT_UNIT = Unit(-1, 0)
Save = Callable[[Unit, int, Iterator[I64]], None]
"""Takes a unit, the number of its chunks, and the chunks."""


class ChunkInfo(NamedTuple):
    """A chunk as every rank knows it. These sort in the order of the tree."""

    unit: Unit
    number: int
    lines: int
    size: int
    owner: int


T = TypeVar("T")
_Task = tuple[ChunkInfo, I64 | None, T]


class ChunkTable(Sequence[ChunkInfo]):
    """The records of chunks as rows of numbers, the form in which they travel and are searched."""

    def __init__(self, numbers: I64) -> None:
        self.rows = numbers.reshape(-1, len(Unit._fields) + len(ChunkInfo._fields) - 1)
        self.lines, self.sizes, self.owners = self.rows.T[-3:]

    @classmethod
    def of(cls, infos: Iterable[ChunkInfo]) -> "ChunkTable":
        return cls(np.array([(*info.unit, *info[1:]) for info in infos], np.int64))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        """An index that is not one number gives a table."""
        rows = self.rows[index]
        return _info_of(rows.tolist()) if rows.ndim == 1 else ChunkTable(rows)

    def __iter__(self) -> Iterator[ChunkInfo]:
        return map(_info_of, self.rows.tolist())

    def in_order(self) -> "ChunkTable":
        return self[np.lexsort(self.rows.T[-4::-1])]


def _info_of(row: list[int]) -> ChunkInfo:
    return ChunkInfo(Unit(*row[:-4]), *row[-4:])


class LocalTree:
    """Each chunk starts with the path from the root, so it can be read on its own."""

    def __init__(
        self, context: RunContext, root: I64, counter: ResultCounter,
        watch: "Callable[[LocalTree], None] | None" = None, save: Save | None = None,
    ) -> None:  # fmt: skip
        """`watch` sees the tree after each chunk, and `save` each unit that is finished."""
        self.context, self.counter, self._watch, self._save = context, counter, watch, save
        self.lines = self.entries = self.nodes = 0
        """How many results, entries and nodes this rank has added."""
        self._root = unreported(root)
        self._spill_store = context.spill.apart(min(context.budget.resident // 2, _MOST_RESIDENT))
        self._fetched = context.spill.apart(context.budget.block(_MOST_FETCHED))
        self._held: dict[ChunkInfo, tuple[Stored, Shifts | None]] = {}

    def add(self, unit: Unit, number: int, chunk: I64) -> ChunkInfo:
        """Keep a chunk, whose flags are settled in place."""
        self.entries += chunk.size
        chunk, lines = self.counter.take(chunk)
        info = ChunkInfo(unit, number, lines, chunk.size, self.context.comm.rank)
        self._store(info, chunk)
        self.lines += lines
        self.nodes += int(np.count_nonzero(chunk >= entry(1, 0, 0, 0)))
        if self._watch:
            self._watch(self)
        return info

    @contextlib.contextmanager
    def writing(self, unit: Unit, path: I64 = _NOTHING) -> Iterator[Callable[[I64], None]]:
        """Give a function that takes a unit's entries in order. `path` leads to the first."""
        chunks: list[ChunkInfo] = []

        def write(entries: I64) -> None:
            nonlocal path
            while entries.size:
                end = entries.size if entries.size < 2 * CHUNK_ENTRIES else CHUNK_ENTRIES
                while end < entries.size and not count_of(entries[end]):
                    end += 1
                chunk, entries = np.concatenate([self._root, path, entries[:end]]), entries[end:]
                path = open_path(chunk)
                chunks.append(self.add(unit, len(chunks), chunk))

        yield write
        if self._save:
            self._save(unit, len(chunks), map(self.get, chunks))

    def fresh(self) -> "LocalTree":
        """Return an empty tree, for a selection from this one."""
        return LocalTree(self.context, self._root, self.counter.fresh())

    def own(self) -> list[ChunkInfo]:
        return sorted(info for info in self._held if info.owner == self.context.comm.rank)

    def get(self, info: ChunkInfo) -> I64:
        """Return a chunk that this rank owns or has fetched."""
        stored, shifts = self._held[info]
        return expanded(stored.get(), shifts)

    def fetch(self, needed: Iterable[ChunkInfo]) -> None:
        """Bring chunks from their owners. This is collective, and each rank names its own needs.

        They travel as they are stored, and stay where they arrive if there is room.
        """
        comm = self.context.comm
        lacking: dict[int, list[ChunkInfo]] = defaultdict(list)
        for info in dict.fromkeys(needed):
            if info not in self._held:
                lacking[info.owner].append(info)
        limit = self.context.budget.block(4 * MB * comm.size) // comm.size
        coming = {rank: _loads(infos, limit) for rank, infos in lacking.items()}
        own_rounds = max(map(len, coming.values()), default=0)
        (rounds,) = comm.allreduce(np.array([own_rounds]), largest=True)
        if not rounds:
            return
        requests = [_NOTHING] * comm.size
        for rank, infos in lacking.items():
            requests[rank] = ChunkTable.of(infos).rows.ravel()
        asked = {
            rank: _loads(list(ChunkTable(numbers)), limit)
            for rank, numbers in enumerate(comm.alltoall_arrays(requests))
            if numbers.size
        }
        for _ in range(rounds):
            loads = [_NOTHING.view(np.int32)] * comm.size
            for rank, due in asked.items():
                sent = due.pop() if due else []
                loads[rank] = joined((part for i in sent for part in self._packed(i)), np.int32)
            loads = comm.alltoall_arrays(loads)
            for rank, due in coming.items():
                for info in due.pop() if due else []:
                    loads[rank] = self._adopt(info, loads[rank])

    @contextlib.contextmanager
    def borrowing(self, needed: Iterable[ChunkInfo]) -> Iterator[None]:
        """Fetch chunks for as long as the block runs."""
        borrowed = sorted({info for info in needed if info not in self._held})
        self.fetch(borrowed)
        yield
        for info in borrowed:
            del self._held[info]

    def _packed(self, info: ChunkInfo) -> list[I32]:
        """A chunk's shifts go first, and a spare word may follow, to keep the next one aligned."""
        stored, shifts = self._held[info]
        words = stored.get().view(np.int32)
        return [np.array(shifts or (0, 0), np.int32), words, words[: words.size % 2]]

    def _adopt(self, info: ChunkInfo, load: I32) -> I32:
        """Keep the chunk with which a load begins, and return the rest."""
        shifts = Shifts(*load[:2].tolist()) if load[0] else None
        chunk = load[2:].view(np.int32 if shifts else np.int64)[: info.size]
        self._held[info] = self._fetched.keep(chunk), shifts
        return load[2 + (chunk.nbytes + 4) // 8 * 2 :]

    def _store(self, info: ChunkInfo, chunk: I64) -> None:
        stored, shifts = compacted(chunk) if chunk.size >= CHUNK_ENTRIES // 8 else (chunk, None)
        self._held[info] = self._spill_store.put(stored), shifts


def _loads(infos: list[ChunkInfo], limit: int) -> list[list[ChunkInfo]]:
    sizes = [8 * info.size for info in infos]
    return [infos[first:last] for first, last in ranges_of(sizes, limit)]


@contextlib.contextmanager
def claimed_chunks(
    local: LocalTree, work: list[tuple[ChunkInfo, T]]
) -> Iterator[Iterator[tuple[ChunkInfo, I64, T]]]:
    """Give each piece of work on some rank, with its chunk. This is collective, as `claimed` is.

    A chunk travels only to a rank that has no work left.
    """

    def loaded(task: _Task[T]) -> tuple[ChunkInfo, I64, T]:
        info, chunk, what = task
        return info, local.get(info) if chunk is None else chunk, what

    tasks: list[_Task[T]] = [(info, None, what) for info, what in work]
    limit = local.context.budget.block(4 * MB)
    with claimed(
        local.context.comm,
        tasks,
        lambda given: [*map(loaded, given)],
        load=lambda task: 8 * task[0].size / limit,
    ) as claims:
        yield map(loaded, claims)
