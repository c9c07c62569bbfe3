"""Go through the results in rounds, in each of which the ranks share out a run of slices."""

import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from parallel_arm.global_tree.chunks import ChunkInfo
from parallel_arm.global_tree.merge import GlobalTree
from parallel_arm.pipeline.output.slicing import Slicer, Window
from parallel_arm.runtime.comm.stealing import claimed
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I64
from parallel_arm.ttree.listing.itemsets import Part
from parallel_arm.writers.held import round_bytes
from parallel_arm.writers.sinks import Sink, slice_of

_ROUND_SECONDS, _SLICE_SECONDS = 0.4, 0.004
"""The most that a round should take, and the least that a slice should."""
_FIRST_SLICES, _FIRST_OF_PARQUET, _MOST_SLICES = 8, 1, 32
"""For each worker, in a round."""
_MOST_GROWTH = 4
_GROUPS_A_SLICE = 3
"""What is aimed at. On chess, many slices hold under half of what the last round promised."""
_PARQUET_SLICES = 1 << 13
"""The most in a file, but for the first rounds'. Each ends a row group, which are limited."""


class Position(NamedTuple):
    """How many of the results, and how many slices, the finished rounds had."""

    lines: int = 0
    slices: int = 0


class _Slice(NamedTuple):
    number: int
    windows: list[Window]
    chunks: dict[ChunkInfo, I64]
    """What a slice that is stolen takes with it."""


class Rounds:
    """Every method is collective."""

    def __init__(
        self, context: RunContext, results: GlobalTree, workers: int, is_dynamic: bool
    ) -> None:
        self._context, self._results, self._workers = context, results, workers
        self._steals = is_dynamic and workers == context.comm.size
        self._slicer = Slicer(results.infos)

    def run(
        self, position: Position, lines: float, sinks: list[Sink],
        make: Callable[[int, Iterator[Part]], None],
    ) -> Iterator[Position]:  # fmt: skip
        """Have `make` called with each slice's number and parts. Yield after each round.

        A worker gets about `lines` in the first round. What a line costs is not known beforehand,
        so each later round is sized by the time and the bytes that the last one took.
        """
        comm, local, workers = self._context.comm, self._results.local, self._workers
        parquet = next((sink for sink in sinks if sink.filled is not None), None)
        work, slices = max(lines, 1.0), _FIRST_OF_PARQUET if parquet else _FIRST_SLICES
        while position.lines < self._results.total:
            cuts, ranks = self._slicer.plan(position.lines, work, slices * (workers > 1), workers)
            own = [
                _Slice(number, list(self._slicer.windows(*cuts[number : number + 2])), {})
                for number in np.flatnonzero(ranks == comm.rank).tolist()
            ]
            needed = {window.info for task in own for window in task.windows}
            with local.borrowing(needed):
                seconds = self._make_all(own, position.slices, sinks, make)
            held = sum(sink.held.nbytes for sink in sinks)
            held += 4 * sum(info.size for info in needed) * (comm.size > 1)
            filled = parquet.filled if parquet else 0
            for sink in sinks:
                sink.end_round(ranks.size)
            own_costs = [seconds, held / round_bytes(self._context), filled]
            seconds, held, filled = comm.allreduce(np.array(own_costs)) / workers
            if parquet:
                least = self._slicer.work / _PARQUET_SLICES / work
                growth, slices = _next_of_groups(seconds, held, filled, least, workers)
            else:
                growth, slices = _next_round(seconds, held)
            work = max(work * growth, 1.0)
            position = Position(cuts[-1], position.slices + ranks.size)
            yield position

    def sample(self, size: int) -> Iterator[tuple[int, Part]]:
        """Draw results at random. Yield the draws that this rank is to look at, by number."""
        from random import Random

        draws, local = Random(0), self._results.local
        lines = [draws.randrange(self._results.total) for _ in range(size)]
        numbers = range(size)[self._context.comm.rank :: self._workers]
        numbers = numbers if self._context.comm.rank < self._workers else range(0)
        own = [self._slicer.window_at(lines[number]) for number in numbers]
        with local.borrowing({window.info for window in own}):
            for number, (info, skip, take) in zip(numbers, own, strict=True):
                yield number, Part(local.get(info), skip, take)

    def _make_all(
        self, own: list[_Slice], earlier: int, sinks: list[Sink],
        make: Callable[[int, Iterator[Part]], None],
    ) -> float:  # fmt: skip
        """Make this rank's slices and any that it can steal. Return the CPU time that they took."""
        get, seconds = lru_cache(1)(self._results.local.get), 0.0

        def chunk_of(task: _Slice, info: ChunkInfo) -> I64:
            return task.chunks[info] if task.chunks else get(info)

        def export(tasks: list[_Slice]) -> list[_Slice]:
            return [
                task._replace(chunks={info: chunk_of(task, info) for info, _, _ in task.windows})
                for task in tasks
            ]

        def load(task: _Slice) -> float:
            return 32 * sum(info.size for info, _, _ in task.windows) / round_bytes(self._context)

        with claimed(self._context.comm, own, export, self._steals, load) as tasks:
            for task in tasks:
                began = time.process_time()
                with slice_of(sinks, task.number):
                    parts = (Part(chunk_of(task, info), *lines) for info, *lines in task.windows)
                    make(earlier + task.number, parts)
                seconds += time.process_time() - began
        return seconds


def _next_round(seconds: float, held: float) -> tuple[float, int]:
    """Return how the work should grow, and each worker's slices. `held` is 1 in a full round."""
    growth = 1 / max(seconds / _ROUND_SECONDS, held, 1 / _MOST_GROWTH)
    return growth, int(np.clip(seconds * growth / _SLICE_SECONDS, _FIRST_SLICES, _MOST_SLICES))


def _next_of_groups(
    seconds: float, held: float, filled: float, least: float, workers: int
) -> tuple[float, int]:
    """Do the same where no row group spans two slices, so that more ranks make no smaller groups.

    A slice fills a few groups, or else takes as long as one rank's whole round would. It is also
    at `least` some multiple of a worker's last round.
    """
    size = 1 / max(filled / _GROUPS_A_SLICE, seconds / _ROUND_SECONDS, 1 / _MOST_GROWTH)
    wanted = size * (_FIRST_SLICES if workers > 1 else 1)  # so that some can be stolen
    growth, _ = _next_round(min(seconds, _ROUND_SECONDS / wanted), held)
    growth = min(max(growth, least), _MOST_GROWTH)
    return growth, int(np.clip(growth / max(size, least), 1, _MOST_SLICES))
