"""The summary of a run, as lines of text."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from parallel_arm.cli.text_table import number, table
from parallel_arm.model.measures import RANKINGS
from parallel_arm.model.options import Query
from parallel_arm.model.thresholds import format_count, percent
from parallel_arm.model.transactions import Rows
from parallel_arm.pipeline.output.outcome import Outcome
from parallel_arm.runtime.memory import format_bytes
from parallel_arm.ttree.listing.itemsets import Itemsets
from parallel_arm.writers.about import what_was_mined
from parallel_arm.writers.columns import similar_of
from parallel_arm.writers.formats import text_label

if TYPE_CHECKING:
    import pyarrow as pa

_MOST_LENGTHS = 40
_COUNTERS = "{nodes:,} nodes, {updates:,} updates, {storage_bytes:,} bytes of storage"


def overview(outcome: Outcome, query: Query, with_size: bool) -> Iterator[str]:
    stats = outcome.stats
    rows = {
        "Input:": stats["input"]["description"],
        "": size_line(stats["input"]),
        "Left out:": "; ".join(stats["input"].get("left_out", [])),
        **mined(stats),
        "Size:": with_size and _density(stats["input"]),
        "Thresholds:": _thresholds(stats, query),
        "Strategy:": stats["strategy"] and _strategy(stats),
        "Itemsets:": _itemsets(outcome, query),
        "By length:": _lengths(stats["by_length"]),
        "T-tree:": "nodes" in stats and _COUNTERS.format(**stats),
        "Rules:": outcome.rule_summary and _rules(outcome, query),
        "Time:": time_line(stats["seconds"]),
    }
    return labelled(rows)


def mined(stats: dict[str, Any]) -> dict[str, str]:
    return {f"{heading}:": text for heading, text in what_was_mined(stats).items()}


def labelled(rows: dict[str, Any]) -> Iterator[str]:
    return (f"{name:<12}{text}" for name, text in rows.items() if text)


def _density(data: dict[str, Any]) -> str:
    density = data["elements"] / max(1, data["transactions"] * data["items"])
    text = "{transactions:,} records, {items:,} columns, {elements:,} elements".format(**data)
    return f"{text}, density {density:.2%}"


def _thresholds(stats: dict[str, Any], query: Query) -> str:
    count = stats["min_count"]
    support = query.support if query.support and not query.top else count / stats["transactions"]
    confidence = "" if query.no_rules else f", confidence {percent(query.confidence)}"
    found = ", which the best rules need" * bool(query.seeks_support and stats["strategy"])
    return f"count {count:,} (support {percent(support)}){found}{confidence}"


def _lengths(by_length: list[int]) -> str:
    lengths = [f"{size}: {number:,}" for size, number in enumerate(by_length, 1) if number]
    return ", ".join(lengths[:_MOST_LENGTHS]) + ", ..." * (len(lengths) > _MOST_LENGTHS)


def time_line(seconds: dict[str, float]) -> str:
    phases = [f"{name} {s:.2f}" for name, s in seconds.items() if name != "total" and s >= 0.005]
    return f"{seconds['total']:.2f} s" + f" ({', '.join(phases)})" * bool(phases)


def size_line(data: dict[str, Any]) -> str:
    parts = [f"{data['transactions']:,} transactions, {data['items']:,} items"]
    parts += [f"{data['blank_rows']:,} blank line(s) skipped"] * bool(data["blank_rows"])
    parts += [f"{data['missing_values']:,} missing value(s) dropped"] * bool(data["missing_values"])
    return "; ".join(parts)


def _strategy(stats: dict[str, Any]) -> str:
    text = f"{stats['strategy']} on {stats['ranks']} rank(s)"
    if "redistribute_at" in stats:
        text += f", independent from pass {stats['redistribute_at']}"
    if "group_size" in stats:
        text += f", in groups of {stats['group_size']}"
    if stats.get("resumed_branches"):
        text += f", {stats['resumed_branches']:,} branches resumed"
    return text + (f" (auto: {stats['reason']})" if "reason" in stats else "")


def _itemsets(outcome: Outcome, query: Query) -> str:
    stats = outcome.stats
    text = f"{stats['itemsets']:,} {query.target.replace('all', 'frequent')}"
    if (
        stats["query"].get("no_itemsets")
        and query.consequent
        and not (query.containing or query.top)
    ):
        text += ", among the items that are frequent with the consequent"
    if stats["query"].get("no_itemsets") and query.longest_rule and not query.top:
        text += f", of at most {query.longest_rule} items"
    return text if stats["itemsets"] else _with_hint(text, stats)


def _rules(outcome: Outcome, query: Query) -> str:
    rules, stats = outcome.rule_summary, outcome.stats
    assert rules
    text = f"{rules.total:,}"
    if rules.total != rules.strong:
        text += f" of the {rules.strong:,} that reach the confidence"
    if rules.tests is not None:
        text += f"; significance corrected for {format_count(rules.tests)} tests"
    return _with_hint(text, stats) if stats["itemsets"] else text


def _with_hint(text: str, stats: dict[str, Any]) -> str:
    return f"{text}. {stats['hint']}" if "hint" in stats else text


def best_rules(outcome: Outcome, query: Query) -> list[str]:
    assert outcome.rule_summary
    rules, labels = outcome.rule_summary.best, outcome.items.labels
    names = ["confidence", "count", *(name for name in query.rule_measures if name != "confidence")]
    counts = rules.counts_in(outcome.items.transactions)
    columns = [
        [number(name, value) for value in RANKINGS[name].formula(counts).tolist()] for name in names
    ]
    for name, values in similar_of(rules, outcome.items).items():
        names.append(name)
        columns.append([f"{value:,}" for value in values.tolist()])
    sides = (_spelled(side, labels) for side in (rules.antecedents, rules.consequents))
    texts = map("{} -> {}".format, *sides)
    title = f"The best {rules.size} rule(s), by {query.ranking}:"
    return [title, *table([*names, "rule"], list(zip(*columns, texts, strict=True)))]


def top_sets(outcome: Outcome) -> list[str]:
    sets, items = Itemsets.join(outcome.first_itemsets), outcome.items
    rows = [
        (f"{count:,}", number("support", count / items.transactions), text)
        for count, text in zip(sets.counts.tolist(), _spelled(sets.rows, items.labels), strict=True)
    ]
    more = " (--show itemsets prints all)" * (len(rows) < outcome.stats["itemsets"])
    return [
        f"The {len(rows)} most frequent set(s){more}:",
        *table(["count", "support", "set"], rows),
    ]


def _spelled(rows: Rows, labels: list[str]) -> list[str]:
    items = [text_label(labels[item]) for item in rows.items.tolist()]
    return [" ".join(items[start:end]) for start, end in pairwise(rows.offsets.tolist())]


def pass_table(stats: dict[str, Any]) -> list[str]:
    steps = [(str(step["k"]), step) for step in stats["passes"]]
    steps += [(step["name"], step) for step in stats["phases"]]
    rows = [
        (
            name,
            str(rank),
            f"{own['candidates']:,}",
            *(f"{own[kind + '_seconds']:.4f}" for kind in ("compute", "wait", "communication")),
            f"{own['bytes_sent']:,}",
            format_bytes(own["peak_rss_bytes"]) if own["peak_rss_bytes"] else "-",
            "",
        )
        for name, step in steps
        for rank, own in enumerate(step["per_rank"])
    ]
    header = [
        "pass",
        "rank",
        "candidates",
        "compute s",
        "wait s",
        "comm s",
        "bytes sent",
        "peak memory",
        "",
    ]
    return table(header, rows)


def applied_overview(stats: dict[str, Any], results: dict[str, str]) -> Iterator[str]:
    """Sum up a run that has applied rules. `results` are its own lines, by their headings."""
    data = stats["input"]
    return labelled(
        {
            "Input:": data["description"],
            "": size_line(data),
            "Left out:": "; ".join(data["left_out"]),
            **mined(stats),
            **results,
            "Note:": " ".join(data["notes"]),
            "Time:": time_line(stats["seconds"]),
        }
    )


def rule_table(rules: "pa.Table", names: Sequence[str]) -> list[str]:
    """Show those of some fields that the rules have. An `item` stands first."""
    numbers = [name for name in dict.fromkeys(names) if name in rules.column_names]
    texts = ["item"] * ("item" in rules.column_names)
    rows = [
        [
            *(text_label(row[name]) for name in texts),
            *(number(name, row[name]) for name in numbers),
            " -> ".join(
                " ".join(map(text_label, row[side])) for side in ("antecedent", "consequent")
            ),
        ]
        for row in rules.to_pylist()
    ]
    return table([*texts, *numbers, "rule"], rows, left=len(texts))
