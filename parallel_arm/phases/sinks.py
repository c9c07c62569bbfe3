"""Where results go. The ranks make them in rounds, and a sink puts them in order."""

import contextlib
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from parallel_arm.catalogue import Span
from parallel_arm.items import Items
from parallel_arm.options import Query
from parallel_arm.rules.batch import Rules
from parallel_arm.shelf import Shelved
from parallel_arm.site import Site
from parallel_arm.ttree.census import Lengths
from parallel_arm.ttree.itemsets import Itemsets, Lister
from parallel_arm.writers import format_of
from parallel_arm.writers.output_file import OutputFile
from parallel_arm.writers.text import ItemsetText, RuleText

Batch = TypeVar("Batch", Itemsets, Rules)


T = TypeVar("T")


class Sink(NamedTuple, Generic[T]):
    add: Callable[[T], object]
    end_round: Callable[[], None]
    """Collective."""
    finish: Callable[[dict[str, Any]], None] = lambda record: None


def gathering(
    site: Site, kind: type[Batch], use: Callable[[Batch], object], everywhere: bool
) -> Sink[Batch]:
    """Hand copies of all ranks' batches, in order, to `use` on rank 0, or on every rank."""
    comm, held = site.comm, []

    def add(batch: Batch) -> None:
        if comm.size == 1 or (comm.is_root and not everywhere):
            use(kind.unpack(batch.pack()))
        else:
            held.append(site.shelf.put(batch.pack()))

    def end_round() -> None:
        for packed in comm.relay(map(Shelved.get, held), len(held), np.int32, everywhere):
            use(kind.unpack(packed.copy()))
        held.clear()

    return Sink(add, end_round)


def keeping(site: Site, kind: type[Batch], kept: list[Batch], everywhere: bool) -> Sink[Batch]:
    """Collect batches in a list, as far as the budget allows."""
    size = 0

    def keep(batch: Batch) -> None:
        nonlocal size
        size += batch.nbytes
        # A table of labels and measures takes about three times the room of its batch.
        site.budget.require(4 * size, "keeping the results in memory, and not in a file,", 0.9)
        kept.append(batch)

    return gathering(site, kind, keep, everywhere)


def listing(sink: Sink[Itemsets], items: Items, lengths: Lengths) -> Sink[Span]:
    """Expand spans of the tree for a sink that takes batches."""
    lister = Lister(len(items.labels), lengths)
    return Sink(lambda span: lister.list(*span, sink.add), sink.end_round, sink.finish)


def itemset_file(
    site: Site, file: OutputFile, items: Items, lengths: Lengths, stack: contextlib.ExitStack
) -> Sink[Span]:
    if format_of(file.path) == "parquet":
        return listing(_parquet(site, file, items, Itemsets, (), stack), items, lengths)
    text = ItemsetText(format_of(file.path), items, lengths, file.write)
    file.write(text.header if site.comm.is_root else b"")
    return Sink(lambda span: text.add(*span), file.end_round)


def rule_file(
    site: Site, file: OutputFile, items: Items, query: Query, stack: contextlib.ExitStack
) -> Sink[Rules]:
    if format_of(file.path) == "parquet":
        return _parquet(site, file, items, Rules, query.rule_measures, stack)
    text = RuleText(format_of(file.path), items, query, file.write)
    file.write(text.header if site.comm.is_root else b"")
    return Sink(text.add, file.end_round)


def _parquet(
    site: Site, file: OutputFile, items: Items, kind: type[Batch], measures: tuple[str, ...],
    stack: contextlib.ExitStack,
) -> Sink[Batch]:  # fmt: skip
    if not site.comm.is_root:
        return gathering(site, kind, lambda batch: None, everywhere=False)
    from parallel_arm.writers.parquet import ParquetWriter
    from parallel_arm.writers.tables import Tables

    name = kind.__name__.lower()
    table = getattr(Tables(items, measures, for_file=True), name)
    writer = ParquetWriter(file, table(kind.join([])))
    stack.callback(writer.close)
    sink = gathering(site, kind, lambda batch: writer.add(table(batch)), everywhere=False)
    return sink._replace(finish=lambda record: writer.finish(name, record))
