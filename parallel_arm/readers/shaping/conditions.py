"""Parse the conditions of `--where`."""

import re
from typing import NamedTuple, NoReturn

from parallel_arm.errors import InputError
from parallel_arm.model.regex import regex

NUMBER = r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d{1,2})?"
THOUSANDS = r"[-+]?[1-9]\d{0,2},\d{3}"
"""A number whose comma may as well be a separator of thousands."""

_ISO_DAY = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])($|[T ]\d)"
_ANY_DAY = r"(\d{1,4})([-/.])\w{1,9}\2\d{1,4}($|[T ]\d)"
_CONDITION = regex(
    r"""\s*("[^"]+"|'[^']+'|[^<>=~]+?)\s*(!=|<=|>=|!~|==|=|<|>|~)(\s*)(.*?)\s*""", re.DOTALL
)


class Condition(NamedTuple):
    text: str
    column: str
    operator: str
    value: str
    kind: str
    """How cells are compared: as a `number`, a `date`, `text`, or against a `pattern`."""

    @classmethod
    def parse(cls, text: str, date_format: str | None = None) -> "Condition":
        def refuse(problem: str) -> NoReturn:
            raise InputError(f"--where {text!r}: {problem}")

        found = _CONDITION.fullmatch(text)
        if not found or found[1] == "!":
            refuse(
                "write COLUMN OP VALUE inside quotes, as in --where 'Quantity > 0'. OP is one of "
                "= != < <= > >= ~ !~."
            )
        column, operator, gap, written = found.groups()
        operator, value = operator.replace("==", "="), _unquoted(written)
        if not value:
            refuse("the value is missing. To keep the rows that have a value, write 'COLUMN ~ .'.")
        if not gap and written[0] in "<>=~":
            refuse(f"there is no operator {operator}{written[0]}. Use = != < <= > >= ~ or !~.")
        if "~" in operator:
            kind = "pattern"
        elif value != written:
            kind = "text"
        elif _is_date(value, date_format):
            kind = "date"
        elif re.match(_ANY_DAY if date_format else _ISO_DAY, value):
            refuse(
                f"{value!r} is no valid date like {date_format or '2011-12-31'}. To compare text, "
                'put "double quotes" around it.'
            )
        elif re.fullmatch(NUMBER, value, re.ASCII) and not re.fullmatch(THOUSANDS, value):
            kind, value = "number", value.replace(",", ".")
        elif operator in ("=", "!=") and not re.search(r" (and|or|&&?|\|\|?) .*[<>=~]", value):
            kind = "text"
        else:
            refuse(
                f"{value!r} is neither a number like 1234.5 nor a date like 2011-12-31. Repeat "
                '--where for each condition, and put "double quotes" around text.'
            )
        return cls(text, _unquoted(column), operator, value, kind)


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] in "'\"" else text


def _is_date(value: str, date_format: str | None) -> bool:
    if not (date_format or re.match(_ISO_DAY, value)):
        return False
    from parallel_arm.readers.shaping.dates import lacks_year_of, moment

    is_valid = moment(value, date_format).is_valid[0]
    return bool(is_valid) and not (date_format and lacks_year_of(value, date_format))
