"""Say what was mined, from a run's record: on the screen, in workbooks, pages and notebooks.

Results are passed on, so no folder's name is among this.
"""

import os
import shlex
from collections.abc import Collection
from typing import Any

from parallel_arm.model.options import OPTIONS, Options, chosen, flag
from parallel_arm.model.regex import regex

Record = dict[str, Any]

_LAYOUT = regex(r" \((?:baskets|long form|one-hot|a table of|saved itemsets|synthetic)")
_INCIDENTAL = ("sep", "encoding", "header", "node_local", "no_itemsets", "no_rules", "measures")
"""These choose no rows, items or results. Every other option is named."""
_THRESHOLDS = ("support", "min_count", "confidence")
"""Each display has its own way to show a result's own."""


def deciding(options: Options) -> Record:
    """Return the options that decide a result, as they were given, for its record."""
    return chosen(options.reading) | chosen(options.query)


def unrecorded(paths: list[str]) -> Record:
    """Return what stands in for the record of files that hold none."""
    return {"input": {"description": " and ".join(paths), "files": paths, "notes": []}, "query": {}}


def is_recorded(record: Record) -> bool:
    return "parallel_arm" in record


def origin_of(record: Record, kind: str, path: str | None) -> Record:
    """Return what a new record keeps of that of the `rules` or `itemsets` which it used."""
    kept = ("parallel_arm", "input", "query", "filters")
    return {"kind": kind, "file": path, **{key: record[key] for key in kept if key in record}}


def what_was_mined(record: Record) -> dict[str, str]:
    """Return lines by their headings: the options, later filters, and the results it came from."""
    lines = {"Options": _options(record, _THRESHOLDS), "Filtered": _filters(record)}
    if origin := record["input"].get("origin"):
        lines["Rules from" if origin["kind"] == "rules" else "Sets from"] = history(origin)
    return {heading: text for heading, text in lines.items() if text}


def history(origin: Record) -> str:
    """Say in one line how the results were made that another run has used."""
    names = dict.fromkeys(filter(None, [os.path.basename(origin["file"] or ""), data_name(origin)]))
    earlier, options = origin["input"].get("origin"), _options(origin, ())
    parts = [
        ", of ".join(names) or "a result in memory",
        options and ("with " if options[0] == "-" else "options ") + options,
        (filters := _filters(origin)) and f"filtered by {filters}",
        earlier and f"from the {earlier['kind']} of {history(earlier)}",
    ]
    return ", ".join(filter(None, parts))


def data_name(record: Record) -> str:
    """Return the data's file, from a description such as `in/sales.csv (baskets; ...)`.

    The brackets may name a lookup's path. If it is unclear where they begin, there is no name.
    """
    name, *rest = _LAYOUT.split(record["input"]["description"] if is_recorded(record) else "")
    return os.path.basename(name) if len(rest) == 1 and name != "data in memory" else ""


def spelled(options: Record, omitted: Collection[str] = _THRESHOLDS) -> str:
    """Write options as the command line takes them."""
    shown = (name for name in options if name not in (*_INCIDENTAL, *omitted))
    return " ".join(word for name in shown for word in _words(flag(name), name, options[name]))


def _options(record: Record, omitted: Collection[str]) -> str:
    data = record["input"]
    if not is_recorded(record):
        files = " or ".join(map(os.path.basename, data["files"]))
        return f"unknown: none could be read from {files}"
    if "options" in data:
        return spelled(data["options"], omitted)
    text = spelled(
        record["query"] | ({"fold_case": True} if data.get("fold_case") else {}), omitted
    )
    rejected = [remark for remark in data.get("left_out", []) if "--where" in remark]
    unknown = ["unknown for the reading, as an earlier release did not record them"]
    return "; ".join(filter(None, [text, *unknown, *(f"left out {r}" for r in rejected)]))


def _filters(record: Record) -> str:
    given = (pair for filters in record.get("filters", []) for pair in filters.items())
    return ", ".join(word for name, value in given for word in _words(name, name, value))


def _words(start: str, name: str, value: Any) -> list[str]:
    if isinstance(value, bool):
        return [start if value else start.replace("--", "--no-")]
    if name in OPTIONS and OPTIONS[name].kind.placeholder == "FILE":
        value = os.path.basename(os.path.normpath(value))
    return [
        f"{start} {_quoted(str(one))}" for one in (value if isinstance(value, list) else [value])
    ]


def _quoted(text: str) -> str:
    """Quote as for a shell, but keep an apostrophe easy to read."""
    return f'"{text}"' if "'" in text and not set(text) & set('"$`\\!') else shlex.quote(text)
