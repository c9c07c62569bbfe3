"""Choose a table's layout and columns, from the options or else from its first rows."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NoReturn

from parallel_arm.errors import InputError, suggest
from parallel_arm.model.options import Reading
from parallel_arm.readers.recognition.asking import Doubt, Offer
from parallel_arm.readers.recognition.evidence import (
    against_baskets,
    column_mark,
    is_counter,
    list_mark,
)
from parallel_arm.readers.recognition.first_lines import check_sample
from parallel_arm.readers.recognition.foreign import check_names
from parallel_arm.readers.recognition.offers import layout_offers, long_offers, named_long, spell
from parallel_arm.readers.recognition.sample import (
    INDEX_NAME,
    KEY_NAME,
    NUMBERED_NAME,
    OWNER_NAME,
    Row,
    Sample,
    cells_of,
    is_matrix,
    is_number,
    is_onehot,
    is_rectangle,
    kind_of,
    plain,
    usual_width,
    without_columns,
)
from parallel_arm.readers.records import LOOKUP, Plan
from parallel_arm.readers.shaping.conditions import Condition

_NAME_THEM = "For one item a row, name the columns with --basket-column and --item-column."


def plan_columns(sample: Sample, reading: Reading, header: bool) -> Plan:
    """Raise a `Doubt` unless one reading fits, and no other."""
    names = tuple(sample.rows[0]) if header else ()
    if header:  # exports that were joined together repeat it
        sample = sample._replace(rows=[names, *(row for row in sample.rows if tuple(row) != names)])
    plan = _plan_columns(sample, reading, names)
    read = {*plan.keys, *(plan.columns if plan.layout != "baskets" else ())}
    if both := read.intersection(_find(sample, plan, reading.drop_column)):
        name = plan.name(both.pop())
        raise InputError(f"{sample.origin}: {name!r} cannot be both read and in --drop-column.")
    _check_filled(sample, plan)
    if plan.layout == "long" and reading.layout != LOOKUP:
        check_sample(sample, plan)
    return plan


def as_planned(first: Plan, reading: Reading) -> Reading:
    """Return the options that read a later part of the input as the first one was read."""
    if first.layout in ("long", "lists"):
        keys, items = (tuple(map(first.name, columns)) for columns in (first.keys, first.columns))
        reading = reading._replace(basket_column=keys, item_column=items)
    return reading._replace(layout=first.family)


def _plan_columns(sample: Sample, reading: Reading, names: tuple[str, ...]) -> Plan:
    header = bool(names)
    if not (reading.layout or reading.item_column):
        check_names(sample.origin, names)
    body = sample.rows[header:]
    width = len(names) or usual_width(body)
    while len(names) > 1 and not names[width - 1] and not any(cells_of(body, width - 1)):
        names, width = names[:-1], width - 1
    plan = Plan("", names, width=width, split=reading.split)
    conditions = (Condition.parse(text, reading.date_format) for text in reading.where)
    plan = plan._replace(tested=_find(sample, plan, [each.column for each in conditions]))
    filled, unfilled = (_find(sample, plan, n) for n in (reading.fill_down, reading.no_fill_down))
    plan = plan._replace(filled=filled, unfilled=unfilled)
    items = tuple(dict.fromkeys(_find(sample, plan, reading.item_column)))
    dropped = {*_find(sample, plan, reading.drop_column), *sample.notes}
    dropped |= {
        c for c, name in enumerate(names) if not name and body and not any(cells_of(body, c))
    }
    kept = [column for column in range(width) if column not in dropped]
    layout = reading.layout or ("table" if reading.bins else None)

    if layout in ("long", LOOKUP) or reading.basket_column:
        return _plan_long(sample, plan, reading, kept, items)
    if items:
        if layout or len(items) > 1 or reading.split or items[0] in sample.lists:
            return _plan_rows(sample, plan, layout, items)
        return _plan_long(sample, plan, reading, kept, items)
    if layout in (None, "baskets") and (reading.split or set(sample.lists) & set(kept)):
        return _plan_rows(sample, plan, layout, (_list_column(sample, plan, kept),))
    if header and len(kept) > 1 and _is_index(plan, body, kept, layout):
        dropped.add(kept.pop(0))
    layout = layout or _only_layout(sample, plan, kept)
    if layout == "long":
        return _plan_long(sample, plan, reading, kept, items)
    if layout == "baskets" and (kept or not sample.named):
        return plan._replace(layout=layout, columns=tuple(sorted(dropped)))
    if not kept:
        raise InputError(f"{sample.origin}: no column is left to mine.")
    return _plan_rows(sample, plan, layout, tuple(kept))


def _find(sample: Sample, plan: Plan, names: Sequence[str]) -> tuple[int, ...]:
    return tuple(_find_column(sample, plan, name) for name in names)


def _find_column(sample: Sample, plan: Plan, name: str) -> int:
    """Find a column by its name, in any letter case, or by its number from 1."""
    for same in (str.__eq__, lambda a, b: a.casefold() == b.casefold()):
        found = [column for column, known in enumerate(plan.names) if same(known, name)]
        if len(found) > 1:
            raise InputError(f"{sample.origin}: two columns are named {name!r}. Use its number.")
        if found:
            return found[0]
    if is_number(name) and 1 <= int(name[:9]) <= max([plan.width, *map(len, sample.rows)]):
        return int(name) - 1
    known = f"Its columns are {', '.join(plan.names)[:400]}."
    known = known if plan.names else f"It has no header: use a number from 1 to {plan.width}."
    raise InputError(f"{sample.origin} has no column {name!r}.{suggest(name, plan.names)} {known}")


def _only_layout(sample: Sample, plan: Plan, kept: list[int]) -> str:
    """Return the one layout that fits. Any rectangle fits a table, so that is never taken."""
    body = sample.rows[bool(plan.names) :]
    if plan.names and is_onehot(body, kept):
        return "onehot"
    if plan.names and len(kept) == 2 and set(kept) == _named_pair(plan):
        return "long"
    if plan.names and not _may_head_baskets(sample, plan, kept):
        _ask(sample, plan, kept, "the first row seems to be a header, and the layout is not clear.")
    rows = without_columns(body, set(range(plan.width)) - set(kept))
    for cells in zip(*rows, strict=False) if is_rectangle(rows) else [chain.from_iterable(rows)]:
        if mark := list_mark(cells):
            held = "lists" if mark == "list" else f"items with {mark!r} between them"
            _ask(sample, plan, kept, f"some cells seem to hold {held}.")
    if objection := against_baskets(rows, sample.delimited):
        _ask(sample, plan, kept, objection.problem)
    return "baskets"


def _named_pair(plan: Plan) -> set[int]:
    named = named_long(plan, strict=True)
    return {*named[0], named[1]} if named else set()


def _may_head_baskets(sample: Sample, plan: Plan, kept: list[int]) -> bool:
    """Say whether a header only numbers its columns, or does not span the rows below it."""
    names, body = [plain(plan.names[column]) for column in kept], sample.rows[1:]
    if all(NUMBERED_NAME.fullmatch(name) or is_number(name) or not name for name in names):
        return not is_matrix(body, share=0.5)
    if len(plan.names) == 1 or (len(kept) == 1 and max(map(len, sample.rows)) > plan.width):
        return True
    return not is_rectangle(sample.rows) and not named_long(plan)


def _ask(sample: Sample, plan: Plan, kept: list[int], problem: str) -> NoReturn:
    offers = layout_offers(sample, plan, kept)
    given = {name for offer in offers for name in offer.options}
    hint = "" if "item_column" in given or not is_rectangle(sample.rows) else _NAME_THEM
    if not any(offer.options.get("layout") == "baskets" for offer in offers):
        hint += " To mine the cells as they stand, name the --layout."
    hint = hint.strip()
    raise Doubt(sample, problem, offers, hint)


def _plan_rows(sample: Sample, plan: Plan, layout: str | None, columns: tuple[int, ...]) -> Plan:
    """Plan a table whose every row is a basket."""
    if repeated := [n for n, times in Counter(map(plan.name, columns)).items() if times > 1]:
        raise InputError(
            f"{sample.origin}: two columns are named {repeated[0]!r}. Rename or drop one."
        )
    if layout in (None, "baskets"):
        layout = "lists" if len(columns) == 1 else "table"
    return _with_items(sample, plan._replace(layout=layout), columns)


def _with_items(sample: Sample, plan: Plan, columns: tuple[int, ...]) -> Plan:
    """`--split list` passes over real lists and, among several columns, those that show none."""
    body = sample.rows[bool(plan.names) :]
    unsplit = [column for column in columns if plan.split == "list" and column in sample.lists]
    for column in columns if plan.split == "list" and len(columns) > 1 else ():
        if (firsts := {cell[:1] for cell in cells_of(body, column)} - {""}).isdisjoint(
            "[({"
        ) and firsts:
            unsplit.append(column)
    return plan._replace(columns=columns, unsplit=tuple(unsplit))


def _list_column(sample: Sample, plan: Plan, kept: list[int]) -> int:
    """Return the only column that holds lists."""

    def holds_lists(column: int) -> bool:
        cells = cells_of(sample.rows[bool(plan.names) :], column)
        if plan.split == "list":
            return any(cell.startswith(("[", "(", "{")) for cell in cells)
        return any(str(plan.split) in cell for cell in cells)

    found = [c for c in kept if c in sample.lists] or list(filter(holds_lists, kept))
    if len(found or kept) == 1:
        return (found or kept)[0]
    offers = [
        Offer({"item_column": (spell(plan, c),)}, "that column lists the items") for c in found
    ]
    problem = (
        "several columns hold lists." if found else "no column shows what --split is to split."
    )
    raise Doubt(sample, problem, offers, "" if found else "Name the column with --item-column.")


def _plan_long(
    sample: Sample, plan: Plan, reading: Reading, kept: list[int], items: tuple[int, ...]
) -> Plan:
    keys = _find(sample, plan, reading.basket_column)
    if len(kept) == 2 and len(keys) < 2 and len(items) < 2:
        named = reading.layout != LOOKUP and named_long(plan, strict=True)
        if not keys and not items:
            keys = named[0] if named else (kept[0],)
        keys = keys or tuple(column for column in kept if column not in items)[:1]
        items = items or tuple(column for column in kept if column not in keys)[:1]
    body = sample.rows[bool(plan.names) :]
    mark = len(items) == 1 and not reading.layout and column_mark(body, items[0])
    if mark and not reading.split:
        offers = [Offer({"split": mark}, "a cell lists several items")]
        if keys and not reading.basket_column:  # or else each row would be a basket
            offers[0].options.update(basket_column=(spell(plan, keys[0]),))
        offers += [Offer({"layout": "long"}, "each cell is one item as it stands")] * bool(keys)
        raise Doubt(sample, f"column {spell(plan, items[0])} seems to hold lists of items.", offers)
    if reading.layout == LOOKUP and not (keys and items and keys != items):
        raise Doubt(sample, f"the lookup needs two of its {plan.width} column(s) named.", [])
    if not keys or not items:
        offers = long_offers(sample, plan, kept)
        for offer in offers:  # only the missing column is to be added
            offer.options.pop("basket_column" if keys else "item_column" if items else "", None)
            offer.options.update({} if plan.names else {"header": False})
        hint = "" if offers else _NAME_THEM
        raise Doubt(sample, "the long layout needs both of its columns named.", offers, hint)
    if both := set(items) & set(keys):
        name = plan.name(both.pop())
        raise InputError(f"{sample.origin}: {name!r} cannot be both basket and item.")
    return _with_items(sample, plan._replace(layout="long", keys=keys), items)


def _check_filled(sample: Sample, plan: Plan) -> None:
    for column in plan.filled + plan.unfilled:
        name = plan.name(column)
        option = "--fill-down" if column in plan.filled else "--no-fill-down"
        if column in plan.filled and column in plan.unfilled:
            raise InputError(f"{name!r} is in both --fill-down and --no-fill-down.")
        if plan.layout != "long":
            raise InputError(
                f"{option} is for the lines of one basket, but each row of {sample.origin} is a "
                "basket of its own. Add --basket-column and --item-column, or leave the option out."
            )
        if column not in plan.used:
            raise InputError(
                f"{option} has no effect on column {name!r} of {sample.origin}, which is neither "
                "a key, nor an item, nor in a --where. Leave the option out."
            )


def _is_index(plan: Plan, body: Sequence[Row], kept: list[int], layout: str | None) -> bool:
    """Say whether the first column only numbers the rows."""
    first, *others = kept
    name, values = plain(plan.names[first]), cells_of(body, first)
    if len(set(values)) < len(values) or any(plan.names[:first]):
        return False
    is_key = KEY_NAME.fullmatch(name) or OWNER_NAME.fullmatch(name)
    if layout == "table" and name:
        return bool(is_key or INDEX_NAME.fullmatch(name)) and len(body) > 2 and is_counter(values)
    if INDEX_NAME.fullmatch(name):
        return True
    if is_key:
        return max(map(len, [plan.names, *body])) > first + 2
    return (
        len(body) > 2
        and not is_onehot(body, [first])
        and is_onehot(body, others)
        and kind_of(values) != "text"
    )
