"""Pass 2 for the strategies that leave the transactions where they are.

The ranks form a grid. Rows rotate round each `ring`, whose ranks share out the branches, and
counts are summed `across` the rings. Count Distribution has rings of one rank, and Data
Distribution has a single ring.
"""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing

import numpy as np

from parallel_arm.arrays import even_ranges, ranges_of
from parallel_arm.comm import Comm
from parallel_arm.jit import I64
from parallel_arm.memory import MB
from parallel_arm.strategies.job import Job
from parallel_arm.transactions import Rows
from parallel_arm.ttree import pairs as counting
from parallel_arm.ttree.pairs import Pairs, triangle

_SMALL_TRIANGLE, _LARGEST_TRIANGLE = 1 << 22, 1 << 26


def is_sparse(job: Job) -> bool:
    """Say whether most pairs of frequent items never occur, so that a triangle would be waste."""
    worthwhile = min(job.pairs_in_rows // job.comm.size // 4, _LARGEST_TRIANGLE)
    return triangle(job.branches) > max(_SMALL_TRIANGLE, worthwhile)


def frequent_pairs(job: Job, ring: Comm, across: Comm) -> Pairs:
    """Return every frequent pair, on every rank."""
    job.site.meter.switch(2)
    if not job.pairs_in_rows:
        return Pairs.join([])
    parts = _by_lists(job, ring, across) if is_sparse(job) else _by_triangle(job, ring, across)
    pairs = Pairs.join(list(parts))
    return pairs.mirrored() if job.shape.guarded else pairs


def large_blocks(job: Job) -> list[list[int]]:
    """Group the blocks of rows as far as memory allows, which is what lists of pairs need."""
    sizes = [block.items.size for block in job.rows.blocks]
    return [list(range(*run)) for run in ranges_of(sizes, job.site.budget.block(1024 * MB) // 8)]


def joined_rows(job: Job, groups: list[list[int]]) -> Iterator[Rows]:
    return (job.rows.join(job.rows.blocks[index] for index in group) for group in groups)


def _by_triangle(job: Job, ring: Comm, across: Comm) -> Iterator[Pairs]:
    cells = np.arange(job.branches)
    for low, high in ranges_of(cells, job.site.budget.block(64 * MB) // 4 * ring.size):
        first, last = _share(cells, low, high, ring)
        with closing(_rotating(ring, job.rows, len(job.rows.blocks))) as blocks:
            counts = counting.count_triangle(blocks, first, last)
        job.site.meter.hold(2, counts.size, across.size)
        across.allreduce(counts)
        job.best_pair = max(job.best_pair, int(counts.max(initial=0)))
        pairs = across.from_root(
            lambda: counting.prune_triangle(counts, first, last, job.shape.min_count)  # noqa: B023
        )
        yield from ring.allgather(pairs)
        job.site.meter.tick("pass 2", triangle(high) / max(1, triangle(job.branches)))


def _by_lists(job: Job, ring: Comm, across: Comm) -> Iterator[Pairs]:
    """Each rank lists the pairs that occur, and adds up all lists for a share of the branches."""
    groups = large_blocks(job)
    visits = job.comm.allreduce(counting.count_visits(job.rows, job.branches))
    blocks_in_all = job.comm.sum(len(groups))
    listed = np.minimum(visits, np.arange(job.branches) * blocks_in_all) + 1
    # One block holds the global counts, so its list can leave out the infrequent pairs.
    least = job.shape.min_count if blocks_in_all == 1 else 1
    limit = job.site.budget.block(128 * MB) // 8 * job.comm.size * least
    for low, high in ranges_of(listed, limit):
        first, last = _share(listed, low, high, ring)
        wanted = np.zeros(job.branches, np.uint8)
        wanted[first:last] = 1
        with closing(_rotating(ring, joined_rows(job, groups), len(groups))) as blocks:
            tallies = counting.tally_pairs(blocks, wanted, False, least)
        job.site.meter.hold(2, triangle(last) - triangle(first), across.size)
        cuts = [first + start for start, _ in even_ranges(listed[first:last], across.size)[1:]]
        received = across.alltoall_arrays(counting.split_tallies(tallies, cuts))
        pairs = Pairs.join(across.allgather(counting.prune_tallies(received, job.shape.min_count)))
        yield from ring.allgather(pairs)
        job.site.meter.tick("pass 2", high / job.branches)


def _share(weights: I64, low: int, high: int, ring: Comm) -> tuple[int, int]:
    first, last = even_ranges(weights[low:high], ring.size)[ring.rank]
    return low + first, low + last


def _rotating(ring: Comm, own: Iterable[Rows], size: int) -> Generator[Rows, None, None]:
    """Pass the blocks of every rank in the ring by this one, a block from each at a time."""
    blocks = iter(own)
    if ring.size == 1:
        yield from blocks
        return
    for _ in range(max(ring.everyone.allgather(size))):
        with closing(ring.ring(next(blocks, Rows.join([])).pack())) as passing:
            yield from map(Rows.unpack, passing)
