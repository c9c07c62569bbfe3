"""Pass arrays between NumPy and Arrow. Arrow's own ways import pandas, which is slow."""

from typing import Any

import numpy as np
import pyarrow as pa

from parallel_arm.model.label_arrays import packed
from parallel_arm.model.labels import Strings
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.arrays import offsets_of, ranges_of, unpack


def wrapped(values: np.ndarray) -> pa.Array:
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, values.size, [None, pa.py_buffer(values)])


def as_arrow(labels: Strings) -> pa.Array:
    """View labels that follow one another in their text."""
    offsets = np.append(labels.starts, labels.ends[-1])
    return pa.StringArray.from_buffers(labels.starts.size, *map(pa.py_buffer, (offsets, labels[0])))


def as_numpy(array: pa.Array, dtype: Any) -> Any:
    return np.frombuffer(array.buffers()[1], dtype)[array.offset :][: len(array)]


def marks(array: pa.Array) -> Any:
    return as_numpy(array.cast(pa.uint8()), bool)


def string_array(strings: Strings) -> pa.Array:
    """Copy labels that may lie anywhere in their text."""
    offsets, text = unpack(packed(strings))
    closed_up = np.delete(text.view(np.uint8), offsets[1:] - 1)
    offsets = offsets - np.arange(offsets.size, dtype=np.int32)
    return pa.StringArray.from_buffers(offsets.size - 1, *map(pa.py_buffer, (offsets, closed_up)))


def label_lists(rows: Rows, labels: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(wrapped(rows.offsets), labels.take(wrapped(rows.items)))


def cuts_by_bytes(sides: list[tuple[Rows, pa.Array]], most: int) -> list[tuple[int, int]]:
    """Cut rows into ranges whose labels, written out, take at most so many bytes."""
    sized = [(rows, _sizes(labels)) for rows, labels in sides]
    if sum(rows.items.size * int(sizes.max(initial=0)) for rows, sizes in sized) <= most:
        return [(0, sides[0][0].height)]
    weights = (np.diff(offsets_of(sizes[rows.items])[rows.offsets]) for rows, sizes in sized)
    return ranges_of(sum(weights), most)


def _sizes(labels: pa.Array) -> np.ndarray:
    if labels.type != pa.string() or not len(labels):
        return np.zeros(len(labels), np.int32)
    return np.diff(np.frombuffer(labels.buffers()[1], np.int32, len(labels) + 1, 4 * labels.offset))
