"""One-hot tables: each column is an item, which the records with a true cell hold."""

from parallel_arm.labels import Spans
from parallel_arm.readers.layouts.baskets import Baskets
from parallel_arm.readers.records import Plan, Records
from parallel_arm.transactions import Rows


class OneHot(Baskets):
    def add(self, records: Records, plan: Plan) -> None:
        ids = self.transactions.vocabulary.intern(Spans.of(map(plan.name, plan.columns)))
        rows, missing = records.true_cells(plan)
        self.transactions.add(Rows(rows.offsets, ids[rows.items]))
        self.transactions.missing_values += missing
