"""The layouts in which each record is a basket."""

from parallel_arm.model.labels import Strings
from parallel_arm.model.transactions import Rows, Transactions
from parallel_arm.readers.records import Plan, Records
from parallel_arm.readers.shaping.item_columns import ItemColumns
from parallel_arm.runtime.context import RunContext


class Baskets:
    """Each cell is an item."""

    def __init__(self, transactions: Transactions) -> None:
        self.transactions = transactions
        self._columns = ItemColumns(transactions.vocabulary)

    def add(self, records: Records, plan: Plan) -> None:
        take = self._columns.cells if plan.layout == "baskets" else self._columns.rows
        self.transactions.add(take(records, plan))


class OneHot(Baskets):
    """Each column is an item, which the records with a true cell hold."""

    def add(self, records: Records, plan: Plan) -> None:
        ids = self.transactions.vocabulary.intern(Strings.of(map(plan.name, plan.columns)))
        rows, missing = records.true_cells(plan)
        self.transactions.add(Rows(rows.offsets, ids[rows.items]))
        self.transactions.missing_values += missing


class Categorical(Baskets):
    """Each cell is the item `column=value`."""

    def bin(self, context: RunContext, bins: int) -> None:
        """Put each numeric column's values into bins of about equal counts. This is collective."""
        from parallel_arm.readers.layouts.bins import binned_labels

        labels = binned_labels(context, self.transactions, self._columns.by_column(), bins)
        self.transactions.replace_labels(labels)
