"""The columns that itemsets and rules have in Parquet and in Arrow tables."""

from typing import NamedTuple

import numpy as np

from parallel_arm.model.items import Items
from parallel_arm.model.labels import Strings
from parallel_arm.model.measures import MEASURES
from parallel_arm.model.transactions import Rows
from parallel_arm.rules.batch import COUNT_FIELDS, Rules
from parallel_arm.runtime.kernels import I32
from parallel_arm.ttree.listing.itemsets import Itemsets
from parallel_arm.writers.labels import Labels


class Texts(NamedTuple):
    """A text in each row: that one of the `values` which the row's code names."""

    values: Strings
    codes: I32


Column = Rows | Texts | np.ndarray
"""Lists of positions in label order, texts, or 64-bit numbers, of which NaN is an empty one."""
Columns = dict[str, Column]


class ColumnBatch(NamedTuple):
    columns: Columns
    size: int

    @property
    def nbytes(self) -> int:
        return 8 * self.size * len(self.columns)


def columns_of(
    batch: Itemsets | Rules, labels: Labels, items: Items, measures: tuple[str, ...]
) -> Columns:
    transactions = items.transactions
    if isinstance(batch, Itemsets):
        count = batch.counts.astype(np.int64)
        return {"items": labels.sort(batch.rows), "count": count, "support": count / transactions}
    counts = batch.counts_in(transactions)
    return {
        "antecedent": labels.sort(batch.antecedents),
        "consequent": labels.sort(batch.consequents),
        **dict(zip(COUNT_FIELDS, counts[:3], strict=True)),
        **{name: MEASURES[name].formula(counts) for name in measures},
        **similar_of(batch, items),
    }


def similar_of(rules: Rules, items: Items) -> dict[str, np.ndarray]:
    """Return the column that `--diverse` adds, if it does."""
    if items.similar is None:
        return {}
    sides = rules.antecedents, rules.consequents
    sizes = (np.maximum.reduceat(items.similar[s.items], s.offsets[:-1]) for s in sides)
    return {"similar": np.maximum(*sizes)}  # an item that was asked for has 0
