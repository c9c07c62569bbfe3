"""Count Distribution: every rank counts all candidates in its own transactions.

Only counts travel. After each pass they are summed. Rank 0, which is in charge, prunes the level
and sends its verdict, and from that every rank grows the same next level.
"""

import numpy as np

from parallel_arm.model.transactions import RowStore
from parallel_arm.runtime.comm import Comm
from parallel_arm.strategies.steps.job import Job
from parallel_arm.strategies.steps.levels import Level, count_support
from parallel_arm.strategies.steps.levelwise import mine_by_levels
from parallel_arm.strategies.steps.second_pass import second_pass
from parallel_arm.ttree.counting.projection import Projection
from parallel_arm.ttree.search.growth import grow, prune, verdict_bytes
from parallel_arm.ttree.storage.frontier import Frontier
from parallel_arm.ttree.storage.matrices import Matrices


def mine(job: Job, rows: RowStore) -> None:
    mine_by_levels(job, *first_levels(job, rows), next_level)


def first_levels(job: Job, rows: RowStore) -> tuple[Frontier, Projection]:
    """Take pass 2 with no rows in motion: each rank is a ring of its own."""
    return second_pass(job, rows, ring=Comm(), across=job.comm)


def next_level(job: Job, level: Level, matrices: Matrices) -> Frontier:
    comm = job.comm
    counts = count_support(job, level, [matrices], copies=comm.size)
    comm.allreduce(counts)
    if comm.is_root:
        verdict = prune(counts, job.params.min_count)
    else:
        verdict = np.empty(verdict_bytes(counts), np.uint8)
    comm.bcast_array(verdict)
    return grow(level.frontier, counts, verdict, job.params)
