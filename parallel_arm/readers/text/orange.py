"""Orange's files: tables with rows of types and flags, and baskets with quantities."""

import re
from itertools import zip_longest

from parallel_arm.model.options import Reading
from parallel_arm.model.regex import regex
from parallel_arm.readers.recognition.columns import plan_columns
from parallel_arm.readers.recognition.sample import Sample
from parallel_arm.readers.records import Plan

_TYPE = regex(r"discrete|continuous|string|text|time|basket|[dcst]?")
_FLAG = regex(r"class|meta|ignore|weight|[cmiw]|\S+=\S*")
_NO_ITEMS = {"meta", "m", "ignore", "i", "weight", "w", "string", "s", "text"}
_QUANTITY = regex(r"(.*?)\s*=\s*(\d+\.?\d*)", re.DOTALL)


def header_rows(sample: Sample, extension: str) -> int:
    """Return how many rows Orange's header has, or 0 if the table has none."""
    if len(sample.rows) < 3 or len(sample.rows[1]) > len(sample.rows[0]):
        return 0
    types, flags = sample.rows[1], " ".join(sample.rows[2]).split()
    has_flags = all(map(_FLAG.fullmatch, flags))
    # A type may also list the values. A single letter is as likely data, in other kinds of file.
    known = [kind for kind in types if _TYPE.fullmatch(kind)]
    if len(known) + sum(" " in kind for kind in types) < len(types):
        return 0
    words = {"discrete", "continuous"}.intersection(known)
    if words or (extension == ".tab" and (len(known) == len(types) or has_flags)):
        return 2 + has_flags
    return 0


def plan_table(sample: Sample, reading: Reading, rows: int) -> Plan:
    """Plan the table under a header of some rows. Columns of notes and weights hold no items."""
    marks = zip_longest(*sample.rows[1:rows], fillvalue="")
    words = [{*" ".join(cells[1:]).split(), cells[0]} for cells in marks]
    sample = sample._replace(
        rows=[sample.rows[0], *sample.rows[rows:]],
        named=True,
        notes=tuple(column for column, own in enumerate(words) if own & _NO_ITEMS),
    )
    if not (reading.layout or reading.item_column or reading.basket_column):
        reading = reading._replace(layout="table")
    plan = plan_columns(sample, reading, header=True)
    return plan._replace(spellings=(_known,) * plan.width)


def without_quantity(cell: str) -> str:
    """Read `tea=2` as `tea`."""
    found = _QUANTITY.fullmatch(cell)
    return cell if not found else found[1] if float(found[2]) else ""


def _known(cell: str) -> str:
    return "" if cell in ("?", "~", ".", "NA", "nan") else cell
