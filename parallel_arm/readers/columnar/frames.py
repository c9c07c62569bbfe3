"""Read tables in memory as one database, a table at a time."""

import contextlib
from collections.abc import Iterable, Iterator
from itertools import chain

import pyarrow as pa

from parallel_arm.model.options import Reading
from parallel_arm.readers.columnar.arrow import SAMPLE_ROWS, ArrowRecords, item_type, plan_table
from parallel_arm.readers.recognition.columns import as_planned
from parallel_arm.readers.records import Plan


class Frames:
    """The first few tables set the layout. Later ones may have their columns in any order."""

    def __init__(self, tables: Iterable[pa.Table], reading: Reading) -> None:
        self._reading, self._rest = reading, (table for table in tables if table.num_rows)
        self._first: list[pa.Table] = []
        for table in self._rest:
            self._first.append(table)
            if sum(map(len, self._first)) >= SAMPLE_ROWS:
                break
        self.plan = plan_table("the data", _sample(self._first), reading) if self._first else None
        self.item_types: set[pa.DataType | None] = set()

    def blocks(self, rows: range | None = None) -> Iterator[tuple[ArrowRecords, Plan]]:
        """Yield all records, or some rows of all. This uses the tables up."""
        if not (plan := self.plan):
            return
        names, before = self._first[0].column_names, 0
        later = as_planned(plan, self._reading)
        for table in chain((self._first.pop(0) for _ in range(len(self._first))), self._rest):
            if table.column_names != names:
                names = table.column_names
                plan = plan_table(f"the frame that begins at row {before + 1}", table, later)
            self.item_types.add(item_type(table.schema, plan))
            start = 0 if rows is None else max(rows.start - before, 0)
            part = table if rows is None else table[start : max(rows.stop - before, start)]
            yield from ((own, plan) for own in ArrowRecords.batches(part, plan, before + start))
            before += table.num_rows


def _sample(tables: list[pa.Table]) -> pa.Table:
    """A short first table says too little, so join it to those like it."""
    heads = [
        table[:SAMPLE_ROWS] for table in tables if table.column_names == tables[0].column_names
    ]
    with contextlib.suppress(pa.ArrowException):
        if len(heads) > 1:
            return pa.concat_tables(heads, promote_options="permissive")
    return tables[0]
