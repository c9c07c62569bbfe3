"""Read Weka's ARFF, whose instances may be dense or sparse."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NoReturn

import numpy as np

from parallel_arm.errors import InputError
from parallel_arm.model.labels import Strings
from parallel_arm.model.options import Reading
from parallel_arm.readers.recognition.asking import settle
from parallel_arm.readers.recognition.columns import plan_columns
from parallel_arm.readers.recognition.sample import Sample
from parallel_arm.readers.records import Plan
from parallel_arm.readers.sources import Share
from parallel_arm.readers.text import arff_tokenizer as a
from parallel_arm.readers.text.byte_stream import ByteStream
from parallel_arm.readers.text.cells import TextRecords
from parallel_arm.readers.text.tokenizer import Tokens
from parallel_arm.runtime.arrays import Buffer
from parallel_arm.runtime.kernels import I32, I64

_DATA = re.compile(rb"(?:\A|[\r\n])[ \t]*@data\b", re.IGNORECASE)
_LONGEST_HEADER = 64 << 20
_BLOCK_CELLS = 1 << 20
_NUMERIC = ("numeric", "real", "integer")


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str
    values: frozenset[str] = frozenset()
    zero: str | None = None
    """The value that a sparse instance omits."""

    def __call__(self, cell: str) -> str:
        """Return the value that a cell stands for."""
        if self.kind == "nominal" and cell not in self.values:
            raise ValueError(
                f"{cell[:60]!r} is not a declared value of {self.name!r}. Add it to the @attribute."
            )
        if self.kind != "numeric":
            return cell
        try:
            number = float(cell) + 0.0
        except ValueError:
            raise ValueError(
                f"{cell[:60]!r} in {self.name!r} is no number. Write ? for a missing value."
            ) from None
        if abs(number) >= 2**53:  # a key, whose digits a float would lose
            return cell
        return "" if number != number else repr(number).removesuffix(".0")


def plan_arff(stream: ByteStream, reading: Reading) -> tuple[Plan, int]:
    """Return the plan, whose spellings are the attributes, and where the data starts."""
    head, found = b"", None
    for block in stream.lines(0, None):
        head += block
        if (found := _DATA.search(head)) or len(head) > _LONGEST_HEADER:
            break
    attributes = _attributes(stream, head[: found.start()]) if found else ()
    if not found or not attributes:
        raise InputError(f"{stream.source.name} lacks ARFF's @attribute or @data lines.")
    sample = Sample(stream.source.name, [[each.name for each in attributes]], True, named=True)
    if not (reading.layout or reading.item_column or reading.basket_column):
        reading = reading._replace(layout="table")
    plan = settle(partial(plan_columns, sample, header=True), reading)
    return plan._replace(spellings=attributes), found.end()


def read_arff(stream: ByteStream, share: Share, plan: Plan, first: int) -> Iterator[TextRecords]:
    """Yield the instances of a share. The data begins at the byte `first`."""
    omitted = [each.zero for each in plan.spellings if isinstance(each, Attribute)]
    zeros, width = Strings.of(zero or "" for zero in omitted), len(omitted)
    unknown = np.array([zero is None for zero in omitted])
    numbers, edges, ids = (Buffer(np.int32) for _ in range(3))
    report, step = np.zeros(2, np.int64), _BLOCK_CELLS // width + 1
    for start, block in stream.blocks(share, first):
        lines = _tokenize(stream, block, start, zeros.text.tobytes(), numbers)
        text, shift = lines.tokens.text, np.int32(len(block) + 1)
        behind = Strings(text, np.where(unknown, -1, zeros.starts + shift), zeros.ends + shift)
        for top in range(0, lines.offsets.size - 1, step):
            firsts = lines.offsets[top : top + step + 1]
            offsets = np.arange(firsts.size, dtype=np.int32) * np.int32(width)
            cells = Strings(text, *edges.take(2 * offsets[-1]).reshape(2, -1))
            a.arrange(lines._replace(offsets=firsts), behind, cells, report)
            _check(stream, start, report)
            fail = partial(_fail, stream, start, lines.tokens.starts[firsts[:-1]])
            yield TextRecords(Tokens(cells, offsets), False, ids, fail)


def _fail(stream: ByteStream, start: int, places: I32, row: int, message: str) -> NoReturn:
    raise InputError(f"{stream.place(start + int(places[row]))}: {message}")


def _check(stream: ByteStream, start: int, report: I64) -> None:
    if report[a.FAULT]:
        _fail(stream, start, report.astype(np.int32), a.FAULT_AT, a.FAULTS[report[a.FAULT]])


def _tokenize(
    stream: ByteStream, data: bytes, start: int, suffix: bytes, room: Buffer
) -> a.TokenLines:
    if not data.isascii():
        # Comments are no data, and are often in an older encoding.
        stream.check_utf8(re.sub(rb"(?m)^[ \t]*%[^\r\n]*", lambda m: b" " * len(m[0]), data), start)
    report = np.zeros(2, np.int64)
    lines = a.tokenize(data, suffix, room.take(3 * (len(data) + 2)), report)
    _check(stream, start, report)
    return lines


def _attributes(stream: ByteStream, header: bytes) -> tuple[Attribute, ...]:
    header = header.removeprefix(codecs.BOM_UTF8).rjust(len(header))
    tokens, kinds, offsets = _tokenize(stream, header, 0, b"", Buffer(np.int32))
    words = tokens.take(np.s_[: offsets[-1]]).decoded()
    attributes = []
    for row, (first, last) in enumerate(pairwise(offsets.tolist())):
        keyword, name, kind, *values = [*words[first:last], "", ""][: max(3, last - first)]
        fail = partial(_fail, stream, 0, tokens.starts[offsets[row : row + 1]], 0)
        kind = kind.casefold()
        if keyword.casefold() == "@relation":
            continue
        if keyword.casefold() != "@attribute" or not kind:
            fail("expected @attribute, a name and a type. A comment begins with %.")
        if kinds[first + 2] == a.OPEN:
            if "}" not in values:
                fail(f"the values of {name!r} must end with }} on the same line.")
            values = [value.strip() for value in values[: -1 - values[::-1].index("}")]]
            attributes.append(Attribute(name, "nominal", frozenset(values), [*values, ""][0]))
        elif kind in _NUMERIC:
            attributes.append(Attribute(name, "numeric", zero="0"))
        elif kind in ("string", "date"):
            attributes.append(Attribute(name, kind))
        else:
            fail(
                f"attributes of the type {kind!r} are not supported. Use {{values}}, numeric, "
                "string or date, and quote a name that holds blanks."
            )
    return tuple(attributes)
