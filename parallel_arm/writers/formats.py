"""How text, CSV and JSONL write labels and lines."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from parallel_arm.model.regex import regex
from parallel_arm.model.spelling import escaped, printable

LISTS = ("items", "antecedent", "consequent")
"""The fields that are lists of items."""

_PLAIN = regex(r'(?![=+@-])[^\s"(),;\x00-\x1f\x7f-\x9f\ufeff]+|[+-]\d+(\.\d+)?')
_SUSPECT = regex(r'[\s"(),;\x00-\x1f\x7f-\x9f\ufeff=+@-]')
_FORMULA_START = regex(r'[=+@-](?:(?<=^".)|(?<=[,;].))', re.MULTILINE)
UNSAFE_ALONE = '^"|(^|[,;])[=+@-]|[\\x00-\\x1f\x7f-\x9f\u2028\u2029]'
"""A pattern that Arrow takes too."""


def _encode(labels: list[str]) -> str:
    import json

    return json.dumps(labels, ensure_ascii=False, separators=("\n", ":"))


def _inert(labels: list[str]) -> str:
    """Return lines of JSON strings in which nothing could begin a formula, however it is split."""
    return _FORMULA_START.sub(lambda sign: escaped(sign[0]), printable(_encode(labels)[1:-1]))


def text_label(label: str) -> str:
    return label if _PLAIN.fullmatch(label) else _inert([label])


def lone_label(label: str) -> str:
    """Write a label that has a cell to itself: as it is, or if that is not safe, as in JSON."""
    return _inert([label]) if re.search(UNSAFE_ALONE, label) else label


def _text_labels(labels: list[str]) -> str:
    if all(labels) and not _SUSPECT.search("".join(labels)):
        return "\n".join(labels)
    forms = zip(map(_PLAIN.fullmatch, labels), labels, _inert(labels).split("\n"), strict=True)
    return "\n".join([label if is_plain else quoted for is_plain, label, quoted in forms])


class LineFormat(NamedTuple):
    """A line is its fields, each after its `before(name)`, and then `closing`."""

    labels: Callable[[list[str]], str]
    """Formats labels, each on a line of its own."""
    separator: str
    """The byte between two labels."""
    before: Callable[[str], str]
    """What stands before a field of some name."""
    closing: str
    infinity: str
    header: bool
    empty: str = ""
    list_end: str = ""
    """What follows the last list of items."""

    def marks(self, fields: Sequence[str]) -> list[str]:
        """Return what stands before each field, and then the `closing`. The lists come first."""
        marks, lists = [*map(self.before, fields), self.closing], len({*fields} & {*LISTS})
        marks[lists] = self.list_end + marks[lists]
        return marks


def _text_before(field: str) -> str:
    fixed = {"items": "", "antecedent": "", "consequent": " -> ", "count": " (", "confidence": ", "}
    return fixed.get(field, f", {field}=")


def _csv_before(field: str) -> str:
    return {"items": '"[', "antecedent": '"[', "consequent": ']","['}.get(field, ",")


def _jsonl_before(field: str) -> str:
    start = {"items": "{", "antecedent": "{", "consequent": "],"}.get(field, ",")
    return f'{start}"{field}":{"[" if field in LISTS else ""}'


FORMATS = {
    "text": LineFormat(_text_labels, " ", _text_before, ")\n", "inf", False),
    "csv": LineFormat(
        lambda x: _inert(x).replace('"', '""'), ",", _csv_before, "\n", "inf", True, list_end=']"'
    ),
    "jsonl": LineFormat(_inert, ",", _jsonl_before, "}\n", "null", False, "null", "]"),
}
