"""Drop the rules that a better one stands for: `--per-antecedent`, and then `--diverse`.

That better rule may be made later or elsewhere, so those that nothing has beaten yet wait in the
spill store.
"""

from collections.abc import Callable, Iterator

import numpy as np

from parallel_arm.model.items import Items
from parallel_arm.model.labels import Vocabulary
from parallel_arm.model.options import Query
from parallel_arm.pipeline.output.rule_tuples import (
    RULE_WIDTH,
    pack_rules,
    places_of,
    sort_keys,
    unpack_rules,
)
from parallel_arm.rules.batch import Rules
from parallel_arm.rules.families import NO_RULE, Families, note_best
from parallel_arm.rules.ordering import ascending, keys_of, tie_breakers
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext
from parallel_arm.runtime.kernels import I32, I64
from parallel_arm.shuffle.buckets import Runs
from parallel_arm.shuffle.by_hash import by_hash, hash_bucket_words
from parallel_arm.shuffle.tuples import Tuples

Survey = Callable[[Callable[[Rules], None]], object]
"""Makes all the rules again, and passes on this rank's. It is collective."""


class _Waiting(Runs):
    """Under `--per-antecedent`, each run keeps only the best few rules of each antecedent."""

    def __init__(self, context: RunContext, query: Query, items: Items) -> None:
        super().__init__(context, hash_bucket_words(context))
        self._query, self._transactions = query, items.transactions

    def _arranged(self, words: I32) -> I32:
        if not (most := self._query.per_antecedent):
            return words
        tuples = Tuples.of(words, RULE_WIDTH)
        groups = Vocabulary().intern(tuples.labels())
        keys = sort_keys(tuples, self._query.ranking, self._transactions)
        order = ascending(np.column_stack([groups, keys]))
        groups = groups[order]
        standing = np.arange(order.size) - np.searchsorted(groups, groups)
        return tuples.take(order[standing < min(most, order.size)]).packed()


class Thinning:
    def __init__(self, context: RunContext, query: Query, items: Items) -> None:
        self._context, self._query, self._items = context, query, items
        self._waiting = _Waiting(self._context, self._query, self._items)
        self._is_asked = items.marks(query.asked_items)
        width = len(tie_breakers(query.ranking)) + 1
        self._best = np.full((len(items.labels) * query.diverse, width), NO_RULE)

    def add(self, rules: Rules, places: I64) -> None:
        if not self._query.per_antecedent:
            rules, places = self._note_best(rules, places)
        if rules.size:
            self._waiting.add(pack_rules(rules, places))

    def drain(self, survey: Survey) -> Iterator[tuple[Rules, I64]]:
        """Yield this rank's share of the rules that stay, and their places. This is collective."""
        if self._query.per_antecedent:
            self._bring_antecedents_together()
        return iter(self._representatives(survey)) if self._query.diverse else self._rules()

    def _bring_antecedents_together(self) -> None:
        self._waiting.end_run()
        runs, words = self._tuples(), sum(run.size for run in self._waiting.stored)
        self._waiting = _Waiting(self._context, self._query, self._items)
        for bucket in by_hash(self._context, runs, words, Tuples.labels):
            self._waiting.add(bucket)
            self._waiting.end_run()

    def _tuples(self) -> Iterator[Tuples]:
        return (Tuples.of(words, RULE_WIDTH) for words in self._waiting)

    def _rules(self) -> Iterator[tuple[Rules, I64]]:
        return ((unpack_rules(tuples), places_of(tuples)) for tuples in self._tuples())

    def _note_best(self, rules: Rules, places: I64) -> tuple[Rules, I64]:
        """Return the rules that may yet represent a family."""
        keys = keys_of(self._query.ranking, rules.counts_in(self._items.transactions), places)
        chosen = note_best(rules, keys, self._is_asked, self._best)
        return rules.take(chosen), places[chosen]

    def _representatives(self, survey: Survey) -> list[tuple[Rules, I64]]:
        comm, query, items = self._context.comm, self._query, self._items
        for rules, places in self._rules() if query.per_antecedent else ():
            self._note_best(rules, places)
        families, kept = Families(_least_rows(comm, self._best)), []
        for rules, places in self._rules():
            chosen = np.flatnonzero(families.representatives(rules, places))
            kept.append((rules.take(chosen), places[chosen]))
            if query.per_antecedent:
                families.count(rules)
        self._waiting = _Waiting(self._context, self._query, self._items)
        if items.similar is not None:
            if not query.per_antecedent:  # to make the rules again costs less than to keep them
                survey(families.count)
            comm.allreduce(families.led)
            comm.allreduce(families.parents, largest=True)
            items.similar[:] = families.similar()
        return kept


def _least_rows(comm: Comm, rows: I64) -> I64:
    """Replace each row by the least of all ranks', a column at a time."""
    is_least = np.ones(len(rows), bool)
    for column in rows.T:
        least = ~comm.allreduce(~np.where(is_least, column, NO_RULE), largest=True)
        is_least &= column == least
        column[:] = least
    return rows
