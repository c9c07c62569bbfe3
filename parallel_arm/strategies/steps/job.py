"""What a strategy is given, besides this rank's rows."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from parallel_arm.global_tree.chunks import LocalTree
from parallel_arm.model.options import Execution
from parallel_arm.model.parameters import SearchParameters
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import U8
from parallel_arm.ttree.search.growth import FirstLevel


class Problem(NamedTuple):
    """What pass 1 has left to do. It is the same on every rank."""

    params: SearchParameters
    first_level: FirstLevel
    transactions: int
    pairs_in_rows: int
    """How many pairs all ranks' rows hold, counting repeats."""
    pending: U8
    """Marks the branches that no checkpoint has."""


@dataclass(eq=False, repr=False)
class Notes:
    """What a strategy chose and saw on this rank."""

    record: dict[str, Any] = field(default_factory=dict)
    updates: int = 0
    """For Apriori-T's counters: the support that was added to candidates from pass 3 on."""
    best_pair: int = 0


class Job(NamedTuple):
    """A strategy reads the first three, and fills the last two."""

    context: RunContext
    execution: Execution
    problem: Problem
    tree: LocalTree
    notes: Notes

    @property
    def comm(self) -> Comm:
        return self.context.comm

    @property
    def params(self) -> SearchParameters:
        return self.problem.params

    @property
    def branches(self) -> int:
        return self.problem.pending.size
