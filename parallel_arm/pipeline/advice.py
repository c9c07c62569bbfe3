"""After a run that found nothing, look briefly for a threshold that would find enough."""

from parallel_arm.errors import LimitError
from parallel_arm.model.options import Options
from parallel_arm.model.transactions import Transactions
from parallel_arm.pipeline import item_patterns
from parallel_arm.pipeline.best_rules import RuleSearch
from parallel_arm.pipeline.output.outcome import Advice
from parallel_arm.pipeline.search import Search
from parallel_arm.runtime.context import RunContext

_DOZENS = 36
_FEWEST_ITEMS = 12
"""Fewer items seldom make dozens of rules."""
_LEAST_COUNT, _MOST_SETS, _MOST_RULES = 2, 1 << 17, 1 << 22
_SECONDS, _CPU_SECONDS = 2.0, 0.5
"""The second keeps a busy machine from costing the user the advice."""


def advise(
    context: RunContext, search: Search, transactions: Transactions, options: Options,
    min_count: int,
) -> Advice:  # fmt: skip
    """Find the count at which dozens of rules, or else of items, appear. This is collective."""
    query, counts = options.query, search.counts
    for_items = counts.highest(min(_DOZENS, counts.size.items)) or counts.highest(1)
    is_plain = not (query.no_rules or query.textbook or query.top or query.target == "maximal")
    is_large = counts.size.items >= _FEWEST_ITEMS and min_count > _LEAST_COUNT
    if not (is_plain and is_large and search.can_go_on):
        return Advice(for_items, 0)
    rules = None
    with context.comm.attempt(LimitError, _SECONDS, _CPU_SECONDS):
        query, _ = item_patterns.resolve(context.comm, query, transactions, _LEAST_COUNT)
        query = query._replace(
            top_rules=_DOZENS, sort_by="count", diverse=False, per_antecedent=None
        )
        execution = options.execution._replace(max_results=_MOST_RULES)
        options = options._replace(query=query, execution=execution)
        rules = RuleSearch(context, Search(context, transactions, options, None), options)
        rules.descend(_LEAST_COUNT, _MOST_SETS)
    if not (rules and (last := rules.last) and last.kept):
        return Advice(for_items, 0)
    return Advice(last.bound or last.min_count, last.within_bound)
