"""Categorical tables: each record is a basket, and each cell the item `column=value`."""

from parallel_arm.readers.layouts.baskets import Baskets
from parallel_arm.runtime.context import RunContext


class Table(Baskets):
    def bin(self, context: RunContext, bins: int) -> None:
        """Put each numeric column's values into bins of about equal counts. This is collective."""
        from parallel_arm.readers.layouts.bins import binned_labels

        labels = binned_labels(context, self.transactions, self._columns.by_column(), bins)
        self.transactions.replace_labels(labels)
