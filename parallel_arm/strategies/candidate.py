"""Candidate Distribution: from pass j on, each rank mines its own subtrees, alone.

Until then it is Count Distribution. At pass j the subtrees are assigned by estimated work, and
each rank receives what its own need: bit matrices or, if j is 2, rows (`candidate_rows`).

In the paper, ranks then go on sending each other their frequent sets, for the subset test. Only
`--textbook` applies that test, so only it makes the exchange. Under `auto`, a rank that runs out of
subtrees steals some.
"""

import functools

import numpy as np

from parallel_arm.global_tree.chunks import Unit
from parallel_arm.model.transactions import RowStore
from parallel_arm.runtime.arrays import even_ranges, offsets_of
from parallel_arm.runtime.comm.stealing import claimed
from parallel_arm.runtime.kernels import I64
from parallel_arm.strategies import candidate_rows, count
from parallel_arm.strategies.steps import scheduling
from parallel_arm.strategies.steps.choices import (
    case_for_rows,
    count_branch_items,
    goes_on_counting,
)
from parallel_arm.strategies.steps.job import Job
from parallel_arm.strategies.steps.levels import candidates, count_support, keep_frequent
from parallel_arm.strategies.steps.tasks import (
    Planner,
    Task,
    largest_matrices,
    matrix_load,
    parts_of,
    path_to,
    runs_that_fit,
    work_on_root,
)
from parallel_arm.ttree.counting.projection import Projection
from parallel_arm.ttree.search.depth_first import DepthFirst
from parallel_arm.ttree.storage.frontier import Frontier
from parallel_arm.ttree.storage.matrices import Matrices

_Claim = tuple[Task, I64 | None]


def mine(job: Job, rows: RowStore) -> None:
    j = job.execution.redistribute_at
    if j == 2 and not job.params.method.subset_test:
        candidate_rows.mine(job, rows, count_branch_items(job, rows))
    elif j is None and (case := case_for_rows(job, rows)):
        candidate_rows.mine(job, rows, case[1])
    else:
        mine_from_matrices(job, *count.first_levels(job, rows))


def mine_from_matrices(job: Job, frontier: Frontier, projection: Projection) -> None:
    j = 3
    while frontier.nodes and goes_on_counting(job, frontier, j):
        frontier, j = _count_pass(job, frontier, projection), j + 1
    job.notes.record["redistribute_at"] = j
    job.context.meter.switch("redistribute")
    if job.params.method.subset_test:
        return _mine_in_step(job, frontier, projection)
    tasks, projection = scheduling.assign_subtrees(job, frontier, projection)
    job.context.meter.switch(j)
    return _mine_alone(job, tasks, frontier, projection)


def _count_pass(job: Job, frontier: Frontier, projection: Projection) -> Frontier:
    grown, size = [], 0
    load = matrix_load(job, largest_matrices(job, projection))
    for run in [frontier] if job.params.method.subset_test else runs_that_fit(frontier, load):
        matrices = projection.matrices(*run.branch_range())
        for part in parts_of(job, run):
            grown.append(count.next_level(job, candidates(job, part, projection.members), matrices))
            size += grown[-1].nbytes
            job.context.budget.require(size, f"holding all of pass {frontier.level}", share=0.2)
    return Frontier.join(grown)


def _mine_alone(job: Job, tasks: list[Task], frontier: Frontier, projection: Projection) -> None:
    """A task that another rank steals takes its matrices along."""
    miner = DepthFirst(job.params)
    loads = offsets_of(matrix_load(job, projection.branch_bytes()), float)

    def export(claims: list[_Claim]) -> list[_Claim]:
        pack = functools.cache(lambda first, last: projection.matrices(first, last).pack())
        return [(t, pack(t.first, t.last) if packed is None else packed) for t, packed in claims]

    def load(claim: _Claim) -> float:
        return float(loads[claim[0].last] - loads[claim[0].first])

    own: list[_Claim] = [(task, None) for task in tasks]
    with claimed(job.comm, own, export, job.execution.is_dynamic, load) as claims:
        for done, (task, packed) in enumerate(claims, 1):
            nodes, heights = task.frontier(frontier), projection.heights[task.first : task.last]
            with job.tree.writing(task.unit, path_to(task, frontier)) as write:
                if not nodes.nodes:
                    write(nodes.entries)
                elif packed is None:
                    miner.finish(nodes, projection.matrices(*nodes.branch_range()), write)
                else:
                    miner.finish(nodes, Matrices.unpack(task.first, heights, [packed]), write)
            job.context.meter.tick("mining", done / max(done, len(tasks)))
    job.context.meter.hold_each(miner.candidates)


def _mine_in_step(job: Job, frontier: Frontier, projection: Projection) -> None:
    """The full subset test needs the other ranks' frequent sets, so exchange them each pass."""
    work = work_on_root(job, frontier)
    shares = job.comm.from_root(
        lambda: even_ranges(Planner(job, frontier, work).branch_work, job.comm.size)
    )
    first, last = shares[job.comm.rank]
    matrices = scheduling.redistribute(job, projection, np.c_[shares, : job.comm.size]).matrices(
        first, last
    )
    while frontier.nodes:
        level = candidates(job, frontier, projection.members)
        share = level.cut(*np.searchsorted(frontier.branches(), [first, last]).tolist())
        survivors = keep_frequent(job, share, count_support(job, share, [matrices]))
        frontier = Frontier.join(job.comm.allgather(survivors))
    if job.comm.is_root and job.problem.pending.any():
        with job.tree.writing(Unit(0, job.branches)) as write:
            write(frontier.entries)
