"""The final merge: what all ranks' chunks hold. Methods are collective."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from parallel_arm.global_tree.chunks import CHUNK_ENTRIES, ChunkTable, LocalTree, Unit
from parallel_arm.model.parameters import SearchParameters
from parallel_arm.runtime.arrays import joined, ranges_of
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.ttree.listing.itemsets import Itemsets
from parallel_arm.ttree.listing.result_counter import ResultCounter, by_length, total_of
from parallel_arm.ttree.listing.sizes import text_bytes

_TABLE_SIDE = 32


@dataclass(frozen=True, eq=False, repr=False)
class GlobalTree:
    """All of the ranks' chunks in order, and the count of results over all ranks."""

    local: LocalTree
    infos: ChunkTable
    nodes: Counter[tuple[int, int]]

    @classmethod
    def of(cls, local: LocalTree) -> "GlobalTree":
        """Tell every rank what the others hold."""
        comm = local.context.comm
        own = ChunkTable.of(local.own()).rows.ravel()
        infos = ChunkTable(joined(comm.allgather_arrays(own), np.int64)).in_order()
        return cls(local, infos, _sum_of(comm, local.counter.nodes()))

    @cached_property
    def total(self) -> int:
        return total_of(self.nodes, self.local.counter.lengths)

    @cached_property
    def by_length(self) -> list[int]:
        return by_length(self.nodes, self.local.counter.lengths)

    def chunks(self, wanted: bool = True) -> Callable[[], Iterator[I64]]:
        """Bring the whole tree to the ranks that want it. Return a function that yields it."""
        self.local.fetch(self.infos if wanted else [])
        return lambda: map(self.local.get, self.infos if wanted else [])

    def text_bytes(self, item_bytes: I32, other_bytes: int) -> float:
        """Return the size of the results as lines."""
        local = self.local
        chunks = (local.get(info) for info in local.own() if info.lines)
        own = sum(text_bytes(p, local.counter.lengths, item_bytes, other_bytes) for p in chunks)
        return float(local.context.comm.allreduce(np.array([own], float))[0])


def _sum_of(comm: Comm, nodes: Counter[tuple[int, int]]) -> Counter[tuple[int, int]]:
    """Add up the ranks' nodes by their numbers of fixed and optional items.

    Small numbers are met on every rank, and are summed in a table. The rest are listed.
    """
    cells = np.array([(*shape, number) for shape, number in nodes.items()], np.int64).reshape(-1, 3)
    is_small = (cells[:, :2] < _TABLE_SIDE).all(axis=1)
    table = np.zeros((_TABLE_SIDE, _TABLE_SIDE), np.int64)
    table[cells[is_small, 0], cells[is_small, 1]] = cells[is_small, 2]
    comm.allreduce(table.ravel())
    large = joined(comm.allgather_arrays(cells[~is_small].ravel()), np.int64).reshape(-1, 3)
    total: Counter[tuple[int, int]] = Counter()
    small = np.column_stack([np.argwhere(table), table[table > 0]])
    for fixed, optional, number in np.concatenate([small, large]).tolist():
        total[fixed, optional] += number
    return total


def listed(context: RunContext, stretches: Iterable[tuple[int, Itemsets]]) -> GlobalTree:
    """Return a tree that lists all ranks' stretches, by their numbers. This is collective.

    So a plain list of itemsets is written, and split into rules, as any tree is.
    """
    local = LocalTree(context, np.empty(0, np.int64), ResultCounter(SearchParameters(1)))
    for place, (rows, counts) in stretches:
        for number, (first, last) in enumerate(ranges_of(np.diff(rows.offsets) + 1, CHUNK_ENTRIES)):
            chunk = Itemsets(rows.cut(first, last), counts[first:last]).as_chunk()
            local.add(Unit(place, place + 1), number, chunk)
    return GlobalTree.of(local)
