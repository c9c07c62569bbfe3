"""Rules as columns."""

from typing import NamedTuple

import numpy as np

from parallel_arm.arrays import joined
from parallel_arm.jit import I32
from parallel_arm.transactions import Rows

COUNT_FIELDS: tuple[str, ...] = ("count", "antecedent_count", "consequent_count")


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

    @property
    def nbytes(self) -> int:
        return 4 * (5 * self.size + self.antecedents.items.size + self.consequents.items.size)

    @classmethod
    def join(cls, parts: "list[Rules]") -> "Rules":
        """Return a copy of the batches, one after the other."""
        sides = (Rows.join([part[side] for part in parts]) for side in (0, 1))  # type: ignore[misc]
        counts = (joined((part[field] for part in parts), np.int32) for field in (2, 3, 4))  # type: ignore[misc]
        return cls(*sides, *counts)  # type: ignore[arg-type]

    def take(self, which: np.ndarray) -> "Rules":
        """Return the rules at some indices."""
        return Rules(*(column.take(which) for column in self))  # type: ignore[arg-type]
