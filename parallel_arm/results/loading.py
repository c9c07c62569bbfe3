"""Put a run together again from its files, for `Result.load`."""

from typing import Any

import pyarrow as pa

from parallel_arm.errors import InputError
from parallel_arm.model.measures import STANDARD_MEASURES
from parallel_arm.results.parsing import schema_of
from parallel_arm.results.saved import Saved, read_saved
from parallel_arm.rules.batch import COUNT_FIELDS
from parallel_arm.writers.about import unrecorded


def no_itemsets() -> pa.Table:
    return schema_of(["items", "count", "support"]).empty_table()


def load_run(paths: list[str]) -> tuple[dict[str, Any], tuple[pa.Table, pa.Table]]:
    """Return a record, and the itemsets and rules. What has no file is empty."""
    found: dict[str, Saved] = {}
    for path in paths:
        saved = read_saved(path)
        if "rank" in saved.table.column_names:
            raise InputError(f"{path} holds recommendations. Read it with parallel_arm.load.")
        found["itemsets" if "items" in saved.table.column_names else "rules"] = saved
    if not 0 < len(paths) == len(found):
        raise InputError("Result.load takes a file of rules, a file of itemsets, or one of each.")
    totals = {saved.transactions for saved in found.values()} - {None}
    records = [saved.stats for saved in found.values() if saved.stats]
    if len(totals) > 1 or any(record["min_count"] != records[0]["min_count"] for record in records):
        raise InputError(f"{' and '.join(paths)} come from different runs.")

    empty = schema_of(["antecedent", "consequent", *COUNT_FIELDS, *STANDARD_MEASURES]).empty_table()
    itemsets = found["itemsets"].table if "itemsets" in found else no_itemsets()
    rules = found["rules"].table if "rules" in found else empty
    record = found["rules" if "rules" in found else "itemsets"].stats
    stats: dict[str, Any] = record or {
        **unrecorded(paths),
        "transactions": next(iter(totals), None),
        "min_count": 0,
        **({"scored": {}} if "change_p" in rules.column_names else {}),
    }
    lacking = {f"no_{kind}": True for kind in ("itemsets", "rules") if kind not in found}
    query = {k: v for k, v in stats["query"].items() if k not in ("no_itemsets", "no_rules")}
    sizes = {"itemsets": itemsets.num_rows, "rules": rules.num_rows}
    return {**stats, **sizes, "query": query | lacking}, (itemsets, rules)
