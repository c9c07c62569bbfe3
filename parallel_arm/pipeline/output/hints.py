"""Say why a run found nothing, and what would find something."""

import math
from typing import Any

from parallel_arm.model.options import Query
from parallel_arm.model.thresholds import percent
from parallel_arm.pipeline.output.outcome import Advice, Outcome

_NO_SUPPORT = " Or let --top-rules {} --sort-by leverage find the support."


def is_empty(outcome: Outcome) -> bool:
    """Say whether a result has no itemsets, or none of the rules that it is for."""
    return not outcome.stats["itemsets"] or bool(
        outcome.rule_summary and not outcome.stats["rules"]
    )


def why_empty(outcome: Outcome, query: Query, advice: Advice) -> str | None:
    stats = outcome.stats
    reason = _reason(outcome, query, advice)
    if advice.rules:
        at = _threshold(advice.min_count, stats)
        rules = f"For {advice.rules:,} rule(s){' before thinning' * query.is_thinned}, try {at}."
        reason = f"{reason} {rules}" if reason else rules
    is_default = not (query.support or query.min_count or query.top or query.seeks_support)
    if reason and is_default and outcome.advise and outcome.rule_summary:
        reason += _NO_SUPPORT.format(query.top_rules or 20) * (query.target != "maximal")
    return reason


def _reason(outcome: Outcome, query: Query, advice: Advice) -> str | None:
    stats, rules = outcome.stats, outcome.rule_summary
    best, pair = outcome.best_counts

    def with_remedy(reason: str, count: int) -> str:
        if advice.rules or stats["min_count"] == 1:
            return f"{reason}."
        if 0 < count < stats["min_count"]:
            return f"{reason}: try {_threshold(count, stats)} or less."
        return f"{reason}: lower the support."

    if not stats["itemsets"]:
        if best >= stats["min_count"]:
            return with_remedy("No frequent set meets the constraints", 0)
        reason = f"The most frequent item has count {best:,}"
        return with_remedy(reason, advice.min_count or best) if best else None
    if not rules or rules.strong:
        return None
    if rules.nearest_miss:
        shown = math.floor(rules.nearest_miss * 1000) / 1000 or rules.nearest_miss / 2
        return f"The most confident rule needs --confidence {percent(shown)}."
    is_cut = query.max_length or query.top
    if 0 < pair < stats["min_count"] or (len(stats["by_length"]) == 1 and not is_cut):
        return with_remedy("No pair of items is frequent", pair)
    return with_remedy("No itemset can be split as asked", 0)


def _threshold(count: int, stats: dict[str, Any]) -> str:
    share = count / stats["transactions"]
    unit = 10.0 ** (math.floor(math.log10(share)) - 1)
    return f"--min-count {count} (about --support {percent(math.floor(share / unit) * unit)})"
