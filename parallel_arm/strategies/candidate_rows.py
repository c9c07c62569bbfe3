"""Candidate Distribution from pass 2, for sparse data: the ranks exchange rows, and no matrices."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import starmap
from typing import NamedTuple

import numpy as np

from parallel_arm.errors import LimitError
from parallel_arm.global_tree.chunks import Unit
from parallel_arm.model.transactions import Rows, RowStore
from parallel_arm.runtime.arrays import marks_of, offsets_of, ranges_of
from parallel_arm.runtime.comm.stealing import claimed
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.runtime.memory import MB
from parallel_arm.strategies.steps.job import Job
from parallel_arm.strategies.steps.scheduling import TASKS_A_RANK, assign
from parallel_arm.strategies.steps.second_pass import is_sparse
from parallel_arm.strategies.steps.tasks import branch_runs
from parallel_arm.ttree.counting.occurrences import Inverter
from parallel_arm.ttree.counting.pairs import count_visits
from parallel_arm.ttree.counting.repeats import without_repeats
from parallel_arm.ttree.counting.trimming import scatter, trim
from parallel_arm.ttree.search.costs import tree_suits_rows

Run = tuple[int, int]

_LEAST_WORK = 2e4
_BYTES_AN_ITEM, _SHARE = 32, 0.4
"""An item takes 12 bytes with its span, and up to 20 in the miner's copy of its branch."""
_MOST_ITEMS = 1 << 30
_MOST_EXCESS = 8
_FEW_BRANCHES = 32
_KEY_ITEMS, _MANY_REPEATS = 64, 4
_SCATTER_BYTES = 16 * MB


class _Batch(NamedTuple):
    """Runs whose rows are inverted together. Without `rows`, they are picked from the store."""

    runs: list[Run]
    rows: Rows | None = None
    is_stolen: bool = False


class _Claim(NamedTuple):
    run: Run
    batch: _Batch


def count_branch_items(job: Job, rows: RowStore) -> I64:
    """Return how many items all ranks' rows hold for each branch. This is collective."""
    visits = count_visits(rows, job.branches, job.params.target)
    return (job.comm.allreduce(visits) + job.problem.first_level.counts) * job.problem.pending


def case_for_rows(job: Job, rows: RowStore) -> tuple[str, I64] | None:
    """If rows suit a job better than bit matrices, say why, with each branch's items.

    This is collective.
    """
    if job.params.method.subset_test:
        return None
    counts, universal = job.problem.first_level
    if is_sparse(job):
        reason = f"most pairs of the {job.branches:,} frequent items never occur"
    elif 0 < _FEW_BRANCHES * counts[job.problem.pending > 0].sum() < counts[universal:].sum():
        reason = "few branches are left to mine, so most pairs need no count"
    elif tree_suits_rows(counts, job.problem.transactions, job.problem.pairs_in_rows, job.params):
        reason = "many pairs are frequent, but each is in few transactions"
    elif _repeats_pay(job, rows):
        reason = "most transactions repeat others, and only rows can have weights"
    else:
        return None
    # Rows that do not fit are scanned once for each run of branches that does.
    items = count_branch_items(job, rows)
    received = min(int(counts.sum()), int(items.sum()) // job.comm.size)
    fits = items.max(initial=0) <= _room(job) and received <= _MOST_EXCESS * _room(job)
    return (reason, items) if fits else None


def _repeats_pay(job: Job, rows: RowStore) -> bool:
    """Judge by each rank's first block. This is collective.

    With few items, or long rows, the search of a matrix merges them better, and is shared more
    evenly. A row goes to the owner of each of its items, so it must be short or the ranks few.
    """
    length = job.problem.first_level.counts.sum() / max(job.problem.transactions, 1)
    if job.branches <= _KEY_ITEMS or 8 * length > job.branches or min(length, job.comm.size) > 8:
        return False
    first = next(iter(rows), Rows.empty())
    return 2 * job.comm.sum(without_repeats(first, _MANY_REPEATS)[1].size > 0) > job.comm.size


def mine(job: Job, rows: RowStore, items: I64) -> None:
    """Assign whole branches before any pair is counted, and mine them from their rows."""
    from parallel_arm.ttree.search.from_rows import RowMiner

    job.notes.record["redistribute_at"] = 2
    job.context.meter.switch("redistribute")
    largest = int(items.max(initial=0))
    job.context.budget.require(largest * _BYTES_AN_ITEM, "the largest branch's rows", _SHARE)
    if largest > _MOST_ITEMS:
        raise LimitError("a branch has too many rows for --redistribute-at 2. Leave that out.")
    runs, rows = _assign_rows(job, rows, items + 1)
    job.context.meter.switch(2)

    check_size = partial(
        job.context.budget.require, purpose="the copies of a branch's rows", share=_SHARE
    )
    miner, ends = (
        RowMiner(job.params, job.problem.first_level, largest, check_size),
        offsets_of(items),
    )
    whole = rows.take_all() if rows.items <= _room(job) else None

    def load(claim: _Claim) -> float:
        return (ends[claim.run[1]] - ends[claim.run[0]]) / _room(job)

    def rows_of(runs: list[Run]) -> Rows:
        """A thief may ask in the middle of a scan, so each scan has its own buffer."""
        wanted, blocks = marks_of(runs, job.branches), [whole] if whole else rows.view()
        return Rows.join([trim(block, wanted, job.params.target) for block in blocks])

    def export(claims: list[_Claim]) -> list[_Claim]:
        runs = [claim.run for claim in claims if not claim.batch.is_stolen]
        batch = _Batch(runs, rows_of(runs) if runs else None, is_stolen=True)
        return [claim if claim.batch.is_stolen else _Claim(claim.run, batch) for claim in claims]

    if whole:
        batches = [_Batch(runs, whole)]
    else:
        loads = [ends[last] - ends[first] for first, last in runs]
        batches = [_Batch(runs[start:end]) for start, end in ranges_of(loads, _room(job))]
    own, current = [_Claim(run, batch) for batch in batches for run in batch.runs], None
    inverting = mining = 0.0

    def kept() -> float:
        """A theft takes another scan of the rows, so it must save more time than that took."""
        return 2 * inverting * done / mining if mining else 0

    with claimed(job.comm, own, export, job.execution.is_dynamic, load, kept=kept) as claims:
        for done, ((first, last), batch) in enumerate(claims, 1):
            began = time.process_time()
            if batch is not current:
                found = None  # so that two batches are never held at once
                invert = Inverter(marks_of(batch.runs, job.branches), job.params.target)
                current, found = batch, invert(*without_repeats(batch.rows or rows_of(batch.runs)))
                inverting, began = time.process_time() - began, time.process_time()
            assert found
            with job.tree.writing(Unit(first, last)) as write:
                miner.mine(found, first, last, write)
            mining += time.process_time() - began
            job.context.meter.tick("mining", done / max(done, len(runs)))
    job.context.meter.hold_each(miner.candidates)


def _room(job: Job) -> int:
    """Return how many items of rows a rank may mine at once."""
    return min(int(job.context.budget.room * _SHARE) // _BYTES_AN_ITEM, _MOST_ITEMS)


def _assign_rows(job: Job, own: RowStore, work: I64) -> tuple[list[Run], RowStore]:
    """Assign runs of branches. Return this rank's, and in place of its rows those they need."""
    comm = job.comm
    most = min(max(work.sum() / (TASKS_A_RANK * comm.size), _LEAST_WORK), _room(job))

    def plan() -> tuple[I64, I32]:
        runs = np.array(branch_runs(work / most, job.problem.pending), np.int64).reshape(-1, 2)
        return runs, assign(np.diff(offsets_of(work)[runs]).ravel(), comm.size)

    runs, ranks = comm.from_root(plan)
    mine = [(first, last) for first, last in runs[ranks == comm.rank].tolist()]
    if comm.size == 1:
        return mine, own
    owners = np.full(job.branches, -1, np.int32)
    owners[job.problem.pending > 0] = np.repeat(ranks, np.diff(runs).ravel())
    received, limit = RowStore(job.context.spill), job.context.budget.block(_SCATTER_BYTES) // 4

    def parts() -> Iterator[Rows]:
        for rows in own.drain():
            lengths = np.diff(rows.offsets).astype(np.int64)
            yield from starmap(rows.cut, ranges_of(lengths * np.minimum(lengths, comm.size), limit))

    waiting = parts()
    while comm.sum((rows := next(waiting, None)) is not None):
        outgoing = scatter(rows or Rows.empty(), owners, comm.size, job.params.target)
        messages = comm.alltoall_arrays([part.pack() for part in outgoing])
        received.append(Rows.join(list(map(Rows.unpack, messages))), job.branches)
    return mine, received
