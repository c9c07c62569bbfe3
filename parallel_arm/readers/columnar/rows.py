"""Read a list of Python rows: as baskets, or as a table if they have columns, as SQL's do."""

from collections.abc import Mapping, Sized
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from parallel_arm.errors import InputError
from parallel_arm.model.options import Reading
from parallel_arm.readers.columnar.lists import (
    as_column,
    from_baskets,
    from_columns,
    from_lists,
    label_array,
)
from parallel_arm.readers.recognition.asking import settle
from parallel_arm.readers.recognition.columns import plan_columns
from parallel_arm.readers.recognition.evidence import against_baskets
from parallel_arm.readers.recognition.header import is_surely_header
from parallel_arm.readers.recognition.sample import Sample, called_columns, named_columns

_FIRST_ROWS, _SAMPLE_CELLS, _LEAST_ROWS = 1000, 2000, 30


def from_rows(rows: list[Any], reading: Reading, is_column: bool = False) -> pa.Table:
    """If the rows are the cells of a column, they are lists by their type, and are not judged."""
    if reading.split and any(isinstance(row, str) for row in rows[:_FIRST_ROWS]):
        return from_lists(as_column(rows[bool(reading.header) :]))
    if rows and not reading.layout and _is_truth_matrix(rows):
        raise InputError(
            "every row has the same length, and holds only 0 and 1. Pass numpy.array(rows) if "
            "that is a one-hot matrix, or layout='baskets' if 0 and 1 are the items."
        )
    if rows and (
        called_columns(reading) or reading.bins or reading.layout not in (None, "baskets")
    ):
        if not _have_columns(rows):
            raise InputError("in this layout, every row must be a list of the same length.")
        return _table(rows, _has_header(_sample(rows), reading))
    if rows and not (reading.layout or is_column) and _have_columns(rows[:_FIRST_ROWS]):
        sample = _sample(rows)
        header = _has_header(sample, reading)
        if (header or against_baskets(sample.rows, delimited=True)) and _have_columns(rows):
            if header:
                return _table(rows, header)
            settle(partial(plan_columns, sample, header=False), reading._replace(header=False))
    return from_baskets(rows[1:] if reading.header else rows)


def _have_columns(rows: list[Any]) -> bool:
    """Say whether rows have the same number of cells, in an order that means something."""
    for kind in set(map(type, rows)):
        is_sequence = issubclass(kind, Sized) and hasattr(kind, "__getitem__")
        if not is_sequence or issubclass(kind, str | bytes | Mapping):
            return False
    return len(widths := set(map(len, rows))) == 1 and 0 not in widths


def _sample(rows: list[Any]) -> Sample:
    width = len(rows[0])
    cells = (cell for row in rows[: max(_SAMPLE_CELLS // width, _LEAST_ROWS)] for cell in row)
    flat = ("..." if isinstance(c, list | set | dict | np.ndarray) else c for c in cells)
    labels = [(label or "").strip() for label in label_array(flat).to_pylist()]
    return Sample(
        "the data", [labels[at : at + width] for at in range(0, len(labels), width)], True
    )


def _has_header(sample: Sample, reading: Reading) -> bool:
    """Rows from `csv.reader` begin with one."""
    if reading.header is not None:
        return reading.header
    if named := {name.casefold() for name in named_columns(reading)}:
        return not named.isdisjoint(cell.casefold() for cell in sample.rows[0])
    return len(sample.rows) > 1 and len(sample.rows[0]) > 1 and is_surely_header(sample)


def _table(rows: list[Any], header: bool) -> pa.Table:
    names = [name or "" for name in label_array(rows[0]).to_pylist()] if header else None
    return from_columns(list(zip(*rows[header:], strict=True)) or [()] * len(rows[0]), names)


def _is_truth_matrix(rows: list[Any]) -> bool:
    """Look at the first rows. One that is longer than two must then repeat an item."""
    head = rows[:_FIRST_ROWS]
    if not all(isinstance(row, list | tuple | np.ndarray) for row in head):
        return False
    if len(widths := set(map(len, head))) > 1 or (width := widths.pop()) < 2:
        return False
    cells = (cell for row in head for cell in row)
    if not all(
        isinstance(cell, Real) and type(cell) is not bool and cell in (0, 1) for cell in cells
    ):
        return False
    return width > 2 or any(row[0] == row[1] for row in head)
