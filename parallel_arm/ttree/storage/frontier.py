"""A tree that is still growing: what is settled, and the open nodes of its deepest level."""

from typing import NamedTuple

import numpy as np

from parallel_arm.model.parameters import SearchParameters
from parallel_arm.runtime.arrays import joined, offsets_of
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.ttree.storage.groups import BRANCH, DEPTH, SIZE


class Frontier(NamedTuple):
    """Open node `n` is member `position[n]` of the group at `groups[group[n]]`.

    Its subtree belongs before `entries[hole[n]]`. A group's record ends with the path to it: the
    bit-matrix row of each ancestor below the branch. Nodes are in depth-first order, so any run
    of them is a frontier too.
    """

    entries: I64
    groups: I32
    group: I64
    position: I32
    hole: I64

    @property
    def nodes(self) -> int:
        return self.group.size

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    @property
    def level(self) -> int:
        """The size of the open nodes' candidates."""
        return int(self.groups[self.group[0] + DEPTH]) + 2

    def branches(self) -> I32:
        """Return each open node's branch."""
        return self.groups[self.group + BRANCH]

    def branch_range(self) -> tuple[int, int]:
        first, last = self.groups[self.group[[0, -1]] + BRANCH].tolist()
        return first, last + 1

    def candidates(self, params: SearchParameters) -> I32:
        """Return each open node's number of candidates."""
        return self.groups[self.group + SIZE] if params.target.guards else self.position

    def cut(self, first: int, last: int, entries: tuple[int, int] | None = None) -> "Frontier":
        """Return a run of nodes, with the entries from its first hole to the next run's."""
        start, end = entries or (self.entry_before(first), self.entry_before(last))
        group = self.group[first:last]
        low = high = 0
        if group.size:
            after = np.searchsorted(self.group, group[-1], "right")
            low, high = group[0], self.group[after] if after < self.nodes else self.groups.size
        return Frontier(
            self.entries[start:end],
            self.groups[low:high],
            group - low,
            self.position[first:last],
            self.hole[first:last] - start,
        )

    def entry_before(self, node: int) -> int:
        """Return where the entries are divided when the nodes are."""
        return 0 if node == 0 else int(self.hole[node]) if node < self.nodes else self.entries.size

    @classmethod
    def join(cls, parts: "list[Frontier]") -> "Frontier":
        if len(parts) == 1:
            return parts[0]
        group_starts = offsets_of([part.groups.size for part in parts])
        entry_starts = offsets_of([part.entries.size for part in parts])
        return cls(
            joined((part.entries for part in parts), np.int64),
            joined((part.groups for part in parts), np.int32),
            joined((p.group + at for p, at in zip(parts, group_starts, strict=False)), np.int64),
            joined((part.position for part in parts), np.int32),
            joined((p.hole + at for p, at in zip(parts, entry_starts, strict=False)), np.int64),
        )
