"""Parse the text, CSV and JSONL that `writers` spell: a block of lines, and a column, at a time."""

import codecs
import json
import re
from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json

from parallel_arm.rules.batch import COUNT_FIELDS

LISTS = ("items", "antecedent", "consequent")
LABELS = pa.list_(pa.string())
FAILURES = (pa.ArrowException, ValueError, KeyError)

_BLOCK_BYTES = 2 << 20
_DISGUISES = {1: " ", 2: "\\\\", 3: '\\"'}

_Parser = Callable[[bytes], pa.Table]


def parse(file: IO[bytes], format: str) -> pa.Table | None:
    """Return a file's table, or None if it is blank. Raise one of the `FAILURES` if it is bad."""
    first, number = file.readline().removeprefix(codecs.BOM_UTF8), 1
    while first.isspace():
        first, number = file.readline(), number + 1
    if not first:
        return None
    parser = {"csv": _csv_parser, "jsonl": _jsonl_parser}.get(format, _text_parser)(first.decode())
    tables = [parser(b"")] if format == "csv" else []
    block = b"\n" if format == "csv" else first
    while block := block + file.read(_BLOCK_BYTES) + file.readline():
        try:
            tables += [] if block.isspace() else [parser(block)]
        except FAILURES:
            raise ValueError(f"line {number + _first_bad(block, parser)} is not a result") from None
        block, number = b"", number + block.count(b"\n")
    return pa.concat_tables(tables)


def _first_bad(block: bytes, parser: _Parser) -> int:
    """Return the index of the first line that a parser fails on."""
    lines = block.split(b"\n")

    def fails(last: int) -> bool:
        try:
            if part := b"\n".join(lines[: last + 1]).strip():
                parser(part)
        except FAILURES:
            return True
        return False

    return bisect_left(range(len(lines)), True, key=fails)


def _schema(names: list[str]) -> pa.Schema:
    kinds = {**dict.fromkeys(LISTS, LABELS), **dict.fromkeys(COUNT_FIELDS, pa.int64())}
    return pa.schema((name, kinds.get(name, pa.float64())) for name in names)


def _jsonl_parser(first_line: str) -> _Parser:
    first = json.loads(first_line)
    if not isinstance(first, dict):
        raise ValueError("its lines are not objects")
    return partial(_parse_jsonl, _schema(list(first)))


def _parse_jsonl(schema: pa.Schema, data: bytes | pa.Buffer) -> pa.Table:
    table = pyarrow.json.read_json(
        pa.BufferReader(data),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
    )
    for at, field in enumerate(schema):
        if field.type == pa.float64():  # JSON has no infinity
            table = table.set_column(at, field, table[at].fill_null(float("inf")))
    return table


def _csv_parser(header: str) -> _Parser:
    separator = max(",;\t", key=header.count)
    names = [name.strip().strip('"').lower() for name in header.split(separator)]
    return partial(_parse_csv, _schema(names), separator)


def _parse_csv(schema: pa.Schema, separator: str, data: bytes) -> pa.Table:
    if not data:
        return schema.empty_table()
    kinds = {field.name: pa.string() if field.type == LABELS else field.type for field in schema}
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(data) + 1, column_names=schema.names
        ),
        pyarrow.csv.ParseOptions(delimiter=separator),
        pyarrow.csv.ConvertOptions(column_types=kinds),
    )
    for at, field in enumerate(schema):
        if field.type == LABELS:
            cells = table[at].combine_chunks()
            lines = pc.binary_join_element_wise(f'{{"{field.name}":', cells, "}\n", "")
            text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0]
            table = table.set_column(
                at, field, _parse_jsonl(pa.schema([field]), text.as_buffer())[0]
            )
    return table


def _text_parser(first_line: str) -> _Parser:
    tail = re.search(r" \(\d+((?:, [^,()]+)*)\)$", first_line.strip())
    if not tail:
        raise ValueError("its first line does not end in a count")
    measures = [part.rpartition("=")[0] or "confidence" for part in tail[1].split(", ")[1:]]
    return partial(_parse_text, _schema(["count", *measures]))


def _parse_text(numeric: pa.Schema, data: bytes) -> pa.Table:
    text = pa.array([_disguised(data)], pa.binary()).cast(pa.string())
    lines = pc.ascii_trim_whitespace(pc.split_pattern(text, "\n").flatten())
    lines = lines.filter(pc.not_equal(lines, ""))
    if not pc.all(pc.ends_with(lines, ")")).as_py():
        raise ValueError("a line does not end in a count")

    halves = pc.split_pattern(lines, " (", max_splits=1, reverse=True)
    sides = {"items": pc.list_element(halves, 0)}
    if len(numeric) > 1:
        both = pc.split_pattern(sides["items"], " -> ", max_splits=1)
        sides = {name: pc.list_element(both, at) for at, name in enumerate(LISTS[1:])}
    columns = {name: _labels(pc.split_pattern(side, " ")) for name, side in sides.items()}

    numbers = pc.split_pattern(pc.ascii_rtrim(pc.list_element(halves, 1), ")"), ", ")
    for at, field in enumerate(numeric):
        cells = pc.list_element(numbers, at)
        if at > 1:
            cells = pc.utf8_slice_codeunits(cells, len(field.name) + 1)
        columns[field.name] = cells.cast(field.type)
    return pa.table(columns)


def _disguised(data: bytes) -> bytes:
    """Turn the blanks inside quoted labels into control bytes, so that all others separate."""
    if b'"' not in data:
        return data
    text = np.frombuffer(data.replace(b"\\\\", b"\x02").replace(b'\\"', b"\x03"), np.uint8)
    hidden = np.logical_xor.accumulate(text == ord('"'))
    hidden &= text == ord(" ")
    return (text - hidden * np.uint8(ord(" ") - 1)).tobytes()


def _labels(tokens: pa.Array) -> pa.Array:
    """Undo the disguise and the quoting of each distinct token."""
    coded = tokens.flatten().dictionary_encode()
    plain = (token.translate(_DISGUISES) for token in coded.dictionary.to_pylist())
    labels = pa.array([json.loads(t) if t.startswith('"') else t for t in plain], pa.string())
    return pa.ListArray.from_arrays(tokens.offsets, labels.take(coded.indices))
