"""Turn Python objects into Arrow's. Baskets become a table with one column of lists."""

import contextlib
import os
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from parallel_arm.errors import InputError
from parallel_arm.runtime.arrays import offsets_of, ranges_of

_BLOCK_ITEMS = 1 << 17
FAILURES = (pa.ArrowException, TypeError, OverflowError, UnicodeError)
MIXED_WITH_FRAMES = "the data holds both frames and a {}. Pass only frames, or only baskets."


def is_frame(data: Any) -> bool:
    """Know the frames of pandas, Polars and Arrow without importing the first two."""
    names = {kind.__name__ for kind in type(data).__mro__}
    return isinstance(data, pa.Table | pa.RecordBatch) or bool(names & {"DataFrame", "LazyFrame"})


def from_columns(columns: list[Any], names: list[str] | None = None) -> pa.Table:
    names = names or [str(number + 1) for number in range(len(columns))]
    return pa.Table.from_arrays(list(map(as_column, columns)), names)


def as_column(values: Any) -> Any:
    try:
        array = pa.array(values, from_pandas=True)
        if not isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
            return array
    except FAILURES:
        pass
    cells = list(values)
    if any(isinstance(cell, Iterable) and not isinstance(cell, str | bytes) for cell in cells):
        return from_baskets(cells).column(0)
    return label_array(cells)


def from_lists(lists: Any) -> pa.Table:
    return pa.table({"items": lists})


def from_baskets(baskets: list[Any]) -> pa.Table:
    kinds = set(map(type, baskets))
    if not all(issubclass(kind, Iterable) for kind in kinds):
        baskets = [b if isinstance(b, Iterable) or not _is_missing(b) else [None] for b in baskets]
        kinds = set(map(type, baskets))
    for kind in kinds:
        if issubclass(kind, str | bytes | os.PathLike | Mapping) or not issubclass(kind, Iterable):
            found = next(basket for basket in baskets if type(basket) is kind)
            raise InputError(
                f"a basket must be a list of items, but one is the {kind.__name__} {found!r:.60}. "
                'Write [["milk", "bread"], ["milk"]], or split each line first.'
            )
    if not kinds <= {list, tuple, set}:
        if any(map(is_frame, {type(basket): basket for basket in baskets}.values())):
            raise InputError(MIXED_WITH_FRAMES.format("basket"))
        baskets = list(map(list, baskets))
    sizes = np.fromiter(map(len, baskets), np.int64, len(baskets))
    with contextlib.suppress(TypeError, ValueError):
        parts = [_strings(baskets[a:b], sizes[a:b]) for a, b in ranges_of(sizes, _BLOCK_ITEMS)]
        return from_lists(pa.chunked_array(parts))
    try:
        lists = pa.array(baskets, from_pandas=True)
        if baskets and pa.types.is_boolean(lists.type.value_type):
            raise InputError(
                "the items are True and False. Pass a one-hot matrix as a NumPy array."
            )
        if pa.types.is_null(lists.type) or not _changes_labels(lists.type.value_type):
            return from_lists(lists.cast(pa.list_(pa.string())) if not baskets else lists)
    except FAILURES:
        pass
    labels = label_array(chain.from_iterable(baskets))
    return from_lists(pa.LargeListArray.from_arrays(offsets_of(sizes), labels))


def label_array(items: Iterable[Any]) -> pa.Array:
    """Spell items of any types, one at a time."""
    try:
        return pa.array(list(map(_label, items)), pa.large_string())
    except UnicodeError as error:
        item = getattr(error, "object", "")
        raise InputError(f"the item {item!r:.60} is not UTF-8 text. Decode it first.") from None


def _strings(baskets: list[Any], sizes: np.ndarray) -> pa.Array:
    """Convert baskets of strings four times as fast as Arrow does. Raise for any others.

    Each label begins with a newline, which goes with the other blanks around it.
    """
    text = "\n".join(["", *map("\n".join, filter(None, baskets)), ""]).encode()
    starts = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    if not 0 < starts.size - 1 == sizes.sum():
        raise ValueError("there are no labels, or one has several lines")
    labels = pa.LargeStringArray.from_buffers(starts.size - 1, *map(pa.py_buffer, (starts, text)))
    return pa.LargeListArray.from_arrays(offsets_of(sizes), labels)


def _changes_labels(kind: pa.DataType) -> bool:
    """Say whether Arrow may have spelled items another way than Python does."""
    return not (pa.types.is_integer(kind) or pa.types.is_string(kind) or pa.types.is_null(kind))


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType") or value != value


def _label(item: Any) -> str | None:
    if isinstance(item, list | set | dict | np.ndarray):
        raise InputError(
            f"an item must be a label, but one is the {type(item).__name__} {item!r:.60}."
        )
    if _is_missing(item):
        return None
    if isinstance(item, float | np.floating) and item.is_integer():
        return str(int(item))
    return item.decode() if isinstance(item, bytes) else str(item)
