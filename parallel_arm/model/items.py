"""The frequent items, and the order in which they are numbered."""

from typing import NamedTuple

import numpy as np

from parallel_arm.model.label_arrays import ordered
from parallel_arm.model.labels import Strings
from parallel_arm.runtime.kernels import I32, I64


class Items(NamedTuple):
    """The frequent items, by number: the most frequent first, and ties by label."""

    labels: list[str]
    counts: I32
    transactions: int
    integer_labels: bool = False
    similar: I64 | None = None
    """Under `--diverse`, how many other rules the kept rule that holds each item stands for.

    The rule phase fills it in before it writes a rule.
    """

    def with_families(self) -> "Items":
        return self._replace(similar=np.zeros(len(self.labels), np.int64))

    def marks(self, names: tuple[str, ...]) -> np.ndarray:
        """Return a byte for each item, set if it is named."""
        if not (chosen := set(names)):
            return np.zeros(len(self.labels), np.uint8)
        return np.fromiter((label in chosen for label in self.labels), np.uint8, len(self.labels))


def label_order(labels: list[str]) -> I64:
    """Order labels: whole numbers first, by value, and then the others by their characters."""
    return ordered(Strings.of(labels))


def item_order(labels: list[str], counts: np.ndarray) -> I64:
    """Order items by descending count, and ties by label."""
    return ordered(Strings.of(labels), counts)
