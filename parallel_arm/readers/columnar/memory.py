"""Bring lists, data frames and matrices into one form: Arrow tables."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from parallel_arm.errors import InputError
from parallel_arm.model.options import Reading
from parallel_arm.readers.columnar.arrow import SAMPLE_ROWS, WAS_ONE_HOT
from parallel_arm.readers.columnar.lists import (
    FAILURES,
    MIXED_WITH_FRAMES,
    as_column,
    from_baskets,
    from_columns,
    from_lists,
    is_frame,
)
from parallel_arm.readers.columnar.rows import from_rows
from parallel_arm.readers.effects import header_flag, refuse_idle
from parallel_arm.readers.recognition.sample import called_columns, named_columns
from parallel_arm.runtime.arrays import offsets_of


def as_tables(data: Any, reading: Reading) -> Iterator[pa.Table]:
    """Yield the data as tables. Baskets and matrices become a single column of lists."""
    if (table := _as_one(data, reading)) is not None:
        tables: Iterable[pa.Table] = [table]
    else:
        parts = iter(pa.RecordBatchReader.from_stream(data) if _is_stream(data) else data)
        first = list(islice(parts, 1))
        if not any(is_frame(part) for part in first):
            rows = data if isinstance(data, list) else [*first, *parts]
            yield from_rows(rows, reading, is_column=_library(data) == "pandas")
            return
        tables = (_as_part(part, reading) for part in chain(iter(first), parts))
        del first  # or that frame would stay in memory
    if reading.header is not None:
        refuse_idle(header_flag(reading), "on a frame or an array, whose first row is data")
    yield from tables


def as_table(data: Any, reading: Reading) -> pa.Table:
    """Return data that is a single frame."""
    return next(as_tables(data, reading))


def _as_one(data: Any, reading: Reading) -> pa.Table | None:
    """Return None if the data is to be iterated over."""
    library = _library(data)
    if type(data).__name__.endswith("GroupBy"):
        return _from_groups(data)
    if hasattr(data, "tocsr"):
        return _from_sparse(data, None)
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return _from_matrix(data, reading)
    if library == "pandas" and is_frame(data):
        return _from_pandas(data, reading)
    if library == "polars" and not isinstance(data, Iterator):
        data = (data.collect() if hasattr(data, "collect") else data).to_arrow()
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return (
            from_lists(data)
            if hasattr(data.type, "value_field") or reading.split
            else from_baskets(data.to_pylist())
        )
    if isinstance(data, pa.Table | pa.RecordBatch):
        return pa.table(data)
    if not _is_stream(data) and (isinstance(data, Mapping) or not isinstance(data, Iterable)):
        raise InputError(
            f"cannot mine a {type(data).__name__}. Pass a path, an iterable of baskets, a data "
            "frame or a matrix."
        )
    return None


def _as_part(frame: Any, reading: Reading) -> pa.Table:
    """Convert one of several frames. Its own values must not choose a layout for it."""
    if not is_frame(frame):
        raise InputError(MIXED_WITH_FRAMES.format(type(frame).__name__))
    if _library(frame) == "pandas":
        return _from_pandas(frame, reading, is_whole=False)
    return pa.concat_tables(as_tables(frame, reading))


def _library(data: Any) -> str:
    return type(data).__module__.partition(".")[0]


def _is_stream(data: Any) -> bool:
    return hasattr(data, "__arrow_c_stream__") and _library(data) != "pandas"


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
    items = pa.table({"items": as_column(groups.obj.iloc[order])})["items"].combine_chunks()
    return from_lists(pa.LargeListArray.from_arrays(offsets, items))


def _from_pandas(frame: Any, reading: Reading, is_whole: bool = True) -> pa.Table:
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
    plain = not (called_columns(reading) or reading.split or reading.bins)
    if plain and reading.layout in (None, "onehot") and len(set(names)) == len(names) > 0:
        if hasattr(frame, "sparse") and not any(kind.fill_value for kind in frame.dtypes):
            return _from_sparse(frame.sparse.to_coo(), list(frame.columns))
        if is_whole and all(kind == np.bool_ for kind in frame.dtypes):
            return _from_truths(frame.to_numpy(), list(frame.columns))
        if is_whole and all(isinstance(k, np.dtype) and k.kind in "iuf" for k in frame.dtypes):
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
        as_column(frame.iloc[:, at]) if is_read[at] else _first_cells(frame.iloc[:, at], shown)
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
    return from_columns(list(matrix.T))


def _from_truths(matrix: np.ndarray, names: list[Any] | None) -> pa.Table:
    height, width = matrix.shape
    if matrix.flags.f_contiguous and height:
        columns, rows = np.divmod(np.flatnonzero(matrix.T), height)
        cells = np.sort(rows * width + columns)
    else:
        cells = np.flatnonzero(matrix)
    offsets = np.searchsorted(cells, np.arange(height + 1) * width)
    return _from_cells(offsets, cells % max(width, 1), names)


def _from_sparse(matrix: Any, names: list[Any] | None) -> pa.Table:
    rows = (matrix.tocsr() > 0).tocsr()
    return _from_cells(rows.indptr, rows.indices, names)


def _from_cells(offsets: np.ndarray, columns: np.ndarray, names: list[Any] | None) -> pa.Table:
    """An item is its column's name, or without names its index."""
    items = pa.array(columns)
    if names is not None:
        items = pa.DictionaryArray.from_arrays(items, as_column(names))
    lists = from_lists(pa.LargeListArray.from_arrays(offsets.astype(np.int64), items))
    return lists.replace_schema_metadata({WAS_ONE_HOT: b""})
