"""Share out work on the finished tree. A chunk travels only to a rank that has none left."""

import contextlib
from collections.abc import Iterator
from typing import TypeVar

from parallel_arm.runtime.comm.stealing import claimed
from parallel_arm.runtime.kernels import I64
from parallel_arm.runtime.memory import MB
from parallel_arm.strategies.shared.local_tree import ChunkInfo, LocalTree

T = TypeVar("T")
_Task = tuple[ChunkInfo, I64 | None, T]


@contextlib.contextmanager
def claimed_chunks(
    local: LocalTree, work: list[tuple[ChunkInfo, T]]
) -> Iterator[Iterator[tuple[ChunkInfo, I64, T]]]:
    """Give each piece of work on some rank, with its chunk. This is collective, as `claimed` is."""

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
