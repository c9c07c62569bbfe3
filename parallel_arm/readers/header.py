"""Tell whether a text begins with titles and a header."""

import re
from collections import Counter
from collections.abc import Sequence

from parallel_arm.options import Reading
from parallel_arm.readers.sample import (
    ITEM_NAME,
    KEY_NAME,
    NUMBERED_NAME,
    OWNER_NAME,
    Row,
    Sample,
    are_numbers,
    cells_of,
    is_number,
    is_onehot,
    is_rectangle,
    plain,
    usual_width,
)

_MOST_TITLES = 10
_ENOUGH_ROWS = 20


def find_header(sample: Sample, reading: Reading) -> tuple[int, bool]:
    """Return the number of title rows, and whether a header follows them."""
    titles = _count_titles(sample, reading)
    if reading.header is not None:
        return titles, reading.header
    return titles, _has_header(sample._replace(rows=sample.rows[titles:]), reading)


def _count_titles(sample: Sample, reading: Reading) -> int:
    """Count the rows above the header: they are narrower, and say nothing that is said below."""
    rows = sample.rows
    if reading.header is False:
        return 0
    named = {name.casefold() for name in _named_columns(reading)}
    width = usual_width(rows[_MOST_TITLES:] or rows[len(rows) // 2 :])
    for titles, row in enumerate(rows[:_MOST_TITLES]):
        if named:
            if named <= {cell.casefold() for cell in row}:
                return titles
        elif _is_prose_above_numbers(row, rows[titles + 1 :]) and len(row) != width:
            continue
        elif (
            _recurs(row, rows[titles + 1 :]) or not _is_narrow(row, width) or _has_known_names(row)
        ):
            above = sample._replace(rows=rows[titles:])
            numbers = are_numbers(rows[titles:]) and not any(
                are_numbers([r]) for r in rows[:titles]
            )
            if titles and numbers and len(rows) >= _ENOUGH_ROWS:
                return titles - bool(reading.header)
            return titles if titles and _has_header(above, reading, sure=True) else 0
    return 0


def _has_header(sample: Sample, reading: Reading, sure: bool = False) -> bool:
    """Say whether the first row names the columns. With `sure`, doubt means no and not an error."""
    first, *body = sample.rows
    if _named_columns(reading) or reading.layout == "table" or reading.bins:
        return True
    if reading.layout == "onehot" or (
        len(first) > 1 and body and is_onehot(body, range(1, len(first)))
    ):
        if not is_onehot([first], range(1, len(first))) and (
            len(first) > 2 or not are_numbers([first])
        ):
            return not _recurs([c for c in first if not is_number(c)], body)
        if reading.layout == "onehot":
            return False
    if _has_known_names(first) and not _recurs(first, [row for row in body if row != first]):
        return (
            not all(
                NUMBERED_NAME.fullmatch(plain(cell)) for row in body[:3] for cell in row if cell
            )
            or not body
        )
    if sample.delimited and _counts_up(first) and body and not are_numbers(body):
        return True
    if not body or _recurs(first, body) or are_numbers([first]):
        return False
    full = len(first) > 1 and all(first[1:]) and is_rectangle(sample.rows)
    if full and (sample.delimited or are_numbers(body)) and reading.layout != "baskets":
        if reading.item_column or reading.basket_column:
            return len(body) >= _ENOUGH_ROWS or any(
                _is_typed(first, body, c) for c in range(len(first))
            )
        if sample.delimited or len(body) >= _ENOUGH_ROWS:
            return True
    if not sure and _stands_out(first, body):
        sample.refuse(
            "nothing in the first row occurs again. Is it a header or a title?",
            "--header       to leave it out",
            "--no-header    to mine it as a basket",
        )
    return False


def _named_columns(reading: Reading) -> list[str]:
    names = [*reading.basket_column, reading.item_column, *reading.drop_column]
    return [name for name in names if name and not is_number(name)]


def _has_known_names(row: Row) -> bool:
    """Say whether a row is made of the names that people give to such columns."""
    names = [plain(cell) for cell in row if cell]
    keys = sum(bool(KEY_NAME.fullmatch(name) or OWNER_NAME.fullmatch(name)) for name in names)
    items = sum(bool(ITEM_NAME.fullmatch(name) or NUMBERED_NAME.fullmatch(name)) for name in names)
    return bool(keys and items) or (bool(names) and keys + items == len(names))


def _stands_out(first: Row, body: Sequence[Row]) -> bool:
    """Say whether a row that shares no label with the others is unusual among them."""
    if _is_prose_above_numbers(first, body):
        return True
    seen = Counter(cell for row in body for cell in set(row))
    loners = sum(all(seen[cell] == 1 for cell in row if cell) for row in body)
    longest = max(len(cell) for cell in seen)
    wordy = any(len(cell) > max(longest, 3) or cell.endswith(":") for cell in first)
    return (len(body) >= _ENOUGH_ROWS and loners * 50 < len(body)) or (
        wordy and not loners and len(body) > 3
    )


def _is_prose_above_numbers(row: Row, body: Sequence[Row]) -> bool:
    prose = any(re.search(r"[^\W\d]{3}|^[#%]", cell) for cell in row)
    return prose and len(body) > 1 and are_numbers(body[_MOST_TITLES:] or body[-2:])


def _is_narrow(row: Row, width: int) -> bool:
    return len(row) != width or sum(map(bool, row)) <= width // 2


def _recurs(row: Row, body: Sequence[Row]) -> bool:
    labels = set(row) - {""}
    return any(not labels.isdisjoint(other) for other in body)


def _counts_up(row: Row) -> bool:
    cells = list(row[not row[0] :])
    return len(cells) > 1 and cells in ([str(n + s) for n in range(len(cells))] for s in (0, 1))


def _is_typed(first: Row, body: Sequence[Row], column: int) -> bool:
    return not is_number(first[column]) and all(map(is_number, cells_of(body, column)))
