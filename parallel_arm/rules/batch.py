"""Rules as columns."""

from typing import NamedTuple

import numpy as np

from parallel_arm.model.measures import Counts
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.arrays import joined, pack, unpack
from parallel_arm.runtime.kernels import I32

COUNT_FIELDS: tuple[str, ...] = ("count", "antecedent_count", "consequent_count")
WHOLE_FIELDS = (*COUNT_FIELDS, "similar", "old_count", "rank")
"""Every field of a result file that holds whole numbers."""
SCORE_FIELDS = ("old_count", "old_confidence", "old_lift", "change_p")


class Rules(NamedTuple):
    """A batch of rules. Every measure follows from the three counts and the transactions."""

    antecedents: Rows
    consequents: Rows
    counts: I32
    antecedent_counts: I32
    consequent_counts: I32

    @property
    def size(self) -> int:
        return self.counts.size

    @property
    def count_columns(self) -> tuple[I32, I32, I32]:
        return self.counts, self.antecedent_counts, self.consequent_counts

    def counts_in(self, transactions: int) -> Counts:
        both, a, c = (counts.astype(np.int64) for counts in self.count_columns)
        return Counts(both, a, c, transactions)

    @property
    def nbytes(self) -> int:
        return 4 * (5 * self.size + self.antecedents.items.size + self.consequents.items.size)

    @classmethod
    def join(cls, parts: "list[Rules]") -> "Rules":
        """Return a copy of the batches, one after the other."""
        columns = ((part.count_columns[at] for part in parts) for at in range(3))
        return cls(
            Rows.join([part.antecedents for part in parts]),
            Rows.join([part.consequents for part in parts]),
            *(joined(column, np.int32) for column in columns),
        )

    def pack(self) -> I32:
        return pack([*self.antecedents, *self.consequents, *self.count_columns])

    @classmethod
    def unpack(cls, packed: I32) -> "Rules":
        arrays = unpack(packed)
        return cls(Rows(*arrays[:2]), Rows(*arrays[2:4]), *arrays[4:])

    def take(self, which: np.ndarray) -> "Rules":
        """Return the rules at some indices."""
        return Rules(*(column.take(which) for column in self))  # type: ignore[arg-type]
