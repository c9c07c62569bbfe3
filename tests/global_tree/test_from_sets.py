import numpy as np
import oracle
from ttree.trees import random_baskets, rows_of

from parallel_arm.global_tree.from_sets import first_gap, tree_of_sets
from parallel_arm.global_tree.shared_index import build_shared_index
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext
from parallel_arm.ttree.listing.itemsets import Itemsets


def test_a_list_that_lacks_a_subset_is_found_out():
    sets = oracle.itemsets(random_baskets(0), 4)

    def gap(sets):
        itemsets = Itemsets(rows_of(list(map(sorted, sets))), np.array([*sets.values()], np.int32))
        tree = tree_of_sets(RunContext.open(Comm()), [itemsets], 20)
        row = first_gap(itemsets, build_shared_index(tree))
        return None if row < 0 else list(sets)[row]

    assert gap(sets) is None
    assert 1 in gap({items: count for items, count in sets.items() if items != {1}})
