"""Choose a strategy from the sizes seen in the first two passes, and leave a wrong choice.

`steps/choices` weighs Count against Candidate Distribution. Data and Hybrid Distribution move the
bit matrices in every pass, and were never the fastest, so they run only when asked for.
"""

from importlib import import_module

import numpy as np

from parallel_arm.model.transactions import RowStore
from parallel_arm.strategies import candidate_rows
from parallel_arm.strategies.steps.choices import case_for_rows, choice_for_matrices
from parallel_arm.strategies.steps.job import Job
from parallel_arm.strategies.steps.tasks import Planner, tasks_in


def mine(job: Job, rows: RowStore) -> None:
    if forced := _forced(job):
        _choose(job, *forced)
        import_module(f"parallel_arm.strategies.{forced[0]}").mine(job, rows)
    elif case := case_for_rows(job, rows):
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
    strategy, reason, patience = choice_for_matrices(job, frontier, projection)
    _choose(job, strategy, reason)
    if strategy == "count":
        first = mine_by_levels(job, frontier, projection, count.next_level, patience)
        if first == job.branches:
            return
        _choose(
            job, "candidate", f"the tree turned out large, after {first:,} branches under count"
        )
        pending = job.problem.pending & (np.arange(job.branches) >= first)
        planner = Planner(job, frontier, np.zeros(frontier.nodes))
        (rest,) = tasks_in(planner.whole([(first, job.branches)]))
        job = job._replace(problem=job.problem._replace(pending=pending))
        frontier = rest.frontier(frontier)
    candidate.mine_from_matrices(job, frontier, projection)
