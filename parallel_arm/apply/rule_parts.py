"""Saved rules, from a file or a table, in parts that fit the budget."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parallel_arm.apply.rule_bins import RuleBins, may_have_bin
from parallel_arm.model.options.parsing import label_of
from parallel_arm.model.spelling import folded
from parallel_arm.results.rule_tables import rows_at
from parallel_arm.results.saved import SMALL_PART, Saved, memory_for, pieces, read_parts
from parallel_arm.runtime.comm import Comm
from parallel_arm.writers.about import origin_of


class RuleParts:
    """It can be gone through many times. All ranks have the same parts, and at least one."""

    def __init__(self, comm: Comm, rules: str | Saved, most_bytes: int = SMALL_PART) -> None:
        """This is collective."""
        own = np.array([-most_bytes, 0 if isinstance(rules, str) else memory_for(rules.table)])
        negated, size = comm.allreduce(own, largest=True).tolist()
        self._rules, self._most_bytes, self._size = rules, -negated, size
        parts = self._read()
        start = list(islice(parts, 2))
        self.whole = start[0] if len(start) == 1 else None
        """All the rules, if they fit one part."""
        self._begun: Iterator[Saved] | None = chain(iter(start), parts)
        self.head = start[0]._replace(
            table=rows_at(start[0].table, np.arange(min(len(start[0].table), 1)))
        )
        """The first rule, if there is one."""
        self.origin = origin_of(self.head.about, "rules", rules if isinstance(rules, str) else None)
        self.is_folded = bool(self.head.about["input"].get("fold_case"))

    def __iter__(self) -> Iterator[Saved]:
        begun, self._begun = self._begun, None
        return iter([self.whole]) if self.whole else begun or self._read()

    @cached_property
    def labels(self) -> set[str]:
        return {label_of(label) for part in self for label in labels_in(part.table)}

    @cached_property
    def bins(self) -> RuleBins:
        return RuleBins(self.labels)

    def labels_of(self, basket: Iterable[object]) -> list[str]:
        """Return the items of one basket as the rules would have them."""
        labels = [folded(label) if self.is_folded else label for label in map(label_of, basket)]
        return self.bins.place(Comm(), labels)[0] if any(map(may_have_bin, labels)) else labels

    def _read(self) -> Iterator[Saved]:
        if isinstance(rules := self._rules, str):
            return read_parts(rules, "rules", self._most_bytes)
        tables = pieces(rules.table, self._size // self._most_bytes + 1)
        return (rules._replace(table=table) for table in tables)


def labels_in(rules: pa.Table, sides: Iterable[str] = ("antecedent", "consequent")) -> set[str]:
    distinct = (pc.unique(pc.list_flatten(rules[side])).drop_null() for side in sides)
    return {str(label) for labels in distinct for label in labels.to_pylist()}
