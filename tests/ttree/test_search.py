import random
from collections import Counter

import numpy as np
import oracle
import pytest
from ttree.trees import Problem, random_baskets

from parallel_arm.model.parameters import TEXTBOOK
from parallel_arm.ttree.counting.occurrences import Inverter
from parallel_arm.ttree.counting.pairs import count_visits
from parallel_arm.ttree.counting.repeats import NO_WEIGHTS, without_repeats
from parallel_arm.ttree.search import depth_first as search
from parallel_arm.ttree.search import from_rows
from parallel_arm.ttree.search.depth_first import DepthFirst
from parallel_arm.ttree.search.estimate import estimate_work
from parallel_arm.ttree.search.generators import keep_generators
from parallel_arm.ttree.search.merged import Policy
from parallel_arm.ttree.search.textbook import subset_test
from parallel_arm.ttree.storage.index import build_index


def written(mine):
    parts = []
    mine(lambda entries: parts.extend(entries.tolist()))
    return parts


def depth_first(problem):
    frontier, _, matrices = problem.two_levels()
    return written(lambda write: DepthFirst(problem.params).finish(frontier, matrices, write))


def by_rows(problem, merges=False):
    target, width = problem.params.target, problem.width
    items = count_visits([problem.rows], width, target) + problem.first_level.counts
    miner = from_rows.RowMiner(
        problem.params, problem.first_level, int(items.max()), lambda n: None
    )
    rows, weights = without_repeats(problem.rows) if merges else (problem.rows, NO_WEIGHTS)
    assert bool(weights.size) == merges
    found = Inverter(np.ones(width, np.uint8), target)(rows, weights)
    return written(lambda write: miner.mine(found, 0, width, write))


def kept(problem, entries):
    """Searches differ in the nodes that they write which lead to no result, and are dropped."""
    return problem.chunk(entries)[0].tolist()


@pytest.mark.parametrize("prunes", [False, True])
@pytest.mark.parametrize("target", ["all", "closed", "maximal"])
@pytest.mark.parametrize("seed", range(2))
def test_all_three_searches_write_the_entries_that_the_oracle_expects(
    monkeypatch, seed, target, prunes
):
    baskets, lengths = random_baskets(seed), {"min_length": 1 + seed, "max_length": 9 - 5 * seed}
    problem = Problem(baskets, 2, target, prunes=prunes, **lengths)
    entries = problem.by_levels()
    expected = kept(problem, entries)
    assert kept(problem, depth_first(problem)) == expected == kept(problem, by_rows(problem))
    monkeypatch.setattr(from_rows, "_matrix_words", lambda items: 0)
    assert kept(problem, by_rows(problem)) == expected
    assert dict(problem.itemsets(problem.chunk(entries)[0])) == oracle.itemsets(
        baskets, 2, target, **lengths
    )


@pytest.mark.parametrize("table_bits", [0, 2, 6])
@pytest.mark.parametrize(
    ("target", "prunes"), [("all", False), ("closed", False), ("closed", True), ("maximal", True)]
)
def test_merged_rows_and_tables_write_the_same_entries(monkeypatch, target, prunes, table_bits):
    problem = Problem(random_baskets(5, height=24, share=0.65), 3, target, prunes=prunes)
    expected = kept(problem, problem.by_levels())
    monkeypatch.setattr(search, "MERGING", Policy(patience=0, table_bits=table_bits, fold=2))
    assert kept(problem, depth_first(problem)) == expected == kept(problem, by_rows(problem))


@pytest.mark.parametrize(
    ("target", "prunes"), [("closed", False), ("closed", True), ("maximal", True)]
)
def test_few_rows_with_many_items_are_finished_by_intersection(target, prunes):
    problem = Problem(random_baskets(6, items=10, height=8, share=0.7), 2, target, prunes=prunes)
    expected = kept(problem, problem.by_levels())
    assert kept(problem, depth_first(problem)) == expected == kept(problem, by_rows(problem))


def with_copies(distinct, weights):
    baskets = [row for row, weight in zip(distinct, weights, strict=True) for _ in range(weight)]
    random.Random(0).shuffle(baskets)
    order = [item for item, _ in Counter(i for basket in baskets for i in basket).most_common()]
    return [sorted(map(order.index, basket)) for basket in baskets]


@pytest.mark.parametrize("target", ["closed", "maximal"])
def test_few_rows_with_weights_are_finished_by_intersection(target):
    distinct = [[item for item in range(8) if item != gap] for gap in range(9)]
    baskets = with_copies([*distinct, []], [256, 128, 384, 128, 256, 128, 512, 128, 1, 1])
    problem = Problem(baskets, 600, target, prunes=True)
    assert kept(problem, by_rows(problem, merges=True)) == kept(problem, problem.by_levels())


@pytest.mark.parametrize("way", ["matrix", "merged", "rows"])
@pytest.mark.parametrize("target", ["all", "closed", "maximal"])
@pytest.mark.parametrize("most", [6, 900], ids=["plain", "scaled"])
def test_rows_with_weights_count_as_their_copies(monkeypatch, most, target, way):
    distinct = random_baskets(6, items=10, height=8, share=0.7) + random_baskets(2, height=6)
    baskets = with_copies(distinct, random.Random(most).choices(range(1, most), k=len(distinct)))
    problem = Problem(baskets, 2 * most, target, prunes=True)
    monkeypatch.setattr(search, "MERGING", Policy(patience=0 if way == "merged" else 1 << 30))
    if way == "rows":
        monkeypatch.setattr(from_rows, "_matrix_words", lambda items: 0)
    chunk = problem.chunk(by_rows(problem, merges=True))[0]
    assert dict(problem.itemsets(chunk)) == oracle.itemsets(baskets, 2 * most, target)


def test_a_matrix_is_squeezed_without_changing_a_count(monkeypatch):
    monkeypatch.setattr(search, "MERGING", Policy(patience=1 << 30))
    problem = Problem(random_baskets(3, items=9, height=40) * 150, 1200)
    assert depth_first(problem) == problem.by_levels().tolist()


def test_generators_are_judged_by_their_subsets():
    problem = Problem(baskets := random_baskets(4), 2, "generators")
    chunk, _ = problem.chunk()
    generators = keep_generators(chunk, build_index(lambda: [chunk]))
    assert dict(problem.itemsets(generators)) == oracle.itemsets(baskets, 2, "generators")


def test_the_subset_test_drops_a_candidate_with_an_infrequent_subset():
    problem = Problem([[0, 2], [1, 2], [0], [1], [0, 3], [1, 3], [2, 3]], 1, method=TEXTBOOK)
    frontier, members, _ = problem.two_levels()
    # The candidates are 012, 013, 023 and 123, and the pair 01 never occurs.
    assert subset_test(frontier, members, problem.params).tolist() == [0, 0, 1, 1]


def test_a_node_with_more_siblings_before_it_is_estimated_as_more_work():
    problem = Problem([[i for i in range(8) if i != gap] for gap in range(8)], 2)
    frontier = problem.two_levels()[0]
    work = estimate_work(frontier, problem.first_level.counts, problem.params)
    assert (np.diff(work[frontier.branches() == 7]) > 0).all()
