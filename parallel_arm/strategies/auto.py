"""Choose a strategy from the sizes seen in the first two passes, and leave a wrong choice.

Count Distribution repeats the handling of every candidate on every rank. Candidate Distribution
does not, but moves the bit matrices once. Data and Hybrid Distribution move them in every pass,
and were never the fastest, so they run only when asked for.
"""

import math
from importlib import import_module

import numpy as np

from parallel_arm.model.transactions import RowStore
from parallel_arm.runtime.memory import MB, format_bytes
from parallel_arm.strategies import candidate_rows
from parallel_arm.strategies.steps.job import Job
from parallel_arm.strategies.steps.tasks import (
    MATRIX_SHARE,
    Planner,
    tasks_in,
    whole_matrix_bytes,
    work_on_root,
)

_BYTES_WORTH_A_CANDIDATE = 64
_CACHE_BYTES = 2 * MB
_DEEP_SCANS = 150
"""A tree is large if it takes this many scans of the bit matrices. The paper's take under 30."""
_CHEAP_CANDIDATES = 200_000


def mine(job: Job, rows: RowStore) -> None:
    if forced := _forced(job):
        _choose(job, *forced)
        import_module(f"parallel_arm.strategies.{forced[0]}").mine(job, rows)
    elif case := candidate_rows.case_for_rows(job, rows):
        reason, branch_items = case
        _choose(job, "candidate", reason)
        candidate_rows.mine(job, rows, branch_items)
    else:
        _mine_from_matrices(job, rows)


def _choose(job: Job, strategy: str, reason: str) -> None:
    job.notes.record.update(strategy=strategy, reason=reason)


def _forced(job: Job) -> tuple[str, str] | None:
    """Return the strategy that an option calls for, and why."""
    if job.execution.group_size:
        return "hybrid", "--group-size was given"
    if job.execution.redistribute_at:
        return "candidate", "--redistribute-at was given"
    if job.params.method.subset_test:
        return "count", "the subset test needs every level on every rank"
    return None


def _mine_from_matrices(job: Job, rows: RowStore) -> None:
    from parallel_arm.strategies import candidate, count
    from parallel_arm.strategies.steps.levelwise import mine_by_levels

    frontier, projection = count.first_levels(job, rows)
    branch_bytes = whole_matrix_bytes(job, projection)
    size, candidates = int(branch_bytes.sum()), int(frontier.candidates(job.params).sum())
    sizes = f"{format_bytes(size)} of bit matrices for {candidates:,} candidates in pass 3"
    moved, largest = size * (job.comm.size - 1) / job.comm.size**2, branch_bytes.max(initial=0)
    fits = largest <= job.context.budget.room * MATRIX_SHARE
    if (
        fits
        and largest <= _CACHE_BYTES
        and moved <= max(_BYTES_WORTH_A_CANDIDATE * candidates, 2 * MB)
    ):
        _choose(job, "candidate", f"{sizes}, so the transactions are cheap to move")
    elif fits and job.comm.bcast(work_on_root(job, frontier).sum() > _DEEP_SCANS * size / 64):
        _choose(job, "candidate", f"{sizes}, but the tree looks large")
    else:
        _choose(job, "count", f"{sizes}, so the transactions should stay")
        patience = _DEEP_SCANS * projection.heights.sum() + _CHEAP_CANDIDATES if fits else math.inf
        first = mine_by_levels(job, frontier, projection, count.next_level, patience)
        if first == job.branches:
            return
        _choose(
            job, "candidate", f"the tree turned out large, after {first:,} branches under count"
        )
        pending = job.problem.pending & (np.arange(job.branches) >= first)
        planner = Planner(job, frontier, np.zeros(frontier.nodes))
        (rest,) = tasks_in(planner.whole([(first, job.branches)]))
        job, frontier = (
            job._replace(problem=job.problem._replace(pending=pending)),
            rest.frontier(frontier),
        )
    candidate.mine_from_matrices(job, frontier, projection)
