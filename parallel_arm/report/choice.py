"""Choose the rows that a page holds."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parallel_arm.results.rule_tables import best_first, rows_at

PAGE_ROWS = 100_000
_SEVERAL = ("count", "confidence", "lift", "leverage")


class Choice(NamedTuple):
    rows: pa.Table
    """In the order of the first measure."""
    total: int
    measures: list[str]
    """Those by which the rows are the best."""


def choose(
    kind: str, table: pa.Table, transactions: int | None, measure: str, top: int | None
) -> Choice:
    """Keep the `top` by one measure, or else as many as fit, by several."""
    limit = top or PAGE_ROWS
    if kind == "itemsets":
        order = np.argsort(-table["count"].to_numpy(), kind="stable")[:limit]
        return Choice(rows_at(table, order), table.num_rows, ["count"])
    rows, measures = table, [measure]
    if not top and table.num_rows > limit:
        measures = list(dict.fromkeys([measure, *_SEVERAL]))
        rankings = [best_first(table, transactions, name, limit) for name in measures]
        in_turns = np.column_stack(rankings).ravel()
        firsts = np.sort(np.unique(in_turns, return_index=True)[1])
        rows = rows_at(table, np.sort(in_turns[firsts[:limit]]))
    order = best_first(rows, transactions, measure, limit)
    return Choice(rows_at(rows, order), table.num_rows, measures)
