import numpy as np
import pytest

from parallel_arm.model.transactions import Rows
from parallel_arm.pipeline.output.rule_tuples import RULE_WIDTH, pack_rules, places_of, unpack_rules
from parallel_arm.rules.batch import Rules
from parallel_arm.rules.ordering import ascending
from parallel_arm.rules.ranking import Ranking
from parallel_arm.shuffle.tuples import Tuples


def equal_rules(size):
    side = Rows(np.arange(size + 1, dtype=np.int32), np.arange(size, dtype=np.int32))
    return Rules(side, side, *[np.ones(size, np.int32)] * 3)


@pytest.mark.parametrize("size", [1024, 1025, 5003])
@pytest.mark.parametrize("spread", [1, 3, 1 << 62])
def test_rows_are_sorted_stably(size, spread):
    keys = np.random.default_rng(size).integers(-spread, spread, (size, 4))
    order = np.lexsort(keys.T[::-1])
    for rows in (keys, keys[order], keys[order[::-1]], np.roll(keys[order], 100, axis=0)):
        assert (ascending(rows) == np.lexsort(rows.T[::-1])).all()


def test_an_earlier_place_wins_a_tie_though_it_comes_later():
    ranking = Ranking("lift", 2, 9)
    ranking.add(equal_rules(5), 100)
    ranking.add(equal_rules(1), 7)
    assert ranking.best()[1].tolist() == [7, 100]


def test_records_keep_whole_places():
    places = np.array([0, 1 << 31, (1 << 62) + (1 << 32) - 1])
    tuples = Tuples.of(pack_rules(equal_rules(3), places), RULE_WIDTH).take(np.array([2, 1]))
    assert places_of(Tuples.of(tuples.packed(), RULE_WIDTH)).tolist() == places[[2, 1]].tolist()
    assert unpack_rules(tuples).consequents.items.tolist() == [2, 1]
