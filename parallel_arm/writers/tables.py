"""Results as Arrow tables."""

from typing import Any

import numpy as np
import pyarrow as pa

from parallel_arm.model.items import Items
from parallel_arm.model.label_arrays import packed
from parallel_arm.model.labels import Strings
from parallel_arm.model.transactions import Rows
from parallel_arm.rules.batch import Rules
from parallel_arm.runtime.arrays import offsets_of, ranges_of, unpack
from parallel_arm.ttree.listing.itemsets import Itemsets
from parallel_arm.writers.columns import Column, Columns, Texts, columns_of
from parallel_arm.writers.labels import Labels

_CHUNK_BYTES = 1 << 30
"""Of labels. An array of Arrow's holds less than 2 GB of them."""


class Tables:
    """Turns batches into tables of labels and measures."""

    def __init__(self, items: Items, measures: tuple[str, ...]) -> None:
        self._labels = Labels(items.labels)
        ordered = [items.labels[item] for item in self._labels.order.tolist()]
        if items.integer_labels:
            self._values = pa.array(map(int, ordered), pa.int64())
        else:
            self._values = pa.array(ordered, pa.string())
        self._items, self._measures = items, measures

    def of(self, batch: Itemsets | Rules) -> pa.Table:
        return table_of(columns_of(batch, self._labels, self._items, self._measures), self._values)


def table_of(columns: Columns, labels: pa.Array) -> pa.Table:
    """`labels` are in label order."""

    def array(column: Column) -> Any:
        if isinstance(column, Rows):
            cuts = cuts_by_bytes([(column, labels)], _CHUNK_BYTES)
            return pa.chunked_array([label_lists(column.cut(*cut), labels) for cut in cuts])
        if isinstance(column, Texts):
            return string_array(column.values).take(column.codes)
        return pa.array(column, mask=empty if (empty := np.isnan(column)).any() else None)

    return pa.table({name: array(column) for name, column in columns.items()})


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


def wrapped(values: np.ndarray) -> pa.Array:
    """`pa.array` would import pandas."""
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, values.size, [None, pa.py_buffer(values)])


def string_array(strings: Strings) -> pa.Array:
    offsets, text = unpack(packed(strings))
    closed_up = np.delete(text.view(np.uint8), offsets[1:] - 1)
    offsets = offsets - np.arange(offsets.size, dtype=np.int32)
    return pa.StringArray.from_buffers(offsets.size - 1, *map(pa.py_buffer, (offsets, closed_up)))
