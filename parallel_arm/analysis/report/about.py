"""The figures of the run at the foot of the page."""

from typing import Any

from parallel_arm.model.options import Options
from parallel_arm.model.thresholds import percent


def facts(stats: dict[str, Any] | None, is_scored: bool) -> list[tuple[str, str]]:
    """Return the thresholds. Scored rules were found elsewhere, at other ones."""
    if not stats or "items" not in stats["input"] or is_scored or "min_count" not in stats:
        return []
    support = percent(stats["min_count"] / stats["transactions"])
    rows = [
        ("Items in the data", f"{stats['input']['items']:,}"),
        ("Least count", f"{stats['min_count']:,} ({support})"),
    ]
    if stats["rules"]:
        confidence = Options.of(confidence=stats["query"].get("confidence")).query.confidence
        rows.append(("Least confidence", percent(confidence)))
    return rows
