"""Select among saved results, and refuse a selection that would need more than was saved."""

from collections.abc import Collection
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parallel_arm.errors import InputError
from parallel_arm.model.options import Options, Query, chosen, flag
from parallel_arm.model.thresholds import format_share, word_sized
from parallel_arm.results.rule_tables import counts_of
from parallel_arm.rules.filters import reaches_lift
from parallel_arm.writers.about import is_recorded

_FLOORS = ("confidence", "min_lift", "min_length")
_CEILINGS = ("max_length", "max_antecedent", "max_consequent")
_FOR_RULES = ("confidence", "min_lift", "max_antecedent", "max_consequent")


def narrowed(
    stats: dict[str, Any], itemsets: pa.Table, rules: pa.Table, query: Query,
    given: Collection[str], sides: dict[str, tuple[str, ...]],
) -> tuple[dict[str, Any], pa.Table, pa.Table]:  # fmt: skip
    """Return the record and the tables under a query's `given` options.

    `sides` has the items that each side of a rule must hold.
    """
    total, min_count = stats["transactions"], stats["min_count"]
    for_rules = [name for name in _FOR_RULES if name in given]
    for_rules += [f"{side}_has" for side, labels in sides.items() if labels]
    if for_rules and stats["query"].get("no_rules"):
        raise InputError(f"{for_rules[0]} chooses among rules, but this result has only itemsets.")
    if query.support and not total:
        raise InputError("text does not say how many transactions there were. Use min_count.")
    if query.support or query.min_count:
        min_count = query.least_count(total)
    if "scored" not in stats:  # where every rule is there, however rare or weak
        _check_all(stats, itemsets, rules, query, given, min_count)

    def frequent(table: pa.Table) -> np.ndarray:
        return np.asarray(table["count"].to_numpy() >= min_count)

    itemsets = itemsets.filter(frequent(itemsets) & _fitting_sets([itemsets["items"]], query))
    fits = frequent(rules) & _fitting_rules(rules, total, query, given)
    for side, labels in sides.items():
        fits &= _holds_all(rules[side], labels)
    rules = rules.filter(fits)

    options = dict(stats["query"])
    for name in ("support", "min_count") if query.support or query.min_count else ():
        options.pop(name, None)
    options = {
        name: value for name, value in options.items() if name not in given or name == "containing"
    }
    containing = tuple(dict.fromkeys([*options.get("containing", ()), *query.containing]))
    options |= chosen(query._replace(containing=containing))
    by_length = np.bincount(pc.list_value_length(itemsets["items"]).to_numpy())[1:].tolist()
    figures = {"itemsets": itemsets.num_rows, "by_length": by_length, "rules": rules.num_rows}
    asked = chosen(query) | {
        f"{side}_has": list(labels) for side, labels in sides.items() if labels
    }
    if "confidence" in given:  # which may be the default one
        asked["confidence"] = format_share(query.confidence)
    changed = {
        "query": options,
        "min_count": min_count,
        "filters": [*stats.get("filters", []), asked],
    }
    return {**stats, **figures, **changed}, itemsets, rules


def _check_all(
    stats: dict[str, Any], itemsets: pa.Table, rules: pa.Table, query: Query,
    given: Collection[str], min_count: int,
) -> None:  # fmt: skip
    source, record = "this result", stats if is_recorded(stats) else None
    if query.support or query.min_count:
        counts = (pc.min(table["count"]).as_py() for table in (itemsets, rules) if table.num_rows)
        check_count(source, min_count, record, min(counts, default=0))
    if record:
        check_bounds(source, query, given, record)
    elif "confidence" in given:
        _check_confidence(source, query, rules)


def check_count(source: str, min_count: int, record: dict[str, Any] | None, least: int) -> None:
    """Refuse a lower count than the run's or, without its record, than the `least` that it has."""
    if record and min_count < record["min_count"]:
        raise _looser(source, f"count {min_count:,}", f"count {record['min_count']:,}")
    if not record and min_count < least:
        raise _perhaps_looser(source, f"count {min_count:,}", f"{least:,}")


def check_bounds(source: str, query: Query, given: Collection[str], record: dict[str, Any]) -> None:
    """Refuse any of the `given` bounds that is looser than that of the recorded run."""
    run = Options.of(**record["query"]).query
    for name in (name for name in (*_FLOORS, *_CEILINGS) if name in given):
        asked, had = getattr(query, name), getattr(run, name)
        if had is not None and (asked < had if name in _FLOORS else asked > had):
            texts = (format_share(v) if isinstance(v, Fraction) else v for v in (asked, had))
            raise _looser(source, *(f"{flag(name)} {text}" for text in texts))


def _check_confidence(source: str, query: Query, rules: pa.Table) -> None:
    """Do the same for rules that have no record."""
    least = pc.min(rules["confidence"]).as_py() or 0
    if float(query.confidence) < least - 1e-14:  # a file has 15 digits
        raise _perhaps_looser(source, f"confidence {float(query.confidence):g}", f"{least:g}")


def _looser(source: str, asked: str, had: str) -> InputError:
    return InputError(
        f"{asked} is looser than the {had} that {source} was mined with, so results would be "
        "missing. Mine again."
    )


def _perhaps_looser(source: str, asked: str, least: str) -> InputError:
    return InputError(
        f"{asked} is below the least in {source}, {least}, so it drops nothing, and results may be "
        "missing. Leave it out, or mine again. Only Parquet records the thresholds of its run."
    )


def _holds_all(lists: pa.ChunkedArray, labels: Collection[str]) -> np.ndarray:
    """Mark the lists that hold every one of some distinct labels."""
    return _numbers_held(lists, labels) == len(labels)


def lie_within(lists: pa.ChunkedArray, labels: Collection[str]) -> np.ndarray:
    """Mark the lists that hold nothing but some labels."""
    return np.asarray(_numbers_held(lists, labels) == pc.list_value_length(lists).to_numpy())


def _fitting_sets(sides: list[pa.ChunkedArray], query: Query) -> np.ndarray:
    """Mark the rows whose sides together have the query's lengths and items."""
    sizes = sum(pc.list_value_length(side).to_numpy() for side in sides)
    held = sum(_numbers_held(side, query.containing) for side in sides)
    fits = (sizes >= query.min_length) & (sizes <= (query.max_length or np.inf))
    return np.asarray(fits & (held == len(query.containing)))


def _fitting_rules(
    rules: pa.Table, transactions: int | None, query: Query, given: Collection[str]
) -> np.ndarray:
    """Mark the rules that pass the query's `given` bounds. An undefined measure passes none."""
    fits = _fitting_sets([rules["antecedent"], rules["consequent"]], query)
    for side in ("antecedent", "consequent"):
        most = getattr(query, f"max_{side}") or np.inf
        fits &= pc.list_value_length(rules[side]).to_numpy() <= most
    if "confidence" in given:
        counts, least = counts_of(rules, transactions), word_sized(query.confidence)
        fits &= (counts.a > 0) & (counts.both * least.denominator >= least.numerator * counts.a)
    if query.min_lift is not None:
        counts = counts_of(rules, transactions)
        fits &= (counts.a > 0) & (counts.c > 0)
        fits[fits] = reaches_lift(counts.take(fits), query.min_lift)
    return fits


def _numbers_held(lists: pa.ChunkedArray, labels: Collection[str]) -> np.ndarray:
    if not labels:
        return np.zeros(len(lists), np.int64)
    is_named = pc.is_in(pc.list_flatten(lists).cast(pa.string()), pa.array(list(labels)))
    holders = pc.list_parent_indices(lists).filter(is_named).to_numpy()
    return np.bincount(holders, minlength=len(lists))
