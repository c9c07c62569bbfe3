"""Parse the text, CSV and JSONL that `writers` make: a block of lines, and a column, at a time."""

import contextlib
import json
import re
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial, reduce
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json

from parallel_arm.model.measures import MEASURES
from parallel_arm.results.scanning import Scanner
from parallel_arm.rules.batch import COUNT_FIELDS, SCORE_FIELDS, WHOLE_FIELDS
from parallel_arm.writers.formats import LISTS
from parallel_arm.writers.text import count_lines

TEXTS = ("basket", "item")
LABELS = pa.list_(pa.string())
FAILURES = (pa.ArrowException, ValueError, KeyError)

_BLOCK_SIZE = 1 << 20
_ARROWS_ROW = re.compile(r"\.? in row \d+|Row #\d+: ")
_FIELDS = {*LISTS, *COUNT_FIELDS, *MEASURES}
_UNBOUNDED = tuple(name for name, measure in MEASURES.items() if measure.is_unbounded)
_DISGUISES = {1: " ", 2: "\\\\", 3: '\\"'}

_Parser = Callable[[bytes], pa.Table]
_Reading = tuple[pa.Schema | None, _Parser]
"""The fields that the first line promises, unless a scanner cannot read them, and a parser."""


def parse(file: IO[str], format: str, most_threads: int) -> Iterator[pa.Table]:
    """Yield a table for each block, and none if all is blank. A bad one raises of `FAILURES`."""
    first, number = file.readline(), 1
    while first.isspace():
        first, number = file.readline(), number + 1
    if not first:
        return
    schema, parser = {"csv": _csv_parser, "jsonl": _jsonl_parser}.get(format, _text_parser)(first)
    scanner = Scanner(format, schema, _UNBOUNDED) if schema else None

    def table_of(block: bytes, number: int, lines: int) -> list[pa.Table]:
        if table := scanner and scanner.scan(block, lines):
            return [table]
        return [] if block.decode().isspace() else [_parse_block(parser, block, number)]

    has_header = format == "csv"
    blocks = _blocks(file, "" if has_header else first, number + has_header)
    if has_header:
        yield parser(b"")
    for block in islice(blocks, 1):  # a small file needs no threads, and a large one the kernel
        yield from table_of(*block)
    with ThreadPoolExecutor(threads := min(pa.cpu_count(), most_threads)) as pool:
        waiting: deque[Future[list[pa.Table]]] = deque()
        for block in blocks:
            waiting.append(pool.submit(table_of, *block))
            if len(waiting) > 2 * threads:
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()


def _blocks(file: IO[str], start: str, number: int) -> Iterator[tuple[bytes, int, int]]:
    """Yield blocks of whole lines, each with its first line's number and its number of lines."""
    while block := "".join([start, file.read(_BLOCK_SIZE), file.readline()]).encode():
        lines = count_lines(np.frombuffer(block, np.uint8))
        yield block, number, lines
        start, number = "", number + lines


def _parse_block(parser: _Parser, block: bytes, number: int) -> pa.Table:
    """Parse lines that begin with some number. Name the first that the parser fails on."""
    with contextlib.suppress(*FAILURES):
        return parser(block)
    lines = block.split(b"\n")

    def fault(last: int) -> str:
        try:
            if part := b"\n".join(lines[: last + 1]).strip():
                parser(part)
        except FAILURES as error:
            return _ARROWS_ROW.sub("", str(error))
        return ""

    bad = bisect_left(range(len(lines)), True, key=lambda last: bool(fault(last)))
    raise ValueError(f"line {number + bad} is not a result ({fault(bad)[:150]})")


def schema_of(names: list[str], is_numbered: bool = False) -> pa.Schema:
    """The baskets of recommendations have keys, unless they are numbered."""
    kinds = {**dict.fromkeys(LISTS, LABELS), **dict.fromkeys(TEXTS, pa.string())}
    kinds |= dict.fromkeys([*WHOLE_FIELDS, *["basket"] * is_numbered], pa.int64())
    return pa.schema((name, kinds.get(name, pa.float64())) for name in names)


def _jsonl_parser(first_line: str) -> _Reading:
    first = json.loads(first_line)
    if not isinstance(first, dict):
        raise ValueError("its lines are not objects")
    schema = schema_of(list(first), isinstance(first.get("basket"), int))
    return schema if set(first) <= _FIELDS else None, partial(_parse_jsonl, schema)


def _parse_jsonl(schema: pa.Schema, data: bytes | pa.Buffer) -> pa.Table:
    table = pyarrow.json.read_json(
        pa.BufferReader(data),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
    )
    for at, field in enumerate(schema):
        if field.name in _UNBOUNDED:  # JSON has no infinity
            values = table[at].fill_null(float("inf"))
            if "change_p" in schema.names:  # a scored rule without a lift has neither of these
                values = pc.if_else(table["lift"].is_valid(), values, table[at])
            table = table.set_column(at, field, values)
    return _whole(table)


def _whole(table: pa.Table) -> pa.Table:
    for name, column in zip(table.column_names, table.columns, strict=True):
        may_be_empty = "change_p" in table.column_names and column.type == pa.float64()
        if (column.null_count and not may_be_empty) or (
            column.type == LABELS and pc.list_flatten(column).null_count
        ):
            raise ValueError(f"{name} lacks a value")
    return table


def _csv_parser(header: str) -> _Reading:
    separator = max(",;\t", key=header.count)
    names = [name.strip().strip('"').lower() for name in header.split(separator)]
    if "count" not in names:
        raise ValueError("its first line is no header with the field 'count'")
    as_written = separator == "," and set(names) <= _FIELDS
    return schema_of(names) if as_written else None, partial(_parse_csv, names, separator)


def _parse_csv(names: list[str], separator: str, data: bytes) -> pa.Table:
    """A spreadsheet may have added columns and empty rows, and decimal commas."""
    known = (*LISTS, *WHOLE_FIELDS, *MEASURES, *SCORE_FIELDS)
    is_recommended = names[:3] == ["basket", "rank", "item"]
    known = (*known, *TEXTS) if is_recommended else tuple(set(known) - {"rank"})
    schema = schema_of([name for name in names if name in known])
    if not data:
        return schema.empty_table()

    def on_odd_row(row: Any) -> str:
        return "error" if row.text.strip() else "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(block_size=len(data) + 1, column_names=names),
        pyarrow.csv.ParseOptions(delimiter=separator, invalid_row_handler=on_odd_row),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), include_columns=schema.names
        ),
    )
    table = table.filter(reduce(pc.or_, (pc.not_equal(column, "") for column in table.columns)))
    columns = [_from_cells(table[field.name].combine_chunks(), field) for field in schema]
    return _whole(pa.table(columns, schema=schema))


def _from_cells(cells: pa.Array, field: pa.Field) -> Any:
    if not len(cells):
        return pa.array([], field.type)
    if field.type == pa.string():
        is_quoted = pc.starts_with(cells, '"')
        unquoted = pa.array(map(json.loads, cells.filter(is_quoted).to_pylist()), pa.string())
        return pc.replace_with_mask(cells, is_quoted, unquoted)
    if field.type != LABELS:
        numbers = pc.replace_substring(cells, ",", ".") if field.type == pa.float64() else cells
        return pc.if_else(pc.equal(numbers, ""), None, numbers).cast(field.type)
    lines = pc.binary_join_element_wise(f'{{"{field.name}":', cells, "}\n", "")
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0]
    return _parse_jsonl(pa.schema([field]), text.as_buffer())[0]


def _text_parser(first_line: str) -> _Reading:
    tail = re.search(r" \(\d+((?:, [^,()]+)*)\)$", first_line.strip())
    if not tail:
        raise ValueError("its first line does not end in a count")
    measures = [part.rpartition("=")[0] or "confidence" for part in tail[1].split(", ")[1:]]
    schema = schema_of([*(LISTS[1:] if measures else LISTS[:1]), "count", *measures])
    parser = partial(_parse_text, schema_of(["count", *measures]))
    return schema if set(measures) <= _FIELDS else None, parser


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
    columns = {name: _labels(pc.ascii_split_whitespace(side)) for name, side in sides.items()}

    numbers = pc.split_pattern(pc.ascii_rtrim(pc.list_element(halves, 1), ")"), ", ")
    if pc.max(pc.list_value_length(numbers)).as_py() > len(numeric):
        raise ValueError("a line has more numbers than the first")
    for at, field in enumerate(numeric):
        cells = pc.list_element(numbers, at)
        if at > 1:
            if not pc.all(pc.starts_with(cells, f"{field.name}=")).as_py():
                raise ValueError("a line has other measures than the first")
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
    plain = [token.translate(_DISGUISES) for token in coded.dictionary.to_pylist()]
    if not all(plain):
        raise ValueError("a label is empty")
    labels = pa.array([json.loads(t) if t.startswith('"') else t for t in plain], pa.string())
    return pa.ListArray.from_arrays(tokens.offsets, labels.take(coded.indices))
