"""The serial steps of a pass: derive a level's candidates, count them, and keep the frequent."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from parallel_arm.errors import LimitError
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.kernels import I32, U8
from parallel_arm.strategies.steps.job import Job
from parallel_arm.ttree.counting.support import EVERY_CANDIDATE, count_level
from parallel_arm.ttree.search.growth import grow, prune
from parallel_arm.ttree.search.textbook import subset_test
from parallel_arm.ttree.storage.entries import DEEPEST, TOO_DEEP
from parallel_arm.ttree.storage.frontier import Frontier
from parallel_arm.ttree.storage.matrices import Matrices, Members


class Level(NamedTuple):
    """The candidates of a frontier."""

    frontier: Frontier
    sizes: I32
    """Each open node's counters."""
    weights: np.ndarray
    """Each open node's candidates: fewer than its counters, if the subset test is applied."""
    allowed: U8
    members: Members

    def cut(self, first: int, last: int) -> "Level":
        start = int(self.sizes[:first].sum()) if self.allowed.size else 0
        sizes = self.sizes[first:last]
        allowed = self.allowed[start : start + int(sizes.sum())]
        return Level(
            self.frontier.cut(first, last), sizes, self.weights[first:last], allowed, self.members
        )


def candidates(job: Job, frontier: Frontier, members: Members) -> Level:
    """Begin a pass, as every rank does alike."""
    if frontier.level > DEEPEST:
        raise LimitError(TOO_DEEP)
    job.context.meter.switch(frontier.level)
    sizes = frontier.candidates(job.params)
    if not job.params.method.subset_test:
        return Level(frontier, sizes, sizes, EVERY_CANDIDATE, members)
    size = 3 * frontier.nbytes + 6 * int(sizes.sum())
    job.context.budget.require(size, f"pass {frontier.level} under --textbook")
    allowed = subset_test(frontier, members, job.params)
    return Level(frontier, sizes, np.diff(offsets_of(allowed)[offsets_of(sizes)]), allowed, members)


def count_support(job: Job, level: Level, blocks: Iterable[Matrices], copies: int = 1) -> I32:
    """Count a level's candidates, which `copies` ranks hold, in some transactions."""
    counts = np.zeros(int(level.sizes.sum()), np.int32)
    for matrices in blocks:
        count_level(level.frontier, matrices, job.params, level.allowed, counts)
    if level.frontier.nodes:
        job.context.meter.hold(level.frontier.level, int(level.weights.sum()), copies)
    if job.params.method.counters:
        job.notes.updates += int(counts.sum())
    return counts


def keep_frequent(job: Job, level: Level, counts: I32) -> Frontier:
    """Prune and grow a level that this rank has the global counts of."""
    return grow(level.frontier, counts, prune(counts, job.params.min_count), job.params)
