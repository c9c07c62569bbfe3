"""Write all ranks' rules with the best first."""

from collections.abc import Iterator

import numpy as np

from parallel_arm.pipeline.output.rule_tuples import (
    RULE_WIDTH,
    SORTING,
    pack_rules,
    sort_keys,
    unpack_rules,
)
from parallel_arm.rules.batch import Rules
from parallel_arm.rules.ordering import ascending
from parallel_arm.rules.ranking import Ranking
from parallel_arm.runtime.arrays import offsets_of, ranges_of
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I64
from parallel_arm.runtime.spill import Stored
from parallel_arm.shuffle.buckets import bucket_words
from parallel_arm.shuffle.sample_sort import SampleSort
from parallel_arm.shuffle.tuples import Tuples
from parallel_arm.writers.sinks import Sink, slice_of

_BATCH = 1 << 14
_BYTES_A_RANKED_RULE = 2048


class RuleSort:
    """A few best rules are picked as they come. Otherwise all are sorted."""

    def __init__(
        self, context: RunContext, measure: str, limit: int | None, transactions: int
    ) -> None:
        """Only the first `limit` rules are wanted."""

        def order(tuples: Tuples) -> I64:
            return ascending(sort_keys(tuples, measure, transactions))

        self._context, self._top = context, None
        self._sort = SampleSort(context, RULE_WIDTH, order, SORTING, limit)
        if limit and limit * _BYTES_A_RANKED_RULE < context.budget.room:
            self._top = Ranking(measure, limit, transactions)

    def add(self, rules: Rules, places: I64) -> None:
        if self._top:
            self._top.add(rules, places)
        else:
            self._sort.add(pack_rules(rules, places))

    def runs(self) -> list[Stored]:
        """Return all rules so far, in sorted runs."""
        if self._top:
            best = Tuples.of(pack_rules(*self._top.hand_over()), RULE_WIDTH)
            offsets = offsets_of(best.sizes())
            for first, last in ranges_of(np.diff(offsets), bucket_words(self._context)):
                self.adopt(self._context.spill.put(best.words[offsets[first] : offsets[last]]))
        self._sort.end_run()
        return self._sort.stored

    def adopt(self, run: Stored) -> None:
        self._sort.adopt(run)

    def write(self, sinks: list[Sink], workers: int, written: int) -> Iterator[int]:
        """Send on the rules after the first `written`. This is collective.

        After each round, yield how many have been written.
        """
        comm = self._context.comm
        self.runs()
        for tuples, _, done in self._sort.buckets(workers, written):
            with slice_of(sinks, comm.rank):
                for start in range(0, tuples.size, _BATCH):
                    comm.poll()
                    rules = unpack_rules(tuples.take(np.s_[start : start + _BATCH]))
                    for sink in sinks:
                        sink.add(rules)
            for sink in sinks:
                sink.end_round(comm.size)
            yield done
