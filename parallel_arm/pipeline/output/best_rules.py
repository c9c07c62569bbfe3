"""Bring the best of all ranks' rules to rank 0."""

import numpy as np

from parallel_arm.rules.ranking import Ranking
from parallel_arm.rules.records import Records, pack_rules
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.kernels import I32

_FAN_IN = 4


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


def offer(ranking: Ranking, words: I32) -> None:
    if words.size:
        records = Records.of(words)
        ranking.add(records.rules(), records.places())
