"""Rules with their places, in the form in which they are shuffled, merged and saved.

The lists are the two sides. The numbers are the three counts, and the place's low and high halves.
"""

import numpy as np

from parallel_arm.model.measures import Counts
from parallel_arm.rules.batch import Rules
from parallel_arm.rules.ordering import keys_of
from parallel_arm.rules.ranking import Ranking
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.shuffle.tuples import FIRST, SECOND, Tuples, pack_tuples

_COUNTS, _LOW, _HIGH, RULE_WIDTH = range(3), 3, 4, 5
SORTING = "sorting the rules (--top-rules K keeps only K)"
_FAN_IN = 4


def pack_rules(rules: Rules, places: I64) -> I32:
    numbers: list[np.ndarray] = [*rules.count_columns, places, places >> 32]
    return pack_tuples(rules.antecedents, rules.consequents, numbers)


def unpack_rules(tuples: Tuples) -> Rules:
    return Rules(tuples.rows(FIRST), tuples.rows(SECOND), *map(tuples.number, _COUNTS))


def sort_keys(tuples: Tuples, measure: str, transactions: int) -> I64:
    both, a, c = (tuples.number(which).astype(np.int64) for which in _COUNTS)
    return keys_of(measure, Counts(both, a, c, transactions), places_of(tuples))


def places_of(tuples: Tuples) -> I64:
    return tuples.number(_HIGH).astype(np.int64) << 32 | tuples.number(_LOW).view(np.uint32)


def offer(ranking: Ranking, words: I32) -> None:
    if words.size:
        tuples = Tuples.of(words, RULE_WIDTH)
        ranking.add(unpack_rules(tuples), places_of(tuples))


def merge_rankings(comm: Comm, ranking: Ranking) -> None:
    """Move the best rules into rank 0's ranking. This is collective.

    They go up a tree, in which each rank passes on only the best of what it has got.
    """
    step = 1
    while step < comm.size:
        outgoing = [np.empty(0, np.int32)] * comm.size
        if comm.rank % step == 0 and (behind := comm.rank % (step * _FAN_IN)):
            outgoing[comm.rank - behind] = pack_rules(*ranking.hand_over())
        for words in comm.alltoall_arrays(outgoing):
            offer(ranking, words)
        step *= _FAN_IN
