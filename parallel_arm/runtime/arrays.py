"""Small NumPy idioms that several modules share."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from parallel_arm.errors import LimitError

_PAGE = 4096


def aligned(size: int, dtype: Any, zeroed: bool = False) -> Any:
    """Return an array that starts on a cache line, where vectors load fastest."""
    length = int(size) * np.dtype(dtype).itemsize
    raw = (np.zeros if zeroed else np.empty)(length + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + length].view(dtype)


def offsets_of(sizes: Any, dtype: Any = np.int64) -> Any:
    """Return where each of some consecutive parts starts, and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, dtype)
    np.cumsum(sizes, out=offsets[1:])
    if offsets.itemsize < 8 and (total := np.add.reduce(sizes, dtype=np.int64)) != offsets[-1]:
        raise LimitError(
            f"a block would hold {total:,} items or bytes of labels, and the most is "
            f"{np.iinfo(dtype).max:,}. Use more ranks, shorter labels or a higher support."
        )
    return offsets


def joined(parts: Iterable[np.ndarray], dtype: Any) -> Any:
    """Concatenate flat arrays, of which there may be none."""
    return np.concatenate([np.empty(0, dtype), *parts], dtype=dtype)


def distinct(numbers: Any) -> Any:
    """Return the distinct numbers, ascending. Without counts, NumPy would first import `ma`."""
    return np.unique(numbers, return_counts=True)[0]


def runs_of(marks: np.ndarray) -> list[list[int]]:
    """Return the start and end of each run of marked elements."""
    edges = np.flatnonzero(np.diff(marks.astype(np.int8), prepend=0, append=0))
    return edges.reshape(-1, 2).tolist()


def marks_of(runs: Iterable[tuple[int, int]], size: int) -> Any:
    """Return a byte for each element, which is 1 inside the runs."""
    marks = np.zeros(size, np.uint8)
    for first, last in runs:
        marks[first:last] = 1
    return marks


def pack(arrays: Sequence[np.ndarray]) -> Any:
    """Return int32 arrays as one, to store or to send."""
    return joined([np.array([len(arrays), *map(len, arrays)], np.int32), *arrays], np.int32)


def unpack(packed: np.ndarray) -> list[Any]:
    body = packed[1 + packed[0] :]
    return [body[start:end] for start, end in pairwise(offsets_of(packed[1 : 1 + packed[0]]))]


def ranges_of(weights: Any, limit: float) -> list[tuple[int, int]]:
    """Cut a sequence into runs that weigh at most `limit`, or are one element long."""
    ends = np.cumsum(weights)
    cuts = [0]
    while cuts[-1] < len(ends):
        before = ends[cuts[-1] - 1] if cuts[-1] else 0
        cuts.append(max(cuts[-1] + 1, int(np.searchsorted(ends, before + limit, "right"))))
    return list(pairwise(cuts))


def even_ranges(weights: Any, parts: int) -> list[tuple[int, int]]:
    """Cut a sequence into exactly `parts` runs, some perhaps empty, of about equal weight."""
    ends = np.cumsum(weights, dtype=np.float64)
    shares = np.arange(1, parts) * (ends[-1] / parts if len(ends) else 0)
    cuts = np.searchsorted(ends - np.asarray(weights) / 2, shares)
    return list(pairwise([0, *cuts.tolist(), len(ends)]))


class Buffer:
    """A reusable array, because fresh memory costs a page fault for every 4 kB."""

    def __init__(self, dtype: Any) -> None:
        self._array = np.empty(0, dtype)

    def take(self, size: int) -> Any:
        """Return `size` uninitialised elements, which are valid until the next call."""
        if size > self._array.size:
            self._array = aligned(size + size // 4, self._array.dtype)
        return self._array[:size]

    def take_apart(self, size: int, other: np.ndarray) -> Any:
        """Return elements that start half a page from another array.

        A CPU stalls a load behind a store to the same place in another page.
        """
        array = self.take(size + _PAGE // self._array.itemsize)
        start = (other.ctypes.data + _PAGE // 2 - array.ctypes.data) % _PAGE // array.itemsize
        return array[start : start + size]
