"""Data Distribution: each rank counts 1/N of the candidates in every rank's transactions.

The partitions rotate round a ring, as the bit matrices that their home rank built, and the next
one arrives while this one is counted. After each pass the ranks exchange their survivors.
"""

import contextlib

from parallel_arm.arrays import even_ranges
from parallel_arm.comm import Comm
from parallel_arm.jit import I32
from parallel_arm.strategies.job import Job, Level
from parallel_arm.strategies.levelwise import mine_by_levels
from parallel_arm.strategies.second_pass import frequent_pairs
from parallel_arm.ttree.frontier import Frontier
from parallel_arm.ttree.matrices import Matrices


def mine(job: Job) -> None:
    frontier, projection = job.plant(frequent_pairs(job, ring=job.comm, across=Comm()))
    mine_by_levels(job, frontier, projection, next_level)


def next_level(job: Job, level: Level, matrices: Matrices) -> Frontier:
    share, counts = count_share(job, level, matrices, job.comm)
    return Frontier.join(job.comm.allgather(job.keep_frequent(share, counts)))


def count_share(job: Job, level: Level, own: Matrices, ring: Comm) -> tuple[Level, I32]:
    """Count this rank's share of a level in the partitions of all ranks of a ring."""
    share = level.cut(*even_ranges(level.weights, ring.size)[ring.rank])
    own = own.cut(*level.frontier.branch_range())
    with contextlib.closing(ring.ring(own.pack())) as passing:
        return share, job.count(share, map(own.unpack, passing), job.comm.size // ring.size)
