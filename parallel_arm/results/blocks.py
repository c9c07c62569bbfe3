"""Read a portion of a result file as tables of a few megabytes each."""

import codecs
import io
import json
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parallel_arm.errors import InputError
from parallel_arm.model.arrow import cuts_by_bytes, label_lists
from parallel_arm.model.transactions import Rows
from parallel_arm.readers.input_file import Source, reading
from parallel_arm.results.parsing import FAILURES, parse
from parallel_arm.runtime.arrays import offsets_of
from parallel_arm.writers import format_of
from parallel_arm.writers.formats import LISTS

_READ_BYTES, _LABEL_BYTES, _BATCH_ROWS = 1 << 20, 1 << 22, 1 << 15


class Portion(NamedTuple):
    """One of several consecutive parts of a file."""

    rank: int = 0
    ranks: int = 1

    def of(self, size: int) -> tuple[int, int]:
        return size * self.rank // self.ranks, size * (self.rank + 1) // self.ranks


def text_blocks(source: Source, portion: Portion, threads: int) -> Iterator[pa.Table]:
    def tables(file: IO[bytes]) -> Iterator[pa.Table]:
        with io.TextIOWrapper(file, "utf-8-sig") as text:
            yield from parse(text, format_of(f"result{source.extension}"), threads)

    with reading(source.path), source.open() as file:
        if portion.ranks == 1:
            yield from tables(file)
            return
        try:
            head = _head(file)
            repeated = sum(map(len, tables(io.BytesIO(head)))) if portion.rank else 0
            lines = _HeadedFile(head, _lines_of(source, file, portion))
            for table in tables(io.BufferedReader(lines)):
                yield table.slice(min(repeated, len(table)))
                repeated = max(repeated - len(table), 0)
        except FAILURES:
            deque(text_blocks(source, Portion(), threads), 0)  # to fail with the line's true number
            raise


def _head(file: IO[bytes]) -> bytes:
    """Return the first line, which shows the layout."""
    head = file.readline().removeprefix(codecs.BOM_UTF8)
    while head.decode().isspace():
        head = file.readline()
    return head


def _lines_of(source: Source, file: IO[bytes], portion: Portion) -> Iterator[bytes]:
    """Yield the lines that begin in a portion of the bytes after the head."""
    if source.is_packed:
        with source.open() as again:
            _head(again)
            size = sum(map(len, iter(partial(again.read, _READ_BYTES), b"")))
    else:
        size = source.size - file.tell()
    at, end = portion.of(size)
    if at:
        if source.is_packed:
            for done in range(0, at - 1, _READ_BYTES):
                file.read(min(_READ_BYTES, at - 1 - done))
        else:
            file.seek(at - 1, io.SEEK_CUR)
        at += len(file.readline()) - 1
    while at < end and (lines := file.read(min(_READ_BYTES, end - 1 - at)) + file.readline()):
        at += len(lines)
        yield lines


class _HeadedFile(io.RawIOBase):
    """A file that holds a head, and then some more lines."""

    def __init__(self, head: bytes, more: Iterator[bytes]) -> None:
        self._block, self._more = io.BytesIO(head), more

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if size := self._block.readinto(buffer):
            return size
        self._block = io.BytesIO(next(self._more, b""))
        return self._block.readinto(buffer)


def parquet_record(path: str) -> dict[str, Any] | None:
    from parallel_arm.readers.columnar.parquet import reading_parquet
    from parallel_arm.writers.parquet import METADATA_KEY, PARQUET_VERSION

    with reading_parquet(path) as file:
        ours = json.loads((file.metadata.metadata or {}).get(METADATA_KEY.encode(), "{}"))
    if ours.get("version", 0) > PARQUET_VERSION:
        raise InputError(f"{path} was written by a later release. Upgrade to read it.")
    record: dict[str, Any] | None = ours.get("stats")
    return record


def parquet_blocks(path: str, portion: Portion, threads: int) -> Iterator[pa.Table]:
    """Labels are read as codes, since a small row group may stand for gigabytes of them."""
    from pyarrow.parquet import ParquetFile

    from parallel_arm.readers.columnar.parquet import reading_parquet

    with reading_parquet(path) as plain:
        metadata, schema = plain.metadata, plain.schema_arrow
        coded = [column.path for column in plain.schema if column.path.split(".")[0] in LISTS]
        heights = [metadata.row_group(number).num_rows for number in range(plain.num_row_groups)]
        starts, (first, last) = offsets_of(heights), portion.of(sum(heights))
        yield schema.empty_table()
        with ParquetFile(
            path, metadata=metadata, read_dictionary=coded, buffer_size=_READ_BYTES,
            pre_buffer=False,
        ) as file:  # fmt: skip
            for group in np.flatnonzero((starts[:-1] < last) & (starts[1:] > first)).tolist():
                at = int(starts[group])
                for batch in file.iter_batches(_BATCH_ROWS, [group], use_threads=threads > 1):
                    batch.validate(full=True)
                    own = batch[max(first - at, 0) : max(last - at, 0)]
                    yield from (table.cast(schema) for table in _spelled(own))
                    at += batch.num_rows


def _spelled(batch: pa.RecordBatch) -> Iterator[pa.Table]:
    """Put labels in place of their codes."""
    columns, sides = dict(zip(batch.column_names, batch.columns, strict=True)), {}
    for name, lists in columns.items():
        if name in LISTS and pa.types.is_nested(lists.type) and not lists.null_count:
            items = pc.list_flatten(lists)
            if pa.types.is_dictionary(items.type) and not items.null_count:
                offsets = offsets_of(np.from_dlpack(pc.list_value_length(lists)), np.int32)
                codes = np.asarray(np.from_dlpack(items.indices), np.int32)
                sides[name] = Rows(offsets, codes), items.dictionary
    cuts = cuts_by_bytes(list(sides.values()), _LABEL_BYTES) if sides else [(0, len(batch))]
    for first, last in cuts if len(batch) else ():
        table = {name: column[first:last] for name, column in columns.items()}
        for name, (rows, labels) in sides.items():
            table[name] = label_lists(rows.cut(first, last), labels)
        yield pa.Table.from_arrays(list(table.values()), list(table))
