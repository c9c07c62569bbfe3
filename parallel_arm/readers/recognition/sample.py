"""The first rows of a table, and what can be seen in them."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from parallel_arm.model.options import Reading
from parallel_arm.model.regex import regex
from parallel_arm.readers.records import FALSE_WORDS, TRUE_WORDS
from parallel_arm.readers.shaping.conditions import Condition

Row = Sequence[str]

MOST_TITLES = 10
_KEY = r"(order|invoice|trans(action)?|txn|basket|receipt|cart|session|ticket|bill)"
_ITEM = r"(item|product|article|sku|stock|description)s?"
_SUFFIX = r"(id|no|nr|num|number|key|code|name|description)"
KEY_NAME = regex(rf"{_KEY}{_SUFFIX}?|t?id")
OWNER_NAME = regex(rf"(customer|member|user|client){_SUFFIX}?")
ITEM_NAME = regex(rf"{_ITEM}{_SUFFIX}?")
NUMBERED_NAME = regex(rf"({_ITEM}|v|col(umn)?|unnamed)\d+")
INDEX_NAME = regex(r"|index|row|unnamed0|indexlevel0")
_TRUTHS = TRUE_WORDS | FALSE_WORDS
_DATE = regex(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ T].*)?|\d\d?:\d\d(:\d\d)?( [AP]M)?")
_PRICE = regex(r"\W?\d+[.,]\d+|-\d+")


class Sample(NamedTuple):
    """The first rows of a table."""

    origin: str
    rows: Sequence[Row]
    delimited: bool
    """Whether a row can have empty cells, so that it has columns by nature."""
    named: bool = False
    """Whether the container itself names the columns, in the first row."""
    lists: tuple[int, ...] = ()
    """The columns of a list type."""
    notes: tuple[int, ...] = ()
    """The columns that the container marks as no data, as pandas does its index."""
    partitions: tuple[int, ...] = ()
    """The columns that come from the names of folders."""


def called_columns(reading: Reading) -> list[str]:
    """Return the columns that the options call, by name or by number."""
    tested = (Condition.parse(text, reading.date_format).column for text in reading.where)
    layout = [*reading.basket_column, *reading.item_column, *reading.drop_column]
    return [*layout, *tested, *reading.fill_down, *reading.no_fill_down]


def named_columns(reading: Reading) -> list[str]:
    return [name for name in called_columns(reading) if name and not is_number(name)]


def without_columns(rows: Sequence[Row], dropped: set[int]) -> Sequence[Row]:
    return (
        [[c for at, c in enumerate(row) if at not in dropped] for row in rows] if dropped else rows
    )


def is_onehot(rows: Sequence[Row], columns: Sequence[int]) -> bool:
    words: set[str] = set()
    for column in columns:
        words |= {cell.casefold() for cell in set(cells_of(rows, column))}
        if not words <= _TRUTHS:
            return False
    return any(words) and is_rectangle(rows)


def is_matrix(rows: Sequence[Row], share: float) -> bool:
    """Say whether more than some share of the rows repeat a value, as baskets do not."""
    filled = ([cell for cell in row if cell] for row in rows)
    return sum(len(set(cells)) < len(cells) for cells in filled) > share * len(rows)


def kind_of(column: Sequence[str]) -> str:
    values = set(column) - {""}
    if not values or is_number("".join(values)):
        return "number"
    if all(map(_DATE.fullmatch, values)):
        return "date"
    if all(_PRICE.fullmatch(value) or is_number(value) for value in values):
        return "price"
    return "mixed" if any(map(is_number, values)) else "text"


def cells_of(rows: Sequence[Row], column: int) -> list[str]:
    return [row[column] if column < len(row) else "" for row in rows]


def usual_width(rows: Sequence[Row]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0] if rows else 0


def regular_rows(rows: Sequence[Row]) -> list[Row]:
    """Return the rows of the usual width, or none if more than a stray few have another."""
    width = usual_width(rows)
    regular = [row for row in rows if len(row) == width]
    return regular if len(rows) - len(regular) <= max(len(rows) // 20, len(rows) > 3) else []


def is_rectangle(rows: Sequence[Row]) -> bool:
    return bool(regular_rows(rows))


def are_numbers(rows: Sequence[Row]) -> bool:
    return all(is_number("".join(row)) for row in rows)


def is_number(cell: str) -> bool:
    return cell.isascii() and cell.isdigit()


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
