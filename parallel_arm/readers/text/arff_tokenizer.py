"""Split ARFF into tokens as Weka does, and arrange the tokens of instances as full rows.

Blanks and commas both separate, `%` begins a comment, a brace is a token, and either kind of quote
holds a string with Java's escapes.
"""

from typing import NamedTuple

import numpy as np

from parallel_arm.model.labels import Strings
from parallel_arm.runtime.kernels import I32, I64, U8, inline, kernel
from parallel_arm.runtime.kernels.machine import PADDING

WORD, UNKNOWN, OPEN, CLOSE = range(4)
"""The kinds of token. `UNKNOWN` is a `?` without quotes."""
FAULTS = (
    "",
    "a quote is never closed. The file is truncated, or a quote needs a backslash before it.",
    "a control byte. The file is binary or damaged, or it needs --encoding.",
    "an instance must have one value for each attribute. Quote values that hold blanks, commas or "
    "%, and write ? for a missing one.",
    "a sparse instance must be {index value, ...}, with rising indices of attributes from 0.",
    "instance weights are not supported. Remove the weight, or repeat the instance.",
    "a sparse instance omits a string or a date, which is not supported. Write its value, or ?.",
)
_OPEN_QUOTE, _CONTROL_BYTE, _WIDTH, _SPARSE, _WEIGHT, _OMITTED = range(1, 7)
FAULT, FAULT_AT = range(2)

_TAB, _LF, _CR, _SPACE, _COMMA, _PERCENT, _BACKSLASH, _QUOTE, _APOSTROPHE = b"\t\n\r ,%\\\"'"
_LEFT, _RIGHT, _QUESTION, _ZERO, _ONE, _POINT, _END_OF_FILE = b"{}?01.\x1a"
_ESCAPES = np.frombuffer(bytes.maketrans(b"abfnrtv", b"\a\b\f\n\r\t\v"), np.uint8)


class TokenLines(NamedTuple):
    """Line `n`, of those that have tokens, has the tokens `offsets[n]` up to `offsets[n + 1]`."""

    tokens: Strings
    kinds: U8
    offsets: I32


def tokenize(data: bytes, suffix: bytes, numbers: I32, report: I64) -> TokenLines:
    """Split whole lines, up to the first fault. The text goes on with a line end and the `suffix`.

    `numbers` is room for three times `len(data) + 2` elements.
    """
    text = np.frombuffer(bytearray(b"".join([data, b"\n", suffix, bytes(PADDING)])), np.uint8)
    starts, ends, offsets = numbers.reshape(3, -1)
    lines = TokenLines(Strings(text, starts, ends), np.empty(len(data), np.uint8), offsets)
    report[:] = offsets[0] = 0
    return lines._replace(offsets=offsets[: _tokenize(len(data) + 1, _ESCAPES, lines, report) + 1])


@inline
def _ends_line(byte: int) -> bool:
    return byte in (_LF, _CR)


@inline
def _ends_word(byte: int) -> bool:
    if byte <= _COMMA:
        return byte <= _SPACE or byte in (_COMMA, _PERCENT, _QUOTE, _APOSTROPHE)
    return byte in (_LEFT, _RIGHT)


@inline
def _unquote(text: U8, at: int, escapes: U8) -> tuple[int, int]:
    """Undo a string's escapes in place. Return where it then ends, and where reading stopped."""
    quote, at = text[at], at + 1
    end = at
    while text[at] != quote and not _ends_line(text[at]):
        byte, at = text[at], at + 1
        if byte == _BACKSLASH and _ZERO <= text[at] < _ZERO + 8:
            byte, last = 0, at + (3 if text[at] < _ZERO + 4 else 2)
            while at < last and _ZERO <= text[at] < _ZERO + 8:
                byte, at = 8 * byte + text[at] - _ZERO, at + 1
            if byte >= 0x80:
                text[end], byte, end = 0xC0 | byte >> 6, 0x80 | byte & 0x3F, end + 1
        elif byte == _BACKSLASH and not _ends_line(text[at]):
            byte, at = escapes[text[at]], at + 1
        text[end], end = byte, end + 1
    return end, at


@kernel
def _tokenize(size: int, escapes: U8, lines: TokenLines, report: I64) -> int:
    """Return the number of lines that have tokens."""
    text, starts, ends = lines.tokens
    at = count = height = 0
    while at < size:
        byte, start, kind = text[at], at, WORD
        if byte == _PERCENT:
            while not _ends_line(text[at]):
                at += 1
            continue
        if byte <= _SPACE or byte == _COMMA:
            if _ends_line(byte) and count > lines.offsets[height]:
                height += 1
                lines.offsets[height] = count
            elif byte < _TAB or (_CR < byte < _SPACE and byte != _END_OF_FILE):
                report[FAULT], report[FAULT_AT] = _CONTROL_BYTE, at
                break
            at += 1
            continue
        if byte in (_QUOTE, _APOSTROPHE):
            end, at = _unquote(text, at, escapes)
            if text[at] != byte:
                report[FAULT], report[FAULT_AT] = _OPEN_QUOTE, start
                break
            start, at = start + 1, at + 1
        elif byte in (_LEFT, _RIGHT):
            kind, end, at = OPEN if byte == _LEFT else CLOSE, at + 1, at + 1
        else:
            while not _ends_word(text[at]):
                at += 1
            end = at
            if byte == _QUESTION and end == start + 1:
                kind, end = UNKNOWN, start
        starts[count], ends[count], lines.kinds[count] = start, end, kind
        count += 1
    return height


@inline
def _index(lines: TokenLines, token: int) -> int:
    """Return the whole number that a token is, or -1."""
    text, starts, ends = lines.tokens
    number = 0 if 0 < ends[token] - starts[token] < 10 else -1
    for at in range(starts[token], ends[token]):
        digit = text[at] - _ZERO
        number = 10 * number + digit if number >= 0 and 0 <= digit <= 9 else -1
    return number


@inline
def _fault_after(lines: TokenLines, token: int, last: int) -> int:
    """Judge what follows an instance's values, which may be a weight of 1."""
    if token == last:
        return 0
    if last - token != 3 or lines.kinds[token] != OPEN or lines.kinds[token + 2] != CLOSE:
        return _WIDTH
    text = lines.tokens.text
    start = lines.tokens.starts[token + 1]
    end = lines.tokens.ends[token + 1]
    is_one = text[start] == _ONE and end > start
    for at in range(start + 1, end):
        is_one = is_one and text[at] == (_POINT if at == start + 1 else _ZERO)
    return 0 if is_one else _WEIGHT


@inline
def _sparse_row(
    lines: TokenLines, token: int, last: int, zeros: Strings, cells: Strings, to: int
) -> int:
    fault = 0
    for column in range(zeros.starts.size):
        if token + 2 < last and lines.kinds[token + 1] < OPEN and _index(lines, token) == column:
            start, end = lines.tokens.starts[token + 1], lines.tokens.ends[token + 1]
            token += 2
        else:
            fault = _OMITTED if zeros.starts[column] < 0 else fault
            start, end = zeros.starts[column], zeros.ends[column]
        cells.starts[to + column], cells.ends[to + column] = start, end
    if token == last or lines.kinds[token] != CLOSE:
        return _SPARSE
    return fault or _fault_after(lines, token + 1, last)


@kernel
def arrange(lines: TokenLines, zeros: Strings, cells: Strings, report: I64) -> None:
    """Give each line a cell for every attribute.

    `zeros` has the value of each attribute that a sparse instance omits, or a negative start.
    """
    width = zeros.starts.size
    for row in range(lines.offsets.size - 1):
        first, last = lines.offsets[row], lines.offsets[row + 1]
        if lines.kinds[first] == OPEN:
            fault = _sparse_row(lines, first + 1, last, zeros, cells, row * width)
        elif last - first < width:
            fault = _WIDTH
        else:
            fault = _fault_after(lines, first + width, last)
            for column in range(width):
                fault = _WIDTH if lines.kinds[first + column] >= OPEN else fault
                cells.starts[row * width + column] = lines.tokens.starts[first + column]
                cells.ends[row * width + column] = lines.tokens.ends[first + column]
        if fault:
            report[FAULT], report[FAULT_AT] = fault, lines.tokens.starts[first]
            return
