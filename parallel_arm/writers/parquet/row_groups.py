"""Encode columns as a row group, which does not depend on its place in the file.

A column has one page of data, after a dictionary unless that would make it larger. With
dictionaries these columns are about as small as a fast compressor would make them.
"""

from typing import Any, NamedTuple

import numpy as np

from parallel_arm.model.labels import Strings
from parallel_arm.model.transactions import Rows
from parallel_arm.runtime.kernels import I32, U8
from parallel_arm.writers.columns import Column, Columns, Texts
from parallel_arm.writers.parquet.encodings import Dictionaries, hybrid
from parallel_arm.writers.parquet.thrift import Value, binary, i32, i64, list_of, struct, varint

# The numbers that parquet.thrift gives to types, encodings, pages and codecs.
_INT64, _DOUBLE, _BYTE_ARRAY = 2, 5, 6
_PLAIN, _RLE, _RLE_DICTIONARY = 0, 3, 8
_DATA_PAGE, _DICTIONARY_PAGE = 0, 2
_UNCOMPRESSED = 0

LIST_PATH = ("list", "element")
_DEFINED_NUMBER, _DEFINED_LABEL = 1, 3
"""The definition levels of values that are there. Only a real may be null, and no list is empty."""


def physical_type(column: Column) -> Value:
    if isinstance(column, Rows | Texts):
        return i32(_BYTE_ARRAY)
    return i32(_DOUBLE if column.dtype == np.float64 else _INT64)


class _Pages(NamedTuple):
    values: int
    dictionary: bytes
    data: bytes
    statistics: dict[int, Value]
    nulls: int = 0


class _ColumnChunk(NamedTuple):
    fields: dict[int, Value]
    """Its metadata, but for the offsets."""
    dictionary_size: int
    size: int


class RowGroup(NamedTuple):
    rows: int
    columns: list[_ColumnChunk]

    @property
    def size(self) -> int:
        return sum(column.size for column in self.columns)

    def metadata(self, start: int) -> bytes:
        """Return the footer's entry for this group, if it begins at some byte of the file."""
        chunks, at = [], start
        for fields, dictionary_size, size in self.columns:
            offsets = {9: i64(at + dictionary_size)} | ({11: i64(at)} if dictionary_size else {})
            chunks.append(struct({2: i64(0), 3: struct(dict(sorted((fields | offsets).items())))}))
            at += size
        total = i64(self.size)
        return struct({1: list_of(chunks), 2: total, 3: i64(self.rows), 5: i64(start), 6: total})[1]


class RowGroupEncoder:
    def __init__(self, labels: Strings) -> None:
        self._dictionaries = Dictionaries(labels)

    def encode(self, columns: Columns, rows: int) -> tuple[bytes, RowGroup]:
        chunks, parts = [], list[bytes]()
        for name, column in columns.items():
            pages = self._pages(column)
            path = (name, *LIST_PATH) if isinstance(column, Rows) else (name,)
            encodings = [_PLAIN, _RLE] + [_RLE_DICTIONARY] * bool(pages.dictionary)
            size = len(pages.dictionary) + len(pages.data)
            fields = {
                1: physical_type(column),
                2: list_of(list(map(i32, encodings))),
                3: list_of(list(map(binary, path))),
                4: i32(_UNCOMPRESSED),
                5: i64(pages.values),
                6: i64(size),
                7: i64(size),
                12: struct({3: i64(pages.nulls), **pages.statistics}),
            }
            chunks.append(_ColumnChunk(fields, len(pages.dictionary), size))
            parts += pages.dictionary, pages.data
        return b"".join(parts), RowGroup(rows, chunks)

    def _pages(self, column: Column) -> _Pages:
        if isinstance(column, Rows):
            return self._lists(column)
        return _texts(column) if isinstance(column, Texts) else self._numbers(column)

    def _lists(self, rows: Rows) -> _Pages:
        size = rows.items.size
        distinct, plain, codes = self._dictionaries.of_items(rows.items)
        coded = _coded(codes, distinct)
        repeats = codes  # which have served, and are in the cache
        repeats.fill(1)
        repeats[rows.offsets[:-1]] = 0
        levels = [*_sized(hybrid(repeats, 1)), *_constant_levels(size, _DEFINED_LABEL)]
        data = _data_page(size, _RLE_DICTIONARY, [*levels, *coded])
        return _Pages(size, _dictionary_page(distinct, plain), data, {})

    def _numbers(self, values: np.ndarray) -> _Pages:
        if values.dtype == np.float64 and np.isnan(values.min()):
            return _with_nulls(values)
        distinct, codes = self._dictionaries.of_numbers(values)
        levels = _constant_levels(values.size, _DEFINED_NUMBER)
        # A zero is to be written as -0.0 if it is the least, and as +0.0 if it is the greatest.
        least, most = -(0 - distinct.min()), distinct.max() + 0
        statistics = {5: binary(most.tobytes()), 6: binary(least.tobytes())}
        if distinct.nbytes + values.size * _width(distinct.size) // 8 >= values.nbytes:
            data = _data_page(values.size, _PLAIN, [*levels, values.view(np.uint8)])
            return _Pages(values.size, b"", data, statistics)
        data = _data_page(values.size, _RLE_DICTIONARY, [*levels, *_coded(codes, distinct.size)])
        dictionary = _dictionary_page(distinct.size, distinct.view(np.uint8))
        return _Pages(values.size, dictionary, data, statistics)


def _texts(texts: Texts) -> _Pages:
    size = texts.codes.size
    distinct, plain, codes = Dictionaries(texts.values).of_items(texts.codes)
    body = [*_constant_levels(size, _DEFINED_NUMBER), *_coded(codes, distinct)]
    data = _data_page(size, _RLE_DICTIONARY, body)
    return _Pages(size, _dictionary_page(distinct, plain), data, {})


def _with_nulls(values: np.ndarray) -> _Pages:
    is_there = ~np.isnan(values)
    body = [*_sized(hybrid(is_there.astype(np.int32), 1)), values[is_there].view(np.uint8)]
    nulls = values.size - int(np.count_nonzero(is_there))
    return _Pages(values.size, b"", _data_page(values.size, _PLAIN, body), {}, nulls)


def _width(distinct: int) -> int:
    return max(1, (distinct - 1).bit_length())


def _coded(codes: I32, distinct: int) -> list[bytes | U8]:
    return [bytes([_width(distinct)]), hybrid(codes, _width(distinct))]


def _sized(levels: bytes | U8) -> list[bytes | U8]:
    return [len(levels).to_bytes(4, "little"), levels]


def _constant_levels(size: int, level: int) -> list[bytes | U8]:
    return _sized(varint(size << 1) + bytes([level]))


def _data_page(values: int, encoding: int, body: list[bytes | U8]) -> bytes:
    header = struct({1: i32(values), 2: i32(encoding), 3: i32(_RLE), 4: i32(_RLE)})
    return _page(_DATA_PAGE, {5: header}, body)


def _dictionary_page(values: int, plain: U8) -> bytes:
    return _page(_DICTIONARY_PAGE, {7: struct({1: i32(values), 2: i32(_PLAIN)})}, [plain])


def _page(kind: int, header: dict[int, Value], body: list[bytes | U8]) -> bytes:
    size = i32(sum(map(len, body)))
    parts: list[Any] = [struct({1: i32(kind), 2: size, 3: size, **header})[1], *body]
    return b"".join(parts)
