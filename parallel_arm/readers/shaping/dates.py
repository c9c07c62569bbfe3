"""Read dates and times as they are written. The cells and the value of `--where` both come here.

A format becomes a regular expression, because each `strptime` has its own ideas: Arrow's applies
zones and rolls 31 February over, and Python's is too slow for a column of distinct times.
"""

import re
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parallel_arm.errors import InputError
from parallel_arm.model.arrow import as_arrow, as_numpy, marks
from parallel_arm.model.labels import Strings
from parallel_arm.runtime.kernels import I64

_MONTHS = "january february march april may june july august september october november december"
_ZONE = r"(?:Z|UTC|[-+]\d\d(?::?\d\d)?)"
_ISO = (
    r"^(?P<Y>\d{4})-(?P<m>\d\d)-(?P<d>\d\d)"
    rf"(?:[T ](?P<H>\d\d):(?P<M>\d\d)(?::(?P<S>\d\d)(?:\.(?P<f>\d{{1,9}}))?)? ?{_ZONE}?)?$"
)
_SHORTHANDS = {"F": "%Y-%m-%d", "D": "%m/%d/%y", "T": "%H:%M:%S", "X": "%H:%M:%S", "R": "%H:%M"}
_SHORTHANDS |= {"r": "%I:%M:%S %p", "e": "%d", "k": "%H", "l": "%I", "B": "%b", "h": "%b"}
_DIGITS = {"m": 2, "d": 2, "j": 3, "H": 2, "I": 2, "M": 2, "S": 2}
"""The most that each field has. It may have fewer, unless it touches another number."""
_FIELDS = {
    "Y": r"(?P<Y>\d{4})",
    "y": r"(?P<y>\d\d)",
    "f": r"(?P<f>\d{1,9})",
    "p": "(?P<p>[ap])m",
    "b": f"(?P<b>sept|{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in _MONTHS.split())})",
    "a": "[a-z]+",
    "A": "[a-z]+",
    "z": _ZONE,
    "Z": "[a-z]+",
    "%": "%",
}
_WORDS = {"p": ["a", "p"], "b": ["", *(name[:3] for name in _MONTHS.split())]}
_DEFAULTS = {"Y": 1900, "m": 1, "d": 1, "H": 0, "M": 0, "S": 0, "f": 0}
_FIRST_YEAR = 1969
"""Of those that two digits stand for, as in POSIX."""


class Moments(NamedTuple):
    days: I64
    nanoseconds: I64
    """Since midnight."""
    has_time: np.ndarray
    is_valid: np.ndarray

    def against(self, bound: "Moments") -> I64:
        """Return numbers with the sign of each difference. Against a date, only days count."""
        days = self.days - bound.days
        return np.where(days, days, (self.nanoseconds - bound.nanoseconds) * bound.has_time)


def moments(cells: pa.Array, date_format: str | None) -> Moments:
    """Cells that do not have the format's shape may be ISO's, as those of a type of dates are."""
    found = Moments(*np.zeros((2, len(cells)), np.int64), *np.zeros((2, len(cells)), bool))
    rows = np.arange(len(cells))
    for pattern in [*([_pattern(date_format)] if date_format else []), _ISO]:
        fields = pc.extract_regex(cells, pattern)
        if fields.null_count < len(fields):
            fits = marks(fields.is_valid())
            for whole, part in zip(found, _of_fields(fields.drop_null()), strict=True):
                whole[rows[fits]] = part
            cells, rows = cells.filter(fields.is_null()), rows[~fits]
    return found


def moment(value: str, date_format: str | None) -> Moments:
    return moments(as_arrow(Strings.of([value])), date_format)


def lacks_year_of(value: str, date_format: str) -> bool:
    """Say whether a value has a year and the format has none, so that they cannot be compared."""
    return bool(re.match(_ISO, value)) and not re.search("P<[Yy]>", _pattern(date_format))


@lru_cache(4)
def _pattern(date_format: str) -> str:
    def refuse(problem: str) -> NoReturn:
        raise InputError(f"--date-format {date_format!r} {problem}, as in '%d/%m/%Y %H:%M'.")

    full = re.sub("%-?(.)", lambda found: _SHORTHANDS.get(found[1], f"%{found[1]}"), date_format)
    parts, pieces = ["", *re.findall(r"%.?|\s+|.", full), ""], []
    numbers = {f"%{letter}" for letter in (*_DIGITS, *"Yyf")}
    for before, part, after in zip(parts, parts[1:], parts[2:], strict=False):
        if not part.startswith("%"):
            pieces.append(r"\s+" if part.isspace() else re.escape(part))
        elif most := _DIGITS.get(part[1:]):
            least = 1 if numbers.isdisjoint((before, after)) else most
            pieces.append(rf"(?P<{part[1]}>\d{{{least},{most}}})")
        elif part[1:] in _FIELDS:
            pieces.append(_FIELDS[part[1]])
        else:
            refuse(f"has {part}, which is not known. Spell out the fields")
    pattern = f"(?i)^{''.join(pieces)}$"
    letters = re.findall(r"\(\?P<(.)>", pattern)
    if not letters:
        refuse("has no field. Mark each with %")
    for same in ("Yy", "mbj", "dj", "HI", "M", "S", "f", "p"):
        if len(twice := [letter for letter in letters if letter in same]) > 1:
            refuse(f"has both %{twice[0]} and %{twice[1]}. Give each field once")
    if ("I" in letters) != ("p" in letters):
        refuse("has only one of %I and %p. For a clock of 24 hours, use %H alone")
    if "M" in letters and not {"H", "I"} & set(letters):
        refuse("has %M, the minute, but no hour. The month is %m")
    return pattern


def _of_fields(fields: pa.StructArray) -> Moments:
    texts = dict(zip((field.name for field in fields.type), fields.flatten(), strict=True))
    own: dict[str, Any] = _DEFAULTS | {name: _numbers(name, text) for name, text in texts.items()}
    year = (own["y"] - _FIRST_YEAR) % 100 + _FIRST_YEAR if "y" in own else own["Y"]
    month, day = own.get("b", own["m"]), own.get("j", own["d"])
    hour = own["I"] % 12 + 12 * own["p"] if "I" in own else own["H"]
    months = np.asarray(12 * (year - 1970) + month - 1)
    first, end = (
        (months + later).astype("M8[M]").astype("M8[D]").astype(np.int64)
        for later in (0, 12 if "j" in own else 1)
    )
    is_valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - first)
    is_valid = is_valid & (own["M"] < 60) & (own["S"] <= 60) & (own.get("I", 0) <= 12)
    time = ((hour * 60 + own["M"]) * 60 + own["S"]) * 10**9 + own["f"]
    is_valid = is_valid & ((hour < 24) | (time == 24 * 3600 * 10**9))
    hours = texts.get("H", texts.get("I"))
    has_time = np.array(False) if hours is None else as_numpy(pc.binary_length(hours), np.int32) > 0
    return Moments(first + day - 1, time, has_time, is_valid)


def _numbers(field: str, text: pa.Array) -> I64:
    """A field that is left out is 0."""
    if field in _WORDS:
        words = pc.ascii_lower(pc.utf8_slice_codeunits(text, 0, 3))
        numbers = pc.index_in(words, as_arrow(Strings.of(_WORDS[field])))
    else:
        numbers = pc.ascii_rpad(text, 9 if field == "f" else 1, "0")
    return as_numpy(numbers.cast(pa.int64()), np.int64)
