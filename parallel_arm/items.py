"""The frequent items, and the order in which they are numbered."""

from typing import NamedTuple

import numpy as np

from parallel_arm.jit import I32, I64


class Items(NamedTuple):
    """The frequent items, by number: the most frequent first, and ties by label."""

    labels: list[str]
    counts: I32
    transactions: int
    integer_labels: bool = False

    def marks(self, names: tuple[str, ...]) -> np.ndarray:
        """Return a byte for each item, set if it is named."""
        chosen = set(names)
        return np.fromiter((label in chosen for label in self.labels), np.uint8, len(self.labels))


def item_order(labels: list[str], counts: np.ndarray) -> I64:
    """Return the order in which items are numbered."""
    keys = list(map(_label_order, labels))
    by_label = np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)
    return by_label[np.argsort(-counts[by_label], kind="stable")]


def _label_order(label: str) -> tuple[bool, int, str]:
    """Sort whole numbers by value, and before all other labels."""
    is_number = label.isascii() and label.isdigit()
    return not is_number, len(label) if is_number else 0, label
