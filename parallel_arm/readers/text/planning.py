"""Plan a text file from its first lines: FIMI, SPMF, CSV, Orange's, or a sheet of a workbook."""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from parallel_arm.errors import InputError
from parallel_arm.model.options import Reading
from parallel_arm.readers.input_file import Source
from parallel_arm.readers.recognition.asking import Doubt, Offer, settle
from parallel_arm.readers.recognition.columns import as_planned, plan_columns
from parallel_arm.readers.recognition.foreign import check_text
from parallel_arm.readers.recognition.header import (
    find_header,
    has_known_names,
    is_surely_header,
    recurs,
    with_row_names,
)
from parallel_arm.readers.recognition.sample import Row, Sample, are_numbers, named_columns
from parallel_arm.readers.records import Plan
from parallel_arm.readers.text import orange
from parallel_arm.readers.text.byte_stream import ByteStream
from parallel_arm.readers.text.comments import Preamble, numeric_rows, read_preamble
from parallel_arm.readers.text.separators import are_lists, find_dialect
from parallel_arm.readers.text.splitter import BLANKS, LINES, Dialect, Splitter

_SAMPLE_CELLS = 2000
_SEPARATOR_NAMES = {" ": "blanks", "\t": "tabs", ",": "commas", ";": "semicolons"}


class TextPlan(NamedTuple):
    extension: str
    dialect: Dialect
    start: int
    """Where the data begins."""
    header_line: bytes
    plan: Plan
    remark: str
    left_out: dict[str, int]
    has_comments: bool
    """Whether comments stand before the rows."""
    is_numeric: bool
    """Whether rows hold only numbers, so that comments can be told from them anywhere."""


def open_text(source: Source, reading: Reading) -> ByteStream:
    if source.kind == "workbook":
        from parallel_arm.readers.text.workbook import WorkbookStream

        return WorkbookStream(source, reading)
    return ByteStream(source, reading.encoding)


def plan_text(
    stream: ByteStream, reading: Reading, like: TextPlan | None, splitter: Splitter
) -> TextPlan | None:
    """Return None for a file without rows. A later shard is read `like` the first."""
    preamble = read_preamble(stream)
    splitter.split(preamble.head, Dialect(reading.sep or " ", "").syntax(ragged=True))
    splitter.check(stream, preamble.head, preamble.start)
    if not preamble.head.strip():
        return None
    if not (reading.sep or _names_layout(reading)):
        check_text(stream.source.name, preamble.head)
    return settle(partial(_plan_text, stream, preamble, like, splitter), reading)


def _plan_text(
    stream: ByteStream,
    preamble: Preamble,
    like: TextPlan | None,
    splitter: Splitter,
    reading: Reading,
) -> TextPlan:
    source, head = stream.source, preamble.head
    chosen = "," if source.kind == "workbook" else reading.sep or preamble.separator
    numbers = chosen in (None, " ") and not named_columns(reading) and numeric_rows(head)
    head = numbers or head
    if not (chosen or _names_layout(reading)) and are_lists(head):
        reading = reading._replace(split="list")
    pattern = like and like.plan
    if like and reading.split == like.plan.split and _reads_alike(source, head, like):
        dialect = like.dialect
    else:  # baskets in another form share no columns with the first file
        dialect = find_dialect(source, head, chosen, reading, splitter)
        pattern = pattern if pattern and pattern.family != "baskets" else None

    head = splitter.with_first_line_closed(head, dialect)
    rows = splitter.rows(head, dialect, 0 if pattern else _SAMPLE_CELLS)
    if rows and not pattern and not recurs(rows[0], rows[1:]):
        rows = splitter.rows(head, dialect)
    sample = Sample(source.name, rows, dialect.separator != " ")
    if rows:
        if not like and dialect != LINES:
            _doubt_single_row(sample, reading)
        titles, header, plan = _plan_rows(sample, source.extension, reading, pattern)
    else:
        splitter.check(stream, head, preamble.start)
        if not like and (_names_layout(reading) or reading.where):
            raise InputError(f"{source.name} has no whole row in its first lines.")
        titles, header, plan = 0, 0, like.plan if like else Plan("baskets")

    syntax = dialect.syntax(ragged=False)
    title_end, end = (splitter.end_of(head, syntax, rows) for rows in (titles, titles + header))
    # Above baskets, a copy of the header could as well be a basket.
    has_columns = plan.layout != "baskets" and (plan.layout != "lists" or plan.width > 1)
    repeats = header == 1 and (has_columns or has_known_names(plan.names))
    line = head[title_end:end].strip(b"\r\n").splitlines()[-1] if repeats else b""
    remarks = ["a workbook" if source.kind == "workbook" else _separated(dialect)]
    remarks += [("with a header", "with Orange's header")[header > 1]] * bool(header)
    return TextPlan(
        source.extension, dialect, preamble.start + end, line, plan, ", ".join(remarks),
        {"title row": titles, "hidden sheet": stream.hidden_sheets},
        bool(preamble.comments), bool(numbers) and dialect == BLANKS,
    )  # fmt: skip


def _names_layout(reading: Reading) -> bool:
    return bool(reading.layout or reading.split or reading.item_column or reading.basket_column)


def _plan_rows(
    sample: Sample, extension: str, reading: Reading, pattern: Plan | None
) -> tuple[int, int, Plan]:
    """Return the number of title rows, that of header rows, and the plan."""
    lone = takewhile(lambda row: sum(map(bool, row)) == 1, sample.rows)
    for titles in (0, len(list(lone))) * (reading.header is not False):
        table = sample._replace(rows=sample.rows[titles:])
        if header := orange.header_rows(table, extension):
            return titles, header, orange.plan_table(table, reading, header)
    titles, header, plan = (
        _plan_shard(sample, reading, pattern) if pattern else _plan(sample, reading)
    )
    if plan.layout != "baskets" and not pattern:
        _check_width(sample, plan, sample.rows[titles + header :])
    if extension == ".basket" and plan.layout == "baskets":
        plan = plan._replace(spellings=(orange.without_quantity,))
    return titles, header, plan


def _reads_alike(source: Source, head: bytes, like: TextPlan) -> bool:
    """Say whether a shard is of the first one's kind, and shows no other separator instead."""
    separator = like.dialect.separator
    if source.extension != like.extension:
        return False
    others = set(",;\t|") - {separator, like.plan.split}
    return (separator != " " and separator.encode() in head[:200]) or not any(
        mark and mark.encode() in head for mark in others
    )


def _separated(dialect: Dialect) -> str:
    if dialect == LINES:
        return "one cell a line"
    return f"separated by {_SEPARATOR_NAMES.get(dialect.separator, repr(dialect.separator))}"


def _doubt_single_row(sample: Sample, reading: Reading) -> None:
    first, *others = sample.rows
    told = reading.header is not None or _names_layout(reading) or named_columns(reading)
    if not (others or told or are_numbers([first])) and sample.delimited and len(first) > 1:
        problem = "it has only one row, which may be a header with no data under it."
        raise Doubt(sample, problem, [Offer({"header": False}, "the row is a basket")])


def _check_width(sample: Sample, plan: Plan, body: Sequence[Row]) -> None:
    """A header or a first row that most rows do not fit was a title."""
    wider = sum(any(row[plan.width :]) for row in body)
    if 2 * wider > len(body) > 2 or (body and not plan.names and len(body[0]) < plan.width):
        hint = "Remove what stands above the table, or name its separator with --sep."
        raise Doubt(sample, "its first row does not have the width of the others.", [], hint)


def _plan(sample: Sample, reading: Reading) -> tuple[int, int, Plan]:
    titles, header = find_header(sample, reading)
    sample = sample._replace(rows=sample.rows[titles:])
    return (
        titles,
        header,
        plan_columns(with_row_names(sample) if header else sample, reading, header),
    )


def _plan_shard(sample: Sample, reading: Reading, first: Plan) -> tuple[int, int, Plan]:
    """A shard may repeat the header, with its columns in any order, or go on without one."""
    given, reading = reading, as_planned(first, reading)
    names = {name.casefold() for name in first.names if name}
    shared = [len(names & {cell.casefold() for cell in row}) for row in sample.rows[:10]]
    if 2 * max(shared) > len(names):
        titles = shared.index(max(shared))
        below = with_row_names(sample._replace(rows=sample.rows[titles:]))
        return titles, True, plan_columns(below, reading, True)
    if first.layout == "baskets" and reading.header:
        return _plan(sample, reading)
    if reading.header is False or not is_surely_header(sample):
        return 0, False, first
    if first.names:
        return _plan(sample, reading._replace(header=True))
    return _plan(sample, given if first.layout == "baskets" else reading)
