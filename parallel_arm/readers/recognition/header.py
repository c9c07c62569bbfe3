"""Tell whether a text begins with titles and a header.

A row is left out only on evidence that it is no data. One that merely stands out is asked about.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NoReturn

from parallel_arm.model.options import Reading
from parallel_arm.model.regex import regex
from parallel_arm.readers.recognition.asking import Doubt, Offer
from parallel_arm.readers.recognition.evidence import against_baskets, is_counter
from parallel_arm.readers.recognition.sample import (
    ITEM_NAME,
    KEY_NAME,
    MOST_TITLES,
    NUMBERED_NAME,
    OWNER_NAME,
    Row,
    Sample,
    are_numbers,
    cells_of,
    is_matrix,
    is_number,
    is_onehot,
    kind_of,
    named_columns,
    plain,
    regular_rows,
    usual_width,
)

_ENOUGH_ROWS = 20
_LISTED = regex(r"""\s*[][|;,'"]+\s*""")


def find_header(sample: Sample, reading: Reading) -> tuple[int, bool]:
    """Return the number of title rows, and whether a header follows them. Raise if in `Doubt`."""
    rows, tops = sample.rows, sample.rows[:MOST_TITLES]
    if reading.header is False:
        return 0, False
    if named := {name.casefold() for name in named_columns(reading)}:
        found = [len(named & {cell.casefold() for cell in row}) for row in tops]
        return found.index(max(found)), True
    if reading.split and usual_width(rows) == 1:
        return _find_above_lists(sample, reading)

    needs_one = bool(reading.header or reading.bins or reading.layout == "table")
    odd = _count_odd_rows(rows)
    for titles in range(odd, -1, -1):
        below = sample._replace(rows=rows[titles:])
        if _lacks_first_name(below) or is_surely_header(below, reading.layout):
            return titles, True
        if titles and _heads_table(below, 1 if needs_one or reading.layout else _ENOUGH_ROWS):
            return titles, True
    if odd and len(rows) > _ENOUGH_ROWS and are_numbers(rows[odd:]):
        return odd - needs_one, needs_one
    if needs_one:
        return max(odd - 1, 0) * (reading.layout in (None, "baskets")), True
    below = sample._replace(rows=rows[odd:])
    if odd and _heads_table(below, 3) and not _loners(below.rows[1:]):
        _ask(sample)
    return 0, _may_be_header(sample, reading)


def with_row_names(sample: Sample) -> Sample:
    """Give a header that has no name for the column of row names an empty one."""
    first, *body = sample.rows
    return sample._replace(rows=[["", *first], *body]) if _lacks_first_name(sample) else sample


def is_surely_header(sample: Sample, layout: str | None = None) -> bool:
    """Say whether the first row's words, or what stands below them, make it a header."""
    first, body = sample.rows[0], _others(sample)
    if has_known_names(first) and not recurs(first, body):
        stems = {_shape(cell, letters=True) for row in body[:3] or sample.rows[1:] for cell in row}
        return stems.isdisjoint(_shape(cell, letters=True) for cell in first if cell)
    if len(first) > 2 and list(first) == ["", *map(str, range(len(first) - 1))]:
        return True  # pandas numbers the columns that have no names
    if len(first) > 1 and _heads_keys(sample):
        return True
    regular = regular_rows(body)
    if len(first) < 2 or not regular or len(regular[0]) != len(first):
        return False
    if is_onehot(regular, range(1, len(first))) and not is_onehot([first], range(1, len(first))):
        # Items that are numbered 0 and 1 look the same, but no basket repeats them.
        words = not any(map(is_number, first[1:]))
        return words or (is_matrix(regular, share=0) and len(set(first)) == len(first))
    if not sample.delimited and (len(regular) < 3 or any(map(is_number, first))):
        return False
    typed = (_is_typed(name, cells_of(regular, column)) for column, name in enumerate(first))
    return layout != "baskets" and all(first[1:]) and any(typed)


def has_known_names(row: Row) -> bool:
    """Say whether a row is made of the names that people give to such columns."""
    names = [plain(cell) for cell in row if cell]
    keys = sum(bool(KEY_NAME.fullmatch(name) or OWNER_NAME.fullmatch(name)) for name in names)
    items = sum(bool(ITEM_NAME.fullmatch(name) or NUMBERED_NAME.fullmatch(name)) for name in names)
    return bool(keys and items) or (bool(names) and keys + items == len(names))


def recurs(row: Row, body: Sequence[Row]) -> bool:
    labels = set(row) - {""}
    return any(not labels.isdisjoint(other) for other in body)


def _count_odd_rows(rows: Sequence[Row]) -> int:
    """Count the first rows that may be titles: prose of another width, which is not said below."""
    width = usual_width(rows[MOST_TITLES:] or rows[len(rows) // 2 :])
    for count, row in enumerate(rows[: min(MOST_TITLES, len(rows) - 1)]):
        narrow = len(row) != width or sum(map(bool, row)) <= max(width // 2, width == 1)
        prose = _has_words(row) and not has_known_names(row)
        if not (narrow and prose) or recurs(row, rows[count + 1 :]):
            return count
    return 0


def _find_above_lists(sample: Sample, reading: Reading) -> tuple[int, bool]:
    """Judge the first rows of a single column of lists."""
    if reading.split == "list":
        are_lists = [row[0].startswith(("[", "(", "{")) for row in sample.rows[:MOST_TITLES]]
        above = max(are_lists.index(True) if any(are_lists) else 0, bool(reading.header))
        return max(above - 1, 0), above > 0
    rows = [[piece.strip() for piece in row[0].split(reading.split)] for row in sample.rows]
    pieces = sample._replace(rows=rows)
    titles, header = find_header(pieces, reading._replace(split=None, item_column=(), layout=None))
    if not header and len(rows[0]) == 1 < len(rows) and not recurs(rows[0], rows[1:]):
        _ask(sample)
    return titles, header


def _lacks_first_name(sample: Sample) -> bool:
    """Say whether a header is one name short, over rows that each begin with their own, as in R."""
    first, *body = sample.rows
    if len(body) < 3 or any(len(row) != len(first) + 1 for row in body):
        return False
    names = cells_of(body, 0)
    if not all(first) or are_numbers([first]) or recurs(first, body):
        return False
    if is_counter(names):
        return True
    others = [row[1:] for row in body]
    return len(first) > 1 and len(set(names)) == len(names) and not recurs(names, others)


def _heads_keys(sample: Sample) -> bool:
    """Say whether rows begin with numbered keys, under a first cell that has no number."""
    first, *body = sample.rows
    if re.search(r"\d", first[0]) or recurs(first, body):
        return False
    body = body[: 2 * _ENOUGH_ROWS]
    if not all("9" in _shape(key) for key in cells_of(body, 0)):
        return False
    objection = against_baskets(body, sample.delimited)
    return bool(objection and objection.strangers)


def _may_be_header(sample: Sample, reading: Reading) -> bool:
    """Judge a first row that only differs from the others. True leaves the layout to be asked."""
    first, *body = sample.rows
    if reading.layout == "onehot":
        return not is_onehot([first], range(len(first) > 1, len(first)))
    if not body:
        return False
    if reading.layout == "long" or reading.basket_column or reading.item_column:
        return _heads_long_form(sample, reading)
    if _has_words(first) and len(body) > 1 and are_numbers(body[MOST_TITLES:] or body):
        _ask(sample)
    if sample.delimited and list(first) == list(map(str, range(max(len(first), 3)))):
        if not are_numbers(body):
            return True
        if not all(map(all, body)):
            _ask(sample)
    if _is_like_the_rest(first, body):
        return False
    if reading.layout is None and _heads_table(sample, 1):
        return (len(body) >= _ENOUGH_ROWS and not _loners(body)) or _ask(sample)
    if not recurs(first, body) and _stands_out(sample):
        _ask(sample)
    return False


def _heads_table(sample: Sample, rows: int) -> bool:
    """Say whether full rows stand under a first row that none of their columns repeats."""
    first, body = sample.rows[0], _others(sample)
    regular = regular_rows(body)
    if not (len(regular) >= rows and len(regular[0]) == len(first) > 1):
        return False
    if not all(first[1:]) or len(body) < len(sample.rows) * 0.9 - 1:
        return False
    if _is_like_the_rest(first, body) or not (sample.delimited or is_matrix(regular, 0.5)):
        return False
    repeated = sum(name in cells_of(body, column) for column, name in enumerate(first))
    mostly_new = sum(not recurs([name], body) for name in first) * 2 > len(first)
    return not recurs(first, body) or (repeated <= 1 and mostly_new and len(body) >= _ENOUGH_ROWS)


def _heads_long_form(sample: Sample, reading: Reading) -> bool:
    """A header's key is spelled unlike every key below it."""
    first, *body = sample.rows
    column = next((int(name) - 1 for name in reading.basket_column), 0)
    if recurs(first, body) or _is_like_the_rest(first, body) or not 0 <= column < len(first):
        return False
    shape, *shapes = map(_shape, cells_of(sample.rows, column))
    if "9" in shape or ("9" in "".join(shapes) and shape not in shapes):
        return shape not in shapes and "9" not in shape
    _ask(sample)


def _is_like_the_rest(first: Row, body: Sequence[Row]) -> bool:
    """Say whether a row begins with a number or a date as others do, or shares listed items."""
    kind, below = kind_of(first[:1]), kind_of(cells_of(body, 0))
    if first[0] and kind != "text" and below in (kind, "mixed"):
        return True
    if recurs(first, body):
        return False
    pieces = [_LISTED.split("|".join(row)) for row in (first, *body[:200])]
    return recurs(pieces[0], pieces[1:])


def _stands_out(sample: Sample) -> bool:
    """Say whether a row that shares no label with the others is unusual among them."""
    first, *body = sample.rows
    if not are_numbers([first]) and against_baskets(body, sample.delimited):
        return True  # or else the next question would pass over it
    if not _has_words(first):
        return False
    if len(body) >= _ENOUGH_ROWS:
        return _loners(body[1:]) * 50 < len(body)
    widest = sum(map(bool, first)) >= max(map(len, body)) > 1
    wordy = " " in "".join(first) and not any(" " in cell for row in body for cell in row)
    return sample.delimited and (widest or wordy) and len(body) > 2 and not _loners(body)


def _loners(rows: Sequence[Row]) -> int:
    """Count the rows that share no label with any other."""
    seen = Counter(cell for row in rows for cell in set(row))
    return sum(all(seen[cell] == 1 for cell in row if cell) for row in rows)


def _ask(sample: Sample) -> NoReturn:
    offers = [
        Offer({"header": True}, "the top is no data"),
        Offer({"header": False}, "all rows are data"),
    ]
    raise Doubt(sample, "the first row is unlike the others. Is it a header or a title?", offers)


def _others(sample: Sample) -> list[Row]:
    return [row for row in sample.rows if row != sample.rows[0]]


def _shape(cell: str, letters: bool = False) -> str:
    """Write each number in a cell as 9 and, unless the `letters` matter, each word as a."""
    return re.sub(r"\d+", "9", cell if letters else re.sub(r"[^\W\d]+", "a", cell))


def _has_words(row: Row) -> bool:
    return any(re.search(r"[^\W\d]{3}|^[#%]", cell) for cell in row)


def _is_typed(name: str, cells: list[str]) -> bool:
    """Say whether a word stands over a column of numbers, dates or prices."""
    return any(cells) and kind_of([name]) == "text" and kind_of(cells) not in ("text", "mixed")
