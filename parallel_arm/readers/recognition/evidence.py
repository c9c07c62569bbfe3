"""What in a sample speaks against reading its cells as the items of baskets."""

import operator
import re
from collections.abc import Iterable, Sequence
from itertools import groupby, islice, pairwise, starmap
from typing import NamedTuple

from parallel_arm.model.regex import regex
from parallel_arm.readers.recognition.sample import (
    Row,
    cells_of,
    is_matrix,
    is_number,
    is_onehot,
    kind_of,
    regular_rows,
)

_MARKS = ("|", ";", "\t", ",")
_BRACKET = regex(r"[\[{(]")
_COUNTER = regex(r"(\D*)(\d{1,18})\W?", re.ASCII)
_BRACKETED = regex(r"\[.*\]|\{.*\}|\(['\"].*\)", re.DOTALL)
_NUMBER_WITH_COMMAS = regex(r"\W{0,2}(\d{1,3}(,\d{3})+(\.\d+)?|[\d.]+,\d+) ?\D{0,3}")
_LEADING = 3
_COLUMNS = _ROWS = 40


class Objection(NamedTuple):
    problem: str
    strangers: tuple[int, ...] = ()
    """Columns without which the rows may be baskets."""


def list_mark(cells: Iterable[str], blanks: bool = False) -> str | None:
    """Return what `--split` needs, if cells hold lists of labels.

    Pieces of lists recur. Since names hold commas too, pieces between those must also be seen
    alone, or both in the first place and in a later one. `blanks` is for cells that must be lists.
    """
    values = set(cells) - {""}
    text = "".join(values)
    if _BRACKET.search(text) and 2 * sum(map(bool, map(_BRACKETED.fullmatch, values))) > len(
        values
    ):
        return "list"
    for mark in (mark for mark in (*_MARKS, *" " * blanks) if mark in text):
        if mark == "," and all(map(_NUMBER_WITH_COMMAS.fullmatch, values)):
            continue
        split = [
            [piece.strip() for piece in value.split(mark) if piece.strip()] for value in values
        ]
        lists = [pieces for pieces in split if len(pieces) > 1]
        if 4 * len(lists) < len(values):
            continue
        if mark == "," and not blanks:
            alone = {pieces[0] for pieces in split if len(pieces) == 1}
            movers = {pieces[0] for pieces in lists} & {p for pieces in lists for p in pieces[1:]}
            if 2 * sum(map((alone | movers).isdisjoint, lists)) < len(lists):
                return mark
        elif len({p for pieces in split for p in pieces}) < sum(map(len, map(set, split))):
            return mark
    return None


def column_mark(rows: Sequence[Row], column: int) -> str | None:
    """Beside nothing but a row number, a cell is of use only as a list, so blanks count too."""
    alone = column == 1 and len(rows) > 2 and all(len(row) == 2 for row in rows)
    return list_mark(cells_of(rows, column), alone and is_counter(cells_of(rows, 0)))


def against_baskets(rows: Sequence[Row], delimited: bool) -> Objection | None:
    """Baskets have no columns: any item may stand anywhere, and only once in its row."""
    rows = [row if row[-1] else _without_padding(row) for row in rows if any(row)]
    if len(rows) < 3:
        return None
    if not delimited and len({row[0] for row in rows}) == 1 and max(map(len, rows)) == 2:
        return None  # an item that every basket holds, beside one other
    regular = regular_rows(rows)
    strangers = _leading_strangers(regular or rows)
    problem = regular and len(regular[0]) > 1 and _against_rectangle(regular, delimited)
    problem = problem or _unrelated_kinds(rows) or next(iter(strangers.values()), None)
    return Objection(problem, tuple(strangers)) if problem else None


def is_counter(column: Sequence[str]) -> bool:
    """Say whether cells count up by one, as `7, 8, 9` or `T7, T8, T9`."""
    found = map(_COUNTER.fullmatch, column)
    return all(a and b and (a[1], int(a[2]) + 1) == (b[1], int(b[2])) for a, b in pairwise(found))


def comes_in_runs(column: Sequence[str], least: int = 2) -> bool:
    """Say whether equal values stand together, as the keys of sorted baskets do."""
    runs = sum(1 for _ in groupby(column))
    return runs == len(set(column)) and least <= runs <= len(column) / 1.3


def _without_padding(row: Row) -> Row:
    return row[: max(column for column, cell in enumerate(row) if cell) + 1]


def _against_rectangle(rows: list[Row], delimited: bool) -> str | None:
    if (width := len(rows[0])) > 4:
        rows = rows[:_ROWS]
    if width > 2 and (is_onehot(rows, range(width)) or (len(rows) >= 8 and is_matrix(rows, 0.8))):
        return "this looks like a matrix: its rows repeat their values."
    columns = list(map(list, islice(zip(*rows, strict=True), _COLUMNS)))
    kinds = list(map(kind_of, columns))
    if len(set(kinds)) > 1 and ("date" in kinds or "price" in kinds):
        return "this looks like an export with dates or prices."
    numbered = "text" in kinds and kinds[0] == "number"
    if (width <= 4 or numbered) and _has_key(columns, rows, numbered and delimited):
        return "this looks like one item a row, with the basket beside it."
    if width > 4 and all(map(_ascends, rows)):
        return None  # as in FIMI's dense sets, whose items are numbered column by column
    values = [set(column) - {""} for column in columns]
    apart = [own for own in values if any(own.isdisjoint(other) for other in values)]
    if len(rows) >= 8 and apart and is_matrix(rows, 0.1):
        return "this looks like a table: a value stands in several columns of a row."
    fewest = min((len(own) for own in values if len(own) > 1), default=len(rows))
    most = max(map(len, apart), default=0)
    if len(rows) >= 5 and most >= 0.95 * len(rows) and 2 * fewest <= len(rows):
        return f"column {list(map(len, values)).index(most) + 1} is different in every row."
    # Sorting the items of baskets also makes their columns unlike, if less so.
    is_sorted = all(_ascends(row) or list(row) == sorted(row) for row in rows[:_ROWS])
    if width <= 4 and max(map(len, values)) >= (10 if is_sorted else 2.5) * fewest >= 8:
        return "this looks like a table: one column has far fewer values than another."
    return None


def _has_key(columns: list[list[str]], rows: Sequence[Row], numbered: bool) -> bool:
    """Say whether a column names baskets: its values come in runs, or are in no other column."""
    if len(set(map(tuple, rows))) <= 0.7 * len(rows) or not all(map(all, columns[:2])):
        return False
    if any(comes_in_runs(column, 2 if numbered else 10) for column in columns[:2]):
        return True
    if len(columns) == 2 and len(rows) >= 20 and all(len(set(column)) > 1 for column in columns):
        return True  # nothing tells baskets of two from keys with items
    keys, *others = map(set, columns)
    return 10 <= len(keys) < len(rows) and all(map(keys.isdisjoint, others))


def _unrelated_kinds(rows: Sequence[Row]) -> str | None:
    """Find two columns, both in nearly every row, of which only one holds words."""
    kinds: dict[bool, int] = {}
    if is_number("".join(map("".join, rows := rows[: 2 * _ROWS]))):
        return None
    for column in range(min(sorted(map(len, rows))[len(rows) // 10], _COLUMNS)):
        cells = list(filter(None, cells_of(rows, column)))
        if len(cells) >= 0.9 * len(rows) and (kind := kind_of(cells)) != "mixed":
            kinds.setdefault(kind == "text", column + 1)
    if len(kinds) < 2:
        return None
    return f"column {kinds[True]} holds words, and column {kinds[False]} numbers or dates."


def _leading_strangers(rows: Sequence[Row]) -> dict[int, str]:
    """Find the first columns, if they say something about a basket and are not among its items."""
    found: dict[int, str] = {}
    for column in range(_LEADING):
        cells = cells_of(rows, column)
        rest = [cell for row in rows for cell in row[column + 1 :] if cell]
        if not rest or not all(cells):
            break
        if reason := _strangeness(cells, rest, [len(row) - column - 1 for row in rows]):
            found[column] = f"column {column + 1} {reason}."
        elif not found:
            break
    return found


def _strangeness(cells: list[str], rest: list[str], sizes: list[int]) -> str | None:
    if len(cells) >= 4 and is_counter(cells):
        return "numbers the rows"
    if len(cells) >= 20 and _ascends(cells):
        return "numbers the rows"
    if len(cells) >= 4 and len(set(sizes)) > 1 and cells == list(map(str, sizes)):
        return "counts the items"
    kinds = {own := kind_of(cells), kind_of(rest[:500])}
    if own == "date" and len(kinds) > 1:
        return "holds dates"
    if len(kinds) > 1 and "mixed" not in kinds and kinds != {"number", "price"}:
        return "holds another kind of value than the rest"
    values, others = set(cells), set(rest)
    if (
        len(values) == len(cells) >= 4
        and 2 * len(others) <= len(rest)
        and values.isdisjoint(others)
    ):
        return "is different in every row"
    return None


def _ascends(cells: Sequence[str]) -> bool:
    numbers = all(cells) and is_number("".join(cells)) and max(map(len, cells)) < 20
    return numbers and all(starmap(operator.lt, pairwise(map(int, cells))))
