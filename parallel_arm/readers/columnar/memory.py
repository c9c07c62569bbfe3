"""Bring lists, data frames and matrices into one form: an Arrow table."""

import contextlib
from collections.abc import Iterable, Mapping, Sized
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from parallel_arm.errors import InputError
from parallel_arm.model.options import Reading
from parallel_arm.readers.columnar.arrow import SAMPLE_ROWS
from parallel_arm.readers.columnar.lists import FAILURES, from_baskets, from_lists, label_array
from parallel_arm.readers.recognition.sample import called_columns, named_columns
from parallel_arm.runtime.arrays import offsets_of


def as_table(data: Any, reading: Reading) -> pa.Table:
    """Return the data as a table. Baskets and matrices become a single column of lists."""
    library = type(data).__module__.partition(".")[0]
    if type(data).__name__.endswith("GroupBy"):
        return _from_groups(data)
    if hasattr(data, "tocsr"):
        return _from_sparse(data, None)
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return _from_matrix(data, reading)
    if library == "pandas" and data.ndim == 2:
        return _from_pandas(data, reading)
    if library == "polars":
        data = (data.collect() if hasattr(data, "collect") else data).to_arrow()
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return (
            from_lists(data)
            if hasattr(data.type, "value_field") or reading.split
            else from_baskets(data.to_pylist())
        )
    if library != "pandas" and hasattr(data, "__arrow_c_stream__"):
        return pa.table(data)
    if isinstance(data, Mapping) or not isinstance(data, Iterable):
        raise InputError(
            f"cannot mine a {type(data).__name__}. Pass a path, an iterable of baskets, a data "
            "frame or a matrix."
        )
    rows = data if isinstance(data, list) else list(data)
    if reading.split and any(isinstance(row, str) for row in rows[:1000]):
        return from_lists(_column(rows))
    if rows and not reading.layout and _is_truth_matrix(rows):
        raise InputError(
            "every row has the same length, and holds only 0 and 1. Pass numpy.array(rows) if "
            "that is a one-hot matrix, or layout='baskets' if 0 and 1 are the items."
        )
    by_columns = reading.basket_column or reading.item_column or reading.where
    if rows and (by_columns or reading.layout not in (None, "baskets")):
        widths = {len(row) if isinstance(row, Sized) else 0 for row in rows}
        if len(widths) > 1 or 0 in widths or isinstance(rows[0], str):
            raise InputError("in this layout, every row must be a list of the same length.")
        return _numbered(list(zip(*rows, strict=True)))
    return from_baskets(rows)


def _is_truth_matrix(rows: list[Any]) -> bool:
    """Look at the first rows. One that is longer than two must then repeat an item."""
    head = rows[:1000]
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


def _from_groups(groups: Any) -> pa.Table:
    """Each group of a pandas series is a basket."""
    if type(groups).__name__ != "SeriesGroupBy":
        raise InputError(
            "a groupby of a whole frame does not say which column holds the items. Pass the frame "
            "itself, with basket_column= and item_column=."
        )
    numbers = groups.ngroup().to_numpy(float)  # NaN where the key is missing
    order = np.argsort(numbers, kind="stable")[: np.count_nonzero(numbers >= 0)]
    offsets = offsets_of(np.unique(numbers[order], return_counts=True)[1])
    items = pa.table({"items": _column(groups.obj.iloc[order])})["items"].combine_chunks()
    return from_lists(pa.LargeListArray.from_arrays(offsets, items))


def _numbered(columns: list[Any]) -> pa.Table:
    names = [str(number + 1) for number in range(len(columns))]
    return pa.Table.from_arrays(list(map(_column, columns)), names)


def _from_pandas(frame: Any, reading: Reading) -> pa.Table:
    while frame.columns.nlevels > 1 and (same := _single_levels(frame.columns)):
        frame = frame.droplevel(same[0], axis=1)  # such as the name of a pivot table's values
    if frame.columns.nlevels > 1:
        frame = frame.set_axis(["=".join(map(str, name)) for name in frame.columns], axis=1)
    wanted = {name.casefold() for name in named_columns(reading)}
    if any(str(name).casefold() in wanted and name not in frame for name in frame.index.names):
        frame = frame.reset_index(
            [name for name in frame.index.names if name and name not in frame]
        )
    names = list(map(str, frame.columns))
    plain = not (reading.basket_column or reading.item_column or reading.drop_column)
    plain = plain and not (reading.where or reading.split or reading.bins)
    if plain and reading.layout in (None, "onehot") and len(set(names)) == len(names) > 0:
        if hasattr(frame, "sparse") and not any(kind.fill_value for kind in frame.dtypes):
            return _from_sparse(frame.sparse.to_coo(), list(frame.columns))
        if all(kind == np.bool_ for kind in frame.dtypes):
            return _from_truths(frame.to_numpy(), list(frame.columns))
        if all(isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in frame.dtypes):
            matrix = frame.to_numpy()
            if ((matrix == 0) | (matrix == 1)).all() and len(names) > 2:
                return _from_truths(matrix == 1, list(frame.columns))
    # Long form reads two columns of what may be many, so leave the others unconverted.
    by_name = named_columns(reading) == called_columns(reading)
    known = wanted <= {name.strip().casefold() for name in names}
    long = by_name and known and reading.basket_column and reading.item_column
    is_read = [not long or name.strip().casefold() in wanted for name in names]
    # Their first rows may explain an empty key.
    shown = SAMPLE_ROWS if long and frame.iloc[:SAMPLE_ROWS, is_read].isna().any(axis=None) else 0
    columns = [
        _column(frame.iloc[:, at]) if is_read[at] else _first_cells(frame.iloc[:, at], shown)
        for at in range(len(names))
    ]
    return pa.Table.from_arrays(columns, names)


def _first_cells(series: Any, count: int) -> Any:
    """Return a column in which only the first few cells have their values."""
    with contextlib.suppress(*FAILURES):
        if count:
            head = pa.array(series.iloc[:count].astype("string").tolist(), from_pandas=True)
            return pa.chunked_array([head, pa.nulls(len(series) - len(head), head.type)])
    return pa.nulls(len(series))


def _single_levels(columns: Any) -> list[int]:
    return [level for level in range(columns.nlevels) if len(columns.unique(level)) == 1]


def _column(values: Any) -> Any:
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


def _from_matrix(matrix: np.ndarray, reading: Reading) -> pa.Table:
    if (
        reading.layout in (None, "onehot")
        and not reading.item_column
        and matrix.dtype.kind in "biuf"
    ):
        if reading.layout or matrix.dtype.kind == "b" or ((matrix == 0) | (matrix == 1)).all():
            return _from_truths(matrix if matrix.dtype.kind == "b" else matrix > 0, None)
        raise InputError(
            "the matrix holds more than 0 and 1. Pass layout='onehot' if it holds quantities, "
            "layout='baskets' if each row lists its items, or layout='long' or 'table'."
        )
    return _numbered(list(matrix.T))


def _from_truths(matrix: np.ndarray, names: list[Any] | None) -> pa.Table:
    height, width = matrix.shape
    if matrix.flags.f_contiguous and height:
        columns, rows = np.divmod(np.flatnonzero(matrix.T), height)
        cells = np.sort(rows * width + columns)
    else:
        cells = np.flatnonzero(matrix)
    offsets = np.searchsorted(cells, np.arange(height + 1) * width)
    return _from_columns(offsets, cells % max(width, 1), names)


def _from_sparse(matrix: Any, names: list[Any] | None) -> pa.Table:
    rows = (matrix.tocsr() > 0).tocsr()
    return _from_columns(rows.indptr, rows.indices, names)


def _from_columns(offsets: np.ndarray, columns: np.ndarray, names: list[Any] | None) -> pa.Table:
    """An item is its column's name, or without names its index."""
    items = pa.array(columns)
    if names is not None:
        items = pa.DictionaryArray.from_arrays(items, _column(names))
    return from_lists(pa.LargeListArray.from_arrays(offsets.astype(np.int64), items))
