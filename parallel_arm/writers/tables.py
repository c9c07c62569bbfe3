"""Results as Arrow tables."""

from typing import Any

import numpy as np
import pyarrow as pa

from parallel_arm.model.arrow import cuts_by_bytes, label_lists, string_array
from parallel_arm.model.items import Items
from parallel_arm.model.transactions import Rows
from parallel_arm.rules.batch import Rules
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
