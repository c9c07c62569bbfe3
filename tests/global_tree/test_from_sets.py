import numpy as np
import oracle
import pytest
from ttree.trees import random_baskets, rows_of

from parallel_arm.global_tree.from_sets import first_gap, tree_of_sets
from parallel_arm.global_tree.shared_index import build_shared_index
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext
from parallel_arm.ttree.listing.itemsets import Itemsets


def gap(sets):
    """Return the first of some (items, count) that the check finds fault with."""
    rows, counts = zip(*sets, strict=True)
    itemsets = Itemsets(rows_of(list(map(sorted, rows))), np.array(counts, np.int32))
    tree = tree_of_sets(RunContext.open(Comm()), [itemsets], 20)
    row = first_gap(itemsets, build_shared_index(tree))
    return None if row < 0 else rows[row]


@pytest.mark.parametrize("bucket_bytes", [200, 1 << 20])
def test_a_list_that_is_not_whole_is_found_out(monkeypatch, bucket_bytes):
    monkeypatch.setattr("parallel_arm.shuffle.buckets._BUCKET_BYTES", bucket_bytes)
    sets = list(oracle.itemsets(random_baskets(0), 4).items())
    assert gap(sets) is None
    for at, (items, _) in enumerate(sets):
        assert items <= gap([*sets, sets[at]])
        if any(items < other for other, _ in sets):
            assert items < gap(sets[:at] + sets[at + 1 :])
    assert len(gap([*sets, (range(400), 4)])) == 400
