"""Group rules by their antecedents, for `--per-antecedent`."""

import numpy as np

from parallel_arm.model.labels import Strings, Vocabulary, hashes
from parallel_arm.rules.ordering import ascending
from parallel_arm.rules.records import Records
from parallel_arm.runtime.kernels import I64


def best_of_each(records: Records, most: int, measure: str, transactions: int) -> Records:
    """Return the best few rules of each antecedent."""
    groups = Vocabulary().intern(records.antecedents())
    order = ascending(np.column_stack([groups, records.keys(measure, transactions)]))
    groups = groups[order]
    return records.take(order[np.arange(order.size) - np.searchsorted(groups, groups) < most])


def buckets_of(antecedents: Strings, buckets: int) -> I64:
    """Return a bucket for each antecedent, which is the same on every rank."""
    return (hashes(antecedents) >> 1 & (1 << 62) - 1) % buckets
