"""Count Distribution: every rank counts all candidates in its own transactions.

Only counts travel. After each pass they are summed. Rank 0, which is in charge, prunes the level
and sends its verdict, and from that every rank grows the same next level.
"""

import numpy as np

from parallel_arm.comm import Comm
from parallel_arm.strategies.job import Job, Level
from parallel_arm.strategies.levelwise import mine_by_levels
from parallel_arm.strategies.second_pass import frequent_pairs
from parallel_arm.ttree.frontier import Frontier
from parallel_arm.ttree.growth import grow, prune, verdict_bytes
from parallel_arm.ttree.matrices import Matrices
from parallel_arm.ttree.projection import Projection


def mine(job: Job) -> None:
    mine_by_levels(job, *first_levels(job), next_level)


def first_levels(job: Job) -> tuple[Frontier, Projection]:
    """Take pass 2 with no rows in motion: each rank is a ring of its own."""
    return job.plant(frequent_pairs(job, ring=Comm(), across=job.comm))


def next_level(job: Job, level: Level, matrices: Matrices) -> Frontier:
    comm = job.comm
    counts = job.count(level, [matrices], copies=comm.size)
    comm.allreduce(counts)
    if comm.is_root:
        verdict = prune(counts, job.shape.min_count)
    else:
        verdict = np.empty(verdict_bytes(counts), np.uint8)
    comm.bcast_array(verdict)
    return grow(level.frontier, counts, verdict, job.shape)
