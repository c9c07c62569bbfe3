"""Pass 2: find the frequent pairs.

Where transactions stay with their rank, the ranks form a grid. Rows rotate round each `ring`,
whose ranks share out the branches, and counts are summed `across` the rings. Count Distribution
has rings of one rank, and Data Distribution has a single ring.
"""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing

import numpy as np

from parallel_arm.model.parameters import Target
from parallel_arm.model.transactions import Rows, RowStore
from parallel_arm.runtime.arrays import even_ranges, marks_of, ranges_of
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.kernels import I64, U8
from parallel_arm.runtime.memory import MB
from parallel_arm.strategies.steps.choices import is_sparse
from parallel_arm.strategies.steps.job import Job
from parallel_arm.ttree.counting import pairs as counting
from parallel_arm.ttree.counting.pairs import Pairs, triangle
from parallel_arm.ttree.counting.projection import Projection, project
from parallel_arm.ttree.search.growth import grow_pairs
from parallel_arm.ttree.storage.frontier import Frontier

_BYTES_A_PAIR = 64
"""What a frequent pair takes as an open node, and while work is planned."""


def second_pass(job: Job, rows: RowStore, ring: Comm, across: Comm) -> tuple[Frontier, Projection]:
    """Grow the first two levels, and empty this rank's rows into their bit matrices."""
    problem, pairs = job.problem, _frequent_pairs(job, rows, ring, across)
    job.context.meter.switch("project")
    frontier, members = grow_pairs(problem.first_level, problem.pending, pairs, job.params)
    segment_bytes = min(job.context.budget.room // 5, 512 * MB)
    projection = project(rows, members, job.params.target, segment_bytes)
    job.notes.record["matrix_bytes"] = job.comm.sum(int(projection.branch_bytes().sum()))
    return frontier, projection


def _frequent_pairs(job: Job, rows: RowStore, ring: Comm, across: Comm) -> Pairs:
    """Return every frequent pair, on every rank."""
    job.context.meter.switch(2)
    if not job.problem.pairs_in_rows:
        return Pairs.join([])
    parts = (_by_lists if is_sparse(job) else _by_triangle)(job, rows, ring, across)
    kept, size = [], 0
    for part in parts:
        kept.append(part)
        size += part.keys.size * (1 + job.params.target.guards) * _BYTES_A_PAIR
        job.context.budget.require(size, "holding the frequent pairs")
    return Pairs.join(kept).mirrored() if job.params.target.guards else Pairs.join(kept)


def _by_triangle(job: Job, rows: RowStore, ring: Comm, across: Comm) -> Iterator[Pairs]:
    cells = np.arange(job.branches)
    for low, high in ranges_of(cells, job.context.budget.block(64 * MB) // 4 * ring.size):
        first, last = _share(cells, low, high, ring)
        with closing(rotating(ring, rows, len(rows.blocks))) as blocks:
            counts = counting.count_triangle(blocks, first, last)
        job.context.meter.hold(2, counts.size, across.size)
        across.allreduce(counts)
        job.notes.best_pair = max(job.notes.best_pair, int(counts.max(initial=0)))
        pairs = across.from_root(
            lambda: counting.prune_triangle(counts, first, last, job.params.min_count)  # noqa: B023
        )
        yield from ring.allgather(pairs)
        job.context.meter.tick("pass 2", triangle(high) / max(1, triangle(job.branches)))


def _by_lists(job: Job, rows: RowStore, ring: Comm, across: Comm) -> Iterator[Pairs]:
    """Each rank lists the pairs that occur, and adds up all lists for a share of the branches."""
    groups = _large_blocks(job, rows)
    visits = job.comm.allreduce(counting.count_visits(rows, job.branches, Target())) + 1
    blocks_in_all = job.comm.sum(len(groups))
    for low, high in _list_ranges(job, visits, blocks_in_all):
        first, last = _share(visits, low, high, ring)
        joined = (rows.join(rows.blocks[start:end]) for start, end in groups)
        with closing(rotating(ring, joined, len(groups))) as blocks:
            tallies = _tally(job, blocks, marks_of([(first, last)], job.branches), blocks_in_all)
        job.context.meter.hold(2, triangle(last) - triangle(first), across.size)
        cuts = [first + start for start, _ in even_ranges(visits[first:last], across.size)[1:]]
        received = across.alltoall_arrays(counting.split_tallies(tallies, cuts))
        pairs = Pairs.join(across.allgather(counting.prune_tallies(received, job.params.min_count)))
        yield from ring.allgather(pairs)
        job.context.meter.tick("pass 2", high / job.branches)


def _large_blocks(job: Job, rows: RowStore) -> list[tuple[int, int]]:
    """Group the blocks of rows as far as memory allows, as a pair is listed once in each."""
    sizes = [block.items.size for block in rows.blocks]
    return ranges_of(sizes, job.context.budget.block(1024 * MB) // 8)


def _list_ranges(job: Job, visits: I64, blocks: int) -> list[tuple[int, int]]:
    """Cut the branches so that the lists of one range fit the ranks' budgets."""
    if blocks == 1:
        return [(0, job.branches)]
    listed = np.minimum(visits, job.branches * blocks)
    return ranges_of(listed, job.context.budget.block(256 * MB) // 8 * job.comm.size)


def _tally(job: Job, blocks: Iterable[Rows], wanted: U8, blocks_in_all: int) -> I64:
    """A single block has the global counts, so its list can leave out the infrequent pairs."""
    least, each = (job.params.min_count, _BYTES_A_PAIR) if blocks_in_all == 1 else (1, 16)

    def check(size: int) -> None:
        job.comm.poll()
        job.context.budget.require(size * each, "holding the frequent pairs")

    return counting.tally_pairs(blocks, wanted, least, check)


def _share(weights: I64, low: int, high: int, ring: Comm) -> tuple[int, int]:
    first, last = even_ranges(weights[low:high], ring.size)[ring.rank]
    return low + first, low + last


def rotating(ring: Comm, own: Iterable[Rows], size: int) -> Generator[Rows, None, None]:
    """Pass the blocks of every rank in the ring by this one, a block from each at a time."""
    if ring.size == 1:
        yield from own
        return
    for rows in ring.in_step(own, size, Rows.empty()):
        with closing(ring.ring(rows.pack())) as passing:
            yield from map(Rows.unpack, passing)
