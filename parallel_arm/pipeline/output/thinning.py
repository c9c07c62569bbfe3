"""Drop the rules that a better one stands for: `--per-antecedent`, and then `--diverse`.

That better rule may be made later or elsewhere, so those that nothing has beaten yet wait in the
spill store.
"""

from collections.abc import Callable, Iterator

import numpy as np

from parallel_arm.model.items import Items
from parallel_arm.model.options import Query
from parallel_arm.rules.antecedents import best_of_each, buckets_of
from parallel_arm.rules.batch import Rules
from parallel_arm.rules.families import NO_RULE, Families, note_best
from parallel_arm.rules.measures import Counts
from parallel_arm.rules.ordering import keys_of, tie_breakers
from parallel_arm.rules.records import Records, pack_rules
from parallel_arm.runtime.arrays import joined, offsets_of
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.runtime.memory import MB
from parallel_arm.runtime.spill import Stored

_RUN_BYTES = 8 * MB

Survey = Callable[[Callable[[Rules], None]], object]
"""Makes all the rules again, and passes on this rank's. It is collective."""


class Thinning:
    def __init__(self, context: RunContext, query: Query, items: Items) -> None:
        self._context, self._query, self._items = context, query, items
        self._words = min(_RUN_BYTES, context.budget.room // 48) // 4
        self._pending: list[I32] = []
        self._pending_words = 0
        self._runs: list[Stored] = []
        self._is_asked = items.marks(query.asked_items)
        width = len(tie_breakers(query.ranking)) + 1
        self._best = np.full((len(items.labels) * query.diverse, width), NO_RULE)

    def add(self, rules: Rules, places: I64) -> None:
        if not self._query.per_antecedent:
            counts = Counts.of(rules, self._items.transactions)
            keys = keys_of(self._query.ranking, counts, places)
            if not (chosen := note_best(rules, keys, self._is_asked, self._best)).size:
                return
            rules, places = rules.take(chosen), places[chosen]
        self._pending.append(pack_rules(rules, places))
        self._pending_words += self._pending[-1].size
        if self._pending_words >= self._words:
            self._end_run()

    def drain(self, survey: Survey) -> Iterator[tuple[Rules, I64]]:
        """Yield this rank's share of the rules that stay, and their places. This is collective."""
        self._end_run()
        if self._query.per_antecedent:
            self._bring_antecedents_together()
        if self._query.diverse:
            self._keep_representatives(survey)
        return ((records.rules(), records.places()) for records in self._records())

    def _end_run(self) -> None:
        words, self._pending, self._pending_words = joined(self._pending, np.int32), [], 0
        self._store(self._best_of_each(words))

    def _store(self, words: I32) -> None:
        if words.size:
            self._runs.append(self._context.spill.put(words))

    def _records(self) -> Iterator[Records]:
        for run in self._runs:
            self._context.meter.tick()
            yield Records.of(run.get())

    def _best_of_each(self, words: I32) -> I32:
        query, transactions = self._query, self._items.transactions
        if not query.per_antecedent:
            return words
        most = min(query.per_antecedent, words.size)
        return best_of_each(Records.of(words), most, query.ranking, transactions).packed()

    def _bring_antecedents_together(self) -> None:
        """Hash the rules into buckets. In each round, every rank is sent one and thins it."""
        comm = self._context.comm
        rounds = comm.sum(sum(run.size for run in self._runs)) // (comm.size * self._words) + 1
        runs = [self._bucketed(records, rounds * comm.size) for records in self._records()]
        self._runs = []
        for first in range(0, rounds * comm.size, comm.size):
            outgoing = [
                joined((run.get(*cuts[bucket : bucket + 2]) for run, cuts in runs), np.int32)
                for bucket in range(first, first + comm.size)
            ]
            self._store(self._best_of_each(joined(comm.alltoall_arrays(outgoing), np.int32)))

    def _bucketed(self, records: Records, buckets: int) -> tuple[Stored, I64]:
        """Store a run in the order of its buckets. Return it, and the word at which each begins."""
        own = buckets_of(records.antecedents(), buckets)
        sizes = np.bincount(own, np.diff(records.starts, append=records.words.size), buckets)
        words = records.take(np.argsort(own)).packed()
        return self._context.spill.put(words), offsets_of(sizes.astype(np.int64))

    def _keep_representatives(self, survey: Survey) -> None:
        comm, query, items = self._context.comm, self._query, self._items
        for records in self._records() if query.per_antecedent else ():
            keys = records.keys(query.ranking, items.transactions)
            note_best(records.rules(), keys, self._is_asked, self._best)
        families = Families(_least_rows(comm, self._best))
        representatives = []
        for records in self._records():
            chosen = families.representatives(rules := records.rules(), records.places())
            representatives.append(records.take(chosen).packed().copy())
            if query.per_antecedent:
                families.count(rules)
        self._runs = []
        self._store(joined(representatives, np.int32))
        if items.similar is not None:
            if not query.per_antecedent:  # to make the rules again costs less than to keep them
                survey(families.count)
            comm.allreduce(families.led)
            comm.allreduce(families.parents, largest=True)
            items.similar[:] = families.similar()


def _least_rows(comm: Comm, rows: I64) -> I64:
    """Replace each row by the least of all ranks', a column at a time."""
    is_least = np.ones(len(rows), bool)
    for column in rows.T:
        least = ~comm.allreduce(~np.where(is_least, column, NO_RULE), largest=True)
        is_least &= column == least
        column[:] = least
    return rows
