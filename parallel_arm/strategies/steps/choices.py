"""The choices among the strategies, from the sizes that the first passes show.

`model/tuning` has their numbers. A function that takes rows or a frontier is collective.

Count Distribution repeats the handling of every candidate on every rank. Candidate Distribution
does not, but moves the transactions once: as rows before pass 2, or later as bit matrices.
"""

import math
from typing import NamedTuple

from parallel_arm.model import tuning
from parallel_arm.model.transactions import Rows, RowStore
from parallel_arm.runtime.kernels import F64, I64
from parallel_arm.runtime.kernels.machine import LANES
from parallel_arm.runtime.memory import format_bytes
from parallel_arm.strategies.steps.job import Job
from parallel_arm.strategies.steps.scheduling import task_size
from parallel_arm.strategies.steps.tasks import MATRIX_SHARE, whole_matrix_bytes, work_on_root
from parallel_arm.ttree.counting.pairs import count_visits, triangle
from parallel_arm.ttree.counting.projection import Projection
from parallel_arm.ttree.counting.repeats import without_repeats
from parallel_arm.ttree.search.costs import tree_suits_rows
from parallel_arm.ttree.storage.frontier import Frontier

BYTES_A_ROW_ITEM, ROW_SHARE = 32, 0.4
"""An item takes 12 bytes with its span, and up to 20 in the miner's copy of its branch."""
MOST_ROW_ITEMS = 1 << 30


def is_sparse(job: Job) -> bool:
    """Say whether most pairs of frequent items never occur, so that a triangle would be waste."""
    worthwhile = job.problem.pairs_in_rows // job.comm.size // tuning.PAIRS_A_CELL
    limit = max(tuning.SMALL_TRIANGLE, min(worthwhile, tuning.LARGEST_TRIANGLE))
    return triangle(job.branches) > limit


def row_room(job: Job) -> int:
    """Return how many items of rows a rank may mine at once."""
    return min(int(job.context.budget.room * ROW_SHARE) // BYTES_A_ROW_ITEM, MOST_ROW_ITEMS)


def count_branch_items(job: Job, rows: RowStore) -> I64:
    """Return how many items all ranks' rows hold for each branch."""
    visits = count_visits(rows, job.branches, job.params.target)
    return (job.comm.allreduce(visits) + job.problem.first_level.counts) * job.problem.pending


def case_for_rows(job: Job, rows: RowStore) -> tuple[str, I64] | None:
    """If rows suit a job better than bit matrices, say why, with each branch's items."""
    if job.params.method.subset_test:
        return None
    counts, universal = job.problem.first_level
    if is_sparse(job):
        reason = f"most pairs of the {job.branches:,} frequent items never occur"
    elif 0 < tuning.FEW_BRANCHES * counts[job.problem.pending > 0].sum() < counts[universal:].sum():
        reason = "few branches are left to mine, so most pairs need no count"
    elif tree_suits_rows(counts, job.problem.transactions, job.problem.pairs_in_rows, job.params):
        reason = "many pairs are frequent, but each is in few transactions"
    elif _repeats_pay(job, rows):
        reason = "most transactions repeat others, and only rows can have weights"
    else:
        return None
    items, room = count_branch_items(job, rows), row_room(job)
    received = min(int(counts.sum()), int(items.sum()) // job.comm.size)
    fits = items.max(initial=0) <= room and received <= tuning.MOST_ROW_SCANS * room
    return (reason, items) if fits else None


def _repeats_pay(job: Job, rows: RowStore) -> bool:
    """Judge by each rank's first block."""
    length = job.problem.first_level.counts.sum() / max(job.problem.transactions, 1)
    suits_bits = job.branches <= tuning.WORD_ITEMS or tuning.SHORT_ROW_SHARE * length > job.branches
    if suits_bits or min(length, job.comm.size) > tuning.MOST_ROW_COPIES:
        return False
    _, weights = without_repeats(next(iter(rows), Rows.empty()), tuning.MANY_REPEATS)
    return 2 * job.comm.sum(weights.size > 0) > job.comm.size


class MatrixChoice(NamedTuple):
    strategy: str
    reason: str
    patience: float = math.inf
    """After so many candidates under Count Distribution, the matrices should move after all."""


def choice_for_matrices(job: Job, frontier: Frontier, projection: Projection) -> MatrixChoice:
    """Weigh moving the bit matrices against what the candidates would cost on every rank."""
    branch_bytes, ranks = whole_matrix_bytes(job, projection), job.comm.size
    size, candidates = int(branch_bytes.sum()), int(frontier.candidates(job.params).sum())
    sizes = f"{format_bytes(size)} of bit matrices for {candidates:,} candidates in pass 3"
    stay, largest = f"{sizes}, so the transactions should stay", branch_bytes.max(initial=0)
    if largest > job.context.budget.room * MATRIX_SHARE:
        return MatrixChoice("count", stay)
    moved = size * (ranks - 1) / ranks**2
    worthwhile = max(tuning.BYTES_WORTH_A_CANDIDATE * candidates, tuning.FREE_BYTES)
    if largest <= tuning.CACHE_BYTES and moved <= worthwhile:
        return MatrixChoice("candidate", f"{sizes}, so the transactions are cheap to move")
    vectors = size / (8 * LANES)
    if job.comm.bcast(work_on_root(job, frontier).sum() > tuning.DEEP_SCANS * vectors):
        return MatrixChoice("candidate", f"{sizes}, but the tree looks large")
    patience = tuning.DEEP_SCANS * projection.heights.sum() + tuning.CHEAP_CANDIDATES
    return MatrixChoice("count", stay, patience)


def goes_on_counting(job: Job, frontier: Frontier, j: int) -> bool:
    """Say whether Candidate Distribution should still count pass j on every rank.

    Without a j from the user, it does while a pass is cheap and the subtrees are too coarse.
    """
    if job.execution.redistribute_at:
        return j < job.execution.redistribute_at
    sizes, counts = frontier.candidates(job.params), job.problem.first_level.counts
    columns = counts[frontier.branches()] / job.comm.size
    cost = (sizes * (1 + columns / tuning.COLUMNS_A_CANDIDATE)).sum()
    if job.params.method.subset_test or cost > tuning.CHEAP_CANDIDATES:
        return False
    return job.comm.size > 1 and _too_coarse(job, work_on_root(job, frontier), columns.sum())


def _too_coarse(job: Job, work: F64, columns: float) -> bool:
    """After another pass, every node would merge its own `columns`, and not every branch.

    Where those are many, that pays only if a node is more than a rank's whole share.
    """
    ranks = job.comm.size
    fine = work.sum() / ranks if columns > tuning.CHEAP_MERGING else task_size(work, ranks)
    return job.comm.from_root(lambda: bool(work.max() > max(fine, tuning.LEAST_TASK)))
