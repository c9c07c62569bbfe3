"""Plan a text file from its first lines: FIMI, SPMF, CSV, ARFF, or a sheet of a workbook."""

import codecs
import re
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from parallel_arm.errors import InputError
from parallel_arm.options import Reading
from parallel_arm.readers import arff
from parallel_arm.readers.byte_stream import ByteStream
from parallel_arm.readers.delimited import Dialect, Splitter
from parallel_arm.readers.header import find_header
from parallel_arm.readers.recognition import plan_columns
from parallel_arm.readers.records import Plan, Rename, look_up
from parallel_arm.readers.sample import Sample
from parallel_arm.readers.separators import find_dialect
from parallel_arm.readers.sources import Source
from parallel_arm.readers.workbook import WorkbookStream

_HEAD_BYTES = 1 << 16
_SAMPLE_CELLS = 2000
_PREAMBLE_LINE = re.compile(
    rb"(?:[ \t]*(?:\r\n|\r|\n))*(@ITEM=|@CONVERTED_FROM|sep=|[#%] )([^\r\n]*)(?:\r\n|\r|\n|\Z)"
)
_SEPARATOR_NAMES = {" ": "blanks", "\t": "tabs", ",": "commas", ";": "semicolons"}


class TextPlan(NamedTuple):
    dialect: Dialect
    start: int
    """Where the data begins."""
    header_line: bytes
    plan: Plan
    rename: Rename | None
    remark: str


def open_text(source: Source, reading: Reading) -> ByteStream:
    if source.kind == "workbook":
        return WorkbookStream(source, reading.sheet)
    return ByteStream(source, reading.encoding)


def plan_text(
    stream: ByteStream, reading: Reading, like: TextPlan | None, splitter: Splitter
) -> TextPlan | None:
    """Return None for a file without rows. A later shard is read `like` the first."""
    source = stream.source
    start, head, item_names, declared = _read_head(stream)
    rename: Rename | None = partial(look_up, item_names) if item_names else None
    if source.kind == "arff" and head:
        dialect, start, plan, rename = arff.read_header(stream, reading)
        return TextPlan(dialect, start, b"", plan, rename, "ARFF")
    splitter.split(head, Dialect(reading.sep or " ", "").syntax(ragged=True))
    splitter.check(stream, head, start)
    rename = rename or (like and like.rename)
    if not head.strip():
        return None

    chosen = "," if source.kind == "workbook" else reading.sep or declared
    if like and not any(
        mark in head for mark in set(b",;\t|") - set(like.dialect.separator.encode())
    ):
        dialect = like.dialect
        if not like.plan.names and not any(byte > ord("9") for byte in set(head[:256])):
            return like._replace(start=start, rename=rename)
    else:
        dialect = find_dialect(source, head, chosen, splitter)
    rows = splitter.rows(head, dialect, _SAMPLE_CELLS)
    if not rows:
        splitter.check(stream, head, start)
        return TextPlan(dialect, start, b"", Plan("baskets"), rename, "")
    sample = Sample(source.path, rows, dialect.separator != " ")
    titles, header, plan = (
        _plan_shard(sample, reading, like) if like else _plan_first(sample, reading)
    )

    syntax = dialect.syntax(ragged=False)
    title_end, end = (splitter.end_of(head, syntax, rows) for rows in (titles, titles + header))
    line = head[title_end:end].strip(b"\r\n").splitlines()[-1:] if header else []
    remarks = ["a workbook" if source.kind == "workbook" else _separated(dialect)]
    remarks += [f"{titles} title row(s) left out"] * bool(titles) + ["with a header"] * header
    remarks += ["with @ITEM names"] * bool(item_names)
    repeated = line[0] if line and plan.layout != "baskets" else b""
    return TextPlan(dialect, start + end, repeated, plan, rename, ", ".join(remarks))


def _separated(dialect: Dialect) -> str:
    return f"separated by {_SEPARATOR_NAMES.get(dialect.separator, repr(dialect.separator))}"


def _plan_first(sample: Sample, reading: Reading) -> tuple[int, bool, Plan]:
    titles, header = find_header(sample, reading)
    sample = sample._replace(rows=sample.rows[titles:])
    plan = plan_columns(sample, reading, header)
    cells = [row[0] for row in sample.rows[header:] if len(row) == 1]
    lists = sum(any(mark in cell for mark in ",;| ") for cell in cells)
    if (
        not (reading.sep or reading.layout)
        and len(cells) == len(sample.rows) - header
        and lists * 2 > len(cells)
    ):
        sample.refuse(
            "every row is a single cell, so no two items would ever meet.",
            "--sep blank    if blanks separate the items",
            "--layout baskets    to mine it as it is. If whole lines are quoted, remove the quotes",
        )
    return titles, header, plan


def _plan_shard(sample: Sample, reading: Reading, like: TextPlan) -> tuple[int, bool, Plan]:
    """A shard may repeat the header, with its columns in any order, or go on without one."""
    first = like.plan
    reading = replace(reading, layout=first.layout)
    if first.layout == "long":
        *keys, item = map(first.name, first.keys + first.columns)
        reading = replace(reading, basket_column=tuple(keys), item_column=item)
    names = {name.casefold() for name in first.names if name}
    shared = [len(names & {cell.casefold() for cell in row}) for row in sample.rows[:10]]
    if any(shared):
        titles = shared.index(max(shared))
        return titles, True, plan_columns(sample._replace(rows=sample.rows[titles:]), reading, True)
    if first.layout == "baskets":
        titles, header = find_header(sample, replace(reading, header=reading.header and None))
        return (
            titles,
            header,
            plan_columns(sample._replace(rows=sample.rows[titles:]), reading, header),
        )
    if first.names and find_header(sample, Reading())[1]:
        raise InputError(
            f"{sample.origin} has other columns than the first file, which has "
            f"{', '.join(first.names)[:400]}."
        )
    return 0, False, first


def _read_head(stream: ByteStream) -> tuple[int, bytes, dict[str, str], str | None]:
    """Return where the rows start, the first of them, SPMF's item names, and Excel's `sep=`."""
    start, head, names, separator = 0, b"", {}, None
    for block in stream.lines(0, None, _HEAD_BYTES):
        head += block
        at = len(codecs.BOM_UTF8) if start == 0 and head.startswith(codecs.BOM_UTF8) else 0
        while found := _PREAMBLE_LINE.match(head, at):
            stream.check_utf8(found[0], start + at)
            if found[1] == b"@ITEM=":
                number, _, name = found[2].decode().partition("=")
                names[number.strip()] = name.strip()
            elif found[1] == b"sep=" and len(found[2]) == 1:
                separator = found[2].decode()
            at = found.end()
        start, head = start + at, head[at:]
        if head.strip() and (
            head.count(b"\n") + head.count(b"\r") > 4 or len(head) > 64 * _HEAD_BYTES
        ):
            break
    return start, head, names, separator
