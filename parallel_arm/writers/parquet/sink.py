"""One Parquet file, of which each rank encodes the slices that it makes."""

from typing import Any

import numpy as np

from parallel_arm import log
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.memory import MB
from parallel_arm.writers.held import HeldSlices
from parallel_arm.writers.output_file import OutputFile
from parallel_arm.writers.parquet import MAGIC
from parallel_arm.writers.parquet.footer import footer
from parallel_arm.writers.parquet.row_groups import RowGroup, RowGroupEncoder
from parallel_arm.writers.schemas import Schema
from parallel_arm.writers.sinks import FileSink

_GROUP_BYTES, _LARGEST_GROUP = 6 * MB, 256 * MB
"""Of batches. Their columns and dictionaries take about four times as much."""
MOST_GROUPS = (1 << 15) - 1
"""Some readers number a file's row groups in 16 bits."""
_GROUPS_A_DOUBLING = 1 << 10
"""A file's size is not known beforehand, so its groups grow as it does."""


class ParquetSink(FileSink):
    """A row group never spans two slices, as the slices between them are made elsewhere."""

    least_rows = 1 << 16
    filled: float

    def __init__(self, context: RunContext, file: OutputFile) -> None:
        super().__init__(context, file)
        self._groups: list[tuple[int, RowGroup]] = []
        """Those of this round, each with its slice."""
        self._new_entries = HeldSlices(context, np.uint8)
        self._batches: list[Any] = []
        self._bytes, self._is_told = 0, False
        self._grow(0)
        file.write_header(MAGIC)

    def start(self, schema: Schema) -> None:
        super().start(schema)
        self._encoder: RowGroupEncoder | None = None

    def _add_batch(self, batch: Any) -> None:
        self._batches += self.schema.merged([batch])
        self._bytes += batch.nbytes
        self.filled += batch.nbytes / self._limit
        # Half a group stays behind, so that the end of a slice never makes a tiny one.
        if 2 * self._bytes >= 3 * self._limit:
            starts = offsets_of([batch.nbytes for batch in self._batches])
            self._end_group(int(starts.searchsorted(self._limit)))

    def end_slice(self) -> None:
        self._end_group(len(self._batches))

    def end_round(self, slices: int) -> None:
        ends, groups, self._groups = self.file.end_round(slices).tolist(), self._groups, []
        for number, group in groups:
            self._new_entries.add(number, np.frombuffer(group.metadata(ends[number]), np.uint8))
            ends[number] += group.size
            self.delivered += group.rows
        self.entries += (entry.tobytes() for _, entry in self._new_entries.relay())
        self._grow(self.context.comm.sum(len(self.entries)))

    def finish(self, record: dict[str, Any]) -> None:
        rows, schema = self.context.comm.sum(self.delivered), self.schema
        if self.context.comm.is_root:
            columns = schema.columns(*schema.merged([]))
            self.file.write(footer(columns, rows, self.entries, schema.name, record))

    def _grow(self, groups: int) -> None:
        """Hear how many groups the file has so far, and begin a round."""
        if groups > MOST_GROUPS and not self._is_told:
            self._is_told = True
            log.warning(
                f"{self.file.path} has more than {MOST_GROUPS:,} row groups, which some readers "
                "refuse. A higher --memory makes them larger."
            )
        largest = min(self.context.budget.room // 24, _LARGEST_GROUP)
        self._limit, self.filled = min(_GROUP_BYTES << groups // _GROUPS_A_DOUBLING, largest), 0.0

    def _end_group(self, number: int) -> None:
        """Write the first few batches."""
        batches, labels = self._batches[:number], self.schema.labels
        del self._batches[:number]
        self._bytes -= sum(batch.nbytes for batch in batches)
        for batch in self.schema.merged(batches):
            if batch.size:
                self._encoder = self._encoder or RowGroupEncoder(labels.encoded.take(labels.order))
                data, group = self._encoder.encode(self.schema.columns(batch), batch.size)
                self.file.write(data)
                self._groups.append((self.file.slice, group))
