"""Parse the text, CSV and JSONL that `writers` spell, a column at a time."""

import io
import json
import re

import pyarrow as pa
import pyarrow.compute as pc

from parallel_arm.rules.batch import COUNT_FIELDS

LISTS = ("items", "antecedent", "consequent")
LABELS = pa.list_(pa.string())
_TOKEN = r'("(?:[^"\\]|\\.)*"|[^ ]+) ?'
_BLOCK_BYTES = 64 << 20


def parse(data: bytes, format: str) -> pa.Table:
    """Return the table that a file's bytes hold, or raise `ValueError` or an error of Arrow's."""
    return {"csv": _read_csv, "jsonl": _read_jsonl}.get(format, _read_text)(data)


def _schema(names: list[str]) -> pa.Schema:
    kinds = {**dict.fromkeys(LISTS, LABELS), **dict.fromkeys(COUNT_FIELDS, pa.int64())}
    return pa.schema((name, kinds.get(name, pa.float64())) for name in names)


def _parse_json(data: bytes | pa.Buffer, names: list[str]) -> pa.Table:
    import pyarrow.json

    options = pyarrow.json.ParseOptions(explicit_schema=_schema(names))
    blocks = pyarrow.json.ReadOptions(block_size=_BLOCK_BYTES)
    return pyarrow.json.read_json(pa.BufferReader(data), blocks, options)


def _read_jsonl(data: bytes) -> pa.Table:
    first = json.loads(io.BytesIO(data.lstrip()).readline())
    if not isinstance(first, dict):
        raise ValueError("its lines are not objects")
    table = _parse_json(data, list(first))
    for at, field in enumerate(table.schema):
        if field.type == pa.float64():  # JSON has no infinity
            table = table.set_column(at, field, table[at].fill_null(float("inf")))
    return table


def _read_csv(data: bytes) -> pa.Table:
    import pyarrow.csv

    header = io.BytesIO(data.lstrip()).readline().decode()
    separator = max(",;\t", key=header.count)
    names = [name.strip().strip('"').lower() for name in header.split(separator)]
    kinds = {f.name: pa.string() if f.name in LISTS else f.type for f in _schema(names)}
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data.lstrip()),
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=1, block_size=_BLOCK_BYTES),
        pyarrow.csv.ParseOptions(delimiter=separator),
        pyarrow.csv.ConvertOptions(column_types=kinds),
    )
    for at, name in enumerate(names):
        if name in LISTS:
            lines = pc.binary_join_element_wise(f'{{"{name}":', table[at], "}\n", "")
            parts = [
                _parse_json(_text_of(chunk), [name])[0] for chunk in lines.chunks if len(chunk)
            ]
            chunks = [chunk for part in parts for chunk in part.chunks]
            table = table.set_column(at, name, pa.chunked_array(chunks, LABELS))
    return table


def _text_of(strings: pa.Array) -> pa.Buffer:
    whole = pa.ListArray.from_arrays([0, len(strings)], strings)
    return pc.binary_join(whole, "")[0].as_buffer()


def _read_text(data: bytes) -> pa.Table:
    lines = pc.split_pattern(pa.array([data], pa.large_binary()).cast(pa.large_string()), "\n")
    lines = pc.utf8_trim_whitespace(lines.flatten())
    lines = lines.filter(pc.not_equal(lines, ""))
    tail = re.search(r" \(\d+((?:, [^,()]+)*)\)$", lines[0].as_py())
    halves = pc.split_pattern(lines, " (", max_splits=1, reverse=True)
    if not tail or not pc.all(pc.ends_with(lines, ")")).as_py():
        raise ValueError("a line does not end in a count")
    sides, numbers = pc.list_element(halves, 0), pc.utf8_rtrim(pc.list_element(halves, 1), ")")
    if b'"' in data:
        marked = pc.utf8_rtrim(pc.replace_substring_regex(sides, _TOKEN, "\\1\x01"), "\x01")
    else:
        marked = pc.replace_substring(sides, " ", "\x01")
    columns = {"items": marked}
    if tail[1]:
        both = pc.split_pattern(marked, "\x01->\x01", max_splits=1)
        columns = {name: pc.list_element(both, at) for at, name in enumerate(LISTS[1:])}
    columns = {name: _labels(pc.split_pattern(side, "\x01")) for name, side in columns.items()}
    names = [
        "count",
        *(part.rpartition("=")[0] or "confidence" for part in tail[1].split(", ")[1:]),
    ]
    numbers = pc.split_pattern(numbers, ", ")
    for at, field in enumerate(_schema(names)):
        cells = pc.list_element(numbers, at)
        if at > 1:
            cells = pc.utf8_slice_codeunits(cells, len(field.name) + 1)
        columns[field.name] = cells.cast(field.type)
    return pa.table(columns)


def _labels(tokens: pa.Array) -> pa.Array:
    """Undo the quoting of each distinct token."""
    coded = tokens.flatten().dictionary_encode()
    labels = [json.loads(t) if t.startswith('"') else t for t in coded.dictionary.to_pylist()]
    return pa.ListArray.from_arrays(
        tokens.offsets, pa.array(labels, pa.string()).take(coded.indices)
    )
