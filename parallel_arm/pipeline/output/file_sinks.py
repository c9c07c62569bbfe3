"""Sinks that fill a result file, in its format."""

from typing import Any

import numpy as np

from parallel_arm.global_tree.merge import GlobalTree
from parallel_arm.model.items import Items
from parallel_arm.model.options import Query
from parallel_arm.pipeline.output.sinks import FileSink, MemorySink, Part, Sink, listing
from parallel_arm.rules.batch import Rules
from parallel_arm.rules.measures import Counts
from parallel_arm.rules.ordering import order_by
from parallel_arm.runtime.context import RunContext
from parallel_arm.ttree.listing.itemsets import Itemsets
from parallel_arm.writers import format_of
from parallel_arm.writers.labels import Labels
from parallel_arm.writers.output_file import OutputFile
from parallel_arm.writers.parquet import MAGIC
from parallel_arm.writers.text import ItemsetText, RuleText, count_lines
from parallel_arm.writers.workbook import check_rows, workbook

_MEASURED_LINES = 1 << 20
"""A longer file has its size worked out first."""


class _LineSink(FileSink):
    """Counts the lines on their way into a file, in the bytes themselves."""

    def __init__(self, file: OutputFile) -> None:
        super().__init__(file)
        self.is_counted = not file.discards

    def write(self, text: Any) -> None:
        if self.is_counted:
            self.delivered += count_lines(text)
        self.file.write(text)


class ParquetSink(FileSink):
    def __init__(
        self, context: RunContext, file: OutputFile, items: Items, labels: Labels,
        kind: type[Itemsets | Rules], measures: tuple[str, ...],
    ) -> None:  # fmt: skip
        from parallel_arm.writers.parquet.writer import ParquetWriter

        super().__init__(file)
        self._comm = context.comm
        self._writer = ParquetWriter(context, file, items, labels, kind, measures)
        self.add = self._writer.add
        file.write_header(MAGIC)

    @property
    def filled(self) -> float:
        return self._writer.filled

    def end_slice(self) -> None:
        self._writer.end_group()

    def end_round(self, slices: int) -> None:
        rows, entries = self._writer.place(self.file.end_round(slices))
        self.delivered += rows
        self.entries += entries
        self._writer.grow(self._comm.sum(len(self.entries)))

    def finish(self, record: dict[str, Any]) -> None:
        rows = self._comm.sum(self.delivered)
        if self._comm.is_root:
            self.file.write(self._writer.footer(rows, self.entries, record))


class _WorkbookSink(MemorySink):
    """A sheet holds so little that rank 0 can put it in order and write it alone."""

    def __init__(
        self, context: RunContext, file: OutputFile, items: Items, query: Query | None
    ) -> None:
        """Without a query, it takes itemsets."""
        kind: Any = Rules if query else Itemsets
        super().__init__(context, kind, [], everywhere=False)
        self._file, self._items, self._query = file, items, query

    def finish(self, record: dict[str, Any]) -> None:
        from parallel_arm.writers.tables import Tables

        if not self._context.comm.is_root:
            return
        batch, query = self._kind.join(self._kept), self._query
        self._kept.clear()
        if query:
            counts = Counts.of(batch, self._items.transactions)
            batch = batch.take(order_by(query.ranking, counts, np.arange(batch.size), None))
        else:
            batch = batch.take(np.argsort(-batch.counts, kind="stable"))
        table = Tables(self._items, query.rule_measures if query else ()).of(batch)
        self._file.write(workbook(self._context, table, self._kind.__name__.lower(), record))


def itemset_file(
    context: RunContext, file: OutputFile, items: Items, labels: Labels, results: GlobalTree
) -> Sink[Part]:
    lengths = results.local.counter.lengths
    if format_of(file.path) == "xlsx":
        check_rows(file.path, results.total, "itemsets")
        return listing(_WorkbookSink(context, file, items, None), items, lengths)
    if format_of(file.path) == "parquet":
        return listing(ParquetSink(context, file, items, labels, Itemsets, ()), items, lengths)
    sink = _LineSink(file)
    text = ItemsetText(format_of(file.path), items, lengths, sink.write, labels)
    sink.add = lambda part: text.add(*part)
    file.write_header(text.header)
    if results.total > _MEASURED_LINES and not file.discards:
        sink.least_size = file.size + results.text_bytes(*text.sizes())
    return sink


def rule_file(
    context: RunContext, file: OutputFile, items: Items, labels: Labels, query: Query
) -> Sink[Rules]:
    if format_of(file.path) == "xlsx":
        return _WorkbookSink(context, file, items, query)
    if format_of(file.path) == "parquet":
        return ParquetSink(context, file, items, labels, Rules, query.rule_measures)
    sink = _LineSink(file)
    text = RuleText(format_of(file.path), items, query, sink.write, labels)
    sink.add = text.add
    file.write_header(text.header)
    return sink
