"""Tell what separates the cells of a text, from its first lines.

The separator of a table gives every row the same number of cells. That of baskets gives cells
that repeat, as labels do and pieces of lines do not. Where two fit alike, the user is asked.
"""

from collections import Counter
from typing import NoReturn

from parallel_arm.model.options import Reading
from parallel_arm.model.regex import regex
from parallel_arm.readers.input_file import Source
from parallel_arm.readers.recognition.asking import Doubt, Offer
from parallel_arm.readers.recognition.sample import MOST_TITLES, Row, Sample, named_columns
from parallel_arm.readers.text.splitter import BLANKS, LINES, Dialect, Splitter

_DELIMITERS = (",", ";", "\t", "|", "::")
_TABLE_EXTENSIONS = {".csv": ",", ".basket": ",", ".tsv": "\t", ".tab": "\t"}
_BLANK_EXTENSIONS = (".dat", ".num")
_SAMPLE_BYTES = 1 << 14
_INNER_BLANK = regex(rb"[^\s,;|] +[^\s,;|]")
_QUOTED_WORDS = regex(
    rb'(?:^|\s)"(?:[^"\r\n ]|"")* (?:[^"\r\n]|"")*"(?:\s|$)|\A(?:\s*"[^"\s]*"(?=\s))+\s*\Z'
)
_LIST = regex(rb"""\s*("?)(\[['"].*\]|\[[^][]*\]|\{[^{}]*\}|\(['"].*\))\1\s*""")


def are_lists(head: bytes) -> bool:
    """Say whether every line, but for titles and a header, is one list in brackets."""
    if not any(bracket in head for bracket in b"[{("):
        return False
    lines = [line for line in head[:_SAMPLE_BYTES].splitlines()[:-1] or [head] if line.strip()]
    above = min(len(lines) // 2, MOST_TITLES)
    return bool(lines) and all(map(_LIST.fullmatch, lines[above:]))


def find_dialect(
    source: Source, head: bytes, chosen: str | None, reading: Reading, splitter: Splitter
) -> Dialect:
    usual = _TABLE_EXTENSIONS.get(source.extension)
    if not (chosen or reading.split or head.translate(None, b"0123456789 \t\r\n")):
        if usual == "\t" and (b"\t\t" in head or b"\t\n" in head or b"\n\t" in head):
            return Dialect(usual)  # the empty cells keep the others in their columns
        return Dialect(usual) if usual and len(head.split()) <= len(head.splitlines()) else BLANKS
    head = head[: head.rfind(b"\n", 0, _SAMPLE_BYTES) + 1] or head
    blanks = Dialect(" ") if _QUOTED_WORDS.search(head + b"\n") else BLANKS
    if chosen:
        return blanks if chosen == " " else Dialect(chosen)
    if reading.split == "list" and are_lists(head):
        return LINES
    return _Candidates(source, head, blanks, splitter).choose(reading)


class _Candidates:
    """The sample's rows, under each separator that splits any of them."""

    def __init__(self, source: Source, head: bytes, blanks: Dialect, splitter: Splitter) -> None:
        self._source, self._head, self._blanks = source, head, blanks
        self._usual = _TABLE_EXTENSIONS.get(source.extension)
        self._rows: dict[Dialect, list[list[str]]] = {}
        self._unsplit: dict[Dialect, int] = {}
        present = [Dialect(mark) for mark in _DELIMITERS if mark.encode() in head]
        for dialect in [*present, blanks, LINES]:
            self._rows[dialect] = splitter.rows(
                splitter.with_first_line_closed(head, dialect), dialect
            )
            self._unsplit[dialect] = len(head) - splitter.consumed
        self._marks = [d for d in present if any(len(row) > 1 for row in self._rows[d])]
        self._marks = [d for d in self._marks if len(d.separator) == 1 or self._evenness(d)]

    def choose(self, reading: Reading) -> Dialect:
        if names := {name.casefold() for name in named_columns(reading)}:
            named = [d for d in [*self._marks, self._blanks] if _has_row(self._rows[d], names)]
            if len(named) == 1:
                return named[0]
        if reading.split:
            return self._around_lists(reading)
        blanks, usual = self._blanks, self._usual
        lines = self._head.splitlines()
        has_blanks = any(map(_INNER_BLANK.search, lines[3 * (len(lines) > 8) :]))  # not in titles
        if not self._marks:
            if usual and has_blanks and self._cost(blanks) < self._cost(LINES) / 2:
                return blanks
            return Dialect(usual) if usual else blanks
        best = self._table(self._marks) or min(
            self._marks, key=lambda dialect: (self._cost(dialect), dialect.separator != usual)
        )
        if usual or not has_blanks or len(best.separator) > 1:
            return best
        is_tab, of_blanks = best.separator == "\t", self._source.extension in _BLANK_EXTENSIONS
        widespread = 2 * sum(len(row) > 1 for row in self._rows[best]) >= len(self._rows[best])
        if is_tab and (self._is_even(best) or (widespread and not of_blanks)):
            return best
        if self._is_even(blanks) and not self._evenness(best):
            self._ask(best, blanks)
        ratio = self._cost(best) / self._cost(blanks)
        if ratio > (0.8 if of_blanks else 1.1):
            rival = self._is_even(best) or (widespread and (is_tab or not of_blanks))
            return self._ask(best, blanks) if rival else blanks
        return best if ratio < 0.95 or is_tab else self._ask(best, blanks)

    def _around_lists(self, reading: Reading) -> Dialect:
        """Find the separator of a table whose cells are to be split, if it has several columns."""
        outer = [
            dialect
            for dialect in self._marks
            if dialect.separator != reading.split
            or any(dialect.separator in cell for row in self._rows[dialect] for cell in row)
        ]
        if table := self._table(outer):
            return table
        if outer and (reading.basket_column or set(reading.item_column) - {"1"}):
            return min(outer, key=self._cost)
        if reading.split != " " and not reading.layout and self._is_even(self._blanks):
            offers = [Offer({"sep": " "}, "blanks separate columns")]
            offers.append(Offer({"layout": "baskets"}, "each line is only a list of items"))
            raise Doubt(self._sample(), "every line has the same number of blanks.", offers)
        return LINES

    def _table(self, dialects: list[Dialect]) -> Dialect | None:
        """Return the one that best gives all rows the same number of cells, if any does."""
        best = max(map(self._evenness, dialects), default=0)
        even = [dialect for dialect in dialects if best and self._evenness(dialect) == best]
        if len(even) > 1 and Dialect("\t") not in even:
            self._ask(*even)
        return Dialect("\t") if len(even) > 1 else next(iter(even), None)

    def _evenness(self, dialect: Dialect) -> float:
        """Return the share of the rows that have the usual width, or 0 if this is no table."""
        widths = list(map(len, self._rows[dialect]))
        if not widths or self._unsplit[dialect] > len(self._head) // 2:
            return 0
        ((width, times),) = Counter(widths).most_common(1)
        titles = min(widths.index(width), MOST_TITLES, times // 2)
        return times / len(widths) if width > 1 and times >= 0.9 * (len(widths) - titles) else 0

    def _is_even(self, dialect: Dialect) -> bool:
        """Say whether there are rows enough for their even width to be no accident."""
        return len(self._rows[dialect]) > 3 and self._evenness(dialect) > 0.9

    def _cost(self, dialect: Dialect) -> int:
        """Count the bytes of the distinct cells, and of what could not be split."""
        cells = {cell for row in self._rows[dialect] for cell in row}
        return sum(len(cell) + 1 for cell in cells) + self._unsplit[dialect] + 1

    def _sample(self) -> Sample:
        return Sample(self._source.name, self._rows[LINES], False)

    def _ask(self, *dialects: Dialect) -> NoReturn:
        names = ["blanks" if d.separator == " " else repr(d.separator) for d in dialects]
        offers = [
            Offer({"sep": dialect.separator}, f"cells are separated by {name}")
            for dialect, name in zip(dialects, names, strict=True)
        ]
        raise Doubt(self._sample(), f"are its cells separated by {' or by '.join(names)}?", offers)


def _has_row(rows: list[list[str]], names: set[str]) -> bool:
    tops: list[Row] = list(rows[:MOST_TITLES])
    return any(len(row) > 1 and names <= {cell.casefold() for cell in row} for row in tops)
