"""Results that are made as columns, and columns as Arrow tables."""

from typing import Any

import numpy as np
import pyarrow as pa

from parallel_arm.model.arrow import cuts_by_bytes, label_lists, string_array
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.kernels import I32
from parallel_arm.writers.column_text import ColumnText
from parallel_arm.writers.columns import Column, ColumnBatch, Columns, Texts
from parallel_arm.writers.labels import Labels
from parallel_arm.writers.schemas import Schema
from parallel_arm.writers.text import Write

_CHUNK_BYTES = 1 << 30
"""Of labels. An array of Arrow's holds less than 2 GB of them."""


class ColumnSchema(Schema):
    """Results of applying rules, in `ColumnBatch`es.

    Their columns are any texts and whole numbers, then `antecedent` and `consequent`, and then
    any 64-bit numbers.
    """

    memory_factor = 1.8

    def __init__(self, name: str, advice: str, labels: pa.Array, empty: Columns) -> None:
        """`labels` are in label order, and `empty` has the columns with no rows."""
        self.name, self.advice, self._values, self._empty = name, advice, labels, empty
        self.labels = Labels(labels.cast(pa.string()).to_pylist())

    def label_array(self) -> pa.Array:
        return self._values

    def merged(self, batches: list[ColumnBatch]) -> list[ColumnBatch]:
        return batches or [ColumnBatch(self._empty, 0)]

    def columns(self, batch: ColumnBatch) -> Columns:
        return batch.columns

    def text(self, format: str, write: Write) -> ColumnText:
        format = "csv" if format == "text" else format
        return ColumnText(format, self.labels, self._empty, write)

    def pack(self, batch: ColumnBatch) -> I32:
        table, stream = table_of(batch.columns, self._values), pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, table.schema) as writer:
            writer.write_table(table)
        return np.frombuffer(stream.getvalue(), np.int32)

    def unpack(self, packed: I32) -> tuple[pa.Table, int]:
        table = pa.ipc.open_stream(pa.py_buffer(packed)).read_all()
        return table, table.num_rows

    def table(self, kept: list[pa.Table], best_first: bool = False) -> pa.Table:
        """The rows keep their order."""
        return pa.concat_tables([table_of(self._empty, self._values), *kept])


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
