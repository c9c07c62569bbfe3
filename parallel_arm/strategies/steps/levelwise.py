"""The Apriori loop: take a batch of branches through its levels, with all ranks in step."""

import math
from collections.abc import Callable, Iterator

from parallel_arm.model import tuning
from parallel_arm.runtime.kernels import F64, I64
from parallel_arm.strategies.steps.job import Job
from parallel_arm.strategies.steps.levels import Level, candidates
from parallel_arm.strategies.steps.tasks import (
    Planner,
    Task,
    largest_matrices,
    matrix_load,
    parts_of,
    tasks_in,
    work_on_root,
)
from parallel_arm.ttree.counting.projection import Projection
from parallel_arm.ttree.storage.frontier import Frontier
from parallel_arm.ttree.storage.matrices import Matrices

Pass = Callable[[Job, Level, Matrices], Frontier]
"""A strategy's way to count a level, given this rank's matrices, and to grow the next."""


class _Outgrown(Exception):
    pass


def mine_by_levels(
    job: Job, frontier: Frontier, projection: Projection, step: Pass, patience: float = math.inf
) -> int:
    """Finish the tree, a batch of branches at a time. Every rank takes every step.

    Give up once there have been more candidates than `patience`. Return the first branch that is
    left, or the number of branches.
    """
    comm = job.comm
    branch_bytes, work = largest_matrices(job, projection), work_on_root(job, frontier)
    batches = tasks_in(comm.from_root(lambda: _plan(job, frontier, work, branch_bytes)))
    total, done, counted = sum(batch.work for batch in batches) or 1, 0.0, 0

    def watched_step(job: Job, level: Level, matrices: Matrices) -> Frontier:
        nonlocal counted
        if (counted := counted + int(level.sizes.sum())) > patience:
            raise _Outgrown
        return step(job, level, matrices)

    for number, batch in enumerate(batches):
        finished = _finish(job, batch, frontier, projection, watched_step, done / total)
        try:
            finished = finished if patience == math.inf else iter(list(finished))
        except _Outgrown:
            return batch.first
        # All ranks have the batch's entries, so they take turns to keep them.
        if number % comm.size == comm.rank:
            with job.tree.writing(batch.unit) as write:
                for entries in finished:
                    write(entries)
        else:
            for _ in finished:
                pass
        done += batch.work
    return job.branches


def _plan(job: Job, frontier: Frontier, work: F64, branch_bytes: I64) -> I64:
    planner = Planner(job, frontier, work)
    if job.params.method.subset_test:  # the subset test looks into every branch
        job.context.budget.require(int(branch_bytes.sum()), "--textbook")
        return planner.whole([(0, job.branches)] if job.problem.pending.any() else [])
    size = max(float(work.sum()) / tuning.LEVEL_BATCHES, tuning.LEAST_BATCH * job.comm.size)
    return planner.tasks(size, matrix_load(job, branch_bytes))


def _finish(
    job: Job, batch: Task, whole: Frontier, projection: Projection, step: Pass, progress: float
) -> Iterator[I64]:
    """Yield a batch's entries in order. Where a level is too large, its first part goes ahead."""
    matrices = projection.matrices(batch.first, batch.last)
    waiting = [batch.frontier(whole)]
    while waiting:
        frontier = waiting.pop()
        if not frontier.nodes:
            yield frontier.entries
            continue
        frontier, *later = parts_of(job, frontier)
        waiting += reversed(later)
        waiting.append(step(job, candidates(job, frontier, projection.members), matrices))
        job.context.meter.tick("mining", progress)
