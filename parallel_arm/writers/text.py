"""Write itemsets and rules as text, CSV or JSONL."""

from collections.abc import Callable

import numpy as np

from parallel_arm.arrays import joined
from parallel_arm.items import Items
from parallel_arm.jit import I64, U8
from parallel_arm.options import Query
from parallel_arm.rules.batch import COUNT_FIELDS, Rules
from parallel_arm.rules.measures import MEASURES, Counts
from parallel_arm.ttree.census import Lengths
from parallel_arm.ttree.spelling import Speller, Style
from parallel_arm.writers.dialects import DIALECTS
from parallel_arm.writers.rule_lines import RuleSpeller

Write = Callable[[bytes | U8], object]


class ItemsetText:
    def __init__(self, format: str, items: Items, lengths: Lengths, write: Write) -> None:
        dialect = DIALECTS[format]
        marks = [*map(dialect.before, ("items", "count", "support")), dialect.closing]
        style = Style.of(
            [dialect.label(label).encode() for label in items.labels],
            dialect.separator.encode(),
            [mark.encode() for mark in marks],
            0 if format == "text" else items.transactions,
        )
        self.header = b"items,count,support\n" if dialect.header else b""
        self._speller, self._write = Speller(style, lengths), write

    def add(self, piece: I64, skip: int, take: int) -> None:
        self._speller.spell(piece, skip, take, self._write)


class RuleText:
    def __init__(self, format: str, items: Items, query: Query, write: Write) -> None:
        dialect = DIALECTS[format]
        self._counts, self._measures = COUNT_FIELDS, query.rule_measures
        if format == "text":
            self._counts = COUNT_FIELDS[:1]
            self._measures = tuple(dict.fromkeys(["confidence", *query.measures]))
        fields = ["antecedent", "consequent", *self._counts, *self._measures]
        self.header = f"{','.join(fields)}\n".encode() if dialect.header else b""
        self._speller = RuleSpeller(
            [dialect.label(label).encode() for label in items.labels],
            dialect.separator.encode(),
            [*map(dialect.before, fields), dialect.closing, dialect.infinity],
            short=format == "text",
        )
        self._transactions, self._write = items.transactions, write

    def add(self, rules: Rules) -> None:
        counts = Counts.of(rules, self._transactions)
        reals = joined((MEASURES[name](counts) for name in self._measures), np.float64)
        whole = joined(rules.count_columns[: len(self._counts)], np.int32)
        self._speller.spell(rules.antecedents, rules.consequents, whole, reals, self._write)
