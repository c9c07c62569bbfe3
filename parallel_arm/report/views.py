"""Turn rules or itemsets into the columns that the page's script reads."""

import base64
import zlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parallel_arm.model.measures import MEASURES, RANKINGS
from parallel_arm.model.options import Options
from parallel_arm.model.thresholds import percent
from parallel_arm.report.choice import Choice
from parallel_arm.report.network import Side, place_items
from parallel_arm.results.parsing import LABELS
from parallel_arm.results.rule_tables import counts_of
from parallel_arm.rules.batch import COUNT_FIELDS
from parallel_arm.runtime.kernels import F64
from parallel_arm.writers.formats import FORMATS

_SIDES = {"rules": ["antecedent", "consequent"], "itemsets": ["items"]}
_NUMBERS = {
    *MEASURES, *COUNT_FIELDS, "old_count", "old_confidence", "old_lift", "change_p", "similar",
}  # fmt: skip


def view_of(kind: str, choice: Choice, transactions: int | None) -> dict[str, Any]:
    rows = choice.rows
    labels, sides = _coded([rows[name] for name in _SIDES[kind]])
    fields = [name for name in rows.column_names if name in _NUMBERS]
    columns = {name: rows[name].cast(pa.float64()).to_numpy() for name in fields}
    closeness: F64 = columns["count"]
    if kind == "rules":
        counts = counts_of(rows, transactions)
        with np.errstate(divide="ignore", invalid="ignore"):  # scored rules may have counts of 0
            for name in ("support", "confidence", "lift", "leverage", choice.measures[0]):
                if name not in columns:
                    columns[name] = RANKINGS[name].formula(counts)
            # Unlike a count, this does not tie everything to the best sellers.
            closeness = np.nan_to_num(MEASURES["cosine"].formula(counts))
    return {
        "kind": kind,
        "size": rows.num_rows,
        "total": choice.total,
        "bestBy": choice.measures,
        "isLeastBest": bool(RANKINGS[choice.measures[0]].reversed),
        "labels": labels,
        "csvLabels": FORMATS["csv"].labels(labels).split("\n"),
        "places": place_items(len(labels), sides[0], sides[-1], closeness),
        "sides": [
            {"name": name, "starts": _packed(starts, "<i4"), "items": _packed(items, "<i4")}
            for name, (starts, items) in zip(_SIDES[kind], sides, strict=True)
        ],
        "fields": fields,
        "columns": {name: _packed(values, "<f8") for name, values in columns.items()},
    }


def _coded(columns: list[pa.ChunkedArray]) -> tuple[list[str], list[Side]]:
    """Number the labels in alphabetical order, so that the page sorts sides by their numbers."""
    flat = [pc.list_flatten(column.cast(LABELS)) for column in columns]
    distinct = {label for items in flat for label in items.unique().to_pylist()}
    labels = sorted(distinct, key=lambda label: (label.casefold(), label))
    known = pa.array(labels, pa.string())
    return labels, [
        Side(
            np.concatenate([[0], np.cumsum(pc.list_value_length(column).to_numpy())]),
            pc.index_in(items, known).to_numpy().astype(np.int64),
        )
        for column, items in zip(columns, flat, strict=True)
    ]


def _packed(values: np.ndarray, dtype: str) -> str:
    """Bytes are read much faster than JSON, and can hold infinity and NaN."""
    return base64.b64encode(zlib.compress(values.astype(dtype).tobytes(), 3)).decode()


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
