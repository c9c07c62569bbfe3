"""Candidate Distribution from pass 2, for sparse data: the ranks exchange rows, and no matrices."""

import numpy as np

from parallel_arm.arrays import marks_of, offsets_of, ranges_of
from parallel_arm.errors import LimitError
from parallel_arm.forest import Unit
from parallel_arm.jit import I64, U8
from parallel_arm.strategies.dealing import TASKS_A_RANK, deal
from parallel_arm.strategies.job import Job
from parallel_arm.strategies.second_pass import is_sparse
from parallel_arm.strategies.tasks import branch_runs
from parallel_arm.transactions import Rows, RowStore
from parallel_arm.ttree.from_rows import RowMiner, cost_by_bits, cost_by_rows
from parallel_arm.ttree.occurrences import Inverter
from parallel_arm.ttree.recode import trim

Run = tuple[int, int]

_LEAST_WORK = 2e4
_BYTES_AN_ITEM, _SHARE = 16, 0.25
_MOST_ITEMS = 1 << 30
_MATRIX_OVERHEAD = 3
"""Matrices must also be built and moved, and real items have more partners than chance gives."""


def reason_for_rows(job: Job) -> str | None:
    """Say why rows suit a job better than bit matrices, if they do. This is collective."""
    if job.textbook:
        return None
    if is_sparse(job):
        reason = f"most pairs of the {job.branches:,} frequent items never occur"
    elif _rows_count_faster(job):
        reason = "many pairs are frequent, but each is in few transactions"
    else:
        return None
    return reason if job.branch_items.max(initial=0) <= _room(job) else None


def mine(job: Job) -> None:
    """Deal out whole branches before any pair is counted, and mine them from their rows."""
    job.record["redistribute_at"] = 2
    job.site.meter.switch(2)
    items = job.branch_items
    largest = int(items.max(initial=0))
    job.site.budget.require(largest * _BYTES_AN_ITEM, "the largest branch's rows", _SHARE)
    if largest > _MOST_ITEMS:
        raise LimitError("a branch has too many rows for --redistribute-at 2. Leave that out.")
    runs = _deal_rows(job, items + 1)

    miner, done = RowMiner(job.shape, job.top, largest), 0
    loads = [int(items[first:last].sum()) for first, last in runs]
    rounds = ranges_of(loads, _room(job)) if job.rows.items > _room(job) else [(0, len(runs))]
    for start, end in rounds:
        wanted = marks_of(runs[start:end], job.branches)
        found = Inverter(wanted, job.shape.guarded)(_rows_of(job, wanted, len(rounds) == 1))
        for first, last in runs[start:end]:
            with job.forest.writing(Unit(first, last)) as write:
                miner.mine(found, first, last, write)
            done += 1
            job.site.meter.tick("mining", done / len(runs))
    job.count_alone(miner.candidates)


def _rows_count_faster(job: Job) -> bool:
    """Compare the costs of pass 3, as they would be if the items were independent."""
    counts, rows = job.top.counts.astype(float), job.transactions
    partners = np.searchsorted(-counts, -job.shape.min_count * rows / counts, "right")
    opened = np.minimum(partners, np.arange(counts.size))
    members = partners if job.shape.guarded else opened
    lengths = offsets_of(counts / rows, float)
    share = 1 if job.shape.guarded else 0.5
    pairs = counts * lengths[opened] * lengths[members] * share
    by_rows = cost_by_rows(counts * lengths[members], pairs).sum() + 4 * job.pairs_in_rows
    by_bits = (cost_by_bits(opened * members * share, counts) + members * counts / 8).sum()
    return bool(by_rows < _MATRIX_OVERHEAD * by_bits)


def _room(job: Job) -> int:
    """Return how many items of rows a rank may mine at once."""
    return min(int(job.site.budget.room * _SHARE) // _BYTES_AN_ITEM, _MOST_ITEMS)


def _deal_rows(job: Job, work: I64) -> list[Run]:
    """Deal out runs of branches, and replace the job's rows by those that its own runs need."""
    comm = job.comm
    most = min(max(work.sum() / (TASKS_A_RANK * comm.size), _LEAST_WORK), _room(job))
    runs = branch_runs(work / most, job.pending)
    dealt = deal([work[first:last].sum() for first, last in runs], comm.size)
    hands = [[runs[task] for task in hand] for hand in dealt]
    if comm.size > 1:
        wanted = [marks_of(hand, job.branches) for hand in hands]
        rounds = max(comm.allgather(len(job.rows.blocks)))
        blocks, job.rows = job.rows.drain(), RowStore(job.site.shelf)
        for _ in range(rounds):
            rows = next(blocks, Rows.join([]))
            outgoing = [trim(rows, marks, job.shape.guarded).pack() for marks in wanted]
            for packed in comm.alltoall_arrays(outgoing):
                job.rows.append(Rows.unpack(packed), job.branches)
    return hands[comm.rank]


def _rows_of(job: Job, wanted: U8, all_at_once: bool) -> Rows:
    if not all_at_once:
        return Rows.join([trim(rows, wanted, job.shape.guarded) for rows in job.rows])
    blocks, job.rows.blocks = job.rows.blocks, []
    return job.rows.join(blocks)
