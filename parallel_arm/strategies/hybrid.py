"""Hybrid Distribution: Data Distribution inside groups of G ranks, Count Distribution across them.

With G = 1 it exchanges what Count Distribution does, and with G = N what Data Distribution does.
"""

import contextlib
import math

from parallel_arm.errors import InputError
from parallel_arm.model.transactions import RowStore
from parallel_arm.strategies.data import count_share
from parallel_arm.strategies.steps.job import Job
from parallel_arm.strategies.steps.levels import Level, keep_frequent
from parallel_arm.strategies.steps.levelwise import mine_by_levels
from parallel_arm.strategies.steps.second_pass import second_pass
from parallel_arm.ttree.storage.frontier import Frontier
from parallel_arm.ttree.storage.matrices import Matrices


def mine(job: Job, rows: RowStore) -> None:
    comm = job.comm
    size = job.notes.record["group_size"] = group_size(job.execution.group_size, comm.size)
    with (
        contextlib.closing(comm.split(comm.rank // size)) as ring,
        contextlib.closing(comm.split(comm.rank % size)) as across,
    ):

        def next_level(job: Job, level: Level, matrices: Matrices) -> Frontier:
            share, counts = count_share(job, level, matrices, ring)
            across.allreduce(counts)
            return Frontier.join(ring.allgather(keep_frequent(job, share, counts)))

        mine_by_levels(job, *second_pass(job, rows, ring, across), next_level)


def group_size(chosen: int | None, ranks: int) -> int:
    """Check the user's group size, or choose the one that makes the grid most nearly square."""
    divisors = [size for size in range(1, ranks + 1) if ranks % size == 0]
    if chosen and chosen not in divisors:
        raise InputError(
            f"--group-size {chosen} does not divide the {ranks} rank(s) into equal groups. "
            f"Choose from {', '.join(map(str, divisors))}."
        )
    return chosen or max(size for size in divisors if size <= math.isqrt(ranks))
