"""The readings that fit a sample, as the options that choose each."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from parallel_arm.readers.recognition.asking import Offer
from parallel_arm.readers.recognition.evidence import (
    against_baskets,
    column_mark,
    comes_in_runs,
    list_mark,
)
from parallel_arm.readers.recognition.sample import (
    ITEM_NAME,
    KEY_NAME,
    OWNER_NAME,
    Row,
    Sample,
    cells_of,
    is_matrix,
    is_rectangle,
    kind_of,
    plain,
    without_columns,
)
from parallel_arm.readers.records import TRUE_WORDS, Plan, truth

_COLUMNS = 60
_MOST_LISTS = 2
_MOST_DROPPED = 10


def layout_offers(sample: Sample, plan: Plan, kept: list[int]) -> list[Offer]:
    """Return the likeliest first."""
    body = sample.rows[bool(plan.names) :]
    offers = list(_list_offers(sample, plan, kept))
    if not (is_list := bool(offers)):
        has_columns = is_rectangle(body) or sample.named
        offers += _onehot_offers(body, plan, kept) if has_columns else []
        offers += _keyed_basket_offers(sample, plan, kept)
        offers += long_offers(sample, plan, kept) if has_columns else []
        table = Offer({"layout": "table"}, "a row is a basket of column=value items")
        offers += [table] * (has_columns and not named_long(plan, strict=True))
        offers += _plain_basket_offers(sample, plan, kept)
    header = {} if plan.names or (plan.width == 1 and is_list) else {"header": False}
    return [offer._replace(options=offer.options | header) for offer in offers]


def _onehot_offers(body: Sequence[Row], plan: Plan, kept: list[int]) -> list[Offer]:
    """Words are no items, and nor are numbers that are hardly ever 0, such as a key or an hour."""

    def is_item(column: int) -> bool:
        cells = Counter(cells_of(body, column))
        truths = {cell: truth(cell) for cell in cells}
        held = sum(times for cell, times in cells.items() if truths[cell])
        is_plain = all(cell.casefold() in TRUE_WORDS for cell in cells if truths[cell])
        strays = sum(times for cell, times in cells.items() if truths[cell] is None)
        return strays <= 0.05 * len(body) and (is_plain or held <= 0.9 * len(body))

    dropped = tuple(spell(plan, column) for column in kept if not is_item(column))
    if 2 * len(dropped) >= len(kept) or len(dropped) > _MOST_DROPPED:
        return []
    when = f"each {'other ' * bool(dropped)}column is an item, which a row holds or not"
    return [Offer({"layout": "onehot", "drop_column": dropped}, when)]


def _keyed_basket_offers(sample: Sample, plan: Plan, kept: list[int]) -> list[Offer]:
    """Offer baskets without their first columns, if nothing speaks against the rest."""
    body, gone = sample.rows[bool(plan.names) :], set(range(plan.width)) - set(kept)
    objection = against_baskets(without_columns(body, gone), sample.delimited)
    if not objection or not objection.strangers or _is_glued(body):
        return []
    columns = [
        column for column in range(plan.width + len(objection.strangers)) if column not in gone
    ]
    dropped = [columns[at] for at in objection.strangers]
    if not _look_like_baskets(without_columns(body, gone.union(dropped)), sample):
        return []
    names = tuple(spell(plan, column) for column in dropped)
    options = {"drop_column": names} | ({"layout": "baskets"} if plan.names else {})
    return [Offer(options, f"a row is a basket, and its items follow {_called(plan, dropped[-1])}")]


def _plain_basket_offers(sample: Sample, plan: Plan, kept: list[int]) -> list[Offer]:
    if not plan.names:
        offer = Offer({"layout": "baskets"}, "every cell is an item as it stands")
        return [offer] * (_items_move(sample.rows) and not is_matrix(sample.rows, 0.8))
    offers = []
    if _look_like_baskets(
        without_columns(sample.rows[1:], set(range(plan.width)) - set(kept)), sample
    ):
        options = {"layout": "baskets"} | ({} if sample.named else {"header": True})
        offers.append(Offer(options, "every cell under the header is an item"))
        if not sample.named and all(plan.names):
            options = {"layout": "baskets", "header": False}
            offers.append(Offer(options, "every cell is an item, those of the first row too"))
    return offers


def _look_like_baskets(rows: Sequence[Row], sample: Sample) -> bool:
    return (len(rows) < 3 or _items_move(rows)) and not against_baskets(rows, sample.delimited)


def _items_move(rows: Sequence[Row]) -> bool:
    """Say whether rows differ in length, or a label stands in several columns."""
    places = {(cell, column) for row in rows for column, cell in enumerate(row) if cell}
    return len({cell for cell, _ in places}) < len(places) or not is_rectangle(rows)


def long_offers(sample: Sample, plan: Plan, kept: list[int]) -> list[Offer]:
    """Offer long form, if the columns' names or their values show a key and its items."""
    guess = named_long(plan) or _evident_long(sample.rows[bool(plan.names) :], kept)
    if not guess:
        return []
    keys, item = guess
    offers = []
    # Folders like store=A may each number their own baskets.
    for key in dict.fromkeys([tuple(dict.fromkeys(sample.partitions + keys)), keys]):
        names = tuple(spell(plan, column) for column in key)
        options = {"basket_column": names, "item_column": (spell(plan, item),)}
        same = " and ".join(_called(plan, column) for column in key)
        offers.append(Offer(options, f"the rows with the same {same} are one basket"))
    return offers


def named_long(plan: Plan, strict: bool = False) -> tuple[tuple[int, ...], int] | None:
    """Return the keys and the item, if columns have the names that people give to those."""

    def matching(pattern: re.Pattern[str]) -> list[int]:
        return [c for c, name in enumerate(plan.names) if pattern.fullmatch(plain(name))]

    keys, items = matching(KEY_NAME), matching(ITEM_NAME)
    keys = sorted(keys, key=lambda c: plain(plan.names[c]) == "id")[:1]  # which may number the rows
    if not keys and not strict and (keys := matching(OWNER_NAME)[:1]):
        keys += matching(re.compile(r".*date.*"))[:1]
    return (tuple(keys), items[-1]) if keys and items else None


def spell(plan: Plan, column: int) -> str:
    """Return a column's name, or its number if the name would not find it."""
    name = plan.name(column)
    return name if name.isprintable() and plan.names.count(name) <= 1 else str(column + 1)


def _called(plan: Plan, column: int) -> str:
    name = spell(plan, column)
    return f"column {name}" if name.isdigit() else name


def _evident_long(body: Sequence[Row], kept: list[int]) -> tuple[tuple[int, ...], int] | None:
    """A key repeats. An item repeats too, but not under one key, and is no date or amount."""
    body = list(dict.fromkeys(map(tuple, body))) if len(kept) == 2 else body
    columns = {column: cells_of(body, column) for column in kept[:_COLUMNS]}
    repeating = [
        column
        for column, cells in columns.items()
        if 1 < len(set(cells)) < len(cells) and kind_of(cells) not in ("date", "price")
    ]
    sorted_by = [column for column in repeating if comes_in_runs(columns[column])]
    keys = sorted(sorted_by, key=lambda column: (len(set(columns[column])), column))[-1:]
    for key in keys or repeating[:1]:
        items = [
            column
            for column in repeating
            if len(set(zip(columns[key], columns[column], strict=True))) >= 0.9 * len(body)
            and column != key
        ]
        items.sort(key=lambda column: 10 * columns[column].count("") > len(body))  # an order's own
        words = [column for column in items if kind_of(columns[column]) == "text"]
        if items and (len(kept) <= 4 or len(set(columns[key])) < 0.9 * len(body)):
            return (key,), (words or items)[0]
    return None


def _list_offers(sample: Sample, plan: Plan, kept: list[int]) -> Iterator[Offer]:
    body = sample.rows[bool(plan.names) :]
    if not (is_rectangle(body) or sample.named):
        mark = list_mark(cell for row in body for cell in row)
        if mark == "list":
            yield Offer({"split": mark}, "each line is a list")
        elif mark:
            yield Offer({"sep": mark}, f"cells are separated by {mark!r}")
        return
    marks = {column: column_mark(body, column) for column in kept[:_COLUMNS]}
    named = named_long(plan)
    for column, mark in [pair for pair in marks.items() if pair[1]][:_MOST_LISTS]:
        options: dict[str, Any] = {"item_column": (spell(plan, column),)} if plan.width > 1 else {}
        options["split"] = mark
        keys = named[0] if named and named[1] == column else ()
        if keys and len(set(zip(*(cells_of(body, key) for key in keys), strict=True))) < len(body):
            names = tuple(spell(plan, key) for key in keys)
            yield Offer(
                {"basket_column": names} | options, f"one {' and '.join(names)} is a basket"
            )
        yield Offer(options, f"a row is a basket, and {_called(plan, column)} lists its items")


def _is_glued(body: Sequence[Row]) -> bool:
    """Say whether first cells end in an item, as `T1: tea` does, which would be lost with them."""
    items = {cell for row in body for cell in row[1:]}
    tails = [re.split(r"[\s:;|]+", row[0], maxsplit=1)[1:] for row in body]
    return 2 * sum(not items.isdisjoint(tail) for tail in tails) > len(body)
