"""What `score` and `recommend` print."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from parallel_arm.cli.summary import labelled, mined, size_line, time_line
from parallel_arm.cli.text_table import number, table
from parallel_arm.writers.formats import text_label


def overview(stats: dict[str, Any], results: dict[str, str]) -> Iterator[str]:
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


def rule_table(rules: pa.Table, names: Sequence[str]) -> list[str]:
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
