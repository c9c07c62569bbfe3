"""Split bytes into records and cells, 64 bytes at a time."""

from typing import NamedTuple

from parallel_arm.model.labels import Strings
from parallel_arm.runtime.kernels import I32, I64, U8, inline, kernel
from parallel_arm.runtime.kernels.machine import (
    equal_bits,
    less_bits,
    lowest_bit,
    ones,
    shift_right,
)

# What a call reports. FAULT is one of the faults below, at the byte FAULT_AT.
# COPIES counts repeated headers, and MARKED says whether a byte could begin a comment.
CONSUMED, RECORDS, BLANK, COPIES, NOT_ASCII, MARKED, FAULT, FAULT_AT = range(8)
REPORT_SIZE = 8
CONTROL_BYTE, OPEN_QUOTE = 1, 2

COMMENT_MARKS = b"#%@"

_TAB, _LF, _CR, _SPACE = b"\t\n\r "
_HASH, _PERCENT, _AT = COMMENT_MARKS


class Syntax(NamedTuple):
    separator: int
    """A blank stands for any run of blanks and tabs."""
    quote: int
    """0 if nothing is quoted."""
    ragged: bool
    """Drop the empty cells that pad a record."""
    long_separator: U8
    """A separator of several bytes, which is replaced by `separator` and blanks beforehand."""
    header: U8
    """A line to leave out wherever it stands, as in exports that were joined together."""


class Tokens(NamedTuple):
    """Record `r` has the cells `offsets[r]` up to `offsets[r + 1]`."""

    cells: Strings
    offsets: I32


@kernel
def split_blanks(size: int, tokens: Tokens, report: I64) -> None:
    """Split `size` bytes of whole lines. A cell's edges are where blank and not blank meet."""
    text, starts, ends = tokens.cells
    opened = closed = records = blank = high = marked = inside = after_return = 0
    tokens.offsets[0] = 0
    for base in range(0, size, 64):
        valid = -1 if base + 64 <= size else (1 << size - base) - 1
        feeds, returns = equal_bits(text, base, _LF) & valid, equal_bits(text, base, _CR) & valid
        control = less_bits(text, base, _SPACE) & ~(feeds | returns | equal_bits(text, base, _TAB))
        if control & valid:
            report[FAULT], report[FAULT_AT] = CONTROL_BYTE, base + lowest_bit(control)
            return
        high |= ~less_bits(text, base, 128) & valid
        marked |= _comment_marks(text, base)
        label = ~less_bits(text, base, _SPACE + 1) & valid
        before, inside = label << 1 | inside, shift_right(label, 63)
        first, last = label & ~before, ~label & before

        breaks = returns | feeds & ~(returns << 1 | after_return)
        after_return = shift_right(returns, 63)
        while breaks:
            end = opened + ones(first & (breaks - 1) & ~breaks)
            empty = end == tokens.offsets[records]
            tokens.offsets[records + 1] = end
            records, blank, breaks = records + 1 - empty, blank + empty, breaks & breaks - 1
        opened = _list_bits(first, base, starts, opened)
        closed = _list_bits(last, base, ends, closed)
    report[CONSUMED], report[RECORDS], report[BLANK], report[NOT_ASCII] = size, records, blank, high
    report[MARKED] = marked


@inline
def _comment_marks(text: U8, base: int) -> int:
    marks = equal_bits(text, base, _HASH) | equal_bits(text, base, _PERCENT)
    return marks | equal_bits(text, base, _AT)


@inline
def _list_bits(bits: int, base: int, positions: I32, size: int) -> int:
    """Append the positions of the set bits. Writing some too many saves a branch for each."""
    end = size + ones(bits)
    for step in range(18):
        positions[size + step] = base + lowest_bit(bits)
        bits &= bits - 1
    for at in range(size + 18, end):
        positions[at] = base + lowest_bit(bits)
        bits &= bits - 1
    return end


@inline
def _is_blank(byte: int, separator: int) -> bool:
    return byte == _SPACE or (byte == _TAB and separator != _TAB)


@inline
def _is_separator(byte: int, separator: int) -> bool:
    return byte == separator or (separator == _SPACE and byte == _TAB)


@inline
def _is_control(byte: int) -> bool:
    return byte < _SPACE and byte != _TAB and byte != _LF and byte != _CR


@inline
def _next_stop(text: U8, at: int, byte: int, base: int, stops: int) -> tuple[int, int, int]:
    """Return the position of the next such byte, or control byte. The text ends in a line end.

    `stops` marks them in the 64 bytes from `base` on. Both are returned too, for the next cell.
    """
    ahead = shift_right(stops, at - base) if 0 <= at - base < 64 else 0
    while not ahead:
        base = at = max(at, base + 64) if at >= base else at
        ahead = stops = equal_bits(text, at, byte) | less_bits(text, at, _SPACE)
    return at + lowest_bit(ahead), base, stops


@inline
def _skips_line(text: U8, at: int, size: int, syntax: Syntax) -> bool:
    length = syntax.header.size
    if length == 0 or at + length >= size or text[at + length] > _CR or text[at + length] == _TAB:
        return False
    for step in range(length):  # noqa: SIM110
        if text[at + step] != syntax.header[step]:
            return False
    return True


@kernel
def split_cells(size: int, limit: int, syntax: Syntax, tokens: Tokens, report: I64) -> None:
    """Split the records that begin before `limit`, in `size` bytes of whole lines.

    Stop before a record whose quotes are still open at the end. Quoted cells are copied, without
    their escapes, to the spare half of the text.
    """
    text, starts, ends = tokens.cells
    separator, quote = syntax.separator, syntax.quote
    at = cells = records = blank = 0
    spare, known, stops = text.size // 2, -64, 0
    tokens.offsets[0] = 0
    for base in range(0, size, 64):
        report[NOT_ASCII] |= ~less_bits(text, base, 128)
        if separator == _SPACE:
            report[MARKED] |= _comment_marks(text, base)
    while at < limit:
        skipped, filled, count = _skips_line(text, at, size, syntax), cells, cells
        while True:
            while _is_blank(text[at], separator):
                at += 1
            start = end = at
            quoted = quote != 0 and text[at] == quote and not skipped
            if quoted:
                start, lines, at = spare, False, at + 1
                while at < size and (text[at] != quote or text[at + 1] == quote):
                    if _is_control(text[at]):
                        report[FAULT], report[FAULT_AT] = CONTROL_BYTE, at
                        return
                    lines |= text[at] == _LF or text[at] == _CR
                    at += text[at] == quote
                    text[spare] = text[at]
                    at, spare = at + 1, spare + 1
                if at >= size:
                    report[FAULT_AT] = end
                    return
                at += 1
                while separator != _SPACE and _is_blank(text[at], separator):
                    at += 1
                if _is_separator(text[at], separator) or text[at] == _LF or text[at] == _CR:
                    end = spare
                elif lines:
                    report[FAULT], report[FAULT_AT] = OPEN_QUOTE, end
                    return
                else:  # as in `"Best" tea`, the quotes are part of the label
                    quoted, start = False, end
            if not quoted:
                end, known, stops = _next_stop(text, at, separator, known, stops)
                while text[end] == _TAB and not _is_separator(_TAB, separator):
                    end, known, stops = _next_stop(text, end + 1, separator, known, stops)
                at = end
                if _is_control(text[at]) and text[at] != separator:
                    report[FAULT], report[FAULT_AT] = CONTROL_BYTE, at
                    return
            starts[count], ends[count] = start, end
            count += 1
            filled = count if end > start else filled
            at += 1
            if not _is_separator(text[at - 1], separator):
                break
        at += at < size and text[at - 1] == _CR and text[at] == _LF
        if filled > cells and not skipped:
            cells, records = filled if syntax.ragged or separator == _SPACE else count, records + 1
            tokens.offsets[records] = cells
        elif skipped:
            report[COPIES] += 1
        else:
            blank += 1
        report[CONSUMED], report[RECORDS], report[BLANK] = at, records, blank


@inline
def _blank_size(text: U8, at: int, end: int) -> int:
    """Return the size of the blank at a position: ASCII, a no-break space or a byte-order mark."""
    if text[at] <= _SPACE:
        return 1
    if at + 2 <= end and text[at] == 0xC2 and text[at + 1] == 0xA0:
        return 2
    return 3 * (
        at + 3 <= end and text[at] == 0xEF and text[at + 1] == 0xBB and text[at + 2] == 0xBF
    )


@inline
def trimmed(text: U8, start: int, end: int) -> tuple[int, int]:
    """Move a cell's edges in past its blanks."""
    if start < end and _SPACE < text[start] < 0x80 and _SPACE < text[end - 1] < 0x80:
        return start, end
    while start < end and _blank_size(text, start, end):
        start += _blank_size(text, start, end)
    while start < end:
        if text[end - 1] <= _SPACE:
            end -= 1
        elif end - start >= 2 and text[end - 1] == 0xA0 and text[end - 2] == 0xC2:
            end -= 2
        else:
            break
    return start, end


@kernel
def trim_blanks(cells: Strings) -> None:
    text, starts, ends = cells
    for cell in range(starts.size):
        starts[cell], ends[cell] = trimmed(text, starts[cell], ends[cell])
