"""One index of the tree on each node, which all ranks build together.

The ranks agree on where each chunk's nodes go on every level. Then each places its own chunks, and
sends them to one rank on every other node.
"""

from collections import Counter
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from parallel_arm.errors import LimitError
from parallel_arm.global_tree.chunks import LocalTree
from parallel_arm.runtime.arrays import joined, offsets_of, ranges_of
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I64
from parallel_arm.runtime.memory import MB
from parallel_arm.ttree.storage.index import (
    MOST_NODES,
    Index,
    build_index,
    index_bytes,
    index_in,
    place,
    shape_of,
)

if TYPE_CHECKING:
    from parallel_arm.runtime.shared_memory import Shared


def build_shared_index(local: LocalTree) -> Index:
    """Return an index of the whole tree on every rank. This is collective."""
    context, own = local.context, local.own()
    if context.comm.size == 1:
        return build_index(lambda: map(local.get, own), lambda nodes: check_index(context, nodes))
    from parallel_arm.runtime.shared_memory import shared_zeros

    starts, nodes = _starts(local)
    check = partial(check_index, context, nodes)
    shared = shared_zeros(context.comm, index_bytes(nodes), check, context.spill.scratch)
    index = index_in(shared.memory)
    if len(set(shared.holders)) == 1:
        for info, start in zip(own, starts, strict=True):
            _place_at(start, local.get(info), index)
            context.comm.poll()
    else:
        _place_on_all_nodes(local, starts, shared, index)
    context.comm.barrier()
    return index


def check_index(context: RunContext, nodes: int, sharers: int = 1, at_least: bool = False) -> None:
    """Refuse an index that does not fit."""
    purpose = "looking up the counts of subsets"
    if nodes > MOST_NODES:
        raise LimitError(
            f"{purpose} takes a tree of at most {MOST_NODES:,} sets. Raise the support."
        )
    context.budget.require_shared(index_bytes(nodes), sharers, purpose, at_least)


def _starts(local: LocalTree) -> tuple[I64, int]:
    """Return the state in which `place` would reach each own chunk, and the tree's size.

    A row holds the last path before the chunk, and then the next free place on each level.
    """
    from parallel_arm.global_tree.chunk_order import ChunkOrder

    comm, own = local.context.comm, local.own()
    shapes = [shape_of(local.get(info)) for info in own]
    depths = max((np.count_nonzero(shape.levels) for shape in shapes), default=0)
    width = int(comm.allreduce(np.array([depths + 1]), largest=True)[0])
    table = np.array([[part[:width] for part in shape] for shape in shapes], np.int64)
    levels, first_paths, last_paths = table.reshape(-1, 3, width).swapaxes(0, 1)

    order = ChunkOrder(comm, own)
    paths = order.previous(last_paths, -1)
    repeated = np.logical_and.accumulate((first_paths == paths) & (paths >= 0), axis=1)
    before, totals = order.sums_before(levels - repeated)
    return np.hstack([paths, before + offsets_of(totals)[:-1]]), int(totals.sum())


def _place_at(start: I64, chunk: I64, index: Index) -> None:
    path, cursors = start.reshape(2, -1)
    place(chunk, path.astype(np.int32), cursors.copy(), index)


def _place_on_all_nodes(local: LocalTree, starts: I64, shared: "Shared", index: Index) -> None:
    """Chunks travel in loads, each after its size and its start, and are placed as they come."""
    comm, own, head = local.context.comm, local.own(), 1 + starts.shape[1]
    most_senders = -(-comm.size // min(Counter(shared.holders).values()))
    limit = local.context.budget.block(4 * MB * most_senders) // most_senders
    loads = ranges_of([8 * (head + info.size) for info in own], limit)
    for turn, (first, last) in enumerate(comm.in_step(loads, len(loads), (0, 0))):
        parts = (([own[n].size], starts[n], local.get(own[n])) for n in range(first, last))
        load = joined((np.asarray(array) for part in parts for array in part), np.int64)
        for arrived in shared.to_each_copy(comm, load, turn):
            while arrived.size:
                end = head + arrived[0]
                _place_at(arrived[1:head], arrived[head:end], index)
                arrived = arrived[end:]
