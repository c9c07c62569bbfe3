"""Candidate Distribution from pass 2, for sparse data: the ranks exchange rows, and no matrices."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import starmap
from typing import NamedTuple

import numpy as np

from parallel_arm.errors import LimitError
from parallel_arm.global_tree.chunks import Unit
from parallel_arm.model import tuning
from parallel_arm.model.transactions import Rows, RowStore
from parallel_arm.runtime.arrays import marks_of, offsets_of, ranges_of
from parallel_arm.runtime.comm.stealing import claimed
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.runtime.memory import MB
from parallel_arm.strategies.steps.choices import (
    BYTES_A_ROW_ITEM,
    MOST_ROW_ITEMS,
    ROW_SHARE,
    row_room,
)
from parallel_arm.strategies.steps.job import Job
from parallel_arm.strategies.steps.scheduling import assign
from parallel_arm.strategies.steps.tasks import branch_runs
from parallel_arm.ttree.counting.occurrences import Inverter
from parallel_arm.ttree.counting.repeats import without_repeats
from parallel_arm.ttree.counting.trimming import scatter, trim
from parallel_arm.ttree.search.from_rows import RowMiner

BranchRun = tuple[int, int]

_SCATTER_BYTES = 16 * MB


class _Batch(NamedTuple):
    """Runs whose rows are inverted together. Without `rows`, they are picked from the store."""

    runs: list[BranchRun]
    rows: Rows | None = None
    is_stolen: bool = False


class _Claim(NamedTuple):
    run: BranchRun
    batch: _Batch


def mine(job: Job, rows: RowStore, items: I64) -> None:
    """Assign whole branches before any pair is counted, and mine them from their rows."""
    job.notes.record["redistribute_at"] = 2
    job.context.meter.switch("redistribute")
    largest = int(items.max(initial=0))
    job.context.budget.require(largest * BYTES_A_ROW_ITEM, "the largest branch's rows", ROW_SHARE)
    if largest > MOST_ROW_ITEMS:
        raise LimitError("a branch has too many rows for --redistribute-at 2. Leave that out.")
    runs, rows = _assign_rows(job, rows, items + 1)
    job.context.meter.switch(2)

    check_size = partial(
        job.context.budget.require, purpose="the copies of a branch's rows", share=ROW_SHARE
    )
    miner = RowMiner(job.params, job.problem.first_level, largest, check_size)
    ends = offsets_of(items)
    whole = rows.take_all() if rows.items <= row_room(job) else None

    def load(claim: _Claim) -> float:
        return (ends[claim.run[1]] - ends[claim.run[0]]) / row_room(job)

    def rows_of(runs: list[BranchRun]) -> Rows:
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
        batches = [_Batch(runs[start:end]) for start, end in ranges_of(loads, row_room(job))]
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


def _assign_rows(job: Job, own: RowStore, work: I64) -> tuple[list[BranchRun], RowStore]:
    """Assign runs of branches. Return this rank's, and in place of its rows those they need."""
    comm = job.comm
    most = min(
        max(work.sum() / (tuning.TASKS_A_RANK * comm.size), tuning.LEAST_ROW_TASK), row_room(job)
    )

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
