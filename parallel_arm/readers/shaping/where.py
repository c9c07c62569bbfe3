"""Keep the records that pass `--where`. Arrow judges each distinct cell, and rows look it up."""

import operator
from decimal import Decimal
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parallel_arm.errors import InputError
from parallel_arm.model.arrow import as_arrow, as_numpy, marks
from parallel_arm.model.labels import MISSING, Strings, Vocabulary
from parallel_arm.model.options import Reading
from parallel_arm.readers.records import Plan, Records
from parallel_arm.readers.shaping.conditions import NUMBER, THOUSANDS, Condition
from parallel_arm.readers.shaping.dates import moment, moments
from parallel_arm.runtime.kernels import U8

# In this order, so that a row's verdict is the least of its cells'.
_FAILS, _INCOMPARABLE, _PASSES = np.arange(3, dtype=np.uint8)
_OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_REMEMBERED_BYTES = 2 << 20


class Where:
    def __init__(self, reading: Reading) -> None:
        self._tests = [_Test(text, reading.date_format) for text in reading.where]
        self.rejected = 0

    @property
    def empty_cells(self) -> int:
        return sum(test.empty_cells for test in self._tests)

    def apply(self, records: Records, plan: Plan) -> Records:
        """A cell that cannot be compared is an error, unless another condition rejects its row."""
        cells = [t.verdicts(records, c) for t, c in zip(self._tests, plan.tested, strict=True)]
        verdicts = np.minimum.reduce(cells)
        if (bad := verdicts == _INCOMPARABLE).any():
            row = int(bad.argmax())
            which = [own[row] for own in cells].index(_INCOMPARABLE)
            cell = records.column(plan.tested[which]).take(np.s_[row : row + 1]).decoded()[0]
            records.fail(row, self._tests[which].complaint(cell))
        kept = np.flatnonzero(verdicts == _PASSES)
        self.rejected += verdicts.size - kept.size
        return records if kept.size == verdicts.size else records.take(kept)


class _Test:
    """One condition, and its verdicts on the cells that it has lately seen."""

    _verdicts: U8

    def __init__(self, text: str, date_format: str | None) -> None:
        self._condition, self._date_format = Condition.parse(text, date_format), date_format
        self.empty_cells = 0
        self._forget()

    def verdicts(self, records: Records, column: int) -> U8:
        if self._seen.nbytes > _REMEMBERED_BYTES:
            self._forget()
        ids = records.ids(column, self._seen)
        self.empty_cells += ids.size - int(np.count_nonzero(ids))
        if len(self._seen) > self._verdicts.size:
            new = as_arrow(self._seen.labels()).slice(self._verdicts.size)
            self._verdicts = np.append(self._verdicts, self._judge(new))
        return self._verdicts.take(ids)

    def complaint(self, cell: str) -> str:
        text, _, _, _, kind = self._condition
        remedy = 'To compare text, put "double quotes" around the value.'
        if kind == "date":
            kind += f" like {self._date_format or '2011-12-31'}"
            remedy = "Describe the dates with --date-format, such as '%d/%m/%Y %H:%M'."
        return (
            f"--where {text!r} needs a plain {kind}, but the cell is {cell[:60]!r}. {remedy} "
            "To leave such rows out, add a --where with != or !~."
        )

    def _forget(self) -> None:
        self._seen = Vocabulary()
        self._verdicts = np.empty(MISSING + 1, np.uint8)
        self._verdicts[MISSING] = _PASSES if "!" in self._condition.operator else _FAILS

    def _judge(self, cells: pa.Array) -> U8:
        text, _, sign, value, kind = self._condition
        comparable: Any = True
        if kind == "number":
            passes, comparable = _compare_numbers(cells, _OPERATORS[sign], value)
        elif kind == "date":
            own, bound = moments(cells, self._date_format), moment(value, self._date_format)
            passes, comparable = _OPERATORS[sign](own.against(bound), 0), own.is_valid
        elif kind == "pattern":
            try:
                passes = _matches(cells, value) == (sign == "~")
            except pa.ArrowInvalid as error:
                raise InputError(f"--where {text!r}: {error}. Put \\ before a sign.") from None
        else:
            passes = _compare_text(cells, sign, value)
        return np.where(comparable, np.where(passes, _PASSES, _FAILS), _INCOMPARABLE)


def _matches(cells: pa.Array, pattern: str) -> Any:
    return marks(pc.match_substring_regex(cells, pattern))


def _compare_text(cells: pa.Array, sign: str, value: str) -> Any:
    if value.casefold() in ("true", "false"):  # which each container spells in its own case
        cells, value = pc.ascii_lower(cells), value.casefold()
    forms = as_arrow(Strings.of([value, normalize("NFC", value), normalize("NFD", value)]))
    above = marks(pc.greater(cells, forms[0]))
    return _OPERATORS[sign](np.where(marks(pc.is_in(cells, forms)), 0, 2 * above - 1), 0)


def _compare_numbers(cells: pa.Array, compare: Any, value: str) -> tuple[Any, Any]:
    valid = pc.match_substring_regex(cells, rf"^({NUMBER}|[-+]?((?i:inf)|\d(\.\d+)?e[-+]\d{{3}}))$")
    cells = cells.filter(valid)
    written = pc.replace_substring(cells, ",", ".")
    numbers, bound = as_numpy(written.cast(pa.float64()), np.float64), float(value)
    passing = compare(numbers, bound)
    for tie in np.flatnonzero(numbers == bound).tolist():  # long keys differ beyond a float
        passing[tie] = compare(Decimal(written[tie].as_py()), Decimal(value))
    # 1,234 can be compared if it does not matter what its comma means.
    doubtful = _matches(cells, f"^{THOUSANDS}$")
    doubtful = doubtful & (compare(np.rint(numbers * 1000), bound) != passing)
    passes, comparable = np.zeros((2, len(valid)), bool)
    passes[marks(valid)], comparable[marks(valid)] = passing, ~doubtful
    return passes, comparable
