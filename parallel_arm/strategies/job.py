"""What every strategy starts from, and the serial steps that they all take."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from parallel_arm.arrays import offsets_of
from parallel_arm.comm import Comm
from parallel_arm.errors import LimitError
from parallel_arm.forest import Forest
from parallel_arm.jit import I32, I64, U8
from parallel_arm.memory import MB
from parallel_arm.options import Execution
from parallel_arm.site import Site
from parallel_arm.transactions import RowStore
from parallel_arm.ttree import growth, textbook
from parallel_arm.ttree.counting import EVERY_CANDIDATE, count_level
from parallel_arm.ttree.entries import DEEPEST, TOO_DEEP
from parallel_arm.ttree.frontier import Frontier
from parallel_arm.ttree.groups import Shape
from parallel_arm.ttree.matrices import Matrices, Members
from parallel_arm.ttree.pairs import Pairs, count_visits
from parallel_arm.ttree.projection import Projection, project


class Level(NamedTuple):
    """The candidates of a frontier."""

    frontier: Frontier
    sizes: I32
    """Each open node's counters."""
    weights: np.ndarray
    """Each open node's candidates: fewer than its counters, if the subset test is applied."""
    allowed: U8

    def cut(self, first: int, last: int) -> "Level":
        start = int(self.sizes[:first].sum()) if self.allowed.size else 0
        sizes = self.sizes[first:last]
        allowed = self.allowed[start : start + int(sizes.sum())]
        return Level(self.frontier.cut(first, last), sizes, self.weights[first:last], allowed)


@dataclass
class Job:
    site: Site
    execution: Execution
    shape: Shape
    top: growth.Top
    rows: RowStore
    """This rank's sorted rows of item numbers."""
    transactions: int
    """How many transactions all ranks count."""
    pairs_in_rows: int
    """How many pairs all ranks' rows hold, counting repeats."""
    pending: U8
    """Marks the branches that no checkpoint has."""
    forest: Forest
    textbook: bool
    record: dict[str, Any] = field(default_factory=dict)
    """What the strategy chose and saw, for the stats."""
    updates: int = 0
    """Under `textbook`, the support that this rank added to candidates from pass 3 on."""
    best_pair: int = 0
    """The highest count of a pair that this rank saw."""

    @property
    def comm(self) -> Comm:
        return self.site.comm

    @property
    def branches(self) -> int:
        return self.top.counts.size

    @cached_property
    def branch_items(self) -> I64:
        """How many items all ranks' rows hold for each branch. The first use is collective."""
        visits = count_visits(self.rows, self.branches, self.shape.guarded)
        return self.comm.allreduce(visits) + self.top.counts

    def plant(self, pairs: Pairs) -> tuple[Frontier, Projection]:
        """Grow the first two levels, and turn this rank's rows into their bit matrices."""
        self.site.meter.switch("project")
        frontier, members = growth.plant(self.top, self.pending, pairs, self.shape)
        segment_bytes = min(self.site.budget.room // 5, 512 * MB)
        projection = project(self.rows, members, self.shape.guarded, segment_bytes)
        self.record["matrix_bytes"] = self.comm.sum(int(projection.branch_bytes().sum()))
        return frontier, projection

    def level(self, frontier: Frontier, members: Members) -> Level:
        """Begin a pass: derive its candidates, as every rank does alike."""
        if frontier.level > DEEPEST:
            raise LimitError(TOO_DEEP)
        self.site.meter.switch(frontier.level)
        sizes = frontier.candidates(self.shape)
        if not self.textbook:
            return Level(frontier, sizes, sizes, EVERY_CANDIDATE)
        size = 3 * frontier.nbytes + 6 * int(sizes.sum())
        self.site.budget.require(size, f"pass {frontier.level} under --textbook")
        allowed = textbook.subset_test(frontier, members, self.shape)
        return Level(frontier, sizes, np.diff(offsets_of(allowed)[offsets_of(sizes)]), allowed)

    def count(self, level: Level, blocks: Iterable[Matrices], copies: int = 1) -> I32:
        """Count a level's candidates, which `copies` ranks hold, in some transactions."""
        counts = np.zeros(int(level.sizes.sum()), np.int32)
        for matrices in blocks:
            count_level(level.frontier, matrices, self.shape, level.allowed, counts)
        if level.frontier.nodes:
            self.site.meter.hold(level.frontier.level, int(level.weights.sum()), copies)
        if self.textbook:
            self.updates += int(counts.sum())
        return counts

    def note_candidates(self, candidates: I64) -> None:
        """Note the candidates of each size that this rank counted without the others."""
        for level in np.flatnonzero(candidates).tolist():
            self.site.meter.hold(level, candidates[level])

    def keep_frequent(self, level: Level, counts: I32) -> Frontier:
        """Prune and grow a level that this rank has the global counts of."""
        verdict = growth.prune(counts, self.shape.min_count)
        return growth.grow(level.frontier, counts, verdict, self.shape)
