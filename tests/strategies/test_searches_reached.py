"""The oracle's wide cases lead to every search. As plain Python, the kernels can be watched."""

import sys

import support

PROGRAM = """
import random, oracle, parallel_arm
from parallel_arm.ttree.search import depth_first, from_rows, merged

reached = set()
def watch(module, name):
    step = getattr(module, name)
    setattr(module, name, lambda *arguments: reached.add(name) or step(*arguments))

watch(depth_first, "_find_survivors"), watch(depth_first, "mine_few_rows")
watch(from_rows, "_push"), watch(from_rows, "as_bits"), watch(merged, "_mine_table")
for shape, target, j in [("sparse", "all", 2), ("sparse", "closed", 3), ("dense", "all", 3)]:
    baskets = oracle.wide_baskets(random.Random(300), shape)
    parallel_arm.mine(baskets, min_count=2, target=target, no_rules=True, redistribute_at=j)
print(*sorted(reached))
"""


def test_the_wide_cases_reach_each_search():
    done = support.execute(
        [sys.executable, "-c", PROGRAM],
        env={"PARALLEL_ARM_KERNELS": "python"},
        cwd=support.ROOT / "tests",
    )
    searches = "_find_survivors _mine_table _push as_bits mine_few_rows"
    assert done.stdout.strip() == searches, done.stderr
