"""Lines that are no rows: comments, Excel's `sep=`, and SPMF's `@ITEM` names."""

import codecs
import re
from typing import NamedTuple

import numpy as np

from parallel_arm.model.regex import regex
from parallel_arm.readers.text.byte_stream import ByteStream
from parallel_arm.readers.text.cells import TextRecords
from parallel_arm.readers.text.tokenizer import COMMENT_MARKS

_HEAD_BYTES = 1 << 16
_PREAMBLE_LINE = regex(
    rb"(?:[ \t]*(?:\r\n|\r|\n))*((?:@ITEM=|@CONVERTED_FROM|@RELATION_NAME=|@ATTRIBUTE=|sep=|[#%] )"
    rb"[^\r\n]*)(?:\r\n|\r|\n|\Z)"
)
_MARKED_LINE = regex(rb"(?<![^\r\n])[ \t]*[%s][^\r\n]*" % COMMENT_MARKS)


class Preamble(NamedTuple):
    start: int
    """Where the rows begin."""
    head: bytes
    """The first of them."""
    comments: list[str]
    separator: str | None


def read_preamble(stream: ByteStream) -> Preamble:
    start, head, comments, separator = 0, b"", [], None
    for block in stream.lines(0, None, _HEAD_BYTES):
        head += block
        at = len(codecs.BOM_UTF8) if start == 0 and head.startswith(codecs.BOM_UTF8) else 0
        while found := _PREAMBLE_LINE.match(head, at):
            stream.check_utf8(found[0], start + at)
            line, at = found[1].decode(), found.end()
            if re.fullmatch("sep=.", line, re.ASCII) and line.isascii():
                separator = line[-1]
            else:
                comments.append(line)
        start, head = start + at, head[at:]
        if head.strip() and (
            head.count(b"\n") + head.count(b"\r") > 4 or len(head) > 64 * _HEAD_BYTES
        ):
            break
    return Preamble(start, head, comments, separator)


def numeric_rows(head: bytes) -> bytes | None:
    """If rows hold only numbers, as FIMI's and SPMF's do, return them with blanks for comments."""
    if any(mark in head for mark in COMMENT_MARKS):
        head = _MARKED_LINE.sub(lambda line: b" " * len(line[0]), head)
    return head if head.strip() and not head.translate(None, b"0123456789 \t\r\n") else None


def set_apart(records: TextRecords) -> tuple[TextRecords, list[str]]:
    """Return the records of a numeric file that are rows, and the lines that are comments."""
    marked = np.isin(records.first_bytes(), list(COMMENT_MARKS))
    return records.copy_of(np.flatnonzero(~marked)), records.lines(np.flatnonzero(marked))


def item_names(comments: list[str]) -> list[tuple[str, str]]:
    lines = (line.removeprefix("@ITEM=") for line in comments if line.startswith("@ITEM="))
    return [(number.strip(), name.strip()) for number, _, name in (s.partition("=") for s in lines)]
