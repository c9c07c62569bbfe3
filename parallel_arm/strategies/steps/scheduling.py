"""Share out work among the ranks, and move the bit matrices that go with it."""

import heapq

import numpy as np

from parallel_arm.model import tuning
from parallel_arm.runtime.arrays import distinct, offsets_of
from parallel_arm.runtime.kernels import F64, I32, I64
from parallel_arm.runtime.memory import MB
from parallel_arm.strategies.steps.job import Job
from parallel_arm.strategies.steps.tasks import (
    Planner,
    Task,
    matrix_load,
    tasks_in,
    whole_matrix_bytes,
    work_on_root,
)
from parallel_arm.ttree.counting.projection import Projection
from parallel_arm.ttree.storage.frontier import Frontier
from parallel_arm.ttree.storage.matrices import Matrices

_EXCHANGE_BYTES = 16 * MB


def assign(work: np.ndarray, ranks: int) -> I32:
    """Return each task's rank. Each goes, in turn, to the rank with the least work so far.

    Neighbouring subtrees are alike, so errors in their estimates fall evenly on the ranks.
    """
    owners, loads = [], [(0.0, rank) for rank in range(ranks)]
    for amount in work[::-1].tolist():
        load, rank = loads[0]
        owners.append(rank)
        heapq.heapreplace(loads, (load + amount, rank))
    return np.array(owners[::-1], np.int32)


def task_size(work: F64, ranks: int) -> float:
    """Return how much of some work a task should have.

    Each part of a branch merges its rows anew, so few ranks, which are easily kept level, get few
    tasks. Where items go together, the estimate may be a hundred times too low, so the more ranks
    there are, the finer a job is cut that looks small.
    """
    tasks = min(tuning.TASKS_A_RANK, tuning.TASKS_A_PEER * ranks)
    return max(float(work.sum()) / tasks, tuning.LEAST_TASK) / ranks


def assign_subtrees(
    job: Job, frontier: Frontier, projection: Projection
) -> tuple[list[Task], Projection]:
    """Return this rank's tasks, and their matrices over every rank's transactions."""
    comm, load = job.comm, matrix_load(job, whole_matrix_bytes(job, projection))
    work = work_on_root(job, frontier)

    def plan() -> tuple[list[I64], I64]:
        # Nodes that look light may hold most of the work, so half of it is taken to lie evenly.
        planner = Planner(job, frontier, (work + work.sum() / max(work.size, 1)) / 2)
        table = planner.tasks(task_size(work, comm.size), load, split=comm.size > 1)
        owners = assign(table[:, -1], comm.size)
        ends = np.cumsum(np.bincount(owners, minlength=comm.size))
        tables = np.split(table[np.argsort(owners, kind="stable")], ends[:-1])
        return [own.ravel() for own in tables], np.column_stack([table[:, :2], owners])

    tables, runs = plan() if comm.is_root else ([np.empty(0, np.int64)] * comm.size, None)
    own = comm.alltoall_arrays(tables)[0].reshape(-1, len(Task._fields))
    return tasks_in(own), redistribute(job, projection, comm.bcast(runs))


def redistribute(job: Job, own: Projection, runs: I64) -> Projection:
    """Give ranks all columns of runs of branches. A run is a row: first, last and rank."""
    comm, branches = job.comm, job.branches
    if comm.size == 1:
        return own
    lengths = runs[:, 1] - runs[:, 0]
    keys = np.repeat(runs[:, 2] * branches + runs[:, 0] - offsets_of(lengths)[:-1], lengths)
    keys = distinct(keys + np.arange(keys.size))  # of each rank and each branch that it needs
    keys = keys[own.heights[keys % branches] > 0]
    sent = own.heights * own.widths * 8 * np.bincount(keys % branches, minlength=branches)
    mine = np.bincount(keys[keys // branches == comm.rank] % branches, minlength=branches)
    ends = np.cumsum(np.maximum(sent, own.branch_bytes()) + whole_matrix_bytes(job, own) * mine)
    received, first = Projection(own.members, job.context.spill), 0
    limit, bases = job.context.budget.block(_EXCHANGE_BYTES), np.arange(comm.size) * branches
    while first < branches:
        fits = np.searchsorted(ends, limit + (ends[first - 1] if first else 0), "right")
        last = max(first + 1, -int(comm.allreduce(np.array([-fits]), largest=True)[0]))
        local = own.matrices(first, last)
        bounds = np.searchsorted(keys, [bases + first, bases + last]).T.tolist()
        messages = comm.alltoall_arrays([local.pack(keys[a:b] % branches) for a, b in bounds])
        received.add(Matrices.unpack(first, local.heights, messages))
        first = last
    own.clear()
    return received
