"""Measure and rank rules that are already in an Arrow table."""

import numpy as np
import pyarrow as pa

from parallel_arm.errors import InputError
from parallel_arm.model.measures import Counts
from parallel_arm.rules.batch import COUNT_FIELDS
from parallel_arm.rules.ordering import order_by
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.runtime.kernels import I64


def counts_of(rules: pa.Table, transactions: int | None) -> Counts:
    # Counts of 0 do not tell how many transactions there were, and their measures do not ask.
    is_told = transactions or not rules["count"].to_numpy().any()
    if not (is_told and set(COUNT_FIELDS) <= set(rules.column_names)) and rules.num_rows:
        raise InputError(
            "rules in the text format have only a count and a confidence. Save them as .parquet, "
            ".csv or .jsonl for this."
        )
    both, a, c = (
        np.ascontiguousarray(rules[name].to_numpy() if rules.num_rows else [], np.int64)
        for name in COUNT_FIELDS
    )
    return Counts(both, a, c, transactions or 1)


def rows_at(table: pa.Table, rows: np.ndarray) -> pa.Table:
    """Do `take`, which would first join all chunks, and fail if their labels pass 2 GB."""
    if len(batches := table.to_batches()) < 2:
        return table.take(rows)
    order, starts = np.argsort(rows), offsets_of(list(map(len, batches)))
    groups = np.split(rows[order], np.searchsorted(rows[order], starts[1:-1]))
    taken = [b.take(g - at) for b, g, at in zip(batches, groups, starts, strict=False) if g.size]
    return pa.Table.from_batches(taken, table.schema).take(np.argsort(order))


def dictionary_of(labels: pa.ChunkedArray) -> pa.DictionaryArray:
    """Number some labels. Their chunks are joined only as codes, since they may pass 2 GB."""
    coded = labels.dictionary_encode()
    return coded.combine_chunks() if len(labels) else pa.array([], labels.type).dictionary_encode()


def best_first(rules: pa.Table, transactions: int | None, measure: str, limit: int | None) -> I64:
    """Return the indices of the best rules by a measure, with ties as everywhere else."""
    if measure == "confidence" and "antecedent_count" not in rules.column_names:
        return np.lexsort([-rules[name].to_numpy() for name in ("count", "confidence")])[:limit]
    counts = counts_of(rules, transactions)
    is_known = (counts.a > 0) & (counts.c > 0)  # as they need not be in scored rules
    known = np.flatnonzero(is_known)
    order = known[order_by(measure, counts.take(known), known, limit)]
    return np.append(order, np.flatnonzero(~is_known))[:limit]
