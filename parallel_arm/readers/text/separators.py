"""Tell what separates the cells of a text, from its first lines."""

import re

from parallel_arm.errors import InputError
from parallel_arm.readers.sources import Source
from parallel_arm.readers.text.splitter import BLANKS, Dialect, Splitter

_DELIMITERS = ",;\t|"
_TABLE_EXTENSIONS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_BLANK_EXTENSIONS = (".dat", ".num")
_SAMPLE_BYTES = 1 << 14
_INNER_BLANK = re.compile(rb"[^\s,;|] +[^\s,;|]")
_QUOTED_WORDS = re.compile(rb'(?:^|\s)"[^"\r\n]* [^"\r\n]*"(?:\s|$)|\A(?:\s*"[^"\s]*"(?=\s))+\s*\Z')


def find_dialect(source: Source, head: bytes, chosen: str | None, splitter: Splitter) -> Dialect:
    """Return the dialect whose cells repeat the most, as labels do and pieces of lines do not."""
    usual = _TABLE_EXTENSIONS.get(source.extension)
    if chosen is None and not head.translate(None, b"0123456789 \t\r\n"):
        return Dialect(usual) if usual and len(head.split()) <= len(head.splitlines()) else BLANKS
    head = head[: head.rfind(b"\n", 0, _SAMPLE_BYTES) + 1] or head
    blanks = Dialect(" ") if _QUOTED_WORDS.search(head + b"\n") else BLANKS
    if chosen:
        return blanks if chosen == " " else Dialect(chosen)

    def cost(dialect: Dialect) -> int:
        """Count the bytes of the distinct cells, and of what could not be split."""
        cells = {cell for row in splitter.rows(head, dialect) for cell in row}
        return sum(len(cell) + 1 for cell in cells) + len(head) - splitter.consumed + 1

    present = [Dialect(mark) for mark in _DELIMITERS if mark.encode() in head]
    present = [d for d in present if any(len(row) > 1 for row in splitter.rows(head, d))]
    has_blanks = _INNER_BLANK.search(head)
    if not present:
        if usual and has_blanks and cost(blanks) < cost(Dialect(usual)) / 2:
            return blanks
        return Dialect(usual) if usual else blanks
    best = min(present, key=lambda dialect: (cost(dialect), dialect.separator != usual))
    if usual or not has_blanks:
        return best
    ratio = cost(best) / cost(blanks)
    if ratio > 1.1 or (source.extension in _BLANK_EXTENSIONS and ratio > 0.8):
        return blanks
    if ratio < 0.95 or best.separator == "\t":
        return best
    raise InputError(
        f"{source.path}: are items separated by {best.separator!r} or by blanks? "
        f"Say so with --sep {best.separator!r} or --sep blank."
    )
