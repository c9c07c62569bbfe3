"""Write any columns of rules as CSV or JSONL. Those before the antecedent head each line."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parallel_arm.model.arrow import string_array
from parallel_arm.model.labels import Strings
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.arrays import joined
from parallel_arm.runtime.kernels.machine import PADDING
from parallel_arm.writers.columns import Column, ColumnBatch, Columns, Texts
from parallel_arm.writers.formats import FORMATS, UNSAFE_ALONE, lone_label
from parallel_arm.writers.labels import Labels
from parallel_arm.writers.lines import NO_HEADS
from parallel_arm.writers.text import LineWriter, Write

_NO_COUNTS = np.empty(0, np.int32)
_NEEDS_CARE = rf'[",;\\]|{UNSAFE_ALONE}'


class ColumnText:
    def __init__(self, format: str, labels: Labels, empty: Columns, write: Write) -> None:
        """The items are numbered in label order."""
        first = (names := list(empty)).index("antecedent")
        whole = [name for name in names if getattr(empty[name], "dtype", None) == np.int64]
        self._is_json, self._heads, self._fields = format == "jsonl", names[:first], names[first:]
        self._lines = LineWriter(format, labels, self._fields, write, self._heads, whole)
        self.header, self.shortest_line = self._lines.header, self._lines.shortest_line

    def add(self, batch: ColumnBatch) -> None:
        columns = batch.columns
        fields = [columns[name] for name in self._fields]
        lists = [field for field in fields if isinstance(field, Rows)]
        numbers = joined((field for field in fields if isinstance(field, np.ndarray)), np.float64)
        if lists[0].height:
            self._lines.add(lists, _NO_COUNTS, numbers, self._head_texts(columns))

    def _head_texts(self, columns: Columns) -> Strings:
        parts: list[str | pa.Array] = []
        for at, name in enumerate(self._heads):
            before = f'{"," if at else "{"}"{name}":' if self._is_json else "," * bool(at)
            parts += before, self._cells(columns[name])
        if not parts:
            return NO_HEADS
        heads = pc.binary_join_element_wise(*parts, "")
        offsets = np.frombuffer(heads.buffers()[1], np.int32)[: len(heads) + 1]
        text = joined(
            [np.frombuffer(heads.buffers()[2], np.uint8), np.zeros(PADDING, np.uint8)], np.uint8
        )
        return Strings(text, offsets[:-1], offsets[1:])

    def _cells(self, column: Column) -> pa.Array:
        """Format a column. Python sees only the few texts that need more than quotes."""
        if not isinstance(column, Texts):
            return pa.array(column).cast(pa.string())
        texts = string_array(column.values)
        is_odd = pc.match_substring_regex(texts, _NEEDS_CARE)
        odd = pa.array(map(self._cell, texts.filter(is_odd).to_pylist()), pa.string())
        plain = pc.binary_join_element_wise('"', texts, '"', "") if self._is_json else texts
        return pc.replace_with_mask(plain, is_odd, odd).take(column.codes)

    def _cell(self, text: str) -> str:
        if self._is_json:
            return FORMATS["jsonl"].labels([text])
        return '"' + lone_label(text).replace('"', '""') + '"'
