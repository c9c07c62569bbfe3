"""The kinds of result, and the forms that sinks need of each: columns, lines, and a message."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from parallel_arm.errors import FEWER_ITEMSETS, FEWER_RULES
from parallel_arm.global_tree.merge import GlobalTree
from parallel_arm.model.items import Items
from parallel_arm.model.options import Query
from parallel_arm.rules.batch import Rules
from parallel_arm.rules.ordering import order_by
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.ttree.listing.itemsets import Itemsets, Lister, Part
from parallel_arm.ttree.listing.result_counter import ANY_LENGTH
from parallel_arm.writers.columns import Columns, columns_of
from parallel_arm.writers.labels import Labels

if TYPE_CHECKING:
    import pyarrow as pa

    from parallel_arm.writers.text import Write


class Schema:
    """Its batches have a `size` in rows, and `nbytes`."""

    name: str
    advice: str
    """How to ask for fewer results."""
    labels: Labels
    """What the items in the columns' lists stand for."""
    memory_factor: float
    """What a result in memory needs, over the size of what `unpack` gives."""

    def split(self, results: Any, use: Callable[[Any], object]) -> None:
        """Pass on what a sink was given, in batches."""
        use(results)

    def merged(self, batches: list[Any]) -> list[Any]:
        """Return batches that stay valid, joined if they can be. Of none, make an empty one."""
        raise NotImplementedError

    def columns(self, batch: Any) -> Columns:
        raise NotImplementedError

    def label_array(self) -> "pa.Array":
        """Return the labels with which `tables.table_of` turns the columns into Arrow's."""
        raise NotImplementedError

    def text(self, format: str, write: "Write") -> Any:
        """Return a formatter of lines, which has a `header` and will `add` results."""
        raise NotImplementedError

    def least_bytes(self, text: Any, rows: int) -> float:
        """Return a lower bound on the lines of all the results."""
        return float(rows * text.shortest_line)

    def pack(self, batch: Any) -> I32:
        raise NotImplementedError

    def unpack(self, packed: I32) -> tuple[Any, int]:
        """Return what is kept in memory of a batch, and its rows."""
        raise NotImplementedError

    def table(self, kept: list[Any], best_first: bool = False) -> "pa.Table":
        """Return what was kept as one table."""
        raise NotImplementedError


class _MinedSchema(Schema):
    """Itemsets and rules stay as counts for as long as they can."""

    _kind: Any
    memory_factor = 4  # a table of labels and measures takes about three times its batch

    def __init__(self, items: Items, labels: Labels | None, measures: tuple[str, ...]) -> None:
        self._items, self._measures, self.labels = items, measures, labels or Labels(items.labels)

    def merged(self, batches: list[Any]) -> list[Any]:
        return [self._kind.join(batches)]

    def columns(self, batch: Any) -> Columns:
        return columns_of(batch, self.labels, self._items, self._measures)

    def pack(self, batch: Any) -> I32:
        return cast(I32, batch.pack())

    def unpack(self, packed: I32) -> tuple[Any, int]:
        return (batch := self._kind.unpack(packed)), batch.size

    def table(self, kept: list[Any], best_first: bool = False) -> "pa.Table":
        import pyarrow as pa

        from parallel_arm.writers.tables import table_of

        if best_first or not kept:
            whole = self._kind.join(kept)
            kept = [whole.take(self._best_first(whole))]
        labels = self.label_array()
        return pa.concat_tables(table_of(self.columns(batch), labels) for batch in kept)

    def label_array(self) -> "pa.Array":
        import pyarrow as pa

        labels = [self._items.labels[item] for item in self.labels.order.tolist()]
        if self._items.integer_labels:
            return pa.array(map(int, labels), pa.int64())
        return pa.array(labels, pa.string())

    def _best_first(self, batch: Any) -> I64:
        raise NotImplementedError


class ItemsetSchema(_MinedSchema):
    """Sinks are given each `Part` of the tree of the `results`."""

    name, advice, _kind = "itemsets", FEWER_ITEMSETS, Itemsets

    def __init__(
        self, items: Items, labels: Labels | None = None, results: GlobalTree | None = None
    ) -> None:
        super().__init__(items, labels, ())
        self._results = results
        self._lengths = results.local.counter.lengths if results else ANY_LENGTH

    @cached_property
    def _lister(self) -> Lister:
        return Lister(len(self._items.labels), self._lengths)

    def split(self, results: Part, use: Callable[[Itemsets], object]) -> None:
        self._lister.list(*results, use)

    def text(self, format: str, write: "Write") -> Any:
        from parallel_arm.writers.text import ItemsetText

        return ItemsetText(format, self._items, self._lengths, write, self.labels)

    def least_bytes(self, text: Any, rows: int) -> float:
        """The tree tells the size, and that of text exactly. This is collective."""
        assert self._results
        return self._results.text_bytes(*text.sizes())

    def _best_first(self, batch: Itemsets) -> I64:
        return np.argsort(-batch.counts, kind="stable")


class RuleSchema(_MinedSchema):
    name, advice, _kind = "rules", FEWER_RULES, Rules

    def __init__(self, items: Items, query: Query, labels: Labels | None = None) -> None:
        super().__init__(items, labels, query.rule_measures)
        self._query = query

    def text(self, format: str, write: "Write") -> Any:
        from parallel_arm.writers.text import RuleText

        return RuleText(format, self._items, self._query, write, self.labels)

    def _best_first(self, batch: Rules) -> I64:
        counts = batch.counts_in(self._items.transactions)
        return order_by(self._query.ranking, counts, np.arange(batch.size), None)
