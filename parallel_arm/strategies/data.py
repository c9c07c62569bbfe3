"""Data Distribution: each rank counts 1/N of the candidates in every rank's transactions.

The partitions rotate round a ring, as the bit matrices that their home rank built, and the next
one arrives while this one is counted. After each pass the ranks exchange their survivors.
Under `--textbook` the transactions themselves rotate, in every pass, as in the paper.
"""

import contextlib
from functools import partial

from parallel_arm.model.transactions import Rows, RowStore
from parallel_arm.runtime.arrays import even_ranges
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.kernels import I32
from parallel_arm.strategies.steps.job import Job
from parallel_arm.strategies.steps.levels import Level, count_support, keep_frequent
from parallel_arm.strategies.steps.levelwise import mine_by_levels
from parallel_arm.strategies.steps.second_pass import rotating, second_pass
from parallel_arm.ttree.counting.projection import project
from parallel_arm.ttree.storage.frontier import Frontier
from parallel_arm.ttree.storage.matrices import Matrices, Members


def mine(job: Job, rows: RowStore) -> None:
    step = (
        partial(_next_level_in_rows, rows.view()) if job.params.method.subset_test else next_level
    )
    mine_by_levels(job, *second_pass(job, rows, ring=job.comm, across=Comm()), step)


def next_level(job: Job, level: Level, matrices: Matrices) -> Frontier:
    share, counts = count_share(job, level, matrices, job.comm)
    return Frontier.join(job.comm.allgather(keep_frequent(job, share, counts)))


def count_share(job: Job, level: Level, own: Matrices, ring: Comm) -> tuple[Level, I32]:
    """Count this rank's share of a level in the partitions of all ranks of a ring."""
    share = level.cut(*even_ranges(level.weights, ring.size)[ring.rank])
    own = own.cut(*level.frontier.branch_range())
    with contextlib.closing(ring.ring(own.pack())) as passing:
        blocks = (Matrices.unpack(own.first, own.heights, [packed]) for packed in passing)
        return share, count_support(job, share, blocks, job.comm.size // ring.size)


def _next_level_in_rows(own: RowStore, job: Job, level: Level, unused: Matrices) -> Frontier:
    share = level.cut(*even_ranges(level.weights, job.comm.size)[job.comm.rank])
    first, last = share.frontier.branch_range() if share.frontier.nodes else (0, 0)
    starts, items = level.members
    members = Members(starts.clip(starts[first], starts[last]), items)

    def matrices_of(rows: Rows) -> Matrices:
        block = RowStore(job.context.spill)
        block.append(rows, job.branches)
        return project(block, members, job.params.target, job.context.budget.room // 5).matrices(
            first, last
        )

    with contextlib.closing(rotating(job.comm, own, len(own.blocks))) as blocks:
        counts = count_support(job, share, map(matrices_of, blocks))
    return Frontier.join(job.comm.allgather(keep_frequent(job, share, counts)))
