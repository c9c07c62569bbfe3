"""Write itemsets and rules as text, CSV or JSONL."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from parallel_arm.model.items import Items
from parallel_arm.model.labels import Strings
from parallel_arm.model.measures import MEASURES
from parallel_arm.model.options import Query
from parallel_arm.model.transactions import Rows
from parallel_arm.rules.batch import COUNT_FIELDS, WHOLE_FIELDS, Rules
from parallel_arm.runtime.arrays import joined
from parallel_arm.runtime.kernels import F64, I32, U8, kernel
from parallel_arm.runtime.kernels.machine import equal_bits, ones
from parallel_arm.ttree.listing.formatting import Formatter, Style
from parallel_arm.ttree.listing.itemsets import Itemsets, Lister, Part
from parallel_arm.ttree.listing.result_counter import Lengths
from parallel_arm.writers.columns import similar_of
from parallel_arm.writers.formats import FORMATS
from parallel_arm.writers.labels import Labels
from parallel_arm.writers.lines import NO_HEADS, LineFormatter

Write = Callable[[bytes | U8], object]

_ITEMSET_FIELDS = ("items", "count", "support")
_SHORTEST_REAL = len("0.5")


class LineWriter:
    """Formats fields in a format. Only text leaves a set's items in the tree's order."""

    def __init__(
        self, format: str, labels: Labels, fields: Sequence[str], write: Write,
        head_fields: Sequence[str] = (), whole_fields: Collection[str] = WHOLE_FIELDS,
    ) -> None:  # fmt: skip
        """The `head_fields` come first, and the caller formats them."""
        line_format = FORMATS[format]
        names = ",".join([*head_fields, *fields])
        self.header = f"{names}\n".encode() if line_format.header else b""
        marks = line_format.marks(fields)
        marks[0] = "," + marks[0].removeprefix("{") if head_fields else marks[0]
        self.shortest_line = len("".join(marks))
        self._order = None if format == "text" else labels
        formatted = labels.formatted(line_format)
        self._formatter = LineFormatter(
            formatted.take(labels.order) if self._order else formatted,
            [*marks, line_format.empty, line_format.infinity],
            np.array([name in whole_fields for name in fields], np.uint8),
            short=format == "text",
        )
        self._write = write

    def add(self, lists: list[Rows], counts: I32, reals: F64, heads: Strings = NO_HEADS) -> None:
        ordered = list(map(self._order.sort, lists)) if self._order else lists
        self._formatter.format(ordered, counts, reals, self._write, heads)


class ItemsetText:
    def __init__(
        self,
        format: str,
        items: Items,
        lengths: Lengths,
        write: Write,
        labels: Labels | None = None,
    ) -> None:
        self._format, self._items, self._write = format, items, write
        labels = labels or Labels(items.labels)
        self._labels = labels.formatted(FORMATS[format])
        if format == "text":
            self.header = b""
            self._formatter = Formatter(Style(self._labels, binary=False), lengths)
        else:
            self._lister = Lister(len(items.labels), lengths)
            self._lines = LineWriter(format, labels, _ITEMSET_FIELDS, write)
            self.header = self._lines.header

    def add(self, part: Part) -> None:
        if self._format == "text":
            self._formatter.format(*part, self._write)
        else:
            self._lister.list(*part, self._add_batch)

    def sizes(self) -> tuple[I32, int]:
        """Return the bytes that each item takes, and at least the rest of a line but its count."""
        line_format = FORMATS[self._format]
        fields = _ITEMSET_FIELDS[: 2 if self._format == "text" else 3]
        rest = len("".join(line_format.marks(fields))) - 1
        return self._labels.ends - self._labels.starts, rest + _SHORTEST_REAL * (
            "support" in fields
        )

    def _add_batch(self, batch: Itemsets) -> None:
        self._lines.add([batch.rows], batch.counts, batch.counts / self._items.transactions)


class RuleText:
    def __init__(
        self, format: str, items: Items, query: Query, write: Write, labels: Labels | None = None
    ) -> None:
        self._counts, self._measures = COUNT_FIELDS, query.rule_measures
        if format == "text":
            self._counts = COUNT_FIELDS[:1]
            self._measures = tuple(dict.fromkeys(["confidence", *query.measures]))
        fields = ["antecedent", "consequent", *self._counts, *self._measures]
        fields += similar_of(Rules.join([]), items)
        self._lines = LineWriter(format, labels or Labels(items.labels), fields, write)
        self._items = items
        self.header, self.shortest_line = self._lines.header, self._lines.shortest_line

    def add(self, rules: Rules) -> None:
        counts = rules.counts_in(self._items.transactions)
        measures = [MEASURES[name].formula(counts) for name in self._measures]
        reals = joined([*measures, *similar_of(rules, self._items).values()], np.float64)
        whole = joined(rules.count_columns[: len(self._counts)], np.int32)
        self._lines.add([rules.antecedents, rules.consequents], whole, reals)


@kernel
def count_lines(text: U8) -> int:
    lines, whole = 0, text.size & -64
    for base in range(0, whole, 64):
        lines += ones(equal_bits(text, base, ord("\n")))
    for at in range(whole, text.size):
        lines += text[at] == ord("\n")
    return lines
