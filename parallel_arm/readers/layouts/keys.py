"""The keys that name the baskets of the long layout."""

from collections.abc import Iterable
from functools import reduce

import numpy as np

from parallel_arm.model.labels import Strings, copy_text, label_key, same_bytes
from parallel_arm.runtime.kernels import U8, kernel
from parallel_arm.runtime.kernels.machine import PADDING

JOINT = 0xFF
"""What stands between the parts of a key. UTF-8 never holds it."""


def joined_keys(columns: Iterable[Strings]) -> Strings:
    """Join key columns into one, which is empty where any is."""
    return reduce(_paired, columns)


def has_value(cells: Strings) -> np.ndarray:
    return cells.ends > cells.starts


def same_as_above(keys: Strings) -> np.ndarray:
    """Mark the rows that have a key, and the same one as the row before."""
    marks = np.zeros(keys.starts.size, np.uint8)
    _compare(keys, marks)
    return marks.view(bool)


def _paired(left: Strings, right: Strings) -> Strings:
    size = int((left.ends - left.starts).sum() + (right.ends - right.starts).sum())
    text = np.empty(size + left.starts.size + PADDING, np.uint8)
    pairs = Strings(text, np.empty_like(left.starts), np.empty_like(left.ends))
    _pair(left, right, pairs)
    return pairs


@kernel
def _pair(left: Strings, right: Strings, pairs: Strings) -> None:
    to = 0
    for row in range(left.starts.size):
        pairs.starts[row] = to
        if left.ends[row] > left.starts[row] and right.ends[row] > right.starts[row]:
            to = copy_text(pairs.text, to, left.text, left.starts[row], left.ends[row])
            pairs.text[to] = JOINT
            to = copy_text(pairs.text, to + 1, right.text, right.starts[row], right.ends[row])
        pairs.ends[row] = to


@kernel
def _compare(keys: Strings, marks: U8) -> None:
    text, starts, ends = keys
    for row in range(1, marks.size):
        start, above, size = starts[row], starts[row - 1], ends[row] - starts[row]
        if size and size == ends[row - 1] - above:
            if size < 8:
                own = label_key(text, start, start + size)
                marks[row] = own == label_key(text, above, above + size)
            else:
                marks[row] = same_bytes(text, start, text, above, size)
