"""One Parquet file, of which each rank encodes the slices that it makes."""

from typing import Any

import numpy as np

from parallel_arm import log
from parallel_arm.model.items import Items
from parallel_arm.rules.batch import Rules
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I64
from parallel_arm.runtime.memory import MB
from parallel_arm.ttree.listing.itemsets import Itemsets
from parallel_arm.writers.columns import Columns, columns_of
from parallel_arm.writers.held import HeldSlices
from parallel_arm.writers.labels import Labels
from parallel_arm.writers.output_file import OutputFile
from parallel_arm.writers.parquet.footer import footer
from parallel_arm.writers.parquet.row_groups import RowGroup, RowGroupEncoder

_GROUP_BYTES, _LARGEST_GROUP = 6 * MB, 256 * MB
"""Of batches. Their columns and dictionaries take about four times as much."""
MOST_GROUPS = (1 << 15) - 1
"""Some readers number a file's row groups in 16 bits."""
_GROUPS_A_DOUBLING = 1 << 10
"""A file's size is not known beforehand, so its groups grow as it does."""


class RowGroups:
    """Writes columns into the file's current slice, and remembers what the footer will need."""

    def __init__(self, context: RunContext, file: OutputFile, labels: Labels) -> None:
        self._file, self._labels = file, labels
        self._encoder: RowGroupEncoder | None = None
        self._groups: list[tuple[int, RowGroup]] = []
        self._entries = HeldSlices(context, np.uint8)

    def write(self, columns: Columns, rows: int) -> None:
        self._encoder = self._encoder or RowGroupEncoder(
            self._labels.encoded.take(self._labels.order)
        )
        data, group = self._encoder.encode(columns, rows)
        self._file.write(data)
        self._groups.append((self._file.slice, group))

    def place(self, starts: I64) -> tuple[int, list[bytes]]:
        """Hear where the round's slices begin in the file. This is collective.

        Return this rank's rows, and on rank 0 the footer's entries for all ranks' row groups.
        """
        ends, groups, self._groups = starts.tolist(), self._groups, []
        for number, group in groups:
            self._entries.add(number, np.frombuffer(group.metadata(ends[number]), np.uint8))
            ends[number] += group.size
        entries = [entry.tobytes() for _, entry in self._entries.relay()]
        return sum(group.rows for _, group in groups), entries


class ParquetWriter(RowGroups):
    """A row group never spans two slices, as the slices between them are made elsewhere."""

    def __init__(
        self, context: RunContext, file: OutputFile, items: Items, labels: Labels,
        kind: type[Itemsets | Rules], measures: tuple[str, ...],
    ) -> None:  # fmt: skip
        super().__init__(context, file, labels)
        self._items, self._measures = items, measures
        self._kind: Any = kind
        self._largest = min(context.budget.room // 24, _LARGEST_GROUP)
        self._batches: list[Any] = []
        self._bytes, self._is_told = 0, False
        self.grow(0)

    def grow(self, groups: int) -> None:
        """Hear how many groups the file has so far, and begin a round."""
        if groups > MOST_GROUPS and not self._is_told:
            self._is_told = True
            log.warning(
                f"{self._file.path} has more than {MOST_GROUPS:,} row groups, which some readers "
                "refuse. A higher --memory makes them larger."
            )
        self._limit = min(_GROUP_BYTES << groups // _GROUPS_A_DOUBLING, self._largest)
        self.filled = 0.0
        """How many groups this rank's batches of the round would fill."""

    def add(self, batch: Itemsets | Rules) -> None:
        self._batches.append(self._kind.join([batch]))
        self._bytes += batch.nbytes
        self.filled += batch.nbytes / self._limit
        # Half a group stays behind, so that the end of a slice never makes a tiny one.
        if 2 * self._bytes >= 3 * self._limit:
            starts = offsets_of([batch.nbytes for batch in self._batches])
            self.end_group(int(starts.searchsorted(self._limit)))

    def end_group(self, number: int | None = None) -> None:
        """Write the first few batches, or all."""
        batches = self._batches[:number]
        del self._batches[:number]
        self._bytes -= sum(batch.nbytes for batch in batches)
        if rows := sum(batch.counts.size for batch in batches):
            self.write(self._columns(batches), rows)

    def footer(self, rows: int, entries: list[bytes], record: dict[str, Any]) -> bytes:
        return footer(self._columns([]), rows, entries, self._kind.__name__.lower(), record)

    def _columns(self, batches: list[Any]) -> Columns:
        whole = self._kind.join(batches)
        return columns_of(whole, self._labels, self._items, self._measures)
