"""Cut the tree into units of work that fit the budget."""

from itertools import starmap
from typing import NamedTuple

import numpy as np

from parallel_arm.global_tree.chunks import Unit
from parallel_arm.model import tuning
from parallel_arm.runtime.arrays import joined, offsets_of, ranges_of, runs_of
from parallel_arm.runtime.kernels import F64, I64
from parallel_arm.runtime.memory import MB
from parallel_arm.strategies.steps.job import Job
from parallel_arm.ttree.counting.projection import Projection
from parallel_arm.ttree.search.estimate import estimate_work
from parallel_arm.ttree.storage.entries import count_of, depth_of, item_of, open_path
from parallel_arm.ttree.storage.frontier import Frontier

_BYTES_A_CANDIDATE = 64
MATRIX_SHARE = 0.2
"""Of the budget, for one branch's matrix."""
_MOST_WORK = 2.0**61


class Task(NamedTuple):
    """A unit of work, as a run of a frontier's open nodes and of its entries.

    Many are kept, and sent, as the rows of a table with these columns.
    """

    first: int
    last: int
    part: int
    parts: int
    first_node: int
    last_node: int
    first_entry: int
    last_entry: int
    work: int

    @property
    def unit(self) -> Unit:
        return Unit(*self[:4])

    def frontier(self, whole: Frontier) -> Frontier:
        return whole.cut(self.first_node, self.last_node, (self.first_entry, self.last_entry))


def tasks_in(table: I64) -> list[Task]:
    return list(starmap(Task, table.tolist()))


def branch_runs(weights: F64, pending: np.ndarray) -> list[tuple[int, int]]:
    """Cut the pending branches into runs that weigh at most 1, or are a single branch."""
    return [
        (start + first, start + last)
        for start, end in runs_of(pending)
        for first, last in ranges_of(weights[start:end], 1)
    ]


def work_on_root(job: Job, frontier: Frontier) -> F64:
    """Return each open node's estimated work on rank 0. This is collective: each does a part."""
    comm = job.comm
    first, last = (frontier.nodes * rank // comm.size for rank in (comm.rank, comm.rank + 1))
    work = estimate_work(frontier.cut(first, last), job.problem.first_level.counts, job.params)
    return joined(comm.gather_arrays(work), np.float64)


class Planner:
    """Cuts a frontier into tasks, by the work of its open nodes."""

    def __init__(self, job: Job, frontier: Frontier, work: F64) -> None:
        self._work, self._frontier, self._pending = work, frontier, job.problem.pending
        self._branches = frontier.branches()
        self.branch_work = np.bincount(self._branches, work, job.branches)
        entries = frontier.entries
        heads = np.flatnonzero((depth_of(entries) == 1) & (count_of(entries) > 0))
        every = np.arange(job.branches + 1)
        self._node_starts = np.searchsorted(self._branches, every)
        self._entry_starts = np.append(heads, entries.size)[
            np.searchsorted(item_of(entries[heads]), every)
        ]

    def whole(self, runs: list[tuple[int, int]]) -> I64:
        """Return a table with a task for each run of branches."""
        bounds, work = np.array(runs, np.int64).reshape(-1, 2), offsets_of(self.branch_work, float)
        parts = np.broadcast_to([0, 1], bounds.shape)
        spans = self._node_starts[bounds], self._entry_starts[bounds]
        return np.hstack([bounds, parts, *spans, _as_words(np.diff(work[bounds]))])

    def tasks(self, work: float, load: F64, split: bool = False) -> I64:
        """Return tasks of about that much work, and of a total `load` of at most 1.

        With `split`, a heavier branch is cut into parts.
        """
        table = self.whole(branch_runs(self.branch_work / work + load, self._pending))
        heavy = np.flatnonzero((table[:, -1] >= tuning.HEAVY_TASK * min(work, _MOST_WORK)) & split)
        table = np.vstack([np.delete(table, heavy, axis=0), self._split(table[heavy], work)])
        return table[np.argsort(table[:, 0], kind="stable")]

    def _split(self, table: I64, work: float) -> I64:
        """Cut each of some tasks between its nodes, into parts of about that much work."""
        before, (first, last) = offsets_of(self._work, float), table[:, 4:6].T
        totals = before[last] - before[first]
        wanted = np.clip(np.rint(totals / work), 1, last - first).astype(np.int64)
        task = np.repeat(np.arange(len(table)), wanted)
        step = np.arange(task.size) - offsets_of(wanted)[task]
        marks = before[first][task] + step * (totals / wanted)[task]
        cuts = np.searchsorted((before[:-1] + before[1:]) / 2, marks)
        cuts = np.clip(cuts * (step > 0), first[task], last[task] - 1)
        is_new = np.diff(cuts, prepend=-1) > 0
        task, cuts = task[is_new], cuts[is_new]

        sizes, parts = np.bincount(task, minlength=len(table)), table[task]
        parts[:, 2], parts[:, 3] = np.arange(task.size) - offsets_of(sizes)[task], sizes[task]
        inner = np.flatnonzero(parts[:, 2])
        parts[inner, 4] = parts[inner - 1, 5] = cuts[inner]
        parts[inner, 6] = parts[inner - 1, 7] = self._frontier.hole[cuts[inner]]
        parts[:, 8] = _as_words(before[parts[:, 5]] - before[parts[:, 4]])
        return parts


def _as_words(work: F64) -> I64:
    return np.minimum(work, 2 * _MOST_WORK).astype(np.int64)


def path_to(task: Task, frontier: Frontier) -> I64:
    """Return the ancestors of a task that begins inside a branch."""
    before = frontier.entries[: task.first_entry if task.part else 0]
    return open_path(before, frontier.level - 2 if task.part else 0)


def matrix_load(job: Job, branch_bytes: I64) -> F64:
    """Return each branch's share of the bit matrices that may be in use at once."""
    job.context.budget.require(int(branch_bytes.max(initial=0)), "the largest branch", MATRIX_SHARE)
    return branch_bytes / job.context.budget.block(48 * MB)


def whole_matrix_bytes(job: Job, projection: Projection) -> I64:
    """Return the size of each branch's matrix over all ranks' transactions."""
    return projection.branch_bytes(job.problem.first_level.counts.astype(np.int64) + 63 >> 6)


def runs_that_fit(frontier: Frontier, load: F64) -> list[Frontier]:
    """Cut a frontier between branches, so that each run's load is at most 1."""
    if not frontier.nodes:
        return []
    first, last = frontier.branch_range()
    if load[first:last].sum() <= 1:
        return [frontier]
    nodes = np.searchsorted(frontier.branches(), first + np.array(ranges_of(load[first:last], 1)))
    return [frontier.cut(start, end) for start, end in nodes.tolist() if start < end]


def largest_matrices(job: Job, projection: Projection) -> I64:
    return job.comm.allreduce(projection.branch_bytes(), largest=True)


def parts_of(job: Job, frontier: Frontier) -> list[Frontier]:
    """Cut a frontier so that each part's counters, and what grows from them, fit the budget."""
    limit = job.context.budget.block(16 * MB) // _BYTES_A_CANDIDATE
    sizes = frontier.candidates(job.params)
    if job.params.method.subset_test or int(sizes.sum()) <= limit:
        return [frontier]
    return [frontier.cut(first, last) for first, last in ranges_of(sizes, limit)]
